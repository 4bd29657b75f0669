/* The syntax tree of a .slc file. */
#ifndef SLUICE_FRONTEND_SLC_SYNTAX_H
#define SLUICE_FRONTEND_SLC_SYNTAX_H

#include "frontend/slc/lexer.h"

typedef struct Expression Expression;
typedef struct Statement Statement;
typedef VECTOR(const Expression *) Expressions;
typedef VECTOR(const Statement *) Statements;

/* The fields that each kind uses are in `backquotes`. Patterns (names, and lists of patterns) and
 * types (a name, perhaps indexed) are expressions too. */
typedef enum ExpressionKind {
    EXPRESSION_NONE,
    EXPRESSION_BOOL,          /* `integer` */
    EXPRESSION_INTEGER,       /* `integer` */
    EXPRESSION_REAL,          /* `real` */
    EXPRESSION_IMAGINARY,     /* `real`, times the imaginary unit */
    EXPRESSION_TEXT,          /* `text`: a literal piece of a string */
    EXPRESSION_STRING,        /* its `items`, joined */
    EXPRESSION_NAME,          /* `text` */
    EXPRESSION_LIST,          /* [`items`] or (`items`) */
    EXPRESSION_COMPREHENSION, /* [`left` `items`], each item a FOR_CLAUSE or a condition */
    EXPRESSION_UNARY,         /* `op` `left` */
    EXPRESSION_BINARY,        /* `left` `op` `right` */
    EXPRESSION_CONDITIONAL,   /* `left` if `third` else `right` */
    EXPRESSION_SPELLING,      /* `left` as `right` */
    EXPRESSION_CALL,          /* `left`(`items`) */
    EXPRESSION_INDEX,         /* `left`[`items`] */
    EXPRESSION_FIELD,         /* `left`.`text` */
    EXPRESSION_FUNCTION,      /* `definition` */
    EXPRESSION_RECUR,         /* `recur` */

    /* The remaining kinds occur only as items of other expressions. */
    EXPRESSION_SPREAD,     /* ...`left`, or a bare ellipsis */
    EXPRESSION_KEYWORD,    /* `text` = `left` */
    EXPRESSION_SLICE,      /* `left`:`right`:`third`, each optional */
    EXPRESSION_FOR_CLAUSE, /* for `left` in `right` */
    EXPRESSION_SEQUENCE,   /* `left` in `right` along `third`, which is optional */
    EXPRESSION_CARRY       /* `left` = `right` */
} ExpressionKind;

struct Expression {
    ExpressionKind kind;
    Span span;
    TokenKind op;
    const char *text;
    int64_t integer;
    double real;
    const Expression *left, *right, *third;
    Expressions items;
    const struct Definition *definition;
    const struct Recur *recur;
};

/* A declared argument, or a named result. */
typedef struct Formal {
    const char *name;
    const char *outer_name; /* after `as`: what an entry's caller knows it by */
    Span span;
    const Expression *type, *fallback; /* both optional */
    bool is_optional, is_variadic;
} Formal;
typedef VECTOR(Formal) Formals;

typedef enum DefinitionKind {
    DEFINITION_FUNCTION,
    DEFINITION_MODULE,
    DEFINITION_ENTRY
} DefinitionKind;

typedef struct Definition {
    DefinitionKind kind;
    const char *name;
    Span span;
    Formals arguments;
    Formals results;               /* of an entry */
    const Expression *result_type; /* of a function; optional, and perhaps a list of types */
    Statements body;
} Definition;

typedef struct Recur {
    Expressions sequences, carries;
    const Expression *length, *reverse; /* both optional */
    const Expression *condition;        /* of a `while`, which has no sequences */
    bool with_final;
    Statements body;
} Recur;

typedef struct ImportedName {
    const char *name, *local_name;
    Span span;
} ImportedName;

typedef struct Import {
    const char *path;       /* as in "std/nn.slc" */
    const char *stem;       /* the file's name, without its folder and its suffix */
    const char *local_name; /* of the whole file, when no names are listed */
    VECTOR(ImportedName) names;
    Expressions settings; /* after `with`; each is a KEYWORD */
} Import;

typedef enum StatementKind {
    STATEMENT_USE,        /* `import` */
    STATEMENT_CONST,      /* const `name` = `value` */
    STATEMENT_DIM,        /* dim `name`, between the optional `least` and `most` */
    STATEMENT_DEFINITION, /* `definition` */
    STATEMENT_ASSIGN,     /* `pattern` = `value` */
    STATEMENT_IF,         /* if `value` { `body` } else { `otherwise` } */
    STATEMENT_FOR,        /* for `pattern` in `value` { `body` } */
    STATEMENT_REQUIRE,    /* require `value`, `message` */
    STATEMENT_RETURN,     /* return `value` */
    STATEMENT_NEXT,       /* next `value` */
    STATEMENT_YIELD,      /* yield `value` */
    STATEMENT_CALL        /* `value`, for its requirements */
} StatementKind;

struct Statement {
    StatementKind kind;
    Span span;
    const char *name;
    const Expression *pattern, *value, *message, *least, *most;
    Statements body, otherwise;
    const Definition *definition;
    const Import *import;
};

Statements slc_parse(Arena *arena, Bailout *bailout, const Source *source);

#endif
