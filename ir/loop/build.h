/* Builds loop IR. A pure operation is shared with an equal one in scope, and is placed outside
 * every loop that it doesn't depend on, though never outside an `if`. A scalar operand beside a
 * vector one is splatted. */
#ifndef SLUICE_IR_LOOP_BUILD_H
#define SLUICE_IR_LOOP_BUILD_H

#include "ir/loop/loop.h"

/* An open block. Its loop or `if` joins the outer block when it closes, so setting a builder's
 * scope to an outer one for a while adds code in front of the loops that are open. */
typedef struct LoopScope {
    struct LoopScope *outer;
    LoopOp *owner; /* the loop or `if`, or NULL for the function's own block */
    LoopOps *block;
    int depth;
    Map shared;
} LoopScope;

typedef struct LoopBuilder {
    LoopModule *module;
    LoopFunction *function;
    LoopScope *scope;
    Arena *arena;          /* holds the code; the module's, unless the code may be thrown away */
    bool inlines_formulas; /* elementary functions are written out, rather than called */
} LoopBuilder;

LoopBuilder loop_function_begin(LoopModule *module, const Target *target, const char *name,
                                Linkage linkage, LoopType result);
/* Adds an argument, at any time before the function ends. */
LoopOp *loop_argument(LoopBuilder *builder, LoopType type, const char *name);
/* Drops what is unused and counts uses. The function isn't in the module until it is added. */
LoopFunction *loop_function_end(LoopBuilder *builder);
const LoopFunction *loop_module_add(LoopModule *module, LoopFunction *function);
/* Adds the function in front of `caller`, which is in the module already. */
void loop_module_insert(LoopModule *module, LoopFunction *function, const LoopFunction *caller);
const LoopFunction *loop_module_find(const LoopModule *module, const char *name);

/* Emits any operation without blocks, from a filled-in pattern. */
LoopOp *loop_emit(LoopBuilder *builder, LoopOp pattern);

/* Names the value, unless it has a name or is in no block, and returns it. */
LoopOp *loop_named(LoopOp *op, const char *name);

LoopOp *loop_constant(LoopBuilder *builder, LoopType type, Scalar value);
LoopOp *loop_f32(LoopBuilder *builder, double value);
LoopOp *loop_i32(LoopBuilder *builder, int64_t value);
LoopOp *loop_i64(LoopBuilder *builder, int64_t value);
LoopOp *loop_string(LoopBuilder *builder, const char *text);
LoopOp *loop_lanes(LoopBuilder *builder);
bool loop_is_integer(const LoopOp *op, int64_t value);

/* Arithmetic, bit operations and comparisons. Integer arithmetic must not overflow, except through
 * loop_wrapping. */
LoopOp *loop_unary(LoopBuilder *builder, LoopKind kind, LoopOp *operand);
LoopOp *loop_binary(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right);
LoopOp *loop_wrapping(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right);
/* a * b + c: fused where the target can, and in two steps elsewhere. */
LoopOp *loop_multiply_add(LoopBuilder *builder, LoopOp *a, LoopOp *b, LoopOp *c);
/* An instruction of the target's, on as many operands as it takes. */
LoopOp *loop_dot(LoopBuilder *builder, Dot dot, LoopOps operands);
LoopOp *loop_select(LoopBuilder *builder, LoopOp *condition, LoopOp *if_true, LoopOp *if_false);
LoopOp *loop_convert(LoopBuilder *builder, LoopOp *operand, Machine machine);
LoopOp *loop_bitcast(LoopBuilder *builder, LoopOp *operand);
/* Puts a scalar in every lane. A vector is returned as it is. */
LoopOp *loop_splat(LoopBuilder *builder, LoopOp *operand);
LoopOp *loop_swap_lanes(LoopBuilder *builder, LoopOp *vector, int distance);
/* `sources` has a lane of either operand for each of the result's; the second's follow the first's.
 */
LoopOp *loop_shuffle(LoopBuilder *builder, LoopOp *first, LoopOp *second, const int *sources);
LoopOp *loop_offset(LoopBuilder *builder, LoopOp *pointer, LoopOp *bytes, LoopType type);
LoopOp *loop_advance(LoopBuilder *builder, LoopOp *pointer, LoopOp *elements);

/* `count` may be NULL. A load through a const pointer is invariant. */
LoopOp *loop_load(LoopBuilder *builder, LoopOp *pointer, LoopOp *index);
LoopOp *loop_load_vector(LoopBuilder *builder, LoopOp *pointer, LoopOp *index, LoopOp *count);
void loop_store(LoopBuilder *builder, LoopOp *pointer, LoopOp *index, LoopOp *value, LoopOp *count);
LoopOp *loop_local_array(LoopBuilder *builder, Machine element, int64_t count, const char *name);
LoopOp *loop_local_record(LoopBuilder *builder, const Record *record);
LoopOp *loop_get_field(LoopBuilder *builder, LoopOp *pointer, const Record *record, int field);
void loop_set_field(LoopBuilder *builder, LoopOp *pointer, const Record *record, int field,
                    LoopOp *value);
LoopOp *loop_variable(LoopBuilder *builder, LoopOp *first_value, const char *name);
LoopOp *loop_read(LoopBuilder *builder, LoopOp *variable);
void loop_assign(LoopBuilder *builder, LoopOp *variable, LoopOp *value);

/* Opens the loop's body, and returns the loop. */
LoopOp *loop_for(LoopBuilder *builder, const char *name, LoopOp *first, LoopOp *end, int64_t step);
void loop_if(LoopBuilder *builder, LoopOp *condition);
void loop_else(LoopBuilder *builder);
/* Closes the open loop or `if`. */
void loop_close(LoopBuilder *builder);
void loop_break_if(LoopBuilder *builder, LoopOp *condition);
LoopOp *loop_call(LoopBuilder *builder, const LoopFunction *function, LoopOps arguments);
/* Calls the function in that field of a table whose second field, `self`, is its first argument. */
LoopOp *loop_call_method(LoopBuilder *builder, LoopOp *table, const Record *record, int field,
                         LoopType result, LoopOps arguments);
/* `value` may be NULL. */
void loop_return(LoopBuilder *builder, LoopOp *value);

#endif
