/* Quotients, minima and maxima, proofs and substitution, built on the polynomials of size.c. */
#include "ir/types/size.h"

#include "support/integer.h"

#include <inttypes.h>

enum { PROOF_DEPTH = 4 };

int64_t size_constant_term(const Size *size) {
    const Term *last = size->count ? &size->terms[size->count - 1] : NULL;
    return last && !last->degree ? last->coefficient : 0;
}

static int64_t divide_end(int64_t end, int64_t divisor) {
    return end == INT64_MIN || end == INT64_MAX ? end : floor_divide(end, divisor);
}

static const Size *quotient_atom(const Size *dividend, const Size *divisor) {
    int64_t low = larger(divisor->range.least, 1), high = larger(divisor->range.most, 1);
    int64_t least = dividend->range.least, most = dividend->range.most;
    Range range = {divide_end(least, least < 0 ? low : high),
                   divide_end(most, most < 0 ? high : low)};
    if (range.least == range.most) return size_constant(dividend->owner, range.least);
    return size_of_atom(dividend->owner,
                        (Atom){ATOM_FLOORDIV, .range = range, .left = dividend, .right = divisor});
}

/* Returns the quotient in size = multiple * quotient + rest, with as much as possible in it. */
static const Size *split_off(const Size *size, int64_t multiple, const Size **rest) {
    int64_t constant = size_constant_term(size);
    const Size *quotient =
        size_whole_quotient(size_subtract(size, size_constant(size->owner, constant)),
                            size_constant(size->owner, multiple));
    quotient = size_offset(quotient, floor_divide(constant, multiple));
    *rest = size_subtract(size, size_scale(quotient, multiple));
    return quotient;
}

static const Size *divide_by_constant(const Size *dividend, int64_t divisor);

/* No term of `rest` is a multiple of the divisor. */
static const Size *divide_rest(const Size *rest, int64_t divisor) {
    /* (8 * i + lane) / 16 is i / 2 when lane < 8. */
    EACH (i, *rest) {
        int64_t factor = common_divisor(divisor, rest->terms[i].coefficient % divisor);
        const Size *small = NULL, *coarse = split_off(rest, factor, &small);
        if (factor > 1 && small->range.least >= 0 && small->range.most < factor)
            return divide_by_constant(coarse, divisor / factor);
    }
    /* (x / a + m) / b is (x + a * m) / (a * b). */
    const Atom *inner = size_atom(size_offset(rest, -size_constant_term(rest)));
    if (inner && inner->kind == ATOM_FLOORDIV && size_is_constant(inner->right) &&
        size_value(inner->right) <= DIMENSION_LIMIT && divisor <= DIMENSION_LIMIT) {
        int64_t first = size_value(inner->right);
        return divide_by_constant(size_offset(inner->left, first * size_constant_term(rest)),
                                  first * divisor);
    }
    return quotient_atom(rest, size_constant(rest->owner, divisor));
}

static const Size *divide_by_constant(const Size *dividend, int64_t divisor) {
    if (divisor <= 1) return dividend;
    const Size *rest = NULL, *quotient = split_off(dividend, divisor, &rest);
    return size_add(quotient, divide_rest(rest, divisor));
}

const Size *size_floordiv(const Size *dividend, const Size *divisor) {
    if (size_is_constant(divisor)) return divide_by_constant(dividend, size_value(divisor));
    if (divisor->range.least < 1) return quotient_atom(dividend, divisor);
    const Size *quotient = size_whole_quotient(dividend, divisor);
    const Size *rest = size_subtract(dividend, size_multiply(quotient, divisor));
    return size_add(quotient, quotient_atom(rest, divisor));
}

const Size *size_ceildiv(const Size *dividend, const Size *divisor) {
    return size_floordiv(size_offset(size_add(dividend, divisor), -1), divisor);
}

const Size *size_modulo(const Size *dividend, const Size *divisor) {
    return size_subtract(dividend, size_multiply(divisor, size_floordiv(dividend, divisor)));
}

static bool prove_not_negative(const Size *size, int depth);

/* Tries to prove rest + coefficient * atom >= 0 by replacing the atom with a bound on it. */
static bool prove_through(const Size *rest, int64_t coefficient, const Atom *atom, int depth) {
    if (atom->kind == ATOM_VARIABLE || atom->kind == ATOM_CEIL_LOG) return false;
    const Size *left = size_scale(atom->left, coefficient);
    if (atom->kind == ATOM_FLOORDIV) {
        if (!size_is_constant(atom->right) || size_value(atom->right) > 1 << 16) return false;
        int64_t divisor = size_value(atom->right);
        /* The size is an integer, so it is enough that it exceeds -1. */
        const Size *scaled = size_offset(size_add(size_scale(rest, divisor), left), divisor - 1);
        const Size *lost = size_scale(size_offset(atom->right, -1), larger(coefficient, 0));
        return prove_not_negative(size_subtract(scaled, lost), depth);
    }
    bool by_left = prove_not_negative(size_add(rest, left), depth);
    if (atom->kind == ATOM_BOUNDED && coefficient > 0) return by_left;
    bool either = (atom->kind == ATOM_MAX) == (coefficient > 0);
    if (by_left == either) return by_left;
    return prove_not_negative(size_add(rest, size_scale(atom->right, coefficient)), depth);
}

