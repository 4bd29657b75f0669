#include "passes/streaming/inference.h"

#include "support/integer.h"

/* The most positions of one value that a state keeps. A model that looks further back is
 * refused. */
enum { LONGEST_HISTORY = 1 << 22 };

StreamInfo *stream_info(const StreamAnalysis *analysis, const Value *value) {
    return map_get_pointer(&analysis->infos, value);
}

void set_stream_info(StreamAnalysis *analysis, const Value *value, StreamInfo info) {
    Arena *arena = analysis->module->arena;
    map_set_pointer(arena, &analysis->infos, value, arena_copy(arena, &info, sizeof info));
}

bool refuse_stream(const Inference *inference, const char *reason) {
    return fail(inference->error, inference->span, "`%s` can't stream along %s: %s",
                inference->analysis->function->name, size_string(inference->analysis->dimension),
                reason);
}

static bool mentions(const StreamAnalysis *analysis, const Size *size) {
    return size && size_mentions(size, analysis->dimension);
}

Value *first_sequence(const StreamAnalysis *analysis, const Op *op) {
    EACH (i, op->operands)
        if (stream_info(analysis, op_operand(op, i))->kind == STREAM_SEQUENCE)
            return op_operand(op, i);
    return NULL;
}

bool works_by_position(const StreamAnalysis *analysis, const Op *op) {
    return op_is_control(op) && !mentions(analysis, op->attributes.length);
}

bool stream_info_of_type(const Inference *inference, const Type *type, StreamInfo *info) {
    *info = (StreamInfo){.kind = STREAM_FIXED};
    for (int axis = 0; axis < type->shape.rank; axis++) {
        const Size *extent = type->shape.extents[axis];
        if (!mentions(inference->analysis, extent)) continue;
        if (info->kind == STREAM_SEQUENCE)
            return refuse_stream(inference, "this has two axes along the dimension");
        *info = (StreamInfo){STREAM_SEQUENCE, .axis = axis};
        if (!timing_of_length(extent, inference->analysis->dimension, &info->complete))
            return refuse_stream(inference,
                                 string_format(inference->error->arena,
                                               "a length of %s doesn't grow at a steady rate",
                                               size_string(extent)));
        info->timing = info->complete;
    }
    return true;
}

static const Size *count_behind(Sizes *sizes, Shape shape, int axis) {
    for (; axis >= 0; axis--)
        shape = shape_remove(shape, 0);
    return shape_count(sizes, &shape);
}

/* The reading of a reshape that merges the streamed axis with later axes, or splits those off it.
 * The step is 0 for any other reshape. */
