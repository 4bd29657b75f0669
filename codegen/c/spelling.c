#include "codegen/c/spelling.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *spell_type(Arena *arena, LoopType type) {
    static const char *const names[MACHINE_COUNT] = {"void",   "bool",    "uint8_t", "uint16_t",
                                                     "int8_t", "int16_t", "int32_t", "int64_t",
                                                     "size_t", "float",   "double"};
    if (type.spelling) return type.spelling;
    if (type.machine != MACHINE_POINTER) return names[type.machine];
    if (type.pointee == MACHINE_POINTER)
        return type.is_const ? "const void *const *" : "const void **";
    return string_format(arena, "%s%s *", type.is_const ? "const " : "", names[type.pointee]);
}

const char *spell_declaration(Arena *arena, const char *type, const char *name) {
    return string_format(arena, "%s%s%s", type, string_ends_with(type, "*") ? "" : " ", name);
}

static bool reads_back(const char *digits, double value, Machine machine) {
    return (machine == MACHINE_F32 ? strtof(digits, NULL) : strtod(digits, NULL)) == value;
}

const char *spell_real(Arena *arena, double value, Machine machine) {
    char digits[48];
    if (value == trunc(value) && fabs(value) < 1e9) {
        snprintf(digits, sizeof digits, "%.1f", value);
    } else {
        int precision = 1;
        do
            snprintf(digits, sizeof digits, "%.*g", precision++, value);
        while (precision <= DBL_DECIMAL_DIG && !reads_back(digits, value, machine));
    }
    /* Whatever isn't a digit, a sign or the exponent's letter is the locale's decimal point. */
    static const char plain[] = "0123456789+-e";
    int whole = (int)strspn(digits, plain);
    const char *fraction = digits + whole + strcspn(digits + whole, plain);
    const char *point = *fraction ? "." : strchr(digits, 'e') ? "" : ".0";
    return string_format(arena, "%.*s%s%s%s", whole, digits, point, fraction,
                         machine == MACHINE_F32 ? "f" : "");
}

const char *spell_integer(Arena *arena, int64_t value) {
    return value == INT64_MIN ? "INT64_MIN" : string_format(arena, "%" PRId64, value);
}

/* Only ASCII is kept: compilers warn about bidirectional controls and foreign encodings. */
const char *spell_comment(Arena *arena, const char *text) {
    Text safe = {.arena = arena};
    char previous = ' ';
    for (; *text; previous = *text++) {
        unsigned char byte = (unsigned char)*text;
        bool is_delimiter = (previous == '*' && byte == '/') || (previous == '/' && byte == '*');
        if (is_delimiter || (previous == '?' && byte == '?')) text_append(&safe, " ");
        if (byte > '~')
            text_format(&safe, "\\x%02x", byte);
        else
            text_append_bytes(&safe, byte < ' ' ? " " : text, 1);
    }
    return text_string(&safe);
}

/* Returns how many times it had to wrap. */
static int print_parameters(Text *out, size_t column, size_t margin, const char *const *parameters,
                            int count) {
    int wraps = 0;
    for (int i = 0; i < count; i++) {
        size_t width = strlen(parameters[i]) + 2;
        if (i) text_append(out, ",");
        if (column + width > LINE_WIDTH) {
            text_format(out, "\n%*s", (int)margin, "");
            column = margin;
            wraps++;
        } else if (i) {
            text_append(out, " ");
        }
        text_append(out, parameters[i]);
        column += width;
    }
    return wraps;
}

int print_signature(Text *out, const char *start, const char *const *parameters, int count) {
    enum { CONTINUATION = 8 };
    size_t column = strlen(start) + 1;
    Text aligned = {.arena = out->arena}, indented = {.arena = out->arena};
    int aligned_wraps = print_parameters(&aligned, column, column, parameters, count);
    int wraps = print_parameters(&indented, column, CONTINUATION, parameters, count);
    bool aligns = aligned_wraps == wraps && column <= LINE_WIDTH / 2;
    text_format(out, "%s(%s)", start, count ? text_string(aligns ? &aligned : &indented) : "void");
    return wraps + 1;
}

static const char *spell_field(Arena *arena, const Field *field) {
    return spell_declaration(arena, spell_type(arena, field->type), field->name);
}

void print_record(Text *out, const Record *record) {
    Arena *arena = out->arena;
    size_t width = 0;
    EACH (i, record->fields) {
        size_t length = strlen(spell_field(arena, &record->fields.items[i]));
        if (length > width) width = length;
    }
    text_format(out, "typedef struct %s {\n", record->name);
    EACH (i, record->fields) {
        const Field *field = &record->fields.items[i];
        const char *declaration = spell_field(arena, field);
        text_format(out, "    %s;", declaration);
        if (field->comment)
            text_format(out, "%*s /* %s */", (int)(width - strlen(declaration)), "",
                        spell_comment(arena, field->comment));
        text_append(out, "\n");
    }
    if (!record->fields.count) text_append(out, "    char unused; /* pass NULL instead */\n");
    text_format(out, "} %s;\n", record->name);
}
