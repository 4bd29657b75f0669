#include "passes/cpu/lower/schedule.h"

#include "passes/analysis/axes.h"
#include "passes/math/dots.h"
#include "support/integer.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* A taller register tile would run out of registers for the addresses of its rows. */
enum { MOST_TILE_ROWS = 8 };
/* These are tuned break-even points: the most rows in a block, and the fewest if the weights exceed
 * the L2 cache. */
enum { MOST_BLOCK_ROWS = 192, UNCACHED_BLOCK_ROWS = 132 };
/* This is a tuned break-even point: a sum of fewer terms ends before its prefetches arrive. */
enum { SHORTEST_HIDING_SUM = 64 };

static Shape shape_of_axes(const Kernel *kernel, const Axes *axes) {
    Shape shape = {.rank = axes->count};
    EACH (i, *axes)
        shape.extents[i] = kernel->domain.extents[axes->items[i]];
    return shape;
}

static void spread(const Schedule *schedule, const Axes *axes, const Size *position, Index *point) {
    Shape shape = shape_of_axes(schedule->kernel, axes);
    Index positions = index_unflatten(position, &shape);
    EACH (i, *axes)
        point->at[axes->items[i]] = positions.at[i];
}

static Index point_at(const Schedule *schedule, const Axes *row_axes, const Size *row,
                      const Size *column) {
    Index point = {.rank = schedule->kernel->domain.rank};
    for (int axis = 0; axis < point.rank; axis++)
        point.at[axis] = size_constant(row->owner, 0);
    spread(schedule, &schedule->column_axes, column, &point);
    spread(schedule, row_axes, row, &point);
    return point;
}

static Index at_step(const Kernel *kernel, Index point, const Size *step) {
    const Size *last = size_offset(kernel->domain.extents[kernel->time_axis], -1);
    point.at[kernel->time_axis] = kernel->runs_backwards ? size_subtract(last, step) : step;
    return point;
}

Index schedule_point(const Schedule *schedule, const Size *row, const Size *column) {
    const Kernel *kernel = schedule->kernel;
    Index point = point_at(schedule, &schedule->row_axes, row, column);
    bool has_time = axes_find(&schedule->row_axes, kernel->time_axis) >= 0;
    return has_time ? at_step(kernel, point, point.at[kernel->time_axis]) : point;
}

Index schedule_point_in_run(const Schedule *schedule, const Size *run, const Size *step,
                            const Size *column) {
    if (!run) return schedule_point(schedule, step, column);
    Axes outer = schedule->row_axes, inner = {0};
    for (int i = outer.count = schedule->outer_axes; i < schedule->row_axes.count; i++)
        axes_push(&inner, schedule->row_axes.items[i]);
    Index point = point_at(schedule, &outer, run, column);
    spread(schedule, &inner, step, &point);
    return schedule->kernel->sweeps.count ? at_step(schedule->kernel, point, step) : point;
}

const Size *schedule_height(const Schedule *schedule) {
    return schedule->run ? schedule->run : schedule->rows;
}

const Size *schedule_vectors(const Schedule *schedule) {
    return size_ceildiv(schedule->columns,
                        size_constant(schedule->columns->owner, schedule->lanes));
}

const Size *schedule_tiles(const Schedule *schedule) {
    return size_ceildiv(schedule_vectors(schedule),
                        size_constant(schedule->columns->owner, schedule->tile_vectors));
}

static Schedule with_columns(Schedule schedule, Axes columns, int lanes, Sizes *sizes) {
    const Kernel *kernel = schedule.kernel;
    schedule.column_axes = columns;
    schedule.lanes = lanes;
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        if (axis != kernel->time_axis && axes_find(&columns, axis) < 0)
            axes_push(&schedule.row_axes, axis);
    if (kernel->time_axis != NO_AXIS) axes_push(&schedule.row_axes, kernel->time_axis);
    Shape row_shape = shape_of_axes(kernel, &schedule.row_axes),
          column_shape = shape_of_axes(kernel, &columns);
    schedule.rows = shape_count(sizes, &row_shape);
    schedule.columns = shape_count(sizes, &column_shape);
    return schedule;
}

