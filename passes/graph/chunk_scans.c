/* chunk-scans: cuts time into chunks where one sweep would leave lanes and threads idle.
 *
 * That is when a step is a single vector's worth or less, and costly enough to repay a second pass:
 *
 *     h = scan e from h0      ->      local  = scan each chunk of e from the identity
 *                                     starts = scan the chunks' totals from h0
 *                                     h      = starts combined with local
 *
 * The choice rests on sizes alone, never on the number of threads, so results don't either. A scan
 * whose gates may exceed 1 is left alone: a chunk's product of them can overflow where the sweep's
 * values don't, and would turn a zero state into NaN. */
#include "passes/analysis/interval.h"
#include "passes/analysis/uses.h"
#include "passes/analysis/work.h"
#include "passes/graph/batch.h"
#include "passes/graph/passes.h"

#include <math.h>

/* Measured with `bench/compare schedules`: chunks add about ten instructions to each step, in
 * stores and a second pass, and need two launches of the threads to be repaid. */
enum { CHEAPEST_CHUNKED_STEP = 32, FEWEST_CHUNKED_STEPS = 2048, TYPICAL_DIMENSION = 64 };
/* Up to this width the lanes run across chunks, which are then short so that there are many. */
enum { WIDEST_ACROSS_LANES = 2, STEPS_ACROSS_LANES = 72, STEPS_ACROSS_THREADS = 512 };

typedef struct Schedules {
    Function *function;
    int lanes;
    Map producers; /* for each scan that may be chunked, a Block of the work that only it needs */
    Map deferred;  /* those operations, which are built in each schedule's own branch */
} Schedules;

typedef struct Chunking {
    Rewriter *rewriter;
    Builder *builder;
    const Op *scan;
    const Block *producers;
    const Size *steps, *chunks; /* in a chunk; in the scan */
    int chunk_axis;             /* where the chunks lie among a step's axes */
} Chunking;

static const Size *lane_count(Module *module, const Op *scan) {
    return shape_count(&module->sizes, &op_operand(scan, 0)->type.shape);
}

static bool only_feeds(const Uses *uses, const Op *op, const Map *consumers) {
    if (op_info(op->kind)->region_count) return false;
    Users users = users_of(uses, op_result(op));
    EACH (i, users)
        if (!users.items[i] || !set_has(consumers, users.items[i])) return false;
    return true;
}

/* Of a full piece, inside a tile: one that starts at a typical position would be empty. */
static double typical(const Size *size) {
    return size_estimate(size_ceiling(size), TYPICAL_DIMENSION);
}

/* Returns their cost for one lane and step. */
static double find_producers(Module *module, const Uses *uses, const Block *block, int position,
                             Block *producers) {
    const Op *scan = block->ops.items[position];
    double elements = typical(size_multiply(lane_count(module, scan), scan->attributes.length));
    double cost = 0;
    Map found = {0}, consumers = {0};
    set_add(module->arena, &consumers, scan);
    for (int i = position - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        if (!only_feeds(uses, op, &consumers)) continue;
        set_add(module->arena, &found, op);
        /* What a sum reads is computed by a kernel of its own, whatever the schedule. */
        if (!summed_shape(op).rank) set_add(module->arena, &consumers, op);
        const Size *count = shape_count(&module->sizes, &op_result(op)->type.shape);
        cost += typical(size_multiply(count, element_cost(module, op)));
    }
    for (int i = 0; i < position; i++)
        if (set_has(&found, block->ops.items[i]))
            PUSH(module->arena, producers->ops, block->ops.items[i]);
    return cost / fmax(elements, 1);
}

/* The part that starts from one is what the operator multiplies up. */
static bool can_overflow(const Op *scan) {
    bool multiplies = false;
    EACH (i, scan->regions[0]->ops) {
        const Op *op = scan->regions[0]->ops.items[i];
        multiplies |= op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_MULTIPLY;
    }
    if (!multiplies || op_operand(scan, 0)->type.element != ELEMENT_F32) return false;
    if (scan->attributes.count != 2 || scan->attributes.data[0].real != 1) return true;
    Interval gates = interval_of(op_operand(scan, 2));
    return gates.least < -1 || gates.most > 1;
}

static bool may_be_chunked(Module *module, const Schedules *schedules, const Op *scan) {
    EACH (i, scan->regions[0]->ops)
        if (!can_batch(scan->regions[0]->ops.items[i])) return false;
    double width = size_estimate(lane_count(module, scan), 1);
    return !can_overflow(scan) && width >= 1 && width <= schedules->lanes &&
           value_rank(op_operand(scan, 0)) + 2 <= MAX_RANK &&
           size_ceiling(scan->attributes.length)->range.most >= FEWEST_CHUNKED_STEPS;
}

