/* Complex numbers. The IR has none: a complex object holds its real and imaginary parts, and the
 * work on them is recorded as work on floats. So the gradient of a real loss is dL/dre + i dL/dim,
 * as in PyTorch, and a complex carry is two coupled ones.
 *
 * An operation reaches the parts in one of three ways.
 * - One that is linear in its operands, such as `reshape` or `sum`, runs once for each part.
 * - One that mixes the parts, such as `*` or `exp`, is a function in std/complex.slc.
 * - One that takes nested lists of tensors, such as `grad`, sees each part as a tensor (trees.c).
 * Any other refuses a complex operand, as it does all that isn't a real number or tensor. */
#include "frontend/slc/builtin.h"

const Object *make_complex(Elaborator *e, const Object *real, const Object *imaginary) {
    Objects parts = OBJECTS(real, imaginary);
    common_element(e, parts, "`complex`");
    Shape shape = common_shape(e, parts, "`complex`");
    bool is_constant = object_is_constant(real) && object_is_constant(imaginary);
    Object number = {.kind = OBJECT_COMPLEX};
    EACH (i, parts)
        number.parts[i] =
            is_constant ? make_real(e, expect_real(e, parts.items[i], "a part"))
                        : make_tensor(e, stretch(e, to_single(e, parts.items[i], "c64"), shape));
    return make_object(e, number);
}

static const Object *part_of_leaf(Elaborator *e, const Object *leaf, Part part) {
    if (leaf->kind == OBJECT_COMPLEX) return leaf->parts[part];
    if (part == PART_REAL || !object_is_numeric(leaf)) return leaf;
    if (object_is_number(leaf)) return make_real(e, 0);
    Type type = leaf->value->type;
    if (!element_is_float(type.element)) type.element = ELEMENT_F32;
    return make_tensor(e, build_splat(&e->builder, type, (Scalar){0}));
}

const Object *complex_part(Elaborator *e, const Object *object, Part part) {
    Objects leaves = leaves_of(e, object);
    EACH (i, leaves)
        leaves.items[i] = part_of_leaf(e, leaves.items[i], part);
    return with_leaves(e, object, leaves);
}

const Object *to_complex(Elaborator *e, const Object *object) {
    if (object->kind == OBJECT_COMPLEX && object_is_tensor(object)) return object;
    const Object *parts[PART_COUNT];
    for (Part part = 0; part < PART_COUNT; part++)
        parts[part] = make_tensor(e, cast_object(e, complex_part(e, object, part), ELEMENT_F32));
    return make_complex(e, parts[PART_REAL], parts[PART_IMAGINARY]);
}

/* The form in memory: pairs along a last axis. */

Shape shape_of_pairs(Elaborator *e, Shape shape) {
    check_rank(e, shape.rank + 1);
    return shape_insert(shape, shape.rank, constant_size(e, PART_COUNT));
}

Value *to_pairs(Elaborator *e, const Object *object) {
    object = to_complex(e, object);
    if (object->value) return object->value;
    int rank = shape_of(object).rank;
    Shape column = shape_with(shape_of_pairs(e, shape_of(object)), rank, constant_size(e, 1));
    Values columns = {0};
    for (Part part = 0; part < PART_COUNT; part++)
        PUSH(e->arena, columns, build_reshape(&e->builder, object->parts[part]->value, column));
    return build_concat(&e->builder, columns, rank);
}

const Object *from_pairs(Elaborator *e, Value *pairs, Parameter *parameter) {
    Object number = {OBJECT_COMPLEX, .value = pairs, .parameter = parameter};
    for (Part part = 0; part < PART_COUNT; part++)
        number.parts[part] = make_tensor(
            e, build_pick(&e->builder, pairs, value_rank(pairs) - 1, constant_size(e, part)));
    return make_object(e, number);
}

/* Operations */

