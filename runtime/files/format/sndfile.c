/* FLAC, Ogg, MP3, AIFF and the other sound formats that are left to libsndfile. */
#include "runtime/files/format/sound_ends.h"
#include "runtime/files/shared_library.h"
#include "support/integer.h"

#include <errno.h>
#include <inttypes.h>

enum { BLOCK_SAMPLES = 1 << 14, FRAMES_IN_A_READ = 576, WIDEST_RATIO_OF_BIT_RATES = 32 };

/* What is used of <sndfile.h> is declared here, so that building Sluice doesn't need that. */

enum { MODE_READ = 0x10, MODE_WRITE = 0x20, COMMAND_WRITE_HEADER = 0x1060 };
enum { CODING_PCM_16 = 0x02, CODING_PCM_24 = 0x03 };

static const int FORMAT_CODES[FORMAT_COUNT] = {
    [FORMAT_FLAC] = 0x170000, [FORMAT_OGG] = 0x200060,  [FORMAT_OPUS] = 0x200064,
    [FORMAT_MP3] = 0x230082,  [FORMAT_AIFF] = 0x020000, [FORMAT_AU] = 0x030000,
    [FORMAT_CAF] = 0x180000,  [FORMAT_W64] = 0x0b0000,  [FORMAT_SPHERE] = 0x070000};

typedef struct SoundInfo {
    int64_t frames;
    int rate, channels, format, sections, is_seekable;
} SoundInfo;

typedef struct VirtualFile {
    int64_t (*length)(void *self);
    int64_t (*seek)(int64_t offset, int whence, void *self);
    int64_t (*read)(void *bytes, int64_t size, void *self);
    int64_t (*write)(const void *bytes, int64_t size, void *self);
    int64_t (*tell)(void *self);
} VirtualFile;

typedef struct SoundFile {
    void *(*open)(VirtualFile *file, int mode, SoundInfo *info, void *self);
    int64_t (*read)(void *handle, float *frames, int64_t count);
    int64_t (*write)(void *handle, const int *frames, int64_t count);
    int (*command)(void *handle, int command, void *data, int size);
    int (*status)(void *handle);
    const char *(*status_text)(void *handle);
    int (*close)(void *handle);

    void *handle;
    SoundInfo info;
    bool states_length;       /* Otherwise the frames in `info` are just a bound. */
    int64_t position, length; /* in bytes */
    const Reading *reading;   /* the bytes come from here, */
    FILE *stream;             /* or go here, */
    int64_t start;            /* from this offset on */
} SoundFile;

static void close_handle(void *self) {
    SoundFile *file = self;
    if (file->handle) file->close(file->handle);
    file->handle = NULL;
}

static SoundFile *load_library(TensorStore *store, const char *path, FileFormat format,
                               Error *error) {
    SoundFile *file = NEW(store->arena, SoundFile);
    const SharedSymbol symbols[] = {
        {"sf_open_virtual", (void *)&file->open}, {"sf_readf_float", (void *)&file->read},
        {"sf_writef_int", (void *)&file->write},  {"sf_command", (void *)&file->command},
        {"sf_error", (void *)&file->status},      {"sf_strerror", (void *)&file->status_text},
        {"sf_close", (void *)&file->close}};
    const char *reason = string_format(store->arena, "%s is %s sound", path, format_title(format));
    return shared_library_load((SharedLibrary){"libsndfile", "libsndfile.so.1", "libsndfile1"},
                               symbols, COUNT_OF(symbols), reason, error)
               ? file
               : NULL;
}

/* The library's view of the bytes */

static int64_t measure(void *self) {
    return ((SoundFile *)self)->length;
}

static int64_t tell(void *self) {
    return ((SoundFile *)self)->position;
}

static int64_t seek(int64_t offset, int whence, void *self) {
    SoundFile *file = self;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : file->length;
    if (offset < -base || offset > INT64_MAX - base - file->start ||
        (file->stream && fseeko(file->stream, file->start + base + offset, SEEK_SET) != 0))
        return -1;
    return file->position = base + offset;
}

