/* sweep-scans: runs each scan as one sweep through time, vectorised across its lanes.
 *
 *     a, h = scan (p, q) from (1, h0) { ... }    ->    h = recur p_t, q_t { next p_t * h + q_t }
 *
 * The operator becomes the body of a recur, and then loses the parts that nothing reads. A scan can
 * only give the carry before each step by shifting its output. The sweep yields that carry
 * directly, and the shift is dropped.
 *
 * A GPU's threads can share the steps of a scan. So there it keeps all its parts, and is marked as
 * associative, unless its lanes alone are enough to keep the threads busy. */
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"

typedef struct Sweeping {
    Map carries_before; /* keyed by the shifted outputs that they replace */
    LoopForm form;      /* for the sweeps; an open one stands for the scan's own */
    bool spares_shared; /* it leaves the scans whose steps a GPU's threads will share */
    Uses uses;
    int parallel_depth;
} Sweeping;

static void sweep(Rewriter *rewriter, const Op *scan) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Attributes attributes = scan->attributes;
    int count = attributes.count;
    Sweeping *sweeping = rewriter->context;
    if (sweeping->form) attributes.form = sweeping->form;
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
        map_set_pointer(arena, &sweeping->carries_before, shifted, results.items[2 * count + i]);
    }
}

static bool stays_scan(const Sweeping *sweeping, const Op *scan, Sizes *sizes) {
    /* This is about the threads that a large GPU runs in one cycle. */
    enum { MANY_LANES = 8192 };
    return sweeping->spares_shared && !sweeping->parallel_depth &&
           !only_reading_sum(&sweeping->uses, scan) &&
           size_estimate(shape_count(sizes, &op_operand(scan, 0)->type.shape), 1) < MANY_LANES;
}

static bool sweep_op(Rewriter *rewriter, const Op *op) {
    Sweeping *sweeping = rewriter->context;
    if (op->kind == OP_SCAN && !stays_scan(sweeping, op, &rewriter->builder->module->sizes)) {
        sweep(rewriter, op);
        return true;
    }
    int is_parallel = op->attributes.form == LOOP_FORM_PARALLEL;
    sweeping->parallel_depth += is_parallel;
    rewrite_copy(rewriter, op);
    sweeping->parallel_depth -= is_parallel;
    Value *before = op->kind == OP_SLICE ? map_get_pointer(&sweeping->carries_before,
                                                           rewritten(rewriter, op_result(op)))
                                         : NULL;
    if (before) rewrite_set(rewriter, op_result(op), before);
    return true;
}

void sweep_scans(Module *module, Function *function, const PassOptions *options) {
    Sweeping sweeping = {.spares_shared = options->platform.device != NULL};
    if (sweeping.spares_shared) sweeping.uses = uses_find(module->arena, function->body);
    rewrite_function(module, function, sweep_op, &sweeping);
    simplify(module, function, options);
    if (sweeping.spares_shared)
        rewrite_function(module, function, sweep_op, &(Sweeping){.form = LOOP_FORM_ASSOCIATIVE});
}
