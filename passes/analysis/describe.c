#include "passes/analysis/describe.h"

#include <string.h>

/* The scalar operations that aren't listed are functions of the same name in the language. */
static const char *describe_scalar(ScalarOp scalar) {
    switch (scalar) {
    case SCALAR_NEGATE: return "a negation";
    case SCALAR_CONVERT: return "a cast";
    case SCALAR_ADD: return "an addition";
    case SCALAR_SUBTRACT: return "a subtraction";
    case SCALAR_MULTIPLY: return "a multiplication";
    case SCALAR_DIVIDE:
    case SCALAR_FLOOR_DIVIDE: return "a division";
    case SCALAR_MODULO: return "a remainder";
    case SCALAR_POWER: return "a power";
    case SCALAR_MIN: return "a minimum";
    case SCALAR_MAX: return "a maximum";
    case SCALAR_NOT:
    case SCALAR_AND:
    case SCALAR_OR:
    case SCALAR_XOR: return "a logical operation";
    case SCALAR_SHIFT_LEFT:
    case SCALAR_SHIFT_RIGHT: return "a bit shift";
    case SCALAR_SELECT: return "a `where`";
    default: return scalar_is_comparison(scalar) ? "a comparison" : scalar_info(scalar)->name;
    }
}

static const char *describe_reduction(ScalarOp combiner) {
    switch (combiner) {
    case SCALAR_ADD: return "a sum along an axis";
    case SCALAR_MIN: return "a minimum along an axis";
    case SCALAR_MAX: return "a maximum along an axis";
    default: return "a reduction along an axis";
    }
}

/* This has no default case, so that the compiler points out a new kind of operation. */
const char *describe_op(const Op *op) {
    switch (op->kind) {
    case OP_ELEMENTWISE: return describe_scalar(op->attributes.scalar);
    case OP_REDUCE: return describe_reduction(op->attributes.scalar);
    case OP_CONTRACT: return "a matrix product";
    case OP_EXTERNAL: return "a C function";
    case OP_THRESHOLD: return "a sparse mapping's threshold";
    case OP_RESHAPE: return "a reshape";
    case OP_TRANSPOSE: return "a transpose";
    case OP_BROADCAST: return "a broadcast";
    case OP_SLICE: return "a slice";
    case OP_EXTEND: return "edge padding";
    case OP_WINDOW: return "a sliding window";
    case OP_CONCAT: return "a concatenation";
    case OP_STORE: return "a copy";
    case OP_GATHER: return "an indexed read";
    case OP_SCATTER:
    case OP_UPDATE:
    case OP_APPEND: return "an indexed write";
    case OP_SORT: return "a sort";
    case OP_FOURIER: return "a Fourier transform";
    case OP_CHECK_INDEX:
    case OP_ENSURE: return "a run-time check";
    case OP_PRINT: return "a `print`";
    case OP_RECUR:
    case OP_SCAN:
    case OP_TILE:
    case OP_WHILE: return "a loop";
    case OP_ATTEMPT:
    case OP_IF: return "an `if`";
    case OP_BIND: return "code whose length or position the data decides";
    case OP_STOP_GRADIENT:
    case OP_CUSTOM_GRADIENT:
    case OP_GRAD: return "a gradient";
    case OP_CONSTANT:
    case OP_PARAMETER:
    case OP_SIZE:
    case OP_IOTA:
    case OP_KIND_COUNT: break;
    }
    return "a constant";
}

const char *describe_op_and_place(Arena *arena, const Op *op) {
    Span span = span_in_user_code(op->span);
    if (!span.source) return describe_op(op);
    return string_format(arena, "%s at %s", describe_op(op), span_place(arena, span));
}

/* An operator's span is its symbol, which says little without the rest of its line. */
const char *quote_operation(Arena *arena, const Op *op) {
    Span span = span_in_user_code(op ? op->span : (Span){0});
    if (!span.source) return "";
    const char *term = span_text(arena, span), *line = span_line_text(arena, span);
    if (term[strspn(term, "+-*/%@<>=!&|^~")])
        return string_format(arena, " in `%s` (line %d)", term, span.line);
    return string_format(arena, " at the `%s` of `%s` (line %d, column %d)", term,
                         line + strspn(line, " \t"), span.line, span.column);
}

const char *describe_carry(Arena *arena, const Value *carry) {
    return carry->name ? string_format(arena, "`%s`", carry->name) : "the carry";
}
