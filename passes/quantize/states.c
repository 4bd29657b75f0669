/* integer-states: with --calibrate, carries as bytes a state that only products read.
 *
 *     recur from h {                          recur from q = levels(h) {
 *       next f(x, h @ W)            ->          next levels(f(x, ((q - zero) * step) @ W))
 *     }                                       }
 *
 * `quantize` would round the state for those products anyway, and now finds it rounded. A stream
 * keeps the bytes too. A state that adds up, as an LSTM's cell does, stays a float. */
#include "ir/tensor/uses.h"
#include "passes/analysis/describe.h"
#include "passes/passes.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/products.h"

#include <math.h>

typedef struct Narrowing {
    const Function *function;
    const Quantization *quantization;
    WeightValues weights;
    Uses uses;
} Narrowing;

/* Whether only calibrated layers read the value. If so, `range` grows to take in theirs. */
static bool only_layers_read(Arena *arena, const Narrowing *narrowing, const Value *value,
                             ValueRange *range) {
    Users users = users_of(&narrowing->uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        Layer layer;
        ValueRange own;
        if (user && op_info(user->kind)->is_view) {
            if (!only_layers_read(arena, narrowing, op_result(user), range)) return false;
            continue;
        }
        if (!user || !find_layer(arena, &narrowing->weights, user, &layer) ||
            is_exempt(narrowing->quantization, &layer) ||
            !find_range(narrowing->quantization, &layer, &own))
            return false;
        *range = (ValueRange){fmin(range->least, own.least), fmax(range->most, own.most)};
    }
    return users.count > 0;
}

/* Returns a range for each carry, which is NULL if that stays as it is. A last state that is a
 * result isn't rounded. */
static ValueRange **find_ranges(Arena *arena, const Narrowing *narrowing, const Op *loop) {
    ValueRange **ranges =
        NEW_ARRAY(arena, ValueRange *, loop->operands.count + loop->results.count);
    bool has_any = false;
    for (int i = 0; i < loop->attributes.count; i++) {
        ValueRange range = {INFINITY, -INFINITY};
        if (users_of(&narrowing->uses, loop->results.items[i]).count ||
            !only_layers_read(arena, narrowing, loop->regions[0]->arguments.items[i], &range))
            continue;
        ranges[i] = arena_copy(arena, &range, sizeof range);
        has_any = true;
    }
    return has_any ? ranges : NULL;
}

static Values with_levels(Builder *builder, Values values, ValueRange *const *ranges) {
    EACH (i, values)
        if (ranges[i]) values.items[i] = build_fixed_levels(builder, values.items[i], *ranges[i]);
    return values;
}

static bool narrow_loop(Rewriter *rewriter, const Op *loop) {
    const Narrowing *narrowing = rewriter->context;
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    ValueRange **ranges = loop->kind == OP_RECUR && loop->attributes.form != LOOP_FORM_CHUNKED
                              ? find_ranges(arena, narrowing, loop)
                              : NULL;
    if (!ranges) return false;
    const Block *body = loop->regions[0];
    Values operands = with_levels(builder, rewritten_all(rewriter, loop->operands), ranges),
           arguments = {0};
    block_begin(builder);
    EACH (i, body->arguments) {
        const Value *old = body->arguments.items[i];
        Value *argument =
            block_argument(builder, ranges[i] ? operands.items[i]->type : old->type, old->name);
        PUSH(arena, arguments,
             ranges[i] ? build_from_fixed_levels(builder, argument, *ranges[i]) : argument);
        if (ranges[i])
            module_remark(builder->module, "integer-states", narrowing->function, loop->span,
                          "%s is carried as bytes", describe_carry(arena, old));
    }
    Block *step =
        block_end(builder, with_levels(builder, rewrite_inline(rewriter, body, arguments), ranges));
    rewrite_set_all(rewriter, loop->results,
                    build_loop(builder, OP_RECUR, loop->attributes, operands, step));
    return true;
}

void narrow_states(Module *module, Function *function, const PassOptions *options) {
    const Quantization *quantization = &options->quantization;
    if (quantization->mode != QUANTIZE_W8A8 || !quantization->ranges.count) return;
    rewrite_function(module, function, narrow_loop,
                     &(Narrowing){function, quantization,
                                  weight_values_by_step(module->arena, function->body),
                                  uses_find(module->arena, function->body)});
}
