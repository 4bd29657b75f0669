/* Attributes and small tensors, as the language spells them. */
#include "frontend/onnx/writer.h"

#define ATTRIBUTE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

/* The smallest constant to write as a triangular mask. A smaller one may as well be a weight that
 * happens to look triangular. */
enum { SMALLEST_TRIANGLE = 5 };

/* The elements from `*next` on, nested from `axis` inwards. */
static const char *nested_text(Arena *arena, const Contents *literal, int axis, int *next) {
    if (axis == literal->type.shape.rank) {
        Number number = literal->items[literal->is_filled ? 0 : (*next)++];
        return number.size ? size_text(arena, number.size)
                           : scalar_text(arena, literal->type.element, number.scalar);
    }
    Names items = {0};
    while (items.count < size_value(literal->type.shape.extents[axis]))
        PUSH(arena, items, nested_text(arena, literal, axis + 1, next));
    return list_text(arena, items);
}

const char *literal_text(Arena *arena, const Contents *literal, bool is_plain) {
    const Shape *shape = &literal->type.shape;
    const char *element = element_name(literal->type.element);
    int count = listed_count(shape), next = 0;
    is_plain &= shape->rank <= 1 && count >= 0;
    if (!is_plain && !count)
        return string_format(arena, "zeros(%s, %s)", shape_string(arena, shape), element);
    if (!is_plain && literal->is_filled && count != 1)
        return string_format(arena, "full(%s, %s, %s)", shape_string(arena, shape),
                             nested_text(arena, literal, shape->rank, &next), element);
    const char *items = nested_text(arena, literal, 0, &next);
    return is_plain ? items : string_format(arena, "%s(%s)", element, items);
}

static const char *bytes_text(Importer *importer, ProtobufCBinaryData bytes) {
    const char *text = bytes.len ? string_copy(importer->arena, (char *)bytes.data, bytes.len) : "";
    return string_text(importer->arena, printable(importer, text));
}

const char *attribute_text(Importer *importer, const Attribute *attribute) {
    Arena *arena = importer->arena;
    const Onnx__AttributeProto *value = attribute->value;
    if (value->t) {
        const Contents *literal =
            constant_contents(importer, read_constant(importer, value->t, attribute->name));
        if (!literal) refuse(importer, "the attribute `%s` is too large", attribute->name);
        return literal_text(arena, literal, false);
    }
    if (names_data_type(attribute))
        return element_name(working_element(element_of_data_type((int)value->i)));
    if (value->type == ATTRIBUTE(FLOAT) || (!value->type && value->has_f))
        return short_real_text(arena, value->f);
    if (value->type == ATTRIBUTE(INT) || (!value->type && value->has_i))
        return integer_text(arena, value->i);
    if (value->type == ATTRIBUTE(STRING) || (!value->type && value->has_s))
        return bytes_text(importer, value->s);
    Names items = {0};
    for (size_t i = 0; i < value->n_floats; i++)
        PUSH(arena, items, short_real_text(arena, value->floats[i]));
    for (size_t i = 0; i < value->n_ints; i++)
        PUSH(arena, items, integer_text(arena, value->ints[i]));
    for (size_t i = 0; i < value->n_strings; i++)
        PUSH(arena, items, bytes_text(importer, value->strings[i]));
    return list_text(arena, items);
}

const char *shape_text(Arena *arena, const OnnxTensor *constant) {
    Names extents = {0};
    for (int axis = 0; axis < constant->rank; axis++)
        PUSH(arena, extents, integer_text(arena, constant->shape[axis]));
    return list_text(arena, extents);
}

const char *triangle_text(Arena *arena, const OnnxTensor *constant) {
    int64_t side = constant->rank >= 2 ? constant->shape[constant->rank - 1] : 0;
    if (side < SMALLEST_TRIANGLE || constant->shape[constant->rank - 2] != side ||
        constant->count != side * side)
        return NULL;
    Scalar lower = constant_item(constant, side), upper = constant_item(constant, 1);
    int diagonal = constant_item(constant, 0).integer == lower.integer ? 0 : -1;
    if (lower.integer == upper.integer) return NULL;
    for (int64_t i = 0; i < constant->count; i++)
        if (constant_item(constant, i).integer !=
            (i % side - i / side <= diagonal ? lower : upper).integer)
            return NULL;
    const char *element = element_name(constant->element);
    return string_format(arena, "where(tril(ones(%s, bool), %d), %s(%s), %s(%s))",
                         shape_text(arena, constant), diagonal, element,
                         scalar_text(arena, constant->element, lower), element,
                         scalar_text(arena, constant->element, upper));
}
