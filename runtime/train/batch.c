/* Sizes and allocates the arguments that hold a batch. */
#include "runtime/train/batch.h"

#include "runtime/train/state.h"
#include "support/integer.h"

enum { DEFAULT_BATCH_SIZE = 32 };

static bool is_example_numbers(const ModelTensor *argument) {
    return string_equal(argument->name, "example") && argument->type == ELEMENT_I64 &&
           argument->rank == 1;
}

bool is_data_argument(const ModelTensor *argument) {
    const char *name = argument->name;
    bool is_counter =
        argument->rank == 0 && argument->type == ELEMENT_I64 &&
        (string_equal(name, "key") || string_equal(name, "step") || string_equal(name, "steps"));
    return !is_counter && !is_example_numbers(argument) && !after_prefix(name, "parameter.");
}

int batch_dimension(const ModelEntry *entry) {
    for (int i = 0; i < entry->argument_count; i++) {
        const ModelTensor *argument = &entry->arguments[i];
        if (is_data_argument(argument) && argument->rank)
            return argument->shape[0].kind == FORMULA_DIMENSION ? (int)argument->shape[0].value
                                                                : -1;
    }
    return -1;
}

bool batch_describe(Batch *batch, const ModelEntry *entry, Strings assignments, Error *error) {
    *batch = (Batch){.entry = entry, .dimensions = parse_dimensions(entry, assignments, error)};
    if (!batch->dimensions) return false;
    for (int i = 0; i < entry->argument_count; i++) {
        const ModelTensor *argument = &entry->arguments[i];
        if (is_example_numbers(argument)) batch->numbers.argument = argument;
        if (!is_data_argument(argument)) continue;
        if (!argument->rank)
            return fail_as(error, FAULT_INPUT,
                           "the loss's argument `%s` has no batch axis; make it a `const`",
                           argument->name);
        PUSH(error->arena, batch->columns, (Column){.argument = argument});
    }
    int counted = batch_dimension(entry);
    if (counted >= 0 && batch->dimensions[counted] == UNKNOWN_SIZE)
        batch->dimensions[counted] = smaller(DEFAULT_BATCH_SIZE, entry->dimensions[counted].most);
    return true;
}

static bool allocate_column(Batch *batch, Column *column, TensorStore *store, Error *error) {
    const ModelTensor *argument = column->argument;
    HostTensor tensor = model_tensor_at(argument, batch->dimensions);
    if (!tensor_element_count(&tensor))
        return fail_as(error, FAULT_INPUT, "`%s` (%s) would be empty, with the shape %s",
                       argument->name, argument->type_text,
                       tensor_shape_text(error->arena, &tensor));
    if (batch->size && tensor.shape[0] != batch->size)
        return fail_as(error, FAULT_INPUT,
                       "`%s` (%s) and `%s` (%s) differ in their first axis, which is the batch",
                       batch->columns.items[0].argument->name,
                       batch->columns.items[0].argument->type_text, argument->name,
                       argument->type_text);
    batch->size = tensor.shape[0];
    column->row_size =
        (size_t)(tensor_element_count(&tensor) / batch->size) * element_bytes(tensor.type);
    if (column->row_size <= column->row_capacity) return true;
    column->row_capacity = column->row_size;
    column->data = tensor_allocate(store, &tensor, error);
    return column->data != NULL;
}

bool batch_allocate(Batch *batch, TensorStore *store, Error *error) {
    const ModelEntry *entry = batch->entry;
    for (int i = 0; i < entry->dimension_count; i++)
        if (batch->dimensions[i] == UNKNOWN_SIZE)
            return fail_as(error, FAULT_USAGE, "training needs --dim %s=SIZE",
                           entry->dimensions[i].name);
    if (!entry_check_dimensions(entry, batch->dimensions, -1, error)) return false;
    EACH (i, batch->columns)
        if (!allocate_column(batch, &batch->columns.items[i], store, error)) return false;
    if (batch->numbers.argument && !allocate_column(batch, &batch->numbers, store, error))
        return false;
    if (!batch->size) batch->size = 1; /* The loss takes no data, or makes its own from the key. */
    return true;
}

bool batch_reshape(Batch *batch, TensorStore *store, Error *error) {
    int counted = batch_dimension(batch->entry);
    if (counted >= 0) batch->dimensions[counted] = batch->size;
    return batch_allocate(batch, store, error);
}

static bool only_counts_examples(const Batch *batch, int counted) {
    EACH (i, batch->columns) {
        const ModelTensor *argument = batch->columns.items[i].argument;
        if (argument->shape[0].kind != FORMULA_DIMENSION || argument->shape[0].value != counted)
            return false;
        for (int axis = 1; axis < argument->rank; axis++)
            if (formula_mentions(&argument->shape[axis], counted)) return false;
    }
    return counted >= 0;
}

bool batch_resize(Batch *batch, int64_t count) {
    int counted = batch_dimension(batch->entry);
    if (!only_counts_examples(batch, counted)) return count == batch->size;
    batch->dimensions[counted] = count;
    Arena scratch = {0};
    bool fits =
        entry_check_dimensions(batch->entry, batch->dimensions, -1, &(Error){.arena = &scratch});
    arena_release(&scratch);
    if (!fits) batch->dimensions[counted] = batch->size;
    return fits;
}

Column *batch_find(Batch *batch, const char *name) {
    EACH (i, batch->columns)
        if (string_equal(batch->columns.items[i].argument->name, name))
            return &batch->columns.items[i];
    return batch->numbers.argument && string_equal(name, "example") ? &batch->numbers : NULL;
}

void batch_set_number(const Batch *batch, int64_t row, int64_t number) {
    if (batch->numbers.data) ((int64_t *)batch->numbers.data)[row] = number;
}
