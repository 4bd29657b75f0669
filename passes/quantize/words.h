/* Packs small integers into the words of a packed contraction.
 *
 * A sum may take its terms in any order, so a word needn't hold neighbours. A span of 4 W channels
 * gives word j the channels j, W + j, 2 W + j and 3 W + j. Packing is then elementwise work on four
 * slices, with the lanes along the words. */
#ifndef SLUICE_PASSES_QUANTIZE_WORDS_H
#define SLUICE_PASSES_QUANTIZE_WORDS_H

#include "ir/target/target.h"
#include "ir/tensor/build.h"

/* The packing of bytes by bytes, or by nibbles, that suits the platform's dot instructions. */
Packing byte_packing(const Platform *platform, bool has_nibbles);

/* Whether one of its targets is only fast for weights that keep the promise in packing.h. */
bool needs_short_runs(const Platform *platform);

/* The longest run for which any weights in this range keep it; or 0. */
int short_run_for(Range levels);

/* Cuts an axis of a fixed extent into parts of this length, whose own axis follows it. */
Value *build_split(Builder *builder, Value *value, int axis, int64_t length);
/* Makes one axis of this one and the next. */
Value *build_merge(Builder *builder, Value *value, int axis);

/* These pack whole numbers along their channels, in spans of this many. A left operand's channels
 * are its last axis. A right operand's come before its columns, and it is stored in panels. */
Value *left_words(Builder *builder, Value *levels, Packing packing, int64_t span);
Value *right_words(Builder *builder, Value *levels, Packing packing, int64_t span, int panel);

#endif
