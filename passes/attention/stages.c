#include "passes/attention/stages.h"

#include "ir/tensor/uses.h"
#include "passes/analysis/tiling.h"
#include "passes/analysis/work.h"
#include "support/integer.h"

#include <math.h>

/* This limits the code size of one stage. */
enum { MOST_SUMS = 8 };

/* Each stage computes its pairs again from their start, so along a chain of sums the code and the
 * work would grow with the square of its length. These two keep that linear: a value counts as
 * overused once so many stages have computed it, and a stage may compute only so many of those. */
enum { MOST_RECOMPUTATIONS = 8, MOST_OVERUSED_VALUES = 16 };

typedef struct Search {
    Arena *arena;
    int64_t shortest;
    WeightValues weights;
    Map whole;           /* an Obstacle for each pairwise value that has to be stored */
    Map tilings, levels; /* by value */
    Map stages;          /* by sum */
    VECTOR(const Stage *) in_order;
    Map recomputations; /* by value */
} Search;

typedef struct Recomputations {
    int count;
    const Stage *last;
} Recomputations;

/* A tile of scores shares the cache with its weights, keys and values. */
int64_t scores_in_tile(const Target *target) {
    enum { CACHE_BYTES_PER_SCORE = 14 };
    return target->cache_bytes / CACHE_BYTES_PER_SCORE;
}

int64_t shortest_tiled(const Target *target) {
    return (int64_t)sqrt((double)scores_in_tile(target));
}

static bool is_long(const Size *extent, int64_t shortest) {
    return size_ceiling(extent)->range.most >= shortest;
}

int last_own_axis(const Op *product, int side, int64_t shortest) {
    const Axes *other = side ? &product->attributes.left : &product->attributes.right;
    for (int axis = value_rank(op_result(product)) - 1; axis >= 0; axis--)
        if (axes_find(other, product->attributes.axes.items[axis]) < 0 &&
            is_long(value_extent(op_result(product), axis), shortest))
            return axis;
    return AXIS_ABSENT;
}

/* The last run-time axis along which only this factor of an outer product varies. */
static int last_outer_axis(const Search *search, const Op *product, int side) {
    for (int axis = value_rank(op_result(product)) - 1; axis >= 0; axis--) {
        const Size *extent = value_extent(op_result(product), axis);
        if (!size_is_constant(extent) && is_long(extent, search->shortest) &&
            !repeats_along(op_operand(product, side), axis) &&
            repeats_along(op_operand(product, !side), axis))
            return axis;
    }
    return AXIS_ABSENT;
}

/* The tiling of an operation that starts a pairwise value: a product of two long activations over a
 * fixed-size axis or over none, arithmetic with the same run-time dimension on two axes, or a mask
 * on two run-time axes. */
static Tiling first_tiling(const Search *search, const Op *op) {
    const Value *value = op_result(op);
    int rows = AXIS_ABSENT, columns = AXIS_ABSENT;
    Shape summed = summed_shape(op);
    if (op->kind == OP_CONTRACT && shape_is_static(&summed) &&
        !is_fixed(&search->weights, op_operand(op, 0)) &&
        !is_fixed(&search->weights, op_operand(op, 1))) {
        int first = last_own_axis(op, 0, search->shortest),
            second = last_own_axis(op, 1, search->shortest);
        rows = (int)smaller(first, second);
        columns = (int)larger(first, second);
    }
    if (value_computed_by(value, SCALAR_MULTIPLY) && value_is_float(value)) {
        int first = last_outer_axis(search, op, 0), second = last_outer_axis(search, op, 1);
        rows = (int)smaller(first, second);
        columns = (int)larger(first, second);
    }
    bool is_arithmetic = op->kind == OP_ELEMENTWISE && value_is_float(value);
    for (int axis = 0; is_arithmetic && axis < value_rank(value); axis++)
        for (int earlier = 0; earlier < axis; earlier++) {
            const Size *extent = value_extent(value, axis);
            bool are_positions =
                extent == value_extent(value, earlier) ||
                (is_generated(value) && !size_is_constant(value_extent(value, earlier)));
            if (!are_positions || size_is_constant(extent) || !is_long(extent, search->shortest))
                continue;
            rows = earlier;
            columns = axis;
        }
    if (rows < 0 || set_has(&search->whole, value))
        return (Tiling){{AXIS_ABSENT, AXIS_ABSENT, AXIS_ABSENT}};
    bool is_layer = size_is_constant(value_extent(value, rows)) !=
                    size_is_constant(value_extent(value, columns));
    bool has_batch = rows > 0 && !size_is(value_extent(value, 0), 1);
    return (Tiling){{has_batch ? 0 : AXIS_ABSENT, is_layer ? AXIS_ABSENT : rows, columns}};
}

