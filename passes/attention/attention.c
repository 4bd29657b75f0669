/* attention: computes sums over pairs of positions in tiles, so that the pairs are never stored.
 *
 *     s = where(j <= i, q @ k, -inf)          m, y = tile i, by 96 {
 *     m = max(s, j)                    ->       tile j, by 256, up to i, from m = -inf, y = 0 {
 *     y = exp(s - m) @ v                          s = where(j <= i, q[i] @ k[j], -inf)
 *                                                 grown = max(m, max(s, j))
 *                                                 next grown, y * exp(m - grown)
 *                                                             + exp(s - grown) @ v[j]
 *                                               }
 *                                             }
 *
 * Nothing here is special to the forward pass. A gradient's sums come at a later stage, which
 * computes the scores again. Tiles that a mask hides are left out. */
#include "ir/tensor/uses.h"
#include "passes/analysis/band.h"
#include "passes/attention/cutter.h"
#include "passes/attention/stages.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <math.h>

/* A tile of scores shares the cache with its weights, keys and values. */
enum { CACHE_BYTES_PER_SCORE = 14, MOST_ROWS = 96, MOST_COLUMNS = 256, FEWEST_COLUMNS = 8 };

typedef struct Attention {
    const Function *function;
    int64_t tile_elements;
    Map stages, done;
} Attention;

typedef struct Tiler {
    Rewriter *rewriter;
    Builder *builder;
    Arena *arena;
    Stage stage;
    Leaves leaves;
    Values wholes; /* of the leaves */
    Band band;
    Cutter cutter;
} Tiler;

static const Size *constant(const Tiler *tiler, int64_t value) {
    return size_constant(&tiler->builder->module->sizes, value);
}

static int result_axis(const PairSum *sum, int level) {
    return cut_of_result(sum->op, sum->domain).axes[level];
}

static ScalarOp combiner_of(const PairSum *sum) {
    return sum->op->kind == OP_REDUCE ? sum->op->attributes.scalar : SCALAR_ADD;
}

static bool find_leaves(Tiler *tiler) {
    tiler->leaves = (Leaves){0};
    EACH (i, tiler->stage.sums) {
        const PairSum *sum = &tiler->stage.sums.items[i];
        EACH (side, sum->op->operands)
            if (side != sum->online_side)
                add_leaves(tiler->arena, &tiler->leaves, sum->op, side, sum->domain);
    }
    EACH (i, tiler->leaves)
        if (cut_is_pair(tiler->leaves.items[i].cut) && tiler->leaves.items[i].value->op)
            return false;
    return true;
}

static void give_up_batch(Stage *stage) {
    stage->extents[CUT_BATCH] = NULL;
    EACH (i, stage->sums)
        stage->sums.items[i].domain.axes[CUT_BATCH] = AXIS_ABSENT;
}

/* Keys are turned once, and not for each tile of rows. A push has too few of those to repay it. */
static Value *build_whole(const Tiler *tiler, const Leaf *leaf) {
    Value *whole = rewrite_early(tiler->rewriter, leaf->value);
    const Attention *attention = tiler->rewriter->context;
    if (!leaf->wants_columns_last || attention->function->role == ROLE_PUSH ||
        leaf->cut.axes[CUT_COLUMNS] == value_rank(whole) - 1)
        return whole;
    Axes order = leaf_layout(leaf);
    int last = order.count - 1;
    const Size *zero = constant(tiler, 0),
               *count = value_extent(whole, leaf->cut.axes[CUT_COLUMNS]);
    Value *turned = build_pad(tiler->builder, build_transpose(tiler->builder, whole, order), last,
                              zero, size_subtract(room_for_columns(count), count), (Scalar){0});
    turned = build_slice(tiler->builder, build_store(tiler->builder, turned), last, zero, count, 1);
    return build_transpose(tiler->builder, turned, axes_invert(&order));
}

static int place_of(const Stage *stage, const Op *op) {
    int place = 0;
    while (stage->sums.items[place].op != op)
        place++;
    return place;
}

/* Each sum's terms in the innermost tile, merged with its total so far if it has one. */
static Values build_innermost(Tiler *tiler, Values totals) {
    Builder *builder = tiler->builder;
    Cutter cutter = tiler->cutter;
    EACH (i, tiler->leaves) {
        const Leaf *leaf = &tiler->leaves.items[i];
        cutter_set_leaf(&cutter, leaf, cutter_slice(&cutter, tiler->wholes.items[i], leaf->cut));
    }
    Values parts = {0};
    EACH (i, tiler->stage.sums) {
        const PairSum *sum = &tiler->stage.sums.items[i];
        Value *total = totals.items[i];
        if (sum->online_side >= 0) {
            const Softmax *softmax = &sum->softmax;
            int maximum = place_of(&tiler->stage, softmax->maximum);
            Cut cut;
            cut_of_operand(sum->op, sum->online_side, sum->domain, &cut);
            Value *scores = cutter_value(&cutter, softmax->scores, cut);
            cutter_set(&cutter, softmax->weights, cut,
                       build_weights(builder, softmax, scores, parts.items[maximum]));
            if (total)
                total = build_rescaled(builder, sum->op, total, totals.items[maximum],
                                       parts.items[maximum]);
        }
        Value *part = cutter_op(&cutter, sum->op, sum->domain);
        int columns = result_axis(sum, CUT_COLUMNS);
        if (total)
            part = columns >= 0 ? build_update(builder, combiner_of(sum), total, part, columns,
                                               cutter.starts[CUT_COLUMNS])
                                : build_binary(builder, combiner_of(sum), total, part);
        PUSH(tiler->arena, parts, part);
    }
    return parts;
}