static bool prove_not_negative(const Size *size, int depth) {
    if (size->range.least >= 0) return true;
    if (!depth || size->range.most < 0) return false;
    /* The newest atom may contain the others, so it is expanded first. */
    for (int i = size->count - 1; i >= 0; i--) {
        const Term *term = &size->terms[i];
        if (term->degree != 1 || term->factors[0]->kind == ATOM_VARIABLE) continue;
        const Size *rest = size_subtract(size, size_of_term(size->owner, *term));
        return prove_through(rest, term->coefficient, term->factors[0], depth - 1);
    }
    return false;
}

bool size_at_most(const Size *left, const Size *right) {
    /* A proof's own products may overflow, which spoils the proof but none of the user's sizes. */
    Sizes *sizes = left->owner;
    bool overflowed = sizes->overflowed;
    sizes->overflowed = false;
    bool proved = prove_not_negative(size_subtract(right, left), PROOF_DEPTH) && !sizes->overflowed;
    sizes->overflowed = overflowed;
    return proved;
}

const Size *size_extreme_as_written(AtomKind kind, const Size *left, const Size *right) {
    if (left->range.most <= right->range.least) return kind == ATOM_MIN ? left : right;
    if (right->range.most <= left->range.least) return kind == ATOM_MIN ? right : left;
    int64_t (*pick)(int64_t, int64_t) = kind == ATOM_MIN ? smaller : larger;
    Range range = {pick(left->range.least, right->range.least),
                   pick(left->range.most, right->range.most)};
    bool swap = size_is_constant(left) || (!size_is_constant(right) && right->id < left->id);
    return size_of_atom(left->owner, (Atom){kind, .range = range, .left = swap ? right : left,
                                            .right = swap ? left : right});
}

static const Size *extreme(AtomKind kind, const Size *left, const Size *right) {
    if (size_at_most(left, right)) return kind == ATOM_MIN ? left : right;
    if (size_at_most(right, left)) return kind == ATOM_MIN ? right : left;
    return size_extreme_as_written(kind, left, right);
}

const Size *size_min(const Size *left, const Size *right) {
    return extreme(ATOM_MIN, left, right);
}

const Size *size_max(const Size *left, const Size *right) {
    return extreme(ATOM_MAX, left, right);
}

const Size *size_bounded(const Size *value, const Size *most) {
    if (value == most || size_is_constant(value)) return value;
    Range range = {larger(value->range.least, 0), smaller(value->range.most, most->range.most)};
    return size_of_atom(value->owner,
                        (Atom){ATOM_BOUNDED, .range = range, .left = value, .right = most});
}

const Size *size_ceil_log(const Size *value, int64_t base) {
    Range range = {ceil_log(value->range.least, base), ceil_log(value->range.most, base)};
    if (range.least == range.most) return size_constant(value->owner, range.least);
    return size_of_atom(value->owner, (Atom){ATOM_CEIL_LOG, .range = range, .left = value,
                                             .right = size_constant(value->owner, base)});
}

const Size *size_expand_log(const Atom *logarithm) {
    Sizes *sizes = logarithm->size->owner;
    const Size *count = size_constant(sizes, 0);
    const Size *below = size_max(size_offset(logarithm->left, -1), count);
    for (int64_t power = 1, left = logarithm->range.most; left > 0; left--) {
        count =
            size_add(count, size_min(divide_by_constant(below, power), size_constant(sizes, 1)));
        if (left > 1) power *= size_value(logarithm->right);
    }
    return count;
}

const Size *size_apply(AtomKind kind, const Size *left, const Size *right) {
    switch (kind) {
    case ATOM_FLOORDIV: return size_floordiv(left, right);
    case ATOM_CEIL_LOG: return size_ceil_log(left, size_value(right));
    case ATOM_BOUNDED: return size_bounded(left, right);
    default: return extreme(kind, left, right);
    }
}

bool size_mentions(const Size *size, const Size *variable) {
    EACH (i, *size)
        for (int j = 0; j < size->terms[i].degree; j++) {
            const Atom *atom = size->terms[i].factors[j];
            if (atom->size == variable) return true;
            /* An atom is made after its operands, so one older than the variable can't mention
             * it. */
            if (atom->kind != ATOM_VARIABLE && atom->size->id > variable->id &&
                (size_mentions(atom->left, variable) || size_mentions(atom->right, variable)))
                return true;
        }
    return false;
}

bool size_divides_by(const Size *size, const Size *variable) {
    EACH (i, *size)
        for (int j = 0; j < size->terms[i].degree; j++) {
            const Atom *atom = size->terms[i].factors[j];
            if (atom->kind == ATOM_VARIABLE) continue;
            if ((atom->kind == ATOM_FLOORDIV && size_mentions(atom->right, variable)) ||
                size_divides_by(atom->left, variable) || size_divides_by(atom->right, variable))
                return true;
        }
    return false;
}

