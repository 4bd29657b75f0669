/* Built-in functions that make tensors and rearrange them. */
#include "frontend/slc/builtin.h"

/* The elements of nested lists, in row-major order. */
typedef struct Literal {
    Shape shape;
    Objects elements;
} Literal;

static void read_literal(Elaborator *e, const Object *object, int axis, Literal *literal) {
    bool is_list = object->kind == OBJECT_LIST;
    spend_steps(e, 1);
    if (is_list != (axis < literal->shape.rank) ||
        (is_list && !size_is(literal->shape.extents[axis], object->items.count)))
        reject(e, "the lists that make a tensor must be equally long and equally deep");
    if (is_list) {
        EACH (i, object->items)
            read_literal(e, object->items.items[i], axis + 1, literal);
    } else if (object_is_numeric(object) && !shape_of(object).rank) {
        PUSH(e->arena, literal->elements, object);
    } else {
        reject_kind(e, "an element",
                    object->kind == OBJECT_COMPLEX ? "real" : "a scalar (`stack` joins tensors)",
                    object);
    }
}

static Value *build_literal(Elaborator *e, const Literal *literal, Element element) {
    Builder *builder = &e->builder;
    Objects elements = literal->elements;
    Scalar *data = NEW_ARRAY(e->arena, Scalar, elements.count + 1);
    int known = 0;
    for (; known < elements.count && object_is_constant(elements.items[known]); known++)
        data[known] = constant_scalar(e, elements.items[known], element);
    if (known == elements.count)
        return build_constant(builder, (Type){element, literal->shape}, data);
    Values pieces = {0};
    EACH (i, elements)
        PUSH(e->arena, pieces,
             build_repeat(builder, to_element(e, elements.items[i], element), 0,
                          constant_size(e, 1)));
    return build_reshape(builder, build_concat(builder, pieces, 0), literal->shape);
}

Value *cast_object(Elaborator *e, const Object *object, Element element) {
    if (object->kind == OBJECT_COMPLEX)
        common_element(e, OBJECTS(object), string_format(e->arena, "`%s`", element_name(element)));
    if (object_is_numeric(object)) return to_element(e, object, element);
    Literal literal = {0};
    for (const Object *first = object; first->kind == OBJECT_LIST; first = first->items.items[0]) {
        check_rank(e, literal.shape.rank + 1);
        literal.shape.extents[literal.shape.rank++] = constant_size(e, first->items.count);
        if (!first->items.count) break;
    }
    read_literal(e, object, 0, &literal);
    return build_literal(e, &literal, element);
}

/* Reads a step, a width or a dilation, which defaults to 1. */
static int64_t expect_positive(Elaborator *e, const Object *object, const char *what) {
    int64_t integer = object ? expect_integer(e, object, what) : 1;
    if (integer < 1 || integer > DIMENSION_LIMIT)
        reject(e, "%s must be in 1..%d, but is %lld", what, DIMENSION_LIMIT, (long long)integer);
    return integer;
}

/* Checks the ends of a range that are known now against its type. */
static const Object *convert_range(Elaborator *e, const Object *range, const Object *dtype,
                                   const Size *first, const Size *last) {
    if (dtype->kind != OBJECT_ELEMENT) reject_kind(e, "`dtype`", "an element type", dtype);
    if (dtype->is_complex) return to_complex(e, range);
    Objects ends = OBJECTS(make_size(e, first), make_size(e, last));
    EACH (i, ends)
        if (object_is_constant(ends.items[i]) && !size_is(value_extent(range->value, 0), 0))
            constant_scalar(e, ends.items[i], dtype->element);
    return make_tensor(e, to_element(e, range, dtype->element));
}

