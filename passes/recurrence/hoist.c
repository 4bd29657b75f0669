/* hoist: leaves in a recur only the work that one step needs from the step before.
 *
 *     y = recur x_t in x {                       p = x @ W          all steps in one product
 *       h = tanh(x_t @ W + h @ U)        ->      h = recur p_t in p { next tanh(p_t + h @ U) }
 *       yield h @ V                              y = h @ V
 *     }
 *
 * Work that depends on no carry moves before the loop, and work that no carry depends on moves
 * after it. A loop with nothing left disappears. If the state is much larger than a step's inputs
 * and outputs, values of about its size stay in the loop with the sums that read them, since moving
 * them would store them for every step.
 *
 * A check on data must not fail when the loop has no steps, so it is made once for each step even
 * if it is loop-invariant. */
#include "passes/recurrence/hoist.h"

#include "passes/analysis/wide_state.h"
#include "passes/passes.h"
#include "passes/recurrence/batch.h"

typedef struct Hoisting {
    Rewriter *rewriter;
    Arena *arena;
    const Op *loop;
    const Block *body;
    Map stepwise; /* values that differ from step to step */
    Map carried;  /* of those, the ones that can't be computed before the loop */
    Map staying;  /* of those, the ones that can't be computed after it either */
    Batcher batcher;
    const Op *rebuilt; /* the loop that is left, if any */
} Hoisting;

static bool is_as_wide(const Value *value, double wide_state) {
    /* This is a tuned break-even point: a value counts as wide above a quarter of the state's
     * size. */
    enum { PARTS_OF_A_STATE = 4 };
    return wide_state && typical_elements(&value->type.shape) * PARTS_OF_A_STATE > wide_state;
}

static bool sums_wide_value(const Hoisting *hoisting, const Op *op, double wide_state) {
    EACH (i, op->operands)
        if ((op->kind == OP_REDUCE || op->kind == OP_CONTRACT) &&
            set_has(&hoisting->carried, op_operand(op, i)) &&
            is_as_wide(op_operand(op, i), wide_state))
            return true;
    return false;
}

static bool is_made_of_weights(const Value *value, int depth) {
    if (!value->op || value->op->regions[0] || !depth) return false;
    EACH (i, value->op->operands)
        if (!is_made_of_weights(op_operand(value->op, i), depth - 1)) return false;
    return true;
}

static bool needs_a_step(const Hoisting *hoisting, const Op *op) {
    /* This bounds a search, and only limits compile time. */
    enum { DEEPEST_INDEX = 8 };
    return hoisting->loop->attributes.length->range.least < 1 && op_can_fail(op) &&
           !is_made_of_weights(op_result(op), DEEPEST_INDEX);
}

static void classify(Hoisting *hoisting) {
    Arena *arena = hoisting->arena;
    const Block *body = hoisting->body;
    int carries = hoisting->loop->attributes.count;
    double wide_state = wide_state_elements(hoisting->loop);
    set_add_all(arena, &hoisting->stepwise, body->arguments);
    set_add_all(arena, &hoisting->carried, values_part(body->arguments, 0, carries));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        Values inputs = op_inputs(arena, op);
        if (!set_has_any(&hoisting->stepwise, inputs) && !needs_a_step(hoisting, op)) continue;
        set_add_all(arena, &hoisting->stepwise, op->results);
        if (set_has_any(&hoisting->carried, inputs) || !can_batch(op) ||
            is_as_wide(op_result(op), wide_state))
            set_add_all(arena, &hoisting->carried, op->results);
    }
    Map needed = {0};
    set_add_all(arena, &needed, values_part(body->results, 0, carries));
    set_add_all(arena, &hoisting->staying, values_part(body->arguments, 0, carries));
    for (int i = body->ops.count - 1; i >= 0; i--) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&hoisting->carried, op->results)) continue;
        if (can_batch(op) && !set_has_any(&needed, op->results) &&
            !sums_wide_value(hoisting, op, wide_state))
            continue;
        set_add_all(arena, &hoisting->staying, op->results);
        set_add_all(arena, &needed, op_inputs(arena, op));
    }
}

/* Adds the values that are in `within` but not in `without`, once each. */
static void collect(Arena *arena, Values *list, Values values, const Map *within,
                    const Map *without) {
    EACH (i, values) {
        Value *value = values.items[i];
        if (set_has(within, value) && !set_has(without, value) && values_find(*list, value) < 0)
            PUSH(arena, *list, value);
    }
}

/* Returns the body without the hoisted work. Values computed before the loop become its sequences,
 * and values needed after it become its outputs. */
