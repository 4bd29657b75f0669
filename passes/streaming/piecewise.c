#include "passes/streaming/piecewise.h"

#include "ir/tensor/uses.h"
#include "passes/accuracy/compensation.h"
#include "passes/analysis/softmax.h"
#include "passes/attention/score_tiler.h"

static void add_slot(StateLayout *layout, Value *owner) {
    Arena *arena = layout->analysis->module->arena;
    map_set_pointer(arena, &layout->slots, owner,
                    arena_copy(arena, &layout->owners.count, sizeof(int)));
    PUSH(arena, layout->owners, owner);
}

static Value **slot_of(const StateLayout *layout, Values state, const Value *owner) {
    const int *slot = map_get_pointer(&layout->slots, owner);
    return slot ? &state.items[*slot] : NULL;
}

static bool is_loop_along(const StreamAnalysis *analysis, const Op *op) {
    return (op->kind == OP_RECUR || op->kind == OP_SCAN) &&
           size_mentions(op->attributes.length, analysis->dimension);
}

static bool is_running_sum(const StreamAnalysis *analysis, const Op *op) {
    return (op->kind == OP_REDUCE || op->kind == OP_CONTRACT) && first_sequence(analysis, op) &&
           stream_info(analysis, op_result(op))->kind == STREAM_SUMMARY;
}

/* A total of floats has a second slot, for its rounding error. */
static bool is_compensated(const Op *sum) {
    return value_is_float(op_result(sum)) &&
           (sum->kind == OP_CONTRACT || sum->attributes.scalar == SCALAR_ADD);
}

static void add_sum_slots(StateLayout *layout, const Op *sum) {
    add_slot(layout, op_result(sum));
    if (is_compensated(sum)) PUSH(layout->analysis->module->arena, layout->owners, op_result(sum));
}

static void add_history_slots(StateLayout *layout, Values values) {
    EACH (i, values) {
        const StreamInfo *info = stream_info(layout->analysis, values.items[i]);
        if (info->history && !info->is_uniform) add_slot(layout, values.items[i]);
    }
}

StateLayout state_layout_find(const StreamAnalysis *analysis, Element element) {
    const Block *body = analysis->function->body;
    StateLayout layout = {.analysis = analysis};
    Map live = live_values(analysis->module->arena, body, false);
    add_history_slots(&layout, body->arguments);
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (is_running_sum(analysis, op)) add_sum_slots(&layout, op);
        for (int carry = 0; is_loop_along(analysis, op) && carry < op->attributes.count; carry++)
            if (set_has(&live, op->regions[0]->arguments.items[carry]) ||
                set_has(&live, op->results.items[carry]))
                add_slot(&layout, op->results.items[carry]);
        add_history_slots(&layout, op->results);
    }
    layout.first_cache_slot = layout.owners.count;
    Arena *arena = analysis->module->arena;
    Uses uses = analysis->cached.count ? uses_find(arena, body) : (Uses){0};
    EACH (i, analysis->cached) {
        PUSH(arena, layout.caches,
             cache_for(&uses, analysis->cached.items[i], element, layout.owners.count));
        for (int part = 0; part < cache_parts(&LAST(layout.caches)); part++)
            PUSH(arena, layout.owners, analysis->cached.items[i].value);
    }
    return layout;
}

static Sizes *sizes_of(const Phase *phase) {
    return &phase->rewriter->builder->module->sizes;
}

static const Size *constant(const Phase *phase, int64_t value) {
    return size_constant(sizes_of(phase), value);
}

static const StreamInfo *info_in(const Phase *phase, const Value *value) {
    return stream_info(phase->layout->analysis, value);
}

/* Where a sequence of this timing stands when the phase begins. */
static const Size *phase_start(const Phase *phase, Timing timing) {
    return phase->role == ROLE_RESET ? constant(phase, 0) : timing_size(timing, phase->position);
}

