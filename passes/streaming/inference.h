/* What the files of the stream analysis share. */
#ifndef SLUICE_PASSES_STREAMING_INFERENCE_H
#define SLUICE_PASSES_STREAMING_INFERENCE_H

#include "passes/analysis/softmax.h"
#include "passes/streaming/analysis.h"

typedef struct Inference {
    StreamAnalysis *analysis;
    Error *error;
    Span span;
} Inference;

/* analysis.c */
void set_stream_info(StreamAnalysis *analysis, const Value *value, StreamInfo info);
bool refuse_stream(const Inference *inference, const char *reason);
/* The flow of a sequence of this type that is never late; a fixed flow if it isn't one. */
bool stream_info_of_type(const Inference *inference, const Type *type, StreamInfo *info);
bool keep_history(const Inference *inference, StreamInfo *info, int64_t positions);

/* analysis_padding.c */
/* Marks the padding that has no pieces of its own. */
void find_padding(StreamAnalysis *analysis);
bool analyse_padding(const Inference *inference, const Op *op);

/* analysis_attention.c */
bool is_pairwise(const StreamAnalysis *analysis, const Value *value);
/* An operation that reads a pair, and isn't one. */
bool analyse_look_back(const Inference *inference, const Op *op);
/* Marks the steps from a maximum over the whole sequence to a softmax's weights. */
void find_running_softmaxes(StreamAnalysis *analysis);
void set_running_weights(StreamAnalysis *analysis, const Softmax *softmax);

#endif
