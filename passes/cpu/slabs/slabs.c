/* slabs: does the work on wide values a slab at a time, so that they never leave the cache.
 *
 *     h[t, b, c, n] = scan ...                    dx, parts = tile b, then c by 64 {
 *     g[t, b, c, n] = scan reverse ...     ->       h[t, n, c], g[t, n, c] = the same scans
 *     dx[t, b, c] = sum(g * B, n)                   yield sum(g * B, n), sum(g * h, c)
 *     dB[t, b, n] = sum(g * h, c)                 }
 *                                                 dB = sum(parts)
 *
 * It applies where a loop's outputs would be stored: in the gradient of a wide state, and where a
 * running sum goes along attention's scores. Causal work is cut in time instead, by chunk-time. It
 * also takes the scores that have to be gone over several times, since a slab has whole rows of
 * them. The axis that is cut last goes along the lanes, so that a loop steps whole vectors.
 *
 *     wide.c   finds the wide values, and the cones of work around them
 *     cut.c    follows an axis through a cone, and builds a slab of it */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/band.h"
#include "passes/analysis/tiling.h"
#include "passes/attention/stages.h"
#include "passes/cpu/slabs/cut.h"
#include "passes/normal/turn.h"
#include "passes/passes.h"

/* A slab shares the cache with those of the cone's other wide values, and with what they read. */
enum { CACHE_BYTES_PER_ELEMENT = 32 };

typedef struct Slabs {
    Turning turning;
    const Function *function;
    Cones cones;
    Map turns; /* by value */
    Map done;  /* operations and cones */
} Slabs;

static bool is_along_pairs(const Cone *cone, int axis) {
    return value_extent(cone->anchor, axis) == value_extent(cone->anchor, cone->whole);
}

static int64_t room_of(const Target *target) {
    return target->cache_bytes / CACHE_BYTES_PER_ELEMENT;
}

/* Prefers the other axis of pairs, and then the longest fixed one. A batch may be too short. */
static int choose_lane_axis(Arena *arena, const Target *target, const Cone *cone) {
    const Value *anchor = cone->anchor;
    int best = AXIS_ABSENT;
    int64_t longest = line_floats(target);
    for (int axis = 0; axis < value_rank(anchor); axis++) {
        if (axis == cone->whole) continue;
        const Size *extent = value_extent(anchor, axis);
        bool is_pairs = is_along_pairs(cone, axis) && extent->range.most >= longest;
        if (!is_pairs && (!size_is_constant(extent) || size_value(extent) < longest)) continue;
        if (!cut_find(arena, cone, axis, &(Cut){0})) continue;
        best = axis;
        longest = extent->range.most;
    }
    return best;
}

/* Returns the lane axis of a cone that is worth cutting, and otherwise AXIS_ABSENT. */
static int plan_cone(Arena *arena, const Target *target, const Cone *cone) {
    if (!cone->anchor || many_elements(cone->anchor) <= (double)room_of(target)) return AXIS_ABSENT;
    int axis = choose_lane_axis(arena, target, cone);
    return axis >= 0 && (cone->needs_all_time || is_along_pairs(cone, axis)) ? axis : AXIS_ABSENT;
}

/* Whether score tiles would compute all of these pairs more than once. */
static bool tiles_would_repeat(const Stages *stages, const Cone *cone) {
    const Stage *first = NULL;
    bool repeats = false;
    EACH (i, cone->members) {
        const Stage *stage = map_get_pointer(&stages->by_sum, cone->members.items[i]);
        if (!stage) continue;
        Band band = {.is_empty = true};
        EACH (j, stage->sums)
            band = band_around(band,
                               band_of_sum(stage->sums.items[j].op, stage->sums.items[j].domain));
        if (band.lower || band.upper) continue;
        if (!first) first = stage;
        repeats |= stage->level != first->level;
    }
    return repeats;
}