static void survey(Module *module, Schedules *schedules, const Uses *uses, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            survey(module, schedules, uses, op->regions[region]);
        if (op->kind != OP_SCAN || !may_be_chunked(module, schedules, op)) continue;
        Block *producers = NEW(module->arena, Block);
        if (find_producers(module, uses, block, i, producers) < CHEAPEST_CHUNKED_STEP) continue;
        map_set_pointer(module->arena, &schedules->producers, op, producers);
        EACH (j, producers->ops)
            set_add(module->arena, &schedules->deferred, producers->ops.items[j]);
    }
}

/* A scan by the same operator. */
static Values build_scan(const Chunking *chunking, Attributes attributes, Values operands) {
    Block *combine = rewrite_block(chunking->rewriter, chunking->scan->regions[0]);
    return build_loop(chunking->builder, OP_SCAN, attributes, operands, combine);
}

/* The attributes of a forward scan by the same operator. */
static Attributes scan_over(const Chunking *chunking, const Size *length) {
    const Attributes *scan = &chunking->scan->attributes;
    return (Attributes){.count = scan->count, .length = length, .data = scan->data};
}

static Values build_operands(const Chunking *chunking) {
    EACH (i, chunking->producers->ops) {
        chunking->builder->span = chunking->producers->ops.items[i]->span;
        rewrite_copy(chunking->rewriter, chunking->producers->ops.items[i]);
    }
    chunking->builder->span = chunking->scan->span;
    return rewritten_all(chunking->rewriter, chunking->scan->operands);
}

static Block *sweep_branch(const Chunking *chunking) {
    block_begin(chunking->builder);
    Values operands = build_operands(chunking);
    return block_end(chunking->builder, build_scan(chunking, chunking->scan->attributes, operands));
}

/* The operator on tensors that have one more axis in front. */
static Values combine_along(const Chunking *chunking, Values left, Values right) {
    Batcher batcher = {chunking->rewriter, .length = value_extent(left.items[0], 0)};
    left = values_part(left, 0, left.count);
    values_append(chunking->builder->module->arena, &left, right);
    return batch_block(&batcher, chunking->scan->regions[0], left);
}

static Value *in_step_order(const Chunking *chunking, Value *sequence) {
    return chunking->scan->attributes.reverse ? build_reverse(chunking->builder, sequence, 0)
                                              : sequence;
}

/* [time, ...] as [step, chunk, ...]. The last chunk is filled up with steps that nothing reads. */
static Value *cut_into_chunks(const Chunking *chunking, Value *sequence) {
    Builder *builder = chunking->builder;
    Value *filled = build_extend(builder, in_step_order(chunking, sequence), 0,
                                 size_multiply(chunking->chunks, chunking->steps));
    Shape cut =
        shape_insert(shape_with(sequence->type.shape, 0, chunking->steps), 0, chunking->chunks);
    return build_move_axis(builder, build_reshape(builder, filled, cut), 0, 1);
}

/* Gives the chunks' totals, then their local scans, both with the chunk as their first axis. */
static Values sweep_chunks(const Chunking *chunking, Values elements) {
    Builder *builder = chunking->builder;
    Arena *arena = builder->module->arena;
    const Op *scan = chunking->scan;
    int count = scan->attributes.count, axis = chunking->chunk_axis;
    Values operands = {0};
    for (int i = 0; i < count; i++) {
        Type type = op_operand(scan, i)->type;
        type.shape = shape_insert(type.shape, 0, chunking->chunks);
        PUSH(arena, operands, build_splat(builder, type, scan->attributes.data[i]));
    }
    block_begin(builder);
    Values carries = block_arguments_like(builder, operands);
    Values next = combine_along(chunking, carries, block_arguments_like(builder, operands));
    Block *body = block_end(builder, next);
    EACH (i, elements)
        PUSH(arena, operands, cut_into_chunks(chunking, elements.items[i]));
    Values results =
        build_loop(builder, OP_SCAN, scan_over(chunking, chunking->steps), operands, body);
    /* Each thread writes its own stretch of memory, or each step its own vector. */
    Values laid_out = {0};
    EACH (i, results) {
        int from = i >= count, to = axis ? axis + from : 0;
        Value *stored = build_store(builder, build_move_axis(builder, results.items[i], from, to));
        PUSH(arena, laid_out, build_move_axis(builder, stored, to, 0));
    }
    return laid_out;
}

