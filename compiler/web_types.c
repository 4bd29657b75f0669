/* Spells a model's entries and parameters as TypeScript types. Every name is a quoted property. */
#include "codegen/c/spelling.h"
#include "compiler/web_source.h"
#include "runtime/run/bounds.h"

static const char *array_of(Element element) {
    static const char *const arrays[TENSOR_ELEMENT_COUNT] = {
        [ELEMENT_F32] = "Float32", [ELEMENT_F64] = "Float64", [ELEMENT_F16] = "Uint16",
        [ELEMENT_BF16] = "Uint16", [ELEMENT_BOOL] = "Uint8",  [ELEMENT_U8] = "Uint8",
        [ELEMENT_I8] = "Int8",     [ELEMENT_I16] = "Int16",   [ELEMENT_I32] = "Int32",
        [ELEMENT_I64] = "BigInt64"};
    return arrays[element];
}

static void emit_property(Text *out, int indent, const ModelTensor *tensor, bool is_input) {
    text_format(out, "%*s/** %s */ ", indent, "", spell_comment(out->arena, tensor->type_text));
    emit_json_string(out, tensor->name);
    text_format(out, "%s: %s<%sArray>;\n", is_input && model_tensor_is_key(tensor) ? "?" : "",
                is_input ? "Input" : "Tensor", array_of(tensor->type));
}

/* Without `positions`, it takes the first `count` of the entry's arguments or results. */
static void emit_tensors(Text *out, const char *field, const ModelEntry *entry, bool are_inputs,
                         const int *positions, int count) {
    const ModelTensor *tensors = are_inputs ? entry->arguments : entry->results;
    text_format(out, "    %s: {%s", field, count ? "\n" : "");
    for (int i = 0; i < count; i++)
        emit_property(out, 6, &tensors[positions ? positions[i] : i], are_inputs);
    text_append(out, count ? "    };\n" : "};\n");
}

static void emit_entry(Text *out, const ModelEntry *entry) {
    const ModelCall *reset = &entry->calls[CALL_RESET], *push = &entry->calls[CALL_PUSH],
                    *query = &entry->calls[CALL_QUERY];
    text_append(out, "  ");
    emit_json_string(out, entry->name);
    text_format(out, ": %s<{\n    dims: { ", entry->streamed < 0 ? "Entry" : "StreamingEntry");
    for (int i = 0; i < entry->dimension_count; i++) {
        emit_json_string(out, entry->dimensions[i].name);
        text_append(out, "?: number; ");
    }
    text_append(out, "};\n");
    emit_tensors(out, "inputs", entry, true, NULL, entry->argument_count);
    emit_tensors(out, "results", entry, false, NULL, entry_own_results(entry));
    emit_tensors(out, "resetInputs", entry, true, reset->inputs, reset->input_count);
    emit_tensors(out, "pushInputs", entry, true, push->inputs, push->input_count);
    emit_tensors(out, "pushResults", entry, false, push->outputs, push->output_count);
    emit_tensors(out, "queryInputs", entry, true, query->inputs, query->input_count);
    emit_tensors(out, "queryResults", entry, false, query->outputs, query->output_count);
    text_append(out, "  }>;\n");
}

void emit_web_types(Text *out, const Artifact *artifact) {
    const Model *model = artifact->model;
    text_append(out, artifact->weights ? "export type Weights = never;\n"
                                       : "export interface Weights {\n");
    for (int i = 0; !artifact->weights && i < model->parameter_count; i++)
        emit_property(out, 2, &model->parameters[i].tensor, true);
    text_format(out, "%s\nexport interface Entries {\n", artifact->weights ? "" : "}\n");
    for (int i = 0; i < model->entry_count; i++)
        emit_entry(out, &model->entries[i]);
    text_append(out, "}\n\nexport type Model = { entries: Entries }");
    const ModelEntry *usual = model_choose_entry(model, NULL, &(Error){.arena = out->arena});
    if (usual) {
        text_append(out, " & Entries[");
        emit_json_string(out, usual->name);
        text_append(out, "]");
    }
    text_append(out, ";\n");
}
