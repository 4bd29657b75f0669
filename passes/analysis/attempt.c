#include "passes/analysis/attempt.h"

#include "ir/tensor/uses.h"

#include <math.h>

Value *build_are_finite(Builder *builder, Values values) {
    Element widest = ELEMENT_F32;
    EACH (i, values)
        if (values.items[i]->type.element == ELEMENT_F64) widest = ELEMENT_F64;
    Value *total = build_splat(builder, (Type){.element = widest}, (Scalar){0});
    EACH (i, values) {
        Value *value = build_convert(builder, values.items[i], widest);
        Value *sum = build_reduce(builder, SCALAR_ADD, value, axes_range(0, value_rank(value)));
        total = build_binary(builder, SCALAR_ADD, total, sum);
    }
    return build_with_number(builder, SCALAR_LESS, build_unary(builder, SCALAR_ABS, total),
                             INFINITY);
}

/* `late` has the operations of the first region that wait for the check. */
static void build_choice(Rewriter *rewriter, const Op *op, Block late) {
    Builder *builder = rewriter->builder;
    Values fast = op->regions[0]->results;
    int count = op->regions[1]->results.count;
    Value *went_wrong = build_unary(builder, SCALAR_NOT, rewritten(rewriter, LAST(fast)));
    for (int i = count; i < fast.count; i++)
        rewrite_set(rewriter, op->results.items[i], rewritten(rewriter, fast.items[i]));
    Block *exact = rewrite_block(rewriter, op->regions[1]);
    late.results = values_part(fast, 0, count);
    rewrite_set_all(rewriter, values_part(op->results, 0, count),
                    build_if(builder, went_wrong, exact, rewrite_block(rewriter, &late)));
}

void inline_attempt(Rewriter *rewriter, const Op *op) {
    rewrite_inline(rewriter, op->regions[0], (Values){0});
    build_choice(rewriter, op, (Block){0});
}

bool expand_attempt(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_ATTEMPT) return false;
    Arena *arena = rewriter->builder->module->arena;
    Block early = *op->regions[0], late = {0};
    early.results = values_part(early.results, op->regions[1]->results.count, early.results.count);
    Map needed = live_values(arena, &early, true);
    EACH (i, early.ops) {
        if (set_has_any(&needed, early.ops.items[i]->results))
            rewrite_op(rewriter, early.ops.items[i]);
        else
            PUSH(arena, late.ops, early.ops.items[i]);
    }
    build_choice(rewriter, op, late);
    return true;
}
