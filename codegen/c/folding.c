/* Finds the values that need no name, because they can be written out where they are used. */
#include "codegen/c/printer.h"

#include <limits.h>

/* A place numbers a statement in the order of execution. Operations are visited last to first, so
 * places are given out by counting down. */
typedef struct Planner {
    bool *folds;
    int *use_place; /* by id: where a user in the same block is evaluated, or 0 */
    int *last_use;  /* by id: the latest of those places, or INT_MAX for a user in another block */
    int *next_assignment; /* by a variable's id: the place of its next assignment, or 0 */
    int place, next_write, next_branch;
} Planner;

/* The last place at which evaluating the operation gives the same value. A statement evaluates its
 * operands before it has its effect. */
static int latest_place(const Planner *planner, const LoopOp *op) {
    if (loop_is_pure(op)) return planner->next_branch;
    if (op->kind == LOOP_LOAD && op->is_invariant) return planner->next_branch;
    if (op->kind == LOOP_LOAD || op->kind == LOOP_GET_FIELD) return planner->next_write;
    if (op->kind != LOOP_READ) return 0;
    int assignment = planner->next_assignment[op->operands.items[0]->id];
    return assignment && assignment < planner->next_branch ? assignment : planner->next_branch;
}

static void note_effects(Planner *planner, const LoopOp *op, int place) {
    if (op->kind == LOOP_ASSIGN) {
        planner->next_assignment[op->operands.items[0]->id] = place;
    } else if (loop_info(op->kind)->has_effects && !loop_is_pure(op)) {
        planner->next_write = place;
        /* Nothing moves across a loop, an `if`, a call or a change of floating-point mode. */
        if (op->kind != LOOP_STORE && op->kind != LOOP_SET_FIELD) planner->next_branch = place;
    }
}

static void note_uses(Planner *planner, const LoopOp *user, int place) {
    EACH (i, user->operands) {
        const LoopOp *operand = user->operands.items[i];
        /* A loop's end would be evaluated again in every iteration. */
        bool is_here = operand->depth == user->depth && !(user->kind == LOOP_FOR && i);
        if (is_here) planner->use_place[operand->id] = place;
        int *last = &planner->last_use[operand->id];
        if (!is_here) *last = INT_MAX;
        if (place > *last) *last = place;
    }
}

static bool is_assigned_call(const LoopOp *op, const LoopOp *next) {
    return op->kind == LOOP_CALL && op->uses == 1 && !op->name && next->kind == LOOP_ASSIGN &&
           next->operands.items[1] == op;
}

static void plan_block(Planner *planner, const LoopOps *block) {
    for (int i = block->count - 1; i >= 0; i--) {
        const LoopOp *op = block->items[i];
        plan_block(planner, &op->blocks[1]);
        plan_block(planner, &op->blocks[0]);
        int place = --planner->place, use = planner->use_place[op->id];
        /* A load or a field shows its name where it is used. */
        bool keeps_name = op->name && op->kind != LOOP_GET_FIELD && op->kind != LOOP_LOAD;
        bool folds = op->uses == 1 && use && use <= latest_place(planner, op) && !keeps_name;
        if (i + 1 < block->count && is_assigned_call(op, block->items[i + 1])) folds = true;
        if (op->kind == LOOP_READ)
            folds = !op->name && planner->last_use[op->id] < INT_MAX &&
                    planner->last_use[op->id] <= latest_place(planner, op);
        planner->folds[op->id] = folds;
        note_effects(planner, op, place);
        note_uses(planner, op, folds ? use : place);
    }
}

const bool *plan_folding(Arena *arena, const LoopFunction *function) {
    int count = function->op_count + 1;
    Planner planner = {
        NEW_ARRAY(arena, bool, count), NEW_ARRAY(arena, int, count), NEW_ARRAY(arena, int, count),
        NEW_ARRAY(arena, int, count),  .place = count + 1,           .next_write = INT_MAX,
        .next_branch = INT_MAX};
    plan_block(&planner, &function->body);
    return planner.folds;
}
