#include "compiler/onnx.h"

#include "compiler/arrays.h"
#include "compiler/home.h"
#include "compiler/stages.h"
#include "frontend/onnx/import.h"
#include "runtime/run/stored_names.h"
#include "support/real.h"

#include <string.h>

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
        HostTensor tensor = {weight->name, file->path, weight->element, weight->rank,
                             .data = weight->data};
        memcpy(tensor.shape, weight->shape, sizeof weight->shape);
        tensor_file_add(arena, file, &tensor);
    }
    return file;
}

/* A pipe is left alone, since it is read only once. Errors are reported when the file is used. */
static bool peek(TensorStore *store, const char *path, TensorFile *file) {
    return tensor_file_is_on_disk(store->arena, path) &&
           tensor_file_read(store, path, file, &(Error){.arena = store->arena});
}

/* The names of the tensors in a list of FILE or NAME=FILE. */
static Names given_names(TensorStore *store, Strings files) {
    Names names = {0};
    EACH (i, files) {
        const char *text = files.items[i], *equals = strchr(text, '=');
        TensorFile file = {0};
        if (equals)
            PUSH(store->arena, names, string_copy(store->arena, text, (size_t)(equals - text)));
        if (!peek(store, text, &file) || !format_has_names(file.format)) continue;
        EACH (j, file.tensors) {
            const char *name = file.tensors.items[j]->name;
            PUSH(store->arena, names, string_copy(store->arena, name, strlen(name)));
        }
    }
    return names;
}

/* The names of the weights that the sources may replace. */
static Names given_weights(TensorStore *store, const WeightSources *sources) {
    Names stored = given_names(store, sources->files);
    for (int i = 0; sources->in_memory && i < sources->in_memory->tensors.count; i++)
        PUSH(store->arena, stored, sources->in_memory->tensors.items[i]->name);
    Names possible = {0};
    EACH (i, stored)
        add_possible_names(store->arena, stored.items[i], &possible);
    return possible;
}

/* The tensor that the input files hold for this input, or NULL. */
static const HostTensor *find_given(TensorStore *store, Strings inputs, const char *name) {
    const HostTensor *found = NULL;
    EACH (i, inputs) {
        Assignment given = assignment_split(store->arena, inputs.items[i]);
        TensorFile file = {0};
        if ((given.name ? !string_equal(given.name, name) : found != NULL) ||
            !peek(store, given.value, &file))
            continue;
        bool is_only = file.tensors.count == 1 && (given.name || !format_has_names(file.format));
        found = is_only ? file.tensors.items[0] : tensor_file_find(&file, name);
    }
    return found;
}

static bool give_value(TensorStore *store, Strings *inputs, const char *name, OnnxOptions *onnx) {
    const HostTensor *given = find_given(store, *inputs, name);
    HostTensor values;
    Error ignored = {.arena = store->arena};
    bool is_float = given && element_is_float(given->type);
    if (!given ||
        !tensor_convert(store, given, is_float ? ELEMENT_F64 : ELEMENT_I64, &values, &ignored))
        return false;
    Text text = {.arena = store->arena};
    for (int64_t i = 0; i < tensor_element_count(&values); i++) {
        if (is_float)
            text_append_real(&text, ((const double *)values.data)[i]);
        else
            text_format(&text, "%lld", (long long)((const int64_t *)values.data)[i]);
        text_append(&text, ",");
    }
    PUSH(store->arena, onnx->defines, (Define){name, text_string(&text)});
    Strings others = {0};
    EACH (i, *inputs)
        if (!string_equal(assignment_split(store->arena, inputs->items[i]).name, name))
            PUSH(store->arena, others, inputs->items[i]);
    *inputs = others;
    return true;
}

/* The axis's extent in the input files; -1 if they lack it, or if the axis is streamed. */
static int64_t given_extent(TensorStore *store, Strings inputs, const OnnxOptions *onnx,
                            OnnxAxis axis) {
    if (string_equal(axis.dimension, onnx->streamed_dimension)) return -1;
    const HostTensor *given = find_given(store, inputs, axis.input);
    return given && given->rank >= axis.from_end ? given->shape[given->rank - axis.from_end] : -1;
}

static bool give_sizes(TensorStore *store, Strings inputs, const OnnxImport *import,
                       OnnxOptions *onnx) {
    int before = onnx->dimensions.count;
    EACH (i, import->open_axes) {
        OnnxAxis axis = import->open_axes.items[i];
        int64_t extent = given_extent(store, inputs, onnx, axis);
        if (extent >= 0)
            PUSH(store->arena, onnx->dimensions,
                 (Define){axis.dimension, string_format(store->arena, "%lld", (long long)extent)});
    }
    return onnx->dimensions.count > before;
}

