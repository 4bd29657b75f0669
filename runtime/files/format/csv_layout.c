#include "runtime/files/format/csv_layout.h"

#include "runtime/files/format/csv_names.h"

enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 1 << 18, FEWEST_SAMPLE_ROWS = 8 };

typedef VECTOR(Row) Rows;

static int count_cells(const Row *row, CellKind kind) {
    int count = 0;
    for (int column = 0; column < row->width; column++)
        count += cell_kind(row->cells.items[column]) == kind;
    return count;
}

static bool has_numbers(const Row *row) {
    return !row->is_comment && count_cells(row, CELL_NUMBER) > 0;
}

/* The rows up to some way into the numbers, however long the text before them. */
static Rows take_sample(Arena *arena, RowScanner scanner, bool *is_full) {
    Rows rows = {0};
    size_t counted = 0, bytes = 0;
    while (counted < FEWEST_SAMPLE_ROWS || (counted < SAMPLE_ROWS && bytes < SAMPLE_BYTES)) {
        Row row = {0};
        *is_full = row_scan(arena, &scanner, &row);
        if (!*is_full) break;
        PUSH(arena, rows, row);
        if (row.is_comment) continue;
        counted++;
        bytes += row.whole.length;
    }
    return rows;
}

#define DELIMITERS "\t;|, "

bool csv_fills_sample(RowScanner text) {
    bool is_full = true;
    for (const char *candidate = DELIMITERS; is_full && *candidate; candidate++) {
        Arena scratch = {0};
        text.delimiter = *candidate;
        take_sample(&scratch, text, &is_full);
        arena_release(&scratch);
    }
    return is_full;
}

/* The delimiter */

/* Excel's way to name the delimiter is a first line such as "sep=;". */
static bool take_declared_delimiter(Arena *arena, RowScanner *scanner) {
    RowScanner after = *scanner;
    Row row = {0};
    size_t length = strlen("sep=");
    if (!row_scan(arena, &after, &row) || (size_t)(after.next - row.whole.text) <= length ||
        !cell_is((Cell){row.whole.text, length}, "sep=") ||
        !strchr(",;|\t ", row.whole.text[length]))
        return false;
    *scanner = after;
    scanner->delimiter = row.whole.text[length];
    return true;
}

/* The delimiter that sets numbers apart in the most rows, and then sets apart the most numbers.
 * Ties go to those that can't be part of a number or a date. */
static char guess_delimiter(RowScanner scanner) {
    char best = '\t';
    int best_rows = 0, best_numbers = 0;
    for (const char *candidate = DELIMITERS; *candidate; candidate++) {
        Arena scratch = {0};
        scanner.delimiter = *candidate;
        Rows sample = take_sample(&scratch, scanner, &(bool){false});
        int rows = 0, numbers = 0, undivided = 0;
        EACH (i, sample) {
            const Row *row = &sample.items[i];
            if (!has_numbers(row)) continue;
            if (row->cells.count == 1) undivided++;
            if (row->cells.count == 1) continue;
            rows++;
            numbers += count_cells(row, CELL_NUMBER);
        }
        arena_release(&scratch);
        /* Otherwise a title such as "Sales, 2024" would decide it for a file of one column. */
        if (undivided > rows) continue;
        if (rows > best_rows ||
            (rows == best_rows && numbers > best_numbers && *candidate != ' ')) {
            best = *candidate;
            best_rows = rows;
            best_numbers = numbers;
        }
    }
    return best;
}

/* The columns */

/* The commonest width among rows with numbers, or 0. */
static int usual_width(Arena *arena, const Rows *rows) {
    int widest = 0, usual = 0;
    EACH (i, *rows)
        if (rows->items[i].width > widest) widest = rows->items[i].width;
    int *counts = NEW_ARRAY(arena, int, widest + 1);
    EACH (i, *rows)
        if (has_numbers(&rows->items[i])) counts[rows->items[i].width]++;
    for (int width = 1; width <= widest; width++)
        if (counts[width] && counts[width] >= counts[usual]) usual = width;
    return usual;
}

