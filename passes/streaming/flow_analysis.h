/* What the files of the flow analysis share. */
#ifndef SLUICE_PASSES_STREAMING_FLOW_ANALYSIS_H
#define SLUICE_PASSES_STREAMING_FLOW_ANALYSIS_H

#include "passes/analysis/softmax.h"
#include "passes/streaming/flow.h"

typedef struct Analysis {
    Flows *flows;
    Error *error;
    Span span;
} Analysis;

/* flow.c */
void set_flow(Flows *flows, const Value *value, Flow flow);
bool refuse_stream(const Analysis *analysis, const char *reason);
/* The flow of a sequence of this type that is never late; a fixed flow if it isn't one. */
bool flow_of_type(const Analysis *analysis, const Type *type, Flow *flow);
bool keep_history(const Analysis *analysis, Flow *flow, int64_t positions);

/* flow_padding.c */
/* Marks the padding that has no pieces of its own. */
void find_padding(Flows *flows);
bool analyse_padding(const Analysis *analysis, const Op *op);

/* flow_attention.c */
bool is_pair(const Flows *flows, const Value *value);
/* An operation that reads a pair, and isn't one. */
bool analyse_look_back(const Analysis *analysis, const Op *op);
/* Marks the steps from a maximum over the whole sequence to a softmax's weights. */
void find_running_softmaxes(Flows *flows);
void set_running_weights(Flows *flows, const Softmax *softmax);

#endif
