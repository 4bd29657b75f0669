/* WAV and RF64: chunks, of which `fmt ` describes the samples and `data` holds them. */
#include "runtime/files/element.h"
#include "runtime/files/format/format.h"

#include <limits.h>

enum { FILE_HEADER_SIZE = 12, CHUNK_HEADER_SIZE = 8 };
enum { PLAIN_FORMAT_SIZE = 16, EXTENSIBLE_FORMAT_SIZE = 40, SUBFORMAT_OFFSET = 24, DS64_SIZE = 16 };
enum { TAG_PCM = 1, TAG_FLOAT = 3, TAG_A_LAW = 6, TAG_MU_LAW = 7, TAG_EXTENSIBLE = 0xfffe };

typedef struct Wav {
    Reading *reading;
    unsigned tag;
    size_t channels, sample_size; /* 0 until the format is read */
    int rate;
    bool has_long_size;
    uint64_t long_size; /* of the data, from RF64's ds64 chunk */
    const unsigned char *samples;
    size_t size;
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
    wav->sample_size = width;
    wav->rate = (int)rate;
    return true;
}

static bool is_chunk_at(const Wav *wav, size_t offset) {
    const Reading *reading = wav->reading;
    if (reading->size - offset < CHUNK_HEADER_SIZE) return false;
    for (size_t i = offset; i < offset + 4; i++)
        if (reading->bytes[i] < ' ' || reading->bytes[i] > '~') return false;
    return field(wav, offset + 4, 4) <= reading->size - offset - CHUNK_HEADER_SIZE;
}

/* A program that writes to a pipe can't go back to fill in the size. It leaves 0, or a number near
 * the largest that it could write, signed or unsigned. */
static bool is_placeholder(const Wav *wav, size_t start, uint64_t size) {
    if (size == 0) return !is_chunk_at(wav, start);
    if (wav->has_long_size) return size >= INT64_MAX;
    bool is_near_limit = (size >= 0x7fff0000 && size <= 0x80000000) || size >= 0xffff0000;
    bool is_confirmed = field(wav, 4, 4) + CHUNK_HEADER_SIZE == wav->reading->size &&
                        size <= wav->reading->size - start;
    return is_near_limit && !is_confirmed;
}

static uint64_t data_size(const Wav *wav, size_t start, uint64_t size) {
    if (wav->has_long_size && size == UINT32_MAX) size = wav->long_size;
    return is_placeholder(wav, start, size) ? wav->reading->size - start : size;
}

