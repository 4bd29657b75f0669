#include "ir/kernel/storage.h"

#include "ir/interface/interface.h"

Element buffer_storage(const Buffer *buffer) {
    return buffer->parameter ? parameter_storage(buffer->parameter) : buffer->element;
}

bool is_input(const Function *function, const Buffer *buffer) {
    return buffer->kind == BUFFER_PARAMETER ||
           (buffer->kind == BUFFER_WEIGHT && function->role != ROLE_PREPARE) ||
           (buffer->kind == BUFFER_TENSOR && buffer->number < function_input_count(function));
}

Storage storage_dense(Buffer *buffer, const Shape *shape) {
    Sizes *sizes = buffer->count->owner;
    Storage storage = {buffer, .offset = size_constant(sizes, 0)};
    const Size *stride = size_constant(sizes, 1);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        storage.strides[axis] = stride;
        stride = size_multiply(stride, shape->extents[axis]);
    }
    return storage;
}

bool storage_is_dense(const Storage *storage, const Shape *shape) {
    Storage dense = storage_dense(storage->buffer, shape);
    for (int axis = 0; axis < shape->rank; axis++)
        if (storage->strides[axis] != dense.strides[axis] && !size_is(shape->extents[axis], 1))
            return false;
    return true;
}

bool storage_equal(const Storage *left, const Storage *right, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (left->strides[axis] != right->strides[axis]) return false;
    return left->buffer == right->buffer && left->offset == right->offset;
}

bool storage_mentions(const Storage *storage, int rank, const Size *variable) {
    for (int axis = 0; axis < rank; axis++)
        if (size_mentions(storage->strides[axis], variable)) return true;
    return size_mentions(storage->offset, variable);
}

const Size *storage_address(const Storage *storage, const Index *index) {
    const Size *address = storage->offset;
    for (int axis = 0; axis < index->rank; axis++)
        address = size_add(address, size_multiply(index->at[axis], storage->strides[axis]));
    return address;
}

Storage storage_from(Storage storage, int axis, const Size *start) {
    storage.offset = size_add(storage.offset, size_multiply(start, storage.strides[axis]));
    return storage;
}

Storage storage_step(Storage storage, const Size *step) {
    storage = storage_from(storage, 0, step);
    for (int axis = 1; axis < MAX_RANK; axis++)
        storage.strides[axis - 1] = storage.strides[axis];
    return storage;
}

/* Maps an index of the operand to the view's index. It fails unless the view shows each element
 * exactly once. */
static bool invert_view(const Op *view, const Index *index, Sizes *sizes, Index *shown) {
    const Shape *from = &op_operand(view, 0)->type.shape, *to = &op_result(view)->type.shape;
    const Attributes *attributes = &view->attributes;
    *shown = *index;
    if (view->kind == OP_RESHAPE || (view->kind == OP_BROADCAST && !operand_is_reread(view, 0))) {
        *shown = index_reshape(index, from, to, sizes);
    } else if (view->kind == OP_TRANSPOSE) {
        EACH (axis, attributes->axes)
            shown->at[axis] = index->at[attributes->axes.items[axis]];

    } else if (view->kind == OP_SLICE && attributes->step == -1 && shape_equal(from, to)) {
        shown->at[attributes->axis] = size_subtract(attributes->start, index->at[attributes->axis]);
    } else {
        return false;
    }
    return true;
}

Storage storage_beneath(const Storage *storage, const Op *view) {
    Sizes *sizes = storage->offset->owner;
    Index index = index_of_probes(&op_operand(view, 0)->type.shape), shown;
    if (!invert_view(view, &index, sizes, &shown)) return (Storage){0};
    Storage beneath = *storage;
    beneath.offset = storage_address(storage, &shown);
    for (int axis = 0; axis < index.rank; axis++) {
        const Size *counter = index.at[axis];
        const Size *stride = size_is(counter, 0) ? counter : size_slope(beneath.offset, counter);
        if (!stride) return (Storage){0};
        beneath.strides[axis] = stride;
        beneath.offset = size_subtract(beneath.offset, size_multiply(stride, counter));
    }
    return beneath;
}