/* The end of a length that is overstated is zeros, since a tag is looked for there. */
static int64_t read_bytes(void *bytes, int64_t size, void *self) {
    SoundFile *file = self;
    if (!file->reading) return 0;
    if (file->position > reading_length(file->reading)) {
        size = larger(smaller(size, file->length - file->position), 0);
        memset(bytes, 0, (size_t)size);
    } else {
        size = reading_copy(file->reading, file->position, bytes, size);
    }
    file->position += size;
    return size;
}

static int64_t write_bytes(const void *bytes, int64_t size, void *self) {
    SoundFile *file = self;
    size = (int64_t)fwrite(bytes, 1, (size_t)size, file->stream);
    file->position += size;
    file->length = larger(file->length, file->position);
    return size;
}

static bool open_handle(SoundFile *file, TensorStore *store, int mode) {
    file->handle = file->open(&(VirtualFile){measure, seek, read_bytes, write_bytes, tell}, mode,
                              &file->info, file);
    store_own(store, file, close_handle);
    return file->handle != NULL;
}

/* Reading */

/* An MP3 file without a length may be the recording of a broadcast, which ends anywhere. */
static bool check_end(const TableReader *reader, int64_t frames) {
    const SoundFile *file = reader->decoder;
    Reading *reading = reader->reading;
    bool is_open_ended =
        file->length > reading_length(reading) && file->position == reading_length(reading);
    if (file->status(file->handle) && is_open_ended)
        reading_note(reading, "the sound is truncated: it ends within a frame");
    else if (file->status(file->handle))
        return reading_fail(reading, "the file is truncated or damaged: %s",
                            file->status_text(file->handle));
    return !file->states_length || frames >= file->info.frames ||
           reading_fail(reading,
                        "the file is truncated: it has %" PRId64 " of its %" PRId64 " frames",
                        frames, file->info.frames);
}

/* A stream takes one block at a time, and a whole file all of them. A read that fails gives
 * nothing, so none asks for more than the shortest frame of MP3. */
static bool decode(TableReader *reader, TensorStore *store, HostTensor *piece) {
    SoundFile *file = reader->decoder;
    ByteQueue *samples = store_byte_queue(store);
    size_t frame_size = (size_t)file->info.channels * sizeof(float);
    do {
        float *room =
            byte_queue_room(samples, FRAMES_IN_A_READ * frame_size, reader->reading->error);
        if (!room) return false;
        int64_t count = larger(file->read(file->handle, room, FRAMES_IN_A_READ), 0);
        samples->size += (size_t)count * frame_size;
        piece->shape[0] += count;
        reader->has_ended = count < FRAMES_IN_A_READ || file->status(file->handle);
    } while (!reader->has_ended &&
             (!reader->reading->source || tensor_element_count(piece) < BLOCK_SAMPLES));
    piece->data = samples->bytes;
    return !reader->has_ended || check_end(reader, reader->row_count + piece->shape[0]);
}

static bool open_to_read(SoundFile *file, Reading *reading, int64_t length) {
    file->info = (SoundInfo){0};
    file->reading = reading;
    file->position = 0;
    file->length = length;
    return open_handle(file, reading->store, MODE_READ) ||
           reading_fail(reading, "libsndfile can't read this as %s sound: %s",
                        format_title(reading->file->format), file->status_text(NULL));
}

/* The library seeks in what it reads, so a pipe is read to its end first.
 *
 * If an MP3 file doesn't state its length, the library estimates that from the first frame's bit
 * rate, and reads no further. It is told of a file so long that no estimate is too short. */
bool sndfile_open(TableReader *reader) {
    Reading *reading = reader->reading;
    SoundFile *file =
        load_library(reading->store, reading->path, reading->file->format, reading->error);
    if (!file || (reading->is_piped && !reading_wait(reading, UINT64_MAX)) ||
        !sound_check_end(reading) || !open_to_read(file, reading, reading_length(reading)))
        return false;
    file->states_length = file->info.frames != INT64_MAX;
    if (file->info.format >> 16 == FORMAT_CODES[FORMAT_MP3] >> 16 && !mp3_states_length(reading)) {
        close_handle(file);
        file->states_length = false;
        if (!open_to_read(file, reading, WIDEST_RATIO_OF_BIT_RATES * file->length)) return false;
    }
    reader->table.shape[1] = file->info.channels;
    reader->table.sample_rate = file->info.rate;
    reader->decode = decode;
    reader->decoder = file;
    return true;
}

