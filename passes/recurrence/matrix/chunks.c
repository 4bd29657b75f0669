/* chunks: runs each loop that matrix-states has marked as matrix products over chunks of time.
 *
 *     y = recur q_t, k_t, v_t from S {          parallel over the batch and the heads {
 *       S = a * S + outer(k_t, v_t)               y = tile t, by 16, from S {
 *       yield q_t @ S                     ->        attempt {
 *     }                                               y = (G q) @ S + (G * (q @ k')) @ v
 *                                                     next G S + (G k)' @ v
 *                                                   } else { the old loop, on this chunk }
 *                                                 }
 *                                               }
 *
 * The grad pass does this to the loops that it differentiates, so that their gradients are products
 * too, and save one state for each chunk. The other loops wait until their streams are derived.
 *
 *     heads.c      the parallel loops
 *     chunk.c      the products, with decays.c and feedback.c
 *     choice.c     the length of a chunk */
#include "passes/recurrence/matrix/chunks.h"

#include "passes/analysis/attempt.h"
#include "passes/analysis/describe.h"
#include "passes/passes.h"
#include "passes/recurrence/matrix/choice.h"
#include "passes/recurrence/matrix/chunk.h"
#include "passes/recurrence/matrix/heads.h"

typedef struct Chunking {
    const Function *function;
    const Target *target;
    bool is_differentiated;
    bool changed;
} Chunking;

/* One loop, and how it is to run. */
typedef struct Plan {
    Heads heads;
    MatrixStep step; /* of one instance */
    const Size *length;
    ChunkChoice choice;
    bool is_differentiated;
} Plan;

static ChunkInputs sort_inputs(const Plan *plan, Values inputs) {
    int carries = plan->heads.carry_count, end = carries + plan->heads.sequence_count;
    return (ChunkInputs){values_part(inputs, 0, carries),
                         values_part(inputs, carries, end),
                         values_part(inputs, end, inputs.count),
                         plan->length,
                         plan->choice.length,
                         plan->is_differentiated};
}

static Values build_steps(Builder *builder, const Plan *plan, ChunkInputs inputs) {
    Arena *arena = builder->module->arena;
    Values all = {0};
    values_append(arena, &all, inputs.carries);
    values_append(arena, &all, inputs.sequences);
    values_append(arena, &all, inputs.invariants);
    Attributes loop = {
        .form = LOOP_FORM_SEQUENTIAL, .count = inputs.carries.count, .length = inputs.taken};
    return heads_build_steps(builder, &plan->heads, loop, all);
}

static Values build_head_by_steps(Builder *builder, Values inputs, const void *context) {
    return build_steps(builder, context, sort_inputs(context, inputs));
}

static Values build_head_by_chunks(Builder *builder, Values inputs, const void *context) {
    const Plan *plan = context;
    ChunkInputs whole = sort_inputs(plan, inputs), chunk = whole;
    Attributes loop = tile_attributes(
        plan->length, size_constant(&builder->module->sizes, plan->choice.length), "chunk");
    loop.count = whole.carries.count;
    loop.axes.count = plan->heads.step->results.count - loop.count;
    block_begin(builder);
    chunk.taken = tile_taken(&loop);
    chunk.carries = block_arguments_like(builder, whole.carries);
    chunk.sequences = (Values){0};
    EACH (i, whole.sequences)
        PUSH(builder->module->arena, chunk.sequences,
             build_slice(builder, whole.sequences.items[i], 0, loop.start, chunk.taken, 1));
    Block *products = build_chunk(builder, &plan->step, chunk);
    block_begin(builder);
    Block *steps = block_end(builder, build_steps(builder, plan, chunk));
    Values results = values_part(build_attempt(builder, products, steps), 0, steps->results.count);
    return build_loop(builder, OP_TILE, loop, whole.carries, block_end(builder, results));
}

static Block *build_branch(Builder *builder, const Plan *plan, HeadBuilder *build) {
    block_begin(builder);
    return block_end(builder, heads_build(builder, &plan->heads, build, plan));
}