static Reading reading_of_reshape(const StreamAnalysis *analysis, const Value *from,
                                  const Value *to) {
    Sizes *sizes = &analysis->module->sizes;
    int axis = 0;
    while (!mentions(analysis, value_extent(to, axis)))
        axis++;
    int from_axis = stream_info(analysis, from)->axis;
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

Reading reading_of(const StreamAnalysis *analysis, const Op *op) {
    const Value *operand = first_sequence(analysis, op);
    const Attributes *attributes = &op->attributes;
    bool is_along = operand && attributes->axis == stream_info(analysis, operand)->axis;
    if (op->kind == OP_RESHAPE && operand)
        return reading_of_reshape(analysis, operand, op_result(op));
    if (op->kind == OP_SLICE && is_along)
        return (Reading){size_value(attributes->start), attributes->step, 1, 0};
    if (op->kind == OP_WINDOW && is_along) {
        int64_t width = size_value(value_extent(op_result(op), attributes->axis + 1));
        return (Reading){0, attributes->step, 1, larger(width - 1, 0) * attributes->dilation};
    }
    return (Reading){0, 1, 1, 0};
}

Timing timing_of_op(const StreamAnalysis *analysis, const Op *op) {
    const StreamInfo *last = stream_info(analysis, LAST(op->results));
    if (last && last->kind == STREAM_SEQUENCE) return last->timing;
    Timing timing = stream_info(analysis, first_sequence(analysis, op))->timing;
    EACH (i, op->operands) {
        const StreamInfo *info = stream_info(analysis, op_operand(op, i));
        if (info->kind == STREAM_SEQUENCE) timing = timing_of_slower(timing, info->timing);
    }
    return timing;
}

bool keep_history(const Inference *inference, StreamInfo *info, int64_t positions) {
    if (info->is_running_weight && positions)
        return refuse_stream(inference, "these values arrive later than their scores");
    info->history = larger(info->history, positions);
    return info->history <= LONGEST_HISTORY ||
           refuse_stream(inference, "this looks back too far to be buffered");
}

static bool keep_operand_histories(const Inference *inference, const Op *op, Reading reading) {
    Timing timing = timing_of_op(inference->analysis, op);
    EACH (i, op->operands) {
        StreamInfo *info = stream_info(inference->analysis, op_operand(op, i));
        if (info->kind == STREAM_SEQUENCE &&
            !keep_history(
                inference, info,
                timing_lead(info->timing, timing, reading.step, reading.spread, reading.start)))
            return false;
    }
    return true;
}

static bool block_mentions(const StreamAnalysis *analysis, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (mentions(analysis, op->attributes.start) || mentions(analysis, op->attributes.length))
            return true;
        EACH (j, op->results)
            if (shape_mentions(&op->results.items[j]->type.shape, analysis->dimension)) return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (block_mentions(analysis, op->regions[region])) return true;
    }
    return false;
}

static bool analyse_op(const Inference *inference, const Op *op);

/* Whether position i of the value can only have come from position i of the sequences before it. */
static bool stays_in_place(const StreamAnalysis *analysis, const Value *value) {
    const StreamInfo *info = stream_info(analysis, value);
    if (info->kind != STREAM_SEQUENCE) return info->kind == STREAM_FIXED;
    const Op *op = value->op;
    return value_extent(value, info->axis) == analysis->dimension && !info->history &&
           !info->look_back && timing_equal(info->timing, info->complete) &&
           (!op || op->kind == OP_BROADCAST || works_by_position(analysis, op) ||
            (first_sequence(analysis, op) && !op_is_control(op)));
}

/* Whether the region treats each position independently. It is analysed by itself, as if all that
 * it reads had arrived. */
static bool keeps_positions_apart(const Inference *outer, const Block *region) {
    StreamAnalysis analysis = {outer->analysis->module, outer->analysis->function,
                               .dimension = outer->analysis->dimension};
    Arena *arena = analysis.module->arena;
    Inference inference = {&analysis, &(Error){.arena = arena}, outer->span};
    Values given = block_captures(arena, region), made = {0};
    values_append(arena, &given, region->arguments);
    EACH (i, given) {
        StreamInfo info;
        if (!stream_info_of_type(&inference, &given.items[i]->type, &info)) return false;
        set_stream_info(&analysis, given.items[i], info);
    }
    EACH (i, region->ops) {
        if (!analyse_op(&inference, region->ops.items[i])) return false;
        values_append(arena, &made, region->ops.items[i]->results);
    }
    EACH (i, given)
        if (stream_info(&analysis, given.items[i])->history) return false;
    EACH (i, made)
        if (!stays_in_place(&analysis, made.items[i])) return false;
    return true;
}

/* Analyses a branch, or a loop along another dimension, that treats each position independently. It
 * runs on each piece as it would on the whole sequence. */
