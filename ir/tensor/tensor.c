#include "ir/tensor/tensor.h"

#include "runtime/core/interface.h"
#include <assert.h>

const OpInfo *op_info(OpKind kind) {
    enum { LOOP = HAS_COUNT | HAS_LENGTH };
    static const OpInfo table[OP_KIND_COUNT] = {
        [OP_CONSTANT] = {"constant", 0, 0, HAS_DATA, false},
        [OP_PARAMETER] = {"parameter", 0, 0, HAS_PARAMETER, false},
        [OP_SIZE] = {"size", 0, 0, HAS_START, false},
        [OP_IOTA] = {"iota", 0, 0, HAS_START, false},
        [OP_ELEMENTWISE] = {"elementwise", VARIADIC, 0, HAS_SCALAR | HAS_COMPENSATED, false},
        [OP_EXTERNAL] = {"external", VARIADIC, 0, HAS_EXTERNAL, false},
        [OP_CONTRACT] = {"contract", 2, 0,
                         HAS_LEFT | HAS_RIGHT | HAS_AXES | HAS_SKIPS_ZEROS | HAS_PACKING |
                             HAS_COUNT,
                         false},
        [OP_REDUCE] = {"reduce", 1, 0, HAS_SCALAR | HAS_AXES, false},
        [OP_THRESHOLD] = {"threshold", VARIADIC, 1, HAS_AXES, false},
        [OP_RESHAPE] = {"reshape", 1, 0, 0, true},
        [OP_TRANSPOSE] = {"transpose", 1, 0, HAS_AXES, true},
        [OP_BROADCAST] = {"broadcast", 1, 0, HAS_AXES, true},
        [OP_SLICE] = {"slice", 1, 0, HAS_AXIS | HAS_START | HAS_STEP, true},
        [OP_EXTEND] = {"extend", 1, 0, HAS_AXIS, true},
        [OP_WINDOW] = {"window", 1, 0, HAS_AXIS | HAS_STEP | HAS_DILATION, true},
        [OP_CONCAT] = {"concat", VARIADIC, 0, HAS_AXIS, false},
        [OP_STORE] = {"store", 1, 0, 0, false},
        [OP_GATHER] = {"gather", 2, 0, HAS_AXIS | HAS_COUNT, false},
        [OP_SCATTER] = {"scatter", 3, 0, HAS_SCALAR | HAS_AXIS | HAS_COUNT | HAS_COMPENSATED,
                        false},
        [OP_UPDATE] = {"update", 2, 0, HAS_SCALAR | HAS_AXIS | HAS_START, false},
        [OP_APPEND] = {"append", 2, 0, HAS_AXIS | HAS_START, false},
        [OP_SORT] = {"sort", 1, 0, HAS_AXIS, false},
        [OP_FOURIER] = {"fourier", VARIADIC, 0, HAS_AXIS | HAS_REVERSE, false},
        [OP_CHECK_INDEX] = {"check_index", 1, 0, HAS_LENGTH, false},
        [OP_ENSURE] = {"ensure", 2, 0, HAS_TEXT, false},
        [OP_PRINT] = {"print", VARIADIC, 0, HAS_AXES | HAS_TEXT, false},
        [OP_RECUR] = {"recur", VARIADIC, 1, LOOP | HAS_REVERSE | HAS_FORM, false},
        [OP_SCAN] = {"scan", VARIADIC, 1, LOOP | HAS_REVERSE | HAS_DATA | HAS_COMPENSATED, false},
        [OP_TILE] = {"tile", VARIADIC, 1,
                     LOOP | HAS_AXES | HAS_START | HAS_PIECE | HAS_REVERSE | HAS_FORM, false},
        [OP_IF] = {"if", 1, 2, 0, false},
        [OP_WHILE] = {"while", VARIADIC, 1, LOOP, false},
        [OP_BIND] = {"bind", 1, 1, HAS_START | HAS_LENGTH, false},
        [OP_STOP_GRADIENT] = {"stop_gradient", 1, 0, 0, false},
        [OP_CUSTOM_GRADIENT] = {"custom_gradient", VARIADIC, 2, 0, false},
        [OP_ATTEMPT] = {"attempt", 0, 2, 0, false},
        [OP_GRAD] = {"grad", VARIADIC, 1, 0, false},
    };
    return &table[kind];
}

