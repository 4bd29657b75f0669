/* The register tile: a few rows by a few vectors of a long sum, each in a register of its own.
 *
 *     for k:  for each row r and vector v:  sum[r][v] += x[r, k] * W[k, v]
 *
 * Nothing here knows which operand is which. Each term is simply evaluated, and loads that several
 * terms have in common are shared. Every element is summed in the same order whatever the tile's
 * shape, so a row's result doesn't depend on its neighbours, the batch size or the threads.
 *
 * A long sum is a function of its own, which takes its length and a pointer for each row and
 * vector. Nothing else about the product is left in it, so a whole model needs only a few. */
#include "passes/analysis/work.h"
#include "passes/cpu/lower/terms.h"
#include "passes/lower/lowering.h"

/* The register tile that is being computed. */
typedef struct Products {
    Lowering *lowering;
    Emitter *emitter;
    const Schedule *schedule;
    const Tile *tile;
} Products;

/* A part of a tile whose shape is known here; offsets are from the tile's corner. */
typedef struct Patch {
    const Size *row_offset, *vector_offset;
    int rows, vectors;
    const Size *last_count; /* the lanes in use in its last vector, or NULL if all are */
    const Size *vector;     /* the index of its first vector in the domain */
} Patch;

const Size *tile_place(const Schedule *schedule, int product, const Size *row, const Size *vector) {
    int64_t tiles = schedule->sums_whole_row ? size_value(schedule_tiles(schedule)) : 1;
    const Size *runs_before = size_offset(size_scale(row, schedule->products.count), product);
    return size_scale(size_add(size_scale(runs_before, tiles * schedule->tile_vectors), vector),
                      schedule->lanes);
}

static Accumulator accumulator_at(const Products *products, const Patch *patch, int product,
                                  int row, int vector) {
    const Schedule *schedule = products->schedule;
    Sizes *sizes = products->emitter->sizes;
    const Size *column = size_add(size_scale(size_offset(patch->vector, vector), schedule->lanes),
                                  products->tile->lane);
    Index point = schedule_point_in_run(
        schedule, products->tile->run,
        size_offset(size_add(products->tile->row, patch->row_offset), row), column);
    return (Accumulator){
        index_at(&schedule->products.items[product].index, &schedule->kernel->point, &point),
        vector == patch->vectors - 1 ? patch->last_count : NULL,
        tile_place(schedule, product, size_constant(sizes, row), size_constant(sizes, vector)),
        row};
}

typedef VECTOR(int) Projections;

/* Takes the products that are summed together with product `first`, out of those not yet taken. */
static Projections take_projections(const Products *products, int first, bool *is_taken) {
    const Schedule *schedule = products->schedule;
    Projections projections = {0};
    for (int i = first;
         i < schedule->products.count && projections.count < schedule->tile_projections; i++) {
        if (schedule->products.items[i].op != schedule->products.items[first].op) continue;
        PUSH(products->emitter->builder.arena, projections, i);
        is_taken[i] = true;
    }
    return projections;
}

/* Orders the accumulators so that the operands along the patch's shorter side stay in registers,
 * while those along its longer side are loaded once each. */
static Accumulators list_accumulators(const Products *products, const Patch *patch,
                                      Projections projections) {
    Arena *arena = products->emitter->builder.arena;

    int width = projections.count * patch->vectors;
    Accumulators accumulators = {0};
    for (int i = 0; i < width * patch->rows; i++) {
        int row = width <= patch->rows ? i / width : i % patch->rows;
        int column = width <= patch->rows ? i % width : i / patch->rows;
        PUSH(arena, accumulators,
             accumulator_at(products, patch, projections.items[column / patch->vectors], row,
                            column % patch->vectors));
    }
    return accumulators;
}

static void add_earlier_blocks(Emitter *emitter, const Terms *terms, Accumulators sums,
                               LoopOps totals, LoopOp *corner) {
    LoopBuilder *builder = &emitter->builder;
    const Size *zero = size_constant(emitter->sizes, 0), *before = zero;
    EACH (i, terms->loops)
        before = size_add(before, terms->loops.items[i].value);
    loop_if(builder, emit_less(emitter, zero, before));
    EACH (i, sums) {
        LoopOp *total = loop_read(builder, totals.items[i]),
               *place = emit_size(emitter, sums.items[i].place);
        LoopOp *earlier = total->type.is_vector ? loop_load_vector(builder, corner, place, NULL)
                                                : loop_load(builder, corner, place);
        loop_assign(builder, totals.items[i], loop_binary(builder, LOOP_ADD, earlier, total));
    }
    loop_close(builder);
}

