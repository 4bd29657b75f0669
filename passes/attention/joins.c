/* joins: takes a softmax over joined scores one part at a time, as with a sink or a memory.
 *
 *     p = softmax(concat([s, sink]))              m = max(max(s), max(sink))
 *     y = p[:T] @ v                       ->      total = sum(exp(s - m)) + sum(exp(sink - m))
 *                                                 y = (exp(s - m) / total) @ v
 *
 * A concatenation must be stored, while each part's sums can run in tiles. */
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/passes.h"

/* The first two are tuned break-even points. The last bounds a search, to limit compile time. */
enum { MOST_PARTS = 4, SHORTEST_LONG_PART = 64, DEEPEST_SCORES = 6 };

typedef struct Joins {
    Arena *arena;
    Uses uses;
    Map joined; /* for each value that is kept in parts, the concatenation that they come from */
    Map parts;  /* and those parts */
} Joins;

static bool is_worth_parting(const Op *concat, int axis) {
    if (concat->attributes.axis != axis || concat->operands.count > MOST_PARTS) return false;
    EACH (i, concat->operands) {
        const Size *extent = value_extent(op_operand(concat, i), axis);
        if (extent->range.most >= SHORTEST_LONG_PART) return true;
    }
    return false;
}

static void mark_joins(Joins *joins, const Value *scores, int axis, int depth) {
    const Op *op = scores->op;
    if (value_defined_by(scores, OP_CONCAT) && is_worth_parting(op, axis))
        map_set_pointer(joins->arena, &joins->joined, scores, op);
    for (int i = 0; depth && value_defined_by(scores, OP_ELEMENTWISE) && i < op->operands.count;
         i++)
        mark_joins(joins, op_operand(op, i), axis, depth - 1);
}

/* Whether no gradient goes through the value, as none does through a softmax's maximum. Ties share
 * a gradient equally, which they wouldn't in parts. */
static bool is_stopped(const Joins *joins, const Value *value) {
    Users users = users_of(&joins->uses, value);
    const Op *user = users.count == 1 ? users.items[0] : NULL;
    return user && (user->kind == OP_STOP_GRADIENT ||
                    (user->kind == OP_RESHAPE && is_stopped(joins, op_result(user))));
}

static bool is_shift(const Joins *joins, const Op *op) {
    return op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_MAX &&
           op->attributes.axes.count == 1 && is_stopped(joins, op_result(op));
}

static void find_joins(Joins *joins, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (is_shift(joins, op))
            mark_joins(joins, op_operand(op, 0), op->attributes.axes.items[0], DEEPEST_SCORES);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_joins(joins, op->regions[region]);
    }
}

/* The part of any value that lies along `axis` where that part of the concatenation does. */
static Value *part_of(Rewriter *rewriter, Value *old, int axis, const Op *concat, int part) {
    const Joins *joins = rewriter->context;
    const Values *parts = map_get_pointer(&joins->parts, old);
    if (parts && map_get_pointer(&joins->joined, old) == concat && axis == concat->attributes.axis)
        return parts->items[part];
    const Size *length = value_extent(op_operand(concat, part), concat->attributes.axis);
    if (value_defined_by(old, OP_BROADCAST) && axes_find(&old->op->attributes.axes, axis) < 0)
        return build_like(rewriter->builder, old->op, rewritten_all(rewriter, old->op->operands),
                          shape_with(old->type.shape, axis, length));
    const Size *start = size_constant(length->owner, 0);
    for (int i = 0; i < part; i++)
        start = size_add(start, value_extent(op_operand(concat, i), concat->attributes.axis));
    return build_slice(rewriter->builder, rewritten(rewriter, old), axis, start, length, 1);
}

/* Does the operation on each part. `iterator` is the one that goes along the joined axis. */
static Values build_parts(Rewriter *rewriter, const Op *op, const Op *concat, int iterator) {
    const Joins *joins = rewriter->context;
    Values parts = {0};
    EACH (part, concat->operands) {
        Values operands = {0};
        EACH (i, op->operands)
            PUSH(joins->arena, operands,
                 part_of(rewriter, op_operand(op, i), operand_axis(op, i, iterator), concat, part));
        Shape shape = (op->kind == OP_ELEMENTWISE ? operands.items[0] : op_result(op))->type.shape;
        PUSH(joins->arena, parts, build_like(rewriter->builder, op, operands, shape));
    }
    return parts;
}

static void set_parts(Rewriter *rewriter, const Value *old, const Op *concat, Values parts) {
    Joins *joins = rewriter->context;
    map_set_pointer(joins->arena, &joins->joined, old, concat);
    map_set_pointer(joins->arena, &joins->parts, old,
                    arena_copy(joins->arena, &parts, sizeof parts));
    rewrite_set(rewriter, old, build_concat(rewriter->builder, parts, concat->attributes.axis));
}

/* The totals of other types would be rounded once for each part. */
static bool can_add_parts(const Joins *joins, const Op *op) {
    bool adds =
        op->kind == OP_CONTRACT || (op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_ADD);
    return (adds && !element_is_narrow(op_result(op)->type.element)) || is_shift(joins, op);
}

static bool part_op(Rewriter *rewriter, const Op *op) {
    const Joins *joins = rewriter->context;
    if (op->kind == OP_CONCAT && set_has(&joins->joined, op_result(op))) {
        set_parts(rewriter, op_result(op), op, rewritten_all(rewriter, op->operands));
        return true;
    }
    if (op->kind != OP_ELEMENTWISE && !can_add_parts(joins, op)) return false;
    EACH (i, op->operands) {
        const Op *concat = map_get_pointer(&joins->joined, op_operand(op, i));
        int iterator = concat ? iterator_of_axis(op, i, concat->attributes.axis) : AXIS_ABSENT;
        if (iterator < (op->kind == OP_ELEMENTWISE ? 0 : value_rank(op_result(op)))) continue;
        Values parts = build_parts(rewriter, op, concat, iterator);
        if (op->kind == OP_ELEMENTWISE) {
            set_parts(rewriter, op_result(op), concat, parts);
            return true;
        }
        ScalarOp combiner = op->kind == OP_REDUCE ? op->attributes.scalar : SCALAR_ADD;
        Value *total = parts.items[0];
        for (int part = 1; part < parts.count; part++)
            total = build_binary(rewriter->builder, combiner, total, parts.items[part]);
        rewrite_set(rewriter, op_result(op), total);
        return true;
    }
    return false;
}

void part_joined_scores(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Joins joins = {module->arena, .uses = uses_find(module->arena, function->body)};
    find_joins(&joins, function->body);
    if (joins.joined.count) rewrite_function(module, function, part_op, &joins);
}
