/* pack: lays out a product's operand in the order that the register tile reads it.
 *
 *     y = contract x[m, k], W[n, k]      ->      P = store W as [n / 16, k, n % 16]
 *                                                y = contract x[m, k], (a view of P as [n, k])
 *
 * The result's last axis runs along the vector lanes. The operand that has it is cut into panels of
 * a cache line's columns, so that the sum over k reads consecutive lines. The layout is ordinary
 * IR: a weight's packing moves into the prepare function, and the lowering only sees views. */
#include "ir/target/cost.h"
#include "ir/tensor/index.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/matrix_product.h"
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"
#include "passes/weights/panels.h"
#include "support/integer.h"

/* These are tuned break-even points. A narrower result is computed as dot products, with the lanes
 * along the sum if that fills them, and fewer rows don't repay packing an operand at run time. */
enum { FEWEST_COLUMNS = 4, FEWEST_ROWS_TO_REPAY = 8 };

typedef struct Packer {
    WeightValues weights;
    const Platform *platform;
} Packer;

/* Orders the operand's axes: those that the result keeps, then the summed ones as the other operand
 * has them, and last `column`, unless it is negative. */
static Value *in_reading_order(Builder *builder, Value *operand, Axes both[2], int side,
                               const Axes *result, int column) {
    const Axes labels = both[side], *other = &both[!side];
    Axes order = {0};
    EACH (axis, labels)
        if (axis != column && axes_find(result, labels.items[axis]) >= 0) axes_push(&order, axis);
    EACH (axis, *other)
        if (axes_find(result, other->items[axis]) < 0)
            axes_push(&order, axes_find(&labels, other->items[axis]));
    if (column >= 0) axes_push(&order, column);
    EACH (axis, order)
        both[side].items[axis] = labels.items[order.items[axis]];
    return build_transpose(builder, operand, order);
}

/* How many times the product reads each element of the operand with these labels. */
static double reuse(const Op *op, const Axes *labels) {
    double count = 1;
    EACH (axis, op->attributes.axes)
        if (axes_find(labels, op->attributes.axes.items[axis]) < 0)
            count *= size_typical(value_extent(op_result(op), axis));
    return count;
}

/* Returns a panel's width. A weight of a narrower type has more columns in a cache line. One that
 * fits the first cache is a single panel, if padding to whole lines would take more room there. */
static int panel_for(const Packer *packer, const Value *operand, const Size *columns) {
    const Target *target = platform_lead(packer->platform);
    Element stored = is_weight(&packer->weights, operand) && value_is_float(operand)
                         ? precision_of(&packer->weights, operand)
                         : ELEMENT_F32;
    int panel = packer->platform->panel * LANE_BYTES / element_bytes(stored);
    if (stored != ELEMENT_F32 || !shape_is_static(&operand->type.shape) ||
        typical_elements(&operand->type.shape) * LANE_BYTES > target->near_bytes)
        return panel;
    int whole = (int)round_up(size_value(columns), target->lanes);
    return whole < round_up(whole, panel) ? whole : panel;
}

static bool suits_dot_products(const Packer *packer, const Op *op, const Size *columns) {
    Shape summed = summed_shape(op);
    bool fills_lanes =
        size_typical(summed.extents[summed.rank - 1]) >= platform_lead(packer->platform)->lanes;
    return size_typical(columns) < (fills_lanes ? FEWEST_COLUMNS : 2);
}

/* A weight of narrow integers is packed before it is widened. */
static Value *operand_to_pack(const Packer *packer, Value *operand) {
    bool widens = !value_is_float(operand) && value_computed_by(operand, SCALAR_CONVERT) &&
                  is_weight(&packer->weights, operand) &&
                  element_is_narrow(op_operand(operand->op, 0)->type.element);
    return widens ? op_operand(operand->op, 0) : operand;
}

