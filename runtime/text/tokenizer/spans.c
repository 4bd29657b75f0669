/* Finds what a step matches, and fills in the text between the matches. */
#include "runtime/text/tokenizer/step.h"

/* Where the match ends that begins at `at`; or `at`, if none does. */
static size_t end_of_match(const Step *step, Bytes text, size_t at) {
    if (step->matches_words) return end_of_word(text, at);
    if (step->test) return step->test(character_at(text, at)) ? next_character(text, at) : at;
    return occurs_at(text, at, step->literal) ? at + step->literal.length : at;
}

bool find_spans(Stage *stage, Bytes text, Error *error) {
    const Step *step = stage->step;
    Arena *arena = stage->text.arena;
    Spans *spans = &stage->spans;
    spans->count = 0;
    if (stage->pattern && !pattern_find(stage->pattern, text, arena, spans, error)) return false;
    for (size_t at = 0;
         at < text.length && (step->matches_words || step->test || step->literal.length);) {
        size_t end = end_of_match(step, text, at);
        if (end > at) add_match(arena, spans, at, end);
        at = end > at ? end : next_character(text, at);
    }
    add_gap(arena, spans, text.length);
    EACH (i, *spans)
        spans->items[i].is_match ^= step->inverts;
    return true;
}
