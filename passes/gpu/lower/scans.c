/* A kernel whose scan is shared by a team of threads. It reads each element once.
 *
 *     for each tile of time:
 *       evaluate this member's run of elements, and leave their total for the team; barrier
 *       take the carry through all the totals, and keep it as it was before this member's; barrier
 *       take that through the run's elements, and write the outputs
 *
 * Where lanes are few, time is cut into parts too. A first launch leaves each part's total, and the
 * second takes the first carry through those of the earlier parts.
 *
 * A total can go wrong where the steps one by one would not. A product of factors above 1 may
 * overflow, or magnify the rounding of terms that would have cancelled, and one that underflows
 * makes a NaN of an infinite state. Such a total is made NaN, and a carry that comes out of a total
 * without being finite goes through those steps again, one by one. */
#include "passes/analysis/interval.h"
#include "passes/gpu/lower/threads.h"
#include "passes/math/formula.h"

#include <math.h>

typedef struct Scan {
    Emitter *emitter;
    LoopBuilder *builder;
    const GpuSchedule *schedule;
    const Sweep *sweep;
    const Op *op;
    int count; /* of the operator's parts */
    Team team;
    const Size *length;
    Map needed;   /* the operator's values that the scan's results depend on */
    Map factors;  /* those that it multiplies by */
    bool selects; /* it may drop its left side, NaN and all */
} Scan;

/* A value for each of the operator's parts. */
typedef LoopOp **Tuple;

static Tuple new_tuple(const Scan *scan) {
    return NEW_ARRAY(scan->builder->arena, LoopOp *, scan->count);
}

static const Value *argument_of(const Scan *scan, int side, int part) {
    return scan->op->regions[0]->arguments.items[side * scan->count + part];
}

static bool is_needed(const Scan *scan, int part) {
    return set_has(&scan->needed, argument_of(scan, 0, part));
}

static void need_part(Scan *scan, int part);

static void need_value(Scan *scan, const Value *value) {
    for (int part = 0; part < scan->count; part++)
        if (value == argument_of(scan, 0, part)) need_part(scan, part);
    if (set_has(&scan->needed, value) || !value_defined_by(value, OP_ELEMENTWISE)) return;
    set_add(scan->builder->arena, &scan->needed, value);
    EACH (i, value->op->operands)
        need_value(scan, op_operand(value->op, i));
}

static void need_part(Scan *scan, int part) {
    if (is_needed(scan, part)) return;
    set_add(scan->builder->arena, &scan->needed, argument_of(scan, 0, part));
    need_value(scan, loop_yield(scan->op, part));
}

static void study_operator(Scan *scan) {
    EACH (i, scan->op->results) {
        if (!users_of(&scan->emitter->kernels->uses, scan->op->results.items[i]).count) continue;
        if (i < scan->count) need_part(scan, i);
        need_value(scan, loop_yield(scan->op, i));
    }
    EACH (i, scan->op->regions[0]->ops) {
        const Value *value = op_result(scan->op->regions[0]->ops.items[i]);
        if (!value_is_float(value)) continue;
        scan->selects |= value_computed_by(value, SCALAR_SELECT) != NULL;
        if (value_computed_by(value, SCALAR_MULTIPLY))
            set_add_all(scan->builder->arena, &scan->factors, value->op->operands);
    }
}

static Index index_at_step(const Scan *scan, const Size *step) {
    Index point = point_at_step(scan->schedule, scan->team.item, step);
    return index_at(&scan->sweep->index, &scan->schedule->kernel->point, &point);
}

static Index lane_of(const Scan *scan) {
    Index index = index_at_step(scan, number(scan->emitter, 0));
    return index_rest(&index);
}

static Tuple element_at(const Scan *scan, const Size *step) {
    Index index = index_at_step(scan, step);
    Tuple element = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        element[part] =
            emit_element(scan->emitter, op_operand(scan->op, scan->count + part), &index);
    return element;
}

static LoopOp *zero_like(const Scan *scan, int part) {
    return loop_constant(scan->builder,
                         loop_type(machine_of(op_operand(scan->op, part)->type.element)),
                         (Scalar){0});
}

/* Gives the next carries, and then the step's outputs. The operator's values differ each time, so
 * the emitter must forget them. */
