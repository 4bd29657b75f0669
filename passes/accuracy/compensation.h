/* Kahan's compensated summation, as tensor IR. A total is kept together with the error that its
 * roundings have made, and that error joins the next term. So the total stays within a few units
 * in the last place, however many terms there are. */
#ifndef SLUICE_PASSES_ACCURACY_COMPENSATION_H
#define SLUICE_PASSES_ACCURACY_COMPENSATION_H

#include "ir/tensor/build.h"

/* A plain total of this many equal terms is off by at most 4e-5, as a long sum in blocks is. */
enum { LONGEST_PLAIN_SUM = 2048 };

typedef struct CompensatedSum {
    Value *total, *error;
} CompensatedSum;

CompensatedSum build_compensated_add(Builder *builder, CompensatedSum sum, Value *term);

#endif
