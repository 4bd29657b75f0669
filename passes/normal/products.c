/* Spells each product of tensors in one way: as a contraction if it is summed, and otherwise as a
 * multiplication of broadcasts.
 *
 *     y = sum(q[i] * S[i, j], i)            ->      y = contract q, S
 *     O = einsum("i,j->ij", k, v)           ->      O = k[i] * v[j]
 *     P = g * (k[i] * v[j])                 ->      P = (g * k)[i] * v[j]
 *
 * A contraction's operands don't repeat along the axes of its result, and the one that has its
 * columns comes second. A sum of squares stays a reduction, as the norms that it belongs to are.
 *
 * Special values limit the rest. A factor joins a smaller one only if one of the two lies within
 * plus or minus one, so that their product can't overflow. No factor moves into a sum or out of
 * one, which would matter if it were infinite. A sum stays a reduction under a gradient that may
 * mask it, since a contraction's gradient only keeps masks of whole rows exact. */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/interval.h"
#include "passes/normal/normal.h"

/* This only bounds the time that the search takes. */
enum { MOST_FACTORS = 8 };

typedef struct Products {
    Uses uses;
    Map masked; /* the reductions that a gradient may mask */
} Products;

/* A value, and which of the product's axes its own axes are. */
typedef struct Factor {
    Value *value;
    Axes axes;
} Factor;
typedef VECTOR(Factor) Factors;

/* A factor of a product, without the axes that it only repeats along, unless those are `kept`. */
static Factor factor_of(Builder *builder, Value *value, Axes axes, const Axes *kept) {
    const Op *broadcast = value_defined_by(value, OP_BROADCAST);
    if (broadcast) {
        Shape shape = {0};
        Axes remaining = {0}, places = {0};
        EACH (axis, axes) {
            bool varies = axes_find(&broadcast->attributes.axes, axis) >= 0;
            if (!varies && axes_find(kept, axes.items[axis]) < 0) continue;
            if (varies) axes_push(&places, remaining.count);
            axes_push(&remaining, axes.items[axis]);
            shape.extents[shape.rank++] = value_extent(value, axis);
        }
        value = build_broadcast(builder, op_operand(broadcast, 0), shape, places);
        axes = remaining;
    }
    return (Factor){value, axes};
}

/* The factor with these axes, of a product with this shape. It repeats along those that it lacks.
 */
static Value *spread(Builder *builder, Factor factor, const Axes *axes, const Shape *whole) {
    Shape shape = {.rank = axes->count};
    Axes order = {0}, places = {0};
    EACH (place, *axes) {
        shape.extents[place] = whole->extents[axes->items[place]];
        int own = axes_find(&factor.axes, axes->items[place]);
        if (own < 0) continue;
        axes_push(&order, own);
        axes_push(&places, place);
    }
    Value *moved = build_transpose(builder, factor.value, order);
    return build_normal_view(builder, build_broadcast(builder, moved, shape, places), shape);
}

static Axes axes_of_either(Factor left, Factor right, const Shape *whole) {
    Axes axes = {0};
    for (int axis = 0; axis < whole->rank; axis++)
        if (axes_find(&left.axes, axis) >= 0 || axes_find(&right.axes, axis) >= 0)
            axes_push(&axes, axis);
    return axes;
}

static Factor multiply(Builder *builder, Factor left, Factor right, const Shape *whole) {
    Axes axes = axes_of_either(left, right, whole);
    Value *first = spread(builder, left, &axes, whole);
    return (Factor){
        build_binary(builder, SCALAR_MULTIPLY, first, spread(builder, right, &axes, whole)), axes};
}

static double joint_elements(Factor left, Factor right, const Shape *whole) {
    Axes axes = axes_of_either(left, right, whole);
    double count = 1;
    EACH (i, axes)
        count *= size_typical(whole->extents[axes.items[i]]);
    return count;
}

static bool only_shrinks(Factor factor) {
    Interval interval = interval_of(factor.value);
    return interval.least >= -1 && interval.most <= 1;
}

