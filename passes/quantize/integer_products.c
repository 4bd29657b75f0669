/* integer-products: gives a product of small integers to the dot instructions.
 *
 *     y = (i32(a) - z) @ i32(b)      ->      y = (a in words) @ (b in words) - z * sum(b)
 *
 * The operands' ranges decide between bytes, nibbles and shorts. Zero points are taken out of the
 * sum, so that what is left fits a byte. Every step wraps as the original does, so the result is
 * the same in every bit. A product that has no such form is done in floats, if those hold its sums.
 */
#include "passes/math/dots.h"
#include "passes/passes.h"
#include "passes/quantize/products.h"
#include "passes/quantize/words.h"
#include "support/integer.h"

#include <float.h>

/* A factor as `levels` less its zero points. */
typedef struct Centred {
    Value *levels;
    Labelled zero;
    Range range; /* of the levels */
} Centred;

static double magnitude_of(Range range) {
    return (double)larger(-range.least, range.most);
}

static bool lies_within(Range range, int64_t least, int64_t most) {
    return range.least >= least && range.most <= most;
}

static bool fits_shorts(const Value *value) {
    return lies_within(integer_range(value), INT16_MIN, INT16_MAX);
}

double largest_sum(const Op *product, Values operands) {
    Shape summed = summed_shape(product);
    double largest = magnitude_of(integer_range(operands.items[0])) *
                     magnitude_of(integer_range(operands.items[1]));
    for (int axis = 0; axis < summed.rank; axis++)
        largest *= (double)summed.extents[axis]->range.most;
    return largest;
}

/* Applies a conversion, or an operation with a number, beneath the views of its operand. */
static Value *apply_beneath_views(Builder *builder, const Op *op, Value *value) {
    if (value->op && op_info(value->op->kind)->is_view)
        return build_view_like(builder, value->op,
                               apply_beneath_views(builder, op, op_operand(value->op, 0)), -1,
                               NULL);
    Scalar number;
    return op->operands.count == 2 && value_is_splat(op_operand(op, 1), &number)
               ? build_with_number(builder, op->attributes.scalar, value, (double)number.integer)
               : build_convert(builder, value, op_result(op)->type.element);
}

/* Turns i32(windows(q)) - z into windows(i32(q) - z), so that q is packed beneath its windows. */
static Value *with_windows_outermost(Builder *builder, Value *value) {
    const Op *op = value->op;
    bool commutes = value_computed_by(value, SCALAR_CONVERT) ||
                    (value_computed_by(value, SCALAR_SUBTRACT) &&
                     value_is_splat(op_operand(op, 1), &(Scalar){0}));
    if (!commutes) return value;
    Value *inner = with_windows_outermost(builder, op_operand(op, 0)), *view = inner;
    while (view->op && op_info(view->op->kind)->is_view && view->op->kind != OP_WINDOW)
        view = op_operand(view->op, 0);
    return value_defined_by(view, OP_WINDOW) ? apply_beneath_views(builder, op, inner) : value;
}

bool arrange_integers(Builder *builder, const Op *product, Values operands, Factors *factors) {
    const Attributes *labels = &product->attributes;
    int side = !labels->axes.count || axes_find(&labels->right, LAST(labels->axes)) >= 0;
    if (!fits_shorts(operands.items[0]) || !fits_shorts(operands.items[1])) return false;
    Values turned = VALUES(with_windows_outermost(builder, operands.items[0]),
                           with_windows_outermost(builder, operands.items[1]));
    return (!arrange_factors(builder, product, turned, side, factors) && factors->views.count) ||
           !arrange_factors(builder, product, operands, side, factors);
}

static Centred as_it_is(Builder *builder, Value *value) {
    Value *zero = build_splat(builder, (Type){.element = ELEMENT_I32}, (Scalar){0});
    return (Centred){value, {.value = zero}, integer_range(value)};
}

static Centred without_zero_point(Builder *builder, Labelled factor) {
    LabelledValues zeros = {0};
    Centred centred = as_it_is(builder, integers_within(builder, factor, SCALAR_SUBTRACT, &zeros));
    if (zeros.count != 1) return as_it_is(builder, factor.value);
    centred.zero = zeros.items[0];
    return centred;
}

