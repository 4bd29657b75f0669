/* factor-carries: carries the factors of an outer product that a step only hands to the next one.
 *
 *     recur from S, P = 0 {                    recur from S, a = 0, b = 0 {
 *       U = outer(k_t, v_t)            ->        U = outer(k_t, v_t)
 *       next S + P + U, U                        next S + outer(a, b) + U, k_t, v_t
 *     }                                        }
 *
 * The trapezoidal rule has this form. Its earlier term is then a write of a matrix state. */
#include "ir/tensor/rewrite.h"
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"

/* The value that an operand of the product repeats, or NULL. */
static Value *factor_of(const Op *product, int side) {
    const Op *broadcast = value_defined_by(op_operand(product, side), OP_BROADCAST);
    return broadcast ? op_operand(broadcast, 0) : NULL;
}

static const Op *carried_product(const Op *loop, int carry) {
    const Value *next = loop->regions[0]->results.items[carry];
    if (!value_computed_by(next, SCALAR_MULTIPLY) || !value_is_number(op_operand(loop, carry), 0))
        return NULL;
    const Value *left = factor_of(next->op, 0), *right = factor_of(next->op, 1);
    return left && right &&
                   is_far_wider(typical_elements(&next->type.shape),
                                typical_elements(&left->type.shape) +
                                    typical_elements(&right->type.shape))
               ? next->op
               : NULL;
}

/* Returns a list with the first two of `values` replaced by their product, at the carry's place. */
static Values with_product(Builder *builder, const Op *product, int carry, Values values) {
    Value *sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = build_like(builder, op_operand(product, side)->op, VALUES(values.items[side]),
                                 op_result(product)->type.shape);
    Arena *arena = builder->module->arena;
    Values joined = {0};
    values_append(arena, &joined, values_part(values, 2, carry + 2));
    PUSH(arena, joined, build_binary(builder, SCALAR_MULTIPLY, sides[0], sides[1]));
    values_append(arena, &joined, values_part(values, carry + 2, values.count));
    return joined;
}

/* Returns the two factors, followed by all of `values` but the carry. */
static Values with_factors(Arena *arena, const Op *product, int carry, Values values) {
    Values parted = {0};
    for (int side = 0; side < 2; side++)
        PUSH(arena, parted, factor_of(product, side));
    EACH (i, values)
        if (i != carry) PUSH(arena, parted, values.items[i]);
    return parted;
}

static void carry_factors(Rewriter *rewriter, const Op *loop, int carry, const Op *product) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Block body = *loop->regions[0];
    Values operands = with_factors(arena, product, carry, rewritten_all(rewriter, loop->operands));
    for (int side = 0; side < 2; side++)
        operands.items[side] = build_number(builder, operands.items[side], 0);
    body.results = with_factors(arena, product, carry, body.results);
    block_begin(builder);
    Values arguments =
        block_arguments_like(builder, with_factors(arena, product, carry, body.arguments));
    Values yields =
        rewrite_inline(rewriter, &body, with_product(builder, product, carry, arguments));
    Attributes attributes = loop->attributes;
    attributes.count++;
    Values results =
        build_loop(builder, OP_RECUR, attributes, operands, block_end(builder, yields));
    rewrite_set_all(rewriter, loop->results, with_product(builder, product, carry, results));
}

static bool factor_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_RECUR || op->attributes.form != LOOP_FORM_OPEN) return false;
    for (int carry = 0; carry < op->attributes.count; carry++) {
        const Op *product = carried_product(op, carry);
        if (!product) continue;
        carry_factors(rewriter, op, carry, product);
        return *(bool *)rewriter->context = true;
    }
    return false;
}

void factor_carries(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    for (bool changed = true; changed;) {
        changed = false;
        rewrite_function(module, function, factor_op, &changed);
    }
}
