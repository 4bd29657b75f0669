#include "passes/analysis/band.h"

#include "passes/analysis/interval.h"

#include <math.h>

/* These bound the searches through positions and masks, and only limit compile time. */
enum { DEEPEST_POSITION = 8, DEEPEST_MASK = 16 };

/* The counters of a value's rows and columns. */
typedef struct Plane {
    const Size *row, *column;
} Plane;

static const Size *position_within(const Value *value, const Index *index, Sizes *sizes,
                                   int depth) {
    const Op *op = value->op;
    if (!op || !depth || value->type.element != ELEMENT_I64) return NULL;
    if (op->kind == OP_SIZE) return op->attributes.start;
    if (op->kind == OP_IOTA) return size_add(op->attributes.start, index->at[0]);
    if (op->kind == OP_CONSTANT) {
        int64_t number = op_data_count(op) == 1 ? op->attributes.data[0].integer : INT64_MAX;
        bool is_small = -DIMENSION_LIMIT <= number && number <= DIMENSION_LIMIT;
        return is_small ? size_constant(sizes, number) : NULL;
    }
    ScalarOp scalar = op->attributes.scalar;
    bool is_sum = op->kind == OP_ELEMENTWISE && (scalar == SCALAR_ADD || scalar == SCALAR_SUBTRACT);
    if (!is_sum && !op_info(op->kind)->is_view) return NULL;
    Index inner = operand_index(op, 0, index, NULL);
    const Size *first = position_within(op_operand(op, 0), &inner, sizes, depth - is_sum);
    if (!first || !is_sum) return first;
    const Size *second = position_within(op_operand(op, 1), index, sizes, depth - 1);
    return second ? (scalar == SCALAR_ADD ? size_add : size_subtract)(first, second) : NULL;
}

const Size *position_of(const Value *value, const Index *index) {
    return index->rank ? position_within(value, index, index->at[0]->owner, DEEPEST_POSITION)
                       : NULL;
}

static const Size *tighter(const Size *(*choose)(const Size *, const Size *), const Size *first,
                           const Size *second) {
    return first && second ? choose(first, second) : first ? first : second;
}

static Band band_within(Band first, Band second) {
    return (Band){tighter(size_max, first.lower, second.lower),
                  tighter(size_min, first.upper, second.upper), first.is_empty || second.is_empty};
}

Band band_around(Band first, Band second) {
    if (first.is_empty || second.is_empty) return first.is_empty ? second : first;
    return (Band){first.lower && second.lower ? size_min(first.lower, second.lower) : NULL,
                  first.upper && second.upper ? size_max(first.upper, second.upper) : NULL, false};
}

/* The band in which `margin` >= 0. */
static Band band_of_margin(Plane plane, const Size *margin) {
    const Size *diagonal = size_subtract(plane.column, plane.row);
    const Size *upper = size_add(margin, diagonal), *lower = size_subtract(diagonal, margin);
    if (!size_mentions(upper, plane.row) && !size_mentions(upper, plane.column))
        return (Band){.upper = upper};
    if (!size_mentions(lower, plane.row) && !size_mentions(lower, plane.column))
        return (Band){.lower = lower};
    return (Band){0};
}

static Band band_of_comparison(Plane plane, const Op *op, const Index *index, bool filler) {
    const Size *left = position_of(op_operand(op, 0), index);
    const Size *right = position_of(op_operand(op, 1), index);
    if (!left || !right) return (Band){0};
    const Size *margin =
        size_offset(size_subtract(right, left), -(op->attributes.scalar == SCALAR_LESS));
    return band_of_margin(plane, filler ? size_offset(size_scale(margin, -1), -1) : margin);
}

static bool is_positive(const Value *value) {
    return interval_of(value).least > 0;
}

static Band band_at(Plane plane, const Value *value, const Index *index, double filler, int depth);

/* Whether the filler also stands for every number further from zero, as -1e9 does in a mask. */
static bool is_extreme(const Value *value, double filler) {
    return value_is_float(value) && fabs(filler) > 1;
}

static bool is_filler(const Value *value, double number, double filler) {
    if (!is_extreme(value, filler)) return number == filler;
    return filler < 0 ? number <= filler : number >= filler;
}

/* The band of a multiplication or a division, for an extreme filler. */
static Band band_of_scaling(Plane plane, const Op *op, const Index *index, double filler,
                            int depth) {
    bool divides = op->attributes.scalar == SCALAR_DIVIDE;
    for (int side = 1; side >= divides; side--) {
        const Value *factor = op_operand(op, side), *scaled = op_operand(op, !side);
        Scalar scalar;
        if (isinf(filler) && is_positive(factor))
            return band_at(plane, scaled, index, filler, depth - 1);
        if (!value_is_splat(factor, &scalar) || !isfinite(scalar.real) || scalar.real == 0)
            continue;
        double number = divides ? 1 / scalar.real : scalar.real;
        return band_at(plane, scaled, index,
                       is_filler(factor, number, filler) ? 1 : filler / number, depth - 1);
    }
    return (Band){0};
}

/* Whether the filler in a conversion's operand is still the filler in its result. */
static bool survives_conversion(const Op *conversion, double filler) {
    Element from = op_operand(conversion, 0)->type.element,
            to = op_result(conversion)->type.element;
    if (filler == 0 || filler == 1) return true;
    return element_is_float(from) && element_is_float(to) &&
           scalar_round(to, (Scalar){.real = filler}).real == filler;
}

