/* Cuts a loop whose work is one long chain into stages, each a loop of its own.
 *
 *     for i:                                   for i:  held[i] = first half of erf(x[i])
 *       y[i] = erf(x[i])               ->      for i:  y[i] = second half of erf(held[i])
 *
 * A processor overlaps a loop's trips only as far as it can hold the operations that wait for their
 * operands. In a shorter chain each waits less, so more trips are in flight, which repays a store
 * and a load. The arithmetic is the same, and so are its results. */
#include "ir/loop/copy.h"
#include "passes/lower/emitter.h"
#include "support/integer.h"

#include <math.h>

/* A rough model of a recent processor. WAITING_ROOM operations can wait for their operands at once.
 * The cycles are the cost of an operation, of a value that passes between stages, and of a stage's
 * loop, when nothing waits. */
enum { WAITING_ROOM = 36 };
static const double OPERATION_CYCLES = 0.4, HELD_CYCLES = 0.6, STAGE_CYCLES = 0.5,
                    LEAST_GAIN = 1.08;
/* MOST_STAGES and MOST_LINKS bound the search for cuts, and MOST_HELD_BYTES limits the stack. */
enum { MOST_STAGES = 3, MOST_LINKS = 256, MOST_HELD_BYTES = 4096 };
/* A loop with more trips than the first of these goes through its stages STRIP trips at a time.
 * That limits the stack that the values between stages take. */
enum { MOST_WHOLE_TRIPS = 32, STRIP = 16 };

/* An operation of the innermost loop. */
typedef struct Link {
    LoopOp *op;
    VECTOR(struct Link *) operands;
    int height;     /* the cycles from its start to the end of the trip */
    bool is_pinned; /* it stays in the last stage, since its order among trips matters */
    int stage, finish;
    int place; /* its index among the values that later stages read, or -1 */
} Link;

typedef struct Chain {
    LoopBuilder *builder;
    VECTOR(Link *) links;
    Map by_op;
    int64_t trips;
    int cuts[MOST_STAGES], cut_count; /* the heights at which the chain is cut */
    int held_count;
    LoopOp *held, *slot; /* the values that pass between stages, and this trip's offset there */
} Chain;

int latency_of(const LoopOp *op) {
    if (!op->type.is_vector || !loop_info(op->kind)->is_pure) return 0;
    switch (op->kind) {
    case LOOP_BITCAST:
    case LOOP_SPLAT:
    case LOOP_NEGATE: return 0;
    case LOOP_DIVIDE:
    case LOOP_SQRT: return 11;
    case LOOP_FMA:
    case LOOP_DOT:
    case LOOP_ROUND:
    case LOOP_CONVERT: return 4;
    case LOOP_ADD:
    case LOOP_SUBTRACT:
    case LOOP_MULTIPLY: return machine_is_float(op->type.machine) ? 3 : 1;
    default: return 1;
    }
}

const LoopOp *base_of(const LoopOp *access) {
    const LoopOp *pointer = access->operands.items[0];
    while (pointer->kind == LOOP_ADVANCE || pointer->kind == LOOP_OFFSET)
        pointer = pointer->operands.items[0];
    return pointer;
}

/* Whether no trip of the block can change what this operation gives. */
static bool is_repeatable(const LoopOp *op, LoopOps block) {
    if (op->kind == LOOP_CALL) return loop_is_pure(op);
    if (op->kind != LOOP_LOAD || op->is_invariant)
        return op->kind == LOOP_LOAD || loop_info(op->kind)->is_pure;
    EACH (i, block)
        if (block.items[i]->kind == LOOP_STORE && base_of(block.items[i]) == base_of(op))
            return false;
    return base_of(op)->kind == LOOP_LOCAL;
}

/* Returns the innermost loop's body, if that has no branches and each stage can repeat the code
 * around it. */
static const LoopOps *innermost_body(const LoopOp *loop) {
    const LoopOps *block = &loop->blocks[0];
    if (block->count && LAST(*block)->kind == LOOP_FOR) {
        const LoopOps *body = innermost_body(LAST(*block));
        for (int i = 0; body && i < block->count - 1; i++)
            if (!is_repeatable(block->items[i], *body)) return NULL;
        return body;
    }
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        bool is_access = op->kind == LOOP_LOAD || op->kind == LOOP_STORE || op->kind == LOOP_READ ||
                         op->kind == LOOP_ASSIGN;
        bool is_formula = op->kind == LOOP_CALL && op->type.is_vector;
        if (!is_access && !is_formula && !loop_info(op->kind)->is_pure) return NULL;
    }
    return block;
}

