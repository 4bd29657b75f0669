/* Prints where a WAV file has speech, as a start and an end in seconds on each line. */
#include "vad.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The model takes a chunk of samples, after the last few of the chunk before. */
enum { RATE = 16000, CHUNK = 512, CONTEXT = 64, CHUNKS_OF_PAUSE = 4 };
static const float SPEECH_STARTS = 0.5F, SPEECH_ENDS = 0.35F;

static void stop(const char *reason) {
    fprintf(stderr, "mark_speech: %s\n", reason);
    exit(1);
}

static void check(vad_status status) {
    if (status != VAD_OK) stop(vad_status_text(status));
}

static uint32_t little_endian(const unsigned char *bytes, int count) {
    uint32_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static void read_bytes(FILE *file, unsigned char *bytes, size_t count) {
    if (fread(bytes, 1, count, file) != count) stop("the file is not a whole WAV file");
}

/* Reads up to the samples, and gives their number. A piped file doesn't know it. */
static uint32_t read_header(FILE *file) {
    unsigned char head[12], format[16] = {0};
    read_bytes(file, head, 12);
    if (memcmp(head, "RIFF", 4) != 0 || memcmp(head + 8, "WAVE", 4) != 0)
        stop("the file is not a WAV file");
    for (read_bytes(file, head, 8); memcmp(head, "data", 4) != 0; read_bytes(file, head, 8)) {
        uint32_t size = little_endian(head + 4, 4);
        for (uint64_t i = 0; i < (uint64_t)size + size % 2; i++)
            read_bytes(file, !memcmp(head, "fmt ", 4) && i < sizeof format ? &format[i] : &head[8],
                       1);
    }
    if (little_endian(format + 2, 2) != 1 || little_endian(format + 4, 4) != RATE ||
        little_endian(format + 14, 2) != 16)
        stop("the sound must be one channel of 16 bits, at 16000 Hz");
    uint32_t size = little_endian(head + 4, 4);
    return (size ? size : UINT32_MAX) / 2;
}

/* Moves the window on, and fills what the file lacks with silence. Gives the samples read. */
static size_t read_chunk(FILE *file, uint32_t left, float *window) {
    unsigned char bytes[2 * CHUNK] = {0};
    size_t count = fread(bytes, 2, left < CHUNK ? left : CHUNK, file);
    memmove(window, window + CHUNK, CONTEXT * sizeof *window);
    for (size_t i = 0; i < CHUNK; i++)
        window[CONTEXT + i] = (float)(little_endian(bytes + 2 * i, 2) ^ 0x8000) / 0x8000 - 1;
    return count;
}

static void print_speech(uint32_t start, uint32_t end) {
    printf("%.2f %.2f\n", (double)start / RATE, (double)end / RATE);
}

int main(int argc, char **argv) {
    static unsigned char workspace[1 << 15];
    static int64_t state[VAD_FORWARD_STATE_SIZE / sizeof(int64_t) + 1];
    static float window[CONTEXT + CHUNK];
    if (argc != 2) stop("give it a WAV file, or - for standard input");
    FILE *file = strcmp(argv[1], "-") != 0 ? fopen(argv[1], "rb") : stdin;
    if (!file) stop("the file can't be opened");
    uint32_t total = read_header(file), position = 0, start = 0, end = 0;

    const vad_weights *weights = vad_embedded_weights();
    const vad_forward_dims dims = {.T = 1};
    const vad_context context = {
        .size = sizeof context, .workspace = workspace, .workspace_size = sizeof workspace};
    check(vad_forward_reset(weights, &dims, NULL, &context, state, sizeof state, 0));
    bool is_speech = false;
    for (size_t count; (count = read_chunk(file, total - position, window));) {
        float probability = 0;
        const vad_forward_push_args args = {.input = window, .output = &probability};
        check(vad_forward_push(weights, &dims, &args, &context, state, sizeof state, NULL));
        if (!is_speech) start = position;
        position += (uint32_t)count;
        if (probability >= (is_speech ? SPEECH_ENDS : SPEECH_STARTS)) {
            is_speech = true;
            end = position;
        } else if (is_speech && position - end >= CHUNKS_OF_PAUSE * CHUNK) {
            print_speech(start, end);
            is_speech = false;
        }
    }
    if (is_speech) print_speech(start, end);
    return 0;
}
