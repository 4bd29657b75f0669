/* Describes a loop's step as scales, reads and writes of a matrix state. Each value that holds the
 * state is a sum of terms, however the model spells it:
 *
 *     (I - b * outer(k, k)) @ S + b * outer(k, v)      is      S  -  b k (k . S)  +  b k v
 *
 * The first term scales the state. The others are writes, and `k . S` is a read. The axes that the
 * reads sum over are the key axes. A write's factors that have a key axis are its key, and the rest
 * are its value. Only values may depend on reads. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_FORM_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_FORM_H

#include "ir/tensor/uses.h"
#include "passes/recurrence/named.h"

/* The labels, in the order in which their axes lie. The source is the step that made a write. It
 * has two labels, so that it can come before a state's axes or after them. */
enum { LABEL_TIME, LABEL_EARLY_SOURCE, LABEL_FIRST_EXTRA, LABEL_STATE = 100, LABEL_SOURCE = 120 };

typedef enum FactorKind {
    FACTOR_TIMES,
    FACTOR_OVER,
    FACTOR_WHERE, /* a condition, without which the term is zero */
    FACTOR_UNLESS
} FactorKind;

typedef struct Factor {
    Named tensor; /* a value of the step */
    FactorKind kind;
} Factor;

typedef struct Product {
    VECTOR(Factor) factors;
    bool is_negative;
} Product;
typedef VECTOR(Product) Products;

/* A value that holds a matrix: that matrix times the sum of the scales, plus the writes. */
typedef struct MatrixForm {
    int matrix;
    Axes labels;
    Products scales, writes;
} MatrixForm;

typedef struct Matrix {
    int carry;
    int error; /* the carry with its rounding error, if it is a compensated sum; or -1 */
    Element element;
    Shape shape;
    Axes labels, keys;
    Axes rows; /* the labels that some key, query or scale of the keys has */
    const MatrixForm *next;
} Matrix;

typedef struct Read {
    const Op *op;
    Named result; /* its value is a placeholder if the read is a part of `op` */
    const MatrixForm *form;
    Product query;
} Read;

typedef struct MatrixStep {
    const Block *body;
    VECTOR(Matrix) matrices;
    VECTOR(Read) reads; /* in the order of the step */
    Map forms;          /* by each value that holds a matrix */
    Map dependent;      /* the values that depend on a matrix in this step */
    Map feedback;       /* the values that the written values depend on */

    /* If the step has no such form, these say what happens to the state, and where. */
    const char *reason;
    const Op *obstacle;
} MatrixStep;

typedef VECTOR(int) Carries;

/* Analyses these carries together. The body has `carry_count` carries in all. */
MatrixStep matrix_step_find(Arena *arena, const Block *body, int carry_count, Carries members);
/* The same for a body whose carries are all matrices, or their rounding errors. */
MatrixStep matrix_step_of_all(Arena *arena, const Block *body, int carry_count);

static inline bool is_mask(const Factor *factor) {
    return factor->kind == FACTOR_WHERE || factor->kind == FACTOR_UNLESS;
}

/* How many elements of the matrix have these labels. */
double matrix_elements(const Matrix *matrix, Axes labels);
/* Whether some scale of the matrix varies along one of the labels. */
bool is_scaled_along(const Matrix *matrix, Axes labels);
/* The label of the last axis that isn't a key axis, or -1. Values are vectors along it. */
int value_label(const Matrix *matrix);

#endif
