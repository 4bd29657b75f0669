#include "ir/loop/copy.h"

/* A copy's operands may be constants where the original's weren't. This gives the operand that
 * index arithmetic on a zero comes to, or NULL. */
static LoopOp *result_with_zero(const LoopOp *op, LoopOps operands) {
    if (op->type.machine != MACHINE_I64 || (op->kind != LOOP_ADD && op->kind != LOOP_MULTIPLY))
        return NULL;
    EACH (i, operands)
        if (loop_is_integer(operands.items[i], 0))
            return operands.items[op->kind == LOOP_ADD ? !i : i];
    return NULL;
}

static LoopOp *emit_like(LoopBuilder *builder, const LoopOp *op, LoopOps operands) {
    LoopOp *known = result_with_zero(op, operands);
    if (known) return known;
    LoopOp pattern = *op;
    pattern.operands = operands;
    pattern.uses = 0;
    return loop_emit(builder, pattern);
}

void loop_copy_is(LoopCopier *copier, const LoopOp *value, LoopOp *copy) {
    map_set_pointer(copier->builder->arena, &copier->copies, value, copy);
}

LoopOp *loop_copy_of(LoopCopier *copier, LoopOp *value) {
    if (value->kind < LOOP_ARGUMENT) return emit_like(copier->builder, value, (LoopOps){0});
    LoopOp *copy = map_get_pointer(&copier->copies, value);
    if (copy) return copy;
    copy = copier->import ? copier->import(copier, value) : value;
    loop_copy_is(copier, value, copy);
    return copy;
}

LoopOp *loop_copy_begin(LoopCopier *copier, const LoopOp *loop, LoopOp *first, LoopOp *end) {
    LoopOp *copy = loop_for(copier->builder, loop->counter->name, first, end, loop->number);
    copy->unroll = loop->unroll;
    copy->is_short = loop->is_short;
    loop_copy_is(copier, loop->counter, copy->counter);
    return copy;
}

static void copy_block(LoopCopier *copier, LoopOps block) {
    EACH (i, block)
        loop_copy(copier, block.items[i]);
}

static LoopOp *copy_loop(LoopCopier *copier, const LoopOp *loop) {
    LoopOp *first = loop_copy_of(copier, loop->operands.items[0]);
    LoopOp *copy =
        loop_copy_begin(copier, loop, first, loop_copy_of(copier, loop->operands.items[1]));
    copy_block(copier, loop->blocks[0]);
    loop_close(copier->builder);
    return copy;
}

static LoopOp *copy_branch(LoopCopier *copier, const LoopOp *branch) {
    LoopBuilder *builder = copier->builder;
    loop_if(builder, loop_copy_of(copier, branch->operands.items[0]));
    copy_block(copier, branch->blocks[0]);
    loop_else(builder);
    copy_block(copier, branch->blocks[1]);
    loop_close(builder);
    return LAST(*builder->scope->block);
}

/* The functions that are inlined here are one block that ends by returning. */
static LoopOp *inline_call(LoopBuilder *builder, const LoopFunction *function, LoopOps arguments) {
    LoopCopier callee = {.builder = builder, .inlines = true};
    EACH (i, arguments)
        loop_copy_is(&callee, function->arguments.items[i], arguments.items[i]);
    copy_block(&callee, (LoopOps){function->body.items, function->body.count - 1, 0});
    return loop_copy_of(&callee, LAST(function->body)->operands.items[0]);
}

LoopOp *loop_copy(LoopCopier *copier, const LoopOp *op) {
    if (op->kind == LOOP_FOR) return copy_loop(copier, op);
    if (op->kind == LOOP_IF) return copy_branch(copier, op);
    LoopBuilder *builder = copier->builder;
    LoopOps operands = {0};
    EACH (i, op->operands)
        PUSH(builder->arena, operands, loop_copy_of(copier, op->operands.items[i]));
    bool is_inlined = copier->inlines && op->kind == LOOP_CALL && loop_is_pure(op);
    LoopOp *copy = is_inlined ? inline_call(builder, op->function, operands)
                              : emit_like(builder, op, operands);
    if (is_inlined && !copy->name) copy->name = op->name;
    loop_copy_is(copier, op, copy);
    return copy;
}
