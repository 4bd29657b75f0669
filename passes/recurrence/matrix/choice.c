#include "passes/recurrence/matrix/choice.h"

#include "ir/target/cost.h"
#include "passes/passes.h"

#include <math.h>

/* A chunk has about this many kernels for each read or write. A gradient has two more products for
 * each one, and a table of decays by channel takes about three operations for each entry. */
enum { KERNELS_PER_ACCESS = 8, GRADIENT_WORK = 3, TABLE_WORK = 3 };
/* A step loads, updates and stores a vector of the state. */
enum { NEAR_ACCESS = 3 };

/* The work of one instance, in vectors. */
typedef struct Work {
    double state, keys, values;
    double accesses, pairs;
    double table; /* the channels that have a decay of their own */
} Work;

/* Keys differ between instances. What shares them is one instance too, if it fits in the cache
 * together with its next value. */
Axes instance_labels(const Matrix *matrix, const Target *target) {
    Axes labels = labels_without(labels_without(matrix->labels, matrix->keys),
                                 labels_without(matrix->labels, matrix->rows));
    Axes shared = labels_without(matrix->labels, matrix->rows);
    for (int i = 0; i < shared.count - 1; i++) {
        double bytes = matrix_elements(matrix, labels_without(matrix->labels, labels)) * LANE_BYTES;
        if (outgrows_cache(target, 2 * bytes))
            labels = labels_union(labels, axes_range(shared.items[i], 1));
    }
    return labels;
}

static Work count_work(const MatrixStep *step, const Target *target) {
    const Matrix *matrix = step->matrices.items;
    Axes own = labels_without(matrix->labels, instance_labels(matrix, target));
    double reads = 0, writes = matrix->next->writes.count;
    EACH (i, step->reads)
        reads += !step->reads.items[i].form->matrix;
    double columns = matrix_elements(matrix, axes_range(value_label(matrix), 1));
    double rows = matrix_elements(matrix, matrix->keys);
    Work work = {.keys = ceil(rows / target->lanes),
                 .values = ceil(columns / target->lanes) *
                           matrix_elements(matrix, labels_without(own, matrix->keys)) / columns,
                 .accesses = reads + writes,
                 .pairs = reads * writes};
    work.state = rows * work.values;
    if (is_scaled_along(matrix, matrix->keys)) work.table += work.keys;
    if (is_scaled_along(matrix, axes_range(value_label(matrix), 1))) work.table += work.values;
    return work;
}

/* A step loads the state for each access, and a gradient also saves it. */
static double cost_by_steps(Work work, const Target *target, bool is_differentiated) {
    const Rates *rates = target->rates;
    bool is_near =
        !is_differentiated && stays_near(target, work.state * target->lanes * LANE_BYTES);
    double cost = work.accesses * work.state * (is_near ? NEAR_ACCESS : rates->far_access / 2);
    return is_differentiated ? GRADIENT_WORK * cost + work.state * rates->far_access : cost;
}

static double cost_by_chunks(Work work, const Rates *rates, bool is_differentiated, int length) {
    double table = work.table * TABLE_WORK * (is_differentiated ? 2 : 1);
    double each_step =
        work.accesses * work.state + work.pairs * length * (work.keys + work.values + table);
    double each_chunk = work.state * rates->far_access / 2 +
                        work.accesses * KERNELS_PER_ACCESS * rates->kernel_call;
    double cost = each_step + each_chunk / length;
    return is_differentiated ? GRADIENT_WORK * cost + work.state * rates->round_trip / 2 / length
                             : cost;
}

static bool has_fixed_extent(const Matrix *matrix, int label) {
    return size_is_constant(matrix->shape.extents[axes_find(&matrix->labels, label)]);
}

/* Where the keys are weights, as in a moving average, all that a step's inputs differ along is the
 * batch. That may be too short to fill a vector, while steps can put the channels along the lanes.
 */
static bool values_are_batch(const Matrix *matrix) {
    return value_label(matrix) >= 0 && matrix->keys.count &&
           !has_fixed_extent(matrix, value_label(matrix)) &&
           has_fixed_extent(matrix, matrix->keys.items[0]);
}

ChunkChoice choose_chunks(const MatrixStep *step, const Target *target, bool is_differentiated) {
    enum { SHORTEST_CHUNK = 8 };
    if (values_are_batch(step->matrices.items)) return (ChunkChoice){0};
    Work work = count_work(step, target);
    double stepwise = cost_by_steps(work, target, is_differentiated), best = stepwise;
    ChunkChoice choice = {0};
    for (int length = SHORTEST_CHUNK; length <= CHUNK_MULTIPLE; length += SHORTEST_CHUNK) {
        if (CHUNK_MULTIPLE % length || length % target->lanes) continue;
        double cost = cost_by_chunks(work, target->rates, is_differentiated, length);
        if (cost >= best || !is_clear_gain(stepwise, cost)) continue;
        best = cost;
        choice = (ChunkChoice){length, (int)ceil(length * cost / stepwise)};
    }
    return choice;
}
