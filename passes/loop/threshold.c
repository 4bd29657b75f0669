/* A threshold, without a sort: Newton's method on the mass above t, one pass over the row a step.
 *
 *     t = greatest score - 1
 *     repeat:  mass, slope = the sums of f(s - t) and f'(s - t) over the scores above t
 *              t += (mass - 1) / slope
 *
 * For a convex f that closes in from below, and for a piecewise linear one it ends exactly. A step
 * that would leave the bracket found so far halves the bracket instead. The lanes go along the row,
 * unless each has a row of its own. */
#include "passes/loop/arithmetic.h"
#include "passes/loop/emitter.h"
#include "passes/loop/formula.h"

#include <math.h>

/* Halving alone gets through the range of floats in the steps that are left. */
enum { NEWTON_STEPS = 24, MOST_STEPS = 320 };
#define TOLERANCE 0x1p-20

typedef struct Search {
    Emitter *emitter;
    LoopBuilder *builder;
    const Op *op;
    const Index *index;
    bool is_vector;   /* each lane has a row */
    const Size *lane; /* if the lanes go along the row */
} Search;

/* One pass: of the greatest score without a threshold, and else of the mass and its slope. */
typedef struct Pass {
    LoopOp *threshold;
    ScalarOp combiner;
    int count;
    LoopOp *totals[2];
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
static void add_terms(const Search *search, const Pass *pass, const Size *position,
                      LoopOp *is_used) {
    LoopBuilder *builder = search->builder;
    LoopOp *score = operand_at(search, 0, position);
    if (is_used) score = loop_select(builder, is_used, score, loop_f32(builder, -INFINITY));
    LoopOp *terms[2] = {score};
    if (pass->threshold) {
        apply_function(search, minus(builder, score, pass->threshold), position, terms);
        LoopOp *is_above = less(search, pass->threshold, score);
        for (int i = 0; i < pass->count; i++)
            terms[i] = loop_select(builder, is_above, terms[i], loop_f32(builder, 0));
    }
    for (int i = 0; i < pass->count; i++) {
        LoopOp *operands[] = {loop_read(builder, pass->totals[i]), terms[i]};
        loop_assign(builder, pass->totals[i],
                    lower_scalar(builder, pass->combiner, operands, ELEMENT_F32));
    }
}

static void add_row(const Search *search, const Pass *pass) {
    Emitter *emitter = search->emitter;
    LoopBuilder *builder = search->builder;
    const Size *extent =
        value_extent(op_operand(search->op, 0), search->op->attributes.axes.items[0]);
    const Size *zero = size_constant(emitter->sizes, 0), *lane = search->lane ? search->lane : zero;
    const Size *lanes =
        size_constant(emitter->sizes, search->lane ? builder->function->target->lanes : 1);
    const Size *whole = size_floordiv(extent, lanes), *left = size_modulo(extent, lanes);
    Counter vector = count_to(emitter, "k", whole);
    add_terms(search, pass, size_add(size_multiply(vector.value, lanes), lane), NULL);
    count_end(emitter, vector);
    if (size_is(left, 0)) return;
    loop_if(builder, emit_less(emitter, zero, left));
    emitter->lanes.count = emit_size(emitter, left);
    LoopOp *count = loop_convert(builder, emitter->lanes.count, MACHINE_I32);
    add_terms(search, pass, size_add(size_multiply(whole, lanes), lane),
              less(search, loop_lanes(builder), count));
    emitter->lanes.count = NULL;
    loop_close(builder);
}

static Pass run_pass(const Search *search, LoopOp *threshold) {
    Emitter *emitter = search->emitter;
    Pass pass = {threshold, threshold ? SCALAR_ADD : SCALAR_MAX, .count = threshold ? 2 : 1};
    LoopOp *start = number(search, threshold ? 0 : -INFINITY, search->is_vector || search->lane);
    for (int i = 0; i < pass.count; i++)
        pass.totals[i] = loop_variable(search->builder, start, "sum");
    Lanes outer = emitter->lanes;
    if (search->lane) emitter->lanes = (Lanes){.lane = search->lane};
    add_row(search, &pass);
    emitter->lanes = outer;
    for (int i = 0; i < pass.count; i++) {
        pass.totals[i] = loop_read(search->builder, pass.totals[i]);
        if (search->lane)
            pass.totals[i] = combine_lanes(emitter, pass.combiner, ELEMENT_F32, pass.totals[i]);
    }
    return pass;
}

/* Variables. The mass is at least 1 at `low`, and less at `high`. */
typedef struct Bracket {
    LoopOp *low, *high, *threshold, *is_open;
} Bracket;

static LoopOp *reassign(LoopBuilder *builder, LoopOp *variable, LoopOp *condition, LoopOp *value) {
    LoopOp *operands[] = {condition, value, loop_read(builder, variable)};
    LoopOp *chosen = lower_scalar(builder, SCALAR_SELECT, operands, ELEMENT_F32);
    loop_assign(builder, variable, chosen);
    return chosen;
}

/* The middle of the bracket, or three times as far down while it has no lower end. */
static LoopOp *safe_step(const Search *search, LoopOp *low, LoopOp *high, LoopOp *greatest) {
    LoopBuilder *builder = search->builder;
    LoopOp *deeper = scale_and_add(builder, minus(builder, high, greatest), 2, high);
    LoopOp *middle = scale_and_add(builder, minus(builder, high, low), 0.5, low);
    return loop_select(builder, less(search, loop_f32(builder, -INFINITY), low), middle, deeper);
}

/* A lane that has finished keeps its threshold, so none depends on its neighbours. */
static void narrow_bracket(const Search *search, const Bracket *bracket, LoopOp *greatest,
                           LoopOp *step) {
    LoopBuilder *builder = search->builder;
    LoopOp *now = loop_read(builder, bracket->threshold);
    Pass pass = run_pass(search, now);
    LoopOp *surplus = with_constant(builder, LOOP_SUBTRACT, pass.totals[0], 1);
    LoopOp *is_short = with_constant(builder, LOOP_LESS, surplus, 0);
    LoopOp *high = reassign(builder, bracket->high, is_short, now);
    LoopOp *low =
        reassign(builder, bracket->low, with_constant(builder, LOOP_XOR, is_short, 1), now);
    LoopOp *newton = plus(builder, now, loop_binary(builder, LOOP_DIVIDE, surplus, pass.totals[1]));
    LoopOp *is_inside = both(search, less(search, low, newton), less(search, newton, high));
    LoopOp *has_arrived =
        either(search, with_constant(builder, LOOP_LESS, magnitude_of(builder, surplus), TOLERANCE),
               loop_binary(builder, LOOP_EQUAL, newton, now));
    LoopOp *is_early =
        with_constant(builder, LOOP_LESS, loop_convert(builder, step, MACHINE_I32), NEWTON_STEPS);
    if (search->is_vector) is_early = loop_splat(builder, is_early);
    LoopOp *fallback =
        loop_select(builder, has_arrived, now, safe_step(search, low, high, greatest));
    LoopOp *next = loop_select(
        builder, both(search, is_inside, either(search, is_early, has_arrived)), newton, fallback);
    LoopOp *goes_on = both(search, with_constant(builder, LOOP_XOR, has_arrived, 1),
                           both(search, less(search, low, next), less(search, next, high)));
    LoopOp *was_open = loop_read(builder, bracket->is_open);
    reassign(builder, bracket->threshold, was_open, next);
    loop_assign(builder, bracket->is_open, both(search, was_open, goes_on));
}

LoopOp *evaluate_threshold_search(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    int lanes = builder->function->target->lanes;
    Search search = {emitter, builder, op, index,
                     .is_vector =
                         emitter->lanes.lane && index_mentions(index, emitter->lanes.lane)};
    if (!search.is_vector && lanes > 1)
        search.lane = local_variable(emitter, (Range){0, lanes - 1});
    LoopOp *greatest = run_pass(&search, NULL).totals[0];
    LoopOp *is_finite =
        with_constant(builder, LOOP_LESS, magnitude_of(builder, greatest), INFINITY);
    Bracket bracket = {
        loop_variable(builder, number(&search, -INFINITY, search.is_vector), "low"),
        loop_variable(builder, greatest, "high"),
        loop_variable(builder, with_constant(builder, LOOP_SUBTRACT, greatest, 1), "threshold"),
        loop_variable(builder, is_finite, "is_open")};
    LoopOp *loop =
        loop_for(builder, "step", loop_i64(builder, 0), loop_i64(builder, MOST_STEPS), 1);
    LoopOp *is_open = loop_read(builder, bracket.is_open);
    if (search.is_vector) is_open = combine_lanes(emitter, SCALAR_OR, ELEMENT_BOOL, is_open);
    loop_break_if(builder, with_constant(builder, LOOP_XOR, is_open, 1));
    narrow_bracket(&search, &bracket, greatest, loop->counter);
    loop_close(builder);
    return loop_read(builder, bracket.threshold);
}
