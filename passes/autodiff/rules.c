/* The transposed derivative of each operation without regions. */
#include "passes/autodiff/convolutions.h"
#include "passes/autodiff/reverse.h"

static const Shape *operand_shape(const Site *site, int operand) {
    return &site->operands.items[operand]->type.shape;
}

static const Size *constant(const Site *site, int64_t value) {
    return size_constant(&site->builder->module->sizes, value);
}

/* The axes below `rank` that aren't in the list. */
static Axes other_axes(const Axes *axes, int rank) {
    Axes others = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axes_find(axes, axis) < 0) axes_push(&others, axis);
    return others;
}

static Contribution of_store(const Site *site, int operand) {
    (void)operand;
    return whole(site->cotangent.value, NULL);
}

static Contribution of_reshape(const Site *site, int operand) {
    return whole(build_reshape(site->builder, site->cotangent.value, *operand_shape(site, operand)),
                 NULL);
}

static Contribution of_transpose(const Site *site, int operand) {
    (void)operand;
    Axes inverse = axes_invert(&site->op->attributes.axes);
    return whole(build_transpose(site->builder, site->cotangent.value, inverse), NULL);
}

static Contribution of_broadcast(const Site *site, int operand) {
    (void)operand;
    Axes repeated = other_axes(&site->op->attributes.axes, value_rank(site->result));
    return whole(build_reduce(site->builder, SCALAR_ADD, site->cotangent.value, repeated), NULL);
}

static Contribution of_concat(const Site *site, int operand) {
    int axis = site->op->attributes.axis;
    const Size *start = constant(site, 0);
    for (int i = 0; i < operand; i++)
        start = size_add(start, operand_shape(site, i)->extents[axis]);
    return whole(build_slice(site->builder, site->cotangent.value, axis, start,
                             operand_shape(site, operand)->extents[axis], 1),
                 NULL);
}

static Contribution scatter_into_zeros(const Site *site, Value *indices, int paired_count) {
    Value *zeros = build_number(site->builder, site->operands.items[0], 0);
    return whole(build_scatter(site->builder, zeros, indices, site->cotangent.value,
                               site->op->attributes.axis, paired_count),
                 NULL);
}

static Contribution of_gather(const Site *site, int operand) {
    (void)operand;
    return scatter_into_zeros(site, site->operands.items[1], site->op->attributes.count);
}

static Contribution of_merge(const Site *site) {
    fail(site->frame->reversal->error, site->op->span,
         "only an update that adds or replaces can be differentiated");
    return whole(NULL, NULL);
}

/* True for the last of a replacing scatter's updates to each element, which is the only one that
 * counts. */
static Value *is_last_update(const Site *site) {
    Builder *builder = site->builder;
    const Attributes *scatter = &site->op->attributes;
    Value *indices = site->operands.items[1];
    const Shape *shape = operand_shape(site, 2);
    Value *order = build_reshape(
        builder,
        build_iota(builder, constant(site, 0), shape_count(&builder->module->sizes, shape)),
        *shape);
    Value *blank = build_splat(builder, (Type){ELEMENT_I64, *operand_shape(site, 0)}, (Scalar){0});
    Value *last = build_scatter_by(builder, SCALAR_REPLACE, blank, indices, order, scatter->axis,
                                   scatter->count);
    return build_binary(builder, SCALAR_EQUAL, order,
                        build_gather(builder, last, indices, scatter->axis, scatter->count));
}

static Contribution of_scatter(const Site *site, int operand) {
    Builder *builder = site->builder;
    const Attributes *scatter = &site->op->attributes;
    Value *g = site->cotangent.value, *indices = site->operands.items[1];
    bool replaces = scatter->scalar == SCALAR_REPLACE;
    if (!replaces && scatter->scalar != SCALAR_ADD) return of_merge(site);
    Value *zeros = build_number(builder, site->operands.items[2], 0);
    if (!operand)
        return whole(replaces ? build_scatter_by(builder, SCALAR_REPLACE, g, indices, zeros,
                                                 scatter->axis, scatter->count)
                              : g,
                     NULL);
    g = build_gather(builder, g, indices, scatter->axis, scatter->count);
    return whole(replaces ? build_select(builder, is_last_update(site), g, zeros) : g, NULL);
}

static Contribution of_update(const Site *site, int operand) {
    Builder *builder = site->builder;
    const Attributes *update = &site->op->attributes;
    Value *g = site->cotangent.value, *piece = site->operands.items[1];
    bool replaces = site->op->kind == OP_APPEND || update->scalar == SCALAR_REPLACE;
    if (!replaces && update->scalar != SCALAR_ADD) return of_merge(site);
    if (operand)
        g = build_slice(builder, g, update->axis, update->start, value_extent(piece, update->axis),
                        1);
    else if (replaces)
        g = build_update(builder, SCALAR_REPLACE, g, build_number(builder, piece, 0), update->axis,
                         update->start);
    return whole(g, NULL);
}

