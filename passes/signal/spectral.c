/* Builds a convolution from the spectra of blocks (overlap-save, in partitions).
 *
 * With blocks of B, the filter's taps for delays of B and more only reach earlier blocks. Their
 * part of a block of results is one half of an inverse transform:
 *
 *     X[j] = rfft(blocks j - 1 and j)        Y[j] = sum over p >= 1 of H[p] * X[j - p]
 *
 * The shorter delays are a convolution of B taps, with shorter blocks or a direct sum. So no result
 * is computed from a later input, not even through rounding, and a stream has no delay. */
#include "passes/signal/convolution.h"
#include "support/integer.h"

/* No contraction has this many labels of its own. */
enum { FREQUENCY = 2 * MAX_RANK, GIVEN_PART, RESULT_PART };

static const Size *constant(const Builder *builder, int64_t value) {
    return size_constant(&builder->module->sizes, value);
}

static int axis_of(const Labelled *tensor, int label) {
    return axes_find(&tensor->labels, label);
}

static Axes with_label_after(Axes labels, int earlier, int label) {
    Axes longer = {0};
    EACH (i, labels) {
        axes_push(&longer, labels.items[i]);
        if (labels.items[i] == earlier) axes_push(&longer, label);
    }
    return longer;
}

/* The labels of a tensor whose axis with this label has become one of blocks, with their spectra.
 */
static Axes with_spectra(Axes labels, int blocks, int part) {
    return with_label_after(with_label_after(labels, blocks, part), part, FREQUENCY);
}

static Value *pad_with_zeros(Builder *builder, Value *value, int axis, int64_t before,
                             const Size *after) {
    return build_pad(builder, value, axis, constant(builder, before), after, (Scalar){0});
}

static Value *cut(Builder *builder, Value *value, int axis, int64_t start, const Size *length) {
    return build_slice(builder, value, axis, constant(builder, start), length, 1);
}

static Value *build_product(Builder *builder, const Convolution *convolution, Labelled signal,
                            const Size *positions, int64_t taps, Labelled other, Axes result) {
    Value *windows = build_window(builder, signal.value, axis_of(&signal, convolution->position),
                                  positions, taps, 1, 1);
    return build_contract(builder, other.value, other.labels, windows,
                          with_label_after(signal.labels, convolution->position, convolution->tap),
                          result);
}

static Labelled with_zeros(Builder *builder, const Convolution *convolution, int64_t zeros,
                           const Size *after) {
    Labelled signal = convolution->signal;
    signal.value = pad_with_zeros(builder, signal.value, axis_of(&signal, convolution->position),
                                  zeros, after);
    return signal;
}

Value *build_direct_convolution(Builder *builder, const Convolution *convolution) {
    return build_product(builder, convolution,
                         with_zeros(builder, convolution, convolution->zeros, constant(builder, 0)),
                         convolution->positions, convolution->taps, convolution->other,
                         convolution->result);
}

/* Transforms the frames that lie along the axis after `axis`. */
static Value *build_spectra(Builder *builder, Value *frames, int axis) {
    return build_fourier(builder, build_repeat(builder, frames, axis + 1, constant(builder, 1)),
                         axis + 1);
}

/* Transforms `count` frames of two blocks each, one block apart. */
static Labelled frame_spectra(Builder *builder, Labelled signal, int label, const Size *count,
                              int64_t block) {
    int axis = axis_of(&signal, label);
    Value *frames = build_window(builder, signal.value, axis, count, 2 * block, block, 1);
    return (Labelled){build_spectra(builder, frames, axis),
                      with_spectra(signal.labels, label, GIVEN_PART)};
}

/* Each frequency but the two ends stands for its mirror image too. */
static Value *build_normalization(Builder *builder, int64_t block) {
    Value *frequencies = build_iota(builder, constant(builder, 0), constant(builder, block + 1));
    Value *is_end =
        build_with_number(builder, SCALAR_EQUAL,
                          build_with_number(builder, SCALAR_MODULO, frequencies, (double)block), 0);
    Value *like = build_convert(builder, is_end, ELEMENT_F32);
    return build_select(builder, is_end, build_number(builder, like, 0.5 / (double)block),
                        build_number(builder, like, 1 / (double)block));
}

