/* The register tile: a few rows by a few vectors of a long sum, each in a register of its own.
 *
 *     for k:  for each row r and vector v:  sum[r][v] += x[r, k] * W[k, v]
 *
 * Nothing here knows which operand is which. Each term is simply evaluated, and loads that several
 * terms have in common are shared. Every element is summed in the same order whatever the tile's
 * shape, so a row's result doesn't depend on its neighbours, the batch size or the threads. */
#include "passes/analysis/work.h"
#include "passes/loop/kernel.h"

/* One sum of the tile. */
typedef struct Accumulator {
    Index index;
    LoopOp *count; /* of its lanes, if not all */
    const Size *place;
    LoopOp *total;
} Accumulator;
typedef VECTOR(Accumulator) Accumulators;

/* A part of a tile whose shape is known here; offsets are from the tile's corner. */
typedef struct Patch {
    const Size *row_offset, *vector_offset;
    int rows, vectors;
    const Size *last_count; /* the lanes of its last vector, if not all */
    const Size *vector;     /* its first, in the domain */
} Patch;

const Size *tile_place(const Schedule *schedule, int product, const Size *row, const Size *vector) {
    const Size *rows_before = size_offset(row, (int64_t)product * schedule->tile_rows);
    return size_scale(size_add(size_scale(rows_before, schedule->tile_vectors), vector),
                      schedule->lanes);
}

static Accumulator accumulator_at(Emitter *emitter, const Schedule *schedule, const Tile *tile,
                                  const Patch *patch, int product, int row, int vector) {
    const Size *row_offset = size_offset(patch->row_offset, row);
    const Size *column =
        size_add(size_scale(size_offset(patch->vector, vector), schedule->lanes), tile->lane);
    Index point = schedule_point(schedule, size_add(tile->row, row_offset), column);
    const Sum *sum = &schedule->products.items[product];
    bool is_partial = patch->last_count && vector == patch->vectors - 1;
    return (Accumulator){
        index_at(&sum->index, &schedule->kernel->point, &point),
        is_partial ? emit_size(emitter, patch->last_count) : NULL,
        tile_place(schedule, product, row_offset, size_offset(patch->vector_offset, vector)),
        loop_variable(&emitter->builder, sum_identity(emitter, sum->op, schedule->lanes > 1),
                      "sum")};
}

/* The operands along the shorter side stay in registers while those along the longer pass through.
 */
static Accumulators list_accumulators(Emitter *emitter, const Schedule *schedule, const Tile *tile,
                                      const Patch *patch, const Op *op) {
    VECTOR(int) gates = {0};
    EACH (i, schedule->products)
        if (schedule->products.items[i].op == op) PUSH(emitter->sizes->arena, gates, i);
    int width = gates.count * patch->vectors;
    Accumulators accumulators = {0};
    for (int i = 0; i < width * patch->rows; i++) {
        int row = width <= patch->rows ? i / width : i % patch->rows;
        int column = width <= patch->rows ? i % width : i / patch->rows;
        PUSH(emitter->sizes->arena, accumulators,
             accumulator_at(emitter, schedule, tile, patch, gates.items[column / patch->vectors],
                            row, column % patch->vectors));
    }
    return accumulators;
}

