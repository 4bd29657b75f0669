/* Follows an axis through an operation. An operation's domain is its result's axes, and then those
 * that it sums over. */
#ifndef SLUICE_PASSES_ANALYSIS_AXES_H
#define SLUICE_PASSES_ANALYSIS_AXES_H

#include "ir/tensor/tensor.h"

enum {
    AXIS_ABSENT = -1,
    AXIS_MIXED = -2 /* its positions aren't simply kept */
};

int domain_axis(const Op *op, int operand, int axis);
int operand_axis(const Op *op, int operand, int domain_axis);
/* The operand's axis that a reduction, contraction or threshold sums over, if there is just one. */
int only_summed_axis(const Op *op, int operand);

/* Positions, constants and a few cheap steps from them, such as a mask. */
bool is_generated(const Value *value);

/* A value that relates positions to positions, as attention's scores do, is too large to keep. It
 * is computed again, in pieces, by each sum that reads it. These are the axes to cut it along. */
enum { TILING_BATCH, TILING_ROWS, TILING_COLUMNS, TILING_AXES };
typedef struct Tiling {
    int axes[TILING_AXES]; /* of a value, or of a domain */
} Tiling;

bool tiling_is_pairwise(Tiling tiling);
/* Both are false if an axis is mixed. */
bool tiling_of_domain(const Op *op, int operand, Tiling tiling, Tiling *domain);
bool tiling_of_operand(const Op *op, int operand, Tiling domain, Tiling *tiling);
Tiling tiling_of_result(const Op *op, Tiling domain);
/* Whether its pieces are computed from pieces of its operands, rather than read from the whole. */
bool is_recomputed(const Value *value, Tiling tiling);

/* Where that recomputation starts. */
typedef struct Leaf {
    Value *value;
    Tiling tiling;
    bool wants_columns_last; /* a product has its lanes along them */
} Leaf;
typedef VECTOR(Leaf) Leaves;

/* Whether the operation is a product with its lanes along this operand's columns. */
bool reads_along_columns(const Op *op, Tiling operand, Tiling domain);
/* Adds those behind one operand that the list lacks. False if that operand can't be cut. */
bool add_leaves(Arena *arena, Leaves *leaves, const Op *op, int operand, Tiling domain);

#endif