static Bindings given_dimensions(TensorStore *store, Strings inputs, const OnnxImport *import,
                                 const OnnxOptions *onnx) {
    Bindings bindings = {0};
    EACH (i, import->outline->dimensions)
        EACH (j, import->open_axes) {
            const Size *dimension = import->outline->dimensions.items[i];
            OnnxAxis axis = import->open_axes.items[j];
            int64_t extent = string_equal(axis.dimension, size_string(dimension))
                                 ? given_extent(store, inputs, onnx, axis)
                                 : -1;
            if (extent >= 0) PUSH(store->arena, bindings, (Binding){dimension, extent});
        }
    return bindings;
}

static bool breaks_requirement(TensorStore *store, Strings inputs, const OnnxImport *import,
                               const OnnxOptions *onnx) {
    if (!import->outline->requirements.count) return false;
    Bindings given = given_dimensions(store, inputs, import, onnx);
    EACH (i, import->outline->requirements) {
        const Size *margin = import->outline->requirements.items[i].margin;
        EACH (j, given)
            margin = size_substitute(margin, given.items[j].variable,
                                     size_constant(margin->owner, given.items[j].value));
        if (margin->range.most < 0) return true;
    }
    return false;
}

/* A call that the general form would refuse may be right for the model at just its sizes. */
static void narrow_to_inputs(TensorStore *store, const CompileOptions *options, Strings inputs,
                             OnnxOptions onnx, OnnxImport *import) {
    OnnxImport narrow;
    if (breaks_requirement(store, inputs, import, &onnx) &&
        give_sizes(store, inputs, import, &onnx) &&
        onnx_import(&options->source, &onnx, &narrow, &(Error){.arena = store->arena}))
        *import = narrow;
}

/* Whether -i gives any of the inputs that the import left as their defaults. */
static bool give_defaulted(TensorStore *store, Strings inputs, const OnnxImport *import,
                           OnnxOptions *onnx) {
    Names given = import->defaulted_inputs.count ? given_names(store, inputs) : (Names){0};
    int before = onnx->given_inputs.count;
    EACH (i, given)
        EACH (j, import->defaulted_inputs)
            if (string_equal(given.items[i], import->defaulted_inputs.items[j]))
                PUSH(store->arena, onnx->given_inputs, given.items[i]);
    return onnx->given_inputs.count > before;
}

/* Whether -i calls for another import. A model that can't be compiled for all inputs may still be
 * for those. */
static bool learn_from_inputs(TensorStore *store, Strings *inputs, const OnnxImport *import,
                              bool has_failed, OnnxOptions *onnx) {
    if (give_defaulted(store, *inputs, import, onnx)) return true;
    if (!has_failed) return false;
    return import->deciding_input ? give_value(store, inputs, import->deciding_input, onnx)
                                  : give_sizes(store, *inputs, import, onnx);
}

static bool import_for_inputs(const CompileOptions *options, Strings *inputs, OnnxOptions *onnx,
                              OnnxImport *import, Error *error) {
    TensorStore store = {.arena = error->arena};
    onnx->given_weights = given_weights(&store, &options->weights);
    do {
        *error = (Error){.arena = error->arena, .tool_output = error->tool_output};
        onnx_import(&options->source, onnx, import, error);
    } while (learn_from_inputs(&store, inputs, import, error->fault, onnx));
    if (!error->fault) narrow_to_inputs(&store, options, *inputs, *onnx, import);
    store_release(&store);
    return !error->fault;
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
        return (!options->states.count && !options->shows_state && !options->rolls) ||
               fail_as(error, FAULT_USAGE, "--state, --show-state and --roll are for ONNX models");
    if (options->shows_state && !options->states.count)
        return fail_as(error, FAULT_USAGE, "--show-state needs --state");
    OnnxOptions onnx = {.library_path = find_home_folder(error->arena, HOME_MODELS),
                        .shows_state = options->shows_state,
                        .streamed_dimension = options->stream};
    Strings fixed = fixes_dimensions ? options->dimensions : (Strings){0};
    OnnxImport import;
    if (!split_all(options->defines, "-D takes NAME=VALUE", &onnx.defines, error) ||
        !split_all(fixed, "--dim takes NAME=SIZE", &onnx.dimensions, error) ||
        !split_all(options->states, "--state takes INPUT=OUTPUT", &onnx.states, error) ||
        !import_for_inputs(options, inputs, &onnx, &import, error) ||
        (options->rolls && !roll_text(&import.source, onnx.library_path, error)))
        return false;
    options->untranslated = arena_copy(error->arena, options, sizeof *options);
    options->source = import.source;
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