static double reference_cost(const Reference *reference, const Size *address, const Size *lane,
                             const Target *target) {
    const Size *stride = size_slope(address, lane);
    Element element = reference->buffer->element;
    bool has_vectors = element != ELEMENT_I64 && element != ELEMENT_BOOL;
    bool is_direct = stride && (size_is(stride, 0) || (size_is(stride, 1) && has_vectors));
    bool is_shuffled = stride && element_bytes(element) == LANE_BYTES &&
                       (size_is(stride, -1) || size_is(stride, 2));
    return reference->frequency *
           (is_direct ? 1 : cost_of_moving(target, is_shuffled ? 1 : target->lanes));
}

/* Estimates the instructions for each point, with the lanes along the columns. */
static double vector_cost(const Schedule *schedule, Sizes *sizes) {
    const Kernel *kernel = schedule->kernel;
    const Rates *rates = schedule->target->rates;
    const Size *lane = size_probe(sizes, 0, (Range){0, schedule->lanes - 1});
    const Size *vector = size_probe(sizes, 1, (Range){0, DIMENSION_LIMIT});
    Index point = kernel->point;
    spread(schedule, &schedule->column_axes, size_add(size_scale(vector, schedule->lanes), lane),
           &point);
    double cost = size_typical(kernel->cost);
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        if (reference->summed && kernel->has_row_sums) continue;
        const Size *address = size_at(reference->address, &kernel->point, &point);
        cost += reference_cost(reference, address, lane, schedule->target);
        /* If the columns span several axes that aren't contiguous, each vector costs a division. */
        if (schedule->column_axes.count > 1 && !size_slope(address, vector))
            cost += rates->index_division;
    }
    EACH (i, kernel->positions)
        if (!size_slope(size_at(kernel->positions.items[i], &kernel->point, &point), lane))
            cost += (rates->lane_move + rates->index_division) * schedule->lanes;
    double columns = fmax(size_typical(schedule->columns), 1);
    /* Each row also costs its addresses and its loop. */
    return (cost * ceil(columns / schedule->lanes) + kernel->references.count) / columns;
}

/* Estimates the instructions for each point if points are evaluated one by one, with the lanes
 * along their sums. */
static double scalar_cost(const Kernel *kernel, const Target *target) {
    double cost = fmax(size_typical(kernel->cost) - kernel->summed_cost, 0) +
                  kernel->summed_cost / target->lanes +
                  cost_of_lane_sums(target, kernel->sums.count);
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        bool is_summed =
            reference->summed && size_is_variable(reference->summed) && kernel->sums.count;
        cost += is_summed
                    ? reference_cost(reference, reference->address, reference->summed, target) /
                          target->lanes
                    : reference->frequency;
    }
    return cost;
}

static bool has_vector_outputs(const Kernel *kernel) {
    EACH (i, kernel->outputs)
        if (kernel->outputs.items[i].value->type.element == ELEMENT_I64) return false;
    EACH (i, kernel->sweeps) {
        const Block *body = kernel->sweeps.items[i].loop->regions[0];
        EACH (j, body->arguments)
            if (body->arguments.items[j]->type.element == ELEMENT_I64) return false;
        EACH (j, body->results)
            if (body->results.items[j]->type.element == ELEMENT_I64) return false;
    }
    return true;
}

static bool may_be_columns(const Kernel *kernel, const Axes *axes) {
    if (kernel->inner_axis != NO_AXIS)
        return axes->count == 1 && axes->items[0] == kernel->inner_axis;
    return axes_find(axes, kernel->time_axis) < 0 && (axes->count == 1 || !kernel->sums.count);
}

static Schedule choose_columns(const Kernel *kernel, const Target *target, Sizes *sizes) {
    const Schedule blank = {kernel, .target = target};
    int rank = kernel->domain.rank,
        last = kernel->inner_axis != NO_AXIS ? kernel->inner_axis : rank - 1;
    Schedule best =
        with_columns(blank, axes_range(last, last >= 0 && last != kernel->time_axis), 1, sizes);
    if (target->lanes == 1 || !has_vector_outputs(kernel)) return best;
    EACH (i, kernel->sums)
        if (sums_across(target, kernel->sums.items[i].op) && kernel->inner_axis != NO_AXIS)
            return with_columns(blank, axes_range(last, 1), target->lanes, sizes);
    double best_cost = scalar_cost(kernel, target);
    for (int first = rank - 1; first >= 0; first--) {
        /* The candidates are this axis alone, and this axis merged with all that follow it. */
        const Axes choices[] = {axes_range(first, 1), axes_range(first, rank - first)};
        for (int i = 0; i < 1 + (first < rank - 1); i++) {
            if (!may_be_columns(kernel, &choices[i])) continue;
            Schedule candidate = with_columns(blank, choices[i], target->lanes, sizes);
            double cost = vector_cost(&candidate, sizes);
            if (cost >= best_cost) continue;
            best = candidate;
            best_cost = cost;
        }
    }
    return best;
}

