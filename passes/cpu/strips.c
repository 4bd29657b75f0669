/* strips: goes through layers a strip at a time, where that lowers a microcontroller's peak of
 * memory.
 *
 *     wide = relu(x @ W)                     y = tile rows, by 5 {
 *     y = conv(wide) @ V           ->          yield conv(relu(x[rows - 1 : rows + 6] @ W)) @ V
 *                                            }
 *
 * A stretch of layers ends at a stored tensor, or at a reduction over positions. It begins where
 * the stored tensors are small again. A window needs some positions around its strip, and those
 * are computed twice. */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <math.h>

typedef struct Stripping {
    const Function *function;
    WeightValues weights;
    Uses uses;
    Map stored;     /* the values that are likely to be in memory */
    Map stretches;  /* by the operation that ends them */
    Map taken;      /* the values inside a stretch */
    double largest; /* the bytes of the largest stored value */
} Stripping;

/* A range of positions along an axis. */
typedef struct Strip {
    int axis;
    const Size *start;
    int64_t length;
} Strip;

typedef struct Stretch {
    const Op *end;
    int axis;       /* of the end's result, or of its operand if it is a reduction */
    int64_t length; /* of a strip */
    double least;   /* a stored value with no more bytes than this stays whole */
    Map inside;     /* for each value that is computed in strips, the Strip that is needed */
    double widest,
        widest_strip;        /* the bytes of the largest stored value inside, and of its strip */
    double work, strip_work; /* the products' terms: in all, and for one strip */
} Stretch;

static double bytes_of(const Value *value) {
    return typical_elements(&value->type.shape) * element_bytes(value->type.element);
}

static int64_t length_of(const Value *value, int axis) {
    return size_value(value_extent(value, axis));
}

static bool is_widening(const Op *op) {
    return op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_CONVERT &&
           element_is_narrow(op_operand(op, 0)->type.element);
}

/* A sum reads from memory, through any views, widening and zero point. */
static void note_stored(Arena *arena, Stripping *stripping, const Value *value) {
    while (value->op && (op_info(value->op->kind)->is_view || is_widening(value->op) ||
                         (value_computed_by(value, SCALAR_SUBTRACT) && !value_is_float(value) &&
                          is_fixed(&stripping->weights, op_operand(value->op, 1)))))
        value = op_operand(value->op, 0);
    if (!value->op || is_fixed(&stripping->weights, value) || !shape_is_static(&value->type.shape))
        return;
    set_add(arena, &stripping->stored, value);
    stripping->largest = fmax(stripping->largest, bytes_of(value));
}

/* The operand that a concatenation pads with a number, or -1. `before` counts what precedes it. */
static int padded_operand(const Op *op, int64_t *before) {
    int padded = -1;
    *before = 0;
    EACH (i, op->operands) {
        bool is_padding = value_is_splat(op_operand(op, i), &(Scalar){0});
        if (!is_padding && padded >= 0) return -1;
        if (!is_padding) padded = i;
        if (padded < 0) *before += length_of(op_operand(op, i), op->attributes.axis);
    }
    return padded;
}

static bool pads_along(const Op *op, Strip strip) {
    return op->kind == OP_CONCAT && op->attributes.axis == strip.axis;
}

/* The strip of an operand that a strip of the result reads. Its axis is AXIS_ABSENT if that is all
 * of it, and AXIS_MIXED if it can't be told. Near the ends of a padded value, the strip is moved
 * inwards, so that its length stays the same. */
static Strip operand_strip(const Op *op, int operand, Strip strip) {
    const Attributes *attributes = &op->attributes;
    Sizes *sizes = strip.start->owner;
    if (op->kind == OP_WINDOW && attributes->axis == strip.axis) {
        int64_t span = (length_of(op_result(op), strip.axis + 1) - 1) * attributes->dilation + 1;
        return (Strip){strip.axis, size_scale(strip.start, attributes->step),
                       (strip.length - 1) * attributes->step + span};
    }
    if (op->kind == OP_STORE) return strip;
    if (!pads_along(op, strip))
        return (Strip){operand_axis(op, operand, strip.axis), strip.start, strip.length};
    int64_t before = 0;
    int padded = padded_operand(op, &before);
    int64_t spare = padded < 0 ? -1 : length_of(op_operand(op, padded), strip.axis) - strip.length;
    if (spare < 0 || operand != padded)
        return (Strip){.axis = spare < 0 ? AXIS_MIXED : AXIS_ABSENT};
    strip.start = size_min(size_max(size_offset(strip.start, -before), size_constant(sizes, 0)),
                           size_constant(sizes, spare));
    return strip;
}

