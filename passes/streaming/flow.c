#include "passes/streaming/flow_analysis.h"

#include "support/integer.h"

/* No state keeps more positions of one value; a longer look back is no bounded stream. */
enum { LONGEST_HISTORY = 1 << 22 };

Flow *flow_of(const Flows *flows, const Value *value) {
    return map_get_pointer(&flows->flows, value);
}

void set_flow(Flows *flows, const Value *value, Flow flow) {
    Arena *arena = flows->module->arena;
    map_set_pointer(arena, &flows->flows, value, arena_copy(arena, &flow, sizeof flow));
}

bool refuse_stream(const Analysis *analysis, const char *reason) {
    return fail(analysis->error, analysis->span, "`%s` can't stream along %s: %s",
                analysis->flows->function->name, size_string(analysis->flows->dimension), reason);
}

static bool mentions(const Flows *flows, const Size *size) {
    return size && size_mentions(size, flows->dimension);
}

Value *first_sequence(const Flows *flows, const Op *op) {
    EACH (i, op->operands)
        if (flow_of(flows, op_operand(op, i))->kind == FLOW_SEQUENCE) return op_operand(op, i);
    return NULL;
}

bool works_by_position(const Flows *flows, const Op *op) {
    return op_is_control(op) && !mentions(flows, op->attributes.length);
}

bool flow_of_type(const Analysis *analysis, const Type *type, Flow *flow) {
    *flow = (Flow){.kind = FLOW_FIXED};
    for (int axis = 0; axis < type->shape.rank; axis++) {
        const Size *extent = type->shape.extents[axis];
        if (!mentions(analysis->flows, extent)) continue;
        if (flow->kind == FLOW_SEQUENCE)
            return refuse_stream(analysis, "this has two axes along the dimension");
        *flow = (Flow){FLOW_SEQUENCE, .axis = axis};
        if (!pace_of_length(extent, analysis->flows->dimension, &flow->complete))
            return refuse_stream(analysis,
                                 string_format(analysis->error->arena,
                                               "a length of %s doesn't grow at a steady rate",
                                               size_string(extent)));
        flow->pace = flow->complete;
    }
    return true;
}

static const Size *count_behind(Sizes *sizes, Shape shape, int axis) {
    for (; axis >= 0; axis--)
        shape = shape_remove(shape, 0);
    return shape_count(sizes, &shape);
}

/* A reshape that merges the axis with later ones, or splits them off. Its step is 0 for any other.
 */
static Reading reading_of_reshape(const Flows *flows, const Value *from, const Value *to) {
    Sizes *sizes = &flows->module->sizes;
    int axis = 0;
    while (!mentions(flows, value_extent(to, axis)))
        axis++;
    int from_axis = flow_of(flows, from)->axis;
    const Size *before = count_behind(sizes, from->type.shape, from_axis);
    const Size *after = count_behind(sizes, to->type.shape, axis);
    Shape ahead_before = from->type.shape, ahead_after = to->type.shape;
    ahead_before.rank = from_axis;
    ahead_after.rank = axis;
    if (shape_count(sizes, &ahead_before) != shape_count(sizes, &ahead_after)) return (Reading){0};
    if (before == after) return (Reading){0, 1, 1, 0};
    const Size *step = size_divide_exactly(after, before),
               *spread = size_divide_exactly(before, after);
    if (step && size_is_constant(step))
        return (Reading){0, size_value(step), 1, size_value(step) - 1};
    if (spread && size_is_constant(spread) && size_value(spread) > 0)
        return (Reading){0, 1, size_value(spread), 0};
    return (Reading){0};
}

