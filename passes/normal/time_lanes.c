/* time-lanes: puts time along the vector lanes in convolutions that have too few channels to fill
 * them.
 *
 *     h[t, c] = contract window(x)[t, k, i], W          h[c, t] = contract window(x)[i, t, k], W
 *     y[t, c] = tanh(h) + x                       ->    y[c, t] = tanh(h) + x
 *
 * The narrow values that work along time connects to a convolution are a group, which is turned as
 * a whole if the lanes that it gains repay moving the values at its edges. */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"
#include "support/integer.h"

typedef struct Turning {
    Arena *arena;
    const Platform *platform;
    Uses uses;
    WeightValues weights;
    Map own_ops; /* the function's, without those in regions */
    Map times;   /* each grouped value's time axis */
    Map turned;  /* the operations that were chosen */
} Turning;

typedef struct Group {
    Values values;
    Map ops;
    double cost, turned_cost;
} Group;

static int time_of(const Turning *turning, const Value *value) {
    const int *axis = map_get_pointer(&turning->times, value);
    return axis ? *axis : AXIS_ABSENT;
}

/* Returns how many elements follow each position, without a window's taps; or 0 if that varies. */
static int64_t channels_of(const Value *value, int time) {
    int64_t channels = 1;
    for (int axis = time + 1 + (value_defined_by(value, OP_WINDOW) != NULL);
         axis < value_rank(value); axis++) {
        const Size *extent = value_extent(value, axis);
        if (!size_is_constant(extent) || size_value(extent) > MOST_LANES) return 0;
        channels *= size_value(extent);
    }
    return channels;
}

static bool is_narrow(const Turning *turning, const Value *value, int time) {
    int64_t channels = channels_of(value, time);
    return channels && channels < platform_lead(turning->platform)->lanes;
}

/* Such a value is read in any layout for free. */
static bool is_free(const Turning *turning, const Value *value) {
    return is_fixed(&turning->weights, value) || value_defined_by(value, OP_BROADCAST);
}

/* Returns an operand's time axis, given the result's; or a negative number. */
static int time_in_operand(const Op *op, int operand, int time) {
    bool is_along = op->attributes.axis == time;
    switch (op->kind) {
    case OP_ELEMENTWISE:
    case OP_CONCAT: return time;
    case OP_SLICE: return !is_along || op->attributes.step == 1 ? time : AXIS_MIXED;
    case OP_WINDOW: return is_along && op->attributes.step == 1 ? time : AXIS_MIXED;
    case OP_CONTRACT: return operand_axis(op, operand, time);
    default: return AXIS_MIXED;
    }
}

static bool can_turn(const Turning *turning, const Op *op, int time) {
    if (!set_has(&turning->own_ops, op) || time < 0 || time >= value_rank(op_result(op)) ||
        !op->operands.count || !is_narrow(turning, op_result(op), time))
        return false;
    EACH (i, op->operands) {
        const Value *operand = op_operand(op, i);
        int axis = time_in_operand(op, i, time), known = time_of(turning, operand);
        if (axis == AXIS_MIXED || (known >= 0 && known != axis)) return false;
        if (axis >= 0 && !is_free(turning, operand) && !is_narrow(turning, operand, axis))
            return false;
    }
    return true;
}

static void add_value(Turning *turning, Group *group, Value *value, int time) {
    if (time < 0 || is_free(turning, value) || time_of(turning, value) >= 0) return;
    map_set_pointer(turning->arena, &turning->times, value,
                    arena_copy(turning->arena, &time, sizeof time));
    PUSH(turning->arena, group->values, value);
}

static void add_op(Turning *turning, Group *group, const Op *op, int time) {
    int known = time_of(turning, op_result(op));
    if ((known >= 0 && known != time) || !can_turn(turning, op, time)) return;
    set_add(turning->arena, &group->ops, op);
    add_value(turning, group, op_result(op), time);
    EACH (i, op->operands)
        add_value(turning, group, op_operand(op, i), time_in_operand(op, i, time));
}

static void grow(Turning *turning, Group *group) {
    EACH (i, group->values) {
        const Value *value = group->values.items[i];
        int time = time_of(turning, value);
        if (value->op) add_op(turning, group, value->op, time);
        Users users = users_of(&turning->uses, value);
        EACH (j, users) {
            const Op *user = users.items[j];
            if (!user) continue;
            add_op(turning, group, user,
                   user->kind == OP_CONTRACT
                       ? iterator_of_axis(user, op_operand(user, 0) != value, time)
                       : time);
        }
    }
}

static bool is_at_edge(const Turning *turning, const Group *group, const Value *value) {
    Users users = users_of(&turning->uses, value);
    EACH (i, users)
        if (!set_has(&group->ops, users.items[i])) return true;
    return !set_has(&group->ops, value->op);
}

