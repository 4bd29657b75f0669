/* Finds the keys whose scores may matter.
 *
 *     seeds = some keys of the cells whose centres score best
 *     floor = the seeds' threshold, or their k-th best score
 *     prune each cell with  query . centre + |query| * radius < floor
 *
 * More keys can only raise a threshold or a k-th best, so the floor is below the true one. */
#include "passes/analysis/below.h"
#include "passes/sparsity/tree/tree.h"

#include <math.h>

/* These are parameters of the algorithm: more seeds take longer to score, but can raise the
 * floor. */
enum { SEEDS_PER_CELL = 32, FEWEST_SEED_CELLS = 2, TOP_KEYS_PER_SEED_CELL = 8 };
/* A threshold is solved to a few digits less than an f32 holds, so the floor needs this margin. */
#define THRESHOLD_ALLOWANCE 1.001

static Value *each_row(Builder *builder, Value *row, const Value *like) {
    return build_broadcast_to(builder, row, like->type.shape);
}

Value *build_listed(Builder *builder, Value *value, Value *listed) {
    if (!repeats_along(value, last_axis(value))) return take_in_rows(builder, value, listed);
    return build_broadcast(builder, op_operand(value->op, 0), listed->type.shape,
                           value->op->attributes.axes);
}

/* This avoids a contraction, which would be vectorised across the keys, and those lie apart in
 * memory. */
Value *search_score(const Search *search, Value *listed) {
    Builder *builder = search->outer->builder;
    Value *queries = build_repeat(builder, search->queries, last_axis(listed), row_length(listed));
    Value *keys = take(builder, search->keys, listed);
    return reduce_rows(builder, SCALAR_ADD, build_binary(builder, SCALAR_MULTIPLY, queries, keys));
}

/* One step of listing seeds: the first keys of each row's best remaining cell, padded with -1. */
static Block *seed_step(const Search *search, Type type) {
    Builder *builder = search->outer->builder;
    block_begin(builder);
    Value *left = block_argument(builder, type, "scores");
    Value *best = reduce_rows(builder, SCALAR_MAX, left),
          *cell = position_of_best(builder, left, best);
    Value *size = kept_where(builder, build_with_number(builder, SCALAR_NOT_EQUAL, best, -INFINITY),
                             take(builder, search->tree.items[TREE_SIZES], cell), 0);
    Value *slots =
        positions_like(builder, shape_with(type.shape, last_axis(left),
                                           size_constant(&builder->module->sizes, SEEDS_PER_CELL)));
    Value *places =
        with_rows(builder, SCALAR_ADD, slots, take(builder, search->tree.items[TREE_STARTS], cell));
    Value *seeds = kept_where(builder, with_rows(builder, SCALAR_LESS, slots, size),
                              take(builder, search->tree.items[TREE_ORDER], places), -1);
    Value *stays = with_rows(builder, SCALAR_NOT_EQUAL, positions_like(builder, type.shape), cell);
    return block_end(builder, VALUES(kept_where(builder, stays, left, -INFINITY), seeds));
}

static Value *list_seeds(const Search *search, Value *central, int64_t cells) {
    Builder *builder = search->outer->builder;
    Value *sizes = each_row(builder, search->tree.items[TREE_SIZES], central);
    Value *is_fit =
        build_binary(builder, SCALAR_AND, build_with_number(builder, SCALAR_NOT_EQUAL, sizes, 0),
                     build_binary(builder, SCALAR_EQUAL, central, central));
    Value *scores = kept_where(builder, is_fit, central, -INFINITY);
    Attributes loop = {.count = 1, .length = size_constant(&builder->module->sizes, cells)};
    Value *seeds =
        build_loop(builder, OP_RECUR, loop, VALUES(scores), seed_step(search, scores->type))
            .items[1];
    return build_reshape(builder, build_move_axis(builder, seeds, 0, last_axis(central)),
                         shape_with(central->type.shape, last_axis(central),
                                    size_scale(loop.length, SEEDS_PER_CELL)));
}