static Value *pack_operand(Rewriter *rewriter, const Op *op, int side, Axes both[2]) {
    const Packer *packer = rewriter->context;
    Builder *builder = rewriter->builder;
    const Axes *result = &op->attributes.axes;
    Value *old = operand_to_pack(packer, op_operand(op, side)), *operand = rewritten(rewriter, old);
    int column = axes_find(&both[side], LAST(*result)), summed = summed_shape(op).rank;
    bool is_shared = axes_find(&both[!side], LAST(*result)) >= 0;
    if (column < 0 || value_rank(operand) == MAX_RANK ||
        suits_dot_products(packer, op, value_extent(operand, column))) {
        /* A dot product reads a filter's taps and channels in the order of its signal. */
        return summed > 1 && is_weight(&packer->weights, old)
                   ? build_store(builder,
                                 in_reading_order(builder, operand, both, side, result, -1))
                   : operand;
    }
    bool repays = !is_shared && reuse(op, &both[side]) >= FEWEST_ROWS_TO_REPAY &&
                  !is_consecutive(operand, column);
    if (!is_weight(&packer->weights, old) && !repays) return operand;
    operand = in_reading_order(builder, operand, both, side, result, column);
    /* When both operands run along the lanes, as in a convolution by channel, nothing is reused. */
    return is_shared ? build_store(builder, operand)
                     : store_in_panels(builder, operand, value_rank(operand) - 1 - summed,
                                       panel_for(packer, old, value_extent(old, column)));
}

/* Returns the result's axis that goes along the lanes. That is its last, unless both operands end
 * in another of its axes, along which they are already contiguous. */
static int lane_axis(const Op *op) {
    const Attributes *labels = &op->attributes;
    int shared = LAST(labels->left) == LAST(labels->right)
                     ? axes_find(&labels->axes, LAST(labels->left))
                     : -1;
    return shared >= 0 ? shared : labels->axes.count - 1;
}

static bool pack_op(Rewriter *rewriter, const Op *op) {
    const Packer *packer = rewriter->context;
    if (packer->platform->has_blas && is_library_product(op)) return false;
    /* A sum that skips rows needs each row to be contiguous, so its operand isn't packed. */
    if (op->attributes.skips_zeros) return false;
    /* An integer product comes with its weights and their scales in panels. */
    if (nested_product(op, NULL, NULL)) return false;
    if (op->kind != OP_CONTRACT || !op->attributes.axes.count || !summed_shape(op).rank ||
        op->attributes.packing || op_result(op)->type.element == ELEMENT_I64)
        return false;
    Op turned = *op;
    Axes labels[] = {op->attributes.left, op->attributes.right};
    int axis = lane_axis(op), last = op->attributes.axes.count - 1;
    turned.attributes.axes.items[axis] = op->attributes.axes.items[last];
    turned.attributes.axes.items[last] = op->attributes.axes.items[axis];
    Element element = op_result(op)->type.element;
    Value *left =
        build_convert(rewriter->builder, pack_operand(rewriter, &turned, 0, labels), element);
    Value *right =
        build_convert(rewriter->builder, pack_operand(rewriter, &turned, 1, labels), element);
    Value *product = build_contract(rewriter->builder, left, labels[0], right, labels[1],
                                    turned.attributes.axes);
    Axes back = axes_range(0, last + 1);
    back.items[axis] = (signed char)last;
    back.items[last] = (signed char)axis;
    rewrite_set(rewriter, op_result(op), build_transpose(rewriter->builder, product, back));
    return true;
}

/* A product that reads each element once has nothing to keep in a register tile. As a reduction it
 * can share a kernel with the other sums along its rows. */
