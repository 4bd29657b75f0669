/* A threshold, without a sort: Newton's method on the mass above t, one pass over the row a step.
 *
 *     t = the threshold of a few seeds: the greatest score in each lane of a few vectors
 *     repeat:  mass, slope = the sums of f(s - t) and f'(s - t) over the scores above t
 *              t += (mass - 1) / slope
 *
 * For a convex f that closes in from below, and for a piecewise linear one it ends exactly. A step
 * that would leave the bracket found so far halves the bracket instead. The lanes go along the row,
 * unless each has a row of its own.
 *
 * A subset's threshold is never above the whole row's. The seeds mostly hold all of a small
 * support, so one or two passes are left. A short row starts from its greatest score less 1
 * instead. */
#include "ir/target/cost.h"
#include "passes/analysis/below.h"
#include "passes/lower/emitter.h"
#include "passes/math/arithmetic.h"
#include "passes/math/formula.h"

#include <math.h>

/* After the Newton steps, bisection alone gets through the range of floats in the steps that are
 * left. */
enum { NEWTON_STEPS = 24, MOST_STEPS = 320, SEED_STEPS = 12 };
/* A pass over the row keeps this many totals, so that no addition waits for the one before. A
 * costlier function hides that wait by itself. */
enum { STREAMS = 4, MOST_STREAMED_COST = 12, FEWEST_SEEDED_VECTORS = 3 * STREAMS };
/* The search ends when the mass is this close to 1. The step that gets there is still taken. */
#define TOLERANCE 0x1p-20
#define SEED_TOLERANCE 0x1p-5

typedef struct Search {
    Emitter *emitter;
    LoopBuilder *builder;
    const Op *op;
    const Index *index;
    bool is_vector;   /* each lane searches a row of its own */
    const Size *lane; /* set if the lanes go along the row */
    LoopOp *greatest;
    LoopOp *seeds; /* if set, these vectors, one for each total, stand for the row */
} Search;

/* One pass over the row. Without a threshold it finds the greatest score, and with one the mass and
 * its slope. */
typedef struct Pass {
    LoopOp *threshold;
    ScalarOp combiner;
    int count, streams;
    LoopOp *totals[STREAMS][2];
} Pass;

static LoopOp *number(const Search *search, double value, bool is_vector) {
    LoopOp *scalar = loop_f32(search->builder, value);
    return is_vector ? loop_splat(search->builder, scalar) : scalar;
}

static LoopOp *less(const Search *search, LoopOp *left, LoopOp *right) {
    return loop_binary(search->builder, LOOP_LESS, left, right);
}

static LoopOp *either(const Search *search, LoopOp *left, LoopOp *right) {
    return loop_binary(search->builder, LOOP_OR, left, right);
}

static LoopOp *both(const Search *search, LoopOp *left, LoopOp *right) {
    return loop_binary(search->builder, LOOP_AND, left, right);
}

static LoopOp *operand_at(const Search *search, int operand, const Size *position) {
    Index index = operand_index(search->op, operand, search->index, &(Index){1, {position}});
    return emit_element(search->emitter, op_operand(search->op, operand), &index);
}

static const Size *extent_of(const Search *search) {
    return value_extent(op_operand(search->op, 0), search->op->attributes.axes.items[0]);
}

static int lanes_of(const Search *search) {
    return search->lane ? search->builder->function->target->lanes : 1;
}

static bool is_cheap(const Block *function) {
    int cost = 0;
    EACH (i, function->ops)
        if (function->ops.items[i]->kind == OP_ELEMENTWISE)
            cost += scalar_info(function->ops.items[i]->attributes.scalar)->cost;
    return cost <= MOST_STREAMED_COST;
}

static void apply_function(const Search *search, LoopOp *excess, const Size *position,
                           LoopOp **results) {
    LoopBuilder *builder = search->builder;
    const Block *function = search->op->regions[0];
    Map values = {0};
    EACH (i, function->arguments)
        map_set_pointer(builder->arena, &values, function->arguments.items[i],
                        i ? operand_at(search, i, position) : excess);
    EACH (i, function->ops) {
        const Op *op = function->ops.items[i];
        Element element = op_result(op)->type.element;
        LoopOp *operands[3];
        EACH (j, op->operands)
            operands[j] = map_get_pointer(&values, op_operand(op, j));
        map_set_pointer(
            builder->arena, &values, op_result(op),
            op->kind == OP_CONSTANT
                ? loop_constant(builder, loop_type(machine_of(element)), op->attributes.data[0])
                : lower_scalar(builder, op->attributes.scalar, operands, element));
    }
    EACH (i, function->results)
        results[i] = map_get_pointer(&values, function->results.items[i]);
}