/* Differentiates a view along one axis as a gather, whose indices are the same view of that axis's
 * positions. */
static Contribution of_any_view(const Site *site, int operand) {
    const Shape *from = operand_shape(site, operand), *to = &site->result->type.shape;
    int axis = site->op->attributes.axis;
    Value *positions = build_iota(site->builder, constant(site, 0), from->extents[axis]);
    Op view = {site->op->kind, site->op->attributes, .operands = VALUES(positions)};
    view.attributes.axis = 0;
    Type type = {ELEMENT_I64, {.rank = 1 + to->rank - from->rank}};
    for (int i = 0; i < type.shape.rank; i++)
        type.shape.extents[i] = to->extents[axis + i];
    return scatter_into_zeros(site, build_folded(site->builder, &view, type), 0);
}

static Contribution of_slice(const Site *site, int operand) {
    const Attributes *slice = &site->op->attributes;
    if (slice->step != 1 && slice->step != -1) return of_any_view(site, operand);
    const Size *length = value_extent(site->result, slice->axis), *start = slice->start;
    Value *piece = site->cotangent.value;
    if (slice->step < 0) {
        piece = build_reverse(site->builder, piece, slice->axis);
        start = size_subtract(size_offset(start, 1), length);
    }
    /* An empty slice may start anywhere. */
    if (length->range.least < 1)
        start = size_min(size_max(start, constant(site, 0)),
                         size_subtract(operand_shape(site, operand)->extents[slice->axis], length));
    return (Contribution){{piece, NULL}, slice->axis, start};
}

static Contribution of_window(const Site *site, int operand) {
    const Attributes *window = &site->op->attributes;
    if (size_is(value_extent(site->result, window->axis + 1), 0)) return whole(NULL, NULL);
    Overlap overlap = {window->axis, window->step, window->dilation, constant(site, 0),
                       operand_shape(site, 0)->extents[window->axis]};
    Value *sum = convolve_backwards(site->builder, site->cotangent.value, overlap);
    if (!sum) sum = build_overlap_add(site->builder, site->cotangent.value, overlap);
    return sum ? whole(sum, NULL) : of_any_view(site, operand);
}

/* A value of the shape of a reduction's result, repeated to that of its operand. */
static Value *spread(const Site *site, Value *value) {
    const Shape *shape = operand_shape(site, 0);
    return build_broadcast(site->builder, value, *shape,
                           other_axes(&site->op->attributes.axes, shape->rank));
}

/* Reduces the value as the operation does, and broadcasts the result back over the reduced axes. */
static Value *over_group(const Site *site, ScalarOp combiner, Value *value) {
    return spread(site, build_reduce(site->builder, combiner, value, site->op->attributes.axes));
}

static Value *sum_of_others(const Site *site, Value *value) {
    return build_binary(site->builder, SCALAR_SUBTRACT, over_group(site, SCALAR_ADD, value), value);
}

/* For each element, the product of the others in its reduction, without dividing by zero. A single
 * zero among the others stays a factor, for the sake of second derivatives. */
static Value *product_of_others(const Site *site, Value *x) {
    Builder *builder = site->builder;
    Value *zero = build_number(builder, x, 0), *one = build_number(builder, x, 1);
    Value *is_zero = build_binary(builder, SCALAR_EQUAL, x, zero);
    Value *nonzero = build_select(builder, is_zero, one, x);
    Value *product =
        build_binary(builder, SCALAR_DIVIDE, over_group(site, SCALAR_MULTIPLY, nonzero), nonzero);
    Value *zero_count = sum_of_others(site, indicator_of(builder, is_zero, x));
    Value *factor = sum_of_others(site, build_select(builder, is_zero, x, zero));
    factor =
        build_select(builder, build_binary(builder, SCALAR_EQUAL, zero_count, one), factor, zero);
    factor =
        build_select(builder, build_binary(builder, SCALAR_EQUAL, zero_count, zero), one, factor);
    return build_binary(builder, SCALAR_MULTIPLY, product, factor);
}

static Contribution of_reduce(const Site *site, int operand) {
    Builder *builder = site->builder;
    ScalarOp combiner = site->op->attributes.scalar;
    Value *x = site->operands.items[operand], *g = spread(site, site->cotangent.value);
    Value *guard = site->cotangent.guard ? spread(site, site->cotangent.guard) : NULL;
    if (combiner == SCALAR_ADD) return whole(g, guard);
    if (combiner == SCALAR_MULTIPLY) {
        g = build_binary(builder, SCALAR_MULTIPLY, g, product_of_others(site, x));
        return (Contribution){.cotangent = guarded(builder, g, guard, NULL)};
    }
    /* The elements that tie for the extreme share equally. */
    Value *is_extreme = build_binary(builder, SCALAR_EQUAL, x, spread(site, site->result));
    is_extreme =
        build_binary(builder, SCALAR_OR, is_extreme, build_binary(builder, SCALAR_NOT_EQUAL, x, x));
    g = build_binary(builder, SCALAR_DIVIDE, g,
                     over_group(site, SCALAR_ADD, indicator_of(builder, is_extreme, x)));
    return (Contribution){.cotangent = guarded(builder, g, guard, is_extreme)};
}

