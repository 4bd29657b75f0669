/* prune: removes the units, heads and experts whose gate is known to be zero, with their weights.
 *
 *     h = relu(x @ W0) * z                        h = relu(x @ W0[:, [0, 3]]) * z[[0, 3]]
 *     y = h @ W1                         ->       y = h @ W1[[0, 3]]
 *     z = [0.7, 0, 0, 1]
 *
 * The prepare function prunes the weights, so only what is left of them is packed or embedded. It
 * also checks that the gates are still closed, since a program may be given other weights later. */
#include "passes/passes.h"
#include "passes/sparsity/closed_gates.h"

#include <inttypes.h>

enum { ABSENT = -1 };

typedef struct Pruning {
    const Function *function;
    Zeros zeros;
    Map remains; /* for each old value that lost slices, what remains of it */
} Pruning;

static int64_t extent_of(const Value *value, int axis) {
    return size_value(value_extent(value, axis));
}

/* For each position that isn't `unwanted`, its index among those that aren't `dropped`, or
 * ABSENT. */
static Scalar *locate(Arena *arena, int64_t length, const bool *dropped, const bool *unwanted,
                      int64_t *count) {
    Scalar *positions = NEW_ARRAY(arena, Scalar, length);
    *count = 0;
    for (int64_t i = 0, kept = 0; i < length; i++) {
        bool is_there = !dropped || !dropped[i];
        if (!unwanted || !unwanted[i]) positions[(*count)++].integer = is_there ? kept : ABSENT;
        kept += is_there;
    }
    return positions;
}

/* Selects `positions` along an axis. An ABSENT position gives zeros. */
static Value *take_positions(Builder *builder, Value *value, int axis, Scalar *positions,
                             int64_t count) {
    Sizes *sizes = &builder->module->sizes;
    bool is_range = true, has_absent = false;
    for (int64_t i = 0; i < count; i++) {
        has_absent |= positions[i].integer == ABSENT;
        is_range &= positions[i].integer == positions[0].integer + i;
    }
    if (is_range && !has_absent)
        return build_slice(builder, value, axis,
                           size_constant(sizes, count ? positions[0].integer : 0),
                           size_constant(sizes, count), 1);
    for (int64_t i = 0; i < count; i++)
        if (positions[i].integer == ABSENT) positions[i].integer = extent_of(value, axis);
    value = build_pad(builder, value, axis, size_constant(sizes, 0),
                      size_constant(sizes, has_absent), (Scalar){0});
    Type type = {ELEMENT_I32, {1, {size_constant(sizes, count)}}};
    return build_gather(builder, value, build_constant(builder, type, positions), axis, 0);
}

static Shape shape_without(Shape shape, const Slices *slices) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (slices->along[axis])
            shape.extents[axis] =
                size_offset(shape.extents[axis],
                            -count_flags(slices->along[axis], size_value(shape.extents[axis])));
    return shape;
}

/* Given a tensor of the shape `whole` less the slices `dropped`, builds the tensor less the slices
 * `unwanted` instead. */
static Value *exchange(Builder *builder, Value *value, const Shape *whole, const Slices *dropped,
                       const Slices *unwanted) {
    for (int axis = 0; axis < whole->rank; axis++) {
        if (dropped->along[axis] == unwanted->along[axis]) continue;
        int64_t count = 0;
        Scalar *positions = locate(builder->module->arena, size_value(whole->extents[axis]),
                                   dropped->along[axis], unwanted->along[axis], &count);
        value = take_positions(builder, value, axis, positions, count);
    }
    return value;
}

static Value *operand_without(Rewriter *rewriter, Value *old, const Slices *unwanted) {
    const Pruning *pruning = rewriter->context;
    Value *rest = map_get_pointer(&pruning->remains, old);
    Slices dropped = rest ? skipped_in(&pruning->zeros, old->op) : (Slices){0};
    return exchange(rewriter->builder, rest ? rest : rewritten(rewriter, old), &old->type.shape,
                    &dropped, unwanted);
}