static Tuple apply(const Scan *scan, Tuple left, Tuple right) {
    Emitter *emitter = scan->emitter;
    Index lane = lane_of(scan);
    Map known = emitter->known;
    emitter->known = (Map){0};
    for (int part = 0; part < scan->count; part++) {
        remember(emitter, argument_of(scan, 0, part), &lane, left[part]);
        remember(emitter, argument_of(scan, 1, part), &lane, right[part]);
    }
    Tuple result = NEW_ARRAY(scan->builder->arena, LoopOp *, scan->op->results.count);
    EACH (i, scan->op->results)
        result[i] = emit_element(emitter, loop_yield(scan->op, i), &lane);
    emitter->known = known;
    return result;
}

/* Totals that may be wrong. Each condition is NULL if it never holds. */

static LoopOp *either(const Scan *scan, LoopOp *first, LoopOp *second) {
    return first && second ? loop_binary(scan->builder, LOOP_OR, first, second)
           : first         ? first
                           : second;
}

static LoopOp *is_unsound(const Scan *scan, Tuple tuple) {
    LoopBuilder *builder = scan->builder;
    LoopOp *found = NULL;
    for (int part = 0; part < scan->count; part++) {
        LoopOp *x = tuple[part];
        if (!is_needed(scan, part) || !machine_is_float(x->type.machine)) continue;
        found =
            either(scan, found, is_nan(builder, scan->factors.count ? minus(builder, x, x) : x));
    }
    return found;
}

static LoopOp *has_factor_above(const Scan *scan, Tuple tuple, double limit, bool is_element) {
    LoopBuilder *builder = scan->builder;
    LoopOp *found = NULL;
    for (int part = 0; part < scan->count; part++) {
        Interval range = interval_of(op_operand(scan->op, scan->count + part));
        if (!set_has(&scan->factors, argument_of(scan, 1, part)) ||
            (is_element && fmax(-range.least, range.most) <= limit))
            continue;
        found = either(scan, found,
                       loop_binary(builder, LOOP_LESS, constant_like(builder, tuple[part], limit),
                                   magnitude_of(builder, tuple[part])));
    }
    return found;
}

static Tuple spoil_if(const Scan *scan, LoopOp *condition, Tuple tuple) {
    Tuple spoilt = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        spoilt[part] =
            condition && is_needed(scan, part) && machine_is_float(tuple[part]->type.machine)
                ? replace_where(scan->builder, condition, NAN, tuple[part])
                : tuple[part];
    return spoilt;
}

/* Matrices with small entries can still have a large product. */
static Tuple join_totals(const Scan *scan, Tuple left, Tuple right) {
    const double largest_entry = 2;
    Tuple total = apply(scan, left, right);
    return spoil_if(
        scan,
        either(scan, scan->selects ? is_unsound(scan, left) : NULL,
               scan->count > 2 ? has_factor_above(scan, total, largest_entry, false) : NULL),
        total);
}

/* Carries. They are variables, with NULL for the parts that nothing needs. */

static Tuple new_carry(const Scan *scan, bool has_all_parts, const char *name) {
    Tuple carry = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        if (has_all_parts || is_needed(scan, part))
            carry[part] = loop_variable(scan->builder, zero_like(scan, part), name);
    return carry;
}

static Tuple read_carry(const Scan *scan, Tuple carry) {
    Tuple values = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        values[part] = carry[part] ? loop_read(scan->builder, carry[part]) : zero_like(scan, part);
    return values;
}

static void assign_carry(const Scan *scan, Tuple carry, Tuple values) {
    for (int part = 0; part < scan->count; part++)
        if (carry[part]) loop_assign(scan->builder, carry[part], values[part]);
}

/* Takes the carry through the total of `steps` steps from `first` on. */
static void advance(const Scan *scan, Tuple carry, Tuple total, const Size *first,
                    const Size *steps) {
    Emitter *emitter = scan->emitter;
    Tuple after = join_totals(scan, read_carry(scan, carry), total);
    LoopOp *is_wrong = is_unsound(scan, after);
    if (is_wrong) {
        loop_if(scan->builder, is_wrong);
        LoopOp *end = emit_size(emitter, size_min(size_add(first, steps), scan->length));
        Tuple element = element_at(
            scan, count_by(emitter, "step", emit_size(emitter, first), end, 1, scan->length));
        assign_carry(scan, carry, apply(scan, read_carry(scan, carry), element));
        loop_close(scan->builder);
        loop_else(scan->builder);
    }
    assign_carry(scan, carry, after);
    if (is_wrong) loop_close(scan->builder);
}

/* A tile */

