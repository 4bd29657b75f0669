#include "passes/recurrence/matrix/heads.h"

#include "ir/tensor/uses.h"
#include "passes/analysis/tiling.h"

/* Closing the step */

/* Whether the step should compute this outside value for itself, so that its structure shows. A
 * generated vector stays outside, since it may differ from one instance to the next. */
static bool is_taken_in(const Value *value) {
    return value_defined_by(value, OP_BROADCAST) || value_defined_by(value, OP_TRANSPOSE) ||
           (is_generated(value) && value_rank(value) != 1);
}

static void find_invariants(Arena *arena, Value *value, Values *invariants) {
    if (!is_taken_in(value)) {
        if (values_find(*invariants, value) < 0) PUSH(arena, *invariants, value);
    } else if (op_info(value->op->kind)->is_view) {
        find_invariants(arena, op_operand(value->op, 0), invariants);
    }
}

Heads heads_of_loop(Rewriter *rewriter, const Op *loop) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Block *body = loop->regions[0];
    Values captures = block_captures(arena, body), invariants = {0};
    EACH (i, captures)
        find_invariants(arena, captures.items[i], &invariants);
    Rewriter copier = {.builder = builder};
    block_begin_closed(builder);
    Values arguments = block_arguments_like(builder, body->arguments);
    rewrite_set_all(&copier, invariants, block_arguments_like(builder, invariants));
    EACH (i, captures)
        rewrite_early(&copier, captures.items[i]);
    Heads heads = {block_end(builder, rewrite_inline(&copier, body, arguments)),
                   loop->attributes.count, loop->operands.count - loop->attributes.count,
                   rewritten_all(rewriter, loop->operands),
                   .places = NEW_ARRAY(arena, Axes, loop->results.count)};
    values_append(arena, &heads.inputs, rewritten_all(rewriter, invariants));
    return heads;
}

/* Following an axis through the step */

typedef struct Split {
    Arena *arena;
    Map axes; /* for each value that has the axis, its number */
    bool is_mixed;
} Split;

static int axis_in(const Split *split, const Value *value) {
    const int *axis = map_get_pointer(&split->axes, value);
    return axis ? *axis : AXIS_ABSENT;
}

static void note_axis(Split *split, const Value *value, int axis) {
    int known = axis_in(split, value);
    split->is_mixed |= axis == AXIS_MIXED || (known >= 0 && known != axis);
    if (axis >= 0 && known < 0)
        map_set_pointer(split->arena, &split->axes, value,
                        arena_copy(split->arena, &axis, sizeof axis));
}

static bool can_drop_axis(const Op *op) {
    bool is_lookup = op->kind == OP_GATHER || op->kind == OP_SCATTER || op->kind == OP_SORT;
    return op->kind == OP_STOP_GRADIENT || (has_domain(op) && !is_lookup && !op->regions[0]);
}

static void follow_axis(Split *split, const Op *op) {
    if (!can_drop_axis(op)) {
        split->is_mixed |= set_has_any(&split->axes, op->results) ||
                           set_has_any(&split->axes, op_inputs(split->arena, op));
        return;
    }
    EACH (i, op->operands) {
        int iterator = iterator_of_axis(op, i, axis_in(split, op_operand(op, i)));
        split->is_mixed |= iterator >= value_rank(op_result(op));
        if (iterator != AXIS_ABSENT && !split->is_mixed) note_axis(split, op_result(op), iterator);
    }
    int iterator = axis_in(split, op_result(op));
    for (int i = 0; iterator >= 0 && i < op->operands.count; i++)
        note_axis(split, op_operand(op, i), operand_axis(op, i, iterator));
}

static bool find_axis(Split *split, const Heads *heads, int axis) {
    const Block *step = heads->step;
    note_axis(split, step->arguments.items[0], axis);
    for (size_t known = 0; known != split->axes.count && !split->is_mixed;) {
        known = split->axes.count;
        EACH (i, step->ops)
            follow_axis(split, step->ops.items[i]);
        for (int i = 0; i < heads->carry_count; i++) {
            const Value *before = step->arguments.items[i], *after = step->results.items[i];
            if (axis_in(split, before) >= 0) note_axis(split, after, axis_in(split, before));
            if (axis_in(split, after) >= 0) note_axis(split, before, axis_in(split, after));
        }
    }
    EACH (i, step->results)
        if (axis_in(split, step->results.items[i]) < 0) return false;
    return !split->is_mixed;
}

/* Dropping it */

/* The list without `item`, and with the larger items moved down if they number axes. */
static Axes without_item(Axes list, int item, bool numbers_axes) {
    int place = axes_find(&list, item);
    if (place >= 0) list = axes_remove(list, place);
    for (int i = 0; numbers_axes && item >= 0 && i < list.count; i++)
        if (list.items[i] > item) list.items[i]--;
    return list;
}

