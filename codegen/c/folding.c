/* Finds the values that need no name, because they can be written out where they are used. */
#include "codegen/c/printer.h"

#include <limits.h>

/* Operations are visited last to first, and placed by counting down. */
typedef struct Planner {
    bool *folds;
    int *use_place;       /* by id: where a user in the same block is evaluated, or 0 */
    int *next_assignment; /* by a variable's id, or 0 */
    int place, next_write, next_branch;
} Planner;

static bool is_inline_call(const LoopOp *op) {
    return op->kind == LOOP_CALL && op->function->linkage == LINKAGE_INLINE;
}

/* The last place at which evaluating the operation gives the same value. A statement evaluates its
 * operands before it has its effect. */
static int latest_place(const Planner *planner, const LoopOp *op) {
    if (loop_info(op->kind)->is_pure || is_inline_call(op)) return planner->next_branch;
    if (op->kind == LOOP_LOAD && op->is_invariant) return planner->next_branch;
    if (op->kind == LOOP_LOAD || op->kind == LOOP_GET_FIELD) return planner->next_write;
    if (op->kind != LOOP_READ) return 0;
    int assignment = planner->next_assignment[op->operands.items[0]->id];
    return assignment && assignment < planner->next_branch ? assignment : planner->next_branch;
}

static void note_effects(Planner *planner, const LoopOp *op, int place) {
    if (op->kind == LOOP_ASSIGN) {
        planner->next_assignment[op->operands.items[0]->id] = place;
    } else if (loop_info(op->kind)->has_effects && !is_inline_call(op)) {
        planner->next_write = place;
        /* Nothing moves across a loop, an `if`, a call or a change of floating-point mode. */
        if (op->kind != LOOP_STORE && op->kind != LOOP_SET_FIELD) planner->next_branch = place;
    }
}

static void plan_block(Planner *planner, const LoopOps *block) {
    for (int i = block->count - 1; i >= 0; i--) {
        const LoopOp *op = block->items[i];
        plan_block(planner, &op->blocks[1]);
        plan_block(planner, &op->blocks[0]);
        int place = --planner->place, use = planner->use_place[op->id];
        bool keeps_name = op->name && op->kind != LOOP_GET_FIELD;
        bool folds = op->uses == 1 && use && use <= latest_place(planner, op) && !keeps_name;
        planner->folds[op->id] = folds;
        note_effects(planner, op, place);
        /* A loop's end would be evaluated again in every iteration. */
        int count = op->kind == LOOP_FOR ? 1 : op->operands.count;
        for (int j = 0; j < count; j++)
            if (op->operands.items[j]->depth == op->depth)
                planner->use_place[op->operands.items[j]->id] = folds ? use : place;
    }
}

const bool *plan_folding(Arena *arena, const LoopFunction *function) {
    int count = function->op_count + 1;
    Planner planner = {NEW_ARRAY(arena, bool, count), NEW_ARRAY(arena, int, count),
                       NEW_ARRAY(arena, int, count),  .place = count + 1,
                       .next_write = INT_MAX,         .next_branch = INT_MAX};
    plan_block(&planner, &function->body);
    return planner.folds;
}
