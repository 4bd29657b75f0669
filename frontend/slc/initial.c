/* A parameter's initial values. `uniform` and `normal` give a scalar tensor that stands for a draw,
 * so that any function can be applied to it. It is a parameter that isn't in the module's table.
 *
 * An `init` becomes a recipe (support/recipe.h). The interpreter turns each part that has no draw
 * in it into a table, and the arithmetic on draws is left for whoever knows the seed:
 *
 *     log(uniform(1, 16)) * cumsum(ones([2]))   ->   uniform(1, 16), log(0), table(1, 2),
 *                                                    multiply(1, 2) */
#include "frontend/slc/builtin.h"
#include "ir/interpret/interpret.h"
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

#include <limits.h>
#include <string.h>

/* The views and concatenations through which a value's elements reach the parameter's. */
typedef struct Route {
    const Op *op;
    int operand;
    const struct Route *next;
    Map steps; /* for each value on this route, the number of its step */
} Route;

typedef struct Initial {
    Elaborator *e;
    Map random; /* the values that depend on a draw */
    Route root; /* the last of every route */
    Recipe recipe;
} Initial;

Value *make_draw(Elaborator *e, Parameter distribution) {
    distribution.span = e->builder.span;
    const Parameter *draw = arena_copy(e->arena, &distribution, sizeof distribution);
    set_add(e->arena, &e->draws, draw);
    return build_parameter(&e->builder, draw);
}

static const Parameter *draw_of(const Elaborator *e, const Op *op) {
    bool is_draw = op && op->kind == OP_PARAMETER && set_has(&e->draws, op->attributes.parameter);
    return is_draw ? op->attributes.parameter : NULL;
}

void check_no_draws(Elaborator *e, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        const Parameter *draw = draw_of(e, op);
        if (draw)
            bail_out(&e->bailout, draw->span,
                     "`%s` only gives initial values, for `param` and `buffer`; an entry gets its "
                     "random numbers from std.random",
                     draw->name);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            check_no_draws(e, op->regions[region]);
    }
}

static bool erase_gradient_marks(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_STOP_GRADIENT && op->kind != OP_CUSTOM_GRADIENT) return false;
    Values values = rewritten_all(rewriter, op->operands);
    if (op->kind == OP_CUSTOM_GRADIENT) values = rewrite_inline(rewriter, op->regions[0], values);
    rewrite_set_all(rewriter, op->results, values);
    return true;
}

/* Copies all that a value is computed from into a block of its own, which gives that value. */
static Block *isolate(Elaborator *e, Value *value) {
    Rewriter copier = {&e->builder, .rule = erase_gradient_marks};
    Ops ops = ops_behind(e, VALUES(value));
    block_begin_closed(&e->builder);
    EACH (i, ops)
        rewrite_op(&copier, ops.items[i]);
    return block_end(&e->builder, VALUES(rewritten(&copier, value)));
}

/* Finds the values that depend on a draw, and refuses what can't be known before a run. */
static void survey(Initial *initial, const Block *block) {
    Elaborator *e = initial->e;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        bool is_random = draw_of(e, op) || set_has_any(&initial->random, op_inputs(e->arena, op));
        if (op->kind == OP_PARAMETER && !is_random)
            reject(e, "`init` can't depend on another parameter or buffer");
        if (op->kind == OP_GRAD || op->kind == OP_EXTERNAL)
            reject(e, "`init` can't use %s", op->kind == OP_GRAD ? "`grad`" : "a linked function");
        for (int region = 0; region < op_info(op->kind)->region_count; region++) {
            survey(initial, op->regions[region]);
            is_random |= set_has_any(&initial->random, op->regions[region]->results);
        }
        if (is_random) set_add_all(e->arena, &initial->random, op->results);
    }
}

static void check_known(Elaborator *e, const Block *block) {
    SizeList variables = {0};
    collect_block_variables(block, &variables);
    if (variables.count)
        reject(e, "`init` must be known at compile time, but depends on %s",
               size_string(variables.items[0]));
    if (block_captures(e->arena, block).count)
        reject(e, "`init` can't depend on the arguments of a loop or a gradient around it");
}