static bool share_a_support(const Emitter *emitter, const Op *op, Accumulators sums) {
    if (!can_count_support(emitter, op, &sums.items[0].index)) return false;
    const Index term = {1, {size_constant(emitter->sizes, 0)}};
    Index first = operand_index(op, 0, &sums.items[0].index, &term);
    EACH (i, sums) {
        Index weight = operand_index(op, 0, &sums.items[i].index, &term);
        if (!index_equal(&weight, &first)) return false;
    }
    return true;
}

/* Sums over `extents`, and stores the totals from `corner` on. */
static void emit_sums(Emitter *emitter, const Schedule *schedule, const Op *op, Accumulators sums,
                      const Shape *extents, LoopOp *corner) {
    LoopBuilder *builder = &emitter->builder;
    if (is_integer_product(op)) {
        emit_integer_sums(emitter, op, sums, extents, corner);
        return;
    }
    bool is_sparse = share_a_support(emitter, op, sums);
    Terms terms = begin_terms(emitter, extents, sum_rounds(op) && !is_sparse);
    LoopOps totals = {0};
    EACH (i, sums)
        PUSH(builder->arena, totals,
             loop_variable(builder, sum_identity(emitter, op, emitter->lanes.lane != NULL), "sum"));
    if (is_sparse) {
        SupportCounter term = count_support(emitter, op, &sums.items[0].index);
        add_terms(emitter, op, sums, totals, &(Index){1, {term.value}});
        count_support_end(emitter, term);
    } else {
        bool waits =
            op->kind == OP_REDUCE || (schedule->weights_exceed_cache && schedule->tile_rows == 1);
        add_all_terms(emitter, op, sums, totals, &terms, waits);
    }
    if (terms.loops.count) add_earlier_blocks(emitter, &terms, sums, totals, corner);
    EACH (i, sums)
        loop_store(builder, corner, emit_size(emitter, sums.items[i].place),
                   loop_read(builder, totals.items[i]), NULL);
    for (int i = terms.loops.count - 1; i >= 0; i--)
        count_end(emitter, terms.loops.items[i]);
}

static void call_sums(const Products *products, const Op *op, Accumulators sums, int rows,
                      Shape extents, LoopOp *corner) {
    Emitter *caller = products->emitter;
    Arena scratch = {0};
    Emitter callee = shared_function_begin(products->lowering, &scratch, caller->kernels,
                                           products->schedule->target, caller->kernel,
                                           &products->lowering->product_locals);
    /* An integer sum reads so many things that their pointers wouldn't fit the registers. */
    callee.imports_constants = !is_integer_product(op);
    callee.lanes.lane = caller->lanes.lane;
    callee.lookahead = caller->lookahead;
    const Size *start = sums.items[0].place;
    EACH (i, sums)
        sums.items[i].place = size_subtract(sums.items[i].place, start);
    LoopOps arguments = LOOP_OPS(loop_advance(&caller->builder, corner, emit_size(caller, start)));
    LoopOp *totals = loop_argument(&callee.builder, corner->type, "sums");
    for (int axis = 0; axis < extents.rank; axis++) {
        PUSH(caller->builder.arena, arguments, emit_size(caller, extents.extents[axis]));
        LoopOp *length = loop_argument(&callee.builder, loop_type(MACHINE_I64), "length");
        extents.extents[axis] =
            name_value(&callee, length, (Range){0, extents.extents[axis]->range.most});
    }
    emit_sums(&callee, products->schedule, op, sums, &extents, totals);
    const char *stem = string_format(&scratch, "tile %dx%d", rows, sums.count / rows);
    LoweredKernel function = shared_function_end(products->lowering, &callee, stem);
    call_with_imports(caller, function.function, arguments, function.imports);
}

