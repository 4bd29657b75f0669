/* Emits sizes as integer arithmetic, and loops that count up to them. */
#include "passes/lower/emitter.h"
#include "support/integer.h"

#include <assert.h>
#include <math.h>

void bind_variable(Emitter *emitter, const Size *variable, LoopOp *value) {
    map_set_pointer(emitter->builder.arena, &emitter->variables, variable, value);
}

const Size *local_variable(Emitter *emitter, Range range) {
    const int64_t key[] = {emitter->local_count++, range.least, range.most};
    const Size *variable = map_get(emitter->locals, key, sizeof key);
    if (!variable) {
        variable = size_variable(emitter->sizes, "i", range);
        map_set(emitter->sizes->arena, emitter->locals, key, sizeof key, variable);
    }
    return variable;
}

const Size *name_value(Emitter *emitter, LoopOp *value, Range range) {
    const Size *variable = local_variable(emitter, range);
    bind_variable(emitter, variable, value);
    return variable;
}

static int atom_depth(const Emitter *emitter, const Atom *atom) {
    if (atom->kind != ATOM_VARIABLE)
        return (int)larger(size_depth(emitter, atom->left), size_depth(emitter, atom->right));
    const LoopOp *value = map_get_pointer(&emitter->variables, atom->size);
    return value ? value->depth : -1;
}

static int term_depth(const Emitter *emitter, const Term *term) {
    int depth = -1;
    for (int i = 0; i < term->degree; i++)
        depth = (int)larger(depth, atom_depth(emitter, term->factors[i]));
    return depth;
}

int size_depth(const Emitter *emitter, const Size *size) {
    int depth = -1;
    EACH (i, *size)
        depth = (int)larger(depth, term_depth(emitter, &size->terms[i]));
    return depth;
}

const Size *outer_part(const Emitter *emitter, const Size *size) {
    const Size *part = size_constant(emitter->sizes, 0);
    EACH (i, *size)
        if (term_depth(emitter, &size->terms[i]) < 0)
            part = size_add(part, size_of_term(emitter->sizes, size->terms[i]));
    return part;
}

static bool has_negative_term(const Size *size) {
    EACH (i, *size)
        if (size->terms[i].degree && size->terms[i].coefficient < 0) return true;
    return false;
}

/* The model's name for the size if it is a dimension, and otherwise its part in the kernel. */
static const char *import_name(const Size *size, bool is_stride) {
    if (size_is_variable(size) && !string_equal(size_atom(size)->name, "i"))
        return size_atom(size)->name;
    if (!is_stride) return "count";
    return has_negative_term(size) ? "gap" : "stride";
}

static const Size *import_size(Emitter *emitter, const Size *size, bool is_stride) {
    if (size_is_constant(size)) return size;
    EACH (i, emitter->imports)
        if (emitter->imports.items[i].size == size && !emitter->imports.items[i].buffer)
            return emitter->imports.items[i].variable;
    LoopOp *argument =
        loop_argument(&emitter->builder, loop_type(MACHINE_I64), import_name(size, is_stride));
    const Size *variable = name_value(emitter, argument, size->range);
    PUSH(emitter->sizes->arena, emitter->imports,
         (Import){size, NULL, argument, variable, is_stride && has_negative_term(size)});
    return variable;
}

/* Returns the product of the term's factors that the caller knows, if `outer`, and otherwise of the
 * rest. */
static const Size *factors_of(const Emitter *emitter, const Term *term, bool outer) {
    const Size *product = size_constant(emitter->sizes, outer ? term->coefficient : 1);
    for (int i = 0; i < term->degree; i++)
        if ((atom_depth(emitter, term->factors[i]) < 0) == outer)
            product = size_multiply(product, term->factors[i]->size);
    return product;
}

static bool has_outer_factor(const Emitter *emitter, const Size *size) {
    EACH (i, *size)
        for (int j = 0; j < size->terms[i].degree; j++)
            if (atom_depth(emitter, size->terms[i].factors[j]) < 0) return true;
    return false;
}