/* [chunk, step, ...] as [time, ...]. */
static Value *join_chunks(const Chunking *chunking, Value *chunked) {
    Builder *builder = chunking->builder;
    const Size *filled = size_multiply(chunking->chunks, chunking->steps);
    Value *joined = build_reshape(builder, chunked,
                                  shape_with(shape_remove(chunked->type.shape, 0), 0, filled));
    return build_slice(builder, joined, 0, size_constant(&builder->module->sizes, 0),
                       chunking->scan->attributes.length, 1);
}

static Values finish_chunks(const Chunking *chunking, Values first, Values swept) {
    Builder *builder = chunking->builder;
    Arena *arena = builder->module->arena;
    int count = first.count;
    values_append(arena, &first, values_part(swept, 0, count));
    Values ends = build_scan(chunking, scan_over(chunking, chunking->chunks), first);
    Values left = {0}, right = {0}, results = {0};
    for (int i = count; i < 2 * count; i++) {
        Value *starts = build_carries_before(builder, ends.items[i], first.items[i - count], false);
        PUSH(arena, left, join_chunks(chunking, build_repeat(builder, starts, 1, chunking->steps)));
        PUSH(arena, right, join_chunks(chunking, swept.items[i]));
    }
    Values outputs = combine_along(chunking, left, right);
    EACH (i, outputs)
        PUSH(arena, results,
             build_pick(builder, outputs.items[i], 0,
                        size_offset(chunking->scan->attributes.length, -1)));
    EACH (i, outputs)
        PUSH(arena, results, in_step_order(chunking, outputs.items[i]));
    return results;
}

static Block *chunked_branch(const Chunking *chunking) {
    Builder *builder = chunking->builder;
    int count = chunking->scan->attributes.count;
    block_begin(builder);
    Values operands = build_operands(chunking);
    Values swept = sweep_chunks(chunking, values_part(operands, count, operands.count));
    return block_end(builder, finish_chunks(chunking, values_part(operands, 0, count), swept));
}

static Value *build_at_most(Builder *builder, const Size *left, const Size *right) {
    return build_binary(builder, SCALAR_LESS_EQUAL, build_size(builder, left),
                        build_size(builder, right));
}

static Values build_both_schedules(Rewriter *rewriter, const Op *scan, const Block *producers) {
    const Schedules *schedules = rewriter->context;
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    const Size *lanes = lane_count(builder->module, scan), *length = scan->attributes.length;
    bool across_lanes = size_estimate(lanes, 1) <= WIDEST_ACROSS_LANES;
    const Size *steps =
        size_constant(sizes, across_lanes ? STEPS_ACROSS_LANES : STEPS_ACROSS_THREADS);
    Chunking chunking = {rewriter,
                         builder,
                         scan,
                         producers,
                         steps,
                         size_ceildiv(length, steps),
                         across_lanes ? value_rank(op_operand(scan, 0)) : 0};
    Value *is_narrow = build_at_most(builder, lanes, size_constant(sizes, schedules->lanes));
    Value *is_long = build_at_most(builder, size_constant(sizes, FEWEST_CHUNKED_STEPS), length);
    Value *pays = build_binary(builder, SCALAR_AND, is_narrow, is_long);
    module_remark(
        builder->module, "chunk-scans", schedules->function, scan->span,
        "runs as chunks of %s steps across %s when %s <= %d and there are %d steps or more",
        size_string(steps), across_lanes ? "lanes and threads" : "threads", size_string(lanes),
        schedules->lanes, FEWEST_CHUNKED_STEPS);
    Block *chunked = chunked_branch(&chunking);
    return build_if(builder, pays, chunked, sweep_branch(&chunking));
}

static bool chunk_op(Rewriter *rewriter, const Op *op) {
    const Schedules *schedules = rewriter->context;
    const Block *producers = map_get_pointer(&schedules->producers, op);
    if (!producers) return set_has(&schedules->deferred, op);
    rewrite_set_all(rewriter, op->results, build_both_schedules(rewriter, op, producers));
    return true;
}

void chunk_scans(Module *module, Function *function, const PassOptions *options) {
    /* A push is short and its latency matters, and the generic target has no lanes to fill. */
    if (function->role != ROLE_WHOLE || options->platform.targets[0]->lanes == 1) return;
    Schedules schedules = {function, .lanes = options->platform.panel};
    Uses uses = uses_find(module->arena, function->body);
    survey(module, &schedules, &uses, function->body);
    rewrite_function(module, function, chunk_op, &schedules);
}