static const CellKind *usual_kinds(Arena *arena, const Rows *rows, int first, int width) {
    typedef int Tally[CELL_KIND_COUNT];
    Tally *tallies = NEW_ARRAY(arena, Tally, width);
    for (int i = first; i < rows->count; i++) {
        if (!has_numbers(&rows->items[i])) continue;
        for (int column = 0; column < width; column++)
            tallies[column][cell_kind(row_cell(&rows->items[i], column))]++;
    }
    CellKind *kinds = NEW_ARRAY(arena, CellKind, width);
    for (int column = 0; column < width; column++) {
        const int *tally = tallies[column];
        CellKind usual = CELL_NUMBER;
        for (CellKind kind = CELL_NUMBER; kind < CELL_MISSING; kind++)
            if (tally[kind] > tally[usual]) usual = kind;
        kinds[column] = tally[usual] ? usual : CELL_MISSING;
    }
    return kinds;
}

/* The start of the data */

static bool looks_like_data(const Row *row, const CsvLayout *layout) {
    if (!has_numbers(row) || row->width != layout->width) return false;
    for (int column = 0; column < layout->width; column++) {
        CellKind usual = layout->kinds[column];
        if (usual <= CELL_DATE && cell_kind(row->cells.items[column]) == CELL_WORD) return false;
    }
    return true;
}

static bool is_text(const Row *row) {
    return row->is_comment || (count_cells(row, CELL_WORD) > 0 && !has_numbers(row));
}

/* Rows just above that aren't plainly text count as data, so that they get an error instead of
 * being dropped. */
static int first_data_row(const Rows *rows, const CsvLayout *layout) {
    int first = 0;
    while (first < rows->count - 1 && !looks_like_data(&rows->items[first], layout))
        first++;
    while (first > 0 && !is_text(&rows->items[first - 1]))
        first--;
    for (int i = 0; i < first; i++)
        if (has_numbers(&rows->items[i]) && cell_kind(row_cell(&rows->items[i], 0)) <= CELL_DATE)
            return i;
    return first;
}

/* The header */

static bool can_be_header(const Row *row, int width) {
    bool may_be_prose = row->is_comment || row->start.delimiter == ' ';
    if (may_be_prose) return row->width == width;
    return row->cells.count >= width && (row->width > 1 || width == 1);
}

static void find_header(const Rows *rows, int first, CsvLayout *layout) {
    int end = first;
    while (end > 0 && rows->items[end - 1].is_comment &&
           !can_be_header(&rows->items[end - 1], layout->width))
        end--;
    if (end == 0 || !can_be_header(&rows->items[end - 1], layout->width)) return;
    int start = end - 1;
    const Row *last = &rows->items[start];
    if (last->width > layout->width) layout->width = last->width;
    while (start > 0 && is_text(&rows->items[start - 1]) &&
           rows->items[start - 1].width == layout->width)
        start--;
    layout->headers = &rows->items[start];
    layout->header_count = end - start;
}

/* Without a header to confirm the columns, "1,5" may be one number, and so may "1 500". */
static bool check_not_one_column(Reading *reading, const Rows *rows, int first) {
    const Row *above = first > 0 ? &rows->items[first - 1] : NULL;
    bool is_doubtful =
        above && above->width == 1 && above->start.line + 1 == rows->items[first].start.line;
    const Row *split = NULL;
    for (int i = first; i < rows->count; i++) {
        const Row *row = &rows->items[i];
        if (row->is_comment) continue;
        if (cell_kind(row->whole) != CELL_NUMBER) return true;
        Cell second = row_cell(row, 1);
        if (row->width > 1 && !split) split = row;
        if (row->width == 1 || (second.length > 1 && second.text[0] == '0' &&
                                second.text[1] >= '0' && second.text[1] <= '9'))
            is_doubtful = true;
    }
    if (!is_doubtful || !split) return true;
    return reading_fail(reading,
                        "line %ld: %s may be one number or several; add the first line 'sep=;' for "
                        "one, or 'sep=%c' for several",
                        split->start.line, cell_quoted(reading->store->arena, split->whole),
                        split->start.delimiter);
}

