#include "passes/streaming/timing.h"

#include "support/integer.h"

/* Lengths are sampled from here on, where every min and max in them has settled. LONGEST_PERIOD
 * bounds the search for a period. */
enum { SETTLED = 1 << 24, LONGEST_PERIOD = 1 << 16 };

static Timing reduced(Timing timing) {

    int64_t factor = common_divisor(timing.scale, timing.divisor);
    Timing result = {timing.base, timing.scale / factor, floor_divide(timing.offset, factor),
                     timing.divisor / factor};
    result.base = larger(result.base, timing_at(result, 0));
    return result;
}

int64_t timing_at(Timing timing, int64_t position) {
    return larger(timing.base,
                  floor_divide(position * timing.scale + timing.offset, timing.divisor));
}

const Size *timing_size(Timing timing, const Size *position) {
    Sizes *sizes = position->owner;
    const Size *scaled = size_offset(size_scale(position, timing.scale), timing.offset);
    return size_max(size_floordiv(scaled, size_constant(sizes, timing.divisor)),
                    size_constant(sizes, timing.base));
}

static int64_t length_at(const Size *length, const Size *dimension, int64_t position) {
    Binding binding = {dimension, position};
    return size_evaluate(length, &(Bindings){&binding, 1, 0});
}

/* The period with which the length's quotients repeat, or 0 unless the length is of the first
 * degree. */
static int64_t period_of(const Size *length) {
    int64_t period = 1;
    EACH (i, *length) {
        if (length->terms[i].degree > 1) return 0;
        const Atom *atom = length->terms[i].degree ? length->terms[i].factors[0] : NULL;
        if (!atom || atom->kind == ATOM_VARIABLE) continue;
        if (atom->kind == ATOM_CEIL_LOG) return 0;
        int64_t own = period_of(atom->left);
        if (atom->kind != ATOM_FLOORDIV)
            own *= period_of(atom->right);
        else
            own *= size_is_constant(atom->right) ? smaller(size_value(atom->right), SETTLED) : 0;
        if (!own) return 0;
        period = period / common_divisor(period, own) * own;
        if (period > LONGEST_PERIOD) return 0;
    }
    return period;
}

bool timing_of_length(const Size *length, const Size *dimension, Timing *timing) {
    SizeList variables = {0};
    size_collect_variables(length, &variables);
    int64_t period = period_of(length);
    if (variables.count != 1 || !period) return false;
    int64_t growth =
        length_at(length, dimension, SETTLED + period) - length_at(length, dimension, SETTLED);
    if (growth <= 0 || growth > DIMENSION_LIMIT) return false;
    *timing = (Timing){larger(length_at(length, dimension, 0), 0), growth, INT64_MAX, period};
    for (int64_t p = SETTLED; p < SETTLED + period; p++)
        timing->offset = smaller(timing->offset,
                                 (length_at(length, dimension, p) + 1) * period - 1 - p * growth);
    *timing = reduced(*timing);
    return timing->base == larger(length_at(length, dimension, 0), 0);
}

bool timing_same_rate(Timing left, Timing right) {
    return left.scale == right.scale && left.divisor == right.divisor;
}

bool timing_equal(Timing left, Timing right) {
    return timing_same_rate(left, right) && left.base == right.base && left.offset == right.offset;
}

Timing timing_of_slower(Timing left, Timing right) {
    return (Timing){smaller(left.base, right.base), left.scale, smaller(left.offset, right.offset),
                    left.divisor};
}

Timing timing_after_reading(Timing timing, int64_t step, int64_t reach) {
    int64_t lost = reach + 1 - step;
    return reduced((Timing){larger(floor_divide(timing.base - lost, step), 0), timing.scale,
                            timing.offset - lost * timing.divisor, timing.divisor * step});
}

Timing timing_after_spreading(Timing timing, int64_t factor) {
    /* Positions arrive `factor` at a time, so a steady rate must lag enough never to run ahead of
     * them. */
    int64_t offset = (timing.offset - timing.divisor + 1) * factor + timing.divisor - 1;
    return reduced((Timing){timing.base * factor, timing.scale * factor, offset, timing.divisor});
}

/* The knee of a timing: the first input position at which it starts to rise from its base. */
static int64_t knee(Timing timing) {
    return larger(ceil_divide(timing.base * timing.divisor - timing.offset, timing.scale), 0);
}

int64_t timing_shortfall(Timing timing, const Size *length, const Size *dimension) {
    int64_t period = period_of(length), shortfall = 0;
    period = period / common_divisor(period, timing.divisor) * timing.divisor;
    const int64_t turns[] = {0, knee(timing), SETTLED};
    for (int turn = 0; turn < COUNT_OF(turns); turn++)
        for (int64_t p = larger(turns[turn] - period, 0); p <= turns[turn] + period; p++)
            shortfall = larger(shortfall, length_at(length, dimension, p) - timing_at(timing, p));
    return shortfall;
}

int64_t timing_lead(Timing ahead, Timing reader, int64_t step, int64_t spread, int64_t start) {
    /* Between the knees the lead only grows or only shrinks, and after them it repeats. */
    int64_t period = larger(ahead.divisor, reader.divisor) * spread, lead = 0;
    const int64_t turns[] = {0, knee(ahead), knee(reader)};
    for (int turn = 0; turn < COUNT_OF(turns); turn++)
        for (int64_t p = larger(turns[turn] - period, 0); p <= turns[turn] + period; p++)
            lead = larger(lead, timing_at(ahead, p) - timing_at(reader, p) * step / spread - start);
    return lead;
}
