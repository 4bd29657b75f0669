/* Turns the options that concern --quantize into what the passes need, and surveys a model's layers
 * on the interpreter. */
#ifndef SLUICE_COMPILER_QUANTIZATION_H
#define SLUICE_COMPILER_QUANTIZATION_H

#include "compiler/options.h"
#include "passes/pipeline.h"

/* Fills in all but the ranges. */
bool choose_quantization(const CompileOptions *options, Quantization *quantization, Error *error);
/* Checks the patterns against the module, and finds the ranges if there are files to calibrate on.
 */
bool prepare_quantization(const Module *module, const CompileOptions *options,
                          Quantization *quantization, Error *error);
/* What to tell a user whose --quantize left the optimised module as it was; or NULL. */
const char *quantization_note(const Module *module, const CompileOptions *options);

/* The error that rounding adds to one layer's result, given the same input. */
typedef struct LayerError {
    const char *title;
    double squared_error, squared_result;
} LayerError;
typedef VECTOR(LayerError) LayerErrors;

/* Runs the job on the entry of its name, and lists the quantised layers in the order that they ran.
 */
bool measure_layer_errors(const CompileOptions *options, const WeightSources *weights, Job job,
                          LayerErrors *layers, Error *error);

#endif
