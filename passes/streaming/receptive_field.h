/* How much of its input a stream's results depend on. */
#ifndef SLUICE_PASSES_STREAMING_RECEPTIVE_FIELD_H
#define SLUICE_PASSES_STREAMING_RECEPTIVE_FIELD_H

#include "passes/streaming/analysis.h"

/* Attention has none. */
ReceptiveField receptive_field_of(const StreamAnalysis *analysis);
/* As in "has a receptive field of 15 positions"; NULL if there is nothing
 * to say. */
const char *receptive_field_text(Arena *arena, ReceptiveField field);

#endif
