/* Type promotion. Tensors are promoted to the later of their types in the order bool, i32, i64,
 * f32. A number has no width of its own, so an i32 tensor plus 1 is still i32. */
#include "frontend/slc/elaborator.h"

Element wider_element(Element left, Element right) {
    static const int order[ELEMENT_BOOL + 1] = {
        [ELEMENT_BOOL] = 0, [ELEMENT_I32] = 1, [ELEMENT_I64] = 2, [ELEMENT_F32] = 3};
    return order[left] > order[right] ? left : right;
}

Element common_element(Elaborator *e, Objects operands, const char *what) {
    Element element = ELEMENT_BOOL;
    bool has_integer = false;
    EACH (i, operands) {
        const Object *operand = operands.items[i];
        if (operand->kind == OBJECT_COMPLEX)
            reject(e, "%s takes real numbers, but is given %s; take its `real`, `imag` or `abs`",
                   what, object_describe(e->arena, operand));
        if (!object_is_numeric(operand))
            reject(e, "%s takes numbers and tensors, but is given %s", what,
                   object_describe(e->arena, operand));
        has_integer |= operand->kind == OBJECT_INTEGER;
        if (operand->kind == OBJECT_REAL) element = ELEMENT_F32;
        if (operand->kind == OBJECT_TENSOR)
            element = wider_element(element, operand->value->type.element);
    }
    return element == ELEMENT_BOOL && has_integer ? ELEMENT_I64 : element;
}

const Object *element_of(Elaborator *e, const Object *arithmetic) {
    if (arithmetic->kind == OBJECT_COMPLEX) return make_element(e, ELEMENT_F32, true);
    return make_element(e, common_element(e, OBJECTS(arithmetic), ""), false);
}

Scalar constant_scalar(Elaborator *e, const Object *constant, Element element) {
    if (constant->kind == OBJECT_REAL)
        return scalar_convert(ELEMENT_F32, element, (Scalar){.real = constant->real});
    int64_t integer = constant->kind == OBJECT_BOOL ? constant->truth : size_value(constant->size);
    if (element == ELEMENT_I32 && (integer < INT32_MIN || integer > INT32_MAX))
        reject(e, "%lld doesn't fit in an i32", (long long)integer);
    return scalar_convert(ELEMENT_I64, element, (Scalar){.integer = integer});
}

Value *to_element(Elaborator *e, const Object *numeric, Element element) {
    Builder *builder = &e->builder;
    if (object_is_constant(numeric))
        return build_splat(builder, (Type){.element = element},
                           constant_scalar(e, numeric, element));
    Value *value =
        numeric->kind == OBJECT_TENSOR ? numeric->value : build_size(builder, numeric->size);
    return build_convert(builder, value, element);
}

Shape shape_of(const Object *arithmetic) {
    if (arithmetic->kind == OBJECT_COMPLEX) arithmetic = arithmetic->parts[PART_REAL];
    return arithmetic->kind == OBJECT_TENSOR ? arithmetic->value->type.shape : (Shape){0};
}