const char *role_name(Role role) {
    static const char *const names[ROLE_COUNT] = {"whole", "prepare", "reset", "reset_row",
                                                  "push",  "flush",   "query"};
    return names[role];
}

Module *module_create(Arena *arena) {
    Module *module = NEW(arena, Module);
    module->arena = module->sizes.arena = arena;
    return module;
}

int function_own_results(const Function *function) {
    int count = function->result_names.count;
    while (count && after_prefix(function->result_names.items[count - 1], COUNT_PREFIX))
        count--;
    return count;
}

Function *module_find_function(const Module *module, const char *name, Role role) {
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        if (function->role == role && (!name || string_equal(function->name, name)))
            return function;
    }
    return NULL;
}

void module_remark(Module *module, const char *pass, const Function *function, Span span,
                   const char *format, ...) {
    Text text = {.arena = module->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    Remark remark = {pass, function->name, span_in_user_code(span), text_string(&text)};
    EACH (i, module->remarks) {
        const Remark *earlier = &module->remarks.items[i];
        if (earlier->span.source == remark.span.source && earlier->span.line == remark.span.line &&
            string_equal(earlier->function, remark.function) &&
            string_equal(earlier->text, remark.text))
            return;
    }
    PUSH(module->arena, module->remarks, remark);
}

int function_input_count(const Function *function) {
    bool takes_state = function->role != ROLE_RESET;
    return function->body->arguments.count - (takes_state ? function->state_count : 0);
}

int function_output_count(const Function *function) {
    bool gives_state = function->role != ROLE_QUERY;
    return function->body->results.count - (gives_state ? function->state_count : 0);
}

bool attributes_equal(const Attributes *a, const Attributes *b) {
    return a->scalar == b->scalar && a->axis == b->axis && a->count == b->count &&
           a->step == b->step && a->dilation == b->dilation && a->skips_zeros == b->skips_zeros &&
           a->is_compensated == b->is_compensated && a->start == b->start &&
           a->length == b->length && a->piece == b->piece && a->reverse == b->reverse &&
           a->form == b->form && a->packing == b->packing && a->parameter == b->parameter &&
           a->external == b->external && axes_equal(&a->axes, &b->axes) &&
           axes_equal(&a->left, &b->left) && axes_equal(&a->right, &b->right) &&
           string_equal(a->text, b->text);
}

bool op_is_control(const Op *op) {
    return op_info(op->kind)->region_count && op->kind != OP_THRESHOLD;
}

bool op_has_plain_carries(const Op *op) {
    return op->kind == OP_RECUR || op->kind == OP_TILE || op->kind == OP_WHILE;
}

bool op_prints(const Op *op) {
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        if (block_prints(op->regions[region])) return true;
    return op->kind == OP_PRINT;
}

bool block_prints(const Block *block) {
    EACH (i, block->ops)
        if (op_prints(block->ops.items[i])) return true;
    return false;
}

bool op_can_fail(const Op *op) {
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        EACH (i, op->regions[region]->ops)
            if (op_can_fail(op->regions[region]->ops.items[i])) return true;
    return op->kind == OP_CHECK_INDEX || op->kind == OP_ENSURE;
}

bool op_binds_variable(const Op *op) {
    return op->kind == OP_TILE || op->kind == OP_BIND;
}

Op *value_defined_by(const Value *value, OpKind kind) {
    return value->op && value->op->kind == kind ? value->op : NULL;
}

Op *value_computed_by(const Value *value, ScalarOp scalar) {
    Op *op = value_defined_by(value, OP_ELEMENTWISE);
    return op && op->attributes.scalar == scalar ? op : NULL;
}

Shape summed_shape(const Op *op) {
    Shape shape = {0};
    const Attributes *attributes = &op->attributes;
    if (op->kind == OP_REDUCE || op->kind == OP_THRESHOLD)
        EACH (i, attributes->axes)
            shape.extents[shape.rank++] =
                value_extent(op_operand(op, 0), attributes->axes.items[i]);
    if (op->kind == OP_CONTRACT)
        EACH (i, attributes->left)
            if (axes_find(&attributes->axes, attributes->left.items[i]) < 0)
                shape.extents[shape.rank++] = value_extent(op_operand(op, 0), i);
    return shape;
}

int last_summed_label(const Op *contract) {
    const Attributes *labels = &contract->attributes;
    int axis = labels->left.count - 1;
    while (axes_find(&labels->axes, labels->left.items[axis]) >= 0)
        axis--;
    return labels->left.items[axis];
}

const Value *fourier_signal(const Op *fourier) {
    return fourier->attributes.reverse ? op_result(fourier) : op_operand(fourier, 0);
}

Value *loop_yield(const Op *loop, int result) {
    Values yields = loop->regions[0]->results;
    return yields.items[result % yields.count];
}

int tile_output_axis(const Op *tile, int result) {
    int output = result - tile->attributes.count;
    return output < tile->attributes.axes.count ? tile->attributes.axes.items[output] : -1;
}

int tile_history_of(const Op *loop, int result) {
    const Block *body = loop->regions[0];
    int first = loop->attributes.count + loop->attributes.axes.count;
    if (loop->kind != OP_TILE || loop->attributes.reverse || result < first ||
        values_find(values_part(body->results, first, result), body->results.items[result]) >= 0)
        return -1;
    return values_find(body->arguments, body->results.items[result]);
}

const Size *loop_stack_height(const Op *loop, int result) {
    return size_offset(loop_trips(loop), tile_history_of(loop, result) >= 0);
}

const Size *loop_trips(const Op *loop) {
    const Attributes *attributes = &loop->attributes;
    return loop->kind == OP_TILE ? size_ceildiv(attributes->length, attributes->piece)
                                 : attributes->length;
}

const Value *beneath_views(const Value *value) {
    while (value->op && op_info(value->op->kind)->is_view)
        value = op_operand(value->op, 0);
    return value;
}

const Value *loop_input(const Op *loop, const Value *value) {
    int position = values_find(loop->regions[0]->arguments, value);
    return position >= loop->attributes.count ? op_operand(loop, position) : value;
}

Scalar op_apply(const Op *op, const Scalar *operands) {
    return scalar_apply(op->attributes.scalar, LAST(op->operands)->type.element,
                        op_result(op)->type.element, operands);
}

bool repeats_along(const Value *value, int axis) {
    return value_defined_by(value, OP_BROADCAST) &&
           axes_find(&value->op->attributes.axes, axis) < 0;
}

bool value_is_splat(const Value *value, Scalar *scalar) {
    if (value_defined_by(value, OP_BROADCAST)) value = op_operand(value->op, 0);
    if (!value_defined_by(value, OP_CONSTANT) || op_data_count(value->op) != 1) return false;
    *scalar = value->op->attributes.data[0];
    return true;
}

bool value_is_number(const Value *value, double number) {
    Scalar scalar;
    return value_is_splat(value, &scalar) &&
           scalar_to_double(value->type.element, scalar) == number;
}

int64_t op_data_count(const Op *op) {
    if (op->kind != OP_CONSTANT) return op->kind == OP_SCAN ? op->attributes.count : 0;
    int64_t count = 1;
    for (int axis = 0; axis < value_rank(op_result(op)); axis++)
        count *= size_value(value_extent(op_result(op), axis));
    return count;
}

static void note_uses(Arena *arena, Values uses, Map *known, Values *captured) {
    EACH (i, uses) {
        if (map_get_pointer(known, uses.items[i])) continue;
        map_set_pointer(arena, known, uses.items[i], uses.items[i]);
        if (captured) PUSH(arena, *captured, uses.items[i]);
    }
}

static void note_captures(Arena *arena, const Block *block, Map *known, Values *captured) {
    note_uses(arena, block->arguments, known, NULL);
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        note_uses(arena, op->operands, known, captured);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            note_captures(arena, op->regions[region], known, captured);
        note_uses(arena, op->results, known, NULL);
    }
    note_uses(arena, block->results, known, captured);
}

