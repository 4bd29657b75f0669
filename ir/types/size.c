/* The polynomial core of sizes: interning, sums, products and their ranges. */
#include "ir/types/size.h"

#include "support/integer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEGREE = 24, FEW_TERMS = 24 };

/* A term that isn't yet sorted and merged into a polynomial. */
typedef struct Draft {
    int64_t coefficient;
    int degree;
    const Atom *factors[MAX_DEGREE];
} Draft;

static int64_t saturating_add(int64_t left, int64_t right) {
    int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum)) return left > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

static int64_t saturating_multiply(int64_t left, int64_t right) {
    int64_t product = 0;
    if (__builtin_mul_overflow(left, right, &product))
        return (left > 0) == (right > 0) ? INT64_MAX : INT64_MIN;
    return product;
}

static Range range_add(Range left, Range right) {
    bool open_below = left.least == INT64_MIN || right.least == INT64_MIN;
    bool open_above = left.most == INT64_MAX || right.most == INT64_MAX;
    return (Range){open_below ? INT64_MIN : saturating_add(left.least, right.least),
                   open_above ? INT64_MAX : saturating_add(left.most, right.most)};
}

static int64_t multiply_ends(int64_t left, int64_t right) {
    bool open = left == INT64_MIN || left == INT64_MAX || right == INT64_MIN || right == INT64_MAX;
    if (open && left && right) return (left > 0) == (right > 0) ? INT64_MAX : INT64_MIN;
    return saturating_multiply(left, right);
}

static Range range_multiply(Range left, Range right) {
    int64_t a = multiply_ends(left.least, right.least), b = multiply_ends(left.least, right.most);
    int64_t c = multiply_ends(left.most, right.least), d = multiply_ends(left.most, right.most);
    return (Range){smaller(smaller(a, b), smaller(c, d)), larger(larger(a, b), larger(c, d))};
}

static int compare_drafts(const void *left_draft, const void *right_draft) {
    const Draft *left = left_draft, *right = right_draft;
    if (left->degree != right->degree) return right->degree - left->degree;
    for (int i = 0; i < left->degree; i++)
        if (left->factors[i] != right->factors[i])
            return left->factors[i]->id - right->factors[i]->id;
    return 0;
}

/* Sorts the terms, adds up those that are alike and drops zeros. Returns how many are left. */
static int combine_drafts(Sizes *sizes, Draft *drafts, int count) {
    if (count > 1) qsort(drafts, (size_t)count, sizeof *drafts, compare_drafts);
    int kept = 0;
    for (int i = 0; i < count;) {
        Draft *sum = &drafts[i++];
        for (; i < count && compare_drafts(sum, &drafts[i]) == 0; i++)
            sizes->overflowed |=
                __builtin_add_overflow(sum->coefficient, drafts[i].coefficient, &sum->coefficient);
        if (sum->coefficient) memmove(&drafts[kept++], sum, sizeof *sum);
    }
    return kept;
}

static Size *create(Sizes *sizes, const Draft *drafts, int count) {
    Size *size = NEW(sizes->arena, Size);
    Term *terms = NEW_ARRAY(sizes->arena, Term, count);
    *size = (Size){sizes, sizes->size_count++, count, terms, {0, 0}};
    for (int i = 0; i < count; i++) {
        const Draft *draft = &drafts[i];
        size_t bytes = (size_t)draft->degree * sizeof(const Atom *);
        terms[i] = (Term){draft->coefficient, draft->degree,
                          arena_copy(sizes->arena, draft->factors, bytes)};
        Range range = {draft->coefficient, draft->coefficient};
        for (int j = 0; j < draft->degree; j++)
            range = range_multiply(range, draft->factors[j]->range);
        size->range = range_add(size->range, range);
    }
    return size;
}

static const Size *intern(Sizes *sizes, Draft *drafts, int count) {
    count = combine_drafts(sizes, drafts, count);
    int64_t few[FEW_TERMS * (MAX_DEGREE + 2)];
    int64_t *key =
        count <= FEW_TERMS ? few : NEW_ARRAY(sizes->arena, int64_t, count * (MAX_DEGREE + 2));
    size_t length = 0;
    key[0] = 0;
    for (int i = 0; i < count; i++) {
        key[length++] = drafts[i].degree;
        key[length++] = drafts[i].coefficient;
        for (int j = 0; j < drafts[i].degree; j++)
            key[length++] = drafts[i].factors[j]->id;
    }
    Size *size = map_get(&sizes->polynomials, key, length * sizeof *key);
    if (!size) {
        size = create(sizes, drafts, count);
        map_set(sizes->arena, &sizes->polynomials, key, length * sizeof *key, size);
    }
    return size;
}

