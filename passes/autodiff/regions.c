/* The transposed derivatives of loops, branches and custom gradients. Each computes its region
 * again, and walks it backwards in a frame of its own.
 *
 * A weight that a loop uses gets a contribution from every step. A contribution that is a product
 * or a scatter isn't computed in the loop: the loop outputs its operands, and time becomes one more
 * axis to sum over.
 *
 *     recur { d_W += contract g[b, o], h[b, i] }    ->    d_W = contract g[t, b, o], h[t, b, i] */
#include "passes/analysis/describe.h"
#include "passes/autodiff/reverse.h"

/* No contraction has as many labels as this. */
enum { TIME_LABEL = 2 * MAX_RANK };

static Arena *arena_of(const Frame *frame) {
    return frame->builder->module->arena;
}

Values active_captures(const Frame *frame, const Op *op) {
    Values inputs = op_inputs(arena_of(frame), op), captures = {0};
    for (int i = op->operands.count; i < inputs.count; i++)
        if (is_active(frame, inputs.items[i])) PUSH(arena_of(frame), captures, inputs.items[i]);
    return captures;
}

/* Branches */

Cotangents totals_of_results(Frame *frame, const Op *op) {
    Cotangents totals = {0};
    EACH (i, op->results)
        PUSH(arena_of(frame), totals, total(frame, op->results.items[i]));
    return totals;
}

/* Differentiates a region, given its results' cotangents. `again` is the part of the region to
 * recompute from `arguments` first. */
static void pull_back_from(Frame *frame, const Block *region, const Block *again, Values arguments,
                           Cotangents seeds) {
    Reversal *reversal = frame->reversal;
    for (int i = region->arguments.count; i < again->arguments.count; i++)
        map_set_pointer(arena_of(frame), &reversal->saved, again->arguments.items[i],
                        arguments.items[i]);
    rewrite_inline(&reversal->primal, again, arguments);
    reversal->saved = (Map){0};
    EACH (i, seeds)
        contribute(frame, region->results.items[i], (Contribution){.cotangent = seeds.items[i]});
    pull_back_block(frame, region);
}

void pull_back_region(Frame *frame, const Block *region, Values arguments, Cotangents seeds) {
    pull_back_from(frame, region, region, arguments, seeds);
}

/* Differentiates an `if`, or a bind, whose one region always runs. */
static void pull_back_if(Frame *outer, const Op *op) {
    Values captures = active_captures(outer, op);
    if (!captures.count) return;
    Cotangents seeds = totals_of_results(outer, op);
    Block *branches[2] = {0};
    for (int side = 0; side < op_info(op->kind)->region_count; side++) {
        Frame frame = frame_within(outer);
        Values results = {0};
        block_begin(outer->builder);
        pull_back_region(&frame, op->regions[side], (Values){0}, seeds);
        EACH (i, captures)
            PUSH(arena_of(outer), results, total_or_zero(&frame, captures.items[i]));
        branches[side] = block_end(outer->builder, results);
    }
    Value *operand = primal(outer, op_operand(op, 0));
    Bind bind = {operand, op->attributes.start, .most = op->attributes.length};
    Values results = op->kind == OP_BIND
                         ? build_bind(outer->builder, bind, branches[0])
                         : build_if(outer->builder, operand, branches[0], branches[1]);
    EACH (i, captures)
        contribute(outer, captures.items[i], whole(results.items[i], NULL));
}

/* Custom gradients */

static bool is_elementwise(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        Scalar scalar;
        if (op->kind != OP_ELEMENTWISE && op->kind != OP_EXTERNAL &&
            !value_is_splat(op_result(op), &scalar))
            return false;
    }
    return true;
}

/* The condition, if the value is where(condition, ..., 0). */
static Value *evident_guard(const Value *value) {
    const Op *op = value_computed_by(value, SCALAR_SELECT);
    bool is_guarded = op && value_is_number(op_operand(op, 2), 0);
    return is_guarded ? op_operand(op, 0) : NULL;
}

/* The given derivative covers the operands. Values that the first region captures from outside are
 * differentiated as usual. */
