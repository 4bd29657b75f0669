#include "passes/weights/active_weights.h"

#include "passes/analysis/weights.h"

#include <math.h>

typedef struct WeightCounter {
    Module *module;
    const Bindings *bindings;
    WeightValues weights;

    Map shares; /* for each weight, the largest share that it has been counted with */
    double total;
} WeightCounter;

static double share_value(const WeightCounter *counter, Share share) {
    if (!share.open) return 1;
    SizeList variables = {0};
    EACH (i, *counter->bindings)
        PUSH(counter->module->arena, variables, counter->bindings->items[i].variable);
    size_collect_variables(share.open, &variables);
    size_collect_variables(share.all, &variables);
    if (variables.count > counter->bindings->count) return 1;
    return (double)size_evaluate(share.open, counter->bindings) /
           fmax((double)size_evaluate(share.all, counter->bindings), 1);
}

static bool reads_parameters(const WeightCounter *counter, const Value *value) {
    if (!value->op) return reads_parameters(counter, sequence_of(&counter->weights, value));
    EACH (i, value->op->operands)
        if (is_weight(&counter->weights, op_operand(value->op, i)) &&
            reads_parameters(counter, op_operand(value->op, i)))
            return true;
    return value->op->kind == OP_PARAMETER;
}

static void count_weight(WeightCounter *counter, const Value *value, double share) {
    while (!value->op || (op_info(value->op->kind)->is_view && value->op->kind != OP_SLICE))
        value = value->op ? op_operand(value->op, 0) : sequence_of(&counter->weights, value);
    double *counted = map_get_pointer(&counter->shares, value);
    if (!counted) {
        counted = NEW(counter->module->arena, double);
        map_set_pointer(counter->module->arena, &counter->shares, value, counted);
    }
    if (share <= *counted || !reads_parameters(counter, value)) return;
    double count = (double)size_value(shape_count(&counter->module->sizes, &value->type.shape));
    const Value *source = value;
    while (source->op && source->op->operands.count)
        source = op_operand(source->op, 0);
    if (!source->op)
        count *= (double)size_value(value_extent(sequence_of(&counter->weights, source), 0));
    counter->total += (share - *counted) * count;
    *counted = share;
}

static void count_block(WeightCounter *counter, const Block *block, double share) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (is_fixed(&counter->weights, op_result(op))) continue;
        EACH (j, op->operands) {
            bool is_sequence = op->kind == OP_RECUR && j >= op->attributes.count;
            if (!is_sequence && is_weight(&counter->weights, op_operand(op, j)))
                count_weight(counter, op_operand(op, j), share);
        }
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            count_block(counter, op->regions[region],
                        share * share_value(counter, op->attributes.share));
    }
}

double active_weights(Module *module, const Function *function, const Bindings *bindings) {
    WeightCounter counter = {module, bindings,
                             .weights = weight_values_by_step(module->arena, function->body)};
    count_block(&counter, function->body, 1);
    return counter.total;
}
