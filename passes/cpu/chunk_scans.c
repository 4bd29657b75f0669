/* chunk-scans: cuts time into chunks where one sweep would leave lanes and threads idle.
 *
 * It applies to a single sequence whose step is one register tile wide or less, and costly enough
 * to repay a second pass:
 *
 *     h = scan e from h0      ->      local  = scan each chunk of e from the identity
 *                                     starts = scan the chunks' totals from h0
 *                                     h      = starts combined with local
 *
 * The choice rests on sizes alone, never on the number of threads, so results don't depend on the
 * threads. A scan whose decays may exceed 1 is left alone: a chunk's product of them can overflow
 * where the sweep's values don't, and would turn a zero state into NaN. The product can also
 * underflow, and an infinite state must then stay infinite. */
#include "ir/tensor/uses.h"
#include "passes/analysis/interval.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

#include <math.h>

/* These break-even points were measured with `bench/compare schedules`: chunks add about ten
 * instructions to each step, in stores and a second pass, and need two launches of the threads to
 * be repaid. */
enum { CHEAPEST_CHUNKED_STEP = 32, FEWEST_CHUNKED_STEPS = 960 };
/* These are parameters of the schedule. Up to this width of a step, the lanes run across chunks,
 * which are then short so that there are many. */
enum { WIDEST_ACROSS_LANES = 2, STEPS_ACROSS_LANES = 72, STEPS_ACROSS_THREADS = 120 };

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
    const Size *steps, *chunks; /* the steps in a chunk, and the number of chunks */
    bool across_lanes;
} Chunking;

static const Size *lane_count(Module *module, const Op *scan) {
    return shape_count(&module->sizes, &op_operand(scan, 0)->type.shape);
}

/* Whether the scan is a * h + b. Its first part is then the decay, whose identity is 1. */
static bool is_affine(const Op *scan) {
    return value_is_float(op_operand(scan, 0)) && scan->attributes.count == 2 &&
           scan->attributes.data[0].real == 1;
}

static bool only_feeds(const Uses *uses, const Op *op, const Map *consumers) {
    if (op_info(op->kind)->region_count) return false;
    Users users = users_of(uses, op_result(op));
    EACH (i, users)
        if (!users.items[i] || !set_has(consumers, users.items[i])) return false;
    return true;
}

/* Collects the operations that only the scan needs. Returns their cost for one lane and step. */
static double find_producers(Module *module, const Uses *uses, const Block *block, int position,
                             Block *producers) {
    const Op *scan = block->ops.items[position];
    double elements =
        size_typical(size_multiply(lane_count(module, scan), scan->attributes.length));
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
        cost += size_typical(size_multiply(count, element_cost(module, op)));
    }
    for (int i = 0; i < position; i++)
        if (set_has(&found, block->ops.items[i]))
            PUSH(module->arena, producers->ops, block->ops.items[i]);
    return cost / fmax(elements, 1);
}

/* Whether the product of a chunk's decays is sure to be finite, and only scales the state. If the
 * operator has a select, a product that underflowed to zero would drop the state. */
static bool has_safe_decays(const Op *scan) {
    if (!value_is_float(op_operand(scan, 0)) || scan->attributes.count == 1 ||
        scan->attributes.is_compensated)
        return true;
    if (scan->attributes.count != 2) return false;
    EACH (i, scan->regions[0]->ops)
        if (value_computed_by(op_result(scan->regions[0]->ops.items[i]), SCALAR_SELECT))
            return false;
    Interval decays = interval_of(op_operand(scan, 2));
    return is_affine(scan) ? decays.least >= -1 && decays.most <= 1
                           : isfinite(decays.least) && isfinite(decays.most);
}

static bool may_be_chunked(Module *module, const Schedules *schedules, const Op *scan) {
    Scalar constant;
    EACH (i, scan->regions[0]->ops) {
        const Op *op = scan->regions[0]->ops.items[i];
        if (op->kind != OP_ELEMENTWISE && !value_is_splat(op_result(op), &constant)) return false;
    }
    /* Each run-time extent must be a plain variable, so that a batch of one makes all of them 1. */
    for (int axis = 0; axis < value_rank(op_operand(scan, 0)); axis++) {
        const Size *extent = value_extent(op_operand(scan, 0), axis);
        if (!size_is_constant(extent) && !size_is_variable(extent)) return false;
    }
    const Size *lanes = lane_count(module, scan);
    return has_safe_decays(scan) && lanes->count == 1 &&
           lanes->terms[0].coefficient <= schedules->lanes &&
           value_rank(op_operand(scan, 0)) + 2 <= MAX_RANK &&
           size_ceiling(scan->attributes.length)->range.most >= FEWEST_CHUNKED_STEPS;
}

