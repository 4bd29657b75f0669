/* The product of w8a8 and w4a8, whose activations are scaled for each block of channels as they
 * come.
 *
 *     x[m, k] is near  least[m, b] + step[m, b] * q[m, k]       with q from 0 to 255
 *     W[k, n] is near  scale[g, n] * w[k, n]                    b is k's block, and g its group
 *
 *     x @ W = sum over g of (f32(q @ w within g) * step) * scale  +  least @ (W summed by block)
 *
 * A position's levels depend on that position alone, so a stream gives what a whole run does, and
 * a row's result doesn't depend on its batch. */
#include "passes/analysis/interval.h"
#include "passes/quantize/levels.h"
#include "passes/quantize/products.h"
#include "passes/quantize/words.h"
#include "passes/weights/panels.h"
#include "support/integer.h"

/* These trade error against speed. Without VNNI, a run of two words is a quarter faster than one of
 * a single word. It costs the weights half a bit, which shorter blocks win back. */
enum { NIBBLE_GROUP = 32, SHORT_RUN = 2, LONG_BLOCK = 128, SHORT_BLOCK = 64 };

/* The activations have a scale for each block of channels, and the weights for each group. */
typedef struct Cuts {
    int64_t block, group;
    bool has_nibbles;
    bool rounds_sums; /* to bf16, whose error is nothing beside that of rounding to nibbles */
    int run;          /* the promise that packing.h describes */
} Cuts;

/* Prefers a block whose words fill whole vectors, and that needs no padding. */
static int64_t block_length(int64_t channels, int64_t longest, int64_t multiple) {
    if (channels % longest == 0) return longest;
    if (channels % SHORT_BLOCK == 0) return SHORT_BLOCK;
    return round_up(ceil_divide(channels, ceil_divide(channels, longest)), multiple);
}

static Cuts choose_cuts(int64_t channels, bool has_nibbles, int run) {
    int64_t block = block_length(channels, run ? SHORT_BLOCK : LONG_BLOCK,
                                 has_nibbles ? NIBBLE_GROUP : 4 * larger(run, 1));
    return (Cuts){block, has_nibbles ? NIBBLE_GROUP : block, has_nibbles, has_nibbles, run};
}

typedef struct Activations {
    Value *words, *least, *steps;
} Activations;

/* `groups` is [..., blocks, groups, channels], and `by_block` lacks its last two axes. */
static Value *over_groups(Builder *builder, Value *by_block, const Value *groups) {
    return build_broadcast(builder, by_block, groups->type.shape,
                           axes_range(0, value_rank(by_block)));
}

static Activations round_activations(Builder *builder, Value *input, const ValueRange *range,
                                     Packing packing, Cuts cuts) {
    int axis = value_rank(input) - 1;
    Value *blocks = build_split(builder, input, axis, cuts.block);
    Value *least = build_reduce(builder, SCALAR_MIN, blocks, axes_range(axis + 1, 1)),
          *most = build_reduce(builder, SCALAR_MAX, blocks, axes_range(axis + 1, 1));
    /* A rectifier's blocks nearly always hold a zero, which spares the search and the offsets. */
    if (interval_of(input).least >= 0) least = build_number(builder, least, 0);
    if (range) {
        least = build_number(builder, least, range->least);
        most = build_number(builder, most, range->most);
    }
    Value *steps =
        build_binary(builder, SCALAR_SUBTRACT,
                     build_with_number(builder, SCALAR_MULTIPLY, most, 1.0 / UINT8_MAX),
                     build_with_number(builder, SCALAR_MULTIPLY, least, 1.0 / UINT8_MAX));
    Value *inverses = build_binary(builder, SCALAR_DIVIDE, build_number(builder, steps, 1), steps);
    Value *groups = build_split(builder, blocks, axis + 1, cuts.group);
    Value *levels =
        build_binary(builder, SCALAR_SUBTRACT, groups, over_groups(builder, least, groups));
    levels = build_binary(builder, SCALAR_MULTIPLY, levels, over_groups(builder, inverses, groups));
    levels =
        build_convert(builder, build_with_number(builder, SCALAR_ADD, levels, 0.5), ELEMENT_U8);
    Value *words = build_merge(
        builder, build_merge(builder, left_words(builder, levels, packing, cuts.group), axis),
        axis);
    if (!packing_info(packing)->is_left_signed) return (Activations){words, least, steps};
    /* Flipping a byte's top bit takes 128 off it. */
    return (Activations){
        build_with_number(builder, SCALAR_XOR, words, (int32_t)0x80808080),
        build_binary(builder, SCALAR_ADD, least,
                     build_with_number(builder, SCALAR_MULTIPLY, steps, -INT8_MIN)),
        steps};
}

typedef struct Weights {
    Value *words, *scales, *block_sums; /* each shaped like the matrix, but for its channels */
} Weights;

static Weights pack_weights(Builder *builder, const Value *matrix, Levels rounded, Packing packing,
                            Cuts cuts, int panel) {
    int axis = value_rank(matrix) - 2;
    int64_t channels = size_value(value_extent(matrix, axis));
    Value *levels = build_store(builder, rounded.levels);
    Value *sums = build_reduce(builder, SCALAR_ADD, build_convert(builder, levels, ELEMENT_F32),
                               (Axes){2, {BYTE_AXIS, WORD_AXIS}});
    sums = shaped_like(builder, build_binary(builder, SCALAR_MULTIPLY, sums, rounded.scales),
                       matrix, channels / cuts.group);
    sums =
        build_reduce(builder, SCALAR_ADD, build_split(builder, sums, axis, cuts.block / cuts.group),
                     axes_range(axis + 1, 1));
    if (cuts.rounds_sums)
        sums = build_convert(builder, build_convert(builder, sums, ELEMENT_BF16), ELEMENT_F32);
    Value *scales = shaped_like(builder, rounded.scales, matrix, channels / cuts.group);
    return (Weights){
        right_words(builder, shaped_like(builder, levels, matrix, channels), packing, cuts.group,
                    panel),
        store_in_panels(builder, scales, 0, panel * LANE_BYTES / element_bytes(ELEMENT_BF16)),
        sums};
}