/* Multiplies the two factors whose product is smallest, unless that has all the axes. */
static bool join_smallest(Builder *builder, Factors *factors, const Shape *whole) {
    Factor *items = factors->items, *first = NULL, *second = NULL;
    EACH (j, *factors)
        for (int i = 0; i < j; i++) {
            if (axes_of_either(items[i], items[j], whole).count == whole->rank ||
                (!only_shrinks(items[i]) && !only_shrinks(items[j])))
                continue;
            if (first &&
                joint_elements(*first, *second, whole) <= joint_elements(items[i], items[j], whole))
                continue;
            first = &items[i];
            second = &items[j];
        }
    if (!first) return false;
    *first = multiply(builder, *first, *second, whole);
    for (factors->count--; second < items + factors->count; second++)
        second[0] = second[1];
    return true;
}

static bool is_own_product(const Products *products, const Value *value) {
    return value_computed_by(value, SCALAR_MULTIPLY) && users_of(&products->uses, value).count == 1;
}

static void add_factors(Rewriter *rewriter, const Op *product, Factors *factors, int depth) {
    EACH (i, product->operands) {
        Value *old = op_operand(product, i);
        if (depth && is_own_product(rewriter->context, old))
            add_factors(rewriter, old->op, factors, depth - 1);
        else
            PUSH(rewriter->builder->module->arena, *factors,
                 factor_of(rewriter->builder, rewritten(rewriter, old),
                           axes_range(0, value_rank(old)), &(Axes){0}));
    }
}

/* The two factors that a multiplication comes to once its small ones are joined; else false. */
static bool regroup(Rewriter *rewriter, const Op *product, bool is_summed, Factor pair[2]) {
    const Shape *whole = &op_result(product)->type.shape;
    Factors factors = {0};
    add_factors(rewriter, product, &factors, MOST_FACTORS);
    if (factors.count > MOST_FACTORS) return false;
    /* Scales of a whole tensor stay in their order, which may be there to avoid an underflow. */
    EACH (i, factors)
        if (!is_summed && factors.items[i].axes.count == whole->rank) return false;
    while (factors.count > 2)
        if (!join_smallest(rewriter->builder, &factors, whole)) return false;
    pair[0] = factors.items[0];
    pair[1] = factors.items[1];
    return true;
}

static Value *normalize_multiplication(Rewriter *rewriter, const Op *op) {
    const Shape *whole = &op_result(op)->type.shape;
    Factor pair[2];
    if (!regroup(rewriter, op, false, pair)) return NULL;
    Axes all = axes_range(0, whole->rank);
    return spread(rewriter->builder, multiply(rewriter->builder, pair[0], pair[1], whole), &all,
                  whole);
}

/* The last of the product's axes that one factor has and the other lacks, or -1. */
static int last_own_axis(Factor factor, Factor other) {
    int last = -1;
    EACH (i, factor.axes)
        if (axes_find(&other.axes, factor.axes.items[i]) < 0 && factor.axes.items[i] > last)
            last = (int)factor.axes.items[i];
    return last;
}

/* The sum over the axes from `kept` on, which both factors have. */
static Value *build_sum(Builder *builder, const Factor pair[2], int kept, const Shape *whole) {
    Axes either = axes_of_either(pair[0], pair[1], whole), result = either;
    result.count -= whole->rank - kept;
    Factor sum = {.axes = result};
    if (kept == whole->rank) {
        sum = multiply(builder, pair[0], pair[1], whole);
    } else if (pair[0].value == pair[1].value && axes_equal(&pair[0].axes, &pair[1].axes)) {
        Value *squares = multiply(builder, pair[0], pair[1], whole).value;
        sum.value = build_reduce(builder, SCALAR_ADD, squares,
                                 axes_range(result.count, whole->rank - kept));
    } else {
        bool swaps = last_own_axis(pair[0], pair[1]) > last_own_axis(pair[1], pair[0]);
        Factor left = pair[swaps], right = pair[!swaps];
        sum.value = build_contract(builder, left.value, left.axes, right.value, right.axes, result);
    }
    Axes all = axes_range(0, kept);
    return spread(builder, sum, &all, whole);
}

/* The extents of a sum's result, and then those that it sums over. False if they are too many. */
static bool domain_of(const Op *sum, Shape *domain) {
    Shape summed = summed_shape(sum);
    *domain = op_result(sum)->type.shape;
    if (domain->rank + summed.rank > MAX_RANK) return false;
    for (int axis = 0; axis < summed.rank; axis++)
        domain->extents[domain->rank++] = summed.extents[axis];
    return true;
}

