/* The IR only moves and converts narrow types, so no pass has to know their arithmetic.
 *
 *     add(a, b) : u8        ->        u8(add(i32(a), i32(b)))
 *
 * So each operation wraps or rounds its result, and a sum does so only once. */
#include "ir/tensor/widen.h"

static bool computes_with(const Op *op, int operand) {
    ScalarOp scalar = op->attributes.scalar;
    switch (op->kind) {
    case OP_ELEMENTWISE: return scalar != SCALAR_CONVERT && scalar != SCALAR_SELECT;
    case OP_GATHER: return operand == 1;
    case OP_SCATTER: return operand == 1 || scalar != SCALAR_REPLACE;
    case OP_UPDATE: return scalar != SCALAR_REPLACE;
    case OP_CONTRACT:
    case OP_REDUCE:
    case OP_SORT:
    case OP_CHECK_INDEX: return true;
    default: return false;
    }
}

/* A shift's count and the zeros that it brings in belong to the narrow type's width. */
static void keep_width(Builder *builder, const Op *op, int bits, Value **operands) {
    ScalarOp scalar = op->attributes.scalar;
    if (op->kind != OP_ELEMENTWISE || (scalar != SCALAR_SHIFT_LEFT && scalar != SCALAR_SHIFT_RIGHT))
        return;
    operands[0] = build_with_number(builder, SCALAR_AND, operands[0], (1 << bits) - 1);
    operands[1] = build_with_number(builder, SCALAR_AND, operands[1], bits - 1);
}

Value *build_widened(Builder *builder, const Op *pattern, Type type) {
    Op wide = *pattern;
    EACH (i, pattern->operands) {
        Value *operand = op_operand(pattern, i);
        if (!element_is_narrow(operand->type.element) || !computes_with(pattern, i)) continue;
        if (wide.operands.items == pattern->operands.items) {
            wide.operands = (Values){0};
            values_append(builder->module->arena, &wide.operands, pattern->operands);
        }
        wide.operands.items[i] =
            build_convert(builder, operand, element_widened(operand->type.element));
    }
    if (wide.operands.items == pattern->operands.items) return NULL;
    keep_width(builder, pattern, 8 * element_bytes(type.element), wide.operands.items);
    Element result = computes_with(pattern, 0) ? element_widened(type.element) : type.element;
    return build_convert(builder, build_folded(builder, &wide, (Type){result, type.shape}),
                         type.element);
}