Reading reading_of(const Flows *flows, const Op *op) {
    const Value *operand = first_sequence(flows, op);
    const Attributes *attributes = &op->attributes;
    bool is_along = operand && attributes->axis == flow_of(flows, operand)->axis;
    if (op->kind == OP_RESHAPE && operand) return reading_of_reshape(flows, operand, op_result(op));
    if (op->kind == OP_SLICE && is_along)
        return (Reading){size_value(attributes->start), attributes->step, 1, 0};
    if (op->kind == OP_WINDOW && is_along) {
        int64_t width = size_value(value_extent(op_result(op), attributes->axis + 1));
        return (Reading){0, attributes->step, 1, larger(width - 1, 0) * attributes->dilation};
    }
    return (Reading){0, 1, 1, 0};
}

Pace pace_of_op(const Flows *flows, const Op *op) {
    const Flow *last = flow_of(flows, LAST(op->results));
    if (last && last->kind == FLOW_SEQUENCE) return last->pace;
    Pace pace = flow_of(flows, first_sequence(flows, op))->pace;
    EACH (i, op->operands) {
        const Flow *flow = flow_of(flows, op_operand(op, i));
        if (flow->kind == FLOW_SEQUENCE) pace = pace_of_slower(pace, flow->pace);
    }
    return pace;
}

bool keep_history(const Analysis *analysis, Flow *flow, int64_t positions) {
    if (flow->is_running_weight && positions)
        return refuse_stream(analysis, "these values arrive later than their scores");
    flow->history = larger(flow->history, positions);
    return flow->history <= LONGEST_HISTORY ||
           refuse_stream(analysis, "this looks back too far to be buffered");
}

static bool keep_operand_histories(const Analysis *analysis, const Op *op, Reading reading) {
    Pace pace = pace_of_op(analysis->flows, op);
    EACH (i, op->operands) {
        Flow *flow = flow_of(analysis->flows, op_operand(op, i));
        if (flow->kind == FLOW_SEQUENCE &&
            !keep_history(analysis, flow,
                          pace_lead(flow->pace, pace, reading.step, reading.spread, reading.start)))
            return false;
    }
    return true;
}

static bool block_mentions(const Flows *flows, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (mentions(flows, op->attributes.start) || mentions(flows, op->attributes.length))
            return true;
        EACH (j, op->results)
            if (shape_mentions(&op->results.items[j]->type.shape, flows->dimension)) return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (block_mentions(flows, op->regions[region])) return true;
    }
    return false;
}

static bool analyse_op(const Analysis *analysis, const Op *op);

/* Whether position i of the value can only have come from position i of the sequences before it. */
static bool stays_in_place(const Flows *flows, const Value *value) {
    const Flow *flow = flow_of(flows, value);
    if (flow->kind != FLOW_SEQUENCE) return flow->kind == FLOW_FIXED;
    const Op *op = value->op;
    return value_extent(value, flow->axis) == flows->dimension && !flow->history &&
           !flow->look_back && pace_equal(flow->pace, flow->complete) &&
           (!op || op->kind == OP_BROADCAST || works_by_position(flows, op) ||
            (first_sequence(flows, op) && !op_is_control(op)));
}

/* The region is analysed by itself, as if all that it reads had arrived. */
static bool keeps_positions_apart(const Analysis *outer, const Block *region) {
    Flows flows = {outer->flows->module, outer->flows->function,
                   .dimension = outer->flows->dimension};
    Arena *arena = flows.module->arena;
    Analysis analysis = {&flows, &(Error){.arena = arena}, outer->span};
    Values given = block_captures(arena, region), made = {0};
    values_append(arena, &given, region->arguments);
    EACH (i, given) {
        Flow flow;
        if (!flow_of_type(&analysis, &given.items[i]->type, &flow)) return false;
        set_flow(&flows, given.items[i], flow);
    }
    EACH (i, region->ops) {
        if (!analyse_op(&analysis, region->ops.items[i])) return false;
        values_append(arena, &made, region->ops.items[i]->results);
    }
    EACH (i, given)
        if (flow_of(&flows, given.items[i])->history) return false;
    EACH (i, made)
        if (!stays_in_place(&flows, made.items[i])) return false;
    return true;
}

/* A loop over something else, or a branch, in which the positions never meet. It runs on each piece
 * as it would on the whole. */
