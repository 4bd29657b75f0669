/* blas: with --blas, spells each large product as the plain matrix product that CBLAS takes.
 *
 *     y = contract x[b, t, k], W[n, k]     ->      A = store x as [b * t, k]
 *                                                  B = store W as [k, n]
 *                                                  y = contract A, B, reshaped to [b, t, n]
 *
 * The lowering then calls the library for it (see is_library_product). Nothing is fused into such a
 * call. Products inside a recurrence or a push stay generated, since they have few rows. */
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/graph/passes.h"

enum { SMALLEST_MATRIX = 128 * 128, FEWEST_ROWS = 32 };

typedef struct Blas {
    Function *function;
    WeightValues weights;
    int recurrence_depth;
} Blas;

/* One operand as a matrix: its own axes, and those that are summed over in the left's order. */
typedef struct Side {
    Axes own, summed;
    Shape own_shape;
} Side;

static Side side_of(const Op *op, int index) {
    const Attributes *attributes = &op->attributes;
    const Axes *labels = index ? &attributes->right : &attributes->left;
    Side side = {0};
    EACH (axis, *labels) {
        if (axes_find(&attributes->axes, labels->items[axis]) < 0) continue;
        axes_push(&side.own, axis);
        side.own_shape.extents[side.own_shape.rank++] = value_extent(op_operand(op, index), axis);
    }
    EACH (axis, attributes->left)
        if (axes_find(&attributes->axes, attributes->left.items[axis]) < 0)
            axes_push(&side.summed, axes_find(labels, attributes->left.items[axis]));
    return side;
}

static Value *as_matrix(Builder *builder, Value *operand, Axes rows, const Axes *columns,
                        Shape shape) {
    EACH (i, *columns)
        axes_push(&rows, columns->items[i]);
    return build_store(builder,
                       build_reshape(builder, build_transpose(builder, operand, rows), shape));
}

/* The product's rows and columns as the axes of the original result. */
static Value *as_result(Builder *builder, Value *matrix, const Op *op, const Side sides[2]) {
    Shape shape = {0};
    Axes labels = {0}, order = {0};
    for (int index = 0; index < 2; index++)
        EACH (i, sides[index].own) {
            axes_push(&labels, (index ? op->attributes.right : op->attributes.left)
                                   .items[sides[index].own.items[i]]);
            shape.extents[shape.rank++] = sides[index].own_shape.extents[i];
        }
    EACH (axis, op->attributes.axes)
        axes_push(&order, axes_find(&labels, op->attributes.axes.items[axis]));
    return build_transpose(builder, build_reshape(builder, matrix, shape), order);
}

static bool rewrite_product(Rewriter *rewriter, const Op *op) {
    const Blas *blas = rewriter->context;
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    const Side sides[] = {side_of(op, 0), side_of(op, 1)};
    Shape summed = summed_shape(op);
    const Size *m = shape_count(sizes, &sides[0].own_shape),
               *n = shape_count(sizes, &sides[1].own_shape), *k = shape_count(sizes, &summed);
    bool is_batched = sides[0].own.count + sides[1].own.count > op->attributes.axes.count;
    if (is_batched || m->range.most < FEWEST_ROWS || !size_is_constant(n) || !size_is_constant(k))
        return false;
    int64_t elements = size_multiply(n, k)->range.least;
    if (elements < SMALLEST_MATRIX || elements > DIMENSION_LIMIT) return false;
    Value *left = as_matrix(builder, rewritten(rewriter, op_operand(op, 0)), sides[0].own,
                            &sides[0].summed, (Shape){2, {m, k}});
    Value *right = as_matrix(builder, rewritten(rewriter, op_operand(op, 1)), sides[1].summed,
                             &sides[1].own, (Shape){2, {k, n}});
    Value *product =
        build_contract(builder, left, axes_range(0, 2), right, axes_range(1, 2), (Axes){2, {0, 2}});
    rewrite_set(rewriter, op_result(op), as_result(builder, product, op, sides));
    module_remark(builder->module, "blas", blas->function, op->span, "calls cblas_sgemm");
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
    return op->kind == OP_CONTRACT && !blas->recurrence_depth &&
           op_result(op)->type.element == ELEMENT_F32 &&
           !is_fixed(&blas->weights, op_operand(op, 0)) && rewrite_product(rewriter, op);
}

void use_blas(Module *module, Function *function, const PassOptions *options) {
    if (!options->platform.has_blas || function->role != ROLE_WHOLE) return;
    Blas blas = {function, .weights = weight_values_find(module->arena, function->body)};
    rewrite_function(module, function, blas_op, &blas);
}