/* Padding stands for a zero, so its level is the zero point, which must be one number. */
static Centred centred_input(Builder *builder, const Factors *factors) {
    Axes labels = kept_labels(factors->left, &factors->result);
    if (!factors->views.count)
        return without_zero_point(builder, (Labelled){factors->input, labels});
    labels.count = value_rank(factors->input);
    EACH (axis, labels)
        labels.items[axis] = NO_LABEL;
    Centred centred = without_zero_point(builder, (Labelled){factors->input, labels});
    Range zero = integer_range(centred.zero.value);
    centred.range =
        (Range){smaller(centred.range.least, zero.least), larger(centred.range.most, zero.most)};
    return centred;
}

static bool fits_bits(const Centred *centred, int bits) {
    return centred->range.most - centred->range.least < 1 << bits;
}

/* Moves the levels and the zero points together, into the `bits` from `least` on. */
static void shift_into(Builder *builder, Centred *centred, int least, int bits) {
    if (lies_within(centred->range, least, least + (1 << bits) - 1)) return;
    int64_t shift = least - centred->range.least;
    centred->levels = build_with_number(builder, SCALAR_ADD, centred->levels, (double)shift);
    centred->zero.value =
        build_with_number(builder, SCALAR_ADD, centred->zero.value, (double)shift);
    centred->range = (Range){least, centred->range.most + shift};
}

/* Bytes that would have to be widened for each term are better stored as shorts. */
static Packing choose_packing(const Factors *factors, const Centred sides[2], int run,
                              const Platform *platform) {
    /* A longer sum of nibbles could overflow before their unit is taken out. */
    enum { MOST_NIBBLES = 1 << 16 };
    if (!fits_bits(&sides[0], 8) || !fits_bits(&sides[1], 8)) return PACKING_I16_I16;
    Axes kept, labels = kept_labels(factors->right, &factors->result),
               summed = unlabelled_axes(&labels, &kept);
    int64_t terms = 1;
    EACH (i, summed)
        terms *= size_value(value_extent(factors->matrix, summed.items[i]));
    Packing packing = byte_packing(platform, fits_bits(&sides[1], 4) && terms < MOST_NIBBLES);
    const Target *target = platform_lead(platform);
    bool is_widened =
        target_has_dot(target, DOT_SHORTS) && registers_per_word(target, packing) > 1 &&
        !(prefers_short_sums(target, packing) && (run || packing_has_nibbles(packing)));
    return is_widened ? PACKING_I16_I16 : packing;
}

/* Returns zero * (the other factor's sums), in the result's shape. */
static Value *zero_point_term(Builder *builder, const Factors *factors, Labelled zero,
                              Labelled other, Shape shape) {
    Axes labels = kept_labels(other.labels, &factors->result),
         summed = unlabelled_axes(&labels, &other.labels);
    other.value =
        build_reduce(builder, SCALAR_ADD, build_convert(builder, other.value, ELEMENT_I32), summed);
    if (zero.labels.count)
        return build_binary(builder, SCALAR_MULTIPLY,
                            broadcast_by_labels(builder, zero, shape, &factors->result),
                            broadcast_by_labels(builder, other, shape, &factors->result));
    other.value =
        build_binary(builder, SCALAR_MULTIPLY,
                     build_broadcast_to(builder, zero.value, other.value->type.shape), other.value);
    return broadcast_by_labels(builder, other, shape, &factors->result);
}

static Value *multiply_words(Builder *builder, Factors factors, Value *fill, Attributes product,
                             const Platform *platform) {
    const PackingInfo *info = packing_info(product.packing);
    const Target *target = platform_lead(platform);
    /* A dot across the lanes takes a vector of one column's words. */
    bool is_across =
        has_dot_across(target, product.packing) && channel_count(&factors) > target->lanes;
    int64_t words = is_across ? target->lanes : larger(product.count, 1 + info->has_nibbles),
            span = round_up(channel_count(&factors), info->per_word * words);
    int panel = is_across ? 1 : platform->panel;
    pad_channels(builder, &factors, span);
    /* Storing the levels lets the kernel that makes them write bytes. */
    factors.input = build_store(builder, factors.input);
    if (fill) {
        Value *fields =
            build_repeat(builder, fill, 0, size_constant(&builder->module->sizes, info->per_word));
        fill = build_reshape(builder, left_words(builder, fields, product.packing, info->per_word),
                             (Shape){0});
    }
    Value *left = through_windows(builder, &factors,
                                  left_words(builder, factors.input, product.packing, span), fill);
    product.left = factors.left;
    product.right = factors.right;
    product.axes = factors.result;
    Value *sums = build_contraction(
        builder, left, right_words(builder, factors.matrix, product.packing, span, panel), product);
    if (!info->has_nibbles) return sums;
    /* Only a logical shift has a vector form, so the sum is made positive for it. */
    Value *biased =
        build_with_number(builder, SCALAR_SHIFT_RIGHT,
                          build_with_number(builder, SCALAR_XOR, sums, INT32_MIN), NIBBLE_BITS);
    return build_with_number(builder, SCALAR_ADD, biased, (double)INT32_MIN / NIBBLE_UNIT);
}

