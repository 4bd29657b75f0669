/* fixed-point: does the work between integer layers in integers too, for --calibrate on a
 * microcontroller.
 *
 *     u8(max(f32(sums) * s + b, 0) * r)    ->    u8(min(max(high(sums << n, S) + B, 0) >> F, 255))
 *
 * `high` is the upper half of a product. S, B and F follow from the weights, in `prepare`.
 *
 * The pass starts at each conversion of floats to narrow integers, and walks back to the integers
 * that they came from. On the way it gathers factors and offsets, which it applies only there. A
 * bound on each value, from the weights and the integers' types, leaves as many bits for fractions
 * as can never overflow. */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/describe.h"
#include "passes/passes.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/views.h"

#include <float.h>
#include <math.h>

/* A scaled value stays within this many bits, which leaves room for roundings and a sign. */
enum { VALUE_BITS = 29 };

typedef struct Fixing {
    const Function *function;
    WeightValues weights;
    Uses uses;
    Rewriter *rewriter;
    Builder *builder;
    Map obstacles; /* for each value that was looked at, what keeps it a float; or the Fixing */
    Map bounds, settled; /* by value, for the conversion at hand */
} Fixing;

/* What is wanted of a value: that times `factor`, plus `offset`. Both follow from the weights, and
 * are scalars or have the value's shape. */
typedef struct Scaling {
    Value *factor, *offset;
    bool is_plain; /* both are scalars, and the factor is positive */
} Scaling;

static bool is_known(const Fixing *fixing, const Value *value) {
    while (value_defined_by(value, OP_BROADCAST))
        value = op_operand(value->op, 0);
    return is_fixed(&fixing->weights, value);
}

static Value *real(Builder *builder, double number) {
    return build_splat(builder, (Type){.element = ELEMENT_F32}, (Scalar){.real = number});
}

/* Either operand may be a scalar. */
static Value *combine(Builder *builder, ScalarOp op, Value *x, Value *y) {
    Shape shape = (value_rank(x) ? x : y)->type.shape;
    return build_binary(builder, op, build_broadcast_to(builder, x, shape),
                        build_broadcast_to(builder, y, shape));
}

static Value *nearest(Builder *builder, Value *value) {
    return build_convert(builder, build_unary(builder, SCALAR_ROUND, value), ELEMENT_I32);
}

static double largest_integer(const Value *value) {
    Range range = integer_range(value);
    return fmax(fmax(-(double)range.least, (double)range.most), 1);
}

/* These approach their limits, to within 2e-5, by this far from zero. Returns 0 for the others. */
static double table_reach(ScalarOp op) {
    return op == SCALAR_SIGMOID ? 12 : op == SCALAR_TANH ? 6 : op == SCALAR_ERF ? 4 : 0;
}

/* What can be done */

static bool has_rule(const Fixing *fixing, const Op *op) {
    ScalarOp scalar = op->attributes.scalar;
    if (op_info(op->kind)->is_view || op->kind == OP_CONCAT || op->kind == OP_STORE) return true;
    if (op->kind == OP_REDUCE) {
        Shape terms = summed_shape(op);
        return scalar != SCALAR_MULTIPLY && shape_is_static(&terms) && typical_elements(&terms) > 0;
    }
    if (op->kind != OP_ELEMENTWISE) return false;
    return scalar == SCALAR_ADD || scalar == SCALAR_SUBTRACT || scalar == SCALAR_NEGATE ||
           scalar == SCALAR_MULTIPLY || scalar == SCALAR_MIN || scalar == SCALAR_MAX ||
           table_reach(scalar) || (scalar == SCALAR_DIVIDE && is_known(fixing, op_operand(op, 1)));
}

static Value *integers_of(const Value *value) {
    Value *source = value_computed_by(value, SCALAR_CONVERT) ? op_operand(value->op, 0) : NULL;
    return source && element_widened(source->type.element) == ELEMENT_I32 ? source : NULL;
}

