/* Arithmetic on the block of gradients. Each tensor is padded with zeros to whole cache lines, and
 * the loops go by lines, which compilers vectorise at -O2. */
#include "runtime/train/gradients.h"

#include <string.h>

enum { LINE = HOST_ALIGNMENT / sizeof(float) };

static size_t padded_count(const Variable *variable) {
    return (variable->size + HOST_ALIGNMENT - 1) / HOST_ALIGNMENT * LINE;
}

static float *allocate_zeros(TensorStore *store, size_t count, Error *error) {
    float *values = store_allocate(store, count * sizeof *values, error);
    return values ? memset(values, 0, count * sizeof *values) : NULL;
}

bool gradients_create(Gradients *gradients, TensorStore *store, const ModelEntry *entry,
                      bool accumulates, Error *error) {
    *gradients = (Gradients){0};
    for (int i = 0; i < entry->result_count; i++) {
        if (!after_prefix(entry->results[i].name, "grad.")) continue;
        Variable *variable = NEW(store->arena, Variable);
        variable->tensor = model_tensor_at(&entry->results[i], NULL);
        tensor_byte_size(&variable->tensor, &variable->size);
        gradients->count += padded_count(variable);
        PUSH(store->arena, gradients->variables, variable);
        map_set_string(store->arena, &gradients->by_name, variable->tensor.name, variable);
    }
    gradients->latest = gradients->total = allocate_zeros(store, gradients->count, error);
    if (accumulates) gradients->total = allocate_zeros(store, gradients->count, error);
    if (!gradients->latest || !gradients->total) return false;
    size_t offset = 0;
    EACH (i, gradients->variables) {
        Variable *variable = gradients->variables.items[i];
        variable->next = gradients->latest + offset;
        variable->now = gradients->total + offset;
        offset += padded_count(variable);
    }
    return true;
}

static void add_line(float *restrict total, const float *restrict latest) {
    for (int i = 0; i < LINE; i++)
        total[i] += latest[i];
}

void gradients_add(Gradients *gradients, bool is_first) {
    if (gradients->total == gradients->latest) return;
    if (is_first) memcpy(gradients->total, gradients->latest, gradients->count * sizeof(float));
    for (size_t start = 0; !is_first && start < gradients->count; start += LINE)
        add_line(gradients->total + start, gradients->latest + start);
}

void gradients_average(Gradients *gradients, const Team *team, int64_t batches) {
    if (batches * team->size == 1) return;
    team->sum_floats(gradients->total, gradients->count);
    float scale = 1 / (float)(batches * team->size), *end = gradients->total + gradients->count;
    for (float *line = gradients->total; line < end; line += LINE)
        for (int i = 0; i < LINE; i++)
            line[i] *= scale;
}

/* Zero times a finite number is zero, and times any other it is NaN. */
static bool is_finite(const float *values, size_t count) {
    float sums[LINE] = {0};
    for (const float *line = values; line < values + count; line += LINE)
        for (int i = 0; i < LINE; i++)
            sums[i] += line[i] * 0;
    for (int i = 0; i < LINE; i++)
        if (sums[i] != 0) return false;
    return true;
}

const Variable *gradients_find_broken(const Gradients *gradients) {
    EACH (i, gradients->variables) {
        const Variable *variable = gradients->variables.items[i];
        if (!is_finite(variable->now, padded_count(variable))) return variable;
    }
    return NULL;
}
