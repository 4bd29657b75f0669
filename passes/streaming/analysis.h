/* The stream analysis: how each value of an entry behaves along the streamed dimension, and so
 * whether the entry can stream. */
#ifndef SLUICE_PASSES_STREAMING_ANALYSIS_H
#define SLUICE_PASSES_STREAMING_ANALYSIS_H

#include "ir/tensor/tensor.h"
#include "passes/analysis/tiling.h"
#include "passes/streaming/timing.h"

typedef enum StreamKind {
    STREAM_FIXED,    /* known before the first position */
    STREAM_SEQUENCE, /* arrives position by position */
    STREAM_SUMMARY,  /* known only at the end */
    STREAM_INNER     /* never stored: each reader recomputes what it needs */
} StreamKind;

/* An attention-like sum in which each position reads earlier ones, and at most a few later ones. */
typedef struct LookBack {
    Tiling domain;
    Leaves leaves;
    int64_t reach;  /* how many earlier positions it reads, or -1 for all */
    int64_t ahead;  /* how many later positions it reads, and so waits for */
    Timing columns; /* the timing of the positions that it reads */
} LookBack;

typedef struct StreamInfo {
    StreamKind kind;
    bool reads_inputs; /* for a fixed value, whether it depends on the entry's arguments */
    /* The rest apply to sequences. */
    int axis;
    Timing timing;
    Timing complete;           /* its timing if it had no delay */
    int64_t history;           /* how many past positions its readers may still need */
    const LookBack *look_back; /* NULL unless it is such a sum */
    bool is_uniform;           /* all its positions are the same, so its history needs no state */
    bool is_reflect_padded;    /* it is padded with reflections or repeats of its own ends */
    bool is_running_weight;    /* it is an online softmax's weights */
} StreamInfo;

/* Along the dimension, position i of an operation's result reads its operands from position
 * i * step / spread + start on, and `reach` positions further. */
typedef struct Reading {
    int64_t start, step, spread, reach;
} Reading;

/* A part of reflect or edge padding. Its position i copies position first + i * step of the
 * sequence that it pads. */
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
/* Whether an operation that gives sequences is a branch, or a loop along some other dimension. */
bool works_by_position(const StreamAnalysis *analysis, const Op *op);
Reading reading_of(const StreamAnalysis *analysis, const Op *op);
/* The timing of an operation's result if that is a sequence, and otherwise of its slowest
 * operand. */
Timing timing_of_op(const StreamAnalysis *analysis, const Op *op);

/* Whether the operation is a concatenation along the streamed dimension. */
bool is_padding(const StreamAnalysis *analysis, const Op *op);
/* A concatenation's first operand whose length isn't constant, or -1. */
int padded_part(const Op *concat);
bool find_reflection(const Op *concat, int part, Reflection *reflection);

#endif
