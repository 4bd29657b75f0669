/* The gates that matter here are small tensors, known from the weights alone, that scale or select
 * whole slices of a larger one. A weight that merely holds zeros is not a gate. */
#include "passes/sparsity/closed_gates.h"

#include "ir/interpret/interpret.h"
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

#include <string.h>

/* Fewer closed positions than one in `LEAST_SHARE` wouldn't repay the gathers and ragged vectors.
 * That is a tuned break-even point, while LARGEST_GATE only limits compile time. */
enum { LARGEST_GATE = 1 << 16, LEAST_SHARE = 16 };
/* A compiled `prepare` rounds differently from the interpreter. */
static const double ROUNDING = 1e-6, DOUBLE_ROUNDING = 2e-15;

typedef struct Candidate {
    int function;
    Value *value;
    bool reads_parameters;
} Candidate;

typedef struct Search {
    Module *module;
    bool knows_weights;
    int function;
    WeightValues weights;
    Map seen;
    Map parameters; /* the parameters that the candidates read */
    VECTOR(Candidate) candidates;
} Search;

/* Whether the value is cheap to evaluate. Adds the parameters that it reads to `parameters`. */
static bool is_small(Search *search, const Value *value, Map *visited, Values *parameters) {
    Arena *arena = search->module->arena;
    if (set_has(visited, value)) return true;
    set_add(arena, visited, value);
    if (size_value(shape_count(&search->module->sizes, &value->type.shape)) > LARGEST_GATE)
        return false;
    if (value->op->kind == OP_PARAMETER) PUSH(arena, *parameters, op_result(value->op));
    EACH (i, value->op->operands)
        if (!is_small(search, op_operand(value->op, i), visited, parameters)) return false;
    return !op_is_control(value->op);
}

static void consider(Search *search, Value *value) {
    Arena *arena = search->module->arena;
    Scalar scalar;
    if (!is_fixed(&search->weights, value) || value_is_splat(value, &scalar) ||
        set_has(&search->seen, value))
        return;
    set_add(arena, &search->seen, value);
    Values parameters = {0};
    if (!is_small(search, value, &(Map){0}, &parameters) ||
        (parameters.count && !search->knows_weights))
        return;
    EACH (i, parameters)
        set_add(arena, &search->parameters, parameters.items[i]->op->attributes.parameter);
    PUSH(arena, search->candidates, (Candidate){search->function, value, parameters.count > 0});
}

static void search_op(Search *search, const Op *op) {
    bool is_elementwise = op->kind == OP_ELEMENTWISE;
    EACH (i, op->operands) {
        Value *operand = op_operand(op, i);
        bool gates = is_elementwise && (op->attributes.scalar == SCALAR_MULTIPLY ||
                                        (op->attributes.scalar == SCALAR_SELECT && !i));
        if (gates && value_defined_by(operand, OP_BROADCAST))
            consider(search, op_operand(operand->op, 0));
        /* A single row has no axis to repeat its gate along. */
        if (gates && value_defined_by(operand, OP_ELEMENTWISE) &&
            !is_fixed(&search->weights, op_result(op)))
            consider(search, operand);
        if (op->kind == OP_CONTRACT && value_rank(operand) == 1) consider(search, operand);
    }
}

static void search_block(Search *search, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        search_op(search, op);
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            search_block(search, op->regions[region]);
    }
}

/* Evaluates the candidate gates, in arrays that the caller frees. Returns NULL if the weights can't
 * be read, which is reported later. */
