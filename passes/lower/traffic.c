/* Counts the bytes that a step moves. */
#include "passes/lower/lowering.h"

static bool ends_with_counter(const Shape *summed, const Size *counter) {
    return summed->rank && summed->extents[summed->rank - 1]->range.most - 1 == counter->range.most;
}

/* The terms of the sum whose innermost counter this is, which is known by its range. */
static const Size *count_terms(const Kernel *kernel, const Size *counter) {
    EACH (i, kernel->ops) {
        Shape summed = summed_shape(kernel->ops.items[i]);
        const Op *nested = nested_product(kernel->ops.items[i], NULL, NULL);
        Shape words = nested ? summed_shape(nested) : (Shape){0};
        if (ends_with_counter(&words, counter))
            return size_multiply(shape_count(counter->owner, &summed),
                                 shape_count(counter->owner, &words));
        if (ends_with_counter(&summed, counter)) return shape_count(counter->owner, &summed);
    }
    return size_constant(counter->owner, 1);
}

/* An element counts once, however many points of the domain use it. */
static const Size *count_elements(const Kernel *kernel, const Reference *reference) {
    const Size *address = reference->address, *count = size_constant(address->owner, 1);
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        if (size_is_variable(kernel->point.at[axis]) &&
            size_mentions(address, kernel->point.at[axis]))
            count = size_multiply(count, kernel->domain.extents[axis]);
    const Size *term = reference->summed;
    if (term && size_is_variable(term) && size_mentions(address, term))
        count = size_multiply(count, count_terms(kernel, term));
    return size_min(count, reference->buffer->count);
}

/* A sweep's carries, and the outputs that merge with what is there, are both read and written. */
static bool is_updated(const Kernel *kernel, const Reference *reference) {
    EACH (i, kernel->outputs)
        if (kernel->outputs.items[i].storage.buffer == reference->buffer)
            return reference->is_write && output_merges(&kernel->outputs.items[i]);
    return kernel_writes(kernel, reference->buffer);
}

const Size *kernel_bytes(Sizes *sizes, const Kernel *kernel, bool with_writes) {
    const Size *bytes = size_constant(sizes, 0);
    Map seen = {0};
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        const void *key[] = {reference->buffer, reference->address,
                             reference->is_write ? kernel : NULL};
        if (map_get(&seen, key, sizeof key) || (reference->is_write && !with_writes)) continue;
        map_set(sizes->arena, &seen, key, sizeof key, reference);
        int passes = is_updated(kernel, reference) ? 2 : 1;
        bytes = size_add(
            bytes, size_scale(count_elements(kernel, reference),
                              (int64_t)passes * element_bytes(buffer_storage(reference->buffer))));
    }
    return bytes;
}

/* A scatter reads each update, and reads and writes the element that it goes to. */
const Size *step_bytes(Sizes *sizes, const Step *step) {
    if (step->kernel) return kernel_bytes(sizes, step->kernel, true);
    if (step->kind != STEP_SCATTER) return size_constant(sizes, 0);
    return size_scale(shape_count(sizes, &op_operand(step->op, 2)->type.shape),
                      INT64_C(3) * element_bytes(buffer_storage(step->storage.buffer)));
}