/* Returns a value beneath this one that has no form in integers, or NULL. */
static const Value *find_obstacle(Fixing *fixing, const Value *value) {
    const void *found = map_get_pointer(&fixing->obstacles, value);
    if (found) return found == fixing ? NULL : found;
    Scalar number;
    const Value *integers = integers_of(value), *obstacle = NULL;
    if (is_known(fixing, value))
        return value_is_splat(value, &number) && !isfinite(number.real) ? value : NULL;
    if (integers) return largest_integer(integers) > 1 << VALUE_BITS ? value : NULL;
    if (!value->op || !has_rule(fixing, value->op)) return value;
    for (int i = 0; !obstacle && i < value->op->operands.count; i++)
        obstacle = find_obstacle(fixing, op_operand(value->op, i));
    map_set_pointer(fixing->builder->module->arena, &fixing->obstacles, value,
                    obstacle ? (const void *)obstacle : fixing);
    return obstacle;
}

/* Bounds */

static Value *largest_of(Builder *builder, Value *value) {
    value = build_unary(builder, SCALAR_ABS, value);
    while (value_defined_by(value, OP_BROADCAST))
        value = op_operand(value->op, 0);
    return build_reduce(builder, SCALAR_MAX, value, axes_range(0, value_rank(value)));
}

/* Returns a scalar, which follows from the weights, that no element's magnitude exceeds. */
static Value *bound_of(Fixing *fixing, Value *value);

static Value *bound_of_result(Fixing *fixing, const Op *op) {
    Builder *builder = fixing->builder;
    ScalarOp scalar = op->kind == OP_ELEMENTWISE ? op->attributes.scalar : SCALAR_MAX;
    if (table_reach(scalar)) return real(builder, 1);
    Value *bound = bound_of(fixing, op_operand(op, 0));
    if (op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_ADD) {
        Shape terms = summed_shape(op);
        return build_with_number(builder, SCALAR_MULTIPLY, bound, typical_elements(&terms));
    }
    if (scalar == SCALAR_DIVIDE) {
        Value *divisor = rewritten(fixing->rewriter, op_operand(op, 1));
        return combine(
            builder, SCALAR_MULTIPLY, bound,
            largest_of(builder, combine(builder, SCALAR_DIVIDE, real(builder, 1), divisor)));
    }
    scalar = scalar == SCALAR_SUBTRACT ? SCALAR_ADD : scalar == SCALAR_MIN ? SCALAR_MAX : scalar;
    for (int i = 1; i < op->operands.count; i++)
        bound = build_binary(builder, scalar, bound, bound_of(fixing, op_operand(op, i)));
    return bound;
}

static Value *bound_of(Fixing *fixing, Value *value) {
    Builder *builder = fixing->builder;
    Value *bound = map_get_pointer(&fixing->bounds, value);
    if (bound) return bound;
    bound = is_known(fixing, value) ? largest_of(builder, rewritten(fixing->rewriter, value))
            : integers_of(value)    ? real(builder, largest_integer(integers_of(value)))
                                    : bound_of_result(fixing, value->op);
    map_set_pointer(builder->module->arena, &fixing->bounds, value, bound);
    return bound;
}

/* Scaling */

/* Returns the scaled value as i32. Its bound times the factor must fit VALUE_BITS. */
static Value *scaled(Fixing *fixing, Value *value, Scaling scaling);

static Scaling plain_scaling(Builder *builder, Value *factor) {
    return (Scaling){factor, real(builder, 0), true};
}

static Scaling with_factor(Builder *builder, Scaling scaling, ScalarOp op, Value *factor) {
    Scalar number;
    bool is_number = value_is_splat(factor, &number);
    scaling.factor =
        combine(builder, op, scaling.factor, is_number ? real(builder, number.real) : factor);
    scaling.is_plain &= is_number && number.real > 0;
    return scaling;
}

static Scaling with_addend(Builder *builder, Scaling scaling, ScalarOp op, Value *addend) {
    Scalar number;
    bool is_number = value_is_splat(addend, &number);
    addend = combine(builder, SCALAR_MULTIPLY, is_number ? real(builder, number.real) : addend,
                     scaling.factor);
    scaling.offset = combine(builder, op, scaling.offset, addend);
    scaling.is_plain &= is_number;
    return scaling;
}

static Scaling negated(Builder *builder, Scaling scaling) {
    return with_factor(builder, scaling, SCALAR_MULTIPLY, real(builder, -1));
}

