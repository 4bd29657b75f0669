#include "passes/attention/score_tiler.h"

typedef struct Key {
    int id;
    Tiling tiling;
    int is_transposed; /* a leaf may have a second piece, laid out for a product */
} Key;

void tiler_set(ScoreTiler *tiler, const Value *value, Tiling tiling, Value *piece) {
    if (!piece->name) piece->name = value->name;
    map_set(tiler->builder->module->arena, &tiler->pieces, &(Key){value->id, tiling, false},
            sizeof(Key), piece);
}

void tiler_set_leaf(ScoreTiler *tiler, const Leaf *leaf, Value *piece) {
    map_set(tiler->builder->module->arena, &tiler->pieces,
            &(Key){leaf->value->id, leaf->tiling, leaf->wants_columns_last}, sizeof(Key), piece);
}

Value *tiler_slice(const ScoreTiler *tiler, Value *whole, Tiling tiling) {
    for (int i = 0; i < TILING_AXES; i++)
        if (tiling.axes[i] >= 0)
            whole = build_slice(tiler->builder, whole, tiling.axes[i], tiler->starts[i],
                                tiler->lengths[i], 1);
    return whole;
}

Type tiler_type(const ScoreTiler *tiler, const Value *value, Tiling tiling) {
    Type type = value->type;
    for (int i = 0; i < TILING_AXES; i++)
        if (tiling.axes[i] >= 0 && tiler->lengths[i])
            type.shape.extents[tiling.axes[i]] = tiler->lengths[i];
    return type;
}

Value *tiler_value(ScoreTiler *tiler, const Value *value, Tiling tiling) {
    Value *piece = map_get(&tiler->pieces, &(Key){value->id, tiling, false}, sizeof(Key));
    if (!piece) tiler_set(tiler, value, tiling, piece = tiler_op(tiler, value->op, tiling));
    return piece;
}

Value *tiler_op(ScoreTiler *tiler, const Op *op, Tiling domain) {
    Builder *builder = tiler->builder;
    Values operands = {0};
    EACH (i, op->operands) {
        Tiling tiling;
        tiling_of_operand(op, i, domain, &tiling);
        Key key = {op_operand(op, i)->id, tiling, reads_along_columns(op, tiling, domain)};
        Value *leaf = map_get(&tiler->pieces, &key, sizeof key);
        PUSH(builder->module->arena, operands,
             leaf ? leaf : tiler_value(tiler, op_operand(op, i), tiling));
    }
    Op moved = *op;
    for (int i = 0; op->kind == OP_IOTA && i < TILING_AXES; i++)
        if (domain.axes[i] >= 0)
            moved.attributes.start = size_add(op->attributes.start, tiler->starts[i]);
    Span outer = builder->span;
    builder->span = op->span;
    Type type = tiler_type(tiler, op_result(op), tiling_of_result(op, domain));
    Value *piece = build_like(builder, &moved, operands, type.shape);
    builder->span = outer;
    return piece;
}

/* The columns go last if the product is vectorised along them, and otherwise just before the last
 * axis. */
Axes leaf_layout(const Leaf *leaf) {
    int rank = value_rank(leaf->value), columns = leaf->tiling.axes[TILING_COLUMNS];
    int position = leaf->wants_columns_last || columns == rank - 1 ? rank - 1 : rank - 2;
    Axes order = {0};
    for (int axis = 0; order.count < rank; axis++) {
        if (order.count == position) axes_push(&order, columns);
        if (axis != columns && axis < rank) axes_push(&order, axis);
    }
    return order;
}

/* The extent is an odd number of cache lines, so that a column's elements fall into different cache
 * sets. */
const Size *room_for_columns(const Size *count) {
    enum { LINE = 16, TWO_LINES = 2 * LINE };
    return size_offset(
        size_scale(size_ceildiv(count, size_constant(count->owner, TWO_LINES)), TWO_LINES), LINE);
}
