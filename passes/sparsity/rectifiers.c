/* rectifiers: lets a product of one row skip the zeros that a rectifier left in it.
 *
 *     h = max(z, 0)                         y = if rows == 1 { tanh(contract h, W skips_zeros) }
 *     y = tanh(contract h, W)       ->          else { tanh(contract h, W) }
 *
 * A product of one row is bound by memory, so it gains from every weight that it doesn't read.
 * Several rows have their zeros in different places, and share the weights instead. Both forms read
 * the same packed weights, and add the terms that count in the same order. */
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

typedef struct Skipping {
    const Function *function;
    const Target *target;
    WeightValues weights;
    Uses uses;
    Map products; /* each product, by the last elementwise operation that follows it */
} Skipping;

/* Whether about half of the value is zero by construction, as after a rectifier or a gate on each
 * unit. */
static bool is_rectified(const Value *value) {
    const Op *op = value->op;
    if (op && op_info(op->kind)->is_view)
        return op->kind != OP_BROADCAST && is_rectified(op_operand(op, 0));
    if (!op || op->kind != OP_ELEMENTWISE) return false;
    switch (op->attributes.scalar) {
    case SCALAR_MAX:
        return value_is_number(op_operand(op, 0), 0) || value_is_number(op_operand(op, 1), 0);
    case SCALAR_SELECT:
        return value_is_number(op_operand(op, 1), 0) || value_is_number(op_operand(op, 2), 0);
    case SCALAR_CONVERT: return op_operand(op, 0)->type.element == ELEMENT_BOOL;
    case SCALAR_MIN:
    case SCALAR_MULTIPLY: return is_rectified(op_operand(op, 0)) || is_rectified(op_operand(op, 1));
    default: return false;
    }
}

static const Size *row_count(Module *module, const Op *op) {
    const Shape *shape = &op_operand(op, 0)->type.shape;
    Shape rows = shape_remove(*shape, shape->rank - 1);
    return shape_count(&module->sizes, &rows);
}

/* Weights that stay in the cache cost less to read than the nonzeros cost to find. A row of them
 * must also keep all the multiply-adds in flight. */
static bool repays_skipping(Module *module, const Target *target, const Value *weight) {
    return outgrows_cache(target, size_typical(type_bytes(&module->sizes, &weight->type))) &&
           size_value(value_extent(weight, value_rank(weight) - 1)) >=
               (int64_t)target->rates->sums_in_flight * target->lanes;
}

static bool may_gain(Module *module, const Skipping *skipping, const Op *op) {
    const Attributes *labels = &op->attributes;
    if (op->kind != OP_CONTRACT || labels->skips_zeros || summed_shape(op).rank != 1 ||
        !is_weight(&skipping->weights, op_operand(op, 1)) ||
        is_fixed(&skipping->weights, op_operand(op, 0)) ||
        axes_find(&labels->axes, LAST(labels->left)) >= 0 ||
        labels->left.count + labels->right.count - 2 != labels->axes.count)
        return false;
    Range rows = row_count(module, op)->range;
    return rows.least <= 1 && rows.most >= 1 &&
           repays_skipping(module, skipping->target, op_operand(op, 1)) &&
           is_rectified(op_operand(op, 0));
}

/* The operation that alone reads the value, if it can stay in the product's kernel. */
static const Op *follower_of(const Skipping *skipping, const Value *value) {
    Users users = users_of(&skipping->uses, value);
    return users.count == 1 && users.items[0] && users.items[0]->kind == OP_ELEMENTWISE
               ? users.items[0]
               : NULL;
}

static void find_products(Module *module, Skipping *skipping, const Block *block) {
    Map own = {0};
    EACH (i, block->ops)
        set_add(module->arena, &own, block->ops.items[i]);
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i], *last = op;
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            find_products(module, skipping, op->regions[region]);
        if (!may_gain(module, skipping, op)) continue;
        while (set_has(&own, follower_of(skipping, op_result(last))))
            last = follower_of(skipping, op_result(last));
        map_set_pointer(module->arena, &skipping->products, last, op);
    }
}

/* The product, and the work that follows it up to `last`. */
static Value *build_chain(Rewriter *rewriter, const Op *product, const Op *last, bool skips_zeros) {
    Op copy = *product;
    copy.attributes.skips_zeros = skips_zeros;
    Value *value = build_like(rewriter->builder, &copy, rewritten_all(rewriter, product->operands),
                              op_result(product)->type.shape);
    for (const Op *op = product; op != last;) {
        const Op *next = follower_of(rewriter->context, op_result(op));
        Values operands = rewritten_all(rewriter, next->operands);
        operands.items[values_find(next->operands, op_result(op))] = value;
        value = build_like(rewriter->builder, next, operands, value->type.shape);
        op = next;
    }
    return value;
}

static bool skip_op(Rewriter *rewriter, const Op *op) {
    const Skipping *skipping = rewriter->context;
    Builder *builder = rewriter->builder;
    const Op *product = map_get_pointer(&skipping->products, op);
    if (!product) return false;
    builder->span = product->span;
    module_remark(builder->module, "rectifiers", skipping->function, product->span,
                  "a single row reads only the weights of its nonzero inputs");
    Value *rows = build_size(builder, row_count(builder->module, product));
    if (value_is_number(rows, 1)) {
        rewrite_set(rewriter, op_result(op), build_chain(rewriter, product, op, true));
        return true;
    }
    Block *branches[2];
    for (int i = 0; i < 2; i++) {
        block_begin_closed(builder);
        branches[i] = block_end(builder, VALUES(build_chain(rewriter, product, op, i == 0)));
    }
    Value *is_single = build_with_number(builder, SCALAR_EQUAL, rows, 1);
    rewrite_set_all(rewriter, op->results, build_if(builder, is_single, branches[0], branches[1]));
    return true;
}

void skip_rectified_zeros(Module *module, Function *function, const PassOptions *options) {
    if (options->platform.has_blas) return;
    Skipping skipping = {function, platform_lead(&options->platform),
                         weight_values_by_step(module->arena, function->body),
                         .uses = uses_find(module->arena, function->body)};
    find_products(module, &skipping, function->body);
    if (skipping.products.count) rewrite_function(module, function, skip_op, &skipping);
}
