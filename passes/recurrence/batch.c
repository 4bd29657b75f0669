#include "passes/recurrence/batch.h"

#include "ir/tensor/uses.h"

/* No contraction has this many labels, so this one is free for the batch axis. */
enum { BATCH_LABEL = 2 * MAX_RANK };

bool can_batch(const Op *op) {
    EACH (i, op->operands)
        if (value_rank(op_operand(op, i)) == MAX_RANK) return false;
    bool has_tables = op->kind == OP_FOURIER && op->operands.count > 1;
    return !op_is_control(op) && !has_tables && value_rank(op_result(op)) < MAX_RANK;
}

void batch_set(Batcher *batcher, const Value *old, Value *batch) {
    if (!batch->name) batch->name = old->name;
    map_set_pointer(batcher->rewriter->builder->module->arena, &batcher->batches, old, batch);
}

Value *batch_of(Batcher *batcher, Value *old) {
    Value *batch = map_get_pointer(&batcher->batches, old);
    if (batch) return batch;
    return build_repeat(batcher->rewriter->builder, rewritten(batcher->rewriter, old), 0,
                        batcher->length);
}

/* Returns a list of `first`, unless it is negative, followed by each item plus `shift`. */
static Axes prepend(int first, const Axes *axes, int shift) {
    Axes longer = {0};
    if (first >= 0) axes_push(&longer, first);
    EACH (i, *axes)
        axes_push(&longer, axes->items[i] + shift);
    return longer;
}

/* An operand that all instances share isn't repeated, so many small products become one large
 * one. */
static Value *batch_contract(Batcher *batcher, const Op *op) {
    Value *operands[2];
    Axes labels[] = {op->attributes.left, op->attributes.right};
    for (int side = 0; side < 2; side++) {
        Value *old = op_operand(op, side);
        bool varies = set_has(&batcher->batches, old);
        operands[side] = varies ? batch_of(batcher, old) : rewritten(batcher->rewriter, old);
        if (varies) labels[side] = prepend(BATCH_LABEL, &labels[side], 0);
    }
    return build_contract(batcher->rewriter->builder, operands[0], labels[0], operands[1],
                          labels[1], prepend(BATCH_LABEL, &op->attributes.axes, 0));
}

static Value *batch_lookup(Batcher *batcher, const Op *op) {
    Builder *builder = batcher->rewriter->builder;
    Value *rows = build_gather(builder, rewritten(batcher->rewriter, op_operand(op, 0)),
                               batch_of(batcher, op_operand(op, 1)), op->attributes.axis, 0);
    return build_move_axis(builder, rows, op->attributes.axis, 0);
}

static Value *build_batched(Batcher *batcher, const Op *op) {
    Builder *builder = batcher->rewriter->builder;
    if (op->kind == OP_CONTRACT) return batch_contract(batcher, op);
    if (op->kind == OP_GATHER && !op->attributes.count &&
        !set_has(&batcher->batches, op_operand(op, 0)))
        return batch_lookup(batcher, op);
    Op shifted = *op;
    unsigned attributes = op_info(op->kind)->attributes;
    if (attributes & HAS_AXIS) shifted.attributes.axis++;
    if (attributes & HAS_COUNT) shifted.attributes.count++;
    if (attributes & HAS_AXES)
        shifted.attributes.axes = prepend(
            op->kind == OP_REDUCE || op->kind == OP_THRESHOLD ? -1 : 0, &op->attributes.axes, 1);
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(builder->module->arena, operands, batch_of(batcher, op_operand(op, i)));
    return build_like(builder, &shifted, operands,
                      shape_insert(op_result(op)->type.shape, 0, batcher->length));
}

void batch_for_each_step(Batcher *batcher, const Op *op) {
    Builder *builder = batcher->rewriter->builder;
    Span outer = builder->span;
    builder->span = op->span;
    batch_set(batcher, op_result(op), build_batched(batcher, op));
    builder->span = outer;
}

void batch_op(Batcher *batcher, const Op *op) {
    if (set_has_any(&batcher->batches, op->operands))
        batch_for_each_step(batcher, op);
    else
        rewrite_op(batcher->rewriter, op);
}

Values batch_block(Batcher *batcher, const Block *block, Values arguments) {
    EACH (i, arguments)
        batch_set(batcher, block->arguments.items[i], arguments.items[i]);
    EACH (i, block->ops)
        batch_op(batcher, block->ops.items[i]);
    Values results = {0};
    EACH (i, block->results)
        PUSH(batcher->rewriter->builder->module->arena, results,
             batch_of(batcher, block->results.items[i]));
    return results;
}
