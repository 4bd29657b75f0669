/* Spells an operation as an expression. Broadcasts are left to the language's own rule, so
 * `multiply(broadcast(a), x)` reads `a[:, none] * x`. */
#include "frontend/slc/write/author.h"

static Phrase atom(const char *text) {
    return (Phrase){text, PRECEDENCE_ATOM};
}

#define ATOM(author, ...) atom(string_format((author)->arena, __VA_ARGS__))

static const char *enclosed(const Author *author, Phrase phrase, Precedence least) {
    return phrase.precedence < least ? string_format(author->arena, "(%s)", phrase.text)
                                     : phrase.text;
}

static Phrase unwritable(Author *author) {
    author->has_failed = true;
    return atom("none");
}

const char *value_text(Author *author, const Value *value) {
    return value_phrase(author, value).text;
}

static const char *operand_text(Author *author, const Op *op, int operand) {
    return value_text(author, op_operand(op, operand));
}

const char *extents_list_text(Arena *arena, const Shape *shape) {
    Names extents = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        PUSH(arena, extents, size_text(arena, shape->extents[axis]));
    return list_text(arena, extents);
}

static const char *axes_text(const Author *author, const Axes *axes) {
    Names items = {0};
    EACH (i, *axes)
        PUSH(author->arena, items, integer_text(author->arena, axes->items[i]));
    return items.count == 1 ? items.items[0] : list_text(author->arena, items);
}

/* Constants */

static const char *number_text(const Author *author, Element element, Scalar number) {
    return element_widened(element) == ELEMENT_F32
               ? short_real_text(author->arena, (float)number.real)
               : scalar_text(author->arena, element, number);
}

static const char *table_text(const Author *author, const Type *type, int axis,
                              const Scalar **next) {
    if (axis == type->shape.rank) return number_text(author, type->element, *(*next)++);
    Names items = {0};
    while (items.count < size_value(type->shape.extents[axis]))
        PUSH(author->arena, items, table_text(author, type, axis + 1, next));
    return list_text(author->arena, items);
}

static Phrase splat_phrase(const Author *author, const Type *type, Scalar fill) {
    const char *element = element_name(type->element),
               *number = number_text(author, type->element, fill),
               *shape = extents_list_text(author->arena, &type->shape),
               *suffix = type->element == ELEMENT_F32
                             ? ""
                             : string_format(author->arena, ", %s", element);
    if (!type->shape.rank) return ATOM(author, "%s(%s)", element, number);
    return fill.integer ? ATOM(author, "full(%s, %s%s)", shape, number, suffix)
                        : ATOM(author, "zeros(%s%s)", shape, suffix);
}

/* Views */

static Phrase subscripted(Author *author, Phrase tensor, int axis, const char *item) {
    Text skipped = {.arena = author->arena};
    for (int i = 0; i < axis; i++)
        text_append(&skipped, ":, ");
    return ATOM(author, "%s[%s%s]", enclosed(author, tensor, PRECEDENCE_ATOM),
                text_string(&skipped), item);
}

/* The tensor's axes become the axes `places` of `rank`, and unit axes fill the gaps. Those before
 * `first` are left out. */
static Phrase with_unit_axes(Author *author, const Value *tensor, const Axes *places, int first,
                             int rank) {
    Names items = {0};
    int needed = 0;
    for (int axis = first; axis < rank; axis++) {
        PUSH(author->arena, items, axes_find(places, axis) < 0 ? "none" : ":");
        if (axes_find(places, axis) < 0) needed = items.count;
    }
    items.count = needed;
    Phrase phrase = value_phrase(author, tensor);
    return needed ? subscripted(author, phrase, 0, join_texts(author->arena, items)) : phrase;
}

/* The value, as something that broadcasts to it. */
static Phrase narrow_phrase(Author *author, const Value *value) {
    const Op *op =
        set_has(&author->variables, value) ? NULL : value_defined_by(value, OP_BROADCAST);
    if (!op) return value_phrase(author, value);
    const Axes *places = &op->attributes.axes;
    return with_unit_axes(author, op_operand(op, 0), places,
                          places->count ? places->items[0] : value_rank(value), value_rank(value));
}

