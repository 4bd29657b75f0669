#include "passes/accuracy/compensation.h"

#include <math.h>

CompensatedSum build_compensated_add(Builder *builder, CompensatedSum sum, Value *term) {
    Op correction = {OP_ELEMENTWISE,
                     {.scalar = SCALAR_ADD, .is_compensated = true},
                     .operands = VALUES(term, sum.error)};
    term = op_result(build_op(builder, &correction, &term->type, 1));
    Value *total = build_binary(builder, SCALAR_ADD, sum.total, term);
    Value *error = build_binary(builder, SCALAR_ADD,
                                build_binary(builder, SCALAR_SUBTRACT, sum.total, total), term);
    /* The error of an infinite total is NaN, which must not reach the next total. */
    Value *is_finite =
        build_with_number(builder, SCALAR_LESS, build_unary(builder, SCALAR_ABS, total), INFINITY);
    return (CompensatedSum){
        total, build_select(builder, is_finite, error, build_number(builder, error, 0))};
}
