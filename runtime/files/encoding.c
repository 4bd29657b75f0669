#include "runtime/files/encoding.h"

#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* The mark of UTF-32LE starts with that of UTF-16LE, and so comes first. */
static const struct {
    const char *encoding, *mark;
    size_t length;
} MARKS[] = {{"UTF-32LE", "\xff\xfe\0\0", 4},
             {"UTF-32BE", "\0\0\xfe\xff", 4},
             {"UTF-16LE", "\xff\xfe", 2},
             {"UTF-16BE", "\xfe\xff", 2}};

static bool convert(Source *source, const char *encoding, Error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail_as(error, FAULT_INPUT, "%s: this system can't read %s; save it as UTF-8",
                       source->path, encoding);
    size_t left = source->length, room = left / 2 * 3; /* two bytes become three at most */
    char *from = (char *)source->text, *text = arena_allocate(error->arena, room + 1), *to = text;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (left)
        return fail_as(error, FAULT_INPUT, "%s: the %s is truncated or damaged from byte %zu on",
                       source->path, encoding, source->length - left + 1);
    source->text = text;
    source->length = (size_t)(to - text);
    return true;
}

bool source_decode(Source *source, Error *error) {
    for (int i = 0; i < COUNT_OF(MARKS); i++)
        if (source->length >= MARKS[i].length &&
            !memcmp(source->text, MARKS[i].mark, MARKS[i].length) &&
            !convert(source, MARKS[i].encoding, error))
            return false;
    source_skip_byte_order_mark(source);
    return true;
}
