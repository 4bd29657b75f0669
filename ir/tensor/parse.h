/* Reads the text that print.h writes. */
#ifndef SLUICE_IR_TENSOR_PARSE_H
#define SLUICE_IR_TENSOR_PARSE_H

#include "ir/tensor/tensor.h"

/* Whether the source is IR text, rather than a model. Comments may come before its mark. */
bool is_ir_text(const Source *source);

/* Returns the verified module exactly as written, with nothing folded or shared, or NULL after an
 * error. Its spans point into `source`, which must outlive it. */
Module *module_parse(Arena *arena, const Source *source, Error *error);

#endif
