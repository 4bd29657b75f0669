/* Finds the tensors of integers that are evenly spaced positions. */
#ifndef SLUICE_PASSES_NORMAL_LATTICE_H
#define SLUICE_PASSES_NORMAL_LATTICE_H

#include "ir/tensor/build.h"

/* Integers that start at `first`, and rise by a fixed step along each axis up to `last`. */
typedef struct Lattice {
    Shape shape; /* the tensor's, but an axis that was flattened from several is split again */
    const Size *first, *last, *steps[MAX_RANK];
} Lattice;

/* Whether the positions are a lattice with no negative element, and are all below `end` if there is
 * one. */
bool are_spaced(Builder *builder, const Value *positions, const Size *end, Lattice *lattice);
/* The size that fills a tensor of integers, or NULL. */
const Size *uniform_size(Builder *builder, const Value *value);
void lattice_remove_axis(Lattice *lattice, int axis);
/* Removes the first axes, which a gather or a scatter pairs with its table's. Returns false unless
 * the positions are the same all along them. */
bool lattice_remove_paired(Lattice *lattice, int count);

#endif
