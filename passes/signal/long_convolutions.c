/* long-convolutions: computes a convolution of many taps from the spectra of blocks, if that costs
 * less.
 *
 *     y = contract window(x)[t, k], w[k]     ->     fast = the last taps directly + irfft(X * H)
 *                                                   y = where(finite(fast), fast, the old contract)
 *
 * A transform spreads a NaN or an infinity over a whole block, so the old form remains for those.
 * It is a `where` so that it can be streamed. The pass `fallbacks` then puts it under an `if`. */
#include "ir/tensor/uses.h"
#include "passes/analysis/attempt.h"
#include "passes/passes.h"
#include "passes/signal/convolution.h"

#include <inttypes.h>

typedef struct Search {
    const Function *function;
    const Target *target;
    Uses uses;
    bool may_stream;
    bool has_loops; /* it has made a loop over channels */
} Search;

/* The operand of a contraction that is a long window of adjacent positions, or -1. */
static int window_side(const Op *op) {
    for (int side = 0; op->kind == OP_CONTRACT && side < 2; side++) {
        const Op *window = value_defined_by(op_operand(op, side), OP_WINDOW);
        if (window && window->attributes.step == 1 && window->attributes.dilation == 1 &&
            value_extent(op_result(window), window->attributes.axis + 1)->range.least >=
                FEWEST_LONG_TAPS)
            return side;
    }
    return -1;
}

static Value *build_is_finite(Builder *builder, Value *value) {
    return build_with_number(builder, SCALAR_EQUAL,
                             build_binary(builder, SCALAR_SUBTRACT, value, value), 0);
}

/* Whether the operation is the `where` that this pass leaves. */
static bool is_fallback(const Op *op) {
    if (!op || !value_computed_by(op_result(op), SCALAR_SELECT)) return false;
    const Op *equal = value_computed_by(op_operand(op, 0), SCALAR_EQUAL);
    const Op *difference = equal ? value_computed_by(op_operand(equal, 0), SCALAR_SUBTRACT) : NULL;
    const Op *exact = op_operand(op, 2)->op;
    return difference && op_operand(difference, 0) == op_operand(op, 1) && exact &&
           window_side(exact) >= 0;
}

static const Op *only_user(const Uses *uses, const Value *value) {
    Users users = users_of(uses, value);
    return users.count == 1 ? users.items[0] : NULL;
}

static bool read_convolution(Rewriter *rewriter, const Op *op, Convolution *convolution) {
    /* Blocks, parts and frequencies add four axes, and panels one. */
    enum { ADDED_AXES = 5 };
    int side = window_side(op);
    if (side < 0 || op->attributes.skips_zeros || op_result(op)->type.element != ELEMENT_F32)
        return false;
    const Op *window = op_operand(op, side)->op;
    int axis = window->attributes.axis;
    const Axes *own = operand_labels(op, side), *other = operand_labels(op, !side);
    *convolution =
        (Convolution){{rewritten(rewriter, op_operand(window, 0)), axes_remove(*own, axis + 1)},
                      {rewritten(rewriter, op_operand(op, !side)), *other},
                      op->attributes.axes,
                      own->items[axis],
                      own->items[axis + 1],
                      value_extent(op_result(window), axis),
                      .taps = size_value(value_extent(op_result(window), axis + 1))};
    int kept = is_correlation(convolution) ? convolution->tap : convolution->position;
    int summed = convolution->tap + convolution->position - kept;
    return axes_find(other, kept) < 0 && axes_find(&convolution->result, summed) < 0 &&
           value_extent(op_operand(window, 0), axis) ==
               size_offset(convolution->positions, convolution->taps - 1) &&
           own->count + ADDED_AXES <= MAX_RANK && other->count + ADDED_AXES <= MAX_RANK &&
           convolution->result.count + ADDED_AXES <= MAX_RANK;
}

static int time_axis(const Convolution *convolution) {
    return axes_find(&convolution->signal.labels, convolution->position);
}

/* The length of a part of the signal, if that is a constant run of zeros; or 0. */
static int64_t zeros_in(const Convolution *convolution, bool is_last) {
    const Op *concat = value_defined_by(convolution->signal.value, OP_CONCAT);
    if (!concat || concat->attributes.axis != time_axis(convolution)) return 0;
    const Value *part = is_last ? LAST(concat->operands) : op_operand(concat, 0);
    const Size *length = value_extent(part, concat->attributes.axis);
    return value_is_number(part, 0) && size_is_constant(length) ? size_value(length) : 0;
}