static Array *evaluate_candidates(const Search *search, const PassOptions *options) {
    Module *module = search->module;
    Builder builder = {.module = module};
    Rewriter rewriter = {.builder = &builder};
    Values values = {0};
    block_begin(&builder);
    EACH (i, search->candidates)
        PUSH(module->arena, values, rewrite_early(&rewriter, search->candidates.items[i].value));
    Function function = {"gates", ROLE_PREPARE, .body = block_end(&builder, values)};
    Array *parameters = NEW_ARRAY(module->arena, Array, module->parameters.count + 1),
          *results = NEW_ARRAY(module->arena, Array, values.count);
    Error ignored = {.arena = module->arena};
    bool ok =
        (!search->parameters.count || options->read_weights(options->weights_context, module,
                                                            &search->parameters, parameters)) &&
        interpret(module, &function, &(Bindings){0}, parameters, NULL, results,
                  &(InterpretOptions){.rounds = true}, &ignored);
    arrays_free(parameters, module->parameters.count);
    return ok ? results : NULL;
}

static Slices zero_slices(Arena *arena, const Array *gate) {
    Slices slices = {.is_everything = array_count(gate) > 0};
    for (int64_t i = 0; i < array_count(gate); i++)
        slices.is_everything &= scalar_to_double(gate->element, gate->data[i]) == 0;
    int64_t stride = array_count(gate);
    for (int axis = 0; stride && axis < gate->rank && !slices.is_everything; axis++) {
        int64_t length = gate->shape[axis];
        bool *flags = memset(NEW_ARRAY(arena, bool, length), true, (size_t)length);
        stride /= length;
        for (int64_t i = 0; i < array_count(gate); i++)
            flags[i / stride % length] &= scalar_to_double(gate->element, gate->data[i]) == 0;
        if (count_flags(flags, length) * LEAST_SHARE >= length) slices.along[axis] = flags;
    }
    return slices;
}

static Value *build_check(Rewriter *rewriter, Value *old, const Array *known) {
    Builder *builder = rewriter->builder;
    builder->span = old->op->span;
    bool is_double = old->type.element == ELEMENT_F64;
    Value *gate =
        build_convert(builder, rewrite_early(rewriter, old), is_double ? ELEMENT_F64 : ELEMENT_F32);
    Value *was_open =
        build_convert(builder, build_constant(builder, old->type, known->data), ELEMENT_BOOL);
    Value *is_closed =
        build_binary(builder, SCALAR_LESS_EQUAL, build_unary(builder, SCALAR_ABS, gate),
                     build_number(builder, gate, is_double ? DOUBLE_ROUNDING : ROUNDING));
    Value *fits =
        build_reduce(builder, SCALAR_AND, build_binary(builder, SCALAR_OR, was_open, is_closed),
                     axes_range(0, value_rank(gate)));
    return build_ensure(builder, fits, fits,
                        "these weights open a gate that was closed when the model was compiled; "
                        "compile it with them, or with --disable prune");
}

ClosedGates closed_gates_find(Module *module, const PassOptions *options) {
    Arena *arena = module->arena;
    ClosedGates gates = {NEW_ARRAY(arena, Map, module->functions.count + 1), NULL};
    Search search = {module, .knows_weights = options->read_weights != NULL};
    for (; search.function < module->functions.count; search.function++) {
        const Block *body = module->functions.items[search.function]->body;
        search.weights = weight_values_find(arena, body);
        search_block(&search, body);
    }
    Array *known = search.candidates.count ? evaluate_candidates(&search, options) : NULL;
    if (!known) return gates;
    Builder builder = {.module = module};
    Rewriter rewriter = {.builder = &builder};
    Values checks = {0};
    block_begin(&builder);
    EACH (i, search.candidates) {
        const Candidate *candidate = &search.candidates.items[i];
        Slices slices = zero_slices(arena, &known[i]);
        if (slices_are_empty(&slices)) continue;
        map_set_pointer(arena, &gates.by_function[candidate->function], candidate->value,
                        arena_copy(arena, &slices, sizeof slices));
        if (candidate->reads_parameters)
            PUSH(arena, checks, build_check(&rewriter, candidate->value, &known[i]));
    }
    arrays_free(known, search.candidates.count);
    if (checks.count) gates.check = block_end(&builder, checks);
    return gates;
}
