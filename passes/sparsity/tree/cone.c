/* Follows a product's scores, to show that those below a gate change no result.
 *
 *     u = beta * s - max(beta * s)       scores, and a summary of them
 *     t = threshold(u)                   the gate
 *     p = max(u - t, 0)                  keyed, then constant
 *     y = contract p, V                  a summary
 */
#include "passes/analysis/below.h"
#include "passes/sparsity/tree/tree.h"

typedef struct Following {
    const Survey *survey;
    Cone *cone;
    Map beyond; /* values that can't be computed before the cone, nor in it */
} Following;

Part part_of(const Cone *cone, const Value *value) {
    const Part *part = map_get_pointer(&cone->parts, value);
    return part ? *part : PART_NONE;
}

static void set_part(const Following *following, const Value *value, Part part) {
    Arena *arena = following->survey->arena;
    map_set_pointer(arena, &following->cone->parts, value, arena_copy(arena, &part, sizeof part));
}

int scores_side(const Cone *cone, const Op *op) {
    return part_of(cone, op_operand(op, 0)) != PART_SCORES;
}

static Part greatest_part(const Cone *cone, Values values) {
    Part greatest = PART_NONE;
    EACH (i, values)
        if (part_of(cone, values.items[i]) > greatest) greatest = part_of(cone, values.items[i]);
    return greatest;
}

static bool is_zero_below(const Following *following, const Value *value) {
    return part_of(following->cone, value) == PART_CONSTANT &&
           zeroed_by(&following->survey->below, value);
}

static bool keeps_order(const Following *following, const Op *op) {
    Cone *cone = following->cone;
    if (op->operands.count != 2) return false;
    int side = scores_side(cone, op);
    Value *other = op_operand(op, !side);
    if (part_of(cone, op_operand(op, side)) != PART_SCORES ||
        !repeats_along(other, last_axis(other)))
        return false;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_ADD || (scalar == SCALAR_SUBTRACT && !side)) return true;
    if ((scalar != SCALAR_MULTIPLY && (scalar != SCALAR_DIVIDE || side)) || part_of(cone, other))
        return false;
    Scalar factor;
    if (value_is_splat(other, &factor)) return factor.real > 0;
    PUSH(following->survey->arena, cone->factors, other);
    return true;
}

static Part follow_elementwise(const Following *following, const Op *op) {
    const Below *below = below_threshold(&following->survey->below, op_result(op));
    if (below && below->threshold == following->cone->gate)
        return below->is_constant ? PART_CONSTANT : PART_KEYED;
    return keeps_order(following, op) ? PART_SCORES : PART_KEYED;
}

static bool is_along_keys(const Op *op) {
    return axes_find(&op->attributes.axes, last_axis(op_operand(op, 0))) >= 0;
}

static bool is_sparse_sum(const Following *following, const Op *op, int side) {
    const Axes *own = operand_labels(op, side);
    const Axes *other = side ? &op->attributes.left : &op->attributes.right;
    if (!is_zero_below(following, op_operand(op, side)) ||
        axes_find(&op->attributes.axes, LAST(*own)) >= 0)
        return false;
    if (axes_equal(own, other)) return true;
    for (int i = 0; i < own->count - 1; i++)
        if (axes_find(other, own->items[i]) >= 0) return false;
    return part_of(following->cone, op_operand(op, !side)) <= PART_SUMMARY &&
           own->count + other->count <= MAX_RANK;
}

static Value *unreversed(const Value *value) {
    const Op *slice = value_defined_by(value, OP_SLICE);
    bool reverses = slice && slice->attributes.step == -1 &&
                    slice->attributes.axis == last_axis(value) &&
                    row_length(value) == row_length(op_operand(slice, 0));
    return reverses ? op_operand(slice, 0) : NULL;
}

static bool is_size(const Value *value, const Size *size) {
    if (size_is_constant(size)) return value_is_number(value, (double)size_value(size));
    if (value_defined_by(value, OP_BROADCAST)) value = op_operand(value->op, 0);
    return value_defined_by(value, OP_SIZE) && value->op->attributes.start == size;
}

/* The x of which this is the first k positions in falling order, which the IR has as
 * n - 1 - reverse(sort(reverse(x))). NULL if it isn't. */
static Value *ranked_by(const Op *slice) {
    const Value *order = op_operand(slice, 0);
    const Size *k = row_length(op_result(slice));
    const Op *difference = value_defined_by(order, OP_ELEMENTWISE);
    if (slice->attributes.axis != last_axis(order) || !size_is(slice->attributes.start, 0) ||
        slice->attributes.step != 1 || !size_is_constant(k) || !size_value(k) || !difference ||
        difference->attributes.scalar != SCALAR_SUBTRACT ||
        !is_size(op_operand(difference, 0), size_offset(row_length(order), -1)))
        return NULL;
    const Value *rising = unreversed(op_operand(difference, 1));
    const Op *sort = rising ? value_defined_by(rising, OP_SORT) : NULL;
    return sort && sort->attributes.axis == last_axis(order) ? unreversed(op_operand(sort, 0))
                                                             : NULL;
}

static bool becomes_gate(Cone *cone, const Op *op, Value *scores) {
    if (cone->gate || !scores || part_of(cone, scores) != PART_SCORES) return false;
    cone->gate = op;
    cone->gated = scores;
    return true;
}

static bool takes_top_values(const Cone *cone, const Op *gather) {
    const Value *indices = op_operand(gather, 1);
    if (value_defined_by(indices, OP_CHECK_INDEX)) indices = op_operand(indices->op, 0);
    return cone->gate && cone->gate->kind == OP_SLICE && indices->op == cone->gate &&
           gather->attributes.count == last_axis(indices) &&
           gather->attributes.axis == last_axis(indices);
}

