/* Binds and runs the entries of compiler/training.h. */
#include "runtime/train/call.h"

static void **fixed_place(Arena *arena, void *address) {
    return arena_copy(arena, &address, sizeof address);
}

static void **input_place(Machine *machine, Batch *batch, const char *name) {
    Arena *arena = machine->store->arena;
    Variable *variable = map_get_string(&machine->state.by_argument, name);
    if (!variable) variable = map_get_string(&machine->gradients.by_name, name);
    if (variable) return &variable->now;
    Column *column = batch ? batch_find(batch, name) : NULL;
    if (column) return &column->data;
    if (string_equal(name, "key")) return fixed_place(arena, &machine->key);
    if (string_equal(name, "step")) return fixed_place(arena, &machine->state.position.step);
    return string_equal(name, "steps") ? fixed_place(arena, &machine->steps) : NULL;
}

static void **output_place(BoundCall *call, Machine *machine, int result, Error *error) {
    Arena *arena = machine->store->arena;
    HostTensor tensor = model_tensor_at(&call->job.entry->results[result], call->job.dimensions);
    Variable *gradient = map_get_string(&machine->gradients.by_name, tensor.name);
    if (gradient) return &gradient->next;
    const char *replaced = after_prefix(tensor.name, "next.");
    Variable *variable = replaced ? map_get_string(&machine->state.by_argument, replaced) : NULL;
    if (variable) {
        PUSH(arena, call->replaced, variable);
        if (!variable->next) variable->next = store_allocate(machine->store, variable->size, error);
        return variable->next ? &variable->next : NULL;
    }
    void *data = call->results[result] = tensor_allocate(machine->store, &tensor, error);
    call->capacities[result] = tensor_element_count(&tensor);
    if (tensor.rank == 0 && tensor.type == ELEMENT_F32)
        PUSH(arena, call->metrics, (Metric){tensor.name, data});
    return data ? &call->results[result] : NULL;
}

bool call_bind(BoundCall *call, Machine *machine, const ModelEntry *entry,
               const int64_t *dimensions, Batch *batch, Error *error) {
    Arena *arena = machine->store->arena;
    const ModelCall *whole = &entry->calls[CALL_WHOLE];
    int count = whole->input_count + whole->output_count;
    *call = (BoundCall){.job = {.store = machine->store,
                                .entry = entry,
                                .dimensions = dimensions,
                                .workspace = &machine->workspace},
                        .places = NEW_ARRAY(arena, void **, count),
                        .tensors = NEW_ARRAY(arena, void *, count),
                        .results = NEW_ARRAY(arena, void *, entry->result_count),
                        .capacities = NEW_ARRAY(arena, int64_t, entry->result_count)};
    void ***place = call->places;
    for (int i = 0; i < whole->input_count; i++, place++) {
        const char *name = entry->arguments[whole->inputs[i]].name;
        *place = input_place(machine, batch, name);
        if (!*place)
            return fail_as(error, FAULT_INPUT, "training has nothing to give `%s` as `%s`",
                           entry->name, name);
    }
    for (int i = 0; i < whole->output_count; i++, place++) {
        *place = output_place(call, machine, whole->outputs[i], error);
        if (!*place) return false;
    }
    return true;
}

bool call_reshape(BoundCall *call, TensorStore *store, Error *error) {
    const ModelEntry *entry = call->job.entry;
    for (int i = 0; i < entry->result_count; i++) {
        HostTensor tensor = model_tensor_at(&entry->results[i], call->job.dimensions);
        if (!call->results[i] || tensor_element_count(&tensor) <= call->capacities[i]) continue;
        call->capacities[i] = tensor_element_count(&tensor);
        call->results[i] = tensor_allocate(store, &tensor, error);
        if (!call->results[i]) return false;
    }
    return true;
}

bool call_run(BoundCall *call, Machine *machine, Error *error) {
    const Engine *engine = machine->engine;
    const ModelCall *whole = &call->job.entry->calls[CALL_WHOLE];
    for (int i = 0; i < whole->input_count + whole->output_count; i++)
        call->tensors[i] = *call->places[i];
    int64_t written = 0;
    if (!engine->begin(engine->self, &call->job, call->job.dimensions, error) ||
        !engine->call(engine->self, CALL_WHOLE, call->job.dimensions, call->tensors, &written,
                      error))
        return false;
    EACH (i, call->replaced)
        variable_advance(call->replaced.items[i]);
    return true;
}