static bool analyse_by_position(const Analysis *analysis, const Op *op) {
    Flows *flows = analysis->flows;
    Values inputs = op_inputs(flows->module->arena, op);
    Pace pace = {0, 1, 0, 1};
    bool is_apart = op->kind != OP_TILE;
    EACH (i, inputs) {
        const Flow *flow = flow_of(flows, inputs.items[i]);
        if (flow->kind != FLOW_SEQUENCE) continue;
        is_apart &= value_extent(inputs.items[i], flow->axis) == flows->dimension;
        pace = is_apart ? pace_of_slower(pace, flow->pace) : pace;
    }
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        is_apart = is_apart && keeps_positions_apart(analysis, op->regions[region]);
    EACH (i, op->results) {
        Flow flow;
        if (!flow_of_type(analysis, &op->results.items[i]->type, &flow)) return false;
        is_apart &= flow.kind == FLOW_SEQUENCE;
        flow.pace = pace;
        set_flow(flows, op->results.items[i], flow);
    }
    if (!is_apart) return refuse_stream(analysis, "this branch or loop works on whole sequences");
    EACH (i, inputs) {
        Flow *flow = flow_of(flows, inputs.items[i]);
        if (flow->kind == FLOW_SEQUENCE &&
            !keep_history(analysis, flow, pace_lead(flow->pace, pace, 1, 1, 0)))
            return false;
    }
    return true;
}

static bool analyse_loop(const Analysis *analysis, const Op *op) {
    Flows *flows = analysis->flows;
    const Attributes *loop = &op->attributes;
    if (works_by_position(flows, op)) return analyse_by_position(analysis, op);
    if ((op->kind != OP_RECUR && op->kind != OP_SCAN) || !mentions(flows, loop->length))
        return refuse_stream(analysis, "this branch or loop works on whole sequences");
    if (loop->reverse) return refuse_stream(analysis, "this loop runs backwards");
    Values inputs = op_inputs(flows->module->arena, op);
    EACH (i, inputs) {
        const Flow *flow = flow_of(flows, inputs.items[i]);
        bool is_sequence = i >= loop->count && i < op->operands.count;
        if (flow->kind != (is_sequence ? FLOW_SEQUENCE : FLOW_FIXED))
            return refuse_stream(analysis, "each step of this loop needs the whole sequence");
    }
    if (block_mentions(flows, op->regions[0]))
        return refuse_stream(analysis, "each step of this loop depends on the sequence's length");
    Flow output;
    if (!flow_of_type(analysis, &(Type){.shape = {1, {loop->length}}}, &output)) return false;
    if (first_sequence(flows, op)) output.pace = pace_of_op(flows, op);
    EACH (i, op->results) {
        Flow last = output;
        last.kind = FLOW_SUMMARY;
        set_flow(flows, op->results.items[i], i < loop->count ? last : output);
    }
    return !first_sequence(flows, op) ||
           keep_operand_histories(analysis, op, (Reading){0, 1, 1, 0});
}

/* Why the operation can't work piece by piece, or NULL. */
static const char *objection(const Flows *flows, const Op *op, const Value *sequence,
                             bool gives_sequence) {
    const Attributes *attributes = &op->attributes;
    bool is_along = attributes->axis == flow_of(flows, sequence)->axis;
    if (mentions(flows, attributes->length)) return "this index may point anywhere in the sequence";
    switch (op->kind) {
    case OP_GATHER:
        return sequence == op_operand(op, 0) && is_along
                   ? "this index may point anywhere in the sequence"
                   : NULL;
    case OP_SCATTER:
        return sequence != op_operand(op, 0) || is_along
                   ? "this may add any position of the sequence to any element"
                   : NULL;
    case OP_UPDATE:
    case OP_APPEND:
        return is_along || mentions(flows, attributes->start)
                   ? "this replaces a part of the sequence"
                   : NULL;
    case OP_THRESHOLD:
        return gives_sequence ? NULL : "a threshold needs the whole sequence at once";
    case OP_SORT: return is_along ? "this sorts the whole sequence" : NULL;
    case OP_SLICE:
        if (!is_along)
            return mentions(flows, attributes->start) ? "this depends on the sequence's length"
                                                      : NULL;
        if (attributes->step < 0) return "this reads the sequence backwards";
        if (size_is_constant(attributes->start) && !gives_sequence)
            return "a stream doesn't keep its first positions; pass them as an argument of their "
                   "own";
        return size_is_constant(attributes->start) ? NULL
                                                   : "this slice isn't a fixed distance from the "
                                                     "start, or the end, of the sequence";
    case OP_RESHAPE:
        return gives_sequence && reading_of(flows, op).step
                   ? NULL
                   : "this reshape mixes the dimension with an earlier axis";
    case OP_EXTEND: return is_along ? "this repeats the last position" : NULL;
    case OP_WINDOW: return gives_sequence ? NULL : "these windows don't follow the sequence";
    default: return NULL;
    }
}

