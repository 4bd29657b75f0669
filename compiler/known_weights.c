#include "compiler/known_weights.h"

#include "compiler/arrays.h"
#include "compiler/describe.h"

static bool read_weights(const void *context, const Module *module, const Map *wanted,
                         Array *arrays) {
    Arena *arena = module->arena;
    Parameters parameters = {0};
    EACH (i, module->parameters)
        if (map_get_pointer(wanted, module->parameters.items[i]))
            PUSH(arena, parameters, module->parameters.items[i]);
    Model model = {0};
    describe_calls(&model, module, parameters);
    TensorStore store = {.arena = arena};
    Error ignored = {.arena = arena};
    const void **tensors = bind_weights(&store, &model, context, NULL, &ignored);
    bool ok = tensors != NULL;
    for (int i = 0, next = 0; ok && i < module->parameters.count; i++) {
        if (!map_get_pointer(wanted, module->parameters.items[i])) continue;
        HostTensor stored = model_tensor_at(&model.parameters[next].tensor, NULL), wide;
        stored.data = tensors[next++];
        ok = tensor_convert(&store, &stored, module->parameters.items[i]->type.element, &wide,
                            &ignored) &&
             array_from_tensor(&arrays[i], &wide, &ignored);
    }
    store_release(&store);
    return ok;
}

void offer_weights(const WeightSources *sources, PassOptions *passes, Arena *arena) {
    EACH (i, sources->files)
        if (!tensor_file_is_on_disk(arena, assignment_split(arena, sources->files.items[i]).value))
            return;
    passes->read_weights = sources->files.count || sources->in_memory ? read_weights : NULL;
    passes->weights_context = sources;
}
