/* Reads statements and expressions. Clang has already expanded macros and made conversions
 * explicit; here the several spellings of one thing become one node. */
#include "frontend/c/clang/reader.h"

#include <string.h>

enum { DEEPEST_NESTING = 1000 };

static void refuse(CNode *node, const char *refusal) {
    node->kind = C_REFUSED;
    node->refusal = refusal;
}

static void add_child(Reader *reader, CNode *node, const CNode *child) {
    PUSH(reader->arena, node->children, child);
}

static void read_children(Reader *reader, CNode *node, CNodeKind kind, Cursors cursors) {
    node->kind = kind;
    EACH (i, cursors)
        add_child(reader, node, read_node(reader, cursors.items[i]));
}

static const CNode *new_node(Reader *reader, CNode node) {
    return arena_copy(reader->arena, &node, sizeof node);
}

static const CNode *new_int(Reader *reader, Span span, int value) {
    return new_node(reader,
                    (CNode){C_NUMBER, span, {C_SIGNED, 32, NULL}, .number = {.integer = value}});
}

static const CNode *read_truth(Reader *reader, CXCursor cursor) {
    CNode cast = {C_CAST, cursor_span(reader, cursor), .type = {C_BOOL, 8, NULL}};
    add_child(reader, &cast, read_node(reader, cursor));
    return new_node(reader, cast);
}

static void make_conditional(Reader *reader, CNode *node, const CNode *condition,
                             const CNode *if_true, const CNode *if_false) {
    node->kind = C_CONDITIONAL;
    add_child(reader, node, condition);
    add_child(reader, node, if_true);
    add_child(reader, node, if_false);
}

/* Whether Clang knows the expression's value. */
static bool read_number(Reader *reader, CNode *node, CXCursor cursor) {
    const Clang *clang = &reader->clang;
    CXEvalResult result = clang->Cursor_Evaluate(cursor);
    if (!result) return false;
    CXEvalResultKind kind = clang->EvalResult_getKind(result);
    if (kind == CXEval_Int) node->number.integer = clang->EvalResult_getAsLongLong(result);
    if (kind == CXEval_Float) node->number.real = clang->EvalResult_getAsDouble(result);
    if (kind == CXEval_Int || kind == CXEval_Float) node->kind = C_NUMBER;
    clang->EvalResult_dispose(result);
    return node->kind == C_NUMBER;
}

static void read_reference(Reader *reader, CNode *node, CXCursor cursor) {
    CXCursor target = reader->clang.getCursorReferenced(cursor);
    if (target.kind == CXCursor_VarDecl || target.kind == CXCursor_ParmDecl) {
        node->kind = C_VARIABLE;
        node->variable = read_variable(reader, target);
    } else {
        read_number(reader, node, cursor);
    }
}

/* Strips parentheses and implicit conversions from an expression. */
static CXCursor strip(Reader *reader, CXCursor cursor) {
    while (cursor.kind == CXCursor_ParenExpr || cursor.kind == CXCursor_UnexposedExpr) {
        Cursors parts = cursor_children(reader, cursor);
        if (parts.count != 1) break;
        cursor = parts.items[0];
    }
    return cursor;
}

static void read_element(Reader *reader, CNode *node, Cursors parts) {
    const CNode *array = read_node(reader, strip(reader, parts.items[0]));
    node->variable = array->variable;
    if (array->kind == C_VARIABLE && array->variable->is_array)
        read_children(reader, node, C_ELEMENT, (Cursors){parts.items + 1, 1, 0});
    else
        refuse(node, "only a named array of numbers can be indexed, and not a pointer");
}

/* INFINITY, NAN and their like are calls without a number for an argument. */
static bool is_constant_builtin(const char *name) {
    static const char *const starts[] = {"__builtin_inf", "__builtin_nan", "__builtin_huge_val"};
    for (int i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(name, starts[i], strlen(starts[i]))) return true;
    return false;
}

static void read_call(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    CXCursor callee = strip(reader, parts.items[0]);
    CXCursor target = reader->clang.getCursorReferenced(callee);
    if (callee.kind != CXCursor_DeclRefExpr || target.kind != CXCursor_FunctionDecl) {
        refuse(node, "a call through a pointer can't be translated");
        return;
    }
    node->function = read_function(reader, target);
    if (!is_constant_builtin(node->function->name) || !read_number(reader, node, cursor))
        read_children(reader, node, C_CALL, (Cursors){parts.items + 1, parts.count - 1, 0});
}