/* Pairs stay whole along the axis that their sums go along. Returns whether there is one. */
static bool find_whole_axis(Arena *arena, Cone *cone) {
    for (cone->whole = value_rank(cone->anchor) - 1; cone->whole >= 0; cone->whole--)
        if (!size_is_constant(value_extent(cone->anchor, cone->whole)) &&
            !cut_find(arena, cone, cone->whole, &(Cut){0}))
            return true;
    return false;
}

/* The pairs that no loop goes along are left to the attention pass, if it does well by them. */
static Cones find_cones(Arena *arena, const Block *block, const Target *target) {
    Cones cones = cones_find(arena, block);
    Stages stages = {0};
    EACH (i, cones.all) {
        Cone *cone = cones.all.items[i];
        if (!cone->anchor || cone->anchor->op->kind != OP_CONTRACT) continue;
        if (!stages.shortest) stages = stages_find(arena, block, shortest_tiled(target));
        if (!tiles_would_repeat(&stages, cone) || !find_whole_axis(arena, cone))
            cone->anchor = NULL;
    }
    return cones;
}

/* Turning */

static int turn_of(const Turning *turning, const Value *value) {
    const int *back = map_get_pointer(&((const Slabs *)turning)->turns, value);
    return back ? *back : 0;
}

static void set_turns(Arena *arena, Slabs *slabs, Values values, int back) {
    EACH (i, values)
        if (!set_has(&slabs->turns, values.items[i]))
            map_set_pointer(arena, &slabs->turns, values.items[i],
                            arena_copy(arena, &back, sizeof back));
}

static void plan_turns(Arena *arena, Slabs *slabs, const Cone *cone) {
    Cut cut;
    int axis = plan_cone(arena, slabs->turning.target, cone);
    if (axis < 0 || !cut_find(arena, cone, axis, &cut)) return;
    EACH (i, cone->members) {
        const Op *op = cone->members.items[i];
        const Value *value = LAST(op->results);
        if (!set_has(&slabs->cones.wide, value) || cut_axis(&cut, value) < 0) continue;
        int back = axis_from_last(value, cut_axis(&cut, value));
        set_turns(arena, slabs, op->results, back);
        const Block *body = op->regions[0];
        if (body) set_turns(arena, slabs, body->arguments, back);
        for (int j = 0; body && j < body->ops.count; j++)
            if (!is_generated(op_result(body->ops.items[j])))
                set_turns(arena, slabs, body->ops.items[j]->results, back);
    }
}

/* Cutting */

static ScalarOp combiner_of(const Value *exit) {
    return exit->op->kind == OP_REDUCE ? exit->op->attributes.scalar : SCALAR_ADD;
}

/* The elements from this axis up to the lanes' one, along all of the axis that stays whole. */
static const Size *count_from_axis(const Cone *cone, int first) {
    const Value *anchor = cone->anchor;
    const Size *count = size_ceiling(value_extent(anchor, cone->whole));
    for (int axis = first; axis < value_rank(anchor) - 1; axis++)
        if (axis != cone->whole)
            count = size_multiply(count, size_ceiling(value_extent(anchor, axis)));
    return count;
}

/* The lanes' piece is a register tile's width. Another axis's is what there is room for then. */
static const Size *piece_along(const Target *target, const Cone *cone, int axis) {
    const Value *anchor = cone->anchor;
    int last = value_rank(anchor) - 1;
    const Size *extent = size_ceiling(value_extent(anchor, last)),
               *one = size_constant(extent->owner, 1);
    const Size *lanes = size_scale(one, (int64_t)SLAB_LINES * line_floats(target));
    if (axis == last) return lanes;
    const Size *rest = size_multiply(count_from_axis(cone, axis + 1), size_min(lanes, extent));
    return size_max(size_floordiv(size_scale(one, room_of(target)), size_max(rest, one)), one);
}

/* Threads can share the slabs if each keeps its own part of every sum, which must then be small.
 * Along pairs, all the parts together would grow with the square of the length. */
