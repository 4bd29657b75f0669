#include "passes/cpu/slabs/cut.h"

#include "ir/tensor/uses.h"
#include "passes/analysis/tiling.h"

/* An elementwise loop's iterators are the axes of its outputs, of which the first is time. */
static int axis_of_result(const Value *value, int iterator) {
    const Op *op = value->op;
    if (op->regions[0]) return iterator - (value->position < op->attributes.count);
    return iterator < value_rank(value) ? iterator : AXIS_ABSENT;
}

static int axis_of_operand(const Op *op, int operand, int iterator) {
    if (op->regions[0]) return iterator ? iterator - (operand < op->attributes.count) : AXIS_MIXED;
    if (op->kind == OP_SCATTER) return iterator < op->attributes.count ? iterator : AXIS_MIXED;
    return operand_axis(op, operand, iterator);
}

static int iterator_of_operand(const Op *op, int operand, int axis) {
    if (op->regions[0]) return axis + (operand < op->attributes.count);
    return op->kind == OP_SCATTER ? axis : iterator_of_axis(op, operand, axis);
}

static int iterator_of(const Cut *cut, const Op *op) {
    const int *iterator = map_get_pointer(&cut->iterators, op);
    return iterator ? *iterator : AXIS_ABSENT;
}

int cut_axis(const Cut *cut, const Value *value) {
    int iterator = iterator_of(cut, value->op);
    return iterator < 0 ? iterator : axis_of_result(value, iterator);
}

static bool is_member(const Cut *cut, const Value *value) {
    return value->op && set_has(&cut->members, value->op);
}

static bool note_iterator(Arena *arena, Cut *cut, const Op *op, int iterator) {
    int known = iterator_of(cut, op);
    if (known >= 0 || iterator < 0) return known >= 0 && known == iterator;
    map_set_pointer(arena, &cut->iterators, op, arena_copy(arena, &iterator, sizeof iterator));
    return true;
}

static bool note_axis(Arena *arena, Cut *cut, const Value *value, int axis) {
    bool is_carry = value->op->regions[0] && value->position < value->op->attributes.count;
    return axis >= 0 && note_iterator(arena, cut, value->op, axis + is_carry);
}

/* Carries the axis across one operation, in both directions. */
static bool follow_axis(Arena *arena, Cut *cut, const Op *op) {
    EACH (i, op->operands) {
        const Value *operand = op_operand(op, i);
        if (!is_member(cut, operand) || iterator_of(cut, operand->op) < 0) continue;
        int axis = cut_axis(cut, operand);
        if (axis < 0 || !note_iterator(arena, cut, op, iterator_of_operand(op, i, axis)))
            return false;
    }
    int iterator = iterator_of(cut, op);
    for (int i = 0; iterator >= 0 && i < op->operands.count; i++) {
        int axis = axis_of_operand(op, i, iterator);
        if (axis == AXIS_MIXED ||
            (is_member(cut, op_operand(op, i)) && !note_axis(arena, cut, op_operand(op, i), axis)))
            return false;
    }
    Values captures = op->regions[0] ? block_captures(arena, op->regions[0]) : (Values){0};
    EACH (i, captures)
        if (is_member(cut, captures.items[i])) return false;
    return true;
}

bool cut_find(Arena *arena, const Cone *cone, int axis, Cut *cut) {
    *cut = (Cut){0};
    EACH (i, cone->members)
        set_add(arena, &cut->members, cone->members.items[i]);
    if (!is_member(cut, cone->anchor) || !note_axis(arena, cut, cone->anchor, axis)) return false;
    for (size_t known = 0; known != cut->iterators.count;) {
        known = cut->iterators.count;
        EACH (i, cone->members)
            if (!follow_axis(arena, cut, cone->members.items[i])) return false;
    }
    return cut->iterators.count == cut->members.count;
}

typedef struct Slab {
    Rewriter *outer;
    Builder *builder;
    const Cut *cut;
    const Size *start, *length;
    Map pieces; /* by value and axis */
} Slab;

static Value *piece_of(Slab *slab, Value *value, int axis);

static void set_piece(Slab *slab, const Value *value, int axis, Value *piece) {
    if (!piece->name) piece->name = value->name;
    map_set(slab->builder->module->arena, &slab->pieces, (int[]){value->id, axis}, sizeof(int[2]),
            piece);
}

static Shape shape_in_slab(const Slab *slab, const Value *value, int axis) {
    return axis < 0 ? value->type.shape : shape_with(value->type.shape, axis, slab->length);
}

static Values operands_in_slab(Slab *slab, const Op *op, int iterator) {
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(slab->builder->module->arena, operands,
             piece_of(slab, op_operand(op, i), axis_of_operand(op, i, iterator)));
    return operands;
}