static void pull_back_custom(Frame *frame, const Op *op) {
    Builder *builder = frame->builder;
    Rewriter *primals = &frame->reversal->primal;
    Cotangents seeds = totals_of_results(frame, op);
    Values arguments = rewritten_all(primals, op->operands);
    if (set_has_any(&frame->reversal->active, op->regions[0]->results))
        pull_back_region(frame, op->regions[0], arguments, seeds);
    values_append(arena_of(frame), &arguments, rewritten_all(primals, op->results));
    EACH (i, seeds) {
        Value *seed = seeds.items[i].value;
        PUSH(arena_of(frame), arguments,
             seed ? seed : build_number(builder, op->results.items[i], 0));
    }
    Values cotangents = rewrite_inline(primals, op->regions[1], arguments);
    Value *guard = seeds.count == 1 && is_elementwise(op->regions[1]) ? seeds.items[0].guard : NULL;
    EACH (i, cotangents) {
        Cotangent given = {cotangents.items[i], evident_guard(cotangents.items[i])};
        if (guard && shape_equal(&guard->type.shape, &given.value->type.shape))
            given = guarded(builder, unguarded(given), given.guard, guard);
        contribute(frame, op_operand(op, i), (Contribution){.cotangent = given});
    }
}

/* Loops */

/* One or two results of the reversed loop, from which a contribution to a value outside it is
 * built. */
typedef struct LoopOutput {
    const Value *target;
    Contribution step; /* the contribution of one step, inside the body */
    int position;      /* of its first result, among the reversed loop's */
    enum { AS_IS, WITH_GUARD, SUMMED, CONTRACTED, SCATTERED } form;
} LoopOutput;

typedef struct LoopReversal {
    Frame *outer;
    Frame frame;
    const Op *loop;
    Values operands, arguments, yields; /* of the reversed loop */
    VECTOR(int) carries;                /* the old carries with a cotangent, which come first */
    Values accumulated; /* captured values, whose cotangents are the other carries */
    VECTOR(LoopOutput) loop_outputs;
    Map fixed;   /* the primal values that the body captures */
    Block again; /* the old body, with the saved values as extra arguments */
} LoopReversal;

static void add_operand(LoopReversal *reversal, Value *operand) {
    PUSH(arena_of(reversal->outer), reversal->operands, operand);
}

/* Finds the captured values whose cotangents are accumulated in a carry. A nested region's
 * contribution to a weight is as large as the weight, and so too large to output at every step. */
static Values find_accumulated(const Frame *frame, const Op *loop) {
    Arena *arena = arena_of(frame);
    Map in_regions = {0};
    EACH (i, loop->regions[0]->ops) {
        const Op *op = loop->regions[0]->ops.items[i];
        if (op_is_control(op)) set_add_all(arena, &in_regions, op_inputs(arena, op));
    }
    Values captures = active_captures(frame, loop), accumulated = {0};
    EACH (i, captures)
        if (set_has(&in_regions, captures.items[i]) || value_rank(captures.items[i]) == MAX_RANK)
            PUSH(arena, accumulated, captures.items[i]);
    return accumulated;
}

static void add_carries(LoopReversal *reversal) {
    Frame *outer = reversal->outer;
    const Op *loop = reversal->loop;
    for (int i = 0; i < loop->attributes.count; i++) {
        Value *last = loop->results.items[i];
        if (!is_active(outer, last) && !is_active(outer, loop->regions[0]->arguments.items[i]))
            continue;
        PUSH(arena_of(outer), reversal->carries, i);
        add_operand(reversal, total_or_zero(outer, last));
    }
    reversal->accumulated = find_accumulated(outer, loop);
    EACH (i, reversal->accumulated)
        add_operand(reversal, build_number(outer->builder, reversal->accumulated.items[i], 0));
}

/* Gives the reversed loop a sequence for each argument of the old body, with its value at every
 * step. */
static bool add_saved_steps(LoopReversal *reversal) {
    Frame *outer = reversal->outer;
    const Op *loop = reversal->loop;
    Values yields = loop->regions[0]->results;
    int count = loop->attributes.count;
    EACH (i, loop->operands) {
        Value *sequence = primal(outer, op_operand(loop, i));
        if (i < count) {
            int output = values_find(values_part(yields, count, yields.count), yields.items[i]);
            if (output < 0)
                return fail(outer->reversal->error, loop->span,
                            "a carry of this loop has too many axes to be saved for the gradient");
            sequence = build_carries_before(outer->builder,
                                            primal(outer, loop->results.items[count + output]),
                                            sequence, loop->attributes.reverse);
        }
        add_operand(reversal, sequence);
    }
    return true;
}

