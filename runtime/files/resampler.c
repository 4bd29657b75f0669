#include "runtime/files/resampler.h"

#include "runtime/files/shared_library.h"
#include "support/integer.h"

#include <inttypes.h>
#include <limits.h>

enum { BLOCK_FRAMES = 4096, LARGEST_RATIO = 1000 };

/* The functions are declared here, so that building Sluice needs no header for them. With NULL for
 * its three specifications, libsoxr takes interleaved floats, and filters them to 20 bits. */
struct Resampler {
    void *(*create)(double from, double to, unsigned channels, const char **problem,
                    const void *types, const void *quality, const void *runtime);
    const char *(*process)(void *filter, const void *input, size_t count, size_t *taken,
                           void *output, size_t room, size_t *written);
    void (*destroy)(void *filter);
    void *filter;
    const char *origin;
    int64_t channels;
    int rate;
    ByteQueue *output;
};

static bool load_library(Resampler *resampler, const char *reason, Error *error) {
    const SharedSymbol symbols[] = {{"soxr_create", (void *)&resampler->create},
                                    {"soxr_process", (void *)&resampler->process},
                                    {"soxr_delete", (void *)&resampler->destroy}};
    return shared_library_load((SharedLibrary){"SoX Resampler", "libsoxr.so.0", "libsoxr0"},
                               symbols, COUNT_OF(symbols), reason, error);
}

static bool check_status(const Resampler *resampler, const char *problem, Error *error) {
    return !problem ||
           fail_as(error, FAULT_INPUT, "can't resample %s: %s", resampler->origin, problem);
}

Resampler *resampler_create(TensorStore *store, const HostTensor *sound, int64_t rate,
                            Error *error) {
    int64_t from = sound->sample_rate;
    Resampler *resampler = NEW(store->arena, Resampler);
    *resampler = (Resampler){.origin = tensor_label(store->arena, sound),
                             .channels = sound->shape[1],
                             .rate = (int)rate,
                             .output = store_byte_queue(store)};
    const char *reason =
        string_format(store->arena, "%s must be resampled from %" PRId64 " to %" PRId64 " Hz",
                      resampler->origin, from, rate);
    if (rate > INT_MAX || larger(from, rate) > LARGEST_RATIO * smaller(from, rate)) {
        fail_as(error, FAULT_INPUT, "%s, but those are too far apart", reason);
        return NULL;
    }
    if (!load_library(resampler, reason, error)) return NULL;
    const char *problem = NULL;
    resampler->filter = resampler->create((double)from, (double)rate, (unsigned)resampler->channels,
                                          &problem, NULL, NULL, NULL);
    if (!check_status(resampler, problem, error)) return NULL;
    store_own(store, resampler->filter, resampler->destroy);
    return resampler;
}

/* Gives the filter some frames, or NULL for the end, and collects all that it then has. */
static bool filter_block(Resampler *resampler, const float *frames, size_t count, Error *error) {
    size_t frame_size = (size_t)resampler->channels * sizeof(float);
    for (size_t written = BLOCK_FRAMES; written == BLOCK_FRAMES; count = 0) {
        void *room = byte_queue_room(resampler->output, BLOCK_FRAMES * frame_size, error);
        if (!room) return false;
        const char *problem = resampler->process(resampler->filter, frames, count, NULL, room,
                                                 BLOCK_FRAMES, &written);
        if (!check_status(resampler, problem, error)) return false;
        resampler->output->size += written * frame_size;
    }
    return true;
}

bool resampler_apply(Resampler *resampler, HostTensor *piece, bool is_last, Error *error) {
    Arena arena = {0};
    TensorStore scratch = {.arena = &arena};
    resampler->output->size = 0;
    bool ok = tensor_convert(&scratch, piece, ELEMENT_F32, piece, error);
    for (int64_t first = 0; ok && first < piece->shape[0]; first += BLOCK_FRAMES)
        ok = filter_block(resampler, (const float *)piece->data + first * resampler->channels,
                          (size_t)smaller(BLOCK_FRAMES, piece->shape[0] - first), error);
    ok = ok && (!is_last || filter_block(resampler, NULL, 0, error));
    piece->data = resampler->output->bytes;
    piece->shape[0] = (int64_t)(resampler->output->size / sizeof(float)) / resampler->channels;
    piece->sample_rate = resampler->rate;
    store_release(&scratch);
    arena_release(&arena);
    return ok;
}

/* The filter's tables are let go, since a data set may have many short files. */
bool tensor_resample(TensorStore *store, HostTensor *sound, int64_t rate, Error *error) {
    TensorStore scratch = {.arena = store->arena};
    Resampler *resampler = resampler_create(&scratch, sound, rate, error);
    bool ok = resampler && resampler_apply(resampler, sound, true, error) &&
              tensor_keep(store, sound, error);
    store_release(&scratch);
    return ok;
}
