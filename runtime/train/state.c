/* Allocates, initialises and shares the parameters and the optimiser's state. */
#include "runtime/train/state.h"

#include <math.h>
#include <string.h>

void variable_advance(Variable *variable) {
    void *old = variable->now;
    variable->now = variable->next;
    variable->next = old;
}

static bool add_variable(State *state, TensorStore *store, const ModelTensor *declared,
                         const char *argument, Error *error) {
    Variable *variable = NEW(store->arena, Variable);
    HostTensor tensor = variable->tensor = model_tensor_at(declared, NULL);
    variable->now = tensor_allocate(store, &tensor, error);
    if (!variable->now) return false;
    tensor_byte_size(&tensor, &variable->size);
    memset(variable->now, 0, variable->size);
    PUSH(store->arena, state->variables, variable);
    map_set_string(store->arena, &state->by_argument, argument, variable);
    return true;
}

bool state_create(State *state, TensorStore *store, const Model *weights, const ModelEntry *update,
                  Error *error) {
    *state = (State){.position.best_loss = INFINITY, .parameter_count = weights->parameter_count};
    for (int i = 0; i < weights->parameter_count; i++) {
        const ModelTensor *tensor = &weights->parameters[i].tensor;
        const char *argument = string_format(store->arena, "parameter.%s", tensor->name);
        if (!add_variable(state, store, tensor, argument, error)) return false;
    }
    for (int i = 0; i < update->argument_count; i++) {
        const ModelTensor *tensor = &update->arguments[i];
        if (after_prefix(tensor->name, OPTIMIZER_PREFIX) &&
            !add_variable(state, store, tensor, tensor->name, error))
            return false;
        Variable *variable = map_get_string(&state->by_argument, tensor->name);
        if (variable) variable->is_updated = true;
    }
    return true;
}

bool state_initialise(State *state, const Model *weights, const WeightSources *sources,
                      Error *error) {
    TensorStore scratch = {.arena = error->arena};
    const char *note = NULL;
    const void **tensors = bind_weights(&scratch, weights, sources, &note, error);
    for (int i = 0; tensors && i < state->parameter_count; i++)
        memcpy(state->variables.items[i]->now, tensors[i], state->variables.items[i]->size);
    print_note(note);
    store_release(&scratch);
    return tensors != NULL;
}

void state_share(State *state, const Team *team) {
    team->broadcast(&state->position, sizeof state->position);
    EACH (i, state->variables)
        team->broadcast(state->variables.items[i]->now, state->variables.items[i]->size);
}

/* Only f32 is trained. Any other float is a buffer, which may be infinite. */
/* Ranks merge a buffer that the loss replaces, and so need it on the host at every step. */
bool state_keep(State *state, const sluice_device *device, Error *error) {
    state->device = device;
    EACH (i, state->variables) {
        const Variable *variable = state->variables.items[i];
        if (variable->next && !variable->is_updated) continue;
        if (!keep_on_device(device, variable->now, variable->size, error) ||
            (variable->next && !keep_on_device(device, variable->next, variable->size, error)))
            return false;
    }
    return true;
}

bool state_fetch(const State *state, Error *error) {
    EACH (i, state->variables)
        if (!fetch_from_device(state->device, state->variables.items[i]->now, error)) return false;
    return true;
}

static bool is_broken(const Variable *variable) {
    Element type = variable->tensor.type;
    int64_t count = element_is_float(type) ? tensor_element_count(&variable->tensor) : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = type == ELEMENT_F32 ? ((const float *)variable->now)[i]
                                           : scalar_load(type, variable->now, i).real;
        if (variable->is_updated ? !isfinite(value) : isnan(value)) return true;
    }
    return false;
}

const Variable *state_find_broken(const State *state) {
    EACH (i, state->variables)
        if (is_broken(state->variables.items[i])) return state->variables.items[i];
    return NULL;
}
