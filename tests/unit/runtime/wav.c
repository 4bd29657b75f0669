/* Reading and writing WAV. */
#include "tests/unit/runtime/scratch.h"

enum { PCM = 1, FLOAT = 3, A_LAW = 6, MU_LAW = 7, RATE = 22050 };

static Text start(Scratch *scratch, const char *kind) {
    Text wav = {.arena = &scratch->arena};
    text_format(&wav, "%s\xff\xff\xff\xffWAVE", kind);
    return wav;
}

static void add_chunk(Text *wav, const char *name, uint32_t declared, const void *data,
                      size_t size) {
    text_append(wav, name);
    append_integer(wav, declared, 4);
    text_append_bytes(wav, data, size);
    append_integer(wav, 0, size % 2);
}

static void add_format(Text *wav, uint64_t tag, uint64_t channels, uint64_t bits,
                       bool is_extensible) {
    add_chunk(wav, "fmt ", is_extensible ? 40 : 16, NULL, 0);
    append_integer(wav, is_extensible ? 0xfffe : tag, 2);
    append_integer(wav, channels, 2);
    append_integer(wav, RATE, 4);
    append_integer(wav, RATE * channels * bits / 8, 4);
    append_integer(wav, channels * bits / 8, 2);
    append_integer(wav, bits, 2);
    if (!is_extensible) return;
    append_integer(wav, 22, 2);
    append_integer(wav, tag == PCM ? bits - 4 : bits, 6);
    append_integer(wav, tag, 2);
    text_append_bytes(wav, "\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71", 14);
}

static Text finish(Text wav) {
    uint32_t size = (uint32_t)wav.length - 8;
    memcpy(wav.data + 4, &size, sizeof size);
    return wav;
}

static const char *put_wav(Scratch *scratch, Text wav) {
    put_file(scratch, "a.WAV", wav.data, wav.length);
    return "a.WAV";
}

static Text extensible_with_list(Scratch *scratch) {
    Text wav = start(scratch, "RIFF");
    add_chunk(&wav, "JUNK", 3, "abc", 3);
    add_format(&wav, PCM, 2, 24, true);
    add_chunk(&wav, "LIST", 9, "INFOdata!", 9);
    add_chunk(&wav, "data", 12, "\0\0\x80\0\0\x40\xf0\xff\xff\0\0\0", 12);
    return finish(wav);
}

static void extensible_24_bit_with_a_list_chunk_loads(void **state) {
    const HostTensor *tensor = read_first(*state, put_wav(*state, extensible_with_list(*state)));
    assert_tensor(*state, tensor, "[2, 2] -1 0.5 -1.9073486328125e-06 0");
    assert_int_equal(tensor->sample_rate, RATE);
}

static void every_sample_format_has_full_scale_at_one(void **state) {
    const struct {
        uint32_t tag, bits;
        const void *samples;
    } cases[] = {
        {PCM, 8, (uint8_t[]){0, 128, 192}},
        {PCM, 16, (int16_t[]){INT16_MIN, 0, 1 << 14}},
        {PCM, 32, (int32_t[]){INT32_MIN, 0, 1 << 30}},
        {FLOAT, 32, (float[]){-1, 0, 0.5f}},
        {FLOAT, 64, (double[]){-1, 0, 0.5}},
    };
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        uint32_t bits = cases[i / 2].bits, size = 3 * bits / 8;
        Text wav = start(*state, "RIFF");
        add_format(&wav, cases[i / 2].tag, 1, bits, i % 2);
        add_chunk(&wav, "data", size, cases[i / 2].samples, size);
        add_chunk(&wav, "LIST", 4, "INFO", 4);
        assert_tensor(*state, read_first(*state, put_wav(*state, finish(wav))), "[3, 1] -1 0 0.5");
    }
}

