/* C's arithmetic, in terms of the IR's.
 *
 * An integer of up to 32 bits is held in an i32, and a wider one in an i64. A narrow one is held by
 * its value, and an unsigned one of full width by its bits. */
#ifndef SLUICE_FRONTEND_C_ARITHMETIC_H
#define SLUICE_FRONTEND_C_ARITHMETIC_H

#include "frontend/c/syntax.h"
#include "ir/tensor/build.h"

typedef struct CValue {
    CType type;
    Value *value; /* NULL if the type is void */
} CValue;

#define C_BOOL_TYPE ((CType){C_BOOL, 8, NULL})
#define C_INT_TYPE ((CType){C_SIGNED, 32, NULL})

Element c_holder(CType type);
CValue c_convert(Builder *builder, CValue operand, CType type);
/* Applies a binary operator after C's usual arithmetic conversions. Division truncates, `modulo` is
 * `%`, and `shift_right` keeps the sign. A comparison gives a bool. */
CValue c_binary(Builder *builder, ScalarOp op, CValue left, CValue right);

/* These take bools and fold constants, on which the unrolling of loops depends. */
Value *c_and(Builder *builder, Value *left, Value *right);
Value *c_or(Builder *builder, Value *left, Value *right);
Value *c_select(Builder *builder, Value *condition, Value *if_true, Value *if_false);

#endif
