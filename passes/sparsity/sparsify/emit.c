/* Writes a family of gated regions as IR:
 *
 *     totals, stacks = recur open_e in gate, W_e in weights from totals {
 *       rows, count = the positions of open_e, by a running count
 *       bind n = count {
 *         the nodes, on gather(input, rows[:n])
 *         scatter each exit into its total, or into its fill
 *       }
 *     }
 *
 * The loop runs over the family's regions or over one region's groups, and is left out if there is
 * only one step. A gate without rows gets an `if` instead of the `bind`. */
#include "passes/sparsity/sparsify/routing.h"

#include <string.h>

typedef struct Emission {
    Rewriter *rewriter;
    Builder *builder;
    Arena *arena;
    GatedRegions family;
    const GatedRegion *region; /* the family's first region, which stands for them all */
    const Route *route;
    Values sequences; /* the loop's sequences */
    Map sources;      /* by input node, or by route for the gate: its value in one step */
    VECTOR(Total *) totals;
    Map values;  /* by node */
    Value *rows; /* the indices of the open rows */
} Emission;

static const Size *constant(const Emission *emission, int64_t value) {
    return size_constant(&emission->builder->module->sizes, value);
}

/* Shapes. Within a step, the group's axis is gone, and the row axes are merged into one, in the
 * place of the last of them. */

static bool is_kept(const Route *route, const GateAxes *gate_axes, int axis) {
    return gate_axes->of[axis] == WHOLE ||
           (route->rows.count && gate_axes->of[axis] == LAST(route->rows));
}

static int kept_before(const Route *route, const GateAxes *gate_axes, int axis) {
    int count = 0;
    for (int other = 0; other < axis; other++)
        count += is_kept(route, gate_axes, other);
    return count;
}

static Shape shape_in_step(const Route *route, const GateAxes *gate_axes, const Shape *whole,
                           const Size *rows) {
    Shape shape = {0};
    for (int axis = 0; axis < whole->rank; axis++)
        if (is_kept(route, gate_axes, axis))
            shape.extents[shape.rank++] =
                gate_axes->of[axis] == WHOLE ? whole->extents[axis] : rows;
    return shape;
}

static const Size *all_rows(const Emission *emission) {
    const Size *count = constant(emission, 1);
    EACH (i, emission->route->rows)
        count = size_multiply(
            count, value_extent(emission->route->gate->value, emission->route->rows.items[i]));
    return count;
}

/* The order of axes that leaves out the group's axis, and puts the row axes side by side. */
static Axes joining_order(const Route *route, const GateAxes *gate_axes, int rank) {
    int group = gate_axes_find(gate_axes, route->group);
    Axes order = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (!is_kept(route, gate_axes, axis)) continue;
        for (int i = 0; gate_axes->of[axis] != WHOLE && i < route->rows.count - 1; i++)
            axes_push(&order, gate_axes_find(gate_axes, route->rows.items[i]));
        axes_push(&order, axis);
    }
    EACH (i, order)
        if (group != WHOLE && order.items[i] > group) order.items[i]--;
    return order;
}

/* Merges the row axes of `value`, which is one group of a tensor of the shape `whole`. */
static Value *join_rows(const Emission *emission, Value *value, const GateAxes *gate_axes,
                        const Shape *whole) {
    Value *transposed = build_transpose(emission->builder, value,
                                        joining_order(emission->route, gate_axes, whole->rank));
    return build_reshape(emission->builder, transposed,
                         shape_in_step(emission->route, gate_axes, whole, all_rows(emission)));
}

static Value *split_rows_again(const Emission *emission, Value *value, const GateAxes *gate_axes,
                               const Shape *whole) {
    int group = gate_axes_find(gate_axes, emission->route->group);
    Shape split = group == WHOLE ? *whole : shape_remove(*whole, group), transposed = split;
    Axes order = joining_order(emission->route, gate_axes, whole->rank);
    EACH (i, order)
        transposed.extents[i] = split.extents[order.items[i]];
    return build_transpose(emission->builder, build_reshape(emission->builder, value, transposed),
                           axes_invert(&order));
}

/* The axes that are rows in the node's value, as it is within a step. */
static Axes row_axes(const Route *route, const Node *node) {
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(node->value); axis++)
        if (node->gate_axes.of[axis] != WHOLE && is_kept(route, &node->gate_axes, axis))
            axes_push(&axes, kept_before(route, &node->gate_axes, axis));
    return axes;
}

