/* CSV as people save it. The lines that have arrived get two passes: one checks every row against
 * the layout and settles the decimal mark, and a second reads the numbers. Whatever could be read
 * in two ways is an error that names its line. */
#include "runtime/files/element.h"
#include "runtime/files/encoding.h"
#include "runtime/files/format/csv_columns.h"
#include "support/clock.h"

/* How long a pipe may take over the rows that show its layout, before fewer have to do; and how
 * many of its rows are held back for a cell that shows the decimal mark. */
enum { PATIENCE_IN_MILLISECONDS = 250, MOST_ROWS_IN_DOUBT = 200 };

/* The first cell of some sort, for messages. */
typedef struct Witness {
    long line; /* 0 if there is none */
    const char *quotation;
} Witness;

/* The start of a line in the reading's bytes, which may move. */
typedef struct Place {
    size_t offset;
    long line;
} Place;

typedef struct Table {
    Reading *reading;
    Arena *arena; /* lasts only as long as the current piece */
    CsvColumns columns;
    bool
        is_provisional; /* The layout is from too few rows, so the text is kept for another look. */
    Place unread, unchecked;
    size_t row_count, unread_count; /* of the rows that have been checked */
    Witness needs_point, needs_comma, either_with_point, either_with_comma;
    char decimal_mark;
    long blank_line;     /* the first one between two rows, or 0 */
    bool has_close_rows; /* two rows have no blank line between them */
    bool has_noted_gap;
} Table;

/* The text */

/* Leaves the reading at UTF-8. Only that is read as it arrives: no mark of another encoding starts
 * like a line of it. */
static bool decode_text(Reading *reading) {
    unsigned first = reading->size ? reading->bytes[0] : ' ';
    uint64_t needed = first >= 0xfe || first == 0 ? UINT64_MAX
                      : first == 0xef             ? strlen("\xef\xbb\xbf")
                                                  : 0;
    if (!reading_wait(reading, needed)) return false;
    Source source = {reading->path, (const char *)reading->bytes, reading->size, false};
    if (!source_decode(&source, reading->error)) return false;
    reading->bytes = (const unsigned char *)source.text;
    reading->size = source.length;
    return true;
}

/* The whole lines from a place on. A CR ends one only once it is clear that no LF belongs to it. */
static RowScanner lines_from(const Table *table, Place place) {
    const Reading *reading = table->reading;
    const char *start = (const char *)reading->bytes + place.offset;
    const char *end = (const char *)reading->bytes + reading->size;
    if (reading_is_complete(reading)) {
        if (end > start && end[-1] == '\x1a') end--; /* DOS's end of file */
    } else {
        while (end > start && end[-1] == '\r')
            end--;
        while (end > start && end[-1] != '\r' && end[-1] != '\n')
            end--;
    }
    return (RowScanner){start, end, place.line, table->columns.layout.first.start.delimiter};
}

static Place place_of(const Table *table, RowScanner scanner) {
    return (Place){(size_t)(scanner.next - (const char *)table->reading->bytes), scanner.line};
}

static bool check_is_text(const Table *table, size_t offset) {
    Reading *reading = table->reading;
    return !memchr(reading->bytes + offset, 0, reading->size - offset) ||
           reading_fail(reading, "this is not a text file; save it as CSV in UTF-8");
}

/* The layout */

static RowScanner first_lines(const Table *table) {
    RowScanner text = lines_from(table, (Place){0, 1});
    text.delimiter = ',';
    return text;
}

static bool has_sample(const Table *table) {
    return reading_is_complete(table->reading) || csv_fills_sample(first_lines(table));
}

/* The layout points into the text, so it gets a copy of one that may move. */
static bool find_columns(const Table *table, CsvColumns *columns, Place *first) {
    RowScanner text = first_lines(table);
    size_t size = (size_t)(text.end - text.next);
    if (!reading_is_complete(table->reading)) {
        text.next = string_copy(table->reading->store->arena, text.next, size);
        text.end = text.next + size;
    }
    if (!csv_find_columns(table->reading, text, columns)) return false;
    RowScanner start = columns->layout.first.start;
    *first = (Place){(size_t)(start.next - text.next), start.line};
    return true;
}

static bool shows_columns(const Table *table) {
    Arena scratch = {0};
    Reading trial = *table->reading;
    trial.store = &(TensorStore){.arena = &scratch};
    trial.error = &(Error){.arena = &scratch};
    trial.file = &(TensorFile){0};
    bool ok = csv_find_columns(&trial, first_lines(table), &(CsvColumns){0});
    arena_release(&scratch);
    return ok;
}

