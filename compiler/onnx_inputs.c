#include "compiler/onnx_inputs.h"

#include "compiler/arrays.h"
#include "runtime/run/stored_names.h"
#include "support/real.h"

#include <string.h>

/* ONNX's names often have slashes, which assignment_split takes for a path's. */
bool split_defines(Strings texts, const char *usage, Defines *defines, Error *error) {
    EACH (i, texts) {
        const char *text = texts.items[i], *equals = strchr(text, '=');
        if (!equals || equals == text || !equals[1])
            return fail_as(error, FAULT_USAGE, "%s, not `%s`", usage, text);
        PUSH(error->arena, *defines,
             (Define){string_copy(error->arena, text, (size_t)(equals - text)), equals + 1});
    }
    return true;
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
static const HostTensor *find_given(TensorStore *store, Strings inputs, const char *name,
                                    FileFormat *format) {
    const HostTensor *found = NULL;
    EACH (i, inputs) {
        Assignment given = assignment_split(store->arena, inputs.items[i]);
        TensorFile file = {0};
        if ((given.name ? !string_equal(given.name, name) : found != NULL) ||
            !peek(store, given.value, &file))
            continue;
        bool is_only = file.tensors.count == 1 && (given.name || !format_has_names(file.format));
        found = is_only ? file.tensors.items[0] : tensor_file_find(&file, name);
        *format = file.format;
    }
    return found;
}

static bool give_value(TensorStore *store, Strings *inputs, const char *name, OnnxOptions *onnx) {
    const HostTensor *given = find_given(store, *inputs, name, &(FileFormat){0});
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

/* Where the shapes of a call come from: --shape, and else the files of -i. */
typedef struct GivenShapes {
    TensorStore *store;
    const CompileOptions *options;
    const Strings *inputs;
    Map known[2]; /* an OnnxShape by input, whose rank is -1 if there is none; and the guesses */
} GivenShapes;

static bool parse_shape(Arena *arena, const char *text, OnnxShape *shape, Error *error) {
    static const char gaps[] = "[], ";
    for (const char *next = text; *(next += strspn(next, gaps)); next += strcspn(next, gaps)) {
        if (shape->rank == MAX_RANK) return fail_as(error, FAULT_USAGE, "--shape: too many axes");
        if (!parse_integer(string_copy(arena, next, strcspn(next, gaps)), 0, DIMENSION_LIMIT,
                           "--shape", &shape->extents[shape->rank++], error))
            return false;
    }
    return true;
}

static bool take_shape_flags(GivenShapes *shapes, OnnxOptions *onnx, Error *error) {
    Defines flags = {0};
    if (!split_defines(shapes->options->shapes, "--shape takes INPUT=EXTENTS", &flags, error))
        return false;
    EACH (i, flags) {
        OnnxShape *shape = NEW(error->arena, OnnxShape);
        if (!parse_shape(error->arena, flags.items[i].value, shape, error)) return false;
        for (int kind = 0; kind < COUNT_OF(shapes->known); kind++)
            map_set_string(error->arena, &shapes->known[kind], flags.items[i].name, shape);
        PUSH(error->arena, onnx->shaped_inputs, flags.items[i].name);
    }
    return true;
}

/* The files whose axes are plainly the input's. Sound and text take theirs from the model, and so
 * does a table of steps. A table that is streamed may be too long to read beforehand. */
static Strings plain_files(const GivenShapes *shapes) {
    Arena *arena = shapes->store->arena;
    bool takes_csv = !shapes->options->stream && !shapes->options->states.count;
    Strings plain = {0};
    EACH (i, *shapes->inputs) {
        const char *text = shapes->inputs->items[i];
        FileFormat format = tensor_file_format(arena, assignment_split(arena, text).value);
        if (format_has_names(format) || format == FORMAT_NPY || (format == FORMAT_CSV && takes_csv))
            PUSH(arena, plain, text);
    }
    return plain;
}

static OnnxShape *read_shape(const GivenShapes *shapes, const char *input, bool is_guess) {
    OnnxShape *shape = NEW(shapes->store->arena, OnnxShape);
    FileFormat format = FORMAT_UNKNOWN;
    const HostTensor *given =
        find_given(shapes->store, is_guess ? *shapes->inputs : plain_files(shapes), input, &format);
    /* One column may be a vector, a sequence or a matrix. */
    bool is_column = given && format == FORMAT_CSV && given->shape[given->rank - 1] == 1;
    shape->rank = !given || given->rank > MAX_RANK || (is_column && !is_guess) ? -1 : given->rank;
    for (int axis = 0; axis < shape->rank; axis++)
        shape->extents[axis] = given->shape[axis];
    return shape;
}

static bool find_shape(void *context, const char *input, bool is_guess, OnnxShape *shape) {
    GivenShapes *shapes = context;
    const OnnxShape *known = map_get_string(&shapes->known[is_guess], input);
    if (!known) {
        known = read_shape(shapes, input, is_guess);
        map_set_string(shapes->store->arena, &shapes->known[is_guess], input, known);
    }
    *shape = *known;
    return known->rank >= 0;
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

/* Imports again for as long as -i gives a value that the last import lacked. */
static void import_with_values(GivenShapes *shapes, Strings *inputs, OnnxOptions *onnx,
                               OnnxImport *import, Error *error) {
    do {
        *error = (Error){.arena = error->arena, .tool_output = error->tool_output};
        onnx_import(&shapes->options->source, onnx, import, error);
    } while (give_defaulted(shapes->store, *inputs, import, onnx) ||
             (error->fault && import->deciding_input &&
              give_value(shapes->store, inputs, import->deciding_input, onnx)));
}

/* Finds the most general form that takes the given shapes. If none does, the general form stays,
 * so that the call's own message says what is wrong. */
static void import_fitted(GivenShapes *shapes, Strings *inputs, OnnxOptions *onnx,
                          OnnxImport *import, Error *error) {
    import_with_values(shapes, inputs, onnx, import, error);
    bool has_shapes = inputs->count || onnx->shaped_inputs.count;
    while (has_shapes && import->has_open_axes && !import->fits && onnx->fit != FIT_ALL) {
        onnx->fit++;
        OnnxImport narrow;
        if (error->fault)
            import_with_values(shapes, inputs, onnx, import, error);
        else if (onnx_import(&shapes->options->source, onnx, &narrow,
                             &(Error){.arena = error->arena}) &&
                 narrow.fits)
            *import = narrow;
    }
}

bool import_for_inputs(const CompileOptions *options, Strings *inputs, OnnxOptions *onnx,
                       OnnxImport *import, Error *error) {
    TensorStore store = {.arena = error->arena};
    onnx->given_weights = given_weights(&store, &options->weights);
    GivenShapes shapes = {&store, options, .inputs = inputs};
    onnx->find_shape = find_shape;
    onnx->shapes = &shapes;
    if (take_shape_flags(&shapes, onnx, error)) import_fitted(&shapes, inputs, onnx, import, error);
    onnx->shapes = NULL;
    store_release(&store);
    return !error->fault;
}
