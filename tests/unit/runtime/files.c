/* Choosing formats, round trips, and outputs that are written whole or not at all. */
#include "tests/unit/runtime/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const HostTensor MATRIX = {.name = "y",
                                  .type = ELEMENT_I32,
                                  .rank = 2,
                                  .shape = {2, 2},
                                  .data = (const int32_t[]){104, 105, 33, 10}};

static void assert_same(const HostTensor *read, const HostTensor *written) {
    assert_non_null(read);
    assert_int_equal(read->type, written->type);
    assert_int_equal(read->rank, written->rank);
    assert_memory_equal(read->shape, written->shape, sizeof read->shape);
    assert_memory_equal(read->data, written->data,
                        (size_t)tensor_element_count(read) * element_bytes(read->type));
}

static void every_type_survives_a_round_trip(void **state) {
    Scratch *scratch = *state;
    static const char *const PATHS[] = {"a.safetensors", "a.npz"};
    for (int i = 0; i < COUNT_OF(PATHS); i++) {
        TensorFile file = {0};
        for (Element type = 0; type < ELEMENT_COUNT; type++) {
            HostTensor tensor = {.name = element_name(type),
                                 .type = type,
                                 .rank = (int)type % 3,
                                 .data = "any twenty-four bytes do"};
            memcpy(tensor.shape, (int64_t[]){3, 1}, (size_t)tensor.rank * sizeof(int64_t));
            if (i == 0 || type != ELEMENT_BF16) tensor_file_add(&scratch->arena, &file, &tensor);
        }
        assert_ok(scratch, tensor_file_write(PATHS[i], &file, &scratch->error));
        assert_ok(scratch, try_read(scratch, PATHS[i]));
        assert_int_equal(scratch->file.tensors.count, file.tensors.count);
        EACH (j, file.tensors) {
            assert_string_equal(scratch->file.tensors.items[j]->name, file.tensors.items[j]->name);
            const HostTensor *read = scratch->file.tensors.items[j];
            assert_same(read, file.tensors.items[j]);
            if (scratch->file.format == FORMAT_SAFETENSORS)
                assert_int_equal((uintptr_t)read->data % element_bytes(read->type), 0);
        }
    }
    assert_ok(scratch, try_write(scratch, "a.npy", MATRIX));
    assert_same(read_first(scratch, "a.npy"), &MATRIX);
}

static void metadata_survives_a_round_trip(void **state) {
    Scratch *scratch = *state;
    TensorFile file = {0};
    PUSH(&scratch->arena, file.metadata, (MetadataEntry){"note", "\"quoted\"\n"});
    assert_ok(scratch, tensor_file_write("a.safetensors", &file, &scratch->error));
    assert_ok(scratch, try_read(scratch, "a.safetensors"));
    assert_string_equal(tensor_file_metadata(&scratch->file, "note"), "\"quoted\"\n");
}

static void without_an_extension_the_first_bytes_decide(void **state) {
    static const char *const OUTPUTS[] = {"safetensors:data", "npz:data", "npy:data"};
    for (int i = 0; i < COUNT_OF(OUTPUTS); i++) {
        assert_ok(*state, try_write(*state, OUTPUTS[i], MATRIX));
        assert_same(read_first(*state, "data"), &MATRIX);
        assert_same(read_piped(*state, "-", get_file(*state, "data")), &MATRIX);
    }
    assert_fails(*state, try_write(*state, "data", MATRIX), "can't tell the format of data");
}

static void text_is_its_bytes(void **state) {
    put_text(*state, "README", "1\r\n\xff");
    assert_tensor(*state, read_first(*state, "README"), "[4] 49 13 10 255");
    put_text(*state, "empty.txt", "");
    assert_tensor(*state, read_first(*state, "empty.txt"), "[0]");
    assert_ok(*state, try_write(*state, "a.txt", MATRIX));
    assert_string_equal(get_file(*state, "a.txt").data, "hi!\n");
    HostTensor negative = {.type = ELEMENT_I32, .data = (int32_t[]){-1}};
    assert_fails(*state, try_write(*state, "a.txt", negative), "0 to 255");
}

