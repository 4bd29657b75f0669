/* Finds the operations that --quantize concerns, and what the user has said of their weights. */
#ifndef SLUICE_PASSES_QUANTIZE_LAYERS_H
#define SLUICE_PASSES_QUANTIZE_LAYERS_H

#include "passes/analysis/weights.h"
#include "passes/pipeline.h"

/* A product or a look-up that reads a weight of f32. */
typedef struct Layer {
    const Op *op;
    int side;    /* the operand that is the weight */
    Names names; /* of the parameters that it is computed from */
} Layer;

/* A table of constants, such as a filter bank, has no name, and makes no layer. */
bool find_layer(Arena *arena, const WeightValues *weights, const Op *op, Layer *layer);
const char *layer_title(Arena *arena, const Layer *layer);
/* Whether the model is calibrated for a microcontroller, and so keeps all that it can in integers.
 */
bool computes_in_integers(const PassOptions *options);
bool is_exempt(const Quantization *quantization, const Layer *layer);
/* Returns false unless calibration has found the range of the layer's input. */
bool find_range(const Quantization *quantization, const Layer *layer, ValueRange *range);

#endif
