/* Spells a model's entries and parameters as JSON. */
#include "compiler/web_source.h"
#include "runtime/run/bounds.h"

#include <inttypes.h>

void emit_json_string(Text *out, const char *string) {
    text_append(out, "\"");
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte < ' ' || byte == '"' || byte == '\\')
            text_format(out, "\\u%04x", byte);
        else
            text_append_bytes(out, string, 1);
    }
    text_append(out, "\"");
}

/* Starts an item of the list or the object that is open. */
static void separate(Text *out) {
    char last = out->data[out->length - 1];
    if (last != '[' && last != '{') text_append(out, ",");
}

static void open_item(Text *out, const char *bracket) {
    separate(out);
    text_append(out, bracket);
}

static void open_field(Text *out, const char *key, const char *bracket) {
    separate(out);
    text_format(out, "\"%s\":%s", key, bracket);
}

static void text_field(Text *out, const char *key, const char *text) {
    open_field(out, key, "");
    emit_json_string(out, text);
}

static void number_field(Text *out, const char *key, int64_t number) {
    open_field(out, key, "");
    text_format(out, "%" PRId64, number);
}

static void emit_formula(Text *out, const Formula *formula) {
    static const char *const operators[] = {[FORMULA_ADD] = "+",
                                            [FORMULA_MULTIPLY] = "*",
                                            [FORMULA_FLOORDIV] = "/",
                                            [FORMULA_MIN] = "min",
                                            [FORMULA_MAX] = "max"};
    if (formula->kind == FORMULA_CONSTANT) {
        text_format(out, "%" PRId64, formula->value);
    } else if (formula->kind == FORMULA_DIMENSION) {
        text_format(out, "[\"dim\",%" PRId64 "]", formula->value);
    } else {
        text_format(out, "[\"%s\",", operators[formula->kind]);
        emit_formula(out, formula->left);
        text_append(out, ",");
        emit_formula(out, formula->right);
        text_append(out, "]");
    }
}

/* `streamed` is a dimension, or -1. */
static void emit_tensor(Text *out, const ModelTensor *tensor, int streamed) {
    open_item(out, "{");
    text_field(out, "name", tensor->name);
    text_field(out, "type", element_name(tensor->type));
    text_field(out, "text", tensor->type_text);
    number_field(out, "axis", streamed < 0 ? -1 : model_tensor_axis(tensor, streamed));
    if (model_tensor_is_key(tensor)) number_field(out, "isKey", 1);
    open_field(out, "shape", "[");
    for (int axis = 0; axis < tensor->rank; axis++) {
        separate(out);
        emit_formula(out, &tensor->shape[axis]);
    }
    text_append(out, "]}");
}

static void emit_tensors(Text *out, const char *key, const ModelTensor *tensors, int count,
                         int streamed) {
    open_field(out, key, "[");
    for (int i = 0; i < count; i++)
        emit_tensor(out, &tensors[i], streamed);
    text_append(out, "]");
}

static void emit_positions(Text *out, const char *key, const int *positions, int count) {
    open_field(out, key, "[");
    for (int i = 0; i < count; i++)
        text_format(out, "%s%d", i ? "," : "", positions[i]);
    text_append(out, "]");
}

static void emit_calls(Text *out, const ModelEntry *entry) {
    static const char *const names[CALL_COUNT] = {"whole", "reset", "push", "flush", "query"};
    open_field(out, "calls", "{");
    for (CallKind kind = CALL_RESET; kind < CALL_COUNT; kind++) {
        const ModelCall *call = &entry->calls[kind];
        open_field(out, names[kind], "{");
        emit_positions(out, "inputs", call->inputs, call->input_count);
        emit_positions(out, "outputs", call->outputs, call->output_count);
        open_field(out, "mostWritten", "");
        emit_formula(out, &call->most_written);
        text_append(out, "}");
    }
    text_append(out, "}");
}

static void emit_dimensions(Text *out, const ModelEntry *entry) {
    open_field(out, "dims", "[");
    for (int i = 0; i < entry->dimension_count; i++) {
        open_item(out, "{");
        text_field(out, "name", entry->dimensions[i].name);
        number_field(out, "least", entry->dimensions[i].least);
        number_field(out, "most", entry->dimensions[i].most);
        number_field(out, "count", entry_count_of(entry, i));
        text_append(out, "}");
    }
    text_append(out, "]");
}

static void emit_requirements(Text *out, const ModelEntry *entry) {
    open_field(out, "requirements", "[");
    for (int i = 0; i < entry->requirement_count; i++) {
        open_item(out, "{");
        text_field(out, "text", entry->requirements[i].text);
        open_field(out, "margin", "");
        emit_formula(out, &entry->requirements[i].margin);
        text_append(out, "}");
    }
    text_append(out, "]");
}

static void emit_entry(Text *out, const Interface *interface, const ModelEntry *entry) {
    open_item(out, "{");
    text_field(out, "name", entry->name);
    text_field(out, "symbol", interface_find_entry(interface, entry->name)->symbol);
    number_field(out, "streamed", entry->streamed);
    number_field(out, "hasCapacity", entry->has_capacity);
    number_field(out, "sampleRate", entry->sample_rate);
    emit_dimensions(out, entry);
    emit_requirements(out, entry);
    emit_tensors(out, "arguments", entry->arguments, entry->argument_count, entry->streamed);
    emit_tensors(out, "results", entry->results, entry->result_count, entry->streamed);
    emit_calls(out, entry);
    text_append(out, "}");
}

static void emit_statuses(Text *out) {
    open_field(out, "statuses", "[");
    for (Status status = 0; status < STATUS_COUNT; status++) {
        separate(out);
        text_format(out, "[\"%s\",", status_name(status));
        emit_json_string(out, status_text(status));
        text_append(out, "]");
    }
    text_append(out, "]");
}

void emit_web_description(Text *out, const Artifact *artifact) {
    const Interface *interface = artifact->loops->interface;
    const Model *model = artifact->model;
    text_append(out, "{");
    text_field(out, "prefix", interface->prefix);
    number_field(out, "weightsSize", interface->packed_size + BUFFER_ALIGNMENT);
    number_field(out, "prepareWorkspaceSize", interface->prepare_workspace_size);
    emit_statuses(out);
    open_field(out, "parameters", "[");
    for (int i = 0; !artifact->weights && i < model->parameter_count; i++)
        emit_tensor(out, &model->parameters[i].tensor, -1);
    text_append(out, "]");
    open_field(out, "entries", "[");
    for (int i = 0; i < model->entry_count; i++)
        emit_entry(out, interface, &model->entries[i]);
    text_append(out, "]}");
}