static void keep_whole(Search *search, const Value *value, Obstacle obstacle) {
    if (!set_has(&search->tilings, value) || set_has(&search->whole, value)) return;
    map_set_pointer(search->arena, &search->whole, value,
                    arena_copy(search->arena, &obstacle, sizeof obstacle));
    EACH (i, value->op->operands)
        keep_whole(search, op_operand(value->op, i), obstacle);
}

static int level_of(const Search *search, const Value *value) {
    const int *level = map_get_pointer(&search->levels, value);
    return level ? *level : 0;
}

static bool tiles_every_operand(const Op *op, Tiling domain) {
    EACH (i, op->operands)
        if (!tiling_of_operand(op, i, domain, &(Tiling){0})) return false;
    return true;
}

/* Derives the domain's tiling from the first tiled operand. The batch is left untiled if the
 * operation mixes it. */
static bool find_domain(const Search *search, const Op *op, Tiling *domain) {
    EACH (i, op->operands) {
        const Tiling *known = map_get_pointer(&search->tilings, op_operand(op, i));
        if (!known) continue;
        Tiling tiling = *known;
        if (tiling_of_domain(op, i, tiling, domain) && tiles_every_operand(op, *domain))
            return true;
        tiling.axes[TILING_BATCH] = AXIS_ABSENT;
        return tiling_of_domain(op, i, tiling, domain) && tiles_every_operand(op, *domain);
    }
    return false;
}

static const Size *tiled_extent(const Op *op, int axis) {
    return axis < 0 ? NULL : domain_extent(op, axis);
}

/* `latest` has the block's latest stage for each level and extents; the earlier ones are full. */
static Stage *stage_for(Search *search, Map *latest, const PairSum *sum, int level) {
    Stage wanted = {.level = level};
    intptr_t key[1 + TILING_AXES] = {level};
    for (int i = 0; i < TILING_AXES; i++) {
        wanted.extents[i] = tiled_extent(sum->op, sum->domain.axes[i]);
        key[1 + i] = (intptr_t)wanted.extents[i];
    }
    Stage *stage = map_get(latest, key, sizeof key);
    if (stage && stage->sums.count < MOST_SUMS / 2) return stage;
    stage = arena_copy(search->arena, &wanted, sizeof wanted);
    map_set(search->arena, latest, key, sizeof key, stage);
    PUSH(search->arena, search->in_order, stage);
    return stage;
}

/* The stage of the softmax's maximum, if the sum can join that stage as an online softmax.
 * Otherwise NULL. */
static Stage *stage_of_maximum(const Search *search, PairSum *sum) {
    int side = softmax_side(sum->op, &sum->softmax);
    Stage *stage = side < 0 ? NULL : map_get_pointer(&search->stages, sum->softmax.maximum);
    Tiling tiling;
    if (!stage || stage->sums.count == MOST_SUMS ||
        !tiling_of_operand(sum->op, side, sum->domain, &tiling) ||
        tiling.axes[TILING_COLUMNS] != sum->softmax.axis ||
        stage->extents[TILING_BATCH] != tiled_extent(sum->op, sum->domain.axes[TILING_BATCH]) ||
        (sum->op->kind == OP_CONTRACT &&
         level_of(search, op_operand(sum->op, !side)) >= stage->level))
        return NULL;
    sum->online_side = side;
    return stage;
}

/* Adds a sum to a stage, and returns the stage's level. */
static int add_sum(Search *search, Map *latest, const Op *op, Tiling domain, int level) {
    PairSum sum = {op, domain, .online_side = -1};
    Stage *stage = stage_of_maximum(search, &sum);
    if (!stage) stage = stage_for(search, latest, &sum, level + 1);
    PUSH(search->arena, stage->sums, sum);
    map_set_pointer(search->arena, &search->stages, op, stage);
    return stage->level;
}