/* Names for fewer columns than there are often mean decimal commas in a file split by commas. */
static bool check_no_short_header(Reading *reading, const Rows *rows, int first, int width) {
    if (first == 0) return true;
    const Row *above = &rows->items[first - 1];
    if (above->is_comment || above->width < 2 || above->start.delimiter == ' ') return true;
    return reading_fail(reading, "line %ld names %d columns, but line %ld has %d",
                        above->start.line, above->width, rows->items[first].start.line, width);
}

static bool has_number_among_words(Cell cell) {
    for (size_t start = 0, end = 0; end <= cell.length; end++) {
        if (end < cell.length && cell.text[end] != ' ') continue;
        if (cell_kind((Cell){cell.text + start, end - start}) == CELL_NUMBER) return true;
        start = end + 1;
    }
    return false;
}

/* A second line of names may hold units, but "about 5" is more likely a value. */
static bool check_units(Reading *reading, const CsvLayout *layout) {
    const Row *last = &layout->headers[layout->header_count - 1];
    bool is_doubtful = !reading->columns && !last->is_comment;
    for (int column = 0; column < last->width; column++)
        is_doubtful &= has_number_among_words(last->cells.items[column]);
    if (is_doubtful)
        return reading_fail(reading,
                            "line %ld (%s) may be data or part of the header; correct it, or "
                            "choose the columns by name",
                            last->start.line, cell_quoted(reading->store->arena, last->whole));
    reading_note(reading, "lines %ld to %ld were read as the header", layout->headers->start.line,
                 last->start.line);
    return true;
}

/* Moves on by a row if the first one of numbers names the columns. */
static bool settle_first_row(Reading *reading, const Rows *rows, int *first, CsvLayout *layout) {
    const Row *row = &rows->items[*first];
    switch (judge_first_row(row, rows->count - *first, layout, reading->columns)) {
    case ROW_IS_DATA: return true;
    case ROW_IS_LIKELY_DATA:
        reading_note(reading, "line %ld was read as data; remove it if it only names the columns",
                     row->start.line);
        return true;
    case ROW_IS_AMBIGUOUS:
        return reading_fail(
            reading,
            "line %ld (%s) may be data or the columns' names; remove it if it is names, and "
            "otherwise %s",
            row->start.line, cell_quoted(reading->store->arena, row->whole),
            layout->header_count ? "choose the columns by name" : "put a line of names above it");
    case ROW_IS_NAMES: break;
    }
    if (!reading->columns && row_cell(row, 0).length)
        reading_note(reading, "line %ld was read as the columns' names", row->start.line);
    layout->headers = row;
    layout->header_count = 1;
    ++*first;
    return true;
}

static bool fail_without_numbers(Reading *reading, const Rows *rows) {
    if (!rows->count) return reading_fail(reading, "the file is empty");
    const Row *row = &LAST(*rows);
    return reading_fail(reading, "there are no plain numbers in the file; line %ld is %s",
                        row->start.line, cell_quoted(reading->store->arena, row->whole));
}

bool csv_find_layout(Reading *reading, RowScanner text, CsvLayout *layout) {
    Arena *arena = reading->store->arena;
    bool is_declared = take_declared_delimiter(arena, &text);
    if (!is_declared) text.delimiter = guess_delimiter(text);
    Rows rows = take_sample(arena, text, &(bool){false});
    *layout = (CsvLayout){.width = usual_width(arena, &rows)};
    if (!rows.count || !layout->width) return fail_without_numbers(reading, &rows);
    layout->kinds = usual_kinds(arena, &rows, 0, layout->width);
    int first = first_data_row(&rows, layout);
    find_header(&rows, first, layout);
    int below = first + 1 < rows.count ? first + 1 : first;
    layout->kinds = usual_kinds(arena, &rows, below, layout->width);
    if (!settle_first_row(reading, &rows, &first, layout)) return false;
    layout->first = rows.items[first];
    layout->kinds = usual_kinds(arena, &rows, first, layout->width);
    if (layout->header_count) return layout->header_count == 1 || check_units(reading, layout);
    return is_declared || (check_not_one_column(reading, &rows, first) &&
                           check_no_short_header(reading, &rows, first, layout->width));
}
