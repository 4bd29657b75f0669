/* The two ways in which attention streams. If each position has a query, the stream keeps earlier
 * keys and values: in a cache, or in a bounded history if a mask limits how far back queries look.
 * If one query attends to the whole sequence, the stream keeps an online softmax's maximum and
 * sums. */
#include "ir/tensor/uses.h"
#include "passes/analysis/band.h"
#include "passes/streaming/inference.h"
#include "support/integer.h"

#define NOT_CAUSAL                                                                                 \
    "this lets a position see all later ones; mask those with `where`, and -inf before a softmax"

/* The axes that depend on the dimension. */
static Axes streamed_axes(const StreamAnalysis *analysis, const Value *value) {
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(value); axis++)
        if (size_mentions(value_extent(value, axis), analysis->dimension)) axes_push(&axes, axis);
    return axes;
}

bool is_pairwise(const StreamAnalysis *analysis, const Value *value) {
    return streamed_axes(analysis, value).count > 1;
}

/* Finds the tiling of a sum over a pairwise value. Its columns are the axis that is summed over. */
static bool find_domain(const StreamAnalysis *analysis, const Op *op, Tiling *domain) {
    int side = 0, rank = value_rank(op_result(op));
    while (side < op->operands.count && !is_pairwise(analysis, op_operand(op, side)))
        side++;
    if (side == op->operands.count) return false;
    Axes axes = streamed_axes(analysis, op_operand(op, side));
    int first = iterator_of_axis(op, side, axes.items[0]),
        second = iterator_of_axis(op, side, axes.items[1]);
    *domain = (Tiling){{AXIS_ABSENT, first < rank ? first : second, first < rank ? second : first}};
    return axes.count == 2 && first >= 0 && second >= 0 && (first < rank) != (second < rank) &&
           value_extent(op_operand(op, side), axes.items[0]) ==
               value_extent(op_operand(op, side), axes.items[1]);
}

static bool check_leaf(const Inference *inference, const Leaf *leaf) {
    const StreamInfo *info = stream_info(inference->analysis, leaf->value);
    int rows = leaf->tiling.axes[TILING_ROWS],
        axis = rows >= 0 ? rows : leaf->tiling.axes[TILING_COLUMNS];
    if (info->kind == STREAM_SUMMARY)
        return refuse_stream(inference, "every position of this needs the whole sequence");
    bool fits =
        axis < 0 ? info->kind == STREAM_FIXED : info->kind == STREAM_SEQUENCE && info->axis == axis;
    return fits ||
           refuse_stream(inference, "this reads pairs of positions that can't be made one by one");
}

static bool keep_leaf(const Inference *inference, const Leaf *leaf, const LookBack *look,
                      Timing timing) {
    StreamAnalysis *analysis = inference->analysis;
    StreamInfo *info = stream_info(analysis, leaf->value);
    if (info->kind != STREAM_SEQUENCE) return true;
    bool is_column = leaf->tiling.axes[TILING_COLUMNS] >= 0;
    if (!is_column || look->reach >= 0)
        return keep_history(inference, info,
                            timing_lead(info->timing, timing, 1, 1, is_column ? -look->reach : 0));
    EACH (i, analysis->cached)
        if (analysis->cached.items[i].value == leaf->value) return true;
    PUSH(analysis->module->arena, analysis->cached, *leaf);
    return true;
}

bool analyse_look_back(const Inference *inference, const Op *op) {
    StreamAnalysis *analysis = inference->analysis;
    Arena *arena = analysis->module->arena;
    LookBack *look = NEW(arena, LookBack);
    bool is_sum = !op_is_control(op) && find_domain(analysis, op, &look->domain);
    EACH (i, op->operands)
        is_sum = is_sum && add_leaves(arena, &look->leaves, op, i, look->domain);
    if (!is_sum)
        return refuse_stream(inference,
                             "this relates every position to every other, and no state holds that");
    Band band = band_of_sum(op, look->domain);
    if (!band.upper || (band.upper->range.most > 0 && !size_is_constant(band.upper)))
        return refuse_stream(inference, NOT_CAUSAL);
    look->ahead = larger(band.upper->range.most, 0);
    bool has_window = band.lower && size_is_constant(band.lower) && size_value(band.lower) <= 0;
    look->reach = has_window ? -size_value(band.lower) : -1;
    StreamInfo result;
    if (!stream_info_of_type(inference, &op_result(op)->type, &result)) return false;
    look->columns = result.timing;
    EACH (i, look->leaves) {
        if (!check_leaf(inference, &look->leaves.items[i])) return false;
        const StreamInfo *info = stream_info(analysis, look->leaves.items[i].value);
        Timing *timing =
            look->leaves.items[i].tiling.axes[TILING_ROWS] >= 0 ? &result.timing : &look->columns;
        if (info->kind == STREAM_SEQUENCE) *timing = timing_of_slower(*timing, info->timing);
    }
    result.timing =
        timing_of_slower(result.timing, timing_after_reading(look->columns, 1, look->ahead));
    EACH (i, look->leaves)
        if (!keep_leaf(inference, &look->leaves.items[i], look, result.timing)) return false;
    result.look_back = look;
    set_stream_info(analysis, op_result(op), result);
    return true;
}

/* Whether only sums read the softmax's weights. An online softmax shifts its weights by the maximum
 * so far, which only a sum can correct by rescaling. */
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

void find_running_softmaxes(StreamAnalysis *analysis) {
    Arena *arena = analysis->module->arena;
    const Block *body = analysis->function->body;
    Uses uses = uses_find(arena, body);
    EACH (i, body->ops) {
        Softmax softmax;
        if (!as_softmax(op_result(body->ops.items[i]), &softmax)) continue;
        Axes axes = streamed_axes(analysis, softmax.weights);
        if (axes.count != 1 || axes.items[0] != softmax.axis || !is_only_summed(&uses, &softmax))
            continue;
        const Value *shifted = op_operand(softmax.weights->op, 0);
        set_stream_info(analysis, shifted, (StreamInfo){.kind = STREAM_INNER});
        set_stream_info(analysis, op_operand(shifted->op, 1), (StreamInfo){.kind = STREAM_INNER});
    }
}

void set_running_weights(StreamAnalysis *analysis, const Softmax *softmax) {
    StreamInfo info = *stream_info(analysis, softmax->scores);
    info.history = 0;
    info.look_back = NULL;
    info.is_running_weight = true;
    set_stream_info(analysis, softmax->weights, info);
}
