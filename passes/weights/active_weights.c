#include "passes/weights/active_weights.h"

#include "passes/analysis/weights.h"

#include <math.h>

typedef struct Census {
    Module *module;
    const Bindings *bindings;
    WeightValues weights;

    Map shares; /* by weight: the largest that it has been counted with */
    double total;
} Census;

static double share_value(const Census *census, Share share) {
    if (!share.open) return 1;
    SizeList variables = {0};
    EACH (i, *census->bindings)
        PUSH(census->module->arena, variables, census->bindings->items[i].variable);
    size_collect_variables(share.open, &variables);
    size_collect_variables(share.all, &variables);
    if (variables.count > census->bindings->count) return 1;
    return (double)size_evaluate(share.open, census->bindings) /
           fmax((double)size_evaluate(share.all, census->bindings), 1);
}

static bool reads_parameters(const Census *census, const Value *value) {
    if (!value->op) return reads_parameters(census, sequence_of(&census->weights, value));
    EACH (i, value->op->operands)
        if (is_weight(&census->weights, op_operand(value->op, i)) &&
            reads_parameters(census, op_operand(value->op, i)))
            return true;
    return value->op->kind == OP_PARAMETER;
}

static void count_weight(Census *census, const Value *value, double share) {
    while (!value->op || (op_info(value->op->kind)->is_view && value->op->kind != OP_SLICE))
        value = value->op ? op_operand(value->op, 0) : sequence_of(&census->weights, value);
    double *counted = map_get_pointer(&census->shares, value);
    if (!counted) {
        counted = NEW(census->module->arena, double);
        map_set_pointer(census->module->arena, &census->shares, value, counted);
    }
    if (share <= *counted || !reads_parameters(census, value)) return;
    double count = (double)size_value(shape_count(&census->module->sizes, &value->type.shape));
    const Value *source = value;
    while (source->op && source->op->operands.count)
        source = op_operand(source->op, 0);
    if (!source->op)
        count *= (double)size_value(value_extent(sequence_of(&census->weights, source), 0));
    census->total += (share - *counted) * count;
    *counted = share;
}

static void count_block(Census *census, const Block *block, double share) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (is_fixed(&census->weights, op_result(op))) continue;
        EACH (j, op->operands) {
            bool is_sequence = op->kind == OP_RECUR && j >= op->attributes.count;
            if (!is_sequence && is_weight(&census->weights, op_operand(op, j)))
                count_weight(census, op_operand(op, j), share);
        }
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            count_block(census, op->regions[region],
                        share * share_value(census, op->attributes.share));
    }
}

double active_weights(Module *module, const Function *function, const Bindings *bindings) {
    Census census = {module, bindings,
                     .weights = weight_values_by_step(module->arena, function->body)};
    count_block(&census, function->body, 1);
    return census.total;
}
