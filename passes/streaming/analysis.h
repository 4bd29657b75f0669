/* How each value of an entry behaves along one dimension, and so whether the entry can stream. */
#ifndef SLUICE_PASSES_STREAMING_ANALYSIS_H
#define SLUICE_PASSES_STREAMING_ANALYSIS_H

#include "ir/tensor/tensor.h"
#include "passes/analysis/tiling.h"
#include "passes/streaming/timing.h"

typedef enum StreamKind {
    STREAM_FIXED,    /* known before the first position */
    STREAM_SEQUENCE, /* arrives position by position */
    STREAM_SUMMARY,  /* known only at the end */
    STREAM_INNER     /* has no pieces of its own: what reads it computes it again */
} StreamKind;

/* A sum, for each position, over the pairs that it makes with those up to a little after it. */
typedef struct LookBack {
    Tiling domain;
    Leaves leaves;
    int64_t reach;  /* how many earlier ones, or -1 for all */
    int64_t ahead;  /* how many later ones, which it waits for */
    Timing columns; /* at which they arrive */
} LookBack;

typedef struct StreamInfo {
    StreamKind kind;
    bool reads_inputs; /* if fixed */
    /* A sequence's. */
    int axis;
    Timing timing;
    Timing complete;           /* the timing that its length would allow */
    int64_t history;           /* how many past positions its readers may still need */
    const LookBack *look_back; /* if it is one */
    bool is_reflect_padded;    /* it is a sequence padded with copies of its own ends */
    bool
        is_running_weight; /* of a softmax over the whole sequence, shifted by the maximum so far */
} StreamInfo;

/* Along the dimension, position i of an operation's result reads its operands from position
 * i * step / spread + start on, and `reach` positions further. */
typedef struct Reading {
    int64_t start, step, spread, reach;
} Reading;

/* Position i of a part of a concatenation is position first + i * step of the sequence it pads. */
typedef struct Reflection {
    const Size *first;
    int64_t step;
} Reflection;

typedef struct StreamAnalysis {
    Module *module;
    const Function *function;
    const Size *dimension;
    Map infos;
    Timing result_timing; /* common to all results that are sequences */
    const Value *first_streamed_result;
    Leaves cached; /* the sequences whose every position is kept */
} StreamAnalysis;

/* If the function can't stream, the error says why, at the line to blame. */
bool analyse_stream(StreamAnalysis *analysis, Module *module, const Function *function,
                    const Size *dimension, Error *error);
StreamInfo *stream_info(const StreamAnalysis *analysis, const Value *value);
/* The first operand that is a sequence, or NULL. */
Value *first_sequence(const StreamAnalysis *analysis, const Op *op);
/* Of an operation that gives sequences: whether it is a branch, or a loop over something else. */
bool works_by_position(const StreamAnalysis *analysis, const Op *op);
Reading reading_of(const StreamAnalysis *analysis, const Op *op);
/* The timing at which an operation takes in its sequences, or else gives out its own. */
Timing timing_of_op(const StreamAnalysis *analysis, const Op *op);

/* Whether it is a concatenation along the dimension. */
bool is_padding(const StreamAnalysis *analysis, const Op *op);
/* A concatenation's first operand whose length isn't constant, or -1. */
int padded_part(const Op *concat);
bool find_reflection(const Op *concat, int part, Reflection *reflection);

#endif
