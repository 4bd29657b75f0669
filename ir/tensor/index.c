#include "ir/tensor/index.h"

#include "support/integer.h"

static Range range_below(const Size *extent) {
    return (Range){0, larger(extent->range.most, 2) - 1};
}

const Size *counter_below(const Size *extent, const char *name) {
    if (size_is(extent, 1)) return size_constant(extent->owner, 0);
    return size_variable(extent->owner, name, range_below(extent));
}

Index index_of_probes(const Shape *shape) {
    Index index = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        const Size *extent = shape->extents[axis];
        index.at[axis] = size_is(extent, 1) ? size_constant(extent->owner, 0)
                                            : size_probe(extent->owner, axis, range_below(extent));
    }
    return index;
}

Index index_of_counters(const Shape *shape) {
    Index index = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        index.at[axis] = counter_below(shape->extents[axis], "i");
    return index;
}

Index index_unflatten(const Size *position, const Shape *shape) {
    Index index = {.rank = shape->rank};
    int first = 0;
    while (first < shape->rank - 1 && size_is(shape->extents[first], 1))
        index.at[first++] = size_constant(position->owner, 0);
    for (int axis = shape->rank - 1; axis > first; axis--) {
        index.at[axis] = size_modulo(position, shape->extents[axis]);
        position = size_floordiv(position, shape->extents[axis]);
    }
    if (shape->rank) index.at[first] = position;
    return index;
}

/* Works through the shortest runs of axes that hold the same elements in both shapes, so that an
 * axis that the reshape leaves alone keeps its own position. */
Index index_reshape(const Index *index, const Shape *from, const Shape *to, Sizes *sizes) {
    const Size *zero = size_constant(sizes, 0), *one = size_constant(sizes, 1);
    Index result = {0};
    for (int source = 0; result.rank < to->rank;) {
        Shape run = {1, {to->extents[result.rank]}};
        const Size *position = zero, *taken = one, *wanted = run.extents[0];
        while (taken != wanted) {
            bool has_more = result.rank + run.rank < to->rank;
            if (source < from->rank && (!has_more || size_divide_exactly(wanted, taken))) {
                position =
                    size_add(size_multiply(position, from->extents[source]), index->at[source]);
                taken = size_multiply(taken, from->extents[source++]);
            } else if (has_more) {
                run = shape_insert(run, run.rank, to->extents[result.rank + run.rank]);
                wanted = size_multiply(wanted, run.extents[run.rank - 1]);
            } else {
                break;
            }
        }
        Index part = index_unflatten(position, &run);
        for (int axis = 0; axis < run.rank; axis++)
            result.at[result.rank++] = part.at[axis];
    }
    return result;
}

static Index contract_index(const Op *op, int operand, const Index *index, const Index *summed) {
    const Attributes *attributes = &op->attributes;
    const Axes *labels = operand ? &attributes->right : &attributes->left;
    Axes summed_labels = {0};
    EACH (axis, attributes->left)
        if (axes_find(&attributes->axes, attributes->left.items[axis]) < 0)
            axes_push(&summed_labels, attributes->left.items[axis]);
    Index result = {.rank = labels->count};
    EACH (axis, *labels) {
        int kept = axes_find(&attributes->axes, labels->items[axis]);
        result.at[axis] = kept >= 0 ? index->at[kept]
                                    : summed->at[axes_find(&summed_labels, labels->items[axis])];
    }
    if (operand && packing_has_nibbles(attributes->packing)) {
        const Size **word = &result.at[axes_find(labels, LAST(summed_labels))];
        *word = size_floordiv(*word, size_constant((*word)->owner, 2));
    }
    return result;
}

static Index reduce_index(const Op *op, const Index *index, const Index *summed) {
    Index result = {.rank = value_rank(op_operand(op, 0))};
    for (int axis = 0, kept = 0; axis < result.rank; axis++) {
        int place = axes_find(&op->attributes.axes, axis);
        result.at[axis] = place >= 0 ? summed->at[place] : index->at[kept++];
    }
    return result;
}

static Index window_index(const Op *op, const Index *index) {
    int axis = op->attributes.axis;
    Index result = {.rank = index->rank - 1};
    for (int i = 0; i < result.rank; i++)
        result.at[i] = index->at[i + (i > axis)];
    result.at[axis] = size_add(size_scale(index->at[axis], op->attributes.step),
                               size_scale(index->at[axis + 1], op->attributes.dilation));
    return result;
}

static Index indices_index(const Op *gather, const Index *index) {
    int paired = gather->attributes.count;
    Index result = {.rank = value_rank(op_operand(gather, 1))};
    for (int axis = 0; axis < result.rank; axis++)
        result.at[axis] = index->at[axis < paired ? axis : gather->attributes.axis + axis - paired];
    return result;
}

Index table_index(const Op *gather, const Index *index, const Size *position) {
    Index result = {.rank = value_rank(op_operand(gather, 0))};
    for (int axis = 0; axis < result.rank; axis++) {
        int place = axis < gather->attributes.axis ? axis : index->rank - (result.rank - axis);
        result.at[axis] = axis == gather->attributes.axis ? position : index->at[place];
    }
    return result;
}

