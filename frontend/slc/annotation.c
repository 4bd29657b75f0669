/* Types, as written on arguments and results:
 *
 *     f32[...batch, T, 2 * n, _]
 *
 * In an argument's type, a name that holds no size yet takes the tensor's. One `...` without a
 * known list takes whatever axes are left over, and `_` takes any one. */
#include "frontend/slc/elaborator.h"

#include <string.h>

/* The element types in an annotation that accept any tensor, and any of real floats. */
#define ANY_ELEMENT "tensor"
#define ANY_FLOAT "float"

static bool is_wildcard(const Expression *extent) {
    return extent->kind == EXPRESSION_NAME && string_equal(extent->text, "_");
}

static bool is_unbound(const Scope *scope, const Expression *name) {
    if (name->kind != EXPRESSION_NAME) return false;
    const Object *object = scope_lookup(scope, name->text);
    return !object || object->kind == OBJECT_BUILTIN || object->kind == OBJECT_CLOSURE;
}

static bool is_open_spread(const Scope *scope, const Expression *extent) {
    return extent->kind == EXPRESSION_SPREAD && (!extent->left || is_unbound(scope, extent->left));
}

/* How many axes one item of a type covers. The item must not be an open spread, which is a `...`
 * without a known list. */
static int axes_covered(Elaborator *e, const Scope *scope, const Expression *extent) {
    if (extent->kind != EXPRESSION_SPREAD) return 1;
    return expect_list(e, evaluate(e, scope, extent->left), "what follows `...`").count;
}

/* How many axes the open spread takes, or a negative number if the rank doesn't fit. */
static int spare_axes(Elaborator *e, const Scope *scope, const Expression *type, int rank) {
    bool is_open = false;
    EACH (i, type->items) {
        const Expression *extent = type->items.items[i];
        if (!is_open_spread(scope, extent)) {
            rank -= axes_covered(e, scope, extent);
        } else if (is_open) {
            point_at(e, extent->span);
            reject(e, "only one `...` in a type can be of unknown length");
        } else {
            is_open = true;
        }
    }
    return is_open || rank == 0 ? rank : -1;
}

void bind_extents(Elaborator *e, Scope *scope, const Expression *type, const Object *object) {
    if (!object_is_arithmetic(object)) return;
    Shape shape = shape_of(object);
    int spare = spare_axes(e, scope, type, shape.rank);
    for (int i = 0, axis = 0; spare >= 0 && i < type->items.count; i++) {
        const Expression *extent = type->items.items[i];
        if (is_open_spread(scope, extent)) {
            if (extent->left)
                scope_assign(e->arena, scope, extent->left->text,
                             make_shape(e, &shape, axis, axis + spare));
            axis += spare;
            continue;
        }
        if (is_unbound(scope, extent) && !is_wildcard(extent))
            scope_assign(e->arena, scope, extent->text, make_size(e, shape.extents[axis]));
        axis += axes_covered(e, scope, extent);
    }
}

static const Object *evaluate_element(Elaborator *e, const Scope *scope, const Expression *name) {
    for (Element element = 0; element < TENSOR_ELEMENT_COUNT; element++)
        if (string_equal(name->text, element_name(element))) return make_element(e, element, false);
    if (string_equal(name->text, COMPLEX_NAME)) return make_element(e, ELEMENT_F32, true);
    const Object *object = scope_lookup(scope, name->text);
    if (object && object->kind == OBJECT_ELEMENT) return object;
    point_at(e, name->span);
    reject(e,
           "`%s` is no element type; they are f16, bf16, f32, f64, c64, i8, u8, i16, i32, i64 and "
           "bool",
           name->text);
}

static bool leaves_element_open(const Expression *type) {
    return string_equal(type->left->text, ANY_ELEMENT) || string_equal(type->left->text, ANY_FLOAT);
}

static const Object *wanted_element(Elaborator *e, const Scope *scope, const Expression *type,
                                    const Object *object) {
    if (!leaves_element_open(type)) return evaluate_element(e, scope, type->left);
    const Object *own = element_of(e, object);
    if (string_equal(type->left->text, ANY_ELEMENT)) return own;
    return make_element(e, element_is_float(own->element) ? own->element : ELEMENT_F32, false);
}

static bool mentions_unbound(const Scope *scope, const Expression *node, int depth) {
    if (!node || !depth) return false;
    return is_unbound(scope, node) ||
           (node->kind == EXPRESSION_BINARY && (mentions_unbound(scope, node->left, depth - 1) ||
                                                mentions_unbound(scope, node->right, depth - 1)));
}

