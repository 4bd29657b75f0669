/* block-sums: cuts a product's long sum into blocks whose operands fit the cache.
 *
 *     dW = contract dy[r, n], x[r, k]      ->      dW = tile r, by 512, from zeros {
 *                                                    next dW + contract packed(dy[r : r + 512]),
 *                                                                       packed(x[r : r + 512])
 *                                                  }
 *
 * This is the shape of a weight's gradient: a small result, summed over all of batch and time, from
 * operands that are strided along the summed axis. Summing in blocks also reduces the rounding
 * error. */
#include "passes/analysis/matrix_product.h"
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/cpu/slabs/wide.h"
#include "passes/passes.h"
#include "passes/weights/panels.h"
#include "support/integer.h"

#include <math.h>

typedef struct Blocking {
    WeightValues weights;
    const Target *target;
    int panel;
    int tile_depth;
} Blocking;

/* A block's panel, which has a cache line for each term, fills the L1 cache. */
static int block_length(const Target *target) {
    return target->near_bytes / target->line_bytes;
}

static bool repays_blocks(const Blocking *blocking, const MatrixProduct *product) {
    for (int side = 0; side < 2; side++) {
        const Value *operand = op_operand(product->op, side);
        if (is_fixed(&blocking->weights, operand) ||
            axes_find(&product->own[side], value_rank(operand) - 1) < 0)
            return false;
    }
    /* A slab is a few cache lines wide, and in the cache already. */
    int64_t slab = (int64_t)SLAB_LINES * line_floats(blocking->target);
    if (blocking->tile_depth && smaller(product->m->range.most, product->n->range.most) <= slab)
        return false;
    /* Packing a stack of matrices of a run-time width would divide for each element. */
    if (product->batch[0].count && !(size_is_constant(product->m) && size_is_constant(product->n)))
        return false;
    /* A sum along one side of a square of pairs is no longer than the result is wide. */
    if (!size_is_constant(product->k) && (product->k == product->m || product->k == product->n))
        return false;
    double rows = size_typical(product->m), columns = size_typical(product->n);
    return product->k->range.most > block_length(blocking->target) &&
           fmax(rows, columns) >= line_floats(blocking->target) && fmin(rows, columns) > 1;
}

/* The labels of a matrix's axes. They follow those of the batch axes. */
enum { K, M, N };

static Axes after_batch(int batch, int rows, int columns) {
    Axes labels = axes_range(0, batch);
    axes_push(&labels, batch + rows);
    axes_push(&labels, batch + columns);
    return labels;
}

/* Packs [batch axes, k, columns] as one wide matrix, so that the copy reads each row once. */
static Value *pack_block(Builder *builder, Value *block, int panel) {
    Sizes *sizes = &builder->module->sizes;
    int last = value_rank(block) - 1;
    const Size *width = size_constant(sizes, panel), *columns = value_extent(block, last);
    Value *rows = build_extend(builder, build_move_axis(builder, block, last - 1, 0), last,
                               size_multiply(size_ceildiv(columns, width), width));
    Shape row = shape_remove(rows->type.shape, 0);
    Shape wide = {2, {value_extent(rows, 0), shape_count(sizes, &row)}};
    Value *packed = store_in_panels(builder, build_reshape(builder, rows, wide), 0, panel);
    packed = build_slice(builder, build_reshape(builder, packed, rows->type.shape), last,
                         size_constant(sizes, 0), columns, 1);
    return build_move_axis(builder, packed, 0, last - 1);
}

static bool block_op(Rewriter *rewriter, const Op *op) {
    Blocking *blocking = rewriter->context;
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    MatrixProduct product;
    if (op->kind == OP_TILE) {
        blocking->tile_depth++;
        rewrite_copy(rewriter, op);
        blocking->tile_depth--;
        return true;
    }
    if (!as_matrix_product(builder->module, op, &product) || !repays_blocks(blocking, &product))
        return false;
    /* The columns go along the lanes, so they must be the side that fills them. */
    Op swapped = {OP_CONTRACT, .attributes = op->attributes, .results = op->results,
                  .operands = VALUES(op_operand(op, 1), op_operand(op, 0))};
    swapped.attributes.left = op->attributes.right;
    swapped.attributes.right = op->attributes.left;
    if (size_typical(product.n) < line_floats(blocking->target))
        as_matrix_product(builder->module, &swapped, &product);
    const Size *start = size_variable(sizes, "block", (Range){0, product.k->range.most}),
               *piece = size_constant(sizes, block_length(blocking->target));
    const Size *length =
        size_bounded(size_min(piece, size_subtract(product.k, start)), size_min(piece, product.k));
    Value *matrices[] = {build_matrix(rewriter, &product, 0, true),
                         build_matrix(rewriter, &product, 1, true)};
    Value *zeros = build_splat(
        builder, (Type){op_result(op)->type.element, matrix_shape(&product, product.m, product.n)},
        (Scalar){0});
    block_begin(builder);
    Value *total = block_argument(builder, zeros->type, op_result(op)->name);
    int summed = product.batch[0].count;
    for (int side = 0; side < 2; side++) {
        Value *block = build_slice(builder, matrices[side], summed, start, length, 1);
        matrices[side] = pack_block(builder, block, blocking->panel);
    }
    Value *part = build_contract(builder, matrices[0], after_batch(summed, K, M), matrices[1],
                                 after_batch(summed, K, N), after_batch(summed, M, N));
    Block *body = block_end(builder, VALUES(build_binary(builder, SCALAR_ADD, total, part)));
    Attributes loop = {.count = 1, .start = start, .length = product.k, .piece = piece};
    Values sums = build_loop(builder, OP_TILE, loop, VALUES(zeros), body);
    /* The total has rows of its own, even if it is wanted transposed. */
    rewrite_set(rewriter, op_result(op),
                build_from_matrix(builder, &product, build_store(builder, sums.items[0])));
    return true;
}

void block_sums(Module *module, Function *function, const PassOptions *options) {
    Blocking blocking = {weight_values_by_step(module->arena, function->body),
                         platform_lead(&options->platform), .panel = options->platform.panel};
    rewrite_function(module, function, block_op, &blocking);
}
