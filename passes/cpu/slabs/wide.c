#include "passes/cpu/slabs/wide.h"

#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/tiling.h"
#include "passes/analysis/wide_state.h"
#include "support/integer.h"

#include <math.h>

/* A wide value has this many times the elements of a narrow one. An MLP's hidden layer has fewer.
 */
enum { WIDE_RATIO = 8, LARGE_DIMENSION = 1024 };

/* A set of merged cones. */
typedef struct Part {
    struct Part *parent;
    Cone cone;
    bool escapes;
} Part;

typedef struct Search {
    Arena *arena;
    Cones *cones;
    Map varying;  /* the values that depend on an argument */
    Map inside;   /* the wide values, and the narrow ones that follow cheaply from them */
    Map escaping; /* the wide values that something needs whole */
    Map levels;   /* how often the way to a value has left the inside */
    Map parts;    /* by operation and level */
    VECTOR(Part *) all;
    bool has_reversed_loop;
} Search;

double many_elements(const Value *value) {
    double count = 1;
    for (int axis = 0; axis < value_rank(value); axis++)
        count *= size_estimate(value_extent(value, axis), LARGE_DIMENSION);
    return count;
}

static double stored_elements(const Value *value) {
    return fmin(many_elements(value), many_elements(beneath_views(value)));
}

bool is_elementwise_loop(const Op *op) {
    if ((op->kind != OP_RECUR && op->kind != OP_SCAN) || !op->attributes.count ||
        op->attributes.form != LOOP_FORM_OPEN)
        return false;
    const Block *body = op->regions[0];
    const Shape *shape = &body->arguments.items[0]->type.shape;
    EACH (i, body->arguments)
        if (!shape_equal(&body->arguments.items[i]->type.shape, shape)) return false;
    EACH (i, body->results)
        if (!shape_equal(&body->results.items[i]->type.shape, shape)) return false;
    EACH (i, body->ops) {
        const Op *inner = body->ops.items[i];
        if (inner->regions[0]) return false;
        bool is_alike =
            inner->kind == OP_ELEMENTWISE && shape_equal(&op_result(inner)->type.shape, shape);
        if (!is_alike && !is_generated(op_result(inner))) return false;
    }
    return true;
}

static bool can_be_cut(const Op *op) {
    return (has_domain(op) && !op->regions[0]) || op->kind == OP_CHECK_INDEX ||
           is_elementwise_loop(op);
}

static bool is_cheap(const Op *op) {
    return op->kind == OP_ELEMENTWISE || op->kind == OP_REDUCE || op_info(op->kind)->is_view;
}

static int level_of(const Search *search, const Value *value) {
    const int *level = map_get_pointer(&search->levels, value);
    return level ? *level : 0;
}

/* The fewest elements with which a result of the operation is wide. */
static double wide_from(const Search *search, const Op *op, Values inputs) {
    double widest = 0, largest = 1;
    EACH (i, inputs) {
        const Value *input = inputs.items[i];
        if (set_has(&search->cones->wide, input)) widest = fmax(widest, many_elements(input));
        if (set_has(&search->varying, input)) largest = fmax(largest, stored_elements(input));
    }
    if (widest) return widest / WIDE_RATIO + 1;
    bool only_repeats = op_info(op->kind)->is_view || !set_has_any(&search->varying, inputs);
    return only_repeats ? INFINITY : largest * WIDE_RATIO;
}

static Part *root_of(Part *part) {
    while (part->parent)
        part = part->parent;
    return part;
}

/* Adds an operation to the part, with all that leads to it there. */
static void take_in(Search *search, Part *part, const Op *op, int level) {
    const intptr_t key[] = {(intptr_t)op, level};
    Part *known = map_get(&search->parts, key, sizeof key);
    if (known) {
        if (root_of(known) != root_of(part)) root_of(known)->parent = root_of(part);
        return;
    }
    map_set(search->arena, &search->parts, key, sizeof key, part);
    part->escapes |= set_has_any(&search->escaping, op->results);
    Values inputs = op_inputs(search->arena, op);
    EACH (i, inputs) {
        const Value *input = inputs.items[i];
        if (set_has(&search->inside, input) &&
            (set_has(&search->cones->wide, input) || level_of(search, input) == level))
            take_in(search, part, input->op, level);
    }
    PUSH(search->arena, part->cone.members, op);
}

