/* The order of an entry's calls, and the cutting and joining of a stream's pieces. */
#include "runtime/run/runner.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

/* A streamed argument or result, and the buffer through which its pieces pass. */
typedef struct Channel {
    const HostTensor *whole;
    const Formula *extent;
    int axis;
    size_t row_count, position_bytes; /* what lies outside the axis, and inside it */
    int64_t done;                     /* positions that have passed */
    HostTensor piece;                 /* at its largest */
} Channel;

typedef struct Stream {
    const Engine *engine;
    const Job *job;
    HostTensor *results;
    int64_t *dimensions;       /* the streamed one is the length of the current push */
    Channel *inputs, *outputs; /* by position in the entry */
    HostTensor *input_pieces, *output_pieces;
    Error *error;
} Stream;

static void poison(const HostTensor *tensor) {
    size_t size = 0;
    if (tensor_byte_size(tensor, &size)) memset((void *)tensor->data, POISON_BYTE, size);
}

void **call_tensors(Arena *arena, const ModelCall *call, const HostTensor *arguments,
                    const HostTensor *results) {
    void **tensors = NEW_ARRAY(arena, void *, call->input_count + call->output_count + 1);
    for (int i = 0; i < call->input_count; i++)
        tensors[i] = (void *)arguments[call->inputs[i]].data;
    for (int i = 0; i < call->output_count; i++)
        tensors[call->input_count + i] = (void *)results[call->outputs[i]].data;
    return tensors;
}

static bool call_whole(const Engine *engine, const Job *job, CallKind kind,
                       const int64_t *dimensions, const HostTensor *results, Error *error) {
    const ModelCall *call = &job->entry->calls[kind];
    if (!call->exists) return true;
    void **tensors = call_tensors(job->store->arena, call, job->arguments, results);
    int64_t written = 0;
    return engine->call(engine->self, kind, dimensions, tensors, &written, error);
}

static bool open_channel(Stream *stream, Channel *channel, const ModelTensor *declared,
                         const HostTensor *whole, const int64_t *longest) {
    int axis = model_tensor_axis(declared, stream->job->entry->streamed);
    if (axis < 0)
        return fail_as(stream->error, FAULT_INTERNAL, "`%s` has no streamed axis", declared->name);
    *channel = (Channel){whole, &declared->shape[axis],     axis,
                         1,     element_bytes(whole->type), .piece = *whole};
    for (int i = 0; i < whole->rank; i++) {
        if (i < axis) channel->row_count *= (size_t)whole->shape[i];
        if (i > axis) channel->position_bytes *= (size_t)whole->shape[i];
    }
    channel->piece.shape[axis] =
        longest ? *longest : formula_evaluate(channel->extent, stream->dimensions);
    return tensor_allocate(stream->job->store, &channel->piece, stream->error) != NULL;
}

static bool open_channels(Stream *stream) {
    const ModelEntry *entry = stream->job->entry;
    const ModelCall *push = &entry->calls[CALL_PUSH], *flush = &entry->calls[CALL_FLUSH];
    int64_t longest = larger(formula_evaluate(&push->most_written, stream->dimensions),
                             formula_evaluate(&flush->most_written, stream->dimensions));
    for (int i = 0; i < push->input_count; i++) {
        int at = push->inputs[i];
        if (!open_channel(stream, &stream->inputs[at], &entry->arguments[at],
                          &stream->job->arguments[at], NULL))
            return false;
        stream->input_pieces[at] = stream->inputs[at].piece;
    }
    for (int i = 0; i < push->output_count; i++) {
        int at = push->outputs[i];
        if (!open_channel(stream, &stream->outputs[at], &entry->results[at], &stream->results[at],
                          &longest))
            return false;
        stream->output_pieces[at] = stream->outputs[at].piece;
    }
    return true;
}

/* Copies the next `count` positions from the whole tensor to the piece, or back. */
static bool transfer(Channel *channel, int64_t count, bool to_piece, Error *error) {
    int64_t length = channel->whole->shape[channel->axis];
    if (count < 0 || count > smaller(length - channel->done, channel->piece.shape[channel->axis]))
        return fail_as(error, FAULT_INTERNAL, "the stream runs past the end of `%s`",
                       channel->whole->name);
    size_t bytes = (size_t)count * channel->position_bytes;
    for (size_t row = 0; bytes && row < channel->row_count; row++) {
        size_t position = row * (size_t)length + (size_t)channel->done;
        char *whole = (char *)channel->whole->data + position * channel->position_bytes;
        char *piece = (char *)channel->piece.data + row * bytes;
        memcpy(to_piece ? piece : whole, to_piece ? whole : piece, bytes);
    }
    channel->done += count;
    return true;
}

