/* groups: does the work on groups of channels as they lie in memory, if those channels come last.
 *
 *     g = x[p, c] seen as [G, c / G * p]           t = sum(f(x), p)
 *     s = sum(f(g), 1)                       ->    s = sum(t seen as [G, c / G], 1)
 *
 * A group normalisation after a convolution is the usual case. As it is written, neighbouring lanes
 * would be a whole row of channels apart. */
#include "passes/normal/normal.h"
#include "passes/passes.h"

/* A view that cuts its source into pieces, of which the last two are the groups and their members,
 * and then reorders and joins them. */
typedef struct Grouping {
    const Op *transpose;
    Shape shape;          /* of the view */
    int owners[MAX_RANK]; /* the view's axis that each of the source's pieces is in */
} Grouping;

/* A value of the view's shape, held in the source's order with whole channels. */
typedef struct Held {
    const Grouping *grouping;
    Value *value;
} Held;

typedef struct Groups {
    Arena *arena;
    Map seen, views, held;
} Groups;

static const Shape *pieces_of(const Grouping *grouping) {
    return &op_operand(grouping->transpose, 0)->type.shape;
}

static bool read_grouping(const Value *view, Grouping *grouping) {
    const Op *reshape = value_defined_by(view, OP_RESHAPE);
    const Op *transpose = value_defined_by(reshape ? op_operand(reshape, 0) : view, OP_TRANSPOSE);
    if (!transpose || value_rank(op_result(transpose)) < 3) return false;
    *grouping = (Grouping){transpose, .shape = view->type.shape};
    const Axes *order = &transpose->attributes.axes;
    int next = 0;
    for (int axis = 0; axis < value_rank(view); axis++)
        for (const Size *rest = value_extent(view, axis); !size_is(rest, 1); next++) {
            if (next == order->count) return false;
            rest = size_divide_exactly(rest, value_extent(op_result(transpose), next));
            if (!rest) return false;
            grouping->owners[order->items[next]] = axis;
        }
    return next == order->count;
}

/* Whether the sum is over each group's members and some positions, and keeps the rest in order. */
static bool sums_groups(const Grouping *grouping, const Op *sum) {
    int last = pieces_of(grouping)->rank - 1, kept = -1, summed = 0;
    for (int piece = 0; piece <= last; piece++) {
        int axis = grouping->owners[piece];
        bool is_summed = axes_find(&sum->attributes.axes, axis) >= 0;
        if (piece >= last - 1 && is_summed != (piece == last)) return false;
        if (!is_summed && axis <= kept) return false;
        summed += is_summed;
        if (!is_summed) kept = axis;
    }
    return summed > 1 && size_is_constant(pieces_of(grouping)->extents[last]) &&
           size_is_constant(pieces_of(grouping)->extents[last - 1]);
}

/* Notes the groupings that the block's sums read through elementwise work. */
static void find_views(Groups *groups, const Block *block) {
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_views(groups, op->regions[region]);
        const Op *sum = op->kind == OP_REDUCE ? op : map_get_pointer(&groups->seen, op);
        Grouping grouping;
        if (sum && (op->kind == OP_REDUCE || op->kind == OP_ELEMENTWISE)) {
            EACH (j, op->operands)
                if (op_operand(op, j)->op)
                    map_set_pointer(groups->arena, &groups->seen, op_operand(op, j)->op, sum);
        } else if (sum && read_grouping(op_result(op), &grouping) && sums_groups(&grouping, sum)) {
            map_set_pointer(groups->arena, &groups->views, op,
                            arena_copy(groups->arena, &grouping, sizeof grouping));
        }
    }
}

static Shape with_channels(Shape pieces) {
    int last = pieces.rank - 1;
    return shape_with(shape_remove(pieces, last), last - 1,
                      size_multiply(pieces.extents[last - 1], pieces.extents[last]));
}

