/* The C side of bench/push.py: `push MODEL PUSHES ROUNDS` prints a push's nanoseconds in the
 * fastest round. */
#include "include/sluice.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WIDTH = 64 };

static void check(sluice_error *error) {
    if (!error) return;
    fputs(error->report, stderr);
    exit((int)error->kind);
}

static sluice_stream *open_stream(const char *path) {
    sluice_options *options;
    sluice_model *model;
    sluice_program *program;
    sluice_stream *stream;
    check(sluice_options_create(&options));
    check(sluice_options_set(options, "random-weights", NULL));
    check(sluice_options_set(options, "threads", "1"));
    check(sluice_options_set(options, "stream", "T"));
    check(sluice_load_file(path, options, &model));
    check(sluice_compile(model, NULL, &program));
    check(sluice_stream_create(program, NULL, (int64_t[]){1, 0}, 0, &stream));
    sluice_program_free(program);
    sluice_model_free(model);
    sluice_options_free(options);
    return stream;
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double fastest_push(sluice_stream *stream, long pushes, long rounds) {
    _Alignas(64) float x[WIDTH], y[WIDTH], start[WIDTH] = {0};
    for (int i = 0; i < WIDTH; i++)
        x[i] = 1;
    sluice_tensor state = {start, SLUICE_F32, 2, {1, WIDTH}};
    sluice_tensor arguments[] = {{x, SLUICE_F32, 3, {1, 1, WIDTH}}, state, state};
    sluice_tensor result = {y, SLUICE_F32, 3, {1, 1, WIDTH}};
    check(sluice_stream_reset(stream, arguments));
    double fastest = 0;
    for (long round = 0; round < rounds; round++) {
        double before = nanoseconds();
        for (long i = 0; i < pushes; i++)
            check(sluice_stream_push(stream, 1, arguments, &result, NULL));
        double taken = nanoseconds() - before;
        if (round == 0 || taken < fastest) fastest = taken;
    }
    return fastest / (double)pushes;
}

int main(int count, char **words) {
    if (count != 4) return 2;
    sluice_stream *stream = open_stream(words[1]);
    long pushes = strtol(words[2], NULL, 10), rounds = strtol(words[3], NULL, 10);
    printf("%.1f\n", fastest_push(stream, pushes, rounds));
    sluice_stream_free(stream);
    return 0;
}
