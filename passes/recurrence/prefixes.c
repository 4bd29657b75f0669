/* prefixes: turns a sum over growing prefixes into a recurrence, if its terms don't depend on the
 * query's position.
 *
 *     s[i, j] = where(j <= i, t[j], -inf)           m = recur t_j { next max(m, t_j) }
 *     m = max(s, j)                         ->      w = recur t_j, v_j {
 *     w = exp(s - m) @ v                              next exp(m_before - m) * w
 *                                                        + exp(t_j - m) * v_j
 *                                                   }
 *
 * Both recurrences are linear, so the scan pass turns them into scans. This pass runs before
 * differentiation, so that the gradient is a recurrence too. */
#include "ir/tensor/rewrite.h"
#include "passes/analysis/band.h"
#include "passes/analysis/softmax.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* This bounds the search through a term's operations, and only limits compile time. */
enum { DEEPEST_TERM = 48 };

typedef struct Prefixes {
    const Function *function;
    Map maxima; /* the Maxima of each reduction that was replaced */
} Prefixes;

/* The scores, and their running maximum before and after each position along `axis`. All have the
 * shape of the old reduction's result. */
typedef struct Maxima {
    int axis;
    Value *scores, *before, *after;
} Maxima;

/* Folds a mask to a constant if it is the same everywhere on and below the diagonal, or returns
 * NULL. */
static Value *build_decided(Builder *builder, const Value *mask, Tiling tiling, Type type) {

    for (int truth = 0; truth < 2; truth++) {
        const Size *lower = band_of_value(mask, tiling, truth).lower;
        if (lower && lower->range.least > 0)
            return build_splat(builder, type, (Scalar){.integer = truth});
    }
    return NULL;
}

/* Rebuilds the value as a single row if its rows agree on and below the diagonal, or returns
 * NULL. */
static Value *build_inside(Rewriter *rewriter, Map *rows, Value *value, Tiling tiling, int depth) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Op *op = value->op;
    if (tiling.axes[TILING_ROWS] == AXIS_ABSENT) return rewritten(rewriter, value);
    const int key[] = {value->id, tiling.axes[TILING_ROWS], tiling.axes[TILING_COLUMNS]};
    Value *row = map_get(rows, key, sizeof key);
    if (row || !op || !op->operands.count || !depth) return row;
    /* If there are no rows at all, the single one may have nothing to look up. */
    if (op->kind == OP_GATHER || op_can_fail(op)) return NULL;
    Type type = {value->type.element, shape_with(value->type.shape, tiling.axes[TILING_ROWS],
                                                 size_constant(&builder->module->sizes, 1))};
    row = type.element == ELEMENT_BOOL ? build_decided(builder, value, tiling, type) : NULL;
    Values operands = {0};
    for (int i = 0; !row && i < op->operands.count; i++) {
        Tiling inner;
        Value *operand = tiling_of_operand(op, i, tiling, &inner)
                             ? build_inside(rewriter, rows, op_operand(op, i), inner, depth - 1)
                             : NULL;
        if (!operand) return NULL;
        PUSH(arena, operands, operand);
    }
    if (!row) row = build_like(builder, op, operands, type.shape);
    map_set(arena, rows, key, sizeof key, row);
    return row;
}

/* Returns the operand's diagonal, which is the term that each prefix adds. It returns NULL unless
 * the sum is over prefixes along axis `rows` of its result. */
static Value *build_terms(Rewriter *rewriter, const Op *sum, int side, int rows) {
    Tiling domain = {{AXIS_ABSENT, rows, value_rank(op_result(sum))}}, tiling;
    if (!tiling_of_operand(sum, side, domain, &tiling) || !tiling_is_pairwise(tiling)) return NULL;
    int row = tiling.axes[TILING_ROWS], column = tiling.axes[TILING_COLUMNS];
    Value *operand = op_operand(sum, side);
    if (value_extent(operand, row) != value_extent(operand, column)) return NULL;
    Band band = band_of_sum(sum, domain);
    if (!band.upper || !size_is(band.upper, 0)) return NULL;
    Value *inside = build_inside(rewriter, &(Map){0}, operand, tiling, DEEPEST_TERM);
    if (!inside) return NULL;
    inside = build_reshape(rewriter->builder, inside, shape_remove(operand->type.shape, row));
    return build_move_axis(rewriter->builder, inside, column - (column > row),
                           row - (row > column));
}

/* Returns the running totals after each position, and then those before it. `decays` may be
 * NULL. */
