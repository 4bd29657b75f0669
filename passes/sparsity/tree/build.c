/* Sorts the keys into cells, and bounds each by a ball.
 *
 *     for each round:
 *       choose 64 keys as pivots, preferring those far from every pivot so far
 *       move each key to the nearest of them, if that is nearer than its own
 *
 * So every cluster and every outlier gets a pivot, and no cell mixes two clusters. Halving the keys
 * along a direction would cut through clusters, and one stray key is enough to ruin a ball. The
 * cells only decide how much is pruned: the bounds hold whatever they are. */
#include "passes/sparsity/tree/tree.h"

/* These are parameters of the algorithm: the pivots in a round, the keys for each cell, the most
 * rounds, and the keys that are compared with the pivots at once. */
enum { PIVOTS = CELLS_IN_GROUP, KEYS_PER_CELL = 16, MOST_ROUNDS = 64, PIECE = 1024 };
#define FARTHEST 1e30

static const Size *count_rounds(const Size *keys) {
    Sizes *sizes = keys->owner;
    return size_min(size_ceildiv(keys, size_constant(sizes, (int64_t)PIVOTS * KEYS_PER_CELL)),
                    size_constant(sizes, MOST_ROUNDS));
}

const Size *tree_cells(const Size *keys) {
    return size_scale(count_rounds(keys), PIVOTS);
}

/* A number from 0 to 2^16 for each key, by multiplicative hashing. */
static Value *draw_lots(Builder *builder, Shape shape, Value *round) {
    /* These are parameters of the hash: its multiplier and its shift. */
    enum { ODD = 0x61C88647, HALF = 16 };
    Value *lots = with_row(
        builder, SCALAR_ADD,
        build_with_number(builder, SCALAR_MULTIPLY, positions_like(builder, shape), MOST_ROUNDS),
        round);
    for (int i = 0; i < 2; i++) {
        lots = build_binary(builder, SCALAR_XOR, lots,
                            build_with_number(builder, SCALAR_SHIFT_RIGHT, lots, HALF));
        lots = build_with_number(builder, SCALAR_MULTIPLY, lots, ODD);
    }
    return build_convert(builder, build_with_number(builder, SCALAR_SHIFT_RIGHT, lots, HALF),
                         ELEMENT_F32);
}

/* Chooses each pivot from every 64th key, by its distance times a random factor. Without that
 * factor, all pivots would come from the farthest cluster. */
static Value *choose_pivots(Builder *builder, Value *keys, Value *distances, Value *round) {
    Sizes *sizes = &builder->module->sizes;
    const Size *pivots = size_constant(sizes, PIVOTS);
    const Size *rivals = size_floordiv(row_length(distances), pivots);
    Value *tickets = build_binary(builder, SCALAR_MULTIPLY, distances,
                                  draw_lots(builder, distances->type.shape, round));
    tickets =
        build_slice(builder, tickets, 0, size_constant(sizes, 0), size_scale(rivals, PIVOTS), 1);
    tickets = build_move_axis(builder,
                              build_reshape(builder, tickets, (Shape){2, {rivals, pivots}}), 0, 1);
    Value *winners = position_of_best(builder, tickets, reduce_rows(builder, SCALAR_MAX, tickets));
    winners = build_binary(builder, SCALAR_ADD,
                           build_with_number(builder, SCALAR_MULTIPLY, winners, PIVOTS),
                           positions_like(builder, winners->type.shape));
    return take(builder, keys, winners);
}

/* Each key's nearest pivot, and the squared distance to it less the key's squared length. */
static Values find_nearest(Builder *builder, Value *keys, Value *pivots) {
    Sizes *sizes = &builder->module->sizes;
    const Size *count = value_extent(keys, 0), *piece = size_constant(sizes, PIECE);
    const Size *start = size_variable(sizes, "key", (Range){0, count->range.most});
    const Size *length =
        size_bounded(size_min(piece, size_subtract(count, start)), size_min(piece, count));
    Value *offsets = squared_lengths(builder, pivots);
    Value *scaled = build_with_number(builder, SCALAR_MULTIPLY, pivots, -2);
    block_begin(builder);
    Value *products =
        build_contract(builder, build_slice(builder, keys, 0, start, length, 1), (Axes){2, {0, 2}},
                       scaled, (Axes){2, {1, 2}}, (Axes){2, {1, 0}});
    /* In memory the keys are along the lanes, so that comparing pivots needs no shuffles. */
    Value *distances =
        build_move_axis(builder, with_rows(builder, SCALAR_ADD, products, offsets), 0, 1);
    Value *least = reduce_rows(builder, SCALAR_MIN, distances);
    Block *body = block_end(builder, VALUES(position_of_best(builder, distances, least), least));
    Attributes loop = {.start = start, .length = count, .piece = piece, .axes = {2, {0, 0}}};
    return build_loop(builder, OP_TILE, loop, (Values){0}, body);
}

