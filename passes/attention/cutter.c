#include "passes/attention/cutter.h"

typedef struct Key {
    int id;
    Cut cut;
    int is_turned; /* a leaf may have a second piece, laid out for a product */
} Key;

void cutter_set(Cutter *cutter, const Value *value, Cut cut, Value *piece) {
    if (!piece->name) piece->name = value->name;
    map_set(cutter->builder->module->arena, &cutter->pieces, &(Key){value->id, cut, false},
            sizeof(Key), piece);
}

void cutter_set_leaf(Cutter *cutter, const Leaf *leaf, Value *piece) {
    map_set(cutter->builder->module->arena, &cutter->pieces,
            &(Key){leaf->value->id, leaf->cut, leaf->wants_columns_last}, sizeof(Key), piece);
}

Value *cutter_slice(const Cutter *cutter, Value *whole, Cut cut) {
    for (int i = 0; i < CUT_COUNT; i++)
        if (cut.axes[i] >= 0)
            whole = build_slice(cutter->builder, whole, cut.axes[i], cutter->starts[i],
                                cutter->lengths[i], 1);
    return whole;
}

Type cutter_type(const Cutter *cutter, const Value *value, Cut cut) {
    Type type = value->type;
    for (int i = 0; i < CUT_COUNT; i++)
        if (cut.axes[i] >= 0 && cutter->lengths[i])
            type.shape.extents[cut.axes[i]] = cutter->lengths[i];
    return type;
}

Value *cutter_value(Cutter *cutter, const Value *value, Cut cut) {
    Value *piece = map_get(&cutter->pieces, &(Key){value->id, cut, false}, sizeof(Key));
    if (!piece) cutter_set(cutter, value, cut, piece = cutter_op(cutter, value->op, cut));
    return piece;
}

Value *cutter_op(Cutter *cutter, const Op *op, Cut domain) {
    Builder *builder = cutter->builder;
    Values operands = {0};
    EACH (i, op->operands) {
        Cut cut;
        cut_of_operand(op, i, domain, &cut);
        Key key = {op_operand(op, i)->id, cut, reads_along_columns(op, cut, domain)};
        Value *leaf = map_get(&cutter->pieces, &key, sizeof key);
        PUSH(builder->module->arena, operands,
             leaf ? leaf : cutter_value(cutter, op_operand(op, i), cut));
    }
    Op moved = *op;
    for (int i = 0; op->kind == OP_IOTA && i < CUT_COUNT; i++)
        if (domain.axes[i] >= 0)
            moved.attributes.start = size_add(op->attributes.start, cutter->starts[i]);
    Span outer = builder->span;
    builder->span = op->span;
    Type type = cutter_type(cutter, op_result(op), cut_of_result(op, domain));
    Value *piece = build_like(builder, &moved, operands, type.shape);
    builder->span = outer;
    return piece;
}

/* The columns last or last but one, and the axis that was last beside them. */
Axes leaf_layout(const Leaf *leaf) {
    int rank = value_rank(leaf->value), columns = leaf->cut.axes[CUT_COLUMNS];
    int place = leaf->wants_columns_last || columns == rank - 1 ? rank - 1 : rank - 2;
    Axes order = {0};
    for (int axis = 0; order.count < rank; axis++) {
        if (order.count == place) axes_push(&order, columns);
        if (axis != columns && axis < rank) axes_push(&order, axis);
    }
    return order;
}

/* An odd number of cache lines, so that a column's elements don't compete for one place there. */
const Size *room_for_columns(const Size *count) {
    enum { LINE = 16, TWO_LINES = 2 * LINE };
    return size_offset(
        size_scale(size_ceildiv(count, size_constant(count->owner, TWO_LINES)), TWO_LINES), LINE);
}
