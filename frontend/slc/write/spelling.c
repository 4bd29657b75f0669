#include "frontend/slc/write/spelling.h"

#include "frontend/slc/lexer.h"
#include "support/real.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Names reserved_words(Arena *arena) {
    static const char *const others[] = {
        "along",  "as",           "const",       "dim",     "entry", "final", "forward",
        "from",   "module",       "over",        "reverse", "use",   "with",  "arange",
        "buffer", "full",         "inf",         "max",     "min",   "nan",   "ones",
        "param",  "broadcast_to", "sample_rate", "tril",    "where", "zeros"};
    Names words = {0};
    for (TokenKind keyword = TOKEN_AND; token_is_keyword(keyword); keyword++)
        PUSH(arena, words, token_spelling(keyword));
    for (int i = 0; i < COUNT_OF(others); i++)
        PUSH(arena, words, others[i]);
    for (Element element = 0; element < TENSOR_ELEMENT_COUNT; element++)
        PUSH(arena, words, element_name(element));
    return words;
}

const char *integer_text(Arena *arena, int64_t integer) {
    if (integer == INT64_MIN) return string_format(arena, "%" PRId64 " - 1", integer + 1);
    return string_format(arena, "%" PRId64, integer);
}

static const char *real_text(Arena *arena, double real) {
    Text text = {.arena = arena};
    text_append_real(&text, isnan(real) ? NAN : real);
    return text_string(&text);
}

const char *short_real_text(Arena *arena, float real) {
    for (int digits = 1; digits < 9 && isfinite(real); digits++) {
        double shorter = strtod(string_format(arena, "%.*g", digits, (double)real), NULL);
        if ((float)shorter == real) return real_text(arena, shorter);
    }
    return real_text(arena, real);
}

const char *scalar_text(Arena *arena, Element element, Scalar scalar) {
    if (element == ELEMENT_BOOL) return scalar.integer ? "true" : "false";
    return element_is_float(element) ? real_text(arena, scalar.real)
                                     : integer_text(arena, scalar.integer);
}

static const char *operand_text(Arena *arena, const Size *size) {
    const char *text = size_text(arena, size);
    return size_is_constant(size) || size_atom(size) ? text : string_format(arena, "(%s)", text);
}

static const char *atom_text(Arena *arena, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE) return atom->name;
    if (atom->kind == ATOM_FLOORDIV)
        return string_format(arena, "(%s // %s)", operand_text(arena, atom->left),
                             operand_text(arena, atom->right));
    return string_format(arena, "%s(%s, %s)", atom_kind_name(atom->kind),
                         size_text(arena, atom->left), size_text(arena, atom->right));
}

const char *size_text(Arena *arena, const Size *size) {
    if (size_is_constant(size)) return integer_text(arena, size_value(size));
    Text text = {.arena = arena};
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        int64_t amount = llabs(term->coefficient);
        text_append(&text, term->coefficient < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        bool has_number = amount != 1 || !term->degree;
        if (has_number) text_append(&text, integer_text(arena, amount));
        for (int j = 0; j < term->degree; j++)
            text_format(&text, "%s%s", j || has_number ? " * " : "",
                        atom_text(arena, term->factors[j]));
    }
    return text_string(&text);
}

const char *string_text(Arena *arena, const char *text) {
    Text quoted = {.arena = arena};
    for (; *text; text++) {
        if (strchr("\\\"{}", *text)) text_append(&quoted, "\\");
        text_append_bytes(&quoted, text, 1);
    }
    return string_format(arena, "\"%s\"", text_string(&quoted));
}

const char *list_text(Arena *arena, Names items) {
    return string_format(arena, "[%s]", join_texts(arena, items));
}

const char *join_texts(Arena *arena, Names texts) {
    Text joined = {.arena = arena};
    EACH (i, texts)
        text_format(&joined, "%s%s", i ? ", " : "", texts.items[i]);
    return text_string(&joined);
}

const char *named_text(Arena *arena, const char *variable, const char *name) {
    return string_equal(variable, name)
               ? variable
               : string_format(arena, "%s as %s", variable, string_text(arena, name));
}