/* Zeros in front need no transforms. */
static void strip_zeros(Builder *builder, Convolution *convolution) {
    int64_t zeros = zeros_in(convolution, false);
    if (!zeros || zeros >= convolution->taps) return;
    Values parts = convolution->signal.value->op->operands;
    convolution->signal.value =
        build_concat(builder, values_part(parts, 1, parts.count), time_axis(convolution));
    convolution->zeros = zeros;
}

/* A causal convolution's gradient is the end of a convolution with zeros on both sides. Backwards
 * in time that is causal itself, and so is exactly zero wherever no result depends on the input. */
static bool mirror_gradient(Builder *builder, Convolution *convolution, const Op *user) {
    int64_t reach = convolution->taps - 1;
    int axis = axes_find(&convolution->result, convolution->position);
    if (!user || user->kind != OP_SLICE || user->attributes.axis != axis ||
        user->attributes.step != 1 || !size_is(user->attributes.start, reach) ||
        zeros_in(convolution, false) != reach || zeros_in(convolution, true) != reach ||
        convolution->signal.value->op->operands.count != 3)
        return false;
    Value *cotangent = op_operand(convolution->signal.value->op, 1);
    if (value_extent(cotangent, time_axis(convolution)) != value_extent(op_result(user), axis))
        return false;
    convolution->signal.value = build_reverse(builder, cotangent, time_axis(convolution));
    convolution->other.value = build_reverse(
        builder, convolution->other.value, axes_find(&convolution->other.labels, convolution->tap));
    convolution->positions = value_extent(op_result(user), axis);
    convolution->zeros = reach;
    return true;
}

static Value *build_checked(Builder *builder, const Convolution *convolution,
                            const Partition *partition) {
    Value *fast = build_spectral_convolution(builder, convolution, partition);
    Value *is_finite = build_is_finite(builder, fast);
    return build_select(builder, is_finite, fast, build_direct_convolution(builder, convolution));
}

/* Splits an axis into panels of this width, and moves the panels' axis to the front. */
static Value *split_panels(Builder *builder, const Labelled *tensor, int label, const Size *width) {
    int axis = axes_find(&tensor->labels, label);
    Shape shape = tensor->value->type.shape;
    shape = shape_insert(shape_with(shape, axis, width), axis,
                         size_floordiv(shape.extents[axis], width));
    return build_move_axis(builder, build_reshape(builder, tensor->value, shape), axis, 0);
}

/* Channels that don't mix are done a vector at a time, so that their spectra stay in the cache. */
static Value *build_by_panels(Builder *builder, Convolution convolution, const Partition *partition,
                              int label, const Size *width) {
    Values sequences = VALUES(split_panels(builder, &convolution.signal, label, width),
                              split_panels(builder, &convolution.other, label, width));
    Attributes loop = {.length = value_extent(sequences.items[0], 0), .form = LOOP_FORM_PARALLEL};
    Labelled *panels[] = {&convolution.signal, &convolution.other};
    block_begin(builder);
    EACH (i, sequences)
        panels[i]->value = block_argument(
            builder, (Type){ELEMENT_F32, shape_remove(sequences.items[i]->type.shape, 0)}, NULL);
    Value *panel = build_checked(builder, &convolution, partition);
    Value *stacked =
        build_loop(builder, OP_RECUR, loop, sequences, block_end(builder, VALUES(panel))).items[0];
    int axis = axes_find(&convolution.result, label);
    return build_reshape(builder, build_move_axis(builder, stacked, 0, axis),
                         shape_with(panel->type.shape, axis, size_multiply(loop.length, width)));
}

/* A stream has its own way through time, which can't be inside another loop. */
static Value *build_fast(Builder *builder, Search *search, const Convolution *convolution,
                         const Partition *partition) {
    const Labelled *signal = &convolution->signal;
    for (int axis = 0; !search->may_stream && axis < signal->labels.count; axis++) {
        int label = signal->labels.items[axis];
        const Size *extent = value_extent(signal->value, axis),
                   *width = size_constant(
                       extent->owner, axis == signal->labels.count - 1 ? search->target->lanes : 1);
        if (axes_find(&convolution->other.labels, label) < 0 ||
            axes_find(&convolution->result, label) < 0 || !size_is_constant(extent) ||
            extent == width || !size_is(size_modulo(extent, width), 0))
            continue;
        search->has_loops = true;
        return build_by_panels(builder, *convolution, partition, label, width);
    }
    return build_checked(builder, convolution, partition);
}