/* Whether the value follows, by elementwise work, from a sum that comes after this one. */
static bool needs_later_sum(const Emitter *emitter, const Value *value, const Op *sum) {
    const Op *op = value->op;
    if (!op || value->id < op_result(sum)->id ||
        placement_of(emitter->kernels, emitter->kernel, value))
        return false;
    EACH (i, op->operands)
        if (needs_later_sum(emitter, op_operand(op, i), sum)) return true;
    return op->kind == OP_CONTRACT;
}

/* The addition that is the only reader of a sum, if the sum can start from its other operand. That
 * spares an addition, and the tile doesn't end by waiting for that operand. */
static const Op *addition_of(const Emitter *emitter, const Op *sum) {
    const Kernel *kernel = emitter->kernel;
    Users users = users_of(&emitter->kernels->uses, op_result(sum));
    const Op *add = users.count == 1 && users.items[0]
                        ? value_computed_by(op_result(users.items[0]), SCALAR_ADD)
                        : NULL;
    EACH (i, kernel->outputs)
        if (kernel->outputs.items[i].value == op_result(sum)) return NULL;
    EACH (i, kernel->ops)
        if (kernel->ops.items[i] == add)
            return needs_later_sum(emitter, op_operand(add, op_operand(add, 0) == op_result(sum)),
                                   sum)
                       ? NULL
                       : add;
    return NULL;
}

/* Leaves the totals with the emitter, rather than in the tile's array. */
static void keep_sums(Emitter *emitter, const Op *op, Accumulators sums) {
    LoopBuilder *builder = &emitter->builder;
    const Op *add = addition_of(emitter, op);
    Shape extents = summed_shape(op);
    LoopOps totals = {0};
    EACH (i, sums) {
        LoopOp *first =
            add ? emit_element(emitter, op_operand(add, op_operand(add, 0) == op_result(op)),
                               &sums.items[i].index)
                : sum_identity(emitter, op, true);
        PUSH(builder->arena, totals, loop_variable(builder, loop_splat(builder, first), "sum"));
    }
    Terms terms = begin_terms(emitter, &extents, false);
    add_all_terms(emitter, op, sums, totals, &terms, false);
    EACH (i, sums)
        remember(emitter, op_result(add ? add : op), &sums.items[i].index,
                 loop_read(builder, totals.items[i]));
}

void map_element_to_tile(Emitter *emitter, const Value *sum, const Index *index,
                         const Size *place) {
    ElementKey key = element_key(sum, index, NULL);
    map_set(emitter->builder.arena, &emitter->tiled, key.words, key.size, place);
}

/* The registers hold one product at a time, so it has to be the last, or to start the next. */
static bool stays_in_registers(const Products *products, int product) {
    const Schedule *schedule = products->schedule;
    if (is_called_sum(schedule->products.items[product].op,
                      schedule->tile_rows * schedule->tile_vectors))
        return false;
    return product == schedule->products.count - 1 ||
           (products->emitter->kernel->outputs.count == 1 &&
            stays_in_registers(products, product + 1) &&
            addition_of(products->emitter, schedule->products.items[product + 1].op));
}

static void emit_unrolled_patch(const Products *products, const Patch *patch) {
    Emitter *emitter = products->emitter;
    const Schedule *schedule = products->schedule;
    EACH (i, schedule->products) {
        const Op *op = schedule->products.items[i].op;
        Projections alone = {&i, 1, 0};
        Accumulators sums = list_accumulators(products, patch, alone);
        Shape extents = summed_shape(op);
        if (stays_in_registers(products, i)) {
            keep_sums(emitter, op, sums);
            continue;
        }
        call_sums(products, op, list_accumulators(products, patch, alone), patch->rows, extents,
                  emitter->tile);
        EACH (j, sums)
            map_element_to_tile(emitter, op_result(op), &sums.items[j].index,
                                size_add(sums.items[j].place, products->tile->lane));
    }
}

