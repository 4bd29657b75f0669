/* Makes a batch of the chosen sequences. */
#ifndef SLUICE_RUNTIME_TRAIN_PADDING_H
#define SLUICE_RUNTIME_TRAIN_PADDING_H

#include "runtime/train/sequences.h"

/* Sets the tracks' dimensions to small sizes that have room for the sequences, and that the entry
 * accepts. They depend on nothing but the chosen sequences and `largest`. */
void padding_fit(const Sequences *sequences, Batch *batch);

/* Repeats of a sequence are values that the model can take, and unlike zeros. */
typedef enum Filler { PAD_WITH_ZEROS, PAD_WITH_REPEATS } Filler;

/* Fills the tracks' and the measures' columns, and returns whether there is any padding. */
bool padding_fill(const Sequences *sequences, const Batch *batch, Filler filler);

#endif