static Value *one_per_row(const Search *search, Value *repeated) {
    Builder *builder = search->outer->builder;
    Value *value = rewrite_early(search->outer, repeated);
    return build_broadcast(builder, op_operand(value->op, 0),
                           shape_remove(value->type.shape, last_axis(value)),
                           value->op->attributes.axes);
}

/* What each row's scores are multiplied by on their way to the selection. */
static Value *scale_of(const Search *search, const Value *like) {
    Builder *builder = search->outer->builder;
    Value *scale = build_number(builder, like, 1);
    for (const Op *op = search->slice->ranked->op; op != search->slice->product;) {
        int side = scores_side(search->slice, op);
        ScalarOp scalar = op->attributes.scalar;
        if (scalar == SCALAR_MULTIPLY || scalar == SCALAR_DIVIDE)
            scale =
                build_binary(builder, scalar, scale, one_per_row(search, op_operand(op, !side)));
        op = op_operand(op, side)->op;
    }
    return scale;
}

static Value *threshold_floor(const Search *search, Value *seeds, Value *scores) {
    Builder *builder = search->outer->builder;
    const Op *selection = search->slice->selection;
    Value *best = reduce_rows(builder, SCALAR_MAX, scores), *scale = scale_of(search, best);
    Values operands = VALUES(with_rows(builder, SCALAR_MULTIPLY,
                                       with_rows(builder, SCALAR_SUBTRACT, scores, best), scale));
    for (int i = 1; i < selection->operands.count; i++)
        PUSH(builder->module->arena, operands,
             build_listed(builder, rewrite_early(search->outer, op_operand(selection, i)), seeds));
    block_begin_closed(builder);
    Rewriter copier = {.builder = builder};
    Values arguments = block_arguments_like(builder, selection->regions[0]->arguments);
    Block *function = block_end(builder, rewrite_inline(&copier, selection->regions[0], arguments));
    Value *depth = build_with_number(
        builder, SCALAR_MULTIPLY, build_threshold(builder, operands, last_axis(scores), function),
        THRESHOLD_ALLOWANCE);
    return build_binary(builder, SCALAR_ADD, best,
                        build_binary(builder, SCALAR_DIVIDE, depth, scale));
}

static Value *top_floor(Builder *builder, Value *scores, int64_t k) {
    Value *order = build_sort(builder, scores, last_axis(scores));
    return take_in_rows(
        builder, scores,
        build_pick(builder, order, last_axis(order), size_offset(row_length(order), -k)));
}

/* The floor, below which no score matters. Where there is no such bound, the floor is -inf or
 * NaN. */
static Value *find_floor(const Search *search, Value *central) {
    Builder *builder = search->outer->builder;
    const ThresholdSlice *slice = search->slice;
    int64_t k = slice->selection->kind == OP_THRESHOLD
                    ? 0
                    : size_value(row_length(op_result(slice->selection)));
    Value *seeds = list_seeds(search, central, FEWEST_SEED_CELLS + k / TOP_KEYS_PER_SEED_CELL);
    Value *scores = kept_where(builder, build_with_number(builder, SCALAR_NOT_EQUAL, seeds, -1),
                               search_score(search, seeds), -INFINITY);
    Value *floor = k ? top_floor(builder, scores, k) : threshold_floor(search, seeds, scores);
    EACH (i, slice->factors) {
        Value *factor = one_per_row(search, slice->factors.items[i]);
        Value *rises = build_binary(builder, SCALAR_LESS, build_number(builder, factor, 0), factor);
        floor = kept_where(builder, rises, floor, -INFINITY);
    }
    return floor;
}

