/* layouts: chooses which axis lies along the vector lanes, for elementwise work that is summed.
 *
 *     s[t, c, n] = scan d[t, c] * A[c, n], ...        s[t, n, c] = scan d[t, c] * At[n, c], ...
 *     y[t, c] = sum(s * C[t, n], n)             ->    y[t, c] = sum(s * C[t, n], n)
 *
 * Values that elementwise operations and loops connect are a group, and share one layout. Each axis
 * is priced as the group's last: by the elements that producers and consumers would have to move
 * across their own layouts, by the sums that would have to add up a vector's lanes, and by the
 * lanes that a short axis would leave empty. A group that no sum reads is left alone, since fusion
 * reads and writes through any transpose. */
#include "ir/target/cost.h"
#include "ir/tensor/index.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/tiling.h"
#include "passes/analysis/weights.h"
#include "passes/normal/turn.h"
#include "passes/passes.h"

#include <math.h>

/* A loop's sequences have one more axis than its steps, so a group counts axes from the last. */
typedef struct Group {
    struct Group *parent; /* once it has joined another */
    Shape shape;          /* the trailing axes that all its values have */
    bool has_loop;
    unsigned summed; /* a bit for each axis that some sum goes along */
    bool is_read_by_sum;
    double work; /* of its elementwise operations, on full vectors */
    double costs[MAX_RANK];
    int chosen;
} Group;

typedef struct Layouts {
    Turning turning;
    Arena *arena;
    WeightValues weights;
    bool streams;
    Map groups;
    VECTOR(Group *) all;
} Layouts;

static bool is_loop(const Op *op) {
    return op->kind == OP_RECUR || op->kind == OP_SCAN;
}

/* A view whose last axis isn't the one that lies in order in memory. */
static bool is_across(const Value *value) {
    return innermost_axis(value) != value_rank(value) - 1;
}

static Group *group_of(const Layouts *layouts, const Value *value) {
    Group *group = map_get_pointer(&layouts->groups, value);
    for (; group && group->parent; group = group->parent)
        if (group->parent->parent) group->parent = group->parent->parent;
    return group;
}

static void start_group(Layouts *layouts, const Value *value, bool has_loop) {
    if (is_fixed(&layouts->weights, value) || is_generated(value)) return;
    Group *group = NEW(layouts->arena, Group);
    *group = (Group){.shape = value->type.shape, .has_loop = has_loop};
    map_set_pointer(layouts->arena, &layouts->groups, value, group);
    PUSH(layouts->arena, layouts->all, group);
}

static void join(const Layouts *layouts, const Value *left, const Value *right) {
    Group *first = group_of(layouts, left), *second = group_of(layouts, right);
    if (!first || !second || first == second) return;
    second->parent = first;
    first->has_loop |= second->has_loop;
    if (second->shape.rank < first->shape.rank) first->shape = second->shape;
}

static void find_groups(Layouts *layouts, const Block *block);

static void group_loop(Layouts *layouts, const Op *loop) {
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count;
    EACH (i, body->arguments) {
        start_group(layouts, body->arguments.items[i], true);
        join(layouts, body->arguments.items[i], op_operand(loop, i));
    }
    find_groups(layouts, body);
    EACH (i, loop->results) {
        start_group(layouts, loop->results.items[i], true);
        join(layouts, loop->results.items[i], loop_yield(loop, i));
        if (i < carries) join(layouts, loop->results.items[i], body->arguments.items[i]);
        /* All the parts of a scan have one shape, and its sequences are like its results. */
        if (loop->kind != OP_SCAN) continue;
        join(layouts, loop->results.items[i], op_result(loop));
        join(layouts, loop->results.items[i], body->arguments.items[i]);
    }
}

static void find_groups(Layouts *layouts, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->results.count && is_fixed(&layouts->weights, op_result(op))) continue;
        if (op->attributes.form != LOOP_FORM_OPEN) continue;
        if (is_loop(op)) {
            group_loop(layouts, op);
        } else if (op->kind == OP_ELEMENTWISE) {
            start_group(layouts, op_result(op), false);
            EACH (j, op->operands)
                join(layouts, op_result(op), op_operand(op, j));
        } else if (op_info(op->kind)->is_view && is_across(op_result(op))) {
            start_group(layouts, op_result(op), false);
        } else if (op_is_control(op)) {
            for (int region = 0; region < op_info(op->kind)->region_count; region++)
                find_groups(layouts, op->regions[region]);
        }
    }
}

static double moving_cost(const Layouts *layouts, const Value *value) {
    return cost_of_moving(layouts->turning.target, typical_elements(&value->type.shape));
}

