/* Gradient checkpointing: splits a loop with a wide state into segments, so that its gradient saves
 * the state only once per segment.
 *
 *     y = recur x_t in x { ... }      ->      y = recur part in x, as [T / 32, 32] {
 *                                               recur x_t in part { ... }
 *                                             }
 *
 * Each step of the reversed outer loop runs one segment again, and saves only that segment's
 * states. The step's projections are hoisted first, so that they don't run again. */
#include "passes/analysis/wide_state.h"
#include "passes/autodiff/activity.h"
#include "passes/autodiff/reverse.h"
#include "passes/recurrence/hoist.h"
#include "passes/recurrence/matrix/wide_loops.h"

/* STRETCH, the steps in a segment, is a parameter of the algorithm, and FEWEST_ELEMENTS is a tuned
 * break-even point for the size of the state. */
enum { STRETCH = 32, FEWEST_ELEMENTS = 1 << 12 };

static const Size *constant(Builder *builder, int64_t value) {
    return size_constant(&builder->module->sizes, value);
}

static Value *pad_to(Builder *builder, Value *sequence, const Size *length) {
    return build_pad(builder, sequence, 0, constant(builder, 0),
                     size_subtract(length, value_extent(sequence, 0)), (Scalar){0});
}

/* Builds the outer loop's body, which runs one segment. The last segment may be short. */
static Block *build_segment(Rewriter *rewriter, const Op *loop, Values operands) {
    Builder *builder = rewriter->builder;
    Attributes attributes = loop->attributes;
    Values arguments = {0};
    block_begin(builder);
    EACH (i, operands) {
        Type type = operands.items[i]->type;
        if (i >= attributes.count) type.shape = shape_remove(type.shape, 0);
        PUSH(builder->module->arena, arguments, block_argument(builder, type, NULL));
    }
    Bind steps = bind_begin(builder, arguments.items[--arguments.count], constant(builder, STRETCH),
                            "steps");
    for (int i = attributes.count; i < arguments.count; i++)
        arguments.items[i] =
            build_slice(builder, arguments.items[i], 0, constant(builder, 0), steps.size, 1);
    attributes.length = steps.size;
    Values results = {0};
    values_append(builder->module->arena, &results,
                  build_loop(builder, OP_RECUR, attributes, arguments,
                             rewrite_block(rewriter, loop->regions[0])));
    for (int i = attributes.count; i < results.count; i++)
        results.items[i] = pad_to(builder, results.items[i], steps.most);
    return block_end(builder, bind_end(builder, steps, results));
}

static Value *build_steps_left(Builder *builder, const Size *length, const Size *segments) {
    Value *numbers = build_iota(builder, constant(builder, 0), segments);
    Value *taken = build_with_number(builder, SCALAR_MULTIPLY, numbers, STRETCH);
    return build_binary(builder, SCALAR_SUBTRACT,
                        build_broadcast_to(builder, build_size(builder, length), taken->type.shape),
                        taken);
}

static bool has_room_for_an_axis(const Op *loop) {
    EACH (i, loop->operands)
        if (value_rank(op_operand(loop, i)) >= MAX_RANK - 1) return false;
    EACH (i, loop->results)
        if (value_rank(loop->results.items[i]) >= MAX_RANK - 1) return false;
    return true;
}

static bool is_wide(const Op *loop) {
    return loop->kind == OP_RECUR && loop->attributes.length->range.most > (int64_t)2 * STRETCH &&
           wide_state_elements(loop) >= FEWEST_ELEMENTS && has_room_for_an_axis(loop);
}

/* Notes each wide loop. What is left of one may have more sequences, and then no longer look wide.
 */
static bool hoist_if_wide(Rewriter *rewriter, const Op *loop) {
    if (!is_wide(loop)) return false;
    const Op *rebuilt = NULL;
    if (!hoist_for_gradient(rewriter, loop, &rebuilt)) {
        rewrite_copy(rewriter, loop);
        rebuilt = rewritten(rewriter, op_result(loop))->op;
    }
    if (rebuilt && rebuilt->kind == OP_RECUR && has_room_for_an_axis(rebuilt))
        set_add(rewriter->builder->module->arena, rewriter->context, rebuilt);
    return true;
}

typedef struct Nesting {
    Map hoisted, wide; /* the wide loops, before and after they are split into heads */
    Map active;
    const Target *target;
} Nesting;

static bool split_if_wide(Rewriter *rewriter, const Op *loop) {
    Nesting *nesting = rewriter->context;
    if (!set_has(&nesting->hoisted, loop)) return false;
    const Op *inner = nesting->target ? split_wide_loop(rewriter, loop, nesting->target) : NULL;
    if (!inner) rewrite_copy(rewriter, loop);
    set_add(rewriter->builder->module->arena, &nesting->wide,
            inner ? inner : rewritten(rewriter, op_result(loop))->op);
    return true;
}

static bool nest_if_wide(Rewriter *rewriter, const Op *loop) {
    const Nesting *nesting = rewriter->context;
    if (!set_has(&nesting->wide, loop) || !set_has_any(&nesting->active, loop->results))
        return false;
    Builder *builder = rewriter->builder;
    Attributes outer = loop->attributes;
    const Size *length = outer.length, *segment = constant(builder, STRETCH);
    outer.length = size_ceildiv(length, segment);
    const Size *padded = size_multiply(outer.length, segment);
    Values operands = rewritten_all(rewriter, loop->operands);
    for (int i = outer.count; i < operands.count; i++) {
        Shape shape =
            shape_insert(shape_with(operands.items[i]->type.shape, 0, segment), 0, outer.length);
        operands.items[i] =
            build_reshape(builder, pad_to(builder, operands.items[i], padded), shape);
    }
    PUSH(builder->module->arena, operands, build_steps_left(builder, length, outer.length));
    Values results =
        build_loop(builder, OP_RECUR, outer, operands, build_segment(rewriter, loop, operands));
    EACH (i, results) {
        Value *result = results.items[i], *old = loop->results.items[i];
        if (i >= outer.count)
            result = build_slice(
                builder, build_reshape(builder, result, shape_with(old->type.shape, 0, padded)), 0,
                constant(builder, 0), length, 1);
        rewrite_set(rewriter, old, result);
    }
    return true;
}

Block *add_checkpoints(Builder *builder, const Block *block, const Target *target) {
    Nesting nesting = {.target = target};
    block = rewrite_block(&(Rewriter){builder, hoist_if_wide, .context = &nesting.hoisted}, block);
    if (nesting.hoisted.count)
        block = rewrite_block(&(Rewriter){builder, split_if_wide, .context = &nesting}, block);
    nesting.active = active_values(builder->module->arena, block, block->results);
    return rewrite_block(&(Rewriter){builder, nest_if_wide, .context = &nesting}, block);
}
