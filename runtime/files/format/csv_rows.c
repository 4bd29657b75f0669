#include "runtime/files/format/csv_rows.h"

#include <string.h>

static bool at(const RowScanner *scanner, char byte) {
    return scanner->next < scanner->end && *scanner->next == byte;
}

static bool at_line_end(const RowScanner *scanner) {
    return scanner->next == scanner->end || at(scanner, '\n') || at(scanner, '\r');
}

static void skip_to_cell_end(RowScanner *scanner) {
    const char *next = scanner->next, *end = scanner->end;
    char delimiter = scanner->delimiter, other = (char)(delimiter == ' ' ? '\t' : delimiter);
    while (next < end && *next != delimiter && *next != other && *next != '\n' && *next != '\r')
        next++;
    scanner->next = next;
}

static void skip_spaces(RowScanner *scanner) {
    while (at(scanner, ' ') || (scanner->delimiter != '\t' && at(scanner, '\t')))
        scanner->next++;
}

/* Steps over one byte, counting LF, CRLF and CR each as one line. */
static void advance(RowScanner *scanner) {
    char byte = *scanner->next++;
    if (byte == '\n' || (byte == '\r' && !at(scanner, '\n'))) scanner->line++;
}

/* Stops after the closing quote, and returns false if there is none. */
static bool skip_quoted(RowScanner *scanner) {
    for (advance(scanner); scanner->next < scanner->end; advance(scanner)) {
        if (!at(scanner, '"')) continue;
        advance(scanner);
        if (!at(scanner, '"')) return true;
    }
    return false;
}

static Cell scan_cell(RowScanner *scanner, Row *row) {
    skip_spaces(scanner);
    const char *start = scanner->next, *after_quote = NULL;
    if (at(scanner, '"') && !row->is_comment) {
        row->has_open_quote = !skip_quoted(scanner);
        if (!row->has_open_quote) after_quote = scanner->next;
    }
    skip_to_cell_end(scanner);
    Cell cell = cell_trim((Cell){start, (size_t)(scanner->next - start)});
    if (cell.text + cell.length != after_quote) return cell;
    return cell_trim((Cell){cell.text + 1, cell.length - 2});
}

static bool take_delimiter(RowScanner *scanner) {
    if (scanner->delimiter == ' ') skip_spaces(scanner);
    if (at_line_end(scanner)) return false;
    if (scanner->delimiter != ' ') scanner->next++;
    return true;
}

static void scan_line(Arena *arena, RowScanner *scanner, Row *row) {
    row->start = *scanner;
    row->cells.count = row->width = 0;
    row->has_open_quote = false;
    row->is_comment = scanner->end - scanner->next >= 2 && memcmp(scanner->next, "# ", 2) == 0;
    if (row->is_comment) scanner->next += 2;
    do {
        PUSH(arena, row->cells, scan_cell(scanner, row));
        if (LAST(row->cells).length) row->width = row->cells.count;
    } while (take_delimiter(scanner));
    row->whole = cell_trim((Cell){row->start.next, (size_t)(scanner->next - row->start.next)});
    /* Python's csv module ends lines so on Windows, unless it is told otherwise. */
    if (scanner->end - scanner->next >= 3 && !memcmp(scanner->next, "\r\r\n", 3)) scanner->next++;
    if (at(scanner, '\r')) advance(scanner);
    if (at(scanner, '\n')) advance(scanner);
}

bool row_scan(Arena *arena, RowScanner *scanner, Row *row) {
    row->blanks_above = 0;
    row->empty_above = 0;
    while (scanner->next < scanner->end) {
        scan_line(arena, scanner, row);
        /* A lone "" is how a missing value is written in a file of one column. */
        if (row->width || cell_is(row->whole, "\"\"")) return true;
        if (row->is_comment) continue;
        if (row->cells.count == 1)
            row->blanks_above++;
        else if (!row->empty_above)
            row->empty_above = row->start.line;
    }
    return false;
}

Cell row_cell(const Row *row, int column) {
    return column < row->cells.count ? row->cells.items[column] : (Cell){"", 0};
}
