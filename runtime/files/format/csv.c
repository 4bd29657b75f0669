/* CSV as people save it. One pass checks every row against the layout and settles the decimal mark;
 * a second reads the numbers. Whatever could be read in two ways is an error that names its line.
 */
#include "runtime/files/element.h"
#include "runtime/files/encoding.h"
#include "runtime/files/format/csv_layout.h"

#include <stdlib.h>

/* The first cell of some sort, for messages. */
typedef struct Witness {
    long line; /* 0 if there is none */
    Cell cell;
} Witness;

typedef struct Table {
    Reading *reading;
    Arena *arena;
    CsvLayout layout;
    VECTOR(int) channels; /* the columns to read */
    bool *is_channel;     /* of each column */
    size_t row_count;
    Witness needs_point, needs_comma, either_with_point, either_with_comma;
    char decimal_mark;
    long blank_line;     /* the first one between two rows, or 0 */
    bool has_close_rows; /* two rows have no blank line between them */
    bool has_noted_gap;
} Table;

static bool decode(Reading *reading, RowScanner *text) {
    Source source = {reading->path, (const char *)reading->bytes, reading->size, false};
    if (!source_decode(&source, reading->error)) return false;
    *text = (RowScanner){source.text, source.text + source.length, 1, ','};
    if (text->end > text->next && text->end[-1] == '\x1a') text->end--; /* DOS's end of file */
    return !memchr(text->next, 0, (size_t)(text->end - text->next)) ||
           reading_fail(reading, "this is not a text file; save it as CSV in UTF-8");
}

/* Choosing columns */

static Cell column_name(const Table *table, int column) {
    return table->layout.header_count ? row_cell(table->layout.headers, column) : (Cell){"", 0};
}

static const char *column_label(const Table *table, int column) {
    Cell name = column_name(table, column);
    return name.length ? cell_quoted(table->arena, name)
                       : string_format(table->arena, "%d", column + 1);
}

static bool is_named(const Table *table, int column, const char *name, bool is_exact) {
    for (int i = 0; i < table->layout.header_count; i++) {
        Cell cell = row_cell(&table->layout.headers[i], column);
        if (cell_is(cell, name) && (!is_exact || memcmp(cell.text, name, cell.length) == 0))
            return true;
    }
    return false;
}

static bool fail_to_find(const Table *table, const char *name) {
    enum { LISTED = 24 };
    Text known = {.arena = table->arena};
    for (int column = 0; column < table->layout.width && column < LISTED; column++)
        text_format(&known, "%s%s", column ? ", " : "", column_label(table, column));
    return reading_fail(table->reading, "there is no column '%s'; the columns are %s%s", name,
                        text_string(&known), table->layout.width > LISTED ? ", ..." : "");
}

static bool add_channel(Table *table, int column) {
    PUSH(table->arena, table->channels, column);
    return table->is_channel[column] = true;
}

/* By its exact name, or its name in another case, or its number. */
static bool choose_column(Table *table, const char *name) {
    for (int is_exact = 1; is_exact >= 0 && *name; is_exact--) {
        int found = -1;
        for (int column = 0; column < table->layout.width; column++) {
            if (!is_named(table, column, name, is_exact)) continue;
            if (found >= 0)
                return reading_fail(table->reading,
                                    "columns %d and %d are both named '%s'; choose one by number",
                                    found + 1, column + 1, name);
            found = column;
        }
        if (found >= 0) return add_channel(table, found);
    }
    char *end;
    long number = strtol(name, &end, 10);
    if (*end || number < 1 || number > table->layout.width) return fail_to_find(table, name);
    return add_channel(table, (int)number - 1);
}

static bool choose_named_columns(Table *table, const char *names) {
    for (;; names++) {
        size_t length = strcspn(names, ",");
        Cell name = cell_trim((Cell){names, length});
        if (!choose_column(table, string_copy(table->arena, name.text, name.length))) return false;
        names += length;
        if (!*names) return true;
    }
}

