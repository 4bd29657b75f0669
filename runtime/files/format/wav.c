/* WAV and RF64: chunks, of which `fmt ` describes the samples and `data` holds them. */
#include "runtime/files/format/format.h"

#include <inttypes.h>
#include <limits.h>

enum { FILE_HEADER_SIZE = 12, CHUNK_HEADER_SIZE = 8 };
enum { PLAIN_FORMAT_SIZE = 16, EXTENSIBLE_FORMAT_SIZE = 40, SUBFORMAT_OFFSET = 24, DS64_SIZE = 16 };
enum { TAG_PCM = 1, TAG_FLOAT = 3, TAG_A_LAW = 6, TAG_MU_LAW = 7, TAG_EXTENSIBLE = 0xfffe };

/* The size of samples that go on to the file's end. */
#define OPEN_ENDED UINT64_MAX

typedef struct Wav {
    Reading *reading;
    unsigned tag;
    SampleFormat samples;
    size_t channels; /* 0 until the format is read */
    int rate;
    bool has_long_size;
    uint64_t long_size;   /* of the data, from RF64's ds64 chunk */
    size_t start;         /* of the samples; 0 until they are found */
    uint64_t size, taken; /* their bytes, and those of them that have been decoded */
    bool is_size_in_doubt, is_past_samples;
} Wav;

static uint64_t field(const Wav *wav, size_t offset, size_t size) {
    return load_little_endian(wav->reading->bytes + offset, size);
}

static bool is_companded(const Wav *wav) {
    return wav->tag == TAG_A_LAW || wav->tag == TAG_MU_LAW;
}

static bool has_known_width(const Wav *wav, uint64_t bits) {
    if (is_companded(wav)) return bits == 8;
    return wav->tag == TAG_PCM ? bits >= 1 && bits <= 32 : bits == 32 || bits == 64;
}

static SampleKind sample_kind(unsigned tag, size_t size) {
    if (tag == TAG_PCM) return size == 1 ? SAMPLE_UNSIGNED : SAMPLE_SIGNED;
    return tag == TAG_FLOAT ? SAMPLE_FLOAT : tag == TAG_A_LAW ? SAMPLE_A_LAW : SAMPLE_MU_LAW;
}

/* Valid bits sit at the top of their container, so only the container's size matters. */
static bool read_format(Wav *wav, size_t start, uint64_t size) {
    Reading *reading = wav->reading;
    if (size < PLAIN_FORMAT_SIZE) return reading_fail(reading, "the fmt chunk is too short");
    wav->tag = (unsigned)field(wav, start, 2);
    if (wav->tag == TAG_EXTENSIBLE && size >= EXTENSIBLE_FORMAT_SIZE)
        wav->tag = (unsigned)field(wav, start + SUBFORMAT_OFFSET, 2);
    if (wav->tag != TAG_PCM && wav->tag != TAG_FLOAT && !is_companded(wav))
        return reading_fail(
            reading, "the samples are compressed (format 0x%04x); convert them to PCM or float",
            wav->tag);
    uint64_t channels = field(wav, start + 2, 2), rate = field(wav, start + 4, 4);
    uint64_t frame_size = field(wav, start + 12, 2), bits = field(wav, start + 14, 2);
    uint64_t width = (bits + 7) / 8;
    if (!has_known_width(wav, bits) || !channels || frame_size != channels * width || !rate ||
        rate > INT_MAX)
        return reading_fail(reading,
                            "the fmt chunk is damaged or unusual: %u channels of %u bits in frames "
                            "of %u bytes, at %u Hz",
                            (unsigned)channels, (unsigned)bits, (unsigned)frame_size,
                            (unsigned)rate);
    wav->channels = channels;
    wav->samples = (SampleFormat){sample_kind(wav->tag, width), .size = width};
    wav->rate = (int)rate;
    return true;
}

/* A program that writes to a pipe can't go back to fill in the size. Most leave a number near the
 * largest that they could write, signed or unsigned. */
static bool is_placeholder(const Wav *wav, uint64_t size) {
    if (wav->has_long_size) return size >= INT64_MAX;
    int64_t length = reading_length(wav->reading);
    bool is_near_limit = (size >= 0x7fff0000 && size <= 0x80000000) || size >= 0xffff0000;
    bool is_confirmed = (int64_t)field(wav, 4, 4) + CHUNK_HEADER_SIZE == length &&
                        (int64_t)(wav->start + size) <= length;
    return is_near_limit && !is_confirmed;
}

/* Others leave 0, or a guess, or the size of their first block. */
static bool find_samples(Wav *wav, size_t start, uint64_t size) {
    Reading *reading = wav->reading;
    if (wav->has_long_size && size == UINT32_MAX) size = wav->long_size;
    wav->start = start;
    wav->size = is_placeholder(wav, size) ? OPEN_ENDED : size;
    if (wav->size == OPEN_ENDED) return true;
    wav->is_size_in_doubt = reading->is_piped || size == 0;
    return reading->is_piped || reading_check_length(reading, start, size, "its samples");
}