/* Returns the bytes that the longest sum reads from one row or one column. */
static double summed_bytes(const Schedule *schedule) {
    double bytes = 0;
    EACH (i, schedule->products) {
        const Op *op = schedule->products.items[i].op, *nested = nested_product(op, NULL, NULL);
        Shape summed = summed_shape(op), words = nested ? summed_shape(nested) : (Shape){0};
        double length = typical_elements(&summed) * typical_elements(&words);
        bytes = fmax(bytes, length * element_bytes(tile_element(schedule->kernel)));
    }
    return bytes;
}

/* Returns the bytes of the products' weights, over all the columns. */
static double weight_bytes(const Schedule *schedule) {
    return summed_bytes(schedule) * size_typical(schedule->columns) * schedule->products.count;
}

/* Returns the most projections that any one product has. They share one pass over its input. */
static int most_projections(const Schedule *schedule) {
    int most = 0;
    EACH (i, schedule->products) {
        int projections = 0;
        EACH (j, schedule->products)
            projections += schedule->products.items[j].op == schedule->products.items[i].op;
        most = (int)larger(most, projections);
    }
    return most;
}

/* Estimates the efficiency of a tile width: vectors in whole tiles run at full speed, and the
 * remainder at half speed. */
static double fullness(const Schedule *schedule, int tile_vectors) {
    const Size *vectors = schedule_vectors(schedule);
    if (!size_is_constant(vectors) || !size_value(vectors)) return 1;
    return 1 - 0.5 * (double)(size_value(vectors) % tile_vectors) / (double)size_value(vectors);
}

/* The same for a tile's height. The rows that are left over make a shorter tile, which may have too
 * few sums to hide their latency. */
static double height_fullness(const Schedule *schedule, int rows, int width) {
    const Size *height = schedule_height(schedule);
    if (!size_is_constant(height) || size_value(height) % rows == 0) return 1;
    double all = (double)size_value(height) * width,
           rest = (double)(size_value(height) % rows) * width;
    return all / (all - rest + fmax(rest, schedule->target->rates->sums_in_flight));
}

/* Returns one of the products' packed contractions, or NULL. */
static const Op *packed_product(const Schedule *schedule) {
    EACH (i, schedule->products) {
        const Op *op = schedule->products.items[i].op;
        if (is_integer_product(op))
            return op->attributes.packing ? op : nested_product(op, NULL, NULL);
    }
    return NULL;
}

/* Whether a tile's sums run long enough to hide the latency of a prefetch. */
static bool hides_prefetches(const Schedule *schedule, int rows) {
    return summed_bytes(schedule) >= SHORTEST_HIDING_SUM * LANE_BYTES && schedule->lanes > 4 &&
           rows > 1;
}

/* Integer products use up their weights several times as fast as floats do. So they wait for any
 * that aren't near, even with a single row. */
static bool looks_ahead(const Schedule *schedule, int rows) {
    if (packed_product(schedule))
        return !schedule->kernel->rereads_cache && schedule->lanes > 4 &&
               !stays_near(schedule->target, weight_bytes(schedule) / 2);
    return hides_prefetches(schedule, rows) && !schedule->kernel->step &&
           outgrows_cache(schedule->target, 2 * weight_bytes(schedule));
}

/* A tile holds its sums, the operands along its shorter side, and one or two spares. The second
 * spare is for a separate multiplication, or for an operand that compilers load early around a
 * prefetch. */
static int64_t registers_of_floats(const Schedule *schedule, int rows, int width) {
    int spare = 1 + (!schedule->target->has_fused_multiply_add || looks_ahead(schedule, rows));
    return (int64_t)rows * width + smaller(rows, width) + spare;
}

/* A sum that starts out in 16 bits has a second register, unless one run is all of it. Nibbles wait
 * in theirs until both halves are used. */
