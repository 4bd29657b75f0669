/* The last part of library-products: it makes fewer and larger calls of them.
 *
 *     dx = contract A1, W1 + contract A2, W2           A = store concat(A1, A2)
 *     dW1 = contract A1, X                     ->      dx = contract A, store concat(W1, W2)
 *     dW2 = contract A2, X                             dW1, dW2 = slices of contract A, X
 *
 * This is the gradient of several projections of one input. First each product moves down to its
 * first use, since nothing fuses across a call of the library. */
#include "passes/gpu/sibling_products.h"

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/work.h"

typedef struct Sinking {
    Arena *arena;
    Block ordered;
    Map waiting; /* the operations that have been passed, but not yet placed */
} Sinking;

static bool is_waiting(const Sinking *sinking, const Value *value) {
    return value->op && set_has(&sinking->waiting, value->op);
}

static void place(Sinking *sinking, Op *op) {
    map_set_pointer(sinking->arena, &sinking->waiting, op, NULL);
    Values inputs = op_inputs(sinking->arena, op);
    EACH (i, inputs)
        if (is_waiting(sinking, inputs.items[i])) place(sinking, inputs.items[i]->op);
    PUSH(sinking->arena, sinking->ordered.ops, op);
}

static void sink_products(Arena *arena, Block *block) {
    Sinking sinking = {.arena = arena};
    EACH (i, block->ops) {
        Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            sink_products(arena, op->regions[region]);
        bool waits = op->kind == OP_STORE || is_device_product(op) ||
                     (op_info(op->kind)->is_view && is_waiting(&sinking, op_operand(op, 0)));
        if (waits)
            set_add(arena, &sinking.waiting, op);
        else
            place(&sinking, op);
    }
    EACH (i, block->ops)
        if (set_has(&sinking.waiting, block->ops.items[i])) place(&sinking, block->ops.items[i]);
    block->ops = sinking.ordered.ops;
}

/* Stores that lie side by side in one. */
typedef struct Joint {
    Values parts; /* the old stores */
    Value *whole;
    int axis;
    const void *scope; /* the builder's, in which it was made */
} Joint;

typedef struct Siblings {
    Uses uses;
    Map joints; /* by each of their parts */
} Siblings;

static bool has_one_use(const Siblings *siblings, const Value *value) {
    return users_of(&siblings->uses, value).count == 1;
}

static void collect_terms(const Siblings *siblings, Arena *arena, const Op *add, Values *terms) {
    EACH (i, add->operands) {
        Value *operand = op_operand(add, i);
        const Op *inner = value_computed_by(operand, SCALAR_ADD);
        if (inner && !inner->attributes.is_compensated && has_one_use(siblings, operand))
            collect_terms(siblings, arena, inner, terms);
        else
            PUSH(arena, *terms, operand);
    }
}

static bool rearranges(const Value *value) {
    return value_defined_by(value, OP_RESHAPE) || value_defined_by(value, OP_TRANSPOSE);
}

/* Whether the two are the same views of like products with weights, which nothing else reads. */
static bool are_alike(const Siblings *siblings, const Value *first, const Value *second) {
    if (!first->op || !second->op || first->op->kind != second->op->kind ||
        !type_equal(&first->type, &second->type) ||
        !attributes_equal(&first->op->attributes, &second->op->attributes) ||
        !has_one_use(siblings, second))
        return false;
    if (rearranges(first))
        return are_alike(siblings, op_operand(first->op, 0), op_operand(second->op, 0));
    return is_device_product(second->op) && shape_is_static(&op_operand(second->op, 1)->type.shape);
}

static Value *unstored(const Rewriter *rewriter, Value *old) {
    return rewritten(rewriter, value_defined_by(old, OP_STORE) ? op_operand(old->op, 0) : old);
}

/* Joins one side's operands of the terms' products along the summed axis. */
static Value *join_operands(Rewriter *rewriter, Values terms, int side) {
    Siblings *siblings = rewriter->context;
    Arena *arena = rewriter->builder->module->arena;
    const Op *product = beneath_views(terms.items[0])->op;
    Joint *joint = NEW(arena, Joint);
    *joint = (Joint){.axis = axes_find(operand_labels(product, side), last_summed_label(product)),
                     .scope = rewriter->builder->scope};
    Values parts = {0};
    EACH (i, terms) {
        Value *old = op_operand(beneath_views(terms.items[i])->op, side);
        PUSH(arena, joint->parts, old);
        PUSH(arena, parts, unstored(rewriter, old));
        map_set_pointer(arena, &siblings->joints, old, joint);
    }
    return joint->whole =
               build_store(rewriter->builder, build_concat(rewriter->builder, parts, joint->axis));
}