/* A reshape's operand may lose fewer elements than its result does. */
static Value *prune_reshape(Rewriter *rewriter, const Op *op, Value *operand,
                            const Slices *skipped) {
    Builder *builder = rewriter->builder;
    const Shape *whole = &op_result(op)->type.shape;
    Shape shape = shape_without(*whole, skipped);
    Sizes *sizes = &builder->module->sizes;
    if (shape_count(sizes, &shape) == shape_count(sizes, &operand->type.shape))
        return build_reshape(builder, operand, shape);
    return exchange(builder, build_reshape(builder, rewritten(rewriter, op_operand(op, 0)), *whole),
                    whole, &(Slices){0}, skipped);
}

static Value *build_remains(Rewriter *rewriter, const Op *op, const Slices *skipped) {
    const Pruning *pruning = rewriter->context;
    Builder *builder = rewriter->builder;
    Shape shape = shape_without(op_result(op)->type.shape, skipped);
    Values operands = {0};
    EACH (i, op->operands) {
        Slices unread = unread_by(&pruning->zeros, op, i);
        PUSH(builder->module->arena, operands,
             operand_without(rewriter, op_operand(op, i), &unread));
    }
    if (op->kind == OP_RESHAPE) return prune_reshape(rewriter, op, operands.items[0], skipped);
    /* What a slice doesn't read is gone from its operand already. */
    if (op->kind == OP_SLICE && unread_by(&pruning->zeros, op, 0).along[op->attributes.axis])
        return op->attributes.step > 0
                   ? operands.items[0]
                   : build_reverse(builder, operands.items[0], op->attributes.axis);
    return build_like(builder, op, operands, shape);
}

static void remark_on_product(Module *module, const Pruning *pruning, const Op *op,
                              const Slices *skipped) {
    Text text = {.arena = module->arena};
    for (int iterator = 0; iterator < domain_rank(op); iterator++) {
        if (!skipped->along[iterator]) continue;
        int64_t length = size_value(domain_extent(op, iterator));
        text_format(&text, "%s%" PRId64 " of %" PRId64 " %s", text.length ? " and " : "keeps ",
                    length - count_flags(skipped->along[iterator], length), length,
                    iterator < value_rank(op_result(op)) ? "outputs" : "inputs");
    }
    module_remark(module, "prune", pruning->function, op->span, "%s",
                  skipped->is_everything ? "removed: its gate is zero" : text_string(&text));
}

static bool prune_op(Rewriter *rewriter, const Op *op) {
    Pruning *pruning = rewriter->context;
    Builder *builder = rewriter->builder;
    Slices skipped = skipped_in(&pruning->zeros, op);
    if (slices_are_empty(&skipped)) return false;
    Value *old = op_result(op);
    if (op->kind == OP_CONTRACT) remark_on_product(builder->module, pruning, op, &skipped);
    if (skipped.is_everything) {
        rewrite_set(rewriter, old, build_splat(builder, old->type, (Scalar){0}));
        return true;
    }
    Value *rest = build_remains(rewriter, op, &skipped);
    if (!rest->name) rest->name = old->name;
    map_set_pointer(builder->module->arena, &pruning->remains, old, rest);
    rewrite_set(rewriter, old, exchange(builder, rest, &old->type.shape, &skipped, &(Slices){0}));
    return true;
}

static bool shrinks_a_product(const Zeros *zeros, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        Slices skipped = skipped_in(zeros, op);
        if (op->kind == OP_CONTRACT && !slices_are_empty(&skipped)) return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (shrinks_a_product(zeros, op->regions[region])) return true;
    }
    return false;
}

bool prune(Module *module, const PassOptions *options, Error *error) {
    (void)error;
    ClosedGates gates = closed_gates_find(module, options);
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        if (!gates.by_function[i].count) continue;
        WeightValues weights = weight_values_find(module->arena, function->body);
        Pruning pruning = {function,
                           .zeros = {module->arena, &weights, .zero = gates.by_function[i]}};
        zeros_find(&pruning.zeros, function->body);
        if (!shrinks_a_product(&pruning.zeros, function->body)) continue;
        rewrite_function(module, function, prune_op, &pruning);
        module->assumptions = gates.check;
    }
    return true;
}
