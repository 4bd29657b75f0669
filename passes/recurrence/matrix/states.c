/* matrix-states: gives a matrix state a loop of its own, and marks that loop to be chunked.
 *
 *     recur x_t from S, m {                      k, m = recur x_t from m { ... }
 *       k = x_t @ W                              r = recur k_t, m_t from S, chunked {
 *       m = max(m, ...)                            S = exp(m_t) * S + outer(k_t, k_t)
 *       S = exp(m) * S + outer(k, k)     ->        yield k_t @ S
 *       yield (k @ S) @ V                        }
 *     }                                          y = recur r_t { yield r_t @ V }
 *
 * The first loop has the carries and the costly work that the state needs, and the last loop has
 * whatever else there was. Both are open to the other passes, and to this one again. Elementwise
 * work stays with the state, where it needs no memory of the sequence's length.
 *
 * form.h says which steps qualify, and chunks.c does the chunking. */
#include "passes/analysis/describe.h"
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"
#include "passes/recurrence/linear.h"
#include "passes/recurrence/matrix/chains.h"
#include "passes/recurrence/matrix/choice.h"
#include "passes/recurrence/matrix/fission.h"

typedef struct Marking {
    const Function *function;
    const Target *target;
    bool is_differentiated;
    bool changed;
} Marking;

static bool share_a_query(const Read *first, const Read *second) {
    EACH (i, first->query.factors)
        EACH (j, second->query.factors)
            if (first->query.factors.items[i].tensor.value ==
                second->query.factors.items[j].tensor.value)
                return true;
    return false;
}

/* Whether the step's last matrix is a vector that is read with a query of the first, as a
 * normaliser is. The two then share their scores. */
static bool is_companion(const MatrixStep *step) {
    if (step->reason || value_label(&LAST(step->matrices)) >= 0) return false;
    EACH (i, step->reads)
        EACH (j, step->reads) {
            const Read *first = &step->reads.items[i], *last = &step->reads.items[j];
            if (!first->form->matrix && last->form->matrix == step->matrices.count - 1 &&
                share_a_query(first, last))
                return true;
        }
    return false;
}

static MatrixStep with_companions(Arena *arena, const Op *loop, MatrixStep step) {
    Carries members = {0};
    PUSH(arena, members, step.matrices.items[0].carry);
    for (int carry = 0; carry < loop->attributes.count; carry++) {
        if (carry == members.items[0] ||
            op_operand(loop, carry)->type.element != step.matrices.items[0].element)
            continue;
        PUSH(arena, members, carry);
        MatrixStep larger =
            matrix_step_find(arena, loop->regions[0], loop->attributes.count, members);
        if (is_companion(&larger) && !feeds_back_through(arena, loop, &larger))
            step = larger;
        else
            members.count--;
    }
    return step;
}

/* Whether the carry is a large part of a state that is far larger than a step's inputs. Nobody
 * expects chunks of any other carry, so those get no remark. */
static bool looks_like_a_matrix(const Op *loop, const Value *carry) {
    double state = wide_state_elements(loop);
    return state && 2 * typical_elements(&carry->type.shape) * loop->attributes.count >= state;
}

/* Returns NULL if the carry is to be chunked, and otherwise says why it isn't. */
static const char *find_obstacle(Module *module, const Marking *marking, const Op *loop,
                                 const MatrixStep *step) {
    if (step->reason)
        return string_format(module->arena, "%s%s", step->reason,
                             quote_operation(module->arena, step->obstacle));
    if (feeds_back_through(module->arena, loop, step))
        return "depends on its own reads through another carry";
    if (!choose_chunks(step, marking->target, marking->is_differentiated).length)
        return "is so small that steps cost less";
    return NULL;
}

/* Chunks only run forwards, so the sequences are reversed instead. The next round marks that loop.
 */
static void run_forwards(Rewriter *rewriter, const Op *loop) {
    Builder *builder = rewriter->builder;
    Attributes attributes = loop->attributes;
    attributes.reverse = false;
    Values operands = rewritten_all(rewriter, loop->operands);
    for (int i = attributes.count; i < operands.count; i++)
        operands.items[i] = build_reverse(builder, operands.items[i], 0);
    Values results = build_loop(builder, OP_RECUR, attributes, operands,
                                rewrite_block(rewriter, loop->regions[0]));
    EACH (i, results)
        rewrite_set(rewriter, loop->results.items[i],
                    i < attributes.count ? results.items[i]
                                         : build_reverse(builder, results.items[i], 0));
}

static bool mark_carry(Rewriter *rewriter, const Op *loop, int carry) {
    Marking *marking = rewriter->context;
    Module *module = rewriter->builder->module;
    const Value *state = loop->regions[0]->arguments.items[carry];
    if (!value_is_float(state) || element_is_narrow(state->type.element) || value_rank(state) < 2)
        return false;
    MatrixStep step = matrix_step_find(module->arena, loop->regions[0], loop->attributes.count,
                                       (Carries){&carry, 1, 0});
    if (regroup_transitions(rewriter, loop, &step)) return marking->changed = true;
    const char *obstacle = find_obstacle(module, marking, loop, &step);
    if (obstacle && looks_like_a_matrix(loop, state))
        module_remark(module, "matrix-states", marking->function, loop->span,
                      "isn't chunked: %s %s", describe_carry(module->arena, state), obstacle);
    if (obstacle) return false;
    step = with_companions(module->arena, loop, step);
    if (loop->attributes.reverse)
        run_forwards(rewriter, loop);
    else
        split_off_matrices(rewriter, loop, &step);
    return marking->changed = true;
}

static bool mark_op(Rewriter *rewriter, const Op *op) {
    Marking *marking = rewriter->context;
    if (op->kind == OP_GRAD && !marking->is_differentiated) {
        marking->is_differentiated = true;
        rewrite_copy(rewriter, op);
        marking->is_differentiated = false;
        return true;
    }
    if (op->kind != OP_RECUR || op->attributes.form != LOOP_FORM_OPEN) return false;
    for (int carry = 0; carry < op->attributes.count; carry++)
        if (mark_carry(rewriter, op, carry)) return true;
    return false;
}

void mark_matrix_states(Module *module, Function *function, const PassOptions *options) {
    Marking marking = {function, platform_lead(&options->platform), .changed = true};
    while (marking.changed) {
        marking.changed = false;
        rewrite_function(module, function, mark_op, &marking);
    }
}