static bool wait_for_layout(Table *table) {
    Reading *reading = table->reading;
    double deadline = clock_seconds() + PATIENCE_IN_MILLISECONDS * 1e-3;
    while (check_is_text(table, 0)) {
        if (has_sample(table)) return true;
        bool is_late = reading->is_piped && clock_seconds() > deadline;
        table->is_provisional = is_late && shows_columns(table);
        if (table->is_provisional) return true;
        if (!reading_fetch(reading, is_late ? WAIT_FOREVER : PATIENCE_IN_MILLISECONDS / 5)) break;
    }
    return false;
}

/* So a slow pipe gives what the same text would in a file, or else an error. */
static bool confirm_layout(Table *table) {
    if (!table->is_provisional || !has_sample(table)) return true;
    CsvColumns guessed = table->columns;
    table->is_provisional = false;
    return find_columns(table, &table->columns, &(Place){0}) &&
           (csv_columns_agree(&guessed, &table->columns) ||
            reading_fail(table->reading,
                         "the first rows came slowly, and later ones show that they were misread; "
                         "send just a line of names before the numbers"));
}

/* Checking rows */

static bool fail_at_cell(const Table *table, const Row *row, int column, const char *problem) {
    Reading *reading = table->reading;
    Cell cell = row_cell(row, column);
    const char *advice = "";
    if (!reading->columns && table->columns.layout.width > 1)
        advice = string_format(table->arena, "; correct it, or choose columns as in %s:NAME,NAME",
                               reading->path);
    return reading_fail(reading, "line %ld, column %s: %s %s%s", row->start.line,
                        csv_column_label(&table->columns, column),
                        cell.length ? cell_quoted(table->arena, cell) : "the cell", problem,
                        advice);
}

static void witness(const Table *table, Witness *first, const Row *row, Cell cell) {
    if (!first->line) *first = (Witness){row->start.line, cell_quoted(table->columns.arena, cell)};
}

static bool check_number(Table *table, const Row *row, int column) {
    Cell cell = row_cell(row, column);
    Decimal number;
    bool reads_with_point = cell_parse_number(cell, '.', &number);
    if (reads_with_point && table->needs_point.line) return true; /* It can show nothing new. */
    bool reads_with_comma = cell_parse_number(cell, ',', &number);
    if (!reads_with_point && !reads_with_comma)
        return fail_at_cell(table, row, column, cell.length ? "is not a number" : "is empty");
    if (!reads_with_comma)
        witness(table, &table->needs_point, row, cell);
    else if (!reads_with_point)
        witness(table, &table->needs_comma, row, cell);
    else if (memchr(cell.text, '.', cell.length))
        witness(table, &table->either_with_point, row, cell);
    else if (memchr(cell.text, ',', cell.length))
        witness(table, &table->either_with_comma, row, cell);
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
    if (table->reading->columns || csv_is_row_index(&table->columns, column)) return true;
    CellKind kind = cell_kind(cell);
    if (kind == CELL_NUMBER)
        return fail_at_cell(table, row, column, "is a number in a column that mostly has none");
    if (kind == CELL_WORD && table->columns.layout.kinds[column] == CELL_DATE)
        return fail_at_cell(table, row, column, "is not a date like those in the other rows");
    return true;
}

