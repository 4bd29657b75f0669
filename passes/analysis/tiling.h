/* Pairwise values: those with an element for each pair of positions, such as attention's scores.
 * They are too large to store, so each sum that reads one recomputes it, one score tile at a time.
 * This analysis follows the tiled axes through the operations, back to the stored tensors. */
#ifndef SLUICE_PASSES_ANALYSIS_TILING_H
#define SLUICE_PASSES_ANALYSIS_TILING_H

#include "passes/analysis/axes.h"

/* Whether the value takes only a few cheap operations on positions and constants, as a causal mask
 * does. */
bool is_generated(const Value *value);

/* The axes along which a value, or an operation's domain, is split into score tiles. In attention,
 * the rows are the queries and the columns are the keys. Any of the three may be AXIS_ABSENT. */
enum { TILING_BATCH, TILING_ROWS, TILING_COLUMNS, TILING_AXES };
typedef struct Tiling {
    int axes[TILING_AXES];
} Tiling;

/* Whether the tiling has both rows and columns. */
bool tiling_is_pairwise(Tiling tiling);
/* These carry a tiling from an operand to the domain, and back. They fail if an axis is mixed. */
bool tiling_of_domain(const Op *op, int operand, Tiling tiling, Tiling *domain);
bool tiling_of_operand(const Op *op, int operand, Tiling domain, Tiling *tiling);
Tiling tiling_of_result(const Op *op, Tiling domain);
/* Whether the value's tiles are computed from its operands' tiles, rather than read from memory. */
bool is_recomputed(const Value *value, Tiling tiling);

/* A stored tensor from which score tiles are recomputed, such as the queries or the keys. */
typedef struct Leaf {
    Value *value;
    Tiling tiling;
    bool wants_columns_last; /* the product that reads it is vectorised along the columns */
} Leaf;
typedef VECTOR(Leaf) Leaves;

/* Whether the operation is a product that is vectorised along this operand's columns. */
bool reads_along_columns(const Op *op, Tiling operand, Tiling domain);
/* Adds the leaves of one operand to the list, without repeats. Fails if that operand can't be
 * tiled. */
bool add_leaves(Arena *arena, Leaves *leaves, const Op *op, int operand, Tiling domain);

#endif
