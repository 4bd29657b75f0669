/* Runs an entry on one piece of its sequences at a time, over an explicit state. The stream pass
 * makes functions of the phases, and the chunk-time pass a loop. */
#ifndef SLUICE_PASSES_STREAMING_PIECEWISE_H
#define SLUICE_PASSES_STREAMING_PIECEWISE_H

#include "ir/tensor/rewrite.h"
#include "passes/streaming/analysis.h"
#include "passes/streaming/cache.h"

/* The state that passes from piece to piece. It holds histories (the last positions of sequences
 * that readers still need), summaries so far (a loop's carry, or a running sum and its rounding
 * error), and last the caches. */
typedef struct StateLayout {
    const StreamAnalysis *analysis;
    Values owners;
    Map slots; /* each owner's first slot in the state, except for caches */
    VECTOR(Cache) caches;
    int first_cache_slot;
} StateLayout;

/* Keys and values are cached as `element`. */
StateLayout state_layout_find(const StreamAnalysis *analysis, Element element);

/* One run over the entry's operations, for a reset, a push or a flush. */
typedef struct Phase {
    const StateLayout *layout;
    /* At first it maps the fixed values and the arguments' pieces. The phase adds the pieces of the
     * other sequences. */
    Rewriter *rewriter;
    Role role;            /* reset: what precedes the input; push; flush: what follows it */
    const Size *position; /* the input's positions before this phase */
    const Size *pushed;   /* the input's positions in this phase */
    Values state;         /* replaced as the phase runs */
    const Size *capacity; /* of the caches, in positions of the input */
    Values before;        /* the state as the phase found it */
    Map windows;          /* each sequence's history and piece, joined */
} Phase;

/* Builds the phase's operations. The reset starts without a state, and makes one. */
void phase_run(Phase *phase);
/* How many positions a sequence of this timing and length gains in this phase. */
const Size *phase_gain(const Phase *phase, Timing timing, const Value *sequence);
/* The piece of a result, at the timing that all the results share. */
Value *phase_result(Phase *phase, Value *result);

/* Rewrites what is known before the first position. */
void rewrite_fixed_values(Rewriter *rewriter, const StreamAnalysis *analysis);
/* Rewrites the summaries, from the state after `length` positions. */
void rewrite_summaries(Rewriter *rewriter, const StateLayout *layout, Values state,
                       const Size *length);

#endif
