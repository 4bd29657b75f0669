/* A kernel's loop nest.
 *
 *     for each block of rows                      (these three only if there are products)
 *       for each tile of columns
 *         for each tile of rows: sum its products in registers
 *           for each row, in order
 *             for each vector: step the sweeps, then evaluate and store the outputs
 *
 * The two inner loops stay loops, and read the products back from a few cache lines of the stack,
 * so the elementwise work is written once however large the tile is. */
#include "passes/lower/lowering.h"

typedef struct Nest {
    Lowering *lowering;
    Emitter emitter;
    const Schedule *schedule;
    const Size *range[KERNEL_RANGE_COUNT];
    const Size *lane; /* the lanes' variable, or zero in scalar code */
    const Size *run;  /* the run that rows are counted in, if the schedule has runs */
} Nest;

/* Prefetches the elements that the kernel streams through at this point. It skips those that every
 * step of a recurrence uses, which are in the cache already. */
static void prefetch_streams(Emitter *emitter, const Index *point) {
    const Kernel *kernel = emitter->kernel;
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        bool is_carried = kernel->step && !size_mentions(reference->address, kernel->step);
        if (reference->is_streamed && !is_carried && !reference->buffer->area)
            emit_prefetch(emitter, reference->buffer,
                          size_at(reference->address, &kernel->point, point));
    }
}

/* Prefetches the inputs of a later step. A readout has so many terms that the processor doesn't
 * reach the next step's loads early enough by itself. */
static void prefetch_later_step(Nest *nest, const Size *step, const Size *vector) {
    /* The prefetch distance is a tuned break-even point. */
    enum { STEPS_AHEAD = 2 };
    const Schedule *schedule = nest->schedule;
    const Kernel *kernel = schedule->kernel;
    if (!nest->run || !kernel->sweeps.count || !kernel->sweeps.items[0].readout ||
        schedule->lanes <= 4)
        return;
    step = size_min(size_offset(step, STEPS_AHEAD), size_offset(schedule->run, -1));
    Index point =
        schedule_point_in_run(schedule, nest->run, step, size_scale(vector, schedule->lanes));
    prefetch_streams(&nest->emitter, &point);
}

/* Returns false unless this output and the next take turns in memory. */
static bool emit_interleaved_outputs(Emitter *emitter, const Output *outputs, const Index *point) {
    Write writes[2];
    if (outputs[0].storage.buffer != outputs[1].storage.buffer) return false;
    for (int i = 0; i < 2; i++) {
        if (outputs[i].sum || outputs[i].update) return false;
        writes[i] = (Write){&outputs[i].storage,
                            .index = index_at(&outputs[i].index, &emitter->kernel->point, point)};
    }
    if (!writes_interleave(emitter, writes)) return false;
    for (int i = 1; i >= 0; i--)
        writes[i].value = emit_element(emitter, outputs[i].value, &writes[i].index);
    emit_two_writes(emitter, writes);
    return true;
}

static void emit_vector(Nest *nest, const Tile *tile, const Size *row, const Size *vector) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Kernel *kernel = schedule->kernel;
    const Size *column = size_add(size_scale(vector, schedule->lanes), nest->lane);
    Index point = schedule_point_in_run(schedule, nest->run, row, column);
    EACH (i, schedule->products) {
        const Sum *sum = &schedule->products.items[i];
        Index index = index_at(&sum->index, &kernel->point, &point);
        const Size *place = tile_place(schedule, i, size_subtract(row, tile->row),
                                       size_subtract(vector, tile->vector));
        map_element_to_tile(emitter, op_result(sum->op), &index, size_add(place, nest->lane));
    }
    prefetch_later_step(nest, row, vector);
    step_sweeps(emitter, &point);
    for (int i = kernel->outputs.count - 1; i >= 0; i--) {
        const Output *output = &kernel->outputs.items[i];
        if (output->sum) continue;
        if (i && emit_interleaved_outputs(emitter, output - 1, &point)) {
            i--;
            continue;
        }
        emit_output(emitter, output, &point);
    }
}

static bool is_single_position(const Function *function) {
    return function->when && function->when == size_offset(function->along, -1);
}

