/* How each value of an entry behaves along one dimension, and so whether the entry can stream. */
#ifndef SLUICE_PASSES_STREAMING_FLOW_H
#define SLUICE_PASSES_STREAMING_FLOW_H

#include "ir/tensor/tensor.h"
#include "passes/analysis/axes.h"
#include "passes/streaming/pace.h"

typedef enum FlowKind {
    FLOW_FIXED,    /* known before the first position */
    FLOW_SEQUENCE, /* arrives position by position */
    FLOW_SUMMARY,  /* known only at the end */
    FLOW_INNER     /* has no pieces of its own: what reads it computes it again */
} FlowKind;

/* A sum, for each position, over the pairs that it makes with those up to a little after it. */
typedef struct LookBack {
    Cut domain;
    Leaves leaves;
    int64_t reach; /* how many earlier ones, or -1 for all */
    int64_t ahead; /* how many later ones, which it waits for */
    Pace columns;  /* at which they arrive */
} LookBack;

typedef struct Flow {
    FlowKind kind;
    bool reads_inputs; /* if fixed */
    /* A sequence's. */
    int axis;
    Pace pace;
    Pace complete;             /* the pace that its length would allow */
    int64_t history;           /* how many past positions its readers may still need */
    const LookBack *look_back; /* if it is one */
    bool has_echoes;           /* it is a sequence padded with copies of its own ends */
    bool
        is_running_weight; /* of a softmax over the whole sequence, shifted by the maximum so far */
} Flow;

/* Along the dimension, position i of an operation's result reads its operands from position
 * i * step / spread + start on, and `reach` positions further. */
typedef struct Reading {
    int64_t start, step, spread, reach;
} Reading;

/* Position i of a part of a concatenation is position first + i * step of the sequence it pads. */
typedef struct Echo {
    const Size *first;
    int64_t step;
} Echo;

typedef struct Flows {
    Module *module;
    const Function *function;
    const Size *dimension;
    Map flows;
    Pace result_pace; /* common to all results that are sequences */
    const Value *first_streamed_result;
    Leaves cached; /* the sequences whose every position is kept */
} Flows;

/* If the function can't stream, the error says why, at the line to blame. */
bool flows_find(Flows *flows, Module *module, const Function *function, const Size *dimension,
                Error *error);
Flow *flow_of(const Flows *flows, const Value *value);
/* The first operand that is a sequence, or NULL. */
Value *first_sequence(const Flows *flows, const Op *op);
/* Of an operation that gives sequences: whether it is a branch, or a loop over something else. */
bool works_by_position(const Flows *flows, const Op *op);
Reading reading_of(const Flows *flows, const Op *op);
/* The pace at which an operation takes in its sequences, or else gives out its own. */
Pace pace_of_op(const Flows *flows, const Op *op);

/* Whether it is a concatenation along the dimension. */
bool is_padding(const Flows *flows, const Op *op);
/* A concatenation's first operand whose length isn't constant, or -1. */
int padded_part(const Op *concat);
bool find_echo(const Op *concat, int part, Echo *echo);

#endif