/* How far from its operand's end a slice along the dimension starts, if that is a constant. */
static const Size *distance_from_end(const Flows *flows, const Op *op, const Value *sequence) {
    if (op->kind != OP_SLICE || op->attributes.axis != flow_of(flows, sequence)->axis) return NULL;
    const Size *distance =
        size_subtract(value_extent(sequence, op->attributes.axis), op->attributes.start);
    return size_is_constant(distance) && op->attributes.step > 0 ? distance : NULL;
}

static bool analyse_consumer(const Analysis *analysis, const Op *op, const Value *sequence,
                             Flow flow) {
    Flows *flows = analysis->flows;
    const Size *distance = distance_from_end(flows, op, sequence);
    if (distance && flow.kind != FLOW_SEQUENCE) {
        set_flow(flows, op_result(op), (Flow){.kind = FLOW_SUMMARY});
        return keep_history(analysis, flow_of(flows, sequence), size_value(distance));
    }
    const char *reason = objection(flows, op, sequence, flow.kind == FLOW_SEQUENCE);
    if (reason) return refuse_stream(analysis, reason);

    Reading reading = reading_of(flows, op);
    if (flow.kind == FLOW_SEQUENCE) {
        Pace ready =
            pace_after_reading(pace_of_op(flows, op), reading.step, reading.start + reading.reach);
        ready = pace_after_spreading(ready, reading.spread);
        if (!pace_same_rate(ready, flow.complete))
            return refuse_stream(analysis, "this falls ever further behind its input");
        flow.pace = pace_of_slower(ready, flow.complete);
    } else {
        flow.kind = FLOW_SUMMARY;
    }
    set_flow(flows, op_result(op), flow);
    return keep_operand_histories(analysis, op, reading);
}

/* An operation that reads no sequence, but gives one. */
static bool analyse_source(const Analysis *analysis, const Op *op, Flow flow) {
    bool is_regular = op->kind == OP_BROADCAST || op->kind == OP_IOTA ||
                      (op->kind == OP_SLICE && op->attributes.step > 0);
    if (!is_regular || mentions(analysis->flows, op->attributes.start))
        return refuse_stream(analysis, "this depends on the sequence's length");
    set_flow(analysis->flows, op_result(op), flow);
    return true;
}

static bool analyse_inner_reader(const Analysis *analysis, const Op *op) {
    Softmax softmax;
    if (!as_softmax(op_result(op), &softmax)) return analyse_look_back(analysis, op);
    set_running_weights(analysis->flows, &softmax);
    return true;
}

