/* Lets the products of a tile loop fetch what its next trip reads and writes.
 *
 *     tile t {                                  tile t {
 *       a = copy x[t : t + 16]        ->          a = copy x[t : t + 16]
 *       b = a @ S                                 b = a @ S, fetching x[t + 16 : t + 32]
 *     }                                         }
 *
 * The copy would otherwise wait for memory, and the product would leave memory idle. */
#include "passes/kernels/planner.h"
#include "support/integer.h"

#include <math.h>

typedef VECTOR(Fetch) Fetches;

/* Where the next trip starts. The last trip stands for its own successor. */
static const Size *next_start(const Step *loop) {
    const Attributes *tile = &loop->op->attributes;
    if (tile->reverse)
        return size_max(size_subtract(tile->start, tile->piece),
                        size_constant(tile->start->owner, 0));
    return size_min(size_add(tile->start, tile->piece),
                    size_multiply(size_offset(loop->trips, -1), tile->piece));
}

static void add_fetch(const Planner *planner, const Step *loop, Fetch fetch, Fetches *fetches) {
    const Size *start = loop->op->attributes.start, *next = next_start(loop);
    Shape shape = fetch.shape;
    if (!fetch.buffer || !shape.rank || !size_mentions(fetch.address, start) ||
        fetch.buffer->element != ELEMENT_F32)
        return;
    const Size *width = shape.extents[shape.rank - 1],
               *stride = size_is(width, 1)
                             ? NULL
                             : size_slope(fetch.address, fetch.point.at[shape.rank - 1]);
    for (int axis = 1; axis < shape.rank; axis++)
        if (!size_is_constant(shape.extents[axis])) return;
    if (!stride || !size_is(stride, 1) || width->range.least < line_floats(planner->target)) return;
    fetch.address = size_substitute(fetch.address, start, next);
    fetch.end = shape_count(start->owner, &shape)->range.most;
    fetch.shape.extents[0] = size_substitute(shape.extents[0], start, next);
    PUSH(planner->arena, *fetches, fetch);
}

/* Follows the views from a slice to the memory that it shows. */
static Fetch fetch_of_slice(const KernelFunction *kernels, const Value *value) {
    Fetch fetch = {.shape = value->type.shape, .point = index_of_counters(&value->type.shape)};
    for (Index index = fetch.point;;) {
        const Placement *placement = placement_of(kernels, NULL, value);
        if (placement && placement->sequence) {
            index = index_prepend(placement->step, &index);
            value = placement->sequence;
        } else if (placement) {
            fetch.buffer = placement->storage.buffer;
            fetch.address = storage_address(&placement->storage, &index);
            return fetch;
        } else if (value->op && op_forwards(value->op)) {
            index = operand_index(value->op, 0, &index, NULL);
            value = op_operand(value->op, 0);
        } else {
            return fetch;
        }
    }
}

static Fetch fetch_of_output(const KernelFunction *kernels, const Op *loop, int result) {
    const Attributes *tile = &loop->attributes;
    Storage storage = placement_of(kernels, NULL, loop->results.items[result])->storage;
    int axis = tile_output_axis(loop, result);
    /* A trip writes the next row of a history. */
    if (tile_history_of(loop, result) >= 0)
        storage = storage_from(storage, 0, size_constant(tile->start->owner, 1));
    storage = axis < 0 ? storage_step(storage, size_floordiv(tile->start, tile->piece))
                       : storage_from(storage, axis, tile->start);
    const Shape *shape = &loop_yield(loop, result)->type.shape;
    Index point = index_of_counters(shape);
    return (Fetch){storage.buffer, *shape, point, .address = storage_address(&storage, &point)};
}

static Fetches find_fetches(const Planner *planner, const Step *loop) {
    const Op *tile = loop->op;
    Values captures = block_captures(planner->arena, tile->regions[0]);
    Fetches fetches = {0};
    EACH (i, tile->regions[0]->ops) {
        const Op *op = tile->regions[0]->ops.items[i];
        if (op->kind == OP_SLICE && values_find(captures, op_operand(op, 0)) >= 0)
            add_fetch(planner, loop, fetch_of_slice(planner->kernels, op_result(op)), &fetches);
    }
    for (int i = tile->attributes.count; i < tile->results.count; i++)
        add_fetch(planner, loop, fetch_of_output(planner->kernels, tile, i), &fetches);
    return fetches;
}

static double work_of(const Kernel *kernel) {
    bool has_time = kernel && kernel->product_count && !kernel->sweeps.count &&
                    shape_is_static(&kernel->domain);
    return has_time ? kernel->summed_cost * typical_elements(&kernel->domain) : 0;
}

/* The second branch of an `if` is taken to be the usual one. */
static void find_products(Arena *arena, Steps steps, Steps *products) {
    EACH (i, steps) {
        if (work_of(steps.items[i]->kernel)) PUSH(arena, *products, steps.items[i]);
        find_products(arena, steps.items[i]->bodies[1], products);
    }
}

/* Gives each product a share of the elements in proportion to its work. */
static void share_out(const Planner *planner, Steps steps, Fetches fetches) {
    double work = 0, elements = 0, done = 0;
    int64_t line = line_floats(planner->target), given = 0;
    EACH (i, steps)
        work += work_of(steps.items[i]->kernel);
    EACH (i, fetches)
        elements += (double)fetches.items[i].end;
    if (!work || outgrows_cache(planner->target, elements * LANE_BYTES)) return;
    for (int i = 0, next = 0; i < steps.count; i++) {
        done += work_of(steps.items[i]->kernel);
        int64_t due = (int64_t)ceil(elements * done / work / (double)line) * line;
        while (given < due && next < fetches.count) {
            Fetch *rest = &fetches.items[next], part = *rest;
            part.end = smaller(part.end, part.first + due - given);
            PUSH(planner->arena, steps.items[i]->kernel->fetches, part);
            given += part.end - part.first;
            rest->first = part.end;
            next += rest->first == rest->end;
        }
    }
}

void plan_lookahead(const Planner *planner, const Step *loop) {
    const Op *op = loop->op;
    if (op->kind != OP_TILE || !size_is_constant(op->attributes.piece)) return;
    Steps products = {0};
    find_products(planner->arena, loop->bodies[0], &products);
    share_out(planner, products, find_fetches(planner, loop));
}
