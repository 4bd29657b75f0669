#include "passes/sparsity/masks.h"

#include "passes/analysis/tiling.h"

#include <math.h>

/* The newest masks of a value are the narrowest, and only those are kept. */
enum { MOST_MASKS = 8, NO_OPERAND = -1 };

static bool mask_equal(const Mask *left, const Mask *right) {
    return left->gate == right->gate && axes_equal(&left->iterators, &right->iterators);
}

bool masks_include(MaskList list, const Mask *mask) {
    EACH (i, list)
        if (mask_equal(&list.items[i], mask)) return true;
    return false;
}

bool masks_use_gate(MaskList list, const Gate *gate) {
    EACH (i, list)
        if (list.items[i].gate->value == gate->value) return true;
    return false;
}

static void list_add(Arena *arena, MaskList *list, Mask mask) {
    if (mask.gate && !masks_include(*list, &mask)) PUSH(arena, *list, mask);
}

static const Fill *find_fill(Fills fills, const Mask *mask) {
    EACH (i, fills)
        if (mask_equal(&fills.items[i].mask, mask)) return &fills.items[i];
    return NULL;
}

static void add_fill(Masks *masks, Fills *fills, Fill fill) {
    if (fill.mask.gate && fills->count < MOST_MASKS && !find_fill(*fills, &fill.mask))
        PUSH(masks->arena, *fills, fill);
}

Fills fills_of(const Masks *masks, const Value *value) {
    const Fills *fills = map_get_pointer(&masks->fills, value);
    return fills ? *fills : (Fills){0};
}

MaskList idle_of(const Masks *masks, const Value *value) {
    const MaskList *list = map_get_pointer(&masks->idle, value);
    return list ? *list : (MaskList){0};
}

static const Gate *intern_gate(Masks *masks, const Gate *pattern) {
    const Gate *gate = map_get(&masks->gates, pattern, sizeof *pattern);
    if (gate) return gate;
    gate = arena_copy(masks->arena, pattern, sizeof *pattern);
    map_set(masks->arena, &masks->gates, pattern, sizeof *pattern, gate);
    return gate;
}

/* The mask with one of its free axes fixed at a position. Throughout this file, a mask without a
 * gate means failure. */
static Mask settle_axis(Masks *masks, Mask mask, int axis, int64_t position) {
    Gate gate = *mask.gate;
    gate.positions[axis] = position;
    mask.gate = intern_gate(masks, &gate);
    mask.iterators.items[axis] = NO_ITERATOR;
    return mask;
}

/* Whether one side of an integer equality enumerates the classes along this axis. */
static bool counts_along(const Value *match, int axis) {
    EACH (i, match->op->operands) {
        const Value *side = op_operand(match->op, i);
        if (value_defined_by(side, OP_BROADCAST) &&
            axes_find(&side->op->attributes.axes, axis) >= 0 && is_generated(side))
            return true;
    }
    return false;
}

/* Drops an axis from a mask, which is then open if any position along that axis is. This is always
 * correct, but the mask only stays sparse if the axis lists a few one-hot choices, so it fails
 * otherwise. */
static Mask widen(Masks *masks, Mask mask, int axis) {
    const Value *gate = mask.gate->value;
    bool stays_sparse = is_match(gate) && !mask.gate->is_negated &&
                        size_is_constant(value_extent(gate, axis)) && !counts_along(gate, axis);
    return stays_sparse ? settle_axis(masks, mask, axis, POSITION_ANY) : (Mask){0};
}

static Mask into_domain(Mask mask, const Axes *iterators) {
    EACH (axis, mask.iterators) {
        signed char *iterator = &mask.iterators.items[axis];
        if (*iterator == NO_ITERATOR) continue;
        *iterator = iterators->items[*iterator];
        if (*iterator == NO_ITERATOR) return (Mask){0};
    }
    return mask;
}

