/* Converts libclang's strings, source locations and types to Sluice's. */
#include "frontend/c/clang/reader.h"

#include <string.h>

const char *take_string(Reader *reader, CXString string) {
    const char *text = reader->clang.getCString(string);
    const char *copy = text ? string_copy(reader->arena, text, strlen(text)) : "";
    reader->clang.disposeString(string);
    return copy;
}

const char *cursor_name(Reader *reader, CXCursor cursor) {
    return take_string(reader, reader->clang.getCursorSpelling(cursor));
}

typedef struct Collector {
    Arena *arena;
    Cursors cursors;
} Collector;

static enum CXChildVisitResult collect(CXCursor cursor, CXCursor parent, CXClientData data) {
    (void)parent;
    Collector *collector = data;
    PUSH(collector->arena, collector->cursors, cursor);
    return CXChildVisit_Continue;
}

Cursors cursor_children(Reader *reader, CXCursor cursor) {
    Collector collector = {.arena = reader->arena};
    reader->clang.visitChildren(cursor, collect, &collector);
    return collector.cursors;
}

const Source *read_source(Reader *reader, CXFile file) {
    const Clang *clang = &reader->clang;
    Source *source = map_get_pointer(&reader->sources, file);
    if (source) return source;
    source = NEW(reader->arena, Source);
    source->path = take_string(reader, clang->getFileName(file));
    const char *text = clang->getFileContents(reader->unit, file, &source->length);
    source->text = text ? string_copy(reader->arena, text, source->length) : "";
    source->is_library =
        clang->Location_isInSystemHeader(clang->getLocationForOffset(reader->unit, file, 0));
    map_set_pointer(reader->arena, &reader->sources, file, source);
    return source;
}

Span location_span(Reader *reader, CXSourceLocation location) {
    CXFile file = NULL;
    unsigned line = 0, column = 0;
    reader->clang.getExpansionLocation(location, &file, &line, &column, NULL);
    return file ? (Span){read_source(reader, file), (int)line, (int)column, .length = 1}
                : (Span){0};
}

Span cursor_span(Reader *reader, CXCursor cursor) {
    CXSourceRange range = reader->clang.getCursorExtent(cursor);
    Span span = location_span(reader, reader->clang.getRangeStart(range));
    Span end = location_span(reader, reader->clang.getRangeEnd(range));
    if (end.source == span.source && end.line == span.line && end.column > span.column)
        span.length = end.column - span.column;
    return span;
}

static CTypeKind kind_of(enum CXTypeKind kind) {
    switch (kind) {
    case CXType_Void: return C_VOID;
    case CXType_Bool: return C_BOOL;
    case CXType_Char_S:
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
    case CXType_LongLong: return C_SIGNED;
    case CXType_Char_U:
    case CXType_UChar:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
    case CXType_ULongLong: return C_UNSIGNED;
    case CXType_Float:
    case CXType_Double: return C_REAL;
    default: return C_OTHER;
    }
}

CType read_type(Reader *reader, CXType type) {
    const Clang *clang = &reader->clang;
    CXType plain = clang->getCanonicalType(type);
    if (plain.kind == CXType_Enum)
        plain = clang->getCanonicalType(
            clang->getEnumDeclIntegerType(clang->getTypeDeclaration(plain)));
    CTypeKind kind = kind_of(plain.kind);
    int bits = kind == C_OTHER || kind == C_VOID ? 0 : 8 * (int)clang->Type_getSizeOf(plain);
    return (CType){kind, bits, take_string(reader, clang->getTypeSpelling(type))};
}
