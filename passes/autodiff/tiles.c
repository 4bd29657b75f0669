/* The transposed derivative of a tile loop: the same parts, in the other order.
 *
 *     y, saved = tile t from h {                d_x = tile t reverse from d_h {
 *       y, next = f(h, x[t : t + 16])    ->       d_h, d_x = f'(saved[t / 16], x[t : t + 16],
 *       yield y, h                                              d_h, d_y[t : t + 16])
 *     }                                         }
 *
 * prepare_loops has stacked the carries, and whatever else is worth saving, as further outputs. */
#include "passes/autodiff/reverse.h"

typedef struct TileReversal {
    Frame *outer;
    Frame frame;
    const Op *loop;
    Arena *arena;
    Block rest;         /* the body without its parts */
    Values parts;       /* the slices that the body takes of tensors outside */
    Values accumulated; /* the other active values that it uses, whose cotangents are carried */
} TileReversal;

static bool is_part(const TileReversal *reversal, const Op *op, Values captures) {
    const Attributes *tile = &reversal->loop->attributes, *slice = &op->attributes;
    return op->kind == OP_SLICE && slice->start == tile->start && slice->step == 1 &&
           values_find(captures, op_operand(op, 0)) >= 0 &&
           is_active(reversal->outer, op_result(op)) &&
           value_extent(op_operand(op, 0), slice->axis) == tile->length &&
           value_extent(op_result(op), slice->axis) == tile_taken(tile);
}

static void find_parts(TileReversal *reversal) {
    const Block *body = reversal->loop->regions[0];
    Values captures = block_captures(reversal->arena, body);
    reversal->rest = (Block){body->arguments, .results = body->results};
    EACH (i, body->ops) {
        Op *op = body->ops.items[i];
        if (reversal->parts.count < MAX_RANK && is_part(reversal, op, captures))
            PUSH(reversal->arena, reversal->parts, op_result(op));
        else
            PUSH(reversal->arena, reversal->rest.ops, op);
    }
    captures = block_captures(reversal->arena, &reversal->rest);
    EACH (i, captures)
        if (is_active(reversal->outer, captures.items[i]) &&
            values_find(reversal->parts, captures.items[i]) < 0)
            PUSH(reversal->arena, reversal->accumulated, captures.items[i]);
}

/* What the current trip gave to one of the loop's outputs, out of a tensor like that output. */
static Value *own_part(const TileReversal *reversal, int result, Value *whole) {
    const Attributes *tile = &reversal->loop->attributes;
    Builder *builder = reversal->outer->builder;
    int axis = tile_output_axis(reversal->loop, result);
    if (!whole) return NULL;
    return axis < 0 ? build_pick(builder, whole, 0, size_floordiv(tile->start, tile->piece))
                    : build_slice(builder, whole, axis, tile->start, tile_taken(tile), 1);
}

static void compute_again(const TileReversal *reversal) {
    const Op *loop = reversal->loop;
    const Block *body = loop->regions[0];
    Reversal *shared = reversal->outer->reversal;
    for (int i = loop->attributes.count + loop->attributes.axes.count; i < loop->results.count; i++)
        map_set_pointer(reversal->arena, &shared->saved, body->results.items[i],
                        own_part(reversal, i, primal(reversal->outer, loop->results.items[i])));
    Values carries = {0};
    EACH (i, body->arguments)
        PUSH(reversal->arena, carries, map_get_pointer(&shared->saved, body->arguments.items[i]));
    rewrite_inline(&shared->primal, body, carries);
    shared->saved = (Map){0};
}

/* Returns the next carries. */
static Values pull_back_trip(TileReversal *reversal, Values carries, Cotangents seeds) {
    const Block *body = reversal->loop->regions[0];
    Frame *frame = &reversal->frame;
    int count = reversal->loop->attributes.count;
    compute_again(reversal);
    EACH (i, seeds) {
        Cotangent seed = i < count ? (Cotangent){carries.items[i], NULL}
                                   : (Cotangent){own_part(reversal, i, seeds.items[i].value),
                                                 own_part(reversal, i, seeds.items[i].guard)};
        contribute(frame, body->results.items[i], (Contribution){.cotangent = seed});
    }
    pull_back_block(frame, &reversal->rest);
    Values next = {0};
    EACH (i, body->arguments)
        PUSH(reversal->arena, next, total_or_zero(frame, body->arguments.items[i]));
    EACH (i, reversal->accumulated)
        PUSH(reversal->arena, next,
             build_binary(frame->builder, SCALAR_ADD, carries.items[count + i],
                          total_or_zero(frame, reversal->accumulated.items[i])));
    return next;
}

/* Adds the parts' cotangents to the outputs, and then their guards while there is room. Returns
 * each guard's place among the outputs, or 0. */
static const int *yield_parts(TileReversal *reversal, Values *yields, Axes *axes) {
    int *guards = NEW_ARRAY(reversal->arena, int, reversal->parts.count);
    EACH (i, reversal->parts) {
        PUSH(reversal->arena, *yields, total_or_zero(&reversal->frame, reversal->parts.items[i]));
        axes_push(axes, reversal->parts.items[i]->op->attributes.axis);
    }
    EACH (i, reversal->parts) {
        Value *guard = total(&reversal->frame, reversal->parts.items[i]).guard;
        if (!guard || axes->count == MAX_RANK) continue;
        guards[i] = yields->count;
        PUSH(reversal->arena, *yields, guard);
        axes_push(axes, axes->items[i]);
    }
    return guards;
}

void pull_back_tile(Frame *outer, const Op *loop) {
    Builder *builder = outer->builder;
    TileReversal reversal = {outer, frame_within(outer), loop, .arena = builder->module->arena};
    find_parts(&reversal);
    Cotangents seeds = totals_of_results(outer, loop);
    Values firsts = {0}, targets = values_part(loop->operands, 0, loop->operands.count);
    EACH (i, loop->operands)
        PUSH(reversal.arena, firsts, total_or_zero(outer, loop->results.items[i]));
    EACH (i, reversal.accumulated)
        PUSH(reversal.arena, firsts, build_number(builder, reversal.accumulated.items[i], 0));
    values_append(reversal.arena, &targets, reversal.accumulated);
    Attributes attributes = loop->attributes;
    attributes.count = firsts.count;
    attributes.axes.count = 0;
    attributes.reverse = !attributes.reverse;
    block_begin(builder);
    Values yields = pull_back_trip(&reversal, block_arguments_like(builder, firsts), seeds);
    const int *guards = yield_parts(&reversal, &yields, &attributes.axes);
    Block *body = block_end(builder, yields);
    if (!yields.count) return;
    Value **results = build_loop(builder, OP_TILE, attributes, firsts, body).items;
    EACH (i, targets)
        contribute(outer, targets.items[i], whole(results[i], NULL));
    EACH (i, reversal.parts)
        contribute(outer, op_operand(reversal.parts.items[i]->op, 0),
                   whole(results[targets.count + i], guards[i] ? results[guards[i]] : NULL));
}