/* With a = A - y and b = B - z, the sum of a b is that of A B, less y times that of b, and less z
 * times that of A. */
Value *build_integer_product(Builder *builder, Factors factors, int run, const Platform *platform) {
    Centred sides[] = {
        centred_input(builder, &factors),
        without_zero_point(
            builder, (Labelled){factors.matrix, kept_labels(factors.right, &factors.result)})};
    if (!run) run = short_run_for(sides[1].range);
    Packing packing = choose_packing(&factors, sides, run, platform);
    const PackingInfo *info = packing_info(packing);
    Element element = packing == PACKING_I16_I16 ? ELEMENT_I16
                      : info->is_left_signed     ? ELEMENT_I8
                                                 : ELEMENT_U8;
    if (packing == PACKING_I16_I16) {
        sides[0] = as_it_is(builder, factors.input);
        sides[1] = as_it_is(builder, factors.matrix);
    } else {
        shift_into(builder, &sides[0], info->is_left_signed ? INT8_MIN : 0, 8);
        shift_into(builder, &sides[1], info->has_nibbles ? -8 : INT8_MIN,
                   info->has_nibbles ? 4 : 8);
    }
    Labelled centred_matrix = {factors.matrix, factors.right};
    factors.input = build_convert(builder, sides[0].levels, element);
    factors.matrix = sides[1].levels;
    Value *fill = factors.views.count ? build_convert(builder, sides[0].zero.value, element) : NULL;
    Value *sums = multiply_words(
        builder, factors, fill,
        (Attributes){.packing = packing, .count = packing == PACKING_U8_I8 ? run : 0}, platform);
    Labelled others[] = {
        centred_matrix,
        {through_windows(builder, &factors, build_store(builder, factors.input), fill),
         factors.left}};
    for (int side = 0; side < 2; side++)
        if (!value_is_number(sides[side].zero.value, 0))
            sums = build_binary(builder, SCALAR_SUBTRACT, sums,
                                zero_point_term(builder, &factors, sides[side].zero, others[side],
                                                sums->type.shape));
    return in_wanted_order(builder, &factors, sums);
}

static Value *build_in_floats(Builder *builder, const Op *product, Values operands) {
    if (largest_sum(product, operands) > 1 << FLT_MANT_DIG) return NULL;
    Value *left = build_convert(builder, operands.items[0], ELEMENT_F32),
          *right = build_convert(builder, operands.items[1], ELEMENT_F32);
    return build_convert(builder, build_contraction(builder, left, right, product->attributes),
                         ELEMENT_I32);
}

typedef struct Multiplying {
    const Function *function;
    const Platform *platform;
} Multiplying;

static bool multiply_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_CONTRACT || op_result(op)->type.element != ELEMENT_I32 ||
        op->attributes.packing)
        return false;
    const Multiplying *multiplying = rewriter->context;
    Builder *builder = rewriter->builder;
    Values operands = rewritten_all(rewriter, op->operands);
    Factors factors;
    bool has_words = arrange_integers(builder, op, operands, &factors);
    if (!has_words && platform_lead(multiplying->platform)->is_microcontroller) return false;
    Value *value = has_words ? build_integer_product(builder, factors, 0, multiplying->platform)
                             : build_in_floats(builder, op, operands);
    if (!value) return false;
    module_remark(builder->module, "integer-products", multiplying->function, op->span,
                  "its integers are multiplied %s",
                  has_words ? "in words, by dot instructions where the target has them"
                            : "as floats, which hold its sums exactly");
    rewrite_set(rewriter, op_result(op), value);
    return true;
}

void pack_integer_products(Module *module, Function *function, const PassOptions *options) {
    rewrite_function(module, function, multiply_op, &(Multiplying){function, &options->platform});
}
