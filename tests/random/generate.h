/* Seeded random programs in the tensor IR.
 *
 * They are well typed and well conditioned: values stay near 1, recurrences forget their errors,
 * and a discontinuous operation only sees values that float32 holds exactly. So any correct way of
 * running one agrees closely with the interpreter.
 *
 * A cast between floats is discontinuous too. So an f64 never depends on an f32's rounding errors,
 * and a half has none. */
#ifndef SLUICE_TESTS_RANDOM_GENERATE_H
#define SLUICE_TESTS_RANDOM_GENERATE_H

#include "ir/tensor/tensor.h"

typedef struct ProgramOptions {
    uint64_t seed;
    bool streams;        /* only what has a streaming form along T */
    const char *avoided; /* NULL, or a list with commas of the steps to leave out */
    bool has_matrix;     /* it is one loop with a matrix state, which is large enough for chunks */
    bool has_all_types;  /* rather than f32, i32, i64 and bool alone */
} ProgramOptions;

/* The entry is `forward`, over the dimensions B and T. */
typedef struct RandomProgram {
    ProgramOptions options;
    Module *module;
    const Size *batch, *time;
    Element real;              /* the floats that it starts from: f32 or f64 */
    int most_batch, most_time; /* up to these, it is quick to interpret */
} RandomProgram;

RandomProgram program_generate(Arena *arena, ProgramOptions options);

/* The C functions that programs call, for the interpreter. */
bool program_call_external(void *context, const External *external, const Scalar *arguments,
                           Scalar *result);

#endif