static int add_step(Initial *initial, RecipeStep step) {
    PUSH(initial->e->arena, initial->recipe, step);
    return initial->recipe.count - 1;
}

/* Keeps only the first position along an axis if all the others equal it, and says whether it did.
 * `count` is the number of elements, and `inner` the axis's stride. */
static bool drop_repeats(Scalar *data, int64_t *count, int64_t extent, int64_t inner) {
    size_t bytes = (size_t)inner * sizeof *data;
    for (int64_t row = 0; row < *count / inner; row++)
        if (row % extent && memcmp(data + row * inner, data + (row - 1) * inner, bytes) != 0)
            return false;
    *count /= extent;
    for (int64_t row = 0; row < *count / inner; row++)
        memmove(data + row * inner, data + row * extent * inner, bytes);
    return true;
}

/* Uses the array up. It has at least one element. */
static RecipeStep table_of(Elaborator *e, Array *array) {
    RecipeStep table = {RECIPE_TABLE, .element = array->element};
    int64_t count = array_count(array), inner = count;
    for (int axis = 0; axis < array->rank; axis++) {
        inner /= array->shape[axis];
        if (!drop_repeats(array->data, &count, array->shape[axis], inner)) table.axes |= 1U << axis;
    }
    table.count = (int)count;
    table.data = arena_copy(e->arena, array->data, (size_t)count * sizeof(Scalar));
    array_free(array);
    return table;
}

/* Puts a value in its place along the route. The other parts of a concatenation become zeros. */
static Value *follow(Elaborator *e, Value *value, const Route *route) {
    for (; route->op; route = route->next) {
        Values operands = {0};
        EACH (i, route->op->operands) {
            Type type = {value->type.element, op_operand(route->op, i)->type.shape};
            PUSH(e->arena, operands,
                 i == route->operand ? value : build_splat(&e->builder, type, (Scalar){0}));
        }
        Op pattern = {route->op->kind, route->op->attributes, .operands = operands};
        value = build_folded(&e->builder, &pattern,
                             (Type){value->type.element, op_result(route->op)->type.shape});
    }
    return value;
}

static int add_table(Initial *initial, Value *value, const Route *route) {
    Elaborator *e = initial->e;
    Function function = {.name = "init", .body = isolate(e, follow(e, value, route))};
    Error error = {.arena = e->arena};
    Array array;
    if (!interpret(e->module, &function, NULL, NULL, NULL, &array, NULL, &error))
        bail_out(&e->bailout, error.span, "%s", error.message);
    return add_step(initial, table_of(e, &array));
}

static int add_value(Initial *initial, Value *value, Route *route);

static Route *route_through(Initial *initial, const Op *op, int operand, const Route *next) {
    return arena_copy(initial->e->arena, &(Route){op, operand, .next = next}, sizeof(Route));
}

/* Each part after the first replaces what came before, where a table says that it lies. */
static int add_concat(Initial *initial, const Op *op, const Route *route) {
    int whole = add_value(initial, op_operand(op, 0), route_through(initial, op, 0, route));
    for (int i = 1; i < op->operands.count; i++) {
        Route *inner = route_through(initial, op, i, route);
        Type type = {ELEMENT_BOOL, op_operand(op, i)->type.shape};
        Value *truth = build_splat(&initial->e->builder, type, (Scalar){.integer = 1});
        int is_inside = add_table(initial, truth, inner);
        int part = add_value(initial, op_operand(op, i), inner);
        whole =
            add_step(initial, (RecipeStep){RECIPE_SCALAR, op_result(op)->type.element,
                                           SCALAR_SELECT, .operands = {is_inside, part, whole}});
    }
    return whole;
}

static int add_draw(Initial *initial, const Parameter *draw) {
    Scalar data[] = {{.real = draw->initial[0]}, {.real = draw->initial[1]}};
    RecipeKind kind = draw->initializer == INITIAL_UNIFORM ? RECIPE_UNIFORM : RECIPE_NORMAL;
    return add_step(initial,
                    (RecipeStep){kind, ELEMENT_F32, .count = COUNT_OF(data),
                                 .data = arena_copy(initial->e->arena, data, sizeof data)});
}

