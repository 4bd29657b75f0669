#include "passes/sparsity/zeros.h"

#include "passes/analysis/interval.h"

#include <string.h>

static const Slices everything = {.is_everything = true};

int64_t count_flags(const bool *flags, int64_t length) {
    int64_t count = 0;
    for (int64_t i = 0; flags && i < length; i++)
        count += flags[i];
    return count;
}

static Slices slices_in(const Map *map, const void *key, Slices otherwise) {
    const Slices *slices = map_get_pointer(map, key);
    return slices ? *slices : otherwise;
}

bool slices_are_empty(const Slices *slices) {
    for (int iterator = 0; iterator < MOST_ITERATORS; iterator++)
        if (slices->along[iterator]) return false;
    return !slices->is_everything;
}

static void keep(Zeros *zeros, Map *map, const void *key, Slices slices) {
    map_set_pointer(zeros->arena, map, key, arena_copy(zeros->arena, &slices, sizeof slices));
}

/* Only an axis of constant extent has flags. */
static void add_flags(Arena *arena, Slices *slices, int axis, const bool *more,
                      const Size *extent) {
    if (!more) return;
    int64_t length = size_value(extent);
    bool *flags = arena_copy(arena, more, (size_t)length);
    for (int64_t i = 0; slices->along[axis] && i < length; i++)
        flags[i] |= slices->along[axis][i];
    int64_t count = count_flags(flags, length);
    slices->along[axis] = count ? flags : NULL;
    slices->is_everything |= count && count == length;
}

static Slices unite(Arena *arena, Slices left, const Slices *right, const Shape *shape) {
    left.is_everything |= right->is_everything;
    for (int axis = 0; axis < shape->rank; axis++)
        add_flags(arena, &left, axis, right->along[axis], shape->extents[axis]);
    return left;
}

static Slices intersect(Arena *arena, const Slices *left, const Slices *right, const Shape *shape) {
    if (left->is_everything || right->is_everything) return left->is_everything ? *right : *left;
    Slices both = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!left->along[axis] || !right->along[axis]) continue;
        int64_t length = size_value(shape->extents[axis]);
        bool *flags = arena_copy(arena, left->along[axis], (size_t)length);
        for (int64_t i = 0; i < length; i++)
            flags[i] &= right->along[axis][i];
        add_flags(arena, &both, axis, flags, shape->extents[axis]);
    }
    return both;
}

/* If a reshape splits the axis `whole` into several, of which `part` is one, returns the stride of
 * `part` within `whole`. Otherwise 0. */
static int64_t stride_within(const Shape *parted, int part, const Shape *joined, int whole) {
    const Size *extent = parted->extents[part], *length = joined->extents[whole];
    if (!size_is_constant(extent) || !size_is_constant(length)) return 0;
    Shape before[] = {*parted, *joined};
    before[0].rank = part + 1;
    before[1].rank = whole;
    const Size *outer = shape_count(extent->owner, &before[1]);
    const Size *ratio = size_is(outer, 0)
                            ? NULL
                            : size_divide_exactly(shape_count(extent->owner, &before[0]), outer);
    if (!ratio || !size_is_constant(ratio) || size_value(ratio) < 1) return 0;
    bool fits =
        size_value(ratio) % size_value(extent) == 0 && size_value(length) % size_value(ratio) == 0;
    return fits ? size_value(length) / size_value(ratio) : 0;
}

static const bool *reshape_flags(Arena *arena, const bool *flags, const Shape *from, int axis,
                                 const Shape *to, int target) {
    int64_t splits = stride_within(to, target, from, axis),
            joins = stride_within(from, axis, to, target);
    if (!splits && !joins) return NULL;
    int64_t length = size_value(from->extents[axis]), count = size_value(to->extents[target]);
    bool *result = memset(NEW_ARRAY(arena, bool, count), true, (size_t)count);
    for (int64_t i = 0; splits && i < length; i++)
        result[i / splits % count] &= flags[i];
    for (int64_t i = 0; !splits && i < count; i++)
        result[i] = flags[i / joins % length];
    return result;
}

static Slices reshape_slices(Arena *arena, const Slices *slices, const Shape *from,
                             const Shape *to) {
    Slices result = {.is_everything = slices->is_everything};
    for (int axis = 0; axis < from->rank; axis++)
        for (int target = 0; slices->along[axis] && target < to->rank; target++)
            add_flags(arena, &result, target,
                      reshape_flags(arena, slices->along[axis], from, axis, to, target),
                      to->extents[target]);
    return result;
}

static bool is_static_slice(const Op *op) {
    return op->kind == OP_SLICE && size_is_constant(op->attributes.start) &&
           size_is_constant(value_extent(op_result(op), op->attributes.axis)) &&
           size_is_constant(value_extent(op_operand(op, 0), op->attributes.axis));
}

/* Zero slices propagate forwards. */

static Slices zero_in(const Zeros *zeros, const Value *value) {
    return slices_in(&zeros->zero, value, (Slices){0});
}

