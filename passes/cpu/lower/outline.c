/* Moves the loops of a long body into functions, which equal layers then share. A compiler's time
 * grows faster than a function's length, and the tiles of attention are a loop nest in each layer.
 *
 *     for piece { kernel1(k0, n); kernel2(v0, n) }            loop3(k0, n, v0)
 *     for piece { kernel1(k1, n); kernel2(v1, n) }     ->     loop3(k1, n, v1) */
#include "ir/loop/copy.h"
#include "passes/lower/lowering.h"

/* These lengths count operations. A loop above the longest holds whole layers, so the loops inside
 * it are the ones to share. All three are tuned break-even points for code size. */
enum { SHORTEST_BODY = 1000, SHORTEST_LOOP = 32, LONGEST_LOOP = 600 };

static int count_ops(const LoopOp *op) {
    int count = 1;
    for (int side = 0; side < 2; side++)
        EACH (i, op->blocks[side])
            count += count_ops(op->blocks[side].items[i]);
    return count;
}

/* Whether the operation can move to another function. `depth` is that of the block which holds the
 * loop. */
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

/* The copier's context lists the values that the body passes, one for each argument. */
static LoopOp *import_as_argument(LoopCopier *copier, LoopOp *value) {
    LoopOps *imports = copier->context;
    PUSH(copier->builder->module->arena, *imports, value);
    return loop_argument(copier->builder, value->type, value->name);
}

/* Moves the loop into a function, and returns the call that replaces it. */
static LoopOp *outline(Lowering *lowering, LoopBuilder body, const LoopOp *loop) {
    Arena scratch = {0};
    Emitter emitter = {.builder =
                           loop_function_begin(lowering->loops, body.function->target, "loop",
                                               LINKAGE_PRIVATE, loop_type(MACHINE_VOID))};
    emitter.builder.arena = &scratch;
    LoopOps imports = {0};
    loop_copy(&(LoopCopier){&emitter.builder, import_as_argument, .context = &imports}, loop);
    const LoopFunction *function =
        shared_function_end(lowering, &emitter,
                            string_format(&scratch, "loop %s", loop->counter->name))
            .function;
    body.scope = &(LoopScope){.block = &(LoopOps){0}, .depth = loop->depth};
    return loop_call(&body, function, imports);
}

/* Whether the operation uses vectors or stores inside a loop, rather than only calling and
 * checking. */
static bool computes(const LoopOp *op, bool is_in_loop) {
    if (op->type.is_vector || (is_in_loop && op->kind == LOOP_STORE)) return true;
    for (int side = 0; side < 2; side++)
        EACH (i, op->blocks[side])
            if (computes(op->blocks[side].items[i], is_in_loop || op->kind == LOOP_FOR))
                return true;
    return false;
}

static void outline_in(Lowering *lowering, const LoopBuilder *body, LoopOps block) {
    EACH (i, block) {
        LoopOp *op = block.items[i];
        int length = count_ops(op);
        if (length < SHORTEST_LOOP && !computes(op, false)) continue;
        if (op->kind == LOOP_FOR && length <= LONGEST_LOOP && can_move(op, op->depth)) {
            block.items[i] = outline(lowering, *body, op);
            continue;
        }
        outline_in(lowering, body, op->blocks[0]);
        outline_in(lowering, body, op->blocks[1]);
    }
}

void outline_loops(Lowering *lowering, const LoopBuilder *body) {
    LoopFunction *function = body->function;
    if (function->op_count >= SHORTEST_BODY || function->is_dispatcher)
        outline_in(lowering, body, function->body);
    EACH (i, function->body)
        function->is_dispatcher &= !computes(function->body.items[i], false);
}
