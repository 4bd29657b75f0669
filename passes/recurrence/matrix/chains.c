#include "passes/recurrence/matrix/chains.h"

/* No contraction has this label, so it is free for the axis between the two transitions. */
enum { LABEL_BETWEEN = 2 * MAX_RANK };

/* far @ near @ state, with the labels of the product `op`. */
typedef struct Chain {
    const Op *op;
    Named far, near, state;
    Axes summed;
} Chain;

/* An operand of the product `inner`, whose result has these labels. */
static Named factor_of(const Op *inner, int side, const Axes *labels) {
    Named factor = {op_operand(inner, side), *operand_labels(inner, side)};
    EACH (axis, factor.labels) {
        int kept = axes_find(&inner->attributes.axes, factor.labels.items[axis]);
        factor.labels.items[axis] = (signed char)(kept < 0 ? LABEL_BETWEEN : labels->items[kept]);
    }
    return factor;
}

static bool find_chain(const MatrixStep *step, Chain *chain) {
    const Op *op = step->obstacle;
    if (!op || op->kind != OP_CONTRACT || summed_shape(op).rank != 1) return false;
    int side = set_has(&step->forms, op_operand(op, 0));
    const Op *inner = value_defined_by(op_operand(op, side), OP_CONTRACT);
    if (!inner || summed_shape(inner).rank != 1 || set_has(&step->dependent, op_result(inner)))
        return false;
    Named state = {op_operand(op, !side), *operand_labels(op, !side)},
          factors[] = {factor_of(inner, 0, operand_labels(op, side)),
                       factor_of(inner, 1, operand_labels(op, side))};
    Axes summed = labels_without(state.labels, op->attributes.axes);
    int near = labels_meet(factors[1].labels, summed);
    *chain = (Chain){op, factors[!near], factors[near], state, summed};
    return !labels_meet(chain->far.labels, summed);
}

static Named rewritten_named(const Rewriter *rewriter, Named tensor) {
    return (Named){rewritten(rewriter, tensor.value), tensor.labels};
}

static bool regroup(Rewriter *rewriter, const Op *op) {
    const Chain *chain = rewriter->context;
    Builder *builder = rewriter->builder;
    if (op != chain->op) return false;
    Named state = named_contract(builder, rewritten_named(rewriter, chain->near),
                                 rewritten_named(rewriter, chain->state), chain->summed);
    state = named_contract(builder, rewritten_named(rewriter, chain->far), state,
                           axes_range(LABEL_BETWEEN, 1));
    rewrite_set(rewriter, op_result(op), named_in_order(builder, state, op->attributes.axes));
    return true;
}

bool regroup_transitions(Rewriter *rewriter, const Op *loop, const MatrixStep *step) {
    Chain chain;
    if (!find_chain(step, &chain)) return false;
    Rewriter regrouper = {rewriter->builder, regroup, .context = &chain};
    Values inputs = op_inputs(rewriter->builder->module->arena, loop);
    rewrite_set_all(&regrouper, inputs, rewritten_all(rewriter, inputs));
    rewrite_copy(&regrouper, loop);
    rewrite_set_all(rewriter, loop->results, rewritten_all(&regrouper, loop->results));
    return true;
}
