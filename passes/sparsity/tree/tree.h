/* What the files of the tree pass share. ../tree.c has a map of them. */
#ifndef SLUICE_PASSES_SPARSITY_TREE_TREE_H
#define SLUICE_PASSES_SPARSITY_TREE_TREE_H

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

/* The work on a product's scores, whose last axis runs over the keys, up to the values that don't
 * depend on the low ones. */
typedef struct ThresholdSlice {
    const Op *product;
    int key_side;        /* among its operands */
    const Op *selection; /* a threshold, or the slice that takes the top k; NULL if there is none */
    Value *ranked;       /* the scores as the selection sees them: scaled, and shifted by row */
    Values factors;      /* of rows, which all have to be positive */
    VECTOR(const Op *) ops;
    Map parts; /* of their results */
    Values results;
    const Op *obstacle; /* where the low scores matter after all, if anywhere */
} ThresholdSlice;

typedef enum Part {
    PART_NONE,
    PART_ROW,      /* computed from other such values, and as it stands */
    PART_SUMMARY,  /* what the high scores alone decide: their maximum, the selection, a sparse sum
                    */
    PART_SCORES,   /* rising with the product's scores, in a straight line */
    PART_CONSTANT, /* one for each key, and the same for all low scores */
    PART_KEYED,    /* one for each key */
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
/* Of a step from scores to scores: which operand is those. */
int scores_side(const ThresholdSlice *slice, const Op *op);
/* One that knows what stands for everything that the threshold slice reads, some of it built ahead
 * of its turn. */
Rewriter slice_rewriter(const ThresholdSlice *slice, Rewriter *outer);

/* The keys in cells, each within a ball. `order` lists the keys cell by cell. */
typedef enum TreePart {
    TREE_CENTERS,
    TREE_RADII,
    TREE_STARTS,
    TREE_SIZES,
    TREE_ORDER,
    TREE_PARTS
} TreePart;
/* The cells come in whole groups. An f32 can count the keys of a list. */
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
    Value *kept; /* for each row and cell, its size, or zero if it is pruned */
} Search;

/* Sets `kept`, and gives the most keys that any row has left. */
Value *search_prune(Search *search);
/* Those keys, `count` for each row. A row with fewer makes up the number with a pruned one. */
Value *search_list(const Search *search, const Size *count);
Value *search_score(const Search *search, Value *listed);
/* A value of the scores' shape, at the listed keys. */
Value *build_listed(Builder *builder, Value *value, Value *listed);

/* listed.c: the threshold slice's results, from the listed keys alone. */
Values build_from_listed(const SliceAnalysis *analysis, const Search *search, Value *listed);

/* rows.c: shorthands for tensors whose last axis is the one that counts. */
/* x against one value for each of its rows, or against one row. */
Value *with_rows(Builder *builder, ScalarOp op, Value *x, Value *rows);
Value *with_row(Builder *builder, ScalarOp op, Value *x, Value *row);
Value *reduce_rows(Builder *builder, ScalarOp combiner, Value *x);
Value *squared_lengths(Builder *builder, Value *x);
/* Not too small, even if squares have underflowed. */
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