/* The built-in functions that are linear in these arguments, taken together. */
static const struct {
    const char *name, *operands[2];
} LINEAR[] = {
    {"broadcast_to", {"x"}},
    {"concat", {"tensors"}},
    {"flip", {"x"}},
    {"index_add", {"x", "updates"}},
    {"index_put", {"x", "updates"}},
    {"narrow", {"x"}},
    {"pad", {"x", "value"}},
    {"permute", {"x"}},
    {"reshape", {"x"}},
    {"sum", {"x"}},
    {"take_along_axis", {"x"}},
    {"update", {"x", "piece"}},
    {"where", {"x", "y"}},
    {"windows", {"x"}},
};

/* The names of the operands in which a function is linear, or none. */
static Names linear_operands(const Builtin *builtin) {
    for (int i = 0; i < COUNT_OF(LINEAR); i++)
        if (string_equal(LINEAR[i].name, builtin->name))
            return (Names){(const char **)LINEAR[i].operands, LINEAR[i].operands[1] ? 2 : 1, 0};
    return (Names){0};
}

static const Object *call_on_part(Elaborator *e, const Object *callee,
                                  const Object *const *arguments, Part part) {
    Names linear = linear_operands(callee->builtin);
    const Object **own = NEW_ARRAY(e->arena, const Object *, callee->formals.count);
    EACH (i, callee->formals)
        own[i] = arguments[i] && strings_contain(linear, callee->formals.items[i].name)
                     ? complex_part(e, arguments[i], part)
                     : arguments[i];
    e->complex_depth++;
    const Object *result = callee->builtin->run(e, callee->builtin, own);
    e->complex_depth--;
    return result;
}

/* Calls the function of std/complex.slc that stands in for an operation. Returns NULL if there is
 * none. */
static const Object *call_overload(Elaborator *e, const char *name, Objects operands) {
    const Object *overload =
        scope_get(run_library_file(e, "complex.slc"), string_format(e->arena, "_%s", name));
    if (!overload) return NULL;
    e->complex_depth++;
    const Object *result = call_object(e, overload, (Arguments){.positional = operands});
    e->complex_depth--;
    return result;
}

/* A function from a C file is a built-in too, and may have any name. */
static bool is_mathematical(const Builtin *builtin) {
    for (const Builtin *known = math_builtins; known->name; known++)
        if (known == builtin) return true;
    return false;
}

/* Whether the object is complex, or is a list with a complex item. */
static bool shows_complex(const Object *object) {
    if (!object || object->kind != OBJECT_LIST) return object && object->kind == OBJECT_COMPLEX;
    EACH (i, object->items)
        if (object->items.items[i]->kind == OBJECT_COMPLEX) return true;
    return false;
}

const Object *call_on_complex(Elaborator *e, const Object *callee, const Object *const *arguments) {
    bool has_complex = false;
    EACH (i, callee->formals)
        has_complex |= shows_complex(arguments[i]);
    if (!has_complex) return NULL;
    if (linear_operands(callee->builtin).count) {
        const Object *real = call_on_part(e, callee, arguments, PART_REAL);
        return make_complex(e, real, call_on_part(e, callee, arguments, PART_IMAGINARY));
    }
    if (!is_mathematical(callee->builtin)) return NULL;
    Objects given = {0};
    EACH (i, callee->formals)
        PUSH(e->arena, given, arguments[i] ? arguments[i] : make_none());
    return call_overload(e, callee->builtin->name, given);
}

/* A real operand of complex arithmetic. A tensor of floats becomes f32, as the parts are. */
static const Object *beside_complex(Elaborator *e, const Object *operand, const char *what) {
    if (operand->kind == OBJECT_COMPLEX) return operand;
    Element element = common_element(e, OBJECTS(operand), what);
    if (!element_is_float(element) || element == ELEMENT_F32) return operand;
    return make_tensor(e, to_single(e, operand, "c64"));
}