static void add_kept_values(LoopReversal *reversal) {
    Arena *arena = arena_of(reversal->outer);
    const Op *loop = reversal->loop;
    const Block *body = loop->regions[0];
    int count = loop->attributes.count;
    Values kept = worth_keeping(arena, body, &loop->attributes);
    Values outputs = values_part(body->results, count, body->results.count);
    values_append(arena, &reversal->again.arguments, body->arguments);
    EACH (i, body->ops) {
        Op *op = body->ops.items[i];
        bool is_kept = true;
        EACH (j, op->results) {
            Value *value = op->results.items[j];
            int output = values_find(kept, value) < 0 ? -1 : values_find(outputs, value);
            is_kept &= output >= 0;
            if (output < 0) continue;
            PUSH(arena, reversal->again.arguments, value);
            add_operand(reversal, primal(reversal->outer, loop->results.items[count + output]));
        }
        if (!is_kept || op->kind == OP_ATTEMPT) PUSH(arena, reversal->again.ops, op);
    }
}

static void add_loop_output(LoopReversal *reversal, LoopOutput output, Values yields) {
    output.position = reversal->yields.count;
    PUSH(arena_of(reversal->outer), reversal->loop_outputs, output);
    values_append(arena_of(reversal->outer), &reversal->yields, yields);
}

/* The operands to sum over time in place of a product or a scatter; none if it is neither. A
 * product with a weight isn't postponed, since the weight would be stored for each step. */
static Values postponed_operands(const LoopReversal *reversal, const Value *value) {
    Values operands = {0};
    if (value_defined_by(value, OP_CONTRACT) && !set_has_any(&reversal->fixed, value->op->operands))
        operands = value->op->operands;
    if (adds_into_zeros(value)) operands = values_part(value->op->operands, 1, 3);
    EACH (i, operands)
        if (value_rank(operands.items[i]) == MAX_RANK) return (Values){0};
    return operands;
}

static void yield_capture(LoopReversal *reversal, const Value *capture) {
    int accumulator = values_find(reversal->accumulated, capture);
    Contributions all = contributions_to(&reversal->frame, capture);
    Frame rest = frame_within(reversal->outer);
    EACH (i, all) {
        Value *value = all.items[i].cotangent.value;
        Values operands = postponed_operands(reversal, value);
        if (operands.count)
            add_loop_output(
                reversal,
                (LoopOutput){capture, all.items[i],
                             .form = value->op->kind == OP_CONTRACT ? CONTRACTED : SCATTERED},
                operands);
        else
            contribute(&rest, capture, all.items[i]);
    }
    Value *sum = total(&rest, capture).value;
    if (accumulator < 0) {
        if (sum) add_loop_output(reversal, (LoopOutput){capture, .form = SUMMED}, VALUES(sum));
        return;
    }
    int position = reversal->carries.count + accumulator;
    Value *running = map_get_pointer(&reversal->frame.accumulators, capture);
    if (!sum && running == reversal->arguments.items[position]) return;
    reversal->yields.items[position] =
        sum ? build_binary(rest.builder, SCALAR_ADD, running, sum) : running;
    PUSH(arena_of(&rest), reversal->loop_outputs,
         (LoopOutput){capture, .position = position, .form = AS_IS});
}

static void collect_yields(LoopReversal *reversal) {
    Frame *frame = &reversal->frame;
    const Op *loop = reversal->loop;
    Values steps = loop->regions[0]->arguments, captures = active_captures(frame, loop);
    EACH (i, reversal->carries) {
        int carry = reversal->carries.items[i];
        Value *before = total_or_zero(frame, steps.items[carry]);
        add_loop_output(reversal, (LoopOutput){op_operand(loop, carry), .form = AS_IS},
                        VALUES(before));
    }
    EACH (i, reversal->accumulated)
        PUSH(arena_of(frame), reversal->yields,
             reversal->arguments.items[reversal->carries.count + i]);
    for (int i = loop->attributes.count; i < steps.count; i++) {
        Cotangent step = total(frame, steps.items[i]);
        if (step.guard)
            add_loop_output(reversal, (LoopOutput){op_operand(loop, i), .form = WITH_GUARD},
                            VALUES(step.value, step.guard));
        else if (step.value)
            add_loop_output(reversal, (LoopOutput){op_operand(loop, i), .form = AS_IS},
                            VALUES(step.value));
    }
    Values fixed = block_captures(arena_of(frame), loop->regions[0]);
    set_add_all(arena_of(frame), &reversal->fixed, rewritten_all(&frame->reversal->primal, fixed));
    EACH (i, captures)
        yield_capture(reversal, captures.items[i]);
}

/* `outputs` has a cotangent for each of the old loop's results. Those of its stacked outputs are
 * sequences of the reversed loop. */
