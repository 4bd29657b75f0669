#include "compiler/onnx.h"

#include "compiler/home.h"
#include "compiler/onnx_inputs.h"
#include "compiler/stages.h"

#include <string.h>

static const TensorFile *own_weights(Arena *arena, const OnnxImport *import) {
    TensorFile *file = NEW(arena, TensorFile);
    *file = (TensorFile){import->source.path, .format = FORMAT_SAFETENSORS};
    EACH (i, import->weights) {
        const OnnxTensor *weight = &import->weights.items[i];
        HostTensor tensor = {weight->name, file->path, weight->element, weight->rank,
                             .data = weight->data};
        memcpy(tensor.shape, weight->shape, sizeof weight->shape);
        tensor_file_add(arena, file, &tensor);
    }
    return file;
}

/* A decoder is given all its positions at once, in place of a cache. That is the same as giving
 * them one by one only if no position reads a later one, which deriving its stream proves. */
static bool check_causal(const CompileOptions *options, const OnnxImport *import,
                         const char *library_path, Error *error) {
    const char *name = import->cached_dimension;
    if (!name || string_equal(name, options->stream)) return true;
    Module *module = frontend_compile_slc(
        error->arena, arena_copy(error->arena, &import->source, sizeof import->source),
        &(FrontendOptions){.library_path = library_path, .streamed_dimension = name}, error);
    if (!module) return false;
    Function *entry = module->functions.items[0];
    module->functions.count = 0;
    const Function *forms[ROLE_COUNT];
    EACH (i, entry->dimensions) {
        const Size *dimension = entry->dimensions.items[i];
        if (!string_equal(size_string(dimension), name)) continue;
        if (derive_stream_forms(options, module, entry, dimension, forms, error)) break;
        error->message = string_format(
            error->arena, "--state needs a decoder that is causal along %s, or else -D %s=1: %s",
            name, name, error->message);
        return false;
    }
    return true;
}

/* The text stays as it is if nothing rolls, or if the rolled model can't be written. */
static bool roll_text(Source *source, const char *library_path, Error *error) {
    Module *module =
        frontend_compile_slc(error->arena, arena_copy(error->arena, source, sizeof *source),
                             &(FrontendOptions){.library_path = library_path}, error);
    const char *rolled = module && roll_short_loops(module) ? frontend_write_slc(module) : NULL;
    if (!rolled) return module != NULL;
    int heading = (int)strcspn(source->text, "\n");
    source->text = string_format(error->arena, "%.*s\n\n%s", heading, source->text, rolled);
    source->length = strlen(source->text);
    return true;
}

bool translate_if_onnx(CompileOptions *options, bool fixes_dimensions, Strings *inputs,
                       Error *error) {
    if (!is_onnx(&options->source))
        return (!options->states.count && !options->shows_state && !options->rolls &&
                !options->shapes.count) ||
               fail_as(error, FAULT_USAGE,
                       "--state, --show-state, --shape and --roll are for ONNX models");
    if (options->shows_state && !options->states.count)
        return fail_as(error, FAULT_USAGE, "--show-state needs --state");
    OnnxOptions onnx = {.library_path = find_home_folder(error->arena, HOME_MODELS),
                        .shows_state = options->shows_state,
                        .streamed_dimension = options->stream};
    Strings fixed = fixes_dimensions ? options->dimensions : (Strings){0};
    OnnxImport import;
    if (!split_defines(options->defines, "-D takes NAME=VALUE", &onnx.defines, error) ||
        !split_defines(fixed, "--dim takes NAME=SIZE", &onnx.dimensions, error) ||
        !split_defines(options->states, "--state takes INPUT=OUTPUT", &onnx.states, error) ||
        !import_for_inputs(options, inputs, &onnx, &import, error) ||
        !check_causal(options, &import, onnx.library_path, error) ||
        (options->rolls && !roll_text(&import.source, onnx.library_path, error)))
        return false;
    options->untranslated = arena_copy(error->arena, options, sizeof *options);
    options->source = import.source;
    options->import_note = import.note;
    options->weights.own = own_weights(error->arena, &import);
    options->data_paths = (Strings){import.data_paths.items, import.data_paths.count, 0};
    options->defaulted_inputs =
        (Strings){import.defaulted_inputs.items, import.defaulted_inputs.count, 0};
    if (import.rounds_activations && !options->quantization)
        options->quantization = QUANTIZE_AS_GIVEN;
    options->defines.count = 0;
    options->dimensions.count -= fixed.count;
    return true;
}
