/* chunk-time: runs a causal entry over chunks of time that fit the cache.
 *
 *     p = x @ W                              y = tile t, by 96, from h = h0 {
 *     y = recur p_t in p from h0      ->       p = x[t : t + 96] @ W
 *                                              y, h = recur p_t in p from h
 *                                            }
 *
 * Every producer and consumer of the loop then finds its input in the cache, and the workspace
 * stops growing with the sequence. Entries with a delay are left alone. */
#include "ir/target/cost.h"
#include "passes/passes.h"
#include "passes/streaming/piecewise.h"
#include "support/integer.h"

/* Fewer rows wouldn't repay reading the weights again for each chunk. A chunk is a multiple of
 * every register tile's height. */
enum { FEWEST_ROWS = 384, TILE_MULTIPLE = 24 };

static const Op *first_loop(const Function *function) {
    EACH (i, function->body->ops) {
        const Op *op = function->body->ops.items[i];
        if ((op->kind == OP_RECUR || op->kind == OP_SCAN) &&
            op->attributes.form != LOOP_FORM_PARALLEL && !size_is_constant(op->attributes.length))
            return op;
    }
    return NULL;
}

static bool is_never_late(const StreamAnalysis *analysis, const Value *value) {
    const StreamInfo *info = stream_info(analysis, value);
    if (info->kind != STREAM_SEQUENCE) return true;
    const Size *extent = value_extent(value, info->axis),
               *available = timing_size(info->timing, analysis->dimension);
    return timing_equal(info->timing, info->complete) &&
           (available == extent || available == size_max(extent, size_constant(extent->owner, 0)));
}

static bool needs_no_flush(const StreamAnalysis *analysis) {
    const Block *body = analysis->function->body;
    EACH (i, body->ops)
        EACH (j, body->ops.items[i]->results)
            if (!is_never_late(analysis, body->ops.items[i]->results.items[j])) return false;
    const Value *result = analysis->first_streamed_result;
    return body->results.count <= MAX_RANK &&
           (!result ||
            value_extent(result, stream_info(analysis, result)->axis) == analysis->dimension);
}

/* A chunk has as many positions as make the widest sequence fill half the cache. */
static const Size *choose_chunk(const StreamAnalysis *analysis, const Target *target) {
    Sizes *sizes = &analysis->module->sizes;
    const Size *batch = size_constant(sizes, 1);
    int64_t row_bytes = 1, multiple = TILE_MULTIPLE;
    EACH (i, analysis->function->body->ops) {
        const Op *op = analysis->function->body->ops.items[i];
        const Value *value = LAST(op->results);
        /* A matrix state's loop has chunks of its own, and needs no workspace for its outputs. */
        if (op->attributes.form == LOOP_FORM_CHUNKED) {
            multiple = CHUNK_MULTIPLE;
            continue;
        }
        if (op_info(op->kind)->is_view || stream_info(analysis, value)->kind != STREAM_SEQUENCE)
            continue;
        Type position = {value->type.element,
                         shape_remove(value->type.shape, stream_info(analysis, value)->axis)};
        const Size *bytes = type_bytes(sizes, &position);
        if (bytes->count != 1 || bytes->terms[0].coefficient <= row_bytes) continue;
        row_bytes = bytes->terms[0].coefficient;
        batch = size_divide_exactly(bytes, size_constant(sizes, row_bytes));
    }
    int64_t groups = larger(target->cache_bytes / 2 / row_bytes, FEWEST_ROWS) / multiple;
    const Size *chunk =
        size_max(size_floordiv(size_constant(sizes, groups), batch), size_constant(sizes, 1));
    return size_scale(chunk, multiple);
}

/* If time is an input's last axis, a step reads one element from each of many rows. Those rows lie
 * far apart, and often compete for one place in the cache, so the chunk is copied together first.
 */
