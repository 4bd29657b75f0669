/* What the parts of the C printer share. */
#ifndef SLUICE_CODEGEN_C_PRINTER_H
#define SLUICE_CODEGEN_C_PRINTER_H

#include "codegen/c.h"
#include "codegen/c/helpers.h"
#include "codegen/c/spelling.h"

/* One source file. */
typedef struct Unit {
    Arena *arena;
    const LoopModule *module;
    const Interface *interface;
    const Dialect *dialect;
    Map taken;               /* every name at file scope */
    Map helper_names;        /* the names of the helpers that are defined already */
    Text helpers;            /* the definitions that the code has needed so far */
    Text for_clang, for_gcc; /* the macros that each compiler defines in its own way */
    Text assembly;           /* the definitions of the helpers that hold inline assembly */
    Map tasks;               /* the functions that the pool calls */
    bool needs_math_header;
    bool serves_any_compiler; /* It holds only weights, which several parts of a source share. */
} Unit;

static inline bool unit_is_generic(const Unit *unit) {
    return !unit->dialect->helpers;
}

static inline bool unit_uses_intrinsics(const Unit *unit) {
    return unit->module->platform.uses_intrinsics;
}

/* A new name at file scope, which starts with the prefix. */
const char *unit_claim_name(Unit *unit, const char *stem);
/* The name of a helper from helpers.c, such as `min_f32x8`. The first use defines it. */
const char *unit_helper(Unit *unit, const char *name);
void print_title(Text *out, const Interface *interface, const char *target,
                 const char *header_name);
/* All that follows the title. The functions with inline assembly must end the file. */
void print_module(Text *out, Text *assembly, const LoopModule *module, EmbeddedWeights weights);
/* The checks, pragmas and includes that open the file, then the helpers that were used. */
void print_prelude(Text *out, const Unit *unit);
void print_assembly_helpers(Text *out, const Unit *unit);
void print_parameter_table(Text *out, Unit *unit);
void print_embedded_weights(Text *out, Unit *unit, EmbeddedWeights weights);
void print_function(Text *out, Unit *unit, const LoopFunction *function);
/* Spells a float or a double, finite or not. */
const char *spell_any_real(Unit *unit, double value, Machine machine);

/* How tightly an expression binds. The bitwise operators, the shifts, && and || share one level,
 * and their operands are always parenthesised, as -Wparentheses wants. */
typedef enum Precedence {
    PRECEDENCE_CONDITIONAL,
    PRECEDENCE_LOGICAL,
    PRECEDENCE_BITWISE,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_UNARY,
    PRECEDENCE_PRIMARY
} Precedence;

typedef struct Expression {
    const char *text;
    Precedence precedence;
    bool is_narrow;           /* C takes it for an int, although the IR's type may be wider */
    const char *pointer_type; /* its type in C, where that isn't the spelling of the IR's */
} Expression;

/* A line whose item can join that of the line before it, if the two have the same head and tail:
 * `int a;` and `int b;` become `int a, b;`. */
typedef struct Joinable {
    const char *head, *item, *tail, *separator;
} Joinable;

/* The statement that was printed last. */
typedef struct LastLine {
    size_t start; /* in the output */
    int depth;
    const char *text;
    Joinable joinable; /* has no item if nothing can join the line */
} LastLine;

typedef struct Local Local;

typedef struct FunctionPrinter {
    Unit *unit;
    Arena *arena;
    Text *out;
    const LoopFunction *function;
    Expression *values;  /* by id: a name, or an expression that waits for its one use */
    const bool *folds;   /* by id */
    const bool *is_read; /* by id: whether it is used other than as a place to write */
    Map taken, repeats;  /* local names, and how often each hint was used */
    const char **hints;  /* by id: the text that a value's name is made from */
    int depth;           /* how many blocks enclose the statements being printed */
    LastLine last;
    Local *newest; /* the newest of the names that are in scope */
} FunctionPrinter;

/* gpu/kernel.c: prints all that comes before the kernel's statements. */
void print_kernel_head(FunctionPrinter *printer);

/* lines.c. A depth counts the blocks around a line, inside its function. */
bool c_fits(int depth, const char *text);
void c_line(FunctionPrinter *printer, const char *format, ...) PRINTF_LIKE(2);
void c_joinable_line(FunctionPrinter *printer, Joinable line);
/* Removes the output from `start` on, so that it can be printed in another way. */
void c_take_back(FunctionPrinter *printer, size_t start);

/* locals.c: gives the value an identifier, by which later expressions refer to it. */
const char *c_name_value(FunctionPrinter *printer, const LoopOp *op);
/* Frees the names that were given since `outside` was the newest. */
void c_end_scope(FunctionPrinter *printer, const Local *outside);

/* By id: whether the operation can be written out where it is used, without changing its value. It
 * then has one use, or only reads a variable. */
const bool *plan_folding(Arena *arena, const LoopFunction *function);

const char *c_type(FunctionPrinter *printer, LoopType type);
/* The helper for a load or a store of a vector whose elements are narrower in memory. */
const char *c_resizing_helper(FunctionPrinter *printer, const char *verb, const LoopOp *access,
                              LoopType type);
/* The helper for an operation on a type, such as `gru_min_f32x8`. */
const char *c_helper(FunctionPrinter *printer, const char *operation, LoopType type);
/* Returns the expression that computes the operation from its operands' values. */
Expression c_compute(FunctionPrinter *printer, const LoopOp *op);
/* An operand, parenthesised unless it binds at least as tightly as `least`. */
const char *c_operand(FunctionPrinter *printer, const LoopOp *op, Precedence least);
/* An expression that can be assigned or passed as `type`. */
const char *c_coerce(FunctionPrinter *printer, const LoopOp *op, LoopType type);
/* The element that a load or store touches first, as an lvalue and as a pointer. */
const char *c_element(FunctionPrinter *printer, const LoopOp *access);
const char *c_address(FunctionPrinter *printer, const LoopOp *access);
const char *c_field(FunctionPrinter *printer, const LoopOp *op);

#endif
