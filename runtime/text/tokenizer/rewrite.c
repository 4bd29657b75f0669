/* The ways in which a step changes a text. utf8proc has what they know of Unicode. */
#include "runtime/text/tokenizer/stand_ins.h"
#include "runtime/text/tokenizer/step.h"

#include <stdlib.h>
#include <utf8proc.h>

static void normalize(Stage *stage, Bytes text, utf8proc_option_t form) {
    utf8proc_uint8_t *result = NULL;
    utf8proc_ssize_t length =
        utf8proc_map((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.length, &result,
                     UTF8PROC_STABLE | form);
    if (length < 0) run_out_of_memory();
    text_append_bytes(&stage->text, result, (size_t)length);
    free(result);
}

void to_nfc(Stage *stage, Bytes text) {
    normalize(stage, text, UTF8PROC_COMPOSE);
}

void to_nfd(Stage *stage, Bytes text) {
    normalize(stage, text, UTF8PROC_DECOMPOSE);
}

void to_nfkc(Stage *stage, Bytes text) {
    normalize(stage, text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT);
}

void to_nfkd(Stage *stage, Bytes text) {
    normalize(stage, text, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT);
}

static void append_character(Text *out, int32_t code) {
    utf8proc_uint8_t bytes[4];
    text_append_bytes(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

/* The dotted I is the one capital whose lowercase form is two characters. */
void to_lowercase(Stage *stage, Bytes text) {
    enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307 };
    for (size_t at = 0; at < text.length; at = next_character(text, at)) {
        int32_t code = character_at(text, at);
        append_character(&stage->text, utf8proc_tolower(code));
        if (code == DOTTED_I) append_character(&stage->text, DOT_ABOVE);
    }
}

void to_stand_ins(Stage *stage, Bytes text) {
    for (size_t at = 0; at < text.length; at++)
        append_character(&stage->text, stand_in_for((unsigned char)text.data[at]));
}

void strip_left(Stage *stage, Bytes text) {
    append_bytes(&stage->text, part_of(text, skip_spaces(text, 0), text.length));
}

void strip_right(Stage *stage, Bytes text) {
    append_bytes(&stage->text, part_of(text, 0, skip_spaces_back(text, text.length)));
}

void replace_matches(Stage *stage, Bytes text) {
    for (int i = 0; i < stage->spans.count && stage->text.length <= stage->room; i++) {
        TextSpan span = stage->spans.items[i];
        append_bytes(&stage->text,
                     span.is_match ? stage->step->content : part_of(text, span.start, span.end));
    }
}

void space_out_matches(Stage *stage, Bytes text) {
    EACH (i, stage->spans) {
        TextSpan span = stage->spans.items[i];
        if (span.is_match) text_append(&stage->text, " ");
        append_bytes(&stage->text, part_of(text, span.start, span.end));
        if (span.is_match) text_append(&stage->text, " ");
    }
}

void add_prefix(Stage *stage, Bytes text) {
    append_bytes(&stage->text, stage->step->content);
    append_bytes(&stage->text, text);
}

void add_missing_prefix(Stage *stage, Bytes text) {
    if (!occurs_at(text, 0, stage->step->content)) append_bytes(&stage->text, stage->step->content);
    append_bytes(&stage->text, text);
}