/* The integers are shifted up as far as their bound allows, so that the multiplier fits 32 bits. */
static Value *scale_integers(Builder *builder, Value *integers, double bound, Scaling scaling) {
    int shift = 30 - ilogb(bound);
    Value *raised = build_with_number(builder, SCALAR_SHIFT_LEFT,
                                      build_convert(builder, integers, ELEMENT_I32), shift);
    Value *multiplier = nearest(
        builder, build_with_number(builder, SCALAR_MULTIPLY, scaling.factor, ldexp(1, 32 - shift)));
    return combine(builder, SCALAR_ADD, combine(builder, SCALAR_MULTIPLY_HIGH, raised, multiplier),
                   nearest(builder, scaling.offset));
}

/* The factor that takes the value's bound to VALUE_BITS. */
static Value *own_factor(Fixing *fixing, Value *value) {
    Builder *builder = fixing->builder;
    Value *bound = build_with_number(builder, SCALAR_MAX, bound_of(fixing, value), sqrtf(FLT_MIN));
    return build_binary(builder, SCALAR_DIVIDE, real(builder, 1 << VALUE_BITS), bound);
}

static Value *scale_result(Fixing *fixing, const Op *op, Scaling scaling);

/* The value at its own factor, for those that several share, and those that no other can pass. */
static Value *settled(Fixing *fixing, Value *value) {
    Value *integers = map_get_pointer(&fixing->settled, value);
    if (integers) return integers;
    Scaling own = plain_scaling(fixing->builder, own_factor(fixing, value));
    integers =
        integers_of(value) ? scaled(fixing, value, own) : scale_result(fixing, value->op, own);
    map_set_pointer(fixing->builder->module->arena, &fixing->settled, value, integers);
    return integers;
}

static Scaling divided_by(Builder *builder, Scaling scaling, Value *factor) {
    return with_factor(builder, scaling, SCALAR_DIVIDE, factor);
}

static Value *scale_product(Fixing *fixing, Value *x, Value *y, Scaling scaling) {
    Builder *builder = fixing->builder;
    if (is_known(fixing, x)) return scale_product(fixing, y, x, scaling);
    if (is_known(fixing, y))
        return scaled(
            fixing, x,
            with_factor(builder, scaling, SCALAR_MULTIPLY, rewritten(fixing->rewriter, y)));
    Value *high =
        build_binary(builder, SCALAR_MULTIPLY_HIGH,
                     build_with_number(builder, SCALAR_SHIFT_LEFT, settled(fixing, x), 1),
                     build_with_number(builder, SCALAR_SHIFT_LEFT, settled(fixing, y), 1));
    scaling = divided_by(builder, scaling, own_factor(fixing, x));
    scaling = divided_by(
        builder, scaling,
        build_with_number(builder, SCALAR_MULTIPLY, own_factor(fixing, y), ldexp(1, -30)));
    return scale_integers(builder, high, 1 << (2 * VALUE_BITS - 30), scaling);
}

static Value *scale_sum(Fixing *fixing, const Op *op, Scaling scaling) {
    Builder *builder = fixing->builder;
    ScalarOp sign = op->attributes.scalar;
    Value *x = op_operand(op, 0), *y = op_operand(op, 1);
    if (is_known(fixing, y))
        return scaled(fixing, x,
                      with_addend(builder, scaling, sign, rewritten(fixing->rewriter, y)));
    if (is_known(fixing, x)) {
        scaling = with_addend(builder, scaling, SCALAR_ADD, rewritten(fixing->rewriter, x));
        return scaled(fixing, y, sign == SCALAR_ADD ? scaling : negated(builder, scaling));
    }
    Value *first = scaled(fixing, x, scaling);
    scaling.offset = real(builder, 0);
    return build_binary(builder, sign, first, scaled(fixing, y, scaling));
}

/* After a rectifier, this only moves its threshold. */
static Value *at_least_zero(Builder *builder, Value *integers) {
    const Op *rectifier = value_computed_by(integers, SCALAR_MAX);
    if (!rectifier || !value_defined_by(op_operand(rectifier, 1), OP_BROADCAST))
        return build_with_number(builder, SCALAR_MAX, integers, 0);
    return build_binary(builder, SCALAR_MAX, op_operand(rectifier, 0),
                        at_least_zero(builder, op_operand(rectifier, 1)));
}

