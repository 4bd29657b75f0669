#include "runtime/files/format/pcm.h"

#include "runtime/files/element.h"
#include "runtime/files/format/format.h"

#include <strings.h>

bool sample_format_parse(const char *name, SampleFormat *format) {
    static const struct {
        const char *name;
        SampleKind kind;
        size_t size;
    } NAMES[] = {
        {"u8", SAMPLE_UNSIGNED, 1}, {"s8", SAMPLE_SIGNED, 1},  {"s16", SAMPLE_SIGNED, 2},
        {"s24", SAMPLE_SIGNED, 3},  {"s32", SAMPLE_SIGNED, 4}, {"f32", SAMPLE_FLOAT, 4},
        {"f64", SAMPLE_FLOAT, 8},   {"alaw", SAMPLE_A_LAW, 1}, {"mulaw", SAMPLE_MU_LAW, 1}};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        size_t length = strlen(NAMES[i].name);
        if (strncasecmp(name, NAMES[i].name, length) != 0) continue;
        const char *order = name + length;
        *format = (SampleFormat){NAMES[i].kind, NAMES[i].size, !strcasecmp(order, "be")};
        return !*order || format->is_big_endian || !strcasecmp(order, "le");
    }
    return false;
}

/* Reading */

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

/* A sample's bits are handled at the top of a word, where the width makes no difference to its
 * value as a fraction of full scale. */
#define SIGN_BIT ((uint64_t)1 << 63)

static double decode_sample(SampleFormat format, const unsigned char *bytes) {
    if (format.kind == SAMPLE_A_LAW) return expand_a_law(*bytes) * 0x1p-15;
    if (format.kind == SAMPLE_MU_LAW) return expand_mu_law(*bytes) * 0x1p-15;
    union {
        uint64_t bits;
        int64_t integer;
        double real;
    } word = {0};
    for (size_t i = 0; i < format.size; i++)
        word.bits = word.bits >> 8 | (uint64_t)bytes[format.is_big_endian ? format.size - 1 - i : i]
                                         << 56;
    if (format.kind == SAMPLE_FLOAT)
        return format.size == 8 ? word.real : float_from_bits((uint32_t)(word.bits >> 32));
    if (format.kind == SAMPLE_UNSIGNED) word.bits ^= SIGN_BIT;
    return (double)word.integer * 0x1p-63;
}

/* Nearly all sound has this format, so it has loops of its own, which compilers vectorise. */
static bool is_s16(SampleFormat format) {
    return format.kind == SAMPLE_SIGNED && format.size == 2 && !format.is_big_endian;
}

static void decode_s16(const unsigned char *restrict bytes, size_t count, float *restrict samples) {
    for (size_t i = 0; i < count; i++) {
        int16_t level;
        memcpy(&level, bytes + i * sizeof level, sizeof level);
        samples[i] = (float)level * 0x1p-15f;
    }
}

/* Floats in this machine's byte order are used where they lie. Integers of 32 bits go to f64, which
 * holds them exactly. */
static bool decode_samples(SampleFormat format, const unsigned char *bytes, TensorStore *store,
                           HostTensor *piece, Error *error) {
    bool is_float = format.kind == SAMPLE_FLOAT, is_wide = format.size == (is_float ? 8 : 4);
    piece->type = is_wide ? ELEMENT_F64 : ELEMENT_F32;
    piece->data = bytes;
    if (is_float && !format.is_big_endian) return true;
    void *data = tensor_allocate(store, piece, error);
    size_t count = data ? (size_t)tensor_element_count(piece) : 0;
    if (is_s16(format))
        decode_s16(bytes, count, data);
    else if (is_wide)
        for (size_t i = 0; i < count; i++)
            ((double *)data)[i] = decode_sample(format, bytes + i * format.size);
    else
        for (size_t i = 0; i < count; i++)
            ((float *)data)[i] = (float)decode_sample(format, bytes + i * format.size);
    return data != NULL;
}

bool pcm_take(TableReader *reader, SampleFormat format, size_t size, TensorStore *store,
              HostTensor *piece) {
    Reading *reading = reader->reading;
    size_t frame_size = (size_t)piece->shape[1] * format.size;
    piece->shape[0] = (int64_t)(size / frame_size);
    bool ok = decode_samples(format, reading->bytes, store, piece, reading->error);
    reading_drop(reading, size - size % frame_size);
    return ok;
}