/* What it costs to read a value from outside a group with the lanes along this axis. */
static double reading_cost(const Layouts *layouts, const Value *value, int axis) {
    const Op *broadcast = value_defined_by(value, OP_BROADCAST);
    if (broadcast) {
        axis = axes_find(&broadcast->attributes.axes, axis);
        return axis < 0 ? 0 : reading_cost(layouts, op_operand(broadcast, 0), axis);
    }
    bool is_free =
        is_fixed(&layouts->weights, value) || is_generated(value) || innermost_axis(value) == axis;
    return is_free ? 0 : moving_cost(layouts, value);
}

/* Whether the operation is a sum that reads each element of this operand once. */
static bool sums_once(const Op *op, int operand) {
    return (op->kind == OP_REDUCE || op->kind == OP_CONTRACT) && summed_shape(op).rank &&
           !operand_is_reread(op, operand);
}

/* What it costs an operation outside the group if this axis of its operand is in the lanes. */
static double consuming_cost(const Layouts *layouts, const Op *op, int operand, int axis) {
    const Value *value = op_operand(op, operand), *result = op_result(op);
    if (!sums_once(op, operand)) {
        int wanted = op->kind == OP_TRANSPOSE ? LAST(op->attributes.axes) : value_rank(value) - 1;
        return axis == wanted ? 0 : moving_cost(layouts, value);
    }
    int place = iterator_of_axis(op, operand, axis);
    if (place >= 0 && place < value_rank(result)) {
        if (place == value_rank(result) - 1) return 0;
        return moving_cost(layouts, op->kind == OP_REDUCE ? result : value);
    }
    /* A loop's kernel can only add up its states if each lane keeps a sum of its own. */
    double stored = group_of(layouts, value)->has_loop ? typical_elements(&value->type.shape) : 0;
    return cost_of_lane_sums(layouts->turning.target, typical_elements(&result->type.shape)) +
           cost_of_storing(layouts->turning.target, stored);
}

/* Adds the cost of bringing a value into a group from outside it. */
static void price_input(const Layouts *layouts, Group *group, const Value *value, double trips) {
    for (int back = 0; group && !group_of(layouts, value) && back < group->shape.rank; back++)
        group->costs[back] += trips * reading_cost(layouts, value, axis_from_last(value, back));
}

/* Adds the cost of a value's leaving its group, for an operand of `op` or else in row-major order.
 */
static void price_output(const Layouts *layouts, const Value *value, const Op *op, int operand,
                         double trips) {
    Group *group = group_of(layouts, value);
    for (int back = 0; group && back < group->shape.rank; back++) {
        int axis = axis_from_last(value, back);
        group->costs[back] += trips * (op ? consuming_cost(layouts, op, operand, axis)
                                          : (back > 0) * moving_cost(layouts, value));
        if (!op || !sums_once(op, operand)) continue;
        group->is_read_by_sum = true;
        if (iterator_of_axis(op, operand, axis) >= value_rank(op_result(op)))
            group->summed |= 1U << back;
    }
}

static void price_block(const Layouts *layouts, const Block *block, double trips);

/* The first carries are read once, which counts for nothing beside the steps. */
static void price_loop(const Layouts *layouts, const Op *loop, double trips) {
    const Block *body = loop->regions[0];
    for (int i = loop->attributes.count; i < loop->operands.count; i++)
        price_input(layouts, group_of(layouts, body->arguments.items[i]), op_operand(loop, i),
                    trips);
    trips *= size_typical(loop->attributes.length);
    price_block(layouts, body, trips);
    EACH (i, body->results)
        price_input(layouts, group_of(layouts, loop->results.items[i]), body->results.items[i],
                    trips);
}

static void price_op(const Layouts *layouts, const Op *op, double trips) {
    Group *group = op->results.count ? group_of(layouts, op_result(op)) : NULL;
    if (group && is_loop(op)) {
        price_loop(layouts, op, trips);
    } else if (group && op->kind == OP_ELEMENTWISE) {
        double work = cost_of_elementwise(layouts->turning.target, op->attributes.scalar,
                                          typical_elements(&op_result(op)->type.shape));
        group->work += trips * work;
        EACH (i, op->operands)
            price_input(layouts, group, op_operand(op, i), trips);
    } else {
        for (int back = 0; group && back < group->shape.rank; back++)
            group->costs[back] +=
                trips * reading_cost(layouts, op_result(op), axis_from_last(op_result(op), back));
        EACH (i, op->operands)
            price_output(layouts, op_operand(op, i), op, i, trips);
        for (int i = 0; op_is_control(op) && i < op_info(op->kind)->region_count; i++) {
            price_block(layouts, op->regions[i], trips);
            EACH (j, op->regions[i]->results)
                price_output(layouts, op->regions[i]->results.items[j], NULL, 0, trips);
        }
    }
}