/* Returns floor(value * factor + offset), within 0 and `most`. */
static Value *levels_of(Fixing *fixing, Value *value, double factor, double offset, int most) {
    Builder *builder = fixing->builder;
    Value *bound = build_with_number(
        builder, SCALAR_ADD,
        build_with_number(builder, SCALAR_MULTIPLY, bound_of(fixing, value), factor), offset + 1);
    Value *bits =
        build_with_number(builder, SCALAR_DIVIDE, build_unary(builder, SCALAR_LOG, bound), -log(2));
    /* The conversion takes what is negative to 0. Then one level is finer than the integers are. */
    bits = build_convert(builder,
                         build_convert(builder,
                                       build_with_number(builder, SCALAR_ADD, bits, VALUE_BITS),
                                       ELEMENT_U8),
                         ELEMENT_I32);
    Value *one = build_convert(
        builder, build_binary(builder, SCALAR_SHIFT_LEFT, build_number(builder, bits, 1), bits),
        ELEMENT_F32);
    Scaling scaling = {build_with_number(builder, SCALAR_MULTIPLY, one, factor),
                       build_with_number(builder, SCALAR_MULTIPLY, one, offset), true};
    Value *positive = at_least_zero(builder, scaled(fixing, value, scaling));
    return build_with_number(builder, SCALAR_MIN,
                             combine(builder, SCALAR_SHIFT_RIGHT, positive, bits), most);
}

/* Interpolates between the entries of a table, which are 16 bits wide. */
static Value *scale_by_table(Fixing *fixing, const Op *op, Scaling scaling) {
    enum { STEP_BITS = 8, STEPS = 1 << STEP_BITS, PLACES = STEPS * STEPS };
    Builder *builder = fixing->builder;
    Sizes *sizes = &builder->module->sizes;
    double reach = table_reach(op->attributes.scalar);
    Value *points = build_convert(
        builder,
        build_iota(builder, size_constant(sizes, -STEPS / 2), size_constant(sizes, STEPS + 1)),
        ELEMENT_F32);
    points = build_unary(builder, op->attributes.scalar,
                         build_with_number(builder, SCALAR_MULTIPLY, points, 2 * reach / STEPS));
    Value *table = build_convert(
        builder, nearest(builder, build_with_number(builder, SCALAR_MULTIPLY, points, INT16_MAX)),
        ELEMENT_I16);
    Value *place =
        levels_of(fixing, op_operand(op, 0), PLACES / (2 * reach), PLACES / 2.0 + 0.5, PLACES - 1);
    Value *step = build_with_number(builder, SCALAR_SHIFT_RIGHT, place, STEP_BITS), *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = build_convert(
            builder,
            build_gather(builder, table, build_with_number(builder, SCALAR_ADD, step, i), 0, 0),
            ELEMENT_I32);
    Value *rise = build_binary(builder, SCALAR_MULTIPLY,
                               build_binary(builder, SCALAR_SUBTRACT, ends[1], ends[0]),
                               build_with_number(builder, SCALAR_AND, place, STEPS - 1));
    Value *height =
        build_binary(builder, SCALAR_ADD,
                     build_with_number(builder, SCALAR_SHIFT_LEFT, ends[0], STEP_BITS), rise);
    return scale_integers(builder, height, INT16_MAX * STEPS,
                          divided_by(builder, scaling, real(builder, INT16_MAX * STEPS)));
}

/* Views, extremes and totals are the same operations on the scaled operands. */
static Value *scale_operands(Fixing *fixing, const Op *op, Scaling scaling) {
    Builder *builder = fixing->builder;
    Value *later_offset = real(builder, 0);
    if (op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_ADD) {
        later_offset = scaling.offset;
        scaling.offset = real(builder, 0);
    }
    Op pattern = {op->kind, .attributes = op->attributes};
    EACH (i, op->operands)
        PUSH(builder->module->arena, pattern.operands, scaled(fixing, op_operand(op, i), scaling));
    return combine(builder, SCALAR_ADD,
                   build_folded(builder, &pattern, (Type){ELEMENT_I32, op_result(op)->type.shape}),
                   nearest(builder, later_offset));
}

static bool needs_plain_scaling(const Op *op) {
    ScalarOp scalar = op->attributes.scalar;
    return op->kind != OP_ELEMENTWISE || scalar == SCALAR_MIN || scalar == SCALAR_MAX;
}