static bool analyse_by_position(const Inference *inference, const Op *op) {
    StreamAnalysis *analysis = inference->analysis;
    Values inputs = op_inputs(analysis->module->arena, op);
    Timing timing = {0, 1, 0, 1};
    bool is_apart = op->kind != OP_TILE;
    EACH (i, inputs) {
        const StreamInfo *info = stream_info(analysis, inputs.items[i]);
        if (info->kind != STREAM_SEQUENCE) continue;
        is_apart &= value_extent(inputs.items[i], info->axis) == analysis->dimension;
        timing = is_apart ? timing_of_slower(timing, info->timing) : timing;
    }
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        is_apart = is_apart && keeps_positions_apart(inference, op->regions[region]);
    EACH (i, op->results) {
        StreamInfo info;
        if (!stream_info_of_type(inference, &op->results.items[i]->type, &info)) return false;
        is_apart &= info.kind == STREAM_SEQUENCE;
        info.timing = timing;
        set_stream_info(analysis, op->results.items[i], info);
    }
    if (!is_apart) return refuse_stream(inference, "this branch or loop works on whole sequences");
    EACH (i, inputs) {
        StreamInfo *info = stream_info(analysis, inputs.items[i]);
        if (info->kind == STREAM_SEQUENCE &&
            !keep_history(inference, info, timing_lead(info->timing, timing, 1, 1, 0)))
            return false;
    }
    return true;
}

static bool analyse_loop(const Inference *inference, const Op *op) {
    StreamAnalysis *analysis = inference->analysis;
    const Attributes *loop = &op->attributes;
    if (works_by_position(analysis, op)) return analyse_by_position(inference, op);
    if ((op->kind != OP_RECUR && op->kind != OP_SCAN) || !mentions(analysis, loop->length))
        return refuse_stream(inference, "this branch or loop works on whole sequences");
    if (loop->reverse) return refuse_stream(inference, "this loop runs backwards");
    Values inputs = op_inputs(analysis->module->arena, op);
    EACH (i, inputs) {
        const StreamInfo *info = stream_info(analysis, inputs.items[i]);
        bool is_sequence = i >= loop->count && i < op->operands.count;
        if (info->kind != (is_sequence ? STREAM_SEQUENCE : STREAM_FIXED))
            return refuse_stream(inference, "each step of this loop needs the whole sequence");
    }
    if (block_mentions(analysis, op->regions[0]))
        return refuse_stream(inference, "each step of this loop depends on the sequence's length");
    StreamInfo output;
    if (!stream_info_of_type(inference, &(Type){.shape = {1, {loop->length}}}, &output))
        return false;
    if (first_sequence(analysis, op)) output.timing = timing_of_op(analysis, op);
    EACH (i, op->results) {
        StreamInfo last = output;
        last.kind = STREAM_SUMMARY;
        set_stream_info(analysis, op->results.items[i], i < loop->count ? last : output);
    }
    return !first_sequence(analysis, op) ||
           keep_operand_histories(inference, op, (Reading){0, 1, 1, 0});
}

/* Why the operation can't work piece by piece, or NULL. */
static const char *objection(const StreamAnalysis *analysis, const Op *op, const Value *sequence,
                             bool gives_sequence) {
    const Attributes *attributes = &op->attributes;
    bool is_along = attributes->axis == stream_info(analysis, sequence)->axis;
    if (mentions(analysis, attributes->length))
        return "this index may point anywhere in the sequence";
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
        return is_along || mentions(analysis, attributes->start)
                   ? "this replaces a part of the sequence"
                   : NULL;
    case OP_THRESHOLD:
        return gives_sequence ? NULL : "a threshold needs the whole sequence at once";
    case OP_SORT: return is_along ? "this sorts the whole sequence" : NULL;
    case OP_FOURIER:
        return attributes->axis + 1 == stream_info(analysis, sequence)->axis
                   ? "this transforms the whole sequence at once; cut it into frames first"
                   : NULL;
    case OP_SLICE:
        if (!is_along)
            return mentions(analysis, attributes->start) ? "this depends on the sequence's length"
                                                         : NULL;
        if (attributes->step < 0) return "this reads the sequence backwards";
        if (size_is_constant(attributes->start) && !gives_sequence)
            return "a stream doesn't keep its first positions; pass them as an argument of their "
                   "own";
        return size_is_constant(attributes->start) ? NULL
                                                   : "this slice isn't a fixed distance from the "
                                                     "start, or the end, of the sequence";
    case OP_RESHAPE:
        return gives_sequence && reading_of(analysis, op).step
                   ? NULL
                   : "this reshape mixes the dimension with an earlier axis";
    case OP_EXTEND: return is_along ? "this repeats the last position" : NULL;
    case OP_WINDOW: return gives_sequence ? NULL : "these windows don't follow the sequence";
    default: return NULL;
    }
}

