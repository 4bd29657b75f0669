/* quantize: with --quantize, rounds weights to 8 or 4 bits. This is the one pass that changes
 * results.
 *
 *     y = x @ W          ->          scale = max(abs(W), along the sum) / 127
 *                                    y = (x @ f32(i8(round(W / scale)))) * scale
 *
 * That is `int8`, whose products widen their bytes in registers. `w8a8` and `w4a8` round x too, and
 * multiply integers. All the work on W moves into `prepare`.
 *
 * integer-layers is the same pass for a microcontroller under --calibrate. It takes every layer,
 * however narrow, and runs before `stream`, so that the histories are bytes.
 *
 *     layers.c     finds the products and tables that read weights
 *     levels.c     rounds weights, and chooses their scales
 *     blocks.c     a product whose activations are scaled as they come
 *     calibrated.c a product whose activations have a fixed scale
 *     factors.c    arranges the operands of any product or convolution
 *     views.c      finds integers and their scales beneath views
 *     words.c      packs integers for the dot instructions */
#include "ir/target/cost.h"
#include "passes/passes.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/levels.h"
#include "passes/quantize/products.h"

/* Smaller weights stay in the cache anyway, so only storing them as bytes gains nothing. Both
 * limits are tuned break-even points. */
enum { FEWEST_STORED_ELEMENTS = 1 << 14, SHORTEST_STORED_SUM = 16 };

/* With fewer, scaling a block takes as long as the floats' products would. */
enum { FEWEST_BLOCK_CHANNELS = 16 };

/* A longer sum of bytes could overflow. */
enum { MOST_TERMS = INT32_MAX / (UINT8_MAX * INT8_MAX) };

typedef struct Quantizing {
    const Function *function;
    const PassOptions *options;
    WeightValues weights;
    Names tables;  /* the parameters whose rows are looked up */
    bool is_early; /* this is integer-layers */
} Quantizing;

static void find_tables(Arena *arena, const WeightValues *weights, const Block *block,
                        Names *tables) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        Layer layer;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_tables(arena, weights, op->regions[region], tables);
        if (op->kind == OP_GATHER && find_layer(arena, weights, op, &layer))
            PUSH(arena, *tables, layer.names.items[0]);
    }
}

static bool is_worth_storing(const Value *weight, const Shape *summed) {
    return typical_elements(&weight->type.shape) >= FEWEST_STORED_ELEMENTS &&
           typical_elements(summed) >= SHORTEST_STORED_SUM;
}

/* What a layer became, or with no `value`, why it stays as it is. */
typedef struct Outcome {
    Value *value;
    const char *text;
} Outcome;

static Outcome store_as_bytes(Builder *builder, const Layer *layer, Values operands) {
    const Op *op = layer->op;
    Shape terms = summed_shape(op), shape = op_result(op)->type.shape;
    if (!is_worth_storing(operands.items[layer->side], &terms))
        return (Outcome){NULL, "it is so small that it stays in the cache"};
    Axes kept, labels = kept_labels(*operand_labels(op, layer->side), &op->attributes.axes),
               summed = unlabelled_axes(&labels, &kept);
    Levels rounded = round_to_bytes(builder, operands.items[layer->side], summed);
    operands.items[layer->side] = build_convert(builder, rounded.levels, ELEMENT_F32);
    Value *scales =
        broadcast_by_labels(builder, (Labelled){rounded.scales, kept}, shape, &op->attributes.axes);
    return (Outcome){
        build_binary(builder, SCALAR_MULTIPLY, build_like(builder, op, operands, shape), scales),
        "8-bit weights, with a scale for each output"};
}

static Outcome store_table_as_bytes(Builder *builder, const Op *gather, Values operands) {
    Value *table = operands.items[0], *indices = operands.items[1];
    int axis = gather->attributes.axis, paired = gather->attributes.count,
        last = value_rank(table) - 1;
    if (axis == last || !is_worth_storing(table, &(Shape){1, {value_extent(table, last)}}))
        return (Outcome){NULL, "it is a small table, or one of short rows"};
    Levels rounded = round_to_bytes(builder, table, axes_range(last, 1));
    Value *rows = build_convert(
        builder, build_gather(builder, rounded.levels, indices, axis, paired), ELEMENT_F32);
    Value *scales = build_gather(builder, rounded.scales, indices, axis, paired);
    scales = build_repeat(builder, scales, value_rank(scales), value_extent(table, last));
    return (Outcome){build_binary(builder, SCALAR_MULTIPLY, rows, scales),
                     "a table of 8 bits, with a scale for each row"};
}

static Outcome multiply_integers(Builder *builder, const Quantizing *quantizing, const Layer *layer,
                                 Values operands) {
    const PassOptions *options = quantizing->options;
    Factors factors;
    const char *obstacle = arrange_factors(builder, layer->op, operands, layer->side, &factors);
    if (obstacle) return (Outcome){NULL, obstacle};
    Value *kept = build_given_product(builder, factors, &options->platform);
    if (kept)
        return (Outcome){
            kept, "its weights' own levels by 8-bit activations, scaled in blocks as they come"};
    if (options->quantization.mode == QUANTIZE_GIVEN)
        return (Outcome){NULL, "its weights aren't given as integers in blocks"};
    /* The errors of a head that is tied to the embeddings go straight into the scores. */
    bool has_nibbles = options->quantization.mode == QUANTIZE_W4A8 &&
                       !strings_contain(quantizing->tables, layer->names.items[0]);
    ValueRange range;
    Shape summed = summed_shape(layer->op);
    bool is_calibrated = find_range(&options->quantization, layer, &range);
    Arena *arena = builder->module->arena;
    const char *text =
        string_format(arena, "%d-bit weights by 8-bit activations, %s", has_nibbles ? 4 : 8,
                      is_calibrated ? string_format(arena, "calibrated from %.3g to %.3g",
                                                    range.least, range.most)
                                    : "scaled in blocks as they come");
    if (is_calibrated && !has_nibbles && typical_elements(&summed) <= MOST_TERMS)
        return (Outcome){build_calibrated_product(builder, factors, range, &options->platform),
                         text};
    if (channel_count(&factors) < FEWEST_BLOCK_CHANNELS)
        return (Outcome){NULL, "its input channels are too few to share a scale"};
    return (Outcome){build_block_product(builder, factors, has_nibbles,
                                         is_calibrated ? &range : NULL, &options->platform),
                     text};
}