/* Numbers that only say which row this is. pandas and R write row numbers in a first column that
 * has no name, and spreadsheets may write a date as a count of days. */
static bool is_row_index(const Table *table, int column) {
    Cell name = column_name(table, column);
    if (cell_is(name, "date") || cell_is(name, "datetime"))
        return table->layout.kinds[column] == CELL_NUMBER && table->layout.width > 1;
    return column == 0 && table->layout.header_count &&
           (!name.length || cell_is(name, "Unnamed: 0"));
}

/* A model may well take the time as a channel. */
static void note_numeric_times(const Table *table) {
    EACH (channel, table->channels) {
        int column = table->channels.items[channel];
        Cell name = column_name(table, column);
        if (cell_is(name, "time") || cell_is(name, "timestamp"))
            reading_note(table->reading,
                         "column %s was read as a channel; choose others as in %s:NAME,NAME",
                         column_label(table, column), table->reading->path);
    }
}

static bool choose_numeric_columns(Table *table) {
    Text left_out = {.arena = table->arena};
    int count = 0;
    for (int column = 0; column < table->layout.width; column++) {
        CellKind kind = table->layout.kinds[column];
        if (kind == CELL_MISSING && !column_name(table, column).length) continue;
        if (kind == CELL_DATE || kind == CELL_WORD || is_row_index(table, column))
            text_format(&left_out, "%s%s", count++ ? ", " : "", column_label(table, column));
        else
            add_channel(table, column);
    }
    if (count)
        reading_note(table->reading, "left out the dates or labels in column%s %s",
                     count > 1 ? "s" : "", text_string(&left_out));
    note_numeric_times(table);
    return table->channels.count || reading_fail(table->reading, "no column holds numbers");
}

/* Checking rows */

static bool fail_at_cell(const Table *table, const Row *row, int column, const char *problem) {
    Reading *reading = table->reading;
    Cell cell = row_cell(row, column);
    const char *advice = "";
    if (!reading->columns && table->layout.width > 1)
        advice = string_format(table->arena, "; correct it, or choose columns as in %s:NAME,NAME",
                               reading->path);
    return reading_fail(
        reading, "line %ld, column %s: %s %s%s", row->start.line, column_label(table, column),
        cell.length ? cell_quoted(table->arena, cell) : "the cell", problem, advice);
}

static void witness(Witness *first, const Row *row, Cell cell) {
    if (!first->line) *first = (Witness){row->start.line, cell};
}

static bool check_number(Table *table, const Row *row, int column) {
    Cell cell = row_cell(row, column);
    Decimal number;
    bool reads_with_point = cell_parse_number(cell, '.', &number);
    bool reads_with_comma = cell_parse_number(cell, ',', &number);
    if (!reads_with_point && !reads_with_comma)
        return fail_at_cell(table, row, column, cell.length ? "is not a number" : "is empty");
    if (!reads_with_comma)
        witness(&table->needs_point, row, cell);
    else if (!reads_with_point)
        witness(&table->needs_comma, row, cell);
    else if (memchr(cell.text, '.', cell.length))
        witness(&table->either_with_point, row, cell);
    else if (memchr(cell.text, ',', cell.length))
        witness(&table->either_with_comma, row, cell);
    return true;
}

static bool is_summary_label(Cell cell) {
    static const char *const LABELS[] = {"total", "totals", "total:",  "grand total",
                                         "sum",   "mean",   "average", "subtotal"};
    for (int i = 0; i < COUNT_OF(LABELS); i++)
        if (cell_is(cell, LABELS[i])) return true;
    return false;
}

