/* prepare: computes once whatever depends on the weights alone, or on nothing.
 *
 *     forward(x) { x * exp(A) }      ->      prepare() { A#1 = exp(A) }
 *                                            forward(x) { x * A#1 }
 *
 * Afterwards the entries read prepared parameters only, and share those that are equal. Views stay
 * in the entries, where they are free. */

#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"

/* This is a tuned break-even point: a smaller prepared weight is stored as f32. */
enum { FEWEST_NARROW_ELEMENTS = 4096 };

typedef struct Preparing {
    bool keeps_precision;
    Rewriter into_prepare;
    WeightValues weights;
    Map parameters; /* the prepared parameter for each value of the prepare function */
    Map values;     /* the inverse of `parameters` */
} Preparing;

static const char *source_name(Arena *arena, const WeightValues *weights, const Value *value) {
    if (value->op->kind == OP_PARAMETER) return value->op->attributes.parameter->name;
    Values inputs = op_inputs(arena, value->op);
    EACH (i, inputs)
        if (is_weight(weights, inputs.items[i]))
            return source_name(arena, weights, inputs.items[i]);
    return "constant";
}

static void prepare_value(Rewriter *rewriter, Value *old) {
    Preparing *preparing = rewriter->context;
    Arena *arena = rewriter->builder->module->arena;
    Value *value = rewrite_early(&preparing->into_prepare, old);
    Parameter *parameter = map_get_pointer(&preparing->parameters, value);
    if (!parameter) {
        parameter = NEW(arena, Parameter);
        *parameter = (Parameter){source_name(arena, &preparing->weights, old), .type = value->type,
                                 .is_prepared = true, .span = old->op->span};
        const Size *count = shape_count(&rewriter->builder->module->sizes, &value->type.shape);
        if (preparing->keeps_precision && value->type.element == ELEMENT_F32 &&
            size_value(count) >= FEWEST_NARROW_ELEMENTS)
            parameter->precision = precision_of(&preparing->weights, value);
        map_set_pointer(arena, &preparing->parameters, value, parameter);
        map_set_pointer(arena, &preparing->values, parameter, value);
    }
    rewrite_set(rewriter, old, build_parameter(rewriter->builder, parameter));
}

static bool prepare_op(Rewriter *rewriter, const Op *op) {
    const Preparing *preparing = rewriter->context;
    if (!op->results.count || op_info(op->kind)->is_view ||
        !is_weight(&preparing->weights, op_result(op)))
        return false;
    EACH (i, op->results)
        prepare_value(rewriter, op->results.items[i]);
    return true;
}

/* Only the parameters that an entry still reads join the module. */
static void adopt_parameters(Module *module, Preparing *preparing, const Block *block,
                             Function *prepare, Values *results) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            adopt_parameters(module, preparing, op->regions[region], prepare, results);
        Value *value = map_get_pointer(&preparing->values, op->attributes.parameter);
        if (!value) continue;
        Parameter *parameter = map_get_pointer(&preparing->parameters, value);
        map_set_pointer(module->arena, &preparing->values, parameter, NULL);
        parameter->name = string_format(module->arena, "%s#%d", parameter->name, results->count);
        PUSH(module->arena, module->parameters, parameter);
        PUSH(module->arena, prepare->result_names, parameter->name);
        PUSH(module->arena, *results, value);
    }
}

/* Adds the checks of what passes assumed about the weights. Each is a result, so that it isn't
 * removed as dead code. */
static void adopt_assumptions(Builder *builder, Function *prepare, Values *results) {
    Module *module = builder->module;
    Values checks =
        rewrite_inline(&(Rewriter){.builder = builder}, module->assumptions, (Values){0});
    EACH (i, checks) {
        Parameter *parameter = NEW(module->arena, Parameter);
        *parameter = (Parameter){string_format(module->arena, "assumption#%d", results->count),
                                 .type = checks.items[i]->type, .is_prepared = true};
        PUSH(module->arena, module->parameters, parameter);
        PUSH(module->arena, prepare->result_names, parameter->name);
        PUSH(module->arena, *results, checks.items[i]);
    }
}

bool split_prepare(Module *module, const PassOptions *options, Error *error) {
    (void)error;
    if (module_find_function(module, NULL, ROLE_PREPARE)) return true;
    Builder builder = {.module = module};
    Preparing preparing = {!options->platform.has_blas && !options->platform.device,
                           .into_prepare = {.builder = &builder}};
    Function *prepare = NEW(module->arena, Function);
    *prepare = (Function){"prepare", .role = ROLE_PREPARE};
    Values results = {0};
    block_begin(&builder);
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        preparing.weights = weights_and_tables(module->arena, function->body, false);
        rewrite_function(module, function, prepare_op, &preparing);
        adopt_parameters(module, &preparing, function->body, prepare, &results);
    }
    if (module->assumptions) adopt_assumptions(&builder, prepare, &results);
    prepare->body = block_end(&builder, results);
    PUSH(module->arena, module->functions, prepare);
    return true;
}
