/* A table that arrives a byte at a time is the table that the same bytes make in a file. */
#include "runtime/files/table.h"
#include "tests/unit/runtime/scratch.h"

typedef struct Outcome {
    Text values;        /* or the error */
    int64_t early_rows; /* that came before the end of the input */
} Outcome;

static void append_values(Scratch *scratch, Text *text, const HostTensor *tensor) {
    HostTensor reals;
    assert_ok(scratch, try_convert(scratch, tensor, ELEMENT_F64, &reals));
    for (int64_t i = 0; i < tensor_element_count(&reals); i++)
        text_format(text, "%.17g ", ((const double *)reals.data)[i]);
}

static void conclude(Scratch *scratch, bool ok, Text *text) {
    if (!ok) text->length = 0;
    if (!ok) text_append(text, scratch->error.message);
    for (int i = 0; ok && i < scratch->file.notes.count; i++)
        text_append(text, scratch->file.notes.items[i]);
    scratch->error = (Error){.arena = &scratch->arena};
}

static bool take_piece(Scratch *scratch, TableReader *reader, Text *values) {
    HostTensor piece;
    if (!table_read(reader, &scratch->store, &piece)) return false;
    append_values(scratch, values, &piece);
    return true;
}

/* The first `head` bytes come at once. Without `is_live`, so do all the others. */
static Outcome read_from_pipe(Scratch *scratch, const char *argument, Text bytes, size_t head,
                              bool is_live) {
    int ends[2], saved = dup(STDIN_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[0], STDIN_FILENO);
    assert_int_equal(write(ends[1], bytes.data, head), head);
    Outcome outcome = {.values.arena = &scratch->arena};
    TableReader *reader = NULL;
    bool ok = !is_live ||
              tensor_file_open(&scratch->store, argument, &scratch->file, &reader, &scratch->error);
    for (size_t i = head; ok && i < bytes.length; i++) {
        assert_int_equal(write(ends[1], bytes.data + i, 1), 1);
        ok = !reader || take_piece(scratch, reader, &outcome.values);
    }
    close(ends[1]);
    if (reader) outcome.early_rows = reader->row_count;
    while (ok && reader && !reader->has_ended)
        ok = take_piece(scratch, reader, &outcome.values);
    if (!is_live && (ok = try_read(scratch, argument)))
        append_values(scratch, &outcome.values, scratch->file.tensors.items[0]);
    conclude(scratch, ok, &outcome.values);
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(ends[0]);
    return outcome;
}

static Outcome assert_same_when_live(Scratch *scratch, const char *argument, Text bytes,
                                     size_t head) {
    Outcome whole = read_from_pipe(scratch, argument, bytes, head, false);
    Outcome live = read_from_pipe(scratch, argument, bytes, head, true);
    assert_string_equal(text_string(&live.values), text_string(&whole.values));
    return live;
}

static void assert_ends_with(Outcome outcome, const char *ending) {
    if (!string_ends_with(text_string(&outcome.values), ending))
        fail_msg("expected \"%s\" at the end of \"%s\"", ending, text_string(&outcome.values));
}

enum { HEAD_ROWS = 210 };