const Object *apply_to_complex(Elaborator *e, TokenKind op, Objects operands, const char *what) {
    static const char *const names[TOKEN_KIND_COUNT] = {
        [TOKEN_PLUS] = "add",     [TOKEN_MINUS] = "subtract",  [TOKEN_STAR] = "multiply",
        [TOKEN_SLASH] = "divide", [TOKEN_POWER] = "power",     [TOKEN_AT] = "matmul",
        [TOKEN_EQUAL] = "equal",  [TOKEN_NOT_EQUAL] = "differ"};
    bool has_complex = false;
    EACH (i, operands)
        has_complex |= operands.items[i]->kind == OBJECT_COMPLEX;
    if (!has_complex || !names[op]) return NULL;
    Objects widened = {0};
    EACH (i, operands)
        PUSH(e->arena, widened, beside_complex(e, operands.items[i], what));
    if (op != TOKEN_AT) common_shape(e, operands, what);
    return call_overload(e, operands.count == 1 ? "negate" : names[op], widened);
}

/* Built-in functions */

static const Object *expect_arithmetic(Elaborator *e, const Object *object) {
    if (!object_is_arithmetic(object)) reject_kind(e, "`x`", "a number or a tensor", object);
    return object;
}

static const Object *builtin_complex(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    return make_complex(e, arguments[0], arguments[1]);
}

static const Object *builtin_part(Elaborator *e, const Builtin *builtin,
                                  const Object *const *arguments) {
    return complex_part(e, expect_arithmetic(e, arguments[0]), (Part)builtin->variant);
}

static const Object *builtin_is_complex(Elaborator *e, const Builtin *builtin,
                                        const Object *const *arguments) {
    (void)e, (void)builtin;
    return make_bool(arguments[0]->kind == OBJECT_COMPLEX);
}

static bool is_zero(const Object *part) {
    return part->kind == OBJECT_REAL ? part->real == 0 : value_is_number(part->value, 0);
}

/* The two parts, with `none` for one that the number lacks: the imaginary part of a real number,
 * or the real part of one such as `2j`. */
static const Object *builtin_present_parts(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    (void)builtin;
    const Object *number = expect_arithmetic(e, arguments[0]);
    if (number->kind != OBJECT_COMPLEX) return make_pair(e, number, make_none());
    const Object *real = number->parts[PART_REAL], *imaginary = number->parts[PART_IMAGINARY];
    return make_pair(e, is_zero(real) && !is_zero(imaginary) ? make_none() : real, imaginary);
}

static const Object *builtin_view_as_real(Elaborator *e, const Builtin *builtin,
                                          const Object *const *arguments) {
    (void)builtin;
    return make_tensor(e, to_pairs(e, expect_arithmetic(e, arguments[0])));
}

static const Object *builtin_view_as_complex(Elaborator *e, const Builtin *builtin,
                                             const Object *const *arguments) {
    (void)builtin;
    Value *pairs = to_single(e, make_tensor(e, expect_tensor(e, arguments[0], "`x`")), "c64");
    if (!value_rank(pairs) ||
        !known_equal(e, value_extent(pairs, value_rank(pairs) - 1), constant_size(e, PART_COUNT)))
        reject_kind(e, "`x`", "a tensor whose last axis has 2 elements", arguments[0]);
    Shape shape = shape_remove(pairs->type.shape, value_rank(pairs) - 1);
    return from_pairs(e, stretch(e, pairs, shape_of_pairs(e, shape)), NULL);
}

const Builtin complex_builtins[] = {
    {"complex", "real imag", builtin_complex, 0},
    {"real", "x", builtin_part, PART_REAL},
    {"imag", "x", builtin_part, PART_IMAGINARY},
    {"is_complex", "x", builtin_is_complex, 0},
    {"view_as_real", "x", builtin_view_as_real, 0},
    {"view_as_complex", "x", builtin_view_as_complex, 0},
    {"_present_parts", "x", builtin_present_parts, 0},
    {0},
};
