/* How much of its input a stream's results depend on. */
#ifndef SLUICE_PASSES_STREAMING_RECEPTIVE_FIELD_H
#define SLUICE_PASSES_STREAMING_RECEPTIVE_FIELD_H

#include "passes/streaming/analysis.h"

/* A model with attention has no finite receptive field, and gets a zeroed one. */
ReceptiveField receptive_field_of(const StreamAnalysis *analysis);
/* A remark such as "has a receptive field of 15 positions", or NULL if there is nothing to say. */
const char *receptive_field_text(Arena *arena, ReceptiveField field);

#endif