/* A column that is left out must not hide numbers, nor a row of totals. */
static bool check_left_out(const Table *table, const Row *row, int column) {
    Cell cell = row_cell(row, column);
    if (is_summary_label(cell))
        return reading_fail(table->reading, "line %ld is a summary (%s), not data; remove it",
                            row->start.line, cell_quoted(table->arena, cell));
    if (table->reading->columns || is_row_index(table, column)) return true;
    CellKind kind = cell_kind(cell);
    if (kind == CELL_NUMBER)
        return fail_at_cell(table, row, column, "is a number in a column that mostly has none");
    if (kind == CELL_WORD && table->layout.kinds[column] == CELL_DATE)
        return fail_at_cell(table, row, column, "is not a date like those in the other rows");
    return true;
}

static bool check_row(Table *table, const Row *row) {
    int width = table->layout.width, count = row->width > width ? row->width : row->cells.count;
    if (row->has_open_quote)
        return reading_fail(table->reading, "line %ld: a quote is never closed", row->start.line);
    if (row->width > width || count < width)
        return reading_fail(table->reading, "line %ld has %d cell%s, but the table has %d column%s",
                            row->start.line, count, count == 1 ? "" : "s", width,
                            width == 1 ? "" : "s");
    for (int column = 0; column < width; column++)
        if (!(table->is_channel[column] ? check_number(table, row, column)
                                        : check_left_out(table, row, column)))
            return false;
    return true;
}

static bool next_row(const Table *table, RowScanner *scanner, Row *row) {
    while (row_scan(table->arena, scanner, row))
        if (!row->is_comment) return true;
    return false;
}

/* Remarks under a table, such as its source: lines of one cell of words, to the file's end. */
static bool is_footer(const Table *table, RowScanner scanner) {
    if (table->layout.width == 1) return false;
    for (Row row = {0}; next_row(table, &scanner, &row);)
        if (row.width != 1 || row.has_open_quote || cell_kind(row.cells.items[0]) != CELL_WORD)
            return false;
    return true;
}

static bool fail_at_gap(const Table *table, long line) {
    return reading_fail(table->reading,
                        "line %ld is empty, which may be a row of missing values; fill it in, or "
                        "remove it",
                        line);
}

/* Spreadsheets and pandas write a row of missing values as bare delimiters. Such a row would still
 * have its date or label, so in a table that has those it only separates groups. */
static bool check_empty_row(Table *table, long line) {
    if (!line) return true;
    for (int column = 0; column < table->layout.width; column++) {
        CellKind kind = table->layout.kinds[column];
        if (kind != CELL_DATE && kind != CELL_WORD && !is_row_index(table, column)) continue;
        if (!table->has_noted_gap)
            reading_note(table->reading, "left out empty rows, the first in line %ld", line);
        table->has_noted_gap = true;
        return true;
    }
    return fail_at_gap(table, line);
}

static bool check_gap(Table *table, const Row *row) {
    if (row->blanks_above && !table->blank_line)
        table->blank_line = row->start.line - row->blanks_above;
    table->has_close_rows |= row->blanks_above != 1;
    return check_empty_row(table, row->empty_above);
}

/* In one column a missing value is a blank line, unless the whole file is double-spaced. */
static bool check_blank_lines(const Table *table) {
    bool is_double_spaced = !table->has_close_rows && table->row_count > 2;
    return table->layout.width > 1 || !table->blank_line || is_double_spaced ||
           fail_at_gap(table, table->blank_line);
}

static bool check_rows(Table *table) {
    RowScanner scanner = table->layout.first.start;
    if (table->layout.header_count && !check_empty_row(table, table->layout.first.empty_above))
        return false;
    Row row = {0};
    for (; next_row(table, &scanner, &row); table->row_count++) {
        if (row.width == 1 && is_footer(table, row.start)) {
            reading_note(table->reading, "left out the text from line %ld on", row.start.line);
            return true;
        }
        if ((table->row_count && !check_gap(table, &row)) || !check_row(table, &row)) return false;
    }
    if (row.empty_above)
        reading_note(table->reading, "left out the empty rows from line %ld on", row.empty_above);
    return check_blank_lines(table);
}