bool pcm_report_truncation(const TableReader *reader, const char *problem) {
    Reading *reading = reader->reading;
    if (!reading->is_piped || !reading->source)
        return reading_fail(reading, "the file is truncated: %s", problem);
    reading_note(reading, "the sound is truncated: %s", problem);
    return true;
}

/* Writing */

static uint64_t float_bits(double sample, size_t size) {
    union {
        double wide;
        float narrow;
        uint64_t bits;
    } word = {.bits = 0};
    if (size == 8)
        word.wide = sample;
    else
        word.narrow = (float)sample;
    return word.bits;
}

/* A sample of exactly 1 loses a step, but doesn't count as clipped. */
static uint64_t integer_bits(double sample, SampleFormat format, int64_t *clipped) {
    double scale = (double)((int64_t)1 << (8 * format.size - 1)), scaled = sample * scale;
    *clipped += fabs(sample) > 1;
    scaled = scaled < -scale ? -scale : scaled > scale - 1 ? scale - 1 : scaled;
    return (uint64_t)(llrint(scaled) + (format.kind == SAMPLE_UNSIGNED ? (int64_t)scale : 0));
}

/* This does what integer_bits does, and returns false if a sample is NaN. Adding ROUNDER to a
 * small float leaves the nearest integer in the low bits of the sum. */
static bool encode_s16(const char *restrict samples, size_t count, unsigned char *restrict bytes,
                       int64_t *clipped) {
    const float ROUNDER = 0x1.8p23f;
    int beyond = 0, nans = 0;
    for (size_t i = 0; i < count; i++) {
        float sample;
        memcpy(&sample, samples + i * sizeof sample, sizeof sample);
        beyond += fabsf(sample) > 1;
        nans += isnan(sample) != 0;
        float scaled = sample * 0x1p15f;
        scaled = scaled > INT16_MIN ? scaled : INT16_MIN;
        scaled = scaled < INT16_MAX ? scaled : INT16_MAX;
        uint16_t level = (uint16_t)float_to_bits(scaled + ROUNDER);
        memcpy(bytes + i * sizeof level, &level, sizeof level);
    }
    *clipped += beyond;
    return !nans;
}

bool pcm_encode(TableWriter *writer, SampleFormat format, const HostTensor *piece, size_t first,
                size_t count, unsigned char *bytes) {
    const char *floats = (const char *)piece->data + first * sizeof(float);
    if (is_s16(format) && piece->type == ELEMENT_F32 &&
        encode_s16(floats, count, bytes, &writer->clipped))
        return true;
    bool is_float = format.kind == SAMPLE_FLOAT;
    for (size_t i = first; i < first + count; i++) {
        double sample = host_element(piece, i).real;
        if (isnan(sample) && !is_float)
            return writing_fail(&writer->writing,
                                "%s is NaN at position %lld, which only float samples can hold",
                                tensor_label(writer->writing.error->arena, piece),
                                (long long)((writer->written + (int64_t)i) / piece->shape[1]));
        uint64_t bits = is_float ? float_bits(sample, format.size)
                                 : integer_bits(sample, format, &writer->clipped);
        for (size_t j = 0; j < format.size; j++, bits >>= 8)
            bytes[format.is_big_endian ? format.size - 1 - j : j] = (unsigned char)bits;
        bytes += format.size;
    }
    return true;
}

bool pcm_write(TableWriter *writer, SampleFormat format, const HostTensor *piece) {
    FILE *stream = writer->writing.stream;
    if (format.kind == SAMPLE_FLOAT && !format.is_big_endian &&
        format.size == (size_t)element_bytes(piece->type)) {
        write_tensor_data(stream, piece);
        return true;
    }
    unsigned char block[1 << 14];
    size_t total = (size_t)tensor_element_count(piece), most = sizeof block / format.size;
    for (size_t first = 0; first < total; first += most) {
        size_t count = total - first < most ? total - first : most;
        if (!pcm_encode(writer, format, piece, first, count, block)) return false;
        fwrite(block, format.size, count, stream);
    }
    return true;
}