static Value *build_input_chunk(Builder *builder, Value *input, int time, const Attributes *loop) {
    Value *chunk = build_slice(builder, input, time, loop->start, tile_taken(loop), 1);
    Shape step = shape_remove(input->type.shape, time), inner = {0};
    for (int axis = time; axis < step.rank; axis++)
        inner.extents[inner.rank++] = step.extents[axis];
    bool is_scattered = typical_elements(&inner) == 1 && typical_elements(&step) > 1;
    return is_scattered ? build_store(builder, chunk) : chunk;
}

/* Returns the last state, then the results that are sequences. */
static Values build_chunk_loop(Rewriter *rewriter, const StateLayout *layout, Values state,
                               const Size *chunk) {
    const StreamAnalysis *analysis = layout->analysis;
    const Block *whole = analysis->function->body;
    Builder *builder = rewriter->builder;
    Attributes loop = tile_attributes(analysis->dimension, chunk, "tile");
    const Size *start = loop.start, *pushed = tile_taken(&loop);
    loop.count = state.count;
    Span span = builder->span;
    block_begin(builder);
    Phase phase = {layout, rewriter, ROLE_PUSH,
                   start,  pushed,   .state = block_arguments_like(builder, state)};
    EACH (i, whole->arguments) {
        Value *argument = whole->arguments.items[i];
        const StreamInfo *info = stream_info(analysis, argument);
        if (info->kind == STREAM_SEQUENCE)
            rewrite_set(
                rewriter, argument,
                build_input_chunk(builder, rewritten(rewriter, argument), info->axis, &loop));
    }
    phase_run(&phase);
    Values yields = values_part(phase.state, 0, state.count);
    EACH (i, whole->results) {
        const StreamInfo *info = stream_info(analysis, whole->results.items[i]);
        if (info->kind != STREAM_SEQUENCE) continue;
        PUSH(analysis->module->arena, yields, phase_result(&phase, whole->results.items[i]));
        axes_push(&loop.axes, info->axis);
    }
    builder->span = span;
    return build_loop(builder, OP_TILE, loop, state, block_end(builder, yields));
}

static Block *build_chunked(const StreamAnalysis *analysis, const Size *chunk, Span span) {
    const Block *whole = analysis->function->body;
    StateLayout layout = state_layout_find(analysis, ELEMENT_F32);
    Builder builder = {analysis->module, .span = span};
    Rewriter rewriter = {.builder = &builder};
    block_begin(&builder);
    Values arguments = block_arguments_like(&builder, whole->arguments);
    rewrite_set_all(&rewriter, whole->arguments, arguments);
    rewrite_fixed_values(&rewriter, analysis);
    Phase reset = {&layout, &rewriter, ROLE_RESET, .position = analysis->dimension};
    phase_run(&reset);
    rewrite_set_all(&rewriter, whole->arguments, arguments);
    builder.span = span;
    Values chunked = build_chunk_loop(&rewriter, &layout, reset.state, chunk);
    rewrite_summaries(&rewriter, &layout, chunked, analysis->dimension);
    Values results = rewritten_all(&rewriter, whole->results);
    int next = reset.state.count;
    EACH (i, results)
        if (stream_info(analysis, whole->results.items[i])->kind == STREAM_SEQUENCE)
            results.items[i] = chunked.items[next++];
    return block_end(&builder, results);
}

void chunk_time(Module *module, Function *function, const PassOptions *options) {
    const Op *loop = function->role == ROLE_WHOLE ? first_loop(function) : NULL;
    if (!loop) return;
    SizeList dimensions = {0};
    size_collect_variables(loop->attributes.length, &dimensions);
    StreamAnalysis analysis;
    Error refusal = {.arena = module->arena};
    if (!analyse_stream(&analysis, module, function, dimensions.items[0], &refusal) ||
        !needs_no_flush(&analysis) || analysis.cached.count)
        return;
    const Size *chunk = choose_chunk(&analysis, platform_lead(&options->platform));
    if (size_at_most(analysis.dimension, chunk)) return;
    module_remark(module, "chunk-time", function, function->span,
                  "runs %s positions at a time, so its workspace doesn't grow with %s",
                  size_string(chunk), size_string(analysis.dimension));
    function->body = build_chunked(&analysis, chunk, loop->span);
}