/* Transforms each block, followed by a block of zeros. Returns each normalised frequency's
 * conjugate as the 2 by 2 matrix that multiplies by it. */
static Labelled block_matrices(Builder *builder, Labelled tensor, int label, const Size *count,
                               int64_t block) {
    int axis = axis_of(&tensor, label);
    const Size *length = constant(builder, block);
    Shape blocks = shape_insert(shape_with(tensor.value->type.shape, axis, length), axis, count);
    Value *frames =
        pad_with_zeros(builder, build_reshape(builder, tensor.value, blocks), axis + 1, 0, length);
    Parts parts = build_parts(builder, build_spectra(builder, frames, axis), axis + 1);
    Value *scale = build_broadcast(builder, build_normalization(builder, block),
                                   parts.re->type.shape, axes_range(axis + 1, 1));
    parts.re = build_binary(builder, SCALAR_MULTIPLY, parts.re, scale);
    parts.im = build_binary(builder, SCALAR_MULTIPLY, parts.im, scale);
    Parts conjugate = build_conjugate(builder, parts);
    Parts columns = {build_complex(builder, conjugate, axis + 1), NULL};
    columns.im = build_complex(builder, (Parts){parts.im, parts.re}, axis + 1);
    /* The given part comes first, so that the blocks are the innermost terms of the product. */
    Axes labels =
        with_label_after(with_spectra(tensor.labels, label, RESULT_PART), label, GIVEN_PART);
    labels.items[axis] = GIVEN_PART;
    labels.items[axis + 1] = (signed char)label;
    return (Labelled){build_complex(builder, columns, axis), labels};
}

/* Returns the first block of each inverse transform, end to end. */
static Value *join_blocks(Builder *builder, Value *spectra, int axis, int64_t block) {
    Shape frames = shape_with(shape_with(spectra->type.shape, axis + 1, constant(builder, 1)),
                              axis + 2, constant(builder, 2 * block));
    Value *blocks = cut(builder, build_fourier_transposed(builder, spectra, axis + 1, frames),
                        axis + 2, 0, constant(builder, block));
    Shape joined = shape_remove(shape_remove(frames, axis + 1), axis + 1);
    return build_reshape(builder, blocks,
                         shape_with(joined, axis, size_scale(frames.extents[axis], block)));
}

/* Tap p * B + e is the correlation at e of each block j of the other tensor with frame j + p. */
static Value *build_correlation(Builder *builder, const Convolution *convolution, int64_t block) {
    const Size *blocks = size_ceildiv(convolution->positions, constant(builder, block));
    int64_t parts = ceil_divide(convolution->taps, block);
    Labelled other = convolution->other, signal = convolution->signal;
    other.value = pad_with_zeros(builder, other.value, axis_of(&other, convolution->position), 0,
                                 size_subtract(size_scale(blocks, block), convolution->positions));
    const Size *given = size_offset(
        value_extent(signal.value, axis_of(&signal, convolution->position)), convolution->zeros);
    signal = with_zeros(builder, convolution, convolution->zeros,
                        size_subtract(size_scale(size_offset(blocks, parts), block), given));
    signal = frame_spectra(builder, signal, convolution->position, size_offset(blocks, parts - 1),
                           block);
    other = block_matrices(builder, other, convolution->position, blocks, block);
    Value *spectra =
        build_product(builder, convolution, signal, blocks, parts, other,
                      with_spectra(convolution->result, convolution->tap, RESULT_PART));
    int axis = axes_find(&convolution->result, convolution->tap);
    return cut(builder, join_blocks(builder, spectra, axis, block), axis, 0,
               constant(builder, convolution->taps));
}

/* One level's view of the convolution. Its filter has the taps that longer blocks have left. */
typedef struct Level {
    Labelled signal, filter;
    int64_t padding; /* the zeros in front of the signal, which are a block or more */
    int64_t taps;
    int64_t skipped; /* the positions of the signal before the first result's last tap */
} Level;

