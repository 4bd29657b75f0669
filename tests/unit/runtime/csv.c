/* Reading and writing CSV. */
#include "tests/unit/runtime/scratch.h"

#include <float.h>

static const HostTensor *read_csv(Scratch *scratch, const char *text) {
    put_text(scratch, "a.csv", text);
    if (!try_read(scratch, "a.csv")) fail_msg("%s, reading\n%s", scratch->error.message, text);
    return scratch->file.tensors.items[0];
}

static const char *const SPELLINGS[] = {
    "1.5,-2\n1234.25,0\n",
    "1.5,-2\n1234.25,0",
    "\357\273\2771.5,-2\r\n\r\n1234.25,0\r\n\r\n",
    "a,b\r1.5,-2\r1234.25,0\r",
    "a, b\n+1.5, \342\210\2222\n1.23425E3, 0.\n",
    "\"a,\"\"x\"\"\",\"b\nc\"\n\"1.5\",\"-2\"\n\"1,234.25\",\"0\"\n",
    "a;b\n1,5;-2\n1.234,25;0\n",
    "1,5;-2\n1 234,25;0\n",
    "a,b\n\"1,5\",-2\n\"1234,25\",0\n",
    "a\tb\n1,5\t-2\n1234,25\t0\n",
    "sep=|\na|b\n1.5|-2\n1'234.25|0\n",
    "# a b\n   1.5  -2\n# remark\n1234.25 \t 0\n",
    "Weather, 2024\n\nRate,100\ndate,a,b\n2024-01-31,1.5,-2\n2024-02-01,1234.25,0\n",
    "Title,,\n,,\nwhen,a,b\n31 Jan 2024 10:00,1.5,-2\n1 Feb 2024 10:00,1234.25,0\n,,\nSource: "
    "us,,\n",
    "Datum;a;b\n31.01.2024;1,5;-2\n01.02.2024;1234,25;0\n",
    "a,city,10m wind\nm,,m/s\n1.5,Oslo,-2\n1234.25,\"Lima, Peru\",0\n",
    ",a,b\n0,1.5,-2\n1,1234.25,0\n",
    ",0,1\n0,1.5,-2\n1,1234.25,0\n",
    "region,2020,2021\nnorth,1.5,-2\nsouth,1234.25,0\n",
    "Sales;;\nLand;2021;2020\nNord;1,5;-2\nOst;1234,25;0\n",
    "date,1990,2015\n2024-01-31,1.5,-2\n2024-02-01,1234.25,0\n",
    ",2020,2021\n0,1.5,-2\n1,1234.25,0\n",
    "Date,a,b\n45292,1.5,-2\n45293,1234.25,0\n",
    "Unnamed: 0,a,b\n0,1.5,-2\n1,1234.25,0\n",
    "city,a,b\nOslo,1.5,-2\n,,\nLima,1234.25,0\n",
    "a,b\n1.5,-2\n1234.25,0\n,\n,\n",
    "a,b,\n1.5,-2,\n1234.25,false,\n",
};

static void a_table_reads_alike_however_it_was_saved(void **state) {
    for (int i = 0; i < COUNT_OF(SPELLINGS); i++)
        assert_tensor(*state, read_csv(*state, SPELLINGS[i]), "[2, 2] 1.5 -2 1234.25 0");
}

static void utf16_is_decoded(void **state) {
    static const uint16_t TEXT[] = {0xfeff, 0xb0, '\t', 0x20ac, '\n', '1', '\t', 0x2212, '2', '\n'};
    put_file(*state, "a.csv", TEXT, sizeof TEXT);
    assert_tensor(*state, read_first(*state, "a.csv:\xe2\x82\xac,\xc2\xb0"), "[1, 2] -2 1");
    static const uint16_t PAIR[] = {0xfeff, 'a', '\t', 0xd83d, 0xde42, '\n', '1', '\t', '2'};
    put_file(*state, "a.csv", PAIR, sizeof PAIR);
    assert_tensor(*state, read_first(*state, "a.csv:🙂"), "[1, 1] 2");
    put_file(*state, "a.csv", PAIR, 4 * sizeof *PAIR);
    assert_fails(*state, try_read(*state, "a.csv"), "truncated or damaged from byte 7");
    put_file(*state, "a.csv", "\376\377\0007\0\n", 6);
    assert_tensor(*state, read_first(*state, "a.csv"), "[1, 1] 7");
    put_file(*state, "a.csv", (uint32_t[]){0xfeff, '8'}, 8);
    assert_tensor(*state, read_first(*state, "a.csv"), "[1, 1] 8");
}