static Phrase reshape_phrase(Author *author, const Op *op) {
    const Value *operand = op_operand(op, 0);
    const Shape *shape = &op_result(op)->type.shape;
    const Op *slice =
        set_has(&author->variables, operand) ? NULL : value_defined_by(operand, OP_SLICE);
    if (slice && size_is(value_extent(operand, slice->attributes.axis), 1)) {
        Shape picked = shape_remove(operand->type.shape, slice->attributes.axis);
        if (shape_equal(&picked, shape))
            return subscripted(author, value_phrase(author, op_operand(slice, 0)),
                               slice->attributes.axis,
                               size_text(author->arena, slice->attributes.start));
    }
    return ATOM(author, "reshape(%s, %s)", value_text(author, operand),
                extents_list_text(author->arena, shape));
}

/* The axis of a variable that the value's axis is. */
static int axis_in(const Variable *variable, int axis) {
    return !axis ? variable->time_axis : axis - (axis <= variable->time_axis);
}

static Phrase transpose_phrase(Author *author, const Value *operand, Axes order) {
    const Variable *variable = map_get_pointer(&author->variables, operand);
    for (int i = 0; variable && i < order.count; i++)
        order.items[i] = (signed char)axis_in(variable, order.items[i]);
    Phrase phrase = variable ? atom(variable->name) : value_phrase(author, operand);
    Axes same = axes_range(0, order.count);
    return axes_equal(&order, &same)
               ? phrase
               : ATOM(author, "permute(%s, %s)", phrase.text, axes_text(author, &order));
}

static Phrase slice_phrase(Author *author, const Op *op) {
    const Attributes *slice = &op->attributes;
    Arena *arena = author->arena;
    const Size *extent = value_extent(op_operand(op, 0), slice->axis),
               *count = value_extent(op_result(op), slice->axis), *first = slice->start;
    int64_t step = slice->step < 0 ? -slice->step : slice->step;
    if (slice->step < 0) first = size_subtract(first, size_scale(size_offset(count, -1), step));
    /* An empty slice may start past the end, which the language doesn't allow. */
    if (count->range.least < 1) first = size_min(first, extent);
    const Size *end = size_add(first, size_scale(count, step));
    if (step > 1) end = size_min(end, extent);
    Phrase phrase = value_phrase(author, op_operand(op, 0));
    const char *range =
        string_format(arena, "%s:%s%s", size_is(first, 0) ? "" : size_text(arena, first),
                      end == extent ? "" : size_text(arena, end),
                      step > 1 ? string_format(arena, ":%s", integer_text(arena, step)) : "");
    if (!string_equal(range, ":")) phrase = subscripted(author, phrase, slice->axis, range);
    return slice->step < 0 ? ATOM(author, "flip(%s, %d)", phrase.text, slice->axis) : phrase;
}

static Phrase window_phrase(Author *author, const Op *op) {
    const Attributes *window = &op->attributes;
    Arena *arena = author->arena;
    const Size *width = value_extent(op_result(op), window->axis + 1),
               *starts = size_subtract(value_extent(op_operand(op, 0), window->axis),
                                       size_scale(size_offset(width, -1), window->dilation));
    if (value_extent(op_result(op), window->axis) !=
        size_ceildiv(starts, size_constant(author->sizes, window->step)))
        return unwritable(author);
    return ATOM(author, "windows(%s, %d, %s, %s, %s)", operand_text(author, op, 0), window->axis,
                size_text(arena, width), integer_text(arena, window->step),
                integer_text(arena, window->dilation));
}

/* Arithmetic */

typedef struct Infix {
    const char *symbol;
    Precedence precedence;
} Infix;