/* A threshold needs whole rows, so it can only run along the columns. */
static bool can_be_summed(const Op *op, Tiling domain) {
    Tiling result = tiling_of_result(op, domain);
    return op->kind != OP_THRESHOLD || result.axes[TILING_ROWS] >= 0;
}

static void search_block(Search *search, const Block *block);

static void search_op(Search *search, Map *latest, const Op *op) {
    Values inputs = op_inputs(search->arena, op);
    int level = 0;
    EACH (i, inputs)
        level = (int)larger(level, level_of(search, inputs.items[i]));
    Tiling domain;
    bool is_tiled = find_domain(search, op, &domain) && can_be_summed(op, domain);
    if (!is_tiled) {
        EACH (i, inputs)
            keep_whole(search, inputs.items[i], (Obstacle){OBSTACLE_READER, op});
        domain = first_tiling(search, op);
        is_tiled = tiling_is_pairwise(domain);
    }
    Tiling result = is_tiled ? tiling_of_result(op, domain) : domain;
    if (is_tiled && tiling_is_pairwise(result))
        map_set_pointer(search->arena, &search->tilings, op_result(op),
                        arena_copy(search->arena, &result, sizeof result));
    else if (is_tiled)
        level = add_sum(search, latest, op, domain, level);
    EACH (i, op->results)
        map_set_pointer(search->arena, &search->levels, op->results.items[i],
                        arena_copy(search->arena, &level, sizeof level));
    for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count; region++)
        search_block(search, op->regions[region]);
}

static void search_block(Search *search, const Block *block) {
    Map latest = {0};
    EACH (i, block->ops)
        search_op(search, &latest, block->ops.items[i]);
    EACH (i, block->results)
        keep_whole(search, block->results.items[i], (Obstacle){.kind = OBSTACLE_RESULT});
}

/* Counts the pairs that a stage computes for an operation, and stops once the budget is spent. */
static void count_recomputations(Search *search, const Stage *stage, const Op *op, Tiling domain,
                                 int *budget) {
    EACH (i, op->operands) {
        const Value *value = op_operand(op, i);
        Tiling tiling;
        if (*budget < 0 || !tiling_of_operand(op, i, domain, &tiling) ||
            !tiling_is_pairwise(tiling) || !is_recomputed(value, tiling))
            continue;
        Recomputations *known = map_get_pointer(&search->recomputations, value);
        if (!known) {
            known = NEW(search->arena, Recomputations);
            map_set_pointer(search->arena, &search->recomputations, value, known);
        }
        if (known->last == stage) continue;
        *known = (Recomputations){known->count + 1, stage};
        *budget -= known->count > MOST_RECOMPUTATIONS;
        count_recomputations(search, stage, value->op, tiling, budget);
    }
}

/* The pairs behind a stage that would repeat too much work are stored instead. */
static void store_if_costly(Search *search, const Stage *stage, Stages *found) {
    int budget = MOST_OVERUSED_VALUES;
    EACH (i, stage->sums)
        count_recomputations(search, stage, stage->sums.items[i].op, stage->sums.items[i].domain,
                             &budget);
    if (budget >= 0) return;
    EACH (i, stage->sums) {
        const Op *sum = stage->sums.items[i].op;
        PUSH(search->arena, found->too_costly, sum);
        EACH (j, sum->operands)
            keep_whole(search, op_operand(sum, j), (Obstacle){.kind = OBSTACLE_COST});
    }
}

Stages stages_find(Arena *arena, const Block *block, int64_t shortest) {
    Search search = {arena, shortest, .weights = weight_values_find(arena, block)};
    Stages found = {shortest, .weights = search.weights};
    size_t whole_before = 0;
    do {
        whole_before = search.whole.count;
        search.tilings = search.levels = search.stages = search.recomputations = (Map){0};
        search.in_order.count = 0;
        search_block(&search, block);
        if (search.whole.count != whole_before) continue;
        EACH (i, search.in_order)
            store_if_costly(&search, search.in_order.items[i], &found);
    } while (search.whole.count != whole_before);
    found.by_sum = search.stages;
    found.obstacles = search.whole;
    return found;
}
