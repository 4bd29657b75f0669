#include "passes/recurrence/matrix/terms.h"

#include "passes/analysis/band.h"

/* This only bounds the time that an expansion takes. What lies deeper stays one factor. */
enum { DEEPEST = 7 };

Product product_times(Arena *arena, Product left, Product right) {
    Product product = {.is_negative = left.is_negative != right.is_negative};
    EACH (i, left.factors)
        PUSH(arena, product.factors, left.factors.items[i]);
    EACH (i, right.factors)
        PUSH(arena, product.factors, right.factors.items[i]);
    return product;
}

Products products_times(Arena *arena, Products left, Product right) {
    Products products = {0};
    EACH (i, left)
        PUSH(arena, products, product_times(arena, left.items[i], right));
    return products;
}

Products products_plus(Arena *arena, Products left, Products right) {
    left.capacity = 0;
    EACH (i, right)
        PUSH(arena, left, right.items[i]);
    return left;
}

Axes product_labels(Product product) {
    Axes labels = {0};
    EACH (i, product.factors)
        labels = labels_union(labels, product.factors.items[i].tensor.labels);
    return labels;
}

static Named without_views(Named tensor) {
    const Op *op = tensor.value->op;
    if (!op || (op->kind != OP_BROADCAST && op->kind != OP_TRANSPOSE)) return tensor;
    return without_views((Named){op_operand(op, 0), labels_beneath(op, tensor.labels)});
}

Product single_factor(Arena *arena, Named tensor, FactorKind kind) {
    Product product = {0};
    PUSH(arena, product.factors, (Factor){without_views(tensor), kind});
    return product;
}

/* The operands of an elementwise operation, or of a contraction that sums nothing. */
static Named operand_of(Named tensor, int operand) {
    const Op *op = tensor.value->op;
    if (op->kind == OP_ELEMENTWISE) return (Named){op_operand(op, operand), tensor.labels};
    Axes labels = *operand_labels(op, operand);
    EACH (i, labels)
        labels.items[i] = tensor.labels.items[axes_find(&op->attributes.axes, labels.items[i])];
    return (Named){op_operand(op, operand), labels};
}

static bool is_smaller(Named operand, Named whole) {
    return without_views(operand).labels.count < whole.labels.count;
}

/* Whether the value is a product that has a smaller tensor in it, such as a scaled vector or an
 * outer product. */
static bool has_smaller_factor(Named tensor) {
    const Op *contract = value_defined_by(tensor.value, OP_CONTRACT);
    if (!value_computed_by(tensor.value, SCALAR_MULTIPLY) &&
        !(contract && !summed_shape(contract).rank))
        return false;
    return is_smaller(operand_of(tensor, 0), tensor) || is_smaller(operand_of(tensor, 1), tensor);
}

static Product product_within(Arena *arena, Named tensor, int depth) {
    tensor = without_views(tensor);
    if (depth && value_computed_by(tensor.value, SCALAR_NEGATE))
        return product_times(arena, product_within(arena, operand_of(tensor, 0), depth - 1),
                             (Product){.is_negative = true});
    if (!depth || !has_smaller_factor(tensor)) return single_factor(arena, tensor, FACTOR_TIMES);
    Product left = product_within(arena, operand_of(tensor, 0), depth - 1);
    return product_times(arena, left, product_within(arena, operand_of(tensor, 1), depth - 1));
}

Product expand_product(Arena *arena, Named tensor) {
    return product_within(arena, tensor, DEEPEST);
}

static Products sum_within(Arena *arena, Named tensor, int rank, int depth);

static Products expand_elementwise(Arena *arena, Named tensor, int depth) {
    const Op *op = tensor.value->op;
    ScalarOp scalar = op->attributes.scalar;
    int rank = tensor.labels.count;
    Named first = operand_of(tensor, scalar == SCALAR_SELECT),
          last = operand_of(tensor, op->operands.count - 1);
    Products left = sum_within(arena, first, rank, depth), products = {0};
    const Product minus = {.is_negative = true};
    if (scalar == SCALAR_NEGATE) return products_times(arena, left, minus);
    if (scalar == SCALAR_DIVIDE)
        return products_times(arena, left, single_factor(arena, last, FACTOR_OVER));
    /* A rounding error counts as zero. */
    if (op->attributes.is_compensated) return left;
    Products right = sum_within(arena, last, rank, depth);
    if (scalar == SCALAR_MULTIPLY) {
        EACH (i, right)
            products = products_plus(arena, products, products_times(arena, left, right.items[i]));
        return products;
    }
    if (scalar == SCALAR_SUBTRACT) right = products_times(arena, right, minus);
    if (scalar == SCALAR_SELECT) {
        Named condition = operand_of(tensor, 0);
        left = products_times(arena, left, single_factor(arena, condition, FACTOR_WHERE));
        right = products_times(arena, right, single_factor(arena, condition, FACTOR_UNLESS));
    }
    return products_plus(arena, left, right);
}

static bool is_polynomial(const Value *value) {
    const ScalarOp scalars[] = {SCALAR_ADD,    SCALAR_SUBTRACT, SCALAR_NEGATE,
                                SCALAR_DIVIDE, SCALAR_MULTIPLY, SCALAR_SELECT};
    for (int i = 0; i < COUNT_OF(scalars); i++)
        if (value_computed_by(value, scalars[i])) return true;
    return false;
}

/* Only sums of `rank` axes are multiplied out. Smaller ones are cheap as they are. */
static Products sum_within(Arena *arena, Named tensor, int rank, int depth) {
    Products products = {0};
    if (value_is_number(tensor.value, 0)) return products;
    tensor = without_views(tensor);
    if (depth && tensor.labels.count == rank && is_polynomial(tensor.value))
        products = expand_elementwise(arena, tensor, depth - 1);
    if (products.count && products.count <= MOST_TERMS) return products;
    products = (Products){0};
    PUSH(arena, products, expand_product(arena, tensor));
    return products;
}

Products expand_sum(Arena *arena, Named tensor) {
    return sum_within(arena, tensor, tensor.labels.count, DEEPEST);
}

bool is_identity(const Factor *factor) {
    const Value *value = factor->tensor.value;
    if (factor->kind == FACTOR_TIMES && value_computed_by(value, SCALAR_CONVERT))
        value = op_operand(value->op, 0);
    else if (factor->kind != FACTOR_WHERE)
        return false;
    const Op *equal = value_computed_by(value, SCALAR_EQUAL);
    if (!equal || value_rank(value) != 2) return false;
    Index index = index_of_probes(&value->type.shape);
    const Size *left = position_of(op_operand(equal, 0), &index),
               *right = position_of(op_operand(equal, 1), &index);
    return (left == index.at[0] && right == index.at[1]) ||
           (left == index.at[1] && right == index.at[0]);
}