static Infix infix_of(const Op *op) {
    static const Infix infixes[SCALAR_OP_COUNT] = {
        [SCALAR_ADD] = {"+", PRECEDENCE_SUM},
        [SCALAR_SUBTRACT] = {"-", PRECEDENCE_SUM},
        [SCALAR_MULTIPLY] = {"*", PRECEDENCE_PRODUCT},
        [SCALAR_DIVIDE] = {"/", PRECEDENCE_PRODUCT},
        [SCALAR_MODULO] = {"%", PRECEDENCE_PRODUCT},
        [SCALAR_FLOOR_DIVIDE] = {"//", PRECEDENCE_PRODUCT},
        [SCALAR_POWER] = {"**", PRECEDENCE_POWER},
        [SCALAR_AND] = {"&", PRECEDENCE_AND},
        [SCALAR_OR] = {"|", PRECEDENCE_OR},
        [SCALAR_XOR] = {"^", PRECEDENCE_XOR},
        [SCALAR_SHIFT_LEFT] = {"<<", PRECEDENCE_SHIFT},
        [SCALAR_SHIFT_RIGHT] = {">>", PRECEDENCE_SHIFT},
        [SCALAR_EQUAL] = {"==", PRECEDENCE_COMPARISON},
        [SCALAR_NOT_EQUAL] = {"!=", PRECEDENCE_COMPARISON},
        [SCALAR_LESS] = {"<", PRECEDENCE_COMPARISON},
        [SCALAR_LESS_EQUAL] = {"<=", PRECEDENCE_COMPARISON}};
    bool is_whole = op->attributes.scalar == SCALAR_DIVIDE && !value_is_float(op_result(op));
    return infixes[is_whole ? SCALAR_FLOOR_DIVIDE : op->attributes.scalar];
}

static Phrase infix_phrase(const Author *author, Phrase left, Infix infix, Phrase right) {
    bool chains = infix.precedence != PRECEDENCE_COMPARISON && infix.precedence != PRECEDENCE_POWER;
    return (Phrase){string_format(author->arena, "%s %s %s",
                                  enclosed(author, left, infix.precedence + !chains), infix.symbol,
                                  enclosed(author, right, infix.precedence + 1)),
                    infix.precedence};
}

/* Whether a plain number would have its type among the operands. It takes that of a tensor beside
 * it, or else is an f32, a bool or an i64. */
static bool implies_element(const Op *op, Element element) {
    if (element == ELEMENT_F32 || element == ELEMENT_BOOL || element == ELEMENT_I64) return true;
    EACH (i, op->operands)
        if (op_operand(op, i)->type.element == element &&
            !value_is_splat(op_operand(op, i), &(Scalar){0}))
            return element == ELEMENT_F64;
    return false;
}

static Phrase element_phrase(Author *author, const Op *op, int operand) {
    const Value *value = op_operand(op, operand);
    Scalar fill;
    if (!value_is_splat(value, &fill) || !implies_element(op, value->type.element))
        return narrow_phrase(author, value);
    const char *number = number_text(author, value->type.element, fill);
    return (Phrase){number, *number == '-' ? PRECEDENCE_SUM : PRECEDENCE_ATOM};
}

/* Whether the operands, without their broadcasts, still have all the result's axes between them. */
static bool spans_result(const Op *op) {
    for (int axis = 0; axis < value_rank(op_result(op)); axis++) {
        bool is_spanned = false;
        EACH (i, op->operands)
            is_spanned |= !value_defined_by(op_operand(op, i), OP_BROADCAST) ||
                          axes_find(&op_operand(op, i)->op->attributes.axes, axis) >= 0;
        if (!is_spanned) return false;
    }
    return true;
}

static const char *function_of(const Op *op) {
    switch (op->attributes.scalar) {
    case SCALAR_CONVERT: return element_name(op_result(op)->type.element);
    case SCALAR_MIN: return "minimum";
    case SCALAR_MAX: return "maximum";
    case SCALAR_SELECT: return "where";
    default: return scalar_info(op->attributes.scalar)->name;
    }
}

