/* libclang, loaded on first use. Linking it would add its start-up to every command, and would stop
 * `sluice` from running without it. */
#ifndef SLUICE_FRONTEND_C_CLANG_LIBRARY_H
#define SLUICE_FRONTEND_C_CLANG_LIBRARY_H

#include "support/diagnostic.h"

#include <clang-c/Index.h>

/* The functions that the reader calls, less their prefix. */
// clang-format off
#define CLANG_FUNCTIONS(X) \
    X(Cursor_Evaluate) X(Cursor_getArgument) X(Cursor_getNumArguments) X(Cursor_getStorageClass) \
    X(Cursor_getVarDeclInitializer) X(Cursor_hasVarDeclGlobalStorage) X(Cursor_isNull) \
    X(Cursor_isVariadic) X(EvalResult_dispose) X(EvalResult_getAsDouble) \
    X(EvalResult_getAsLongLong) X(EvalResult_getKind) X(Location_isInSystemHeader) \
    X(Type_getSizeOf) X(createIndex) X(disposeDiagnostic) X(disposeIndex) X(disposeString) \
    X(disposeTokens) X(disposeTranslationUnit) X(equalCursors) X(getArrayElementType) \
    X(getArraySize) X(getCString) X(getCanonicalType) \
    X(getCanonicalCursor) X(getCursorBinaryOperatorKind) \
    X(getCursorDefinition) X(getCursorExtent) X(getCursorLocation) X(getCursorReferenced) \
    X(getCursorResultType) X(getCursorSpelling) X(getCursorType) X(getCursorUnaryOperatorKind) \
    X(getDiagnostic) X(getDiagnosticLocation) X(getDiagnosticSeverity) X(getDiagnosticSpelling) \
    X(getEnumDeclIntegerType) X(getExpansionLocation) X(getFileContents) X(getFileName) \
    X(getInclusions) X(getLocationForOffset) X(getNumDiagnostics) X(getRangeEnd) X(getRangeStart) \
    X(getTokenLocation) X(getTokenSpelling) X(getTranslationUnitCursor) X(getTypeDeclaration) \
    X(getTypeSpelling) X(isConstQualifiedType) X(isExpression) X(isVolatileQualifiedType) \
    X(parseTranslationUnit2) X(tokenize) X(visitChildren)
// clang-format on

typedef struct Clang {
#define X(name) __typeof__(clang_##name) *name;
    CLANG_FUNCTIONS(X)
#undef X
} Clang;

bool libclang_load(Clang *clang, Error *error);
/* The folder whose include/ has stddef.h and its like; NULL if libclang must find it itself. */
const char *libclang_resource_folder(void);

#endif
