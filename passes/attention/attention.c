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
 * This is FlashAttention's schedule, for any sum over pairs. A gradient's sums form a later stage,
 * which recomputes the scores. Score tiles that are wholly masked are skipped. */
#include "ir/tensor/uses.h"
#include "passes/analysis/band.h"
#include "passes/attention/near_misses.h"
#include "passes/attention/score_tiler.h"
#include "passes/attention/stages.h"
#include "passes/passes.h"
#include "support/integer.h"

/* These sizes of a tile are tuned break-even points. */
enum { MOST_ROWS = 96, MOST_COLUMNS = 256, FEWEST_COLUMNS = 8 };

typedef struct Attention {
    const Function *function;
    int64_t tile_elements;
    Map stages, done;
} Attention;

/* The state of building one stage's nest of loops over the batch, the rows and the columns. */
typedef struct TileLoops {
    Rewriter *rewriter;
    Builder *builder;
    Arena *arena;
    Stage stage;
    Leaves leaves;
    Values wholes; /* each leaf's untiled tensor */
    Band band;
    ScoreTiler tiler;
} TileLoops;

static const Size *constant(const TileLoops *loops, int64_t value) {
    return size_constant(&loops->builder->module->sizes, value);
}

static int result_axis(const PairSum *sum, int level) {
    return tiling_of_result(sum->op, sum->domain).axes[level];
}

static ScalarOp combiner_of(const PairSum *sum) {
    return sum->op->kind == OP_REDUCE ? sum->op->attributes.scalar : SCALAR_ADD;
}

static bool find_leaves(TileLoops *loops) {
    loops->leaves = (Leaves){0};
    EACH (i, loops->stage.sums) {
        const PairSum *sum = &loops->stage.sums.items[i];
        EACH (side, sum->op->operands)
            if (side != sum->online_side)
                add_leaves(loops->arena, &loops->leaves, sum->op, side, sum->domain);
    }
    EACH (i, loops->leaves)
        if (tiling_is_pairwise(loops->leaves.items[i].tiling) && loops->leaves.items[i].value->op)
            return false;
    return true;
}

static void give_up_batch(Stage *stage) {
    stage->extents[TILING_BATCH] = NULL;
    EACH (i, stage->sums)
        stage->sums.items[i].domain.axes[TILING_BATCH] = AXIS_ABSENT;
}

/* A leaf's untiled tensor. Keys are transposed once here, rather than for each tile of rows, except
 * in a push, which has too few rows to repay that. */
static Value *build_whole(const TileLoops *loops, const Leaf *leaf) {
    Value *whole = rewrite_early(loops->rewriter, leaf->value);
    const Attention *attention = loops->rewriter->context;
    if (!leaf->wants_columns_last || attention->function->role == ROLE_PUSH ||
        leaf->tiling.axes[TILING_COLUMNS] == value_rank(whole) - 1)
        return whole;
    /* Only a plain copy is transposed in the registers. */
    if (value_defined_by(whole, OP_ELEMENTWISE) || value_defined_by(whole, OP_CONCAT))
        whole = build_store(loops->builder, whole);
    Axes order = leaf_layout(leaf);
    int last = order.count - 1;
    const Size *zero = constant(loops, 0),
               *count = value_extent(whole, leaf->tiling.axes[TILING_COLUMNS]);
    Value *transposed =
        build_pad(loops->builder, build_transpose(loops->builder, whole, order), last, zero,
                  size_subtract(room_for_columns(count), count), (Scalar){0});
    transposed =
        build_slice(loops->builder, build_store(loops->builder, transposed), last, zero, count, 1);
    return build_transpose(loops->builder, transposed, axes_invert(&order));
}

static int index_of_sum(const Stage *stage, const Op *op) {
    int index = 0;
    while (stage->sums.items[index].op != op)
        index++;
    return index;
}

/* Computes each sum over one score tile, and merges it with the sum's running total, if it has
 * one. */
static Values build_innermost(TileLoops *loops, Values totals) {
    Builder *builder = loops->builder;
    ScoreTiler tiler = loops->tiler;
    EACH (i, loops->leaves) {
        const Leaf *leaf = &loops->leaves.items[i];
        tiler_set_leaf(&tiler, leaf, tiler_slice(&tiler, loops->wholes.items[i], leaf->tiling));
    }
    Values parts = {0};
    EACH (i, loops->stage.sums) {
        const PairSum *sum = &loops->stage.sums.items[i];
        Value *total = totals.items[i];
        if (sum->online_side >= 0) {
            const Softmax *softmax = &sum->softmax;
            int maximum = index_of_sum(&loops->stage, softmax->maximum);
            Tiling tiling;
            tiling_of_operand(sum->op, sum->online_side, sum->domain, &tiling);
            Value *scores = tiler_value(&tiler, softmax->scores, tiling);
            tiler_set(&tiler, softmax->weights, tiling,
                      build_weights(builder, softmax, scores, parts.items[maximum]));
            if (total)
                total = build_rescaled(builder, sum->op, total, totals.items[maximum],
                                       parts.items[maximum]);
        }
        Value *part = tiler_op(&tiler, sum->op, sum->domain);
        int columns = result_axis(sum, TILING_COLUMNS);
        if (total)
            part = columns >= 0 ? build_update(builder, combiner_of(sum), total, part, columns,
                                               tiler.starts[TILING_COLUMNS])
                                : build_binary(builder, combiner_of(sum), total, part);
        PUSH(loops->arena, parts, part);
    }
    return parts;
}