/* `is_used` may be NULL. */
static void add_terms(const Search *search, const Pass *pass, int stream, const Size *position,
                      LoopOp *is_used) {
    LoopBuilder *builder = search->builder;
    LoopOp *score = search->seeds ? emit_local_load(search->emitter, search->seeds, position)
                                  : operand_at(search, 0, position);
    if (is_used) score = loop_select(builder, is_used, score, loop_f32(builder, -INFINITY));
    LoopOp *terms[2] = {score};
    if (pass->threshold) {
        apply_function(search, minus(builder, score, pass->threshold), position, terms);
        LoopOp *is_above = less(search, pass->threshold, score);
        for (int i = 0; i < pass->count; i++)
            terms[i] = loop_select(builder, is_above, terms[i], loop_f32(builder, 0));
    }
    for (int i = 0; i < pass->count; i++) {
        LoopOp *operands[] = {loop_read(builder, pass->totals[stream][i]), terms[i]};
        loop_assign(builder, pass->totals[stream][i],
                    lower_scalar(builder, pass->combiner, operands, ELEMENT_F32));
    }
}

/* A search rereads one row, and would leave memory idle. So its first pass prefetches what the
 * kernel writes for the next row, and the other passes prefetch what it reads. */
static void prefetch_next_row(const Search *search, const Pass *pass, const Size *position) {
    Emitter *emitter = search->emitter;
    const Kernel *kernel = emitter->kernel;
    const Shape *shape = &op_operand(search->op, 0)->type.shape;
    if (!kernel || !kernel->has_row_sums || search->seeds || pass->streams == 1 ||
        shape->rank < 2 || search->op->attributes.axes.items[0] != kernel->inner_axis ||
        !shape_equal(shape, &kernel->domain))
        return;
    Index point = operand_index(search->op, 0, search->index, &(Index){1, {position}});
    const Size **row = &point.at[shape->rank - 2];
    *row = size_min(size_offset(*row, 1), size_offset(shape->extents[shape->rank - 2], -1));
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        if (!reference->is_streamed || kernel_writes(kernel, reference->buffer) != !pass->threshold)
            continue;
        emit_prefetch(emitter, reference->buffer,
                      size_at(reference->address, &kernel->point, &point));
    }
}

static void add_row(const Search *search, const Pass *pass) {
    Emitter *emitter = search->emitter;
    LoopBuilder *builder = search->builder;
    const Size *lanes = size_constant(emitter->sizes, lanes_of(search));
    const Size *extent = search->seeds ? size_scale(lanes, STREAMS) : extent_of(search);
    const Size *zero = size_constant(emitter->sizes, 0), *lane = search->lane ? search->lane : zero;
    const Size *whole = size_floordiv(extent, lanes), *left = size_modulo(extent, lanes);
    const Size *groups = size_floordiv(whole, size_constant(emitter->sizes, pass->streams));
    const Size *grouped = size_scale(groups, pass->streams);
    Counter group = count_to(emitter, "k", groups);
    for (int stream = 0; stream < pass->streams; stream++) {
        const Size *vector = size_offset(size_scale(group.value, pass->streams), stream);
        add_terms(search, pass, stream, size_add(size_multiply(vector, lanes), lane), NULL);
        if (stream * lanes_of(search) % line_floats(search->builder->function->target) == 0)
            prefetch_next_row(search, pass, size_multiply(vector, lanes));
    }
    count_end(emitter, group);
    if (grouped != whole) {
        Counter vector = count_from(emitter, "k", grouped, whole, 1);
        add_terms(search, pass, 0, size_add(size_multiply(vector.value, lanes), lane), NULL);
        count_end(emitter, vector);
    }
    if (size_is(left, 0)) return;
    loop_if(builder, emit_less(emitter, zero, left));
    emitter->lanes.count = emit_size(emitter, left);
    LoopOp *count = loop_convert(builder, emitter->lanes.count, MACHINE_I32);
    add_terms(search, pass, 0, size_add(size_multiply(whole, lanes), lane),
              less(search, loop_lanes(builder), count));
    emitter->lanes.count = NULL;
    loop_close(builder);
}