static Slices zero_in_domain(const Zeros *zeros, const Op *op, int operand) {
    Slices own = zero_in(zeros, op_operand(op, operand)),
           slices = {.is_everything = own.is_everything};
    Axes iterators = operand_iterators(op, operand);
    EACH (axis, iterators)
        if (iterators.items[axis] != NO_ITERATOR)
            slices.along[iterators.items[axis]] = own.along[axis];
    return slices;
}

static Slices zero_in_sum(const Zeros *zeros, const Op *op) {
    Slices all = {0};
    EACH (i, op->operands) {
        Slices more = zero_in_domain(zeros, op, i);
        all.is_everything |= more.is_everything;
        for (int iterator = 0; iterator < domain_rank(op); iterator++)
            add_flags(zeros->arena, &all, iterator, more.along[iterator],
                      domain_extent(op, iterator));
    }
    return all;
}

static bool is_sum(const Op *op) {
    return op->kind == OP_CONTRACT ||
           (op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_ADD);
}

/* The operand that makes this result infinite or NaN by being zero, or NULL. */
static const Value *pole_of(const Op *op) {
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_DIVIDE || scalar == SCALAR_MODULO || scalar == SCALAR_FLOOR_DIVIDE)
        return op_operand(op, 1);
    return scalar == SCALAR_LOG || scalar == SCALAR_POWER ? op_operand(op, 0) : NULL;
}

/* Whether a factor can be infinite although the data is finite. A factor that only the closed
 * slices use is removed with them, unless closing them is what makes it infinite. */
static bool may_have_pole(const Zeros *zeros, const Value *factor, bool is_shared, int depth) {
    const Op *op = value_defined_by(beneath_views(factor), OP_ELEMENTWISE);
    if (!op || !depth) return false;
    const Value *pole = pole_of(op);
    if (pole && (is_shared ? may_be_zero(pole) : map_get_pointer(&zeros->zero, pole) != NULL))
        return true;
    EACH (i, op->operands)
        if (may_have_pole(zeros, op_operand(op, i), is_shared, depth - 1)) return true;
    return false;
}

static Slices zero_in_product(const Zeros *zeros, const Op *op) {
    /* This bounds a search, and only limits compile time. */
    enum { DEEPEST_FACTOR = 6 };
    Slices all = {0};
    for (int side = 0; side < 2; side++) {
        Slices own = zero_in(zeros, op_operand(op, side));
        const Value *factor = op_operand(op, !side);
        bool is_shared = false;
        for (int axis = 0; axis < value_rank(factor); axis++)
            is_shared |= own.along[axis] && repeats_along(factor, axis);
        if (!may_have_pole(zeros, factor, is_shared, DEEPEST_FACTOR))
            all = unite(zeros->arena, all, &own, &factor->type.shape);
    }
    return all;
}

static Slices zero_in_elementwise(const Zeros *zeros, const Op *op) {
    const Shape *shape = &op_result(op)->type.shape;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_MULTIPLY || scalar == SCALAR_AND) return zero_in_product(zeros, op);
    if ((scalar == SCALAR_DIVIDE && !may_be_zero(op_operand(op, 1))) || scalar == SCALAR_CONVERT)
        return zero_in(zeros, op_operand(op, 0));
    Scalar scalars[3] = {0};
    Slices common = everything;
    bool has_tensors = false;
    EACH (i, op->operands) {
        if ((scalar == SCALAR_SELECT && i == 1) || value_is_splat(op_operand(op, i), &scalars[i]))
            continue;
        Slices own = zero_in(zeros, op_operand(op, i));
        common = intersect(zeros->arena, &common, &own, shape);
        has_tensors = true;
    }
    Scalar result = op_apply(op, scalars);
    bool keeps_zero = has_tensors && !(scalar == SCALAR_SELECT && scalars[0].integer) &&
                      scalar_to_double(op_result(op)->type.element, result) == 0;
    return keeps_zero ? common : (Slices){0};
}

static Slices zero_in_slice(const Zeros *zeros, const Op *op) {
    const Attributes *slice = &op->attributes;
    Slices slices = zero_in_domain(zeros, op, 0);
    const bool *all = zero_in(zeros, op_operand(op, 0)).along[slice->axis];
    if (!all || !is_static_slice(op)) return slices;
    const Size *extent = value_extent(op_result(op), slice->axis);
    bool *flags = NEW_ARRAY(zeros->arena, bool, size_value(extent));
    for (int64_t i = 0; i < size_value(extent); i++)
        flags[i] = all[size_value(slice->start) + i * slice->step];
    add_flags(zeros->arena, &slices, slice->axis, flags, extent);
    return slices;
}

