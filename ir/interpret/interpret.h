/* The reference interpreter runs tensor IR one operation at a time, in float64, and so defines its
 * meaning. */
#ifndef SLUICE_IR_INTERPRET_INTERPRET_H
#define SLUICE_IR_INTERPRET_INTERPRET_H

#include "ir/interpret/array.h"

/* Each run adds its work to these counts. Tests use them to prove that work is skipped or not
 * redone. */
typedef struct WorkCounts {
    int64_t multiply_adds;            /* in contractions */
    int64_t elements[OP_KIND_COUNT];  /* of the results of operations without regions */
    int64_t scalars[SCALAR_OP_COUNT]; /* elementwise evaluations */
    int64_t steps;                    /* of loops */
} WorkCounts;

/* Calls `external` on one element of each operand. Returns false if there is no such function. */
typedef bool ExternalCaller(void *context, const External *external, const Scalar *arguments,
                            Scalar *result);

/* Is given each print that runs, with an array for each of its operands. */
typedef void Shower(void *context, const Op *print, const Array *const *operands);

typedef struct InterpretOptions {
    ExternalCaller *call_external; /* without it, an external call is an error */
    void *context;
    WorkCounts *counts; /* may be NULL */
    /* Rounds each operation's result to float32, as compiled code does. */
    bool rounds;
    bool flushes; /* with `rounds`, a denormal result becomes zero, as on most targets */
    Shower *show; /* without it, a print does nothing */
    void *show_context;
} InterpretOptions;

/* `bindings` gives the function's dimensions, and its `position` if it has one. `parameters` goes
 * by position in the module's table; those that the function doesn't read may be zeroed. Inputs
 * are only read. The caller frees `results`, which are zeroed after an error. `options` may be
 * NULL. */
bool interpret(const Module *module, const Function *function, const Bindings *bindings,
               const Array *parameters, const Array *arguments, Array *results,
               const InterpretOptions *options, Error *error);

/* Runs the prepare function, if there is one, and puts its results in the prepared parameters'
 * places, whose earlier contents are freed. The caller frees them with the others. */
bool interpret_prepare(const Module *module, Array *parameters, const InterpretOptions *options,
                       Error *error);

#endif
