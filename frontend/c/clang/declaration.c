/* Reads each function and variable once, from its definition if it has one. */
#include "frontend/c/clang/reader.h"

#include <string.h>

enum { LONGEST_ARRAY = 4096 };

static CXCursor definition_of(Reader *reader, CXCursor declaration) {
    CXCursor definition = reader->clang.getCursorDefinition(declaration);
    return reader->clang.Cursor_isNull(definition) ? declaration : definition;
}

/* Finds a declaration that has been read already. Its name isn't enough to go by: blocks hide
 * variables, and <tgmath.h> overloads functions. */
static void *recall(Reader *reader, const Map *map, const char *name, CXCursor cursor) {
    const Clang *clang = &reader->clang;
    CXCursor first = clang->getCanonicalCursor(cursor);
    for (const Declared *known = map_get_string(map, name); known; known = known->namesake)
        if (clang->equalCursors(clang->getCanonicalCursor(known->cursor), first))
            return known->item;
    return NULL;
}

static const Declared *remember(Reader *reader, Map *map, const char *name, CXCursor cursor,
                                void *item) {
    Declared *declared = NEW(reader->arena, Declared);
    *declared = (Declared){cursor, item, map_get_string(map, name)};
    map_set_string(reader->arena, map, name, declared);
    return declared;
}

static Span name_span(Reader *reader, CXCursor cursor, const char *name) {
    Span span = location_span(reader, reader->clang.getCursorLocation(cursor));
    if (*name) span.length = (int)strlen(name);
    return span;
}

static void read_initializer(Reader *reader, CVariable *variable, CXCursor cursor) {
    CXCursor initializer = reader->clang.Cursor_getVarDeclInitializer(cursor);
    variable->has_initializer = !reader->clang.Cursor_isNull(initializer);
    if (!variable->has_initializer) return;
    Cursors items = initializer.kind == CXCursor_InitListExpr ? cursor_children(reader, initializer)
                                                              : (Cursors){&initializer, 1, 0};
    for (int i = 0; i < items.count && i < variable->length; i++) {
        const CNode *item = read_node(reader, items.items[i]);
        /* A designator moves the items after it, so none of them can be trusted. */
        if (item->kind == C_REFUSED && variable->is_array)
            variable->refusal = "needs a plain list of numbers as its initialiser";
        PUSH(reader->arena, variable->initial, item);
    }
}

static const char *variable_refusal(Reader *reader, const CVariable *variable, CXType type) {
    const Clang *clang = &reader->clang;
    if (variable->type.kind == C_OTHER)
        return string_format(reader->arena, "is a `%s`, and only numbers can be translated",
                             take_string(reader, clang->getTypeSpelling(type)));
    if (variable->length > LONGEST_ARRAY)
        return string_format(reader->arena, "has more than %d elements", LONGEST_ARRAY);
    if (clang->isVolatileQualifiedType(type)) return "is volatile";
    if (variable->is_static && !clang->isConstQualifiedType(type))
        return "outlives the call and isn't const, but a translated function can't have state";
    return NULL;
}

const CVariable *read_variable(Reader *reader, CXCursor declaration) {
    const Clang *clang = &reader->clang;
    CXCursor cursor = definition_of(reader, declaration);
    const char *name = cursor_name(reader, cursor);
    const CVariable *known = recall(reader, &reader->variables, name, cursor);
    if (known) return known;

    CVariable *variable = NEW(reader->arena, CVariable);
    remember(reader, &reader->variables, name, cursor, variable);
    CXType type = clang->getCanonicalType(clang->getCursorType(cursor));
    bool is_array = type.kind == CXType_ConstantArray && cursor.kind != CXCursor_ParmDecl;
    long long length = is_array ? clang->getArraySize(type) : 1;
    *variable = (CVariable){name,
                            name_span(reader, cursor, name),
                            read_type(reader, is_array ? clang->getArrayElementType(type)
                                                       : clang->getCursorType(cursor)),
                            is_array,
                            length > LONGEST_ARRAY ? LONGEST_ARRAY + 1 : (int)length,
                            .is_static = clang->Cursor_hasVarDeclGlobalStorage(cursor) == 1};
    variable->refusal = variable_refusal(reader, variable, type);
    if (variable->refusal) return variable;
    if (!variable->is_static) {
        variable->slot = reader->function->slot_count;
        reader->function->slot_count += variable->length;
    }
    if (cursor.kind == CXCursor_VarDecl) read_initializer(reader, variable, cursor);
    if (variable->is_static && !variable->has_initializer)
        variable->refusal = "has no value that this file shows";
    return variable;
}

static const char *function_refusal(Reader *reader, CXCursor cursor, bool has_body) {
    const Clang *clang = &reader->clang;
    if (has_body && clang->Cursor_getNumArguments(cursor) == 0) return NULL;
    if (clang->getCanonicalType(clang->getCursorType(cursor)).kind != CXType_FunctionProto)
        return "doesn't declare the types of its arguments";
    if (clang->Cursor_isVariadic(cursor)) return "takes a varying number of arguments";
    if (!has_body && clang->Cursor_getStorageClass(cursor) == CX_SC_Static)
        return "is static, but has no body";
    return NULL;
}

const CFunction *read_function(Reader *reader, CXCursor declaration) {
    const Clang *clang = &reader->clang;
    const char *name = cursor_name(reader, declaration);
    const CFunction *known = recall(reader, &reader->functions, name, declaration);
    if (known) return known;

    CXCursor cursor = definition_of(reader, declaration);
    CFunction *function = NEW(reader->arena, CFunction), *outer = reader->function;
    *function = (CFunction){name, name, name_span(reader, cursor, name),
                            .result = read_type(reader, clang->getCursorResultType(cursor))};
    reader->function = function;
    for (int i = 0; i < clang->Cursor_getNumArguments(cursor); i++)
        PUSH(reader->arena, function->parameters,
             read_variable(reader, clang->Cursor_getArgument(cursor, (unsigned)i)));
    reader->function = outer;

    const Declared *declared = remember(reader, &reader->functions, name, cursor, function);
    Cursors parts = cursor_children(reader, cursor);
    EACH (i, parts)
        if (parts.items[i].kind == CXCursor_AsmLabelAttr)
            function->symbol = cursor_name(reader, parts.items[i]);
    bool has_body = parts.count && LAST(parts).kind == CXCursor_CompoundStmt;
    if (has_body) PUSH(reader->arena, reader->unread_bodies, declared);
    function->refusal = function_refusal(reader, cursor, has_body);
    PUSH(reader->arena, reader->file->functions, function);
    return function;
}

void read_bodies(Reader *reader) {
    EACH (i, reader->unread_bodies) {
        const Declared *declared = reader->unread_bodies.items[i];
        Cursors parts = cursor_children(reader, declared->cursor);
        CFunction *function = reader->function = declared->item;
        function->body = read_node(reader, LAST(parts));
    }
}