/* How far from its operand's end a slice along the dimension starts, if that is a constant. */
static const Size *distance_from_end(const StreamAnalysis *analysis, const Op *op,
                                     const Value *sequence) {
    if (op->kind != OP_SLICE || op->attributes.axis != stream_info(analysis, sequence)->axis)
        return NULL;
    const Size *distance =
        size_subtract(value_extent(sequence, op->attributes.axis), op->attributes.start);
    return size_is_constant(distance) && op->attributes.step > 0 ? distance : NULL;
}

static bool analyse_consumer(const Inference *inference, const Op *op, const Value *sequence,
                             StreamInfo info) {
    StreamAnalysis *analysis = inference->analysis;
    const Size *distance = distance_from_end(analysis, op, sequence);
    if (distance && info.kind != STREAM_SEQUENCE) {
        set_stream_info(analysis, op_result(op), (StreamInfo){.kind = STREAM_SUMMARY});
        return keep_history(inference, stream_info(analysis, sequence), size_value(distance));
    }
    const char *reason = objection(analysis, op, sequence, info.kind == STREAM_SEQUENCE);
    if (reason) return refuse_stream(inference, reason);

    Reading reading = reading_of(analysis, op);
    if (info.kind == STREAM_SEQUENCE) {
        Timing ready = timing_after_reading(timing_of_op(analysis, op), reading.step,
                                            reading.start + reading.reach);
        ready = timing_after_spreading(ready, reading.spread);
        if (!timing_same_rate(ready, info.complete))
            return refuse_stream(inference, "this falls ever further behind its input");
        info.timing = timing_of_slower(ready, info.complete);
    } else {
        info.kind = STREAM_SUMMARY;
    }
    set_stream_info(analysis, op_result(op), info);
    return keep_operand_histories(inference, op, reading);
}

/* Analyses an operation that gives a sequence without reading one, such as a broadcast. */
static bool analyse_source(const Inference *inference, const Op *op, StreamInfo info) {
    bool is_regular = op->kind == OP_BROADCAST || op->kind == OP_IOTA ||
                      (op->kind == OP_SLICE && op->attributes.step > 0);
    if (!is_regular || mentions(inference->analysis, op->attributes.start))
        return refuse_stream(inference, "this depends on the sequence's length");
    info.is_uniform = op->kind == OP_BROADCAST;
    set_stream_info(inference->analysis, op_result(op), info);
    return true;
}

static bool analyse_inner_reader(const Inference *inference, const Op *op) {
    Softmax softmax;
    if (!as_softmax(op_result(op), &softmax)) return analyse_look_back(inference, op);
    set_running_weights(inference->analysis, &softmax);
    return true;
}