Value *search_prune(Search *search) {
    Builder *builder = search->outer->builder;
    int rank = value_rank(search->queries);
    Axes labels = axes_range(0, rank);
    labels.items[rank - 1] = (signed char)rank;
    Value *central =
        build_contract(builder, search->queries, labels, search->tree.items[TREE_CENTERS],
                       axes_range(rank - 1, 2), axes_range(0, rank));
    Value *lengths = root_of(builder, squared_lengths(builder, search->queries));
    Value *reach = with_rows(builder, SCALAR_MULTIPLY,
                             each_row(builder, search->tree.items[TREE_RADII], central), lengths);
    Value *bounds = build_binary(builder, SCALAR_ADD, central, reach);
    Value *is_pruned = with_rows(builder, SCALAR_LESS, bounds, find_floor(search, central));
    Value *sizes = each_row(builder, search->tree.items[TREE_SIZES], central);
    search->kept = build_select(builder, is_pruned, build_number(builder, sizes, 0), sizes);
    Value *most = build_reduce(builder, SCALAR_MAX, reduce_rows(builder, SCALAR_ADD, search->kept),
                               axes_range(0, rank - 1));
    return build_convert(builder, most, ELEMENT_I64);
}

/* How many keys the cells before each one keep. Within a group that is a product with a triangle of
 * ones, which unlike a running sum fills the lanes. */
static Value *count_before(Builder *builder, Value *kept) {
    const Size *width = size_constant(&builder->module->sizes, CELLS_IN_GROUP);
    int axis = last_axis(kept);
    Shape shape = shape_with(kept->type.shape, axis, size_floordiv(row_length(kept), width));
    Value *groups = build_reshape(builder, build_convert(builder, kept, ELEMENT_F32),
                                  shape_insert(shape, axis + 1, width));
    Value *columns = positions_like(builder, (Shape){2, {width, width}});
    Value *triangle = build_convert(
        builder,
        build_binary(builder, SCALAR_LESS, build_move_axis(builder, columns, 0, 1), columns),
        ELEMENT_F32);
    Axes labels = axes_range(0, axis + 2);
    labels.items[axis + 1]++;
    Value *within = build_contract(builder, groups, axes_range(0, axis + 2),
                                   build_store(builder, triangle), axes_range(axis + 1, 2), labels);
    Value *totals = reduce_rows(builder, SCALAR_ADD, groups);
    Value *before = build_binary(builder, SCALAR_SUBTRACT,
                                 accumulate_rows(builder, SCALAR_ADD, totals), totals);
    return build_reshape(
        builder,
        build_convert(builder, with_rows(builder, SCALAR_ADD, within, before), ELEMENT_I32),
        kept->type.shape);
}

/* A key's index in the tree's order is its slot in the list, plus the number of pruned keys before
 * it. That number never falls, so it is written where each cell begins, and spread by a running
 * maximum. */
Value *search_list(const Search *search, const Size *count) {
    Builder *builder = search->outer->builder;
    Value *kept = search->kept;
    int axis = last_axis(kept);
    Value *starts = each_row(builder, search->tree.items[TREE_STARTS], kept);
    Value *firsts = count_before(builder, kept);
    Type marks = {ELEMENT_I32, shape_with(kept->type.shape, axis, size_offset(count, 1))};
    Value *skipped =
        build_scatter_by(builder, SCALAR_REPLACE, build_splat(builder, marks, (Scalar){0}), firsts,
                         build_binary(builder, SCALAR_SUBTRACT, starts, firsts), axis, axis);
    skipped = build_slice(builder, skipped, axis, size_constant(count->owner, 0), count, 1);
    Value *slots = positions_like(builder, skipped->type.shape);
    Value *places =
        build_binary(builder, SCALAR_ADD, slots, accumulate_rows(builder, SCALAR_MAX, skipped));

    Value *was_pruned = with_row(builder, SCALAR_LESS, kept, search->tree.items[TREE_SIZES]);
    Value *spare =
        reduce_rows(builder, SCALAR_MIN, kept_where(builder, was_pruned, starts, INT32_MAX));
    Value *is_used = with_rows(builder, SCALAR_LESS, slots, reduce_rows(builder, SCALAR_ADD, kept));
    places = build_select(builder, is_used, places, build_repeat(builder, spare, axis, count));
    return take(builder, search->tree.items[TREE_ORDER], places);
}
