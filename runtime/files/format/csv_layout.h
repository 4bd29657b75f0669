/* Finds the table in a CSV file from its first rows: the delimiter, the header, where the data
 * starts and what each column holds. These are guesses, against which every row is then checked. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_CSV_LAYOUT_H
#define SLUICE_RUNTIME_FILES_FORMAT_CSV_LAYOUT_H

#include "runtime/files/format/csv_rows.h"
#include "runtime/files/format/format.h"

typedef struct CsvLayout {
    Row first; /* the first row of data */
    int width;
    const CellKind *kinds; /* of each column */
    const Row *headers;    /* the names, then perhaps units */
    int header_count;
} CsvLayout;

bool csv_find_layout(Reading *reading, RowScanner text, CsvLayout *layout);
/* Whether the text has all the rows that csv_find_layout looks at. */
bool csv_fills_sample(RowScanner text);

#endif