static bool can_cut(const Op *op, Strip strip) {
    if (!op || op_is_control(op) || !op->operands.count || op->kind == OP_CHECK_INDEX ||
        op->kind == OP_ENSURE)
        return false;
    EACH (i, op->operands)
        if (!shape_is_static(&op_operand(op, i)->type.shape) ||
            operand_strip(op, i, strip).axis == AXIS_MIXED)
            return false;
    return true;
}

/* Whether every reader is inside the stretch, and needs this same strip. */
static bool is_read_only_as(const Stripping *stripping, const Stretch *stretch, const Value *value,
                            Strip strip) {
    Users users = users_of(&stripping->uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        const Strip *theirs =
            user && user->results.count ? map_get_pointer(&stretch->inside, op_result(user)) : NULL;
        if (!theirs) return users.count == 1 && user == stretch->end;
        EACH (j, user->operands) {
            Strip read = op_operand(user, j) == value ? operand_strip(user, j, *theirs) : strip;
            if (read.axis != strip.axis || read.start != strip.start || read.length != strip.length)
                return false;
        }
    }
    return true;
}

static void enter(Arena *arena, const Stripping *stripping, Stretch *stretch, const Value *value,
                  Strip strip) {
    const Op *op = value->op;
    bool is_end = op == stretch->end, is_stored = !is_end && set_has(&stripping->stored, value);
    if (strip.axis < 0 || is_fixed(&stripping->weights, value) || !can_cut(op, strip) ||
        map_get_pointer(&stretch->inside, value) ||
        (is_stored && bytes_of(value) <= stretch->least) ||
        (!is_end && !is_read_only_as(stripping, stretch, value, strip)))
        return;
    map_set_pointer(arena, &stretch->inside, value, arena_copy(arena, &strip, sizeof strip));
    double share = (double)strip.length / (double)length_of(value, strip.axis);
    if (is_stored) {
        stretch->widest = fmax(stretch->widest, bytes_of(value));
        stretch->widest_strip = fmax(stretch->widest_strip, share * bytes_of(value));
    }
    Shape terms = summed_shape(op);
    double work = op->kind == OP_CONTRACT
                      ? typical_elements(&value->type.shape) * typical_elements(&terms)
                      : 0;
    stretch->work += work;
    stretch->strip_work += share * work;
    EACH (i, op->operands)
        enter(arena, stripping, stretch, op_operand(op, i), operand_strip(op, i, strip));
}

static bool reduces_positions(const Op *op) {
    return op->kind == OP_REDUCE && op->attributes.axes.count < value_rank(op_operand(op, 0));
}

/* The value that the tile loop computes in strips. */
static Value *stripped_value(const Op *end) {
    return reduces_positions(end) ? op_operand(end, 0) : op_result(end);
}

/* A strip is as long as it can be while it takes a quarter of the widest value's memory. It may
 * add a quarter to the work. */
static bool plan_stretch(Module *module, const Stripping *stripping, const Op *end, int axis,
                         Stretch *stretch) {
    const Value *value = stripped_value(end);
    int64_t positions = length_of(value, axis);
    for (int64_t length = positions / 2; length > 0; length--) {
        if (positions % length) continue;
        *stretch = (Stretch){end, axis, length,
                             .least = fmax(bytes_of(op_result(end)), stripping->largest / 2)};
        const Size *start = size_probe(&module->sizes, 0, (Range){0, positions - length});
        enter(module->arena, stripping, stretch, value, (Strip){axis, start, length});
        if (stretch->widest > 0 && 4 * stretch->widest_strip <= stretch->widest)
            return stretch->strip_work * (double)positions <= 1.25 * stretch->work * (double)length;
    }
    return false;
}

static void try_stretch(Module *module, Stripping *stripping, const Op *end, const Block *block) {
    const Value *value = stripped_value(end);
    Stretch stretch;
    for (int axis = 0; axis < value_rank(value) - 1; axis++) {
        if ((reduces_positions(end) && axes_find(&end->attributes.axes, axis) < 0) ||
            !plan_stretch(module, stripping, end, axis, &stretch))
            continue;
        map_set_pointer(module->arena, &stripping->stretches, end,
                        arena_copy(module->arena, &stretch, sizeof stretch));
        EACH (i, block->ops)
            if (map_get_pointer(&stretch.inside, op_result(block->ops.items[i])))
                set_add(module->arena, &stripping->taken, op_result(block->ops.items[i]));
        return;
    }
}

