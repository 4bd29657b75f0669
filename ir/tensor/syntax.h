/* What the printer, the parser and the verifier agree on about IR text. */
#ifndef SLUICE_IR_TENSOR_SYNTAX_H
#define SLUICE_IR_TENSOR_SYNTAX_H

#include "ir/tensor/lexer.h"
#include "ir/tensor/tensor.h"

/* How an attribute is held and written. */
typedef enum AttributeForm {
    FORM_SCALAR_OP, /* ScalarOp */
    FORM_INT,       /* int; left out when 0 */
    FORM_STRIDE,    /* int64_t; left out when 1 */
    FORM_FLAG,      /* bool; left out when false */
    FORM_LOOP_FORM, /* LoopForm; left out when open */
    FORM_PACKING,   /* Packing; left out when there is none */
    FORM_AXES,      /* Axes */
    FORM_SIZE,      /* const Size * */
    FORM_DATA,      /* const Scalar * */
    FORM_PARAMETER, /* const Parameter * */
    FORM_EXTERNAL,  /* const External * */
    FORM_TEXT       /* const char * */
} AttributeForm;

typedef struct AttributeInfo {
    AttributeSet bit;
    AttributeForm form;
    const char *name;
    size_t offset; /* in Attributes */
} AttributeInfo;

enum { ATTRIBUTE_COUNT = 20 };
extern const AttributeInfo attribute_table[ATTRIBUTE_COUNT];

static inline const void *attribute_field(const Op *op, const AttributeInfo *attribute) {
    return (const char *)&op->attributes + attribute->offset;
}

/* Returns the name of the operation's kind, or of its scalar function if it is elementwise. */
const char *op_name(const Op *op);
/* The attributes that are written after that name. */
unsigned op_written_attributes(const Op *op);
/* Returns the keyword that is written before the operation's second region. */
const char *word_between_regions(const Op *op);
const char *loop_form_name(LoopForm form);
/* The type of scalar `index` of the `data` attribute. */
Element op_data_element(const Op *op, int64_t index);

enum { INITIALIZER_COUNT = INITIAL_COMPUTED + 1 };
const char *initializer_name(Initializer initializer);

void ir_print_scalar(Text *out, Element element, Scalar scalar);
Scalar ir_read_scalar(IrLexer *lexer, Element element);
bool ir_accept_scalar_op(IrLexer *lexer, ScalarOp *op);

/* Names that are words are written bare, and the others in quotes. */
bool starts_word(char byte);
bool continues_word(char byte);

#endif
