/* Type promotion, as in PyTorch. A float outranks an integer, and an integer a bool. Two types of
 * one rank meet in the narrowest that holds both. A number has no width of its own, so an i32
 * tensor plus 1 is still i32, and an f64 tensor times 0.1 uses the double 0.1. */
#include "frontend/slc/elaborator.h"

#include <math.h>

static int rank_of(Element element) {
    return element_is_float(element) ? 2 : element != ELEMENT_BOOL;
}

Element wider_element(Element left, Element right) {
    if (left == right) return left;
    if (rank_of(left) != rank_of(right)) return rank_of(left) > rank_of(right) ? left : right;
    if (element_bytes(left) != element_bytes(right))
        return element_bytes(left) > element_bytes(right) ? left : right;
    return element_is_float(left) ? ELEMENT_F32 : ELEMENT_I16;
}

bool acts_as_number(const Object *object) {
    return object_is_number(object) || (object->kind == OBJECT_TENSOR && object->as_double);
}

bool acts_as_real(const Object *object) {
    if (object->kind != OBJECT_TENSOR) return object->kind == OBJECT_REAL;
    return object->as_double && value_is_float(object->value);
}

const Object *make_number_tensor(Elaborator *e, Value *value, Value *as_double) {
    if (!as_double) as_double = build_convert(&e->builder, value, ELEMENT_F64);
    return make_object(e, (Object){OBJECT_TENSOR, .value = value, .as_double = as_double});
}

const Object *to_float_tensor(Elaborator *e, const Object *numeric) {
    Value *value = to_element(e, numeric, ELEMENT_F32);
    return acts_as_number(numeric)
               ? make_number_tensor(e, value, to_element(e, numeric, ELEMENT_F64))
               : make_tensor(e, value);
}

Element common_element(Elaborator *e, Objects operands, const char *what) {
    Element element = ELEMENT_BOOL;
    bool has_integer = false, has_real = false;
    EACH (i, operands) {
        const Object *operand = operands.items[i];
        if (operand->kind == OBJECT_COMPLEX)
            reject(e, "%s takes real numbers, but is given %s; take its `real`, `imag` or `abs`",
                   what, object_describe(e->arena, operand));
        if (!object_is_numeric(operand))
            reject(e, "%s takes numbers and tensors, but is given %s", what,
                   object_describe(e->arena, operand));
        has_integer |= operand->kind == OBJECT_INTEGER;
        if (acts_as_real(operand))
            has_real = true;
        else if (operand->kind == OBJECT_TENSOR)
            element = wider_element(element, operand->value->type.element);
    }
    if (has_real && !element_is_float(element)) return ELEMENT_F32;
    return element == ELEMENT_BOOL && has_integer ? ELEMENT_I64 : element;
}

const Object *element_of(Elaborator *e, const Object *arithmetic) {
    if (arithmetic->kind == OBJECT_COMPLEX) return make_element(e, ELEMENT_F32, true);
    return make_element(e, common_element(e, OBJECTS(arithmetic), ""), false);
}

static Scalar converted_constant(const Object *constant, Element element) {
    if (constant->kind == OBJECT_REAL)
        return scalar_convert(ELEMENT_F64, element, (Scalar){.real = constant->real});
    int64_t integer = constant->kind == OBJECT_BOOL ? constant->truth : size_value(constant->size);
    return scalar_convert(ELEMENT_I64, element, (Scalar){.integer = integer});
}

bool holds_constant(Element element, const Object *constant) {
    Scalar scalar = converted_constant(constant, element);
    if (element_is_half(element))
        return isfinite(scalar_round(element, scalar).real) ||
               !isfinite(converted_constant(constant, ELEMENT_F64).real);
    return rank_of(element) != 1 || constant->kind != OBJECT_INTEGER ||
           scalar.integer == size_value(constant->size);
}

Scalar constant_scalar(Elaborator *e, const Object *constant, Element element) {
    const char *name = element_name(element);
    if (!holds_constant(element, constant))
        reject(e, "%s doesn't fit in %s %s", object_text(e->arena, constant),
               *name == 'f' || *name == 'i' ? "an" : "a", name);
    Scalar scalar = converted_constant(constant, element);
    return element_is_half(element) ? scalar_round(element, scalar) : scalar;
}

Value *to_element(Elaborator *e, const Object *numeric, Element element) {
    Builder *builder = &e->builder;
    if (object_is_constant(numeric))
        return build_splat(builder, (Type){.element = element},
                           constant_scalar(e, numeric, element));
    if (numeric->kind != OBJECT_TENSOR)
        return build_convert(builder, build_size(builder, numeric->size), element);
    if (numeric->as_double && element == ELEMENT_F64) return numeric->as_double;
    return build_convert(builder, numeric->value, element);
}

Value *to_single(Elaborator *e, const Object *numeric, const char *what) {
    if (common_element(e, OBJECTS(numeric), what) == ELEMENT_F64)
        reject(e, "%s works in f32, but is given %s; convert it with `f32(...)`", what,
               object_describe(e->arena, numeric));
    return to_element(e, numeric, ELEMENT_F32);
}

Shape shape_of(const Object *arithmetic) {
    if (arithmetic->kind == OBJECT_COMPLEX) arithmetic = arithmetic->parts[PART_REAL];
    return arithmetic->kind == OBJECT_TENSOR ? arithmetic->value->type.shape : (Shape){0};
}
