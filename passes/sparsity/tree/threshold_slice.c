/* Follows a product's scores, to show that those below a selection change no result.
 *
 *     u = beta * s - max(beta * s)       scores, and a summary of them
 *     t = threshold(u)                   the selection
 *     p = max(u - t, 0)                  keyed, then constant
 *     y = contract p, V                  a summary
 */
#include "passes/analysis/below.h"
#include "passes/sparsity/tree/tree.h"

typedef struct SliceWalk {
    const SliceAnalysis *analysis;
    ThresholdSlice *slice;
    Map beyond; /* values that can't be computed before the threshold slice, nor in it */
} SliceWalk;

Part part_of(const ThresholdSlice *slice, const Value *value) {
    const Part *part = map_get_pointer(&slice->parts, value);
    return part ? *part : PART_NONE;
}

static void set_part(const SliceWalk *walk, const Value *value, Part part) {
    Arena *arena = walk->analysis->arena;
    map_set_pointer(arena, &walk->slice->parts, value, arena_copy(arena, &part, sizeof part));
}

int scores_side(const ThresholdSlice *slice, const Op *op) {
    return part_of(slice, op_operand(op, 0)) != PART_SCORES;
}

static Part greatest_part(const ThresholdSlice *slice, Values values) {
    Part greatest = PART_NONE;
    EACH (i, values)
        if (part_of(slice, values.items[i]) > greatest) greatest = part_of(slice, values.items[i]);
    return greatest;
}

static bool is_zero_below(const SliceWalk *walk, const Value *value) {
    return part_of(walk->slice, value) == PART_CONSTANT && zeroed_by(&walk->analysis->below, value);
}

static bool keeps_order(const SliceWalk *walk, const Op *op) {
    ThresholdSlice *slice = walk->slice;
    if (op->operands.count != 2) return false;
    int side = scores_side(slice, op);
    Value *other = op_operand(op, !side);
    if (part_of(slice, op_operand(op, side)) != PART_SCORES ||
        !repeats_along(other, last_axis(other)))
        return false;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_ADD || (scalar == SCALAR_SUBTRACT && !side)) return true;
    if ((scalar != SCALAR_MULTIPLY && (scalar != SCALAR_DIVIDE || side)) || part_of(slice, other))
        return false;
    Scalar factor;
    if (value_is_splat(other, &factor)) return factor.real > 0;
    PUSH(walk->analysis->arena, slice->factors, other);
    return true;
}

static Part follow_elementwise(const SliceWalk *walk, const Op *op) {
    const Below *below = below_threshold(&walk->analysis->below, op_result(op));
    if (below && below->threshold == walk->slice->selection)
        return below->is_constant ? PART_CONSTANT : PART_KEYED;
    return keeps_order(walk, op) ? PART_SCORES : PART_KEYED;
}

static bool is_along_keys(const Op *op) {
    return axes_find(&op->attributes.axes, last_axis(op_operand(op, 0))) >= 0;
}

static bool is_sparse_sum(const SliceWalk *walk, const Op *op, int side) {
    const Axes *own = operand_labels(op, side);
    const Axes *other = side ? &op->attributes.left : &op->attributes.right;
    if (!is_zero_below(walk, op_operand(op, side)) ||
        axes_find(&op->attributes.axes, LAST(*own)) >= 0)
        return false;
    if (axes_equal(own, other)) return true;
    for (int i = 0; i < own->count - 1; i++)
        if (axes_find(other, own->items[i]) >= 0) return false;
    return part_of(walk->slice, op_operand(op, !side)) <= PART_SUMMARY &&
           own->count + other->count <= MAX_RANK;
}

static Value *unreversed(const Value *value) {
    const Op *view = value_defined_by(value, OP_SLICE);
    bool reverses = view && view->attributes.step == -1 &&
                    view->attributes.axis == last_axis(value) &&
                    row_length(value) == row_length(op_operand(view, 0));
    return reverses ? op_operand(view, 0) : NULL;
}

static bool is_size(const Value *value, const Size *size) {
    if (size_is_constant(size)) return value_is_number(value, (double)size_value(size));
    if (value_defined_by(value, OP_BROADCAST)) value = op_operand(value->op, 0);
    return value_defined_by(value, OP_SIZE) && value->op->attributes.start == size;
}

/* Returns x if the view takes the first k of x's positions in descending order, which the IR writes
 * as n - 1 - reverse(sort(reverse(x))). Otherwise NULL. */
static Value *ranked_by(const Op *view) {
    const Value *order = op_operand(view, 0);
    const Size *k = row_length(op_result(view));
    const Op *difference = value_defined_by(order, OP_ELEMENTWISE);
    if (view->attributes.axis != last_axis(order) || !size_is(view->attributes.start, 0) ||
        view->attributes.step != 1 || !size_is_constant(k) || !size_value(k) || !difference ||
        difference->attributes.scalar != SCALAR_SUBTRACT ||
        !is_size(op_operand(difference, 0), size_offset(row_length(order), -1)))
        return NULL;
    const Value *rising = unreversed(op_operand(difference, 1));
    const Op *sort = rising ? value_defined_by(rising, OP_SORT) : NULL;
    return sort && sort->attributes.axis == last_axis(order) ? unreversed(op_operand(sort, 0))
                                                             : NULL;
}