/* Stops when it has the format and the start of the samples: what follows can't change them. */
static bool read_chunks(Wav *wav) {
    Reading *reading = wav->reading;
    for (uint64_t offset = FILE_HEADER_SIZE; !wav->channels || !wav->start;) {
        const char *wanted = wav->channels ? "a data chunk" : "a fmt chunk";
        if (!reading_require(reading, offset, CHUNK_HEADER_SIZE, wanted)) return false;
        size_t start = offset + CHUNK_HEADER_SIZE;
        uint64_t size = field(wav, offset + 4, 4);
        if (reading_has(reading, offset, "data")) {
            if (!find_samples(wav, start, size)) return false;
            if (wav->size != OPEN_ENDED) size = wav->size;
        } else if (!reading_require(reading, start, size, "its chunks")) {
            return false;
        } else if (reading_has(reading, offset, "fmt ")) {
            if (!read_format(wav, start, size)) return false;
        } else if (reading_has(reading, offset, "ds64") && size >= DS64_SIZE) {
            wav->has_long_size = true;
            wav->long_size = field(wav, start + 8, 8);
        }
        offset = start + size + size % 2;
    }
    return true;
}

/* Whether these bytes are something other than samples: a chunk, a tag or another file. */
static bool is_trailer_at(const Reading *reading, size_t offset) {
    if (reading_has(reading, offset, "RIFF") || reading_has(reading, offset, "TAG") ||
        reading_has(reading, offset, "ID3"))
        return true;
    for (size_t i = offset; i < offset + 4; i++)
        if (reading->bytes[i] < ' ' || reading->bytes[i] > '~') return false;
    return reading->bytes[offset + CHUNK_HEADER_SIZE - 1] == 0;
}

/* Once the bytes after the stated size are here, they show whether the samples go on. */
static void settle_size(Wav *wav) {
    Reading *reading = wav->reading;
    uint64_t end = wav->size - wav->taken, padded = end + wav->size % 2;
    bool has_trailer_room = reading->size >= padded + CHUNK_HEADER_SIZE;
    if (!has_trailer_room && !reading_is_complete(reading)) return;
    wav->is_size_in_doubt = false;
    if (has_trailer_room ? is_trailer_at(reading, padded) || is_trailer_at(reading, end)
                         : wav->size > 0)
        return;
    if (wav->size) reading_note(reading, "read on past the length that the header gives");
    wav->size = OPEN_ENDED;
}

static bool check_end(const TableReader *reader, size_t left_over) {
    const Wav *wav = reader->decoder;
    uint64_t size = wav->taken + left_over;
    if (wav->size != OPEN_ENDED && size < wav->size)
        return pcm_report_truncation(reader, string_format(wav->reading->store->arena,
                                                           "it has %" PRIu64 " of its %" PRIu64
                                                           " bytes of samples",
                                                           size, wav->size));
    bool is_padding = left_over == 1 && size % 2 == 0;
    return !left_over || is_padding ||
           pcm_report_truncation(reader, "its samples end within a frame");
}

/* What follows the samples in a pipe is read too, so that its writer doesn't fail. */
static bool decode(TableReader *reader, TensorStore *store, HostTensor *piece) {
    Wav *wav = reader->decoder;
    Reading *reading = wav->reading;
    reader->has_ended = reading_is_complete(reading);
    if (wav->is_past_samples) {
        reading_drop(reading, reading->size);
        return true;
    }
    if (wav->is_size_in_doubt) settle_size(wav);
    bool has_all = reading->size >= wav->size - wav->taken;
    size_t before = reading->size, size = has_all ? (size_t)(wav->size - wav->taken) : before;
    if (!pcm_take(reader, wav->samples, size, store, piece)) return false;
    size_t taken = before - reading->size;
    wav->taken += taken;
    wav->is_past_samples = reader->has_ended || (has_all && !wav->is_size_in_doubt);
    reader->has_ended |= wav->is_past_samples && !reading->is_piped;
    return !wav->is_past_samples || check_end(reader, size - taken);
}

static bool read_file_header(Reading *reading) {
    if (!reading_wait(reading, FILE_HEADER_SIZE)) return false;
    if (reading_has(reading, 0, "RIFX"))
        return reading_fail(reading, "this is a big-endian (RIFX) file; convert it to plain WAV");
    bool is_riff = reading_may_have(reading, 0, "RIFF") || reading_may_have(reading, 0, "RF64") ||
                   reading_may_have(reading, 0, "BW64");
    if (!is_riff || !reading_may_have(reading, 8, "WAVE"))
        return reading_fail(reading, "this is not a WAV file");
    return reading_require(reading, 0, FILE_HEADER_SIZE, "its header");
}