static Values build_plan(Builder *builder, const Plan *plan) {
    Range lengths = plan->length->range;
    if (!plan->choice.length || lengths.most < plan->choice.fewest_steps)
        return heads_build(builder, &plan->heads, build_head_by_steps, plan);
    if (plan->is_differentiated || lengths.least >= plan->choice.fewest_steps)
        return heads_build(builder, &plan->heads, build_head_by_chunks, plan);
    Value *is_short = build_with_number(builder, SCALAR_LESS, build_size(builder, plan->length),
                                        plan->choice.fewest_steps);
    Block *if_short = build_branch(builder, plan, build_head_by_steps);
    return build_if(builder, is_short, if_short, build_branch(builder, plan, build_head_by_chunks));
}

/* Other passes may have changed the step since it was marked, so nothing is taken for granted. */
static bool analyse(Arena *arena, Plan *plan) {
    const Block *body = plan->heads.step;
    plan->step = matrix_step_of_all(arena, body, plan->heads.carry_count);
    EACH (i, body->ops)
        if (!can_batch(body->ops.items[i])) return false;
    return !plan->step.reason && plan->step.matrices.count &&
           body->results.count - plan->heads.carry_count <= MAX_RANK;
}

static Plan plan_loop(Rewriter *rewriter, const Op *loop) {
    const Chunking *chunking = rewriter->context;
    Arena *arena = rewriter->builder->module->arena;
    Plan plan = {heads_of_loop(rewriter, loop), .length = loop->attributes.length,
                 .is_differentiated = chunking->is_differentiated};
    if (!analyse(arena, &plan)) return plan;
    ChunkChoice choice = choose_chunks(&plan.step, chunking->target, plan.is_differentiated);
    Axes labels = instance_labels(plan.step.matrices.items, chunking->target);
    EACH (i, labels)
        heads_split(rewriter->builder, &plan.heads,
                    labels.items[i] - LABEL_STATE - plan.heads.instances.rank);
    if (analyse(arena, &plan)) plan.choice = choice;
    return plan;
}

static void remark(Module *module, const Function *function, const Op *loop, const Plan *plan) {
    const char *name = describe_carry(module->arena, loop->regions[0]->arguments.items[0]);
    if (!plan->choice.length) {
        module_remark(module, "matrix-states", function, loop->span, "isn't chunked: %s %s", name,
                      plan->step.reason ? plan->step.reason : "is cheaper step by step");
        return;
    }
    bool has_feedback = false;
    EACH (i, plan->step.reads)
        has_feedback |= set_has(&plan->step.feedback, plan->step.reads.items[i].result.value);
    module_remark(module, "chunks", function, loop->span,
                  "%s runs as matrix products over chunks of %d steps, %s at a time%s%s", name,
                  plan->choice.length,
                  shape_string(module->arena, &plan->step.matrices.items[0].shape),
                  has_feedback ? ", with a substitution for the values that depend on reads" : "",
                  plan->is_differentiated ? "; its gradient saves one state for each chunk" : "");
}

static bool chunk_op(Rewriter *rewriter, const Op *op) {
    Chunking *chunking = rewriter->context;
    /* An inner gradient is differentiated again, which the gradient of a chunk can't be. */
    if (op->kind == OP_GRAD || op->kind == OP_CUSTOM_GRADIENT) {
        rewriter->rule = NULL;
        rewrite_copy(rewriter, op);
        rewriter->rule = chunk_op;
        return true;
    }
    if (op->attributes.form != LOOP_FORM_CHUNKED) return false;
    Plan plan = plan_loop(rewriter, op);
    remark(rewriter->builder->module, chunking->function, op, &plan);
    if (!plan.choice.length && plan.is_differentiated) return false;
    rewrite_set_all(rewriter, op->results, build_plan(rewriter->builder, &plan));
    chunking->changed = true;
    return true;
}

Block *chunk_for_gradient(Builder *builder, const Function *function, Block *block,
                          const Target *target) {
    Chunking chunking = {function, target, .is_differentiated = true};
    Block *chunked = rewrite_block(&(Rewriter){builder, chunk_op, .context = &chunking}, block);
    return chunking.changed ? chunked : block;
}

void chunk_matrix_states(Module *module, Function *function, const PassOptions *options) {
    Chunking chunking = {function, .target = platform_lead(&options->platform)};
    rewrite_function(module, function, chunk_op, &chunking);
    if (chunking.changed) rewrite_function(module, function, expand_attempt, NULL);
}