static const Size *gain_to_length(const Phase *phase, Timing timing, const Size *length) {
    if (phase->role == ROLE_RESET) return constant(phase, timing.base);
    const Size *start = phase_start(phase, timing), *gain = NULL, *most = NULL;
    if (phase->role == ROLE_PUSH) {
        gain = size_subtract(timing_size(timing, size_add(phase->position, phase->pushed)), start);
        if (timing.divisor == 1 && timing.offset == timing.base)
            return size_scale(phase->pushed, timing.scale);
        most =
            size_ceildiv(size_scale(phase->pushed, timing.scale), constant(phase, timing.divisor));
    } else {
        const Size *end =
            size_substitute(length, phase->layout->analysis->dimension, phase->position);
        gain = size_max(size_subtract(end, start), constant(phase, 0));
        most =
            constant(phase, timing_shortfall(timing, length, phase->layout->analysis->dimension));
    }
    return size_is(most, 0) ? most : size_bounded(gain, most);
}

const Size *phase_gain(const Phase *phase, Timing timing, const Value *sequence) {
    const StreamInfo *info = info_in(phase, sequence);
    return gain_to_length(phase, timing, value_extent(sequence, info->axis));
}

static Value *build_zeros(const Phase *phase, const Value *sequence, const Size *length) {
    Type type = sequence->type;
    type.shape.extents[info_in(phase, sequence)->axis] = length;
    return build_splat(phase->rewriter->builder, type, (Scalar){0});
}

/* Returns NULL if the sequence has none. */
static const Cache *cache_of(const Phase *phase, const Value *sequence) {
    EACH (i, phase->layout->caches)
        if (phase->layout->caches.items[i].leaf.value == sequence)
            return &phase->layout->caches.items[i];
    return NULL;
}

static void append_to_cache(Phase *phase, const Cache *cache, Value *piece) {
    const Value *sequence = cache->leaf.value;
    const StreamInfo *info = info_in(phase, sequence);
    const Size *room = size_substitute(value_extent(sequence, info->axis),
                                       phase->layout->analysis->dimension, phase->capacity);
    cache_append(phase->rewriter->builder, cache, phase->state, piece,
                 phase_start(phase, info->timing), size_max(room, constant(phase, 0)));
}

/* Records a sequence's piece, and advances its history. */
static void set_piece(Phase *phase, Value *sequence, Value *piece) {
    Builder *builder = phase->rewriter->builder;
    const StreamInfo *info = info_in(phase, sequence);
    rewrite_set(phase->rewriter, sequence, piece);
    if (cache_of(phase, sequence)) append_to_cache(phase, cache_of(phase, sequence), piece);

    Value **history = slot_of(phase->layout, phase->state, sequence), *window = piece;
    if (history) {
        const Size *length = constant(phase, info->history);
        window = build_concat_pair(
            builder, *history ? *history : build_zeros(phase, sequence, length), piece, info->axis);
        *history =
            build_slice(builder, window, info->axis, value_extent(piece, info->axis), length, 1);
    } else if (info->history) {
        const Size *length = size_offset(value_extent(piece, info->axis), info->history);
        window = build_like(builder, sequence->op,
                            rewritten_all(phase->rewriter, sequence->op->operands),
                            shape_with(piece->type.shape, info->axis, length));
    }
    map_set_pointer(builder->module->arena, &phase->windows, sequence, window);
}

/* Reads `count` positions of a sequence, `step` apart from position `first` on. A NULL count reads
 * all that have arrived. */
static Value *fetch(const Phase *phase, const Value *sequence, const Size *first, const Size *count,
                    int64_t step) {
    const StreamInfo *info = info_in(phase, sequence);
    Value *window = map_get_pointer(&phase->windows, sequence);
    const Size *extent = value_extent(window, info->axis);
    const Size *start =
        size_offset(size_subtract(first, phase_start(phase, info->timing)), info->history);
    if (!count) {
        /* A stride may have skipped past what has arrived. */
        start = size_min(start, extent);
        count = size_subtract(extent, start);
        if (size_mentions(size_ceiling(count), phase->position))
            count = size_bounded(count, extent);
    }
    return build_slice(phase->rewriter->builder, window, info->axis, start, count, step);
}

