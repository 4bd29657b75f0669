#include "compiler/api/tensors.h"

#include "runtime/files/complex.h"
#include "runtime/run/bounds.h"

#include <string.h>

_Static_assert((int)SLUICE_MAX_RANK == HOST_MAX_RANK, "shapes are copied whole");
_Static_assert((int)SLUICE_UNKNOWN_SIZE == UNKNOWN_SIZE, "dimensions are copied as they are");

static const Element elements[] = {
    [SLUICE_F32] = ELEMENT_F32,   [SLUICE_I32] = ELEMENT_I32, [SLUICE_I64] = ELEMENT_I64,
    [SLUICE_BOOL] = ELEMENT_BOOL, [SLUICE_F16] = ELEMENT_F16, [SLUICE_BF16] = ELEMENT_BF16,
    [SLUICE_F64] = ELEMENT_F64,   [SLUICE_C64] = ELEMENT_F32, [SLUICE_I8] = ELEMENT_I8,
    [SLUICE_U8] = ELEMENT_U8,     [SLUICE_I16] = ELEMENT_I16};

static sluice_type export_type(Element type, bool is_complex) {
    if (is_complex) return SLUICE_C64;
    int position = 0;
    while (position + 1 < COUNT_OF(elements) && elements[position] != type)
        position++;
    return (sluice_type)position;
}

static bool convert(const sluice_tensor *given, HostTensor *tensor, size_t *size) {
    if ((unsigned)given->type >= COUNT_OF(elements) || (unsigned)given->rank > SLUICE_MAX_RANK)
        return false;
    *tensor = (HostTensor){.type = elements[given->type], .rank = given->rank, .data = given->data};
    memcpy(tensor->shape, given->shape, (size_t)given->rank * sizeof *given->shape);
    if (given->type == SLUICE_C64) tensor_declare_complex(tensor);
    return !tensor->refusal && tensor_byte_size(tensor, size);
}

size_t sluice_tensor_size(const sluice_tensor *tensor) {
    HostTensor converted;
    size_t size = 0;
    return convert(tensor, &converted, &size) ? size : SIZE_MAX;
}

bool tensor_is_left_out(const sluice_tensor *given) {
    return !given->data && given->rank == 0;
}

bool tensor_import(const sluice_tensor *given, const char *name, HostTensor *tensor, Error *error) {
    size_t size = 0;
    bool is_possible = convert(given, tensor, &size);
    if (!is_possible)
        fail_as(error, FAULT_USAGE, "`%s` has an impossible type, rank or shape", name);
    tensor->name = name;
    return is_possible;
}

bool tensor_check_data(const HostTensor *tensor, Error *error) {
    if (!tensor_element_count(tensor)) return true;
    if (!tensor->data) return fail_as(error, FAULT_USAGE, "`%s` has no data", tensor->name);
    return (uintptr_t)tensor->data % element_bytes(tensor->type) == 0 ||
           fail_as(error, FAULT_USAGE, "the data of `%s` isn't aligned for %s", tensor->name,
                   tensor_element_name(tensor));
}

void tensor_export(const HostTensor *tensor, sluice_tensor *exported) {
    exported->type = export_type(tensor->type, tensor->is_complex);
    exported->rank = tensor_outer_rank(tensor);
    memcpy(exported->shape, tensor->shape, sizeof tensor->shape);
}

static const char *copy(Arena *arena, const char *string) {
    return string_copy(arena, string, strlen(string));
}

static int64_t fixed_extent(const Formula *extent, const ModelEntry *entry) {
    for (int i = 0; entry && i < entry->dimension_count; i++)
        if (formula_mentions(extent, i)) return SLUICE_UNKNOWN_SIZE;
    return formula_evaluate(extent, NULL);
}

/* `entry` is NULL for a parameter. */
static const sluice_tensor_info *export_info(Arena *arena, const ModelTensor *tensor,
                                             const ModelEntry *entry) {
    int64_t *shape = NEW_ARRAY(arena, int64_t, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] = fixed_extent(&tensor->shape[axis], entry);
    sluice_tensor_info info = {copy(arena, tensor->name),
                               copy(arena, tensor->type_text),
                               export_type(tensor->type, tensor->is_complex),
                               tensor->rank - tensor->is_complex,
                               shape,
                               entry ? model_tensor_axis(tensor, entry->streamed) : -1};
    return arena_copy(arena, &info, sizeof info);
}

static const sluice_tensor_info **export_infos(Arena *arena, const ModelTensor *tensors, int count,
                                               const ModelEntry *entry) {
    const sluice_tensor_info **infos = NEW_ARRAY(arena, const sluice_tensor_info *, count);
    for (int i = 0; i < count; i++)
        infos[i] = export_info(arena, &tensors[i], entry);
    return infos;
}

static const sluice_entry_info *export_entry(Arena *arena, const ModelEntry *entry) {
    const sluice_dimension_info **dimensions =
        NEW_ARRAY(arena, const sluice_dimension_info *, entry->dimension_count);
    for (int i = 0; i < entry->dimension_count; i++) {
        const ModelDimension *own = &entry->dimensions[i];
        sluice_dimension_info info = {copy(arena, own->name), own->least, own->most};
        dimensions[i] = arena_copy(arena, &info, sizeof info);
    }
    sluice_entry_info info = {
        .name = copy(arena, entry->name),
        .signature = entry_signature(arena, entry),
        .dimension_count = entry->dimension_count,
        .argument_count = entry->argument_count,
        .result_count = entry->result_count,
        .dimensions = dimensions,
        .arguments = export_infos(arena, entry->arguments, entry->argument_count, entry),
        .results = export_infos(arena, entry->results, entry->result_count, entry),
        .streamed_dimension = entry->streamed,
        .sample_rate = entry->sample_rate,
        .own_result_count = entry_own_results(entry)};
    return arena_copy(arena, &info, sizeof info);
}

const sluice_description *description_export(Arena *arena, const Model *model) {
    const sluice_entry_info **entries =
        NEW_ARRAY(arena, const sluice_entry_info *, model->entry_count);
    for (int i = 0; i < model->entry_count; i++)
        entries[i] = export_entry(arena, &model->entries[i]);
    const sluice_tensor_info **parameters =
        NEW_ARRAY(arena, const sluice_tensor_info *, model->parameter_count);
    for (int i = 0; i < model->parameter_count; i++)
        parameters[i] = export_info(arena, &model->parameters[i].tensor, NULL);
    sluice_description description = {model->entry_count, model->parameter_count, entries,
                                      parameters};
    return arena_copy(arena, &description, sizeof description);
}