static int add_random(Initial *initial, const Op *op, Route *route) {
    switch (op->kind) {
    case OP_PARAMETER: return add_draw(initial, op->attributes.parameter);
    case OP_CONCAT: return add_concat(initial, op, route);
    case OP_RESHAPE:
    case OP_TRANSPOSE:
    case OP_BROADCAST:
        return add_value(initial, op_operand(op, 0), route_through(initial, op, 0, route));
    case OP_ELEMENTWISE: break;
    default:
        bail_out(&initial->e->bailout, op->span,
                 "`uniform` and `normal` can only be used element by element; for a random tensor "
                 "to compute with, use std.random with a constant key");
    }
    RecipeStep step = {RECIPE_SCALAR, op_result(op)->type.element, .op = op->attributes.scalar};
    EACH (i, op->operands)
        step.operands[i] = add_value(initial, op_operand(op, i), route);
    return add_step(initial, step);
}

/* A scalar is the same on every route, so a draw has one step however it is used. */
static int add_value(Initial *initial, Value *value, Route *route) {
    Elaborator *e = initial->e;
    if (!value_rank(value)) route = &initial->root;
    const int *known = map_get_pointer(&route->steps, value);
    if (known) return *known;
    descend(e);
    int step = set_has(&initial->random, value) ? add_random(initial, value->op, route)
                                                : add_table(initial, value, route);
    ascend(e);
    map_set_pointer(e->arena, &route->steps, value, arena_copy(e->arena, &step, sizeof step));
    return step;
}

static void set_computed(Elaborator *e, Parameter *parameter, const Object *init) {
    const Type *type = &parameter->type;
    Shape own = shape_of(init), shape = type->shape;
    if (parameter->is_complex) shape = shape_remove(shape, shape.rank - 1);
    if (!broadcasts_to(e, &own, &shape))
        reject(e, "`init` is %s, which doesn't broadcast to the shape %s",
               object_text(e->arena, init), shape_string(e->arena, &shape));
    Value *value = parameter->is_complex ? to_pairs(e, init) : init->value;
    int64_t count = size_value(shape_count(&e->module->sizes, &type->shape));
    if (count > INT_MAX) reject(e, "this parameter is too large for a computed `init`");
    if (!count) return;
    Initial initial = {.e = e};
    const Block *block = isolate(e, stretch(e, value, type->shape));
    check_known(e, block);
    survey(&initial, block);
    block_begin_closed(&e->builder);
    add_value(&initial, block->results.items[0], &initial.root);
    block_end(&e->builder, (Values){0});
    parameter->initializer = INITIAL_COMPUTED;
    parameter->recipe = initial.recipe;
}

void set_initial_values(Elaborator *e, Parameter *parameter, const Object *init) {
    if (!object_is_arithmetic(init) && init->kind != OBJECT_LIST)
        reject_kind(e, "`init`", "a number, a tensor, `uniform(...)` or `normal(...)`", init);
    if (parameter->is_complex) {
        set_computed(e, parameter, to_complex(e, init));
        return;
    }
    if (init->kind == OBJECT_COMPLEX) reject(e, "`init` is complex, so the `dtype` must be c64");
    if (object_is_constant(init)) {
        constant_scalar(e, init, parameter->type.element);
        parameter->initial[0] = expect_real(e, init, "`init`");
        return;
    }
    const Parameter *draw = init->kind == OBJECT_TENSOR ? draw_of(e, init->value->op) : NULL;
    if (!draw) {
        set_computed(e, parameter, make_tensor(e, cast_object(e, init, parameter->type.element)));
        return;
    }
    if (!element_is_float(parameter->type.element))
        reject(e, "a draw is a float; convert it, as in `i64(uniform(0, 10))`");
    parameter->initializer = draw->initializer;
    memcpy(parameter->initial, draw->initial, sizeof parameter->initial);
}
