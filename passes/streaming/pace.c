#include "passes/streaming/pace.h"

#include "support/integer.h"

/* Lengths are sampled from here on, where every min and max in them has settled. */
enum { SETTLED = 1 << 24, LONGEST_PERIOD = 1 << 16 };

static Pace reduced(Pace pace) {

    int64_t factor = common_divisor(pace.scale, pace.divisor);
    Pace result = {pace.base, pace.scale / factor, floor_divide(pace.offset, factor),
                   pace.divisor / factor};
    result.base = larger(result.base, pace_at(result, 0));
    return result;
}

int64_t pace_at(Pace pace, int64_t position) {
    return larger(pace.base, floor_divide(position * pace.scale + pace.offset, pace.divisor));
}

const Size *pace_size(Pace pace, const Size *position) {
    Sizes *sizes = position->owner;
    const Size *scaled = size_offset(size_scale(position, pace.scale), pace.offset);
    return size_max(size_floordiv(scaled, size_constant(sizes, pace.divisor)),
                    size_constant(sizes, pace.base));
}

static int64_t length_at(const Size *length, const Size *dimension, int64_t position) {
    Binding binding = {dimension, position};
    return size_evaluate(length, &(Bindings){&binding, 1, 0});
}

/* After how many positions the length's quotients repeat; 0 unless it is of the first degree. */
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

bool pace_of_length(const Size *length, const Size *dimension, Pace *pace) {
    SizeList variables = {0};
    size_collect_variables(length, &variables);
    int64_t period = period_of(length);
    if (variables.count != 1 || !period) return false;
    int64_t growth =
        length_at(length, dimension, SETTLED + period) - length_at(length, dimension, SETTLED);
    if (growth <= 0 || growth > DIMENSION_LIMIT) return false;
    *pace = (Pace){larger(length_at(length, dimension, 0), 0), growth, INT64_MAX, period};
    for (int64_t p = SETTLED; p < SETTLED + period; p++)
        pace->offset =
            smaller(pace->offset, (length_at(length, dimension, p) + 1) * period - 1 - p * growth);
    *pace = reduced(*pace);
    return pace->base == larger(length_at(length, dimension, 0), 0);
}

bool pace_same_rate(Pace left, Pace right) {
    return left.scale == right.scale && left.divisor == right.divisor;
}

bool pace_equal(Pace left, Pace right) {
    return pace_same_rate(left, right) && left.base == right.base && left.offset == right.offset;
}

Pace pace_of_slower(Pace left, Pace right) {
    return (Pace){smaller(left.base, right.base), left.scale, smaller(left.offset, right.offset),
                  left.divisor};
}

Pace pace_after_reading(Pace pace, int64_t step, int64_t reach) {
    int64_t lost = reach + 1 - step;
    return reduced((Pace){larger(floor_divide(pace.base - lost, step), 0), pace.scale,
                          pace.offset - lost * pace.divisor, pace.divisor * step});
}

Pace pace_after_spreading(Pace pace, int64_t factor) {
    /* Positions arrive `factor` at a time; an even pace must keep behind each such jump. */
    int64_t offset = (pace.offset - pace.divisor + 1) * factor + pace.divisor - 1;
    return reduced((Pace){pace.base * factor, pace.scale * factor, offset, pace.divisor});
}

/* The first position at which the pace has left its base. */
static int64_t knee(Pace pace) {
    return larger(ceil_divide(pace.base * pace.divisor - pace.offset, pace.scale), 0);
}

int64_t pace_shortfall(Pace pace, const Size *length, const Size *dimension) {
    int64_t period = period_of(length), shortfall = 0;
    period = period / common_divisor(period, pace.divisor) * pace.divisor;
    const int64_t turns[] = {0, knee(pace), SETTLED};
    for (int turn = 0; turn < COUNT_OF(turns); turn++)
        for (int64_t p = larger(turns[turn] - period, 0); p <= turns[turn] + period; p++)
            shortfall = larger(shortfall, length_at(length, dimension, p) - pace_at(pace, p));
    return shortfall;
}

int64_t pace_lead(Pace ahead, Pace reader, int64_t step, int64_t spread, int64_t start) {
    /* Between the knees the lead only grows or only shrinks, and after them it repeats. */
    int64_t period = larger(ahead.divisor, reader.divisor) * spread, lead = 0;
    const int64_t turns[] = {0, knee(ahead), knee(reader)};
    for (int turn = 0; turn < COUNT_OF(turns); turn++)
        for (int64_t p = larger(turns[turn] - period, 0); p <= turns[turn] + period; p++)
            lead = larger(lead, pace_at(ahead, p) - pace_at(reader, p) * step / spread - start);
    return lead;
}