static void emit_patch(const Products *products, const Patch *patch) {
    Emitter *emitter = products->emitter;
    const Schedule *schedule = products->schedule;
    if (schedule->is_unrolled) {
        emit_unrolled_patch(products, patch);
        return;
    }
    const Size *place = tile_place(schedule, 0, patch->row_offset,
                                   schedule->sums_whole_row ? patch->vector : patch->vector_offset);
    LoopOp *corner = loop_advance(&emitter->builder, emitter->tile, emit_size(emitter, place));
    bool *is_taken = NEW_ARRAY(emitter->builder.arena, bool, schedule->products.count);
    EACH (i, schedule->products) {
        const Op *op = schedule->products.items[i].op;
        if (is_taken[i]) continue;
        Shape extents = summed_shape(op);
        Accumulators sums =
            list_accumulators(products, patch, take_projections(products, i, is_taken));
        bool is_usual = patch->rows == schedule->tile_rows;
        if (!is_usual || is_called_sum(op, sums.count))
            call_sums(products, op, sums, patch->rows, extents, corner);
        else
            emit_sums(emitter, schedule, op, sums, &extents, corner);
    }
}

/* Sums a tile of full height at once. So is a shorter one if its height is known, and otherwise it
 * is summed two rows at a time, and then its odd row. */
static void emit_rows(const Products *products, Patch patch) {
    Emitter *emitter = products->emitter;
    const Schedule *schedule = products->schedule;
    const Tile *tile = products->tile;
    LoopBuilder *builder = &emitter->builder;
    Sizes *sizes = emitter->sizes;
    const Size *zero = size_constant(sizes, 0), *two = size_constant(sizes, 2);
    const Size *height = size_constant(sizes, schedule->tile_rows);
    bool may_be_short = !size_is_constant(tile->rows);
    if (may_be_short) loop_if(builder, emit_less(emitter, size_offset(height, -1), tile->rows));
    patch.row_offset = zero;
    patch.rows = may_be_short ? schedule->tile_rows : (int)size_value(tile->rows);
    emit_patch(products, &patch);
    if (!may_be_short) return;
    loop_else(builder);
    if (schedule->last_rows > 0) {
        patch.rows = schedule->last_rows;
        emit_patch(products, &patch);
        loop_close(builder);
        return;
    }
    const Size *paired = size_scale(size_floordiv(tile->rows, two), 2);
    if (schedule->tile_rows > 2) {
        Counter pair = count_from(emitter, "pair", zero, paired, 2);
        patch.row_offset = pair.value;
        patch.rows = 2;
        emit_patch(products, &patch);
        count_end(emitter, pair);
    }
    loop_if(builder, emit_less(emitter, paired, tile->rows));
    patch.row_offset = paired;
    patch.rows = 1;
    emit_patch(products, &patch);
    loop_close(builder);
    loop_close(builder);
}

/* Sums the columns past the last whole tile: as one patch if their number is known, and otherwise a
 * vector at a time. */
static void emit_last_columns(const Products *products, const Size *vector) {
    Emitter *emitter = products->emitter;
    const Schedule *schedule = products->schedule;
    const Size *lanes = size_constant(emitter->sizes, schedule->lanes),
               *zero = size_constant(emitter->sizes, 0);
    const Size *columns = size_subtract(schedule->columns, size_multiply(vector, lanes));
    const Size *vectors = size_ceildiv(columns, lanes), *last_count = size_modulo(columns, lanes);
    if (size_is_constant(columns)) {
        emit_rows(products, (Patch){zero, zero, 0, (int)size_value(vectors),
                                    size_is(last_count, 0) ? NULL : last_count, vector});
        return;
    }
    Counter each = count_to(emitter, "vector", vectors);
    last_count = size_min(size_subtract(columns, size_multiply(each.value, lanes)), lanes);
    emit_rows(products, (Patch){zero, each.value, 0, 1, schedule->lanes > 1 ? last_count : NULL,
                                size_add(vector, each.value)});
    count_end(emitter, each);
}

void emit_products(Lowering *lowering, Emitter *emitter, const Schedule *schedule,
                   const Tile *tile) {
    const Products *products = &(Products){lowering, emitter, schedule, tile};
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
        emit_rows(products, (Patch){zero, zero, 0, schedule->tile_vectors, NULL, tile->vector});
    if (has_whole && has_rest) loop_else(builder);
    if (has_rest) emit_last_columns(products, in_whole_tiles);
    if (has_whole && has_rest) loop_close(builder);
}
