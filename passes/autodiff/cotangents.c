/* Walks a block backwards, and sums the contributions to each value's cotangent. A value's
 * cotangent is built when the walk reaches its definition, with all of its uses known:
 *
 *     a = x[0:4]   b = x[4:8]   c = x[10:12]      ->      d_x = concat(d_a, d_b, zeros(2), d_c) */
#include "passes/autodiff/reverse.h"

#include <stdlib.h>

static Arena *arena_of(const Builder *builder) {
    return builder->module->arena;
}

Cotangent guarded(Builder *builder, Value *value, Value *condition, Value *other_condition) {
    Value *guard = condition ? condition : other_condition;
    if (other_condition && other_condition != guard)
        guard = build_binary(builder, SCALAR_AND, guard, other_condition);
    if (!guard) return (Cotangent){value, NULL};
    return (Cotangent){build_select(builder, guard, value, build_number(builder, value, 0)), guard};
}

Value *unguarded(Cotangent cotangent) {
    const Op *op = value_computed_by(cotangent.value, SCALAR_SELECT);
    bool applies_guard = op && op_operand(op, 0) == cotangent.guard;
    return applies_guard ? op_operand(op, 1) : cotangent.value;
}

Value *indicator_of(Builder *builder, Value *guard, const Value *like) {
    return build_convert(builder, guard, like->type.element);
}

Value *guard_of(Builder *builder, Value *indicator) {
    return build_binary(builder, SCALAR_LESS, build_number(builder, indicator, 0), indicator);
}

void contribute(Frame *frame, const Value *old, Contribution contribution) {
    Value *value = contribution.cotangent.value;
    if (!value || !is_active(frame, old) || value_is_number(value, 0)) return;
    Arena *arena = arena_of(frame->builder);
    Contributions *list = map_get_pointer(&frame->contributions, old);
    if (!list) {
        list = NEW(arena, Contributions);
        map_set_pointer(arena, &frame->contributions, old, list);
    }
    PUSH(arena, *list, contribution);
}

Contributions contributions_to(const Frame *frame, const Value *old) {
    const Contributions *list = map_get_pointer(&frame->contributions, old);
    return list ? *list : (Contributions){0};
}

bool adds_into_zeros(const Value *value) {
    const Op *scatter = value_defined_by(value, OP_SCATTER);
    return scatter && scatter->attributes.scalar == SCALAR_ADD &&
           value_is_number(op_operand(scatter, 0), 0);
}

/* Adds a term to a sum. A term that scatters into zeros scatters straight into the sum instead. */
static Value *add_to_sum(Builder *builder, Value *sum, Value *term) {
    if (!sum) return term;
    const Op *scatter = term->op;
    if (!adds_into_zeros(term)) return build_binary(builder, SCALAR_ADD, sum, term);
    return build_like(builder, scatter, VALUES(sum, op_operand(scatter, 1), op_operand(scatter, 2)),
                      sum->type.shape);
}

static const Size *length_of(const Contribution *piece) {
    return value_extent(piece->cotangent.value, piece->axis);
}

/* Orders pieces by position. The order is only a guess where starts depend on dimensions, so
 * join_pieces proves what it relies on. */
static int by_position(const void *left_piece, const void *right_piece) {
    const Contribution *left = left_piece, *right = right_piece;
    const int64_t keys[][2] = {{left->axis, right->axis},
                               {left->start->range.most, right->start->range.most},
                               {left->start->range.least, right->start->range.least},
                               {left->start->id, right->start->id},
                               {length_of(left)->id, length_of(right)->id},
                               {left->cotangent.value->id, right->cotangent.value->id}};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1]) return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void add_gap(Builder *builder, Values *parts, Type type, int axis, const Size *length) {
    type.shape = shape_with(type.shape, axis, length);
    PUSH(arena_of(builder), *parts, build_splat(builder, type, (Scalar){0}));
}

/* Concatenates the first piece with the later ones that don't overlap it, filling gaps with zeros.
 * The other pieces stay in the list. */