static const Object *builtin_arange(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    const Size *zero = constant_size(e, 0);
    const Size *start = arguments[1] ? expect_size(e, arguments[0], "`start`") : zero;
    const Size *stop = expect_size(e, arguments[arguments[1] ? 1 : 0], "`stop`");
    int64_t step = arguments[2] ? expect_integer(e, arguments[2], "`step`") : 1;
    if (!step || step < -DIMENSION_LIMIT || step > DIMENSION_LIMIT)
        reject(e, "`step` can't be %lld", (long long)step);
    const Size *distance = size_scale(size_subtract(stop, start), step < 0 ? -1 : 1);
    if (!assume_at_most(e, zero, distance))
        reject(e, "steps of %lld don't lead from %s to %s", (long long)step, size_string(start),
               size_string(stop));
    const Size *length = size_ceildiv(distance, constant_size(e, step < 0 ? -step : step));
    const Object *range = make_tensor(e, build_iota(&e->builder, step == 1 ? start : zero, length));
    if (step != 1)
        range = apply_infix(e, TOKEN_PLUS, apply_infix(e, TOKEN_STAR, range, arguments[2]),
                            make_size(e, start));
    if (!arguments[3]) return range;
    return convert_range(e, range, arguments[3], start,
                         size_add(start, size_scale(size_offset(length, -1), step)));
}

static const Object *builtin_broadcast_to(Elaborator *e, const Builtin *builtin,
                                          const Object *const *arguments) {
    (void)builtin;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    Shape shape = expect_shape(e, arguments[1]);
    if (!broadcasts_to(e, &value->type.shape, &shape))
        reject(e, "%s doesn't broadcast to %s", type_text(e, value),
               shape_string(e->arena, &shape));
    return make_tensor(e, stretch(e, value, shape));
}

/* The extents, with the first -1 replaced by what is left of the tensor's elements. */
static Objects infer_extent(Elaborator *e, const Value *value, Objects given) {
    Objects extents = {0};
    const Size *others = constant_size(e, 1);
    int open = -1;
    check_rank(e, given.count);
    EACH (i, given) {
        const Size *extent = expect_size(e, given.items[i], "an extent");
        if (open < 0 && size_is(extent, -1))
            open = i;
        else
            others = size_multiply(others, extent);
        PUSH(e->arena, extents, given.items[i]);
    }
    if (open < 0) return extents;
    if (others->range.most < 1)
        reject(e, "-1 can't be worked out beside an extent that is 0 or less");
    const Size *count = shape_count(&e->module->sizes, &value->type.shape);
    const Size *left = size_divide_exactly(count, others);
    extents.items[open] = make_size(e, left ? left : size_floordiv(count, others));
    return extents;
}

static const Object *builtin_reshape(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    Sizes *sizes = &e->module->sizes;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    Objects extents = infer_extent(e, value, expect_list(e, arguments[1], "a shape"));
    Shape shape = expect_shape(e, make_list(e, extents));
    const Size *before = shape_count(sizes, &value->type.shape),
               *after = shape_count(sizes, &shape);
    if (!extents_agree(e, before, after))
        reject(e, "%s can't be reshaped to %s%s", type_text(e, value),
               object_text(e->arena, arguments[1]),
               size_is_constant(size_subtract(before, after))
                   ? ""
                   : " unless a `require` makes the counts of elements equal");
    return make_tensor(e, build_reshape(&e->builder, value, shape));
}

static const Object *builtin_permute(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    Axes axes = expect_axes(e, arguments[1], value_rank(value));
    if (axes.count != value_rank(value))
        reject(e, "`permute` needs every axis of %s, but is given %s", type_text(e, value),
               object_text(e->arena, arguments[1]));
    return make_tensor(e, build_transpose(&e->builder, value, axes));
}

static const Object *builtin_concat(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    Objects parts = expect_list(e, arguments[0], "`tensors`");
    if (!parts.count) reject(e, "`concat` needs a tensor");
    Element element = common_element(e, parts, "`concat`");
    Shape first = shape_of(parts.items[0]);
    int axis = expect_axis(e, arguments[1] ? arguments[1] : make_integer(e, 0), first.rank);
    Values values = {0};
    EACH (i, parts) {
        Shape own = shape_of(parts.items[i]);
        Shape wanted = own.rank == first.rank ? shape_with(first, axis, own.extents[axis]) : first;
        if (!shapes_known_equal(e, &own, &wanted))
            reject(e, "%s and %s can't be joined along axis %d", shape_string(e->arena, &first),
                   shape_string(e->arena, &own), axis);
        PUSH(e->arena, values, stretch(e, to_element(e, parts.items[i], element), wanted));
    }
    return make_tensor(e, build_concat(&e->builder, values, axis));
}

