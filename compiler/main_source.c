/* Spells a model's description and its table of functions as C constants. The program that reads
 * them is built from the same headers, so enumerators are written as numbers. */
#include "compiler/main_source.h"

#include "compiler/describe.h"
#include "support/path.h"

#include <inttypes.h>
#include <math.h>

static void emit_integer(Text *out, int64_t value) {
    if (value == INT64_MIN)
        text_append(out, "INT64_MIN, ");
    else
        text_format(out, "%" PRId64 ", ", value);
}

static void emit_real(Text *out, double value) {
    if (isfinite(value))
        text_format(out, "%a, ", value);
    else
        text_append(out, isnan(value) ? "NAN, " : value > 0 ? "INFINITY, " : "-INFINITY, ");
}

static void emit_string(Text *out, const void *item) {
    const char *string = *(const char *const *)item;
    if (string)
        text_append_quoted(out, string);
    else
        text_append(out, "NULL");
    text_append(out, ", ");
}

/* Each function here ends what it writes with a comma. */
typedef void ItemEmitter(Text *out, const void *item);

static void emit_list(Text *out, const char *type, const void *items, size_t item_size, int count,
                      ItemEmitter *emit) {
    if (!count) {
        text_append(out, "NULL, ");
        return;
    }
    text_format(out, "(%s const[]){", type);
    for (int i = 0; i < count; i++)
        emit(out, (const char *)items + (size_t)i * item_size);
    text_append(out, "}, ");
}

