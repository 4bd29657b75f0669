/* A run that starts with silence, whose results are dropped. A model with biases then starts from
 * the state that silence leaves, and not from its padding, which is heard as a click. */
#include "runtime/run/request.h"

#include <string.h>

/* Of the axes from `first` up to `end`. */
static size_t count_between(const HostTensor *tensor, int first, int end) {
    size_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

/* Gives the tensor this length along an axis, with zeros added or positions dropped in front. */
static bool resize_front(TensorStore *store, HostTensor *tensor, int axis, int64_t length,
                         Error *error) {
    const char *old = tensor->data;
    size_t unit = count_between(tensor, axis + 1, tensor->rank) * element_bytes(tensor->type);
    size_t before = (size_t)tensor->shape[axis] * unit, after = (size_t)length * unit;
    size_t kept = before < after ? before : after;
    tensor->shape[axis] = length;
    char *data = tensor_allocate(store, tensor, error);
    for (size_t row = 0; data && row < count_between(tensor, 0, axis); row++) {
        memset(data + row * after, 0, after - kept);
        if (kept) memcpy(data + (row + 1) * after - kept, old + (row + 1) * before - kept, kept);
    }
    return data != NULL;
}

HostTensor *run_after_silence(const Engine *engine, const Job *job, int64_t positions,
                              Error *error) {
    Arena *arena = job->store->arena;
    const ModelEntry *entry = job->entry;
    int64_t *dimensions =
        arena_copy(arena, job->dimensions, (size_t)entry->dimension_count * sizeof(int64_t));
    HostTensor *arguments =
        arena_copy(arena, job->arguments, (size_t)entry->argument_count * sizeof(HostTensor));
    if (!entry_check_dimensions(entry, dimensions, entry->streamed, error)) return NULL;
    dimensions[entry->streamed] += positions;
    for (int i = 0; i < entry->argument_count; i++) {
        int axis = model_tensor_axis(&entry->arguments[i], entry->streamed);
        if (axis >= 0 &&
            !resize_front(job->store, &arguments[i], axis, dimensions[entry->streamed], error))
            return NULL;
    }
    Job longer = *job;
    longer.dimensions = dimensions;
    longer.arguments = arguments;
    HostTensor *results = run_job(engine, &longer, error);
    for (int i = 0; results && i < entry->result_count; i++) {
        int axis = model_tensor_axis(&entry->results[i], entry->streamed);
        if (axis >= 0 &&
            !resize_front(job->store, &results[i], axis,
                          formula_evaluate(&entry->results[i].shape[axis], job->dimensions), error))
            return NULL;
    }
    return results;
}
