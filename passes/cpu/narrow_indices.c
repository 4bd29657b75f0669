/* narrow-indices: holds in 32 bits an index that is made from a float, since vectors have no i64.
 *
 *     at = check_index(i64(floor(p)))      ->      at = check_index(i32(floor(p)))
 *     y = gather table, at                         y = gather table, at
 *
 * Both conversions saturate, so an index that is out of range stays so. */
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

static bool narrow_op(Rewriter *rewriter, const Op *op) {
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