static const Object *builtin_flip(Elaborator *e, const Builtin *builtin,
                                  const Object *const *arguments) {
    (void)builtin;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    Axes axes = expect_axes(e, arguments[1], value_rank(value));
    EACH (i, axes)
        value = build_reverse(&e->builder, value, axes.items[i]);
    return make_tensor(e, value);
}

static const Object *builtin_pad(Elaborator *e, const Builtin *builtin,
                                 const Object *const *arguments) {
    (void)builtin;
    const Object *zero = make_integer(e, 0), *fill = arguments[4] ? arguments[4] : make_bool(false);
    if (!object_is_constant(fill))
        reject_kind(e, "`value`", "a number known at compile time", fill);
    Element element = common_element(e, OBJECTS(arguments[0], fill), "`pad`");
    Value *value = to_element(e, arguments[0], element);
    int axis = expect_axis(e, arguments[1], value_rank(value));
    const Size *before = expect_extent(e, arguments[2] ? arguments[2] : zero, "`before`");
    const Size *after = expect_extent(e, arguments[3] ? arguments[3] : zero, "`after`");
    return make_tensor(
        e, build_pad(&e->builder, value, axis, before, after, constant_scalar(e, fill, element)));
}

static const Object *builtin_windows(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    int axis = expect_axis(e, arguments[1], value_rank(value));
    int64_t width = expect_positive(e, arguments[2], "`size`");
    int64_t step = expect_positive(e, arguments[3], "`step`");
    int64_t dilation = expect_positive(e, arguments[4], "`dilation`");
    check_rank(e, value_rank(value) + 1);
    const Size *extent = value_extent(value, axis),
               *reach = constant_size(e, dilation * (width - 1));
    if (!assume_at_most(e, reach, extent))
        reject(e, "windows that span %lld don't fit axis %d of %s",
               (long long)size_value(reach) + 1, axis, type_text(e, value));
    const Size *count = size_ceildiv(size_subtract(extent, reach), constant_size(e, step));
    return make_tensor(e, build_window(&e->builder, value, axis, count, width, step, dilation));
}

static const Object *builtin_take_along_axis(Elaborator *e, const Builtin *builtin,
                                             const Object *const *arguments) {
    (void)builtin;
    Value *table = expect_tensor(e, arguments[0], "`x`");
    Value *indices = expect_tensor(e, arguments[1], "`indices`");
    return make_tensor(
        e, take_along(e, table, indices, expect_axis(e, arguments[2], value_rank(table))));
}

static const Object *builtin_index_merge(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    Value *table = expect_tensor(e, arguments[0], "`x`");
    Value *indices = expect_tensor(e, arguments[1], "`indices`");
    int axis = expect_axis(e, arguments[3] ? arguments[3] : make_integer(e, 0), value_rank(table));
    return make_tensor(e,
                       merge_at(e, (ScalarOp)builtin->variant, table, indices, arguments[2], axis));
}

/* A descending sort is the ascending sort of the reversed axis, reversed, so that ties keep their
 * order. */
static const Object *builtin_argsort(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    Builder *builder = &e->builder;
    Value *keys = expect_tensor(e, arguments[0], "`x`");
    int axis = expect_axis(e, arguments[1] ? arguments[1] : make_integer(e, -1), value_rank(keys));
    if (keys->type.element == ELEMENT_BOOL) keys = build_convert(builder, keys, ELEMENT_I32);
    if (!arguments[2] || !expect_bool(e, arguments[2], "`descending`"))
        return make_tensor(e, build_sort(builder, keys, axis));
    Value *from_end = build_sort(builder, build_reverse(builder, keys, axis), axis);
    return apply_infix(e, TOKEN_MINUS, make_size(e, size_offset(value_extent(keys, axis), -1)),
                       make_tensor(e, build_reverse(builder, from_end, axis)));
}

