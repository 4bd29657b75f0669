/* An ONNX model, as the text and the weights that every subcommand takes. */
#ifndef SLUICE_DRIVER_ONNX_H
#define SLUICE_DRIVER_ONNX_H

#include "driver/options.h"

/* By its name, or for a pipe by its first bytes. */
bool is_onnx(const Source *model);
/* Replaces such a model by its text, gives the options its weights, and takes out the -D and --dim
 * that the text now includes. */
bool translate_if_onnx(const Command *command, Options *options, Error *error);

#endif
