/* The C library converts correctly, but its decimal point follows the locale. So it is only ever
 * shown digits and an exponent. */
#include "support/real.h"

#include "support/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* digits[0].digits[1]... times ten to the `exponent`. */
typedef struct Decimal {
    char digits[DBL_DECIMAL_DIG + 1];
    int count, exponent;
} Decimal;

static Decimal round_to_digits(double magnitude, int count) {
    char printed[64];
    snprintf(printed, sizeof printed, "%.*e", count - 1, magnitude);
    Decimal decimal = {0};
    const char *next = printed;
    for (; *next != 'e'; next++)
        if (is_digit(*next)) decimal.digits[decimal.count++] = *next;
    decimal.exponent = (int)strtol(next + 1, NULL, 10);
    while (decimal.count > 1 && decimal.digits[decimal.count - 1] == '0')
        decimal.digits[--decimal.count] = '\0';
    return decimal;
}

static Decimal exact_digits(double magnitude) {
    for (int count = DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        Decimal decimal = round_to_digits(magnitude, count);
        char plain[64];
        snprintf(plain, sizeof plain, "%se%d", decimal.digits,
                 decimal.exponent - decimal.count + 1);
        if (strtod(plain, NULL) == magnitude) return decimal;
    }
    return round_to_digits(magnitude, DBL_DECIMAL_DIG);
}

/* With the point after `whole` digits, and at least one digit on each side of it. */
static void append_digits(Text *text, const Decimal *decimal, int whole) {
    int end = decimal->count > whole ? decimal->count : whole + 1;
    for (int place = whole > 0 ? 0 : whole - 1; place < end; place++) {
        if (place == whole) text_append(text, ".");
        bool is_held = place >= 0 && place < decimal->count;
        text_append_bytes(text, is_held ? &decimal->digits[place] : "0", 1);
    }
}

void text_append_real(Text *text, double value) {
    if (!isnan(value) && signbit(value)) text_append(text, "-");
    if (!isfinite(value)) {
        text_append(text, isnan(value) ? "nan" : "inf");
        return;
    }
    Decimal decimal = exact_digits(fabs(value));
    bool is_moderate = decimal.exponent >= -4 && decimal.exponent < 9;
    append_digits(text, &decimal, is_moderate ? decimal.exponent + 1 : 1);
    if (!is_moderate) text_format(text, "e%d", decimal.exponent);
}

static bool parse_magnitude(Arena *scratch, const char *next, double *value) {
    static const char digits[] = "0123456789";
    if (string_equal(next, "inf") || string_equal(next, "nan")) {
        *value = next[0] == 'i' ? INFINITY : NAN;
        return true;
    }
    const char *whole = next;
    int whole_count = (int)strspn(whole, digits);
    const char *fraction = whole + whole_count + (whole[whole_count] == '.');
    int fraction_count = (int)strspn(fraction, digits);
    next = fraction + fraction_count;

    double exponent = 0; /* a double, so that no number of digits overflows it */
    if (*next == 'e' || *next == 'E') {
        const char *first = next + 1 + (next[1] == '-' || next[1] == '+');
        if (!is_digit(*first)) return false;
        exponent = (double)strtoll(next + 1, NULL, 10);
        next = first + strspn(first, digits);
    }
    if (!whole_count || *next) return false;
    *value = strtod(string_format(scratch, "%.*s%.*se%.0f", whole_count, whole, fraction_count,
                                  fraction, exponent - fraction_count),
                    NULL);
    return true;
}

bool real_parse(Arena *scratch, const char *bytes, size_t length, double *value) {
    const char *text = string_copy(scratch, bytes, length);
    bool is_negative = text[0] == '-';
    if (strlen(text) != length || !parse_magnitude(scratch, text + is_negative, value))
        return false;
    if (is_negative) *value = -*value;
    return true;
}