static bool reduce_dot_products(Rewriter *rewriter, const Op *op) {
    const Attributes *labels = &op->attributes;
    if (op->kind != OP_CONTRACT || labels->skips_zeros || labels->packing ||
        nested_product(op, NULL, NULL) || !axes_equal(&labels->left, &labels->right))
        return false;
    Axes summed = {0}, kept = {0}, order = {0};
    EACH (axis, labels->left) {
        int label = labels->left.items[axis];
        if (axes_find(&labels->axes, label) < 0)
            axes_push(&summed, axis);
        else
            axes_push(&kept, label);
    }
    EACH (axis, labels->axes)
        axes_push(&order, axes_find(&kept, labels->axes.items[axis]));
    Builder *builder = rewriter->builder;
    Values factors = rewritten_all(rewriter, op->operands);
    Value *terms = build_binary(builder, SCALAR_MULTIPLY, factors.items[0], factors.items[1]);
    rewrite_set(rewriter, op_result(op),
                build_transpose(builder, build_reduce(builder, SCALAR_ADD, terms, summed), order));
    return true;
}

/* The extents of the result's last axes, as many as belong to this operand alone. */
static Shape own_columns(const Op *op, int side) {
    const Axes *labels = &op->attributes.axes;
    Shape columns = {0};
    for (int axis = labels->count - 1; axis >= 0; axis--) {
        const Size *extent = value_extent(op_result(op), axis);
        if (axes_find(operand_labels(op, !side), labels->items[axis]) >= 0 ||
            !size_is_constant(extent))
            break;
        columns = shape_insert(columns, 0, extent);
    }
    return columns;
}

static bool wastes_lanes(const Packer *packer, const Shape *columns) {
    int64_t lanes = platform_lead(packer->platform)->lanes;
    double last = size_typical(columns->extents[columns->rank - 1]),
           all = typical_elements(columns);
    return is_clear_gain(all / last * (double)round_up((int64_t)last, lanes),
                         (double)round_up((int64_t)all, lanes));
}

/* A weight's own axes at the end of the result become one, if the last leaves lanes empty. */
static bool merge_columns(Rewriter *rewriter, const Op *op) {
    const Packer *packer = rewriter->context;
    Builder *builder = rewriter->builder;
    if (op->kind != OP_CONTRACT || !op->attributes.axes.count || op->attributes.skips_zeros ||
        op->attributes.packing || nested_product(op, NULL, NULL) || !summed_shape(op).rank)
        return false;
    Axes labels[] = {op->attributes.left, op->attributes.right}, result = op->attributes.axes;
    int side = axes_find(&labels[1], LAST(result)) >= 0;
    Shape columns = own_columns(op, side);
    if (!is_weight(&packer->weights, op_operand(op, side)) || columns.rank < 2 ||
        !wastes_lanes(packer, &columns))
        return false;
    Values factors = rewritten_all(rewriter, op->operands);
    Value *weight = factors.items[side];
    int last = value_rank(weight) - 1;
    for (int axis = result.count - columns.rank; axis < result.count; axis++) {
        int own = axes_find(&labels[side], result.items[axis]);
        weight = build_move_axis(builder, weight, own, last);
        labels[side] = axes_remove(labels[side], own);
        axes_push(&labels[side], result.items[axis]);
    }
    Shape merged = weight->type.shape;
    result.count -= columns.rank - 1;
    labels[side].count = merged.rank -= columns.rank - 1;
    merged.extents[merged.rank - 1] = shape_count(&builder->module->sizes, &columns);
    factors.items[side] = build_reshape(builder, weight, merged);
    Value *product =
        build_contract(builder, factors.items[0], labels[0], factors.items[1], labels[1], result);
    rewrite_set(rewriter, op_result(op),
                build_reshape(builder, build_store(builder, product), op_result(op)->type.shape));
    return true;
}

void pack(Module *module, Function *function, const PassOptions *options) {
    rewrite_function(module, function, reduce_dot_products, NULL);
    Packer packer = {weights_and_tables(module->arena, function->body, true), &options->platform};
    rewrite_function(module, function, merge_columns, &packer);
    packer.weights = weights_and_tables(module->arena, function->body, true);
    rewrite_function(module, function, pack_op, &packer);
    lift_step_weights(module, function);
}
