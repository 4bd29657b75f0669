/* Chooses the length of a matrix state's chunks, by the cost of a step. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_CHOICE_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_CHOICE_H

#include "ir/target/target.h"
#include "passes/recurrence/matrix/form.h"

typedef struct ChunkChoice {
    int length;       /* 0 if steps cost less than chunks */
    int fewest_steps; /* a shorter sequence costs less step by step than as one padded chunk */
} ChunkChoice;

ChunkChoice choose_chunks(const MatrixStep *step, const Target *target, bool is_differentiated);
/* The labels of the axes along which the state is worked through one position at a time. */
Axes instance_labels(const Matrix *matrix, const Target *target);

#endif
