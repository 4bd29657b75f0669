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
/* The information for a value of this type that has no delay. Its kind is STREAM_FIXED if the type
 * lacks the streamed dimension. */
bool stream_info_of_type(const Inference *inference, const Type *type, StreamInfo *info);
bool keep_history(const Inference *inference, StreamInfo *info, int64_t positions);

/* analysis_padding.c */
/* Marks as STREAM_INNER the padding that the concatenation computes for itself. */
void find_padding(StreamAnalysis *analysis);
bool analyse_padding(const Inference *inference, const Op *op);

/* analysis_attention.c */
bool is_pairwise(const StreamAnalysis *analysis, const Value *value);
/* Analyses an operation that reads a pairwise value, but whose result isn't pairwise. */
bool analyse_look_back(const Inference *inference, const Op *op);
/* Marks as STREAM_INNER the values between a maximum over the whole sequence and a softmax's
 * weights. */
void find_running_softmaxes(StreamAnalysis *analysis);
void set_running_weights(StreamAnalysis *analysis, const Softmax *softmax);

#endif
