/* How a concatenation along the streamed dimension streams. Constant padding in front is there from
 * the start, and that behind comes with the flush. Padding that mirrors or repeats the sequence's
 * own ends has to wait for the positions that it copies. */
#include "ir/tensor/index.h"
#include "passes/streaming/flow_analysis.h"
#include "support/integer.h"

static const Size *length_of(const Op *concat, int part) {
    return value_extent(op_operand(concat, part), concat->attributes.axis);
}

int padded_part(const Op *concat) {
    EACH (i, concat->operands)
        if (!size_is_constant(length_of(concat, i))) return i;
    return -1;
}

bool find_echo(const Op *concat, int part, Echo *echo) {
    int axis = concat->attributes.axis;
    const Value *value = op_operand(concat, part),
                *sequence = op_operand(concat, padded_part(concat));
    /* A slice of a slice has been folded into one. */
    const Op *cut = value_defined_by(sequence, OP_SLICE);
    const Value *uncut = cut && cut->attributes.axis == axis && cut->attributes.step > 0
                             ? op_operand(cut, 0)
                             : sequence;
    Index own = index_of_counters(&value->type.shape), read = own;
    for (; value != sequence && value != uncut; value = op_operand(value->op, 0)) {
        if (!value->op || !op_info(value->op->kind)->is_view) return false;
        read = operand_index(value->op, 0, &read, NULL);
    }
    const Size *counter = own.at[axis], *zero = size_scale(counter, 0);
    const Size *position = read.at[axis];
    if (value != sequence)
        position = size_divide_exactly(size_subtract(position, cut->attributes.start),
                                       size_offset(zero, cut->attributes.step));
    if (!position) return false;
    const Size *step = counter == zero ? zero : size_slope(position, counter);
    read.at[axis] = counter;
    if (!index_equal(&read, &own) || !step || !size_is_constant(step)) return false;
    *echo = (Echo){size_subtract(position, size_multiply(step, counter)), size_value(step)};
    return true;
}

/* Which positions the padding on both sides copies. */
typedef struct Echoes {
    int64_t before; /* the length of that in front */
    int64_t lead;   /* the most by which one of its positions copies a later one */
    int64_t depth;  /* how many of the last positions that behind needs */
} Echoes;

static bool find_echoes(const Op *concat, Echoes *echoes) {
    int place = padded_part(concat);
    *echoes = (Echoes){0};
    EACH (i, concat->operands) {
        Echo echo;
        if (i == place) continue;
        if (!size_is_constant(length_of(concat, i)) || !find_echo(concat, i, &echo)) return false;
        const Size *from_end = size_subtract(echo.first, length_of(concat, place));
        if (!size_is_constant(i < place ? echo.first : from_end)) return false;
        int64_t length = size_value(length_of(concat, i));
        int64_t first = size_value(i < place ? echo.first : from_end),
                last = first + echo.step * (length - 1);
        if (i < place ? smaller(first, last) < 0 : larger(first, last) >= 0) return false;
        if (i > place) {
            echoes->depth = larger(echoes->depth, -smaller(first, last));
            continue;
        }
        echoes->lead = larger(echoes->lead, larger(first, last - length + 1) - echoes->before);
        echoes->before += length;
    }
    return true;
}

/* Padding that fills up the last stride, and so has a length that varies without growing. */
static bool is_filling(const Flows *flows, const Op *concat) {
    int last = concat->operands.count - 1;
    const Op *broadcast = value_defined_by(op_operand(concat, last), OP_BROADCAST);
    const Size *length = length_of(concat, last);
    return last > padded_part(concat) && broadcast &&
           axes_find(&broadcast->attributes.axes, concat->attributes.axis) < 0 &&
           size_mentions(length, flows->dimension) &&
           !pace_of_length(length, flows->dimension, &(Pace){0});
}

void find_padding(Flows *flows) {
    EACH (i, flows->function->body->ops) {
        const Op *op = flows->function->body->ops.items[i];
        int place = op->kind == OP_CONCAT ? padded_part(op) : -1;
        if (place < 0 || !size_mentions(length_of(op, place), flows->dimension)) continue;
        if (is_filling(flows, op)) set_flow(flows, LAST(op->operands), (Flow){.kind = FLOW_INNER});
        if (!find_echoes(op, &(Echoes){0})) continue;
        const Value *sequence = op_operand(op, place);
        EACH (j, op->operands)
            for (const Value *value = op_operand(op, j);
                 value != sequence &&
                 !size_mentions(shape_count(&flows->module->sizes, &value->type.shape),
                                flows->dimension);
                 value = op_operand(value->op, 0))
                set_flow(flows, value, (Flow){.kind = FLOW_INNER});
    }
}

bool is_padding(const Flows *flows, const Op *op) {
    const Value *sequence = op->kind == OP_CONCAT ? first_sequence(flows, op) : NULL;
    return sequence && op->attributes.axis == flow_of(flows, sequence)->axis;
}

static bool analyse_echoes(const Analysis *analysis, const Op *op, Echoes echoes, Flow flow) {
    Flow *source = flow_of(analysis->flows, first_sequence(analysis->flows, op));
    flow.pace = pace_after_reading(source->pace, 1, echoes.lead);
    flow.has_echoes = true;
    set_flow(analysis->flows, op_result(op), flow);
    int64_t lag = pace_lead(source->pace, flow.pace, 1, 1, -echoes.before);
    return keep_history(analysis, source, larger(lag, echoes.depth));
}

bool analyse_padding(const Analysis *analysis, const Op *op) {
    const Flows *flows = analysis->flows;
    const Value *sequence = first_sequence(flows, op);
    int place = values_find(op->operands, sequence);
    Flow flow;
    Echoes echoes;
    if (!flow_of_type(analysis, &op_result(op)->type, &flow)) return false;
    if (place == padded_part(op) && find_echoes(op, &echoes))
        return analyse_echoes(analysis, op, echoes, flow);
    flow.pace = flow_of(flows, sequence)->pace;
    EACH (i, op->operands) {
        const Value *part = op_operand(op, i);
        bool fills = i == op->operands.count - 1 && is_filling(flows, op) &&
                     pace_same_rate(flow.pace, flow.complete);
        if (i == place) continue;
        if (!fills && !size_is_constant(length_of(op, i)))
            return refuse_stream(analysis,
                                 "this joins the sequence to something whose length isn't fixed");
        if (flow_of(flows, fills ? op_operand(part->op, 0) : part)->kind != FLOW_FIXED)
            return refuse_stream(analysis, "every position of this needs the whole sequence");
        if (i > place) continue;
        flow.pace.base += size_value(length_of(op, i));
        flow.pace.offset += size_value(length_of(op, i)) * flow.pace.divisor;
    }
    set_flow(analysis->flows, op_result(op), flow);
    return true;
}