static bool call_on_pieces(Stream *stream, CallKind kind, void *const *tensors) {
    const ModelCall *call = &stream->job->entry->calls[kind];
    if (!call->exists) return true;
    for (int i = 0; i < call->input_count; i++) {
        Channel *input = &stream->inputs[call->inputs[i]];
        if (stream->job->poisons) poison(&input->piece);
        if (!transfer(input, formula_evaluate(input->extent, stream->dimensions), true,
                      stream->error))
            return false;
    }
    for (int i = 0; stream->job->poisons && i < call->output_count; i++)
        poison(&stream->output_pieces[call->outputs[i]]);
    int64_t written = 0;
    const Engine *engine = stream->engine;
    if (!engine->call(engine->self, kind, stream->dimensions, tensors, &written, stream->error))
        return false;
    for (int i = 0; i < call->output_count; i++)
        if (!transfer(&stream->outputs[call->outputs[i]], written, false, stream->error))
            return false;
    return true;
}

static void **piece_tensors(const Stream *stream, CallKind kind) {
    return call_tensors(stream->job->store->arena, &stream->job->entry->calls[kind],
                        stream->input_pieces, stream->output_pieces);
}

static bool push_all(Stream *stream) {
    const Job *job = stream->job;
    void **tensors = piece_tensors(stream, CALL_PUSH);
    int64_t left = job->dimensions[job->entry->streamed];
    int next = 0;
    do {
        int64_t length = smaller(job->chunks[next], left);
        stream->dimensions[job->entry->streamed] = length;
        if (!call_on_pieces(stream, CALL_PUSH, tensors)) return false;
        left -= length;
        next = (next + 1) % job->chunk_count;
    } while (left);
    return true;
}

static bool check_complete(const Stream *stream) {
    for (int i = 0; i < stream->job->entry->result_count; i++) {
        const Channel *output = &stream->outputs[i];
        if (output->whole && output->done != output->whole->shape[output->axis])
            return fail_as(stream->error, FAULT_INTERNAL,
                           "the stream wrote %" PRId64 " of the %" PRId64 " positions of `%s`",
                           output->done, output->whole->shape[output->axis], output->whole->name);
    }
    return true;
}

static bool set_longest_push(Stream *stream) {
    const Job *job = stream->job;
    const ModelDimension *along = &job->entry->dimensions[job->entry->streamed];
    int64_t longest = 0;
    for (int i = 0; i < job->chunk_count; i++)
        longest = larger(longest, job->chunks[i]);
    if (!longest) return fail_as(stream->error, FAULT_USAGE, "a stream needs a chunk that isn't 0");
    longest = smaller(longest, job->dimensions[job->entry->streamed]);
    stream->dimensions[job->entry->streamed] = longest;
    return longest <= along->most ||
           fail_as(stream->error, FAULT_USAGE,
                   "a chunk may be at most %" PRId64 ", the bound of %s", along->most, along->name);
}

static bool run_stream(const Engine *engine, const Job *job, HostTensor *results, Error *error) {
    Arena *arena = job->store->arena;
    const ModelEntry *entry = job->entry;
    size_t dimension_bytes = (size_t)entry->dimension_count * sizeof(int64_t);
    Stream stream = {
        .engine = engine,
        .job = job,
        .results = results,
        .dimensions = arena_copy(arena, job->dimensions, dimension_bytes),
        .inputs = NEW_ARRAY(arena, Channel, entry->argument_count),
        .outputs = NEW_ARRAY(arena, Channel, entry->result_count),
        .input_pieces = NEW_ARRAY(arena, HostTensor, entry->argument_count),
        .output_pieces = NEW_ARRAY(arena, HostTensor, entry->result_count),
        .error = error,
    };
    return set_longest_push(&stream) && open_channels(&stream) &&
           engine->begin(engine->self, job, stream.dimensions, error) &&
           call_whole(engine, job, CALL_RESET, stream.dimensions, results, error) &&
           push_all(&stream) &&
           call_on_pieces(&stream, CALL_FLUSH, piece_tensors(&stream, CALL_FLUSH)) &&
           check_complete(&stream) &&
           call_whole(engine, job, CALL_QUERY, stream.dimensions, results, error);
}

HostTensor *run_job(const Engine *engine, const Job *job, Error *error) {
    const ModelEntry *entry = job->entry;
    bool streams = job->chunk_count > 0;
    if (!entry->calls[streams ? CALL_PUSH : CALL_WHOLE].exists) {
        fail_as(error, FAULT_USAGE, "`%s` was compiled without its %s form", entry->name,
                streams ? "streaming" : "whole-sequence");
        return NULL;
    }
    if (!entry_check_dimensions(entry, job->dimensions, streams ? entry->streamed : -1, error))
        return NULL;
    HostTensor *results = NEW_ARRAY(job->store->arena, HostTensor, entry->result_count + 1);
    for (int i = 0; i < entry->result_count; i++) {
        results[i] = model_tensor_at(&entry->results[i], job->dimensions);
        if (!tensor_allocate(job->store, &results[i], error)) return NULL;
        if (job->poisons) poison(&results[i]);
    }
    bool ok = streams ? run_stream(engine, job, results, error)
                      : engine->begin(engine->self, job, job->dimensions, error) &&
                            call_whole(engine, job, CALL_WHOLE, job->dimensions, results, error);
    return ok ? results : NULL;
}