/* Joins the parts of a complex tensor along a new axis, in front of `axis`. */
static Value *stack_parts(Elaborator *e, Objects parts, const Object *axis_given, int *axis) {
    Values values = {0};
    EACH (i, parts) {
        Value *part = to_single(e, parts.items[i], "a Fourier transform");
        *axis = expect_axis(e, axis_given, value_rank(part));
        check_rank(e, value_rank(part) + 1);
        part = build_repeat(&e->builder, part, *axis, constant_size(e, 1));
        if (i && !type_equal(&part->type, &values.items[0]->type))
            reject(e, "the real and imaginary parts must have one shape");
        PUSH(e->module->arena, values, part);
    }
    return build_concat(&e->builder, values, *axis);
}

static const Object *builtin_fourier(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    Objects parts = expect_list(e, arguments[0], "`parts`"), results = {0};
    const Size *length = expect_extent(e, arguments[2], "`n`");
    bool is_real = arguments[3] && expect_bool(e, arguments[3], "`real`");
    bool is_transposed = arguments[4] && expect_bool(e, arguments[4], "`transposed`");
    if (parts.count != (is_real && !is_transposed ? 1 : 2))
        reject(e, "`parts` holds a real signal alone, or else real and imaginary parts");
    if (!assume_at_most(e, constant_size(e, 1), length))
        reject(e, "a Fourier transform needs at least one point");
    int axis = 0;
    Value *value = stack_parts(e, parts, arguments[1], &axis);
    Shape signal = shape_with(
        shape_with(value->type.shape, axis, constant_size(e, is_real ? 1 : 2)), axis + 1, length);
    const Size *wanted = (is_transposed ? spectrum_shape(signal, axis) : signal).extents[axis + 1];
    if (value_extent(value, axis + 1) != wanted)
        reject(e, "this transform takes %s positions along axis %d, but is given %s",
               size_string(wanted), axis, size_string(value_extent(value, axis + 1)));
    value = is_transposed ? build_fourier_transposed(&e->builder, value, axis, signal)
                          : build_fourier(&e->builder, value, axis);
    for (int i = 0; i < size_value(value_extent(value, axis)); i++)
        PUSH(e->module->arena, results,
             make_tensor(e, build_pick(&e->builder, value, axis, constant_size(e, i))));
    return make_list(e, results);
}

const Builtin tensor_builtins[] = {
    {"arange", "start stop? step? dtype?", builtin_arange, 0},
    {"broadcast_to", "x shape", builtin_broadcast_to, 0},
    {"reshape", "x shape", builtin_reshape, 0},
    {"permute", "x axes", builtin_permute, 0},
    {"concat", "tensors axis?", builtin_concat, 0},

    {"flip", "x axis", builtin_flip, 0},
    {"pad", "x axis before? after? value?", builtin_pad, 0},
    {"windows", "x axis size step? dilation?", builtin_windows, 0},
    {"take_along_axis", "x indices axis", builtin_take_along_axis, 0},
    {"index_add", "x indices updates axis?", builtin_index_merge, SCALAR_ADD},
    {"index_put", "x indices updates axis?", builtin_index_merge, SCALAR_REPLACE},
    {"index_multiply", "x indices updates axis?", builtin_index_merge, SCALAR_MULTIPLY},
    {"index_min", "x indices updates axis?", builtin_index_merge, SCALAR_MIN},
    {"index_max", "x indices updates axis?", builtin_index_merge, SCALAR_MAX},
    {"argsort", "x axis? descending?", builtin_argsort, 0},
    {"fourier", "parts axis n real? transposed?", builtin_fourier, 0},
    {0},
};