static void choose_schedules(Module *module, Schedules *schedules, const Uses *uses,
                             const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->attributes.form == LOOP_FORM_PARALLEL) continue;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            choose_schedules(module, schedules, uses, op->regions[region]);
        if (op->kind != OP_SCAN || !may_be_chunked(module, schedules, op)) continue;
        Block *producers = NEW(module->arena, Block);
        if (find_producers(module, uses, block, i, producers) < CHEAPEST_CHUNKED_STEP) continue;
        map_set_pointer(module->arena, &schedules->producers, op, producers);
        EACH (j, producers->ops)
            set_add(module->arena, &schedules->deferred, producers->ops.items[j]);
    }
}

/* Applies the scan's operator to tensors that all have one shape, which needn't be the scan's. */
static Values combine(const Chunking *chunking, Values left, Values right) {
    Builder *builder = chunking->builder;
    const Block *region = chunking->scan->regions[0];
    Shape shape = left.items[0]->type.shape;
    Rewriter reshaper = {.builder = builder};
    rewrite_set_all(&reshaper, values_part(region->arguments, 0, left.count), left);
    rewrite_set_all(&reshaper, values_part(region->arguments, left.count, 2 * left.count), right);
    EACH (i, region->ops) {
        const Op *op = region->ops.items[i];
        Values operands = rewritten_all(&reshaper, op->operands);
        Scalar constant;
        EACH (j, operands)
            if (value_is_splat(op_operand(op, j), &constant))
                operands.items[j] =
                    build_splat(builder, (Type){op_operand(op, j)->type.element, shape}, constant);
        if (op->kind == OP_ELEMENTWISE)
            rewrite_set(&reshaper, op_result(op), build_like(builder, op, operands, shape));
    }
    return rewritten_all(&reshaper, region->results);
}

static Value *build_is_infinite(Builder *builder, Value *value) {
    return build_with_number(builder, SCALAR_EQUAL, build_unary(builder, SCALAR_ABS, value),
                             INFINITY);
}

/* Applies the operator where the right side stands for many steps. An infinite state stays
 * infinite, as in the sweep. Dividing it by the decays gives it their sign even if they underflowed
 * to zero. */
static Values combine_chunks(const Chunking *chunking, Values left, Values right) {
    Builder *builder = chunking->builder;
    if (!is_affine(chunking->scan)) return combine(chunking, left, right);
    Value *state = left.items[1], *decays = right.items[0];
    Value *kept = interval_of(op_operand(chunking->scan, 2)).least >= 0
                      ? state
                      : build_binary(builder, SCALAR_DIVIDE, state, decays);
    Values parts = combine(chunking, left, right);
    parts.items[1] =
        build_select(builder, build_is_infinite(builder, state),
                     build_binary(builder, SCALAR_ADD, kept, right.items[1]), parts.items[1]);
    return parts;
}

typedef Values Operator(const Chunking *chunking, Values left, Values right);

/* Builds a forward scan with the operator `apply`. */
static Values build_scan(const Chunking *chunking, Operator *apply, Values first, Values elements) {
    Builder *builder = chunking->builder;
    block_begin(builder);
    Values left = block_arguments_like(builder, first),
           right = block_arguments_like(builder, first);
    Block *region = block_end(builder, apply(chunking, left, right));
    Attributes attributes = {.count = first.count,
                             .length = value_extent(elements.items[0], 0),
                             .data = chunking->scan->attributes.data};
    first = values_part(first, 0, first.count);
    values_append(builder->module->arena, &first, elements);
    return build_loop(builder, OP_SCAN, attributes, first, region);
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
    build_operands(chunking);
    rewrite_copy(chunking->rewriter, chunking->scan);
    return block_end(chunking->builder, rewritten_all(chunking->rewriter, chunking->scan->results));
}

