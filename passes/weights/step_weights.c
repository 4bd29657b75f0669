/* Part of the pack pass: hoists work on a loop's per-step weights out of the loop, batched over all
 * steps.
 *
 *     recur W_e in W {                              P = store W as panels
 *       y = contract x, (store W_e as panels)  ->   recur P_e in P { y = contract x, P_e }
 *     }
 *
 * Outside the loop, the work depends on the weights alone, and so moves into `prepare`. */
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"
#include "passes/recurrence/batch.h"

typedef struct Lifting {
    WeightValues plain, stepwise;
    Map lifted; /* the operations that were moved out of their loop */
} Lifting;

static bool can_lift(const Lifting *lifting, const Batcher *batcher, const Op *op) {
    if (op_info(op->kind)->region_count || !is_weight(&lifting->stepwise, op_result(op)) ||
        !can_batch(op) || !set_has_any(&batcher->batches, op->operands))
        return false;
    EACH (i, op->operands)
        if (!set_has(&batcher->batches, op_operand(op, i)) &&
            !is_fixed(&lifting->plain, op_operand(op, i)))
            return false;
    return true;
}

/* Notes which hoisted values the loop still reads. Views stay in the loop, and their operands
 * become its sequences. */
static void note_reads(Arena *arena, const Batcher *batcher, Values values, Values *read) {
    EACH (i, values) {
        Value *value = values.items[i];
        if (!set_has(&batcher->batches, value)) continue;
        while (value->op && op_info(value->op->kind)->is_view)
            value = op_operand(value->op, 0);
        if (values_find(*read, value) < 0) PUSH(arena, *read, value);
    }
}

static void lift_block(Batcher *batcher, const Block *block, Values *read) {
    Lifting *lifting = batcher->rewriter->context;
    Arena *arena = batcher->rewriter->builder->module->arena;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            lift_block(batcher, op->regions[region], read);
        if (!can_lift(lifting, batcher, op)) {
            note_reads(arena, batcher, op->operands, read);
            continue;
        }
        EACH (j, op->operands)
            if (!set_has(&batcher->batches, op_operand(op, j)))
                rewrite_early(batcher->rewriter, op_operand(op, j));
        batch_op(batcher, op);
        if (!op_info(op->kind)->is_view) set_add(arena, &lifting->lifted, op);
    }
    note_reads(arena, batcher, block->results, read);
}

static bool lift_op(Rewriter *rewriter, const Op *op) {
    const Lifting *lifting = rewriter->context;
    if (op->kind != OP_RECUR) return set_has(&lifting->lifted, op);
    Arena *arena = rewriter->builder->module->arena;
    Batcher batcher = {rewriter, .length = op->attributes.length};
    Block body = *op->regions[0];
    Values operands = {0}, read = {0};
    body.arguments = (Values){0};
    EACH (i, op->operands) {
        Value *argument = op->regions[0]->arguments.items[i],
              *operand = rewritten(rewriter, op_operand(op, i));
        if (i >= op->attributes.count && is_weight(&lifting->plain, op_operand(op, i))) {
            batch_set(&batcher, argument, operand);
        } else {
            PUSH(arena, operands, operand);
            PUSH(arena, body.arguments, argument);
        }
    }
    size_t before = lifting->lifted.count;
    if (batcher.batches.count) lift_block(&batcher, &body, &read);
    if (lifting->lifted.count == before) return false;
    values_append(arena, &body.arguments, read);
    EACH (i, read)
        PUSH(arena, operands, batch_of(&batcher, read.items[i]));
    rewrite_set_all(rewriter, op->results,
                    build_loop(rewriter->builder, OP_RECUR, op->attributes, operands,
                               rewrite_block(rewriter, &body)));
    return true;
}

void lift_step_weights(Module *module, Function *function) {
    Lifting lifting = {weights_and_tables(module->arena, function->body, false),
                       .stepwise = weights_and_tables(module->arena, function->body, true)};
    if (lifting.stepwise.weights.count > lifting.plain.weights.count)
        rewrite_function(module, function, lift_op, &lifting);
}
