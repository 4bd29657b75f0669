/* Makes a function's loops ready to be reversed.
 *
 *     y = recur x_t from h {                 a = exp(A)
 *       h = exp(A) * h + x_t        ->       y, after = recur x_t from h {
 *       yield tanh(h)                          h = a * h + x_t
 *     }                                        yield tanh(h), h
 *                                            }
 *
 * With exp(A) outside, its cotangent is summed over the steps first and pulled back once. Unlike
 * `hoist`, this leaves each step's work together, so that a select still guards all of it. */
#include "passes/analysis/activity.h"
#include "passes/analysis/work.h"
#include "passes/graph/grad/reverse.h"

static void add_next_carries(Arena *arena, const Op *loop, Block *body) {
    int carries = loop->attributes.count;
    for (int i = 0; i < carries; i++) {
        Value *next = body->results.items[i];
        bool is_output =
            loop->kind == OP_RECUR &&
            values_find(values_part(body->results, carries, body->results.count), next) >= 0;
        if (!is_output && value_rank(next) < MAX_RANK) PUSH(arena, body->results, next);
    }
}

/* A product of the carry costs far more to compute again than to keep. One of the inputs alone
 * needs no keeping: once hoisted, it is the same product in both loops. */
static void add_carried_products(Arena *arena, const Op *loop, Block *body) {
    Map carried = {0};
    int carries = loop->attributes.count;
    set_add_all(arena, &carried, values_part(body->arguments, 0, carries));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&carried, op_inputs(arena, op))) continue;
        set_add_all(arena, &carried, op->results);
        if (op->kind == OP_CONTRACT && summed_shape(op).rank &&
            value_rank(op_result(op)) < MAX_RANK &&
            values_find(values_part(body->results, carries, body->results.count), op_result(op)) <
                0)
            PUSH(arena, body->results, op_result(op));
    }
}

static bool prepare_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_RECUR && op->kind != OP_SCAN) return false;
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Block *body = rewrite_block(rewriter, op->regions[0]);
    Block rest = {body->arguments, .results = values_part(body->results, 0, body->results.count)};
    Rewriter mover = {.builder = builder};
    Map stepwise = {0};
    set_add_all(arena, &stepwise, body->arguments);
    EACH (i, body->ops) {
        Op *inner = body->ops.items[i];
        if (set_has_any(&stepwise, op_inputs(arena, inner))) {
            set_add_all(arena, &stepwise, inner->results);
            PUSH(arena, rest.ops, inner);
        } else {
            rewrite_op(&mover, inner);
        }
    }
    add_next_carries(arena, op, &rest);
    add_carried_products(arena, op, &rest);
    Attributes attributes = op->attributes;
    attributes.data = NULL;
    Values operands = rewritten_all(rewriter, op->operands);
    rewrite_set_all(
        rewriter, op->results,
        build_loop(builder, OP_RECUR, attributes, operands, rewrite_block(&mover, &rest)));
    return true;
}

static Value *count_steps(Rewriter *rewriter, const Op *loop) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Rewriter copier = {.builder = builder};
    Values operands = rewritten_all(rewriter, loop->operands);
    Values captures = block_captures(arena, loop->regions[0]);
    rewrite_set_all(&copier, captures, rewritten_all(rewriter, captures));
    PUSH(arena, operands, build_size(builder, size_constant(&builder->module->sizes, 0)));
    block_begin(builder);
    Values carries = block_arguments_like(builder, operands);
    Values next = rewrite_inline(&copier, loop->regions[0], carries);
    PUSH(arena, next, build_with_number(builder, SCALAR_ADD, LAST(carries), 1));
    Attributes attributes = loop->attributes;
    attributes.count++;
    Values last = build_loop(builder, OP_WHILE, attributes, operands, block_end(builder, next));
    return LAST(last);
}

/* Runs a while once to count its steps, and then as a recur of that many. */
static bool bound_op(Rewriter *rewriter, const Op *op) {
    if (!set_has_any(rewriter->context, op->results)) return false;
    if (op->kind != OP_WHILE) return nest_if_wide(rewriter, op);
    Builder *builder = rewriter->builder;
    Bind bind = bind_begin(builder, count_steps(rewriter, op), op->attributes.length, "steps");
    Attributes attributes = op->attributes;
    attributes.length = bind.size;
    Values last = build_loop(builder, OP_RECUR, attributes, rewritten_all(rewriter, op->operands),
                             rewrite_block(rewriter, op->regions[0]));
    rewrite_set_all(rewriter, op->results, bind_end(builder, bind, last));
    return true;
}

Block *prepare_loops(Builder *builder, const Block *block) {
    Map active = active_values(builder->module->arena, block, block->results);
    block = rewrite_block(&(Rewriter){builder, bound_op, .context = &active}, block);
    return rewrite_block(&(Rewriter){builder, .rule = prepare_op}, block);
}