static Phrase elementwise_phrase(Author *author, const Op *op) {
    ScalarOp scalar = op->attributes.scalar;
    Phrase operands[3] = {0};
    Names texts = {0};
    EACH (i, op->operands) {
        operands[i] = i || spans_result(op) ? element_phrase(author, op, i)
                                            : value_phrase(author, op_operand(op, i));
        PUSH(author->arena, texts, operands[i].text);
    }
    if (infix_of(op).symbol) return infix_phrase(author, operands[0], infix_of(op), operands[1]);
    if (scalar == SCALAR_MULTIPLY_HIGH)
        return ATOM(author, "i32(i64(%s) * i64(%s) >> 32)", operands[0].text, operands[1].text);
    if (scalar != SCALAR_NEGATE && scalar != SCALAR_NOT)
        return ATOM(author, "%s(%s)", function_of(op), join_texts(author->arena, texts));
    return (Phrase){string_format(author->arena, "%c%s", scalar == SCALAR_NOT ? '~' : '-',
                                  enclosed(author, operands[0], PRECEDENCE_POWER)),
                    PRECEDENCE_PREFIX};
}

static const char *labels_text(const Author *author, const Axes *labels) {
    char *letters = NEW_ARRAY(author->arena, char, labels->count + 1);
    EACH (i, *labels)
        letters[i] = (char)('a' + labels->items[i]);
    return letters;
}

static Phrase contract_phrase(Author *author, const Op *op) {
    const Attributes *labels = &op->attributes;
    int summed = labels->left.count ? axes_find(&labels->right, LAST(labels->left)) : -1;
    Axes by_matrix = labels->left;
    if (summed >= 0 && labels->right.count == 2) LAST(by_matrix) = labels->right.items[!summed];
    if (summed < 0 || labels->right.count != 2 || !axes_equal(&by_matrix, &labels->axes))
        return ATOM(author, "einsum(\"%s,%s->%s\", %s)", labels_text(author, &labels->left),
                    labels_text(author, &labels->right), labels_text(author, &labels->axes),
                    values_text(author, op->operands));
    Phrase matrix = value_phrase(author, op_operand(op, 1));
    if (summed) matrix = ATOM(author, "%s.T", enclosed(author, matrix, PRECEDENCE_ATOM));
    return infix_phrase(author, value_phrase(author, op_operand(op, 0)),
                        (Infix){"@", PRECEDENCE_PRODUCT}, matrix);
}

static Phrase reduce_phrase(Author *author, const Op *op) {
    static const char *const names[SCALAR_OP_COUNT] = {
        [SCALAR_ADD] = "sum", [SCALAR_MULTIPLY] = "prod", [SCALAR_MIN] = "min",
        [SCALAR_MAX] = "max", [SCALAR_AND] = "all",       [SCALAR_OR] = "any"};
    ScalarOp combiner = op->attributes.scalar;
    if ((combiner == SCALAR_AND || combiner == SCALAR_OR) &&
        op_result(op)->type.element != ELEMENT_BOOL)
        return unwritable(author);
    return ATOM(author, "%s(%s, axis=%s)", names[combiner], operand_text(author, op, 0),
                axes_text(author, &op->attributes.axes));
}

/* Indexing */

/* The language checks every index, where the IR clamps one that has no check of its own. */
static const char *indices_text(Author *author, const Op *op) {
    const char *text = operand_text(author, op, 1);
    const Op *check = value_defined_by(beneath_views(op_operand(op, 1)), OP_CHECK_INDEX);
    const Size *extent = value_extent(op_operand(op, 0), op->attributes.axis);
    if (check && check->attributes.length == extent) return text;
    return string_format(author->arena, "maximum(minimum(%s, %s), 0)", text,
                         size_text(author->arena, size_offset(extent, -1)));
}

static const char *reshaped_text(const Author *author, const char *text, const Shape *from,
                                 const Shape *to) {
    return shape_equal(from, to) ? text
                                 : string_format(author->arena, "reshape(%s, %s)", text,
                                                 extents_list_text(author->arena, to));
}

/* Indices with paired axes get one axis for each of the table's, as take_along_axis wants. */
static Phrase gather_phrase(Author *author, const Op *op) {
    const Value *table = op_operand(op, 0), *indices = op_operand(op, 1);
    int axis = op->attributes.axis, paired = op->attributes.count;
    if (!paired)
        return subscripted(author, value_phrase(author, table), axis, indices_text(author, op));
    Shape own = indices->type.shape, spread = table->type.shape;
    for (int i = 0; i < paired; i++)
        own = shape_remove(own, 0);
    for (int i = paired; i < spread.rank; i++)
        spread.extents[i] =
            i == axis ? shape_count(author->sizes, &own) : size_constant(author->sizes, 1);
    Shape taken = shape_with(table->type.shape, axis, spread.extents[axis]);
    const char *text = string_format(
        author->arena, "take_along_axis(%s, %s, %d)", value_text(author, table),
        reshaped_text(author, indices_text(author, op), &indices->type.shape, &spread), axis);
    return atom(reshaped_text(author, text, &taken, &op_result(op)->type.shape));
}