/* Rewrites a size over the kernel's own variables. It groups the terms by their local factors, and
 * imports each group's coefficient as one argument. */
static const Size *localize(Emitter *emitter, const Size *size) {
    const Size *sum = size_constant(emitter->sizes, 0);
    while (size->count) {
        const Size *local = factors_of(emitter, size->terms, false),
                   *coefficient = size_constant(emitter->sizes, 0);
        EACH (i, *size)
            if (factors_of(emitter, &size->terms[i], false) == local)
                coefficient = size_add(coefficient, factors_of(emitter, &size->terms[i], true));
        size = size_subtract(size, size_multiply(coefficient, local));
        sum = size_add(
            sum, size_multiply(import_size(emitter, coefficient, !size_is_constant(local)), local));
    }
    return sum;
}

/* Whether the size, and every step on the way to it, fits 32 bits with room for a loop's step. */
static bool is_short(const Size *size) {
    enum { LIMIT = 1 << 30 };
    double reach = 0;
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        double product = fabs((double)term->coefficient);
        for (int j = 0; j < term->degree; j++) {
            const Atom *atom = term->factors[j];
            if (atom->kind == ATOM_CEIL_LOG ||
                (atom->kind != ATOM_VARIABLE && !(is_short(atom->left) && is_short(atom->right))))
                return false;
            product *=
                fmax(fmax(-(double)atom->size->range.least, (double)atom->size->range.most), 1);
        }
        reach += product;
    }
    return reach < LIMIT;
}

static Machine machine_for(const Emitter *emitter, const Size *first, const Size *second) {
    return target_prefers_short_indices(emitter->builder.function->target) && is_short(first) &&
                   is_short(second)
               ? MACHINE_I32
               : MACHINE_I64;
}

static LoopOp *integer(Emitter *emitter, Machine machine, int64_t value) {
    return loop_constant(&emitter->builder, loop_type(machine), (Scalar){.integer = value});
}

static LoopOp *emit_in(Emitter *emitter, Machine machine, const Size *size);

static LoopOp *emit_floordiv(Emitter *emitter, Machine machine, const Atom *atom) {
    LoopBuilder *builder = &emitter->builder;
    LoopOp *dividend = emit_in(emitter, machine, atom->left),
           *divisor = emit_in(emitter, machine, atom->right);
    int64_t constant = size_is_constant(atom->right) ? size_value(atom->right) : 0;
    if (constant > 0 && !(constant & (constant - 1)))
        return loop_binary(builder, LOOP_SHIFT_SIGNED, dividend,
                           integer(emitter, machine, __builtin_ctzll((uint64_t)constant)));
    if (atom->right->range.least < 1)
        divisor = loop_binary(builder, LOOP_MAX, divisor, integer(emitter, machine, 1));
    LoopOp *quotient = loop_binary(builder, LOOP_DIVIDE, dividend, divisor);
    if (atom->left->range.least >= 0) return quotient;
    LoopOp *excess = loop_binary(builder, LOOP_SUBTRACT, dividend,
                                 loop_binary(builder, LOOP_MULTIPLY, quotient, divisor));
    LoopOp *sign = integer(emitter, machine, 8 * machine_bytes(machine) - 1);
    return loop_binary(builder, LOOP_ADD, quotient,
                       loop_binary(builder, LOOP_SHIFT_SIGNED, excess, sign));
}

static LoopOp *emit_atom(Emitter *emitter, Machine machine, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE) {
        LoopOp *value = map_get_pointer(&emitter->variables, atom->size);
        assert(value);
        return loop_convert(&emitter->builder, value, machine);
    }
    if (atom->kind == ATOM_BOUNDED) return emit_in(emitter, machine, atom->left);
    if (atom->kind == ATOM_CEIL_LOG) return emit_in(emitter, machine, size_expand_log(atom));
    if (atom->kind == ATOM_FLOORDIV) return emit_floordiv(emitter, machine, atom);
    LoopOp *left = emit_in(emitter, machine, atom->left),
           *right = emit_in(emitter, machine, atom->right);
    return loop_binary(&emitter->builder, atom->kind == ATOM_MIN ? LOOP_MIN : LOOP_MAX, left,
                       right);
}