static void what_could_be_misread_is_an_error_that_names_its_line(void **state) {
    static const char *const CASES[][2] = {
        {"a,b\n1,2\n3\n4,5\n", "line 3 has 1 cell, but the table has 2 columns"},
        {"1\n2.5,3\n4,5\n", "line 1 has 1 cell"},
        {"a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"},
        {"a,b\n1,5,2,5\n3,5,4,5\n", "line 1 names 2 columns, but line 2 has 4"},
        {"a,b\n1,\n3,4\n", "line 2, column 'b': the cell is empty"},
        {"a,b\nNA,NA\n3,4\n", "line 2, column 'a': 'NA' is not a number"},
        {"a,b\n1,2\n#N/A,4\n", "line 3, column 'a': '#N/A'"},
        {"a\n1\n\"\"\n2\n", "line 3, column 'a': the cell is empty"},
        {"1,x\n3,4\n5,6\n", "line 1, column 2: 'x' is not a number"},
        {"a,b\n1,2\na,b\n3,4\n", "line 3, column 'a': 'a' is not a number"},
        {"a,b\n1,12%\n2,15%\n", "line 2, column 'b': '12%'"},
        {"a,b\n1,x\n2,y\n3,4\n", "line 4, column 'b': '4' is a number in a column"},
        {"a,b\nx,1\ny,2\nTotal,3\n", "line 4 is a summary"},
        {"a,b\n1/2/24,1\n1/3/24,2\nBoth,3\n", "line 4, column 'a': 'Both' is not a date"},
        {"a;b\n1.5;2\n3;4,5\n", "a point in line 2 ('1.5') but a comma in line 3 ('4,5')"},
        {"a;b\n1;2\n1.234;5\n", "line 3: '1.234' may have a decimal mark or a thousands"},
        {"a,b\n\"1,234\",5\n", "line 2: '1,234' may have"},
        {"price\n1,5\n2,25\n", "line 2: '1,5' may be one number or several"},
        {"1,05\n2,25\n", "line 1: '1,05' may be one number or several"},
        {"a,b\n1,2\n3,\"4\n5,6\n", "line 3: a quote is never closed"},
        {"a\n1e999\n", "line 2, column 'a': '1e999' is too large"},
        {"a,b\n1,2\n,\n3,4\n", "line 3 is empty, which may be a row of missing values"},
        {"a\tb\n\t\n1\t2\n", "line 2 is empty"},
        {"1;2\r\n\"\";\"\"\r\n3;4\r\n", "line 2 is empty"},
        {"a\n1\n2\n\n3\n", "line 4 is empty"},
        {"2020,2021\n5,7\n", "line 1 ('2020,2021') may be data or the columns' names"},
        {"2020\n0.5\n1.5\n", "line 1 ('2020') may be data"},
        {"0,1,2\n0.5,0.25,1.0\n", "line 1 ('0,1,2') may be data"},
        {"north,2000,2010\nsouth,3500,4100\n", "line 1 ('north,2000,2010') may be data"},
        {"sample,400,410,420\nx,0.5,0.1,0.2\n", "line 1 ('sample,400,410,420') may be data"},
        {"what,gdp,gdp\nyear,2020,2021\nx,1,2\n", "line 2 ('year,2020,2021') may be data"},
        {"a\nabout 1\n2\n3\n", "line 2 ('about 1') may be data or part of the header"},
        {"a\n１\n2\n3\n", "line 2, column 'a': '１' is not a number"},
        {"a,b\n", "no plain numbers"},
        {"\n", "the file is empty"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        put_text(*state, "a.csv", CASES[i][0]);
        assert_fails(*state, try_read(*state, "a.csv"), CASES[i][1]);
    }
}

static void a_declared_delimiter_settles_the_doubt(void **state) {
    assert_tensor(*state, read_csv(*state, "sep=;\nprice\n1,5\n2,25\n"), "[2, 1] 1.5 2.25");
    assert_tensor(*state, read_csv(*state, "sep=,\nprice\n1,5\n2,25\n"), "[2, 2] 1 5 2 25");
}

static void numbers_that_are_data_stay_data(void **state) {
    static const char *const CASES[][2] = {
        {"2020,2021\n2022,2023\n", "[2, 2] 2020 2021 2022 2023"},
        {"2000\n1999.5\n", "[2, 1] 2000 1999.5"},
        {"2020,5\n2021,6.5\n", "[2, 2] 2020 5 2021 6.5"},
        {"a,b\n2020,2021\n0.5,1.5\n", "[2, 2] 2020 2021 0.5 1.5"},
        {"1,2,3\n4.5,5.5,7\n", "[2, 3] 1 2 3 4.5 5.5 7"},
        {"x,3,1\ny,0.5,2\n", "[2, 2] 3 1 0.5 2"},
        {"1\n\n2\n\n3\n\n", "[3, 1] 1 2 3"},
        {"1\r\r\n2\r\r\n", "[2, 1] 1 2"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_tensor(*state, read_csv(*state, CASES[i][0]), CASES[i][1]);
    put_text(*state, "a.csv", "2020,2021\n5,7\n");
    assert_tensor(*state, read_first(*state, "a.csv:2021,2020"), "[1, 2] 7 5");
}

static void rows_far_below_the_start_are_checked_too(void **state) {
    Scratch *scratch = *state;
    Text text = {.arena = &scratch->arena};
    for (int row = 0; row < 1000; row++)
        text_format(&text, "%d,,%d\n", row, row);
    assert_int_equal(tensor_element_count(read_csv(scratch, text.data)), 2000);
    text_append(&text, "1,2,3\n");
    put_text(scratch, "a.csv", text.data);
    assert_fails(scratch, try_read(scratch, "a.csv"), "line 1001, column 2");
}

static void guesses_are_noted(void **state) {
    static const char *const CASES[][2] = {
        {"day,a\n2024-01-01,1\n", "left out the dates or labels in column 'day'"},
        {"time,a\n0.5,1\n", "column 'time' was read as a channel"},
        {"a\nm/s\n2\n3\n", "lines 1 to 2 were read as the header"},
        {"0,1\n0.5,0.25\n", "line 1 was read as data"},
        {"a,b\n1,2\nDraft\n", "left out the text from line 3 on"},
    };
    Scratch *scratch = *state;
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        read_csv(scratch, CASES[i][0]);
        assert_int_equal(scratch->file.notes.count, 1);
        assert_non_null(strstr(scratch->file.notes.items[0], CASES[i][1]));
    }
}

static void columns_are_chosen_by_name_or_number(void **state) {
    put_text(*state, "12:00.csv", "Open,wind: m/s,gaps,x,x\n1,2,,3,4\n5,6,7%,8,9\n");
    assert_tensor(*state, read_first(*state, "12:00.csv:wind: m/s,open,5"), "[2, 3] 2 1 4 6 5 9");
    assert_fails(*state, try_read(*state, "12:00.csv:close"),
                 "no column 'close'; the columns are 'Open',");
    assert_fails(*state, try_read(*state, "12:00.csv:x"), "columns 4 and 5 are both named 'x'");
    assert_fails(*state, try_read(*state, "absent.csv:x"), "can't read absent.csv: No such");
}

static void integers_stay_exact(void **state) {
    const HostTensor *tensor = read_csv(*state, "9007199254740993\n-9223372036854775808\n1.0e2\n");
    assert_int_equal(tensor->type, ELEMENT_I64);
    assert_memory_equal(tensor->data, ((int64_t[]){9007199254740993, INT64_MIN, 100}), 24);
    assert_int_equal(read_csv(*state, "9223372036854775808\n")->type, ELEMENT_F64);
}

static void floats_survive_a_round_trip(void **state) {
    const float values[] = {0.1f, -0.0f, FLT_MAX, FLT_TRUE_MIN, -INFINITY, NAN, 1.234f, 1.0f / 3};
    HostTensor tensor = {.rank = 2, .shape = {4, 2}, .data = values};
    assert_ok(*state, try_write(*state, "a.csv", tensor));
    assert_memory_equal(get_file(*state, "a.csv").data, "0.1,-0\n", 7);
    assert_ok(*state, try_convert(*state, read_first(*state, "a.csv"), ELEMENT_F32, &tensor));
    assert_memory_equal(tensor.data, values, sizeof values);
}

/* The digits and the exponents go to either side of what a double holds exactly. */
static void numbers_are_rounded_as_strtod_rounds_them(void **state) {
    static const char DIGITS[] = "184467440737095516169007199254740993";
    for (int count = 1; count < (int)sizeof DIGITS; count++)
        for (int exponent = -40; exponent <= 40; exponent += 3) {
            char text[64];
            snprintf(text, sizeof text, "-0.5\n%.*se%d\n", count,
                     exponent % 2 ? DIGITS : DIGITS + sizeof DIGITS - 1 - count, exponent);
            double expected[] = {-0.5, strtod(strchr(text, '\n'), NULL)};
            assert_memory_equal(read_csv(*state, text)->data, expected, sizeof expected);
        }
}

/* A CSV doesn't record its length, so a cut one may well be a shorter table. */
static void a_file_cut_at_any_byte_is_read_or_refused_cleanly(void **state) {
    Scratch *scratch = *state;
    for (int i = 0; i < COUNT_OF(SPELLINGS); i++)
        for (size_t size = 0; size < strlen(SPELLINGS[i]); size++) {
            put_file(scratch, "a.csv", SPELLINGS[i], size);
            if (!try_read(scratch, "a.csv")) assert_fails(scratch, false, "a.csv: ");
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_table_reads_alike_however_it_was_saved),
        SCRATCH_TEST(utf16_is_decoded),
        SCRATCH_TEST(what_could_be_misread_is_an_error_that_names_its_line),
        SCRATCH_TEST(a_declared_delimiter_settles_the_doubt),
        SCRATCH_TEST(numbers_that_are_data_stay_data),
        SCRATCH_TEST(rows_far_below_the_start_are_checked_too),
        SCRATCH_TEST(guesses_are_noted),
        SCRATCH_TEST(columns_are_chosen_by_name_or_number),
        SCRATCH_TEST(integers_stay_exact),
        SCRATCH_TEST(floats_survive_a_round_trip),
        SCRATCH_TEST(numbers_are_rounded_as_strtod_rounds_them),
        SCRATCH_TEST(a_file_cut_at_any_byte_is_read_or_refused_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