static void csv_is_the_same_however_it_is_cut(void **state) {
    static const struct {
        const char *header, *row, *rest, *ending;
    } cases[] = {
        {"", "1,2\n", "3.5,-4e1\n5,6", "3.5 -40 5 6 "},
        {"\xef\xbb\xbf"
         "a;b\r\n",
         "1;2\r\n", "3,5;4\r\n\r\n5;6\r\n\x1a", "3.5 4 5 6 "},
        {"x\r", "1\r", "2\r3\r", "2 3 "},
        {"x\r\r\n", "1\r\r\n", "2\r\r\n3\r\r\n", "2 3 "},
        {"x\n\n", "1\n\n", "2\n\n3\n", "2 3 "},
        {"", "1\n", "2\n\n3\n", "fill it in, or remove it"},
        {"", "1\n", "2\n# a remark\n3\n\n\n", "2 3 "},
        {"name,v\n", "a,1\n", "\"two\nlines\",2\nb,3\n", "column 'name'"},
        {"a,b\n", "1,2\n", "3,4\nSource: somewhere\nand more\n", "from line 213 on"},
        {"a,b\n", "1,2\n", "oops\n3,4\n", "but the table has 2 columns"},
        {"a,b\n", "1,2\n", "3,4\n,\n,\n", "rows from line 213 on"},
        {"a;b\n", "1;2\n", "1.234;2\n5;6\n7,5;8\n", "1234 2 5 6 7.5 8 "},
        {"a,b\n", "1,2\n", "3,\"4\n", "a quote is never closed"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Text text = {.arena = &((Scratch *)*state)->arena};
        text_append(&text, cases[i].header);
        for (int row = 0; row < HEAD_ROWS; row++)
            text_append(&text, cases[i].row);
        size_t head = text.length;
        text_append(&text, cases[i].rest);
        Outcome live = assert_same_when_live(*state, "csv:-", text, head);
        assert_ends_with(live, cases[i].ending);
        assert_true(live.early_rows >= HEAD_ROWS);
    }
}

static Outcome read_slowly(Scratch *scratch, const char *head, const char *rest) {
    Text text = {.arena = &scratch->arena};
    text_format(&text, "%s%s", head, rest);
    return read_from_pipe(scratch, "csv:-", text, strlen(head), true);
}

static void a_slow_csv_starts_early_and_a_wrong_guess_is_an_error(void **state) {
    Outcome outcome = read_slowly(*state, "a,b\n1,2\n", "3,4\n5,6\n");
    assert_string_equal(text_string(&outcome.values), "1 2 3 4 5 6 ");
    assert_int_equal(outcome.early_rows, 3);
    outcome = read_slowly(*state, "region,2020,2021\n", "north,1.5,2.5\nsouth,3.5,4.5\n");
    assert_ends_with(outcome, "send just a line of names before the numbers");
}

static void a_point_that_was_read_as_decimal_stays_so(void **state) {
    Text text = {.arena = &((Scratch *)*state)->arena};
    for (int row = 0; row < HEAD_ROWS; row++)
        text_append(&text, "1.234\t2\n");
    size_t head = text.length;
    text_append(&text, "1,5\t2\n");
    assert_ends_with(read_from_pipe(*state, "csv:-", text, head, true), "use one throughout");
}

/* Mono, of 24 bits: -1, 0.5 and 0, whose odd size takes a byte of padding. */
static Text wav_with(Scratch *scratch, uint32_t stated, const char *trailer, size_t trailer_size) {
    static const char HEADER[] =
        "RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\xc0\x5d\0\0\3\0\x18\0data";
    Text wav = {.arena = &scratch->arena};
    text_append_bytes(&wav, HEADER, sizeof HEADER - 1);
    append_integer(&wav, stated, 4);
    text_append_bytes(&wav, "\0\0\x80\0\0\x40\0\0\0", 9);
    text_append_bytes(&wav, trailer, trailer_size);
    return wav;
}

enum { WAV_HEADER_SIZE = 44 };

static void wav_is_the_same_however_it_is_cut(void **state) {
    static const struct {
        uint32_t stated;
        const char *trailer;
        size_t trailer_size;
        const char *ending;
    } cases[] = {
        {9, "", 1, "-1 0.5 0 "},
        {9, "\0LIST\4\0\0\0INFO", 13, "-1 0.5 0 "},
        {9, "LIST\4\0\0\0INFO", 12, "-1 0.5 0 "},
        {0, "", 0, "-1 0.5 0 "},
        {0x7fffefff, "", 1, "-1 0.5 0 "},
        {0x80000000, "", 0, "-1 0.5 0 "},
        {UINT32_MAX, "", 0, "-1 0.5 0 "},
        {3, "\0\0\x20", 3,
         "-1 0.5 0 0.25 standard input: read on past the length that the header gives"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Text wav = wav_with(*state, cases[i].stated, cases[i].trailer, cases[i].trailer_size);
        assert_ends_with(assert_same_when_live(*state, "-", wav, WAV_HEADER_SIZE), cases[i].ending);
    }
}

static void a_stream_that_is_cut_short_keeps_its_frames(void **state) {
    assert_ends_with(
        read_from_pipe(*state, "-", wav_with(*state, 600, "", 0), WAV_HEADER_SIZE, true),
        "-1 0.5 0 standard input: the sound is truncated: it has 9 of its 600 bytes of samples");
}

static void raw_samples_are_as_their_prefix_says(void **state) {
    static const struct {
        const char *argument, *bytes;
        size_t size;
    } cases[] = {{"raw,u8:-", "\0\xc0", 2},
                 {"raw,s8:-", "\x80\x40", 2},
                 {"raw,s16:-", "\0\x80\0\x40", 4},
                 {"raw,2ch,S16BE:-", "\x80\0\x40\0", 4},
                 {"raw,s24le:-", "\0\0\x80\0\0\x40", 6},
                 {"raw,s32be:-", "\x80\0\0\0\x40\0\0\0", 8},
                 {"raw,f32:-", "\0\0\x80\xbf\0\0\0\x3f", 8},
                 {"raw,f32be:-", "\xbf\x80\0\0\x3f\0\0\0", 8},
                 {"raw,f64be:-", "\xbf\xf0\0\0\0\0\0\0\x3f\xe0\0\0\0\0\0\0", 16}};
    Scratch *scratch = *state;
    HostTensor pair = {.rank = 3, .shape = {1, 2, 1}, .data = (float[]){-1, 0.5f}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *argument = cases[i].argument;
        Text bytes = {.arena = &scratch->arena};
        text_append_bytes(&bytes, cases[i].bytes, cases[i].size);
        assert_ends_with(assert_same_when_live(scratch, argument, bytes, 1), "-1 0.5 ");
        if (strstr(argument, "2ch")) continue;
        const char *output =
            string_format(&scratch->arena, "%.*sout", (int)strlen(argument) - 1, argument);
        assert_ok(scratch, try_write(scratch, output, pair));
        Text written = get_file(scratch, "out");
        assert_int_equal(written.length, bytes.length);
        assert_memory_equal(written.data, bytes.data, bytes.length);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(csv_is_the_same_however_it_is_cut),
        SCRATCH_TEST(a_slow_csv_starts_early_and_a_wrong_guess_is_an_error),
        SCRATCH_TEST(a_point_that_was_read_as_decimal_stays_so),
        SCRATCH_TEST(wav_is_the_same_however_it_is_cut),
        SCRATCH_TEST(a_stream_that_is_cut_short_keeps_its_frames),
        SCRATCH_TEST(raw_samples_are_as_their_prefix_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