/* What is the same for a whole group is written out for each channel, so that it fills vectors. */
static Value *join_channels(Builder *builder, Value *pieces) {
    const Shape *shape = &pieces->type.shape;
    const Op *broadcast = value_defined_by(pieces, OP_BROADCAST);
    int group = shape->rank - 2;
    if (!broadcast || axes_find(&broadcast->attributes.axes, group) < 0)
        return build_normal_view(builder, pieces, with_channels(*shape));
    Value *small = op_operand(broadcast, 0);
    Axes places = broadcast->attributes.axes;
    if (LAST(places) == group)
        small = build_repeat(builder, small, value_rank(small), shape->extents[group + 1]);
    else
        places.count--;
    small = build_store(builder, build_reshape(builder, small, with_channels(small->type.shape)));
    return build_broadcast(builder, small, with_channels(*shape), places);
}

static Value *in_source_order(Rewriter *rewriter, const Grouping *grouping, Value *old) {
    const Groups *groups = rewriter->context;
    Builder *builder = rewriter->builder;
    const Held *held = map_get_pointer(&groups->held, old);
    if (held && held->grouping == grouping) return held->value;
    Value *value = build_reshape(builder, rewritten(rewriter, old),
                                 op_result(grouping->transpose)->type.shape);
    value = build_transpose(builder, value, axes_invert(&grouping->transpose->attributes.axes));
    return join_channels(builder, build_normal_view(builder, value, value->type.shape));
}

static void hold(Rewriter *rewriter, const Op *op, Held held) {
    Groups *groups = rewriter->context;
    Builder *builder = rewriter->builder;
    map_set_pointer(groups->arena, &groups->held, op_result(op),
                    arena_copy(groups->arena, &held, sizeof held));
    Value *view =
        build_transpose(builder, build_reshape(builder, held.value, *pieces_of(held.grouping)),
                        held.grouping->transpose->attributes.axes);
    rewrite_set(rewriter, op_result(op), build_reshape(builder, view, held.grouping->shape));
}

static Value *sum_channels_first(Builder *builder, const Op *sum, const Held *held) {
    const Shape *pieces = pieces_of(held->grouping);
    Axes positions = {0};
    Shape split = {0};
    for (int piece = 0; piece < pieces->rank; piece++)
        if (piece < pieces->rank - 1 &&
            axes_find(&sum->attributes.axes, held->grouping->owners[piece]) >= 0)
            axes_push(&positions, piece);
        else
            split.extents[split.rank++] = pieces->extents[piece];
    Value *channels = build_reduce(builder, sum->attributes.scalar, held->value, positions);
    Value *totals = build_reduce(builder, sum->attributes.scalar,
                                 build_reshape(builder, build_store(builder, channels), split),
                                 axes_range(split.rank - 1, 1));
    return build_reshape(builder, totals, op_result(sum)->type.shape);
}

static bool regroup(Rewriter *rewriter, const Op *op) {
    const Groups *groups = rewriter->context;
    Builder *builder = rewriter->builder;
    const Grouping *grouping = map_get_pointer(&groups->views, op);
    if (grouping) {
        Value *pieces = rewritten(rewriter, op_operand(grouping->transpose, 0));
        hold(rewriter, op, (Held){grouping, join_channels(builder, pieces)});
        return true;
    }
    const Held *held = NULL;
    for (int i = 0; !held && i < op->operands.count; i++)
        held = map_get_pointer(&groups->held, op_operand(op, i));
    if (!held) return false;
    if (op->kind == OP_ELEMENTWISE) {
        Values operands = {0};
        EACH (i, op->operands)
            PUSH(groups->arena, operands,
                 in_source_order(rewriter, held->grouping, op_operand(op, i)));
        hold(rewriter, op,
             (Held){held->grouping, build_like(builder, op, operands, held->value->type.shape)});
    } else if (op->kind == OP_REDUCE && sums_groups(held->grouping, op)) {
        rewrite_set(rewriter, op_result(op), sum_channels_first(builder, op, held));
    } else if (op->kind == OP_RESHAPE) {
        rewrite_set(rewriter, op_result(op),
                    build_normal_view(builder, rewritten(rewriter, op_operand(op, 0)),
                                      op_result(op)->type.shape));
    } else {
        return false;
    }
    return true;
}

void follow_groups(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Groups groups = {.arena = module->arena};
    find_views(&groups, function->body);
    if (groups.views.count) rewrite_function(module, function, regroup, &groups);
}