/* Writing */

static void close_stream(void *stream) {
    fclose(stream);
}

/* The library goes back to finish its headers, so what is meant for a pipe is kept in a temporary
 * file until the end. */
static bool choose_stream(TableWriter *writer, SoundFile *file) {
    file->stream = writer->start < 0 ? tmpfile() : writer->writing.stream;
    file->start = larger(writer->start, 0);
    if (!file->stream)
        return writing_fail(&writer->writing, "can't make a temporary file: %s", strerror(errno));
    if (writer->start < 0) store_own(writer->store, file->stream, close_stream);
    return true;
}

static size_t sample_size(const TableWriter *writer) {
    size_t given = writer->writing.details.samples.size;
    return given ? given : 3;
}

static bool fail_to_encode(const TableWriter *writer) {
    const SoundFile *file = writer->encoding;
    const Writing *writing = &writer->writing;
    if (ferror(file->stream)) return writing_fail(writing, "can't write: %s", strerror(errno));
    return writing_fail(writing, "libsndfile can't write %s of %d channel%s at %d Hz: %s",
                        format_title(writing->format), (int)writer->table.shape[1],
                        writer->table.shape[1] == 1 ? "" : "s", writer->table.sample_rate,
                        file->status_text(file->handle));
}

static bool begin(TableWriter *writer) {
    const Writing *writing = &writer->writing;
    SoundFile *file = load_library(writer->store, writing->path, writing->format, writing->error);
    if (!file || !choose_stream(writer, file)) return false;
    int code = FORMAT_CODES[writing->format];
    if (!(code & 0xffff)) code |= sample_size(writer) == 2 ? CODING_PCM_16 : CODING_PCM_24;
    file->info = (SoundInfo){.rate = writer->table.sample_rate,
                             .channels = (int)smaller(writer->table.shape[1], INT32_MAX),
                             .format = code};
    writer->encoding = file;
    return open_handle(file, writer->store, MODE_WRITE) || fail_to_encode(writer);
}

/* The samples are rounded here, so that all formats do it alike. The library takes them at the top
 * of an int, and has accepted far fewer channels than fill a block. */
static bool encode(TableWriter *writer, const HostTensor *piece) {
    SoundFile *file = writer->encoding;
    SampleFormat format = {SAMPLE_SIGNED, .size = sample_size(writer)};
    int64_t channels = piece->shape[1], most = BLOCK_SAMPLES / 4 / channels;
    for (int64_t first = 0; first < piece->shape[0]; first += most) {
        int block[BLOCK_SAMPLES / 4] = {0};
        int64_t count = smaller(most, piece->shape[0] - first);
        for (int64_t i = 0; i < count * channels; i++)
            if (!pcm_encode(writer, format, piece, (size_t)(first * channels + i), 1,
                            (unsigned char *)&block[i + 1] - format.size))
                return false;
        if (file->write(file->handle, block, count) != count) return fail_to_encode(writer);
    }
    return true;
}

static bool end(TableWriter *writer) {
    SoundFile *file = writer->encoding;
    FILE *destination = writer->writing.stream;
    /* Of the formats that put off their header until the first samples, only Ogg has it on closing.
     */
    bool is_ogg = file->info.format >> 16 == FORMAT_CODES[FORMAT_OGG] >> 16;
    if (!writer->written && !is_ogg) file->command(file->handle, COMMAND_WRITE_HEADER, NULL, 0);
    close_handle(file);
    if (seek(0, file->stream == destination ? SEEK_END : SEEK_SET, file) < 0)
        return fail_to_encode(writer);
    char block[BLOCK_SAMPLES];
    for (size_t size; file->stream != destination && !feof(file->stream) && !ferror(file->stream);
         fwrite(block, 1, size, destination))
        size = fread(block, 1, sizeof block, file->stream);
    return !ferror(file->stream) || fail_to_encode(writer);
}

const TableEncoder sndfile_encoder = {begin, encode, end};
