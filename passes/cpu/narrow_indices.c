/* narrow-indices: holds in 32 bits an index that is made from a float, or chosen among positions,
 * since vectors have no i64.
 *
 *     at = check_index(i64(floor(p)))      ->      at = check_index(i32(floor(p)))
 *     y = gather table, at                         y = gather table, at
 *     best = min(where(c, iota, n))                best = i64(min(where(c, i32(iota), n)))
 *
 * Both conversions of a float saturate, so an index that is out of range stays so. */
#include "ir/tensor/rewrite.h"
#include "passes/passes.h"

/* The operand of a conversion to i64, or NULL. */
static Value *before_widening(const Value *value) {
    const Op *conversion = value_computed_by(value, SCALAR_CONVERT);
    return conversion && value->type.element == ELEMENT_I64 ? op_operand(conversion, 0) : NULL;
}

static bool narrow_check(Rewriter *rewriter, const Op *check) {
    Builder *builder = rewriter->builder;
    Value *number = before_widening(rewritten(rewriter, op_operand(check, 0)));
    if (!number || number->type.element != ELEMENT_F32 ||
        check->attributes.length->range.most > INT32_MAX)
        return false;
    Value *checked = build_check_index(builder, build_convert(builder, number, ELEMENT_I32),
                                       check->attributes.length);
    rewrite_set(rewriter, op_result(check), build_convert(builder, checked, ELEMENT_I64));
    return true;
}

static bool fits_32_bits(Range range) {
    return range.least >= INT32_MIN && range.most <= INT32_MAX;
}

/* The same value in i32, if it is a choice among positions and sizes that fit; otherwise NULL. */
static Value *build_narrow(Builder *builder, Value *value, int depth) {
    const Op *op = value->op;
    Scalar number;
    if (!op || !depth) return NULL;
    if (op->kind == OP_BROADCAST) {
        Value *operand = build_narrow(builder, op_operand(op, 0), depth - 1);
        return operand ? build_broadcast(builder, operand, value->type.shape, op->attributes.axes)
                       : NULL;
    }
    if (value_computed_by(value, SCALAR_SELECT)) {
        Value *first = build_narrow(builder, op_operand(op, 1), depth - 1);
        Value *second = first ? build_narrow(builder, op_operand(op, 2), depth - 1) : NULL;
        return second ? build_select(builder, op_operand(op, 0), first, second) : NULL;
    }
    bool fits =
        op->kind == OP_IOTA
            ? fits_32_bits(op->attributes.start->range) &&
                  fits_32_bits(size_add(op->attributes.start, value_extent(value, 0))->range)
        : op->kind == OP_SIZE ? fits_32_bits(op->attributes.start->range)
                              : value_is_splat(value, &number) &&
                                    fits_32_bits((Range){number.integer, number.integer});
    return fits ? build_convert(builder, value, ELEMENT_I32) : NULL;
}

/* The extreme of no elements depends on their type. */
static bool narrow_extreme(Rewriter *rewriter, const Op *op) {
    enum { DEEPEST_CHOICE = 4 }; /* This only limits compile time. */
    Builder *builder = rewriter->builder;
    Shape summed = summed_shape(op);
    if ((op->attributes.scalar != SCALAR_MIN && op->attributes.scalar != SCALAR_MAX) ||
        op_result(op)->type.element != ELEMENT_I64 ||
        shape_count(&builder->module->sizes, &summed)->range.least < 1)
        return false;
    Value *narrow = build_narrow(builder, rewritten(rewriter, op_operand(op, 0)), DEEPEST_CHOICE);
    if (!narrow) return false;
    Value *extreme = build_reduce(builder, op->attributes.scalar, narrow, op->attributes.axes);
    rewrite_set(rewriter, op_result(op), build_convert(builder, extreme, ELEMENT_I64));
    return true;
}

static bool narrow_op(Rewriter *rewriter, const Op *op) {
    if (op->kind == OP_REDUCE) return narrow_extreme(rewriter, op);
    if (op->kind == OP_CHECK_INDEX) return narrow_check(rewriter, op);
    if (op->kind != OP_GATHER && op->kind != OP_SCATTER) return false;
    Values operands = rewritten_all(rewriter, op->operands);
    operands.items[1] = before_widening(operands.items[1]);
    if (!operands.items[1] || operands.items[1]->type.element != ELEMENT_I32) return false;
    rewrite_set(rewriter, op_result(op),
                build_like(rewriter->builder, op, operands, op_result(op)->type.shape));
    return true;
}

void narrow_indices(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, narrow_op, NULL);
}