static Block *build_reversed_body(LoopReversal *reversal, int carry_count, Cotangents outputs) {
    Frame *frame = &reversal->frame;
    const Block *body = reversal->loop->regions[0];
    block_begin(frame->builder);
    EACH (i, reversal->operands) {
        Type type = reversal->operands.items[i]->type;
        if (i >= carry_count) type.shape = shape_remove(type.shape, 0);
        PUSH(arena_of(frame), reversal->arguments, block_argument(frame->builder, type, NULL));
    }
    int next = carry_count + reversal->again.arguments.count;
    Values steps = values_part(reversal->arguments, carry_count, next);
    EACH (i, outputs) {
        if (outputs.items[i].value) outputs.items[i].value = reversal->arguments.items[next++];
        if (outputs.items[i].guard) outputs.items[i].guard = reversal->arguments.items[next++];
    }
    for (int i = 0, carry = 0; i < outputs.count && carry < reversal->carries.count; i++)
        if (reversal->carries.items[carry] == i)
            outputs.items[i].value = reversal->arguments.items[carry++];
    EACH (i, reversal->accumulated)
        map_set_pointer(arena_of(frame), &frame->accumulators, reversal->accumulated.items[i],
                        reversal->arguments.items[reversal->carries.count + i]);
    pull_back_from(frame, body, &reversal->again, steps, outputs);
    collect_yields(reversal);
    return block_end(frame->builder, reversal->yields);
}

static Axes with_time(const Axes *labels) {
    Axes longer = axes_range(TIME_LABEL, 1);
    EACH (i, *labels)
        axes_push(&longer, labels->items[i]);
    return longer;
}

static Contribution finish_loop_output(Builder *builder, const LoopOutput *output,
                                       Value **results) {
    if (output->form == AS_IS) return whole(results[0], NULL);
    if (output->form == WITH_GUARD) return whole(results[0], results[1]);
    if (output->form == SUMMED)
        return whole(build_reduce(builder, SCALAR_ADD, results[0], axes_range(0, 1)), NULL);
    const Value *step = output->step.cotangent.value;
    const Attributes *postponed = &step->op->attributes;
    Contribution sum = {.axis = output->step.axis, .start = output->step.start};
    Span outer = builder->span;
    builder->span = step->op->span;
    if (output->form == CONTRACTED) {
        sum.cotangent.value =
            build_contract(builder, results[0], with_time(&postponed->left), results[1],
                           with_time(&postponed->right), postponed->axes);
    } else {
        Value *zeros = build_number(builder, step, 0);
        Value *indices = build_move_axis(builder, results[0], 0, postponed->count);
        Value *updates = build_move_axis(builder, results[1], 0, postponed->axis);
        sum.cotangent.value =
            build_scatter(builder, zeros, indices, updates, postponed->axis, postponed->count);
    }
    builder->span = outer;
    return sum;
}

static void pull_back_recur(Frame *outer, const Op *loop) {
    Arena *arena = arena_of(outer);
    LoopReversal reversal = {outer, {outer->reversal, .builder = outer->builder}, .loop = loop};
    set_add_all(arena, &reversal.frame.invariants, block_captures(arena, loop->regions[0]));
    add_carries(&reversal);
    Attributes attributes = loop->attributes;
    attributes.count = reversal.operands.count;
    attributes.reverse = !attributes.reverse && attributes.form != LOOP_FORM_PARALLEL;
    if (!add_saved_steps(&reversal)) return;
    add_kept_values(&reversal);
    Cotangents outputs = {0};
    EACH (i, loop->results) {
        Cotangent output = {0};
        if (i >= loop->attributes.count) output = total(outer, loop->results.items[i]);
        if (output.value) add_operand(&reversal, output.value);
        if (output.guard) add_operand(&reversal, output.guard);
        PUSH(arena, outputs, output);
    }
    Block *body = build_reversed_body(&reversal, attributes.count, outputs);
    if (!body->results.count) return;
    Values results = build_loop(outer->builder, OP_RECUR, attributes, reversal.operands, body);
    EACH (i, reversal.loop_outputs) {
        const LoopOutput *output = &reversal.loop_outputs.items[i];
        contribute(outer, output->target,
                   finish_loop_output(outer->builder, output, results.items + output->position));
    }
}

void pull_back_regions(Frame *frame, const Op *op) {
    switch (op->kind) {
    case OP_RECUR: pull_back_recur(frame, op); break;
    case OP_BIND:
    case OP_IF: pull_back_if(frame, op); break;
    case OP_TILE: pull_back_tile(frame, op); break;
    case OP_ATTEMPT: pull_back_attempt(frame, op); break;
    case OP_CUSTOM_GRADIENT: pull_back_custom(frame, op); break;
    default: fail(frame->reversal->error, op->span, "%s can't be differentiated", describe_op(op));
    }
}