/* With nothing else to go by, 1.234 has a decimal point, except between semicolons: those come from
 * countries where it may well be a thousand and more. */
static bool settle_decimal_mark(Table *table) {
    Witness point = table->needs_point, comma = table->needs_comma;
    if (point.line && comma.line)
        return reading_fail(table->reading,
                            "the decimal mark is a point in line %ld (%s) but a comma in line %ld "
                            "(%s); use one throughout",
                            point.line, cell_quoted(table->arena, point.cell), comma.line,
                            cell_quoted(table->arena, comma.cell));
    table->decimal_mark = comma.line ? ',' : '.';
    Witness doubt = table->either_with_comma;
    if (!doubt.line && table->layout.first.start.delimiter == ';') doubt = table->either_with_point;
    if (point.line || comma.line || !doubt.line) return true;
    return reading_fail(table->reading,
                        "line %ld: %s may have a decimal mark or a thousands separator; add a 0 "
                        "after a fraction, or remove the separators",
                        doubt.line, cell_quoted(table->arena, doubt.cell));
}

/* Reading numbers */

/* Fills `data` with elements of the type; as integers, it gives up at the first that isn't one. */
static bool read_numbers(const Table *table, Element type, void *data) {
    RowScanner scanner = table->layout.first.start;
    Row row = {0};
    for (size_t i = 0, next = 0; i < table->row_count; i++) {
        next_row(table, &scanner, &row);
        EACH (channel, table->channels) {
            int column = table->channels.items[channel];
            Decimal number;
            cell_parse_number(row_cell(&row, column), table->decimal_mark, &number);
            if (type == ELEMENT_I64) {
                if (!decimal_to_integer(&number, (int64_t *)data + next++)) return false;
            } else if (!decimal_to_real(&number, (double *)data + next++)) {
                return fail_at_cell(table, &row, column, "is too large");
            }
        }
    }
    return true;
}

static const char *header_text(const Table *table) {
    Text text = {.arena = table->arena};
    EACH (i, table->channels)
        text_format(&text, "%s%s", i ? ", " : "", column_label(table, table->channels.items[i]));
    return text_string(&text);
}

bool csv_read(Reading *reading) {
    Table table = {.reading = reading, .arena = reading->store->arena};
    RowScanner text;
    if (!decode(reading, &text) || !csv_find_layout(reading, text, &table.layout)) return false;
    table.is_channel = NEW_ARRAY(table.arena, bool, table.layout.width);
    bool ok = reading->columns ? choose_named_columns(&table, reading->columns)
                               : choose_numeric_columns(&table);
    if (!ok || !check_rows(&table) || !settle_decimal_mark(&table)) return false;
    if (table.layout.header_count) reading->file->header = header_text(&table);

    HostTensor tensor = {
        .type = ELEMENT_I64, .rank = 2, .shape = {(int64_t)table.row_count, table.channels.count}};
    void *data = tensor_allocate(reading->store, &tensor, reading->error);
    if (!data) return false;
    if (!read_numbers(&table, ELEMENT_I64, data)) {
        tensor.type = ELEMENT_F64;
        if (!read_numbers(&table, ELEMENT_F64, data)) return false;
    }
    return reading_add(reading, tensor);
}

bool csv_write(const Writing *writing) {
    size_t rows, columns;
    if (!writing_table_shape(writing, &rows, &columns)) return false;
    char delimiter = string_ends_with(writing->path, ".tsv") ? '\t' : ',';
    for (size_t i = 0; i < rows * columns && !ferror(writing->stream); i++) {
        char text[HOST_ELEMENT_TEXT_SIZE];
        host_element_print(writing->file->tensors.items[0], i, text);
        fputs(text, writing->stream);
        putc((i + 1) % columns ? delimiter : '\n', writing->stream);
    }
    return true;
}