static Value *join_pieces(Builder *builder, const Type *type, Contributions *pieces) {
    int axis = pieces->items[0].axis, kept = 0;
    const Size *start = NULL, *end = size_constant(&builder->module->sizes, 0);
    Values parts = {0};
    EACH (i, *pieces) {
        Contribution piece = pieces->items[i];
        const Size *piece_end = size_add(piece.start, length_of(&piece));
        if (parts.count && piece.axis == axis && piece.start == start && piece_end == end) {
            LAST(parts) = add_to_sum(builder, LAST(parts), piece.cotangent.value);
        } else if (piece.axis == axis && (!i || size_at_most(end, piece.start))) {
            add_gap(builder, &parts, *type, axis, size_subtract(piece.start, end));
            PUSH(arena_of(builder), parts, piece.cotangent.value);
            start = piece.start;
            end = piece_end;
        } else {
            pieces->items[kept++] = piece;
        }
    }
    pieces->count = kept;
    add_gap(builder, &parts, *type, axis, size_subtract(type->shape.extents[axis], end));
    return build_concat(builder, parts, axis);
}

static Value *sum_values(Builder *builder, const Type *type, Contributions all) {
    Value *sum = NULL;
    Contributions pieces = {0};
    EACH (i, all) {
        if (all.items[i].start)
            PUSH(arena_of(builder), pieces, all.items[i]);
        else
            sum = add_to_sum(builder, sum, all.items[i].cotangent.value);
    }
    if (pieces.count) qsort(pieces.items, (size_t)pieces.count, sizeof *pieces.items, by_position);
    while (pieces.count)
        sum = add_to_sum(builder, sum, join_pieces(builder, type, &pieces));
    return sum;
}

static Value *guard_of_pieces(Builder *builder, const Type *type, Contributions all) {
    Contributions indicators = {0};
    EACH (i, all) {
        Contribution item = all.items[i];
        item.cotangent.value =
            item.cotangent.guard ? indicator_of(builder, item.cotangent.guard, item.cotangent.value)
                                 : build_number(builder, item.cotangent.value, 1);
        PUSH(arena_of(builder), indicators, item);
    }
    return guard_of(builder, sum_values(builder, type, indicators));
}

/* The guard of a sum, which is true wherever any contribution's guard is. NULL means always
 * true. */
static Value *sum_guards(Builder *builder, const Type *type, Contributions all) {
    bool has_guards = false, has_pieces = false;
    EACH (i, all) {
        if (!all.items[i].cotangent.guard && !all.items[i].start) return NULL;
        has_guards |= all.items[i].cotangent.guard != NULL;
        has_pieces |= all.items[i].start != NULL;
    }
    if (!has_guards) return NULL;
    if (has_pieces) return guard_of_pieces(builder, type, all);
    Value *any = all.items[0].cotangent.guard;
    EACH (i, all) {
        Value *guard = all.items[i].cotangent.guard;
        if (build_unary(builder, SCALAR_NOT, guard) == any) return NULL;
        if (guard != any) any = build_binary(builder, SCALAR_OR, any, guard);
    }
    return any;
}

Cotangent total(Frame *frame, const Value *old) {
    Builder *builder = frame->builder;
    Contributions all = contributions_to(frame, old);
    Value *sum = sum_values(builder, &old->type, all);
    if (sum && !sum->name && old->name)
        sum->name = string_format(arena_of(builder), "d_%s", old->name);
    return (Cotangent){sum, sum_guards(builder, &old->type, all)};
}

Value *total_or_zero(Frame *frame, const Value *old) {
    Value *sum = total(frame, old).value;
    return sum ? sum : build_number(frame->builder, old, 0);
}

static void pull_back_op(Frame *frame, const Op *op) {
    Site site = {frame,
                 frame->builder,
                 op,
                 rewritten_all(&frame->reversal->primal, op->operands),
                 primal(frame, op_result(op)),
                 total(frame, op_result(op))};
    EACH (i, op->operands)
        if (is_active(frame, op_operand(op, i)))
            contribute(frame, op_operand(op, i), pull_back_operand(&site, i));
}

void pull_back_block(Frame *frame, const Block *block) {
    Span outer = frame->builder->span;
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        if (!set_has_any(&frame->contributions, op->results)) continue;
        frame->builder->span = op->span;
        (op->regions[0] ? pull_back_regions : pull_back_op)(frame, op);
    }
    frame->builder->span = outer;
}
