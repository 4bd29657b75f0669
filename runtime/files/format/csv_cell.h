/* What one cell of a CSV file holds. Nothing here depends on the locale. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_CSV_CELL_H
#define SLUICE_RUNTIME_FILES_FORMAT_CSV_CELL_H

#include "support/text.h"

#include <stdint.h>

/* Without its quotes and the space around it. */
typedef struct Cell {
    const char *text;
    size_t length;
} Cell;

typedef enum CellKind {
    CELL_NUMBER,  /* also nan, inf, true and false */
    CELL_DATE,    /* or a time */
    CELL_WORD,    /* a name or a label */
    CELL_GARBLED, /* starts like a number, but isn't one: 12%, $5, 1.2e */
    CELL_MISSING, /* empty, NA, #DIV/0! and the like */
    CELL_KIND_COUNT
} CellKind;

CellKind cell_kind(Cell cell);
/* Whether the cell is this word, in either case. */
bool cell_is(Cell cell, const char *word);
Cell cell_trim(Cell cell);
/* In quotes, and cut short, for a message. */
const char *cell_quoted(Arena *arena, Cell cell);

enum { LONGEST_NUMBER = 400 };

/* A number as digits and a power of ten, which strtod reads alike in every locale. */
typedef struct Decimal {
    char digits[LONGEST_NUMBER + 16]; /* signed; or nan or inf */
    int length, exponent;
    uint64_t significand; /* the digits' value, which wraps around if they are many */
} Decimal;

/* Reads the cell with '.' or ',' as its decimal mark. The other, a space or an apostrophe may group
 * the thousands. */
bool cell_parse_number(Cell cell, char decimal_mark, Decimal *number);
/* False unless the number is an integer that fits. */
bool decimal_to_integer(const Decimal *number, int64_t *value);
/* False if the number is too large. */
bool decimal_to_real(Decimal *number, double *value);

#endif
