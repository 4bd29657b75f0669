/* sluice import: an ONNX model, as a model in the language and a checkpoint. */
#include "driver/load.h"
#include "driver/product.h"
#include "support/path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool import(const Options *options, Error *error) {
    Arena *arena = error->arena;
    const TensorFile *weights = options->request.weights.own;
    const char *folder = options->output;
    if (!weights)
        return fail_as(error, FAULT_USAGE, "%s is not an ONNX model", options->model.path);
    if (!folder) return fail_as(error, FAULT_USAGE, "import needs -o DIR");
    if (!load_module(options, 0, error)) return false;
    if (mkdir(folder, 0777) && errno != EEXIST)
        return fail_as(error, FAULT_INPUT, "can't make the folder %s: %s", folder, strerror(errno));

    const char *name = path_without_suffix(arena, path_name(options->model.path), ".onnx");
    const char *stem =
        string_format(arena, "%s%s%s", folder, string_ends_with(folder, "/") ? "" : "/",
                      string_equal(name, "-") ? "model" : name);
    Outputs outputs = {.arena = arena};
    bool ok = stage_bytes(&outputs, string_format(arena, "%s.slc", stem), options->model.text,
                          options->model.length, error) &&
              tensor_file_stage(&outputs, string_format(arena, "safetensors:%s.safetensors", stem),
                                weights, error) &&
              outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    if (ok) printf("%s.slc\n%s.safetensors\n", stem, stem);
    return ok;
}

static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "DIR", OPTION(output), "gets MODEL.slc and MODEL.safetensors"},
};

const Command import_command = {
    .name = "import",
    .summary = "write an ONNX model as source and weights",
    .usage = "MODEL.onnx -o DIR [FLAGS]",
    .description =
        "Writes the text that the other commands compile when they are given the .onnx,\n"
        "to read or to change. -D gives the value of an input, which then is a constant.\n",
    .example = "vad.onnx --state state=stateN -D sr=16000 -o vad",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = import,
};
