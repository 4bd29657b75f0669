/* A model's calls through sluice.h, for timer.c. The job is "whole", "gradient" or "stream". The
 * setting has a line for the model's path, and one for each option, as NAME or NAME=VALUE. The
 * entry is as calls.c describes it. */
#include "include/sluice.h"
#include "timer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Compiled {
    sluice_program *program;
    sluice_stream *stream; /* or NULL, for whole calls */
    const char *entry;
    sluice_tensor arguments[2], *results, *output;
} Compiled;

static void check(sluice_error *error) {
    if (!error) return;
    fputs(error->report, stderr);
    exit((int)error->kind);
}

static sluice_program *compile(const char *setting) {
    size_t size = strlen(setting) + 1;
    char *lines = memcpy(timer_allocate(size), setting, size), *rest = NULL;
    const char *path = strtok_r(lines, "\n", &rest);
    sluice_options *options;
    check(sluice_options_create(&options));
    for (char *name; (name = strtok_r(NULL, "\n", &rest));) {
        char *value = strchr(name, '=');
        if (value) *value++ = '\0';
        check(sluice_options_set(options, name, value));
    }
    sluice_model *model;
    sluice_program *program;
    check(sluice_load_file(path, options, &model));
    check(sluice_compile(model, NULL, &program));
    sluice_model_free(model);
    sluice_options_free(options);
    free(lines);
    return program;
}

static const sluice_entry_info *find_entry(const sluice_program *program, const char *name) {
    const sluice_entry_info *const *entry = sluice_program_describe(program)->entries;
    while (strcmp((*entry)->name, name) != 0)
        entry++;
    return *entry;
}

static void reset(void *self) {
    const Compiled *compiled = self;
    check(sluice_stream_reset(compiled->stream, NULL));
}

static size_t call(void *self, const float *input, float *output) {
    Compiled *compiled = self;
    sluice_tensor *arguments = compiled->arguments;
    arguments[0].data = arguments[1].data = (void *)input;
    compiled->output->data = output;
    int64_t length = arguments->shape[0];
    check(
        compiled->stream
            ? sluice_stream_push(compiled->stream, length, arguments, compiled->results, NULL)
            : sluice_call(compiled->program, compiled->entry, NULL, arguments, compiled->results));
    return (size_t)(length * arguments->shape[1]);
}

static void allocate_tensors(Compiled *compiled, long block) {
    const sluice_entry_info *entry = find_entry(compiled->program, compiled->entry);
    sluice_tensor *results = timer_allocate((size_t)entry->result_count * sizeof *results);
    sluice_tensor x = {NULL, SLUICE_F32, 2, {block, entry->arguments[0]->shape[1]}};
    compiled->arguments[0] = compiled->arguments[1] = x;
    check(sluice_result_shapes(compiled->program, entry->name, NULL, compiled->arguments, results));
    for (int i = 0; i < entry->result_count; i++)
        results[i].data = timer_allocate(sluice_tensor_size(&results[i]));
    compiled->results = results;
    compiled->output = &results[entry->argument_count - 1]; /* `y`, or else the gradient of `x` */
}

bool subject_open(const char *job, const char *setting, long block, Subject *subject) {
    Compiled *compiled = timer_allocate(sizeof *compiled);
    *compiled = (Compiled){.program = compile(setting),
                           .entry = strcmp(job, "gradient") == 0 ? "forward_vjp" : "forward"};
    allocate_tensors(compiled, block);
    size_t floats = sluice_tensor_size(compiled->arguments) / sizeof(float);
    *subject = (Subject){.self = compiled, .reads = floats, .most_written = floats, .call = call};
    if (strcmp(job, "stream") == 0) {
        check(sluice_stream_create(compiled->program, NULL, NULL, 0, &compiled->stream));
        subject->reset = reset;
        reset(compiled);
    }
    return true;
}
