/* Evaluates the operations that a tensor comes from, an element at a time. */
#include "frontend/contents.h"

#include "support/integer.h"

enum { DEPTH_LIMIT = 500, OPAQUE_LIMIT = MAX_RANK };

typedef struct Index {
    int64_t along[2 * MAX_RANK];
} Index;

int listed_count(const Shape *shape) {
    if (!shape_is_static(shape)) return -1;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count = smaller(count * smaller(size_value(shape->extents[axis]), INT32_MAX), INT32_MAX);
    return count > CONTENTS_LIMIT ? -1 : (int)count;
}

const Value *contents_obstacle(const Contents *contents) {
    EACH (i, *contents)
        if (contents->items[i].obstacle) return contents->items[i].obstacle;
    return NULL;
}

static int64_t extent_of(const Type *type, int axis) {
    return size_value(type->shape.extents[axis]);
}

static Index index_at(const Type *type, int64_t position) {
    Index index = {0};
    for (int axis = type->shape.rank - 1; axis >= 0; axis--) {
        index.along[axis] = position % extent_of(type, axis);
        position /= extent_of(type, axis);
    }
    return index;
}

static Number item_at(const Contents *contents, int64_t position) {
    return contents->items[contents->is_filled ? 0 : position];
}

static int64_t position_of(const Type *type, const Index *index) {
    int64_t position = 0;
    for (int axis = 0; axis < type->shape.rank; axis++)
        position = position * extent_of(type, axis) + index->along[axis];
    return position;
}

static Number read_at(const Contents *contents, const Index *index) {
    return item_at(contents, contents->is_filled ? 0 : position_of(&contents->type, index));
}

static Number unknown(const Op *op) {
    return (Number){.obstacle = op_result(op)};
}

static Number view_item(const Op *op, const Contents *operand, int position) {
    if (operand->is_filled || op->kind == OP_RESHAPE) return item_at(operand, position);
    const Attributes *view = &op->attributes;
    Index to = index_at(&op_result(op)->type, position), from = to;
    if (op->kind == OP_TRANSPOSE) {
        EACH (i, view->axes)
            from.along[view->axes.items[i]] = to.along[i];
    } else if (op->kind == OP_BROADCAST) {
        EACH (i, view->axes)
            from.along[i] = to.along[view->axes.items[i]];
    } else if (op->kind == OP_SLICE && size_is_constant(view->start)) {
        from.along[view->axis] = size_value(view->start) + to.along[view->axis] * view->step;
    } else {
        return unknown(op);
    }
    return read_at(operand, &from);
}

static Number concat_item(Inspector *inspector, const Op *op, int position) {
    Index index = index_at(&op_result(op)->type, position);
    int axis = op->attributes.axis;
    EACH (i, op->operands) {
        const Value *part = op_operand(op, i);
        if (!size_is_constant(value_extent(part, axis))) break;
        if (index.along[axis] < extent_of(&part->type, axis))
            return read_at(contents_of(inspector, part), &index);
        index.along[axis] -= extent_of(&part->type, axis);
    }
    return unknown(op);
}

static Number gather_item(Inspector *inspector, const Op *op, int position) {
    const Contents *table = contents_of(inspector, op_operand(op, 0)),
                   *indices = contents_of(inspector, op_operand(op, 1));
    int axis = op->attributes.axis, paired = op->attributes.count;
    int added = indices->type.shape.rank - paired;
    Index to = index_at(&op_result(op)->type, position), which = to, from = to;
    for (int i = 0; i < added; i++)
        which.along[paired + i] = to.along[axis + i];
    Number chosen = read_at(indices, &which);
    if (chosen.obstacle) return (Number){.obstacle = chosen.obstacle};
    if (table->is_filled) return table->items[0];
    if (chosen.size) return unknown(op);
    from.along[axis] = larger(0, smaller(chosen.scalar.integer, extent_of(&table->type, axis) - 1));
    for (int i = axis + 1; i < table->type.shape.rank; i++)
        from.along[i] = to.along[i + added - 1];
    return read_at(table, &from);
}

/* An index that may be out of range counts as unknown, so that its run-time check stays. */
static Number checked_item(const Op *op, Number index) {
    if (index.obstacle) return index;
    const Size *length = op->attributes.length;
    bool is_inside =
        !index.size && index.scalar.integer >= 0 && index.scalar.integer < length->range.least;
    return is_inside ? index : unknown(op);
}

