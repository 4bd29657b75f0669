#include "passes/quantize/layers.h"

#include "ir/tensor/uses.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static void find_names(Arena *arena, const WeightValues *weights, const Value *value, Map *seen,
                       Names *names) {
    if (!value || !is_weight(weights, value) || set_has(seen, value)) return;
    set_add(arena, seen, value);
    const Op *op = value->op;
    if (!op) {
        find_names(arena, weights, sequence_of(weights, value), seen, names);
    } else if (op->kind == OP_PARAMETER) {
        PUSH(arena, *names, op->attributes.parameter->name);
    } else {
        Values inputs = op_inputs(arena, op);
        EACH (i, inputs)
            find_names(arena, weights, inputs.items[i], seen, names);
    }
}

bool find_layer(Arena *arena, const WeightValues *weights, const Op *op, Layer *layer) {
    if ((op->kind != OP_CONTRACT && op->kind != OP_GATHER) ||
        op_result(op)->type.element != ELEMENT_F32)
        return false;
    *layer = (Layer){op, .side = is_weight(weights, op_operand(op, 1))};
    if (is_fixed(weights, op_operand(op, !layer->side))) return false;
    find_names(arena, weights, op_operand(op, layer->side), &(Map){0}, &layer->names);
    return layer->names.count > 0;
}

bool computes_in_integers(const PassOptions *options) {
    return options->quantization.mode == QUANTIZE_W8A8 && options->quantization.ranges.count &&
           platform_lead(&options->platform)->is_microcontroller;
}

bool is_exempt(const Quantization *quantization, const Layer *layer) {
    EACH (i, quantization->exempt)
        EACH (j, layer->names)
            if (!fnmatch(quantization->exempt.items[i], layer->names.items[j], 0)) return true;
    return false;
}

const char *layer_title(Arena *arena, const Layer *layer) {
    Text text = {.arena = arena};
    EACH (i, layer->names)
        text_format(&text, "%s`%s`", i ? ", " : "", layer->names.items[i]);
    return text_string(&text);
}

bool find_range(const Quantization *quantization, const Layer *layer, ValueRange *range) {
    *range = (ValueRange){INFINITY, -INFINITY};
    EACH (i, layer->names) {
        const char *name = layer->names.items[i];
        const ValueRange *own = map_get(&quantization->ranges, name, strlen(name));
        if (own)
            *range = (ValueRange){fmin(range->least, own->least), fmax(range->most, own->most)};
    }
    return range->least <= range->most;
}
