/* How a concatenation along the streamed dimension streams. Constant padding before the sequence is
 * there from the start, and padding after it comes with the flush. Reflect and edge padding have to
 * wait for the positions that they copy. */
#include "ir/tensor/index.h"
#include "passes/streaming/inference.h"
#include "support/integer.h"

static const Size *length_of(const Op *concat, int part) {
    return value_extent(op_operand(concat, part), concat->attributes.axis);
}

int padded_part(const Op *concat) {
    EACH (i, concat->operands)
        if (!size_is_constant(length_of(concat, i))) return i;
    return -1;
}

bool find_reflection(const Op *concat, int part, Reflection *reflection) {
    int axis = concat->attributes.axis;
    const Value *value = op_operand(concat, part),
                *sequence = op_operand(concat, padded_part(concat));
    /* A slice of a slice has been folded into one. */
    const Op *slice = value_defined_by(sequence, OP_SLICE);
    const Value *unsliced = slice && slice->attributes.axis == axis && slice->attributes.step > 0
                                ? op_operand(slice, 0)
                                : sequence;
    Index own = index_of_counters(&value->type.shape), read = own;
    for (; value != sequence && value != unsliced; value = op_operand(value->op, 0)) {
        if (!value->op || !op_info(value->op->kind)->is_view) return false;
        read = operand_index(value->op, 0, &read, NULL);
    }
    const Size *counter = own.at[axis], *zero = size_scale(counter, 0);
    const Size *position = read.at[axis];
    if (value != sequence)
        position = size_divide_exactly(size_subtract(position, slice->attributes.start),
                                       size_offset(zero, slice->attributes.step));
    if (!position) return false;
    const Size *step = counter == zero ? zero : size_slope(position, counter);
    read.at[axis] = counter;
    if (!index_equal(&read, &own) || !step || !size_is_constant(step)) return false;
    *reflection =
        (Reflection){size_subtract(position, size_multiply(step, counter)), size_value(step)};
    return true;
}

/* Which positions the padding on both sides copies. */
typedef struct Reflections {
    int64_t before; /* the length of the padding before the sequence */
    int64_t lead;   /* how far ahead of its own position that padding reads */
    int64_t depth;  /* how many of the last positions the padding after it reads */
} Reflections;

static bool find_reflections(const Op *concat, Reflections *reflections) {
    int padded = padded_part(concat);
    *reflections = (Reflections){0};
    EACH (i, concat->operands) {
        Reflection reflection;
        if (i == padded) continue;
        if (!size_is_constant(length_of(concat, i)) || !find_reflection(concat, i, &reflection))
            return false;
        const Size *from_end = size_subtract(reflection.first, length_of(concat, padded));
        if (!size_is_constant(i < padded ? reflection.first : from_end)) return false;
        int64_t length = size_value(length_of(concat, i));
        int64_t first = size_value(i < padded ? reflection.first : from_end),
                last = first + reflection.step * (length - 1);
        if (i < padded ? smaller(first, last) < 0 : larger(first, last) >= 0) return false;
        if (i > padded) {
            reflections->depth = larger(reflections->depth, -smaller(first, last));
            continue;
        }
        reflections->lead =
            larger(reflections->lead, larger(first, last - length + 1) - reflections->before);
        reflections->before += length;
    }
    return true;
}

/* Whether the concatenation ends in padding that completes the last stride, and so has a length
 * that varies without growing. */
static bool is_filling(const StreamAnalysis *analysis, const Op *concat) {
    int last = concat->operands.count - 1;
    const Op *broadcast = value_defined_by(op_operand(concat, last), OP_BROADCAST);
    const Size *length = length_of(concat, last);
    return last > padded_part(concat) && broadcast &&
           axes_find(&broadcast->attributes.axes, concat->attributes.axis) < 0 &&
           size_mentions(length, analysis->dimension) &&
           !timing_of_length(length, analysis->dimension, &(Timing){0});
}

void find_padding(StreamAnalysis *analysis) {
    EACH (i, analysis->function->body->ops) {
        const Op *op = analysis->function->body->ops.items[i];
        int padded = op->kind == OP_CONCAT ? padded_part(op) : -1;
        if (padded < 0 || !size_mentions(length_of(op, padded), analysis->dimension)) continue;
        if (is_filling(analysis, op))
            set_stream_info(analysis, LAST(op->operands), (StreamInfo){.kind = STREAM_INNER});
        if (!find_reflections(op, &(Reflections){0})) continue;
        const Value *sequence = op_operand(op, padded);
        EACH (j, op->operands)
            for (const Value *value = op_operand(op, j);
                 value != sequence &&
                 !size_mentions(shape_count(&analysis->module->sizes, &value->type.shape),
                                analysis->dimension);
                 value = op_operand(value->op, 0))
                set_stream_info(analysis, value, (StreamInfo){.kind = STREAM_INNER});
    }
}

bool is_padding(const StreamAnalysis *analysis, const Op *op) {
    const Value *sequence = op->kind == OP_CONCAT ? first_sequence(analysis, op) : NULL;
    return sequence && op->attributes.axis == stream_info(analysis, sequence)->axis;
}

static bool analyse_reflections(const Inference *inference, const Op *op, Reflections reflections,
                                StreamInfo info) {
    StreamInfo *source = stream_info(inference->analysis, first_sequence(inference->analysis, op));
    info.timing = timing_after_reading(source->timing, 1, reflections.lead);
    info.is_reflect_padded = true;
    set_stream_info(inference->analysis, op_result(op), info);
    int64_t lag = timing_lead(source->timing, info.timing, 1, 1, -reflections.before);
    return keep_history(inference, source, larger(lag, reflections.depth));
}

bool analyse_padding(const Inference *inference, const Op *op) {
    const StreamAnalysis *analysis = inference->analysis;
    const Value *sequence = first_sequence(analysis, op);
    int padded = values_find(op->operands, sequence);
    StreamInfo info;
    Reflections reflections;
    if (!stream_info_of_type(inference, &op_result(op)->type, &info)) return false;
    if (padded == padded_part(op) && find_reflections(op, &reflections))
        return analyse_reflections(inference, op, reflections, info);
    info.timing = stream_info(analysis, sequence)->timing;
    EACH (i, op->operands) {
        const Value *part = op_operand(op, i);
        bool fills = i == op->operands.count - 1 && is_filling(analysis, op) &&
                     timing_same_rate(info.timing, info.complete);
        if (i == padded) continue;
        if (!fills && !size_is_constant(length_of(op, i)))
            return refuse_stream(inference,
                                 "this joins the sequence to something whose length isn't fixed");
        if (stream_info(analysis, fills ? op_operand(part->op, 0) : part)->kind != STREAM_FIXED)
            return refuse_stream(inference, "every position of this needs the whole sequence");
        if (i > padded) continue;
        info.timing.base += size_value(length_of(op, i));
        info.timing.offset += size_value(length_of(op, i)) * info.timing.divisor;
    }
    set_stream_info(inference->analysis, op_result(op), info);
    return true;
}
