/* Copies libclang's syntax tree into that of frontend/c/syntax.h. */
#ifndef SLUICE_FRONTEND_C_CLANG_READER_H
#define SLUICE_FRONTEND_C_CLANG_READER_H

#include "frontend/c/clang/library.h"
#include "frontend/c/syntax.h"
#include "support/map.h"

typedef VECTOR(CXCursor) Cursors;

/* A function or a variable that has been read, or is waiting to be. */
typedef struct Declared {
    CXCursor cursor;
    void *item;
    const struct Declared *namesake; /* an earlier one of the same name */
} Declared;

typedef struct Reader {
    Arena *arena;
    Clang clang;
    CXTranslationUnit unit;
    CFile *file;
    Map sources;              /* by CXFile */
    Map functions, variables; /* the latest Declared, by name */
    VECTOR(const Declared *) unread_bodies;
    CFunction *function; /* whose body is being read */
    int depth;
} Reader;

/* cursor.c */
const char *take_string(Reader *reader, CXString string);
const char *cursor_name(Reader *reader, CXCursor cursor);
Cursors cursor_children(Reader *reader, CXCursor cursor);
const Source *read_source(Reader *reader, CXFile file);
/* What a macro expands to is at the place where the macro is used. */
Span location_span(Reader *reader, CXSourceLocation location);
Span cursor_span(Reader *reader, CXCursor cursor);
CType read_type(Reader *reader, CXType type);

/* declaration.c */
const CVariable *read_variable(Reader *reader, CXCursor declaration);
/* Reads a function's signature. Its body waits for read_bodies, so that a long chain of calls takes
 * no stack. */
const CFunction *read_function(Reader *reader, CXCursor declaration);
void read_bodies(Reader *reader);

/* node.c */
const CNode *read_node(Reader *reader, CXCursor cursor);

#endif
