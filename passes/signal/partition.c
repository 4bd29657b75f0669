/* Chooses the blocks of a convolution by their cost. Longer blocks mean fewer products of spectra,
 * but leave more taps for the next level, or for the direct sum. */
#include "ir/target/cost.h"
#include "passes/signal/convolution.h"
#include "support/integer.h"

#include <math.h>

enum { SHORTEST_BLOCK = 16, LONGEST_BLOCK = 1 << 15 };

/* What there is for each position and tap. */
typedef struct Workload {
    const Target *target;
    double positions;
    double inputs, others, outputs, products;
    bool has_columns; /* channels fill the lanes, and so share each transform's overhead */
} Workload;

static double extent_of(const Convolution *convolution, int label) {
    const Labelled *owner = axes_find(&convolution->signal.labels, label) >= 0
                                ? &convolution->signal
                                : &convolution->other;
    bool slides = label == convolution->position || label == convolution->tap;
    return slides ? 1
                  : size_estimate(value_extent(owner->value, axes_find(&owner->labels, label)), 1);
}

static double volume_of(const Convolution *convolution, const Axes *labels, const Axes *except) {
    double volume = 1;
    EACH (i, *labels)
        if (!except || axes_find(except, labels->items[i]) < 0)
            volume *= extent_of(convolution, labels->items[i]);
    return volume;
}

/* Whoever writes a long filter has sequences that are at least as long. */
static Workload workload_of(const Convolution *convolution, const Target *target) {
    const Axes *signal = &convolution->signal.labels, *other = &convolution->other.labels;
    Workload work = {target,
                     fmax(size_estimate(convolution->positions, 2 * convolution->taps), 1),
                     volume_of(convolution, signal, NULL),
                     volume_of(convolution, other, NULL),
                     volume_of(convolution, &convolution->result, NULL),
                     .has_columns = 2 * extent_of(convolution, LAST(*signal)) > target->lanes};
    work.products = work.inputs * volume_of(convolution, other, signal);
    return work;
}

/* This includes the passes that cut the blocks out and put them together. */
static double cost_of_transforms(const Workload *work, double count, int64_t block) {
    const Target *target = work->target;
    double overhead = cost_of_fourier(target, 1), numbers = 2 * (double)block;
    return count * (cost_of_fourier(target, numbers) - (work->has_columns ? overhead : 0) +
                    numbers * target->rates->far_access / target->lanes);
}

/* A complex product is four real ones, and its table is read from beyond the first cache. */
static double cost_of_spectra(const Workload *work, double products, double table, int64_t block) {
    const Target *target = work->target;
    double entries = 4 * (double)(block + 1);
    return cost_of_multiply_adds(target, entries * products) +
           entries * table * target->rates->far_access / target->lanes;
}

/* `skipped` positions come before the first result, and are transformed too. */
static Partition partition_taps(const Workload *work, int64_t taps, double skipped, int levels) {
    Partition best = {.cost = cost_of_multiply_adds(work->target, work->positions * work->products *
                                                                      (double)taps)};
    for (int64_t block = SHORTEST_BLOCK; levels && 2 * block <= smaller(taps, LONGEST_BLOCK);
         block *= 2) {
        Partition rest = partition_taps(work, block, skipped, levels - 1);
        double blocks = ceil((work->positions + skipped) / (double)block),
               parts = (double)ceil_divide(taps, block) - 1;
        rest.cost +=
            cost_of_transforms(work, blocks * (work->inputs + work->outputs), block) +
            cost_of_spectra(work, blocks * parts * work->products, parts * work->others, block);
        if (!is_clear_gain(best.cost, rest.cost) && !(best.count && rest.cost < best.cost))
            continue;
        best = (Partition){{block}, rest.count + 1, rest.cost};
        for (int i = 0; i < rest.count; i++)
            best.blocks[i + 1] = rest.blocks[i];
    }
    return best;
}

static Partition partition_correlation(const Workload *work, int64_t taps) {
    Partition best = partition_taps(work, taps, 0, 0);
    for (int64_t block = SHORTEST_BLOCK; block <= smaller(taps, LONGEST_BLOCK); block *= 2) {
        double blocks = ceil(work->positions / (double)block),
               parts = (double)ceil_divide(taps, block);
        double transforms =
            (blocks + parts) * work->inputs + blocks * work->others + parts * work->outputs;
        double cost =
            cost_of_transforms(work, transforms, block) +
            cost_of_spectra(work, blocks * parts * work->products, blocks * work->others, block);
        if (best.count ? cost < best.cost : is_clear_gain(best.cost, cost))
            best = (Partition){{block}, 1, cost};
    }
    return best;
}

Partition choose_partition(const Convolution *convolution, const Target *target) {
    Workload work = workload_of(convolution, target);
    if (is_correlation(convolution)) return partition_correlation(&work, convolution->taps);
    return partition_taps(&work, convolution->taps,
                          (double)(convolution->taps - 1 - convolution->zeros), MOST_LEVELS);
}
