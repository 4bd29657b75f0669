/* Nested lists of tensors, which the IR takes flat, and what lies behind those tensors. */
#include "frontend/slc/elaborator.h"

#include <assert.h>
#include <stdlib.h>

/* Collects the items, at any depth, that aren't lists. */
static void collect_leaves(Elaborator *e, const Object *object, Objects *leaves) {
    descend(e);
    if (object->kind == OBJECT_LIST)
        EACH (i, object->items)
            collect_leaves(e, object->items.items[i], leaves);
    else
        PUSH(e->arena, *leaves, object);
    ascend(e);
}

Objects leaves_of(Elaborator *e, const Object *object) {
    Objects leaves = {0};
    collect_leaves(e, object, &leaves);
    return leaves;
}

/* Rebuilds the nested lists with other leaves, which are taken from `*next` on. */
static const Object *refill(Elaborator *e, const Object *object, Objects leaves, int *next) {
    if (object->kind != OBJECT_LIST) {
        assert(leaves.items && *next < leaves.count);
        return leaves.items[(*next)++];
    }
    Objects items = {0};
    EACH (i, object->items)
        PUSH(e->arena, items, refill(e, object->items.items[i], leaves, next));
    return make_list(e, items);
}

const Object *with_leaves(Elaborator *e, const Object *object, Objects leaves) {
    return refill(e, object, leaves, &(int){0});
}

Objects real_leaves_of(Elaborator *e, const Object *object) {
    Objects leaves = leaves_of(e, object), split = {0};
    EACH (i, leaves) {
        const Object *leaf = leaves.items[i];
        if (leaf->kind != OBJECT_COMPLEX) PUSH(e->arena, split, leaf);
        for (Part part = 0; leaf->kind == OBJECT_COMPLEX && part < PART_COUNT; part++)
            PUSH(e->arena, split, leaf->parts[part]);
    }
    return split;
}

const Object *with_real_leaves(Elaborator *e, const Object *object, Objects leaves) {
    Objects joined = leaves_of(e, object);
    int next = 0;
    EACH (i, joined) {
        bool is_complex = joined.items[i]->kind == OBJECT_COMPLEX;
        assert(leaves.items && next + is_complex < leaves.count);
        const Object *first = leaves.items[next++];
        joined.items[i] = is_complex ? make_complex(e, first, leaves.items[next++]) : first;
    }
    return with_leaves(e, object, joined);
}

Values tensors_in(Elaborator *e, const Object *object) {
    Objects leaves = real_leaves_of(e, object);
    Values values = {0};
    EACH (i, leaves)
        if (leaves.items[i]->kind == OBJECT_TENSOR) PUSH(e->arena, values, leaves.items[i]->value);
    return values;
}

const Object *with_tensors(Elaborator *e, const Object *object, Values values) {
    Objects leaves = real_leaves_of(e, object);
    for (int i = 0, next = 0; i < leaves.count && next < values.count; i++)
        if (leaves.items[i]->kind == OBJECT_TENSOR)
            leaves.items[i] = make_tensor(e, values.items[next++]);
    return with_real_leaves(e, object, leaves);
}

/* Calls a function inside a region. It may only return numbers, tensors and `none`, since a closure
 * or a module could leak the region's values. */
const Object *call_in_region(Elaborator *e, const Object *function, Objects arguments) {
    const Object *result = call_object(e, function, (Arguments){.positional = arguments});
    Objects leaves = real_leaves_of(e, result);
    EACH (i, leaves) {
        const Object *leaf = leaves.items[i];
        if (!object_is_numeric(leaf) && leaf->kind != OBJECT_NONE)
            reject_kind(e, "the function's result", "tensors, numbers or lists of them", leaf);
        if (leaf->kind == OBJECT_REAL) leaves.items[i] = to_float_tensor(e, leaf);
    }
    return with_real_leaves(e, result, leaves);
}

static int by_first_result(const void *left, const void *right) {
    return op_result(*(Op *const *)left)->id - op_result(*(Op *const *)right)->id;
}

Ops ops_behind(Elaborator *e, Values values) {
    Ops ops = {0};
    Map seen = {0};
    Values pending = {0};
    values_append(e->arena, &pending, values);
    while (pending.count) {
        Op *op = pending.items[--pending.count]->op;
        if (!op || map_get_pointer(&seen, op)) continue;
        map_set_pointer(e->arena, &seen, op, op);
        PUSH(e->arena, ops, op);
        values_append(e->arena, &pending, op_inputs(e->arena, op));
    }
    spend_steps(e, ops.count);
    if (ops.count) qsort(ops.items, (size_t)ops.count, sizeof(Op *), by_first_result);
    return ops;
}