static const char *extent_text(Elaborator *e, const Scope *scope, const Expression *extent) {
    enum { SEARCH_DEPTH = 16 };
    if (extent->kind == EXPRESSION_NAME && is_unbound(scope, extent)) return extent->text;
    if (mentions_unbound(scope, extent, SEARCH_DEPTH)) return "_";
    if (is_open_spread(scope, extent)) return "...";
    Objects values = {0};
    evaluate_item(e, scope, extent, &values);
    Text text = {.arena = e->arena};
    EACH (i, values)
        text_format(&text, "%s%s", i ? ", " : "", object_text(e->arena, values.items[i]));
    return text_string(&text);
}

/* Reports a type mismatch, showing every extent of the expected type that is known. */
static _Noreturn void reject_type(Elaborator *e, const Scope *scope, const Expression *type,
                                  const Object *object, const char *what) {
    Text extents = {.arena = e->arena};
    EACH (i, type->items) {
        const char *extent = extent_text(e, scope, type->items.items[i]);
        text_format(&extents, "%s%s", extents.length && *extent ? ", " : "", extent);
    }
    reject(e, "%s must be %s[%s], but is %s", what, type->left->text, text_string(&extents),
           object_is_tensor(object) ? object_text(e->arena, object)
                                    : object_describe(e->arena, object));
}

/* The shape that the type asks for, with the tensor's own extents where it leaves them open. */
static Shape expected_shape(Elaborator *e, const Scope *scope, const Expression *type, Shape shape,
                            int spare) {
    int axis = 0;
    EACH (i, type->items) {
        const Expression *extent = type->items.items[i];
        Objects values = {0};
        if (is_open_spread(scope, extent))
            axis += spare;
        else if (is_wildcard(extent))
            axis++;
        else
            evaluate_item(e, scope, extent, &values);
        EACH (j, values)
            shape.extents[axis++] = expect_size(e, values.items[j], "an extent");
    }
    return shape;
}

static bool fits_element(Elaborator *e, const Object *object, const Object *wanted) {
    const Object *own = element_of(e, object);
    if (object->kind == OBJECT_INTEGER) return wanted->element != ELEMENT_BOOL;
    if (acts_as_real(object)) return element_is_float(wanted->element);
    return own->element == wanted->element && own->is_complex == wanted->is_complex;
}

const Object *check_type(Elaborator *e, const Scope *scope, const Expression *type,
                         const Object *object, const char *what) {
    if (!object_is_arithmetic(object)) reject_type(e, scope, type, object, what);
    const Object *element = wanted_element(e, scope, type, object);
    Shape shape = shape_of(object);
    int spare = spare_axes(e, scope, type, shape.rank);
    if (spare < 0 || !fits_element(e, object, element)) reject_type(e, scope, type, object, what);
    Shape expected = expected_shape(e, scope, type, shape, spare);
    if (!shapes_known_equal(e, &shape, &expected)) reject_type(e, scope, type, object, what);
    if (!acts_as_number(object) && object_is_tensor(object) && shape_equal(&shape, &expected))
        return object;
    if (acts_as_number(object) && leaves_element_open(type) && !shape.rank &&
        element->element == ELEMENT_F32)
        return to_float_tensor(e, object);
    if (element->is_complex) object = to_complex(e, object);
    Objects parts = real_leaves_of(e, object);
    EACH (i, parts)
        parts.items[i] =
            make_tensor(e, stretch(e, to_element(e, parts.items[i], element->element), expected));
    return with_real_leaves(e, object, parts);
}

const Object *declare_argument(Elaborator *e, const Scope *scope, const Formal *formal) {
    const Expression *type = formal->type;
    Objects extents = {0};
    EACH (i, type->items) {
        const Expression *extent = type->items.items[i];
        point_at(e, extent->span);
        if (is_wildcard(extent) || is_open_spread(scope, extent))
            reject(e, "an entry's arguments need all their extents");
        if (extent->kind == EXPRESSION_NAME && !scope_lookup(scope, extent->text) &&
            strlen(extent->text) == 1)
            reject(e, "unknown name `%s`; `dim %s` declares a run-time dimension", extent->text,
                   extent->text);
        evaluate_item(e, scope, extent, &extents);
    }
    const Object *element = evaluate_element(e, scope, type->left);
    point_at(e, type->span);
    Shape shape = expect_shape(e, make_list(e, extents));
    if (element->is_complex) shape = shape_of_pairs(e, shape);
    Value *value = block_argument(&e->builder, (Type){element->element, shape}, formal->name);
    return element->is_complex ? from_pairs(e, value, NULL) : make_tensor(e, value);
}