static bool analyse_op(const Analysis *analysis, const Op *op) {
    Flows *flows = analysis->flows;
    Values inputs = op_inputs(flows->module->arena, op);
    int counts[FLOW_INNER + 1] = {0};
    Flow flow = {.kind = FLOW_FIXED};
    EACH (i, inputs) {
        counts[flow_of(flows, inputs.items[i])->kind]++;
        flow.reads_inputs |= flow_of(flows, inputs.items[i])->reads_inputs;
    }
    if (flow_of(flows, op_result(op))) return true;
    if (is_pair(flows, op_result(op)) && !op_is_control(op)) {
        set_flow(flows, op_result(op), (Flow){.kind = FLOW_INNER});
        return true;
    }
    if (is_padding(flows, op)) return analyse_padding(analysis, op);
    if (counts[FLOW_INNER]) return analyse_inner_reader(analysis, op);
    bool is_along = counts[FLOW_SEQUENCE] > 0;
    EACH (i, op->results)
        is_along |= shape_mentions(&op->results.items[i]->type.shape, flows->dimension);
    int region_count = op_is_control(op) ? op_info(op->kind)->region_count : 0;
    for (int region = 0; region < region_count; region++)
        is_along |=
            mentions(flows, op->attributes.length) || block_mentions(flows, op->regions[region]);
    if (!is_along) {
        if (counts[FLOW_SUMMARY] || mentions(flows, op->attributes.start) ||
            mentions(flows, op->attributes.length))
            flow.kind = FLOW_SUMMARY;
        EACH (i, op->results)
            set_flow(flows, op->results.items[i], flow);
        return true;
    }
    if (counts[FLOW_SUMMARY])
        return refuse_stream(analysis, "every position of this needs the whole sequence");
    if (region_count) return analyse_loop(analysis, op);
    if (!flow_of_type(analysis, &op_result(op)->type, &flow)) return false;
    const Value *sequence = first_sequence(flows, op);
    return sequence ? analyse_consumer(analysis, op, sequence, flow)
                    : analyse_source(analysis, op, flow);
}

static bool analyse_arguments(const Analysis *analysis) {
    Flows *flows = analysis->flows;
    EACH (i, flows->function->body->arguments) {
        const Value *argument = flows->function->body->arguments.items[i];
        Flow flow;
        if (!flow_of_type(analysis, &argument->type, &flow)) return false;
        if (flow.kind == FLOW_SEQUENCE && value_extent(argument, flow.axis) != flows->dimension)
            return refuse_stream(analysis, "an argument's length isn't simply that dimension");
        flow.reads_inputs = true;
        set_flow(flows, argument, flow);
    }
    return true;
}

/* A push writes one count of positions, so the results wait for the slowest of them. */
static bool analyse_results(const Analysis *analysis) {
    Flows *flows = analysis->flows;
    Values results = flows->function->body->results;
    EACH (i, results) {
        const Flow *flow = flow_of(flows, results.items[i]);
        if (flow->kind == FLOW_INNER)
            return refuse_stream(analysis, "a result relates every position to every other");
        if (flow->kind != FLOW_SEQUENCE) continue;
        const Value *first = flows->first_streamed_result;
        if (first && value_extent(first, flow_of(flows, first)->axis) !=
                         value_extent(results.items[i], flow->axis))
            return refuse_stream(analysis, "its results differ in length");
        Pace from_nothing = {0, flow->pace.scale, flow->pace.divisor - 1, flow->pace.divisor};
        flows->result_pace = pace_of_slower(flow->pace, first ? flows->result_pace : from_nothing);
        if (!first) flows->first_streamed_result = results.items[i];
    }
    EACH (i, results) {
        Flow *flow = flow_of(flows, results.items[i]);
        if (flow->kind == FLOW_SEQUENCE &&
            !keep_history(analysis, flow, pace_lead(flow->pace, flows->result_pace, 1, 1, 0)))
            return false;
    }
    return true;
}

bool flows_find(Flows *flows, Module *module, const Function *function, const Size *dimension,
                Error *error) {
    *flows = (Flows){module, function, .dimension = dimension};
    Analysis analysis = {flows, error, function->span};
    if (!analyse_arguments(&analysis)) return false;
    find_running_softmaxes(flows);
    find_padding(flows);
    EACH (i, function->body->ops) {
        const Op *op = function->body->ops.items[i];
        if (!analyse_op(&(Analysis){flows, error, op->span}, op)) return false;
    }
    return analyse_results(&analysis);
}