/* Whether the next step waits for a kernel that has too few vectors to overlap them with each
 * other. */
static bool is_bound_by_latency(const Nest *nest) {
    const Kernel *kernel = nest->schedule->kernel;
    int formulas = 0;
    EACH (i, kernel->ops)
        formulas += kernel->ops.items[i]->kind == OP_ELEMENTWISE &&
                    scalar_info(kernel->ops.items[i]->attributes.scalar)->cost >=
                        scalar_info(SCALAR_EXP)->cost;
    return (kernel->step || is_single_position(nest->emitter.kernels->function)) && formulas > 1 &&
           nest->schedule->lanes > 1 && size_is(nest->schedule->rows, 1) &&
           schedule_vectors(nest->schedule)->range.most < FEWEST_STAGED_TRIPS;
}

static void emit_vector_in_order(Nest *nest, const Tile *tile, const Size *row,
                                 const Size *vector) {
    LoopBuilder *builder = &nest->emitter.builder;
    int first = builder->scope->block->count;
    builder->inlines_formulas = is_bound_by_latency(nest);
    emit_vector(nest, tile, row, vector);
    if (builder->inlines_formulas) interleave_chains(builder, first);
    builder->inlines_formulas = false;
}

/* Emits the vectors from `first` to `end` of one row. `end` may lie past the end of the row. */
static void emit_row(Nest *nest, const Tile *tile, const Size *row, const Size *first,
                     const Size *end) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Size *lanes = size_constant(emitter->sizes, schedule->lanes);
    const Size *whole = size_floordiv(schedule->columns, lanes),
               *left = size_modulo(schedule->columns, lanes);
    /* A sweep's values change at each step, so none may be hoisted to the start of the row. */
    emitter->row_scope = schedule->kernel->sweeps.count ? NULL : emitter->builder.scope;
    if (!size_is(whole, 0)) {
        Counter vector = count_from(emitter, "vector", first, size_min(end, whole), 1);
        emit_vector_in_order(nest, tile, row, vector.value);
        count_end(emitter, vector);
        if (!tile || schedule->sums_whole_row)
            cut_long_chain(&emitter->builder, vector, whole->range.most);
    }
    if (!size_is(left, 0)) {
        bool is_certain = size_is_constant(left) && size_at_most(size_offset(whole, 1), end);
        if (!is_certain)
            loop_if(&emitter->builder,
                    emit_less(emitter, whole, size_min(end, schedule_vectors(schedule))));
        emitter->lanes.count = emit_size(emitter, left);
        emit_vector_in_order(nest, tile, row, whole);
        emitter->lanes.count = NULL;
        if (!is_certain) loop_close(&emitter->builder);
    }
    emitter->row_scope = NULL;
}

static void emit_whole_row(Nest *nest, const Size *row) {
    int width = nest->schedule->tile_vectors;
    emit_row(nest, NULL, row, size_scale(nest->range[KERNEL_FIRST_TILE], width),
             size_scale(nest->range[KERNEL_END_TILE], width));
}

static void emit_plain_nest(Nest *nest) {
    Counter row = count_from(&nest->emitter, "row", nest->range[KERNEL_FIRST_ROW],
                             nest->range[KERNEL_END_ROW], 1);
    emit_whole_row(nest, row.value);
    count_end(&nest->emitter, row);
}

static void emit_nest_of_runs(Nest *nest) {
    Emitter *emitter = &nest->emitter;
    const Size *length = nest->schedule->run;
    Counter run = count_from(emitter, "run", size_floordiv(nest->range[KERNEL_FIRST_ROW], length),
                             size_floordiv(nest->range[KERNEL_END_ROW], length), 1);
    Counter step = count_to(emitter, "step", length);
    nest->run = run.value;
    emit_whole_row(nest, step.value);
    count_end(emitter, step);
    count_end(emitter, run);
}

/* Prefetches what the tile's elementwise work touches: a few cache lines in each of several rows,
 * which is a pattern that processors don't foresee. */