/* The range of positions along one tiled axis that the mask doesn't hide entirely. */
typedef struct Reach {
    const Size *first, *length;
} Reach;

static Reach reach_of(const TileLoops *loops, int level) {
    const Size *extent = loops->stage.extents[level], *first = constant(loops, 0), *end = extent;
    if (level != TILING_COLUMNS) return (Reach){first, extent};
    const Size *row = loops->tiler.starts[TILING_ROWS];
    const Size *last_row = size_add(row, loops->tiler.lengths[TILING_ROWS]);
    if (loops->band.upper)
        end = size_min(extent, size_max(size_add(last_row, loops->band.upper), first));
    if (loops->band.lower) first = size_min(size_max(size_add(row, loops->band.lower), first), end);
    const Size *length = size_subtract(end, first);
    return (Reach){first, length == extent ? extent : size_bounded(length, extent)};
}

static int64_t count_heads(const Stage *stage) {
    const PairSum *sum = stage->sums.items;
    Tiling tiling;
    int side = 0;
    while (!tiling_of_operand(sum->op, side, sum->domain, &tiling) || !tiling_is_pairwise(tiling))
        side++;
    int64_t heads = 1;
    for (int axis = 0; axis < value_rank(op_operand(sum->op, side)); axis++) {
        const Size *extent = value_extent(op_operand(sum->op, side), axis);
        bool is_tiled = axis == tiling.axes[TILING_BATCH] || axis == tiling.axes[TILING_ROWS] ||
                        axis == tiling.axes[TILING_COLUMNS];
        if (!is_tiled && size_is_constant(extent)) heads *= larger(size_value(extent), 1);
    }
    return heads;
}

/* The score tile's extent along one axis. Few rows, as in a push, leave room for more columns, and
 * short sequences leave room for more of the batch. */
static const Size *piece_of(const TileLoops *loops, int level) {
    const Size *const *extents = loops->stage.extents, *one = constant(loops, 1);
    const Attention *attention = loops->rewriter->context;
    int64_t room = attention->tile_elements / count_heads(&loops->stage), rows = MOST_ROWS,
            columns = MOST_COLUMNS;
    while (rows * columns > room && columns > FEWEST_COLUMNS)
        *(2 * rows < columns ? &columns : &rows) /= 2;
    if (level == TILING_ROWS) return constant(loops, rows);
    const Size *all_rows = size_ceiling(extents[TILING_ROWS]),
               *all_columns = size_ceiling(extents[TILING_COLUMNS]);
    if (level == TILING_COLUMNS)
        return size_scale(size_max(size_floordiv(constant(loops, rows), all_rows), one), columns);
    const Size *pairs = size_multiply(size_min(all_rows, constant(loops, rows)),
                                      size_min(all_columns, constant(loops, columns)));
    return size_max(size_floordiv(constant(loops, room), pairs), one);
}

static Values nothing_for_each(const TileLoops *loops) {
    int count = loops->stage.sums.count;
    return (Values){NEW_ARRAY(loops->arena, Value *, count), count, 0};
}

static Values build_level(TileLoops *loops, int level, Values totals);

/* Builds one loop's body. It gives each sum's next total, or its piece of the result. */
static Values build_tile(TileLoops *loops, int level, Values totals) {
    if (level == TILING_COLUMNS) return build_innermost(loops, totals);
    if (level == TILING_ROWS) return build_level(loops, TILING_COLUMNS, totals);
    Values parts = build_level(loops, TILING_ROWS, nothing_for_each(loops));
    EACH (i, parts)
        if (totals.items[i])
            parts.items[i] = build_binary(loops->builder, combiner_of(&loops->stage.sums.items[i]),
                                          totals.items[i], parts.items[i]);
    return parts;
}

static Value *build_identity(const TileLoops *loops, const PairSum *sum) {
    Type type =
        tiler_type(&loops->tiler, op_result(sum->op), tiling_of_result(sum->op, sum->domain));
    return build_splat(loops->builder, type, scalar_identity(combiner_of(sum), type.element));
}

/* Builds the loop over one tiled axis. It carries the totals from the enclosing loop, and those of
 * the sums over this axis. The other sums' pieces are concatenated. */
