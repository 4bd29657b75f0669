#include "runtime/files/format/sound_details.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_quantity(const char *word, const char *unit, long long most, int *quantity) {
    char *end;
    long long number = strtoll(word, &end, 10);
    if (*quantity || !is_digit(*word) || strcasecmp(end, unit) != 0 || !number || number > most)
        return false;
    *quantity = (int)number;
    return true;
}

static bool parse_word(const char *word, SoundDetails *details) {
    return parse_quantity(word, "ch", UINT16_MAX, &details->channels) ||
           parse_quantity(word, "hz", INT_MAX, &details->rate) ||
           (!details->samples.size && sample_format_parse(word, &details->samples));
}

/* Why the format can't be written with such samples, or NULL. */
static const char *refuse_samples(FileFormat format, SampleFormat samples) {
    bool is_integer = samples.kind == SAMPLE_SIGNED && samples.size > 1 && !samples.is_big_endian;
    switch (format) {
    case FORMAT_RAW: return samples.kind > SAMPLE_FLOAT ? "alaw and mulaw are only read" : NULL;
    case FORMAT_WAV:
        return is_integer || samples.kind == SAMPLE_UNSIGNED ||
                       (samples.kind == SAMPLE_FLOAT && !samples.is_big_endian)
                   ? NULL
                   : "WAV is written as u8, s16, s24, s32, f32 or f64";
    case FORMAT_OGG:
    case FORMAT_OPUS:
    case FORMAT_MP3: return "this format has no choice of samples";
    default: return is_integer && samples.size < 4 ? NULL : "this format is written as s16 or s24";
    }
}

static const char *refuse_details(FileFormat format, bool is_written, SoundDetails details) {
    if (format == FORMAT_RAW && !details.samples.size)
        return "raw sound needs its sample format, as in raw,s16,2ch,48000hz:FILE";
    bool has_any = details.samples.size || details.channels || details.rate;
    if (has_any && !format_is_sound(format)) return "only sound has such details";
    if (has_any && !is_written && format != FORMAT_RAW)
        return "this format describes its own samples";
    return is_written && details.samples.size ? refuse_samples(format, details.samples) : NULL;
}

bool sound_details_parse(const char *words, FileFormat format, bool is_written,
                         const char *argument, SoundDetails *details, Error *error) {
    *details = (SoundDetails){0};
    for (size_t length; *words == ','; words += length) {
        length = strcspn(++words, ",:");
        const char *word = string_copy(error->arena, words, length);
        if (!parse_word(word, details))
            return fail_as(error, FAULT_USAGE,
                           "%s: `%s` is out of place; give at most one each of channels (2ch), a "
                           "rate (48000hz) and u8, s8, s16, s24, s32, f32, f64, alaw or mulaw",
                           argument, word);
    }
    const char *refusal = refuse_details(format, is_written, *details);
    return !refusal || fail_as(error, FAULT_USAGE, "%s: %s", argument, refusal);
}