static void emit_prefetches(Nest *nest, const Tile *tile) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Size *end =
        size_min(size_offset(tile->vector, schedule->tile_vectors), schedule_vectors(schedule));
    Counter row = count_from(emitter, "row", tile->row, size_add(tile->row, tile->rows), 1);
    Counter vector = count_from(emitter, "vector", tile->vector, end,
                                line_floats(schedule->target) / schedule->lanes);
    Index point = schedule_point_in_run(schedule, tile->run, row.value,
                                        size_scale(vector.value, schedule->lanes));
    prefetch_streams(emitter, &point);
    count_end(emitter, vector);
    count_end(emitter, row);
}

static Lookahead share_of_next_columns(Nest *nest, const Size *rows_done, const Size *rows) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Size *height = size_constant(emitter->sizes, schedule->tile_rows),
               *all = size_constant(emitter->sizes, LOOKAHEAD_PARTS);
    const Size *count = size_min(size_ceildiv(all, size_ceildiv(rows, height)), all);
    count = name_value(emitter, emit_size(emitter, count), (Range){1, LOOKAHEAD_PARTS});
    const Size *first =
        size_min(size_multiply(size_floordiv(rows_done, height), count), size_subtract(all, count));
    return (Lookahead){
        name_value(emitter, emit_size(emitter, first), (Range){0, LOOKAHEAD_PARTS - 1}), count,
        .columns = schedule->tile_vectors * schedule->lanes};
}

/* Every other step of a recurrence goes through the tiles backwards. It then starts with the
 * weights that were read last, which are still in a cache that is too small for them all. */
static const Size *tile_in_turn(Nest *nest, Counter counter) {
    Emitter *emitter = &nest->emitter;
    const Size *step = emitter->kernel->step;
    if (!step || !counter.loop || nest->schedule->looks_ahead) return counter.value;
    const Size *last =
        size_offset(size_add(nest->range[KERNEL_FIRST_TILE], nest->range[KERNEL_END_TILE]), -1);
    LoopOp *is_odd = emit_less(emitter, size_constant(emitter->sizes, 0),
                               size_modulo(step, size_constant(emitter->sizes, 2)));
    LoopOp *mirrored = emit_size(emitter, size_subtract(last, counter.value));
    return name_value(emitter,
                      loop_select(&emitter->builder, is_odd, mirrored, counter.loop->counter),
                      counter.value->range);
}

static void emit_summed_rows(Nest *nest, const Size *first_row, const Size *end_row) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Size *first = nest->range[KERNEL_FIRST_TILE], *end = nest->range[KERNEL_END_TILE];
    int width = schedule->tile_vectors;
    Counter row = count_from(emitter, "row", first_row, end_row, 1);
    Counter columns = count_from(emitter, "tile", first, end, 1);
    Tile tile = {row.value, size_constant(emitter->sizes, 1),
                 size_scale(tile_in_turn(nest, columns), width), nest->lane, nest->run};
    emit_products(nest->lowering, emitter, schedule, &tile);
    count_end(emitter, columns);
    tile.vector = size_constant(emitter->sizes, 0);
    emit_row(nest, &tile, row.value, size_scale(first, width), size_scale(end, width));
    count_end(emitter, row);
}

/* Each register tile takes an equal part of the kernel's fetches, which have a fixed size. */
static void emit_share_of_fetches(Nest *nest, const Size *columns, const Size *top) {
    const Schedule *schedule = nest->schedule;
    if (!schedule->kernel->fetches.count) return;
    const Size *height = size_constant(top->owner, schedule->tile_rows);
    int64_t down = size_value(size_ceildiv(schedule_height(schedule), height)),
            across = size_value(schedule_tiles(schedule)),
            runs = size_value(schedule->rows) / size_value(schedule_height(schedule));
    const Size *row = size_floordiv(top, height);
    const Size *part = schedule->block_rows == schedule->tile_rows
                           ? size_add(size_scale(row, across), columns)
                           : size_add(size_scale(columns, down), row);
    if (nest->run) part = size_add(size_scale(nest->run, across * down), part);
    emit_fetches(&nest->emitter, part, runs * across * down);
}