static bool check_row(Table *table, const Row *row) {
    int width = table->columns.layout.width,
        count = row->width > width ? row->width : row->cells.count;
    if (row->has_open_quote)
        return reading_fail(table->reading, "line %ld: a quote is never closed", row->start.line);
    if (row->width > width || count < width)
        return reading_fail(table->reading, "line %ld has %d cell%s, but the table has %d column%s",
                            row->start.line, count, count == 1 ? "" : "s", width,
                            width == 1 ? "" : "s");
    for (int column = 0; column < width; column++)
        if (!(table->columns.is_channel[column] ? check_number(table, row, column)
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
    if (table->columns.layout.width == 1) return false;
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
    for (int column = 0; column < table->columns.layout.width; column++) {
        CellKind kind = table->columns.layout.kinds[column];
        if (kind != CELL_DATE && kind != CELL_WORD && !csv_is_row_index(&table->columns, column))
            continue;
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
static bool check_blank_lines(const Table *table, bool is_last) {
    bool is_double_spaced = !table->has_close_rows && (table->row_count > 2 || !is_last);
    return table->columns.layout.width > 1 || !table->blank_line || is_double_spaced ||
           fail_at_gap(table, table->blank_line);
}

/* What later lines could give another meaning waits for them. */
static bool check_rows(Table *table, bool is_last) {
    RowScanner scanner = lines_from(table, table->unchecked);
    Row row = {0};
    while (next_row(table, &scanner, &row)) {
        bool is_remark = row.width == 1 && is_footer(table, row.start);
        if (!is_last && (is_remark || row.has_open_quote)) break;
        if (is_remark) {
            reading_note(table->reading, "left out the text from line %ld on", row.start.line);
            return true;
        }
        if ((table->row_count && !check_gap(table, &row)) || !check_row(table, &row)) return false;
        table->unchecked = place_of(table, scanner);
        table->row_count++;
        table->unread_count++;
    }
    if (is_last && row.empty_above)
        reading_note(table->reading, "left out the empty rows from line %ld on", row.empty_above);
    return check_blank_lines(table, is_last);
}

/* With nothing else to go by, 1.234 has a decimal point, except between semicolons: those come from
 * countries where it may well be a thousand and more. While later rows may settle such a doubt, the
 * mark is 0. Once a number has been read with a point, there is no going back. */
static bool settle_decimal_mark(Table *table, bool is_last) {
    Witness point = table->needs_point, comma = table->needs_comma;
    if (point.line && comma.line)
        return reading_fail(table->reading,
                            "the decimal mark is a point in line %ld (%s) but a comma in line %ld "
                            "(%s); use one throughout",
                            point.line, point.quotation, comma.line, comma.quotation);
    table->decimal_mark = comma.line ? ',' : '.';
    if (point.line || comma.line) return true;
    Witness doubt = table->either_with_comma;
    if (!doubt.line && table->columns.layout.first.start.delimiter == ';')
        doubt = table->either_with_point;
    if (!doubt.line) {
        table->needs_point = table->either_with_point;
        return true;
    }
    table->decimal_mark = 0;
    if (!is_last && (!table->reading->is_piped || table->unread_count < MOST_ROWS_IN_DOUBT))
        return true;
    return reading_fail(table->reading,
                        "line %ld: %s may have a decimal mark or a thousands separator; add a 0 "
                        "after a fraction, or remove the separators",
                        doubt.line, doubt.quotation);
}

/* Reading numbers */

/* Fills `data` with elements of the type; as integers, it gives up at the first that isn't one. */
static bool read_numbers(const Table *table, Element type, void *data) {
    RowScanner scanner = lines_from(table, table->unread);
    Row row = {0};
    for (size_t i = 0, next = 0; i < table->unread_count; i++) {
        next_row(table, &scanner, &row);
        EACH (channel, table->columns.channels) {
            int column = table->columns.channels.items[channel];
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

/* The text is dropped as soon as it has been read. */
static bool decode(TableReader *reader, TensorStore *store, HostTensor *piece) {
    Table *table = reader->decoder;
    table->arena = store->arena;
    reader->has_ended = reading_is_complete(table->reading);
    if (!check_is_text(table, table->unchecked.offset) || !confirm_layout(table) ||
        !check_rows(table, reader->has_ended) || !settle_decimal_mark(table, reader->has_ended))
        return false;
    if (!table->decimal_mark) return true;
    piece->type = ELEMENT_I64;
    piece->shape[0] = (int64_t)table->unread_count;
    void *data = tensor_allocate(store, piece, table->reading->error);
    if (!data) return false;
    if (!read_numbers(table, ELEMENT_I64, data)) {
        piece->type = ELEMENT_F64;
        if (!read_numbers(table, ELEMENT_F64, data)) return false;
    }
    if (!table->is_provisional) {
        reading_drop(table->reading, table->unchecked.offset);
        table->unchecked.offset = 0;
    }
    table->unread = table->unchecked;
    table->unread_count = 0;
    return true;
}

bool csv_open(TableReader *reader) {
    Reading *reading = reader->reading;
    Table *table = NEW(reading->store->arena, Table);
    table->reading = reading;
    if (!decode_text(reading) || !wait_for_layout(table) ||
        !find_columns(table, &table->columns, &table->unread))
        return false;
    table->unchecked = table->unread;
    reader->table.shape[1] = table->columns.channels.count;
    reader->decode = decode;
    reader->decoder = table;
    const CsvLayout *layout = &table->columns.layout;
    if (!layout->header_count) return true;
    reading->file->header = csv_header_text(&table->columns);
    return check_empty_row(table, layout->first.empty_above);
}

/* Writing. A table of unknown width is one row, which ends with the stream. */

static bool encode(TableWriter *writer, const HostTensor *piece) {
    FILE *stream = writer->writing.stream;
    char delimiter = string_ends_with(writer->writing.path, ".tsv") ? '\t' : ',';
    int64_t columns = writer->table.shape[1], count = tensor_element_count(piece);
    for (int64_t i = 0; i < count && !ferror(stream); i++) {
        char text[HOST_ELEMENT_TEXT_SIZE];
        host_element_print(piece, (size_t)i, text);
        if (columns == UNKNOWN_EXTENT && writer->written + i > 0) putc(delimiter, stream);
        fputs(text, stream);
        if (columns != UNKNOWN_EXTENT)
            putc((writer->written + i + 1) % columns ? delimiter : '\n', stream);
    }
    return true;
}

static bool end(TableWriter *writer) {
    if (writer->table.shape[1] == UNKNOWN_EXTENT && writer->written)
        putc('\n', writer->writing.stream);
    return true;
}

const TableEncoder csv_encoder = {.write = encode, .end = end};
