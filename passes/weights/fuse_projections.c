/* fuse-projections: fuses the products of one input with several weights into one product.
 *
 *     z = x @ Wz                      g = x @ stack(Wz, Wc)          [.., 2, H]
 *     c = x @ Wc              ->      z, c = g[.., 0, :], g[.., 1, :]
 *
 * Projections whose weights are concatenated, as in (x @ W + b)[H : 2 * H], are split first, so
 * that they reach the same form. In that form, a channel has the same column in every projection,
 * whatever H is, so one register tile can hold all of an LSTM unit's inputs. */
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"

/* More projections than this don't fit a register tile. */
enum { MOST_PROJECTIONS = 6, PROJECTION_LABEL = 2 * MAX_RANK };

typedef struct Projections {
    Function *function;
    Uses uses;
    WeightValues weights;
    Map siblings; /* for each product, the list of those that it is fused with */
} Projections;

/* Which operand of a product is a weight that alone gives the result its last axis, or -1. */
static int weight_side(const Projections *projections, const Op *op) {
    if (op->kind != OP_CONTRACT || !op->attributes.axes.count) return -1;
    int label = LAST(op->attributes.axes);
    int side = axes_find(&op->attributes.right, label) >= 0;
    bool is_alone = !side || axes_find(&op->attributes.left, label) < 0;
    bool fits = is_alone && is_weight(&projections->weights, op_operand(op, side)) &&
                !is_fixed(&projections->weights, op_operand(op, !side));
    return fits ? side : -1;
}

/* Whether a slice of the value along `axis` can become a slice of some product's weight. */
static bool leads_to_weight(const Projections *projections, const Value *value, int axis) {
    const Op *op = value->op;
    if (!op) return false;
    if (op->kind == OP_CONTRACT)
        return axis == value_rank(value) - 1 && weight_side(projections, op) >= 0;
    if (op->kind == OP_TRANSPOSE) axis = op->attributes.axes.items[axis];
    if (op->kind != OP_TRANSPOSE && op->kind != OP_ELEMENTWISE) return false;
    EACH (i, op->operands)
        if (users_of(&projections->uses, op_operand(op, i)).count == 1 &&
            leads_to_weight(projections, op_operand(op, i), axis))
            return true;
    return false;
}

static bool is_static_slice(const Op *op, int axis) {
    return op && op->kind == OP_SLICE && op->attributes.axis == axis && op->attributes.step == 1 &&
           size_is_constant(op->attributes.start) &&
           size_is_constant(value_extent(op_result(op), axis));
}

static bool ends_before(const Op *slice, const Op *other) {
    const Size *length = value_extent(op_result(slice), slice->attributes.axis);
    return size_at_most(size_add(slice->attributes.start, length), other->attributes.start);
}

static bool is_only_cut_apart(const Projections *projections, const Value *value, int axis) {
    Users users = users_of(&projections->uses, value);
    if (users.count > MOST_PROJECTIONS) return false;
    EACH (i, users) {
        if (!is_static_slice(users.items[i], axis)) return false;
        for (int j = 0; j < i; j++)
            if (!ends_before(users.items[i], users.items[j]) &&
                !ends_before(users.items[j], users.items[i]))
                return false;
    }
    return true;
}

static Value *build_part(Rewriter *rewriter, Value *old, int axis, const Op *slice, bool may_open) {
    const Projections *projections = rewriter->context;
    Builder *builder = rewriter->builder;
    const Size *length = value_extent(op_result(slice), slice->attributes.axis);
    if (!may_open || !leads_to_weight(projections, old, axis))
        return build_slice(builder, rewritten(rewriter, old), axis, slice->attributes.start, length,
                           1);
    const Op *op = old->op;
    Values operands = rewritten_all(rewriter, op->operands);
    int side = weight_side(projections, op);
    EACH (i, operands) {
        int inner = op->kind == OP_TRANSPOSE ? op->attributes.axes.items[axis] : axis;
        if (side >= 0 && i != side) continue;
        if (side >= 0) inner = axes_find(operand_labels(op, side), LAST(op->attributes.axes));
        Value *operand = op_operand(op, i);
        operands.items[i] = build_part(rewriter, operand, inner, slice,
                                       users_of(&projections->uses, operand).count == 1);
    }
    builder->span = op->span;
    return build_like(builder, op, operands, shape_with(old->type.shape, axis, length));
}