static void collect_from_atom(const Atom *atom, SizeList *variables) {
    if (atom->kind != ATOM_VARIABLE) {
        size_collect_variables(atom->left, variables);
        size_collect_variables(atom->right, variables);
        return;
    }
    EACH (i, *variables)
        if (variables->items[i] == atom->size) return;
    PUSH(atom->size->owner->arena, *variables, atom->size);
}

void size_collect_variables(const Size *size, SizeList *variables) {
    EACH (i, *size)
        for (int j = 0; j < size->terms[i].degree; j++)
            collect_from_atom(size->terms[i].factors[j], variables);
}

const Size *size_slope(const Size *size, const Size *variable) {
    const Size *slope = size_whole_quotient(size, variable);
    const Size *rest = size_subtract(size, size_multiply(slope, variable));
    return size_mentions(slope, variable) || size_mentions(rest, variable) ? NULL : slope;
}

static const Size *replace_in_atom(const Atom *atom, AtomReplacer *replace, const void *context) {
    const Size *replacement = replace(atom, context);
    if (replacement || atom->kind == ATOM_VARIABLE) return replacement ? replacement : atom->size;
    const Size *left = size_replace_atoms(atom->left, replace, context);
    const Size *right = size_replace_atoms(atom->right, replace, context);
    if (left == atom->left && right == atom->right) return atom->size;
    return size_apply(atom->kind, left, right);
}

const Size *size_replace_atoms(const Size *size, AtomReplacer *replace, const void *context) {
    if (size_is_constant(size)) return size;
    const Size *sum = size_constant(size->owner, 0);
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        const Size *product = size_constant(size->owner, term->coefficient);
        for (int j = 0; j < term->degree; j++)
            product = size_multiply(product, replace_in_atom(term->factors[j], replace, context));
        sum = size_add(sum, product);
    }
    return sum;
}

static const Size *replace_variable(const Atom *atom, const void *context) {
    const Size *const *pair = context;
    return atom->size == pair[0] ? pair[1] : NULL;
}

const Size *size_substitute(const Size *size, const Size *variable, const Size *replacement) {
    if (!size_mentions(size, variable)) return size;
    return size_replace_atoms(size, replace_variable, (const Size *[]){variable, replacement});
}

static const Size *size_limit(const Size *size, bool upper);

static const Size *atom_limit(const Atom *atom, bool upper) {
    if (atom->kind == ATOM_VARIABLE) return atom->size;
    if (atom->kind == ATOM_BOUNDED)
        return upper ? size_limit(atom->right, true)
                     : size_constant(atom->size->owner, atom->range.least);
    const Size *left = size_limit(atom->left, upper);
    const Size *right = size_limit(atom->right, atom->kind == ATOM_FLOORDIV ? !upper : upper);
    return left == atom->left && right == atom->right ? atom->size
                                                      : size_apply(atom->kind, left, right);
}

/* Returns an upper or a lower bound on a size with no negative factors, as its bounded atoms
 * vary. */
static const Size *size_limit(const Size *size, bool upper) {
    const Size *sum = size_constant(size->owner, 0);
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        const Size *product = size_constant(size->owner, term->coefficient);
        for (int j = 0; j < term->degree; j++)
            product = size_multiply(product,
                                    atom_limit(term->factors[j], upper == (term->coefficient > 0)));
        sum = size_add(sum, product);
    }
    return sum;
}

const Size *size_ceiling(const Size *size) {
    return size_is_constant(size) ? size : size_limit(size, true);
}

const char *atom_kind_name(AtomKind kind) {
    static const char *const names[] = {"variable", "floordiv", "min",
                                        "max",      "bounded",  "ceil_log"};
    return names[kind];
}

static void print_atom(Text *out, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE) {
        text_append(out, atom->name);
        return;
    }
    text_format(out, "%s(", atom_kind_name(atom->kind));
    size_print(out, atom->left);
    text_append(out, ", ");
    size_print(out, atom->right);
    text_append(out, ")");
}

void size_print(Text *out, const Size *size) {
    if (!size->count) text_append(out, "0");
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        bool negative = term->coefficient < 0;
        uint64_t magnitude = negative ? -(uint64_t)term->coefficient : (uint64_t)term->coefficient;
        if (i) text_append(out, negative ? " - " : " + ");
        if (!i && negative) text_append(out, "-");
        if (magnitude != 1 || !term->degree) text_format(out, "%" PRIu64, magnitude);
        for (int j = 0; j < term->degree; j++) {
            if (j || magnitude != 1) text_append(out, "*");
            print_atom(out, term->factors[j]);
        }
    }
}

const char *size_string(const Size *size) {
    Text text = {.arena = size->owner->arena};
    size_print(&text, size);
    return text_string(&text);
}