static void remark(Module *module, const Search *search, const Op *op, const Partition *partition) {
    Text blocks = {.arena = module->arena};
    for (int i = 0; i < partition->count; i++)
        text_format(&blocks, "%s%" PRId64, i ? " and " : "", partition->blocks[i]);
    module_remark(module, "long-convolutions", search->function, op->span,
                  "is computed from the spectra of blocks of %s", text_string(&blocks));
}

static bool replace_convolution(Rewriter *rewriter, const Op *op) {
    Search *search = rewriter->context;
    Builder *builder = rewriter->builder;
    Convolution convolution;
    if (!read_convolution(rewriter, op, &convolution)) return false;
    const Op *user = only_user(&search->uses, op_result(op));
    if (is_fallback(user) || (search->may_stream && is_correlation(&convolution))) return false;
    bool is_mirrored = !search->may_stream && mirror_gradient(builder, &convolution, user);
    if (!is_mirrored) strip_zeros(builder, &convolution);
    Partition partition = choose_partition(&convolution, search->target);
    if (!partition.count) return false;
    Value *result = build_fast(builder, search, &convolution, &partition);
    /* The slice that follows takes the padding off again. */
    if (is_mirrored)
        result = build_pad(builder, build_reverse(builder, result, user->attributes.axis),
                           user->attributes.axis, user->attributes.start,
                           size_constant(&builder->module->sizes, 0), (Scalar){0});
    rewrite_set(rewriter, op_result(op), result);
    remark(builder->module, search, op, &partition);
    return true;
}

static bool has_long_window(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (has_long_window(op->regions[region])) return true;
        if (window_side(op) >= 0) return true;
    }
    return false;
}

/* Quantisation is of the weights as they were trained, and not of their spectra. */
void transform_long_convolutions(Module *module, Function *function, const PassOptions *options) {
    if (options->quantization.mode || !has_long_window(function->body)) return;
    Search search = {function, platform_lead(&options->platform),
                     uses_find(module->arena, function->body),
                     .may_stream = options->stream_dimension && !function->is_vjp};
    rewrite_function(module, function, replace_convolution, &search);
    if (search.has_loops) lift_step_weights(module, function);
}

/* Builds the exact form again in the open branch, with its padding if nothing else reads that. */
static Value *rebuild_exact(Rewriter *rewriter, const Value *exact) {
    const Uses *uses = rewriter->context;
    const Op *window = op_operand(exact->op, window_side(exact->op))->op;
    const Op *padding = value_defined_by(op_operand(window, 0), OP_CONCAT);
    const Op *ops[] = {padding && only_user(uses, op_result(padding)) ? padding : NULL, window,
                       exact->op};
    Rewriter inner = {.builder = rewriter->builder};
    for (int i = 0; i < COUNT_OF(ops); i++) {
        if (!ops[i]) continue;
        EACH (j, ops[i]->operands)
            if (!set_has(&inner.replacements, op_operand(ops[i], j)))
                rewrite_set(&inner, op_operand(ops[i], j),
                            rewritten(rewriter, op_operand(ops[i], j)));
        rewrite_copy(&inner, ops[i]);
    }
    return rewritten(&inner, (Value *)exact);
}

static bool guard_fallback(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    if (!is_fallback(op)) return false;
    Value *fast = rewritten(rewriter, op_operand(op, 1));
    Value *has_special = build_unary(builder, SCALAR_NOT, build_are_finite(builder, VALUES(fast)));
    block_begin_closed(builder);
    Value *exact = rebuild_exact(rewriter, op_operand(op, 2));
    Block *mended = block_end(
        builder, VALUES(build_select(builder, build_is_finite(builder, fast), fast, exact)));
    block_begin(builder);
    rewrite_set_all(rewriter, op->results,
                    build_if(builder, has_special, mended, block_end(builder, VALUES(fast))));
    return true;
}

void guard_fallbacks(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    if (!has_long_window(function->body)) return;
    Uses uses = uses_find(module->arena, function->body);
    rewrite_function(module, function, guard_fallback, &uses);
}