static void read_unary(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    enum CXUnaryOperatorKind kind = reader->clang.getCursorUnaryOperatorKind(cursor);
    switch (kind) {
    case CXUnaryOperator_Plus:
    case CXUnaryOperator_Extension: read_children(reader, node, C_CAST, parts); break;
    case CXUnaryOperator_Minus:
    case CXUnaryOperator_Not:
        node->op = kind == CXUnaryOperator_Minus ? SCALAR_NEGATE : SCALAR_NOT;
        read_children(reader, node, C_UNARY, parts);
        break;
    case CXUnaryOperator_LNot:
        make_conditional(reader, node, read_node(reader, parts.items[0]),
                         new_int(reader, node->span, 0), new_int(reader, node->span, 1));
        break;
    case CXUnaryOperator_PostInc:
    case CXUnaryOperator_PostDec:
    case CXUnaryOperator_PreInc:
    case CXUnaryOperator_PreDec:
        node->is_postfix = kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec;
        node->op = kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PreInc
                       ? SCALAR_ADD
                       : SCALAR_SUBTRACT;
        read_children(reader, node, C_UPDATE, parts);
        add_child(reader, node, new_int(reader, node->span, 1));
        break;
    case CXUnaryOperator_AddrOf:
    case CXUnaryOperator_Deref: refuse(node, "pointers can't be translated"); break;
    default: break;
    }
}

