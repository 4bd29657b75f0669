/* Has libclang parse a file, and keeps its functions and the names of its headers. */
#include "frontend/c/clang/reader.h"

static Names compiler_flags(Arena *arena, Names include_paths) {
    Names flags = {0};
    PUSH(arena, flags, "-xc");
    PUSH(arena, flags, "-w");
    if (libclang_resource_folder())
        PUSH(arena, flags, string_format(arena, "-resource-dir=%s", libclang_resource_folder()));
    EACH (i, include_paths) {
        PUSH(arena, flags, "-I");
        PUSH(arena, flags, include_paths.items[i]);
    }
    return flags;
}

static bool check_diagnostics(Reader *reader, Error *error) {
    const Clang *clang = &reader->clang;
    bool ok = true;
    for (unsigned i = 0; ok && i < clang->getNumDiagnostics(reader->unit); i++) {
        CXDiagnostic diagnostic = clang->getDiagnostic(reader->unit, i);
        if (clang->getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error)
            ok = fail(error, location_span(reader, clang->getDiagnosticLocation(diagnostic)), "%s",
                      take_string(reader, clang->getDiagnosticSpelling(diagnostic)));
        clang->disposeDiagnostic(diagnostic);
    }
    return ok;
}

static void note_inclusion(CXFile file, CXSourceLocation *stack, unsigned depth,
                           CXClientData data) {
    (void)stack, (void)depth;
    Reader *reader = data;
    const Source *source = read_source(reader, file);
    if (!source->is_library) PUSH(reader->arena, reader->file->sources, source);
}

/* A system header's bodies, such as the thousands of vector intrinsics, are read only if called. */
static void read_unit(Reader *reader) {
    const Clang *clang = &reader->clang;
    clang->getInclusions(reader->unit, note_inclusion, reader);
    Cursors declarations = cursor_children(reader, clang->getTranslationUnitCursor(reader->unit));
    EACH (i, declarations) {
        CXCursor cursor = declarations.items[i];
        if (cursor.kind == CXCursor_FunctionDecl &&
            (!clang->Location_isInSystemHeader(clang->getCursorLocation(cursor)) ||
             cursor_name(reader, cursor)[0] != '_'))
            read_function(reader, cursor);
    }
    read_bodies(reader);
}

const CFile *c_read_file(Arena *arena, const Source *source, Names include_paths, Error *error) {
    Reader reader = {.arena = arena, .file = NEW(arena, CFile)};
    const Clang *clang = &reader.clang;
    if (!libclang_load(&reader.clang, error)) return NULL;
    Names flags = compiler_flags(arena, include_paths);
    const char *path =
        *source->path == '-' ? string_format(arena, "./%s", source->path) : source->path;
    struct CXUnsavedFile contents = {path, source->text, source->length};
    CXIndex index = clang->createIndex(false, false);
    bool ok = clang->parseTranslationUnit2(index, path, flags.items, flags.count, &contents, 1,
                                           CXTranslationUnit_None, &reader.unit) == CXError_Success;
    if (!ok) fail_as(error, FAULT_INTERNAL, "libclang failed on %s", source->path);
    ok = ok && check_diagnostics(&reader, error);
    if (ok) read_unit(&reader);
    clang->disposeTranslationUnit(reader.unit);
    clang->disposeIndex(index);
    return ok ? reader.file : NULL;
}
