/* heads: runs a wide state that has no chunked form one head at a time.
 *
 *     recur k_t[B, H, K] from W[B, H, K, V] {              parallel over B, H {
 *       next W - outer(k_t, tanh(k_t @ W))       ->          recur k_t[K] from W[K, V] { ... }
 *     }                                                    }
 *
 * Such a step makes several passes over its state. One head's then stays in the first cache, and
 * threads take whole heads rather than meeting in every step. The grad pass does this before it
 * adds checkpoints, so that the states of a segment stay in the cache too. */
#include "passes/recurrence/matrix/wide_loops.h"

#include "passes/analysis/describe.h"
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"
#include "passes/recurrence/matrix/heads.h"

/* This is a tuned break-even point: with fewer elements, starting a step's kernels costs more than
 * the cache saves. */
enum { FEWEST_IN_A_HEAD = 4096 };

typedef struct Instance {
    const Heads *heads;
    Attributes attributes;
    const Op **loop;
} Instance;

static double elements_in(Values values) {
    double count = 0;
    EACH (i, values)
        count += typical_elements(&values.items[i]->type.shape);
    return count;
}

/* Without a sum on the way to its next state, a loop is a single pass already. */
static bool sums_for_its_state(Arena *arena, const Op *loop) {
    const Block *body = loop->regions[0];
    Map needed = {0};
    set_add_all(arena, &needed, values_part(body->results, 0, loop->attributes.count));
    for (int i = body->ops.count - 1; i >= 0; i--) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&needed, op->results)) continue;
        if ((op->kind == OP_CONTRACT || op->kind == OP_REDUCE) && summed_shape(op).rank)
            return true;
        set_add_all(arena, &needed, op_inputs(arena, op));
    }
    return false;
}

/* Each instance would read the weights again, so those must be small beside its state. */
static bool split_first_axis(Builder *builder, Heads *heads, const Target *target) {
    Values arguments = heads->step->arguments;
    const Value *first = arguments.items[0];
    double state = elements_in(values_part(arguments, 0, heads->carry_count));
    if (value_rank(first) <= 2 || state * LANE_BYTES < target->near_bytes / 2.0) return false;
    double each = state / size_typical(value_extent(first, 0));
    Values invariants =
        values_part(arguments, heads->carry_count + heads->sequence_count, arguments.count);
    return each >= FEWEST_IN_A_HEAD && elements_in(invariants) <= each &&
           heads_split(builder, heads, 0);
}

static Values build_instance(Builder *builder, Values inputs, const void *context) {
    const Instance *instance = context;
    Values results = heads_build_steps(builder, instance->heads, instance->attributes, inputs);
    *instance->loop = results.items[0]->op;
    return results;
}

const Op *split_wide_loop(Rewriter *rewriter, const Op *loop, const Target *target) {
    Builder *builder = rewriter->builder;
    if (loop->kind != OP_RECUR || loop->attributes.form != LOOP_FORM_OPEN ||
        !loop->attributes.count || !sums_for_its_state(builder->module->arena, loop))
        return NULL;
    Heads heads = heads_of_loop(rewriter, loop);
    while (split_first_axis(builder, &heads, target))
        continue;
    if (!heads.instances.rank) return NULL;
    const Op *inner = NULL;
    rewrite_set_all(rewriter, loop->results,
                    heads_build(builder, &heads, build_instance,
                                &(Instance){&heads, loop->attributes, &inner}));
    return inner;
}

typedef struct Splitting {
    const Function *function;
    const Target *target;
} Splitting;

static bool split_op(Rewriter *rewriter, const Op *op) {
    const Splitting *splitting = rewriter->context;
    Module *module = rewriter->builder->module;
    const Op *inner = op->kind == OP_RECUR && wide_state_elements(op)
                          ? split_wide_loop(rewriter, op, splitting->target)
                          : NULL;
    if (inner)
        module_remark(module, "heads", splitting->function, op->span, "%s runs %s at a time",
                      describe_carry(module->arena, op->regions[0]->arguments.items[0]),
                      shape_string(module->arena, &op_operand(inner, 0)->type.shape));
    return inner != NULL;
}

/* A push keeps its state where it is, and updates that in place. */
void split_into_heads(Module *module, Function *function, const PassOptions *options) {
    Splitting splitting = {function, platform_lead(&options->platform)};
    if (function->role == ROLE_WHOLE) rewrite_function(module, function, split_op, &splitting);
}