#define EMIT_LIST(out, type, items, count, emit)                                                   \
    emit_list(out, #type, items, sizeof(type), count, emit)

static void emit_position(Text *out, const void *item) {
    emit_integer(out, *(const int *)item);
}

static void emit_formula(Text *out, const void *item) {
    const Formula *formula = item;
    text_format(out, "{%d, ", formula->kind);
    emit_integer(out, formula->value);
    EMIT_LIST(out, Formula, formula->left, formula->left != NULL, emit_formula);
    EMIT_LIST(out, Formula, formula->right, formula->right != NULL, emit_formula);
    text_append(out, "}, ");
}

static void emit_dimension(Text *out, const void *item) {
    const ModelDimension *dimension = item;
    text_append(out, "\n{");
    emit_string(out, &dimension->name);
    emit_integer(out, dimension->least);
    emit_integer(out, dimension->most);
    text_append(out, "}, ");
}

static void emit_requirement(Text *out, const void *item) {
    const ModelRequirement *requirement = item;
    text_append(out, "\n{");
    emit_formula(out, &requirement->margin);
    emit_string(out, &requirement->text);
    emit_string(out, &requirement->where);
    text_append(out, "}, ");
}

static void emit_tensor(Text *out, const void *item) {
    const ModelTensor *tensor = item;
    text_append(out, "\n{");
    emit_string(out, &tensor->name);
    emit_string(out, &tensor->type_text);
    text_format(out, "%d, %d, ", tensor->type, tensor->rank);
    EMIT_LIST(out, Formula, tensor->shape, tensor->rank, emit_formula);
    text_format(out, "%d}, ", tensor->is_complex);
}

static void emit_call(Text *out, const ModelCall *call) {
    text_format(out, "\n{%d, %d, %d, ", call->exists, call->input_count, call->output_count);
    EMIT_LIST(out, int, call->inputs, call->input_count, emit_position);
    EMIT_LIST(out, int, call->outputs, call->output_count, emit_position);
    emit_formula(out, &call->most_written);
    text_append(out, "}, ");
}

static void emit_entry(Text *out, const void *item) {
    const ModelEntry *entry = item;
    text_append(out, "\n{");
    emit_string(out, &entry->name);
    text_format(out, "%d, %d, %d, %d, ", entry->dimension_count, entry->requirement_count,
                entry->argument_count, entry->result_count);
    EMIT_LIST(out, ModelDimension, entry->dimensions, entry->dimension_count, emit_dimension);
    EMIT_LIST(out, ModelRequirement, entry->requirements, entry->requirement_count,
              emit_requirement);
    EMIT_LIST(out, ModelTensor, entry->arguments, entry->argument_count, emit_tensor);
    EMIT_LIST(out, ModelTensor, entry->results, entry->result_count, emit_tensor);
    text_format(out, "%d, {", entry->streamed);
    for (CallKind kind = 0; kind < CALL_COUNT; kind++)
        emit_call(out, &entry->calls[kind]);
    text_append(out, "}, ");
    emit_integer(out, entry->sample_rate);
    text_format(out, "%d}, ", entry->has_capacity);
}

static void emit_real_scalar(Text *out, const void *item) {
    text_append(out, "\n{");
    emit_real(out, ((const Scalar *)item)->real);
    text_append(out, "}, ");
}

static void emit_integer_scalar(Text *out, const void *item) {
    text_append(out, "\n{.integer = ");
    emit_integer(out, ((const Scalar *)item)->integer);
    text_append(out, "}, ");
}

static void emit_step(Text *out, const void *item) {
    const RecipeStep *step = item;
    text_format(out, "\n{%d, %d, %d, {%d, %d, %d}, %u, %d, ", step->kind, step->element, step->op,
                step->operands[0], step->operands[1], step->operands[2], step->axes, step->count);
    EMIT_LIST(out, Scalar, step->data, step->count,
              element_is_float(step->element) ? emit_real_scalar : emit_integer_scalar);
    text_append(out, "}, ");
}

/* A string is what compilers read fastest, and the union aligns it. */
static void emit_stored(Text *out, const ModelParameter *parameter) {
    HostTensor tensor = model_tensor_at(&parameter->tensor, NULL);
    const unsigned char *bytes = parameter->stored;
    size_t size = 0;
    if (!bytes || !tensor_byte_size(&tensor, &size)) {
        text_append(out, "NULL");
        return;
    }
    text_format(out, "&(const union { char bytes[%zu]; int64_t widest; }){\"", size + 1);
    for (size_t i = 0; i < size; i++)
        text_append_bytes(out,
                          (char[]){'\\', (char)('0' + (bytes[i] >> 6)),
                                   (char)('0' + (bytes[i] >> 3 & 7)), (char)('0' + (bytes[i] & 7))},
                          4);
    text_append(out, "\"}");
}

static void emit_parameter(Text *out, const void *item) {
    const ModelParameter *parameter = item;
    text_append(out, "\n{");
    emit_tensor(out, &parameter->tensor);
    emit_integer(out, parameter->alias_count);
    EMIT_LIST(out, const char *, parameter->aliases, parameter->alias_count, emit_string);
    text_format(out, "%d, {", parameter->initializer);
    emit_real(out, parameter->initial[0]);
    emit_real(out, parameter->initial[1]);
    text_append(out, "}, {(RecipeStep *)");
    EMIT_LIST(out, RecipeStep, parameter->recipe.items, parameter->recipe.count, emit_step);
    text_format(out, "%d, 0}, ", parameter->recipe.count);
    emit_stored(out, parameter);
    text_format(out, ", %d}, ", parameter->is_narrowed);
}

static void emit_setting(Text *out, const void *item) {
    const ModelSetting *setting = item;
    text_append(out, "\n{");
    emit_string(out, &setting->pattern);
    emit_string(out, &setting->value);
    emit_string(out, &setting->absent);
    emit_string(out, &setting->null);
    text_append(out, "}, ");
}

static void emit_claim(Text *out, const void *item) {
    const ModelClaim *claim = item;
    text_append(out, "\n{");
    emit_string(out, &claim->pattern);
    emit_integer(out, claim->is_claimed);
    text_append(out, "}, ");
}

static void emit_function(Text *out, bool exists, const char *stem, const char *suffix) {
    if (exists)
        text_format(out, "\n(AnyFunction *)%s%s, ", stem, suffix);
    else
        text_append(out, "NULL, ");
}

static void emit_entry_functions(Text *out, const Entry *entry) {
    text_append(out, "{{");
    for (CallKind kind = 0; kind < CALL_COUNT; kind++) {
        const Call *call = &entry->calls[call_role(kind)];
        emit_function(out, call->function != NULL, call->symbol, "");
    }
    text_append(out, "}, ");
    emit_function(out, entry->calls[ROLE_WHOLE].function != NULL, entry->symbol, "_workspace_size");
    emit_function(out, entry_streams(entry), entry->symbol, "_stream_workspace_size");
    emit_function(out, entry_streams(entry), entry->symbol, "_state_size");
    text_append(out, "}, ");
}

static void emit_functions(Text *out, const Artifact *artifact) {
    const Interface *interface = artifact->loops->interface;
    const Model *model = artifact->model;
    text_append(out, "static const ModelFunctions functions = {");
    emit_function(out, true, interface->prefix, "_status_text");
    emit_function(out, true, interface->prefix, "_prepare");
    emit_function(out, artifact->weights != NULL, interface->prefix, "_embedded_weights");
    text_format(out, "%s_WEIGHTS_SIZE, %s_PREPARE_WORKSPACE_SIZE, (const EntryFunctions[]){",
                interface->macro_prefix, interface->macro_prefix);
    for (int i = 0; i < model->entry_count; i++)
        emit_entry_functions(out, interface_find_entry(interface, model->entries[i].name));
    const char *device = artifact->loops->platform.device;
    if (device)
        text_format(out, "}, \"%s\", sluice_device_open};\n\n", device);
    else
        text_append(out, "}, NULL, NULL};\n\n");
}

static void emit_model(Text *out, const char *name, const Model *model) {
    text_format(out, "static const Model %s = {%d, %d, ", name, model->entry_count,
                model->parameter_count);
    EMIT_LIST(out, ModelEntry, model->entries, model->entry_count, emit_entry);
    EMIT_LIST(out, ModelParameter, model->parameters, model->parameter_count, emit_parameter);
    emit_integer(out, model->setting_count);
    EMIT_LIST(out, ModelSetting, model->settings, model->setting_count, emit_setting);
    emit_integer(out, model->claim_count);
    EMIT_LIST(out, ModelClaim, model->claims, model->claim_count, emit_claim);
    text_append(out, "};\n\n");
}

static void emit_strings(Text *out, Strings strings) {
    text_append(out, "{(const char *[]){");
    EACH (i, strings)
        emit_string(out, &strings.items[i]);
    text_format(out, "NULL}, %d, 0}", strings.count);
}

static void emit_trainable(Text *out, const Trainable *trainable) {
    emit_model(out, "weights", trainable->weights);
    text_append(out, "static const Trainable trainable = {&description, &weights, ");
    emit_string(out, &trainable->fingerprint);
    emit_strings(out, trainable->dimensions);
    text_append(out, "};\n\n");
}

static void emit_decoding(Text *out, const Config *decoding) {
    const char *name = decoding->path ? path_name(decoding->path) : NULL;
    text_append(out, "{.path = ");
    emit_string(out, &name);
    text_append(out, ".settings = {(MetadataEntry[]){");
    EACH (i, decoding->settings) {
        text_append(out, "{");
        emit_string(out, &decoding->settings.items[i].key);
        emit_string(out, &decoding->settings.items[i].value);
        text_append(out, "}, ");
    }
    text_format(out, "{NULL, NULL}}, %d, 0}}", decoding->settings.count);
}

static void emit_lexicon(Text *out, const Lexicon *lexicon) {
    const Source *tokenizer = &lexicon->tokenizer;
    const char *name = tokenizer->path ? path_name(tokenizer->path) : NULL;
    text_append(out, "{{");
    emit_string(out, &name);
    emit_string(out, &tokenizer->text);
    text_format(out, "%zu, false}, {(int64_t[]){", tokenizer->length);
    EACH (i, lexicon->ends)
        emit_integer(out, lexicon->ends.items[i]);
    text_format(out, "0}, %d, 0}, ", lexicon->ends.count);
    emit_decoding(out, &lexicon->decoding);
    text_append(out, "}");
}

static void emit_executable(Text *out, const Artifact *artifact) {
    text_append(out, "static const Executable executable = {&description, &functions, ");
    emit_integer(out, artifact->appends_weights ? artifact->loops->interface->packed_size : 0);
    emit_lexicon(out, &artifact->lexicon);
    text_append(out, ", ");
    emit_strings(out, artifact->defaulted_inputs);
    text_append(out, "};\n\n");
}

/* An executable that holds its weights packed needn't hold them again as they came. */
static Model without_stored(Arena *arena, Model model) {
    ModelParameter *parameters = NEW_ARRAY(arena, ModelParameter, model.parameter_count);
    for (int i = 0; i < model.parameter_count; i++) {
        parameters[i] = model.parameters[i];
        parameters[i].stored = NULL;
    }
    model.parameters = parameters;
    return model;
}

void emit_main(Text *out, const Artifact *artifact, const char *header_name, bool uses_mpi) {
    bool is_trainer = artifact->trainable.weights != NULL;
    text_format(out, "#include \"%s\"\n#include \"runtime/%s.h\"\n#include <math.h>\n\n",
                header_name, is_trainer ? "train/trainer_main" : "run/executable");
    Model model = *artifact->model;
    if (artifact->weights || artifact->appends_weights) model = without_stored(out->arena, model);
    emit_model(out, "description", &model);
    emit_functions(out, artifact);
    if (is_trainer)
        emit_trainable(out, &artifact->trainable);
    else
        emit_executable(out, artifact);
    const char *start = !is_trainer ? "executable_main(&executable"
                        : uses_mpi  ? "mpi_trainer_main(&trainable, &functions"
                                    : "trainer_main(&trainable, &functions";
    text_append(out, "int main(int argc, char **argv) {\n");
    if (artifact->loops->platform.has_blas) /* so that the pool's threads share the products */
        text_append(out,
                    "    void openblas_set_num_threads(int);\n    openblas_set_num_threads(1);\n");
    text_format(out, "    return %s, argc, argv);\n}\n", start);
}
