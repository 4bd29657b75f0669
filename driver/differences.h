/* A gradient against central differences, on the float64 interpreter. */
#ifndef SLUICE_DRIVER_DIFFERENCES_H
#define SLUICE_DRIVER_DIFFERENCES_H

#include "compiler/interpreted.h"

/* The slope of the results, weighted by their cotangents, along one direction through all the
 * inputs. */
typedef struct Slopes {
    double from_gradient, from_differences;
    double error; /* relative to the gradient's length; NaN if a result isn't finite */
} Slopes;

/* `job` is for the ENTRY_vjp that the interpreter holds, whose parameters this moves a little. A
 * step may cross a corner, so shorter ones are tried while the error is above `tolerance`. */
bool measure_slopes(Interpreted *interpreted, const Job *job, int64_t seed, double tolerance,
                    Slopes *slopes, Error *error);

/* Whether the user's own code has a stop_gradient or a custom_gradient. The custom gradients of the
 * standard library agree with the differences, except in a straight-through estimator. */
bool overrides_gradients(const Block *block);

#endif