/* Stops when it has the format and the samples: what follows them can't change them. */
static bool read_chunks(Wav *wav) {
    Reading *reading = wav->reading;
    for (size_t offset = FILE_HEADER_SIZE; !wav->channels || !wav->samples;) {
        const char *wanted = wav->channels ? "a data chunk" : "a fmt chunk";
        if (!reading_require(reading, offset, CHUNK_HEADER_SIZE, wanted)) return false;
        size_t start = offset + CHUNK_HEADER_SIZE;
        uint64_t size = field(wav, offset + 4, 4);
        bool is_data = reading_has(reading, offset, "data");
        if (is_data) size = data_size(wav, start, size);
        if (!reading_require(reading, start, size, is_data ? "its samples" : "its chunks"))
            return false;
        if (is_data) {
            wav->samples = reading->bytes + start;
            wav->size = size;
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

/* The telephone's codes (G.711) are tiny floats: a sign, 3 bits of exponent and 4 of fraction, with
 * some of the bits inverted. Both expand to the range of 16 bits. */
static int expand_a_law(unsigned code) {
    code ^= 0x55;
    unsigned exponent = code >> 4 & 7, middle = (code & 15) << 4 | 8;
    int magnitude = (int)(exponent ? (0x100 | middle) << (exponent - 1) : middle);
    return code & 0x80 ? magnitude : -magnitude;
}

static int expand_mu_law(unsigned code) {
    enum { BIAS = 0x84 };
    code ^= 0xff;
    int magnitude = (int)((((code & 15) << 3) + BIAS) << (code >> 4 & 7)) - BIAS;
    return code & 0x80 ? -magnitude : magnitude;
}

static double integer_sample(const Wav *wav, const unsigned char *bytes) {
    if (wav->tag == TAG_A_LAW) return expand_a_law(*bytes) * 0x1p-15;
    if (wav->tag == TAG_MU_LAW) return expand_mu_law(*bytes) * 0x1p-15;
    uint32_t bits = 0;
    for (size_t i = 0; i < wav->sample_size; i++)
        bits = bits >> 8 | (uint32_t)bytes[i] << 24;
    bool is_unsigned = wav->sample_size == 1;
    return (is_unsigned ? bits : bits ^ 0x80000000u) * 0x1p-31 - 1;
}

/* 32-bit samples go to f64, which holds them exactly. */
static bool scale_integers(const Wav *wav, HostTensor *tensor) {
    size_t width = wav->sample_size;
    tensor->type = width == 4 ? ELEMENT_F64 : ELEMENT_F32;
    void *data = tensor_allocate(wav->reading->store, tensor, wav->reading->error);
    if (!data) return false;
    size_t count = (size_t)tensor_element_count(tensor);
    for (size_t i = 0; i < count; i++) {
        double sample = integer_sample(wav, wav->samples + i * width);
        if (width == 4)
            ((double *)data)[i] = sample;
        else
            ((float *)data)[i] = (float)sample;
    }
    return true;
}

static bool read_file_header(Reading *reading) {
    if (reading_has(reading, 0, "RIFX"))
        return reading_fail(reading, "this is a big-endian (RIFX) file; convert it to plain WAV");
    bool is_riff = reading_may_have(reading, 0, "RIFF") || reading_may_have(reading, 0, "RF64") ||
                   reading_may_have(reading, 0, "BW64");
    if (!is_riff || !reading_may_have(reading, 8, "WAVE"))
        return reading_fail(reading, "this is not a WAV file");
    return reading_require(reading, 0, FILE_HEADER_SIZE, "its header");
}

bool wav_read(Reading *reading) {
    Wav wav = {.reading = reading};
    if (!read_file_header(reading) || !read_chunks(&wav)) return false;
    size_t frame_size = wav.channels * wav.sample_size, left_over = wav.size % frame_size;
    bool is_padding = left_over == 1 && wav.size % 2 == 0;
    if (left_over && !is_padding)
        return reading_fail(reading, "the file is truncated: its samples end within a frame");
    HostTensor tensor = {.type = wav.sample_size == 8 ? ELEMENT_F64 : ELEMENT_F32,
                         .rank = 2,
                         .shape = {(int64_t)(wav.size / frame_size), (int64_t)wav.channels},
                         .data = wav.samples,
                         .sample_rate = wav.rate};
    return (wav.tag == TAG_FLOAT || scale_integers(&wav, &tensor)) && reading_add(reading, tensor);
}

/* Writing. Samples stay 32-bit floats, so nothing is rounded or clipped. */

enum { WRITTEN_HEADER_SIZE = 58 };

static void write_header(const Writing *writing, size_t frames, size_t channels, uint64_t rate) {
    size_t frame_size = channels * sizeof(float), size = frames * frame_size;
    Text header = {.arena = writing->error->arena};
    text_append(&header, "RIFF");
    append_little_endian(&header, WRITTEN_HEADER_SIZE - CHUNK_HEADER_SIZE + size, 4);
    text_append(&header, "WAVEfmt ");
    append_little_endian(&header, PLAIN_FORMAT_SIZE + 2, 4);
    append_little_endian(&header, TAG_FLOAT, 2);
    append_little_endian(&header, channels, 2);
    append_little_endian(&header, rate, 4);
    append_little_endian(&header, rate * frame_size, 4);
    append_little_endian(&header, frame_size, 2);
    append_little_endian(&header, 8 * sizeof(float), 2);
    append_little_endian(&header, 0, 2); /* no extension */
    text_append(&header, "fact");
    append_little_endian(&header, 4, 4);
    append_little_endian(&header, frames, 4);
    text_append(&header, "data");
    append_little_endian(&header, size, 4);
    fwrite(header.data, 1, header.length, writing->stream);
}

bool wav_write(const Writing *writing) {
    const HostTensor *tensor = writing->file->tensors.items[0];
    Arena *arena = writing->error->arena;
    size_t frames, channels;
    if (!writing_table_shape(writing, &frames, &channels)) return false;
    if (!element_is_float(tensor->type))
        return writing_fail(writing, "samples must be floats, but %s is %s",
                            tensor_label(arena, tensor), element_name(tensor->type));
    if (tensor->sample_rate <= 0)
        return writing_fail(writing, "the sample rate is unknown, as no input is a WAV file and "
                                     "the model has no `sample_rate`");
    if (!channels || channels > UINT16_MAX / sizeof(float) ||
        frames * channels > (UINT32_MAX - WRITTEN_HEADER_SIZE) / sizeof(float))
        return writing_fail(writing, "a WAV file can't hold the shape %s; use .npy",
                            tensor_shape_text(arena, tensor));
    write_header(writing, frames, channels, (uint64_t)tensor->sample_rate);
    if (tensor->type == ELEMENT_F32) write_tensor_data(writing->stream, tensor);
    for (size_t i = 0; tensor->type != ELEMENT_F32 && i < frames * channels; i++) {
        float sample = (float)host_element(tensor, i).real;
        fwrite(&sample, sizeof sample, 1, writing->stream);
    }
    return true;
}
