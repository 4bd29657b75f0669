/* sweep-scans: runs each scan as one sweep through time, vectorised across its lanes.
 *
 *     a, h = scan (p, q) from (1, h0) { ... }    ->    h = recur p_t, q_t { next p_t * h + q_t }
 *
 * The operator becomes the body of a recur, and then loses the parts that nothing reads. A scan can
 * only give the carry before each step by shifting its output. The sweep yields that carry
 * directly, and the shift is dropped. */
#include "passes/passes.h"

static void sweep(Rewriter *rewriter, const Op *scan) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Attributes attributes = scan->attributes;
    int count = attributes.count;
    attributes.data = NULL;
    attributes.is_compensated = false;
    Block body = *scan->regions[0];
    body.results = values_part(body.results, 0, count);
    values_append(arena, &body.results, scan->regions[0]->results);
    values_append(arena, &body.results, values_part(body.arguments, 0, count));
    Values operands = rewritten_all(rewriter, scan->operands);
    Values results =
        build_loop(builder, OP_RECUR, attributes, operands, rewrite_block(rewriter, &body));
    rewrite_set_all(rewriter, scan->results, results);
    for (int i = 0; i < count; i++) {
        Value *shifted = build_carries_before(builder, results.items[count + i], operands.items[i],
                                              attributes.reverse);
        map_set_pointer(arena, rewriter->context, shifted, results.items[2 * count + i]);
    }
}

static bool sweep_op(Rewriter *rewriter, const Op *op) {
    if (op->kind == OP_SCAN) sweep(rewriter, op);
    if (op->kind != OP_SLICE) return op->kind == OP_SCAN;
    rewrite_copy(rewriter, op);
    Value *before = map_get_pointer(rewriter->context, rewritten(rewriter, op_result(op)));
    if (before) rewrite_set(rewriter, op_result(op), before);
    return true;
}

void sweep_scans(Module *module, Function *function, const PassOptions *options) {
    Map carries_before = {0}; /* keyed by the shifted outputs that they replace */
    rewrite_function(module, function, sweep_op, &carries_before);
    simplify(module, function, options);
}
