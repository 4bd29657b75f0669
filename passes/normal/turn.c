#include "passes/normal/turn.h"

#include "ir/target/cost.h"
#include "passes/analysis/axes.h"
#include "passes/normal/normal.h"
#include "passes/weights/panels.h"

static int turn_of(const Rewriter *rewriter, const Value *value) {
    const Turning *turning = rewriter->context;
    return turning->turn_of(turning, value);
}

/* What is read many times, mostly a weight, is stored in its new order. */
Value *turned(Rewriter *rewriter, Value *old, int back) {
    const Turning *turning = rewriter->context;
    Builder *builder = rewriter->builder;
    Value *value = rewritten(rewriter, old);
    if (!back) return value;
    value = build_move_axis(builder, value, axis_from_last(value, back), value_rank(value) - 1);
    value = build_normal_view(builder, value, value->type.shape);
    const Op *broadcast = value_defined_by(value, OP_BROADCAST);
    Value *repeated = broadcast ? op_operand(broadcast, 0) : NULL;
    if (!repeated || value_rank(repeated) < 2 || value_rank(repeated) == MAX_RANK ||
        LAST(broadcast->attributes.axes) != value_rank(value) - 1 ||
        innermost_axis(repeated) == value_rank(repeated) - 1)
        return value;
    repeated =
        store_in_panels(builder, repeated, value_rank(repeated) - 2, line_floats(turning->target));
    return build_broadcast(builder, repeated, value->type.shape, broadcast->attributes.axes);
}

void set_turned(Rewriter *rewriter, const Value *old, Value *value) {
    int back = turn_of(rewriter, old);
    if (!value->name) value->name = old->name;
    if (back)
        value = build_move_axis(rewriter->builder, value, value_rank(value) - 1,
                                axis_from_last(value, back));
    rewrite_set(rewriter, old, value);
}

/* Turns what a step reads from outside in front of the loop, where the step then finds it. */
static void turn_captures(Rewriter *rewriter, const Block *body) {
    Values captures = block_captures(rewriter->builder->module->arena, body);
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        int back = op->kind == OP_ELEMENTWISE ? turn_of(rewriter, op_result(op)) : 0;
        for (int j = 0; back && j < op->operands.count; j++)
            if (values_find(captures, op_operand(op, j)) >= 0)
                turned(rewriter, op_operand(op, j), back);
    }
}

static void turn_loop(Rewriter *rewriter, const Op *loop) {
    Builder *builder = rewriter->builder;
    const Block *body = loop->regions[0];
    Values operands = {0}, yields = {0};
    EACH (i, loop->operands)
        PUSH(builder->module->arena, operands,
             turned(rewriter, op_operand(loop, i), turn_of(rewriter, body->arguments.items[i])));
    turn_captures(rewriter, body);
    block_begin(builder);
    EACH (i, body->arguments) {
        Type type = operands.items[i]->type;
        if (i >= loop->attributes.count) type.shape = shape_remove(type.shape, 0);
        set_turned(rewriter, body->arguments.items[i], block_argument(builder, type, NULL));
    }
    EACH (i, body->ops)
        rewrite_op(rewriter, body->ops.items[i]);
    EACH (i, body->results)
        PUSH(builder->module->arena, yields,
             turned(rewriter, body->results.items[i], turn_of(rewriter, loop->results.items[i])));
    Values results =
        build_loop(builder, loop->kind, loop->attributes, operands, block_end(builder, yields));
    EACH (i, results)
        set_turned(rewriter, loop->results.items[i], results.items[i]);
}

static void turn_reduction(Rewriter *rewriter, const Op *op, int back) {
    Value *old = op_operand(op, 0);
    int moved = axis_from_last(old, back), place = moved, last = value_rank(old) - 1;
    bool is_summed = axes_find(&op->attributes.axes, moved) >= 0;
    Axes axes = {0};
    EACH (i, op->attributes.axes) {
        int axis = op->attributes.axes.items[i];
        if (axis != moved) axes_push(&axes, axis - (axis > moved));
        place -= axis < moved;
    }
    if (is_summed) axes_push(&axes, last);
    Value *sum =
        build_reduce(rewriter->builder, op->attributes.scalar, turned(rewriter, old, back), axes);
    if (!is_summed) sum = build_move_axis(rewriter->builder, sum, value_rank(sum) - 1, place);
    rewrite_set(rewriter, op_result(op), sum);
}

/* For an operation whose operands have the axes of its result. */
static void turn_alike(Rewriter *rewriter, const Op *op, int back) {
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(rewriter->builder->module->arena, operands, turned(rewriter, op_operand(op, i), back));
    Shape shape = op_result(op)->type.shape;
    int moved = axis_from_last(op_result(op), back);
    shape = shape_insert(shape_remove(shape, moved), shape.rank - 1, shape.extents[moved]);
    Op pattern = *op;
    pattern.attributes.axis -= op->attributes.axis > moved;
    set_turned(rewriter, op_result(op), build_like(rewriter->builder, &pattern, operands, shape));
}

/* A contraction takes in the transposes of its operands by itself. */
static void turn_product(Rewriter *rewriter, const Op *op, int back) {
    Attributes attributes = op->attributes;
    int moved = axis_from_last(op_result(op), back), label = (int)attributes.axes.items[moved];
    attributes.axes = axes_remove(attributes.axes, moved);
    axes_push(&attributes.axes, label);
    Values factors = rewritten_all(rewriter, op->operands);
    set_turned(
        rewriter, op_result(op),
        build_contraction(rewriter->builder, factors.items[0], factors.items[1], attributes));
}

bool turn_op(Rewriter *rewriter, const Op *op) {
    if (op->kind == OP_RECUR || op->kind == OP_SCAN) {
        turn_loop(rewriter, op);
        return true;
    }
    if (op->regions[0]) return false;
    int back = turn_of(rewriter, op->kind == OP_REDUCE ? op_operand(op, 0) : op_result(op));
    if (!back) return false;
    switch (op->kind) {
    case OP_REDUCE: turn_reduction(rewriter, op, back); return true;
    case OP_CONTRACT: turn_product(rewriter, op, back); return true;
    case OP_ELEMENTWISE:
    case OP_CHECK_INDEX:
    case OP_SLICE:
    case OP_CONCAT: turn_alike(rewriter, op, back); return true;
    default: return false;
    }
}