static int unused_label(const Factors *factors) {
    int label = 0;
    while (axes_find(&factors->left, label) >= 0 || axes_find(&factors->right, label) >= 0)
        label++;
    return label;
}

/* The factors' label for the channels counts the groups here. Returns the integer sums of each tap
 * and group, and fills in the labels of their `product`. */
static Value *sum_groups(Builder *builder, const Factors *factors, Value *left, Value *right,
                         Attributes *product, int64_t words) {
    int word = unused_label(factors), column = LAST(factors->result);
    product->left = factors->left;
    product->right = axes_remove(factors->right, factors->right.count - 1);
    product->axes = axes_remove(factors->result, factors->result.count - 1);
    EACH (i, product->right)
        if (axes_find(&product->axes, product->right.items[i]) < 0)
            axes_push(&product->axes, product->right.items[i]);
    axes_push(&product->axes, column);
    axes_push(&product->left, word);
    axes_push(&product->right, word);
    axes_push(&product->right, column);
    return build_contraction(builder, build_split(builder, left, value_rank(left) - 1, words),
                             build_split(builder, right, value_rank(right) - 2,
                                         words / (packing_has_nibbles(product->packing) ? 2 : 1)),
                             *product);
}

/* `rounded` is laid out by in_groups. */
static Value *multiply_blocks(Builder *builder, Factors factors, Levels rounded, Cuts cuts,
                              const ValueRange *range, const Platform *platform) {
    bool has_nibbles = cuts.has_nibbles;
    Packing packing = byte_packing(platform, has_nibbles);
    Weights weights =
        pack_weights(builder, factors.matrix, rounded, packing, cuts, platform->panel);
    Activations x = round_activations(builder, factors.input, range, packing, cuts);

    Attributes labels = {.packing = packing, .count = packing == PACKING_U8_I8 ? cuts.run : 0};
    Value *groups = sum_groups(builder, &factors, through_windows(builder, &factors, x.words, NULL),
                               weights.words, &labels, cuts.group / 4);
    Value *steps = has_nibbles
                       ? build_with_number(builder, SCALAR_MULTIPLY, x.steps, 1.0 / NIBBLE_UNIT)
                       : x.steps;
    steps = through_windows(builder, &factors, steps, NULL);
    int last = value_rank(steps) - 1;
    steps =
        build_merge(builder,
                    build_repeat(builder, steps, last + 1,
                                 size_constant(&builder->module->sizes, cuts.block / cuts.group)),
                    last);
    Value *terms =
        build_binary(builder, SCALAR_MULTIPLY, build_convert(builder, groups, ELEMENT_F32),
                     broadcast_by_labels(builder, (Labelled){steps, factors.left},
                                         groups->type.shape, &labels.axes));
    Value *scaled =
        build_contract(builder, terms, labels.axes, weights.scales, factors.right, factors.result);
    if (value_is_number(x.least, 0)) return in_wanted_order(builder, &factors, scaled);
    Value *offsets =
        build_contract(builder, through_windows(builder, &factors, x.least, NULL), factors.left,
                       weights.block_sums, factors.right, factors.result);
    return in_wanted_order(builder, &factors, build_binary(builder, SCALAR_ADD, scaled, offsets));
}

Value *build_block_product(Builder *builder, Factors factors, bool has_nibbles,
                           const ValueRange *range, const Platform *platform) {
    int run = !has_nibbles && needs_short_runs(platform) ? SHORT_RUN : 0;
    Cuts cuts = choose_cuts(channel_count(&factors), has_nibbles, run);
    pad_channels(builder, &factors, round_up(channel_count(&factors), cuts.block));
    Value *grouped = in_groups(builder, build_store(builder, factors.matrix), cuts.group);
    Levels rounded = has_nibbles ? round_to_nibbles(builder, grouped)
                                 : round_to_short_runs(builder, grouped, run);
    return multiply_blocks(builder, factors, rounded, cuts, range, platform);
}

static Value *first_of_groups(Builder *builder, Value *grouped) {
    const Size *first = size_constant(&builder->module->sizes, 0);
    return build_pick(builder, build_pick(builder, grouped, WORD_AXIS, first), BYTE_AXIS, first);
}

Value *build_given_product(Builder *builder, Factors factors, const Platform *platform) {
    enum { SHORTEST_GROUP = 16, LONGEST_GROUP = 256 };
    int64_t channels = channel_count(&factors);
    for (int64_t group = LONGEST_GROUP; group >= SHORTEST_GROUP; group /= 2) {
        Scaled parts;
        if (channels % group || !find_scaled_groups(builder, factors.matrix, group, &parts))
            continue;
        Range range = integer_range(parts.integers);
        if (range.least < INT8_MIN || range.most > INT8_MAX) return NULL;
        Levels given = {
            in_groups(builder, build_convert(builder, parts.integers, ELEMENT_I8), group),
            first_of_groups(builder, in_groups(builder, parts.scales, group))};
        int64_t block = larger(block_length(channels, LONG_BLOCK, group), group);
        Cuts cuts = {channels % block || block % group ? group : block, group,
                     range.least >= -8 && range.most <= 7, .run = short_run_for(range)};
        return multiply_blocks(builder, factors, given, cuts, NULL, platform);
    }
    return NULL;
}