/* The nodes. */

/* Adapts a list of labels or axes to a step. With a `holder`, it keeps the items for the axes that
 * the holder keeps. With a `target`, the items are axes of the target, and are renumbered to
 * match. */
static Axes renumber(const Route *route, const Axes *items, const GateAxes *holder,
                     const GateAxes *target) {
    Axes kept = {0};
    EACH (i, *items)
        if (holder ? is_kept(route, holder, i) : is_kept(route, target, items->items[i]))
            axes_push(&kept,
                      target ? kept_before(route, target, items->items[i]) : items->items[i]);
    return kept;
}

static Attributes attributes_in_step(const Route *route, const Node *node) {
    const Op *op = node->value->op;
    const GateAxes *first = &node->operands.items[0]->gate_axes;
    Attributes attributes = op->attributes;
    attributes.axis = kept_before(route, first, attributes.axis);
    attributes.count = kept_before(route, first, attributes.count);
    if (op->kind == OP_CONTRACT) {
        attributes.left = renumber(route, &attributes.left, first, NULL);
        attributes.right =
            renumber(route, &attributes.right, &LAST(node->operands)->gate_axes, NULL);
        attributes.axes = renumber(route, &attributes.axes, &node->gate_axes, NULL);
    } else {
        attributes.axes = renumber(route, &attributes.axes, NULL,
                                   op->kind == OP_BROADCAST ? &node->gate_axes : first);
    }
    return attributes;
}

static Value *build_input(const Emission *emission, const Node *node) {
    Value *value = join_rows(emission, map_get_pointer(&emission->sources, node), &node->gate_axes,
                             &node->value->type.shape);
    Axes rows = row_axes(emission->route, node);
    EACH (i, rows)
        value = build_gather(emission->builder, value, emission->rows, rows.items[i], 0);
    return value;
}

static Value *build_node(const Emission *emission, const Node *node) {
    if (node->kind == NODE_INPUT) return build_input(emission, node);
    Shape shape = shape_in_step(emission->route, &node->gate_axes, &node->value->type.shape,
                                emission->rows ? value_extent(emission->rows, 0) : NULL);
    if (node->kind == NODE_GATE)
        return build_splat(emission->builder, (Type){ELEMENT_BOOL, shape}, node->open);
    Op op = *node->value->op;
    op.attributes = attributes_in_step(emission->route, node);
    Values operands = {0};
    EACH (i, node->operands)
        PUSH(emission->arena, operands,
             map_get_pointer(&emission->values, node->operands.items[i]));
    Builder builder = *emission->builder;
    builder.span = op.span;
    return build_like(&builder, &op, operands, shape);
}

/* The exits. */

static Value *build_fill(const Emission *emission, const Exit *exit) {
    const Type *type = &exit->node->value->type;
    Shape shape =
        shape_in_step(emission->route, &exit->node->gate_axes, &type->shape, all_rows(emission));
    return build_splat(emission->builder, (Type){type->element, shape}, exit->fill);
}

/* Sums the exits that add to the same elements of a total. Returns NULL for all but the first of
 * them. */
static Value *build_terms(const Emission *emission, const Exit *exit) {
    Value *value = map_get_pointer(&emission->values, exit->node);
    EACH (i, emission->region->exits) {
        const Exit *other = &emission->region->exits.items[i];
        if (other == exit || !exit->total || other->total != exit->total ||
            memcmp(&other->node->gate_axes, &exit->node->gate_axes, sizeof(GateAxes)) != 0)
            continue;
        if (other < exit) return NULL;
        value = build_binary(emission->builder, SCALAR_ADD, value,
                             map_get_pointer(&emission->values, other->node));
    }
    return value;
}

/* Scatters an exit's rows: it adds them to `sum`, or else writes them into a tensor of the exit's
 * fill. */
static Value *build_exit(const Emission *emission, const Exit *exit, Value *sum) {
    Builder *builder = emission->builder;
    Value *value = build_terms(emission, exit);
    if (!value) return sum;
    Axes rows = row_axes(emission->route, exit->node);
    if (!rows.count) return sum ? build_binary(builder, SCALAR_ADD, sum, value) : value;
    EACH (i, rows) {
        Type type = {value->type.element,
                     shape_with(value->type.shape, rows.items[i], all_rows(emission))};
        bool adds = sum && i == rows.count - 1;
        value = build_scatter_by(builder, adds ? SCALAR_ADD : SCALAR_REPLACE,
                                 adds ? sum : build_splat(builder, type, exit->fill),
                                 emission->rows, value, rows.items[i], 0);
    }
    return value;
}