static Values build_tile_loop(TileLoops *loops, int level, Reach reach, Values outer) {
    static const char *const names[TILING_AXES] = {"batch", "row", "column"};
    Builder *builder = loops->builder;
    Values firsts = {0}, totals = nothing_for_each(loops), yields = {0};
    EACH (i, totals) {
        const PairSum *sum = &loops->stage.sums.items[i];
        totals.items[i] = outer.items[i] || result_axis(sum, level) >= 0
                              ? outer.items[i]
                              : build_identity(loops, sum);
        if (totals.items[i]) PUSH(loops->arena, firsts, totals.items[i]);
    }
    Attributes loop = tile_attributes(reach.length, piece_of(loops, level), names[level]);
    loops->tiler.starts[level] = size_add(reach.first, loop.start);
    loops->tiler.lengths[level] = tile_taken(&loop);
    block_begin(builder);
    EACH (i, totals)
        if (totals.items[i])
            totals.items[i] = block_argument(builder, firsts.items[loop.count++]->type, NULL);
    Values parts = build_tile(loops, level, totals);
    int *indices = NEW_ARRAY(loops->arena, int, parts.count);
    for (int is_output = 0; is_output < 2; is_output++)
        EACH (i, parts) {
            if ((totals.items[i] == NULL) != is_output) continue;
            if (is_output) axes_push(&loop.axes, result_axis(&loops->stage.sums.items[i], level));
            indices[i] = yields.count;
            PUSH(loops->arena, yields, parts.items[i]);
        }
    /* A thread that has whole tiles keeps their scores in its own cache. */
    if (level == TILING_ROWS && !loop.count) loop.form = LOOP_FORM_PARALLEL;
    Values results = build_loop(builder, OP_TILE, loop, firsts, block_end(builder, yields));
    EACH (i, parts)
        parts.items[i] = results.items[indices[i]];
    return parts;
}

static bool needs_whole_rows(const Stage *stage) {
    EACH (i, stage->sums)
        if (stage->sums.items[i].op->kind == OP_THRESHOLD) return true;
    return false;
}

static Values build_level(TileLoops *loops, int level, Values totals) {
    if (!loops->stage.extents[level]) return build_level(loops, level + 1, totals);
    Reach reach = reach_of(loops, level);
    Values sums;
    if (level == TILING_COLUMNS && needs_whole_rows(&loops->stage)) {
        loops->tiler.starts[level] = reach.first;
        loops->tiler.lengths[level] = reach.length;
        sums = build_innermost(loops, totals);
    } else {
        sums = build_tile_loop(loops, level, reach, totals);
    }
    loops->tiler.lengths[level] = NULL;
    return sums;
}

static void build_stage(Rewriter *rewriter, const Stage *stage) {
    Attention *attention = rewriter->context;
    Builder *builder = rewriter->builder;
    TileLoops loops = {rewriter,
                       builder,
                       builder->module->arena,
                       *stage,
                       .band = {.is_empty = true},
                       .tiler = {.builder = builder}};
    if (!find_leaves(&loops)) {
        give_up_batch(&loops.stage);
        find_leaves(&loops);
    }
    EACH (i, loops.leaves)
        PUSH(loops.arena, loops.wholes, build_whole(&loops, &loops.leaves.items[i]));
    EACH (i, stage->sums)
        loops.band = band_around(loops.band,
                                 band_of_sum(stage->sums.items[i].op, stage->sums.items[i].domain));
    Values sums = build_level(&loops, TILING_BATCH, nothing_for_each(&loops));
    bool is_online = false;
    EACH (i, sums) {
        rewrite_set(rewriter, op_result(stage->sums.items[i].op), sums.items[i]);
        set_add(loops.arena, &attention->done, stage->sums.items[i].op);
        is_online |= stage->sums.items[i].online_side >= 0;
    }
    module_remark(builder->module, "attention", attention->function, builder->span,
                  "runs in tiles%s%s", is_online ? ", with an online softmax" : "",
                  loops.band.upper || loops.band.lower ? ", skipping those that are masked" : "");
}

/* Skips the operations that a stage has already built ahead of their turn. */
static bool tile_op(Rewriter *rewriter, const Op *op) {
    Attention *attention = rewriter->context;
    if (set_has(&attention->done, op)) return true;
    set_add(rewriter->builder->module->arena, &attention->done, op);
    const Stage *stage = map_get_pointer(&attention->stages, op);
    if (stage) build_stage(rewriter, stage);
    return stage != NULL;
}

void tile_attention(Module *module, Function *function, const PassOptions *options) {
    const Target *target = platform_lead(&options->platform);
    Stages stages = stages_find(module->arena, function->body, shortest_tiled(target));
    remark_on_untiled(module, function, &stages);
    Attention attention = {function, scores_in_tile(target), .stages = stages.by_sum};
    if (attention.stages.count) rewrite_function(module, function, tile_op, &attention);
}
