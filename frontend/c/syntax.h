/* A C file's functions, as trees that outlive libclang. Reading never refuses valid C: what has no
 * translation becomes a node that says why, which is an error only if a call reaches it. */
#ifndef SLUICE_FRONTEND_C_SYNTAX_H
#define SLUICE_FRONTEND_C_SYNTAX_H

#include "ir/tensor/tensor.h"

typedef enum CTypeKind { C_OTHER, C_VOID, C_BOOL, C_SIGNED, C_UNSIGNED, C_REAL } CTypeKind;

typedef struct CType {
    CTypeKind kind;
    int bits;
    const char *spelling; /* for errors; NULL in a type that the source doesn't name */
} CType;

typedef struct CNode CNode;
typedef VECTOR(const CNode *) CNodes;

typedef struct CVariable {
    const char *name;
    Span span;
    CType type; /* of each element, in an array */
    bool is_array;
    int length;           /* 1 for a scalar */
    bool is_static;       /* it outlives a call */
    int slot;             /* if it isn't static, its first slot in its function's frame */
    bool has_initializer; /* if so, the elements past `initial` are zero */
    CNodes initial;
    const char *refusal; /* why it can't be used, or NULL */
} CVariable;

typedef struct CFunction {
    const char *name, *symbol;
    Span span;
    CType result;
    VECTOR(const CVariable *) parameters;
    const CNode *body; /* NULL for a bare prototype */
    int slot_count;
    const char *refusal; /* why it can't be called, or NULL */
} CFunction;

/* The children are in brackets; one with a question mark may be NULL. */
typedef enum CNodeKind {
    C_REFUSED, /* `refusal` */

    C_NUMBER,   /* `number` */
    C_VARIABLE, /* `variable` */
    C_ELEMENT,  /* `variable` (index) */
    C_CAST,     /* (operand) */
    C_UNARY,    /* `op` (operand) */
    C_BINARY,   /* `op` (left, right), with the sides exchanged if `is_swapped` */
    C_ASSIGN,   /* (place, value) */
    C_UPDATE,   /* `op` (place, value): `+=`, `++` and so on; gives the old value if `is_postfix` */
    C_CONDITIONAL, /* (condition, if true, if false); also `&&`, `||` and `!` */
    C_COMMA,       /* (first, second) */
    C_CALL,        /* `function` (arguments...) */

    C_BLOCK,   /* (statements...) */
    C_DECLARE, /* `variable` */
    C_IF,      /* (condition, then, else?) */
    C_LOOP,    /* (start?, condition?, step?, body); tests after the body if `is_postfix` */
    C_SWITCH,  /* (selector, block) */
    C_CASE,    /* (value?, statement); without a value it is `default` */
    C_BREAK,
    C_CONTINUE,
    C_RETURN /* (value?) */
} CNodeKind;

struct CNode {
    CNodeKind kind;
    Span span;
    CType type;
    CNodes children;
    ScalarOp op; /* with C's meaning: see arithmetic.h */
    bool is_swapped, is_postfix;
    Scalar number;
    const CVariable *variable;
    const CFunction *function;
    const char *refusal;
};

static inline const CNode *c_child(const CNode *node, int index) {
    return index < node->children.count ? node->children.items[index] : NULL;
}

typedef VECTOR(const Source *) CSources;

typedef struct CFile {
    VECTOR(const CFunction *) functions; /* the file's functions, and those of its headers */
    CSources sources; /* the file's own text, and that of its non-system headers */
} CFile;

/* Reads a C file, or returns NULL after an error. This loads libclang, and a build without libclang
 * reports an error here. */
const CFile *c_read_file(Arena *arena, const Source *source, Names include_paths, Error *error);

#endif