static int64_t registers_of_words(const Target *target, const Op *product, int rows, int width) {
    Packing packing = product->attributes.packing;
    Shape words = summed_shape(product);
    int run = short_run(target, product), per_word = run ? 1 : registers_per_word(target, packing);
    int per_sum = run > 1 && typical_elements(&words) > run ? 2 : 1;
    int waiting = packing_has_nibbles(packing) ? width + (run ? 3 : 0) : 0;
    return (int64_t)per_sum * rows * width + per_word * (smaller(rows, width) + 1) + waiting + 1;
}

/* Returns a tile's multiply-adds for each load, or 0 if the registers can't hold it. */
static double tile_merit(const Schedule *schedule, int rows, int vectors, int projections) {
    const Target *target = schedule->target;
    const Op *packed = packed_product(schedule);
    int width = vectors * projections;
    /* Such sums take their turns, and share only their row's words. */
    if (packed && sums_across(target, packed))
        return rows == 1 ? width * fullness(schedule, vectors) : 0;
    if (packed ? registers_of_words(target, packed, rows, width) > target_integer_registers(target)
               : registers_of_floats(schedule, rows, width) > target->registers)
        return 0;
    /* If a tile covers part of a cache line, the next tile has to fetch that line again. */
    bool splits_lines = vectors * schedule->lanes % line_floats(target) &&
                        vectors < schedule_vectors(schedule)->range.most;
    /* If the L1 cache can't hold a tile's columns, each of their loads counts double. */
    bool is_near = stays_near(target, summed_bytes(schedule) * width * schedule->lanes);
    double busy = fmin((double)(rows * width) / target->rates->sums_in_flight, 1);
    /* Spare loads mostly hide behind the arithmetic, but idle arithmetic is lost in full. So it
     * weighs far more than the loads do. */
    double used = pow(height_fullness(schedule, rows, width), 4);
    return (double)(rows * width) / (rows + (is_near ? width : 2 * width)) * busy *
           fullness(schedule, vectors) * used * (splits_lines ? 0.9 : 1);
}

/* An odd height doesn't divide the usual lengths of a chunk or a piece. In a recurrence's step the
 * rows are the batch, which is often a power of two. */
static bool is_good_height(const Schedule *schedule, int rows) {
    return schedule->kernel->step ? !(rows & (rows - 1)) : rows <= 3 || rows % 2 == 0;
}

/* Returns the most vectors in a tile's row. One row of integers waits for its weights, and memory
 * serves a few panels faster than many. Its blocks are sums of their own, which hide the latency.
 */
static int widest_tile(const Schedule *schedule, int64_t rows) {
    const Op *packed = packed_product(schedule);
    if (rows > 1 || !packed || !looks_ahead(schedule, 1)) return INT_MAX;
    int panels = packing_has_nibbles(packed->attributes.packing) ? 1 : 2;
    return panels * line_floats(schedule->target) / schedule->lanes;
}

static void choose_tile(Schedule *schedule) {
    int64_t most_rows = smaller(schedule_height(schedule)->range.most, MOST_TILE_ROWS);
    /* A product that skips zeros skips different terms in each row, so rows can't share a tile. */
    EACH (i, schedule->products)
        if (schedule->products.items[i].op->attributes.skips_zeros) most_rows = 1;
    double best = 0;
    schedule->tile_rows = schedule->tile_vectors = schedule->tile_projections = 1;
    for (int projections = most_projections(schedule); projections; projections--) {
        if (most_projections(schedule) % projections) continue;
        int64_t most_vectors =
            smaller(schedule_vectors(schedule)->range.most,
                    ceil_divide(schedule->target->rates->sums_in_flight, projections));
        most_vectors = smaller(most_vectors, widest_tile(schedule, most_rows) / projections);
        for (int vectors = 1; vectors <= most_vectors; vectors++)
            for (int rows = 1; rows <= most_rows; rows++) {
                if (!is_good_height(schedule, rows) && rows < most_rows) continue;
                double merit = tile_merit(schedule, rows, vectors, projections);
                if (merit <= best) continue;
                best = merit;
                schedule->tile_rows = rows;
                schedule->tile_vectors = vectors;
                schedule->tile_projections = projections;
            }
    }
}

/* Sizes a block so that its input rows fit in a quarter of the L2 cache. If the weights exceed that
 * cache, the block may be taller, so that they are read less often. */
