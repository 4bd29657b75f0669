#include "runtime/run/bounds.h"

#include "runtime/core/interface.h"

#include <string.h>

/* The dimension that the result counts, or -1. */
static int counted_dimension(const ModelEntry *entry, int position) {
    const ModelTensor *result = &entry->results[position];
    const char *name = after_prefix(result->name, COUNT_PREFIX);
    return name && !result->rank && result->type == ELEMENT_I64 ? entry_find_dimension(entry, name)
                                                                : -1;
}

int entry_own_results(const ModelEntry *entry) {
    int count = entry->result_count;
    while (count > 1 && counted_dimension(entry, count - 1) >= 0)
        count--;
    return count;
}

int entry_count_of(const ModelEntry *entry, int dimension) {
    for (int i = entry_own_results(entry); i < entry->result_count; i++)
        if (counted_dimension(entry, i) == dimension) return i;
    return -1;
}

static int64_t count_in(const HostTensor *result) {
    return *(const int64_t *)result->data;
}

static bool grow_bounds(const ModelEntry *entry, const HostTensor *results, int64_t *dimensions) {
    bool has_grown = false;
    for (int i = entry_own_results(entry); i < entry->result_count; i++) {
        int64_t *bound = &dimensions[counted_dimension(entry, i)];
        if (count_in(&results[i]) <= *bound) continue;
        *bound = count_in(&results[i]);
        has_grown = true;
    }
    return has_grown;
}

/* Keeps the first `length` positions along the axis. */
static void trim_axis(HostTensor *tensor, int axis, int64_t length) {
    size_t runs = 1, position = (size_t)element_bytes(tensor->type);
    for (int i = 0; i < tensor->rank; i++)
        if (i != axis) *(i < axis ? &runs : &position) *= (size_t)tensor->shape[i];
    char *data = (char *)tensor->data;
    size_t kept = position * (size_t)length, all = position * (size_t)tensor->shape[axis];
    for (size_t run = 1; kept && run < runs; run++)
        memmove(data + run * kept, data + run * all, kept);
    tensor->shape[axis] = length;
}

bool fit_results_to_counts(const ModelEntry *entry, int64_t *dimensions, HostTensor *results) {
    if (grow_bounds(entry, results, dimensions)) return false;
    int own = entry_own_results(entry);
    for (int i = own; i < entry->result_count; i++)
        dimensions[counted_dimension(entry, i)] = count_in(&results[i]);
    for (int i = 0; own < entry->result_count && i < own; i++) {
        HostTensor exact = model_tensor_at(&entry->results[i], dimensions);
        for (int axis = 0; axis < exact.rank; axis++)
            if (exact.shape[axis] < results[i].shape[axis])
                trim_axis(&results[i], axis, exact.shape[axis] > 0 ? exact.shape[axis] : 0);
    }
    return true;
}
