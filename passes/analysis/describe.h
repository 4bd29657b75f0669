/* Names operations for remarks, in the words of a model's author rather than those of the IR. */
#ifndef SLUICE_PASSES_ANALYSIS_DESCRIBE_H
#define SLUICE_PASSES_ANALYSIS_DESCRIBE_H

#include "ir/tensor/tensor.h"

/* A noun phrase, such as "a matrix product", "a comparison" or "tanh". */
const char *describe_op(const Op *op);
/* The same phrase with the operation's place in the user's code, as in "a sort at model.slc:7". */
const char *describe_op_and_place(Arena *arena, const Op *op);
/* A loop's carry, as "`h`", or "the carry" if the user hasn't named it. */
const char *describe_carry(Arena *arena, const Value *carry);
/* An operation's text, as in " in `tanh(h)` (line 7)", or nothing if `op` is NULL or isn't the
 * user's. */
const char *quote_operation(Arena *arena, const Op *op);

#endif