static void choose_block(Schedule *schedule) {
    double row_bytes = summed_bytes(schedule);
    schedule->weights_exceed_cache = outgrows_cache(schedule->target, weight_bytes(schedule));
    double rows = fmin(schedule->target->cache_bytes / 4.0 / fmax(row_bytes, 1), MOST_BLOCK_ROWS);
    if (schedule->weights_exceed_cache) rows = fmax(rows, UNCACHED_BLOCK_ROWS);
    schedule->prefetches = hides_prefetches(schedule, schedule->tile_rows);
    schedule->looks_ahead = looks_ahead(schedule, schedule->tile_rows);
    schedule->block_rows = (int)larger((int)rows / schedule->tile_rows, 1) * schedule->tile_rows;
}

/* Whether to finish all the sums of a single row before its elementwise work, since one tile has
 * too few vectors to hide the latency of the activations. If the weights exceed the L1 cache, that
 * wait overlaps with loading them, and nothing is gained. */
static bool sums_whole_row(const Schedule *schedule) {
    /* This limits the stack that a row's sums take. */
    enum { MOST_SUMS = 512 };
    const Size *tiles = schedule_tiles(schedule);
    return schedule->lanes > 1 && size_is(schedule_height(schedule), 1) &&
           size_is_constant(tiles) && size_value(tiles) > 1 &&
           weight_bytes(schedule) <= schedule->target->near_bytes &&
           size_value(tiles) * schedule->tile_vectors * schedule->lanes *
                   schedule->products.count <=
               MOST_SUMS;
}

int window_operand(const Op *contract) {
    return value_defined_by(op_operand(contract, 1), OP_WINDOW) != NULL;
}

int sliding_axis(const Op *sum) {
    Shape terms = summed_shape(sum);
    if (sum->kind != OP_CONTRACT || is_integer_product(sum) || !shape_is_static(&terms))
        return NO_AXIS;
    int side = window_operand(sum), column = value_rank(op_result(sum)) - 1;
    const Op *window = value_defined_by(op_operand(sum, side), OP_WINDOW);
    if (!window || window->attributes.step != window->attributes.dilation) return NO_AXIS;
    int position = iterator_of_axis(sum, side, window->attributes.axis);
    bool slides = position >= 0 && position < column &&
                  iterator_of_axis(sum, side, window->attributes.axis + 1) == column + terms.rank &&
                  operand_axis(sum, 0, column) >= 0 && operand_axis(sum, 1, column) >= 0;
    return slides ? position : NO_AXIS;
}

bool is_called_sum(const Op *sum, int accumulators) {
    /* Below both of these limits, a call would cost a noticeable share of the sum's time. */
    enum { SHORTEST_CALLED_SUM = 96, LEAST_CALLED_WORK = 1024 };
    Shape extents = summed_shape(sum);
    double length = (double)shape_count(extents.extents[0]->owner, &extents)->range.most;
    if (is_integer_product(sum)) return true;
    return sliding_axis(sum) == NO_AXIS &&
           (length >= SHORTEST_CALLED_SUM || length * accumulators >= LEAST_CALLED_WORK);
}

/* Whether some of a tile's sums are so short that a loop over them afterwards would be a large part
 * of its time. Unrolling that work is left to kernels of a fixed shape that have little of it. */
static bool is_unrolled(const Schedule *schedule) {
    /* This limits code size. */
    enum { MOST_UNROLLED_OPS = 8 };
    const Kernel *kernel = schedule->kernel;
    int work = 0, sums = 0;
    bool has_short_sum = false;
    EACH (i, kernel->ops) {
        const Op *op = kernel->ops.items[i];
        if (op->kind == OP_ELEMENTWISE) {
            work += scalar_info(op->attributes.scalar)->cost;
            continue;
        }
        if (op->kind != OP_CONTRACT || op->attributes.skips_zeros || !is_long_sum(op)) return false;
        sums++;
        has_short_sum |= !is_called_sum(op, schedule->tile_rows * schedule->tile_vectors);
    }
    return has_short_sum && work <= MOST_UNROLLED_OPS && sums == schedule->products.count &&
           most_projections(schedule) == 1 && shape_is_static(&kernel->domain) &&
           schedule->lanes > 1 &&
           size_value(schedule->columns) % ((int64_t)schedule->tile_vectors * schedule->lanes) == 0;
}

/* A short run stays whole if a tile's height doesn't divide it. Otherwise a task could begin inside
 * it, and would count its tiles from there. */
