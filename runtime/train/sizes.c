/* Calls `sample_sizes`, and hands its results to the entries that have such dimensions. */
#include "runtime/train/sizes.h"

#include <inttypes.h>

static bool is_given(Arena *arena, Strings given, const char *name) {
    EACH (i, given)
        if (string_equal(assignment_split(arena, given.items[i]).name, name)) return true;
    return false;
}

static bool check_drawable(const Model *model, const ModelEntry *loss, const char *name,
                           Error *error) {
    int counted = batch_dimension(loss);
    if (counted >= 0 && string_equal(loss->dimensions[counted].name, name))
        return fail_as(error, FAULT_INPUT, "`sample_sizes` can't draw `%s`, the batch's size",
                       name);
    for (int i = 0; i < model->entry_count; i++)
        if (entry_find_dimension(&model->entries[i], name) >= 0) return true;
    return fail_as(error, FAULT_INPUT,
                   "`sample_sizes` gives `%s`, but training has no such dimension", name);
}

bool sizes_create(Sizes *sizes, Machine *machine, const Model *model, const ModelEntry *loss,
                  Strings given, Error *error) {
    Arena *arena = machine->store->arena;
    *sizes = (Sizes){0};
    EACH (i, given)
        PUSH(arena, sizes->first, given.items[i]);
    const ModelEntry *entry = model_choose_entry(model, "sample_sizes", &(Error){.arena = arena});
    if (!entry) return true;
    const int64_t *dimensions = parse_dimensions(entry, given, error);
    if (!dimensions || !call_bind(&sizes->call, machine, entry, dimensions, NULL, error))
        return false;
    for (int i = 0; i < entry->result_count; i++) {
        const char *name = entry->results[i].name;
        if (is_given(arena, given, name)) continue;
        if (!check_drawable(model, loss, name, error)) return false;
        PUSH(arena, sizes->drawn, (DrawnSize){name, sizes->call.results[i]});
    }
    if (!sizes_draw(sizes, machine, 0, error)) return false;
    EACH (i, sizes->drawn) {
        const DrawnSize *drawn = &sizes->drawn.items[i];
        PUSH(arena, sizes->first, string_format(arena, "%s=%" PRId64, drawn->name, *drawn->value));
    }
    return true;
}

bool sizes_check_columns_fixed(const Sizes *sizes, const Batch *batch, Error *error) {
    EACH (i, sizes->drawn) {
        const char *name = sizes->drawn.items[i].name;
        int position = entry_find_dimension(batch->entry, name);
        for (int j = 0; position >= 0 && j < batch->columns.count; j++) {
            const ModelTensor *argument = batch->columns.items[j].argument;
            for (int axis = 0; axis < argument->rank; axis++)
                if (formula_mentions(&argument->shape[axis], position))
                    return fail_as(error, FAULT_USAGE,
                                   "`%s` (%s) comes from a file, so `%s` can't be drawn; give "
                                   "--dim %s=SIZE",
                                   argument->name, argument->type_text, name, name);
        }
    }
    return true;
}

bool sizes_draw(Sizes *sizes, Machine *machine, int64_t key, Error *error) {
    machine->key = key;
    if (!call_run(&sizes->call, machine, error)) return false;
    EACH (i, sizes->drawn) {
        const DrawnSize *drawn = &sizes->drawn.items[i];
        if (*drawn->value < 1 || *drawn->value > INT32_MAX)
            return fail_as(error, FAULT_INPUT,
                           "`sample_sizes` gave %s = %" PRId64 ", which isn't in 1..%d",
                           drawn->name, *drawn->value, INT32_MAX);
    }
    return true;
}

bool sizes_apply(const Sizes *sizes, const ModelEntry *entry, int64_t *dimensions, Error *error) {
    EACH (i, sizes->drawn) {
        const DrawnSize *drawn = &sizes->drawn.items[i];
        int position = entry_find_dimension(entry, drawn->name);
        if (position >= 0) dimensions[position] = *drawn->value;
    }
    return entry_check_dimensions(entry, dimensions, -1, error);
}
