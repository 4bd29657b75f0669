/* What the types of floats in a model's code say about the accuracy to expect of it. */
#ifndef SLUICE_DRIVER_PRECISION_H
#define SLUICE_DRIVER_PRECISION_H

#include "ir/tensor/tensor.h"

/* The error that `sluice check` allows by default: that of the coarsest floats that are computed.
 */
double default_tolerance(const Block *block);
/* Whether a float is converted to another type. That rounds it, and so hides small changes in it.
 */
bool changes_precision(const Block *block);

#endif