static void choose_last_rows(Schedule *schedule) {
    const Size *height = schedule_height(schedule);
    int rest = size_is_constant(height) ? (int)(size_value(height) % schedule->tile_rows) : -1;
    schedule->has_whole_runs = schedule->run && rest > 0 && size_value(height) <= MOST_BLOCK_ROWS;
    schedule->last_rows = rest && schedule->run && !schedule->has_whole_runs ? -1 : rest;
    if (schedule->tile_rows == 1) schedule->last_rows = 0;
}

static int by_position(const void *left_sum, const void *right_sum) {
    const Sum *left = left_sum, *right = right_sum;
    return op_result(left->op)->id - op_result(right->op)->id;
}

static void choose_tiling(Schedule *schedule) {
    choose_tile(schedule);
    choose_block(schedule);
    choose_last_rows(schedule);
    schedule->is_unrolled = schedule->last_rows >= 0 && is_unrolled(schedule);
    schedule->sums_whole_row = !schedule->is_unrolled && sums_whole_row(schedule);
    if (!schedule->is_unrolled) return;
    /* In the model's order, each sum can start from an earlier one. */
    qsort(schedule->products.items, (size_t)schedule->products.count, sizeof(Sum), by_position);
    /* If all the columns stay in the first cache, the result is written row by row. */
    if (stays_near(schedule->target, weight_bytes(schedule)))
        schedule->block_rows = schedule->tile_rows;
}

static double stride_along(const Kernel *kernel, const Reference *reference, int axis) {
    const Size *counter = kernel->point.at[axis];
    const Size *stride = size_is_variable(counter) ? size_slope(reference->address, counter) : NULL;
    return stride ? fabs(size_typical(stride)) : 0;
}

/* Whether every reference that moves along both axes has the larger stride along the second. */
static bool lie_reversed(const Kernel *kernel, int first, int second) {
    bool is_found = false;
    EACH (i, kernel->references) {
        double outer = stride_along(kernel, &kernel->references.items[i], first),
               inner = stride_along(kernel, &kernel->references.items[i], second);
        if (!outer || !inner) continue;
        if (outer >= inner) return false;
        is_found = true;
    }
    return is_found;
}

/* Orders the row axes as they lie in memory. Work hoisted from a loop has time as its first axis,
 * though its tensors mostly have the batch first. */
static void order_rows_as_stored(Schedule *schedule) {
    Axes *rows = &schedule->row_axes;
    if (schedule->kernel->time_axis != NO_AXIS) return;
    for (int i = 1; i < rows->count; i++)
        for (int j = i; j && lie_reversed(schedule->kernel, rows->items[j - 1], rows->items[j]);
             j--) {
            signed char outer = rows->items[j];
            rows->items[j] = rows->items[j - 1];
            rows->items[j - 1] = outer;
        }
}

static bool suits_a_tile(const Schedule *schedule, const Sum *sum) {
    const Kernel *kernel = schedule->kernel;
    if (kernel->has_row_sums || is_readout(kernel, sum->op) ||
        schedule->lanes != schedule->target->lanes || !schedule->column_axes.count)
        return false;
    const Size *column = kernel->point.at[schedule->column_axes.items[0]];
    Element element = sum->op->attributes.packing ? ELEMENT_F32 : op_result(sum->op)->type.element;
    return element == tile_element(kernel) && sum->op->kind != OP_THRESHOLD &&
           index_mentions(&sum->index, column);
}

/* Returns the length of a run of rows, or NULL. Threads can't share a run, so it must be short
 * unless it is a sweep through time. */
static const Size *choose_run(const Schedule *schedule) {
    /* This is a tuned break-even point. */
    enum { LONGEST_RUN = 512 };
    if (!schedule->row_axes.count) return NULL;
    const Size *last = schedule->kernel->domain.extents[LAST(schedule->row_axes)];
    bool is_short = size_is_constant(last) && size_value(last) > 1 &&
                    size_value(last) <= LONGEST_RUN && last != schedule->rows;
    return schedule->kernel->sweeps.count || is_short ? last : NULL;
}

/* Returns the row axes along which the vectorised operand changes, as attention's keys do from head
 * to head. */
static Axes batch_axes(const Schedule *schedule) {
    const Kernel *kernel = schedule->kernel;
    const Size *column = kernel->point.at[schedule->column_axes.items[0]];
    Axes fewest = schedule->row_axes;
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        if (!reference->summed || !size_mentions(reference->address, column) ||
            !size_mentions(reference->address, reference->summed))
            continue;
        Axes axes = {0};
        EACH (j, schedule->row_axes) {
            const Size *counter = kernel->point.at[schedule->row_axes.items[j]];
            if (size_is_variable(counter) && size_mentions(reference->address, counter))
                axes_push(&axes, schedule->row_axes.items[j]);
        }
        if (axes.count < fewest.count) fewest = axes;
    }
    return fewest;
}

