/* Chooses the columns of a CSV file that become channels: those that the user names, or else those
 * that hold numbers. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_CSV_COLUMNS_H
#define SLUICE_RUNTIME_FILES_FORMAT_CSV_COLUMNS_H

#include "runtime/files/format/csv_layout.h"

typedef struct CsvColumns {
    Reading *reading;
    Arena *arena;
    CsvLayout layout;
    VECTOR(int) channels; /* the columns to read */
    bool *is_channel;     /* of each column */
} CsvColumns;

/* From the file's first rows. The result points into the text. */
bool csv_find_columns(Reading *reading, RowScanner text, CsvColumns *table);
/* Whether both would read the same numbers. */
bool csv_columns_agree(const CsvColumns *left, const CsvColumns *right);

bool csv_is_row_index(const CsvColumns *table, int column);
/* For messages: a column's name or number, and those of all the channels. */
const char *csv_column_label(const CsvColumns *table, int column);
const char *csv_header_text(const CsvColumns *table);

#endif