Values op_inputs(Arena *arena, const Op *op) {
    Values inputs = values_part(op->operands, 0, op->operands.count);
    Map known = {0};
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        note_captures(arena, op->regions[region], &known, &inputs);
    return inputs;
}

Values block_captures(Arena *arena, const Block *block) {
    Values captured = {0};
    note_captures(arena, block, &(Map){0}, &captured);
    return captured;
}

void block_find_parameters(Arena *arena, const Block *block, Map *read) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind == OP_PARAMETER) map_set_pointer(arena, read, op->attributes.parameter, op);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            block_find_parameters(arena, op->regions[region], read);
    }
}

Values values_part(Values values, int first, int end) {
    return (Values){first < end ? values.items + first : NULL, end - first, 0};
}

void values_append(Arena *arena, Values *values, Values more) {
    EACH (i, more)
        PUSH(arena, *values, more.items[i]);
}

int values_find(Values values, const Value *value) {
    EACH (i, values)
        if (values.items[i] == value) return i;
    return -1;
}

bool shape_equal(const Shape *left, const Shape *right) {
    if (left->rank != right->rank) return false;
    for (int axis = 0; axis < left->rank; axis++)
        if (left->extents[axis] != right->extents[axis]) return false;
    return true;
}

bool type_equal(const Type *left, const Type *right) {
    return left->element == right->element && shape_equal(&left->shape, &right->shape);
}