static void build_operation(Slab *slab, const Op *op, int iterator) {
    Op pattern = *op;
    if (op->kind == OP_IOTA && !iterator)
        pattern.attributes.start = size_add(op->attributes.start, slab->start);
    Values operands = operands_in_slab(slab, op, iterator);
    int axis = axis_of_result(op_result(op), iterator);
    slab->builder->span = op->span;
    set_piece(
        slab, op_result(op), axis,
        build_like(slab->builder, &pattern, operands, shape_in_slab(slab, op_result(op), axis)));
}

/* What the step makes from nothing, or takes from outside, is made in front of the loop. */
static void build_elementwise_loop(Slab *slab, const Op *loop, int iterator) {
    Builder *builder = slab->builder;
    Arena *arena = builder->module->arena;
    const Block *body = loop->regions[0];
    Values operands = operands_in_slab(slab, loop, iterator), read = {0}, yields = {0};
    int axis = iterator - 1;
    Map stepwise = {0};
    set_add_all(arena, &stepwise, body->arguments);
    Members steps = {0};
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&stepwise, op->operands)) continue;
        set_add_all(arena, &stepwise, op->results);
        values_append(arena, &read, op->operands);
        PUSH(arena, steps, op);
    }
    values_append(arena, &read, body->results);
    EACH (i, read)
        if (!set_has(&stepwise, read.items[i])) piece_of(slab, read.items[i], axis);
    block_begin(builder);
    EACH (i, body->arguments) {
        const Value *old = body->arguments.items[i];
        Type type = {old->type.element, shape_in_slab(slab, old, axis)};
        set_piece(slab, old, axis, block_argument(builder, type, old->name));
    }
    EACH (i, steps)
        build_operation(slab, steps.items[i], axis);
    EACH (i, body->results)
        PUSH(arena, yields, piece_of(slab, body->results.items[i], axis));
    builder->span = loop->span;
    Values results =
        build_loop(builder, loop->kind, loop->attributes, operands, block_end(builder, yields));
    EACH (i, results)
        set_piece(slab, loop->results.items[i], axis_of_result(loop->results.items[i], iterator),
                  results.items[i]);
}

/* Broadcasts and masks cost nothing to make again, so the whole of them is never stored. */
static bool is_made_again(const Value *value, int axis) {
    const Op *op = value->op;
    if (axis < 0) return is_generated(value);
    if (!value_defined_by(value, OP_BROADCAST) && !is_generated(value)) return false;
    EACH (i, op->operands)
        if (operand_axis(op, i, axis) == AXIS_MIXED) return false;
    return op->operands.count || op->kind == OP_IOTA;
}

static Value *piece_of(Slab *slab, Value *value, int axis) {
    const int key[] = {value->id, axis};
    Value *piece = map_get(&slab->pieces, key, sizeof key);
    if (piece) return piece;
    if (is_member(slab->cut, value)) {
        (value->op->regions[0] ? build_elementwise_loop : build_operation)(
            slab, value->op, iterator_of(slab->cut, value->op));
    } else if (is_made_again(value, axis)) {
        build_operation(slab, value->op, axis);
    } else {
        set_piece(slab, value, axis,
                  axis < 0 ? rewritten(slab->outer, value)
                           : build_slice(slab->builder, piece_of(slab, value, AXIS_ABSENT), axis,
                                         slab->start, slab->length, 1));
    }
    return map_get(&slab->pieces, key, sizeof key);
}

/* Adds what leads to a new value, unless that only views or counts what is outside the slab.
 * Returns whether the value is a member's. */
static bool gather_members(Arena *arena, Cone *cone, Map *verdicts, const Value *value,
                           int first_id) {
    const Op *op = value->op;
    if (!op || value->id < first_id || is_generated(value)) return false;
    const bool *known = map_get_pointer(verdicts, op);
    if (known) return *known;
    bool is_work = !op_info(op->kind)->is_view;
    EACH (i, op->operands)
        is_work |= gather_members(arena, cone, verdicts, op_operand(op, i), first_id);
    map_set_pointer(arena, verdicts, op, arena_copy(arena, &is_work, sizeof is_work));
    if (is_work) PUSH(arena, cone->members, op);
    return is_work;
}

Cone build_cut(Rewriter *outer, const Cone *cone, const Cut *cut, const Size *start,
               const Size *length) {
    Builder *builder = outer->builder;
    Arena *arena = builder->module->arena;
    Span span = builder->span;
    int first_id = builder->module->value_count;
    Slab slab = {outer, builder, cut, start, length, {0}};
    Cone piece = {.anchor = piece_of(&slab, (Value *)cone->anchor, cut_axis(cut, cone->anchor)),
                  .whole = cone->whole};
    Map verdicts = {0};
    EACH (i, cone->exits) {
        Value *exit = cone->exits.items[i];
        PUSH(arena, piece.exits, piece_of(&slab, exit, cut_axis(cut, exit)));
        gather_members(arena, &piece, &verdicts, LAST(piece.exits), first_id);
    }
    builder->span = span;
    return piece;
}