Value *phase_result(Phase *phase, Value *result) {
    Timing timing = phase->layout->analysis->result_timing;
    return fetch(phase, result, phase_start(phase, timing), phase_gain(phase, timing, result), 1);
}

/* The operation's operands, with the same range of positions from each sequence. */
static Values fetch_operands(const Phase *phase, const Op *op, const Size *first,
                             const Size *count) {
    Values operands = rewritten_all(phase->rewriter, op->operands);
    EACH (i, operands)
        if (info_in(phase, op_operand(op, i))->kind == STREAM_SEQUENCE)
            operands.items[i] = fetch(phase, op_operand(op, i), first, count, 1);
    return operands;
}

/* Builds the padding that completes the last stride, at the greatest length that it can have. */
static Value *build_filling(const Phase *phase, const Op *broadcast, int axis, const Size *count) {
    return build_broadcast(phase->rewriter->builder,
                           rewritten(phase->rewriter, op_operand(broadcast, 0)),
                           shape_with(op_result(broadcast)->type.shape, axis, size_ceiling(count)),
                           broadcast->attributes.axes);
}

static Value *run_padding(const Phase *phase, const Op *op, const Size *count) {
    Builder *builder = phase->rewriter->builder;
    int axis = op->attributes.axis, middle = padded_part(op);
    Values parts = rewritten_all(phase->rewriter, op->operands);
    bool fills =
        phase->role == ROLE_FLUSH && info_in(phase, LAST(op->operands))->kind == STREAM_INNER;
    if (fills) LAST(parts) = build_filling(phase, LAST(op->operands)->op, axis, count);
    parts = values_part(parts, phase->role == ROLE_RESET ? 0 : middle,
                        phase->role == ROLE_FLUSH ? parts.count : middle + 1);
    Value *padded = build_concat(builder, parts, axis);
    return fills ? build_slice(builder, padded, axis, constant(phase, 0), count, 1) : padded;
}

/* Broadcasts a size over `positions`. Only the flush meets a size that depends on the sequence's
 * length. */
static Value *build_size_like(const Phase *phase, const Size *size, const Value *positions) {
    Builder *builder = phase->rewriter->builder;
    size = size_substitute(size, phase->layout->analysis->dimension, phase->position);
    return build_broadcast_to(builder, build_size(builder, size), positions->type.shape);
}

/* Builds reflect padding: each position gathers the one that it copies from the sequence's history
 * and piece. */
static Value *run_reflections(const Phase *phase, const Op *op, const Size *first,
                              const Size *count) {
    Builder *builder = phase->rewriter->builder;
    int axis = op->attributes.axis, middle = padded_part(op);
    const Value *sequence = op_operand(op, middle);
    Value *positions = build_iota(builder, first, count), *sources = NULL;
    const Size *start = constant(phase, 0);
    for (int i = 0; i < (phase->role == ROLE_FLUSH ? op->operands.count : middle + 1); i++) {
        Reflection reflection;
        find_reflection(op, i, &reflection);
        Value *own = build_binary(
            builder, SCALAR_ADD,
            build_binary(builder, SCALAR_MULTIPLY, positions,
                         build_number(builder, positions, (double)reflection.step)),
            build_size_like(phase,
                            size_subtract(reflection.first, size_scale(start, reflection.step)),
                            positions));
        Value *is_before =
            build_binary(builder, SCALAR_LESS, positions, build_size_like(phase, start, positions));
        sources = sources ? build_select(builder, is_before, sources, own) : own;
        start = size_add(start, value_extent(op_operand(op, i), axis));
    }
    const StreamInfo *info = info_in(phase, sequence);
    Value *oldest = build_size_like(
        phase, size_offset(phase_start(phase, info->timing), -info->history), positions);
    return build_gather(builder, map_get_pointer(&phase->windows, sequence),
                        build_binary(builder, SCALAR_SUBTRACT, sources, oldest), axis, 0);
}

/* Builds a reshape that expands each position into `spread` positions. A piece may begin or end
 * inside such a run. */
