#include "passes/sparsity/tree/tree.h"

Value *with_rows(Builder *builder, ScalarOp op, Value *x, Value *rows) {
    return build_binary(builder, op, x, build_repeat(builder, rows, last_axis(x), row_length(x)));
}

Value *with_row(Builder *builder, ScalarOp op, Value *x, Value *row) {
    return build_binary(builder, op, x, build_broadcast_to(builder, row, x->type.shape));
}

Value *reduce_rows(Builder *builder, ScalarOp combiner, Value *x) {
    return build_reduce(builder, combiner, x, axes_range(last_axis(x), 1));
}

Value *squared_lengths(Builder *builder, Value *x) {
    return reduce_rows(builder, SCALAR_ADD, build_binary(builder, SCALAR_MULTIPLY, x, x));
}

Value *root_of(Builder *builder, Value *squares) {
    return build_unary(builder, SCALAR_SQRT,
                       build_with_number(builder, SCALAR_ADD, squares, 1e-30));
}

Value *accumulate_rows(Builder *builder, ScalarOp combiner, Value *x) {
    Type type = {x->type.element, shape_remove(x->type.shape, last_axis(x))};
    Value *start = build_splat(builder, type, scalar_identity(combiner, type.element));
    Value *steps = build_move_axis(builder, x, last_axis(x), 0);
    block_begin(builder);
    Value *total = block_argument(builder, type, "total");
    total = build_binary(builder, combiner, total, block_argument(builder, type, NULL));
    Block *body = block_end(builder, VALUES(total, total));
    Values results =
        build_loop(builder, OP_RECUR, (Attributes){.count = 1, .length = row_length(x)},
                   VALUES(start, steps), body);
    return build_move_axis(builder, results.items[1], 0, last_axis(x));
}

Value *kept_where(Builder *builder, Value *condition, Value *x, double otherwise) {
    return build_select(builder, condition, x, build_number(builder, x, otherwise));
}

Value *positions_like(Builder *builder, Shape shape) {
    Value *positions = build_iota(builder, size_constant(&builder->module->sizes, 0),
                                  shape.extents[shape.rank - 1]);
    return build_broadcast_to(builder, build_convert(builder, positions, ELEMENT_I32), shape);
}

Value *position_of_best(Builder *builder, Value *x, Value *best) {
    Value *last =
        build_convert(builder, build_size(builder, size_offset(row_length(x), -1)), ELEMENT_I32);
    Value *found = build_select(builder, with_rows(builder, SCALAR_EQUAL, x, best),
                                positions_like(builder, x->type.shape),
                                build_broadcast_to(builder, last, x->type.shape));
    return reduce_rows(builder, SCALAR_MIN, found);
}

Value *take(Builder *builder, Value *table, Value *indices) {
    return build_gather(builder, table, indices, 0, 0);
}

Value *take_in_rows(Builder *builder, Value *x, Value *indices) {
    return build_gather(builder, x, indices, last_axis(x), last_axis(x));
}