/* Moves a mask from an operation's domain onto a tensor whose axes follow these iterators. */
static Mask out_of_domain(Masks *masks, Mask mask, const Axes *iterators) {
    for (int axis = 0; axis < mask.iterators.count && mask.gate; axis++) {
        signed char *iterator = &mask.iterators.items[axis];
        if (*iterator == NO_ITERATOR) continue;
        *iterator = (signed char)axes_find(iterators, *iterator);
        if (*iterator == NO_ITERATOR) mask = widen(masks, mask, axis);
    }
    return mask;
}

/* The mask over a piece that starts at `start` along an axis. */
static Mask mask_of_piece(Masks *masks, Mask mask, const Value *piece, int axis,
                          const Size *start) {
    int along = axes_find(&mask.iterators, axis);
    if (along < 0) return mask;
    bool is_one = size_is(value_extent(piece, axis), 1) && size_is_constant(start);
    return is_one ? settle_axis(masks, mask, along, size_value(start)) : (Mask){0};
}

/* Fills. */

/* The value's fill outside this mask. It has no gate if the value isn't constant there. */
static Fill fill_outside(const Masks *masks, const Value *value, const Mask *mask) {
    const Fill *found = find_fill(fills_of(masks, value), mask);
    Fill splat = {.mask = *mask};
    return found ? *found : value_is_splat(value, &splat.scalar) ? splat : (Fill){0};
}

bool scalars_equal(Element element, Scalar left, Scalar right) {
    return element_is_float(element) ? left.real == right.real : left.integer == right.integer;
}

/* Whether this value of the operand decides the result, whatever the other operand is. */
static bool absorbs(const Op *op, int operand, Scalar scalar) {
    Element element = op_operand(op, operand)->type.element;
    double number = scalar_to_double(element, scalar);
    switch (op->attributes.scalar) {
    case SCALAR_AND:
    case SCALAR_MULTIPLY: return number == 0;
    case SCALAR_DIVIDE: return !operand && number == 0;
    case SCALAR_OR: return element == ELEMENT_BOOL && number == 1;
    case SCALAR_ADD: return number == -INFINITY;
    case SCALAR_SUBTRACT: return !operand && number == -INFINITY;
    default: return false;
    }
}

static bool is_nan(const Value *value, Scalar scalar) {
    return value_is_float(value) && isnan(scalar.real);
}

static Fill select_fill(const Op *op, const Fill *operands) {
    if (operands[0].mask.gate) return operands[operands[0].scalar.integer ? 1 : 2];
    Fill both = operands[1];
    both.may_be_nan |= operands[2].may_be_nan;
    return operands[2].mask.gate &&
                   scalars_equal(op_result(op)->type.element, both.scalar, operands[2].scalar)
               ? both
               : (Fill){0};
}

/* Evaluates the operation on its operands' fills. Each operand that may be NaN is also tried as
 * NaN, and must then give the same result or NaN. */
static Fill apply_to_fills(const Op *op, const Fill *operands) {
    const Value *value = op_result(op);
    Fill result = {.mask = operands[0].mask};
    for (int nans = 0; nans < 1 << op->operands.count; nans++) {
        Scalar scalars[2];
        EACH (i, op->operands)
            scalars[i] =
                nans >> i & operands[i].may_be_nan ? (Scalar){.real = NAN} : operands[i].scalar;
        Scalar scalar = op_apply(op, scalars);
        if (!nans) result.scalar = scalar;
        if (nans && is_nan(value, scalar))
            result.may_be_nan = true;
        else if (!scalars_equal(value->type.element, scalar, result.scalar))
            return (Fill){0};
    }
    return result;
}

/* An elementwise result outside the mask, if it is constant whatever the operand `ignored` is. */
static Fill evaluate_outside(const Masks *masks, const Op *op, const Mask *mask, int ignored) {
    Fill operands[3] = {0};
    bool all_known = true;
    EACH (i, op->operands) {
        if (i != ignored) operands[i] = fill_outside(masks, op_operand(op, i), mask);
        all_known &= operands[i].mask.gate != NULL;
    }
    if (op->attributes.scalar == SCALAR_SELECT) return select_fill(op, operands);
    if (all_known) return apply_to_fills(op, operands);
    EACH (i, op->operands)
        if (operands[i].mask.gate && absorbs(op, i, operands[i].scalar))
            return (Fill){*mask, operands[i].scalar, value_is_float(op_result(op))};
    return (Fill){0};
}