static void telephone_codes_are_expanded(void **state) {
    static const struct {
        uint32_t tag;
        int16_t expected[6];
    } cases[] = {{A_LAW, {-5504, -32256, -8, 5504, 32256, 8}},
                 {MU_LAW, {-32124, -5372, -716, 32124, 5372, 716}}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Text wav = start(*state, "RIFF");
        add_format(&wav, cases[i].tag, 1, 8, false);
        add_chunk(&wav, "data", 6, (uint8_t[]){0, 0x2a, 0x55, 0x80, 0xaa, 0xd5}, 6);
        const float *samples = read_first(*state, put_wav(*state, finish(wav)))->data;
        for (int j = 0; j < 6; j++)
            assert_true(samples[j] * 32768 == cases[i].expected[j]);
    }
}

static void piped_input_with_placeholder_sizes_is_read_to_its_end(void **state) {
    static const uint32_t PLACEHOLDERS[] = {UINT32_MAX, 0, INT32_MAX, 0x7ffff000, 0x80000000};
    for (int i = 0; i < COUNT_OF(PLACEHOLDERS); i++) {
        Text wav = start(*state, "RIFF");
        add_format(&wav, PCM, 1, 24, false);
        add_chunk(&wav, "data", PLACEHOLDERS[i], "\0\0\x80\0\0\x40\0\0\0", 9);
        assert_tensor(*state, read_piped(*state, i % 2 ? "-" : "/dev/stdin", wav),
                      "[3, 1] -1 0.5 0");
    }
}

static void an_empty_recording_does_not_take_the_next_chunk_for_samples(void **state) {
    Text wav = start(*state, "RIFF");
    add_format(&wav, PCM, 1, 16, false);
    add_chunk(&wav, "data", 0, NULL, 0);
    add_chunk(&wav, "LIST", 4, "INFO", 4);
    assert_tensor(*state, read_first(*state, put_wav(*state, finish(wav))), "[0, 1]");
}

static Text rf64(Scratch *scratch) {
    Text wav = start(scratch, "RF64");
    add_chunk(&wav, "ds64", 28, (uint64_t[]){76, 4, 2, 0}, 28);
    add_format(&wav, PCM, 1, 16, false);
    add_chunk(&wav, "data", UINT32_MAX, (int16_t[]){1 << 13, -(1 << 14)}, 4);
    return wav;
}

static void rf64_takes_its_size_from_ds64(void **state) {
    Text wav = rf64(*state);
    add_chunk(&wav, "LIST", 4, "INFO", 4);
    assert_tensor(*state, read_first(*state, put_wav(*state, wav)), "[2, 1] 0.25 -0.5");
}

static void a_truncated_download_is_reported_as_such(void **state) {
    assert_survives_damage(*state, "a.wav", extensible_with_list(*state));
    assert_survives_damage(*state, "a.wav", rf64(*state));
}

static void compressed_samples_are_refused(void **state) {
    Text wav = start(*state, "RIFF");
    add_format(&wav, 0x11, 1, 8, false);
    assert_fails(*state, try_read(*state, put_wav(*state, wav)), "compressed (format 0x0011)");
}

static void written_samples_keep_their_rate_and_are_not_clipped(void **state) {
    HostTensor tensor = {.rank = 3, .shape = {1, 2, 2}, .data = (float[]){3, -0.25f, 0, 1}};
    assert_fails(*state, try_write(*state, "a.wav", tensor), "sample rate is unknown");
    tensor.sample_rate = 44100;
    assert_ok(*state, try_write(*state, "a.wav", tensor));
    const HostTensor *read = read_first(*state, "a.wav");
    assert_tensor(*state, read, "[2, 2] 3 -0.25 0 1");
    assert_int_equal(read->sample_rate, 44100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(extensible_24_bit_with_a_list_chunk_loads),
        SCRATCH_TEST(every_sample_format_has_full_scale_at_one),
        SCRATCH_TEST(telephone_codes_are_expanded),
        SCRATCH_TEST(piped_input_with_placeholder_sizes_is_read_to_its_end),
        SCRATCH_TEST(an_empty_recording_does_not_take_the_next_chunk_for_samples),
        SCRATCH_TEST(rf64_takes_its_size_from_ds64),
        SCRATCH_TEST(a_truncated_download_is_reported_as_such),
        SCRATCH_TEST(compressed_samples_are_refused),
        SCRATCH_TEST(written_samples_keep_their_rate_and_are_not_clipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