static bool keeps_parts(const Cone *cone, const Cut *cut, int axis) {
    enum { SLABS_PER_PART = 8, TYPICAL_PIECE = 64 };
    double slab =
        many_elements(cone->anchor) / size_estimate(value_extent(cone->anchor, axis), 1024);
    if (axis == value_rank(cone->anchor) - 1) slab *= TYPICAL_PIECE;
    EACH (i, cone->exits) {
        const Value *exit = cone->exits.items[i];
        if (cut_axis(cut, exit) < 0 && (is_along_pairs(cone, axis) ||
                                        value_rank(exit) >= MAX_RANK - value_rank(cone->anchor) ||
                                        SLABS_PER_PART * many_elements(exit) > slab))
            return false;
    }
    return true;
}

/* Adds up the parts that loops have stacked in front of an exit's own axes. */
static Value *sum_parts(Builder *builder, const Value *exit, Value *parts) {
    int stacked = value_rank(parts) - value_rank(exit);
    return stacked ? build_reduce(builder, combiner_of(exit), parts, axes_range(0, stacked))
                   : parts;
}

static Values build_from_axis(Rewriter *outer, const Target *target, const Cone *cone, int axis);

/* A tile loop's results are its carries, then what it concatenates, and then what it stacks. */
static Values end_loop(Builder *builder, Attributes loop, Values firsts, Values parts,
                       const int *kinds) {
    Arena *arena = builder->module->arena;
    Values yields = {0}, in_order = {0};
    int *places = NEW_ARRAY(arena, int, parts.count);
    for (int kind = 0; kind < 3; kind++)
        EACH (i, parts)
            if (kinds[i] == kind) {
                places[i] = yields.count;
                PUSH(arena, yields, parts.items[i]);
            }
    Values results = build_loop(builder, OP_TILE, loop, firsts, block_end(builder, yields));
    EACH (i, parts)
        PUSH(arena, in_order, results.items[places[i]]);
    return in_order;
}

/* Spells the start as a multiple of the piece, so that reads from packed weights are contiguous. */
static const Size *aligned_start(const Attributes *loop) {
    if (!size_is_constant(loop->piece)) return loop->start;
    return size_multiply(size_floordiv(loop->start, loop->piece), loop->piece);
}

static Values build_loop_over(Rewriter *outer, const Target *target, const Cone *cone,
                              const Cut *cut, int axis) {
    enum { CARRIED, JOINED, STACKED };
    Builder *builder = outer->builder;
    Arena *arena = builder->module->arena;
    Attributes loop =
        tile_attributes(value_extent(cone->anchor, axis), piece_along(target, cone, axis), "slab");
    int *kinds = NEW_ARRAY(arena, int, cone->exits.count);
    Values firsts = {0};
    bool is_parallel = keeps_parts(cone, cut, axis);
    EACH (i, cone->exits) {
        const Value *exit = cone->exits.items[i];
        kinds[i] = cut_axis(cut, exit) >= 0 ? JOINED : is_parallel ? STACKED : CARRIED;
        Scalar identity = scalar_identity(combiner_of(exit), exit->type.element);
        if (kinds[i] == CARRIED) PUSH(arena, firsts, build_splat(builder, exit->type, identity));
    }
    loop.form = is_parallel ? LOOP_FORM_PARALLEL : LOOP_FORM_OPEN;
    block_begin(builder);
    Values totals = block_arguments_like(builder, firsts);
    Cone slab = build_cut(outer, cone, cut, aligned_start(&loop), tile_taken(&loop));
    Values parts = build_from_axis(&(Rewriter){.builder = builder}, target, &slab, axis + 1);
    EACH (i, parts) {
        const Value *exit = cone->exits.items[i];
        Value **part = &parts.items[i];
        if (kinds[i] == JOINED)
            axes_push(&loop.axes, cut_axis(cut, exit) + value_rank(*part) - value_rank(exit));
        if (kinds[i] == CARRIED)
            *part = build_binary(builder, combiner_of(exit), totals.items[loop.count++],
                                 sum_parts(builder, exit, *part));
    }
    return end_loop(builder, loop, firsts, parts, kinds);
}

