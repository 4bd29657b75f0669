/* Does what a subcommand does, through the library.
 *
 *   client explain MODEL [OPTION[=VALUE]...]
 *   client emit|build MODEL PATH [OPTION[=VALUE]...]
 *   client run MODEL LENGTH [OPTION[=VALUE]...]
 *
 * `run` reads the one argument, which is f32[1, LENGTH, 3], as text from standard input. It writes
 * the bytes of the first result to standard output, where any error goes too. */
#include <sluice.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RESULTS = 4, MOST_ELEMENTS = 1024, CHANNELS = 3 };

static void check(sluice_error *error) {
    if (!error) return;
    int status = (int)error->kind;
    fputs(error->report, stdout);
    sluice_error_free(error);
    fflush(stdout);
    _Exit(status);
}

static sluice_model *load(const char *path, char **words) {
    sluice_options *options;
    check(sluice_options_create(&options));
    for (; *words; words++) {
        char *value = strchr(*words, '=');
        if (value) *value++ = '\0';
        check(sluice_options_set(options, *words, value));
    }
    sluice_model *model;
    check(sluice_load_file(path, options, &model));
    sluice_options_free(options);
    return model;
}

static void run(const sluice_model *model, long length) {
    float input[MOST_ELEMENTS], outputs[MOST_RESULTS][MOST_ELEMENTS];
    char line[64];
    for (int i = 0; i < MOST_ELEMENTS && fgets(line, sizeof line, stdin); i++)
        input[i] = (float)strtod(line, NULL);
    sluice_tensor x = {input, SLUICE_F32, 3, {1, length, CHANNELS}}, results[MOST_RESULTS];
    for (int i = 0; i < MOST_RESULTS; i++)
        results[i].data = outputs[i];
    sluice_program *program;
    check(sluice_compile(model, NULL, &program));
    check(sluice_result_shapes(program, NULL, NULL, &x, results));
    check(sluice_call(program, NULL, NULL, &x, results));
    fwrite(outputs[0], 1, sluice_tensor_size(&results[0]), stdout);
    sluice_program_free(program);
}

static void explain(const sluice_model *model) {
    char *text;
    check(sluice_explain(model, NULL, &text));
    fputs(text, stdout);
    sluice_text_free(text);
}

int main(int argc, char **argv) {
    int explains = argc > 1 && !strcmp(argv[1], "explain"), first_option = explains ? 3 : 4;
    if (argc < first_option) return SLUICE_BAD_USAGE;
    sluice_model *model = load(argv[2], argv + first_option);
    if (explains)
        explain(model);
    else if (!strcmp(argv[1], "run"))
        run(model, strtol(argv[3], NULL, 10));
    else
        check((!strcmp(argv[1], "emit") ? sluice_emit : sluice_build)(model, NULL, argv[3]));
    sluice_model_free(model);
    return 0;
}