static void emit_tile(Nest *nest, const Tile *tile) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    emit_products(nest->lowering, emitter, schedule, tile);
    Counter row = count_from(emitter, "row", tile->row, size_add(tile->row, tile->rows), 1);
    emit_row(nest, tile, row.value, tile->vector,
             size_offset(tile->vector, schedule->tile_vectors));
    count_end(emitter, row);
    cut_long_chain(&emitter->builder, row, (int64_t)schedule->tile_rows * schedule->tile_vectors);
}

static void emit_unrolled_tile(Nest *nest, Tile tile, int rows) {
    const Schedule *schedule = nest->schedule;
    tile.rows = size_constant(nest->emitter.sizes, rows);
    emit_products(nest->lowering, &nest->emitter, schedule, &tile);
    for (int row = 0; row < rows; row++)
        for (int vector = 0; vector < schedule->tile_vectors; vector++)
            emit_vector(nest, &tile, size_offset(tile.row, row), size_offset(tile.vector, vector));
}

static void emit_any_tile(Nest *nest, Tile tile) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    if (!schedule->is_unrolled) {
        emit_tile(nest, &tile);
        return;
    }
    const Size *shorter = size_constant(emitter->sizes, schedule->tile_rows - 1);
    if (schedule->last_rows) loop_if(&emitter->builder, emit_less(emitter, shorter, tile.rows));
    emit_unrolled_tile(nest, tile, schedule->tile_rows);
    if (!schedule->last_rows) return;
    loop_else(&emitter->builder);
    emit_unrolled_tile(nest, tile, schedule->last_rows);
    loop_close(&emitter->builder);
}

static void emit_tiles(Nest *nest, const Size *first_row, const Size *end_row) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    if (schedule->sums_whole_row) {
        emit_summed_rows(nest, first_row, end_row);
        return;
    }
    const Size *height = size_constant(emitter->sizes, schedule->tile_rows);
    Counter block = count_from(emitter, "block", first_row, end_row, schedule->block_rows);
    const Size *block_end = size_min(size_offset(block.value, schedule->block_rows), end_row);
    Counter columns = count_from(emitter, "tile", nest->range[KERNEL_FIRST_TILE],
                                 nest->range[KERNEL_END_TILE], 1);
    const Size *vector = size_scale(tile_in_turn(nest, columns), schedule->tile_vectors);
    Counter top = count_from(emitter, "top", block.value, block_end, schedule->tile_rows);
    Tile tile = {top.value,
                 schedule->last_rows ? size_min(size_subtract(block_end, top.value), height)
                                     : height,
                 vector, nest->lane, nest->run};
    if (top.loop) loop_named(top.loop->operands.items[1], "block_end");
    if (top.loop) loop_named(emit_size(emitter, tile.rows), "rows");
    if (schedule->prefetches) emit_prefetches(nest, &tile);
    if (schedule->looks_ahead)
        emitter->lookahead = share_of_next_columns(nest, size_subtract(top.value, block.value),
                                                   size_subtract(block_end, block.value));
    emit_share_of_fetches(nest, columns.value, top.value);
    emit_any_tile(nest, tile);
    count_end(emitter, top);
    count_end(emitter, columns);
    count_end(emitter, block);
}

static const Size *name_row(Nest *nest, const Size *row) {
    return name_value(&nest->emitter, emit_size(&nest->emitter, row),
                      (Range){0, nest->schedule->run->range.most});
}

/* A task may begin and end inside a run. */
static void emit_tiled_nest(Nest *nest) {
    Emitter *emitter = &nest->emitter;
    const Schedule *schedule = nest->schedule;
    const Size *zero = size_constant(emitter->sizes, 0),
               *height = size_constant(emitter->sizes, schedule->tile_rows);
    const Size *first = nest->range[KERNEL_FIRST_ROW], *end = nest->range[KERNEL_END_ROW],
               *length = schedule->run;
    int64_t sums = size_value(tile_place(schedule, 0, height, zero));
    emitter->tile = loop_local_array(&emitter->builder, machine_of(tile_element(schedule->kernel)),
                                     sums, "sums");
    if (!length) {
        emit_tiles(nest, first, end);
        return;
    }
    Counter run =
        count_from(emitter, "run", size_floordiv(first, length), size_ceildiv(end, length), 1);
    const Size *before = size_multiply(run.value, length);
    bool is_whole = size_is(length, 1) || schedule->has_whole_runs ||
                    (size_is(first, 0) && end == schedule->rows);
    nest->run = run.value;
    if (is_whole)
        emit_tiles(nest, zero, length);
    else
        emit_tiles(nest, name_row(nest, size_max(size_subtract(first, before), zero)),
                   name_row(nest, size_min(size_subtract(end, before), length)));
    count_end(emitter, run);
}

