/* library-products: spells each large product as the product of dense matrices that cuBLAS and
 * CLBlast take.
 *
 *     y = contract x[b, t, k], W[n, k]     ->      A = store x as [b * t, k]
 *                                                  B = store W as [n, k]
 *                                                  y = contract A, B, reshaped to [b, t, n]
 *
 * A store costs nothing if its operand's producer can write there. So an operand keeps its last
 * axis last, and axes merge in one fixed order, which lets a tensor's several products share one
 * store. The products of a parallel loop's steps stay in the kernel that runs those steps. */
#include "passes/analysis/matrix_product.h"
#include "passes/analysis/work.h"
#include "passes/gpu/sibling_products.h"
#include "passes/passes.h"

/* These label a product's axes. */
enum { PRODUCT_M, PRODUCT_K, PRODUCT_N, PRODUCT_BATCH };

typedef struct Library {
    Function *function;
    int parallel_depth;
} Library;

static bool repays_library(const MatrixProduct *product) {
    /* A library's tiles are no smaller than this, and a matrix with fewer rows wastes most of one.
     */
    enum { NARROWEST = 8 };
    return product->m->range.most >= NARROWEST && product->n->range.most >= NARROWEST &&
           product->k->range.most >= NARROWEST &&
           typical_elements(&op_result(product->op)->type.shape) * size_typical(product->k) >=
               FEWEST_LIBRARY_TERMS;
}

/* Run-time extents come first, in the order of their dimensions, as they do in most arguments. */
static int rank_of(const Function *function, const Size *extent) {
    EACH (i, function->dimensions)
        if (size_mentions(extent, function->dimensions.items[i])) return i;
    return function->dimensions.count;
}

/* Sorts the axes of `value`, and moves those of `partner`, which may be NULL, along with them. */
static void order_axes(const Function *function, const Value *value, Axes *axes, Axes *partner) {
    for (int i = 1; i < axes->count; i++) {
        int place = i, rank = rank_of(function, value_extent(value, axes->items[i]));
        while (place && rank_of(function, value_extent(value, axes->items[place - 1])) > rank)
            place--;
        *axes = axes_insert(axes_remove(*axes, i), place, axes->items[i]);
        if (partner) *partner = axes_insert(axes_remove(*partner, i), place, partner->items[i]);
    }
}

static Axes in_order_of_result(const Op *product, int side, const Axes *own) {
    Axes ordered = {0};
    EACH (i, product->attributes.axes) {
        int axis = axes_find(operand_labels(product, side), product->attributes.axes.items[i]);
        if (axes_find(own, axis) >= 0) axes_push(&ordered, axis);
    }
    return ordered;
}

/* The axis that is last in the tensor beneath the value's transpositions. */
static int inner_axis(const Value *value) {
    const Op *turn = value_defined_by(value, OP_TRANSPOSE);
    return turn ? axes_find(&turn->attributes.axes, inner_axis(op_operand(turn, 0)))
                : value_rank(value) - 1;
}

/* The batch axes merge into one, whose label goes in front. */
static Shape stack_shape(const MatrixProduct *product, const Size *rows, const Size *columns) {
    Shape batch = matrix_shape(product, rows, columns), shape = {2, {rows, columns}};
    batch.rank -= 2;
    return batch.rank ? shape_insert(shape, 0, shape_count(rows->owner, &batch)) : shape;
}

static Axes stack_labels(const MatrixProduct *product, int rows, int columns) {
    Axes labels = {2, {(signed char)rows, (signed char)columns}};
    return product->batch[0].count ? axes_insert(labels, 0, PRODUCT_BATCH) : labels;
}

static Value *store_stack(Rewriter *rewriter, const MatrixProduct *product, int side, int own_label,
                          Axes *labels) {
    bool sum_first =
        axes_find(&product->summed[side], inner_axis(op_operand(product->op, side))) < 0;
    Value *matrix = build_matrix(rewriter, product, side, sum_first);
    int rank = value_rank(matrix);
    *labels = sum_first ? stack_labels(product, PRODUCT_K, own_label)
                        : stack_labels(product, own_label, PRODUCT_K);
    Shape shape =
        stack_shape(product, value_extent(matrix, rank - 2), value_extent(matrix, rank - 1));
    return build_store(rewriter->builder, build_reshape(rewriter->builder, matrix, shape));
}

/* The operand that has the result's last axis goes second, so that the result needs no turning. */
static Value *build_product(Rewriter *rewriter, const MatrixProduct *product) {
    Builder *builder = rewriter->builder;
    const Attributes *old = &product->op->attributes;
    int first = axes_find(&old->right, old->axes.items[old->axes.count - 1]) < 0;
    Axes left, right;
    Value *a = store_stack(rewriter, product, first, PRODUCT_M, &left);
    Value *b = store_stack(rewriter, product, !first, PRODUCT_N, &right);
    Value *stack =
        build_contract(builder, a, left, b, right, stack_labels(product, PRODUCT_M, PRODUCT_N));
    if (!first) return build_reshape(builder, stack, matrix_shape(product, product->m, product->n));
    Value *turned = build_reshape(builder, stack, matrix_shape(product, product->n, product->m));
    return build_move_axis(builder, turned, value_rank(turned) - 1, value_rank(turned) - 2);
}

static bool rewrite_product(Rewriter *rewriter, const Op *op) {
    const Library *library = rewriter->context;
    Builder *builder = rewriter->builder;
    MatrixProduct product;
    if (library->parallel_depth || !as_matrix_product(builder->module, op, &product) ||
        op_result(op)->type.element != ELEMENT_F32 || !repays_library(&product))
        return false;
    order_axes(library->function, op_operand(op, 0), &product.batch[0], &product.batch[1]);
    order_axes(library->function, op_operand(op, 0), &product.summed[0], &product.summed[1]);
    for (int side = 0; side < 2; side++) {
        product.own[side] = in_order_of_result(op, side, &product.own[side]);
        order_axes(library->function, op_operand(op, side), &product.own[side], NULL);
    }
    rewrite_set(rewriter, op_result(op),
                build_from_matrix(builder, &product, build_product(rewriter, &product)));
    module_remark(builder->module, "library-products", library->function, op->span,
                  "calls the device's BLAS");
    return true;
}

static bool library_op(Rewriter *rewriter, const Op *op) {
    Library *library = rewriter->context;
    if (op->attributes.form != LOOP_FORM_PARALLEL) return rewrite_product(rewriter, op);
    library->parallel_depth++;
    rewrite_copy(rewriter, op);
    library->parallel_depth--;
    return true;
}

void use_device_library(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, library_op, &(Library){.function = function});
    merge_sibling_products(module, function);
}
