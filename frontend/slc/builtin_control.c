/* Built-in functions by which the data decides a length, a position, a failure or a threshold. */
#include "frontend/slc/builtin.h"
#include "ir/tensor/rewrite.h"

static Value *expect_of_kind(Elaborator *e, const Object *object, unsigned elements,
                             const char *what, const char *wanted) {
    Value *value = expect_tensor(e, object, what);
    if (!(elements >> element_widened(value->type.element) & 1))
        reject_kind(e, what, wanted, object);
    return value;
}

static const Object *builtin_ensure(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    Builder *builder = &e->builder;
    Value *holds = expect_of_kind(e, arguments[1], 1U << ELEMENT_BOOL, "`condition`", "bools");
    const char *text = expect_string(e, arguments[2], "`message`");
    Objects leaves = real_leaves_of(e, arguments[0]);
    EACH (i, leaves) {
        Value *value = expect_tensor(e, leaves.items[i], "`x`"), *own = holds;
        if (!broadcasts_to(e, &holds->type.shape, &value->type.shape))
            own = build_reduce(builder, SCALAR_AND, holds, axes_range(0, value_rank(holds)));
        own = stretch(e, own, value->type.shape);
        leaves.items[i] = make_tensor(e, build_ensure(builder, value, own, text));
    }
    return with_real_leaves(e, arguments[0], leaves);
}

Bind begin_sized(Elaborator *e, const Object *count, const Size *most, const char *message) {
    Builder *builder = &e->builder;
    if (!e->is_in_entry) reject(e, "outside an entry, a size must be known at compile time");
    Value *value = expect_of_kind(e, count, TAKES_INTEGER, "a size", "an integer");
    if (value_rank(value)) reject_kind(e, "a size", "a scalar", count);
    value = build_convert(builder, value, ELEMENT_I64);
    Value *is_natural =
        build_binary(builder, SCALAR_LESS_EQUAL, build_number(builder, value, 0), value);
    Value *fits = build_binary(builder, SCALAR_LESS_EQUAL, value, build_size(builder, most));
    Value *holds = build_binary(builder, SCALAR_AND, is_natural, fits);
    return bind_begin(builder, build_ensure(builder, value, holds, message), most, "n");
}

/* Turns the requirements on a data-dependent size into run-time checks, since they can't be checked
 * on entry. */
static Value *ensure_requirements(Elaborator *e, Bind bind) {
    Builder *builder = &e->builder;
    Value *count = bind.count;
    Facts kept = {0};
    EACH (i, e->facts.zeros)
        if (!size_mentions(e->facts.zeros.items[i], bind.variable))
            PUSH(e->arena, kept.zeros, e->facts.zeros.items[i]);
    EACH (i, e->facts.requirements) {
        Requirement requirement = e->facts.requirements.items[i];
        if (!size_mentions(requirement.margin, bind.variable)) {
            PUSH(e->arena, kept.requirements, requirement);
            continue;
        }
        Span outer = builder->span;
        builder->span = requirement.span;
        block_begin(builder);
        Value *margin = build_size(builder, requirement.margin);
        Value *holds =
            build_binary(builder, SCALAR_LESS_EQUAL, build_number(builder, margin, 0), margin);
        count = build_ensure(builder, count, bind_end(builder, bind, VALUES(holds)).items[0],
                             string_format(e->arena, "this needs %s", requirement.text));
        builder->span = outer;
    }
    e->facts = kept;
    return count;
}

Values end_sized(Elaborator *e, Bind bind, Values results) {
    EACH (i, results)
        if (shape_mentions(&results.items[i]->type.shape, bind.variable))
            reject(e,
                   "data never decides the shape of a result, such as this %s; `pad` it, or "
                   "write it into a larger tensor with `update`",
                   type_text(e, results.items[i]));
    Block *region = block_end(&e->builder, results);
    if (!results.count) reject(e, "the function must give a tensor");
    bind.count = ensure_requirements(e, bind);
    return build_bind(&e->builder, bind, region);
}

static const Object *builtin_with_size(Elaborator *e, const Builtin *builtin,
                                       const Object *const *arguments) {
    (void)builtin;
    const Size *most = expect_extent(e, arguments[1], "`most`");
    Bind bind = begin_sized(e, arguments[0], most,
                            string_format(e->arena, "a size is outside 0..%s", size_string(most)));
    const Object *result = call_in_region(e, arguments[2], OBJECTS(make_size(e, bind.size)));
    Objects leaves = leaves_of(e, result);
    EACH (i, leaves)
        if (leaves.items[i]->kind == OBJECT_INTEGER)
            leaves.items[i] = make_tensor(e, to_element(e, leaves.items[i], ELEMENT_I64));
    result = with_leaves(e, result, leaves);
    return with_tensors(e, result, end_sized(e, bind, tensors_in(e, result)));
}