static Value *run_spreading(const Phase *phase, const Op *op, const Size *first, const Size *count,
                            int64_t spread) {
    Builder *builder = phase->rewriter->builder;
    const Value *operand = op_operand(op, 0), *result = op_result(op);
    const Size *factor = constant(phase, spread);
    Value *whole_runs = fetch(phase, operand, size_floordiv(first, factor), NULL, 1);
    const Size *length =
        size_scale(value_extent(whole_runs, info_in(phase, operand)->axis), spread);
    int axis = info_in(phase, result)->axis;
    Value *spread_out =
        build_reshape(builder, whole_runs, shape_with(result->type.shape, axis, length));
    return build_slice(builder, spread_out, axis, size_modulo(first, factor), count, 1);
}

static Value *fetch_leaf(const Phase *phase, const ScoreTiler *tiler, const LookBack *look,
                         const Leaf *leaf) {
    int along = leaf->tiling.axes[TILING_ROWS] >= 0 ? TILING_ROWS : TILING_COLUMNS;
    if (leaf->tiling.axes[along] < 0) return rewritten(phase->rewriter, leaf->value);
    if (along == TILING_COLUMNS && look->reach < 0)
        return cache_read(phase->rewriter->builder, cache_of(phase, leaf->value), phase->state,
                          tiler, leaf->tiling);
    return fetch(phase, leaf->value, tiler->starts[along], tiler->lengths[along], 1);
}

/* Builds causal attention. The rows are the new positions, and the columns go up to the last
 * position that those rows see. */
static Value *run_look_back(const Phase *phase, const Op *op, const Size *first,
                            const Size *count) {
    const StreamInfo *info = info_in(phase, op_result(op));
    const LookBack *look = info->look_back;
    const Size *start = constant(phase, 0), *most = size_offset(count, look->reach + look->ahead),
               *end = size_add(first, count);
    if (look->ahead)
        end = size_min(size_offset(end, look->ahead),
                       size_add(phase_start(phase, look->columns),
                                phase_gain(phase, look->columns, op_result(op))));
    if (look->reach >= 0)
        start = size_max(size_offset(first, -look->reach), start);
    else
        most = size_substitute(value_extent(op_result(op), info->axis),
                               phase->layout->analysis->dimension, phase->capacity);
    const Size *columns = size_bounded(size_subtract(end, start), most);
    ScoreTiler tiler = {
        phase->rewriter->builder, {NULL, first, start}, .lengths = {NULL, count, columns}};
    EACH (i, look->leaves) {
        const Leaf *leaf = &look->leaves.items[i];
        tiler_set_leaf(&tiler, leaf, fetch_leaf(phase, &tiler, look, leaf));
    }
    return tiler_op(&tiler, op, look->domain);
}

static Value *run_weights(const Phase *phase, const Op *op, const Size *first, const Size *count) {
    Softmax softmax;
    as_softmax(op_result(op), &softmax);
    return build_weights(phase->rewriter->builder, &softmax,
                         fetch(phase, softmax.scores, first, count, 1),
                         *slot_of(phase->layout, phase->state, op_result(softmax.maximum)));
}

static Value *run_sequence(const Phase *phase, const Op *op) {
    const StreamAnalysis *analysis = phase->layout->analysis;
    Builder *builder = phase->rewriter->builder;
    const Value *result = op_result(op), *sequence = first_sequence(analysis, op);
    const StreamInfo *info = stream_info(analysis, result);
    const Size *first = phase_start(phase, info->timing),
               *count = phase_gain(phase, info->timing, result);
    Shape shape = shape_with(result->type.shape, info->axis, count);
    if (size_is(count, 0)) return build_zeros(phase, result, count);
    if (info->look_back) return run_look_back(phase, op, first, count);
    if (info->is_running_weight) return run_weights(phase, op, first, count);

    if (!sequence) {
        Op moved = *op;
        if (op->attributes.start)
            moved.attributes.start =
                size_add(op->attributes.start,
                         size_scale(first, op->kind == OP_SLICE ? op->attributes.step : 1));
        return build_like(builder, &moved, rewritten_all(phase->rewriter, op->operands), shape);
    }
    bool is_along = op->attributes.axis == stream_info(analysis, sequence)->axis;
    if (info->is_reflect_padded) return run_reflections(phase, op, first, count);
    if (is_padding(analysis, op)) return run_padding(phase, op, count);
    Reading reading = reading_of(analysis, op);
    if (reading.spread > 1) return run_spreading(phase, op, first, count, reading.spread);
    first = size_offset(size_scale(first, reading.step), reading.start);
    if (op->kind == OP_SLICE && is_along) return fetch(phase, sequence, first, count, reading.step);
    count = op->kind == OP_WINDOW && is_along ? NULL : size_scale(count, reading.step);
    return build_like(builder, op, fetch_operands(phase, op, first, count), shape);
}