static bool becomes_selection(ThresholdSlice *slice, const Op *op, Value *scores) {
    if (slice->selection || !scores || part_of(slice, scores) != PART_SCORES) return false;
    slice->selection = op;
    slice->ranked = scores;
    return true;
}

static bool takes_top_values(const ThresholdSlice *slice, const Op *gather) {
    const Value *indices = op_operand(gather, 1);
    if (value_defined_by(indices, OP_CHECK_INDEX)) indices = op_operand(indices->op, 0);
    return slice->selection && slice->selection->kind == OP_SLICE &&
           indices->op == slice->selection && gather->attributes.count == last_axis(indices) &&
           gather->attributes.axis == last_axis(indices);
}

static Part follow(const SliceWalk *walk, const Op *op) {
    ThresholdSlice *slice = walk->slice;
    Part greatest = greatest_part(slice, op->operands);
    if (op_is_control(op)) return PART_NONE;
    if (greatest <= PART_SUMMARY) return PART_ROW;
    if (op->kind == OP_SLICE && becomes_selection(slice, op, ranked_by(op))) return PART_SUMMARY;
    if (greatest == PART_MIXED) return PART_MIXED;
    Value *first = op_operand(op, 0);
    bool summarises = false;
    switch (op->kind) {
    case OP_ELEMENTWISE: return follow_elementwise(walk, op);
    case OP_REDUCE:
        summarises = is_along_keys(op) &&
                     ((op->attributes.scalar == SCALAR_MAX && greatest == PART_SCORES) ||
                      (op->attributes.scalar == SCALAR_ADD && is_zero_below(walk, first)));
        break;
    case OP_THRESHOLD:
        summarises = is_along_keys(op) &&
                     !greatest_part(slice, values_part(op->operands, 1, op->operands.count)) &&
                     becomes_selection(slice, op, first);
        break;
    case OP_CONTRACT: summarises = is_sparse_sum(walk, op, 0) || is_sparse_sum(walk, op, 1); break;
    case OP_GATHER: summarises = takes_top_values(slice, op); break;
    default: break;
    }
    return summarises ? PART_SUMMARY : PART_MIXED;
}

static void grow(SliceWalk *walk, const Block *block, int position) {
    Arena *arena = walk->analysis->arena;
    ThresholdSlice *slice = walk->slice;
    for (int i = position + 1; i < block->ops.count; i++) {
        const Op *op = block->ops.items[i];
        Values inputs = op_inputs(arena, op);
        bool is_beyond = set_has(&walk->analysis->slices, op) || set_has_any(&walk->beyond, inputs);
        if (!is_beyond && !greatest_part(slice, inputs)) continue;
        Part part = is_beyond ? PART_NONE : follow(walk, op);
        if (!part) {
            set_add_all(arena, &walk->beyond, op->results);
            continue;
        }
        set_part(walk, op_result(op), part);
        PUSH(arena, slice->ops, op);
    }
}

/* Walks the slice backwards, drops the operations that are better done outside it, and lists its
 * results. Only a summary, or a value that is constant for the low scores, can be computed from a
 * few keys. */
static void trim(const SliceWalk *walk) {
    Arena *arena = walk->analysis->arena;
    ThresholdSlice *slice = walk->slice;
    Map inside = {0};
    for (int i = slice->ops.count - 1; i >= 0; i--) {
        const Op *op = slice->ops.items[i], *reader = op;
        Users users = users_of(&walk->analysis->uses, op_result(op));
        bool is_read_inside = false, is_read_outside = false;
        EACH (j, users) {
            bool is_inside = users.items[j] && set_has(&inside, users.items[j]);
            *(is_inside ? &is_read_inside : &is_read_outside) = true;
            if (!is_inside && users.items[j]) reader = users.items[j];
        }
        Part part = part_of(slice, op_result(op));
        bool is_result = part == PART_SUMMARY || part == PART_CONSTANT;
        if (!is_result && !is_read_inside) continue;
        set_add(arena, &inside, op);
        if (!is_read_outside) continue;
        if (!is_result && part != PART_ROW) slice->obstacle = reader;
        PUSH(arena, slice->results, op_result(op));
    }
    int kept = 0;
    EACH (i, slice->ops)
        if (set_has(&inside, slice->ops.items[i])) slice->ops.items[kept++] = slice->ops.items[i];
    slice->ops.count = kept;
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

ThresholdSlice *threshold_slice_find(const SliceAnalysis *analysis, const Block *block,
                                     int position) {
    const Op *product = block->ops.items[position];
    int key_side = find_key_side(product);
    if (key_side < 0) return NULL;
    ThresholdSlice *slice = NEW(analysis->arena, ThresholdSlice);
    *slice = (ThresholdSlice){product, .key_side = key_side};
    SliceWalk walk = {analysis, .slice = slice};
    set_part(&walk, op_result(product), PART_SCORES);
    PUSH(analysis->arena, slice->ops, product);
    grow(&walk, block, position);
    if (!slice->selection) return NULL;
    trim(&walk);
    return slice;
}

Rewriter slice_rewriter(const ThresholdSlice *slice, Rewriter *outer) {
    Rewriter rewriter = {.builder = outer->builder};
    EACH (i, slice->ops)
        EACH (j, slice->ops.items[i]->operands) {
            Value *operand = op_operand(slice->ops.items[i], j);
            if (!part_of(slice, operand))
                rewrite_set(&rewriter, operand, rewrite_early(outer, operand));
        }
    return rewriter;
}
