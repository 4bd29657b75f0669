#include "runtime/files/format/csv_cell.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_QUOTATION = 40, LARGEST_EXPONENT = 99999, DIGITS_IN_A_WORD = 19 };

#define MINUS_SIGN "\xe2\x88\x92"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define TYPOGRAPHIC_APOSTROPHE "\xe2\x80\x99"
/* The digits of East Asian keyboards are these two bytes, and a third that counts from there. */
#define FULL_WIDTH_LEAD "\xef\xbc"
enum { FULL_WIDTH_ZERO = 0x90 };

static int lower_case(char byte) {
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static bool starts_with_digit(Cell cell) {
    return cell.length && is_digit(cell.text[0]);
}

/* Removes a prefix, in either case, if it is there. */
static inline bool take(Cell *cell, const char *prefix) {
    size_t length = 0;
    for (; prefix[length]; length++)
        if (length == cell->length || lower_case(cell->text[length]) != lower_case(prefix[length]))
            return false;
    *cell = (Cell){cell->text + length, cell->length - length};
    return true;
}

static bool take_any(Cell *cell, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (take(cell, *prefixes)) return true;
    return false;
}

static char take_byte(Cell *cell) {
    cell->length--;
    return *cell->text++;
}

bool cell_is(Cell cell, const char *word) {
    return take(&cell, word) && !cell.length;
}

Cell cell_trim(Cell cell) {
    while (take(&cell, " ") || take(&cell, "\t") || take(&cell, NO_BREAK_SPACE)) {
    }
    for (;;) {
        const char *end = cell.text + cell.length;
        if (cell.length && (end[-1] == ' ' || end[-1] == '\t'))
            cell.length--;
        else if (cell.length >= 2 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)
            cell.length -= 2;
        else
            return cell;
    }
}

const char *cell_quoted(Arena *arena, Cell cell) {
    size_t length = 0;
    while (length < cell.length && (unsigned char)cell.text[length] >= ' ' &&
           (length < LONGEST_QUOTATION || ((unsigned char)cell.text[length] & 0xc0) == 0x80))
        length++;
    return string_format(arena, "'%.*s%s'", (int)length, cell.text,
                         length < cell.length ? "..." : "");
}

/* Numbers */

static inline int take_digits(Cell *cell, Decimal *number) {
    const char *text = cell->text;
    char *digits = number->digits + number->length;
    size_t count = 0, length = cell->length;
    uint64_t significand = number->significand;
    for (; count < length && is_digit(text[count]); count++) {
        significand = significand * 10 + (uint64_t)(text[count] - '0');
        digits[count] = text[count];
    }
    *cell = (Cell){text + count, length - count};
    number->significand = significand;
    number->length += (int)count;
    return (int)count;
}

static bool take_group_mark(Cell *cell, char decimal_mark) {
    static const char *const MARKS[] = {
        " ", "'", NO_BREAK_SPACE, NARROW_NO_BREAK_SPACE, TYPOGRAPHIC_APOSTROPHE, NULL};
    if (cell->text[0] == decimal_mark) return false;
    return take(cell, decimal_mark == '.' ? "," : ".") || take_any(cell, MARKS);
}

/* Returns how many digits it took, or -1 if their groups are irregular. */
static int take_whole_part(Cell *cell, char decimal_mark, Decimal *number) {
    bool may_group = starts_with_digit(*cell) && cell->text[0] != '0';
    int count = take_digits(cell, number);
    if (!may_group || count > 3) return count;
    for (; cell->length && take_group_mark(cell, decimal_mark); count += 3)
        if (take_digits(cell, number) != 3) return -1;
    return count;
}

/* Returns whether the sign is negative. */
static bool take_sign(Cell *cell) {
    return !take(cell, "+") && (take(cell, "-") || take(cell, MINUS_SIGN));
}

static bool take_exponent(Cell *cell, Decimal *number) {
    if (!take(cell, "e") && !take(cell, "d")) return true; /* Fortran writes 1.5D+00 */
    bool is_negative = take_sign(cell);
    if (!starts_with_digit(*cell)) return false;
    int exponent = 0;
    while (starts_with_digit(*cell)) {
        exponent = exponent * 10 + (take_byte(cell) - '0');
        if (exponent > LARGEST_EXPONENT) exponent = LARGEST_EXPONENT;
    }
    number->exponent += is_negative ? -exponent : exponent;
    return true;
}

static bool parse_named_number(Cell cell, Decimal *number) {
    static const char *const NAMES[][2] = {
        {"nan", "nan"}, {"inf", "inf"}, {"infinity", "inf"}, {"true", "1"}, {"false", "0"}};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (cell_is(cell, NAMES[i][0])) {
            for (const char *next = NAMES[i][1]; *next; next++)
                number->digits[number->length++] = *next;
            number->significand = NAMES[i][1][0] == '1';
            return true;
        }
    return false;
}

bool cell_parse_number(Cell cell, char decimal_mark, Decimal *number) {
    if (cell.length > LONGEST_NUMBER) return false;
    number->digits[0] = take_sign(&cell) ? '-' : '+';
    number->length = 1;
    number->exponent = 0;
    number->significand = 0;
    if (!starts_with_digit(cell) && parse_named_number(cell, number)) return true;
    int whole = take_whole_part(&cell, decimal_mark, number), fraction = 0;
    if (take(&cell, decimal_mark == '.' ? "." : ",")) fraction = take_digits(&cell, number);
    number->exponent = -fraction;
    return whole >= 0 && whole + fraction > 0 && take_exponent(&cell, number) && !cell.length;
}

bool decimal_to_integer(const Decimal *number, int64_t *value) {
    if (!is_digit(number->digits[1])) return false;
    bool is_negative = number->digits[0] == '-';
    uint64_t magnitude = 0, limit = (uint64_t)INT64_MAX + is_negative;
    int point = number->length + number->exponent;
    for (int i = 1; i < number->length || (i < point && magnitude); i++) {
        uint64_t digit = i < number->length ? (uint64_t)(number->digits[i] - '0') : 0;
        if (i >= point ? digit != 0 : magnitude > (limit - digit) / 10) return false;
        if (i < point) magnitude = magnitude * 10 + digit;
    }
    if (is_negative && !magnitude) return false; /* only a float keeps the sign of -0 */
    *value = is_negative ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

/* If a double holds both the digits and the power of ten exactly, their product or quotient is
 * rounded once, and so correctly (Clinger, 1990). */
static bool scale_exactly(const Decimal *number, double *value) {
    static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->length - 1 > DIGITS_IN_A_WORD || number->significand >> DBL_MANT_DIG ||
        abs(number->exponent) >= COUNT_OF(POWERS))
        return false;
    double digits = (double)(int64_t)number->significand, power = POWERS[abs(number->exponent)];
    double magnitude = number->exponent < 0 ? digits / power : digits * power;
    *value = number->digits[0] == '-' ? -magnitude : magnitude;
    return true;
}

/* Returns the end of the text. This takes a small part of the time that snprintf does. */
static char *write_exponent(char *text, int exponent) {
    *text++ = 'e';
    if (exponent < 0) *text++ = '-';
    int place = 1;
    while (place * 10 <= abs(exponent))
        place *= 10;
    for (; place; place /= 10)
        *text++ = (char)('0' + abs(exponent) / place % 10);
    return text;
}

bool decimal_to_real(Decimal *number, double *value) {
    bool is_finite = is_digit(number->digits[1]);
    if (is_finite && scale_exactly(number, value)) return true;
    char *end = number->digits + number->length;
    if (is_finite) end = write_exponent(end, number->exponent);
    *end = '\0';
    *value = strtod(number->digits, NULL);
    return !is_finite || isfinite(*value);
}

/* Kinds */

static bool is_missing(Cell cell) {
    static const char *const WORDS[] = {"",  "na", "n/a", "n.a.", "null",         "none",
                                        "-", "--", "?",   ".",    "\xe2\x80\x93", "<na>"};
    static const char *const SPREADSHEET_ERRORS[] = {"#n/a",   "#div/0", "#value", "#ref!", "#num!",
                                                     "#name?", "#null!", "###",    NULL};
    for (int i = 0; i < COUNT_OF(WORDS); i++)
        if (cell_is(cell, WORDS[i])) return true;
    return take_any(&cell, SPREADSHEET_ERRORS);
}

/* 2024-01-31, 1/31/24, 31.01.2024, 12:30, 31 Jan 2024, 2024-Q1, 20240131T1230. */
static bool is_date(Cell cell) {
    static const char *const PERIODS[] = {"jan", "feb", "mar", "apr", "may", "jun",          "jul",
                                          "aug", "sep", "oct", "nov", "dec", "\xe5\xb9\xb4", NULL};
    static const char *const JOINS[] = {"-w", "-q", " q", "q", "t", "-", "/", ":", NULL};
    if (!starts_with_digit(cell)) return false;
    int dots = 0;
    while (cell.length) {
        while (starts_with_digit(cell))
            take_byte(&cell);
        Cell rest = cell;
        if (take_any(&rest, JOINS) && starts_with_digit(rest)) return true;
        rest = cell;
        while (take(&rest, " ") || take(&rest, "-") || take(&rest, ".") || take(&rest, "/")) {
        }
        if (take_any(&rest, PERIODS)) return true;
        if (!take(&cell, ".") || !starts_with_digit(cell)) return false;
        if (++dots == 2) return true;
    }
    return false;
}

static bool starts_like_number(Cell cell) {
    static const char *const SYMBOLS[] = {"+",        "-",        MINUS_SIGN,
                                          ".",        ",",        "(",
                                          "<",        ">",        "~",
                                          "=",        "'",        "\"",
                                          " ",        "$",        "\xe2\x82\xac",
                                          "\xc2\xa3", "\xc2\xa5", NO_BREAK_SPACE,
                                          NULL};
    while (take_any(&cell, SYMBOLS)) {
    }
    bool is_full_width = take(&cell, FULL_WIDTH_LEAD) && cell.length &&
                         (unsigned char)*cell.text >= FULL_WIDTH_ZERO &&
                         (unsigned char)*cell.text <= FULL_WIDTH_ZERO + 9;
    return is_full_width || starts_with_digit(cell);
}

CellKind cell_kind(Cell cell) {
    Decimal number;
    if (cell_parse_number(cell, '.', &number) || cell_parse_number(cell, ',', &number))
        return CELL_NUMBER;
    if (is_missing(cell)) return CELL_MISSING;
    if (is_date(cell)) return CELL_DATE;
    return starts_like_number(cell) ? CELL_GARBLED : CELL_WORD;
}
