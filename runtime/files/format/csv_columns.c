#include "runtime/files/format/csv_columns.h"

#include <stdlib.h>

static Cell column_name(const CsvColumns *table, int column) {
    return table->layout.header_count ? row_cell(table->layout.headers, column) : (Cell){"", 0};
}

const char *csv_column_label(const CsvColumns *table, int column) {
    Cell name = column_name(table, column);
    return name.length ? cell_quoted(table->arena, name)
                       : string_format(table->arena, "%d", column + 1);
}

static bool is_named(const CsvColumns *table, int column, const char *name, bool is_exact) {
    for (int i = 0; i < table->layout.header_count; i++) {
        Cell cell = row_cell(&table->layout.headers[i], column);
        if (cell_is(cell, name) && (!is_exact || memcmp(cell.text, name, cell.length) == 0))
            return true;
    }
    return false;
}

static bool fail_to_find(const CsvColumns *table, const char *name) {
    enum { LISTED = 24 };
    Text known = {.arena = table->arena};
    for (int column = 0; column < table->layout.width && column < LISTED; column++)
        text_format(&known, "%s%s", column ? ", " : "", csv_column_label(table, column));
    return reading_fail(table->reading, "there is no column '%s'; the columns are %s%s", name,
                        text_string(&known), table->layout.width > LISTED ? ", ..." : "");
}

static bool add_channel(CsvColumns *table, int column) {
    PUSH(table->arena, table->channels, column);
    return table->is_channel[column] = true;
}

/* By its exact name, or its name in another case, or its number. */
static bool choose_column(CsvColumns *table, const char *name) {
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

static bool choose_named_columns(CsvColumns *table, const char *names) {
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
bool csv_is_row_index(const CsvColumns *table, int column) {
    Cell name = column_name(table, column);
    if (cell_is(name, "date") || cell_is(name, "datetime"))
        return table->layout.kinds[column] == CELL_NUMBER && table->layout.width > 1;
    return column == 0 && table->layout.header_count &&
           (!name.length || cell_is(name, "Unnamed: 0"));
}

/* A model may well take the time as a channel. */
static void note_numeric_times(const CsvColumns *table) {
    EACH (channel, table->channels) {
        int column = table->channels.items[channel];
        Cell name = column_name(table, column);
        if (cell_is(name, "time") || cell_is(name, "timestamp"))
            reading_note(table->reading,
                         "column %s was read as a channel; choose others as in %s:NAME,NAME",
                         csv_column_label(table, column), table->reading->path);
    }
}

static bool choose_numeric_columns(CsvColumns *table) {
    Text left_out = {.arena = table->arena};
    int count = 0;
    for (int column = 0; column < table->layout.width; column++) {
        CellKind kind = table->layout.kinds[column];
        if (kind == CELL_MISSING && !column_name(table, column).length) continue;
        if (kind == CELL_DATE || kind == CELL_WORD || csv_is_row_index(table, column))
            text_format(&left_out, "%s%s", count++ ? ", " : "", csv_column_label(table, column));
        else
            add_channel(table, column);
    }
    if (count)
        reading_note(table->reading, "left out the dates or labels in column%s %s",
                     count > 1 ? "s" : "", text_string(&left_out));
    note_numeric_times(table);
    return table->channels.count || reading_fail(table->reading, "no column holds numbers");
}

const char *csv_header_text(const CsvColumns *table) {
    Text text = {.arena = table->arena};
    EACH (i, table->channels)
        text_format(&text, "%s%s", i ? ", " : "",
                    csv_column_label(table, table->channels.items[i]));
    return text_string(&text);
}

bool csv_find_columns(Reading *reading, RowScanner text, CsvColumns *table) {
    *table = (CsvColumns){.reading = reading, .arena = reading->store->arena};
    if (!csv_find_layout(reading, text, &table->layout)) return false;
    table->is_channel = NEW_ARRAY(table->arena, bool, table->layout.width);
    return reading->columns ? choose_named_columns(table, reading->columns)
                            : choose_numeric_columns(table);
}

bool csv_columns_agree(const CsvColumns *left, const CsvColumns *right) {
    const RowScanner *first = &left->layout.first.start, *other = &right->layout.first.start;
    return first->line == other->line && left->layout.width == right->layout.width &&
           (first->delimiter == other->delimiter || left->layout.width == 1) &&
           left->channels.count == right->channels.count &&
           !memcmp(left->channels.items, right->channels.items,
                   (size_t)left->channels.count * sizeof(int));
}
