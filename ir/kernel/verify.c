/* Checks what a schedule relies on: that each kernel is well formed, that scratch memory is written
 * before it is read, and that buffers which are in use together don't share a place. */
#include "ir/kernel/kernel.h"

typedef struct Verifier {
    const KernelFunction *kernels;
    Error *error;
    Arena *scratch;
    Map written; /* the buffers that an earlier step wrote to */
} Verifier;

static bool reject(const Verifier *verifier, const char *problem, const Buffer *buffer) {
    return fail_as(verifier->error, FAULT_INTERNAL, "in the kernels of `%s`: %s%s%s",
                   verifier->kernels->function->name, problem, buffer ? ": " : "",
                   buffer ? buffer->name : "");
}

static bool check_read(const Verifier *verifier, const Buffer *buffer) {
    return !buffer || buffer->kind != BUFFER_SCRATCH || size_is(buffer->count, 0) ||
           set_has(&verifier->written, buffer) ||
           reject(verifier, "a buffer is read before it is written", buffer);
}

static bool check_write(Verifier *verifier, const Buffer *buffer) {
    if (!buffer) return true;
    set_add(verifier->scratch, &verifier->written, buffer);
    if (is_input(verifier->kernels->function, buffer))
        return reject(verifier, "an input is written to", buffer);
    return buffer->kind != BUFFER_SCRATCH || buffer->offset ||
           reject(verifier, "a buffer has no place in the workspace", buffer);
}

static bool is_axis(const Kernel *kernel, int axis) {
    return axis == NO_AXIS || (axis >= 0 && axis < kernel->domain.rank);
}

static bool check_shape(const Verifier *verifier, const Kernel *kernel) {
    if (kernel->point.rank != kernel->domain.rank || !is_axis(kernel, kernel->time_axis) ||
        !is_axis(kernel, kernel->inner_axis))
        return reject(verifier, "a kernel names an axis that its domain lacks", NULL);
    if (kernel->sweeps.count &&
        (kernel->time_axis == NO_AXIS || kernel->time_axis == kernel->inner_axis))
        return reject(verifier, "a sweep has no axis of its own to run along", NULL);
    EACH (i, kernel->outputs) {
        const Output *output = &kernel->outputs.items[i];
        if (output->index.rank != value_rank(output->value) ||
            output->storage.buffer->element != output->value->type.element)
            return reject(verifier, "an output doesn't fit its buffer", output->storage.buffer);
    }
    return true;
}

static bool check_kernel(Verifier *verifier, const Kernel *kernel) {
    if (!check_shape(verifier, kernel)) return false;
    EACH (i, kernel->references)
        if (!kernel->references.items[i].is_write &&
            !check_read(verifier, kernel->references.items[i].buffer))
            return false;
    EACH (i, kernel->references)
        if (kernel->references.items[i].is_write &&
            !check_write(verifier, kernel->references.items[i].buffer))
            return false;
    return true;
}

static bool check_steps(Verifier *verifier, Steps steps);

static bool check_step(Verifier *verifier, const Step *step) {
    if (step->kernel) return check_kernel(verifier, step->kernel);
    if (step->kind == STEP_LOOP) return check_steps(verifier, step->bodies[0]);
    if (step->kind == STEP_SCATTER && !check_read(verifier, step->storage.buffer)) return false;
    for (int i = step->kind == STEP_SCATTER; i < step->op->operands.count; i++)
        if (!check_read(verifier, buffer_beneath(verifier->kernels, op_operand(step->op, i))))
            return false;
    return check_write(verifier, step->storage.buffer) &&
           check_write(verifier, step->scratch.buffer) && check_steps(verifier, step->bodies[0]) &&
           check_steps(verifier, step->bodies[1]);
}

static bool check_steps(Verifier *verifier, Steps steps) {
    EACH (i, steps)
        if (!check_step(verifier, steps.items[i])) return false;
    return true;
}

/* Whether the first buffer starts inside the second. Symbolic places are only shared whole. */
static bool starts_within(const Buffer *buffer, const Buffer *other) {
    const Size *count = size_ceiling(other->count);
    if (!size_is_constant(buffer->offset) || !size_is_constant(other->offset) ||
        !size_is_constant(count))
        return buffer->offset == other->offset;
    int64_t distance = size_value(buffer->offset) - size_value(other->offset);
    return distance >= 0 && distance / element_bytes(other->element) < size_value(count);
}

static bool check_workspace(const Verifier *verifier) {
    VECTOR(const Buffer *) earlier = {0};
    EACH (i, verifier->kernels->buffers) {
        const Buffer *buffer = verifier->kernels->buffers.items[i];
        if (!buffer->offset || size_ceiling(buffer->count)->range.most <= 0) continue;
        EACH (j, earlier) {
            const Buffer *other = earlier.items[j];
            if (other->area == buffer->area && other->first_step <= buffer->last_step &&
                buffer->first_step <= other->last_step &&
                (starts_within(buffer, other) || starts_within(other, buffer)))
                return reject(verifier, "a buffer shares its place with one that is still in use",
                              buffer);
        }
        PUSH(verifier->scratch, earlier, buffer);
    }
    return true;
}

bool kernel_module_verify(const KernelModule *kernels, Error *error) {
    Arena scratch = {0};
    bool ok = true;
    for (int i = 0; ok && i < kernels->functions.count; i++) {
        Verifier verifier = {kernels->functions.items[i], error, .scratch = &scratch};
        ok = check_steps(&verifier, verifier.kernels->steps) && check_workspace(&verifier);
    }
    arena_release(&scratch);
    return ok;
}
