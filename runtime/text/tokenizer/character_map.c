/* SentencePiece's normaliser, which a tokenizer.json calls Precompiled. Its map is made of:
 *
 *   a 32-bit size   of the trie, in bytes
 *   the trie        32-bit units, in the double-array form of the library Darts-clone
 *   the results     UTF-8, each with a 0 after it
 *
 * The child of a unit for some byte is at `position ^ offset ^ byte`, and has that byte as its
 * label. If a key ends at a unit, its child for the byte 0 holds the place of the result. */
#include "runtime/text/tokenizer/step.h"

#include <utf8proc.h>

enum { UNIT_SIZE = 4, ENDS_KEY = 1 << 8, HAS_FAR_OFFSET = 1 << 9, LONGEST_CLUSTER = 5 };
#define IS_VALUE UINT32_C(0x80000000)

static uint32_t number_at(Bytes map, size_t at) {
    const unsigned char *bytes = (const unsigned char *)map.data + at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static size_t unit_count(Bytes map) {
    return number_at(map, 0) / UNIT_SIZE;
}

static Bytes results_of(Bytes map) {
    return part_of(map, UNIT_SIZE * (1 + unit_count(map)), map.length);
}

/* Outside the trie, a unit that is no byte's child and has no result. */
static uint32_t unit_at(Bytes map, size_t position) {
    return position < unit_count(map) ? number_at(map, UNIT_SIZE * (1 + position)) : UINT32_MAX;
}

static size_t offset_of(uint32_t unit) {
    return (size_t)(unit >> 10) << (unit & HAS_FAR_OFFSET ? 8 : 0);
}

bool is_character_map(Bytes map) {
    return map.length >= UNIT_SIZE && unit_count(map) && unit_count(map) < map.length / UNIT_SIZE &&
           valid_length(results_of(map)) == results_of(map).length;
}

static Bytes result_at(Bytes map, size_t place) {
    Bytes results = results_of(map);
    if (place >= results.length || continues_character(results.data[place])) return (Bytes){0};
    return (Bytes){results.data + place, strnlen(results.data + place, results.length - place)};
}

/* The result for the shortest key that the text begins with; it has no data if there is none. */
static Bytes look_up(Bytes map, Bytes text) {
    size_t position = offset_of(unit_at(map, 0));
    for (size_t at = 0; at < text.length && text.data[at]; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        uint32_t unit = unit_at(map, position ^ byte);
        if ((unit & (IS_VALUE | UINT8_MAX)) != byte) break;
        position ^= byte ^ offset_of(unit);
        if (unit & ENDS_KEY) return result_at(map, unit_at(map, position) & ~IS_VALUE);
    }
    return (Bytes){0};
}

/* As in `tokenizers`, a short grapheme cluster is replaced whole, even by the result for its first
 * character. Any other is replaced a character at a time. */
static void map_cluster(Stage *stage, Bytes cluster) {
    Bytes map = stage->step->content;
    Bytes whole = cluster.length <= LONGEST_CLUSTER ? look_up(map, cluster) : (Bytes){0};
    if (whole.data) {
        append_bytes(&stage->text, whole);
        return;
    }
    for (size_t at = 0, end; at < cluster.length && stage->text.length <= stage->room; at = end) {
        end = next_character(cluster, at);
        Bytes result = look_up(map, part_of(cluster, at, end));
        append_bytes(&stage->text, result.data ? result : part_of(cluster, at, end));
    }
}

static size_t end_of_cluster(Bytes text, size_t at) {
    utf8proc_int32_t state = 0;
    size_t end = next_character(text, at);
    for (; end < text.length; at = end, end = next_character(text, end))
        if (utf8proc_grapheme_break_stateful(character_at(text, at), character_at(text, end),
                                             &state))
            break;
    return end;
}

void apply_character_map(Stage *stage, Bytes text) {
    for (size_t at = 0, end; at < text.length && stage->text.length <= stage->room; at = end) {
        end = end_of_cluster(text, at);
        map_cluster(stage, part_of(text, at, end));
    }
}