static Number reduce_item(Inspector *inspector, const Op *op, int position) {
    const Contents *operand = contents_of(inspector, op_operand(op, 0));
    Element element = operand->type.element;
    int count = listed_count(&operand->type.shape);
    Number pair[2] = {{.scalar = scalar_identity(op->attributes.scalar, element)}};
    bool is_first = true;
    for (int i = 0; i < count; i++) {
        Index from = index_at(&operand->type, i), to = {0};
        for (int axis = 0, kept = 0; axis < operand->type.shape.rank; axis++)
            if (axes_find(&op->attributes.axes, axis) < 0) to.along[kept++] = from.along[axis];
        if (position_of(&op_result(op)->type, &to) != position) continue;
        pair[1] = item_at(operand, i);
        pair[0] = is_first ? pair[1]
                           : number_evaluate(&inspector->module->sizes, op->attributes.scalar,
                                             element, pair, op_result(op));
        is_first = false;
    }
    return count < 0 ? unknown(op) : pair[0];
}

static Number elementwise_item(Inspector *inspector, const Op *op, int position) {
    Number operands[3] = {0};
    EACH (i, op->operands)
        operands[i] = item_at(contents_of(inspector, op_operand(op, i)), position);
    return number_evaluate(&inspector->module->sizes, op->attributes.scalar,
                           LAST(op->operands)->type.element, operands, op_result(op));
}

static Number evaluate_item(Inspector *inspector, const Op *op, int position) {
    if (op_info(op->kind)->is_view)
        return view_item(op, contents_of(inspector, op_operand(op, 0)), position);
    switch (op->kind) {
    case OP_CONSTANT: return (Number){.scalar = op->attributes.data[position]};
    case OP_SIZE: return number_of_size(op->attributes.start);
    case OP_IOTA: return number_of_size(size_offset(op->attributes.start, position));
    case OP_ELEMENTWISE: return elementwise_item(inspector, op, position);
    case OP_REDUCE: return reduce_item(inspector, op, position);
    case OP_CONCAT: return concat_item(inspector, op, position);
    case OP_GATHER: return gather_item(inspector, op, position);
    case OP_CHECK_INDEX:
        return checked_item(op, item_at(contents_of(inspector, op_operand(op, 0)), position));
    default: return unknown(op);
    }
}

/* Whether every element is the same function of the same numbers. */
static bool is_uniform(Inspector *inspector, const Op *op) {
    if (!op_info(op->kind)->is_view && op->kind != OP_ELEMENTWISE) return false;
    EACH (i, op->operands) {
        const Contents *operand = contents_of(inspector, op_operand(op, i));
        if (!operand->is_filled || (operand->items[0].obstacle && operand->items[0].size))
            return false;
    }
    return true;
}

static const Contents *forward_contents(Inspector *inspector, const Value *value) {
    const Block *forward = value->op->regions[0];
    EACH (i, forward->arguments)
        map_set_pointer(inspector->module->arena, &inspector->contents, forward->arguments.items[i],
                        contents_of(inspector, op_operand(value->op, i)));
    return contents_of(inspector, forward->results.items[value->position]);
}

static void evaluate_contents(Inspector *inspector, const Value *value, Contents *contents) {
    Module *module = inspector->module;
    const Op *op = inspector->depth < DEPTH_LIMIT ? value->op : NULL;
    if (op && op->kind == OP_CUSTOM_GRADIENT) {
        *contents = *forward_contents(inspector, value);
        return;
    }
    int count = listed_count(&value->type.shape);
    Element element = value->type.element;
    bool names_unknowns =
        (element == ELEMENT_I32 || element == ELEMENT_I64) && count >= 0 && count <= OPAQUE_LIMIT;
    bool has_rule = op && !op_info(op->kind)->region_count && op->kind != OP_PARAMETER &&
                    op->kind != OP_CONTRACT;
    bool is_same = has_rule && is_uniform(inspector, op);
    contents->is_filled = count == 1 || count < 0 || (!names_unknowns && (is_same || !has_rule));
    contents->count = contents->is_filled ? 1 : count;
    contents->items = NEW_ARRAY(module->arena, Number, contents->count + 1);
    EACH (i, *contents) {
        Number *item = &contents->items[i];
        *item = has_rule && (count >= 0 || is_same) ? evaluate_item(inspector, op, i)
                                                    : (Number){.obstacle = value};
        if (!item->obstacle || item->size || !names_unknowns) continue;
        item->size = size_variable(&module->sizes, "unknown", (Range){INT64_MIN, INT64_MAX});
        item->denominator = 1;
    }
}

const Contents *contents_of(Inspector *inspector, const Value *value) {
    Arena *arena = inspector->module->arena;
    Contents *contents = map_get_pointer(&inspector->contents, value);
    if (contents) return contents;
    contents = NEW(arena, Contents);
    contents->type = value->type;
    inspector->depth++;
    evaluate_contents(inspector, value, contents);
    inspector->depth--;
    map_set_pointer(arena, &inspector->contents, value, contents);
    return contents;
}
