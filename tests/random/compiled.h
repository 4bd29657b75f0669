/* Compares a compiled program with the interpreter: whole and streamed, with poisoned scratch
 * memory, and bit for bit the same on one thread and on three.
 *
 * Compiling is slow, so the seeds take turns among the targets that this machine runs.
 * SLUICE_TARGET names one for all of them, or is `all`. */
#ifndef SLUICE_TESTS_RANDOM_COMPILED_H
#define SLUICE_TESTS_RANDOM_COMPILED_H

#include "tests/random/trial.h"

/* Their context is the name of a GPU, or NULL for the CPU. */
Property compiled_agrees, compiled_gradient_agrees;

#endif