/* Rescales a total to the new maximum, if it sums an online softmax's weights. */
static Value *rescale_if_weighted(const Phase *phase, const Op *op, Value *total) {
    Softmax softmax;
    if (phase->role == ROLE_RESET || softmax_side(op, &softmax) < 0 ||
        !info_in(phase, softmax.weights)->is_running_weight)
        return total;
    const Value *maximum = op_result(softmax.maximum);
    return build_rescaled(phase->rewriter->builder, op, total,
                          *slot_of(phase->layout, phase->before, maximum),
                          *slot_of(phase->layout, phase->state, maximum));
}

static void run_sum(Phase *phase, const Op *op) {
    const StreamAnalysis *analysis = phase->layout->analysis;
    Builder *builder = phase->rewriter->builder;
    const Type *type = &op_result(op)->type;
    ScalarOp combiner = op->kind == OP_REDUCE ? op->attributes.scalar : SCALAR_ADD;
    Value **sum = slot_of(phase->layout, phase->state, op_result(op));
    if (!*sum) {
        *sum = build_splat(builder, *type, scalar_identity(combiner, type->element));
        if (is_compensated(op)) sum[1] = *sum;
    }
    Timing timing = timing_of_op(analysis, op);
    const Size *count = phase_gain(phase, timing, first_sequence(analysis, op));
    if (size_is(count, 0)) return;
    Value *part = build_like(
        builder, op, fetch_operands(phase, op, phase_start(phase, timing), count), type->shape);
    if (!is_compensated(op)) {
        *sum = build_binary(builder, combiner, *sum, part);
        return;
    }
    Value *total = rescale_if_weighted(phase, op, sum[0]);
    CompensatedSum kept = {total, rescale_if_weighted(phase, op, sum[1])};
    kept = build_compensated_add(builder, kept, part);
    sum[0] = kept.total;
    sum[1] = kept.error;
}

static void run_loop(Phase *phase, const Op *op) {
    Attributes loop = op->attributes;
    const StreamInfo *info = info_in(phase, op_result(op));
    loop.length = gain_to_length(phase, info->timing, loop.length);
    Values results = fetch_operands(phase, op, phase_start(phase, info->timing), loop.length);
    for (int i = 0; i < loop.count; i++) {
        Value **carry = slot_of(phase->layout, phase->state, op->results.items[i]);
        if (carry && *carry) results.items[i] = *carry;
        if (!carry)
            results.items[i] =
                build_splat(phase->rewriter->builder, results.items[i]->type, (Scalar){0});
    }
    bool runs = !size_is(loop.length, 0);
    if (runs)
        results = build_loop(phase->rewriter->builder, op->kind, loop, results,
                             rewrite_block(phase->rewriter, op->regions[0]));
    EACH (i, op->results) {
        Value *old = op->results.items[i], **carry = slot_of(phase->layout, phase->state, old);
        if (i >= loop.count)
            set_piece(phase, old, runs ? results.items[i] : build_zeros(phase, old, loop.length));
        else if (carry)
            *carry = results.items[i];
    }
}

