/* Chooses which threads take which points of a kernel.
 *
 * Neighbouring threads should touch neighbouring addresses, and there should be enough threads. The
 * first decides the order of the axes, and whether a team goes along a sum. The second decides how
 * large a team is, and whether groups share an item too. */
#include "ir/target/cost.h"
#include "passes/gpu/lower/threads.h"

#include <math.h>

/* A thread has at least this many terms or steps, to repay its team's barriers. */
enum { SHORTEST_SHARE = 8 };

static int power_of_two_above(double wanted, int most) {
    int power = 1;
    while (power < most && power < wanted)
        power *= 2;
    return power;
}

/* How far the address moves for each step of the counter, or infinity if that varies. */
static double stride_along(const Size *address, const Size *counter) {
    const Size *slope = size_is_variable(counter) ? size_slope(address, counter) : NULL;
    return slope ? fabs(size_typical(slope)) : INFINITY;
}

/* How many of the kernel's accesses at each point are consecutive along the counter. */
static double consecutive_accesses(const Kernel *kernel, const Size *counter) {
    double accesses = 0;
    EACH (i, kernel->references)
        if (stride_along(kernel->references.items[i].address, counter) == 1)
            accesses += kernel->references.items[i].frequency;
    return accesses;
}

static const Size *written_address(const Kernel *kernel) {
    EACH (i, kernel->references)
        if (kernel->references.items[i].is_write) return kernel->references.items[i].address;
    return kernel->references.items[0].address;
}

/* In the order of an output's memory, splitting an item into positions mostly cancels out again. */
static Axes order_axes(const Kernel *kernel, int along) {
    const Size *address = written_address(kernel), *const *point = kernel->point.at;
    Axes axes = {0};
    for (int axis = 0; axis < kernel->domain.rank; axis++) {
        if (axis == along || !size_is_variable(point[axis])) continue;
        int place = axes.count;
        while (place && stride_along(address, point[axes.items[place - 1]]) <
                            stride_along(address, point[axis]))
            place--;
        axes = axes_insert(axes, place, axis);
    }
    int best = axes.count - 1;
    for (int i = best - 1; i >= 0; i--)
        if (consecutive_accesses(kernel, point[axes.items[i]]) >
            consecutive_accesses(kernel, point[axes.items[best]]))
            best = i;
    return axes.count ? axes_insert(axes_remove(axes, best), axes.count - 1, axes.items[best])
                      : axes;
}

static Shape item_shape(const GpuSchedule *schedule) {
    Shape shape = {0};
    EACH (i, schedule->axes)
        shape.extents[shape.rank++] = schedule->kernel->domain.extents[schedule->axes.items[i]];
    return shape;
}

Index point_of_item(const GpuSchedule *schedule, const Size *item, const Size *position) {
    Shape shape = item_shape(schedule);
    Index point = schedule->kernel->point, split = index_unflatten(item, &shape);
    EACH (i, schedule->axes)
        point.at[schedule->axes.items[i]] = split.at[i];
    if (schedule->along != NO_AXIS) point.at[schedule->along] = position;
    return point;
}

Index point_at_step(const GpuSchedule *schedule, const Size *item, const Size *step) {
    const Size *last = size_offset(schedule->kernel->domain.extents[schedule->along], -1);
    return point_of_item(schedule, item,
                         schedule->kernel->runs_backwards ? size_subtract(last, step) : step);
}

const Size *team_groups(const GpuSchedule *schedule) {
    return size_ceildiv(schedule->items,
                        size_constant(schedule->items->owner, GROUP_SIZE / schedule->team));
}

bool overwrites_input(const Kernel *kernel) {
    EACH (i, kernel->outputs) {
        const Buffer *written = kernel->outputs.items[i].storage.buffer;
        EACH (j, kernel->references) {
            const Reference *read = &kernel->references.items[j];
            if (!read->is_write && read->buffer == written) return true;
        }
    }
    return false;
}

/* Cuts an item's work into parts while groups are idle, as long as the exchange holds `floats` for
 * each item of each part, and of one more. */
static const Size *count_parts(const GpuSchedule *schedule, const Size *work, int64_t least_share,
                               int floats) {
    Sizes *sizes = work->owner;
    int64_t fitting = EXCHANGE_FLOATS / 2 / (floats * GROUP_SIZE / schedule->team);
    const Size *groups = size_constant(sizes, fitting < BUSY_GROUPS ? fitting : BUSY_GROUPS);
    const Size *parts =
        size_min(size_floordiv(groups, team_groups(schedule)),
                 size_floordiv(work, size_constant(sizes, least_share * schedule->team)));
    return size_max(parts, size_constant(sizes, 1));
}