/* Whether the value is true only on the diagonal of two axes, which go into `pair`. */
static bool is_diagonal(const Value *value, Axes *pair) {
    const Op *op = value->op;
    if (op && op_info(op->kind)->is_view) {
        if (!is_diagonal(op_operand(op, 0), pair)) return false;
        Axes iterators = operand_iterators(op, 0);
        EACH (i, *pair)
            pair->items[i] = iterators.items[pair->items[i]];
        return axes_find(pair, NO_ITERATOR) < 0;
    }
    if (!is_match(value)) return false;
    const Op *left = value_defined_by(op_operand(op, 0), OP_BROADCAST),
             *right = value_defined_by(op_operand(op, 1), OP_BROADCAST);
    if (!left || !right || op_operand(left, 0) != op_operand(right, 0) ||
        !value_defined_by(op_operand(left, 0), OP_IOTA))
        return false;
    *pair = (Axes){2, {left->attributes.axes.items[0], right->attributes.axes.items[0]}};
    return true;
}

/* Where only the selected queries t matter, `selected[s] or s == t` is false outside selected[s].
 */
static void add_diagonal_fills(Masks *masks, const Op *op, int operand, Fills *fills) {
    Axes pair;
    if (!is_diagonal(op_operand(op, !operand), &pair)) return;
    Fills others = fills_of(masks, op_operand(op, operand));
    EACH (i, others) {
        if (others.items[i].scalar.integer) continue;
        masks->has_diagonals = true;
        Mask mirrored = others.items[i].mask;
        EACH (axis, mirrored.iterators) {
            int side = axes_find(&pair, mirrored.iterators.items[axis]);
            if (side >= 0) mirrored.iterators.items[axis] = pair.items[!side];
        }
        if (masks_include(idle_of(masks, op_result(op)), &mirrored))
            add_fill(masks, fills, others.items[i]);
    }
}

/* Whether the scalar is the identity of a sum, or of a scatter's merge. */
static bool is_neutral(const Op *op, Scalar scalar) {
    Element element = op_result(op)->type.element;
    ScalarOp combiner = op->kind == OP_CONTRACT ? SCALAR_ADD : op->attributes.scalar;
    return scalar_is_combiner(combiner) &&
           scalars_equal(element, scalar, scalar_identity(combiner, element));
}

static bool fills_every_piece(const Masks *masks, const Op *concat, Fill *fill) {
    EACH (i, concat->operands) {
        Fill piece = fill_outside(masks, op_operand(concat, i), &fill->mask);
        if (!piece.mask.gate ||
            !scalars_equal(op_result(concat)->type.element, piece.scalar, fill->scalar))
            return false;
        fill->may_be_nan |= piece.may_be_nan;
    }
    return true;
}

/* What an operand's fill says about the result. */
static Fill pass_fill_on(Masks *masks, const Op *op, int operand, Fill fill) {
    const Attributes *attributes = &op->attributes;
    if (op->kind == OP_SLICE)
        fill.mask =
            mask_of_piece(masks, fill.mask, op_result(op), attributes->axis, attributes->start);
    Axes iterators = operand_iterators(op, operand),
         result = axes_range(0, value_rank(op_result(op)));
    fill.mask = into_domain(fill.mask, &iterators);
    bool holds = fill.mask.gate != NULL;
    switch (op->kind) {
    case OP_ELEMENTWISE:
        fill = evaluate_outside(masks, op, &fill.mask, NO_OPERAND);
        holds = fill.mask.gate != NULL;
        break;
    case OP_CONTRACT:
        holds &= is_neutral(op, fill.scalar);
        fill.may_be_nan = value_is_float(op_result(op));
        break;
    case OP_REDUCE: holds &= is_neutral(op, fill.scalar); break;
    case OP_CONCAT: holds = holds && fills_every_piece(masks, op, &fill); break;
    case OP_GATHER: holds &= !operand; break;
    case OP_SCATTER:
        holds &= operand == 2 && value_is_number(op_operand(op, 0), 0) &&
                 attributes->scalar == SCALAR_ADD && is_neutral(op, fill.scalar);
        break;
    default: holds &= op_info(op->kind)->is_view;
    }
    fill.mask = holds ? out_of_domain(masks, fill.mask, &result) : (Mask){0};
    return fill;
}

