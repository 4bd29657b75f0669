/* The loop builder's core: scopes, the sharing and placing of operations, and dead code. */
#include "ir/loop/build.h"

#include <assert.h>
#include <string.h>

enum { MOST_SHARED_OPERANDS = 3 };

static void open_scope(LoopBuilder *builder, LoopOp *owner, LoopOps *block) {
    LoopScope *scope = NEW(builder->arena, LoopScope);
    int depth = owner ? owner->depth + 1 : 0;
    *scope = (LoopScope){builder->scope, owner, block, depth, {0}};
    builder->scope = scope;
}

LoopBuilder loop_function_begin(LoopModule *module, const Target *target, const char *name,
                                Linkage linkage, LoopType result) {
    LoopFunction *function = NEW(module->arena, LoopFunction);
    *function = (LoopFunction){name, linkage, target, .result = result};
    LoopBuilder builder = {module, function, .arena = module->arena};
    open_scope(&builder, NULL, &function->body);
    return builder;
}

static LoopOp *create(LoopBuilder *builder, const LoopOp *pattern, int depth) {
    Arena *arena = builder->arena;
    LoopOp *op = arena_copy(arena, pattern, sizeof *pattern);
    op->id = builder->function->op_count++;
    op->depth = depth;
    op->operands.items =
        arena_copy(arena, pattern->operands.items, (size_t)op->operands.count * sizeof(LoopOp *));
    return op;
}

LoopOp *loop_argument(LoopBuilder *builder, LoopType type, const char *name) {
    LoopOp *argument = create(builder, &(LoopOp){LOOP_ARGUMENT, type, .name = name}, 0);
    PUSH(builder->arena, builder->function->arguments, argument);
    return argument;
}

static LoopScope *outermost_scope_for(const LoopBuilder *builder, const LoopOp *op) {
    int depth = 0;
    EACH (i, op->operands)
        if (op->operands.items[i]->depth > depth) depth = op->operands.items[i]->depth;
    LoopScope *scope = builder->scope;
    assert(depth <= scope->depth);
    while (scope->depth > depth && (scope->owner->kind == LOOP_FOR || op->kind < LOOP_ARGUMENT))
        scope = scope->outer;
    return scope;
}

typedef struct Identity {
    int64_t words[5 + MOST_SHARED_OPERANDS];
} Identity;

static Identity identify(const LoopOp *op) {
    const LoopType *type = &op->type;
    int64_t flags = op->wraps | type->is_vector << 1 | type->is_const << 2;
    Identity identity = {{op->kind | type->machine << 8 | type->pointee << 16 | flags << 24,
                          op->number, op->constant.integer, (intptr_t)type->spelling,
                          (intptr_t)op->text | (intptr_t)op->record | (intptr_t)op->function}};
    EACH (i, op->operands)
        identity.words[5 + i] = op->operands.items[i]->id + 1;
    return identity;
}

static LoopOp *place(LoopBuilder *builder, LoopScope *scope, const LoopOp *pattern) {
    LoopOp *op = create(builder, pattern, scope->depth);
    if (op->kind > LOOP_ARGUMENT) PUSH(builder->arena, *scope->block, op);
    return op;
}

LoopOp *loop_emit(LoopBuilder *builder, LoopOp pattern) {
    bool can_share = (loop_is_pure(&pattern) || pattern.is_invariant) &&
                     pattern.operands.count <= MOST_SHARED_OPERANDS;
    if (!can_share) return place(builder, builder->scope, &pattern);
    Identity identity = identify(&pattern);
    for (const LoopScope *scope = builder->scope; scope; scope = scope->outer) {
        LoopOp *equal = map_get(&scope->shared, &identity, sizeof identity);
        if (equal) return equal;
    }
    /* A load stays where it is: a loop around it may not run, and its address be invalid. */
    LoopScope *scope =
        loop_is_pure(&pattern) ? outermost_scope_for(builder, &pattern) : builder->scope;
    LoopOp *op = place(builder, scope, &pattern);
    map_set(builder->arena, &scope->shared, &identity, sizeof identity, op);
    return op;
}

LoopOp *loop_for(LoopBuilder *builder, const char *name, LoopOp *first, LoopOp *end, int64_t step) {
    int depth = builder->scope->depth;
    LoopOp pattern = {LOOP_FOR, .operands = LOOP_OPS(first, end), .number = step, .unroll = 1};
    LoopOp *loop = create(builder, &pattern, depth);
    loop->counter =
        create(builder, &(LoopOp){LOOP_ARGUMENT, loop_type(MACHINE_I64), .name = name}, depth + 1);
    open_scope(builder, loop, &loop->blocks[0]);
    return loop;
}

void loop_if(LoopBuilder *builder, LoopOp *condition) {
    LoopOp pattern = {LOOP_IF, .operands = LOOP_OPS(condition)};
    LoopOp *branch = create(builder, &pattern, builder->scope->depth);
    open_scope(builder, branch, &branch->blocks[0]);
}

void loop_else(LoopBuilder *builder) {
    LoopOp *branch = builder->scope->owner;
    builder->scope = builder->scope->outer;
    open_scope(builder, branch, &branch->blocks[1]);
}

void loop_close(LoopBuilder *builder) {
    LoopOp *owner = builder->scope->owner;
    builder->scope = builder->scope->outer;
    PUSH(builder->arena, *builder->scope->block, owner);
}

/* Walks backwards, so that each operation's uses are known when it is reached. */
static void drop_unused(LoopOps *block) {
    int first_kept = block->count;
    for (int i = block->count - 1; i >= 0; i--) {
        LoopOp *op = block->items[i];
        drop_unused(&op->blocks[1]);
        drop_unused(&op->blocks[0]);
        bool is_empty = (op->kind == LOOP_FOR || op->kind == LOOP_IF) && !op->blocks[0].count &&
                        !op->blocks[1].count;
        if (is_empty || (!op->uses && (loop_is_pure(op) || !loop_info(op->kind)->has_effects)))
            continue;
        EACH (j, op->operands)
            op->operands.items[j]->uses++;
        block->items[--first_kept] = op;
    }
    if (first_kept) *block = (LoopOps){block->items + first_kept, block->count - first_kept, 0};
}

LoopFunction *loop_function_end(LoopBuilder *builder) {
    assert(builder->scope->depth == 0);
    drop_unused(&builder->function->body);
    return builder->function;
}

const LoopFunction *loop_module_add(LoopModule *module, LoopFunction *function) {
    const LoopFunction *namesake = loop_module_find(module, function->name);
    assert(!namesake || namesake->linkage == LINKAGE_EXTERNAL ||
           function->linkage == LINKAGE_EXTERNAL);
    if (namesake) module->clash = function->name;
    PUSH(module->arena, module->functions, function);
    map_set_string(module->arena, &module->functions_by_name, function->name, function);
    return function;
}

void loop_module_insert(LoopModule *module, LoopFunction *function, const LoopFunction *caller) {
    loop_module_add(module, function);
    LoopFunction **place = &LAST(module->functions);
    do
        place[0] = place[-1];
    while (*place-- != caller);
    *place = function;
}

const LoopFunction *loop_module_find(const LoopModule *module, const char *name) {
    return map_get_string(&module->functions_by_name, name);
}
