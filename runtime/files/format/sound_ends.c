#include "runtime/files/format/sound_ends.h"

#include "support/integer.h"

/* A writer that couldn't seek leaves a size from here up. */
enum { LEAST_PLACEHOLDER = 0x7e000000 };
enum {
    OGG_FLAGS = 5,
    OGG_SERIAL = 14,
    OGG_HEADER_SIZE = 27,
    OGG_LAST_PAGE = 4,
    LONGEST_OGG_PAGE = 65307
};
enum { ID3_HEADER_SIZE = 10, XING_REACH = 44 };

static uint64_t big_endian(const unsigned char *bytes) {
    return (uint64_t)bytes[0] << 24 | (uint64_t)bytes[1] << 16 | (uint64_t)bytes[2] << 8 | bytes[3];
}

/* Or 0, if the header gives none. */
static uint64_t stated_length(const Reading *reading) {
    unsigned char header[24] = {0};
    reading_copy(reading, 0, header, sizeof header);
    switch (reading->file->format) {
    case FORMAT_AIFF:
        return reading_has(reading, 0, "FORM") ? big_endian(header + 4) + 7
                                               : 0; /* less a pad byte */
    case FORMAT_AU:
        return reading_has(reading, 0, ".snd") ? big_endian(header + 4) + big_endian(header + 8)
                                               : 0;
    case FORMAT_W64: return load_little_endian(header + 16, 8);
    default: return 0;
    }
}

/* Recordings of broadcasts end anywhere, and may hold a stream for each title. */
static void note_ogg_end(Reading *reading) {
    Arena scratch = {0};
    unsigned char first[OGG_HEADER_SIZE] = {0}, *tail = arena_allocate(&scratch, LONGEST_OGG_PAGE);
    reading_copy(reading, 0, first, sizeof first);
    int64_t size = reading_copy(reading, larger(reading_length(reading) - LONGEST_OGG_PAGE, 0),
                                tail, LONGEST_OGG_PAGE);
    int64_t start = size - OGG_HEADER_SIZE;
    while (start >= 0 && memcmp(tail + start, "OggS", sizeof "OggS") != 0)
        start--;
    if (start >= 0 && memcmp(tail + start + OGG_SERIAL, first + OGG_SERIAL, 4) != 0)
        reading_note(reading, "only the first of the file's streams was read");
    int64_t segments = start < 0 ? 0 : tail[start + OGG_HEADER_SIZE - 1];
    int64_t end = start + OGG_HEADER_SIZE + segments;
    for (int64_t i = 0; end <= size && i < segments; i++)
        end += tail[start + OGG_HEADER_SIZE + i];
    if (start < 0 || end > size || !(tail[start + OGG_FLAGS] & OGG_LAST_PAGE))
        reading_note(reading, "the sound is truncated: its last page is missing");
    arena_release(&scratch);
}

bool sound_check_end(Reading *reading) {
    if (reading_has(reading, 0, "OggS")) note_ogg_end(reading);
    uint64_t length = stated_length(reading);
    return length >= LEAST_PLACEHOLDER || reading_check_length(reading, 0, length, "its samples");
}

/* The size of an ID3 tag has 7 bits in each byte. */
bool mp3_states_length(const Reading *reading) {
    unsigned char bytes[XING_REACH] = {0};
    int64_t start = 0;
    while (reading_copy(reading, start, bytes, sizeof bytes) == sizeof bytes &&
           !memcmp(bytes, "ID3", 3))
        start += ID3_HEADER_SIZE + (bytes[6] << 21 | bytes[7] << 14 | bytes[8] << 7 | bytes[9]);
    return bytes_contain(bytes, sizeof bytes, "Xing") || bytes_contain(bytes, sizeof bytes, "Info");
}