/* Where a part of `length` elements begins along an axis. If the start is a tensor, this opens a
 * region, which end_part closes. */
static Bind begin_part(Elaborator *e, const Value *whole, int axis, const Object *start,
                       const Size *length) {
    const Size *extent = value_extent(whole, axis);
    bool is_data = start->kind == OBJECT_TENSOR;
    const Size *first = is_data ? constant_size(e, 0) : expect_extent(e, start, "`start`");
    if (!assume_at_most(e, size_add(first, length), extent))
        reject(e, "axis %d of %s has no %s elements from %s on", axis, type_text(e, whole),
               size_string(length), size_string(first));
    if (!is_data) return (Bind){.size = first};
    return begin_sized(e, start, size_subtract(extent, length),
                       "this part begins or ends outside the tensor");
}

static const Object *end_part(Elaborator *e, Bind part, Value *result) {
    return make_tensor(e, part.count ? end_sized(e, part, VALUES(result)).items[0] : result);
}

static const Object *builtin_narrow(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    Value *value = expect_tensor(e, arguments[0], "`x`");
    int axis = expect_axis(e, arguments[1], value_rank(value));
    const Size *length = expect_extent(e, arguments[3], "`length`");
    Bind part = begin_part(e, value, axis, arguments[2], length);
    return end_part(e, part, build_slice(&e->builder, value, axis, part.size, length, 1));
}

static const Object *builtin_update(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    (void)builtin;
    Element element = common_element(e, OBJECTS(arguments[0], arguments[2]), "`update`");
    Value *base = to_element(e, arguments[0], element);
    Value *piece = to_element(e, arguments[2], element);
    int axis = expect_axis(e, arguments[3] ? arguments[3] : make_integer(e, 0), value_rank(base));
    Shape shape = base->type.shape;
    if (value_rank(piece) == shape.rank) shape.extents[axis] = value_extent(piece, axis);
    if (value_rank(piece) != shape.rank || !broadcasts_to(e, &piece->type.shape, &shape))
        reject(e, "%s is no part of %s along axis %d", type_text(e, piece), type_text(e, base),
               axis);
    piece = stretch(e, piece, shape);
    Bind part = begin_part(e, base, axis, arguments[1], shape.extents[axis]);
    return end_part(e, part,
                    build_update(&e->builder, SCALAR_REPLACE, base, piece, axis, part.size));
}

static bool is_f32_or_bool_scalar(const Value *value) {
    Element element = value->type.element;
    return !value_rank(value) && (element == ELEMENT_F32 || element == ELEMENT_BOOL);
}

static bool is_scalar_arithmetic(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind != OP_CONSTANT && op->kind != OP_ELEMENTWISE && op->kind < OP_STOP_GRADIENT)
            return false;
        EACH (j, op->results)
            if (!is_f32_or_bool_scalar(op->results.items[j])) return false;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (!is_scalar_arithmetic(op->regions[region])) return false;
    }
    return true;
}

/* The core of the prelude's `threshold`, which supplies the slope and defines the gradient. */
static const Object *builtin_threshold(Elaborator *e, const Builtin *builtin,
                                       const Object *const *arguments) {
    (void)builtin;
    Objects given = arguments[2]->items, scalars = {0};
    Shape shape = shape_of(given.items[0]);
    int axis = expect_axis(e, arguments[1], shape.rank);
    Values operands = {0};
    EACH (i, given) {
        Value *operand = to_single(e, given.items[i], "`threshold`");
        if (!broadcasts_to(e, &operand->type.shape, &shape))
            reject(e, "%s doesn't broadcast to the scores", type_text(e, operand));
        PUSH(e->arena, operands, stretch(e, operand, shape));
    }
    block_begin_closed(&e->builder);
    EACH (i, given)
        PUSH(e->arena, scalars,
             make_tensor(e, block_argument(&e->builder, (Type){.element = ELEMENT_F32}, NULL)));
    Block *function = block_end(&e->builder, tensors_in(e, call_quietly(e, arguments[0], scalars)));
    if (!is_scalar_arithmetic(function) || block_captures(e->arena, function).count)
        reject(e, "a threshold's function works on f32, element by element, and on no tensors "
                  "but its arguments");
    return make_tensor(e, build_threshold(&e->builder, operands, axis, function));
}

const Builtin control_builtins[] = {
    {"ensure", "x condition message", builtin_ensure, 0},
    {"with_size", "size most function", builtin_with_size, 0},
    {"narrow", "x axis start length", builtin_narrow, 0},
    {"update", "x start piece axis?", builtin_update, 0},
    {"_threshold", "function axis ...operands", builtin_threshold, 0},
    {0},
};
