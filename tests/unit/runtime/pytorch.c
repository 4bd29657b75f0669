/* PyTorch files that today's PyTorch wouldn't write: old, damaged and excessive ones. */
#include "tests/unit/runtime/scratch.h"

/* Pieces of pickles. A tensor is a vector in the file's one storage, which holds 1, 2 and 3. */
#define ORDERED_DICT "ccollections\nOrderedDict\n"
#define STORAGE "(U\7storagectorch.cuda\nFloatStorage\nU\1kU\3cpuK\3NtQ"
#define TENSOR(offset, length, stride)                                                             \
    "ctorch._utils\n_rebuild_tensor\n(" STORAGE offset length "\x85" stride "\x85tR"
#define LAST_TWO TENSOR("K\1", "K\2", "K\1")

static Text sample(Scratch *scratch, const char *object) {
    static const float VALUES[] = {1, 2, 3};
    Text text = {.arena = &scratch->arena};
    text_append(&text, "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\3.}.");
    text_format(&text, "%s.]U\1ka.", object);
    append_integer(&text, COUNT_OF(VALUES), sizeof(int64_t));
    text_append_bytes(&text, VALUES, sizeof VALUES);
    return text;
}

static bool try_sample(Scratch *scratch, const char *object) {
    Text text = sample(scratch, object);
    put_file(scratch, "a.pt", text.data, text.length);
    return try_read(scratch, "a.pt");
}

static void python_2_dictionaries_are_read(void **state) {
    Scratch *scratch = *state;
    assert_ok(scratch, try_sample(scratch, ORDERED_DICT "]](U\1w" LAST_TWO "ea\x85R"));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "w"), "[2] 2 3");
}

static void a_list_may_hold_itself(void **state) {
    Scratch *scratch = *state;
    assert_ok(scratch, try_sample(scratch, "]q\1(h\1" LAST_TWO "e"));
    assert_int_equal(scratch->file.tensors.count, 1);
    assert_tensor(scratch, tensor_file_find(&scratch->file, "1"), "[2] 2 3");
}

static void a_view_stays_within_its_storage(void **state) {
    assert_fails(*state, try_sample(*state, TENSOR("K\2", "K\2", "K\1")), "past its storage");
    assert_fails(*state, try_sample(*state, TENSOR("K\1", "K\2", "K\2")), "past its storage");
    assert_fails(*state, try_sample(*state, TENSOR("K\1", "K\2", "J\xff\xff\xff\xff")), "strides");
    const char *huge = TENSOR("K\1", "K\3", "\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f");
    assert_fails(*state, try_sample(*state, huge), "past its storage");
}

static void two_paths_to_one_name_are_refused(void **state) {
    const char *object = "}(U\3x.y" LAST_TWO "U\1x}U\1y" LAST_TWO "su";
    assert_fails(*state, try_sample(*state, object), "two tensors named 'x.y'");
}

static const char *repeated(Scratch *scratch, const char *start, const char *step, int count) {
    Text text = {.arena = &scratch->arena};
    text_append(&text, start);
    while (count--)
        text_append(&text, step);
    return text_string(&text);
}

static void nesting_and_sharing_are_limited(void **state) {
    const char *deep = repeated(*state, LAST_TWO, "\x85", 5000);
    assert_fails(*state, try_sample(*state, deep), "more than 1000 bytes");
    const char *doubling =
        repeated(*state, LAST_TWO "0(NNNNNNNNNNNNNNNNNNNNNNNNNNNNt", "q\1h\1\x86", 60);
    assert_fails(*state, try_sample(*state, doubling), "more than 10000000 values");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(python_2_dictionaries_are_read),
        SCRATCH_TEST(a_list_may_hold_itself),
        SCRATCH_TEST(a_view_stays_within_its_storage),
        SCRATCH_TEST(two_paths_to_one_name_are_refused),
        SCRATCH_TEST(nesting_and_sharing_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