static int total_number(const Emission *emission, const Total *total) {
    int number = 0;
    while (number < emission->totals.count && emission->totals.items[number] != total)
        number++;
    return number;
}

/* The node of the first exit that adds to the total. The loop carries the total in that node's
 * layout. */
static const Node *leader_of(const Emission *emission, const Total *total) {
    const Exit *exit = emission->region->exits.items;
    while (exit->total != total)
        exit++;
    return exit->node;
}

static Value *change_layout(const Emission *emission, Value *sum, const Node *from,
                            const Node *to) {
    const Shape *whole = &from->value->type.shape;
    return from == to
               ? sum
               : join_rows(emission, split_rows_again(emission, sum, &from->gate_axes, whole),
                           &to->gate_axes, whole);
}

/* Builds a step's results: the totals, and then the other exits. */
static Values build_results(Emission *emission, Values sums, bool is_open) {
    Values results = {0};
    values_append(emission->arena, &results, sums);
    for (int i = 0; is_open && i < emission->region->nodes.count; i++) {
        const Node *node = emission->region->nodes.items[i];
        Value *value = build_node(emission, node);
        if (!value->name) value->name = node->value->name;
        map_set_pointer(emission->arena, &emission->values, node, value);
    }
    EACH (i, emission->region->exits) {
        const Exit *exit = &emission->region->exits.items[i];
        if (!exit->total) {
            Value *value = is_open ? build_exit(emission, exit, NULL) : build_fill(emission, exit);
            PUSH(emission->arena, results, value);
        } else if (is_open) {
            const Node *leader = leader_of(emission, exit->total);
            Value **sum = &results.items[total_number(emission, exit->total)];
            *sum = build_exit(emission, exit, change_layout(emission, *sum, leader, exit->node));
            *sum = change_layout(emission, *sum, exit->node, leader);
        }
    }
    return results;
}

/* One step. */

/* A gate without a limit may be all open. */
static Share known_share(const Emission *emission) {
    Share share = share_of(emission->route->gate);
    return share.open ? share : (Share){constant(emission, 1), constant(emission, 1)};
}

static Values build_branch(Emission *emission, Value *open, Values sums) {
    Block *branches[2];
    for (int i = 0; i < 2; i++) {
        block_begin(emission->builder);
        branches[i] = block_end(emission->builder, build_results(emission, sums, i == 0));
    }
    return with_share(build_if(emission->builder, open, branches[0], branches[1]),
                      known_share(emission));
}

/* The indices of the open rows, in order, and their count. Closed rows are all scattered to one
 * spare slot. */
static Values build_open_rows(const Emission *emission, Value *open) {
    Builder *builder = emission->builder;
    const Size *length = value_extent(open, 0);
    Value *zero = build_splat(builder, (Type){.element = ELEMENT_I64}, (Scalar){0});
    block_begin(builder);
    Value *count = block_argument(builder, zero->type, "count");
    Value *is_open = block_argument(builder, (Type){.element = ELEMENT_BOOL}, "is_open");
    Value *next =
        build_binary(builder, SCALAR_ADD, count, build_convert(builder, is_open, ELEMENT_I64));
    Value *slot = build_select(builder, is_open, count, build_size(builder, length));
    Values counted = build_loop(builder, OP_RECUR, (Attributes){.count = 1, .length = length},
                                VALUES(zero, open), block_end(builder, VALUES(next, slot)));
    Value *rows = build_scatter_by(
        builder, SCALAR_REPLACE, build_repeat(builder, zero, 0, size_offset(length, 1)),
        counted.items[1], build_iota(builder, constant(emission, 0), length), 0, 0);
    rows->name = "rows";
    Values both = {0};
    values_append(emission->arena, &both, VALUES(rows, counted.items[0]));
    return both;
}

/* Opens the rows in which a guard finds a NaN. `open` has a flag for each row, or a single flag if
 * the gate has no rows. */
