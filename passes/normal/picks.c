/* picks: keeps a lookup of one element in each row, and its gradient, from storing whole rows.
 *
 *     y = gather (x - m[r]), at[r]             ->      y = (gather x, at[r]) - m[r]
 *     d = scatter zeros[r, n], at[r], u[r]     ->      d = where(at[r] == n, u[r], 0)
 *
 * Cross-entropy has both. A gather's table and a scatter's result must be in memory, while the
 * forms on the right fuse with the work around them. */
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/passes.h"

/* This bounds a search, and only limits compile time. */
enum { DEEPEST_TABLE = 6 };

static bool is_pick(const Op *op) {
    int last = value_rank(op_operand(op, 0)) - 1;
    return last > 0 && op->attributes.axis == last && op->attributes.count == last &&
           value_rank(op_operand(op, 1)) == last &&
           value_extent(op_operand(op, 0), last)->range.least > 0;
}

/* Going beneath a value that others read gains only if its operands are kept for others too. */
static bool gains_beneath(const Uses *uses, const Value *value) {
    if (users_of(uses, value).count == 1) return true;
    EACH (i, value->op->operands) {
        const Value *operand = op_operand(value->op, i);
        if (!value_defined_by(operand, OP_BROADCAST) && users_of(uses, operand).count == 1)
            return false;
    }
    return true;
}

static Value *build_picked(Rewriter *rewriter, Value *table, Value *indices, int depth) {
    Builder *builder = rewriter->builder;
    int last = value_rank(table) - 1;
    const Op *op = table->op;
    if (value_defined_by(table, OP_BROADCAST) && axes_find(&op->attributes.axes, last) < 0)
        return build_broadcast(builder, rewritten(rewriter, op_operand(op, 0)), indices->type.shape,
                               op->attributes.axes);
    if (!depth || !value_defined_by(table, OP_ELEMENTWISE) ||
        !gains_beneath(rewriter->context, table))
        return build_gather(builder, rewritten(rewriter, table), indices, last, last);
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(builder->module->arena, operands,
             build_picked(rewriter, op_operand(op, i), indices, depth - 1));
    return build_like(builder, op, operands, indices->type.shape);
}

static Value *build_placed(Builder *builder, Value *zeros, Value *indices, Value *updates) {
    int last = value_rank(indices);
    const Size *extent = value_extent(zeros, last);
    Value *end = build_broadcast_to(builder, build_size(builder, size_offset(extent, -1)),
                                    indices->type.shape);
    indices =
        build_with_number(builder, SCALAR_MAX, build_convert(builder, indices, ELEMENT_I64), 0);
    indices = build_repeat(builder, build_binary(builder, SCALAR_MIN, indices, end), last, extent);
    Value *positions = build_iota(builder, size_constant(extent->owner, 0), extent);
    Value *is_picked = build_binary(builder, SCALAR_EQUAL, indices,
                                    build_broadcast_to(builder, positions, zeros->type.shape));
    return build_select(builder, is_picked, build_repeat(builder, updates, last, extent), zeros);
}

static bool pick_op(Rewriter *rewriter, const Op *op) {
    if ((op->kind != OP_GATHER && op->kind != OP_SCATTER) || !is_pick(op)) return false;
    Values operands = rewritten_all(rewriter, op->operands);
    Value *result = NULL;
    if (op->kind == OP_GATHER)
        result = build_picked(rewriter, op_operand(op, 0), operands.items[1], DEEPEST_TABLE);
    else if (op->attributes.scalar == SCALAR_ADD && value_is_number(operands.items[0], 0))
        result = build_placed(rewriter->builder, operands.items[0], operands.items[1],
                              operands.items[2]);
    if (result) rewrite_set(rewriter, op_result(op), result);
    return result != NULL;
}

void fuse_picks(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Uses uses = uses_find(module->arena, function->body);
    rewrite_function(module, function, pick_op, &uses);
}
