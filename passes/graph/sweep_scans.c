/* sweep-scans: runs each scan as one sweep through time, vectorised across its lanes.
 *
 *     a, h = scan (p, q) from (1, h0) { ... }      ->      h = recur p_t, q_t { next p_t * h + q_t
 * }
 *
 * The operator becomes the body of a recur, and then loses the parts that nothing reads. */
#include "passes/graph/passes.h"

static bool sweep_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_SCAN) return false;
    Block body = *op->regions[0];
    body.results = values_part(body.results, 0, body.results.count);
    values_append(rewriter->builder->module->arena, &body.results, op->regions[0]->results);
    Attributes attributes = op->attributes;
    attributes.data = NULL;
    Values operands = rewritten_all(rewriter, op->operands);
    Block *region = rewrite_block(rewriter, &body);
    rewrite_set_all(rewriter, op->results,
                    build_loop(rewriter->builder, OP_RECUR, attributes, operands, region));
    return true;
}

void sweep_scans(Module *module, Function *function, const PassOptions *options) {
    rewrite_function(module, function, sweep_op, NULL);
    simplify(module, function, options);
}
