#include "driver/onnx.h"

#include "driver/describe.h"
#include "driver/path.h"
#include "frontend/onnx/import.h"

#include <string.h>
#include <strings.h>

/* A model starts with its IR version, as field 1. No text starts with that byte, a backspace. */
enum { IR_VERSION_KEY = 8 };

bool is_onnx(const Source *model) {
    const char *dot = strrchr(path_name(model->path), '.');
    return (dot && !strcasecmp(dot, ".onnx")) || model->text[0] == IR_VERSION_KEY;
}

/* ONNX's names often have slashes, which assignment_split takes for a path's. */
static bool split_all(Strings texts, const char *usage, Defines *defines, Error *error) {
    EACH (i, texts) {
        const char *text = texts.items[i], *equals = strchr(text, '=');
        if (!equals || equals == text || !equals[1])
            return fail_as(error, FAULT_USAGE, "%s, not `%s`", usage, text);
        PUSH(error->arena, *defines,
             (Define){string_copy(error->arena, text, (size_t)(equals - text)), equals + 1});
    }
    return true;
}

static const TensorFile *own_weights(Arena *arena, const OnnxImport *import) {
    TensorFile *file = NEW(arena, TensorFile);
    *file = (TensorFile){import->source.path, .format = FORMAT_SAFETENSORS};
    EACH (i, import->weights) {
        const OnnxTensor *weight = &import->weights.items[i];
        HostTensor tensor = {weight->name, file->path, host_type_of(weight->element), weight->rank,
                             .data = weight->data};
        memcpy(tensor.shape, weight->shape, sizeof weight->shape);
        tensor_file_add(arena, file, &tensor);
    }
    return file;
}

bool translate_if_onnx(const Command *command, Options *options, Error *error) {
    if (!is_onnx(&options->model))
        return (!options->states.count && !options->shows_state) ||
               fail_as(error, FAULT_USAGE, "--state and --show-state are for ONNX models");
    if (options->shows_state && !options->states.count)
        return fail_as(error, FAULT_USAGE, "--show-state needs --state");
    OnnxOptions onnx = {.library_path =
                            find_home_folder(error->arena, options->program, HOME_MODELS),
                        .shows_state = options->shows_state,
                        .streamed_dimension = options->request.stream};
    Strings fixed = command->tries_dimensions ? (Strings){0} : options->dimensions;
    OnnxImport import;
    if (!split_all(options->defines, "-D takes NAME=VALUE", &onnx.defines, error) ||
        !split_all(fixed, "--dim takes NAME=SIZE", &onnx.dimensions, error) ||
        !split_all(options->states, "--state takes INPUT=OUTPUT", &onnx.states, error) ||
        !onnx_import(&options->model, &onnx, &import, error))
        return false;
    options->model = import.source;
    options->request.weights.own = own_weights(error->arena, &import);
    options->data_paths = (Strings){import.data_paths.items, import.data_paths.count, 0};
    options->defines.count = 0;
    options->dimensions.count -= fixed.count;
    return true;
}
