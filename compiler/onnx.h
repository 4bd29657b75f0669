/* An ONNX model, as the text and the weights that every subcommand takes. */
#ifndef SLUICE_COMPILER_ONNX_H
#define SLUICE_COMPILER_ONNX_H

#include "compiler/options.h"

/* Replaces an ONNX model by its text, gives the options its weights, and takes out the defines that
 * the text now includes. With `fixes_dimensions`, the text includes the options' dimensions too.
 *
 * `inputs` lists the files that the model is about to run on, if any. A model that can't be
 * compiled for all inputs is compiled for those, and an input that becomes a constant leaves the
 * list. */
bool translate_if_onnx(CompileOptions *options, bool fixes_dimensions, Strings *inputs,
                       Error *error);

#endif
