/* The cost model. A cost is a time, counted in simple vector instructions. */
#ifndef SLUICE_IR_TARGET_COST_H
#define SLUICE_IR_TARGET_COST_H

#include "ir/target/target.h"
#include "ir/tensor/tensor.h"

/* The size's value when every run-time dimension is `dimension`, and every piece is full. */
double size_estimate(const Size *size, int64_t dimension);
/* The same for a typical call, which is what every choice that can't wait for the call assumes. */
double size_typical(const Size *size);
double typical_elements(const Shape *shape);

/* The f32 values in a cache line. */
int line_floats(const Target *target);

/* These are each for this many elements: an operation on whole vectors, writing them out and
 * reading them back, moving them across the lanes, and making each from the lanes of a vector. */
double cost_of_elementwise(const Target *target, ScalarOp op, double elements);
double cost_of_storing(const Target *target, double elements);
double cost_of_moving(const Target *target, double elements);
double cost_of_lane_sums(const Target *target, double elements);

double cost_of_multiply_adds(const Target *target, double count);
/* One FFT of this many real numbers, of which a complex point has two. */
double cost_of_fourier(const Target *target, double numbers);

/* What one element of the result takes, for an operation without regions. */
const Size *element_cost(Module *module, const Op *op);

/* Whether each pass over this much data has to fetch it from beyond the core's own cache. */
bool outgrows_cache(const Target *target, double bytes);
/* Whether it stays in the first cache while as much again streams past. */
bool stays_near(const Target *target, double bytes);

/* Whether the new cost is lower by more than such estimates can be off. */
bool is_clear_gain(double old_cost, double new_cost);

#endif