static Phrase scatter_phrase(Author *author, const Op *op) {
    ScalarOp merge = op->attributes.scalar;
    if (op->attributes.count) return unwritable(author);
    return ATOM(author, "index_%s(%s, %s, %s, %d)",
                merge == SCALAR_REPLACE ? "put" : scalar_info(merge)->name,
                operand_text(author, op, 0), indices_text(author, op), operand_text(author, op, 2),
                op->attributes.axis);
}

static Phrase iota_phrase(const Author *author, const Op *op) {
    const Size *start = op->attributes.start;
    const char *stop = size_text(author->arena, size_add(start, value_extent(op_result(op), 0)));
    return size_is(start, 0)
               ? ATOM(author, "arange(%s)", stop)
               : ATOM(author, "arange(%s, %s)", size_text(author->arena, start), stop);
}

Phrase op_phrase(Author *author, const Op *op) {
    const Attributes *attributes = &op->attributes;
    const Type *type = &op_result(op)->type;
    Arena *arena = author->arena;
    Scalar fill = {0};
    if (value_is_splat(op_result(op), &fill) ||
        size_is(shape_count(author->sizes, &type->shape), 0))
        return splat_phrase(author, type, fill);
    switch (op->kind) {
    case OP_CONSTANT:
        return ATOM(author, "%s(%s)", element_name(type->element),
                    table_text(author, type, 0, &(const Scalar *){attributes->data}));
    case OP_PARAMETER: return atom(map_get_pointer(&author->parameters, attributes->parameter));
    case OP_SIZE: return ATOM(author, "i64(%s)", size_text(arena, attributes->start));
    case OP_IOTA: return iota_phrase(author, op);
    case OP_ELEMENTWISE: return elementwise_phrase(author, op);
    case OP_CONTRACT: return contract_phrase(author, op);
    case OP_REDUCE: return reduce_phrase(author, op);
    case OP_RESHAPE: return reshape_phrase(author, op);
    case OP_TRANSPOSE: return transpose_phrase(author, op_operand(op, 0), attributes->axes);
    case OP_BROADCAST:
        return ATOM(author, "broadcast_to(%s, %s)", narrow_phrase(author, op_result(op)).text,
                    extents_list_text(arena, &type->shape));
    case OP_SLICE: return slice_phrase(author, op);
    case OP_WINDOW: return window_phrase(author, op);
    case OP_CONCAT:
        return ATOM(author, "concat([%s], %d)", values_text(author, op->operands),
                    attributes->axis);
    case OP_GATHER: return gather_phrase(author, op);
    case OP_SCATTER: return scatter_phrase(author, op);
    case OP_UPDATE:
        if (attributes->scalar != SCALAR_REPLACE) return unwritable(author);
        return ATOM(author, "update(%s, %s, %s, %d)", operand_text(author, op, 0),
                    size_text(arena, attributes->start), operand_text(author, op, 1),
                    attributes->axis);
    case OP_SORT:
        return ATOM(author, "argsort(%s, %d)", operand_text(author, op, 0), attributes->axis);
    case OP_CHECK_INDEX: return value_phrase(author, op_operand(op, 0));
    case OP_ENSURE:
        return ATOM(author, "ensure(%s, %s)", values_text(author, op->operands),
                    string_text(arena, attributes->text));
    case OP_STOP_GRADIENT: return ATOM(author, "stop_gradient(%s)", operand_text(author, op, 0));
    default: return unwritable(author);
    }
}

Phrase value_phrase(Author *author, const Value *value) {
    return set_has(&author->variables, value)
               ? transpose_phrase(author, value, axes_range(0, value_rank(value)))
               : op_phrase(author, value->op);
}
