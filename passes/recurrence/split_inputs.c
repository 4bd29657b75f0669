/* split-inputs: parts a step's product of joined inputs, so that hoist can take those that no carry
 * reaches out of the loop.
 *
 *     next tanh(concat([x_t, h]) @ W)      ->      next tanh(x_t @ W[:n] + h @ W[n:]) */
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/passes.h"

typedef struct Splitting {
    Map stepwise; /* the values that differ from step to step of their own loop */
    Map carried;  /* those of them that depend on a carry */
} Splitting;

static void classify(Arena *arena, Splitting *splitting, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (set_has_any(&splitting->stepwise, op->operands))
            set_add_all(arena, &splitting->stepwise, op->results);
        if (set_has_any(&splitting->carried, op->operands))
            set_add_all(arena, &splitting->carried, op->results);
        if (op->kind == OP_RECUR) {
            Values arguments = op->regions[0]->arguments;
            set_add_all(arena, &splitting->stepwise, arguments);
            set_add_all(arena, &splitting->carried,
                        values_part(arguments, 0, op->attributes.count));
        }
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            classify(arena, splitting, op->regions[region]);
    }
}

static bool is_partly_carried(const Splitting *splitting, const Op *concat) {
    int carried = 0;
    EACH (i, concat->operands) {
        if (!set_has(&splitting->stepwise, op_operand(concat, i))) return false;
        carried += set_has(&splitting->carried, op_operand(concat, i));
    }
    return carried && carried < concat->operands.count;
}

static Value *build_parts(Rewriter *rewriter, const Op *product, int side, const Op *concat) {
    Builder *builder = rewriter->builder;
    int axis = only_summed_axis(product, !side);
    const Size *start = size_constant(&builder->module->sizes, 0);
    Value *total = NULL, *weight = rewritten(rewriter, op_operand(product, !side)), *factors[2];
    EACH (i, concat->operands) {
        factors[side] = rewritten(rewriter, op_operand(concat, i));
        const Size *length = value_extent(factors[side], concat->attributes.axis);
        factors[!side] = build_slice(builder, weight, axis, start, length, 1);
        Value *part = build_contraction(builder, factors[0], factors[1], product->attributes);
        total = total ? build_binary(builder, SCALAR_ADD, total, part) : part;
        start = size_add(start, length);
    }
    return total;
}

static bool split_op(Rewriter *rewriter, const Op *op) {
    const Splitting *splitting = rewriter->context;
    if (op->kind != OP_CONTRACT || op_result(op)->type.element != ELEMENT_F32) return false;
    for (int side = 0; side < 2; side++) {
        const Op *concat = value_defined_by(op_operand(op, side), OP_CONCAT);
        if (!concat || concat->attributes.axis != only_summed_axis(op, side) ||
            set_has(&splitting->stepwise, op_operand(op, !side)) ||
            !is_partly_carried(splitting, concat))
            continue;
        rewrite_set(rewriter, op_result(op), build_parts(rewriter, op, side, concat));
        return true;
    }
    return false;
}

void split_joined_inputs(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Splitting splitting = {0};
    classify(module->arena, &splitting, function->body);
    if (splitting.carried.count) rewrite_function(module, function, split_op, &splitting);
}