static void price_value(const Turning *turning, Group *group, const Value *value,
                        const Target *target) {
    /* Taps read time at every alignment, so half of their loads span two cache lines. */
    const double misalignment = 1.2;
    int64_t channels = channels_of(value, time_of(turning, value));
    double elements = typical_elements(&value->type.shape);
    if (channels > 1 && is_at_edge(turning, group, value))
        group->turned_cost += cost_of_moving(target, elements);
    if (!set_has(&group->ops, value->op)) return;
    Shape summed = summed_shape(value->op);
    double work = value->op->kind == OP_CONTRACT
                      ? cost_of_multiply_adds(target, elements * typical_elements(&summed))
                  : value->op->kind == OP_ELEMENTWISE
                      ? cost_of_elementwise(target, value->op->attributes.scalar, elements)
                      : 0;
    group->cost +=
        channels > 1 ? work * (double)round_up(channels, target->lanes) / (double)channels : work;
    group->turned_cost += work * misalignment;
}

/* All of a platform's targets share the layout, so each has a say. */
static void consider(Turning *turning, const Op *window) {
    Group group = {0};
    add_op(turning, &group, window, window->attributes.axis);
    grow(turning, &group);
    for (int target = 0; target < turning->platform->count; target++)
        EACH (i, group.values)
            price_value(turning, &group, group.values.items[i], turning->platform->targets[target]);
    for (int i = 0; is_clear_gain(group.cost, group.turned_cost) && i < group.values.count; i++)
        if (set_has(&group.ops, group.values.items[i]->op))
            set_add(turning->arena, &turning->turned, group.values.items[i]->op);
}

/* A value from outside the group is copied into the new layout, since taps read it many times. */
static Value *with_time_last(Rewriter *rewriter, Value *old, int time) {
    const Turning *turning = rewriter->context;
    Value *value = rewritten(rewriter, old);
    int last = value_rank(old) - 1;
    bool is_moved = !is_free(turning, old) && !set_has(&turning->turned, old->op) &&
                    innermost_axis(value) != time;
    value = build_move_axis(rewriter->builder, value, time, last);
    return is_moved ? build_store(rewriter->builder, value) : value;
}

/* A contraction takes in the transposes of its operands. */
static Value *turn_contraction(Rewriter *rewriter, const Op *op, int time) {
    const Turning *turning = rewriter->context;
    Values operands = rewritten_all(rewriter, op->operands);
    EACH (i, operands) {
        int axis = operand_axis(op, i, time);
        if (axis < 0 || set_has(&turning->turned, op_operand(op, i)->op)) continue;
        operands.items[i] =
            build_move_axis(rewriter->builder, with_time_last(rewriter, op_operand(op, i), axis),
                            value_rank(op_operand(op, i)) - 1, axis);
    }
    Axes labels = axes_remove(op->attributes.axes, time);
    axes_push(&labels, op->attributes.axes.items[time]);
    return build_contract(rewriter->builder, operands.items[0], op->attributes.left,
                          operands.items[1], op->attributes.right, labels);
}

static bool turn_op(Rewriter *rewriter, const Op *op) {
    const Turning *turning = rewriter->context;
    if (!set_has(&turning->turned, op)) return false;
    Builder *builder = rewriter->builder;
    const Value *old = op_result(op);
    int time = time_of(turning, old), last = value_rank(op_operand(op, 0)) - 1, moved = 1;
    Value *value = NULL;
    if (op->kind == OP_CONTRACT) {
        value = turn_contraction(rewriter, op, time);
    } else {
        Op pattern = *op;
        int axis = op->attributes.axis;
        if (op->kind != OP_ELEMENTWISE)
            pattern.attributes.axis = axis == time ? last : axis - (axis > time);
        Values operands = {0};
        EACH (i, op->operands)
            PUSH(turning->arena, operands, with_time_last(rewriter, op_operand(op, i), time));
        Shape shape = old->type.shape;
        moved += op->kind == OP_WINDOW;
        for (int i = 0; i < moved; i++)
            shape = shape_insert(shape_remove(shape, time), shape.rank - 1, shape.extents[time]);
        value = build_like(builder, &pattern, operands, shape);
    }
    if (!value->name) value->name = old->name;
    for (int i = 0; i < moved; i++)
        value = build_move_axis(builder, value, value_rank(value) - 1, time);
    rewrite_set(rewriter, old, value);
    return true;
}

void put_time_along_lanes(Module *module, Function *function, const PassOptions *options) {
    const Block *body = function->body;
    Turning turning = {module->arena, &options->platform, uses_find(module->arena, body),
                       .weights = weight_values_find(module->arena, body)};
    EACH (i, body->ops)
        set_add(module->arena, &turning.own_ops, body->ops.items[i]);
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (op->kind != OP_WINDOW || time_of(&turning, op_result(op)) >= 0) continue;
        size_t before = turning.turned.count;
        consider(&turning, op);
        if (turning.turned.count > before)
            module_remark(module, "time-lanes", function, op->span,
                          "has too few channels to fill a vector, so time goes along the lanes");
    }
    if (turning.turned.count) rewrite_function(module, function, turn_op, &turning);
}
