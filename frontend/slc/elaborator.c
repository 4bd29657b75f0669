/* The elaborator's errors and limits, and objects to and from C values. */
#include "frontend/slc/elaborator.h"

#include <string.h>

/* These limits are far beyond any real model, and fit a usual stack and memory. */
enum { DEPTH_LIMIT = 2000, STEP_LIMIT = 10 * 1000 * 1000, VALUE_LIMIT = 1000 * 1000 };

void reject(Elaborator *e, const char *format, ...) {
    Text message = {.arena = e->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    if (e->scalar_carry && strstr(text_string(&message), "[]"))
        text_format(&message,
                    "; `%s` starts as a scalar, so give it a shape with `zeros` or `full`",
                    e->scalar_carry);
    if (e->complex_depth && strstr(text_string(&message), "f32["))
        text_append(&message, "; a c64 tensor is shown as one of its f32 parts");
    bail_out(&e->bailout, e->builder.span, "%s", text_string(&message));
}

void reject_kind(Elaborator *e, const char *what, const char *wanted, const Object *got) {
    reject(e, "%s must be %s, but is %s", what, wanted, object_describe(e->arena, got));
}

void point_at(Elaborator *e, Span span) {
    span.caller = e->caller;
    e->builder.span = span;
}

void spend_steps(Elaborator *e, int64_t count) {
    bool is_long = count > STEP_LIMIT - e->steps;
    if (is_long || e->module->value_count > VALUE_LIMIT)
        reject(e, "once unrolled, the model has more than %d %s; a long loop should be a `recur`",
               is_long ? STEP_LIMIT : VALUE_LIMIT, is_long ? "steps" : "tensors");
    e->steps += count;
}

void descend(Elaborator *e) {
    spend_steps(e, 1);
    if (++e->depth > DEPTH_LIMIT)
        reject(e, "calls and expressions are nested too deeply; does a recursion never end?");
}

void ascend(Elaborator *e) {
    e->depth--;
    if (e->module->sizes.overflowed) reject(e, "an integer here doesn't fit in 64 bits");
}

const Size *constant_size(Elaborator *e, int64_t value) {
    return size_constant(&e->module->sizes, value);
}

const Object *make_object(Elaborator *e, Object object) {
    return arena_copy(e->arena, &object, sizeof object);
}

const Object *make_none(void) {
    static const Object none = {.kind = OBJECT_NONE};
    return &none;
}

const Object *make_bool(bool truth) {
    static const Object bools[] = {{OBJECT_BOOL, .truth = false}, {OBJECT_BOOL, .truth = true}};
    return &bools[truth];
}

const Object *make_size(Elaborator *e, const Size *size) {
    check_size(e, size);
    return make_object(e, (Object){OBJECT_INTEGER, .size = size});
}

const Object *make_integer(Elaborator *e, int64_t integer) {
    return make_size(e, constant_size(e, integer));
}

const Object *make_real(Elaborator *e, double real) {
    return make_object(e, (Object){OBJECT_REAL, .real = real});
}

const Object *make_list(Elaborator *e, Objects items) {
    return make_object(e, (Object){OBJECT_LIST, .items = items});
}

const Object *make_pair(Elaborator *e, const Object *first, const Object *second) {
    Objects items = {0};
    PUSH(e->arena, items, first);
    PUSH(e->arena, items, second);
    return make_list(e, items);
}

const Object *make_tensor(Elaborator *e, Value *value) {
    check_shape(e, &value->type.shape);
    return make_object(e, (Object){OBJECT_TENSOR, .value = value});
}

const Object *make_element(Elaborator *e, Element element, bool is_complex) {
    return make_object(e, (Object){OBJECT_ELEMENT, .element = element, .is_complex = is_complex});
}

bool expect_bool(Elaborator *e, const Object *object, const char *what) {
    if (object->kind != OBJECT_BOOL) reject_kind(e, what, "true or false at compile time", object);
    return object->truth;
}

const Size *expect_size(Elaborator *e, const Object *object, const char *what) {
    if (object->kind != OBJECT_INTEGER) reject_kind(e, what, "an integer", object);
    return object->size;
}

int64_t expect_integer(Elaborator *e, const Object *object, const char *what) {
    if (!size_is_constant(expect_size(e, object, what)))
        reject_kind(e, what, "known at compile time", object);
    return size_value(object->size);
}

double expect_real(Elaborator *e, const Object *object, const char *what) {
    if (!object_is_constant(object)) reject_kind(e, what, "a number known at compile time", object);
    return constant_scalar(e, object, ELEMENT_F64).real;
}

const char *expect_string(Elaborator *e, const Object *object, const char *what) {
    if (object->kind != OBJECT_STRING) reject_kind(e, what, "a string", object);
    return object->text;
}

Objects expect_list(Elaborator *e, const Object *object, const char *what) {
    if (object->kind != OBJECT_LIST) reject_kind(e, what, "a list", object);
    spend_steps(e, object->items.count);
    return object->items;
}

Value *expect_tensor(Elaborator *e, const Object *object, const char *what) {
    if (!object_is_numeric(object))
        reject_kind(e, what, object->kind == OBJECT_COMPLEX ? "real" : "a tensor", object);
    return to_element(e, object, common_element(e, OBJECTS(object), what));
}

const Object *as_tensor(Elaborator *e, const Object *object, const char *what) {
    return object->kind == OBJECT_COMPLEX ? to_complex(e, object)
                                          : make_tensor(e, expect_tensor(e, object, what));
}
