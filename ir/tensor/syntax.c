/* The names and forms of attributes in IR text. */
#include "ir/tensor/syntax.h"

#include "support/real.h"

#include <inttypes.h>
#include <math.h>

const AttributeInfo attribute_table[ATTRIBUTE_COUNT] = {
    {HAS_SCALAR, FORM_SCALAR_OP, "by", offsetof(Attributes, scalar)},
    {HAS_AXIS, FORM_INT, "axis", offsetof(Attributes, axis)},
    {HAS_COUNT, FORM_INT, "count", offsetof(Attributes, count)},
    {HAS_LEFT, FORM_AXES, "left", offsetof(Attributes, left)},
    {HAS_RIGHT, FORM_AXES, "right", offsetof(Attributes, right)},
    {HAS_AXES, FORM_AXES, "axes", offsetof(Attributes, axes)},
    {HAS_START, FORM_SIZE, "start", offsetof(Attributes, start)},
    {HAS_LENGTH, FORM_SIZE, "length", offsetof(Attributes, length)},
    {HAS_PIECE, FORM_SIZE, "piece", offsetof(Attributes, piece)},
    {HAS_STEP, FORM_STRIDE, "step", offsetof(Attributes, step)},
    {HAS_DILATION, FORM_STRIDE, "dilation", offsetof(Attributes, dilation)},
    {HAS_REVERSE, FORM_FLAG, "reverse", offsetof(Attributes, reverse)},
    {HAS_DATA, FORM_DATA, "data", offsetof(Attributes, data)},
    {HAS_PARAMETER, FORM_PARAMETER, "name", offsetof(Attributes, parameter)},
    {HAS_EXTERNAL, FORM_EXTERNAL, "call", offsetof(Attributes, external)},
    {HAS_TEXT, FORM_TEXT, "text", offsetof(Attributes, text)},
    {HAS_SKIPS_ZEROS, FORM_FLAG, "skips_zeros", offsetof(Attributes, skips_zeros)},
    {HAS_COMPENSATED, FORM_FLAG, "compensated", offsetof(Attributes, is_compensated)},
    {HAS_FORM, FORM_LOOP_FORM, "form", offsetof(Attributes, form)},
    {HAS_PACKING, FORM_PACKING, "packing", offsetof(Attributes, packing)},
};

const char *op_name(const Op *op) {
    if (op->kind == OP_ELEMENTWISE) return scalar_info(op->attributes.scalar)->name;
    return op_info(op->kind)->name;
}

unsigned op_written_attributes(const Op *op) {
    return op->kind == OP_ELEMENTWISE ? 0 : op_info(op->kind)->attributes;
}

const char *word_between_regions(const Op *op) {
    return op->kind == OP_CUSTOM_GRADIENT ? "backward" : "else";
}

Element op_data_element(const Op *op, int64_t index) {
    return op->results.items[op->kind == OP_SCAN ? index : 0]->type.element;
}

const char *initializer_name(Initializer initializer) {
    static const char *const names[INITIALIZER_COUNT] = {"constant", "uniform", "normal",
                                                         "computed"};
    return names[initializer];
}

void ir_print_scalar(Text *out, Element element, Scalar scalar) {
    if (element_is_float(element))
        text_append_real(out, scalar.real);
    else if (element == ELEMENT_BOOL)
        text_append(out, scalar.integer ? "true" : "false");
    else
        text_format(out, "%" PRId64, scalar.integer);
}

Scalar ir_read_scalar(IrLexer *lexer, Element element) {
    if (element_is_float(element)) return (Scalar){.real = ir_read_real(lexer)};
    if (element != ELEMENT_BOOL) {
        int64_t least = scalar_from_double(element, -INFINITY).integer,
                most = scalar_from_double(element, INFINITY).integer;
        return (Scalar){.integer = ir_read_integer(lexer, least, most)};
    }
    bool is_true = ir_accept(lexer, "true");
    if (!is_true && !ir_accept(lexer, "false")) ir_fail_expected(lexer, "'true' or 'false'");
    return (Scalar){.integer = is_true};
}

bool ir_accept_scalar_op(IrLexer *lexer, ScalarOp *op) {
    for (*op = 0; *op < SCALAR_OP_COUNT; ++*op)
        if (ir_accept(lexer, scalar_info(*op)->name)) return true;
    *op = 0;
    return false;
}

const char *loop_form_name(LoopForm form) {
    static const char *const names[LOOP_FORM_COUNT] = {"open", "chunked", "sequential", "parallel",
                                                       "associative"};
    return names[form];
}

bool starts_word(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

bool continues_word(char byte) {
    return starts_word(byte) || (byte >= '0' && byte <= '9') || byte == '.';
}
