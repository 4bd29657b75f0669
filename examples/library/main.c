/* Compiles the model that the command line names, and runs it whole and as a stream. */
#include <sluice.h>

#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 4 };

static void check(sluice_error *error) {
    if (!error) return;
    fputs(error->report, stderr);
    sluice_error_free(error);
    exit(EXIT_FAILURE);
}

static sluice_program *compile(const char *path) {
    float gain = 2;
    sluice_options *options;
    check(sluice_options_create(&options));
    check(sluice_options_set(options, "stream", "T"));
    check(sluice_options_set_weight(options, "gain", &(sluice_tensor){&gain, SLUICE_F32, 0, {0}}));
    sluice_model *model;
    sluice_program *program;
    check(sluice_load_file(path, options, &model));
    check(sluice_compile(model, NULL, &program));
    sluice_model_free(model);
    sluice_options_free(options);
    return program;
}

static void run_whole(const sluice_program *program, sluice_tensor x) {
    float levels[LENGTH];
    sluice_tensor y = {levels, SLUICE_F32, 1, {LENGTH}};
    check(sluice_call(program, "forward", NULL, &x, &y));
    printf("whole:");
    for (int t = 0; t < LENGTH; t++)
        printf(" %g", levels[t]);
    putchar('\n');
}

static void run_streamed(const sluice_program *program, const float *signal) {
    sluice_stream *stream;
    check(sluice_stream_create(program, "forward", NULL, 0, &stream));
    check(sluice_stream_reset(stream, NULL));
    printf("streamed:");
    for (int t = 0; t < LENGTH; t++) {
        float sample = signal[t], level;
        sluice_tensor x = {&sample, SLUICE_F32, 1, {1}}, y = {&level, SLUICE_F32, 1, {1}};
        check(sluice_stream_push(stream, 1, &x, &y, NULL));
        printf(" %g", level);
    }
    putchar('\n');
    sluice_stream_free(stream);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s envelope.slc\n", argv[0]);
        return EXIT_FAILURE;
    }
    float signal[LENGTH] = {4, -4, 0, 0};
    sluice_program *program = compile(argv[1]);
    puts(sluice_program_describe(program)->entries[0]->signature);
    run_whole(program, (sluice_tensor){signal, SLUICE_F32, 1, {LENGTH}});
    run_streamed(program, signal);
    sluice_program_free(program);
    return EXIT_SUCCESS;
}