static Value *normalize_contraction(Rewriter *rewriter, const Op *op) {
    Shape domain;
    if (op->attributes.skips_zeros || !domain_of(op, &domain)) return NULL;
    Axes labels = op->attributes.axes;
    int kept = labels.count;
    EACH (axis, op->attributes.left)
        if (axes_find(&labels, op->attributes.left.items[axis]) < 0)
            axes_push(&labels, op->attributes.left.items[axis]);
    Axes summed = axes_range(kept, domain.rank - kept);
    Factor pair[2];
    for (int side = 0; side < 2; side++) {
        Axes axes = {0};
        EACH (axis, *operand_labels(op, side))
            axes_push(&axes, axes_find(&labels, operand_labels(op, side)->items[axis]));
        pair[side] =
            factor_of(rewriter->builder, rewritten(rewriter, op_operand(op, side)), axes, &summed);
    }
    return build_sum(rewriter->builder, pair, kept, &domain);
}

static Value *normalize_reduction(Rewriter *rewriter, const Op *op) {
    const Value *terms = op_operand(op, 0);
    const Axes *summed = &op->attributes.axes;
    const Products *products = rewriter->context;
    if (op->attributes.scalar != SCALAR_ADD || set_has(&products->masked, op) ||
        !is_own_product(rewriter->context, terms) ||
        op_operand(terms->op, 0) == op_operand(terms->op, 1))
        return NULL;
    Factor pair[2];
    if (!regroup(rewriter, terms->op, true, pair))
        for (int side = 0; side < 2; side++)
            pair[side] =
                factor_of(rewriter->builder, rewritten(rewriter, op_operand(terms->op, side)),
                          axes_range(0, value_rank(terms)), &(Axes){0});
    Axes order = {0};
    for (int axis = 0; axis < value_rank(terms); axis++)
        if (axes_find(summed, axis) < 0) axes_push(&order, axis);
    EACH (i, *summed) {
        int axis = summed->items[i];
        if (axes_find(&pair[0].axes, axis) < 0 || axes_find(&pair[1].axes, axis) < 0) return NULL;
        axes_push(&order, axis);
    }
    for (int side = 0; side < 2; side++)
        EACH (i, pair[side].axes)
            pair[side].axes.items[i] = (signed char)axes_find(&order, pair[side].axes.items[i]);
    Shape domain;
    domain_of(op, &domain);
    return build_sum(rewriter->builder, pair, value_rank(op_result(op)), &domain);
}

static bool normalize_op(Rewriter *rewriter, const Op *op) {
    if (op_is_control(op) || !value_is_float(op_result(op))) return false;
    Value *normal = NULL;
    if (op->kind == OP_CONTRACT) normal = normalize_contraction(rewriter, op);
    if (op->kind == OP_REDUCE) normal = normalize_reduction(rewriter, op);
    if (value_computed_by(op_result(op), SCALAR_MULTIPLY))
        normal = normalize_multiplication(rewriter, op);
    if (normal) rewrite_set(rewriter, op_result(op), normal);
    return normal != NULL;
}

/* Whether the operation chooses among its inputs, so that its gradient masks the others. */
static bool chooses(const Uses *uses, const Op *op) {
    if (op->kind == OP_IF || op->kind == OP_WHILE) return true;
    if (op->kind != OP_ELEMENTWISE && op->kind != OP_REDUCE) return false;
    Users users = users_of(uses, op_result(op));
    if (users.count == 1 && users.items[0] && users.items[0]->kind == OP_STOP_GRADIENT)
        return false;
    ScalarOp scalar = op->attributes.scalar;
    return value_is_float(op_result(op)) && (scalar == SCALAR_SELECT || scalar == SCALAR_MIN ||
                                             scalar == SCALAR_MAX || scalar == SCALAR_POWER);
}

static bool has_choice(const Uses *uses, const Op *op) {
    for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count; region++)
        EACH (i, op->regions[region]->ops)
            if (has_choice(uses, op->regions[region]->ops.items[i])) return true;
    return chooses(uses, op);
}

static void find_masked(Arena *arena, Products *products, const Block *block, bool is_masked) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (is_masked && op->kind == OP_REDUCE) set_add(arena, &products->masked, op);
        bool masks = is_masked || (op->kind == OP_GRAD && has_choice(&products->uses, op));
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_masked(arena, products, op->regions[region], masks);
    }
}

void normalize_products(Module *module, Function *function) {
    Products products = {.uses = uses_find(module->arena, function->body)};
    find_masked(module->arena, &products, function->body, false);
    rewrite_function(module, function, normalize_op, &products);
}
