/* Built-in elementwise functions, reductions and contractions. */
#include "frontend/slc/builtin.h"

#include <inttypes.h>

static const char *name_text(Elaborator *e, const Builtin *builtin) {
    return string_format(e->arena, "`%s`", builtin->name);
}

static const Object *builtin_unary(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    return apply_unary(e, (ScalarOp)builtin->variant, arguments[0], name_text(e, builtin));
}

static const Object *builtin_binary(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    return apply_binary(e, (ScalarOp)builtin->variant, arguments[0], arguments[1],
                        name_text(e, builtin));
}

static const Object *builtin_where(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    (void)builtin;
    return apply_select(e, arguments[0], arguments[1], arguments[2]);
}

static const Object *builtin_result_type(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    if (!arguments[0]->items.count) reject(e, "`result_type` needs a number or a tensor");
    return make_element(e, common_element(e, arguments[0]->items, name_text(e, builtin)), false);
}

static const Object *builtin_ceil_log(Elaborator *e, const Builtin *builtin,
                                      const Object *const *arguments) {
    (void)builtin;
    const Size *count = expect_size(e, arguments[0], "`n`");
    int64_t base = arguments[1] ? expect_integer(e, arguments[1], "the base") : 2;
    if (base < 2) reject(e, "the base of a logarithm is at least 2, not %" PRId64, base);
    return make_size(e, size_ceil_log(count, base));
}

static const Object *builtin_einsum(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    const char *formula = expect_string(e, arguments[0], "the formula");
    return make_tensor(e, contract_by_formula(e, formula, arguments[1]->items));
}

static bool is_logical(ScalarOp combiner) {
    return combiner == SCALAR_AND || combiner == SCALAR_OR;
}

static Element reduced_element(Elaborator *e, const Builtin *builtin, const Object *operand) {
    Element element = common_element(e, OBJECTS(operand), name_text(e, builtin));
    ScalarOp combiner = (ScalarOp)builtin->variant;
    bool may_wrap = (combiner == SCALAR_ADD || combiner == SCALAR_MULTIPLY) &&
                    element_is_narrow(element) && !element_is_float(element);
    if (!is_logical(combiner)) return element == ELEMENT_BOOL || may_wrap ? ELEMENT_I64 : element;
    if (element != ELEMENT_BOOL)
        reject(e, "`%s` takes bools, but is given %s", builtin->name,
               object_describe(e->arena, operand));
    return element;
}

static const Object *reduce_list(Elaborator *e, const Builtin *builtin, Objects items) {
    ScalarOp combiner = (ScalarOp)builtin->variant;
    if (!items.count) {
        if (is_logical(combiner)) return make_bool(combiner == SCALAR_AND);
        if (combiner == SCALAR_MIN || combiner == SCALAR_MAX)
            reject(e, "an empty list has no `%s`", builtin->name);
        return make_integer(e, combiner == SCALAR_MULTIPLY);
    }
    const Object *total = NULL;
    EACH (i, items) {
        spend_steps(e, 1);
        reduced_element(e, builtin, items.items[i]);
        total = i ? apply_binary(e, combiner, total, items.items[i], name_text(e, builtin))
                  : items.items[0];
    }
    return total;
}

static const Object *reduce(Elaborator *e, const Builtin *builtin, const Object *operand,
                            const Object *axis, const Object *keepdims) {
    if (operand->kind == OBJECT_LIST && !axis && !keepdims)
        return reduce_list(e, builtin, operand->items);
    Value *value = to_element(e, operand, reduced_element(e, builtin, operand));
    int rank = value_rank(value);
    Axes given = axis ? expect_axes(e, axis, rank) : axes_range(0, rank), ascending = {0};
    Shape kept = value->type.shape;
    for (int i = 0; i < rank; i++) {
        if (axes_find(&given, i) < 0) continue;
        axes_push(&ascending, i);
        kept.extents[i] = constant_size(e, 1);
    }
    value = build_reduce(&e->builder, (ScalarOp)builtin->variant, value, ascending);
    if (keepdims && expect_bool(e, keepdims, "`keepdims`"))
        value = build_reshape(&e->builder, value, kept);
    return make_tensor(e, value);
}

static const Object *builtin_reduce(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    return reduce(e, builtin, arguments[0], arguments[1], arguments[2]);
}

/* `max(x, 0)` is a reduction in NumPy and a rectifier in papers, so it is neither here. */
static const Object *builtin_extreme(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    const Object *operand = arguments[0], *other = arguments[1];
    if (!other) return reduce(e, builtin, operand, arguments[2], arguments[3]);
    if (arguments[2] || arguments[3])
        reject(e, "`%s` takes a second operand or an `axis`, but not both", builtin->name);
    if (shape_of(operand).rank && other->kind == OBJECT_INTEGER)
        reject(e,
               "write `%s(x, axis=%s)` to reduce an axis, or `%simum(x, %s)` to compare elements",
               builtin->name, size_string(other->size), builtin->name, size_string(other->size));
    return builtin_binary(e, builtin, arguments);
}

const Builtin math_builtins[] = {
    {"abs", "x", builtin_unary, SCALAR_ABS},
    {"floor", "x", builtin_unary, SCALAR_FLOOR},
    {"round", "x", builtin_unary, SCALAR_ROUND},
    {"sqrt", "x", builtin_unary, SCALAR_SQRT},
    {"exp", "x", builtin_unary, SCALAR_EXP},
    {"expm1", "x", builtin_unary, SCALAR_EXPM1},
    {"log", "x", builtin_unary, SCALAR_LOG},
    {"log1p", "x", builtin_unary, SCALAR_LOG1P},
    {"tanh", "x", builtin_unary, SCALAR_TANH},
    {"sigmoid", "x", builtin_unary, SCALAR_SIGMOID},
    {"erf", "x", builtin_unary, SCALAR_ERF},
    {"sin", "x", builtin_unary, SCALAR_SIN},
    {"cos", "x", builtin_unary, SCALAR_COS},
    {"minimum", "x y", builtin_binary, SCALAR_MIN},
    {"maximum", "x y", builtin_binary, SCALAR_MAX},
    {"where", "condition x y", builtin_where, 0},
    {"result_type", "...operands", builtin_result_type, 0},
    {"ceil_log", "n base?", builtin_ceil_log, 0},
    {"einsum", "formula ...operands", builtin_einsum, 0},
    {"sum", "x axis? keepdims?", builtin_reduce, SCALAR_ADD},
    {"prod", "x axis? keepdims?", builtin_reduce, SCALAR_MULTIPLY},
    {"all", "x axis? keepdims?", builtin_reduce, SCALAR_AND},
    {"any", "x axis? keepdims?", builtin_reduce, SCALAR_OR},
    {"min", "x y? axis? keepdims?", builtin_extreme, SCALAR_MIN},
    {"max", "x y? axis? keepdims?", builtin_extreme, SCALAR_MAX},
    {0},
};