/* A step past the end reads the last element again, and reaches no output. */
static const Size *clamp_step(const Scan *scan, const Size *step) {
    LoopOp *clamped = emit_size(scan->emitter, size_min(step, size_offset(scan->length, -1)));
    return name_value(scan->emitter, loop_named(clamped, "step"),
                      (Range){0, scan->length->range.most - 1});
}

/* One member's steps in a tile. */
typedef struct Run {
    const Size *first, **steps;
    Tuple *elements;
} Run;

static Run share_run(const Scan *scan, const Size *tile) {
    int length = scan->schedule->run;
    Run run = {size_add(tile, size_scale(scan->team.member, length)),
               NEW_ARRAY(scan->builder->arena, const Size *, length),
               NEW_ARRAY(scan->builder->arena, Tuple, length)};
    Tuple total = NULL;
    for (int i = 0; i < length; i++) {
        run.steps[i] = clamp_step(scan, size_offset(run.first, i));
        run.elements[i] = element_at(scan, run.steps[i]);
        Tuple checked =
            spoil_if(scan, has_factor_above(scan, run.elements[i], 1, true), run.elements[i]);
        total = total ? join_totals(scan, total, checked) : checked;
    }
    for (int part = 0; total && part < scan->count; part++)
        put_shared(scan->team.threads, part, total[part]);
    emit_barrier(scan->team.threads);
    return run;
}

static Tuple total_of_member(const Scan *scan, const Size *member) {
    Tuple total = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        total[part] = get_shared(scan->team.threads, part, member_thread(&scan->team, member),
                                 zero_like(scan, part)->type.machine);
    return total;
}

static LoopOp *has_item_and(const Scan *scan, LoopOp *condition) {
    return loop_binary(scan->builder, LOOP_AND, scan->team.has_item, condition);
}

/* The member that has the last step stores the last carry. */
static void finish_run(const Scan *scan, const Run *run, Tuple state) {
    Emitter *emitter = scan->emitter;
    Tuple last = state;
    for (int i = 0; i < scan->schedule->run; i++) {
        Index point = point_at_step(scan->schedule, scan->team.item, run->steps[i]),
              index = index_at_step(scan, run->steps[i]);
        LoopOp *exists = emit_less(emitter, size_offset(run->first, i), scan->length);
        state = apply(scan, state, run->elements[i]);
        loop_if(scan->builder, has_item_and(scan, exists));
        for (int output = scan->count; output < scan->op->results.count; output++)
            remember(emitter, scan->op->results.items[output], &index, state[output]);
        emit_outputs(emitter, &point);
        loop_close(scan->builder);
        for (int part = 0; part < scan->count; part++)
            last[part] = loop_select(scan->builder, exists, state[part], last[part]);
    }
    const Size *ending =
        size_floordiv(size_offset(scan->length, -1), number(emitter, scan->schedule->run));
    LoopOp *ends = loop_binary(scan->builder, LOOP_EQUAL, emit_size(emitter, run->first),
                               emit_size(emitter, size_scale(ending, scan->schedule->run)));
    Index lane = lane_of(scan);
    loop_if(scan->builder, has_item_and(scan, ends));
    for (int part = 0; part < scan->count; part++)
        if (is_needed(scan, part))
            emit_store(emitter, &scan->sweep->carries[part], &lane, last[part]);
    loop_close(scan->builder);
}

static void scan_tile(const Scan *scan, const Size *tile, Tuple carry) {
    Emitter *emitter = scan->emitter;
    Run run = share_run(scan, tile);
    Tuple own = new_carry(scan, false, "own");
    Counter member = count_to(emitter, "earlier", number(emitter, scan->team.size));
    loop_if(scan->builder, loop_binary(scan->builder, LOOP_EQUAL, emit_size(emitter, member.value),
                                       emit_size(emitter, scan->team.member)));
    assign_carry(scan, own, read_carry(scan, carry));
    loop_close(scan->builder);
    advance(scan, carry, total_of_member(scan, member.value),
            size_add(tile, size_scale(member.value, scan->schedule->run)),
            number(emitter, scan->schedule->run));
    count_end(emitter, member);
    emit_barrier(scan->team.threads);
    finish_run(scan, &run, read_carry(scan, own));
}