static bool is_gate(Masks *masks, const Value *value) {
    const Op *op = value->op;
    if (origin_of(masks->origins, value) < ORIGIN_FLAGS || (op && op_info(op->kind)->is_view))
        return false;
    ScalarOp scalar = op && op->kind == OP_ELEMENTWISE ? op->attributes.scalar : SCALAR_OP_COUNT;
    if (value->type.element == ELEMENT_BOOL) return scalar != SCALAR_NOT;
    if (scalar == SCALAR_MAX)
        return value_is_number(op_operand(op, 0), 0) || value_is_number(op_operand(op, 1), 0);
    return op && op->kind == OP_SCATTER && most_open(value, op->attributes.axis);
}

static void add_own_fills(Masks *masks, Value *value, Fills *fills) {
    Gate gate = {.value = value};
    Axes iterators = axes_range(0, value_rank(value));
    EACH (axis, iterators) {
        if (size_is(value_extent(value, axis), 1))
            iterators.items[axis] = NO_ITERATOR;
        else
            gate.positions[axis] = POSITION_FREE;
    }
    add_fill(masks, fills, (Fill){.mask = {intern_gate(masks, &gate), iterators}});
    if (value->type.element != ELEMENT_BOOL) return;
    gate.is_negated = true;
    add_fill(masks, fills, (Fill){{intern_gate(masks, &gate), iterators}, .scalar.integer = 1});
}

/* Finds a value's fills. For a value from outside the block, it only looks through views. */
static void find_fills(Masks *masks, Value *value, bool is_own) {
    if (map_get_pointer(&masks->fills, value)) return;
    Fills *fills = NEW(masks->arena, Fills);
    map_set_pointer(masks->arena, &masks->fills, value, fills);
    if (is_gate(masks, value)) add_own_fills(masks, value, fills);
    const Op *op = value->op;
    if (!op || !has_domain(op) || !(is_own || op_info(op->kind)->is_view)) return;
    EACH (i, op->operands)
        find_fills(masks, op_operand(op, i), false);
    EACH (i, op->operands) {
        if (op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_OR)
            add_diagonal_fills(masks, op, i, fills);
        Fills inner = fills_of(masks, op_operand(op, i));
        EACH (j, inner)
            add_fill(masks, fills, pass_fill_on(masks, op, i, inner.items[j]));
    }
}

/* Idleness. */

static bool is_ignored_outside(const Masks *masks, const Op *op, int operand, const Mask *mask) {
    Fill first = fill_outside(masks, op_operand(op, 0), mask);
    if (op->attributes.scalar == SCALAR_SELECT && operand && first.mask.gate &&
        operand != (first.scalar.integer ? 1 : 2))
        return true;
    return evaluate_outside(masks, op, mask, operand).mask.gate != NULL;
}

/* Adds the masks outside which an operand's terms add nothing to the operation's sum. */
static void add_neutral_masks(const Masks *masks, const Op *op, int operand, MaskList *list) {
    Fills fills = fills_of(masks, op_operand(op, operand));
    Axes iterators = fills.count ? operand_iterators(op, operand) : (Axes){0};
    EACH (i, fills)
        if (is_neutral(op, fills.items[i].scalar))
            list_add(masks->arena, list, into_domain(fills.items[i].mask, &iterators));
}

static MaskList idle_in_domain(const Masks *masks, const Op *op, int operand) {
    MaskList list = idle_of(masks, op_result(op));
    list.capacity = 0;
    if (op->kind == OP_CONTRACT) add_neutral_masks(masks, op, !operand, &list);
    if (op->kind != OP_ELEMENTWISE) return list;
    EACH (i, op->operands) {
        Fills fills = i == operand ? (Fills){0} : fills_of(masks, op_operand(op, i));
        EACH (j, fills)
            if (is_ignored_outside(masks, op, operand, &fills.items[j].mask))
                list_add(masks->arena, &list, fills.items[j].mask);
    }
    return list;
}