static Value *build_strip(Rewriter *rewriter, const Stretch *stretch, Value *value, Strip strip,
                          Map *built) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    if (strip.axis < 0) return rewritten(rewriter, value);
    const Size *length = size_constant(&builder->module->sizes, strip.length);
    if (!map_get_pointer(&stretch->inside, value))
        return build_slice(builder, rewritten(rewriter, value), strip.axis, strip.start, length, 1);
    Value *result = map_get_pointer(built, value);
    if (result) return result;
    const Op *op = value->op;
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(arena, operands,
             build_strip(rewriter, stretch, op_operand(op, i), operand_strip(op, i, strip), built));
    if (pads_along(op, strip)) {
        Strip inner = operand_strip(op, padded_operand(op, &(int64_t){0}), strip);
        result = build_slice(builder, build_concat(builder, operands, strip.axis), strip.axis,
                             size_subtract(strip.start, inner.start), length, 1);
    } else {
        result =
            build_like(builder, op, operands, shape_with(value->type.shape, strip.axis, length));
    }
    map_set_pointer(arena, built, value, result);
    return result;
}

static bool strip_op(Rewriter *rewriter, const Op *op) {
    const Stripping *stripping = rewriter->context;
    const Stretch *stretch = map_get_pointer(&stripping->stretches, op);
    if (!stretch) return false;
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    Value *value = stripped_value(op);
    const Size *positions = value_extent(value, stretch->axis);
    Attributes loop = {
        .start = size_variable(sizes, "strip", (Range){0, size_value(positions) - stretch->length}),
        .length = positions,
        .piece = size_constant(sizes, stretch->length)};
    Type type = op_result(op)->type;
    Values first = {0};
    if (reduces_positions(op))
        PUSH(builder->module->arena, first,
             build_splat(builder, type, scalar_identity(op->attributes.scalar, type.element)));
    else
        axes_push(&loop.axes, stretch->axis);
    loop.count = first.count;
    block_begin(builder);
    Value *total = first.count ? block_argument(builder, type, op_result(op)->name) : NULL;
    Value *part = build_strip(rewriter, stretch, value,
                              (Strip){stretch->axis, loop.start, stretch->length}, &(Map){0});
    if (total)
        part = build_binary(builder, op->attributes.scalar, total,
                            build_like(builder, op, VALUES(part), type.shape));
    Block *body = block_end(builder, VALUES(part));
    rewrite_set(rewriter, op_result(op), build_loop(builder, OP_TILE, loop, first, body).items[0]);
    module_remark(builder->module, "strips", stripping->function, op->span,
                  "works in strips of %d positions, so a tensor of %.0f bytes takes %.0f",
                  (int)stretch->length, stretch->widest, stretch->widest_strip);
    return true;
}

void compute_in_strips(Module *module, Function *function, const PassOptions *options) {
    /* This is a tuned break-even point: less isn't worth a loop's code. */
    enum { FEWEST_BYTES = 4096 };
    if (!platform_lead(&options->platform)->is_microcontroller) return;
    const Block *block = function->body;
    Stripping stripping = {function, weights_and_tables(module->arena, block, false),
                           .uses = uses_find(module->arena, block)};
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int j = 0;
             (op->kind == OP_CONTRACT || op->kind == OP_REDUCE) && j < op->operands.count; j++)
            note_stored(module->arena, &stripping, op_operand(op, j));
    }
    EACH (i, block->results)
        note_stored(module->arena, &stripping, block->results.items[i]);
    for (int i = block->ops.count - 1; i >= 0 && stripping.largest >= FEWEST_BYTES; i--) {
        const Op *op = block->ops.items[i];
        if (!op_is_control(op) && !set_has(&stripping.taken, op_result(op)) &&
            shape_is_static(&stripped_value(op)->type.shape) &&
            (reduces_positions(op) || set_has(&stripping.stored, op_result(op))))
            try_stretch(module, &stripping, op, block);
    }
    if (stripping.stretches.count) rewrite_function(module, function, strip_op, &stripping);
}
