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
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/cpu/matrix.h"
#include "passes/passes.h"
#include "passes/weights/panels.h"

typedef struct Blocking {
    WeightValues weights;
    const Target *target;
    int panel;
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
    return product->k->range.most > block_length(blocking->target) &&
           size_typical(product->m) >= line_floats(blocking->target) &&
           size_typical(product->n) >= line_floats(blocking->target);
}

static bool block_op(Rewriter *rewriter, const Op *op) {
    const Blocking *blocking = rewriter->context;
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    MatrixProduct product;
    if (!as_matrix_product(builder->module, op, &product) || !repays_blocks(blocking, &product))
        return false;
    const Size *start = size_variable(sizes, "block", (Range){0, product.k->range.most}),
               *piece = size_constant(sizes, block_length(blocking->target));
    const Size *length =
        size_bounded(size_min(piece, size_subtract(product.k, start)), size_min(piece, product.k));
    Value *matrices[] = {build_matrix(rewriter, &product, 0, true),
                         build_matrix(rewriter, &product, 1, true)};
    Value *zeros =
        build_splat(builder, (Type){ELEMENT_F32, {2, {product.m, product.n}}}, (Scalar){0});
    block_begin(builder);
    Value *total = block_argument(builder, zeros->type, op_result(op)->name);
    for (int side = 0; side < 2; side++) {
        matrices[side] = build_slice(builder, matrices[side], 0, start, length, 1);
        matrices[side] = store_in_panels(builder, matrices[side], 0, blocking->panel);
    }
    Value *part = build_contract(builder, matrices[0], axes_range(0, 2), matrices[1],
                                 (Axes){2, {0, 2}}, axes_range(1, 2));
    Block *body = block_end(builder, VALUES(build_binary(builder, SCALAR_ADD, total, part)));
    Attributes loop = {.count = 1, .start = start, .length = product.k, .piece = piece};
    Values sums = build_loop(builder, OP_TILE, loop, VALUES(zeros), body);
    rewrite_set(rewriter, op_result(op), build_from_matrix(builder, &product, sums.items[0]));
    return true;
}

void block_sums(Module *module, Function *function, const PassOptions *options) {
    Blocking blocking = {weight_values_by_step(module->arena, function->body),
                         platform_lead(&options->platform), options->platform.panel};
    rewrite_function(module, function, block_op, &blocking);
}