static Slices zero_in_result(const Zeros *zeros, const Op *op) {
    if (op->kind == OP_ELEMENTWISE) return zero_in_elementwise(zeros, op);
    if (op->kind == OP_SLICE) return zero_in_slice(zeros, op);
    Slices slices = zero_in(zeros, op_operand(op, 0));
    if (op->kind == OP_RESHAPE)
        return reshape_slices(zeros->arena, &slices, &op_operand(op, 0)->type.shape,
                              &op_result(op)->type.shape);
    if (!is_sum(op) && !op_info(op->kind)->is_view) return (Slices){0};
    slices = zero_in_sum(zeros, op);
    for (int iterator = value_rank(op_result(op)); iterator < MOST_ITERATORS; iterator++)
        slices.along[iterator] = NULL;
    return slices;
}

static void find_zeros(Zeros *zeros, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            find_zeros(zeros, op->regions[region]);
        bool meets_zeros = false;
        EACH (j, op->operands)
            meets_zeros |= map_get_pointer(&zeros->zero, op_operand(op, j)) != NULL;
        if (!meets_zeros || !has_domain(op) || map_get_pointer(&zeros->zero, op_result(op)))
            continue;
        Slices slices = zero_in_result(zeros, op);
        if (!slices_are_empty(&slices)) keep(zeros, &zeros->zero, op_result(op), slices);
    }
}

/* Unused slices propagate backwards. */

Slices skipped_in(const Zeros *zeros, const Op *op) {
    return slices_in(&zeros->skipped, op, (Slices){0});
}

static Slices find_skipped(const Zeros *zeros, const Op *op) {
    const Value *result = op_result(op);
    Slices zero = zero_in(zeros, result);
    Slices slices = unite(zeros->arena, slices_in(&zeros->unused, result, everything), &zero,
                          &result->type.shape);
    bool moves_positions = op->kind == OP_RESHAPE || op->kind == OP_CONCAT || is_static_slice(op);
    for (int iterator = 0; iterator < value_rank(result); iterator++)
        if (!moves_positions && !domain_is_separable(op, iterator)) slices.along[iterator] = NULL;
    if (!is_sum(op)) return slices;
    zero = zero_in_sum(zeros, op);
    for (int iterator = value_rank(result); iterator < MOST_ITERATORS; iterator++)
        slices.along[iterator] = zero.along[iterator];
    return slices;
}

static const bool *unread_by_slice(Arena *arena, const Op *op, const bool *skipped) {
    const Attributes *slice = &op->attributes;
    int64_t length = size_value(value_extent(op_operand(op, 0), slice->axis));
    bool *flags = memset(NEW_ARRAY(arena, bool, length), true, (size_t)length);
    for (int64_t i = 0; i < size_value(value_extent(op_result(op), slice->axis)); i++)
        flags[size_value(slice->start) + i * slice->step] = skipped && skipped[i];
    return flags;
}

Slices unread_by(const Zeros *zeros, const Op *op, int operand) {
    Slices skipped = skipped_in(zeros, op), slices = {.is_everything = skipped.is_everything};
    const Shape *shape = &op_operand(op, operand)->type.shape;
    if (slices_are_empty(&skipped)) return slices;
    if (op->kind == OP_RESHAPE)
        return reshape_slices(zeros->arena, &skipped, &op_result(op)->type.shape, shape);
    Axes iterators = operand_iterators(op, operand);
    EACH (axis, iterators)
        if (iterators.items[axis] != NO_ITERATOR)
            slices.along[axis] = skipped.along[iterators.items[axis]];
    int axis = op->attributes.axis;
    const bool *flags = skipped.along[axis];
    for (int i = 0; flags && op->kind == OP_CONCAT && i < operand; i++)
        flags += size_value(value_extent(op_operand(op, i), axis));
    if (is_static_slice(op)) flags = unread_by_slice(zeros->arena, op, flags);
    if (is_static_slice(op) || op->kind == OP_CONCAT)
        add_flags(zeros->arena, &slices, axis, flags, shape->extents[axis]);
    return slices;
}

static void note_use(Zeros *zeros, const Value *value, Slices unread) {
    Slices so_far = slices_in(&zeros->unused, value, everything);
    keep(zeros, &zeros->unused, value,
         intersect(zeros->arena, &so_far, &unread, &value->type.shape));
}

static void note_uses(Zeros *zeros, const Op *op) {
    if (has_domain(op) && !is_fixed(zeros->weights, op_result(op)))
        keep(zeros, &zeros->skipped, op, find_skipped(zeros, op));
    bool selects = op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_SELECT;
    EACH (i, op->operands) {
        Slices unread = unread_by(zeros, op, i), closed = zero_in(zeros, op_operand(op, 0));
        if (selects && i == 1)
            unread = unite(zeros->arena, unread, &closed, &op_result(op)->type.shape);
        note_use(zeros, op_operand(op, i), unread);
    }
}

static void find_unused(Zeros *zeros, const Block *block) {
    EACH (i, block->results)
        note_use(zeros, block->results.items[i], (Slices){0});
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            find_unused(zeros, op->regions[region]);
        note_uses(zeros, op);
    }
}

void zeros_find(Zeros *zeros, const Block *block) {
    find_zeros(zeros, block);
    find_unused(zeros, block);
}
