/* What a kernel's threads do together: share out items, wait, and combine their values. */
#include "passes/gpu/lower/threads.h"
#include "passes/math/arithmetic.h"
#include "support/integer.h"

static const Size *name_below(Emitter *emitter, LoopOp *value, const Size *limit) {
    return name_value(emitter, value, (Range){0, larger(limit->range.most, 2) - 1});
}

const Size *count_by(Emitter *emitter, const char *name, LoopOp *first, LoopOp *end, int64_t step,
                     const Size *limit) {
    return name_below(emitter, loop_for(&emitter->builder, name, first, end, step)->counter, limit);
}

const Size *share_items(Threads *threads, const Size *items) {
    Emitter *emitter = &threads->emitter;
    LoopOp *end = emit_size(emitter, items);
    if (threads->is_alone)
        return count_by(emitter, "item", emit_size(emitter, threads->thread), end, GROUP_SIZE,
                        items);
    LoopOp *item = loop_named(
        emit_size(emitter, size_add(size_scale(threads->group, GROUP_SIZE), threads->thread)),
        "item");
    loop_if(&emitter->builder, loop_binary(&emitter->builder, LOOP_LESS, item, end));
    return name_below(emitter, item, items);
}

void emit_barrier(Threads *threads) {
    loop_emit(&threads->emitter.builder, (LoopOp){.kind = LOOP_BARRIER});
}

static LoopOp *shared_array(Threads *threads, Machine machine, int row) {
    LoopOp **array = &threads->shared[machine];
    if (!*array) {
        LoopBuilder outside = threads->emitter.builder;
        while (outside.scope->outer)
            outside.scope = outside.scope->outer;
        *array = loop_local_array(&outside, machine, GROUP_SIZE, "shared");
        (*array)->is_shared = true;
    }
    (*array)->number = larger((*array)->number, (row + 1) * (int64_t)GROUP_SIZE);
    return *array;
}

void put_shared(Threads *threads, int row, LoopOp *value) {
    Emitter *emitter = &threads->emitter;
    if (value->type.machine == MACHINE_BOOL)
        value = lower_scalar(&emitter->builder, SCALAR_CONVERT, &value, ELEMENT_I32);
    LoopOp *array = shared_array(threads, value->type.machine, row);
    loop_store(&emitter->builder, array,
               emit_size(emitter, size_offset(threads->thread, (int64_t)row * GROUP_SIZE)), value,
               NULL);
}

LoopOp *get_shared(Threads *threads, int row, const Size *thread, Machine machine) {
    Emitter *emitter = &threads->emitter;
    LoopOp *array = shared_array(threads, machine == MACHINE_BOOL ? MACHINE_I32 : machine, row);
    LoopOp *value = loop_load(&emitter->builder, array,
                              emit_size(emitter, size_offset(thread, (int64_t)row * GROUP_SIZE)));
    return machine == MACHINE_BOOL
               ? lower_scalar(&emitter->builder, SCALAR_CONVERT, &value, ELEMENT_BOOL)
               : value;
}

Storage exchange_at(const Threads *threads, const Size *position) {
    return (Storage){threads->lowering->exchange, .offset = position};
}

static const Size *name_size(Emitter *emitter, const Size *size, const Size *limit,
                             const char *name) {
    if (limit->range.most <= 1) return number(emitter, 0);
    return name_below(emitter, loop_named(emit_size(emitter, size), name), limit);
}

/* A group's teams have neighbouring items, and the groups of one item's parts follow each other. */
Team find_team(Threads *threads, const GpuSchedule *schedule, const Size *parts) {
    Emitter *emitter = &threads->emitter;
    int teams = GROUP_SIZE / schedule->team;
    bool is_packed = schedule->is_team_packed;
    const Size *divisor = number(emitter, is_packed ? schedule->team : teams);
    const Size *halves[] = {size_floordiv(threads->thread, divisor),
                            size_modulo(threads->thread, divisor)};
    const Size *place = name_size(emitter, halves[!is_packed], number(emitter, teams), "team");
    const Size *item = size_add(size_scale(size_floordiv(threads->group, parts), teams), place);
    Team team = {threads, schedule->team, is_packed ? 1 : teams, .parts = parts};
    team.member = name_size(emitter, halves[is_packed], number(emitter, team.size), "member");
    team.first_thread = size_scale(place, is_packed ? team.size : 1);
    team.item = name_size(emitter, size_min(item, size_offset(schedule->items, -1)),
                          schedule->items, "item");
    team.has_item = loop_named(emit_less(emitter, item, schedule->items), "has_item");
    team.part = name_size(emitter, size_modulo(threads->group, parts), parts, "part");
    return team;
}

const Size *member_thread(const Team *team, const Size *member) {
    return size_add(team->first_thread, size_scale(member, team->stride));
}

/* Combines the values of `count` members that are `step` apart, as a balanced tree. */
static LoopOp *combine_members(const Team *team, ScalarOp combiner, Element element,
                               const Size *first, int step, int count) {
    if (count == 1)
        return get_shared(team->threads, 0, member_thread(team, first), machine_of(element));
    LoopOp *halves[2];
    for (int half = 0; half < 2; half++)
        halves[half] = combine_members(
            team, combiner, element, size_offset(first, (int64_t)half * step), 2 * step, count / 2);
    return lower_scalar(&team->threads->emitter.builder, combiner, halves, element);
}

/* A large team first leaves its values with a few of its members. */
LoopOp *combine_in_team(const Team *team, ScalarOp combiner, Element element, LoopOp *value) {
    enum { FEW = 16 };
    Threads *threads = team->threads;
    Emitter *emitter = &threads->emitter;
    put_shared(threads, 0, value);
    emit_barrier(threads);
    if (team->size > FEW) {
        loop_if(&emitter->builder, emit_less(emitter, team->member, number(emitter, FEW)));
        put_shared(threads, 0,
                   combine_members(team, combiner, element, team->member, FEW, team->size / FEW));
        loop_close(&emitter->builder);
        emit_barrier(threads);
    }
    LoopOp *total = combine_members(team, combiner, element, number(emitter, 0), 1,
                                    (int)smaller(team->size, FEW));
    emit_barrier(threads);
    return total;
}