bool shape_is_static(const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!size_is_constant(shape->extents[axis])) return false;
    return true;
}

bool shape_mentions(const Shape *shape, const Size *variable) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (size_mentions(shape->extents[axis], variable)) return true;
    return false;
}

const Size *shape_count(Sizes *sizes, const Shape *shape) {
    const Size *count = size_constant(sizes, 1);
    for (int axis = 0; axis < shape->rank; axis++)
        count = size_multiply(count, shape->extents[axis]);
    return count;
}

const Size *type_bytes(Sizes *sizes, const Type *type) {
    return size_scale(shape_count(sizes, &type->shape), element_bytes(type->element));
}

Shape shape_insert(Shape shape, int axis, const Size *extent) {
    assert(shape.rank < MAX_RANK);
    for (int later = shape.rank++; later > axis; later--)
        shape.extents[later] = shape.extents[later - 1];
    return shape_with(shape, axis, extent);
}

Shape shape_remove(Shape shape, int axis) {
    for (shape.rank--; axis < shape.rank; axis++)
        shape.extents[axis] = shape.extents[axis + 1];
    return shape_with(shape, shape.rank, NULL);
}

Shape shape_with(Shape shape, int axis, const Size *extent) {
    shape.extents[axis] = extent;
    return shape;
}

const char *shape_string(Arena *arena, const Shape *shape) {
    Text text = {.arena = arena};
    text_append(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis) text_append(&text, ", ");
        size_print(&text, shape->extents[axis]);
    }
    text_append(&text, "]");
    return text_string(&text);
}

const char *type_string(Arena *arena, const Type *type) {
    return string_format(arena, "%s%s", element_name(type->element),
                         shape_string(arena, &type->shape));
}

Axes axes_range(int first, int count) {
    Axes axes = {0};
    for (int i = 0; i < count; i++)
        axes_push(&axes, first + i);
    return axes;
}

int axes_find(const Axes *axes, int item) {
    EACH (i, *axes)
        if (axes->items[i] == item) return i;
    return -1;
}

bool axes_equal(const Axes *left, const Axes *right) {
    EACH (i, *left)
        if (i >= right->count || left->items[i] != right->items[i]) return false;
    return left->count == right->count;
}

void axes_push(Axes *axes, int item) {
    assert(axes->count < MAX_RANK);
    axes->items[axes->count++] = (signed char)item;
}

Axes axes_insert(Axes axes, int place, int item) {
    axes_push(&axes, item);
    for (int i = axes.count - 1; i > place; i--)
        axes.items[i] = axes.items[i - 1];
    axes.items[place] = (signed char)item;
    return axes;
}

Axes axes_remove(Axes axes, int place) {
    for (axes.count--; place < axes.count; place++)
        axes.items[place] = axes.items[place + 1];
    return axes;
}

Axes axes_invert(const Axes *permutation) {
    Axes inverse = {0};
    EACH (i, *permutation)
        axes_push(&inverse, axes_find(permutation, i));
    return inverse;
}