static bool has_formula(const LoopOps *body) {
    for (int i = 0; body && i < body->count; i++)
        if (body->items[i]->kind == LOOP_CALL) return true;
    return false;
}

static void link_body(Chain *chain, LoopOps body) {
    Arena *arena = chain->builder->arena;
    EACH (i, body) {
        Link *link = NEW(arena, Link);
        *link = (Link){body.items[i], .is_pinned = !is_repeatable(body.items[i], body)};
        EACH (j, link->op->operands) {
            Link *operand = map_get_pointer(&chain->by_op, link->op->operands.items[j]);
            if (operand) PUSH(arena, link->operands, operand);
        }
        map_set_pointer(arena, &chain->by_op, link->op, link);
        PUSH(arena, chain->links, link);
    }
    for (int i = body.count - 1; i >= 0; i--) {
        Link *link = chain->links.items[i];
        link->height += latency_of(link->op);
        EACH (j, link->operands) {
            Link *operand = link->operands.items[j];
            operand->height = (int)larger(operand->height, link->height);
        }
    }
}

/* Makes a value available to a later stage. A mask can't be stored, and an operation that takes no
 * time isn't worth storing, so those are computed again. */
static void carry_over(Chain *chain, Link *link) {
    if (link->place >= 0) return;
    if (latency_of(link->op) && link->op->type.machine != MACHINE_BOOL) {
        link->place = chain->held_count++;
        return;
    }
    EACH (i, link->operands)
        carry_over(chain, link->operands.items[i]);
}

/* Puts the operation in the latest stage that the cuts allow, and returns the cycles that it waits
 * there. */
static int place_link(Chain *chain, Link *link) {
    link->stage = 0;
    link->place = -1;
    for (int cut = 0; cut < chain->cut_count; cut++)
        link->stage += link->is_pinned || link->height <= chain->cuts[cut];
    EACH (i, link->operands)
        link->stage = (int)larger(link->stage, link->operands.items[i]->stage);
    int start = 0;
    EACH (i, link->operands) {
        Link *operand = link->operands.items[i];
        if (operand->stage < link->stage)
            carry_over(chain, operand);
        else
            start = (int)larger(start, operand->finish);
    }
    link->finish = start + latency_of(link->op);
    return start;
}

static int64_t stage_floats(const Chain *chain) {
    return chain->trips * chain->builder->function->target->lanes;
}

/* Places the links by the chain's cuts, and returns the cycles of a trip. */
static double place_links(Chain *chain) {
    double working[MOST_STAGES] = {0}, waiting[MOST_STAGES] = {0};
    chain->held_count = 0;
    EACH (i, chain->links) {
        Link *link = chain->links.items[i];
        int wait = place_link(chain, link);
        if (!latency_of(link->op)) continue;
        working[link->stage] += OPERATION_CYCLES;
        waiting[link->stage] += (double)(wait + latency_of(link->op)) / WAITING_ROOM;
    }
    if (chain->held_count * stage_floats(chain) * LANE_BYTES > MOST_HELD_BYTES) return INFINITY;
    double cycles = HELD_CYCLES * chain->held_count;
    for (int stage = 0; stage <= chain->cut_count; stage++)
        cycles += STAGE_CYCLES + fmax(working[stage], waiting[stage]);
    return cycles;
}

/* Each try walks the whole chain, so a very long one is tried at evenly spaced links only. */
static bool add_best_cut(Chain *chain) {
    enum { MOST_TRIES = 512 };
    double best = place_links(chain) / LEAST_GAIN;
    int chosen = 0, *cut = &chain->cuts[chain->cut_count++];
    for (int i = 0; i < chain->links.count; i += 1 + chain->links.count / MOST_TRIES) {
        if (!latency_of(chain->links.items[i]->op)) continue;
        *cut = chain->links.items[i]->height;
        double cycles = place_links(chain);
        if (cycles >= best) continue;
        best = cycles;
        chosen = *cut;
    }
    *cut = chosen;
    chain->cut_count -= !chosen;
    place_links(chain);
    return chosen;
}

static LoopOp *held_index(const Chain *chain, const Link *link) {
    return loop_binary(chain->builder, LOOP_ADD, chain->slot,
                       loop_i64(chain->builder, link->place * stage_floats(chain)));
}