/* The part of time begins at `first`. */
static void total_tile(const Scan *scan, const Size *tile, Tuple total, const Size *first) {
    share_run(scan, tile);
    Counter member = count_to(scan->emitter, "earlier", number(scan->emitter, scan->team.size));
    Tuple next = total_of_member(scan, member.value);
    loop_if(scan->builder, emit_less(scan->emitter, first, size_add(tile, member.value)));
    assign_carry(scan, total, join_totals(scan, read_carry(scan, total), next));
    loop_else(scan->builder);
    assign_carry(scan, total, next);
    loop_close(scan->builder);
    count_end(scan->emitter, member);
    emit_barrier(scan->team.threads);
}

/* Parts of time */

/* The exchange has the first carry, and then each part's total. The carry's own memory is no place
 * to read it from, since the last part's group may have written the last carry there already. */
static Storage place_in_exchange(const Scan *scan, const Size *slot, int part) {
    const Size *row = size_offset(size_scale(slot, scan->count), part);
    return exchange_at(scan->team.threads,
                       size_add(size_multiply(row, scan->schedule->items), scan->team.item));
}

static Tuple load_slot(const Scan *scan, const Size *slot) {
    Tuple tuple = new_tuple(scan);
    for (int part = 0; part < scan->count; part++) {
        Storage place = place_in_exchange(scan, slot, part);
        tuple[part] = emit_load(scan->emitter, &place, &(Index){0});
    }
    return tuple;
}

static void store_slot(const Scan *scan, const Size *slot, Tuple tuple,
                       const Size *zero_in_writer) {
    loop_if(scan->builder,
            has_item_and(scan, emit_less(scan->emitter, zero_in_writer, number(scan->emitter, 1))));
    for (int part = 0; part < scan->count; part++) {
        Storage place = place_in_exchange(scan, slot, part);
        emit_store(scan->emitter, &place, &(Index){0}, tuple[part]);
    }
    loop_close(scan->builder);
}

static Tuple load_first_carry(const Scan *scan) {
    Index lane = lane_of(scan);
    Tuple first = new_tuple(scan);
    for (int part = 0; part < scan->count; part++)
        first[part] = emit_load(scan->emitter, &scan->sweep->carries[part], &lane);
    return first;
}

static void pass_earlier_parts(const Scan *scan, Tuple carry, const Size *part_length) {
    assign_carry(scan, carry, load_slot(scan, number(scan->emitter, 0)));
    Counter earlier = count_to(scan->emitter, "earlier", scan->team.part);
    advance(scan, carry, load_slot(scan, size_offset(earlier.value, 1)),
            size_multiply(earlier.value, part_length), part_length);
    count_end(scan->emitter, earlier);
}

const Size *emit_scan(Threads *threads, const GpuSchedule *schedule, Stage stage) {
    Emitter *emitter = &threads->emitter;
    const Sweep *sweep = schedule->kernel->sweeps.items;
    const Size *parts = stage == STAGE_WHOLE ? number(emitter, 1) : schedule->parts;
    Scan scan = {emitter,
                 &emitter->builder,
                 schedule,
                 sweep,
                 sweep->loop,
                 sweep->loop->attributes.count,
                 find_team(threads, schedule, parts),
                 .length = schedule->kernel->domain.extents[schedule->along]};
    study_operator(&scan);
    int64_t tile_length = (int64_t)schedule->team * schedule->run;
    const Size *part_length =
        size_scale(size_ceildiv(scan.length, size_scale(parts, tile_length)), tile_length);
    const Size *first = size_multiply(scan.team.part, part_length);
    Tuple carry = new_carry(&scan, stage == STAGE_PARTS, "carry");
    if (stage == STAGE_WHOLE) assign_carry(&scan, carry, load_first_carry(&scan));
    if (stage == STAGE_PARTS)
        store_slot(&scan, number(emitter, 0), load_first_carry(&scan),
                   size_add(scan.team.member, scan.team.part));
    if (stage == STAGE_FINISH) pass_earlier_parts(&scan, carry, part_length);
    LoopOp *end = emit_size(emitter, size_min(size_add(first, part_length), scan.length));
    const Size *tile =
        count_by(emitter, "tile", emit_size(emitter, first), end, tile_length, scan.length);
    if (stage == STAGE_PARTS)
        total_tile(&scan, tile, carry, first);
    else
        scan_tile(&scan, tile, carry);
    loop_close(scan.builder);
    if (stage == STAGE_PARTS)
        store_slot(&scan, size_offset(scan.team.part, 1), read_carry(&scan, carry),
                   scan.team.member);
    return size_multiply(team_groups(schedule), parts);
}