/* The next axis that can be cut, and that isn't needed whole to make the slabs small enough. */
static int next_axis(Arena *arena, const Target *target, const Cone *cone, int axis, Cut *cut) {
    const Value *anchor = cone->anchor;
    for (; axis < value_rank(anchor); axis++)
        if (axis != cone->whole &&
            !size_at_most(value_extent(anchor, axis), piece_along(target, cone, axis)) &&
            cut_find(arena, cone, axis, cut))
            return axis;
    return AXIS_ABSENT;
}

/* Gives the exits of a cone that is built already, perhaps as stacked parts. */
static Values build_from_axis(Rewriter *outer, const Target *target, const Cone *cone, int axis) {
    Cut cut;
    axis = next_axis(outer->builder->module->arena, target, cone, axis, &cut);
    return axis < 0 ? cone->exits : build_loop_over(outer, target, cone, &cut, axis);
}

static void rewrite_leaves(Rewriter *rewriter, const Cone *cone, const Cut *cut) {
    EACH (i, cone->members) {
        Values inputs = op_inputs(rewriter->builder->module->arena, cone->members.items[i]);
        EACH (j, inputs)
            if (!inputs.items[j]->op || !set_has(&cut->members, inputs.items[j]->op))
                rewrite_early(rewriter, inputs.items[j]);
    }
}

/* Returns the cone's exits, or none if it stays whole. */
static Values build_cone(Rewriter *rewriter, const Cone *cone) {
    const Slabs *slabs = rewriter->context;
    const Target *target = slabs->turning.target;
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Cut cut;
    if (cone->exits.count > MAX_RANK || plan_cone(arena, target, cone) < 0) return (Values){0};
    int axis = next_axis(arena, target, cone, 0, &cut);
    if (axis < 0) return (Values){0};
    rewrite_leaves(rewriter, cone, &cut);
    Values exits = build_loop_over(rewriter, target, cone, &cut, axis);
    EACH (i, exits)
        exits.items[i] = sum_parts(builder, cone->exits.items[i], exits.items[i]);
    module_remark(builder->module, "slabs", slabs->function, cone->anchor->op->span,
                  "runs a slab at a time, so that its results stay in the cache");
    return exits;
}

/* The members are copied too. They are dropped as dead if every cone that has them is cut. */
static bool cut_op(Rewriter *rewriter, const Op *op) {
    Slabs *slabs = rewriter->context;
    Arena *arena = rewriter->builder->module->arena;
    if (set_has(&slabs->done, op)) return true;
    set_add(arena, &slabs->done, op);
    rewrite_copy(rewriter, op);
    EACH (i, op->results) {
        const Cone *cone = map_get_pointer(&slabs->cones.by_exit, op->results.items[i]);
        if (!cone) continue;
        Values *exits = map_get_pointer(&slabs->done, cone);
        if (!exits) {
            Values built = build_cone(rewriter, cone);
            exits = arena_copy(arena, &built, sizeof built);
            map_set_pointer(arena, &slabs->done, cone, exits);
        }
        if (exits->count)
            rewrite_set(rewriter, op->results.items[i],
                        exits->items[values_find(cone->exits, op->results.items[i])]);
    }
    return true;
}

void cut_into_slabs(Module *module, Function *function, const PassOptions *options) {
    Slabs slabs = {
        {platform_lead(&options->platform), turn_of},
        function,
        .cones = find_cones(module->arena, function->body, platform_lead(&options->platform))};
    EACH (i, slabs.cones.all)
        plan_turns(module->arena, &slabs, slabs.cones.all.items[i]);
    if (!slabs.turns.count) return;
    rewrite_function(module, function, turn_op, &slabs);
    slabs.cones = find_cones(module->arena, function->body, slabs.turning.target);
    rewrite_function(module, function, cut_op, &slabs);
}