/* Drops the run-time axes from `first` on, whose extents are known to be 1 in this branch. */
static Value *drop_batch(Builder *builder, Value *value, int first) {
    for (int axis = value_rank(value) - 1; axis >= first; axis--)
        if (!size_is_constant(value_extent(value, axis)))
            value = build_pick(builder, value, axis, size_constant(&builder->module->sizes, 0));
    return value;
}

/* Puts the run-time axes back. It extends them, since a broadcast would tell the lowering that
 * elements are read more than once. */
static Value *restore_batch(const Chunking *chunking, Value *sequence) {
    Builder *builder = chunking->builder;
    const Shape *step = &op_operand(chunking->scan, 0)->type.shape;
    for (int axis = 0; axis < step->rank; axis++) {
        if (size_is_constant(step->extents[axis])) continue;
        Shape shape =
            shape_insert(sequence->type.shape, axis + 1, size_constant(&builder->module->sizes, 1));
        sequence = build_extend(builder, build_reshape(builder, sequence, shape), axis + 1,
                                step->extents[axis]);
    }
    return sequence;
}

static Value *in_step_order(const Chunking *chunking, Value *sequence) {
    return chunking->scan->attributes.reverse ? build_reverse(chunking->builder, sequence, 0)
                                              : sequence;
}

/* Reshapes [time, ...] to [step, chunk, ...]. The last chunk is padded with steps that nothing
 * reads. */
static Value *cut_into_chunks(const Chunking *chunking, Value *sequence) {
    Builder *builder = chunking->builder;
    sequence = in_step_order(chunking, drop_batch(builder, sequence, 1));
    Value *filled =
        build_extend(builder, sequence, 0, size_multiply(chunking->chunks, chunking->steps));
    Shape cut =
        shape_insert(shape_with(sequence->type.shape, 0, chunking->steps), 0, chunking->chunks);
    return build_move_axis(builder, build_reshape(builder, filled, cut), 0, 1);
}

/* Reshapes [chunk, step, ...] to [time, ...], without the padding. */
static Value *join_chunks(const Chunking *chunking, Value *chunked) {
    Builder *builder = chunking->builder;
    const Size *filled = size_multiply(chunking->chunks, chunking->steps);
    Value *joined = build_reshape(builder, chunked,
                                  shape_with(shape_remove(chunked->type.shape, 0), 0, filled));
    joined = build_slice(builder, joined, 0, size_constant(&builder->module->sizes, 0),
                         chunking->scan->attributes.length, 1);
    return restore_batch(chunking, joined);
}

/* Stores a value with its chunk axis innermost if the lanes run across chunks, and otherwise
 * outermost, so that each thread's memory is contiguous. The result has that axis, `from`,
 * first. */
static Value *lay_out(const Chunking *chunking, Value *value, int from) {
    Builder *builder = chunking->builder;
    int to = chunking->across_lanes ? value_rank(value) - 1 : 0;
    return build_move_axis(builder, build_store(builder, build_move_axis(builder, value, from, to)),
                           to, 0);
}

/* Gives the chunks' totals, then their local scans, both with the chunk as their first axis. */
static Values scan_chunks(const Chunking *chunking, Values sequences) {
    Arena *arena = chunking->builder->module->arena;
    Values first = {0}, elements = {0}, laid_out = {0};
    EACH (i, sequences) {
        PUSH(arena, elements, cut_into_chunks(chunking, sequences.items[i]));
        Type type = {LAST(elements)->type.element, shape_remove(LAST(elements)->type.shape, 0)};
        PUSH(arena, first,
             build_splat(chunking->builder, type, chunking->scan->attributes.data[i]));
    }
    Values results = build_scan(chunking, combine, first, elements);
    EACH (i, results)
        PUSH(arena, laid_out, lay_out(chunking, results.items[i], i >= sequences.count));
    return laid_out;
}

/* Combines each chunk's starting state with its local scan. If the lanes run across chunks, the
 * chunks are joined after the arithmetic, so that only one transposition is needed. */
