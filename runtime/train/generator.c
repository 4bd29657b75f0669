/* Calls `sample`, and copies what it makes into the batch. */
#include "runtime/train/generator.h"

#include <string.h>

/* The loss may leave sizes open that the generator settles, as in i64[B, T] for i64[B, 2 * N]. */
static void infer_dimensions(Batch *batch, const ModelTensor *argument, const HostTensor *made) {
    for (int axis = 1; axis < argument->rank && axis < made->rank; axis++) {
        const Formula *size = &argument->shape[axis];
        if (size->kind == FORMULA_DIMENSION && batch->dimensions[size->value] == UNKNOWN_SIZE)
            batch->dimensions[size->value] = made->shape[axis];
    }
}

static bool find_results(Generator *generator, const Batch *batch, const ModelEntry *entry,
                         Error *error) {
    generator->results = NEW_ARRAY(error->arena, int, batch->columns.count);
    EACH (i, batch->columns) {
        const char *name = batch->columns.items[i].argument->name;
        generator->results[i] = model_tensor_find(entry->results, entry->result_count, name);
        if (generator->results[i] < 0)
            return fail_as(error, FAULT_INPUT, "the loss takes `%s`, but `%s` gives %s", name,
                           entry->name,
                           model_tensor_names(error->arena, entry->results, entry->result_count));
    }
    return true;
}

static int64_t *choose_dimensions(const Batch *batch, const ModelEntry *entry,
                                  const ModelTensor *first, Strings assignments, Error *error) {
    int64_t *dimensions = parse_dimensions(entry, assignments, error);
    if (!dimensions) return NULL;
    bool is_free = first->rank && first->shape[0].kind == FORMULA_DIMENSION;
    int counted = is_free ? (int)first->shape[0].value : -1;
    for (int i = 0; i < entry->dimension_count; i++) {
        if (i == counted || dimensions[i] != UNKNOWN_SIZE) continue;
        fail_as(error, FAULT_USAGE, "training needs --dim %s=SIZE", entry->dimensions[i].name);
        return NULL;
    }
    if (is_free) dimensions[counted] = 1;
    if (entry_check_dimensions(entry, dimensions, -1, &(Error){.arena = error->arena}))
        return dimensions;
    int whole = batch_dimension(batch->entry);
    if (is_free && whole >= 0) dimensions[counted] = batch->dimensions[whole];
    return entry_check_dimensions(entry, dimensions, -1, error) ? dimensions : NULL;
}

static bool check_result(Generator *generator, const Batch *batch, const ModelTensor *argument,
                         const HostTensor *made, Error *error) {
    HostTensor wanted = model_tensor_at(argument, batch->dimensions);
    if (!generator->per_call) generator->per_call = made->shape[0];
    bool fits = made->type == wanted.type && made->rank == wanted.rank &&
                made->shape[0] == generator->per_call && generator->per_call > 0;
    for (int axis = 1; fits && axis < wanted.rank; axis++)
        fits = made->shape[axis] == wanted.shape[axis];
    return fits || fail_as(error, FAULT_INPUT, "`sample` gives `%s` as %s%s, but the loss takes %s",
                           argument->name, element_name(made->type),
                           tensor_shape_text(error->arena, made), argument->type_text);
}

static HostTensor made_for(const Generator *generator, const ModelEntry *entry, int column) {
    return model_tensor_at(&entry->results[generator->results[column]], generator->dimensions);
}

bool generator_reshape(Generator *generator, const Batch *batch, TensorStore *store, Error *error) {
    if (!call_reshape(&generator->call, store, error)) return false;
    EACH (i, batch->columns) {
        HostTensor made = made_for(generator, generator->call.job.entry, i);
        if (!check_result(generator, batch, batch->columns.items[i].argument, &made, error))
            return false;
    }
    return true;
}

bool generator_create(Generator *generator, Batch *batch, Machine *machine, const ModelEntry *entry,
                      Strings assignments, Error *error) {
    if (!find_results(generator, batch, entry, error)) return false;
    generator->dimensions =
        choose_dimensions(batch, entry, &entry->results[generator->results[0]], assignments, error);
    if (!generator->dimensions) return false;
    EACH (i, batch->columns) {
        HostTensor made = made_for(generator, entry, i);
        infer_dimensions(batch, batch->columns.items[i].argument, &made);
    }
    return batch_allocate(batch, machine->store, error) &&
           call_bind(&generator->call, machine, entry, generator->dimensions, NULL, error) &&
           generator_reshape(generator, batch, machine->store, error);
}

bool generator_fill(Generator *generator, const Batch *batch, Machine *machine, int64_t seed,
                    Purpose purpose, int64_t first, int64_t count, Error *error) {
    for (int64_t row = 0; row < count; row++) {
        int64_t number = first + row, within = number % generator->per_call;
        if (!row || !within) {
            machine->key = order_key(seed, purpose, number - within);
            if (!call_run(&generator->call, machine, error)) return false;
        }
        EACH (i, batch->columns) {
            const Column *column = &batch->columns.items[i];
            const char *made = generator->call.results[generator->results[i]];
            memcpy((char *)column->data + (size_t)row * column->row_size,
                   made + (size_t)within * column->row_size, column->row_size);
        }
        batch_set_number(batch, row, number);
    }
    return true;
}
