/* The translator runs a C function once, for all the elements of its arguments together. This is
 * if-conversion: where the elements may branch differently, it follows each path in turn, and where
 * the paths join, each variable becomes a select between its values on them.
 *
 * No function here returns after an error: see bailout.h. */
#ifndef SLUICE_FRONTEND_C_TRANSLATOR_H
#define SLUICE_FRONTEND_C_TRANSLATOR_H

#include "frontend/c/arithmetic.h"
#include "frontend/c/import.h"

/* For the limit on work: copying this many variables costs as much as visiting a node. */
enum { SLOTS_IN_A_STEP = 32 };

/* One control-flow path through a function, up to the current statement. */
typedef struct Path {
    /* The predicate of the elements that take this path, or NULL if none does. It may also hold for
     * elements that have returned, since an earlier `return` overrides a later one. */
    Value *is_taken;
    Value **slots; /* the variables; NULL until assigned */
} Path;
typedef VECTOR(Path) Paths;

typedef struct Exit {
    Value *is_taken, *result;
} Exit;

/* A call in progress. */
typedef struct Frame {
    const CFunction *function;
    const Span *site;
    const struct Frame *caller;
    Path path;
    Paths breaks, continues; /* paths that wait for the end of a loop, a switch or an iteration */
    VECTOR(Exit) exits;
} Frame;

typedef struct Translator {
    CImports *imports;
    Builder *builder; /* its span is where errors point */
    Arena *arena;
    Shape shape; /* of every value */
    Frame *frame;
    int depth;
    int64_t steps;
} Translator;

/* call.c */
_Noreturn void c_reject(Translator *t, const char *format, ...) PRINTF_LIKE(2);
void c_point_at(Translator *t, Span span);
void c_spend_steps(Translator *t, int64_t count);
/* Each node is visited between these two. */
void c_enter(Translator *t, const CNode *node);
void c_leave(Translator *t);
Value *c_constant(Translator *t, CType type, Scalar value);
CValue c_invoke(Translator *t, const CFunction *function, const CValue *arguments, int count);

/* path.c */
/* A copy of the path, restricted to the elements for which the condition holds. */
Path c_fork(Translator *t, Path path, Value *condition);
/* Merges two paths. `condition` must hold on the first, and not on the second. */
Path c_merge(Translator *t, Value *condition, Path first, Path second);

/* expression.c */
CValue c_evaluate(Translator *t, const CNode *node);
Value *c_evaluate_as(Translator *t, const CNode *node, CType type);
void c_declare(Translator *t, const CVariable *variable);

/* statement.c */
void c_execute(Translator *t, const CNode *node);

#endif