static const struct {
    CNodeKind kind;
    ScalarOp op;
    bool is_swapped;
} binary_operators[] = {
#define WITH_UPDATE(name, op)                                                                      \
    [CXBinaryOperator_##name] = {C_BINARY, SCALAR_##op, false},                                    \
    [CXBinaryOperator_##name##Assign] = {C_UPDATE, SCALAR_##op, false}
    WITH_UPDATE(Mul, MULTIPLY),
    WITH_UPDATE(Div, DIVIDE),
    WITH_UPDATE(Rem, MODULO),
    WITH_UPDATE(Add, ADD),
    WITH_UPDATE(Sub, SUBTRACT),
    WITH_UPDATE(Shl, SHIFT_LEFT),
    WITH_UPDATE(Shr, SHIFT_RIGHT),
    WITH_UPDATE(And, AND),
    WITH_UPDATE(Xor, XOR),
    WITH_UPDATE(Or, OR),
#undef WITH_UPDATE
    [CXBinaryOperator_LT] = {C_BINARY, SCALAR_LESS, false},
    [CXBinaryOperator_GT] = {C_BINARY, SCALAR_LESS, true},
    [CXBinaryOperator_LE] = {C_BINARY, SCALAR_LESS_EQUAL, false},
    [CXBinaryOperator_GE] = {C_BINARY, SCALAR_LESS_EQUAL, true},
    [CXBinaryOperator_EQ] = {C_BINARY, SCALAR_EQUAL, false},
    [CXBinaryOperator_NE] = {C_BINARY, SCALAR_NOT_EQUAL, false},
    [CXBinaryOperator_Assign] = {.kind = C_ASSIGN},
    [CXBinaryOperator_Comma] = {.kind = C_COMMA},
};

static void read_binary(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    enum CXBinaryOperatorKind kind = reader->clang.getCursorBinaryOperatorKind(cursor);
    if (kind == CXBinaryOperator_LAnd || kind == CXBinaryOperator_LOr) {
        bool is_or = kind == CXBinaryOperator_LOr;
        const CNode *left = read_node(reader, parts.items[0]);
        const CNode *right = read_truth(reader, parts.items[1]);
        const CNode *settled = new_int(reader, node->span, is_or);
        make_conditional(reader, node, left, is_or ? settled : right, is_or ? right : settled);
    } else if ((int)kind < COUNT_OF(binary_operators)) {
        node->op = binary_operators[kind].op;
        node->is_swapped = binary_operators[kind].is_swapped;
        read_children(reader, node, binary_operators[kind].kind, parts);
    }
}

static void read_declarations(Reader *reader, CNode *node, Cursors parts) {
    node->kind = C_BLOCK;
    EACH (i, parts) {
        if (parts.items[i].kind != CXCursor_VarDecl) continue;
        const CVariable *variable = read_variable(reader, parts.items[i]);
        if (!variable->is_static)
            add_child(reader, node,
                      new_node(reader, (CNode){C_DECLARE, variable->span, .variable = variable}));
    }
}

static bool comes_before(Span left, Span right) {
    return left.line != right.line ? left.line < right.line : left.column < right.column;
}

/* Finds the two semicolons of a `for`. Returns false if a macro hides them. */
static bool find_semicolons(Reader *reader, CXCursor loop, Span semicolons[2]) {
    const Clang *clang = &reader->clang;
    CXToken *tokens = NULL;
    unsigned count = 0;
    clang->tokenize(reader->unit, clang->getCursorExtent(loop), &tokens, &count);
    Span start = cursor_span(reader, loop);
    int found = 0, depth = 0;
    for (unsigned i = 0; i < count && found < 2 && (depth || i < 2); i++) {
        const char *text = take_string(reader, clang->getTokenSpelling(reader->unit, tokens[i]));
        Span span = location_span(reader, clang->getTokenLocation(reader->unit, tokens[i]));
        if (!i &&
            (span.source != start.source || span.line != start.line || span.column != start.column))
            break;
        depth += string_equal(text, "(") - string_equal(text, ")");
        if (depth == 1 && string_equal(text, ";")) semicolons[found++] = span;
    }
    clang->disposeTokens(reader->unit, tokens, count);
    return found == 2;
}

static void make_loop(Reader *reader, CNode *node, const CNode *const parts[4]) {
    node->kind = C_LOOP;
    for (int i = 0; i < 4; i++)
        add_child(reader, node, parts[i]);
}

/* libclang lists only the clauses that are there, so their positions tell which they are. */
static void read_for(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    const CNode *clauses[4] = {0};
    Span semicolons[2] = {0};
    bool is_partial = parts.count != 1 && parts.count != 4;
    if (is_partial && !find_semicolons(reader, cursor, semicolons)) {
        refuse(node, "a `for` that a macro writes needs all three of its clauses");
        return;
    }
    for (int i = 0; i < parts.count - 1; i++) {
        const CNode *clause = read_node(reader, parts.items[i]);
        int place =
            comes_before(semicolons[0], clause->span) + comes_before(semicolons[1], clause->span);
        clauses[is_partial ? place : i] = clause;
    }
    clauses[3] = read_node(reader, LAST(parts));
    make_loop(reader, node, clauses);
}

static void read_while(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    const CNode *first = read_node(reader, parts.items[0]);
    const CNode *second = read_node(reader, parts.items[1]);
    node->is_postfix = cursor.kind == CXCursor_DoStmt;
    make_loop(reader, node,
              (const CNode *[]){NULL, node->is_postfix ? second : first, NULL,
                                node->is_postfix ? first : second});
}

static void read_statement(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    switch (cursor.kind) {
    case CXCursor_NullStmt:
    case CXCursor_CompoundStmt: read_children(reader, node, C_BLOCK, parts); break;
    case CXCursor_UnexposedStmt: /* one with attributes, as in `fallthrough` or `#pragma unroll` */
        if (parts.count == 1) read_children(reader, node, C_BLOCK, parts);
        break;
    case CXCursor_DeclStmt: read_declarations(reader, node, parts); break;
    case CXCursor_IfStmt: read_children(reader, node, C_IF, parts); break;
    case CXCursor_ForStmt: read_for(reader, node, cursor, parts); break;
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt: read_while(reader, node, cursor, parts); break;
    case CXCursor_SwitchStmt: read_children(reader, node, C_SWITCH, parts); break;
    case CXCursor_CaseStmt:
        if (parts.count == 2) read_children(reader, node, C_CASE, parts);
        break;
    case CXCursor_DefaultStmt:
        add_child(reader, node, NULL);
        read_children(reader, node, C_CASE, parts);
        break;
    case CXCursor_BreakStmt: node->kind = C_BREAK; break;
    case CXCursor_ContinueStmt: node->kind = C_CONTINUE; break;
    case CXCursor_ReturnStmt: read_children(reader, node, C_RETURN, parts); break;
    case CXCursor_GotoStmt:
    case CXCursor_LabelStmt: refuse(node, "`goto` and labels can't be translated"); break;
    default: break;
    }
}

static void read_expression(Reader *reader, CNode *node, CXCursor cursor, Cursors parts) {
    node->type = read_type(reader, reader->clang.getCursorType(cursor));
    switch (cursor.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_UnaryExpr: read_number(reader, node, cursor); break; /* the last is sizeof */
    case CXCursor_DeclRefExpr: read_reference(reader, node, cursor); break;
    case CXCursor_ArraySubscriptExpr: read_element(reader, node, parts); break;
    case CXCursor_ParenExpr: *node = *read_node(reader, parts.items[0]); break;
    case CXCursor_UnexposedExpr: /* with one operand, an implicit conversion */
        if (parts.count == 1) read_children(reader, node, C_CAST, parts);
        break;
    case CXCursor_CStyleCastExpr:
        read_children(reader, node, C_CAST, (Cursors){&LAST(parts), 1, 0});
        break;
    case CXCursor_UnaryOperator: read_unary(reader, node, cursor, parts); break;
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator: read_binary(reader, node, cursor, parts); break;
    case CXCursor_ConditionalOperator: read_children(reader, node, C_CONDITIONAL, parts); break;
    case CXCursor_CallExpr: read_call(reader, node, cursor, parts); break;
    case CXCursor_MemberRefExpr: refuse(node, "structures and unions can't be translated"); break;
    default: break;
    }
}

const CNode *read_node(Reader *reader, CXCursor cursor) {
    CNode node = {C_REFUSED, cursor_span(reader, cursor),
                  .refusal = "this kind of C can't be translated"};
    if (++reader->depth > DEEPEST_NESTING)
        refuse(&node, "this is nested too deeply");
    else if (reader->clang.isExpression(cursor.kind))
        read_expression(reader, &node, cursor, cursor_children(reader, cursor));
    else
        read_statement(reader, &node, cursor, cursor_children(reader, cursor));
    reader->depth--;
    return new_node(reader, node);
}
