/* The loss over the steps of a run, and its plot. */
#ifndef SLUICE_RUNTIME_TRAIN_CURVE_H
#define SLUICE_RUNTIME_TRAIN_CURVE_H

#include "support/text.h"
#include "support/vector.h"

#include <stdint.h>

enum { CURVE_CAPACITY = 512 };

typedef struct CurvePoint {
    double step, loss;
} CurvePoint;

/* A zeroed curve is empty. When it fills up its points are merged in pairs, so that each is the
 * mean of 2 to the `merges` losses, but for the last. */
typedef struct Curve {
    CurvePoint points[CURVE_CAPACITY];
    int count, merges;
    int64_t added;
} Curve;

void curve_add(Curve *curve, int64_t step, double loss);
void curves_plot(Text *svg, const Curve *training, const Curve *validation);
/* How that text starts. */
extern const char PLOT_OPENING[];

#endif