static Outcome multiply_plain_integers(Builder *builder, const Quantization *quantization,
                                       const Layer *layer, Values operands) {
    ValueRange range;
    Shape summed = summed_shape(layer->op);
    if (layer->op->kind != OP_CONTRACT || layer->op->attributes.skips_zeros || !summed.rank ||
        !shape_is_static(&summed) || typical_elements(&summed) > MOST_TERMS ||
        !find_range(quantization, layer, &range))
        return (Outcome){0};
    return (Outcome){
        build_plain_calibrated_product(builder, layer->op, operands, layer->side, range),
        string_format(builder->module->arena,
                      "8-bit weights by 8-bit activations, calibrated from %.3g to %.3g",
                      range.least, range.most)};
}

static Outcome quantize_layer(Rewriter *rewriter, const Layer *layer) {
    const Quantizing *quantizing = rewriter->context;
    const Quantization *quantization = &quantizing->options->quantization;
    Values operands = rewritten_all(rewriter, layer->op->operands);
    if (is_exempt(quantization, layer)) return (Outcome){NULL, "--keep-float names it"};
    if (quantizing->is_early)
        return multiply_plain_integers(rewriter->builder, quantization, layer, operands);
    if (layer->op->kind == OP_GATHER && quantization->mode < QUANTIZE_W8A8)
        return (Outcome){NULL, "only w8a8 and w4a8 round tables"};
    if (quantization->mode == QUANTIZE_INT8)
        return store_as_bytes(rewriter->builder, layer, operands);
    return layer->op->kind == OP_GATHER
               ? store_table_as_bytes(rewriter->builder, layer->op, operands)
               : multiply_integers(rewriter->builder, quantizing, layer, operands);
}

static Value *reduced(Builder *builder, ScalarOp combiner, Value *value) {
    return build_reduce(builder, combiner, value, axes_range(0, value_rank(value)));
}

static void build_print(Builder *builder, const char *text, Value *first, Value *second) {
    build_op(builder, &(Op){OP_PRINT, {.text = text}, .operands = VALUES(first, second)},
             &(Type){.element = ELEMENT_BOOL}, 1);
}

static void print_range(Rewriter *rewriter, const Layer *layer) {
    Builder *builder = rewriter->builder;
    Value *input = rewritten(rewriter, op_operand(layer->op, !layer->side));
    for (int i = 0; layer->op->kind == OP_CONTRACT && i < layer->names.count; i++)
        build_print(builder, layer->names.items[i], reduced(builder, SCALAR_MIN, input),
                    reduced(builder, SCALAR_MAX, input));
}

static void print_error(Rewriter *rewriter, const Layer *layer, Value *rounded) {
    Builder *builder = rewriter->builder;
    Value *exact = build_like(builder, layer->op, rewritten_all(rewriter, layer->op->operands),
                              rounded->type.shape);
    Value *error = build_binary(builder, SCALAR_SUBTRACT, rounded, exact);
    build_print(builder, layer_title(builder->module->arena, layer),
                reduced(builder, SCALAR_ADD, build_binary(builder, SCALAR_MULTIPLY, error, error)),
                reduced(builder, SCALAR_ADD, build_binary(builder, SCALAR_MULTIPLY, exact, exact)));
}

static bool quantize_op(Rewriter *rewriter, const Op *op) {
    const Quantizing *quantizing = rewriter->context;
    Module *module = rewriter->builder->module;
    Survey survey = quantizing->options->quantization.survey;
    Layer layer;
    if (!find_layer(module->arena, &quantizing->weights, op, &layer)) return false;
    if (survey == SURVEY_RANGES) {
        print_range(rewriter, &layer);
        return false;
    }
    Outcome outcome = quantize_layer(rewriter, &layer);
    if (quantizing->is_early && !outcome.value) return false;
    module_remark(module, "quantize", quantizing->function, op->span, "%s: %s%s",
                  layer_title(module->arena, &layer), outcome.value ? "" : "not quantised, since ",
                  outcome.text);
    if (!outcome.value) return false;
    if (survey == SURVEY_ERRORS) print_error(rewriter, &layer, outcome.value);
    module->is_quantized = true;
    rewrite_set(rewriter, op_result(op), outcome.value);
    return true;
}

void quantize(Module *module, Function *function, const PassOptions *options) {
    if (!options->quantization.mode) return;
    Quantizing quantizing = {function, options,
                             .weights = weight_values_by_step(module->arena, function->body)};
    find_tables(module->arena, &quantizing.weights, function->body, &quantizing.tables);
    rewrite_function(module, function, quantize_op, &quantizing);
}

void quantize_for_integers(Module *module, Function *function, const PassOptions *options) {
    if (!computes_in_integers(options)) return;
    Quantizing quantizing = {
        function, options, weight_values_by_step(module->arena, function->body), .is_early = true};
    rewrite_function(module, function, quantize_op, &quantizing);
}