/* The positions along one level that the open tiles reach. */
typedef struct Reach {
    const Size *first, *length;
} Reach;

static Reach reach_of(const Tiler *tiler, int level) {
    const Size *extent = tiler->stage.extents[level], *first = constant(tiler, 0), *end = extent;
    if (level != CUT_COLUMNS) return (Reach){first, extent};
    const Size *row = tiler->cutter.starts[CUT_ROWS];
    const Size *last_row = size_add(row, tiler->cutter.lengths[CUT_ROWS]);
    if (tiler->band.upper)
        end = size_min(extent, size_max(size_add(last_row, tiler->band.upper), first));
    if (tiler->band.lower) first = size_min(size_max(size_add(row, tiler->band.lower), first), end);
    const Size *length = size_subtract(end, first);
    return (Reach){first, length == extent ? extent : size_bounded(length, extent)};
}

static int64_t count_heads(const Stage *stage) {
    const PairSum *sum = stage->sums.items;
    Cut cut;
    int side = 0;
    while (!cut_of_operand(sum->op, side, sum->domain, &cut) || !cut_is_pair(cut))
        side++;
    int64_t heads = 1;
    for (int axis = 0; axis < value_rank(op_operand(sum->op, side)); axis++) {
        const Size *extent = value_extent(op_operand(sum->op, side), axis);
        bool is_cut = axis == cut.axes[CUT_BATCH] || axis == cut.axes[CUT_ROWS] ||
                      axis == cut.axes[CUT_COLUMNS];
        if (!is_cut && size_is_constant(extent)) heads *= larger(size_value(extent), 1);
    }
    return heads;
}

/* A few rows, as in a push, leave room for more columns, and short sequences for more of the batch.
 */
static const Size *piece_of(const Tiler *tiler, int level) {
    const Size *const *extents = tiler->stage.extents, *one = constant(tiler, 1);
    const Attention *attention = tiler->rewriter->context;
    int64_t room = attention->tile_elements / count_heads(&tiler->stage), rows = MOST_ROWS,
            columns = MOST_COLUMNS;
    while (rows * columns > room && columns > FEWEST_COLUMNS)
        *(2 * rows < columns ? &columns : &rows) /= 2;
    if (level == CUT_ROWS) return constant(tiler, rows);
    const Size *all_rows = size_ceiling(extents[CUT_ROWS]),
               *all_columns = size_ceiling(extents[CUT_COLUMNS]);
    if (level == CUT_COLUMNS)
        return size_scale(size_max(size_floordiv(constant(tiler, rows), all_rows), one), columns);
    const Size *pairs = size_multiply(size_min(all_rows, constant(tiler, rows)),
                                      size_min(all_columns, constant(tiler, columns)));
    return size_max(size_floordiv(constant(tiler, room), pairs), one);
}

static Values nothing_for_each(const Tiler *tiler) {
    int count = tiler->stage.sums.count;
    return (Values){NEW_ARRAY(tiler->arena, Value *, count), count, 0};
}

static Values build_level(Tiler *tiler, int level, Values totals);

/* What one tile gives each sum: its next total, or its piece of the result. */
static Values build_tile(Tiler *tiler, int level, Values totals) {
    if (level == CUT_COLUMNS) return build_innermost(tiler, totals);
    if (level == CUT_ROWS) return build_level(tiler, CUT_COLUMNS, totals);
    Values parts = build_level(tiler, CUT_ROWS, nothing_for_each(tiler));
    EACH (i, parts)
        if (totals.items[i])
            parts.items[i] = build_binary(tiler->builder, combiner_of(&tiler->stage.sums.items[i]),
                                          totals.items[i], parts.items[i]);
    return parts;
}

static Value *build_identity(const Tiler *tiler, const PairSum *sum) {
    Type type =
        cutter_type(&tiler->cutter, op_result(sum->op), cut_of_result(sum->op, sum->domain));
    return build_splat(tiler->builder, type, scalar_identity(combiner_of(sum), type.element));
}