static Block *finish_chunks(const Chunking *chunking, Operator *apply, Values all_starts,
                            Values all_local) {
    Builder *builder = chunking->builder;
    Values starts = {0}, local = {0};
    values_append(builder->module->arena, &starts, all_starts);
    values_append(builder->module->arena, &local, all_local);
    block_begin(builder);
    EACH (i, starts) {
        starts.items[i] = build_repeat(builder, starts.items[i], 1, chunking->steps);
        if (chunking->across_lanes) continue;
        starts.items[i] = join_chunks(chunking, starts.items[i]);
        local.items[i] = join_chunks(chunking, local.items[i]);
    }
    Values outputs = apply(chunking, starts, local);
    for (int i = 0; chunking->across_lanes && i < outputs.count; i++)
        outputs.items[i] = join_chunks(chunking, build_store(builder, outputs.items[i]));
    return block_end(builder, outputs);
}

/* Few sequences have an infinite state, and the others needn't test each element for one. */
static Values build_second_pass(const Chunking *chunking, Values starts, Values local) {
    Builder *builder = chunking->builder;
    Block *plain = finish_chunks(chunking, combine, starts, local);
    if (!is_affine(chunking->scan))
        return rewrite_inline(&(Rewriter){.builder = builder}, plain, (Values){0});
    Value *is_infinite = build_is_infinite(builder, starts.items[1]);
    Value *any =
        build_reduce(builder, SCALAR_OR, is_infinite, axes_range(0, value_rank(is_infinite)));
    return build_if(builder, any, finish_chunks(chunking, combine_chunks, starts, local), plain);
}

static Block *chunked_branch(const Chunking *chunking) {
    Builder *builder = chunking->builder;
    Arena *arena = builder->module->arena;
    const Attributes *scan = &chunking->scan->attributes;
    block_begin(builder);
    Values operands = build_operands(chunking), first = {0}, starts = {0}, results = {0};
    Values chunked = scan_chunks(chunking, values_part(operands, scan->count, operands.count));
    for (int i = 0; i < scan->count; i++)
        PUSH(arena, first, drop_batch(builder, operands.items[i], 0));
    Values ends = build_scan(chunking, combine_chunks, first, values_part(chunked, 0, scan->count));
    EACH (i, first) {
        Value *before =
            build_carries_before(builder, ends.items[scan->count + i], first.items[i], false);
        PUSH(arena, starts, chunking->across_lanes ? lay_out(chunking, before, 0) : before);
    }
    Values outputs =
        build_second_pass(chunking, starts, values_part(chunked, scan->count, chunked.count));
    EACH (i, outputs)
        PUSH(arena, results,
             build_pick(builder, outputs.items[i], 0, size_offset(scan->length, -1)));
    EACH (i, outputs)
        PUSH(arena, results, in_step_order(chunking, outputs.items[i]));
    return block_end(builder, results);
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
    bool across_lanes = lanes->terms[0].coefficient <= WIDEST_ACROSS_LANES;
    const Size *steps =
        size_constant(sizes, across_lanes ? STEPS_ACROSS_LANES : STEPS_ACROSS_THREADS);
    Chunking chunking = {rewriter,    builder, scan, producers, steps, size_ceildiv(length, steps),
                         across_lanes};
    const Size *batch =
        size_divide_exactly(lanes, size_constant(sizes, lanes->terms[0].coefficient));
    Value *is_narrow = build_binary(builder, SCALAR_EQUAL, build_size(builder, batch),
                                    build_size(builder, size_constant(sizes, 1)));
    Value *is_long = build_at_most(builder, size_constant(sizes, FEWEST_CHUNKED_STEPS), length);
    Value *pays = build_binary(builder, SCALAR_AND, is_narrow, is_long);
    const char *if_single = size_is(batch, 1) ? ""
                                              : string_format(builder->module->arena,
                                                              " and %s is 1", size_string(batch));
    module_remark(builder->module, "chunk-scans", schedules->function, scan->span,
                  "runs as chunks of %s steps across %s when there are %d steps or more%s",
                  size_string(steps), across_lanes ? "lanes and threads" : "threads",
                  FEWEST_CHUNKED_STEPS, if_single);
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
    if (function->role != ROLE_WHOLE || platform_lead(&options->platform)->lanes == 1) return;
    Schedules schedules = {function, .lanes = 2 * options->platform.panel};
    Uses uses = uses_find(module->arena, function->body);
    choose_schedules(module, &schedules, &uses, function->body);
    rewrite_function(module, function, chunk_op, &schedules);
}
