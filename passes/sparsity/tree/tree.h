/* What the files of the tree pass share. ../tree.c has a map of them. */
#ifndef SLUICE_PASSES_SPARSITY_TREE_TREE_H
#define SLUICE_PASSES_SPARSITY_TREE_TREE_H

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

/* A threshold slice is the forward program slice of a product's scores, whose last axis runs over
 * the keys. It ends at the values that don't depend on the low scores. */
typedef struct ThresholdSlice {
    const Op *product;
    int key_side;        /* which operand of the product is the keys */
    const Op *selection; /* the threshold or top k that selects the high scores, or NULL */
    Value *ranked;       /* the scores as the selection sees them: scaled, and shifted by row */
    Values factors;      /* per-row factors of the scores, which must all be positive */
    VECTOR(const Op *) ops;
    Map parts; /* the Part of each operation's result */
    Values results;
    const Op *obstacle; /* where the low scores matter after all, if anywhere */
} ThresholdSlice;

/* How a value in a threshold slice depends on the scores. */
typedef enum Part {
    PART_NONE,
    PART_ROW,      /* computed from summaries alone, and so left as it is */
    PART_SUMMARY,  /* decided by the high scores alone, such as their maximum */
    PART_SCORES,   /* an increasing affine function of the product's scores */
    PART_CONSTANT, /* one element for each key, equal for all low scores */
    PART_KEYED,    /* one element for each key */
    PART_MIXED     /* each element may come from any key */
} Part;

typedef struct SliceAnalysis {
    Arena *arena;
    Uses uses;
    Map below;
    Map slices; /* by each of their operations */
} SliceAnalysis;

/* threshold_slice.c. The threshold slices of later products must be in the analysis. */
ThresholdSlice *threshold_slice_find(const SliceAnalysis *analysis, const Block *block,
                                     int position);
Part part_of(const ThresholdSlice *slice, const Value *value);
/* Which operand of an operation from scores to scores is the scores. */
int scores_side(const ThresholdSlice *slice, const Op *op);
/* A rewriter that maps every value that the threshold slice reads from outside. It builds some of
 * them ahead of their turn. */
Rewriter slice_rewriter(const ThresholdSlice *slice, Rewriter *outer);

/* The tensors of a tree, which groups the keys into cells, each bounded by a ball. TREE_ORDER lists
 * the keys cell by cell. */
typedef enum TreePart {
    TREE_CENTERS,
    TREE_RADII,
    TREE_STARTS,
    TREE_SIZES,
    TREE_ORDER,
    TREE_PARTS
} TreePart;
/* The number of cells is a multiple of CELLS_IN_GROUP. MOST_LISTED is the largest count that an f32
 * holds exactly. FEWEST_KEYS is a tuned break-even point, below which no tree is built. */
enum { FEWEST_KEYS = 256, CELLS_IN_GROUP = 64, MOST_LISTED = 1 << 24 };

/* build.c. `keys` is [keys, features], and `is_wanted` is a bool scalar, or NULL for true. */
const Size *tree_cells(const Size *keys);
Values build_tree(Builder *builder, Value *keys, Value *is_wanted);

/* search.c */
typedef struct Search {
    Rewriter *outer; /* for what the threshold slice reads */
    const ThresholdSlice *slice;
    Value *queries, *keys; /* each with the features last */
    Values tree;
    Value *kept; /* for each row and cell, the cell's size, or zero if it is pruned */
} Search;

/* Sets `kept`, and gives the most keys that any row has left. */
Value *search_prune(Search *search);
/* The indices of the keys that are left, `count` for each row. A row with fewer is padded with a
 * pruned key. */
Value *search_list(const Search *search, const Size *count);
Value *search_score(const Search *search, Value *listed);
/* Gathers the listed keys' elements from a value of the scores' shape. */
Value *build_listed(Builder *builder, Value *value, Value *listed);

/* listed.c: the threshold slice's results, from the listed keys alone. */
Values build_from_listed(const SliceAnalysis *analysis, const Search *search, Value *listed);

/* rows.c: shorthands for tensors whose last axis is the one that counts. */
/* These apply `op` to x and one value for each of its rows, or to x and a single row. */
Value *with_rows(Builder *builder, ScalarOp op, Value *x, Value *rows);
Value *with_row(Builder *builder, ScalarOp op, Value *x, Value *row);
Value *reduce_rows(Builder *builder, ScalarOp combiner, Value *x);
Value *squared_lengths(Builder *builder, Value *x);
/* A square root that errs upwards, even if the squares have underflowed. */
Value *root_of(Builder *builder, Value *squares);
Value *accumulate_rows(Builder *builder, ScalarOp combiner, Value *x);
/* `x` where the condition holds, and else the number. */
Value *kept_where(Builder *builder, Value *condition, Value *x, double otherwise);
/* 0, 1, 2, ... in every row, as i32. */
Value *positions_like(Builder *builder, Shape shape);
/* The first position in each row that holds its `best`, or else the last. */
Value *position_of_best(Builder *builder, Value *x, Value *best);
Value *take(Builder *builder, Value *table, Value *indices);
Value *take_in_rows(Builder *builder, Value *x, Value *indices);

static inline int last_axis(const Value *value) {
    return value_rank(value) - 1;
}

static inline const Size *row_length(const Value *value) {
    return value_extent(value, last_axis(value));
}

#endif
