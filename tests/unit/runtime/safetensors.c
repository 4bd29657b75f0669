/* Reading and writing safetensors. */
#include "tests/unit/runtime/scratch.h"

/* Headers are written with ' for ". */
static Text sample(Scratch *scratch, const char *header, const void *data, size_t size) {
    Text text = {.arena = &scratch->arena};
    append_integer(&text, strlen(header), 8);
    for (; *header; header++)
        text_append_bytes(&text, *header == '\'' ? "\"" : header, 1);
    text_append_bytes(&text, data, size);
    return text;
}

static bool try_sample(Scratch *scratch, const char *header, const void *data, size_t size) {
    Text text = sample(scratch, header, data, size);
    put_file(scratch, "a.safetensors", text.data, text.length);
    return try_read(scratch, "a.safetensors");
}

static const float VALUES[] = {1, -2, 0.5f, 4};
static const char HEADER[] = "{'__metadata__':{'head':'w','format':'pt'},"
                             "'s':{'dtype':'F32','shape':[],'data_offsets':[12,16]},"
                             "'none':{'dtype':'I64','shape':[0,5],'data_offsets':[12,12]},"
                             "'w':{'dtype':'F32','shape':[1,3],'data_offsets':[0,12]}}";

static void data_is_read_at_any_alignment(void **state) {
    Scratch *scratch = *state;
    for (int padding = 0; padding < 8; padding++) {
        const char *header = string_format(&scratch->arena, "%s%*s", HEADER, padding, "");
        assert_ok(scratch, try_sample(scratch, header, VALUES, sizeof VALUES));
        assert_tensor(scratch, tensor_file_find(&scratch->file, "w"), "[1, 3] 1 -2 0.5");
        assert_tensor(scratch, tensor_file_find(&scratch->file, "s"), "[] 4");
        assert_tensor(scratch, tensor_file_find(&scratch->file, "none"), "[0, 5]");
    }
}

static void recorded_ties_are_followed(void **state) {
    Scratch *scratch = *state;
    assert_ok(scratch, try_sample(scratch, HEADER, VALUES, sizeof VALUES));
    assert_ptr_equal(tensor_file_find(&scratch->file, "head"),
                     tensor_file_find(&scratch->file, "w"));
    assert_null(tensor_file_find(&scratch->file, "format"));
    assert_string_equal(tensor_file_metadata(&scratch->file, "format"), "pt");
}

static void the_header_may_be_any_json(void **state) {
    Scratch *scratch = *state;
    const char *header = " \n{'__metadata__':{'a\\u0000':'b','tie':'w\\u0000','path':'\\\\u0000'},"
                         "'w':{'dtype':'F32','shape':[4],'data_offsets':[0,16]}}";
    assert_ok(scratch, try_sample(scratch, header, VALUES, sizeof VALUES));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "w"), "[4] 1 -2 0.5 4");
    assert_null(tensor_file_find(&scratch->file, "tie"));
    assert_string_equal(tensor_file_metadata(&scratch->file, "path"), "\\u0000");
}

static void offsets_reach_past_four_gigabytes(void **state) {
    Scratch *scratch = *state;
    Text text = sample(scratch,
                       "{'big':{'dtype':'U8','shape':[5000000001],'data_offsets':[0,5000000001]},"
                       "'w':{'dtype':'F32','shape':[4],'data_offsets':[5000000001,5000000017]}}",
                       NULL, 0);
    FILE *stream = fopen("a.safetensors", "wb");
    assert_non_null(stream);
    fwrite(text.data, 1, text.length, stream);
    assert_int_equal(fseeko(stream, 5000000001, SEEK_CUR), 0);
    fwrite(VALUES, 1, sizeof VALUES, stream);
    assert_int_equal(fclose(stream), 0);
    assert_ok(scratch, try_read(scratch, "a.safetensors"));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "w"), "[4] 1 -2 0.5 4");
}

static void a_truncated_download_is_reported_as_such(void **state) {
    assert_survives_damage(*state, "a.safetensors", sample(*state, HEADER, VALUES, sizeof VALUES));
}