/* Returns the row axes but the one that a sum slides along, or none if no sum does. Those that the
 * window lacks come last, so that its rows are read again soon. */
static Axes axes_around_sliding(const Schedule *schedule) {
    const Sum *sum = schedule->products.items;
    const Kernel *kernel = schedule->kernel;
    int axis = sliding_axis(sum->op);
    Axes around = {0}, unread = {0};
    for (int i = 0; axis != NO_AXIS && !kernel->sweeps.count && i < schedule->row_axes.count; i++) {
        const Size *counter = kernel->point.at[schedule->row_axes.items[i]];
        int own = 0;
        while (own < sum->index.rank && sum->index.at[own] != counter)
            own++;
        if (own == axis) continue;
        bool is_read =
            own == sum->index.rank || operand_axis(sum->op, window_operand(sum->op), own) >= 0;
        axes_push(is_read ? &around : &unread, schedule->row_axes.items[i]);
    }
    EACH (i, unread)
        axes_push(&around, unread.items[i]);
    return around.count < schedule->row_axes.count ? around : (Axes){0};
}

static void run_by_batch(Schedule *schedule) {
    Axes order = axes_around_sliding(schedule), inner = {0};
    if (!order.count) order = batch_axes(schedule);
    if (!order.count) return;
    /* A sweep's run is always its time. */
    if (schedule->kernel->sweeps.count) {
        if (axes_find(&order, schedule->kernel->time_axis) >= 0) return;
        order = schedule->row_axes;
        order.count--;
    }
    schedule->outer_axes = order.count;
    EACH (i, schedule->row_axes)
        if (axes_find(&order, schedule->row_axes.items[i]) < 0)
            axes_push(&inner, schedule->row_axes.items[i]);
    EACH (i, inner)
        axes_push(&order, inner.items[i]);
    Shape shape = shape_of_axes(schedule->kernel, &inner);
    schedule->row_axes = order;
    schedule->run = shape_count(schedule->rows->owner, &shape);
}

static Schedule schedule_library(const Kernel *kernel, const Target *target, Sizes *sizes) {
    Schedule schedule =
        with_columns((Schedule){kernel, .target = target}, axes_range(1, 1), target->lanes, sizes);
    schedule.tile_rows = LIBRARY_BLOCK_ROWS;
    schedule.tile_vectors = (int)size_value(schedule_vectors(&schedule));
    return schedule;
}

Schedule schedule_kernel(const Kernel *kernel, const Target *target, Sizes *sizes) {
    /* This limits the code size and the stack of a kernel's register tiles. */
    enum { MOST_PRODUCTS = 12 };
    if (kernel->has_doubles && target->for_doubles) target = target->for_doubles;
    if (kernel->library_product) return schedule_library(kernel, target, sizes);
    Schedule schedule;
    if (schedule_transposition(kernel, target, &schedule)) return schedule;
    schedule = choose_columns(kernel, target, sizes);
    order_rows_as_stored(&schedule);
    EACH (i, kernel->sums)
        if (suits_a_tile(&schedule, &kernel->sums.items[i]) &&
            schedule.products.count < MOST_PRODUCTS)
            PUSH(sizes->arena, schedule.products, kernel->sums.items[i]);
    schedule.tile_rows = 1;
    schedule.tile_vectors = line_floats(target) / schedule.lanes;
    if (schedule.products.count) {
        run_by_batch(&schedule);
        choose_tiling(&schedule);
    } else {
        schedule.has_whole_runs = true;
        schedule.run = choose_run(&schedule);
        schedule.outer_axes = schedule.run ? schedule.row_axes.count - 1 : 0;
    }
    return schedule;
}

Schedule schedule_single_row(const Schedule *general) {
    Schedule schedule = *general;
    Sizes *sizes = general->rows->owner;
    schedule.row_axes.count = schedule.outer_axes;
    Shape outer = shape_of_axes(schedule.kernel, &schedule.row_axes);
    schedule.rows = shape_count(sizes, &outer);
    if (schedule.run) schedule.run = size_constant(sizes, 1);
    if (schedule.products.count) choose_tiling(&schedule);
    return schedule;
}