static bool analyse_op(const Inference *inference, const Op *op) {
    StreamAnalysis *analysis = inference->analysis;
    Values inputs = op_inputs(analysis->module->arena, op);
    int counts[STREAM_INNER + 1] = {0};
    StreamInfo info = {.kind = STREAM_FIXED};
    EACH (i, inputs) {
        counts[stream_info(analysis, inputs.items[i])->kind]++;
        info.reads_inputs |= stream_info(analysis, inputs.items[i])->reads_inputs;
    }
    if (stream_info(analysis, op_result(op))) return true;
    if (is_pairwise(analysis, op_result(op)) && !op_is_control(op)) {
        set_stream_info(analysis, op_result(op), (StreamInfo){.kind = STREAM_INNER});
        return true;
    }
    if (is_padding(analysis, op)) return analyse_padding(inference, op);
    if (counts[STREAM_INNER]) return analyse_inner_reader(inference, op);
    bool is_along = counts[STREAM_SEQUENCE] > 0;
    EACH (i, op->results)
        is_along |= shape_mentions(&op->results.items[i]->type.shape, analysis->dimension);
    int region_count = op_is_control(op) ? op_info(op->kind)->region_count : 0;
    for (int region = 0; region < region_count; region++)
        is_along |= mentions(analysis, op->attributes.length) ||
                    block_mentions(analysis, op->regions[region]);
    if (!is_along) {
        if (counts[STREAM_SUMMARY] || mentions(analysis, op->attributes.start) ||
            mentions(analysis, op->attributes.length))
            info.kind = STREAM_SUMMARY;
        EACH (i, op->results)
            set_stream_info(analysis, op->results.items[i], info);
        return true;
    }
    if (counts[STREAM_SUMMARY])
        return refuse_stream(inference, "every position of this needs the whole sequence");
    if (region_count) return analyse_loop(inference, op);
    if (!stream_info_of_type(inference, &op_result(op)->type, &info)) return false;
    const Value *sequence = first_sequence(analysis, op);
    return sequence ? analyse_consumer(inference, op, sequence, info)
                    : analyse_source(inference, op, info);
}

static bool analyse_arguments(const Inference *inference) {
    StreamAnalysis *analysis = inference->analysis;
    EACH (i, analysis->function->body->arguments) {
        const Value *argument = analysis->function->body->arguments.items[i];
        StreamInfo info;
        if (!stream_info_of_type(inference, &argument->type, &info)) return false;
        if (info.kind == STREAM_SEQUENCE &&
            value_extent(argument, info.axis) != analysis->dimension)
            return refuse_stream(inference, "an argument's length isn't simply that dimension");
        info.reads_inputs = true;
        set_stream_info(analysis, argument, info);
    }
    return true;
}

/* A push writes one count of positions, so the results wait for the slowest of them. */
static bool analyse_results(const Inference *inference) {
    StreamAnalysis *analysis = inference->analysis;
    Values results = analysis->function->body->results;
    EACH (i, results) {
        const StreamInfo *info = stream_info(analysis, results.items[i]);
        if (info->kind == STREAM_INNER)
            return refuse_stream(inference, "a result relates every position to every other");
        if (info->kind != STREAM_SEQUENCE) continue;
        const Value *first = analysis->first_streamed_result;
        if (first && value_extent(first, stream_info(analysis, first)->axis) !=
                         value_extent(results.items[i], info->axis))
            return refuse_stream(inference, "its results differ in length");
        Timing from_nothing = {0, info->timing.scale, info->timing.divisor - 1,
                               info->timing.divisor};
        analysis->result_timing =
            timing_of_slower(info->timing, first ? analysis->result_timing : from_nothing);
        if (!first) analysis->first_streamed_result = results.items[i];
    }
    EACH (i, results) {
        StreamInfo *info = stream_info(analysis, results.items[i]);
        if (info->kind == STREAM_SEQUENCE &&
            !keep_history(inference, info,
                          timing_lead(info->timing, analysis->result_timing, 1, 1, 0)))
            return false;
    }
    return true;
}

bool analyse_stream(StreamAnalysis *analysis, Module *module, const Function *function,
                    const Size *dimension, Error *error) {
    *analysis = (StreamAnalysis){module, function, .dimension = dimension};
    Inference inference = {analysis, error, function->span};
    if (!analyse_arguments(&inference)) return false;
    find_running_softmaxes(analysis);
    find_padding(analysis);
    EACH (i, function->body->ops) {
        const Op *op = function->body->ops.items[i];
        if (!analyse_op(&(Inference){analysis, error, op->span}, op)) return false;
    }
    return analyse_results(&inference);
}