/* Returns the cache entry for left + number * right; for left * right, with the number 0; or for
 * the constant `number`. The entry's result is NULL on a miss. */
static Recent *recent(Sizes *sizes, const Size *left, const Size *right, int64_t number) {
    if (!sizes->recent) sizes->recent = NEW_ARRAY(sizes->arena, Recent, RECENT_COUNT);
    uint64_t key =
        (uint64_t)number + (left ? (uint64_t)left->id << 40 ^ (uint64_t)right->id << 16 : 0);
    Recent *entry = &sizes->recent[(key * 0x9e3779b97f4a7c15U >> 40) % RECENT_COUNT];
    if (entry->left != left || entry->right != right || entry->number != number)
        *entry = (Recent){left, right, NULL, number};
    return entry;
}

/* Caches the result, unless there was an overflow, which must be detected again each time. */
static const Size *keep(Recent *entry, const Size *result) {
    if (!result->owner->overflowed) entry->result = result;
    return result;
}

const Size *size_constant(Sizes *sizes, int64_t value) {
    Recent *entry = recent(sizes, NULL, NULL, value);
    if (entry->result) return entry->result;
    Draft draft = {.coefficient = value};
    return keep(entry, intern(sizes, &draft, 1));
}

const Size *size_of_atom(Sizes *sizes, Atom pattern) {
    const int key[] = {(int)pattern.kind, pattern.left ? pattern.left->id : sizes->atom_count,
                       pattern.right ? pattern.right->id : 0};
    Atom *atom = map_get(&sizes->atoms, key, sizeof key);
    if (atom) return atom->size;
    atom = arena_copy(sizes->arena, &pattern, sizeof pattern);
    atom->id = sizes->atom_count++;
    Draft draft = {.coefficient = 1, .degree = 1, .factors = {atom}};
    atom->size = intern(sizes, &draft, 1);
    map_set(sizes->arena, &sizes->atoms, key, sizeof key, atom);
    return atom->size;
}

const Size *size_variable(Sizes *sizes, const char *name, Range range) {
    if (name) name = string_copy(sizes->arena, name, strlen(name));
    return size_of_atom(sizes, (Atom){.kind = ATOM_VARIABLE, .range = range, .name = name});
}

const Size *size_probe(Sizes *sizes, int number, Range range) {
    const int64_t key[] = {number, range.least, range.most};
    const Size *probe = map_get(&sizes->probes, key, sizeof key);
    if (probe) return probe;
    probe = size_variable(sizes, "probe", range);
    map_set(sizes->arena, &sizes->probes, key, sizeof key, probe);
    return probe;
}

static void draft_product(Sizes *sizes, Draft *draft, const Term *left, const Term *right) {
    sizes->overflowed |=
        __builtin_mul_overflow(left->coefficient, right->coefficient, &draft->coefficient);
    sizes->overflowed |= left->degree + right->degree > MAX_DEGREE;
    draft->degree = (int)smaller(left->degree + right->degree, MAX_DEGREE);
    for (int i = 0, j = 0; i + j < draft->degree;) {
        bool take_left = j == right->degree ||
                         (i < left->degree && left->factors[i]->id < right->factors[j]->id);
        int place = i + j;
        draft->factors[place] = take_left ? left->factors[i++] : right->factors[j++];
    }
}

static const Size *add_multiple(const Size *left, const Size *right, int64_t multiple) {
    if (!right->count) return left;
    Sizes *sizes = left->owner;
    Recent *entry = recent(sizes, left, right, multiple);
    if (entry->result) return entry->result;
    int count = left->count + right->count;
    Draft few[FEW_TERMS],
        *drafts = count <= FEW_TERMS ? few : NEW_ARRAY(sizes->arena, Draft, count);
    EACH (i, *left)
        draft_product(sizes, &drafts[i], &left->terms[i], &(Term){.coefficient = 1});
    EACH (i, *right)
        draft_product(sizes, &drafts[left->count + i], &right->terms[i],
                      &(Term){.coefficient = multiple});
    return keep(entry, intern(sizes, drafts, count));
}

const Size *size_add(const Size *left, const Size *right) {
    return left->count ? add_multiple(left, right, 1) : right;
}

const Size *size_subtract(const Size *left, const Size *right) {
    return add_multiple(left, right, -1);
}