static LoopOp *as_machine(LoopBuilder *builder, LoopOp *value, Machine machine) {
    return value->type.machine == machine ? value : loop_bitcast(builder, value);
}

static LoopOp *from_earlier_stage(LoopCopier *copier, LoopOp *value) {
    const Chain *chain = copier->context;
    const Link *link = map_get_pointer(&chain->by_op, value);
    if (!link) return value;
    if (link->place < 0) return loop_copy(copier, value);
    LoopOp *held = loop_load_vector(chain->builder, chain->held, held_index(chain, link), NULL);
    return as_machine(chain->builder, held, value->type.machine);
}

static void emit_trip(Chain *chain, LoopCopier *copier, int stage, LoopOp *slot) {
    LoopBuilder *builder = chain->builder;
    chain->slot = loop_read(builder, slot);
    EACH (i, chain->links) {
        const Link *link = chain->links.items[i];
        if (link->stage != stage) continue;
        LoopOp *copy = loop_copy(copier, link->op);
        if (link->place >= 0)
            loop_store(builder, chain->held, held_index(chain, link),
                       as_machine(builder, copy, MACHINE_F32), NULL);
    }
    LoopOp *lanes = loop_i64(builder, builder->function->target->lanes);
    loop_assign(builder, slot, loop_binary(builder, LOOP_ADD, chain->slot, lanes));
}

static void emit_stage(Chain *chain, const LoopOp *loop, int stage, LoopOp *first, LoopOp *end) {
    LoopBuilder *builder = chain->builder;
    LoopCopier copier = {builder, from_earlier_stage, .context = chain};
    LoopOp *slot = loop_variable(builder, loop_i64(builder, 0), "slot");
    const LoopScope *outside = builder->scope;
    loop_copy_begin(&copier, loop, first, end);
    while (LAST(loop->blocks[0])->kind == LOOP_FOR) {
        for (int i = 0; i < loop->blocks[0].count - 1; i++)
            loop_copy(&copier, loop->blocks[0].items[i]);
        loop = LAST(loop->blocks[0]);
        first = loop_copy_of(&copier, loop->operands.items[0]);
        loop_copy_begin(&copier, loop, first, loop_copy_of(&copier, loop->operands.items[1]));
    }
    emit_trip(chain, &copier, stage, slot);
    while (builder->scope != outside)
        loop_close(builder);
}

static void emit_stages(Chain *chain, const LoopOp *loop, bool in_strips) {
    LoopBuilder *builder = chain->builder;
    LoopOp *first = loop->operands.items[0], *end = loop->operands.items[1];
    if (in_strips) {
        int64_t length = STRIP * loop->number;
        first = loop_for(builder, "strip", first, end, length)->counter;
        end = loop_binary(builder, LOOP_MIN, end,
                          loop_binary(builder, LOOP_ADD, first, loop_i64(builder, length)));
    }
    chain->held =
        loop_local_array(builder, MACHINE_F32, chain->held_count * stage_floats(chain), "held");
    for (int stage = 0; stage <= chain->cut_count; stage++)
        emit_stage(chain, loop, stage, first, end);
    if (in_strips) loop_close(builder);
}

void cut_long_chain(LoopBuilder *builder, Counter counter, int64_t most_trips) {
    LoopOp *loop = counter.loop;
    if (!loop || most_trips < FEWEST_STAGED_TRIPS ||
        target_has_wide_lanes(builder->function->target) || !has_formula(innermost_body(loop)))
        return;
    bool in_strips = most_trips > MOST_WHOLE_TRIPS;
    if (in_strips && innermost_body(loop) != &loop->blocks[0]) return;

    LoopOps *block = builder->scope->block;
    block->count--;
    const LoopOp *flat = loop_copy(&(LoopCopier){.builder = builder, .inlines = true}, loop);
    block->count--;
    const LoopOps *body = innermost_body(flat);
    Chain chain = {builder, .trips = in_strips ? STRIP : most_trips};
    if (body && body->count <= MOST_LINKS) link_body(&chain, *body);
    while (chain.cut_count + 1 < MOST_STAGES && add_best_cut(&chain)) {
    }
    if (chain.cut_count)
        emit_stages(&chain, flat, in_strips);
    else
        PUSH(builder->arena, *block, loop);
}
