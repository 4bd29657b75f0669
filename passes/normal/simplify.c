/* simplify: folds constants, shares equal operations and drops what nothing needs.
 *
 *     h, n = recur (h, n) { next h * 1 + x, n + 1 }          h = recur (h) { next h + x }
 *     return h                                         ->    return h
 *
 * Rebuilding a function does the local part (see ir/tensor/fold.c). What is left for this file is
 * inside regions: carries, sequences and results that are dead, an `if` that is already decided,
 * and a loop of one step. */
#include "ir/tensor/uses.h"
#include "passes/passes.h"

/* A recur stacks each value once, however many times it yields it. */
static int first_equal_output(const Op *loop, int output, const Map *live) {
    for (int i = loop->attributes.count; loop->kind == OP_RECUR && i < output; i++)
        if (loop_yield(loop, i) == loop_yield(loop, output) &&
            set_has(live, loop->results.items[i]))
            return i;
    return output;
}

static bool simplify_loop(Rewriter *rewriter, const Op *op) {
    const Map *live = rewriter->context;
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Block *body = op->regions[0];
    Attributes attributes = op->attributes;
    attributes.count = attributes.axes.count = 0;
    Values operands = {0}, kept_arguments = {0}, kept_yields = {0}, kept_results = {0};
    EACH (i, op->operands) {
        bool is_carry = i < op->attributes.count;
        if (!set_has(live, body->arguments.items[i]) &&
            !(is_carry && set_has(live, op->results.items[i])))
            continue;
        PUSH(arena, operands, rewritten(rewriter, op_operand(op, i)));
        PUSH(arena, kept_arguments, body->arguments.items[i]);
        if (!is_carry) continue;
        attributes.count++;
        PUSH(arena, kept_yields, body->results.items[i]);
        PUSH(arena, kept_results, op->results.items[i]);
    }
    for (int i = op->attributes.count; i < op->results.count; i++) {
        if (!set_has(live, op->results.items[i]) || first_equal_output(op, i, live) < i) continue;
        PUSH(arena, kept_yields, body->results.items[i]);
        PUSH(arena, kept_results, op->results.items[i]);
        if (op->kind == OP_TILE && tile_output_axis(op, i) >= 0)
            axes_push(&attributes.axes, tile_output_axis(op, i));
    }
    Block kept = *body;
    kept.arguments = kept_arguments;
    kept.results = kept_yields;
    Block *region = rewrite_block(rewriter, &kept);
    rewrite_set_all(rewriter, kept_results,
                    build_loop(builder, op->kind, attributes, operands, region));
    for (int i = op->attributes.count; i < op->results.count; i++)
        rewrite_set(rewriter, op->results.items[i],
                    rewritten(rewriter, op->results.items[first_equal_output(op, i, live)]));
    return true;
}

static Values live_part(const Rewriter *rewriter, const Op *op, Values values) {
    Values kept = {0};
    EACH (i, values)
        if (set_has(rewriter->context, op->results.items[i]))
            PUSH(rewriter->builder->module->arena, kept, values.items[i]);
    return kept;
}

static bool simplify_if(Rewriter *rewriter, const Op *op) {
    Block branches[] = {*op->regions[0], *op->regions[1]};
    for (int i = 0; i < 2; i++)
        branches[i].results = live_part(rewriter, op, branches[i].results);
    Value *condition = rewritten(rewriter, op_operand(op, 0));
    Scalar known;
    Values results;
    if (value_is_splat(condition, &known)) {
        results = rewrite_inline(rewriter, &branches[known.integer ? 0 : 1], (Values){0});
    } else {
        Block *if_true = rewrite_block(rewriter, &branches[0]);
        results =
            build_if(rewriter->builder, condition, if_true, rewrite_block(rewriter, &branches[1]));
        with_share(results, op->attributes.share);
    }
    rewrite_set_all(rewriter, live_part(rewriter, op, op->results), results);
    return true;
}

static bool simplify_bind(Rewriter *rewriter, const Op *op) {
    Block region = *op->regions[0];
    Arena *arena = rewriter->builder->module->arena;
    Values captures = block_captures(arena, &region), kept = {0};
    region.results = (Values){0};
    EACH (i, op->results) {
        Value *result = op->results.items[i], *inner = op->regions[0]->results.items[i];
        if (!set_has(rewriter->context, result)) continue;
        if (values_find(captures, inner) >= 0) {
            rewrite_set(rewriter, result, rewritten(rewriter, inner));
            continue;
        }
        PUSH(arena, kept, result);
        PUSH(arena, region.results, inner);
    }
    if (!kept.count) return true;
    Bind bind = {rewritten(rewriter, op_operand(op, 0)), op->attributes.start,
                 .most = op->attributes.length};
    Values results = build_bind(rewriter->builder, bind, rewrite_block(rewriter, &region));
    rewrite_set_all(rewriter, kept, with_share(results, op->attributes.share));
    return true;
}

static bool inline_only_step(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    const Block *body = op->regions[0];
    Values arguments = rewritten_all(rewriter, op->operands);
    for (int i = op->attributes.count; i < arguments.count; i++)
        arguments.items[i] = build_pick(builder, arguments.items[i], 0, size_constant(sizes, 0));
    Values results = rewrite_inline(rewriter, body, arguments);
    EACH (i, op->results) {
        Value *result = results.items[i % results.count];
        rewrite_set(rewriter, op->results.items[i],
                    i < op->attributes.count
                        ? result
                        : build_repeat(builder, result, 0, op->attributes.length));
    }
    return true;
}

static bool simplify_op(Rewriter *rewriter, const Op *op) {
    if (!set_has_any(rewriter->context, op->results)) return true;
    if ((op->kind == OP_RECUR || op->kind == OP_SCAN) && size_is(op->attributes.length, 1))
        return inline_only_step(rewriter, op);
    switch (op->kind) {
    case OP_BIND: return simplify_bind(rewriter, op);
    case OP_RECUR:
    case OP_WHILE:
    case OP_TILE: return simplify_loop(rewriter, op);
    case OP_IF: return simplify_if(rewriter, op);
    default: return false;
    }
}

void simplify(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Map live = live_values(module->arena, function->body, true);
    rewrite_function(module, function, simplify_op, &live);
}
