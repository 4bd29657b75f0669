/* turn-states: swaps the last two axes of a scan's state, if the last is summed away at once.
 *
 *     s[t, c, n] = scan d[t, c] * A[c, n], ...        s[t, n, c] = scan d[t, c] * At[n, c], ...
 *     y[t, c] = sum(s * C[t, n], n)             ->    y[t, c] = sum(s * C[t, n], n)
 *
 * The vector lanes can then go along the axis that stays, and each keeps a sum of its own. */
#include "ir/tensor/rewrite.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/wide_state.h"
#include "passes/cpu/matrix.h"
#include "passes/passes.h"

enum { FEWEST_LANES = 16, DEEPEST_TURN = 12 };

typedef struct Turning {
    Uses uses;
    Map sums; /* that read a turned state */
} Turning;

static Value *swap_last(Builder *builder, Value *value) {
    return build_move_axis(builder, value, value_rank(value) - 1, value_rank(value) - 2);
}

/* What has both axes, mostly a weight, is stored anew. */
static Value *turn_broadcast(Builder *builder, const Op *op) {
    const Shape *shape = &op_result(op)->type.shape;
    int last = shape->rank - 1;
    Shape turned = shape_insert(shape_remove(*shape, last), last - 1, shape->extents[last]);
    Axes axes = op->attributes.axes;
    Value *operand = op_operand(op, 0);
    if (axes_find(&axes, last) >= 0 && axes_find(&axes, last - 1) >= 0)
        operand = store_in_panels(builder, swap_last(builder, operand), value_rank(operand) - 2,
                                  FEWEST_LANES);
    else if (axes.count && LAST(axes) >= last - 1)
        LAST(axes) = (signed char)(2 * last - 1 - LAST(axes));
    return build_broadcast(builder, operand, turned, axes);
}

static Value *turn(Builder *builder, Map *turned, Value *value, int depth) {
    const Op *op = value->op;
    Value *result = map_get_pointer(turned, value);
    if (result) return result;
    if (op && op->kind == OP_BROADCAST) return turn_broadcast(builder, op);
    if (!op || op->kind != OP_ELEMENTWISE || !depth) return swap_last(builder, value);
    Value *operands[3];
    EACH (i, op->operands)
        operands[i] = turn(builder, turned, op_operand(op, i), depth - 1);
    Span outer = builder->span;
    builder->span = op->span;
    result = build_elementwise(builder, op->attributes.scalar,
                               (Values){operands, op->operands.count, 0}, value->type.element);
    builder->span = outer;
    map_set_pointer(builder->module->arena, turned, value, result);
    return result;
}

static void turn_scan(Rewriter *rewriter, const Op *scan) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Block *body = rewrite_block(rewriter, scan->regions[0]);
    Values operands = rewritten_all(rewriter, scan->operands), next = {0};
    Map turned = {0};
    EACH (i, operands)
        operands.items[i] = turn(builder, &turned, operands.items[i], DEEPEST_TURN);
    block_begin(builder);
    EACH (i, body->arguments) {
        const Value *old = body->arguments.items[i];
        const Value *model = operands.items[i % scan->attributes.count];
        map_set_pointer(arena, &turned, old, block_argument(builder, model->type, old->name));
    }
    EACH (i, body->results)
        PUSH(arena, next, turn(builder, &turned, body->results.items[i], body->ops.count));
    Values results =
        build_loop(builder, OP_SCAN, scan->attributes, operands, block_end(builder, next));
    EACH (i, results)
        rewrite_set(rewriter, scan->results.items[i], swap_last(builder, results.items[i]));
}

static bool is_lanewise(const Block *body) {
    EACH (i, body->ops) {
        Scalar scalar;
        const Op *op = body->ops.items[i];
        if (op->kind != OP_ELEMENTWISE && !value_is_splat(op_result(op), &scalar)) return false;
        EACH (j, op->operands)
            if (op->kind == OP_ELEMENTWISE && value_rank(op_operand(op, j)) < 2) return false;
    }
    return true;
}

/* The operand through which the sum reads the scan's last axis, or -1. */
static int side_summing_last(const Op *sum, const Op *scan) {
    const Shape *shape = &LAST(scan->results)->type.shape;
    EACH (side, sum->operands)
        if (shape_equal(&op_operand(sum, side)->type.shape, shape) &&
            only_summed_axis(sum, side) == shape->rank - 1)
            return side;
    return -1;
}

static bool turn_op(Rewriter *rewriter, const Op *op) {
    Turning *turning = rewriter->context;
    Builder *builder = rewriter->builder;
    const Op *scan = map_get_pointer(&turning->sums, op);
    if (scan) {
        Values operands = rewritten_all(rewriter, op->operands);
        Value **state = &operands.items[side_summing_last(op, scan)];
        *state = swap_last(builder, turn(builder, &(Map){0}, *state, DEEPEST_TURN));
        rewrite_set(rewriter, op_result(op),
                    build_like(builder, op, operands, op_result(op)->type.shape));
        return true;
    }
    if (op->kind != OP_SCAN || value_rank(op_result(op)) < 2 || !is_lanewise(op->regions[0]))
        return false;
    const Op *sum = only_reading_sum(&turning->uses, op);
    const Size *kept = value_extent(op_result(op), value_rank(op_result(op)) - 2);
    if (!sum || side_summing_last(sum, op) < 0 || kept->range.least < FEWEST_LANES) return false;
    map_set_pointer(builder->module->arena, &turning->sums, sum, op);
    turn_scan(rewriter, op);
    return true;
}

void turn_states(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, turn_op,
                     &(Turning){.uses = uses_find(module->arena, function->body)});
}
