/* grad: replaces each `grad` by its function and then the function's operations in reverse, each
 * turned into its transposed derivative.
 *
 *     h = recur a_t, b_t from h0 {         h, as before
 *       next a_t * h + b_t           ->    d_a, d_b = recur a_t, before_t, d_h_t reverse from r {
 *     }                                      g = r + d_h_t
 *                                            yield g * before_t, g
 *                                            next a_t * g
 *                                          }
 *
 * The result is ordinary IR. The loop on the right is linear in its carry even if the one on the
 * left isn't, so the scan pass turns it into a reversed scan if its step is elementwise. Inner
 * gradients are expanded first, and so can be differentiated again; custom gradients and
 * stop_gradient are erased last.
 *
 *     prepare_loops.c   puts loops in the form that the others expect
 *     checkpoints.c     nests a loop whose state is too wide to keep for each step
 *     cotangents.c      walks a block backwards, and sums what each value is given
 *     elementwise.c     the table of scalar derivatives
 *     rules.c           the table for the other operations without regions
 *     convolutions.c    the gradient of a convolution's signal
 *     regions.c         recurrences, branches and custom gradients
 *     tiles.c           tile loops, which matrix states have become by then
 *     attempts.c        fast forms that fall back on exact ones */
#include "passes/analysis/attempt.h"
#include "passes/autodiff/activity.h"
#include "passes/autodiff/reverse.h"
#include "passes/passes.h"
#include "passes/recurrence/matrix/chunks.h"

typedef struct Expansion {
    const Function *function;
    const Target *target; /* NULL where matrix states must not be chunked */
    Error *error;
    bool splits_heads;
} Expansion;

static Values differentiate(Builder *builder, const Block *function, Values operands,
                            Error *error) {
    Arena *arena = builder->module->arena;
    Values seeds = values_part(operands, function->arguments.count, operands.count), outputs = {0};
    EACH (i, seeds)
        if (!value_is_number(seeds.items[i], 0)) PUSH(arena, outputs, function->results.items[i]);
    Reversal reversal = {{builder, replay_op, .context = &reversal},
                         .active = active_values(arena, function, outputs),
                         .error = error};
    Frame frame = {&reversal, .builder = builder};
    Values results = rewrite_inline(&reversal.primal, function, operands);
    EACH (i, seeds)
        contribute(&frame, function->results.items[i], whole(seeds.items[i], NULL));
    pull_back_block(&frame, function);
    EACH (i, function->arguments)
        PUSH(arena, results, total_or_zero(&frame, function->arguments.items[i]));
    return results;
}

/* Only the outermost gradient gets chunks, since the gradient of a chunk is of the first order. */
static bool expand_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_GRAD) return false;
    Expansion *expansion = rewriter->context;
    const Target *target = expansion->target;
    Block *function = op->regions[0];
    if (target)
        function = chunk_for_gradient(rewriter->builder, expansion->function, function, target);
    expansion->target = NULL;
    function = prepare_loops(rewriter->builder, rewrite_block(rewriter, function),
                             expansion->splits_heads ? target : NULL);
    expansion->target = target;
    rewrite_set_all(rewriter, op->results,
                    differentiate(rewriter->builder, function,
                                  rewritten_all(rewriter, op->operands), expansion->error));
    return true;
}

static bool erase_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_STOP_GRADIENT && op->kind != OP_CUSTOM_GRADIENT)
        return expand_attempt(rewriter, op);
    Values values = rewritten_all(rewriter, op->operands);
    if (op->kind == OP_CUSTOM_GRADIENT) values = rewrite_inline(rewriter, op->regions[0], values);
    rewrite_set_all(rewriter, op->results, values);
    return true;
}

static bool contains(const Block *block, OpKind kind) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind == kind) return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (contains(op->regions[region], kind)) return true;
    }
    return false;
}

bool expand_gradients(Module *module, const PassOptions *options, Error *error) {
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        bool differentiates = contains(function->body, OP_GRAD);
        /* Tile loops don't stream. */
        bool may_chunk = !options->stream_dimension || function->is_vjp;
        Expansion expansion = {
            function, may_chunk ? platform_lead(&options->platform) : NULL, error,
            !options->platform.device && !strings_contain(options->disabled, "heads")};
        if (differentiates) rewrite_function(module, function, expand_op, &expansion);
        if (error->fault) return false;
        if (contains(function->body, OP_STOP_GRADIENT) || contains(function->body, OP_ATTEMPT) ||
            contains(function->body, OP_CUSTOM_GRADIENT))
            rewrite_function(module, function, erase_op, NULL);
        /* The loops save every carry, so this removes those that no derivative reads. */
        if (differentiates) simplify(module, function, options);
    }
    return true;
}

/* step-gradients: the same, ahead of time, for a step that descends a gradient in its own state.
 *
 *     _, dW = grad(fn(W) = sum((k @ W - v) ** 2) / 2, W)    ->    dW = outer(k, k @ W - v)
 *
 * The passes before grad then see the reads and writes that test-time training is made of. */
static bool is_gradient_of_state(const Op *op) {
    if (op->kind != OP_GRAD || contains(op->regions[0], OP_RECUR) ||
        contains(op->regions[0], OP_GRAD))
        return false;
    EACH (i, op->regions[0]->arguments)
        if (value_rank(op_operand(op, i)) >= 2 &&
            !value_defined_by(op_operand(op, i), OP_PARAMETER))
            return true;
    return false;
}

static bool expand_in_step(Rewriter *rewriter, const Op *op) {
    return is_gradient_of_state(op) && expand_op(rewriter, op);
}

static bool expand_in_loops(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_RECUR) return false;
    rewriter->rule = expand_in_step;
    rewrite_copy(rewriter, op);
    rewriter->rule = expand_in_loops;
    return true;
}

void expand_step_gradients(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    if (!contains(function->body, OP_GRAD)) return;
    Block *before = function->body;
    Error error = {.arena = module->arena};
    rewrite_function(module, function, expand_in_loops, &(Expansion){function, .error = &error});
    /* The grad pass reports what has no derivative. */
    if (error.fault) function->body = before;
}
