/* Imports an ONNX model for the weights and the inputs that it is about to be given. */
#ifndef SLUICE_COMPILER_ONNX_INPUTS_H
#define SLUICE_COMPILER_ONNX_INPUTS_H

#include "compiler/options.h"
#include "frontend/onnx/import.h"

/* Appends each NAME=VALUE. `usage` starts the message for a text of another form. */
bool split_defines(Strings texts, const char *usage, Defines *defines, Error *error);

/* `inputs` lists the files of -i. One whose value becomes a constant leaves the list. */
bool import_for_inputs(const CompileOptions *options, Strings *inputs, OnnxOptions *onnx,
                       OnnxImport *import, Error *error);

#endif