static bool split_op(Rewriter *rewriter, const Op *op) {
    const Projections *projections = rewriter->context;
    int axis = op->attributes.axis;
    if (op->kind != OP_SLICE || !is_only_cut_apart(projections, op_operand(op, 0), axis))
        return false;
    rewrite_set(rewriter, op_result(op), build_part(rewriter, op_operand(op, 0), axis, op, true));
    return true;
}

/* The transpose that gives the second product's weight the axes of the first's. It has -1 for an
 * axis that is missing. */
static Axes weight_order(const Op *first, const Op *second, int side) {
    Axes order = {0};
    EACH (axis, *operand_labels(first, side))
        axes_push(&order, axes_find(operand_labels(second, side),
                                    operand_labels(first, side)->items[axis]));
    return order;
}

static bool are_siblings(const Projections *projections, const Op *first, const Op *second) {
    int side = weight_side(projections, first);
    Axes order = weight_order(first, second, side);
    return side == weight_side(projections, second) &&
           op_operand(first, !side) == op_operand(second, !side) &&
           type_equal(&op_result(first)->type, &op_result(second)->type) &&
           axes_equal(operand_labels(first, !side), operand_labels(second, !side)) &&
           axes_find(&order, -1) < 0 && order.count == operand_labels(second, side)->count &&
           axes_equal(&first->attributes.axes, &second->attributes.axes);
}

static void find_siblings(Arena *arena, Projections *projections, const Block *block) {
    Map latest = {0}; /* by shared input */
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_siblings(arena, projections, op->regions[region]);
        int side = weight_side(projections, op);
        if (side < 0 || value_rank(op_result(op)) == MAX_RANK ||
            value_rank(op_operand(op, side)) == MAX_RANK)
            continue;
        Users *family = map_get_pointer(&latest, op_operand(op, !side));
        if (!family || family->count == MOST_PROJECTIONS ||
            !are_siblings(projections, family->items[0], op)) {
            family = NEW(arena, Users);
            map_set_pointer(arena, &latest, op_operand(op, !side), family);
        }
        PUSH(arena, *family, op);
        map_set_pointer(arena, &projections->siblings, op, family);
    }
}

static Value *build_fused(Rewriter *rewriter, Users family) {
    Builder *builder = rewriter->builder;
    const Op *first = family.items[0];
    int side = weight_side(rewriter->context, first);
    int rank = value_rank(op_operand(first, side));
    Values weights = {0};
    EACH (i, family) {
        Value *weight = rewrite_early(rewriter, op_operand(family.items[i], side));
        weight = build_transpose(builder, weight, weight_order(first, family.items[i], side));
        PUSH(builder->module->arena, weights,
             build_repeat(builder, weight, rank, size_constant(&builder->module->sizes, 1)));
    }
    Axes labels[] = {first->attributes.left, first->attributes.right},
         result = first->attributes.axes;
    axes_push(&labels[side], PROJECTION_LABEL);
    axes_push(&result, LAST(result));
    result.items[result.count - 2] = PROJECTION_LABEL;
    return build_contract(builder, rewritten(rewriter, op_operand(first, !side)), labels[!side],
                          build_concat(builder, weights, rank), labels[side], result);
}

static bool fuse_op(Rewriter *rewriter, const Op *op) {
    const Projections *projections = rewriter->context;
    const Users *family = map_get_pointer(&projections->siblings, op);
    if (!family || family->count == 1) return false;
    if (op != family->items[0]) return true;
    Module *module = rewriter->builder->module;
    Value *fused = build_fused(rewriter, *family);
    EACH (i, *family) {
        rewrite_set(rewriter, op_result(family->items[i]),
                    build_pick(rewriter->builder, fused, value_rank(fused) - 2,
                               size_constant(&module->sizes, i)));
        module_remark(module, "fuse-projections", projections->function, family->items[i]->span,
                      "%d projections of the same input became one product", family->count);
    }
    return true;
}

static Projections find_siblings_of_all(Module *module, Function *function) {
    return (Projections){function, uses_find(module->arena, function->body),
                         .weights = weight_values_by_step(module->arena, function->body)};
}

void fuse_projections(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Projections projections = find_siblings_of_all(module, function);
    rewrite_function(module, function, split_op, &projections);
    projections = find_siblings_of_all(module, function);
    find_siblings(module->arena, &projections, function->body);
    rewrite_function(module, function, fuse_op, &projections);
}
