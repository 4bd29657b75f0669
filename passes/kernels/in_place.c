/* Plans the operations that update a tensor in place.
 *
 *     a = exp(x)                         exp(x) is written where b will be
 *     s = sum(a)                  ->     s is finished
 *     b = update(a, piece)               only the updated part is overwritten
 *
 * A tensor that is still needed afterwards is copied first. A chain of such operations, or of
 * sweeps, from a loop's carry to its next value needs no second copy. Nor does a chain of appends
 * from a stream's state to the next. */
#include "passes/kernels/planner.h"

/* Values are numbered in the order that they are computed. */
static int first_id(const Op *op) {
    const Block *region = op->regions[0];
    if (region && region->arguments.count) return region->arguments.items[0]->id;
    for (int side = 0; op->kind == OP_IF && side < 2; side++)
        if (op->regions[side]->ops.count) return first_id(op->regions[side]->ops.items[0]);
    return op_result(op)->id;
}

/* Collects the readers of the value and of its views, if all but `spared` come before `op`. An `if`
 * uses a value by yielding it. */
static bool find_earlier_readers(const KernelFunction *kernels, const Value *value, const Op *op,
                                 int spared, Users *readers) {
    Users users = users_of(&kernels->uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (user == (op->kind == OP_IF ? NULL : op) && spared--) continue;
        if (!user || op_result(user)->id >= first_id(op)) return false;
        if (!op_forwards(user))
            PUSH(kernels->module->arena, *readers, user);
        else if (!find_earlier_readers(kernels, op_result(user), op, 0, readers))
            return false;
    }
    return true;
}

static bool dies_at(const KernelFunction *kernels, const Value *value, const Op *op,
                    Users *readers) {
    return !(value->op && op_forwards(value->op)) &&
           find_earlier_readers(kernels, value, op, 1, readers);
}

bool is_last_yielded_by(const KernelFunction *kernels, const Value *value, const Op *branch) {
    return dies_at(kernels, value, branch, &(Users){0});
}

void demand_base(Planner *planner, const Op *op, const Value *base, Storage storage) {
    Users readers = {0};
    bool dies = op->kind != OP_APPEND && dies_at(planner->kernels, base, op, &readers);
    for (int i = 0; dies && i < readers.count; i++)
        if (set_has(&planner->own_ops, readers.items[i]))
            EACH (j, readers.items[i]->results)
                demand_memory(planner, readers.items[i]->results.items[j]);
    storage.is_overwritten = true;
    storage.spared = dies || op->kind == OP_APPEND ? base : NULL;
    demand_at(planner, base, storage);
}

void plan_update(Planner *planner, const Op *op) {
    Storage storage = settle_anywhere(planner, op_result(op));
    Kernel *kernel = add_copy(planner, op_operand(op, 1),
                              storage_from(storage, op->attributes.axis, op->attributes.start));
    if (op->kind == OP_UPDATE && op->attributes.scalar != SCALAR_REPLACE)
        kernel->outputs.items[0].update = op;
    demand_base(planner, op, op_operand(op, 0), storage);
}

/* Whether nothing else reads this result of the bind's region. A value that the region captures
 * from outside may have other readers there. */
static bool dies_at_end(const KernelFunction *kernels, const Op *bind, const Value *result) {
    return values_find(block_captures(kernels->module->arena, bind->regions[0]), result) < 0 ||
           users_of(&kernels->uses, result).count == 1;
}

/* Returns the value whose memory this one can take over, or NULL. */
static const Value *predecessor(const KernelFunction *kernels, const Value *value,
                                bool only_appending) {
    const Op *op = value->op;
    if (!op) return NULL;
    if (op->kind == OP_APPEND) return op_operand(op, 0);
    if (op->kind == OP_BIND) {
        const Value *inner = op->regions[0]->results.items[value->position];
        return only_appending || dies_at_end(kernels, op, inner) ? inner : NULL;
    }
    if (op_has_plain_carries(op) && can_sweep(op)) {
        /* A sweep may share its kernel with any other reader of its first carry. */
        if (only_appending || value->position >= op->attributes.count ||
            users_of(&kernels->uses, op_operand(op, value->position)).count > 1)
            return NULL;
    } else if (op_has_plain_carries(op)) {
        const Block *body = op->regions[0];
        if (value->position >= op->attributes.count ||
            origin_in_place(kernels, body->results.items[value->position], only_appending) !=
                body->arguments.items[value->position])
            return NULL;
    } else if (only_appending || (op->kind != OP_UPDATE && op->kind != OP_SCATTER)) {
        return NULL;
    }
    const Value *base = op_operand(op, value->position);
    return only_appending || dies_at(kernels, base, op, &(Users){0}) ? base : NULL;
}

const Value *origin_in_place(const KernelFunction *kernels, const Value *value,
                             bool only_appending) {
    for (const Value *earlier = value; earlier;
         earlier = predecessor(kernels, value, only_appending))
        value = earlier;
    return value;
}

bool is_carried_in_place(const KernelFunction *kernels, const Block *body, int carry) {
    const Value *argument = body->arguments.items[carry], *next = body->results.items[carry];
    if (origin_in_place(kernels, next, false) == argument) return true;
    /* A running total is also updated in place: only the operation that replaces an element reads
     * it. */
    Users users = users_of(&kernels->uses, argument);
    return users.count == 1 && users.items[0] == value_defined_by(next, OP_ELEMENTWISE) &&
           users.items[0] && users_of(&kernels->uses, next).count == 1;
}