/* Moves the guard of a contraction's result to an operand, if it varies only along axes that the
 * operand has, as a mask of padded rows does. Otherwise NULL. */
static Value *guard_of_factor(const Site *site, int operand) {
    Value *guard = site->cotangent.guard;
    if (!guard) return NULL;
    Axes varying = axes_range(0, value_rank(guard));
    if (value_defined_by(guard, OP_BROADCAST)) {
        varying = guard->op->attributes.axes;
        guard = op_operand(guard->op, 0);
    }
    const Axes *labels = operand_labels(site->op, operand);
    Axes order = {0}, places = {0};
    EACH (axis, *labels) {
        int found = axes_find(&varying, axes_find(&site->op->attributes.axes, labels->items[axis]));
        if (found < 0) continue;
        axes_push(&order, found);
        axes_push(&places, axis);
    }
    if (order.count < varying.count) return NULL;
    return build_broadcast(site->builder, build_transpose(site->builder, guard, order),
                           *operand_shape(site, operand), places);
}

static Contribution of_contract(const Site *site, int operand) {
    const Op *op = site->op;
    Value *other = site->operands.items[!operand];
    /* Masking a loop's weights would copy them at every step. */
    if (!set_has(&site->frame->invariants, op_operand(op, !operand)))
        other = guarded(site->builder, other, guard_of_factor(site, !operand), NULL).value;
    Value *product =
        build_contract(site->builder, site->cotangent.value, op->attributes.axes, other,
                       *operand_labels(op, !operand), *operand_labels(op, operand));
    return whole(product, guard_of_factor(site, operand));
}

static Contribution of_fourier(const Site *site, int operand) {
    int axis = site->op->attributes.axis;
    Value *cotangent = site->cotangent.value;
    return whole(site->op->attributes.reverse
                     ? build_fourier(site->builder, cotangent, axis)
                     : build_fourier_transposed(site->builder, cotangent, axis,
                                                *operand_shape(site, operand)),
                 NULL);
}

static Contribution of_external(const Site *site, int operand) {
    (void)operand;
    fail(
        site->frame->reversal->error, site->op->span,
        "the C function `%s` can't be differentiated; give it a derivative with `custom_gradient`, "
        "or none with `stop_gradient`",
        site->op->attributes.external->symbol);
    return whole(NULL, NULL);
}

typedef struct Rule {
    Contribution (*pull_back)(const Site *site, int operand); /* NULL if that is always zero */
    bool only_routes; /* it only moves and adds cotangents, and so can do the same to guards */
} Rule;

static const Rule rules[OP_KIND_COUNT] = {
    [OP_ELEMENTWISE] = {pull_back_elementwise, false},
    [OP_EXTERNAL] = {of_external, false},
    [OP_CONTRACT] = {of_contract, false},
    [OP_REDUCE] = {of_reduce, false},
    [OP_RESHAPE] = {of_reshape, true},
    [OP_TRANSPOSE] = {of_transpose, true},
    [OP_BROADCAST] = {of_broadcast, true},
    [OP_SLICE] = {of_slice, true},
    [OP_EXTEND] = {of_any_view, true},
    [OP_WINDOW] = {of_window, true},
    [OP_CONCAT] = {of_concat, true},
    [OP_STORE] = {of_store, true},
    [OP_GATHER] = {of_gather, true},
    [OP_SCATTER] = {of_scatter, true},
    [OP_UPDATE] = {of_update, true},
    [OP_APPEND] = {of_update, true},
    [OP_FOURIER] = {of_fourier, false},
    [OP_ENSURE] = {of_store, true},
};

Contribution pull_back_operand(const Site *site, int operand) {
    const Rule *rule = &rules[site->op->kind];
    if (!rule->pull_back) return whole(NULL, NULL);
    Contribution contribution = rule->pull_back(site, operand);
    if (!rule->only_routes || !site->cotangent.guard || !contribution.cotangent.value)
        return contribution;
    Site marked = *site;
    marked.cotangent.value =
        indicator_of(site->builder, site->cotangent.guard, site->cotangent.value);
    contribution.cotangent.guard =
        guard_of(site->builder, rule->pull_back(&marked, operand).cotangent.value);
    return contribution;
}