static Pass run_pass(const Search *search, LoopOp *threshold) {
    Emitter *emitter = search->emitter;
    bool is_streamed = search->lane &&
                       extent_of(search)->range.most / lanes_of(search) >= STREAMS &&
                       (!threshold || is_cheap(search->op->regions[0]));
    Pass pass = {threshold, threshold ? SCALAR_ADD : SCALAR_MAX, threshold ? 2 : 1,
                 .streams = is_streamed ? STREAMS : 1};
    LoopOp *start = number(search, threshold ? 0 : -INFINITY, search->is_vector || search->lane);
    for (int stream = 0; stream < pass.streams; stream++)
        for (int i = 0; i < pass.count; i++)
            pass.totals[stream][i] = loop_variable(search->builder, start, "sum");
    Lanes outer = emitter->lanes;
    if (search->lane) emitter->lanes = (Lanes){.lane = search->lane};
    add_row(search, &pass);
    emitter->lanes = outer;
    return pass;
}

static LoopOp *total_of(const Search *search, const Pass *pass, int which) {
    LoopOp *totals[STREAMS] = {0};
    for (int stream = 0; stream < pass->streams; stream++)
        totals[stream] = loop_read(search->builder, pass->totals[stream][which]);
    for (int half = pass->streams / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            totals[i] = lower_scalar(search->builder, pass->combiner,
                                     (LoopOp *[]){totals[i], totals[i + half]}, ELEMENT_F32);
    return search->lane ? combine_lanes(search->emitter, pass->combiner, ELEMENT_F32, totals[0])
                        : totals[0];
}

/* The variables that bracket the threshold. The mass is at least 1 at `low`, and less than 1 at
 * `high`. */
typedef struct Bracket {
    LoopOp *low, *high, *threshold, *is_open;
} Bracket;

static LoopOp *reassign(LoopBuilder *builder, LoopOp *variable, LoopOp *condition, LoopOp *value) {
    LoopOp *operands[] = {condition, value, loop_read(builder, variable)};
    LoopOp *chosen = lower_scalar(builder, SCALAR_SELECT, operands, ELEMENT_F32);
    loop_assign(builder, variable, chosen);
    return chosen;
}

/* Returns the middle of the bracket, or a point three times as far down while the bracket has no
 * lower end. */
static LoopOp *safe_step(const Search *search, LoopOp *low, LoopOp *high) {
    LoopBuilder *builder = search->builder;
    LoopOp *deeper = scale_and_add(builder, minus(builder, high, search->greatest), 2, high);
    LoopOp *middle = scale_and_add(builder, minus(builder, high, low), 0.5, low);
    return loop_select(builder, less(search, loop_f32(builder, -INFINITY), low), middle, deeper);
}

/* A lane that has finished keeps its threshold, so none depends on its neighbours. */
static void narrow_bracket(const Search *search, const Bracket *bracket, LoopOp *step) {
    LoopBuilder *builder = search->builder;
    LoopOp *now = loop_read(builder, bracket->threshold);
    Pass pass = run_pass(search, now);
    LoopOp *surplus = with_constant(builder, LOOP_SUBTRACT, total_of(search, &pass, 0), 1);
    LoopOp *is_short = with_constant(builder, LOOP_LESS, surplus, 0);
    LoopOp *high = reassign(builder, bracket->high, is_short, now);
    LoopOp *low =
        reassign(builder, bracket->low, with_constant(builder, LOOP_XOR, is_short, 1), now);
    LoopOp *newton =
        plus(builder, now, loop_binary(builder, LOOP_DIVIDE, surplus, total_of(search, &pass, 1)));
    LoopOp *is_inside = both(search, less(search, low, newton), less(search, newton, high));
    LoopOp *has_arrived = either(search,
                                 with_constant(builder, LOOP_LESS, magnitude_of(builder, surplus),
                                               search->seeds ? SEED_TOLERANCE : TOLERANCE),
                                 loop_binary(builder, LOOP_EQUAL, newton, now));
    LoopOp *is_early =
        with_constant(builder, LOOP_LESS, loop_convert(builder, step, MACHINE_I32), NEWTON_STEPS);
    if (search->is_vector) is_early = loop_splat(builder, is_early);
    LoopOp *fallback = loop_select(builder, has_arrived, now, safe_step(search, low, high));
    LoopOp *next = loop_select(
        builder, both(search, is_inside, either(search, is_early, has_arrived)), newton, fallback);
    LoopOp *goes_on = both(search, with_constant(builder, LOOP_XOR, has_arrived, 1),
                           both(search, less(search, low, next), less(search, next, high)));
    LoopOp *was_open = loop_read(builder, bracket->is_open);
    reassign(builder, bracket->threshold, was_open, next);
    loop_assign(builder, bracket->is_open, both(search, was_open, goes_on));
}

static Bracket close_in(const Search *search, LoopOp *start, int most_steps) {
    LoopBuilder *builder = search->builder;
    LoopOp *is_finite =
        with_constant(builder, LOOP_LESS, magnitude_of(builder, search->greatest), INFINITY);
    Bracket bracket = {loop_variable(builder, number(search, -INFINITY, search->is_vector), "low"),
                       loop_variable(builder, search->greatest, "high"),
                       loop_variable(builder, start, "threshold"),
                       loop_variable(builder, is_finite, "is_open")};
    LoopOp *loop =
        loop_for(builder, "step", loop_i64(builder, 0), loop_i64(builder, most_steps), 1);
    LoopOp *is_open = loop_read(builder, bracket.is_open);
    if (search->is_vector)
        is_open = combine_lanes(search->emitter, SCALAR_OR, ELEMENT_BOOL, is_open);
    loop_break_if(builder, with_constant(builder, LOOP_XOR, is_open, 1));
    narrow_bracket(search, &bracket, loop->counter);
    loop_close(builder);
    return bracket;
}

/* A seed is a score without its position, so the function's parameters must be the same all along
 * the row. */
static bool can_seed(const Search *search) {
    for (int i = 1; i < search->op->operands.count; i++)
        if (!repeats_along(op_operand(search->op, i), search->op->attributes.axes.items[0]))
            return false;
    return search->lane &&
           extent_of(search)->range.most / lanes_of(search) >= FEWEST_SEEDED_VECTORS;
}

/* The seeds of a bounded function may not reach a mass of 1 at all, and `start` then stays. */
static LoopOp *seeded_start(Search search, const Pass *greatest, LoopOp *start) {
    LoopBuilder *builder = search.builder;
    int64_t lanes = lanes_of(&search);
    LoopOp *seeded = loop_variable(builder, start, "start");
    const Size *too_few = size_constant(search.emitter->sizes, FEWEST_SEEDED_VECTORS * lanes - 1);
    loop_if(builder, emit_less(search.emitter, too_few, extent_of(&search)));
    search.seeds = loop_local_array(builder, MACHINE_F32, STREAMS * lanes, "seeds");
    for (int stream = 0; stream < STREAMS; stream++)
        loop_store(builder, search.seeds, loop_i64(builder, stream * lanes),
                   loop_read(builder, greatest->totals[stream][0]), NULL);
    Bracket bracket = close_in(&search, start, SEED_STEPS);
    LoopOp *is_lost =
        both(&search, loop_read(builder, bracket.is_open),
             with_constant(builder, LOOP_EQUAL, loop_read(builder, bracket.low), -INFINITY));
    loop_assign(builder, seeded,
                loop_select(builder, is_lost, start, loop_read(builder, bracket.threshold)));
    loop_close(builder);
    return loop_read(builder, seeded);
}

LoopOp *evaluate_threshold_search(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    int lanes = builder->function->target->lanes;
    Search search = {emitter, builder, op, index,
                     .is_vector =
                         emitter->lanes.lane && index_mentions(index, emitter->lanes.lane)};
    if (!search.is_vector && lanes > 1)
        search.lane = local_variable(emitter, (Range){0, lanes - 1});
    Pass greatest = run_pass(&search, NULL);
    search.greatest = total_of(&search, &greatest, 0);
    LoopOp *start = with_constant(builder, LOOP_SUBTRACT, search.greatest, 1);
    if (can_seed(&search)) start = seeded_start(search, &greatest, start);
    return loop_read(builder, close_in(&search, start, MOST_STEPS).threshold);
}