static Band band_of_arithmetic(Plane plane, const Op *op, const Index *index, double filler,
                               int depth) {
#define OPERAND(i, filler) band_at(plane, op_operand(op, i), index, filler, depth - 1)
    bool is_zero = filler == 0, is_outer = is_extreme(op_result(op), filler);
    bool is_mask = op_result(op)->type.element == ELEMENT_BOOL;
    switch (op->attributes.scalar) {
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
        if (!value_is_float(op_operand(op, 0)))
            return band_of_comparison(plane, op, index, !is_zero);
        /* A masked score exceeds no threshold. */
        if (op->attributes.scalar == SCALAR_LESS)
            return is_zero ? OPERAND(1, -INFINITY) : (Band){0};
        return is_zero ? (Band){0} : OPERAND(0, -INFINITY);
    case SCALAR_EQUAL:
        return value_is_number(op_operand(op, 1), 0) ? OPERAND(0, is_zero) : (Band){0};
    case SCALAR_NOT_EQUAL:
        return value_is_number(op_operand(op, 1), 0) ? OPERAND(0, filler) : (Band){0};
    case SCALAR_NOT: return is_mask ? OPERAND(0, is_zero) : (Band){0};
    case SCALAR_AND:
    case SCALAR_OR:
        if (!is_mask) return (Band){0};
        return ((op->attributes.scalar == SCALAR_AND) == is_zero ? band_within : band_around)(
            OPERAND(0, filler), OPERAND(1, filler));
    case SCALAR_SELECT:
        return band_around(band_within(OPERAND(0, false), OPERAND(1, filler)),
                           band_within(OPERAND(0, true), OPERAND(2, filler)));
    case SCALAR_NEGATE: return is_zero || is_outer ? OPERAND(0, -filler) : (Band){0};
    case SCALAR_CONVERT: return survives_conversion(op, filler) ? OPERAND(0, filler) : (Band){0};
    case SCALAR_EXP: return is_zero ? OPERAND(0, -INFINITY) : (Band){0};
    case SCALAR_ADD:
        if (is_outer) return band_within(OPERAND(0, filler), OPERAND(1, filler));
        return is_zero ? band_around(OPERAND(0, 0), OPERAND(1, 0)) : (Band){0};
    case SCALAR_SUBTRACT:
        if (is_outer)
            return band_within(OPERAND(0, filler), isinf(filler) ? (Band){0} : OPERAND(1, -filler));
        if (value_is_number(op_operand(op, 0), 1) && (is_zero || filler == 1))
            return OPERAND(1, 1 - filler);
        return is_zero ? band_around(OPERAND(0, 0), OPERAND(1, 0)) : (Band){0};
    case SCALAR_MAX:
        if (is_outer && filler < 0) return band_around(OPERAND(0, filler), OPERAND(1, filler));
        return is_zero && value_is_number(op_operand(op, 1), 0) ? OPERAND(0, -INFINITY) : (Band){0};
    case SCALAR_MULTIPLY:
        if (is_zero) return band_within(OPERAND(0, 0), OPERAND(1, 0));
        return is_outer ? band_of_scaling(plane, op, index, filler, depth) : (Band){0};
    case SCALAR_DIVIDE:
        if (is_zero) return OPERAND(0, 0);
        return is_outer ? band_of_scaling(plane, op, index, filler, depth) : (Band){0};
    default: return (Band){0};
    }
#undef OPERAND
}

static Band band_at(Plane plane, const Value *value, const Index *index, double filler, int depth) {
    const Op *op = value->op;
    Scalar scalar;
    if (value_is_splat(value, &scalar))
        return (Band){.is_empty =
                          is_filler(value, scalar_to_double(value->type.element, scalar), filler)};
    if (!op || !depth || !index_mentions(index, plane.row) || !index_mentions(index, plane.column))
        return (Band){0};
    if (op->kind == OP_ELEMENTWISE) return band_of_arithmetic(plane, op, index, filler, depth);
    if (!op_forwards(op)) return (Band){0};
    Index inner = operand_index(op, 0, index, NULL);
    return band_at(plane, op_operand(op, 0), &inner, filler, depth);
}

/* Drops a bound that varies along the value's other axes, since it doesn't hold for all of the
 * value. */
static const Size *unless_varying(const Size *bound, const Index *index) {
    for (int axis = 0; bound && axis < index->rank; axis++)
        if (size_is_variable(index->at[axis]) && size_mentions(bound, index->at[axis])) return NULL;
    return bound;
}

Band band_of_value(const Value *value, Tiling tiling, double filler) {
    if (!tiling_is_pairwise(tiling)) return (Band){0};
    Index index = index_of_probes(&value->type.shape);
    Plane plane = {index.at[tiling.axes[TILING_ROWS]], index.at[tiling.axes[TILING_COLUMNS]]};
    Band band = band_at(plane, value, &index, filler, DEEPEST_MASK);
    if (band.is_empty) return (Band){0};
    return (Band){unless_varying(band.lower, &index), unless_varying(band.upper, &index), false};
}

Band band_of_sum(const Op *sum, Tiling domain) {
    Element element = op_operand(sum, 0)->type.element;
    double filler = sum->kind == OP_THRESHOLD ? -INFINITY : 0;
    if (sum->kind == OP_REDUCE)
        filler = scalar_to_double(element, scalar_identity(sum->attributes.scalar, element));
    Band band = {0};
    for (int i = 0; i <= (sum->kind == OP_CONTRACT); i++) {
        Tiling tiling;
        if (tiling_of_operand(sum, i, domain, &tiling))
            band = band_within(band, band_of_value(op_operand(sum, i), tiling, filler));
    }
    return band;
}
