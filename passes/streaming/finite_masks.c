/* Part of the stream pass: a causal mask of a large finite number becomes one of minus infinity.
 *
 *     softmax(s + where(later, -1e4, 0))      ->      softmax(where(later, -inf, s + ...))
 *
 * The two agree unless a masked score, with its mask added, comes within 100 of the greatest
 * visible one. No stream could follow the original there, since it lets a later position change an
 * earlier result. The whole-sequence form can, and so is left as it was written. */
#include "passes/analysis/band.h"
#include "passes/analysis/softmax.h"
#include "passes/passes.h"

#include <math.h>

#define HIGHEST_FILLER (-1e4)

/* The row and column axes of a softmax's scores, if both run along the streamed dimension. */
static Tiling tiling_of_scores(const Softmax *softmax, const Size *dimension) {
    Tiling tiling = {{AXIS_ABSENT, AXIS_ABSENT, softmax->axis}};
    const Size *columns = value_extent(softmax->scores, softmax->axis);
    for (int axis = 0; axis < value_rank(softmax->scores); axis++)
        if (axis != softmax->axis && value_extent(softmax->scores, axis) == columns &&
            size_mentions(columns, dimension))
            tiling.axes[TILING_ROWS] = axis;
    return tiling;
}

typedef struct Mask {
    Tiling tiling;
    Band band;
} Mask;

/* Finds a causal mask of a finite number. It must leave each row its own position, or that row's
 * softmax would be over nothing. */
static bool find_finite_mask(const Softmax *softmax, const Size *dimension, Mask *mask) {
    mask->tiling = tiling_of_scores(softmax, dimension);
    Band *band = &mask->band;
    *band = band_of_value(softmax->scores, mask->tiling, HIGHEST_FILLER);
    if (band->lower && (!size_is_constant(band->lower) || size_value(band->lower) > 0))
        band->lower = NULL;
    return band->upper && size_is_constant(band->upper) && size_value(band->upper) >= 0 &&
           !band_of_value(softmax->scores, mask->tiling, -INFINITY).upper;
}

static Value *build_positions(Builder *builder, Shape shape, int axis, const Size *start) {
    return build_broadcast(builder, build_iota(builder, start, shape.extents[axis]), shape,
                           axes_range(axis, 1));
}

static Value *build_masked(Builder *builder, Value *scores, const Mask *mask) {
    Shape shape = scores->type.shape;
    int rows = mask->tiling.axes[TILING_ROWS];
    Value *columns = build_positions(builder, shape, mask->tiling.axes[TILING_COLUMNS],
                                     size_constant(&builder->module->sizes, 0));
    Value *is_seen = build_binary(builder, SCALAR_LESS_EQUAL, columns,
                                  build_positions(builder, shape, rows, mask->band.upper));
    if (mask->band.lower)
        is_seen = build_binary(builder, SCALAR_AND, is_seen,
                               build_binary(builder, SCALAR_LESS_EQUAL,
                                            build_positions(builder, shape, rows, mask->band.lower),
                                            columns));
    return build_select(builder, is_seen, scores, build_number(builder, scores, -INFINITY));
}

/* The rewriter's context maps the two operations of a softmax that read its scores to their
 * mask. */
static bool mask_scores(Rewriter *rewriter, const Op *op) {
    const Mask *mask = map_get_pointer(rewriter->context, op);
    if (!mask) return false;
    Values operands = rewritten_all(rewriter, op->operands);
    operands.items[0] = build_masked(rewriter->builder, operands.items[0], mask);
    rewrite_set(rewriter, op_result(op),
                build_like(rewriter->builder, op, operands, op_result(op)->type.shape));
    return true;
}

const Function *without_finite_masks(Module *module, const Function *entry, const Size *dimension) {
    Map masks = {0};
    EACH (i, entry->body->ops) {
        const Op *op = entry->body->ops.items[i];
        Softmax softmax;
        Mask mask;
        if (!as_softmax(op_result(op), &softmax) || !find_finite_mask(&softmax, dimension, &mask))
            continue;
        const Mask *kept = arena_copy(module->arena, &mask, sizeof mask);
        map_set_pointer(module->arena, &masks, softmax.maximum, kept);
        map_set_pointer(module->arena, &masks, op_operand(op, 0)->op, kept);
        module_remark(module, "stream", entry, op->span,
                      "treats its mask's large negative number as -inf");
    }
    if (!masks.count) return entry;
    Function *masked = arena_copy(module->arena, entry, sizeof *entry);
    rewrite_function(module, masked, mask_scores, &masks);
    return masked;
}