static void price_block(const Layouts *layouts, const Block *block, double trips) {
    EACH (i, block->ops)
        price_op(layouts, block->ops.items[i], trips);
}

static const Size *extent_of(const Group *group, int back) {
    return group->shape.extents[group->shape.rank - 1 - back];
}

static double cost_along(const Target *target, const Group *group, int back) {
    double extent = fmax(size_typical(extent_of(group, back)), 1);
    return group->costs[back] + group->work * fmax(target->lanes / extent, 1);
}

/* An axis must be known to fill a cache line, which a streamed one doesn't. Only where the last one
 * leaves most lanes empty is a run-time axis worth that risk, and then not for a state or a stream.
 */
static bool may_be_last(const Layouts *layouts, const Group *group, int back) {
    const Target *target = layouts->turning.target;
    const Size *extent = extent_of(group, back);
    if (size_is_constant(extent)) return size_value(extent) >= line_floats(target);
    return !layouts->streams && !group->has_loop &&
           2 * extent_of(group, 0)->range.most < target->lanes &&
           size_typical(extent) >= line_floats(target);
}

static void choose_axis(const Layouts *layouts, Group *group) {
    const Target *target = layouts->turning.target;
    if (!group->is_read_by_sum || !group->shape.rank) return;
    double best = cost_along(target, group, 0);
    for (int back = 1; back < group->shape.rank; back++) {
        double cost = cost_along(target, group, back);
        if (!may_be_last(layouts, group, back) || !is_clear_gain(best, cost)) continue;
        best = cost;
        group->chosen = back;
    }
}

static int chosen_for(const Turning *turning, const Value *value) {
    const Group *group = group_of((const Layouts *)turning, value);
    return group ? group->chosen : 0;
}

/* Whether the value has a size that is in memory anyway: that of an argument, of a loop's results
 * or of a layer on those. Attention's scores don't, and must never be stored whole. */
static bool has_stored_size(const Layouts *layouts, const Value *value, int *budget) {
    const Op *op = value->op;
    if (!op || op_is_control(op) || op->kind == OP_GATHER || op->kind == OP_STORE) return true;
    if (op->kind == OP_BROADCAST || --*budget < 0) return false;
    if (op->kind == OP_CONTRACT && !is_fixed(&layouts->weights, op_operand(op, 0)) &&
        !is_fixed(&layouts->weights, op_operand(op, 1)))
        return false;
    EACH (i, op->operands)
        if (!is_fixed(&layouts->weights, op_operand(op, i)) &&
            has_stored_size(layouts, op_operand(op, i), budget))
            return true;
    return false;
}

/* A sum along the lanes reads whole vectors, so what lies across them is moved once beforehand. */
static bool turn_view(Rewriter *rewriter, const Op *op) {
    enum { MOST_VISITS = 256 }; /* This only bounds the time that the search takes. */
    Value *old = op_result(op);
    const Group *group = group_of(rewriter->context, old);
    if (!(group->summed & 1U << group->chosen) ||
        axis_from_last(old, group->chosen) == innermost_axis(old) ||
        !has_stored_size(rewriter->context, old, &(int){MOST_VISITS}))
        return false;
    rewrite_copy(rewriter, op);
    set_turned(rewriter, old, build_store(rewriter->builder, turned(rewriter, old, group->chosen)));
    return true;
}

static bool lay_out_op(Rewriter *rewriter, const Op *op) {
    if (!op_info(op->kind)->is_view) return turn_op(rewriter, op);
    return group_of(rewriter->context, op_result(op)) && turn_view(rewriter, op);
}

void choose_layouts(Module *module, Function *function, const PassOptions *options) {
    Layouts layouts = {{platform_lead(&options->platform), chosen_for},
                       module->arena,
                       .weights = weight_values_find(module->arena, function->body),
                       .streams = options->stream_dimension != NULL};
    find_groups(&layouts, function->body);
    price_block(&layouts, function->body, 1);
    EACH (i, function->body->results)
        price_output(&layouts, function->body->results.items[i], NULL, 0, 1);
    EACH (i, layouts.all)
        choose_axis(&layouts, layouts.all.items[i]);
    rewrite_function(module, function, lay_out_op, &layouts);
}