static Values build_running(Builder *builder, ScalarOp combiner, Value *terms, Value *decays,
                            int axis) {
    Type type = {terms->type.element, shape_remove(terms->type.shape, axis)};
    Value *operands[] = {build_splat(builder, type, scalar_identity(combiner, type.element)),
                         build_move_axis(builder, terms, axis, 0),
                         decays ? build_move_axis(builder, decays, axis, 0) : NULL};
    block_begin(builder);
    Value *before = block_argument(builder, type, combiner == SCALAR_MAX ? "greatest" : "total");
    Value *term = block_argument(builder, type, NULL), *kept = before;
    if (decays)
        kept = build_binary(builder, SCALAR_MULTIPLY, block_argument(builder, type, NULL), before);
    Value *after = build_binary(builder, combiner, kept, term);
    Attributes loop = {.count = 1, .length = value_extent(terms, axis)};
    Values results = build_loop(builder, OP_RECUR, loop, (Values){operands, decays ? 3 : 2, 0},
                                block_end(builder, VALUES(after, after, before)));
    Values totals = {0};
    for (int i = 1; i < results.count; i++)
        PUSH(builder->module->arena, totals, build_move_axis(builder, results.items[i], 0, axis));
    return totals;
}

/* Multiplies one operand's terms by the other operand. Returns NULL if that operand varies with the
 * query's position. */
static Value *times_other(Rewriter *rewriter, const Op *sum, int side, int rows, Value *terms) {
    if (sum->kind != OP_CONTRACT) return terms;
    if (operand_axis(sum, !side, rows) != AXIS_ABSENT) return NULL;
    Axes labels[] = {sum->attributes.left, sum->attributes.right}, own = {0};
    EACH (axis, labels[side])
        if (axis != only_summed_axis(sum, side)) axes_push(&own, labels[side].items[axis]);
    labels[!side].items[only_summed_axis(sum, !side)] = sum->attributes.axes.items[rows];
    return build_contract(rewriter->builder, terms, own,
                          rewritten(rewriter, op_operand(sum, !side)), labels[!side],
                          sum->attributes.axes);
}

static Value *build_plain_sum(Rewriter *rewriter, const Op *sum, int side, int rows) {
    Builder *builder = rewriter->builder;
    Prefixes *prefixes = rewriter->context;
    Value *terms = build_terms(rewriter, sum, side, rows);
    if (terms) terms = times_other(rewriter, sum, side, rows, terms);
    if (!terms) return NULL;
    ScalarOp combiner = sum->kind == OP_REDUCE ? sum->attributes.scalar : SCALAR_ADD;
    Values totals = build_running(builder, combiner, terms, NULL, rows);
    Maxima maxima = {rows, terms, totals.items[1], totals.items[0]};
    Arena *arena = builder->module->arena;
    map_set_pointer(arena, &prefixes->maxima, sum, arena_copy(arena, &maxima, sizeof maxima));
    return totals.items[0];
}

static Value *build_weighted_sum(Rewriter *rewriter, const Op *sum) {
    Builder *builder = rewriter->builder;
    const Prefixes *prefixes = rewriter->context;
    Softmax softmax;
    int side = softmax_side(sum, &softmax);
    const Maxima *maxima = side < 0 ? NULL : map_get_pointer(&prefixes->maxima, softmax.maximum);
    if (!maxima) return NULL;
    Value *before = maxima->before, *after = maxima->after;
    if (softmax.is_stopped) {
        before = build_stop_gradient(builder, before);
        after = build_stop_gradient(builder, after);
    }
    int rows = iterator_of_axis(sum, side, maxima->axis + (maxima->axis >= softmax.axis));
    Value *terms = times_other(rewriter, sum, side, rows,
                               build_shifted_exponential(builder, maxima->scores, after));
    if (!terms) return NULL;
    Value *decays = spread_over_sum(
        builder, sum, side, build_shifted_exponential(builder, before, after), terms->type.shape);
    return build_running(builder, SCALAR_ADD, terms, decays, rows).items[0];
}

static bool prefix_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_REDUCE && op->kind != OP_CONTRACT) return false;
    Shape summed = summed_shape(op);
    if (summed.rank != 1 || only_summed_axis(op, 0) < 0) return false;
    Value *result = op_result(op), *sum = build_weighted_sum(rewriter, op);
    for (int rows = 0; !sum && rows < value_rank(result); rows++)
        for (int side = 0; !sum && side < op->operands.count; side++)
            if (value_extent(result, rows) == summed.extents[0])
                sum = build_plain_sum(rewriter, op, side, rows);
    if (!sum) return false;
    module_remark(rewriter->builder->module, "prefixes", ((Prefixes *)rewriter->context)->function,
                  op->span, "became a recurrence: its terms don't depend on the query's position");
    rewrite_set(rewriter, result, sum);
    return true;
}

void sum_prefixes(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, prefix_op, &(Prefixes){.function = function});
}
