/* What the files that write tensor IR as a model in the language share. */
#ifndef SLUICE_FRONTEND_SLC_WRITE_AUTHOR_H
#define SLUICE_FRONTEND_SLC_WRITE_AUTHOR_H

#include "frontend/slc/write/spelling.h"
#include "ir/tensor/uses.h"

/* From the loosest to the tightest. */
typedef enum Precedence {
    PRECEDENCE_COMPARISON,
    PRECEDENCE_OR,
    PRECEDENCE_XOR,
    PRECEDENCE_AND,
    PRECEDENCE_SHIFT,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_PREFIX,
    PRECEDENCE_POWER,
    PRECEDENCE_ATOM
} Precedence;

typedef struct Phrase {
    const char *text;
    Precedence precedence;
} Phrase;

/* A variable that holds a value. A loop's output has time where its first sequence has it, so the
 * value may be the variable with that axis moved to the front. */
typedef struct Variable {
    const char *name;
    int time_axis;
} Variable;

typedef struct Author {
    Arena *arena;
    Sizes *sizes;
    Text text;
    int depth;
    Uses uses;
    Map variables;  /* by value; any other value is spelled out where it is read */
    Map parameters; /* the variable of each */
    Map taken;      /* the names */
    bool has_failed;
} Author;

/* expressions.c */
Phrase value_phrase(Author *author, const Value *value);
/* The expression that computes an operation without regions. */
Phrase op_phrase(Author *author, const Op *op);
const char *value_text(Author *author, const Value *value);
const char *extents_list_text(Arena *arena, const Shape *shape);

/* statements.c */
void add_line(Author *author, const Op *origin, const char *format, ...) PRINTF_LIKE(3);
/* Gives the value a new variable, which is named after `hint`. */
const char *declare_variable(Author *author, const Value *value, const char *hint);
void write_statements(Author *author, const Block *block);
const char *values_text(Author *author, Values values);

#endif