bool wav_open(TableReader *reader) {
    Reading *reading = reader->reading;
    Wav *wav = NEW(reading->store->arena, Wav);
    wav->reading = reading;
    if (!read_file_header(reading) || !read_chunks(wav)) return false;
    reading_drop(reading, wav->start);
    reader->table.shape[1] = (int64_t)wav->channels;
    reader->table.sample_rate = wav->rate;
    reader->decode = decode;
    reader->decoder = wav;
    return true;
}

/* Writing. Unless the prefix asks for others, samples stay 32-bit floats, so nothing is rounded or
 * clipped. */

/* The second is the size that sox takes for unknown, and that other programs take for long. */
enum { LONGEST_HEADER_SIZE = 58, UNKNOWN_DATA_SIZE = 0x7ffff000 };

static SampleFormat written_samples(const TableWriter *writer) {
    SampleFormat given = writer->writing.details.samples;
    return given.size ? given : (SampleFormat){SAMPLE_FLOAT, .size = sizeof(float)};
}

static uint64_t frame_size(const TableWriter *writer) {
    return (uint64_t)writer->table.shape[1] * written_samples(writer).size;
}

static bool can_state_length(const TableWriter *writer, int64_t frames) {
    return frames != UNKNOWN_EXTENT &&
           (uint64_t)frames * frame_size(writer) <= UINT32_MAX - LONGEST_HEADER_SIZE;
}

static void write_header(const TableWriter *writer, int64_t frames) {
    SampleFormat samples = written_samples(writer);
    bool is_float = samples.kind == SAMPLE_FLOAT;
    uint64_t rate = (uint64_t)writer->table.sample_rate, frame = frame_size(writer);
    uint64_t size = can_state_length(writer, frames) ? (uint64_t)frames * frame : UNKNOWN_DATA_SIZE;
    Text chunks = {.arena = writer->writing.error->arena}, header = chunks;
    text_append(&chunks, "WAVEfmt ");
    append_little_endian(&chunks, PLAIN_FORMAT_SIZE + (is_float ? 2 : 0), 4);
    append_little_endian(&chunks, is_float ? TAG_FLOAT : TAG_PCM, 2);
    append_little_endian(&chunks, (uint64_t)writer->table.shape[1], 2);
    append_little_endian(&chunks, rate, 4);
    append_little_endian(&chunks, rate * frame, 4);
    append_little_endian(&chunks, frame, 2);
    append_little_endian(&chunks, 8 * samples.size, 2);
    if (is_float) {
        append_little_endian(&chunks, 0, 2); /* no extension */
        text_append(&chunks, "fact");
        append_little_endian(&chunks, 4, 4);
        append_little_endian(&chunks, size / frame, 4);
    }
    text_append(&chunks, "data");
    append_little_endian(&chunks, size, 4);
    text_append(&header, "RIFF");
    append_little_endian(&header, chunks.length + size + size % 2, 4);
    text_append_bytes(&header, chunks.data, chunks.length);
    fwrite(header.data, 1, header.length, writer->writing.stream);
}

static bool begin(TableWriter *writer) {
    const HostTensor *table = &writer->table;
    if (frame_size(writer) > UINT16_MAX ||
        (table->shape[0] != UNKNOWN_EXTENT && !can_state_length(writer, table->shape[0])))
        return writing_fail(&writer->writing,
                            "a WAV file can't hold the shape %s; use .w64 or .npy",
                            tensor_shape_text(writer->store->arena, table));
    write_header(writer, table->shape[0]);
    return true;
}

static bool encode(TableWriter *writer, const HostTensor *piece) {
    return pcm_write(writer, written_samples(writer), piece);
}

/* Without a length in the header, a reader would take the padding for a sample. */
static bool end(TableWriter *writer) {
    FILE *stream = writer->writing.stream;
    int64_t frames = writer->written / writer->table.shape[1];
    bool is_stated = frames == writer->table.shape[0];
    if (!is_stated && writer->start < 0) return true;
    if (!can_state_length(writer, frames)) {
        writing_note(&writer->writing, "this is too long for its header to give its length; "
                                       "some programs will read only its first 2 GB");
        return true;
    }
    if ((uint64_t)frames * frame_size(writer) % 2) putc(0, stream);
    off_t after = ftello(stream);
    /* A seek fails only with the write before it, which the commit finds. */
    if (is_stated || fseeko(stream, writer->start, SEEK_SET) != 0) return true;
    write_header(writer, frames);
    fseeko(stream, after, SEEK_SET);
    return true;
}

const TableEncoder wav_encoder = {begin, encode, end};
