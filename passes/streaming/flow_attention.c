/* The two ways in which attention streams. Positions that ask about earlier ones keep those in a
 * cache, or a history if a mask limits how far they look. A question that is asked of the whole
 * sequence keeps a running maximum and running sums. */
#include "ir/tensor/uses.h"
#include "passes/analysis/band.h"
#include "passes/streaming/flow_analysis.h"
#include "support/integer.h"

#define NOT_CAUSAL                                                                                 \
    "this lets a position see all later ones; mask those with `where`, and -inf before a softmax"

/* The axes that depend on the dimension. */
static Axes streamed_axes(const Flows *flows, const Value *value) {
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(value); axis++)
        if (size_mentions(value_extent(value, axis), flows->dimension)) axes_push(&axes, axis);
    return axes;
}

bool is_pair(const Flows *flows, const Value *value) {
    return streamed_axes(flows, value).count > 1;
}

/* The columns are the axis that it sums over. */
static bool find_domain(const Flows *flows, const Op *op, Cut *domain) {
    int side = 0, rank = value_rank(op_result(op));
    while (side < op->operands.count && !is_pair(flows, op_operand(op, side)))
        side++;
    if (side == op->operands.count) return false;
    Axes axes = streamed_axes(flows, op_operand(op, side));
    int first = domain_axis(op, side, axes.items[0]), second = domain_axis(op, side, axes.items[1]);
    *domain = (Cut){{AXIS_ABSENT, first < rank ? first : second, first < rank ? second : first}};
    return axes.count == 2 && first >= 0 && second >= 0 && (first < rank) != (second < rank) &&
           value_extent(op_operand(op, side), axes.items[0]) ==
               value_extent(op_operand(op, side), axes.items[1]);
}

static bool check_leaf(const Analysis *analysis, const Leaf *leaf) {
    const Flow *flow = flow_of(analysis->flows, leaf->value);
    int rows = leaf->cut.axes[CUT_ROWS], axis = rows >= 0 ? rows : leaf->cut.axes[CUT_COLUMNS];
    if (flow->kind == FLOW_SUMMARY)
        return refuse_stream(analysis, "every position of this needs the whole sequence");
    bool fits =
        axis < 0 ? flow->kind == FLOW_FIXED : flow->kind == FLOW_SEQUENCE && flow->axis == axis;
    return fits ||
           refuse_stream(analysis, "this reads pairs of positions that can't be made one by one");
}

static bool keep_leaf(const Analysis *analysis, const Leaf *leaf, const LookBack *look, Pace pace) {
    Flows *flows = analysis->flows;
    Flow *flow = flow_of(flows, leaf->value);
    if (flow->kind != FLOW_SEQUENCE) return true;
    bool is_column = leaf->cut.axes[CUT_COLUMNS] >= 0;
    if (!is_column || look->reach >= 0)
        return keep_history(analysis, flow,
                            pace_lead(flow->pace, pace, 1, 1, is_column ? -look->reach : 0));
    EACH (i, flows->cached)
        if (flows->cached.items[i].value == leaf->value) return true;
    PUSH(flows->module->arena, flows->cached, *leaf);
    return true;
}

bool analyse_look_back(const Analysis *analysis, const Op *op) {
    Flows *flows = analysis->flows;
    Arena *arena = flows->module->arena;
    LookBack *look = NEW(arena, LookBack);
    bool is_sum = !op_is_control(op) && find_domain(flows, op, &look->domain);
    EACH (i, op->operands)
        is_sum = is_sum && add_leaves(arena, &look->leaves, op, i, look->domain);
    if (!is_sum)
        return refuse_stream(analysis,
                             "this relates every position to every other, and no state holds that");
    Band band = band_of_sum(op, look->domain);
    if (!band.upper || (band.upper->range.most > 0 && !size_is_constant(band.upper)))
        return refuse_stream(analysis, NOT_CAUSAL);
    look->ahead = larger(band.upper->range.most, 0);
    bool has_window = band.lower && size_is_constant(band.lower) && size_value(band.lower) <= 0;
    look->reach = has_window ? -size_value(band.lower) : -1;
    Flow result;
    if (!flow_of_type(analysis, &op_result(op)->type, &result)) return false;
    look->columns = result.pace;
    EACH (i, look->leaves) {
        if (!check_leaf(analysis, &look->leaves.items[i])) return false;
        const Flow *flow = flow_of(flows, look->leaves.items[i].value);
        Pace *pace = look->leaves.items[i].cut.axes[CUT_ROWS] >= 0 ? &result.pace : &look->columns;
        if (flow->kind == FLOW_SEQUENCE) *pace = pace_of_slower(*pace, flow->pace);
    }
    result.pace = pace_of_slower(result.pace, pace_after_reading(look->columns, 1, look->ahead));
    EACH (i, look->leaves)
        if (!keep_leaf(analysis, &look->leaves.items[i], look, result.pace)) return false;
    result.look_back = look;
    set_flow(flows, op_result(op), result);
    return true;
}

/* The weights are shifted by the maximum so far, which only their sums can make up for. */
static bool is_only_summed(const Uses *uses, const Softmax *softmax) {
    Users users = users_of(uses, softmax->weights);
    EACH (i, users) {
        Softmax same;
        const Op *sum = users.items[i];
        if (!sum || softmax_side(sum, &same) < 0 || same.weights != softmax->weights ||
            (sum->kind == OP_CONTRACT && op_operand(sum, 0) == op_operand(sum, 1)))
            return false;
    }
    const Value *shifted = op_operand(softmax->weights->op, 0),
                *spread = op_operand(shifted->op, 1);
    return users_of(uses, shifted).count == 1 && users_of(uses, spread).count == 1;
}

void find_running_softmaxes(Flows *flows) {
    Arena *arena = flows->module->arena;
    const Block *body = flows->function->body;
    Uses uses = uses_find(arena, body);
    EACH (i, body->ops) {
        Softmax softmax;
        if (!as_softmax(op_result(body->ops.items[i]), &softmax)) continue;
        Axes axes = streamed_axes(flows, softmax.weights);
        if (axes.count != 1 || axes.items[0] != softmax.axis || !is_only_summed(&uses, &softmax))
            continue;
        const Value *shifted = op_operand(softmax.weights->op, 0);
        set_flow(flows, shifted, (Flow){.kind = FLOW_INNER});
        set_flow(flows, op_operand(shifted->op, 1), (Flow){.kind = FLOW_INNER});
    }
}

void set_running_weights(Flows *flows, const Softmax *softmax) {
    Flow flow = *flow_of(flows, softmax->scores);
    flow.history = 0;
    flow.look_back = NULL;
    flow.is_running_weight = true;
    set_flow(flows, softmax->weights, flow);
}
