/* Computed initial values as IR text. The logarithms of uniform draws, scaled by column, are:
 *
 *     computed(f32 uniform(1.0, 16.0), f32 log(0), f32 table[1](0.5, 2.0), f32 multiply(1, 2)) */
#ifndef SLUICE_IR_TENSOR_RECIPE_TEXT_H
#define SLUICE_IR_TENSOR_RECIPE_TEXT_H

#include "ir/tensor/lexer.h"
#include "ir/tensor/tensor.h"

/* Both handle the list in brackets. The parser checks the steps against the parameter's type. */
void recipe_print(Text *out, const Recipe *recipe);
Recipe recipe_parse(IrLexer *lexer, const Type *type);

#endif
