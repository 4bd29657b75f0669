/* slices: where only a few positions of a value are read, computes only those.
 *
 *     h = x + tanh(x @ W)                    last = x[T - 1 : T]
 *     y = h[T - 1 : T]             ->        y = last + tanh(last @ W)
 *
 * The slice moves towards the inputs for as long as each position of a result depends only on the
 * same position of the operands, and all readers of a value need the same positions. */
#include "passes/analysis/axes.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* This is a tuned break-even point: trimming a few positions off a sequence saves nothing. */
enum { LEAST_SHRINKAGE = 2 };

/* A range of positions along an axis, or the whole value if the axis is AXIS_ABSENT. */
typedef struct Part {
    int axis;
    const Size *start, *length;
} Part;

typedef struct Slicing {
    const Function *function;
    Arena *arena;
    Map wanted; /* for each value, the Part that its readers need */
    Map pieces; /* for a value of which only a part is computed, that part */
    bool gains;
} Slicing;

static const Part whole = {.axis = AXIS_ABSENT};

static void want(Slicing *slicing, const Value *value, Part part) {
    const Part *other = map_get_pointer(&slicing->wanted, value);
    bool agrees = !other || (other->axis == part.axis && other->start == part.start &&
                             other->length == part.length);
    map_set_pointer(slicing->arena, &slicing->wanted, value,
                    agrees && part.axis >= 0 ? arena_copy(slicing->arena, &part, sizeof part)
                                             : &whole);
}

/* A check can't be narrowed, since it must see every position, nor can a store, which fixes a
 * layout. */
static bool can_narrow(const Op *op, int axis) {
    if (op_is_control(op) || !op->operands.count || op->kind == OP_CHECK_INDEX ||
        op->kind == OP_ENSURE || op->kind == OP_STORE)
        return false;
    EACH (i, op->operands)
        if (operand_axis(op, i, axis) == AXIS_MIXED) return false;
    return true;
}

/* Returns the part of the operation's result that will be computed. */
static Part computed_part(const Slicing *slicing, const Op *op) {
    const Part *part = map_get_pointer(&slicing->wanted, op_result(op));
    return part && part->axis >= 0 && can_narrow(op, part->axis) ? *part : whole;
}

static Part part_read_by(const Slicing *slicing, const Op *op, int operand) {
    Part part = computed_part(slicing, op);
    if (part.axis >= 0)
        return (Part){operand_axis(op, operand, part.axis), part.start, part.length};
    if (op->kind != OP_SLICE || op->attributes.step != 1) return whole;
    int axis = op->attributes.axis;
    part = (Part){axis, op->attributes.start, value_extent(op_result(op), axis)};
    double extent = size_typical(value_extent(op_operand(op, 0), axis));
    return LEAST_SHRINKAGE * size_typical(part.length) <= extent ? part : whole;
}

static void find_wanted(Slicing *slicing, const Block *block) {
    EACH (i, block->results)
        want(slicing, block->results.items[i], whole);
    for (int place = block->ops.count - 1; place >= 0; place--) {
        const Op *op = block->ops.items[place];
        slicing->gains |= computed_part(slicing, op).axis >= 0 && !op_info(op->kind)->is_view;
        EACH (i, op->operands)
            want(slicing, op_operand(op, i), part_read_by(slicing, op, i));
        if (!op_is_control(op)) continue;
        for (int i = 0; i < op_info(op->kind)->region_count; i++) {
            /* A region's positions may be counted in a variable that doesn't exist outside it. */
            Values captures = block_captures(slicing->arena, op->regions[i]);
            EACH (j, captures)
                want(slicing, captures.items[j], whole);
            find_wanted(slicing, op->regions[i]);
        }
    }
}

static Value *read_part(Rewriter *rewriter, const Op *op, int operand) {
    const Slicing *slicing = rewriter->context;
    Value *piece = map_get_pointer(&slicing->pieces, op_operand(op, operand));
    if (piece) return piece;
    Part part = part_read_by(slicing, op, operand);
    Value *all = rewritten(rewriter, op_operand(op, operand));
    return part.axis < 0
               ? all
               : build_slice(rewriter->builder, all, part.axis, part.start, part.length, 1);
}

static bool narrow_op(Rewriter *rewriter, const Op *op) {
    Slicing *slicing = rewriter->context;
    Part part = computed_part(slicing, op);
    if (part.axis < 0) {
        Value *piece =
            op->kind == OP_SLICE ? map_get_pointer(&slicing->pieces, op_operand(op, 0)) : NULL;
        if (piece) rewrite_set(rewriter, op_result(op), piece);
        return piece != NULL;
    }
    Values operands = {0};
    EACH (i, op->operands)
        PUSH(slicing->arena, operands, read_part(rewriter, op, i));
    const Value *result = op_result(op);
    Value *piece = build_like(rewriter->builder, op, operands,
                              shape_with(result->type.shape, part.axis, part.length));
    if (!piece->name) piece->name = result->name;
    map_set_pointer(slicing->arena, &slicing->pieces, result, piece);
    if (op->kind == OP_CONTRACT)
        module_remark(rewriter->builder->module, "slices", slicing->function, op->span,
                      "computes only the positions that are read: %s of %s",
                      size_string(part.length), size_string(value_extent(result, part.axis)));
    return true;
}

void narrow_to_slices(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Slicing slicing = {function, .arena = module->arena};
    find_wanted(&slicing, function->body);
    if (slicing.gains) rewrite_function(module, function, narrow_op, &slicing);
}
