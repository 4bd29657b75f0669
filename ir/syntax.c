/* The names and forms of attributes in IR text. */
#include "ir/syntax.h"

const AttributeInfo attribute_table[ATTRIBUTE_COUNT] = {
    {HAS_SCALAR, "by", FORM_SCALAR_OP, offsetof(Attributes, scalar)},
    {HAS_AXIS, "axis", FORM_INT, offsetof(Attributes, axis)},
    {HAS_COUNT, "count", FORM_INT, offsetof(Attributes, count)},
    {HAS_LEFT, "left", FORM_AXES, offsetof(Attributes, left)},
    {HAS_RIGHT, "right", FORM_AXES, offsetof(Attributes, right)},
    {HAS_AXES, "axes", FORM_AXES, offsetof(Attributes, axes)},
    {HAS_START, "start", FORM_SIZE, offsetof(Attributes, start)},
    {HAS_LENGTH, "length", FORM_SIZE, offsetof(Attributes, length)},
    {HAS_PIECE, "piece", FORM_SIZE, offsetof(Attributes, piece)},
    {HAS_STEP, "step", FORM_STRIDE, offsetof(Attributes, step)},
    {HAS_DILATION, "dilation", FORM_STRIDE, offsetof(Attributes, dilation)},
    {HAS_REVERSE, "reverse", FORM_FLAG, offsetof(Attributes, reverse)},
    {HAS_DATA, "data", FORM_DATA, offsetof(Attributes, data)},
    {HAS_PARAMETER, "name", FORM_PARAMETER, offsetof(Attributes, parameter)},
    {HAS_EXTERNAL, "call", FORM_EXTERNAL, offsetof(Attributes, external)},
};

const char *op_name(const Op *op) {
    if (op->kind == OP_ELEMENTWISE) return scalar_info(op->attributes.scalar)->name;
    return op_info(op->kind)->name;
}

unsigned op_written_attributes(const Op *op) {
    return op->kind == OP_ELEMENTWISE ? 0 : op_info(op->kind)->attributes;
}

const char *word_between_regions(const Op *op) {
    return op->kind == OP_IF ? "else" : "backward";
}

Element op_data_element(const Op *op, int64_t index) {
    return op->results.items[op->kind == OP_SCAN ? index : 0]->type.element;
}

const char *initializer_name(Initializer initializer) {
    static const char *const names[INITIALIZER_COUNT] = {"constant", "uniform", "normal"};
    return names[initializer];
}

bool starts_word(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

bool continues_word(char byte) {
    return starts_word(byte) || (byte >= '0' && byte <= '9') || byte == '.';
}