Index operand_index(const Op *op, int operand, const Index *index, const Index *summed) {
    const Attributes *attributes = &op->attributes;
    const Shape *shape = &op_operand(op, operand)->type.shape, *own = &op_result(op)->type.shape;
    Index result = *index;
    const Size **along = &result.at[attributes->axis];
    switch (op->kind) {
    case OP_CONTRACT: return contract_index(op, operand, index, summed);
    case OP_THRESHOLD:
    case OP_REDUCE: return reduce_index(op, index, summed);
    case OP_WINDOW: return window_index(op, index);
    case OP_GATHER:
    case OP_SCATTER: return indices_index(op, index);
    case OP_RESHAPE:
        return shape->rank ? index_reshape(index, own, shape, shape->extents[0]->owner)
                           : (Index){0};
    case OP_TRANSPOSE:
        EACH (axis, attributes->axes)
            result.at[attributes->axes.items[axis]] = index->at[axis];
        return result;
    case OP_BROADCAST:
        result = (Index){.rank = shape->rank};
        EACH (axis, attributes->axes)
            result.at[axis] = index->at[attributes->axes.items[axis]];
        return result;
    case OP_SLICE:
        *along = size_add(attributes->start, size_scale(*along, attributes->step));
        return result;
    case OP_EXTEND:
        *along = size_min(*along, size_offset(shape->extents[attributes->axis], -1));
        return result;
    default: return result;
    }
}

bool operand_is_reread(const Op *op, int operand) {
    const Attributes *attributes = &op->attributes;
    const Value *result = op_result(op);
    if (op->kind == OP_WINDOW) return !size_is(value_extent(result, attributes->axis + 1), 1);
    if (op->kind == OP_GATHER || op->kind == OP_THRESHOLD) return true;
    for (int axis = 0; axis < value_rank(result); axis++) {
        if (size_is(value_extent(result, axis), 1)) continue;
        if (op->kind == OP_BROADCAST && axes_find(&attributes->axes, axis) < 0) return true;
        if (op->kind == OP_CONTRACT && axes_find(operand ? &attributes->right : &attributes->left,
                                                 attributes->axes.items[axis]) < 0)
            return true;
    }
    return false;
}

bool op_forwards(const Op *op) {
    return op_info(op->kind)->is_view || op->kind == OP_CHECK_INDEX || op->kind == OP_ENSURE;
}

int operands_read(const Op *op) {
    return op_forwards(op) ? 1 : op->operands.count;
}

Index index_prepend(const Size *first, const Index *index) {
    Index result = {index->rank + 1, {first}};
    for (int axis = 0; axis < index->rank; axis++)
        result.at[axis + 1] = index->at[axis];
    return result;
}

Index index_rest(const Index *index) {
    Index result = {.rank = index->rank - 1};
    for (int axis = 0; axis < result.rank; axis++)
        result.at[axis] = index->at[axis + 1];
    return result;
}

static const Size *replace_counter(const Atom *atom, const void *context) {
    const Index *const *pair = context;
    for (int axis = 0; axis < pair[0]->rank; axis++)
        if (pair[0]->at[axis] == atom->size) return pair[1]->at[axis];
    return NULL;
}

const Size *size_at(const Size *size, const Index *variables, const Index *positions) {
    return size_replace_atoms(size, replace_counter, (const Index *[]){variables, positions});
}

Index index_at(const Index *index, const Index *variables, const Index *positions) {
    Index result = {.rank = index->rank};
    for (int axis = 0; axis < index->rank; axis++)
        result.at[axis] = size_at(index->at[axis], variables, positions);
    return result;
}

bool index_equal(const Index *left, const Index *right) {
    for (int axis = 0; axis < left->rank; axis++)
        if (left->at[axis] != right->at[axis]) return false;
    return true;
}

bool index_mentions(const Index *index, const Size *variable) {
    for (int axis = 0; axis < index->rank; axis++)
        if (size_mentions(index->at[axis], variable)) return true;
    return false;
}

ElementKey element_key(const Value *value, const Index *index, const void *qualifier) {
    ElementKey key = {(size_t)(2 + index->rank) * sizeof(void *), {value, qualifier}};
    for (int axis = 0; axis < index->rank; axis++)
        key.words[2 + axis] = index->at[axis];
    return key;
}

const Op *nested_product(const Op *sum, Index *index, const Index *summed) {
    if (sum->kind != OP_CONTRACT) return NULL;
    const Op *scaling = value_computed_by(op_operand(sum, 0), SCALAR_MULTIPLY);
    const Op *conversion =
        value_computed_by(op_operand(scaling ? scaling : sum, 0), SCALAR_CONVERT);
    const Op *product =
        conversion ? value_defined_by(op_operand(conversion, 0), OP_CONTRACT) : NULL;
    if (!product || !product->attributes.packing) return NULL;
    if (index) *index = operand_index(sum, 0, index, summed);
    return product;
}
