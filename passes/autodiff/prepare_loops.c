/* Makes a function's loops ready to be reversed.
 *
 *     y = recur x_t from h {                 a = exp(A)
 *       h = exp(A) * h + x_t        ->       y, after = recur x_t from h {
 *       yield tanh(h)                          h = a * h + x_t
 *     }                                        yield tanh(h), h
 *                                            }
 *
 * With exp(A) outside, its cotangent is summed over the steps first and pulled back once. Unlike
 * `hoist`, this leaves each step's work together, so that the guard from a select (see reverse.h)
 * still covers all of it. */
#include "passes/analysis/work.h"
#include "passes/autodiff/activity.h"
#include "passes/autodiff/reverse.h"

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

static Users readers_of(Arena *arena, const Uses *uses, const Value *value) {
    Users users = users_of(uses, value), readers = {0};
    EACH (i, users)
        if (users.items[i]) PUSH(arena, readers, users.items[i]);
    return readers;
}

static bool is_scalar_op(const Op *op, ScalarOp first, ScalarOp second) {
    return op->kind == OP_ELEMENTWISE &&
           (op->attributes.scalar == first || op->attributes.scalar == second);
}

/* Whether the value's readers are all slices, which together are no larger than it. */
static bool is_cut_up(const Value *value, Users readers) {
    Sizes *sizes = value_extent(value, 0)->owner;
    const Size *total = size_constant(sizes, 0);
    EACH (i, readers) {
        if (readers.items[i]->kind != OP_SLICE) return false;
        total = size_add(total, shape_count(sizes, &op_result(readers.items[i])->type.shape));
    }
    return size_at_most(total, shape_count(sizes, &value->type.shape));
}

/* Chooses what to save in place of a product. It follows the product through slices and sums, whose
 * derivatives don't read it, and into a sigmoid or tanh, whose derivative needs only its result.
 * Activations that are saved separately can still share a register tile. */
static void keep_latest(Arena *arena, const Uses *uses, Value *value, Values *kept) {
    Users readers = readers_of(arena, uses, value);
    const Op *only = readers.count == 1 ? readers.items[0] : NULL;
    if (only && is_scalar_op(only, SCALAR_SIGMOID, SCALAR_TANH)) {
        PUSH(arena, *kept, op_result(only));
    } else if ((only && is_scalar_op(only, SCALAR_ADD, SCALAR_SUBTRACT)) ||
               (readers.count && value_rank(value) && is_cut_up(value, readers))) {
        EACH (i, readers)
            keep_latest(arena, uses, op_result(readers.items[i]), kept);
    } else {
        PUSH(arena, *kept, value);
    }
}

/* A product that reads the carry costs far more to recompute than to save. A product of the inputs
 * alone needn't be saved: once hoisted, it is shared by the forward and the reversed loop. Nor are
 * an attempt's check, what the attempt leads to, and the loops inside a parallel one repeated. */
Values worth_keeping(Arena *arena, const Block *body, const Attributes *loop) {
    Uses uses = uses_find(arena, body);
    Map carried = {0};
    Values kept = {0};
    set_add_all(arena, &carried, values_part(body->arguments, 0, loop->count));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (loop->form == LOOP_FORM_PARALLEL && op_has_plain_carries(op))
            values_append(arena, &kept, op->results);
        if (!set_has_any(&carried, op_inputs(arena, op))) continue;
        set_add_all(arena, &carried, op->results);
        if (op->kind == OP_ATTEMPT) {
            PUSH(arena, kept, LAST(op->results));
            values_append(arena, &kept, values_part(body->results, 0, loop->count));
        }
        if (op->kind == OP_CONTRACT && summed_shape(op).rank &&
            value_rank(op_result(op)) < MAX_RANK)
            keep_latest(arena, &uses, op_result(op), &kept);
    }
    return kept;
}

static void add_kept_values(Arena *arena, const Op *loop, Block *body) {
    int carries = loop->attributes.count;
    Values kept = worth_keeping(arena, body, &loop->attributes);
    EACH (i, kept)
        if (values_find(values_part(body->results, carries, body->results.count), kept.items[i]) <
            0)
            PUSH(arena, body->results, kept.items[i]);
}

static bool prepare_tile(Rewriter *rewriter, const Op *tile) {
    Arena *arena = rewriter->builder->module->arena;
    Block *body = rewrite_block(rewriter, tile->regions[0]);
    values_append(arena, &body->results, body->arguments);
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (op->kind == OP_ATTEMPT)
            values_append(
                arena, &body->results,
                values_part(op->results, op->regions[1]->results.count, op->results.count));
    }
    rewrite_set_all(rewriter, tile->results,
                    build_loop(rewriter->builder, OP_TILE, tile->attributes,
                               rewritten_all(rewriter, tile->operands), body));
    return true;
}

static bool prepare_op(Rewriter *rewriter, const Op *op) {
    if (op->kind == OP_TILE) return prepare_tile(rewriter, op);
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
    add_kept_values(arena, op, &rest);
    Attributes attributes = op->attributes;
    attributes.data = NULL;
    if (attributes.form == LOOP_FORM_CHUNKED) attributes.form = LOOP_FORM_OPEN;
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

/* Rewrites a `while` to run once to count its steps, and then as a recur of that length. */
static bool bound_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_WHILE || !set_has_any(rewriter->context, op->results)) return false;
    Builder *builder = rewriter->builder;
    Bind bind = bind_begin(builder, count_steps(rewriter, op), op->attributes.length, "steps");
    Attributes attributes = op->attributes;
    attributes.length = bind.size;
    Values last = build_loop(builder, OP_RECUR, attributes, rewritten_all(rewriter, op->operands),
                             rewrite_block(rewriter, op->regions[0]));
    rewrite_set_all(rewriter, op->results, bind_end(builder, bind, last));
    return true;
}

Block *prepare_loops(Builder *builder, const Block *block, const Target *target) {
    block = add_checkpoints(builder, block, target);
    Map active = active_values(builder->module->arena, block, block->results);
    block = rewrite_block(&(Rewriter){builder, bound_op, .context = &active}, block);
    return rewrite_block(&(Rewriter){builder, .rule = prepare_op}, block);
}
