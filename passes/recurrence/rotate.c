/* rotate: starts a step with the products that used to end it.
 *
 *     d = recur from d reverse {              r, u = recur from d, 0 reverse {
 *       r, u = f(d)                   ->        next f(r + u @ W)
 *       next r + u @ W                        }
 *     }                                       d = r + u @ W
 *
 * Elementwise work can be fused with the product before it, but not with the one after. So f, which
 * in the gradient of a recurrence reads every saved activation, now runs on the sums before they
 * are stored, and on all the threads. The price is one more product, on zeros, whose result is
 * dropped in case W isn't finite. Only loops that run backwards pay it, since they are never the
 * single step of a stream. */
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* A product whose operand on `side` changes from step to step, and becomes a carry. */
typedef struct Product {
    const Op *op;
    int side;
} Product;

/* The terms that add up to a carry's next value. */
typedef struct Terms {
    VECTOR(Product) products;
    Values others;
} Terms;

typedef struct Rotation {
    Arena *arena;
    Uses uses;    /* in the loop's body */
    Map stepwise; /* the results of its operations */
    const Op *loop;
    Terms *terms; /* for each carry */
} Rotation;

/* Returns which operand of a product the step computes, if the other comes from outside the loop.
 * Otherwise it returns -1. */
static int computed_side(const Rotation *rotation, const Op *op) {
    if (op->kind != OP_CONTRACT || !summed_shape(op).rank) return -1;
    int side = set_has(&rotation->stepwise, op_operand(op, 1));
    const Value *other = op_operand(op, !side);
    bool is_outside = !set_has(&rotation->stepwise, other) &&
                      values_find(rotation->loop->regions[0]->arguments, other) < 0;
    return is_outside && set_has(&rotation->stepwise, op_operand(op, side)) ? side : -1;
}

static void find_terms(const Rotation *rotation, Value *value, Terms *terms) {
    const Op *op = value->op;
    bool is_own =
        set_has(&rotation->stepwise, value) && users_of(&rotation->uses, value).count == 1;
    if (is_own && op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_ADD) {
        EACH (i, op->operands)
            find_terms(rotation, op_operand(op, i), terms);
    } else if (is_own && computed_side(rotation, op) >= 0) {
        PUSH(rotation->arena, terms->products, (Product){op, computed_side(rotation, op)});
    } else {
        PUSH(rotation->arena, terms->others, value);
    }
}

static bool plan_rotation(Rotation *rotation) {
    const Block *body = rotation->loop->regions[0];
    int carries = rotation->loop->attributes.count, products = 0;
    rotation->uses = uses_find(rotation->arena, body);
    rotation->terms = NEW_ARRAY(rotation->arena, Terms, carries);
    EACH (i, body->ops)
        set_add_all(rotation->arena, &rotation->stepwise, body->ops.items[i]->results);
    for (int i = 0; i < carries; i++) {
        find_terms(rotation, body->results.items[i], &rotation->terms[i]);
        products += rotation->terms[i].products.count;
    }
    return products > 0;
}

/* The new loop has a carry for each product's operand, and then the old loop's carries, sequences
 * and outputs. Given such a list, this adds the postponed products to the carries, and returns the
 * old loop's values. `has_stepped` is false as long as no product has been postponed. */
static Values finish_sums(Rewriter *rewriter, const Rotation *rotation, Values rotated, int added,
                          Value *has_stepped) {
    Builder *builder = rewriter->builder;
    Values values = {0};
    values_append(rotation->arena, &values, values_part(rotated, added, rotated.count));
    Span outer = builder->span;
    for (int i = 0, next = 0; i < rotation->loop->attributes.count; i++)
        EACH (j, rotation->terms[i].products) {
            Product product = rotation->terms[i].products.items[j];
            Values operands = rewritten_all(rewriter, product.op->operands);
            operands.items[product.side] = rotated.items[next++];
            builder->span = product.op->span;
            Value *term = build_like(builder, product.op, operands, values.items[i]->type.shape);
            term = build_select(builder, build_broadcast_to(builder, has_stepped, term->type.shape),
                                term, build_number(builder, term, 0));
            values.items[i] = build_binary(builder, SCALAR_ADD, values.items[i], term);
        }
    builder->span = outer;
    return values;
}

static Value *sum_others(Rewriter *rewriter, const Terms *terms, const Value *carry) {
    Values others = rewritten_all(rewriter, terms->others);
    Value *sum = others.count ? others.items[0] : build_number(rewriter->builder, carry, 0);
    for (int i = 1; i < others.count; i++)
        sum = build_binary(rewriter->builder, SCALAR_ADD, sum, others.items[i]);
    return sum;
}

static Values computed_operands(const Rotation *rotation) {
    Values operands = {0};
    for (int i = 0; i < rotation->loop->attributes.count; i++)
        EACH (j, rotation->terms[i].products) {
            Product product = rotation->terms[i].products.items[j];
            PUSH(rotation->arena, operands, op_operand(product.op, product.side));
        }
    return operands;
}

static Block *rotate_body(Rewriter *rewriter, const Rotation *rotation, Values computed) {
    Builder *builder = rewriter->builder;
    const Block *body = rotation->loop->regions[0];
    block_begin(builder);
    Values arguments = block_arguments_like(builder, computed);
    values_append(rotation->arena, &arguments, block_arguments_like(builder, body->arguments));
    Value *has_stepped = block_argument(builder, (Type){.element = ELEMENT_BOOL}, "has_stepped");
    Values results = rewrite_inline(
        rewriter, body, finish_sums(rewriter, rotation, arguments, computed.count, has_stepped));
    Values next = rewritten_all(rewriter, computed);
    EACH (i, results) {
        bool has_products =
            i < rotation->loop->attributes.count && rotation->terms[i].products.count;
        PUSH(rotation->arena, next,
             has_products ? sum_others(rewriter, &rotation->terms[i], results.items[i])
                          : results.items[i]);
    }
    return block_end(builder, next);
}

static bool rotate_op(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Rotation rotation = {builder->module->arena, .loop = op};
    if (op->kind != OP_RECUR || !op->attributes.reverse || !plan_rotation(&rotation)) return false;
    Values computed = computed_operands(&rotation), operands = {0};
    EACH (i, computed)
        PUSH(rotation.arena, operands, build_number(builder, computed.items[i], 0));
    values_append(rotation.arena, &operands, rewritten_all(rewriter, op->operands));
    Attributes attributes = op->attributes;
    Value *later_steps = build_reverse(
        builder, build_iota(builder, size_constant(&builder->module->sizes, 0), attributes.length),
        0);
    PUSH(rotation.arena, operands, build_with_number(builder, SCALAR_NOT_EQUAL, later_steps, 0));
    attributes.count += computed.count;
    Block *body = rotate_body(rewriter, &rotation, computed);
    Values results = build_loop(builder, OP_RECUR, attributes, operands, body);
    Value *has_steps =
        build_with_number(builder, SCALAR_NOT_EQUAL, build_size(builder, attributes.length), 0);
    rewrite_set_all(rewriter, op->results,
                    finish_sums(rewriter, &rotation, results, computed.count, has_steps));
    module_remark(
        builder->module, "rotate", rewriter->context, op->span,
        "each backward step starts with its product, and its elementwise work joins that kernel");
    return true;
}

void rotate_steps(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, rotate_op, function);
}