static Block remaining_body(const Hoisting *hoisting) {
    Arena *arena = hoisting->arena;
    const Block *body = hoisting->body;
    int carries = hoisting->loop->attributes.count;
    const Map nothing = {0};
    Block rest = {values_part(body->arguments, 0, carries),
                  .results = values_part(body->results, 0, carries)};
    Values outputs = {0};
    collect(arena, &rest.arguments, rest.results, &hoisting->stepwise, &hoisting->carried);
    collect(arena, &outputs, values_part(body->results, carries, body->results.count),
            &hoisting->staying, &nothing);
    EACH (i, body->ops) {
        Op *op = body->ops.items[i];
        if (set_has_any(&hoisting->staying, op->results)) {
            PUSH(arena, rest.ops, op);
            collect(arena, &rest.arguments, op_inputs(arena, op), &hoisting->stepwise,
                    &hoisting->carried);
        } else {
            collect(arena, &outputs, op->operands, &hoisting->staying, &nothing);
        }
    }
    values_append(arena, &rest.results, outputs);
    return rest;
}

static void rebuild_loop(Hoisting *hoisting) {
    Rewriter *rewriter = hoisting->rewriter;
    const Op *loop = hoisting->loop;
    int carries = loop->attributes.count;
    Block rest = remaining_body(hoisting);
    if (!rest.results.count) return;
    Values operands = rewritten_all(rewriter, values_part(loop->operands, 0, carries));
    for (int i = carries; i < rest.arguments.count; i++)
        PUSH(hoisting->arena, operands, batch_of(&hoisting->batcher, rest.arguments.items[i]));
    Block *region = rewrite_block(rewriter, &rest);
    Values results = build_loop(rewriter->builder, OP_RECUR, loop->attributes, operands, region);
    hoisting->rebuilt = results.items[0]->op;
    rewrite_set_all(rewriter, values_part(loop->results, 0, carries), results);
    for (int i = carries; i < rest.results.count; i++)
        batch_set(&hoisting->batcher, rest.results.items[i], results.items[i]);
}

static void move_out(Hoisting *hoisting, bool behind) {
    EACH (i, hoisting->body->ops) {
        const Op *op = hoisting->body->ops.items[i];
        if (set_has_any(&hoisting->carried, op->results) != behind ||
            set_has_any(&hoisting->staying, op->results))
            continue;
        bool is_stepwise = set_has(&hoisting->stepwise, op_result(op));
        (is_stepwise ? batch_for_each_step : batch_op)(&hoisting->batcher, op);
        if (op->kind == OP_CONTRACT && is_stepwise && hoisting->rewriter->context)
            module_remark(hoisting->rewriter->builder->module, "hoist", hoisting->rewriter->context,
                          op->span, "moved %s the loop, as one product for many steps",
                          behind ? "behind" : "in front of");
    }
}

static bool keeps_a_choice(const Hoisting *hoisting) {
    EACH (i, hoisting->body->ops) {
        const Op *op = hoisting->body->ops.items[i];
        ScalarOp scalar = op->attributes.scalar;
        bool chooses = op->regions[0] ||
                       (op_info(op->kind)->attributes & HAS_SCALAR &&
                        (scalar == SCALAR_SELECT || scalar == SCALAR_MIN || scalar == SCALAR_MAX));
        if (chooses && set_has_any(&hoisting->carried, op->results)) return true;
    }
    return false;
}

/* `function` is for remarks, and is NULL for a gradient. */
static bool hoist_loop(Rewriter *rewriter, const Op *op, Function *function, const Op **rebuilt) {
    if (op->kind != OP_RECUR || op->attributes.form != LOOP_FORM_OPEN) return false;
    /* Inner loops go first, so that work which leaves them can leave this loop too. */
    Block *body = rewrite_block(rewriter, op->regions[0]);
    Values operands = rewritten_all(rewriter, op->operands);
    Rewriter mover = {rewriter->builder, .context = function};
    rewrite_set_all(&mover, op->operands, operands);
    Hoisting hoisting = {&mover, rewriter->builder->module->arena, op, body,
                         .batcher = {&mover, .length = op->attributes.length}};
    int carries = op->attributes.count;
    for (int i = carries; i < operands.count; i++)
        batch_set(&hoisting.batcher, body->arguments.items[i], operands.items[i]);
    classify(&hoisting);
    if (!function && keeps_a_choice(&hoisting)) return false;
    move_out(&hoisting, false);
    rebuild_loop(&hoisting);
    move_out(&hoisting, true);
    EACH (i, op->results)
        rewrite_set(rewriter, op->results.items[i],
                    i < carries ? rewritten(&mover, op->results.items[i])
                                : batch_of(&hoisting.batcher, body->results.items[i]));
    *rebuilt = hoisting.rebuilt;
    return true;
}

bool hoist_for_gradient(Rewriter *rewriter, const Op *loop, const Op **rebuilt) {
    return hoist_loop(rewriter, loop, NULL, rebuilt);
}

static bool hoist_op(Rewriter *rewriter, const Op *op) {
    return hoist_loop(rewriter, op, rewriter->context, &(const Op *){NULL});
}

void hoist(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, hoist_op, function);
}
