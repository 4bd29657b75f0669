/* Finds the large states that a step can overwrite where they lie.
 *
 *     D = a * S                         r = k @ (a * S) is finished first
 *     r = k @ D                 ->      S = a * S + outer(k, r), element by element
 *     next D + outer(k, r)
 *
 * A state is followed through elementwise work, loops, branches and parallel loops. */
#include "passes/kernels/planner.h"

/* An operation that overwrites a state, and one that has to read the state before. */
typedef struct Hazard {
    const Op *writer;
    Op *reader;
} Hazard;

typedef struct Search {
    Arena *arena;
    VECTOR(Hazard) hazards;
} Search;

/* Adds the elementwise values between the source and this value, which is among them. */
static bool find_chain(Arena *arena, const Value *value, Map *chain, Map *seen) {
    if (set_has(seen, value)) return set_has(chain, value);
    set_add(arena, seen, value);
    const Op *op = value_defined_by(value, OP_ELEMENTWISE);
    for (int i = 0; op && i < op->operands.count; i++)
        if (find_chain(arena, op_operand(op, i), chain, seen)) set_add(arena, chain, value);
    return set_has(chain, value);
}

/* Whether all the other readers of the chain come before the writer, whose result is no part of it.
 */
static bool find_readers(Search *search, const Block *block, const Op *writer, Map chain) {
    bool is_before = true;
    Map views = {0};
    EACH (i, block->ops) {
        Op *op = block->ops.items[i];
        Values inputs = op_inputs(search->arena, op);
        bool is_member = op == writer || set_has_any(&chain, op->results);
        is_before &= op != writer;
        if (is_member && set_has_any(&views, inputs)) return false;
        if (is_member || (!set_has_any(&chain, inputs) && !set_has_any(&views, inputs))) continue;
        if (op_forwards(op))
            set_add(search->arena, &views, op_result(op));
        else if (is_before)
            PUSH(search->arena, search->hazards, (Hazard){writer, op});
        else
            return false;
    }
    return !is_before && !set_has_any(&chain, block->results) &&
           !set_has_any(&views, block->results);
}

static bool overwrites(Search *search, const Block *block, const Value *result,
                       const Value *source);

/* The position of the source among a loop's inputs, if it is there just once; or -1. */
static int only_place(Arena *arena, const Op *loop, const Value *source) {
    int place = values_find(loop->operands, source);
    Values later = values_part(loop->operands, place + 1, loop->operands.count);
    bool is_repeated = values_find(later, source) >= 0 ||
                       values_find(block_captures(arena, loop->regions[0]), source) >= 0;
    return is_repeated ? -1 : place;
}

static bool region_overwrites(Search *search, const Value *result, const Value *source) {
    const Op *op = result->op;
    const Block *first = op->regions[0], *second = op->regions[1];
    if (op->kind == OP_IF)
        return overwrites(search, first, first->results.items[result->position], source) &&
               overwrites(search, second, second->results.items[result->position], source);
    int place = op_has_plain_carries(op) ? only_place(search->arena, op, source) : -1;
    if (place >= 0 && op->attributes.form == LOOP_FORM_PARALLEL)
        return overwrites(search, first, first->results.items[result->position],
                          first->arguments.items[place]);
    return place == result->position && place < op->attributes.count;
}

/* Whether a branch passes the source on, and does nothing else with it. */
static bool is_only_yielded(Arena *arena, const Block *block, const Value *source) {
    EACH (i, block->ops)
        if (values_find(op_inputs(arena, block->ops.items[i]), source) >= 0) return false;
    int place = values_find(block->results, source);
    return values_find(values_part(block->results, place + 1, block->results.count), source) < 0;
}

static bool overwrites(Search *search, const Block *block, const Value *result,
                       const Value *source) {
    const Op *op = result->op;
    Map chain = {0}, seen = {0};
    set_add(search->arena, &chain, source);
    set_add(search->arena, &seen, source);
    if (result == source) return is_only_yielded(search->arena, block, source);
    if (!op) return false;
    if (op_is_control(op))
        return region_overwrites(search, result, source) && find_readers(search, block, op, chain);
    bool reads_source = false;
    for (int i = 0; op->kind == OP_ELEMENTWISE && i < op->operands.count; i++)
        reads_source |= find_chain(search->arena, op_operand(op, i), &chain, &seen);
    return reads_source && find_readers(search, block, op, chain);
}

bool plan_overwrite(Planner *planner, const Block *block, const Value *result,
                    const Value *source) {
    Search search = {.arena = planner->arena};
    if (!overwrites(&search, block, result, source)) return false;
    EACH (i, search.hazards) {
        Hazard hazard = search.hazards.items[i];
        values_append(planner->arena, &demand_of(planner, op_result(hazard.writer))->read_before,
                      hazard.reader->results);
    }
    return true;
}

void note_overwrite(Planner *planner, const Op *op) {
    Values readers = demand_of(planner, op_result(op))->read_before;
    EACH (i, readers)
        demand_of(planner, readers.items[i])->overwritten_by = planner->kernel_count;
}

void finish_before_overwrite(Planner *planner, const Op *op) {
    EACH (i, op->results) {
        Demand *demand = demand_of(planner, op->results.items[i]);
        if (demand->overwritten_by > demand->deadline) demand->deadline = demand->overwritten_by;
        EACH (j, demand->accesses)
            demand->needs_memory |=
                demand->accesses.items[j].kernel->number <= demand->overwritten_by;
    }
}
