/* Emits the steps of the kernel IR in order: calls of kernels, inside loops and branches. */
#include "passes/lower/lowering.h"
#include "passes/math/formula.h"

LoopOp *load_control(const Body *body, const Step *step) {
    if (step->kind == STEP_LOOP) return emit_load(body->emitter, &step->storage, &(Index){0});
    return emit_element(body->emitter, op_operand(step->op, 0), &(Index){0});
}

static void emit_bind(const Body *body, const Step *step) {
    Emitter *emitter = body->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Op *op = step->op;
    LoopOp *count = body->executor->read_control(body, step);
    count = loop_binary(builder, LOOP_MIN, count, emit_size(emitter, op->attributes.length));
    bind_variable(emitter, op->attributes.start,
                  loop_binary(builder, LOOP_MAX, count, loop_i64(builder, 0)));
}

void emit_table(Emitter *emitter, const Step *step) {
    const Type *type = &op_result(step->op)->type;
    if (step->op->kind == OP_SIZE)
        emit_store(emitter, &step->storage, &(Index){0},
                   emit_size(emitter, step->op->attributes.start));
    for (int64_t i = 0; i < op_data_count(step->op); i++) {
        Index index = index_unflatten(size_constant(emitter->sizes, i), &type->shape);
        emit_store(emitter, &step->storage, &index,
                   loop_constant(&emitter->builder, loop_type(machine_of(type->element)),
                                 step->op->attributes.data[i]));
    }
}

void bind_trip(Emitter *emitter, const Step *loop, LoopOp *trip) {
    bind_variable(emitter, loop->counter, trip);
    if (loop->op->kind != OP_TILE) return;
    const Attributes *tile = &loop->op->attributes;
    const Size *part =
        tile->reverse ? size_subtract(size_offset(loop->trips, -1), loop->counter) : loop->counter;
    bind_variable(emitter, tile->start, emit_size(emitter, size_multiply(part, tile->piece)));
}

void emit_loop(const Body *body, const Step *step, bool is_stepwise) {
    Emitter *emitter = body->emitter;
    bool is_tile = step->op->kind == OP_TILE;
    LoopOp *loop = loop_for(&emitter->builder, is_tile ? "piece" : "step",
                            loop_i64(&emitter->builder, 0), emit_size(emitter, step->trips), 1);
    bind_trip(emitter, step, loop->counter);
    emit_steps(body, step->bodies[0],
               is_stepwise || (!is_tile && step->op->attributes.form != LOOP_FORM_PARALLEL));
    loop_close(&emitter->builder);
}

static void emit_while(const Body *body, const Step *step) {
    Emitter *emitter = body->emitter;
    LoopBuilder *builder = &emitter->builder;
    LoopOp *zero = loop_i64(builder, 0), *taken = loop_variable(builder, zero, "taken");
    LoopOp *counter = loop_for(builder, "step", zero, emit_size(emitter, step->trips), 1)->counter;
    bind_variable(emitter, step->counter, counter);
    LoopOp *goes_on = body->executor->read_control(body, step);
    loop_break_if(builder, with_constant(builder, LOOP_XOR, goes_on, 1));
    emit_steps(body, step->bodies[0], true);
    loop_assign(builder, taken, loop_binary(builder, LOOP_ADD, counter, loop_i64(builder, 1)));
    loop_close(builder);
    bind_variable(emitter, step->taken, loop_read(builder, taken));
}

static void emit_branch(const Body *body, const Step *step, bool is_stepwise) {
    loop_if(&body->emitter->builder, body->executor->read_control(body, step));
    emit_steps(body, step->bodies[0], is_stepwise);
    loop_else(&body->emitter->builder);
    emit_steps(body, step->bodies[1], is_stepwise);
    loop_close(&body->emitter->builder);
}

void emit_steps(const Body *body, Steps steps, bool is_stepwise) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if (step->kind == STEP_BIND)
            emit_bind(body, step);
        else if (step->kind == STEP_IF)
            emit_branch(body, step, is_stepwise);
        else if (step->kind == STEP_LOOP && step->op->kind == OP_WHILE)
            emit_while(body, step);
        else
            body->executor->run(body, step, is_stepwise);
    }
}