const Size *size_multiply(const Size *left, const Size *right) {
    if (size_is(left, 1)) return right;
    if (size_is(right, 1)) return left;
    Sizes *sizes = left->owner;
    Recent *entry = recent(sizes, left, right, 0);
    if (entry->result) return entry->result;
    int count = left->count * right->count;
    Draft few[FEW_TERMS],
        *drafts = count <= FEW_TERMS ? few : NEW_ARRAY(sizes->arena, Draft, count);
    EACH (i, *left)
        EACH (j, *right)
            draft_product(sizes, &drafts[i * right->count + j], &left->terms[i], &right->terms[j]);
    return keep(entry, intern(sizes, drafts, count));
}

const Size *size_offset(const Size *size, int64_t addend) {
    return addend ? size_add(size, size_constant(size->owner, addend)) : size;
}

const Size *size_scale(const Size *size, int64_t factor) {
    return factor == 1 ? size : size_multiply(size, size_constant(size->owner, factor));
}

const Size *size_of_term(Sizes *sizes, Term term) {
    Draft draft;
    draft_product(sizes, &draft, &term, &(Term){.coefficient = 1});
    return intern(sizes, &draft, 1);
}

static bool divide_term(Draft *quotient, const Term *dividend, const Term *divisor) {
    if (divisor->coefficient == -1 && dividend->coefficient == INT64_MIN) return false;
    if (dividend->coefficient % divisor->coefficient) return false;
    *quotient = (Draft){.coefficient = dividend->coefficient / divisor->coefficient};
    int matched = 0;
    for (int i = 0; i < dividend->degree; i++) {
        if (matched < divisor->degree && dividend->factors[i] == divisor->factors[matched])
            matched++;
        else
            quotient->factors[quotient->degree++] = dividend->factors[i];
    }
    return matched == divisor->degree;
}

const Size *size_whole_quotient(const Size *dividend, const Size *divisor) {
    Sizes *sizes = dividend->owner;
    const Size *sum = size_constant(sizes, 0);
    Draft quotient;
    EACH (i, *dividend)
        if (divisor->count == 1 && divide_term(&quotient, &dividend->terms[i], divisor->terms))
            sum = size_add(sum, intern(sizes, &quotient, 1));
    return sum;
}

const Size *size_divide_exactly(const Size *dividend, const Size *divisor) {
    enum { MOST_ROUNDS = 8 };
    if (!divisor->count) return NULL;
    if (dividend == divisor) return size_constant(dividend->owner, 1);
    const Size *leading = size_of_term(divisor->owner, divisor->terms[0]);
    const Size *quotient = size_constant(dividend->owner, 0), *rest = dividend;
    for (int round = 0; rest->count; round++) {
        const Size *part = size_whole_quotient(
            divisor == leading ? rest : size_of_term(rest->owner, rest->terms[0]), leading);
        if (!part->count || round == MOST_ROUNDS) return NULL;
        quotient = size_add(quotient, part);
        rest = size_subtract(rest, size_multiply(part, divisor));
    }
    return quotient;
}

bool size_is_constant(const Size *size) {
    return !size->count || !size->terms[0].degree;
}

int64_t size_value(const Size *size) {
    assert(size_is_constant(size));
    return size->count ? size->terms[0].coefficient : 0;
}

bool size_is(const Size *size, int64_t value) {
    return size_is_constant(size) && size_value(size) == value;
}

const Atom *size_atom(const Size *size) {
    bool alone = size->count == 1 && size->terms[0].coefficient == 1 && size->terms[0].degree == 1;
    return alone ? size->terms[0].factors[0] : NULL;
}

bool size_is_variable(const Size *size) {
    return size_atom(size) && size_atom(size)->kind == ATOM_VARIABLE;
}

static int64_t evaluate_atom(const Atom *atom, const Bindings *bindings) {
    if (atom->kind == ATOM_VARIABLE) {
        int last = bindings->count - 1;
        while (last >= 0 && bindings->items[last].variable != atom->size)
            last--;
        assert(last >= 0);
        return bindings->items[last].value;
    }
    int64_t left = size_evaluate(atom->left, bindings);
    if (atom->kind == ATOM_BOUNDED) return left;
    int64_t right = size_evaluate(atom->right, bindings);
    if (atom->kind == ATOM_FLOORDIV) return floor_divide(left, larger(right, 1));
    if (atom->kind == ATOM_CEIL_LOG) return ceil_log(left, right);
    return atom->kind == ATOM_MIN ? smaller(left, right) : larger(left, right);
}

int64_t size_evaluate(const Size *size, const Bindings *bindings) {
    int64_t sum = 0;
    EACH (i, *size) {
        int64_t product = size->terms[i].coefficient;
        for (int j = 0; j < size->terms[i].degree; j++)
            product =
                saturating_multiply(product, evaluate_atom(size->terms[i].factors[j], bindings));
        sum = saturating_add(sum, product);
    }
    return sum;
}
