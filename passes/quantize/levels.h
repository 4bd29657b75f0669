/* Rounds weights to whole numbers, their levels, which scales turn back into weights. */
#ifndef SLUICE_PASSES_QUANTIZE_LEVELS_H
#define SLUICE_PASSES_QUANTIZE_LEVELS_H

#include "ir/tensor/build.h"

typedef struct Levels {
    Value *levels; /* i8, of the weights' shape */
    Value *scales; /* f32 */
} Levels;

/* The scales lack these axes. The largest weight along them becomes 127 or -127. */
Levels round_to_bytes(Builder *builder, Value *weights, Axes axes);

/* The same for a matrix with its channels and columns last, whose words each take in all the
 * channels. It keeps the promise that packing.h describes, for runs of this many words, unless that
 * is 0. */
Levels round_columns_to_short_runs(Builder *builder, Value *matrix, Axes axes, int run);

/* Lays out such a matrix as words.h packs it, in groups of this many channels. The matrix's other
 * axes count as more groups. */
enum { GROUP_AXIS, BYTE_AXIS, WORD_AXIS };
Value *in_groups(Builder *builder, Value *matrix, int64_t group);
/* Gives a value whose last axis is the columns the matrix's other axes again. */
Value *shaped_like(Builder *builder, Value *value, const Value *matrix, int64_t channels);

/* These have a scale for each group, as [groups, columns]. The second's levels are from -8
 * to 7. */
Levels round_to_short_runs(Builder *builder, Value *grouped, int run);
Levels round_to_nibbles(Builder *builder, Value *grouped);

#endif
