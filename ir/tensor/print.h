/* The tensor IR as text, which parse.h reads back:
 *
 *   sluice-ir
 *   dim T
 *   parameter decay : f32[8] initial=uniform(0.0, 1.0)
 *
 *   function forward(x) -> (total) dimensions=[T] {
 *     take %x : f32[T, 8]
 *     %z = sigmoid %x : f32[T, 8]
 *     %0 = reduce %z by=add axes=[0] : f32[8]
 *     yield %0
 *   }
 *
 * Everything in a module is printed but its remarks, source paths and spans. Values are numbered
 * afresh in each function, so the text doesn't depend on how the module was built. */
#ifndef SLUICE_IR_TENSOR_PRINT_H
#define SLUICE_IR_TENSOR_PRINT_H

#include "ir/tensor/tensor.h"

/* The first line of the text. */
#define IR_TEXT_MARK "sluice-ir"

typedef struct PrintOptions {
    bool source_lines; /* end each operation with a comment that says where it came from */
} PrintOptions;

void module_print(Text *out, const Module *module);
void module_print_with(Text *out, const Module *module, PrintOptions options);
/* Prints one function, as module_print shows it. */
void function_print(Text *out, const Module *module, const Function *function);
/* Prints an operation's name and attributes on one line, without its operands, types and
 * regions. */
void op_print_summary(Text *out, const Op *op);

#endif