static Part follow(const Following *following, const Op *op) {
    Cone *cone = following->cone;
    Part greatest = greatest_part(cone, op->operands);
    if (op_is_control(op)) return PART_NONE;
    if (greatest <= PART_SUMMARY) return PART_ROW;
    if (op->kind == OP_SLICE && becomes_gate(cone, op, ranked_by(op))) return PART_SUMMARY;
    if (greatest == PART_MIXED) return PART_MIXED;
    Value *first = op_operand(op, 0);
    bool summarises = false;
    switch (op->kind) {
    case OP_ELEMENTWISE: return follow_elementwise(following, op);
    case OP_REDUCE:
        summarises = is_along_keys(op) &&
                     ((op->attributes.scalar == SCALAR_MAX && greatest == PART_SCORES) ||
                      (op->attributes.scalar == SCALAR_ADD && is_zero_below(following, first)));
        break;
    case OP_THRESHOLD:
        summarises = is_along_keys(op) &&
                     !greatest_part(cone, values_part(op->operands, 1, op->operands.count)) &&
                     becomes_gate(cone, op, first);
        break;
    case OP_CONTRACT:
        summarises = is_sparse_sum(following, op, 0) || is_sparse_sum(following, op, 1);
        break;
    case OP_GATHER: summarises = takes_top_values(cone, op); break;
    default: break;
    }
    return summarises ? PART_SUMMARY : PART_MIXED;
}

static void grow(Following *following, const Block *block, int position) {
    Arena *arena = following->survey->arena;
    Cone *cone = following->cone;
    for (int i = position + 1; i < block->ops.count; i++) {
        const Op *op = block->ops.items[i];
        Values inputs = op_inputs(arena, op);
        bool is_beyond =
            set_has(&following->survey->cones, op) || set_has_any(&following->beyond, inputs);
        if (!is_beyond && !greatest_part(cone, inputs)) continue;
        Part part = is_beyond ? PART_NONE : follow(following, op);
        if (!part) {
            set_add_all(arena, &following->beyond, op->results);
            continue;
        }
        set_part(following, op_result(op), part);
        PUSH(arena, cone->ops, op);
    }
}

/* From the last operation to the first: leaves out what is better done outside, and lists the
 * results. Only a summary, or a constant with some exceptions, can be had from a few keys. */
static void trim(const Following *following) {
    Arena *arena = following->survey->arena;
    Cone *cone = following->cone;
    Map inside = {0};
    for (int i = cone->ops.count - 1; i >= 0; i--) {
        const Op *op = cone->ops.items[i], *reader = op;
        Users users = users_of(&following->survey->uses, op_result(op));
        bool is_read_inside = false, is_read_outside = false;
        EACH (j, users) {
            bool is_inside = users.items[j] && set_has(&inside, users.items[j]);
            *(is_inside ? &is_read_inside : &is_read_outside) = true;
            if (!is_inside && users.items[j]) reader = users.items[j];
        }
        Part part = part_of(cone, op_result(op));
        bool is_result = part == PART_SUMMARY || part == PART_CONSTANT;
        if (!is_result && !is_read_inside) continue;
        set_add(arena, &inside, op);
        if (!is_read_outside) continue;
        if (!is_result && part != PART_ROW) cone->obstacle = reader;
        PUSH(arena, cone->results, op_result(op));
    }
    int kept = 0;
    EACH (i, cone->ops)
        if (set_has(&inside, cone->ops.items[i])) cone->ops.items[kept++] = cone->ops.items[i];
    cone->ops.count = kept;
}

/* The operand that is a matrix of keys, with nothing else shared but the features; or -1. */
static int find_key_side(const Op *op) {
    const Attributes *labels = &op->attributes;
    if (op->kind != OP_CONTRACT || !labels->axes.count || labels->axes.count >= MAX_RANK - 1 ||
        op_result(op)->type.element != ELEMENT_F32)
        return -1;
    int side = axes_find(&labels->right, LAST(labels->axes)) >= 0;
    const Axes *keys = side ? &labels->right : &labels->left;
    const Axes *queries = side ? &labels->left : &labels->right;
    if (keys->count != 2 || axes_find(queries, LAST(labels->axes)) >= 0) return -1;
    return axes_find(&labels->axes, keys->items[keys->items[0] == LAST(labels->axes)]) < 0 ? side
                                                                                           : -1;
}

Cone *cone_find(const Survey *survey, const Block *block, int position) {
    const Op *product = block->ops.items[position];
    int key_side = find_key_side(product);
    if (key_side < 0) return NULL;
    Cone *cone = NEW(survey->arena, Cone);
    *cone = (Cone){product, .key_side = key_side};
    Following following = {survey, .cone = cone};
    set_part(&following, op_result(product), PART_SCORES);
    PUSH(survey->arena, cone->ops, product);
    grow(&following, block, position);
    if (!cone->gate) return NULL;
    trim(&following);
    return cone;
}

Rewriter cone_rewriter(const Cone *cone, Rewriter *outer) {
    Rewriter rewriter = {.builder = outer->builder};
    EACH (i, cone->ops)
        EACH (j, cone->ops.items[i]->operands) {
            Value *operand = op_operand(cone->ops.items[i], j);
            if (!part_of(cone, operand))
                rewrite_set(&rewriter, operand, rewrite_early(outer, operand));
        }
    return rewriter;
}