/* Copies a branch or a loop, with the piece's length in place of the streamed dimension. */
static void run_by_position(Phase *phase, const Op *op) {
    const StreamInfo *info = info_in(phase, op_result(op));
    const Size *first = phase_start(phase, info->timing),
               *count = phase_gain(phase, info->timing, op_result(op));
    Builder *builder = phase->rewriter->builder;
    Rewriter piece = {builder, .variable = phase->layout->analysis->dimension, .substitute = count};
    bool runs = !size_is(count, 0);
    Values inputs = op_inputs(builder->module->arena, op);
    for (int i = 0; runs && i < inputs.count; i++) {
        Value *input = inputs.items[i];
        rewrite_set(&piece, input,
                    info_in(phase, input)->kind == STREAM_SEQUENCE
                        ? fetch(phase, input, first, count, 1)
                        : rewritten(phase->rewriter, input));
    }
    if (runs) rewrite_copy(&piece, op);
    EACH (i, op->results) {
        Value *old = op->results.items[i];
        set_piece(phase, old, runs ? rewritten(&piece, old) : build_zeros(phase, old, count));
    }
}

void phase_run(Phase *phase) {
    const StreamAnalysis *analysis = phase->layout->analysis;
    const Block *body = analysis->function->body;
    Arena *arena = analysis->module->arena;
    Values state = {0};
    EACH (i, phase->layout->owners)
        PUSH(arena, state, phase->role == ROLE_RESET ? NULL : phase->state.items[i]);
    phase->before = phase->state;
    phase->state = state;
    EACH (i, body->arguments) {
        Value *argument = body->arguments.items[i];
        if (stream_info(analysis, argument)->kind != STREAM_SEQUENCE) continue;
        set_piece(phase, argument,
                  phase->role == ROLE_PUSH ? rewritten(phase->rewriter, argument)
                                           : build_zeros(phase, argument, constant(phase, 0)));
    }
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        phase->rewriter->builder->span = op->span;
        if (is_loop_along(analysis, op))
            run_loop(phase, op);
        else if (is_running_sum(analysis, op))
            run_sum(phase, op);
        else if (stream_info(analysis, op_result(op))->kind != STREAM_SEQUENCE)
            continue;
        else if (works_by_position(analysis, op))
            run_by_position(phase, op);
        else
            set_piece(phase, op_result(op), run_sequence(phase, op));
    }
}

void rewrite_fixed_values(Rewriter *rewriter, const StreamAnalysis *analysis) {
    EACH (i, analysis->function->body->ops) {
        const Op *op = analysis->function->body->ops.items[i];
        if (stream_info(analysis, op_result(op))->kind == STREAM_FIXED) rewrite_op(rewriter, op);
    }
}

/* A slice from the end of a sequence is a slice of its history. */
static Value *slice_history(Builder *builder, const StateLayout *layout, Values state,
                            const Op *op) {
    const Value *sequence = op_operand(op, 0), *result = op_result(op);
    int axis = op->attributes.axis;
    Value **history = slot_of(layout, state, sequence);
    if (!history) return build_splat(builder, result->type, (Scalar){0});
    const Size *start = size_add(size_subtract(op->attributes.start, value_extent(sequence, axis)),
                                 value_extent(*history, axis));
    return build_slice(builder, *history, axis, start, value_extent(result, axis),
                       op->attributes.step);
}

void rewrite_summaries(Rewriter *rewriter, const StateLayout *layout, Values state,
                       const Size *length) {
    const StreamAnalysis *analysis = layout->analysis;
    EACH (i, layout->owners)
        if (stream_info(analysis, layout->owners.items[i])->kind == STREAM_SUMMARY)
            rewrite_set(rewriter, layout->owners.items[i],
                        *slot_of(layout, state, layout->owners.items[i]));
    EACH (i, analysis->function->body->ops) {
        Op op = *analysis->function->body->ops.items[i];
        if (stream_info(analysis, op_result(&op))->kind != STREAM_SUMMARY ||
            is_loop_along(analysis, &op) || is_running_sum(analysis, &op))
            continue;
        if (first_sequence(analysis, &op)) {
            rewrite_set(rewriter, op_result(&op),
                        slice_history(rewriter->builder, layout, state, &op));
            continue;
        }
        if (op.attributes.start)
            op.attributes.start = size_substitute(op.attributes.start, analysis->dimension, length);
        if (op.attributes.length)
            op.attributes.length =
                size_substitute(op.attributes.length, analysis->dimension, length);
        rewrite_op(rewriter, &op);
    }
}