static void classify(Search *search, const Op *op) {
    Arena *arena = search->arena;
    Values inputs = op_inputs(arena, op);
    double fewest = can_be_cut(op) ? wide_from(search, op, inputs) : INFINITY;
    EACH (i, op->results)
        if (many_elements(op->results.items[i]) >= fewest)
            set_add(arena, &search->cones->wide, op->results.items[i]);
    bool is_inside = set_has_any(&search->cones->wide, op->results) ||
                     (can_be_cut(op) && set_has_any(&search->cones->wide, inputs)) ||
                     (is_cheap(op) && set_has_any(&search->inside, inputs));
    int level = 0;
    EACH (i, inputs) {
        bool leaves = !is_inside && set_has(&search->inside, inputs.items[i]);
        level = (int)larger(level, level_of(search, inputs.items[i]) + leaves);
        if (leaves && set_has(&search->cones->wide, inputs.items[i]))
            set_add(arena, &search->escaping, inputs.items[i]);
    }
    search->has_reversed_loop |= op_is_control(op) && op->attributes.reverse;
    if (is_inside) set_add_all(arena, &search->inside, op->results);
    if (set_has_any(&search->varying, inputs)) set_add_all(arena, &search->varying, op->results);
    EACH (i, op->results)
        map_set_pointer(arena, &search->levels, op->results.items[i],
                        arena_copy(arena, &level, sizeof level));
}

static void start_parts(Search *search, const Uses *uses, const Op *op) {
    const Map *wide = &search->cones->wide;
    if (!set_has_any(wide, op->operands) && !set_has_any(wide, op->results)) return;
    EACH (i, op->results) {
        Value *exit = op->results.items[i];
        if (!set_has(&search->inside, exit) || set_has(wide, exit) || !users_of(uses, exit).count)
            continue;
        Part *part = NEW(search->arena, Part);
        PUSH(search->arena, search->all, part);
        PUSH(search->arena, part->cone.exits, exit);
        take_in(search, part, op, level_of(search, exit));
    }
}

static void join_parts(const Search *search) {
    Arena *arena = search->arena;
    EACH (i, search->all) {
        Part *part = search->all.items[i], *root = root_of(part);
        if (part == root) continue;
        EACH (j, part->cone.members)
            PUSH(arena, root->cone.members, part->cone.members.items[j]);
        values_append(arena, &root->cone.exits, part->cone.exits);
        root->escapes |= part->escapes;
    }
}

static void publish(const Search *search, const Uses *uses, Cone *cone) {
    EACH (i, cone->members) {
        const Op *op = cone->members.items[i];
        if (is_elementwise_loop(op) && set_has(&search->cones->wide, LAST(op->results)) &&
            (!cone->anchor || op->attributes.reverse))
            cone->anchor = LAST(op->results);
    }
    cone->needs_all_time =
        cone->anchor && search->has_reversed_loop && !only_reading_sum(uses, cone->anchor->op);
    for (int i = 0; !cone->anchor && i < cone->members.count; i++) {
        const Op *op = cone->members.items[i];
        if (op->kind == OP_CONTRACT && set_has(&search->cones->wide, op_result(op)))
            cone->anchor = op_result(op);
    }
    EACH (i, cone->exits)
        map_set_pointer(search->arena, &search->cones->by_exit, cone->exits.items[i], cone);
    PUSH(search->arena, search->cones->all, cone);
}

/* Each block is searched alone, and takes what it reads from outside to be narrow. */
static void search_block(Arena *arena, Cones *cones, const Uses *uses, const Block *block,
                         Map *varying) {
    Search search = {arena, cones, .varying = *varying};
    set_add_all(arena, &search.varying, block->arguments);
    EACH (i, block->ops)
        classify(&search, block->ops.items[i]);
    EACH (i, block->results)
        if (set_has(&cones->wide, block->results.items[i]))
            set_add(arena, &search.escaping, block->results.items[i]);
    EACH (i, block->ops)
        start_parts(&search, uses, block->ops.items[i]);
    join_parts(&search);
    EACH (i, search.all)
        if (!search.all.items[i]->parent && !search.all.items[i]->escapes)
            publish(&search, uses, &search.all.items[i]->cone);
    *varying = search.varying;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        bool is_open = op_is_control(op) && op->attributes.form == LOOP_FORM_OPEN;
        for (int region = 0; is_open && region < op_info(op->kind)->region_count; region++)
            search_block(arena, cones, uses, op->regions[region], varying);
    }
}

Cones cones_find(Arena *arena, const Block *block) {
    Cones cones = {0};
    Uses uses = uses_find(arena, block);
    search_block(arena, &cones, &uses, block, &(Map){0});
    return cones;
}
