/* Stop strings are matched as bytes, so it makes no difference where the tokens end. */
#include "runtime/text/stop.h"

#include <string.h>

/* The first position where a stop string begins, or the text's length. */
static size_t find_stop(const Text *text, Strings stops, bool may_be_unfinished) {
    for (size_t at = 0; at < text->length; at++) {
        EACH (i, stops) {
            size_t length = strlen(stops.items[i]), left = text->length - at;
            if ((length <= left || may_be_unfinished) &&
                !memcmp(text->data + at, stops.items[i], length < left ? length : left))
                return at;
        }
    }
    return text->length;
}

bool cut_at_stop(Text *text, Strings stops) {
    size_t length = text->length;
    text->length = find_stop(text, stops, false);
    return text->length < length;
}

size_t length_before_stop(const Text *text, Strings stops) {
    return find_stop(text, stops, true);
}
