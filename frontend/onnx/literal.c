/* Numbers, sizes, strings and small tensors, as the language spells them. */
#include "frontend/onnx/writer.h"

#include "support/real.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ATTRIBUTE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

/* The smallest constant to write as a triangular mask. A smaller one may as well be a weight that
 * happens to look triangular. */
enum { SMALLEST_TRIANGLE = 5 };

static const char *integer_text(Arena *arena, int64_t integer) {
    if (integer == INT64_MIN) return string_format(arena, "%" PRId64 " - 1", integer + 1);
    return string_format(arena, "%" PRId64, integer);
}

static const char *real_text(Arena *arena, double real) {
    Text text = {.arena = arena};
    text_append_real(&text, isnan(real) ? NAN : real);
    return text_string(&text);
}

/* Writes a float with the fewest digits that read back as the same f32. */
static const char *short_real_text(Arena *arena, float real) {
    for (int digits = 1; digits < 9 && isfinite(real); digits++) {
        double shorter = strtod(string_format(arena, "%.*g", digits, (double)real), NULL);
        if ((float)shorter == real) return real_text(arena, shorter);
    }
    return real_text(arena, real);
}

static const char *scalar_text(Arena *arena, Element element, Scalar scalar) {
    if (element == ELEMENT_BOOL) return scalar.integer ? "true" : "false";
    return element == ELEMENT_F32 ? real_text(arena, scalar.real)
                                  : integer_text(arena, scalar.integer);
}

static const char *operand_text(Arena *arena, const Size *size) {
    const char *text = size_text(arena, size);
    return size_is_constant(size) || size_atom(size) ? text : string_format(arena, "(%s)", text);
}

static const char *atom_text(Arena *arena, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE) return atom->name;
    if (atom->kind == ATOM_FLOORDIV)
        return string_format(arena, "(%s // %s)", operand_text(arena, atom->left),
                             operand_text(arena, atom->right));
    return string_format(arena, "%s(%s, %s)", atom_kind_name(atom->kind),
                         size_text(arena, atom->left), size_text(arena, atom->right));
}

const char *size_text(Arena *arena, const Size *size) {
    if (size_is_constant(size)) return integer_text(arena, size_value(size));
    Text text = {.arena = arena};
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        int64_t amount = llabs(term->coefficient);
        text_append(&text, term->coefficient < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        bool has_number = amount != 1 || !term->degree;
        if (has_number) text_append(&text, integer_text(arena, amount));
        for (int j = 0; j < term->degree; j++)
            text_format(&text, "%s%s", j || has_number ? " * " : "",
                        atom_text(arena, term->factors[j]));
    }
    return text_string(&text);
}

const char *string_text(Arena *arena, const char *text) {
    Text quoted = {.arena = arena};
    for (; *text; text++) {
        if (strchr("\\\"{}", *text)) text_append(&quoted, "\\");
        text_append_bytes(&quoted, text, 1);
    }
    return string_format(arena, "\"%s\"", text_string(&quoted));
}

static const char *list_text(Arena *arena, Names items) {
    return string_format(arena, "[%s]", join_texts(arena, items));
}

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
    if (names_data_type(attribute)) return element_name(element_of_data_type((int)value->i));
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