static Value *view_like(Builder *builder, const Value *model, Value *product) {
    if (!rearranges(model)) return product;
    return build_like(builder, model->op,
                      VALUES(view_like(builder, op_operand(model->op, 0), product)),
                      model->type.shape);
}

static bool merge_terms(Rewriter *rewriter, const Op *add) {
    const Siblings *siblings = rewriter->context;
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    Values terms = {0}, merged = {0}, others = {0};
    collect_terms(siblings, arena, add, &terms);
    EACH (i, terms) {
        Values *list =
            are_alike(siblings, merged.count ? merged.items[0] : terms.items[i], terms.items[i])
                ? &merged
                : &others;
        PUSH(arena, *list, terms.items[i]);
    }
    if (merged.count < 2) return false;
    Value *left = join_operands(rewriter, merged, 0), *right = join_operands(rewriter, merged, 1);
    Value *sum = view_like(
        builder, merged.items[0],
        build_contraction(builder, left, right, beneath_views(merged.items[0])->op->attributes));
    EACH (i, others)
        sum = build_binary(builder, SCALAR_ADD, sum, rewritten(rewriter, others.items[i]));
    rewrite_set(rewriter, op_result(add), sum);
    return true;
}

/* Whether there is a product like this one, with `part` on that side. */
static bool has_sibling(const Siblings *siblings, const Op *product, int side, const Value *part) {
    Users users = users_of(&siblings->uses, part);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (user && user->kind == OP_CONTRACT &&
            op_operand(user, !side) == op_operand(product, !side) &&
            attributes_equal(&user->attributes, &product->attributes))
            return true;
    }
    return false;
}

/* The builder shares the product of the whole joint among its parts' slices. */
static bool slice_joint_product(Rewriter *rewriter, const Op *product, int side) {
    const Siblings *siblings = rewriter->context;
    Builder *builder = rewriter->builder;
    const Joint *joint = map_get_pointer(&siblings->joints, op_operand(product, side));
    if (!joint || joint->scope != builder->scope) return false;
    int axis =
        axes_find(&product->attributes.axes, operand_labels(product, side)->items[joint->axis]);
    if (axis < 0) return false;
    const Size *start = size_constant(&builder->module->sizes, 0);
    EACH (i, joint->parts) {
        if (!has_sibling(siblings, product, side, joint->parts.items[i])) return false;
        if (i < values_find(joint->parts, op_operand(product, side)))
            start = size_add(start, value_extent(joint->parts.items[i], joint->axis));
    }
    Values operands = rewritten_all(rewriter, product->operands);
    operands.items[side] = joint->whole;
    Value *whole =
        build_contraction(builder, operands.items[0], operands.items[1], product->attributes);
    rewrite_set(
        rewriter, op_result(product),
        build_slice(builder, whole, axis, start, value_extent(op_result(product), axis), 1));
    return true;
}

static bool is_last_addition(const Siblings *siblings, const Op *op) {
    if (op->kind != OP_ELEMENTWISE || op->attributes.scalar != SCALAR_ADD ||
        op->attributes.is_compensated)
        return false;
    Users users = users_of(&siblings->uses, op_result(op));
    return users.count != 1 || !users.items[0] || users.items[0]->kind != OP_ELEMENTWISE ||
           users.items[0]->attributes.scalar != SCALAR_ADD;
}

static bool sibling_op(Rewriter *rewriter, const Op *op) {
    if (is_last_addition(rewriter->context, op)) return merge_terms(rewriter, op);
    return is_device_product(op) &&
           (slice_joint_product(rewriter, op, 0) || slice_joint_product(rewriter, op, 1));
}

void merge_sibling_products(Module *module, Function *function) {
    sink_products(module->arena, function->body);
    rewrite_function(module, function, sibling_op,
                     &(Siblings){.uses = uses_find(module->arena, function->body)});
}
