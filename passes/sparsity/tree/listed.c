/* Rebuilds a threshold slice's operations on the listed keys, in place of all the keys. */
#include "passes/analysis/below.h"
#include "passes/sparsity/tree/tree.h"

typedef struct Listing {
    const SliceAnalysis *analysis;
    const Search *search;
    Builder *builder;
    Rewriter whole; /* for the values that keep their shape */
    Map shortened;
    Value *listed;
    Value *top; /* the indices of the top k within the list */
} Listing;

static Value *shortened(Listing *listing, Value *value) {
    Value *result = map_get_pointer(&listing->shortened, value);
    if (result) return result;
    Arena *arena = listing->analysis->arena;
    const ThresholdSlice *slice = listing->search->slice;
    if (part_of(slice, value) <= PART_SUMMARY) {
        result = build_listed(listing->builder, rewritten(&listing->whole, value), listing->listed);
    } else if (value->op == slice->product) {
        result = search_score(listing->search, listing->listed);
    } else {
        Values operands = {0};
        EACH (i, value->op->operands)
            PUSH(arena, operands, shortened(listing, op_operand(value->op, i)));
        result = build_like(listing->builder, value->op, operands, listing->listed->type.shape);
    }
    map_set_pointer(arena, &listing->shortened, value, result);
    return result;
}

static Value *build_sparse_sum(Listing *listing, const Op *op) {
    Builder *builder = listing->builder;
    const Attributes *labels = &op->attributes;
    if (axes_equal(&labels->left, &labels->right))
        return build_contract(builder, shortened(listing, op_operand(op, 0)), labels->left,
                              shortened(listing, op_operand(op, 1)), labels->right, labels->axes);
    int side = part_of(listing->search->slice, op_operand(op, 0)) != PART_CONSTANT;
    const Axes *own = side ? &labels->right : &labels->left,
               *other = side ? &labels->left : &labels->right;
    int axis = axes_find(other, LAST(*own));
    Axes gathered = {0};
    EACH (i, *other) {
        for (int j = 0; i == axis && j < own->count - 1; j++)
            axes_push(&gathered, own->items[j]);
        axes_push(&gathered, other->items[i]);
    }
    /* This gathers by a copy of the list. If the values are the keys, they would otherwise share
     * the scores' gather, which would then have to be stored. */
    Value *values = build_gather(builder, rewritten(&listing->whole, op_operand(op, !side)),
                                 build_store(builder, listing->listed), axis, 0);
    Op pattern = {OP_CONTRACT,
                  {.left = *own, .right = gathered, .axes = labels->axes, .skips_zeros = true},
                  .operands = VALUES(shortened(listing, op_operand(op, side)), values)};
    return build_folded(builder, &pattern, op_result(op)->type);
}

/* The list is in the keys' own order, so that a tie goes to the lowest. */
static Value *build_top(Listing *listing, const Op *op) {
    Builder *builder = listing->builder;
    Value *scores = shortened(listing, listing->search->slice->ranked);
    int axis = last_axis(scores);
    Value *rising = build_sort(builder, build_reverse(builder, scores, axis), axis);
    Value *last = build_size(builder, size_offset(row_length(scores), -1));
    Value *ranks = positions_like(builder, op_result(op)->type.shape);
    last = build_broadcast_to(builder, last, ranks->type.shape);
    ranks =
        build_binary(builder, SCALAR_SUBTRACT, last, build_convert(builder, ranks, ELEMENT_I64));
    listing->top =
        build_binary(builder, SCALAR_SUBTRACT, last, take_in_rows(builder, rising, ranks));
    return build_convert(builder, take_in_rows(builder, listing->listed, listing->top),
                         ELEMENT_I64);
}

static Value *build_summary(Listing *listing, const Op *op) {
    if (op->kind == OP_CONTRACT) return build_sparse_sum(listing, op);
    if (op->kind == OP_SLICE) return build_top(listing, op);
    if (op->kind == OP_GATHER)
        return take_in_rows(listing->builder, shortened(listing, op_operand(op, 0)), listing->top);
    Rewriter copier = {.builder = listing->builder};
    EACH (i, op->operands)
        rewrite_set(&copier, op_operand(op, i), shortened(listing, op_operand(op, i)));
    rewrite_copy(&copier, op);
    return rewritten(&copier, op_result(op));
}

static Value *build_result(Listing *listing, Value *value) {
    if (part_of(listing->search->slice, value) != PART_CONSTANT)
        return rewritten(&listing->whole, value);
    Value *low = build_splat(listing->builder, value->type,
                             below_threshold(&listing->analysis->below, value)->constant);
    return build_scatter_by(listing->builder, SCALAR_REPLACE, low, listing->listed,
                            shortened(listing, value), last_axis(value), last_axis(value));
}

Values build_from_listed(const SliceAnalysis *analysis, const Search *search, Value *listed) {
    Builder *builder = search->outer->builder;
    const ThresholdSlice *slice = search->slice;
    if (slice->selection->kind == OP_SLICE)
        listed = take_in_rows(builder, listed, build_sort(builder, listed, last_axis(listed)));
    Listing listing = {analysis, search, builder, slice_rewriter(slice, search->outer),
                       .listed = listed};
    EACH (i, slice->ops) {
        const Op *op = slice->ops.items[i];
        Part part = part_of(slice, op_result(op));
        if (part == PART_ROW) rewrite_op(&listing.whole, op);
        if (part == PART_SUMMARY)
            rewrite_set(&listing.whole, op_result(op), build_summary(&listing, op));
    }
    Values results = {0};
    EACH (i, slice->results)
        PUSH(analysis->arena, results, build_result(&listing, slice->results.items[i]));
    return results;
}