/* The masks outside which this operation ignores its operand. In a concatenation, `start` is the
 * operand's offset. */
static MaskList idle_in_use(Masks *masks, const Op *op, int operand, const Size *start) {
    MaskList all = idle_in_domain(masks, op, operand), list = {0};
    const Value *value = op_operand(op, operand);
    Axes iterators = all.count ? operand_iterators(op, operand) : (Axes){0};
    for (int i = all.count - 1; i >= 0 && list.count < MOST_MASKS; i--) {
        Mask mask = all.items[i];
        if (start) mask = mask_of_piece(masks, mask, value, op->attributes.axis, start);
        mask = out_of_domain(masks, mask, &iterators);
        if (mask.gate && mask.gate->value != value) list_add(masks->arena, &list, mask);
    }
    return list;
}

/* Zero for a concatenation, and NULL for any other operation. */
static const Size *first_offset(const Op *op) {
    if (op->kind != OP_CONCAT) return NULL;
    return size_constant(value_extent(op_result(op), op->attributes.axis)->owner, 0);
}

MaskList idle_in_operand(Masks *masks, const Op *op, int operand) {
    const Size *start = first_offset(op);
    for (int i = 0; start && i < operand; i++)
        start = size_add(start, value_extent(op_operand(op, i), op->attributes.axis));
    return idle_in_use(masks, op, operand, start);
}

/* A value is idle only where it is so in all of its uses. */
static void note_use(Masks *masks, const Value *value, MaskList use) {
    MaskList *list = map_get_pointer(&masks->idle, value);
    if (!list) {
        map_set_pointer(masks->arena, &masks->idle, value,
                        arena_copy(masks->arena, &use, sizeof use));
        return;
    }
    int kept = 0;
    EACH (i, *list)
        if (masks_include(use, &list->items[i])) list->items[kept++] = list->items[i];
    list->count = kept;
}

static void note_full_uses(Masks *masks, Values values) {
    EACH (i, values)
        note_use(masks, values.items[i], (MaskList){0});
}

static void note_uses(Masks *masks, const Op *op) {
    if (!has_domain(op)) {
        note_full_uses(masks, op_inputs(masks->arena, op));
        return;
    }
    int axis = op->attributes.axis;
    const Size *start = first_offset(op);
    EACH (i, op->operands) {
        note_use(masks, op_operand(op, i), idle_in_use(masks, op, i, start));
        if (start) start = size_add(start, value_extent(op_operand(op, i), axis));
    }
}

static void analyse(Masks *masks, const Block *block) {
    masks->fills = (Map){0};
    EACH (i, block->ops)
        EACH (j, block->ops.items[i]->results)
            find_fills(masks, block->ops.items[i]->results.items[j], true);
    masks->idle = (Map){0};
    note_full_uses(masks, block->results);
    for (int i = block->ops.count - 1; i >= 0; i--)
        note_uses(masks, block->ops.items[i]);
}

Masks masks_find(Origins *origins, const Block *block) {
    Masks masks = {origins->arena, .origins = origins};
    analyse(&masks, block);
    if (masks.has_diagonals) analyse(&masks, block);
    return masks;
}

MaskList masks_of_op(const Masks *masks, const Op *op) {
    if (!has_domain(op)) return (MaskList){0};
    MaskList list = idle_of(masks, op_result(op));
    list.capacity = 0;
    Fills fills = fills_of(masks, op_result(op));
    EACH (i, fills)
        list_add(masks->arena, &list, fills.items[i].mask);
    MaskList neutral = {0};
    if (op->kind == OP_CONTRACT || op->kind == OP_REDUCE)
        EACH (i, op->operands)
            add_neutral_masks(masks, op, i, &neutral);
    EACH (i, neutral)
        EACH (axis, neutral.items[i].iterators)
            if (neutral.items[i].iterators.items[axis] >= value_rank(op_result(op)))
                list_add(masks->arena, &list, neutral.items[i]);
    return list;
}
