/* The cotangent of a convolution's windows is a product of one factor for each position and one for
 * each tap. Rather than store that and add up its overlaps, this convolves the factors:
 *
 *     frames[i, k, c] = sum over o of dy[i, o] * w[o, k, c]
 *     dx = overlap_add(frames)         ->        dx = contract windows(pad(dy)), reverse(w, k)
 *
 * A stride puts zeros between the positions. An image's axes are done in turn. */
#include "passes/autodiff/convolutions.h"

#include "ir/target/cost.h"
#include "ir/tensor/rewrite.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* These are tuned break-even points: the multiply-adds that storing and adding up one element of
 * the frames is worth, and the channels without which the taps are needed to fill the lanes. */
enum { FRAME_ELEMENT_COST = 24, FEWEST_CHANNELS = 8 };

static bool is_cheaper(const Op *product, Overlap overlap, int64_t taps) {
    const Value *frames = op_result(product);
    Shape summed = summed_shape(product);
    double terms = typical_elements(&summed);
    if (overlap.hop == 1 && (!summed.rank || taps >= FEWEST_LONG_TAPS)) return true;
    int last = value_rank(frames) - 1;
    return last > overlap.axis + 1 && size_typical(value_extent(frames, last)) >= FEWEST_CHANNELS &&
           taps > overlap.hop && terms * (double)(overlap.hop - 1) <= FRAME_ELEMENT_COST;
}

/* Spaces the positions out and pads them, to `length` in all. That goes beneath the windows of
 * other axes, which would multiply its work. */
static Value *spread_out(Builder *builder, Value *value, Overlap overlap) {
    const Op *window = value_defined_by(value, OP_WINDOW);
    int axis = overlap.axis, other = window ? window->attributes.axis : axis;
    if (axis != other && axis != other + 1) {
        overlap.axis -= axis > other;
        return build_like(builder, window,
                          VALUES(spread_out(builder, op_operand(window, 0), overlap)),
                          shape_with(value->type.shape, axis, overlap.length));
    }
    const Size *zero = size_constant(&builder->module->sizes, 0);
    value = build_stuffed(builder, value, axis, overlap.hop);
    const Size *gap =
        size_subtract(overlap.length, size_add(overlap.first, value_extent(value, axis)));
    value = build_pad(builder, value, axis, overlap.first,
                      overlap.hop == 1 ? gap : size_max(gap, zero), (Scalar){0});
    return build_slice(builder, value, axis, zero, overlap.length, 1);
}

/* `side` is the factor that should have the positions. */
static Value *convolve(Builder *builder, const Op *product, int side, Overlap overlap) {
    const Axes *result = &product->attributes.axes, *own = operand_labels(product, side),
               *other = operand_labels(product, !side);
    int64_t taps = size_value(value_extent(op_result(product), overlap.axis + 1));
    int position = (int)result->items[overlap.axis], tap = (int)result->items[overlap.axis + 1];
    int axis = axes_find(own, position), tap_axis = axes_find(other, tap);
    if (axis < 0 || tap_axis < 0 || axes_find(own, tap) >= 0 || axes_find(other, position) >= 0 ||
        own->count == MAX_RANK || !is_cheaper(product, overlap, taps))
        return NULL;
    int64_t reach = (taps - 1) * overlap.dilation;
    Overlap padding = {axis, overlap.hop, .first = size_constant(&builder->module->sizes, reach),
                       .length = size_offset(overlap.length, reach)};
    Value *windows = build_window(builder, spread_out(builder, op_operand(product, side), padding),
                                  axis, overlap.length, taps, 1, overlap.dilation);
    Axes labels = {0};
    EACH (i, *own) {
        axes_push(&labels, own->items[i]);
        if (i == axis) axes_push(&labels, tap);
    }
    return build_contract(builder, windows, labels,
                          build_reverse(builder, op_operand(product, !side), tap_axis), *other,
                          axes_remove(*result, overlap.axis + 1));
}

Value *convolve_backwards(Builder *builder, Value *frames, Overlap overlap) {
    const Op *product = value_defined_by(frames, OP_CONTRACT);
    Value *sum = product ? convolve(builder, product, 0, overlap) : NULL;
    return sum || !product ? sum : convolve(builder, product, 1, overlap);
}
