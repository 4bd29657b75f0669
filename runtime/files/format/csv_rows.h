/* Splits CSV text into rows of cells. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_CSV_ROWS_H
#define SLUICE_RUNTIME_FILES_FORMAT_CSV_ROWS_H

#include "runtime/files/format/csv_cell.h"
#include "support/vector.h"

/* A place in the text. Copy it to come back later. */
typedef struct RowScanner {
    const char *next, *end;
    long line;
    char delimiter; /* a space stands for any run of spaces and tabs */
} RowScanner;

typedef struct Row {
    RowScanner start;
    Cell whole;
    VECTOR(Cell) cells;
    int width;       /* without the empty cells at the end */
    bool is_comment; /* starts with "# ", which the first cell leaves out */
    bool has_open_quote;
    int blanks_above; /* how many lines without cells or delimiters were skipped to reach it */
    long empty_above; /* the first of the skipped lines that holds delimiters, or 0 */
} Row;

/* Skips rows that have nothing in them, and returns false at the end. Reuses the row's cells. */
bool row_scan(Arena *arena, RowScanner *scanner, Row *row);
/* Empty past the row's end. */
Cell row_cell(const Row *row, int column);

#endif
