/* The outermost scope, and the built-in functions whose work is all done at compile time. */
#include "frontend/slc/builtin.h"

#include <math.h>
#include <string.h>

static const Object *builtin_len(Elaborator *e, const Builtin *builtin,
                                 const Object *const *arguments) {
    (void)builtin;
    const Object *object = arguments[0];
    if (object->kind == OBJECT_LIST) return make_integer(e, object->items.count);
    Shape shape = shape_of(object);
    if (!shape.rank) reject(e, "%s has no length", object_describe(e->arena, object));
    return make_size(e, shape.extents[0]);
}

static int64_t range_bound(Elaborator *e, const Object *bound) {
    if (bound->kind == OBJECT_INTEGER && !object_is_constant(bound))
        reject(e,
               "`range` makes a list at compile time, but %s is known only at run time; loop "
               "with `recur`, or make a tensor with `arange`",
               size_string(bound->size));
    return expect_integer(e, bound, "a range's bound");
}

static const Object *builtin_range(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    (void)builtin;
    int64_t next = arguments[1] ? range_bound(e, arguments[0]) : 0;
    int64_t stop = range_bound(e, arguments[arguments[1] ? 1 : 0]);
    int64_t step = arguments[2] ? range_bound(e, arguments[2]) : 1;
    if (!step) reject(e, "a range's step can't be 0");
    spend_steps(e, (int64_t)fmin(fmax(((double)stop - (double)next) / (double)step, 0), 1e18) * 4);
    Objects items = {0};
    while (step > 0 ? next < stop : next > stop) {
        PUSH(e->arena, items, make_integer(e, next));
        if (step > 0 ? next > INT64_MAX - step : next < INT64_MIN - step) break;
        next += step;
    }
    return make_list(e, items);
}

static const Object *builtin_int(Elaborator *e, const Builtin *builtin,
                                 const Object *const *arguments) {
    (void)builtin;
    if (arguments[0]->kind == OBJECT_INTEGER) return arguments[0];
    double real = expect_real(e, arguments[0], "the argument of `int`");
    if (!(fabs(real) < 0x1p63))
        reject(e, "no integer holds %s", object_describe(e->arena, arguments[0]));
    return make_integer(e, (int64_t)real);
}

static const Object *builtin_float(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    (void)builtin;
    return make_real(e, expect_real(e, arguments[0], "the argument of `float`"));
}

static const Object *builtin_is_kind(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)e;
    return make_bool(arguments[0]->kind == (ObjectKind)builtin->variant);
}

static const Object *builtin_is_tensor(Elaborator *e, const Builtin *builtin,
                                       const Object *const *arguments) {
    (void)e, (void)builtin;
    return make_bool(object_is_tensor(arguments[0]));
}

static const Object *builtin_is_constant(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    (void)e, (void)builtin;
    const Object *object = arguments[0];
    return make_bool(
        object_is_constant(object->kind == OBJECT_COMPLEX ? object->parts[PART_REAL] : object));
}

static const Object *builtin_initializer(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    double first = arguments[0] ? expect_real(e, arguments[0], "an initializer's argument") : 0;
    double second = arguments[1] ? expect_real(e, arguments[1], "an initializer's argument") : 1;
    bool is_uniform = builtin->variant == INITIAL_UNIFORM;
    if (!isfinite(first) || !isfinite(second) || second < (is_uniform ? first : 0))
        reject(e, "there is no distribution %s(%g, %g)", builtin->name, first, second);
    Parameter distribution = {builtin->name, .type.element = ELEMENT_F32,
                              .initializer = (Initializer)builtin->variant,
                              .initial = {first, second}};
    return make_tensor(e, make_draw(e, distribution));
}

static const Object *builtin_parameter(Elaborator *e, const Builtin *builtin,
                                       const Object *const *arguments) {
    bool is_buffer = builtin->variant;
    const Object *init = arguments[1], *dtype = arguments[2];
    Parameter parameter = {.type = {ELEMENT_F32, expect_shape(e, arguments[0])},
                           .is_buffer = is_buffer};
    if (dtype && dtype->kind != OBJECT_ELEMENT) reject_kind(e, "`dtype`", "an element type", dtype);
    if (dtype && !is_buffer && !element_is_float(dtype->element))
        reject(e, "a `param` is trained, so it holds floats; a `buffer` can be %s",
               element_name(dtype->element));
    if (dtype) parameter.type.element = dtype->element;
    parameter.is_complex = dtype && dtype->is_complex;
    return declare_parameter(e, parameter, init);
}

const Builtin compile_time_builtins[] = {
    {"len", "x", builtin_len, 0},
    {"range", "start stop? step?", builtin_range, 0},
    {"int", "x", builtin_int, 0},
    {"float", "x", builtin_float, 0},
    {"is_constant", "x", builtin_is_constant, 0},
    {"is_list", "x", builtin_is_kind, OBJECT_LIST},
    {"is_string", "x", builtin_is_kind, OBJECT_STRING},
    {"is_tensor", "x", builtin_is_tensor, 0},
    {"uniform", "low? high?", builtin_initializer, INITIAL_UNIFORM},
    {"normal", "mean? std?", builtin_initializer, INITIAL_NORMAL},
    {"param", "shape init? dtype?", builtin_parameter, false},
    {"buffer", "shape init? dtype?", builtin_parameter, true},
    {0},
};

static Formals read_signature(Arena *arena, const char *signature) {
    Formals formals = {0};
    while (*signature) {
        size_t dots = strspn(signature, "."), length = strcspn(signature + dots, "? ");
        Formal formal = {.name = string_copy(arena, signature + dots, length), .is_variadic = dots};
        signature += dots + length;
        formal.is_optional = *signature == '?';
        signature += strspn(signature, "? ");
        PUSH(arena, formals, formal);
    }
    return formals;
}

const Object *make_builtin(Elaborator *e, const Builtin *builtin) {
    return make_object(e, (Object){OBJECT_BUILTIN, .builtin = builtin,
                                   .formals = read_signature(e->arena, builtin->signature)});
}

const Scope *builtin_scope(Elaborator *e) {
    const Builtin *tables[] = {compile_time_builtins, math_builtins,   tensor_builtins,
                               gradient_builtins,     record_builtins, control_builtins,
                               stream_builtins,       config_builtins, known_builtins,
                               decided_builtins,      print_builtins,  complex_builtins};
    Scope *scope = scope_create(e->arena, (ScopeView){0});
    for (int i = 0; i < COUNT_OF(tables); i++) {
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            scope_assign(e->arena, scope, builtin->name, make_builtin(e, builtin));
    }
    for (Element element = 0; element < TENSOR_ELEMENT_COUNT; element++)
        scope_assign(e->arena, scope, element_name(element), make_element(e, element, false));
    scope_assign(e->arena, scope, COMPLEX_NAME, make_element(e, ELEMENT_F32, true));
    scope_assign(e->arena, scope, "inf", make_real(e, INFINITY));
    scope_assign(e->arena, scope, "nan", make_real(e, NAN));
    scope_assign(e->arena, scope, "pi", make_real(e, M_PI));
    return scope;
}
