/* blas: with --blas, spells each large product as the plain matrix product that CBLAS takes.
 *
 *     y = contract x[b, t, k], W[n, k]     ->      A = store x as [b * t, k]
 *                                                  B = store W as [k, n]
 *                                                  y = contract A, B, reshaped to [b, t, n]
 *
 * The lowering then calls the library for it (see is_library_product). Nothing is fused into such a
 * call. Products inside a recurrence or a push keep their generated code, since they have few
 * rows. */
#include "passes/analysis/matrix_product.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"

/* These are tuned break-even points, below which a product keeps its generated code. */
enum { SMALLEST_MATRIX = 128 * 128, FEWEST_ROWS = 32 };

typedef struct Blas {
    Function *function;
    WeightValues weights;
    int recurrence_depth;
} Blas;

static bool rewrite_product(Rewriter *rewriter, const MatrixProduct *product) {
    const Blas *blas = rewriter->context;
    Builder *builder = rewriter->builder;
    const Size *elements = size_multiply(product->n, product->k);
    if (is_fixed(&blas->weights, op_operand(product->op, 0)) ||
        product->m->range.most < FEWEST_ROWS || !size_is_constant(elements) ||
        size_value(elements) < SMALLEST_MATRIX || size_value(elements) > DIMENSION_LIMIT)
        return false;
    Value *left = build_store(builder, build_matrix(rewriter, product, 0, false));
    Value *right = build_store(builder, build_matrix(rewriter, product, 1, true));
    Value *matrix =
        build_contract(builder, left, axes_range(0, 2), right, axes_range(1, 2), (Axes){2, {0, 2}});
    rewrite_set(rewriter, op_result(product->op), build_from_matrix(builder, product, matrix));
    module_remark(builder->module, "blas", blas->function, product->op->span, "calls cblas_sgemm");
    return true;
}

static bool blas_op(Rewriter *rewriter, const Op *op) {
    Blas *blas = rewriter->context;
    if (op->kind == OP_RECUR) {
        blas->recurrence_depth++;
        rewrite_copy(rewriter, op);
        blas->recurrence_depth--;
        return true;
    }
    MatrixProduct product;
    return !blas->recurrence_depth && as_matrix_product(rewriter->builder->module, op, &product) &&
           op_result(op)->type.element == ELEMENT_F32 && !product.batch[0].count &&
           rewrite_product(rewriter, &product);
}

void use_blas(Module *module, Function *function, const PassOptions *options) {
    if (!options->platform.has_blas || function->role != ROLE_WHOLE) return;
    Blas blas = {function, .weights = weight_values_find(module->arena, function->body)};
    rewrite_function(module, function, blas_op, &blas);
}