static void emit_patch_of(Emitter *emitter, const Schedule *schedule, const Tile *tile,
                          const Patch *patch, const Op *op) {
    enum { SMALL_LOOP = 12 };
    LoopBuilder *builder = &emitter->builder;
    Accumulators accumulators = list_accumulators(emitter, schedule, tile, patch, op);
    Shape extents = summed_shape(op);
    Counter counters[MAX_RANK];
    Index summed = {.rank = extents.rank};
    for (int axis = 0; axis < extents.rank; axis++) {
        counters[axis] = count_to(emitter, "k", extents.extents[axis]);
        summed.at[axis] = counters[axis].value;
    }
    /* The loop's own instructions show beside a dozen multiply-adds. Only the usual tile repays the
     * code. */
    LoopOp *innermost = counters[extents.rank - 1].loop;
    if (innermost && accumulators.count <= SMALL_LOOP && patch->rows == schedule->tile_rows &&
        schedule->lanes >= 8)
        innermost->unroll = 2;
    EACH (i, accumulators) {
        const Accumulator *sum = &accumulators.items[i];
        emitter->lanes.count = sum->count;
        loop_assign(builder, sum->total,
                    sum_step(emitter, op, &sum->index, &summed, loop_read(builder, sum->total)));
    }
    emitter->lanes.count = NULL;
    for (int axis = extents.rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
    EACH (i, accumulators)
        loop_store(builder, emitter->tile, emit_size(emitter, accumulators.items[i].place),
                   loop_read(builder, accumulators.items[i].total), NULL);
}

static void emit_patch(Emitter *emitter, const Schedule *schedule, const Tile *tile,
                       const Patch *patch) {
    Map done = {0};
    EACH (i, schedule->products) {
        const Op *op = schedule->products.items[i].op;
        if (!set_has(&done, op)) emit_patch_of(emitter, schedule, tile, patch, op);
        set_add(emitter->sizes->arena, &done, op);
    }
}

/* A tile of full height at once; a shorter one two rows at a time, and then one. */
static void emit_rows(Emitter *emitter, const Schedule *schedule, const Tile *tile, Patch patch) {
    LoopBuilder *builder = &emitter->builder;
    Sizes *sizes = emitter->sizes;
    const Size *zero = size_constant(sizes, 0), *two = size_constant(sizes, 2);
    const Size *height = size_constant(sizes, schedule->tile_rows);
    bool may_be_short = tile->rows != height;
    if (may_be_short) loop_if(builder, emit_less(emitter, size_offset(height, -1), tile->rows));
    patch.row_offset = zero;
    patch.rows = schedule->tile_rows;
    emit_patch(emitter, schedule, tile, &patch);
    if (!may_be_short) return;
    loop_else(builder);
    const Size *paired = size_scale(size_floordiv(tile->rows, two), 2);
    if (schedule->tile_rows > 2) {
        Counter pair = count_from(emitter, "pair", zero, paired, 2);
        patch.row_offset = pair.value;
        patch.rows = 2;
        emit_patch(emitter, schedule, tile, &patch);
        count_end(emitter, pair);
    }
    loop_if(builder, emit_less(emitter, paired, tile->rows));
    patch.row_offset = paired;
    patch.rows = 1;
    emit_patch(emitter, schedule, tile, &patch);
    loop_close(builder);
    loop_close(builder);
}

/* The columns past the last whole tile: one patch if their number is known, else a vector at a
 * time. */
static void emit_last_columns(Emitter *emitter, const Schedule *schedule, const Tile *tile,
                              const Size *vector) {
    const Size *lanes = size_constant(emitter->sizes, schedule->lanes),
               *zero = size_constant(emitter->sizes, 0);
    const Size *columns = size_subtract(schedule->columns, size_multiply(vector, lanes));
    const Size *vectors = size_ceildiv(columns, lanes), *last_count = size_modulo(columns, lanes);
    if (size_is_constant(columns)) {
        emit_rows(emitter, schedule, tile,
                  (Patch){zero, zero, 0, (int)size_value(vectors),
                          size_is(last_count, 0) ? NULL : last_count, vector});
        return;
    }
    Counter each = count_to(emitter, "vector", vectors);
    last_count = size_min(size_subtract(columns, size_multiply(each.value, lanes)), lanes);
    emit_rows(emitter, schedule, tile,
              (Patch){zero, each.value, 0, 1, schedule->lanes > 1 ? last_count : NULL,
                      size_add(vector, each.value)});
    count_end(emitter, each);
}

void emit_products(Emitter *emitter, const Schedule *schedule, const Tile *tile) {
    LoopBuilder *builder = &emitter->builder;
    const Size *zero = size_constant(emitter->sizes, 0);
    const Size *width =
        size_constant(emitter->sizes, (int64_t)schedule->lanes * schedule->tile_vectors);
    const Size *in_whole_tiles =
        size_scale(size_floordiv(schedule->columns, width), schedule->tile_vectors);
    bool has_whole = !size_is(in_whole_tiles, 0),
         has_rest = !size_is(size_modulo(schedule->columns, width), 0);
    if (has_whole && has_rest) loop_if(builder, emit_less(emitter, tile->vector, in_whole_tiles));
    if (has_whole)
        emit_rows(emitter, schedule, tile,
                  (Patch){zero, zero, 0, schedule->tile_vectors, NULL, tile->vector});
    if (has_whole && has_rest) loop_else(builder);
    if (has_rest) emit_last_columns(emitter, schedule, tile, in_whole_tiles);
    if (has_whole && has_rest) loop_close(builder);
}