/* The factors of outer loops are multiplied first, so that their product leaves the inner loop. */
static LoopOp *emit_term(Emitter *emitter, Machine machine, const Term *term, int64_t coefficient) {
    LoopOp *product = integer(emitter, machine, coefficient);
    for (int depth = 0, last = term_depth(emitter, term); depth <= last; depth++)
        for (int i = 0; i < term->degree; i++)
            if (atom_depth(emitter, term->factors[i]) == depth)
                product = loop_binary(&emitter->builder, LOOP_MULTIPLY,
                                      emit_atom(emitter, machine, term->factors[i]), product);
    return product;
}

static LoopOp *add_term(Emitter *emitter, LoopOp *sum, const Term *term) {
    bool subtracts =
        term->coefficient < 0 && term->coefficient != INT64_MIN && !loop_is_integer(sum, 0);
    LoopOp *product = emit_term(emitter, sum->type.machine, term,
                                subtracts ? -term->coefficient : term->coefficient);
    return loop_binary(&emitter->builder, subtracts ? LOOP_SUBTRACT : LOOP_ADD, sum, product);
}

/* The terms of outer loops are added first too. The constant comes last, where an addressing mode
 * can take it. */
static LoopOp *emit_in(Emitter *emitter, Machine machine, const Size *size) {
    if (has_imports(emitter) && has_outer_factor(emitter, size)) size = localize(emitter, size);
    LoopOp *sum = integer(emitter, machine, 0);
    for (int depth = 0, last = size_depth(emitter, size); depth <= last; depth++)
        EACH (i, *size)
            if (size->terms[i].degree && term_depth(emitter, &size->terms[i]) == depth)
                sum = add_term(emitter, sum, &size->terms[i]);
    if (size->count && !size->terms[size->count - 1].degree)
        sum = add_term(emitter, sum, &size->terms[size->count - 1]);
    return sum;
}

LoopOp *emit_size(Emitter *emitter, const Size *size) {
    bool is_plain = size_is_constant(size) || size_is_variable(size);
    return loop_convert(
        &emitter->builder,
        emit_in(emitter, is_plain ? MACHINE_I64 : machine_for(emitter, size, size), size),
        MACHINE_I64);
}

LoopOp *emit_less(Emitter *emitter, const Size *left, const Size *right) {
    Machine machine = machine_for(emitter, left, right);
    LoopOp *first = emit_in(emitter, machine, left), *second = emit_in(emitter, machine, right);
    return loop_binary(&emitter->builder, LOOP_LESS, first, second);
}

Counter count_from(Emitter *emitter, const char *name, const Size *first, const Size *end,
                   int64_t step) {
    const Size *length = size_subtract(end, first);
    if (length->range.least > 0 && length->range.most <= step) return (Counter){first, NULL};
    LoopOp *from = emit_size(emitter, first), *to = emit_size(emitter, end);
    LoopOp *loop = loop_for(&emitter->builder, name, from, to, step);
    loop->is_short = machine_for(emitter, first, size_offset(end, step)) == MACHINE_I32;
    int64_t least = larger(first->range.least, 0);
    return (Counter){
        name_value(emitter, loop->counter, (Range){least, larger(end->range.most - 1, least)}),
        loop};
}

Counter count_to(Emitter *emitter, const char *name, const Size *end) {
    return count_from(emitter, name, size_constant(emitter->sizes, 0), end, 1);
}

void count_end(Emitter *emitter, Counter counter) {
    if (counter.loop) loop_close(&emitter->builder);
}
