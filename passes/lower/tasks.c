/* The tasks of a nest of parallel loops, each of which has scratch of its own. */
#include "passes/lower/lowering.h"

void locate_private(Emitter *emitter, const Step *step, const Size *task) {
    const Buffer *area = step->scratch.buffer;
    const Size *address = size_multiply(task, step->scratch.strides[0]);
    LoopOp *start = NULL;
    EACH (i, emitter->kernels->buffers) {
        const Buffer *buffer = emitter->kernels->buffers.items[i];
        if (buffer->area != area || !buffer->offset) continue;
        if (!start) {
            start = pointer_for(emitter, area, &address);
            start = loop_advance(&emitter->builder, start, emit_size(emitter, address));
        }
        LoopOp *pointer = loop_offset(&emitter->builder, start, emit_size(emitter, buffer->offset),
                                      loop_pointer_type(machine_storing(buffer->element), false));
        map_set_pointer(emitter->builder.arena, &emitter->pointers, buffer,
                        name_pointer(emitter->sizes->arena, pointer, buffer));
    }
}

/* Binds the counters of the nest to one of its steps, and returns the innermost body. */
static Steps enter_nest(Emitter *emitter, const Step *loop, const Size *instance) {
    const Step *inner = parallel_loop_within(loop);
    const Size *below = inner ? parallel_steps(inner) : size_constant(emitter->sizes, 1);
    bind_trip(emitter, loop, emit_size(emitter, size_floordiv(instance, below)));
    return inner ? enter_nest(emitter, inner, size_modulo(instance, below)) : loop->bodies[0];
}

static const Size *first_step_of(const Step *loop, const Size *task) {
    return size_floordiv(size_multiply(task, parallel_steps(loop)), loop->tasks);
}

void emit_tasks(const Body *body, const Step *loop, const Size *first, const Size *end,
                bool is_stepwise) {
    Emitter *emitter = body->emitter;
    locate_private(emitter, loop, first);
    Counter instance =
        count_from(emitter, "instance", first_step_of(loop, first), first_step_of(loop, end), 1);
    emit_steps(body, enter_nest(emitter, loop, instance.value), is_stepwise);
    count_end(emitter, instance);
}
