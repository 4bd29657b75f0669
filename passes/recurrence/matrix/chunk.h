/* What the files that build one chunk's arithmetic share. chunk.c has the formulas. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_CHUNK_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_CHUNK_H

#include "passes/recurrence/batch.h"
#include "passes/recurrence/matrix/form.h"

typedef VECTOR(Named) NamedList;

/* A tensor that decays through a chunk: before each step, after each, and after the last. All are
 * without a value if nothing decays. */
typedef struct Decayed {
    Named before, after, last;
} Decayed;

/* The writes of a step that share a key. */
typedef struct Write {
    int matrix;
    Named key;
    Decayed decayed_key; /* by source; only if the decay has a key axis */
    Products terms;
} Write;

/* The products of a matrix's scales: from the chunk's start, and from each source. */
typedef struct Decays {
    int source; /* the label of a write's step */
    Decayed of_keys, of_values, by_source;
} Decays;

/* What a read takes from earlier steps: `carried`, plus each write's values times its weights. */
typedef struct Past {
    Named carried;
    Named *weights; /* for each write; without a value if that is to another matrix */
} Past;

typedef struct Chunk {
    Builder *builder;
    const MatrixStep *step;
    Batcher batcher; /* has each value of the step at all the chunk's steps */
    Named is_real;   /* false at the steps that only pad the chunk */
    Values carries;
    Decays *decays; /* for each matrix */
    VECTOR(Write) writes;
    Past *pasts;    /* for each read */
    Map sweeps;     /* the sweeps that decays.c has built, by their operands */
    Values checked; /* the chunk went right if these are finite */
    Values saved;   /* the sums that a gradient shouldn't repeat */
} Chunk;

/* The arguments of a chunk. */
typedef struct ChunkInputs {
    Values carries, sequences, invariants;
    const Size *taken; /* the length of the sequences */
    int length;        /* the length that they are padded to */
    bool is_differentiated;
} ChunkInputs;

/* chunk.c. Builds the first region of an attempt, whose results are those of the step's loop. */
Block *build_chunk(Builder *builder, const MatrixStep *step, ChunkInputs inputs);
/* The weighted sum of the values that the writes have, by source. */
Named sum_writes(const Chunk *chunk, const Named *weights, const Named *values);
/* Evaluates the feedback at the batcher's steps, given each read's past, and returns the value of
 * each write. */
Named *build_values(const Chunk *chunk, Batcher *batcher, const Named *pasts);

/* decays.c. The tensor at each source, times the decays of the steps since. Without a `source`,
 * which is then negative, the result is the product of the decays since the chunk's start. */
Decayed build_decayed(Chunk *chunk, Named decay, Named tensor, int source);
/* Compares each step's number with each source's. */
Named compare_steps(const Chunk *chunk, int source, ScalarOp comparison);

/* feedback.c. Returns the past of each read that the written values depend on. */
Named *solve_feedback(Chunk *chunk, bool is_differentiated);

static inline bool is_feedback(const Chunk *chunk, int read) {
    return set_has(&chunk->step->feedback, chunk->step->reads.items[read].result.value);
}

#endif
