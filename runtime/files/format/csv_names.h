/* Tells a row of numbers that name the columns, such as years, from the first row of data. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_CSV_NAMES_H
#define SLUICE_RUNTIME_FILES_FORMAT_CSV_NAMES_H

#include "runtime/files/format/csv_layout.h"

typedef enum RowMeaning {
    ROW_IS_DATA,
    ROW_IS_LIKELY_DATA, /* enough to go on with, but the user should hear of it */
    ROW_IS_AMBIGUOUS,
    ROW_IS_NAMES
} RowMeaning;

/* Judges the first of `count` rows by those under it. `chosen` is the user's choice of columns, or
 * NULL. The layout has the header that stands above the row, if there is one. */
RowMeaning judge_first_row(const Row *rows, int count, const CsvLayout *layout, const char *chosen);

#endif
