/* Symbolic integers: tensor extents, and the index arithmetic of the lowering.
 *
 * A Size is a canonical polynomial over atoms, and is interned: equal polynomials are the same
 * pointer. A remainder is written with its quotient, so that splitting an index and joining it
 * again cancels by itself:  (r / T) * T + r % T  is  r. */
#ifndef SLUICE_IR_TYPES_SIZE_H
#define SLUICE_IR_TYPES_SIZE_H

#include "support/map.h"
#include "support/text.h"
#include "support/vector.h"

/* No run-time dimension is larger. */
#define DIMENSION_LIMIT INT32_MAX

typedef struct Size Size;
typedef VECTOR(const Size *) SizeList;

/* Both ends included. The extremes of int64_t stand for "unbounded". */
typedef struct Range {
    int64_t least, most;
} Range;

typedef enum AtomKind {
    ATOM_VARIABLE,
    ATOM_FLOORDIV, /* left / max(right, 1), rounded down */
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BOUNDED,  /* left, which is known to lie in 0..right; memory is planned for right */
    ATOM_CEIL_LOG, /* the least k >= 0 with right ** k >= left, for a constant right of 2 or more */
    ATOM_KIND_COUNT
} AtomKind;

typedef struct Atom {
    AtomKind kind;
    int id;
    Range range;
    const char *name; /* of a variable */
    const Size *left, *right;
    const Size *size; /* this atom alone */
} Atom;

typedef struct Term {
    int64_t coefficient;
    int degree;
    const Atom *const *factors; /* ordered by id, repeated for a power */
} Term;

/* An entry in a cache of results. The lowering asks for the same few sums and products many
 * times. */
typedef struct Recent {
    const Size *left, *right, *result;
    int64_t number;
} Recent;
enum { RECENT_COUNT = 1 << 12 };

/* Owns sizes. Start one as `Sizes sizes = {.arena = arena};` and don't move it. */
typedef struct Sizes {
    Arena *arena;
    Map polynomials, atoms, probes;
    Recent *recent;
    int atom_count, size_count;
    /* A coefficient overflowed int64_t. The code that took the size from the user reports it. */
    bool overflowed;
} Sizes;

struct Size {
    Sizes *owner;
    int id;
    int count;
    const Term *terms; /* higher degrees first, so a constant term is last */
    Range range;
};

const Size *size_constant(Sizes *sizes, int64_t value);
/* A new variable, distinct from all others whatever its name. */
const Size *size_variable(Sizes *sizes, const char *name, Range range);
/* Returns a temporary variable, for an analysis whose answer won't mention it. The same number and
 * range always give the same variable, which saves memory: sizes are never freed. */
const Size *size_probe(Sizes *sizes, int number, Range range);
/* These wrap an atom or a term as a size, without simplifying it. */
const Size *size_of_atom(Sizes *sizes, Atom pattern);
const Size *size_of_term(Sizes *sizes, Term term);

const Size *size_add(const Size *left, const Size *right);
const Size *size_subtract(const Size *left, const Size *right);
const Size *size_multiply(const Size *left, const Size *right);
const Size *size_offset(const Size *size, int64_t addend);
const Size *size_scale(const Size *size, int64_t factor);
const Size *size_floordiv(const Size *dividend, const Size *divisor);
const Size *size_ceildiv(const Size *dividend, const Size *divisor);
const Size *size_modulo(const Size *dividend, const Size *divisor);
const Size *size_min(const Size *left, const Size *right);
const Size *size_max(const Size *left, const Size *right);
const Size *size_bounded(const Size *value, const Size *most);
const Size *size_ceil_log(const Size *value, int64_t base);
/* Rewrites a ceil_log with the other kinds of atom, for code that must compute it. The result has a
 * term for each power in range. */
const Size *size_expand_log(const Atom *logarithm);
/* Calls the constructor above that `kind` names. */
const Size *size_apply(AtomKind kind, const Size *left, const Size *right);
/* Divides the terms that are multiples of the one-term `divisor` by it, and drops the others. */
const Size *size_whole_quotient(const Size *dividend, const Size *divisor);
/* Builds a min or a max that is simplified by ranges alone. Other proofs depend on the order in
 * which atoms were made, so the parser uses this to read text back unchanged. */
const Size *size_extreme_as_written(AtomKind kind, const Size *left, const Size *right);
/* Returns the quotient of a polynomial division, or NULL if there is a remainder. */
const Size *size_divide_exactly(const Size *dividend, const Size *divisor);

bool size_is_constant(const Size *size);
bool size_is(const Size *size, int64_t value);
/* Returns the value of a size, which must be constant. */
int64_t size_value(const Size *size);
int64_t size_constant_term(const Size *size);
/* Returns the atom if the size is a single atom, and otherwise NULL. */
const Atom *size_atom(const Size *size);
bool size_is_variable(const Size *size);
/* Returns true only if left <= right can be proved. */
bool size_at_most(const Size *left, const Size *right);
bool size_mentions(const Size *size, const Size *variable);
/* Whether some divisor in the size mentions the variable. */
bool size_divides_by(const Size *size, const Size *variable);
/* Appends the size's variables to `variables`, unless they are already there. */
void size_collect_variables(const Size *size, SizeList *variables);
/* Returns c if the size is c * variable + d and neither c nor d mentions the variable; else
 * NULL. */
const Size *size_slope(const Size *size, const Size *variable);

const Size *size_substitute(const Size *size, const Size *variable, const Size *replacement);
/* Rebuilds the size, with each atom for which `replace` gives a size replaced by it. */
typedef const Size *AtomReplacer(const Atom *atom, const void *context);
const Size *size_replace_atoms(const Size *size, AtomReplacer *replace, const void *context);
/* Returns an upper bound on the size that has no bounded atoms. */
const Size *size_ceiling(const Size *size);

typedef struct Binding {
    const Size *variable;
    int64_t value;
} Binding;
typedef VECTOR(Binding) Bindings;

/* Every variable must be bound. If one is bound twice, the last binding counts. Overflow
 * saturates. */
int64_t size_evaluate(const Size *size, const Bindings *bindings);

const char *atom_kind_name(AtomKind kind);
/* Prints a size, as in `2*B*T + floordiv(T + 1, 2) - 3`. */
void size_print(Text *out, const Size *size);
const char *size_string(const Size *size);

#endif
