/* Tests whether a size is too large for any memory, without overflowing on the way.
 *
 *     512 * B * T + 512 * B - 64   ->   capped_product(B * 512, T) + B * 512 > 2^47
 *
 * Whatever is small enough for every value of the dimensions is computed exactly. Other products
 * stop growing at a cap, and what is subtracted is left out, so the result is an upper bound. */
#include "passes/lower/lowering.h"
#include "support/integer.h"

#include <math.h>

/* No call's memory is larger than the first. Thousands of capped terms add up within 64 bits. */
static const int64_t MOST_BYTES = INT64_C(1) << 47, CAP = INT64_C(1) << 50;

typedef struct Bounder {
    Lowering *lowering;
    Emitter *emitter;
} Bounder;

/* capped_product(a, b) is a * b, or the cap if that is less. Only large factors need a division. */
static const LoopFunction *capped_product(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "capped_product");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopType type = loop_type(MACHINE_I64);
    LoopBuilder function = loop_function_begin(lowering->loops, baseline_target(lowering), name,
                                               LINKAGE_INLINE, type),
                *builder = &function;
    LoopOp *a = loop_argument(builder, type, "a"), *b = loop_argument(builder, type, "b");
    LoopOp *cap = loop_i64(builder, CAP), *one = loop_i64(builder, 1);
    loop_if(builder, loop_binary(builder, LOOP_LESS, loop_i64(builder, INT32_MAX),
                                 loop_binary(builder, LOOP_MAX, a, b)));
    LoopOp *most = loop_binary(builder, LOOP_DIVIDE, cap, loop_binary(builder, LOOP_MAX, a, one));
    loop_if(builder, loop_binary(builder, LOOP_LESS, most, b));
    loop_return(builder, loop_select(builder, loop_binary(builder, LOOP_LESS, a, one),
                                     loop_i64(builder, 0), cap));
    loop_close(builder);
    loop_close(builder);
    loop_return(builder,
                loop_binary(builder, LOOP_MIN, loop_binary(builder, LOOP_MULTIPLY, a, b), cap));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static bool is_small(const Size *size) {
    return size->range.least >= 0 && size->range.most <= CAP;
}

static LoopOp *emit_bound(const Bounder *bounder, const Size *size);

/* The result is never negative. A quotient of a capped dividend stays at the cap. */
static LoopOp *bound_atom(const Bounder *bounder, const Atom *atom) {
    LoopBuilder *builder = &bounder->emitter->builder;
    if (atom->kind == ATOM_VARIABLE) {
        LoopOp *value = emit_size(bounder->emitter, atom->size);
        return atom->range.least < 0 ? loop_binary(builder, LOOP_MAX, value, loop_i64(builder, 0))
                                     : value;
    }
    if (atom->kind == ATOM_CEIL_LOG) return emit_bound(bounder, size_expand_log(atom));
    LoopOp *left = emit_bound(bounder, atom->left), *right = emit_bound(bounder, atom->right);
    if (atom->kind != ATOM_FLOORDIV)
        return loop_binary(builder, atom->kind == ATOM_MAX ? LOOP_MAX : LOOP_MIN, left, right);
    if (atom->right->range.least < 1)
        right = loop_binary(builder, LOOP_MAX, right, loop_i64(builder, 1));
    LoopOp *quotient = loop_binary(builder, LOOP_DIVIDE, left, right);
    if (atom->left->range.most < CAP) return quotient;
    return loop_select(builder, loop_binary(builder, LOOP_LESS, left, loop_i64(builder, CAP)),
                       quotient, left);
}

static LoopOp *bound_term(const Bounder *bounder, const Term *term) {
    LoopBuilder *builder = &bounder->emitter->builder;
    LoopOp *product = loop_i64(builder, smaller(term->coefficient, CAP));
    double most = (double)term->coefficient;
    for (int i = 0; i < term->degree; i++) {
        const Atom *atom = term->factors[i];
        LoopOp *factor = bound_atom(bounder, atom);
        most *= atom->kind == ATOM_VARIABLE ? (double)atom->range.most : INFINITY;
        product = most <= (double)CAP ? loop_binary(builder, LOOP_MULTIPLY, factor, product)
                                      : loop_call(builder, capped_product(bounder->lowering),
                                                  LOOP_OPS(product, factor));
    }
    return product;
}

static LoopOp *emit_bound(const Bounder *bounder, const Size *size) {
    if (is_small(size)) return emit_size(bounder->emitter, size);
    LoopBuilder *builder = &bounder->emitter->builder;
    LoopOp *sum = loop_i64(builder, 0);
    EACH (i, *size)
        if (size->terms[i].coefficient > 0)
            sum = loop_binary(builder, LOOP_ADD, sum, bound_term(bounder, &size->terms[i]));
    return sum;
}

LoopOp *emit_exceeds_memory(Lowering *lowering, Emitter *emitter, const Size *bytes) {
    if (bytes->range.most <= MOST_BYTES) return NULL;
    LoopOp *bound = emit_bound(&(Bounder){lowering, emitter}, bytes);
    return loop_binary(&emitter->builder, LOOP_LESS, loop_i64(&emitter->builder, MOST_BYTES),
                       bound);
}