static void an_unknown_type_is_refused_only_when_used(void **state) {
    Scratch *scratch = *state;
    assert_ok(scratch, try_sample(scratch,
                                  "{'w':{'dtype':'F32','shape':[1],'data_offsets':[0,4]},"
                                  "'q':{'dtype':'F8_E4M3','shape':[4],'data_offsets':[4,8]}}",
                                  VALUES, 8));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "w"), "[1] 1");
    const HostTensor *refused = tensor_file_find(&scratch->file, "q");
    assert_fails(scratch, try_convert(scratch, refused, ELEMENT_F32, &(HostTensor){0}),
                 "tensor 'q' in a.safetensors has the type F8_E4M3");
}

static void invalid_headers_name_their_fault(void **state) {
#define ENTRY(name, shape, offsets)                                                                \
    "'" name "':{'dtype':'F32','shape':" shape ",'data_offsets':" offsets "}"
    static const char *const CASES[][2] = {
        {"{" ENTRY("a", "[2]", "[0,8]") "," ENTRY("a", "[2]", "[8,16]") "}", "duplicate"},
        {"{" ENTRY("a", "[3]", "[0,12]") "," ENTRY("b", "[2]", "[8,16]") "}", "'b' overlaps"},
        {"{" ENTRY("a", "[1]", "[0,4]") "," ENTRY("b", "[2]", "[8,16]") "}", "'b' follows a gap"},
        {"{" ENTRY("a", "[3]", "[0,12]") "}", "4 bytes follow"},
        {"{" ENTRY("a", "[5]", "[0,16]") "}", "doesn't fit F32[5]"},
        {"{" ENTRY("a", "[4611686018427387908]", "[0,16]") "}", "doesn't fit"},
        {"{" ENTRY("a", "[-4]", "[0,16]") "}", "lacks a valid"},
        {"{" ENTRY("a", "[4]", "[16,0]") "}", "lacks a valid"},
        {"{'__metadata__':{'step':1}}", "'step' is not a string"},
        {"[]", "not a safetensors file"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_fails(*state, try_sample(*state, CASES[i][0], VALUES, sizeof VALUES), CASES[i][1]);
}

static void shards_are_found_through_their_index_or_folder(void **state) {
    Scratch *scratch = *state;
    HostTensor tensor = {.name = "a", .rank = 1, .shape = {2}, .data = VALUES};
    assert_ok(scratch, try_write(scratch, "1.safetensors", tensor));
    tensor.name = "b";
    tensor.data = VALUES + 2;
    assert_ok(scratch, try_write(scratch, "2.safetensors", tensor));
    const char *index = "model.safetensors.index.json";
    put_text(scratch, index,
             "{\"weight_map\": {\"a\": \"1.safetensors\", \"b\": \"2.safetensors\"}}");
    assert_tensor(scratch, read_first(scratch, index), "[2] 1 -2");
    assert_ok(scratch, try_read(scratch, scratch->folder));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "b"), "[2] 0.5 4");

    put_text(scratch, index, "{\"weight_map\": {\"b\": \"1.safetensors\"}}");
    assert_fails(scratch, try_read(scratch, index), "'b' should be in 1.safetensors");
    put_text(scratch, index, "{\"weight_map\": {\"a\": \"../1.safetensors\"}}");
    assert_fails(scratch, try_read(scratch, index), "not in a file of the index's folder");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(data_is_read_at_any_alignment),
        SCRATCH_TEST(recorded_ties_are_followed),
        SCRATCH_TEST(the_header_may_be_any_json),
        SCRATCH_TEST(offsets_reach_past_four_gigabytes),
        SCRATCH_TEST(a_truncated_download_is_reported_as_such),
        SCRATCH_TEST(an_unknown_type_is_refused_only_when_used),
        SCRATCH_TEST(invalid_headers_name_their_fault),
        SCRATCH_TEST(shards_are_found_through_their_index_or_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