/* The taps whose delays are a block or more, with zeros in front to make whole blocks. */
static Labelled delayed_taps(Builder *builder, const Convolution *convolution, const Level *level,
                             int64_t parts, int64_t block) {
    Labelled filter = level->filter;
    int axis = axis_of(&filter, convolution->tap);
    int64_t kept = level->taps - block;
    filter.value =
        pad_with_zeros(builder, cut(builder, filter.value, axis, 0, constant(builder, kept)), axis,
                       parts * block - kept, constant(builder, 0));
    return block_matrices(builder, filter, convolution->tap, constant(builder, parts), block);
}

/* Builds the part of the results whose delays are a block or more. */
static Value *build_delayed(Builder *builder, const Convolution *convolution, const Level *level,
                            int64_t block) {
    int64_t parts = ceil_divide(level->taps, block) - 1;
    Labelled signal = level->signal;
    int axis = axis_of(&signal, convolution->position);
    const Size *zero = constant(builder, 0), *length = value_extent(signal.value, axis);
    const Size *frames =
        size_max(size_floordiv(size_offset(convolution->positions, level->skipped - 1),
                               constant(builder, block)),
                 zero);
    /* A frame ends with the first position of the next block, which none of its taps meets. */
    int64_t start = level->padding - block + 1;
    signal.value = cut(builder, signal.value, axis, start, size_offset(length, -start));
    signal = frame_spectra(builder, signal, convolution->position, frames, block);
    signal.value = pad_with_zeros(builder, signal.value, axis, parts, zero);
    Value *spectra =
        build_product(builder, convolution, signal, size_offset(frames, 1), parts,
                      delayed_taps(builder, convolution, level, parts, block),
                      with_spectra(convolution->result, convolution->position, RESULT_PART));
    axis = axes_find(&convolution->result, convolution->position);
    return cut(builder, join_blocks(builder, spectra, axis, block), axis, level->skipped,
               convolution->positions);
}

static Value *build_recent(Builder *builder, const Convolution *convolution, const Level *level) {
    Labelled signal = level->signal;
    signal.value = cut(builder, signal.value, axis_of(&signal, convolution->position),
                       level->padding + level->skipped - (level->taps - 1),
                       size_offset(convolution->positions, level->taps - 1));
    return build_product(builder, convolution, signal, convolution->positions, level->taps,
                         level->filter, convolution->result);
}

/* If the signal's innermost axis is one of the filter's too, it goes along the lanes in both. */
static Labelled lay_out_filter(Builder *builder, const Convolution *convolution) {
    Labelled filter = convolution->other;
    int label = LAST(convolution->signal.labels), axis = axis_of(&filter, label);
    if (axis < 0 || label != LAST(convolution->result)) return filter;
    filter.value =
        build_store(builder, build_move_axis(builder, filter.value, axis, filter.labels.count - 1));
    filter.labels = axes_remove(filter.labels, axis);
    axes_push(&filter.labels, label);
    return filter;
}

Value *build_spectral_convolution(Builder *builder, const Convolution *convolution,
                                  const Partition *partition) {
    if (is_correlation(convolution))
        return build_correlation(builder, convolution, partition->blocks[0]);
    Level level = {with_zeros(builder, convolution, partition->blocks[0], constant(builder, 0)),
                   lay_out_filter(builder, convolution), partition->blocks[0], convolution->taps,
                   convolution->taps - 1 - convolution->zeros};
    Value *delayed[MOST_LEVELS];
    for (int i = 0; i < partition->count; i++) {
        int64_t block = partition->blocks[i];
        delayed[i] = build_delayed(builder, convolution, &level, block);
        level.filter.value =
            cut(builder, level.filter.value, axis_of(&level.filter, convolution->tap),
                level.taps - block, constant(builder, block));
        level.taps = block;
    }
    Value *sum = build_recent(builder, convolution, &level);
    for (int i = 0; i < partition->count; i++)
        sum = build_binary(builder, SCALAR_ADD, sum, delayed[i]);
    return sum;
}
