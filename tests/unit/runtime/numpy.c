/* Reading .npy and .npz. */
#include "tests/unit/runtime/scratch.h"

#include <zlib.h>

static Text npy(Scratch *scratch, int version, const char *header, const void *data, size_t size) {
    Text text = {.arena = &scratch->arena};
    text_append(&text, "\x93NUMPY");
    append_integer(&text, (uint64_t)version, 2);
    append_integer(&text, strlen(header), version == 1 ? 2 : 4);
    text_append(&text, header);
    text_append_bytes(&text, data, size);
    return text;
}

static const char *put_npy(Scratch *scratch, const char *header, const void *data, size_t size) {
    Text text = npy(scratch, 1, header, data, size);
    put_file(scratch, "a.npy", text.data, text.length);
    return "a.npy";
}

static const int16_t VALUES[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static const char HEADER[] = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n";

static void every_version_and_key_order_is_read(void **state) {
    for (int version = 1; version <= 3; version++)
        assert_tensor(*state, read_piped(*state, "-", npy(*state, version, HEADER, VALUES, 12)),
                      "[2, 3] 1 2 3 4 5 6");
    const char *header = "{\"shape\":(2L,),'fortran_order':False,'descr':'|u1'}";
    assert_tensor(*state, read_first(*state, put_npy(*state, header, VALUES, 2)), "[2] 1 0");
    header = "{'descr': '<i2', 'fortran_order': False, 'shape': ()}";
    assert_tensor(*state, read_first(*state, put_npy(*state, header, VALUES, 2)), "[] 1");
}

static void fortran_order_and_big_endian_are_honoured(void **state) {
    const char *header = "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3, 2)}";
    assert_tensor(*state, read_first(*state, put_npy(*state, header, VALUES, 24)),
                  "[2, 3, 2] 1 7 3 9 5 11 2 8 4 10 6 12");
    header = "{'descr': '>i2', 'fortran_order': False, 'shape': (2, 2)}";
    assert_tensor(*state, read_first(*state, put_npy(*state, header, VALUES, 8)),
                  "[2, 2] 256 512 768 1024");
}

static void unreadable_arrays_say_why(void **state) {
    static const char *const CASES[][2] = {
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "pickle"},
        {"{'descr': '<U2', 'fortran_order': False, 'shape': (1,)}", "'<U2'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "structured"},
        {"{'descr': '<f4', 'shape': (2,)}", "header is damaged"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}", "4 bytes follow"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "large"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_fails(*state, try_read(*state, put_npy(*state, CASES[i][0], VALUES, 8)),
                     CASES[i][1]);
}

/* zlib's format is deflate between two bytes and four. */
static Text deflated(Text plain) {
    uLongf size = compressBound(plain.length);
    char *bytes = arena_allocate(plain.arena, size);
    assert_int_equal(compress((Bytef *)bytes, &size, (Bytef *)plain.data, plain.length), Z_OK);
    return (Text){.data = bytes + 2, .length = size - 6};
}

/* What the local header and the directory share, with the sizes left to a zip64 record. */
static void append_description(Text *zip, const char *name, Text plain, bool is_deflated) {
    append_integer(zip, 45, 4);
    append_integer(zip, is_deflated ? Z_DEFLATED : 0, 6);
    append_integer(zip, crc32(0, (Bytef *)plain.data, (uInt)plain.length), 4);
    append_integer(zip, UINT64_MAX, 8);
    append_integer(zip, strlen(name), 2);
    append_integer(zip, 20, 2);
}

static void append_name_and_sizes(Text *zip, const char *name, Text plain, Text stored) {
    text_append(zip, name);
    append_integer(zip, 1 | 16 << 16, 4);
    append_integer(zip, plain.length, 8);
    append_integer(zip, stored.length, 8);
}

/* Holds the same contents twice: stored, then deflated. */
static Text zip64(Text plain, const char *first_name, const char *second_name) {
    Text zip = {.arena = plain.arena}, directory = {.arena = plain.arena};
    for (int is_deflated = 0; is_deflated < 2; is_deflated++) {
        const char *name = is_deflated ? second_name : first_name;
        Text stored = is_deflated ? deflated(plain) : plain;
        text_append(&directory, "PK\1\2-\3");
        append_description(&directory, name, plain, is_deflated);
        append_integer(&directory, 0, 6);
        append_integer(&directory, 0, 4);
        append_integer(&directory, zip.length, 4);
        append_name_and_sizes(&directory, name, plain, stored);
        text_append(&zip, "PK\3\4");
        append_description(&zip, name, plain, is_deflated);
        append_name_and_sizes(&zip, name, plain, stored);
        text_append_bytes(&zip, stored.data, stored.length);
    }
    size_t start = zip.length;
    text_append_bytes(&zip, directory.data, directory.length);
    text_append(&zip, "PK\5\6");
    append_integer(&zip, 0, 4);
    append_integer(&zip, 2 | 2 << 16, 4);
    append_integer(&zip, directory.length, 4);
    append_integer(&zip, start, 6);
    return zip;
}

static bool try_archive(Scratch *scratch, Text zip) {
    put_file(scratch, "a.npz", zip.data, zip.length);
    return try_read(scratch, "a.npz");
}

static void zip64_members_are_read_stored_or_deflated(void **state) {
    Scratch *scratch = *state;
    Text array = npy(scratch, 1, HEADER, VALUES, 12);
    assert_ok(scratch, try_archive(scratch, zip64(array, "a.npy", "layer.0/b.npy")));
    assert_tensor(scratch, tensor_file_find(&scratch->file, "a"), "[2, 3] 1 2 3 4 5 6");
    assert_tensor(scratch, tensor_file_find(&scratch->file, "layer.0/b"), "[2, 3] 1 2 3 4 5 6");
}

static void unreadable_archives_say_why(void **state) {
    Text array = npy(*state, 1, HEADER, VALUES, 12);
    assert_fails(*state, try_archive(*state, zip64(array, "a.npy", "a.npy")),
                 "two tensors named 'a'");
    assert_fails(*state, try_archive(*state, zip64(array, "m/data.pkl", "m/0")),
                 "pickle is damaged");
    assert_fails(*state, try_archive(*state, zip64(array, "a.txt", "b.txt")), "no .npy files");
    Text zip = zip64(array, "a.npy", "b.npy");
    zip.data[30 + strlen("a.npy") + 20 + array.length - 1] ^= 1;
    assert_fails(*state, try_archive(*state, zip), "a.npy is damaged");
}

static void a_truncated_download_is_reported_as_such(void **state) {
    Text array = npy(*state, 1, HEADER, VALUES, 12);
    assert_survives_damage(*state, "a.npy", array);
    assert_survives_damage(*state, "a.npz", zip64(array, "a.npy", "b.npy"));
    HostTensor tensor = {.name = "a", .type = ELEMENT_I16, .data = VALUES};
    assert_ok(*state, try_write(*state, "b.npz", tensor));
    assert_survives_damage(*state, "b.npz", get_file(*state, "b.npz"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_version_and_key_order_is_read),
        SCRATCH_TEST(fortran_order_and_big_endian_are_honoured),
        SCRATCH_TEST(unreadable_arrays_say_why),
        SCRATCH_TEST(zip64_members_are_read_stored_or_deflated),
        SCRATCH_TEST(unreadable_archives_say_why),
        SCRATCH_TEST(a_truncated_download_is_reported_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
