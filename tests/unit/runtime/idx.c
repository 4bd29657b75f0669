/* IDX files, plain and gzipped. */
#include "tests/unit/runtime/scratch.h"

#include <zlib.h>

static const char BYTES[] = "\0\0\x08\2\0\0\0\2\0\0\0\3\0\1\2\3\4\xff";

static Text gzipped(Scratch *scratch) {
    gzFile file = gzopen("made.gz", "wb");
    assert_int_equal(gzwrite(file, BYTES, sizeof BYTES - 1), sizeof BYTES - 1);
    assert_int_equal(gzclose(file), Z_OK);
    return get_file(scratch, "made.gz");
}

static void a_file_is_known_by_its_first_bytes(void **state) {
    put_file(*state, "images-idx2-ubyte", BYTES, sizeof BYTES - 1);
    assert_tensor(*state, read_first(*state, "images-idx2-ubyte"), "[2, 3] 0 1 2 3 4 255");
    assert_tensor(*state, read_piped(*state, "-", gzipped(*state)), "[2, 3] 0 1 2 3 4 255");
}

static void wide_elements_are_big_endian(void **state) {
    put_file(*state, "a.idx", "\0\0\x0b\1\0\0\0\2\1\2\xff\xfe", 12);
    assert_tensor(*state, read_first(*state, "a.idx"), "[2] 258 -2");
    put_file(*state, "a.idx", "\0\0\x0d\1\0\0\0\1\x3f\xc0\0\0", 12);
    assert_tensor(*state, read_first(*state, "a.idx"), "[1] 1.5");
}

static void gzip_may_have_several_members_and_padding(void **state) {
    for (unsigned cut = 0; cut < sizeof BYTES; cut++) {
        const unsigned sizes[] = {cut, sizeof BYTES - 1 - cut};
        for (int i = 0; i < 2; i++) {
            gzFile file = gzopen("parts.gz", i ? "ab" : "wb");
            assert_int_equal(gzwrite(file, BYTES + (i ? cut : 0), sizes[i]), sizes[i]);
            assert_int_equal(gzclose(file), Z_OK);
        }
        Text padded = get_file(*state, "parts.gz");
        put_file(*state, "parts.gz", padded.data, padded.length + cut % 2);
        assert_tensor(*state, read_first(*state, "parts.gz"), "[2, 3] 0 1 2 3 4 255");
    }
}

static void damage_is_reported(void **state) {
    assert_survives_damage(*state, "a.idx",
                           (Text){.data = (char *)BYTES, .length = sizeof BYTES - 1});
    assert_survives_damage(*state, "a.idx", gzipped(*state));
    put_file(*state, "long.idx", BYTES, sizeof BYTES);
    assert_fails(*state, try_read(*state, "long.idx"), "damaged");
    Text spoilt = gzipped(*state);
    spoilt.data[spoilt.length - 8] ^= 1; /* the checksum */
    put_file(*state, "spoilt.gz", spoilt.data, spoilt.length);
    assert_fails(*state, try_read(*state, "spoilt.gz"), "damaged");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_file_is_known_by_its_first_bytes),
        SCRATCH_TEST(wide_elements_are_big_endian),
        SCRATCH_TEST(gzip_may_have_several_members_and_padding),
        SCRATCH_TEST(damage_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