/* The totals from the level outside are carried, with those of the sums that lack this level's
 * axis. The others' pieces are joined. */
static Values build_tile_loop(Tiler *tiler, int level, Reach reach, Values outer) {
    static const char *const names[CUT_COUNT] = {"batch", "row", "column"};
    Builder *builder = tiler->builder;
    Values firsts = {0}, totals = nothing_for_each(tiler), yields = {0};
    EACH (i, totals) {
        const PairSum *sum = &tiler->stage.sums.items[i];
        totals.items[i] = outer.items[i] || result_axis(sum, level) >= 0
                              ? outer.items[i]
                              : build_identity(tiler, sum);
        if (totals.items[i]) PUSH(tiler->arena, firsts, totals.items[i]);
    }
    Attributes loop = tile_attributes(reach.length, piece_of(tiler, level), names[level]);
    tiler->cutter.starts[level] = size_add(reach.first, loop.start);
    tiler->cutter.lengths[level] = tile_taken(&loop);
    block_begin(builder);
    EACH (i, totals)
        if (totals.items[i])
            totals.items[i] = block_argument(builder, firsts.items[loop.count++]->type, NULL);
    Values parts = build_tile(tiler, level, totals);
    int *places = NEW_ARRAY(tiler->arena, int, parts.count);
    for (int is_output = 0; is_output < 2; is_output++)
        EACH (i, parts) {
            if ((totals.items[i] == NULL) != is_output) continue;
            if (is_output) axes_push(&loop.axes, result_axis(&tiler->stage.sums.items[i], level));
            places[i] = yields.count;
            PUSH(tiler->arena, yields, parts.items[i]);
        }
    Values results = build_loop(builder, OP_TILE, loop, firsts, block_end(builder, yields));
    EACH (i, parts)
        parts.items[i] = results.items[places[i]];
    return parts;
}

static bool needs_whole_rows(const Stage *stage) {
    EACH (i, stage->sums)
        if (stage->sums.items[i].op->kind == OP_THRESHOLD) return true;
    return false;
}

static Values build_level(Tiler *tiler, int level, Values totals) {
    if (!tiler->stage.extents[level]) return build_level(tiler, level + 1, totals);
    Reach reach = reach_of(tiler, level);
    Values sums;
    if (level == CUT_COLUMNS && needs_whole_rows(&tiler->stage)) {
        tiler->cutter.starts[level] = reach.first;
        tiler->cutter.lengths[level] = reach.length;
        sums = build_innermost(tiler, totals);
    } else {
        sums = build_tile_loop(tiler, level, reach, totals);
    }
    tiler->cutter.lengths[level] = NULL;
    return sums;
}

static void build_stage(Rewriter *rewriter, const Stage *stage) {
    Attention *attention = rewriter->context;
    Builder *builder = rewriter->builder;
    Tiler tiler = {rewriter,
                   builder,
                   builder->module->arena,
                   *stage,
                   .band = {.is_empty = true},
                   .cutter = {.builder = builder}};
    if (!find_leaves(&tiler)) {
        give_up_batch(&tiler.stage);
        find_leaves(&tiler);
    }
    EACH (i, tiler.leaves)
        PUSH(tiler.arena, tiler.wholes, build_whole(&tiler, &tiler.leaves.items[i]));
    EACH (i, stage->sums)
        tiler.band = band_around(tiler.band,
                                 band_of_sum(stage->sums.items[i].op, stage->sums.items[i].domain));
    Values sums = build_level(&tiler, CUT_BATCH, nothing_for_each(&tiler));
    bool is_online = false;
    EACH (i, sums) {
        rewrite_set(rewriter, op_result(stage->sums.items[i].op), sums.items[i]);
        set_add(tiler.arena, &attention->done, stage->sums.items[i].op);
        is_online |= stage->sums.items[i].online_side >= 0;
    }
    module_remark(builder->module, "attention", attention->function, builder->span,
                  "runs in tiles%s%s", is_online ? ", with an online softmax" : "",
                  tiler.band.upper || tiler.band.lower ? ", skipping those that are masked" : "");
}

/* What a stage needed early isn't built again in its turn. */
static bool tile_op(Rewriter *rewriter, const Op *op) {
    Attention *attention = rewriter->context;
    if (set_has(&attention->done, op)) return true;
    set_add(rewriter->builder->module->arena, &attention->done, op);
    const Stage *stage = map_get_pointer(&attention->stages, op);
    if (stage) build_stage(rewriter, stage);
    return stage != NULL;
}

void tile_attention(Module *module, Function *function, const PassOptions *options) {
    int64_t elements = options->platform.targets[0]->cache_bytes / CACHE_BYTES_PER_SCORE;
    Attention attention = {
        function, elements,
        .stages = stages_find(module->arena, function->body, (int64_t)sqrt((double)elements))};
    if (attention.stages.count) rewrite_function(module, function, tile_op, &attention);
}