static Value *open_guarded_rows(const Emission *emission, Value *open, const Guard *guard) {
    Builder *builder = emission->builder;
    const Node *node = guard->input;
    Value *value = join_rows(emission, map_get_pointer(&emission->sources, node), &node->gate_axes,
                             &node->value->type.shape);
    value = build_reshape(builder, value,
                          row_axes(emission->route, node).count ? open->type.shape : (Shape){0});
    value = build_binary(builder, guard->use, build_number(builder, value, 0), value);
    Value *is_nan = build_binary(builder, SCALAR_NOT_EQUAL, value, value);
    return build_binary(builder, SCALAR_OR, open,
                        build_broadcast_to(builder, is_nan, open->type.shape));
}

static Values build_step(Emission *emission, Values sums) {
    Builder *builder = emission->builder;
    const Size *length = all_rows(emission);
    bool has_rows = emission->route->rows.count > 0;
    Value *open = build_reshape(builder, map_get_pointer(&emission->sources, emission->route),
                                has_rows ? (Shape){1, {length}} : (Shape){0});
    EACH (i, emission->region->guards)
        open = open_guarded_rows(emission, open, &emission->region->guards.items[i]);
    if (!has_rows) return build_branch(emission, open, sums);
    Values rows = build_open_rows(emission, open);
    Bind bind = bind_begin(builder, rows.items[1], length, "open");
    emission->rows = build_slice(builder, rows.items[0], 0, constant(emission, 0), bind.size, 1);
    return with_share(bind_end(builder, bind, build_results(emission, sums, true)),
                      known_share(emission));
}

/* The loop. */

/* True where the gate is open. Each axis that isn't free has an extent of 1. */
static Value *build_open(const Emission *emission, const Gate *gate) {
    Builder *builder = emission->builder;
    Value *open = build_convert(builder, rewritten(emission->rewriter, gate->value), ELEMENT_BOOL);
    const Size *one = constant(emission, 1);
    if (gate->is_negated) open = build_unary(builder, SCALAR_NOT, open);
    for (int axis = 0; axis < value_rank(open); axis++)
        if (gate->positions[axis] == POSITION_ANY)
            open = build_repeat(
                builder, build_reduce(builder, SCALAR_OR, open, axes_range(axis, 1)), axis, one);
    for (int axis = 0; axis < value_rank(open); axis++)
        if (gate->positions[axis] >= 0)
            open =
                build_slice(builder, open, axis, constant(emission, gate->positions[axis]), one, 1);
    return open;
}

static const Op *slice_beneath(const Value *value) {
    return value_defined_by(value_defined_by(value, OP_RESHAPE) ? op_operand(value->op, 0) : value,
                            OP_SLICE);
}

/* Stacks the items as a view, if they are consecutive slices of one tensor. Otherwise NULL. */
static Value *view_as_stack(Builder *builder, Values items) {
    const Op *first = slice_beneath(items.items[0]);
    if (!first || !size_is(value_extent(op_result(first), first->attributes.axis), 1)) return NULL;
    int axis = first->attributes.axis;
    EACH (i, items) {
        const Op *slice = slice_beneath(items.items[i]);
        if (!slice || op_operand(slice, 0) != op_operand(first, 0) ||
            slice->attributes.axis != axis ||
            !type_equal(&op_result(slice)->type, &op_result(first)->type) ||
            slice->attributes.start != size_offset(first->attributes.start, i))
            return NULL;
    }
    const Size *count = size_constant(&builder->module->sizes, items.count);
    Value *all =
        build_slice(builder, op_operand(first, 0), axis, first->attributes.start, count, 1);
    return build_reshape(builder, build_move_axis(builder, all, axis, 0),
                         shape_insert(items.items[0]->type.shape, 0, count));
}

static Value *build_stack(const Emission *emission, Values items) {
    Value *view = view_as_stack(emission->builder, items);
    if (view) return view;
    EACH (i, items)
        items.items[i] = build_repeat(emission->builder, items.items[i], 0, constant(emission, 1));
    return build_concat(emission->builder, items, 0);
}

/* Makes an input a sequence of the loop if it differs from step to step, and returns whether it
 * did. */
static bool add_source(Emission *emission, const void *key, Values items, int group_axis) {
    bool differs = false;
    EACH (i, items)
        differs |= items.items[i] != items.items[0];
    map_set_pointer(emission->arena, &emission->sources, key, items.items[0]);
    if (!differs && group_axis == WHOLE) return false;
    Value *sequence = differs ? build_stack(emission, items)
                              : build_move_axis(emission->builder, items.items[0], group_axis, 0);
    PUSH(emission->arena, emission->sequences, sequence);
    return true;
}