static bool drop_from_op(Rewriter *rewriter, const Op *op) {
    const Split *split = rewriter->context;
    int axis = axis_in(split, op_result(op));
    if (axis < 0) return false;
    Op smaller = *op;
    Attributes *attributes = &smaller.attributes;
    int own = axis_in(split, op_operand(op, 0));
    if (op->kind == OP_CONTRACT) {
        int label = (int)attributes->axes.items[axis];
        attributes->left = without_item(attributes->left, label, false);
        attributes->right = without_item(attributes->right, label, false);
        attributes->axes = without_item(attributes->axes, label, false);
    } else {
        attributes->axes =
            without_item(attributes->axes, op->kind == OP_BROADCAST ? axis : own, true);
    }
    if (op_info(op->kind)->attributes & HAS_AXIS && attributes->axis > own) attributes->axis--;
    rewrite_set(rewriter, op_result(op),
                build_like(rewriter->builder, &smaller, rewritten_all(rewriter, op->operands),
                           shape_remove(op_result(op)->type.shape, axis)));
    return true;
}

static Block *step_without_axis(Builder *builder, const Block *step, Split *split) {
    Values arguments = {0};
    block_begin_closed(builder);
    EACH (i, step->arguments) {
        const Value *old = step->arguments.items[i];
        Type type = old->type;
        if (axis_in(split, old) >= 0) type.shape = shape_remove(type.shape, axis_in(split, old));
        PUSH(split->arena, arguments, block_argument(builder, type, old->name));
    }
    Rewriter rewriter = {builder, drop_from_op, .context = split};
    return block_end(builder, rewrite_inline(&rewriter, step, arguments));
}

bool heads_split(Builder *builder, Heads *heads, int axis) {
    const Block *step = heads->step;
    Split split = {.arena = builder->module->arena};
    if (!find_axis(&split, heads, axis)) return false;
    int depth = heads->instances.rank, carries = heads->carry_count;
    const Size *extent = value_extent(step->arguments.items[0], axis);
    EACH (i, heads->inputs) {
        int own = axis_in(&split, step->arguments.items[i]);
        bool has_time = i >= carries && i < carries + heads->sequence_count;
        Value **input = &heads->inputs.items[i];
        *input = own < 0 ? build_repeat(builder, *input, depth, extent)
                         : build_move_axis(builder, *input, depth + has_time + own, depth);
    }
    EACH (i, step->results)
        axes_push(&heads->places[i], (i >= carries) + axis_in(&split, step->results.items[i]));
    heads->instances.extents[heads->instances.rank++] = extent;
    heads->step = step_without_axis(builder, step, &split);
    return true;
}

/* Building the loops */

Values heads_build_steps(Builder *builder, const Heads *heads, Attributes loop, Values inputs) {
    int count = heads->carry_count + heads->sequence_count;
    block_begin(builder);
    Values arguments = block_arguments_like(builder, values_part(heads->step->arguments, 0, count));
    values_append(builder->module->arena, &arguments, values_part(inputs, count, inputs.count));
    Block *body =
        block_end(builder, rewrite_inline(&(Rewriter){.builder = builder}, heads->step, arguments));
    return build_loop(builder, OP_RECUR, loop, values_part(inputs, 0, count), body);
}

typedef struct Nest {
    Builder *builder;
    const Heads *heads;
    HeadBuilder *build;
    const void *context;
} Nest;

static Values build_from_depth(const Nest *nest, Values inputs, int depth) {
    Builder *builder = nest->builder;
    if (depth == nest->heads->instances.rank) return nest->build(builder, inputs, nest->context);
    Values parts = {0};
    block_begin(builder);
    EACH (i, inputs) {
        const Value *input = inputs.items[i];
        Type type = {input->type.element, shape_remove(input->type.shape, 0)};
        PUSH(builder->module->arena, parts, block_argument(builder, type, input->name));
    }
    Block *body = block_end(builder, build_from_depth(nest, parts, depth + 1));
    Attributes loop = {.form = LOOP_FORM_PARALLEL, .length = nest->heads->instances.extents[depth]};
    return build_loop(builder, OP_RECUR, loop, inputs, body);
}

Values heads_build(Builder *builder, const Heads *heads, HeadBuilder *build, const void *context) {
    Values results = {0};
    values_append(builder->module->arena, &results,
                  build_from_depth(&(Nest){builder, heads, build, context}, heads->inputs, 0));
    EACH (i, results)
        for (int depth = heads->instances.rank - 1; depth >= 0; depth--)
            results.items[i] = build_move_axis(builder, results.items[i], depth,
                                               depth + heads->places[i].items[depth]);
    return results;
}
