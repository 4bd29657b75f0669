/* Moves the loops of a long body into functions, which equal layers then share. A compiler's time
 * grows faster than a function's length, and the tiles of attention are a loop nest in each layer.
 *
 *     for piece { kernel1(k0, n); kernel2(v0, n) }            loop3(k0, n, v0)
 *     for piece { kernel1(k1, n); kernel2(v1, n) }     ->     loop3(k1, n, v1) */
#include "passes/loop/kernel.h"

#include <assert.h>

/* In operations. A longer loop holds whole layers, so the loops inside it are the ones to share. */
enum { SHORTEST_BODY = 1000, SHORTEST_LOOP = 32, LONGEST_LOOP = 600 };

typedef struct Outliner {
    LoopBuilder *builder;
    Map copies;      /* by the body's operation */
    LoopOps imports; /* the body's values, one for each argument */
} Outliner;

static int count_ops(const LoopOp *op) {
    int count = 1;
    for (int side = 0; side < 2; side++)
        EACH (i, op->blocks[side])
            count += count_ops(op->blocks[side].items[i]);
    return count;
}

/* `depth` is that of the block which holds the loop. */
static bool can_move(const LoopOp *op, int depth) {
    if (op->kind == LOOP_RETURN) return false;
    EACH (i, op->operands) {
        const LoopOp *operand = op->operands.items[i];
        bool is_import = operand->kind >= LOOP_ARGUMENT && operand->depth <= depth;
        if (is_import && (operand->kind == LOOP_VARIABLE || operand->type.is_vector)) return false;
    }
    for (int side = 0; side < 2; side++)
        EACH (i, op->blocks[side])
            if (!can_move(op->blocks[side].items[i], depth)) return false;
    return true;
}

static LoopOp *emit_like(LoopBuilder *builder, const LoopOp *op, LoopOps operands) {
    LoopOp pattern = *op;
    pattern.operands = operands;
    return loop_emit(builder, pattern);
}

static LoopOp *copy_of(Outliner *outliner, LoopOp *value) {
    LoopBuilder *builder = outliner->builder;
    if (value->kind < LOOP_ARGUMENT) return emit_like(builder, value, (LoopOps){0});
    LoopOp *copy = map_get_pointer(&outliner->copies, value);
    if (copy) return copy;
    copy = loop_argument(builder, value->type, value->name);
    map_set_pointer(builder->arena, &outliner->copies, value, copy);
    PUSH(builder->module->arena, outliner->imports, value);
    return copy;
}

static void copy_op(Outliner *outliner, const LoopOp *op) {
    LoopBuilder *builder = outliner->builder;
    LoopOps operands = {0};
    EACH (i, op->operands)
        PUSH(builder->arena, operands, copy_of(outliner, op->operands.items[i]));
    if (op->kind == LOOP_FOR) {
        assert(operands.count == 2);
        LoopOp *loop =
            loop_for(builder, op->counter->name, operands.items[0], operands.items[1], op->number);
        loop->unroll = op->unroll;
        map_set_pointer(builder->arena, &outliner->copies, op->counter, loop->counter);
    } else if (op->kind == LOOP_IF) {
        assert(operands.count == 1);
        loop_if(builder, operands.items[0]);
    } else {
        map_set_pointer(builder->arena, &outliner->copies, op, emit_like(builder, op, operands));
        return;
    }
    EACH (i, op->blocks[0])
        copy_op(outliner, op->blocks[0].items[i]);
    if (op->kind == LOOP_IF) loop_else(builder);
    EACH (i, op->blocks[1])
        copy_op(outliner, op->blocks[1].items[i]);
    loop_close(builder);
}

/* The call that replaces the loop. */
static LoopOp *outline(Lowering *lowering, LoopBuilder body, const LoopOp *loop) {
    Arena scratch = {0};
    Emitter emitter = {.builder =
                           loop_function_begin(lowering->loops, body.function->target, "loop",
                                               LINKAGE_PRIVATE, loop_type(MACHINE_VOID))};
    emitter.builder.arena = &scratch;
    Outliner outliner = {.builder = &emitter.builder};
    copy_op(&outliner, loop);
    const LoopFunction *function = shared_function_end(lowering, &emitter, "loop").function;
    body.scope = &(LoopScope){.block = &(LoopOps){0}, .depth = loop->depth};
    return loop_call(&body, function, outliner.imports);
}

static void outline_in(Lowering *lowering, const LoopBuilder *body, LoopOps block) {
    EACH (i, block) {
        LoopOp *op = block.items[i];
        int length = count_ops(op);
        if (length < SHORTEST_LOOP) continue;
        if (op->kind == LOOP_FOR && length <= LONGEST_LOOP && can_move(op, op->depth)) {
            block.items[i] = outline(lowering, *body, op);
            continue;
        }
        outline_in(lowering, body, op->blocks[0]);
        outline_in(lowering, body, op->blocks[1]);
    }
}

void outline_loops(Lowering *lowering, const LoopBuilder *body) {
    if (body->function->op_count >= SHORTEST_BODY) outline_in(lowering, body, body->function->body);
}