static Value *scale_result(Fixing *fixing, const Op *op, Scaling scaling) {
    Builder *builder = fixing->builder;
    Value *x = op_operand(op, 0), *y = LAST(op->operands);
    if (needs_plain_scaling(op)) return scale_operands(fixing, op, scaling);
    switch (op->attributes.scalar) {
    case SCALAR_ADD:
    case SCALAR_SUBTRACT: return scale_sum(fixing, op, scaling);
    case SCALAR_NEGATE: return scaled(fixing, x, negated(builder, scaling));
    case SCALAR_MULTIPLY: return scale_product(fixing, x, y, scaling);
    case SCALAR_DIVIDE:
        return scaled(fixing, x, divided_by(builder, scaling, rewritten(fixing->rewriter, y)));
    default: return scale_by_table(fixing, op, scaling);
    }
}

static Value *scaled(Fixing *fixing, Value *value, Scaling scaling) {
    Builder *builder = fixing->builder;
    if (is_known(fixing, value)) {
        scaling = with_addend(builder, scaling, SCALAR_ADD, rewritten(fixing->rewriter, value));
        return build_broadcast_to(builder, nearest(builder, scaling.offset), value->type.shape);
    }
    Value *source = integers_of(value);
    if (source)
        return scale_integers(builder, rewritten(fixing->rewriter, source), largest_integer(source),
                              scaling);
    if (users_of(&fixing->uses, value).count == 1 &&
        (scaling.is_plain || !needs_plain_scaling(value->op)))
        return scale_result(fixing, value->op, scaling);
    return scale_integers(builder, settled(fixing, value), 1 << VALUE_BITS,
                          divided_by(builder, scaling, own_factor(fixing, value)));
}

/* A conversion truncates, which for what is negative rounds up. */
static Value *converted(Fixing *fixing, Value *value, bool is_rounded, Element element) {
    Builder *builder = fixing->builder;
    int least = (int)scalar_from_double(element, -INFINITY).integer,
        most = (int)scalar_from_double(element, INFINITY).integer;
    if (is_rounded || !least)
        return build_with_number(
            builder, SCALAR_ADD,
            levels_of(fixing, value, 1, 0.5 * is_rounded - least, most - least), least);
    Value *above = build_with_number(builder, SCALAR_ADD,
                                     levels_of(fixing, value, 1, -least, most - least), least);
    Value *is_negative = build_with_number(builder, SCALAR_LESS, above, 0);
    Value *raised = build_with_number(builder, SCALAR_ADD,
                                      levels_of(fixing, value, 1, 1 - least, most - least), least);
    return build_select(builder, is_negative, raised, above);
}

static bool fix_conversion(Rewriter *rewriter, const Op *op) {
    Fixing *fixing = rewriter->context;
    if (op->kind != OP_ELEMENTWISE || op->attributes.scalar != SCALAR_CONVERT) return false;
    Value *value = op_operand(op, 0);
    Element element = op_result(op)->type.element;
    if (value->type.element != ELEMENT_F32 || !element_is_narrow(element) ||
        element_is_float(element) || is_known(fixing, value))
        return false;
    Module *module = rewriter->builder->module;
    bool is_rounded = value_computed_by(value, SCALAR_ROUND) != NULL;
    if (is_rounded) value = op_operand(value->op, 0);
    fixing->rewriter = rewriter;
    fixing->builder = rewriter->builder;
    const Value *obstacle = find_obstacle(fixing, value);
    if (obstacle) {
        module_remark(module, "fixed-point", fixing->function, op->span,
                      "a rounding stays in floats, since it follows %s",
                      obstacle->op ? describe_op_and_place(module->arena, obstacle->op)
                                   : "an argument or a state that is a float");
        return false;
    }
    fixing->bounds = fixing->settled = (Map){0};
    rewrite_set(
        rewriter, op_result(op),
        build_convert(fixing->builder, converted(fixing, value, is_rounded, element), element));
    module_remark(module, "fixed-point", fixing->function, op->span,
                  "scales and rounds in integers");
    return true;
}

void use_fixed_point(Module *module, Function *function, const PassOptions *options) {
    if (!computes_in_integers(options)) return;
    rewrite_function(module, function, fix_conversion,
                     &(Fixing){function, weights_and_tables(module->arena, function->body, false),
                               .uses = uses_find(module->arena, function->body)});
}