static void a_prefix_overrides_the_extension(void **state) {
    put_text(*state, "a.csv", "7\n");
    assert_tensor(*state, read_first(*state, "text:a.csv"), "[2] 55 10");
    assert_tensor(*state, read_piped(*state, "csv:-", get_file(*state, "a.csv")), "[1, 1] 7");
}

static void a_pointer_to_a_file_is_not_called_damaged(void **state) {
    put_text(*state, "a.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    assert_fails(*state, try_read(*state, "a.safetensors"), "Git LFS pointer");
}

static void staged_outputs_appear_together_or_not_at_all(void **state) {
    Scratch *scratch = *state;
    put_text(scratch, "a.csv", "old");
    TensorFile file = {0};
    tensor_file_add(&scratch->arena, &file, &MATRIX);
    Outputs outputs = {.arena = &scratch->arena};
    Error *error = &scratch->error;
    assert_ok(scratch, tensor_file_stage(&outputs, "a.csv", &file, error));
    assert_fails(scratch, tensor_file_stage(&outputs, "absent/b.npy", &file, error),
                 "absent/b.npy");
    assert_fails(scratch, tensor_file_stage(&outputs, "a.csv", &file, error), "twice");
    outputs_discard(&outputs);
    assert_string_equal(get_file(scratch, "a.csv").data, "old");
    assert_int_equal(visit_files(NULL), 1);

    assert_ok(scratch, tensor_file_stage(&outputs, "a.csv", &file, error));
    assert_ok(scratch, tensor_file_stage(&outputs, "b.npy", &file, error));
    assert_ok(scratch, outputs_commit(&outputs, error));
    assert_string_equal(get_file(scratch, "a.csv").data, "104,105\n33,10\n");
    assert_int_equal(visit_files(NULL), 2);
}

/* A limit on the size of files fails writes as a full disk does. */
static void a_full_disk_leaves_the_old_file(void **state) {
    put_text(*state, "a.npy", "old");
    static const float ZEROS[1 << 14];
    HostTensor tensor = {.rank = 1, .shape = {COUNT_OF(ZEROS)}, .data = ZEROS};
    struct rlimit saved;
    getrlimit(RLIMIT_FSIZE, &saved);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, saved.rlim_max});
    bool ok = try_write(*state, "a.npy", tensor);
    setrlimit(RLIMIT_FSIZE, &saved);
    assert_fails(*state, ok, "can't write a.npy: File too large");
    assert_string_equal(get_file(*state, "a.npy").data, "old");
    assert_int_equal(visit_files(NULL), 1);
}

static void replacing_a_file_keeps_its_links_and_permissions(void **state) {
    put_text(*state, "target", "old");
    assert_int_equal(chmod("target", 0600), 0);
    assert_int_equal(symlink("target", "link"), 0);
    put_text(*state, "link", "new");
    assert_string_equal(get_file(*state, "target").data, "new");
    struct stat status;
    assert_int_equal(stat("target", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void a_pipe_is_written_directly(void **state) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_ok(*state, try_write(*state, "pipe", MATRIX));
    char text[32] = {0};
    assert_true(read(reader, text, sizeof text - 1) > 0);
    close(reader);
    assert_string_equal(text, "104,105\n33,10\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_type_survives_a_round_trip),
        SCRATCH_TEST(metadata_survives_a_round_trip),
        SCRATCH_TEST(without_an_extension_the_first_bytes_decide),
        SCRATCH_TEST(text_is_its_bytes),
        SCRATCH_TEST(a_prefix_overrides_the_extension),
        SCRATCH_TEST(a_pointer_to_a_file_is_not_called_damaged),
        SCRATCH_TEST(staged_outputs_appear_together_or_not_at_all),
        SCRATCH_TEST(a_full_disk_leaves_the_old_file),
        SCRATCH_TEST(replacing_a_file_keeps_its_links_and_permissions),
        SCRATCH_TEST(a_pipe_is_written_directly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
