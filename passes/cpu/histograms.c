/* histograms: adds single numbers into a short table by comparing their indices with every
 * position.
 *
 *     y = scatter base[r, n], at[r, j], u[r, j]    ->    y = base + sum(where(at[r, j] == n,
 *                                                                              u[r, j], 0), j)
 *
 * A scatter makes one update at a time, and each waits for the last one at its position. The sum
 * takes whole vectors, and the attention pass can tile it, as in the gradient of relative
 * positions. */
#include "ir/target/cost.h"
#include "ir/tensor/rewrite.h"
#include "passes/passes.h"

/* An update that waits for the one before costs about as much as this many simple instructions. */
enum { SERIAL_UPDATE = 24 };

/* Each update must have an index of its own. Comparisons that several shared would be stored. */
static bool suits_a_sum(const Target *target, const Op *op) {
    if (op->kind != OP_SCATTER || op->attributes.scalar != SCALAR_ADD) return false;
    const Value *table = op_result(op), *updates = op_operand(op, 2);
    const Size *extent = value_extent(table, op->attributes.axis);
    if (table->type.element != ELEMENT_F32 || op->attributes.axis != value_rank(table) - 1 ||
        !size_is_constant(extent) || !size_value(extent) || value_rank(updates) == MAX_RANK ||
        value_rank(updates) == op->attributes.axis || op->attributes.count != op->attributes.axis)
        return false;
    double positions = (double)size_value(extent);
    return cost_of_elementwise(target, SCALAR_EQUAL, positions) +
               cost_of_elementwise(target, SCALAR_SELECT, positions) +
               cost_of_elementwise(target, SCALAR_ADD, positions) <
           SERIAL_UPDATE;
}

/* Whether each update goes to each position, along one more axis than the updates have. */
static Value *build_matches(Builder *builder, Value *indices, Shape shape) {
    int last = shape.rank - 1;
    const Size *extent = shape.extents[last];
    indices = build_with_number(builder, SCALAR_MAX, indices, 0);
    indices = build_with_number(builder, SCALAR_MIN, indices, (double)size_value(extent) - 1);
    Value *positions = build_iota(builder, size_constant(extent->owner, 0), extent);
    return build_binary(builder, SCALAR_EQUAL,
                        build_broadcast(builder, build_convert(builder, indices, ELEMENT_I32),
                                        shape, axes_range(0, last)),
                        build_broadcast(builder, build_convert(builder, positions, ELEMENT_I32),
                                        shape, axes_range(last, 1)));
}

static bool sum_op(Rewriter *rewriter, const Op *op) {
    if (!suits_a_sum(rewriter->context, op) || element_is_narrow(op_operand(op, 1)->type.element))
        return false;
    Builder *builder = rewriter->builder;
    Values operands = rewritten_all(rewriter, op->operands);
    int axis = op->attributes.axis, rank = value_rank(operands.items[2]);
    Value *updates =
        build_repeat(builder, operands.items[2], rank, value_extent(op_result(op), axis));
    Value *terms =
        build_select(builder, build_matches(builder, operands.items[1], updates->type.shape),
                     updates, build_number(builder, updates, 0));
    Value *sums = build_reduce(builder, SCALAR_ADD, terms, axes_range(axis, rank - axis));
    rewrite_set(rewriter, op_result(op),
                build_binary(builder, SCALAR_ADD, operands.items[0], sums));
    return true;
}

void sum_histograms(Module *module, Function *function, const PassOptions *options) {
    Target target = *platform_lead(&options->platform);
    if (target.lanes > 1) rewrite_function(module, function, sum_op, &target);
}
