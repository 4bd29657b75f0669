/* The layout of an operand that is read many times. A panel is a few neighbouring columns, which
 * lie together for all the rows, so that a sum down the rows reads consecutive cache lines. */
#ifndef SLUICE_PASSES_WEIGHTS_PANELS_H
#define SLUICE_PASSES_WEIGHTS_PANELS_H

#include "ir/tensor/build.h"

/* The same value, stored with its last axis in panels and the panel's number at axis `place`. */
Value *store_in_panels(Builder *builder, Value *value, int place, int panel);

#endif
