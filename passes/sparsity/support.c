/* support: a sum weighted by a sparse mapping, such as sparsemax, reads only the rows in its
 * support: those whose weight isn't zero.
 *
 *     p = max(s - threshold(s), 0)                p = max(s - threshold(s), 0)
 *     y = contract p[i, j], V[j, d]       ->      y = contract p[i, j], V[j, d] skips_zeros
 *
 * The gradient of the scores is zero wherever p is, so its product with the keys gains too. */
#include "passes/analysis/below.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* In a shorter row most weights are nonzero, and narrower values cost less to read than to skip. */
enum { FEWEST_WEIGHTS = 32, NARROWEST = 8 };

typedef struct SupportPass {
    const Function *function;
    Map below;
} SupportPass;

/* Whether the product sums over the weights' last axis, and the other operand's last axis is the
 * result's. */
static bool weighs_rows(const Op *op, const Axes *weights, const Axes *values) {
    const Axes *result = &op->attributes.axes;
    Shape summed = summed_shape(op);
    return summed.rank == 1 && summed.extents[0]->range.most >= FEWEST_WEIGHTS && result->count &&
           axes_find(result, LAST(*weights)) < 0 && LAST(*values) == LAST(*result) &&
           axes_find(weights, LAST(*result)) < 0 &&
           value_extent(op_result(op), result->count - 1)->range.most >= NARROWEST;
}

static bool support_op(Rewriter *rewriter, const Op *op) {
    const SupportPass *pass = rewriter->context;
    if (op->kind != OP_CONTRACT || !value_is_float(op_result(op))) return false;
    const Axes labels[] = {op->attributes.left, op->attributes.right};
    for (int side = 0; side < 2; side++) {
        Value *weights = op_operand(op, side), *values = op_operand(op, !side);
        if (!zeroed_by(&pass->below, weights) || !weighs_rows(op, &labels[side], &labels[!side]))
            continue;
        Op pattern = {OP_CONTRACT,
                      {.left = labels[side],
                       .right = labels[!side],
                       .axes = op->attributes.axes,
                       .skips_zeros = true},
                      .operands = rewritten_all(rewriter, VALUES(weights, values))};
        rewrite_set(rewriter, op_result(op),
                    build_folded(rewriter->builder, &pattern, op_result(op)->type));
        module_remark(rewriter->builder->module, "support", pass->function, op->span,
                      "reads only the rows whose weights pass the threshold");
        return true;
    }
    return false;
}

void read_supports(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    SupportPass pass = {function, below_thresholds_find(module->arena, function->body)};
    if (pass.below.count) rewrite_function(module, function, support_op, &pass);
}
