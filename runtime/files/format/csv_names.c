#include "runtime/files/format/csv_names.h"

#include <math.h>
#include <stdlib.h>

enum { FIRST_YEAR = 1800, LAST_YEAR = 2200, LONGEST_STEP_IN_YEARS = 10 };

/* What the numbers of a row have in common. */
typedef struct Series {
    int count, fractions; /* the numbers, and those of them that are written with a fraction */
    double first, last, step;
    bool is_sorted, is_even, is_in_years;
} Series;

static void extend(Series *series, double value) {
    double step = value - series->last;
    if (series->count == 0) series->first = value;
    if (series->count == 1) series->step = step;
    if (series->count > 0) {
        series->is_sorted &= step * series->step > 0;
        series->is_even &= series->is_sorted && fabs(step / series->step - 1) < 1e-6;
    }
    series->is_in_years &= value >= FIRST_YEAR && value <= LAST_YEAR;
    series->last = value;
    series->count++;
}

/* Takes the numbers that stand under those of `top`. */
static Series series_of(const Row *row, const Row *top) {
    Series series = {.is_sorted = true, .is_even = true, .is_in_years = true};
    for (int column = 0; column < top->width; column++) {
        Cell cell = row_cell(row, column);
        Decimal number;
        double value;
        if (cell_kind(row_cell(top, column)) != CELL_NUMBER ||
            !(cell_parse_number(cell, '.', &number) || cell_parse_number(cell, ',', &number)) ||
            !decimal_to_real(&number, &value))
            continue;
        series.fractions += number.exponent < 0;
        extend(&series, value);
    }
    return series;
}

/* How the first row stands out from the others. */
typedef struct Contrast {
    Series top;
    bool has_text;            /* it has a cell that isn't a number */
    bool has_corner;          /* its first cell is empty, or a word above numbers or dates */
    bool is_only_years;       /* it holds years, and no other row stays in their range */
    bool is_only_even;        /* no other row goes in even steps */
    bool is_only_whole;       /* every other row has a fraction */
    bool all_others_are_real; /* they have a fraction in every number */
} Contrast;

static Contrast contrast_of(const Row *rows, int count, const CsvLayout *layout) {
    Series top = series_of(rows, rows);
    CellKind corner = cell_kind(row_cell(rows, 0));
    Contrast contrast = {top,
                         .has_text = top.count < rows->width,
                         .has_corner = !row_cell(rows, 0).length ||
                                       (corner == CELL_WORD && layout->kinds[0] <= CELL_DATE),
                         .is_only_years = top.is_in_years && !top.fractions && top.is_sorted,
                         .is_only_even = top.is_even && top.count > 2,
                         .is_only_whole = !top.fractions,
                         .all_others_are_real = !top.fractions};
    for (int i = 1; i < count; i++) {
        Series other = series_of(&rows[i], rows);
        if (rows[i].is_comment || !other.count) continue;
        contrast.is_only_years &= !other.is_in_years;
        contrast.is_only_even &= !other.is_even;
        contrast.is_only_whole &= other.fractions > 0;
        contrast.all_others_are_real &= other.fractions == other.count;
    }
    return contrast;
}

/* Sluice writes no text into a table, so such a file comes from elsewhere, and likely has names. */
static RowMeaning judge_labelled(Contrast contrast) {
    Series top = contrast.top;
    bool counts_columns = top.is_even && top.first == 0 && (top.count == 1 || top.step == 1);
    if (contrast.has_corner && (counts_columns || contrast.is_only_years)) return ROW_IS_NAMES;
    if (contrast.is_only_years && top.count > 1 && top.is_even &&
        fabs(top.step) <= LONGEST_STEP_IN_YEARS &&
        (contrast.is_only_whole || contrast.is_only_even))
        return ROW_IS_NAMES;
    bool is_scale = top.is_sorted && (top.count > 2 ? contrast.is_only_whole
                                                    : contrast.all_others_are_real && top.step > 0);
    bool stands_out = contrast.is_only_years || contrast.is_only_even || is_scale;
    return stands_out ? ROW_IS_AMBIGUOUS : ROW_IS_LIKELY_DATA;
}

/* Any matrix may start with a row of small integers, so only two forms are doubted: years, and the
 * 0, 1, 2, ... that pandas puts above floats. */
static RowMeaning judge_plain(Contrast contrast) {
    Series top = contrast.top;
    bool are_steady = top.count > 1 && fabs(top.step) <= LONGEST_STEP_IN_YEARS;
    bool counts_columns = top.is_even && top.count > 1 && top.first == 0 && top.step == 1;
    if ((contrast.is_only_years && (are_steady || contrast.is_only_whole)) ||
        (counts_columns && contrast.is_only_even && contrast.all_others_are_real))
        return ROW_IS_AMBIGUOUS;
    bool stands_out = contrast.is_only_whole && (counts_columns || contrast.is_only_even);
    return stands_out ? ROW_IS_LIKELY_DATA : ROW_IS_DATA;
}

/* Whether the first column that was chosen is one of the row's cells, and no column's number. */
static bool is_chosen_by_name(const Row *row, const char *chosen) {
    if (!chosen) return false;
    Cell name = cell_trim((Cell){chosen, strcspn(chosen, ",")});
    if (strtol(name.text, NULL, 10) <= row->width) return false;
    EACH (column, row->cells) {
        Cell cell = row->cells.items[column];
        if (cell.length == name.length && !memcmp(cell.text, name.text, name.length)) return true;
    }
    return false;
}

/* Under a line of names, only consecutive years may be a second one. */
static RowMeaning judge_under_header(Contrast contrast, const Row *row, const char *chosen) {
    Series top = contrast.top;
    if (!contrast.has_text || !contrast.is_only_years || !top.is_even || fabs(top.step) != 1)
        return ROW_IS_DATA;
    if (!chosen) return ROW_IS_AMBIGUOUS;
    return is_chosen_by_name(row, chosen) ? ROW_IS_NAMES : ROW_IS_DATA;
}

RowMeaning judge_first_row(const Row *rows, int count, const CsvLayout *layout,
                           const char *chosen) {
    Contrast contrast = contrast_of(rows, count, layout);
    if (count < 2 || !contrast.top.count || rows->width != layout->width) return ROW_IS_DATA;
    if (cell_kind(row_cell(rows, 0)) == CELL_DATE) return ROW_IS_DATA;
    if (layout->header_count) return judge_under_header(contrast, rows, chosen);
    if (is_chosen_by_name(rows, chosen)) return ROW_IS_NAMES;
    return contrast.has_text ? judge_labelled(contrast) : judge_plain(contrast);
}
