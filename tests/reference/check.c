/* check SLUICE FOLDER: runs a reference case through the command, whole, streamed and with its
 * gradient, and compares the results with the case's. README.md describes the files. */
#include "compiler/toolchain.h"
#include "runtime/files/json.h"
#include "runtime/files/tensor_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Case {
    const char *sluice, *folder;
    json_t *settings;
    const char *output; /* where the command writes its results */
    TensorStore store;
    Error *error;
} Case;

static const char *file_of(const Case *test, const char *name) {
    return string_format(test->error->arena, "%s/%s.safetensors", test->folder, name);
}

static const char *text_setting(const Case *test, const char *key) {
    return json_string_value(json_object_get(test->settings, key));
}

static double number_setting(const Case *test, const char *key) {
    return json_number_value(json_object_get(test->settings, key));
}

static bool has_exact_zeros(const Case *test, const char *result) {
    const json_t *names = json_object_get(test->settings, "exact_zeros");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (string_equal(json_string_value(json_array_get(names, i)), result)) return true;
    return false;
}

static bool matches(const Case *test, const HostTensor *result, double got, double wanted) {
    if (got == wanted || (isnan(got) && isnan(wanted))) return true;
    if (!element_is_float(result->type) || isinf(wanted) ||
        (wanted == 0 && has_exact_zeros(test, result->name)))
        return false;
    return fabs(got - wanted) <=
           number_setting(test, "atol") + number_setting(test, "rtol") * fabs(wanted);
}

static const char *type_text(Arena *arena, const HostTensor *tensor) {
    if (!tensor) return "missing";
    return string_format(arena, "%s%s", tensor_element_name(tensor),
                         tensor_shape_text(arena, tensor));
}

static bool compare_tensor(Case *test, const HostTensor *got, const HostTensor *wanted) {
    Error *error = test->error;
    const char *got_type = type_text(error->arena, got),
               *wanted_type = type_text(error->arena, wanted);
    if (!got || !string_equal(got_type, wanted_type))
        return fail_as(error, FAULT_INPUT, "%s is %s, not %s", wanted->name, got_type, wanted_type);
    HostTensor wide_got, wide_wanted;
    if (!tensor_convert(&test->store, got, ELEMENT_F64, &wide_got, error) ||
        !tensor_convert(&test->store, wanted, ELEMENT_F64, &wide_wanted, error))
        return false;
    const double *gots = wide_got.data, *wanteds = wide_wanted.data;
    for (int64_t i = 0; i < tensor_element_count(wanted); i++)
        if (!matches(test, wanted, gots[i], wanteds[i]))
            return fail_as(error, FAULT_INPUT, "%s[%" PRId64 "] is %.9g, not %.9g", wanted->name, i,
                           gots[i], wanteds[i]);
    return true;
}

/* The command's last results, with each tensor in the case's file of that name. */
static bool compare_with(Case *test, const char *name) {
    TensorFile got, wanted;
    if (!tensor_file_read(&test->store, test->output, &got, test->error) ||
        !tensor_file_read(&test->store, file_of(test, name), &wanted, test->error))
        return false;
    EACH (i, wanted.tensors) {
        const HostTensor *tensor = wanted.tensors.items[i];
        if (!compare_tensor(test, tensor_file_find(&got, tensor->name), tensor)) return false;
    }
    return wanted.tensors.count || fail_as(test->error, FAULT_INPUT, "%s is empty", wanted.path);
}

static void append_defines(const Case *test, Strings *command) {
    Arena *arena = test->error->arena;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(test->settings, "defines"), name, value) {
        char *text = json_dumps(value, JSON_ENCODE_ANY);
        APPEND_WORDS(arena, command, "-D", string_format(arena, "%s=%s", name, text));
        free(text);
    }
}

/* Runs one form, which has these flags, and compares the entry's results. */
static bool check_form(Case *test, const char *form, const char *const *flags) {
    Arena *arena = test->error->arena;
    Strings command = {0};
    APPEND_WORDS(arena, &command, test->sluice, "run", text_setting(test, "model"), "-e",
                 text_setting(test, "entry"), "-i", file_of(test, "inputs"), "-o", test->output);
    if (!access(file_of(test, "weights"), F_OK))
        APPEND_WORDS(arena, &command, "-w", file_of(test, "weights"));
    const char *config = string_format(arena, "%s/config.json", test->folder);
    if (!access(config, F_OK)) APPEND_WORDS(arena, &command, "--config", config);
    append_defines(test, &command);
    append_words(arena, &command, flags);
    fprintf(stderr, "%s\n", form);
    return run_tool(command, test->error) && compare_with(test, "expected");
}

static bool check_forms(Case *test) {
    const char *stream = text_setting(test, "stream"), *cotangents = file_of(test, "cotangents");
    if (!check_form(test, "whole", (const char *[]){NULL})) return false;
    if (stream &&
        !check_form(test, "streamed", (const char *[]){"--stream", stream, "--chunk", "5", NULL}))
        return false;
    return access(cotangents, F_OK) ||
           (check_form(test, "gradient", (const char *[]){"--vjp", cotangents, NULL}) &&
            compare_with(test, "gradients"));
}

int main(int argc, char **argv) {
    if (argc != 3) return FAULT_USAGE;
    Arena arena = {0};
    Error error = {.arena = &arena};
    Case test = {argv[1], argv[2], .store = {.arena = &arena}, .error = &error};
    Source source = {.path = string_format(&arena, "%s/case.json", test.folder)};
    source.text = file_read_text(&arena, source.path, &source.length, &error);
    test.settings = source.text ? json_parse_object(&source, &error) : NULL;
    const char *scratch = test.settings ? scratch_create(&error) : NULL;
    if (scratch) {
        test.output = string_format(&arena, "%s/results.safetensors", scratch);
        check_forms(&test);
    }
    int status = finish_command(test.folder, &error);
    scratch_remove(&arena, scratch);
    json_decref(test.settings);
    store_release(&test.store);
    arena_release(&arena);
    return status;
}