static void emit_nest(Nest *nest) {
    const Kernel *kernel = nest->schedule->kernel;
    if (kernel->library_product)
        emit_library_product(&nest->emitter, nest->range[KERNEL_FIRST_ROW],
                             nest->range[KERNEL_END_ROW]);
    else if (nest->schedule->products.count)
        emit_tiled_nest(nest);
    else if (nest->schedule->transposes)
        emit_transposition(&nest->emitter, nest->schedule, nest->range);
    else if (nest->schedule->run)
        emit_nest_of_runs(nest);
    else
        emit_plain_nest(nest);
}

/* Declares the arguments for the range of rows or of tiles. An extent of 1 can't be divided, so its
 * range is constant, which spares a loop. */
static void declare_range(Nest *nest, int first, const Size *extent, const char *const names[2],
                          bool takes_range) {
    Emitter *emitter = &nest->emitter;
    nest->range[first] = size_constant(emitter->sizes, 0);
    nest->range[first + 1] = extent;
    for (int end = 0; end < 2 && takes_range; end++) {
        LoopOp *argument = loop_argument(&emitter->builder, loop_type(MACHINE_I64), names[end]);
        if (!size_is(extent, 1))
            nest->range[first + end] =
                name_value(emitter, argument, (Range){0, extent->range.most});
    }
}

/* A small model's push of one position would spend much of its time on calls. */
static bool is_inlined(const KernelFunction *kernels, const LoopFunction *kernel) {
    /* This limits code size. */
    enum { MOST_INLINED_OPS = 1000 };
    return is_single_position(kernels->function) && kernel->op_count <= MOST_INLINED_OPS;
}

LoweredKernel lower_kernel(Lowering *lowering, const KernelFunction *kernels,
                           const Schedule *schedule, bool takes_range) {
    Arena scratch = {0};
    Nest nest = {lowering,
                 shared_function_begin(lowering, &scratch, kernels, schedule->target,
                                       schedule->kernel, &lowering->kernel_locals),
                 schedule, .lane = size_constant(&lowering->module->sizes, 0)};
    /* When weights are packed, the caller adds every offset, so that one kernel stacks any number
     * of weights of one shape. */
    nest.emitter.imports_constants = kernels->function->role == ROLE_PREPARE;
    nest.emitter.has_all_rows = !takes_range;
    if (schedule->lanes > 1)
        nest.emitter.lanes.lane = nest.lane =
            local_variable(&nest.emitter, (Range){0, schedule->lanes - 1});
    declare_range(&nest, KERNEL_FIRST_ROW, schedule->rows, (const char *[]){"first_row", "end_row"},
                  takes_range);
    declare_range(&nest, KERNEL_FIRST_TILE, schedule_tiles(schedule),
                  (const char *[]){"first_tile", "end_tile"}, takes_range);
    emit_nest(&nest);
    if (!schedule->kernel->ops.count) mark_copy_sources(nest.emitter.builder.function);
    if (is_inlined(kernels, nest.emitter.builder.function) && !takes_range &&
        !schedule->kernel->has_doubles)
        nest.emitter.builder.function->linkage = LINKAGE_INLINE;
    if (takes_range) order_imports(&nest.emitter);
    quote_source_lines(&scratch, nest.emitter.builder.function, schedule->kernel);
    const char *subject = kernel_subject(&scratch, schedule->kernel);
    bool is_one_row = schedule->products.count && size_is(schedule->rows, 1);
    return shared_function_end(lowering, &nest.emitter,
                               string_format(&scratch, "%s %s%s", kernel_kind(schedule->kernel),
                                             subject ? subject : "", is_one_row ? " row" : ""));
}