/* A term that is written must be evaluated by exactly one thread, once. */
static bool writes_terms(const Kernel *kernel, bool only_short) {
    EACH (i, kernel->outputs) {
        const Op *sum = kernel->outputs.items[i].sum;
        if (sum && !(only_short && is_long_sum(sum))) return true;
    }
    return false;
}

static bool are_floats(Values values) {
    EACH (i, values)
        if (values.items[i]->type.element != ELEMENT_F32) return false;
    return true;
}

/* The lanes of a group span the last of the axes, and its other threads share the steps. */
static void schedule_scan(GpuSchedule *schedule) {
    /* These keep a thread's elements in registers, and their totals within any group's memory. */
    enum { MOST_HELD = 32, MOST_SCAN_PARTS = 12 };
    const Kernel *kernel = schedule->kernel;
    const Sweep *sweep = kernel->sweeps.items;
    const Size *length = kernel->domain.extents[schedule->along];
    int count = sweep->loop->attributes.count;
    if (sweep->loop->attributes.form != LOOP_FORM_ASSOCIATIVE || sweep->readout ||
        count > MOST_SCAN_PARTS || writes_terms(kernel, false) ||
        length->range.most <= SHORTEST_SHARE)
        return;
    Shape shape = item_shape(schedule);
    schedule->team =
        GROUP_SIZE /
        power_of_two_above(shape.rank ? (double)shape.extents[shape.rank - 1]->range.most : 1,
                           WARP_SIZE);
    schedule->run = SHORTEST_SHARE;
    while (schedule->run * count > MOST_HELD)
        schedule->run /= 2;
    if (are_floats(sweep->loop->results) && !overwrites_input(kernel))
        schedule->parts = count_parts(schedule, length, 2 * (int64_t)schedule->run, count);
}

/* Whether threads along the last axis would read more of the sums' terms apart than together. */
static bool are_terms_consecutive(const GpuSchedule *schedule) {
    const Kernel *kernel = schedule->kernel;
    const Size *last = schedule->axes.count
                           ? kernel->point.at[schedule->axes.items[schedule->axes.count - 1]]
                           : NULL;
    double balance = 0;
    EACH (i, kernel->references) {
        const Reference *term = &kernel->references.items[i];
        if (!term->summed || (last && !size_mentions(term->address, last))) continue;
        if (last && stride_along(term->address, last) == 1)
            balance -= term->frequency;
        else if (stride_along(term->address, term->summed) == 1)
            balance += term->frequency;
    }
    return balance > 0;
}

static void schedule_sums(GpuSchedule *schedule) {
    const Kernel *kernel = schedule->kernel;
    const Size *terms = size_constant(schedule->items->owner, 0);
    bool can_cut = schedule->along == NO_AXIS;
    EACH (i, kernel->sums) {
        const Op *op = kernel->sums.items[i].op;
        Shape summed = summed_shape(op);
        terms = size_max(terms, shape_count(terms->owner, &summed));
        can_cut &= op->kind != OP_THRESHOLD && are_floats(op->results);
    }
    double items = size_typical(schedule->items), shares = size_typical(terms) / SHORTEST_SHARE;
    schedule->is_team_packed = schedule->along != NO_AXIS || are_terms_consecutive(schedule);
    if (schedule->is_team_packed)
        schedule->team = power_of_two_above(shares, GROUP_SIZE);
    else if (size_typical(terms) > items)
        schedule->team =
            power_of_two_above(shares, GROUP_SIZE / power_of_two_above(items, WARP_SIZE));
    if (can_cut && schedule->team > 1)
        schedule->parts =
            count_parts(schedule, terms, 4 * (int64_t)SHORTEST_SHARE, kernel->sums.count);
}

GpuSchedule schedule_for_gpu(const KernelFunction *kernels, const Kernel *kernel, bool is_alone) {
    Sizes *sizes = &kernels->module->sizes;
    int along = kernel->sweeps.count   ? kernel->time_axis
                : kernel->has_row_sums ? kernel->inner_axis
                                       : NO_AXIS;
    GpuSchedule schedule = {kernel, order_axes(kernel, along), along, .team = 1,
                            .parts = size_constant(sizes, 1)};
    Shape shape = item_shape(&schedule);
    schedule.items = shape_count(sizes, &shape);
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        if (axes_find(&schedule.axes, axis) < 0)
            schedule.items = size_multiply(schedule.items,
                                           size_min(kernel->domain.extents[axis], schedule.parts));
    if (is_alone) return schedule;
    if (kernel->sweeps.count)
        schedule_scan(&schedule);
    else if (kernel->sums.count && !writes_terms(kernel, true))
        schedule_sums(&schedule);
    return schedule;
}