typedef VECTOR(const void *) Keys;

/* Returns the keys of the sources that became sequences. */
static Keys add_sources(Emission *emission) {
    Arena *arena = emission->arena;
    Keys keys = {0};
    Values gates = {0};
    EACH (i, emission->family)
        PUSH(arena, gates, build_open(emission, emission->family.items[i]->route->gate));
    if (add_source(emission, emission->route, gates, emission->route->group))
        PUSH(arena, keys, emission->route);
    EACH (number, emission->region->nodes) {
        const Node *node = emission->region->nodes.items[number];
        if (node->kind != NODE_INPUT) continue;
        Values items = {0};
        EACH (i, emission->family)
            PUSH(arena, items,
                 rewritten(emission->rewriter,
                           emission->family.items[i]->nodes.items[number]->value));
        if (add_source(emission, node, items,
                       gate_axes_find(&node->gate_axes, emission->route->group)))
            PUSH(arena, keys, node);
    }
    return keys;
}

static Values start_totals(Emission *emission) {
    Values sums = {0};
    EACH (i, emission->region->exits) {
        const Exit *exit = &emission->region->exits.items[i];
        if (!exit->total || total_number(emission, exit->total) < emission->totals.count) continue;
        PUSH(emission->arena, emission->totals, exit->total);
        Value *sum = exit->total->running;
        sum = sum ? join_rows(emission, sum, &exit->node->gate_axes, &sum->type.shape)
                  : build_fill(emission, exit);
        PUSH(emission->arena, sums, sum);
    }
    return sums;
}

static Values split_outputs(const Emission *emission, Values results) {
    Values split = values_part(results, 0, emission->totals.count);
    EACH (i, emission->region->exits) {
        const Node *node = emission->region->exits.items[i].node;
        if (emission->region->exits.items[i].total) continue;
        Value *value = split_rows_again(emission, results.items[split.count], &node->gate_axes,
                                        &node->value->type.shape);
        PUSH(emission->arena, split, value);
    }
    return split;
}

static Values build_steps(Emission *emission, Values sums, Keys keys) {
    Builder *builder = emission->builder;
    const Route *route = emission->route;
    if (route->group == WHOLE && emission->family.count == 1)
        return split_outputs(emission, build_step(emission, sums));
    block_begin(builder);
    Values carries = block_arguments_like(builder, sums);
    EACH (i, keys) {
        const Value *sequence = emission->sequences.items[i];
        Type step = {sequence->type.element, shape_remove(sequence->type.shape, 0)};
        map_set_pointer(emission->arena, &emission->sources, keys.items[i],
                        block_argument(builder, step, sequence->name));
    }
    Block *body = block_end(builder, split_outputs(emission, build_step(emission, carries)));
    const Size *length = route->group == WHOLE ? constant(emission, emission->family.count)
                                               : value_extent(route->gate->value, route->group);
    values_append(emission->arena, &sums, emission->sequences);
    return build_loop(builder, OP_RECUR, (Attributes){.count = carries.count, .length = length},
                      sums, body);
}

static void set_exit(const Emission *emission, int number, Value *output) {
    Builder *builder = emission->builder;
    EACH (i, emission->family) {
        const Node *node = emission->family.items[i]->exits.items[number].node;
        int group = gate_axes_find(&node->gate_axes, emission->route->group);
        Value *value = output;
        if (group != WHOLE) value = build_move_axis(builder, output, 0, group);
        if (emission->family.count > 1)
            value = build_pick(builder, output, 0, constant(emission, i));
        rewrite_set(emission->rewriter, node->value, value);
    }
}

void emit_family(Rewriter *rewriter, GatedRegions family) {
    Emission emission = {rewriter, rewriter->builder, rewriter->builder->module->arena,
                         family,   family.items[0],   .route = family.items[0]->route};
    Keys keys = add_sources(&emission);
    Values results = build_steps(&emission, start_totals(&emission), keys);
    EACH (i, emission.totals) {
        const Node *leader = leader_of(&emission, emission.totals.items[i]);
        emission.totals.items[i]->running = split_rows_again(
            &emission, results.items[i], &leader->gate_axes, &leader->value->type.shape);
    }
    int next = emission.totals.count;
    EACH (i, emission.region->exits)
        if (!emission.region->exits.items[i].total) set_exit(&emission, i, results.items[next++]);
}