static Value *assign_cells(Builder *builder, Value *keys, Value *squares) {
    const Size *rounds = count_rounds(value_extent(keys, 0));
    Value *unplaced = build_number(builder, squares, FARTHEST);
    Value *first_cell = build_splat(builder, (Type){ELEMENT_I32, squares->type.shape}, (Scalar){0});
    Value *numbers = positions_like(builder, (Shape){1, {rounds}});
    block_begin(builder);
    Value *cells = block_argument(builder, first_cell->type, "cells");
    Value *distances = block_argument(builder, unplaced->type, "distances");
    Value *round = block_argument(builder, (Type){.element = ELEMENT_I32}, "round");
    Values nearest = find_nearest(builder, keys, choose_pivots(builder, keys, distances, round));
    Value *offered = with_row(builder, SCALAR_ADD, nearest.items[0],
                              build_with_number(builder, SCALAR_MULTIPLY, round, PIVOTS));
    Value *distance = build_binary(builder, SCALAR_ADD, nearest.items[1], squares);
    Value *moves = build_binary(builder, SCALAR_LESS, distance, distances);
    Block *body = block_end(builder, VALUES(build_select(builder, moves, offered, cells),
                                            build_select(builder, moves, distance, distances)));
    return build_loop(builder, OP_RECUR, (Attributes){.count = 2, .length = rounds},
                      VALUES(first_cell, unplaced, numbers), body)
        .items[0];
}

static Value *merge_by_cell(Builder *builder, ScalarOp merge, Value *cells, Value *x) {
    Type type = {x->type.element, shape_with(x->type.shape, 0, tree_cells(row_length(cells)))};
    return build_scatter_by(builder, merge, build_splat(builder, type, (Scalar){0}), cells, x, 0,
                            0);
}

/* The margin for rounding. A sum of n products is off by at most n * 2^-24 times its operands'
 * norms. The margin covers that error in a key's score, in the floor, in a centre's score and in
 * the norms themselves. */
static Value *rounding_allowance(Builder *builder, Value *keys, Value *squares) {
    Value *terms = build_size(builder, size_offset(row_length(keys), 4));
    Value *share = build_with_number(builder, SCALAR_MULTIPLY,
                                     build_convert(builder, terms, ELEMENT_F32), 0x1p-21);
    return build_binary(builder, SCALAR_MULTIPLY, share,
                        root_of(builder, reduce_rows(builder, SCALAR_MAX, squares)));
}

static Block *build_parts(Builder *builder, Value *keys) {
    block_begin(builder);
    Value *squares = squared_lengths(builder, keys), *cells = assign_cells(builder, keys, squares);
    Value *sizes = merge_by_cell(builder, SCALAR_ADD, cells, build_number(builder, cells, 1));
    Value *centers = with_rows(
        builder, SCALAR_DIVIDE, merge_by_cell(builder, SCALAR_ADD, cells, keys),
        build_convert(builder, build_with_number(builder, SCALAR_MAX, sizes, 1), ELEMENT_F32));
    Value *offsets = build_binary(builder, SCALAR_SUBTRACT, keys, take(builder, centers, cells));
    Value *radii = root_of(
        builder, merge_by_cell(builder, SCALAR_MAX, cells, squared_lengths(builder, offsets)));
    radii = with_row(builder, SCALAR_ADD, radii, rounding_allowance(builder, keys, squares));
    Value *starts =
        build_binary(builder, SCALAR_SUBTRACT, accumulate_rows(builder, SCALAR_ADD, sizes), sizes);
    Value *order = build_convert(builder, build_sort(builder, cells, 0), ELEMENT_I32);
    return block_end(builder, VALUES(centers, radii, starts, sizes, order));
}

Values build_tree(Builder *builder, Value *keys, Value *is_wanted) {
    Block *parts = build_parts(builder, keys);
    if (!is_wanted) return rewrite_inline(&(Rewriter){.builder = builder}, parts, (Values){0});
    block_begin(builder);
    Values blanks = {0};
    EACH (i, parts->results)
        PUSH(builder->module->arena, blanks, build_number(builder, parts->results.items[i], 0));
    return build_if(builder, is_wanted, parts, block_end(builder, blanks));
}
