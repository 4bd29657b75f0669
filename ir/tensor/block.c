/* The builder's core: open blocks, and the sharing of equal operations. */
#include "ir/tensor/build.h"

#include <string.h>

typedef struct BuildScope {
    struct BuildScope *outer;
    Block *block;
    Map ops; /* by a hash of what they compute */
    bool is_closed;
} BuildScope;

void block_begin(Builder *builder) {
    BuildScope *scope = NEW(builder->module->arena, BuildScope);
    scope->outer = builder->scope;
    scope->block = NEW(builder->module->arena, Block);
    builder->scope = scope;
}

void block_begin_closed(Builder *builder) {
    block_begin(builder);
    builder->scope->is_closed = true;
}

static Value *add_value(Module *module, Values *list, Type type, Op *op) {
    Value *value = NEW(module->arena, Value);
    *value = (Value){type, module->value_count++, op, list->count, NULL};
    PUSH(module->arena, *list, value);
    return value;
}

Value *block_argument(Builder *builder, Type type, const char *name) {
    Value *value = add_value(builder->module, &builder->scope->block->arguments, type, NULL);
    value->name = name;
    return value;
}

static void mark_needed(Arena *scratch, Map *needed, Values values) {
    EACH (i, values)
        if (values.items[i]->op) map_set_pointer(scratch, needed, values.items[i]->op, needed);
}

static void drop_dead_ops(Block *block) {
    Arena scratch = {0};
    Map needed = {0};
    mark_needed(&scratch, &needed, block->results);
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        if (!map_get_pointer(&needed, op) && !op_prints(op)) continue;
        map_set_pointer(&scratch, &needed, op, &needed);
        mark_needed(&scratch, &needed, op_inputs(&scratch, op));
    }
    int kept = 0;
    EACH (i, block->ops)
        if (map_get_pointer(&needed, block->ops.items[i]))
            block->ops.items[kept++] = block->ops.items[i];
    block->ops.count = kept;
    arena_release(&scratch);
}

Block *block_end(Builder *builder, Values results) {
    Block *block = builder->scope->block;
    values_append(builder->module->arena, &block->results, results);
    drop_dead_ops(block);
    builder->scope = builder->scope->outer;
    return block;
}

static size_t data_bytes(Module *module, const Op *pattern, const Type *type) {
    if (pattern->kind != OP_CONSTANT) return (size_t)op_data_count(pattern) * sizeof(Scalar);
    return (size_t)size_value(shape_count(&module->sizes, &type->shape)) * sizeof(Scalar);
}

/* The operands of a commutative operation count in the order of their ids. */
static const Value *ordered_operand(const Op *op, int index) {
    bool swaps = op->kind == OP_ELEMENTWISE && scalar_is_commutative(op->attributes.scalar) &&
                 op_operand(op, 1)->id < op_operand(op, 0)->id;
    return op_operand(op, swaps ? 1 - index : index);
}

static bool attributes_equal(const Attributes *a, const Attributes *b) {
    return a->scalar == b->scalar && a->axis == b->axis && a->count == b->count &&
           a->step == b->step && a->dilation == b->dilation && a->skips_zeros == b->skips_zeros &&
           a->is_compensated == b->is_compensated && a->start == b->start &&
           a->length == b->length && a->parameter == b->parameter && a->external == b->external &&
           axes_equal(&a->axes, &b->axes) && axes_equal(&a->left, &b->left) &&
           axes_equal(&a->right, &b->right) && string_equal(a->text, b->text);
}

/* Whether an operation without regions computes what a pattern with this result type would. */
static bool computes_the_same(Module *module, const Op *op, const Op *pattern, const Type *type) {
    if (op->kind != pattern->kind || op->operands.count != pattern->operands.count ||
        !type_equal(&op_result(op)->type, type) ||
        !attributes_equal(&op->attributes, &pattern->attributes))
        return false;
    EACH (i, op->operands)
        if (ordered_operand(op, i) != ordered_operand(pattern, i)) return false;
    size_t bytes = data_bytes(module, pattern, type);
    return !bytes || memcmp(op->attributes.data, pattern->attributes.data, bytes) == 0;
}

/* Equal operations hash alike. The hash covers only the fields that usually tell operations
 * apart. */
static uint64_t hash_op(Module *module, const Op *op, const Type *type) {
    const Attributes *a = &op->attributes;
    const uintptr_t words[] = {op->kind, a->scalar, (uintptr_t)a->start, (uintptr_t)a->parameter,
                               hash_bytes(a->data, data_bytes(module, op, type))};
    uint64_t hash = hash_bytes(words, sizeof words);
    for (int axis = 0; axis < type->shape.rank; axis++)
        hash = hash_mix(hash, (uintptr_t)type->shape.extents[axis]);
    EACH (i, op->operands)
        hash = hash_mix(hash, (uintptr_t)ordered_operand(op, i));
    return hash;
}

/* A scope keeps an operation under its hash, or under the next key that is free. This returns the
 * equal operation, or else NULL with `key` advanced to the free key. */
static Op *find_equal(Module *module, const BuildScope *scope, const Op *pattern, const Type *type,
                      uint64_t *key) {
    for (;; ++*key) {
        Op *op = map_get(&scope->ops, key, sizeof *key);
        if (!op || computes_the_same(module, op, pattern, type)) return op;
    }
}

static Op *append_op(Builder *builder, const Op *pattern, const Type *types, int count) {
    Module *module = builder->module;
    Op *op = NEW(module->arena, Op);
    *op = (Op){pattern->kind, pattern->attributes, .span = builder->span};
    memcpy(op->regions, pattern->regions, sizeof op->regions);
    if (pattern->attributes.data)
        op->attributes.data =
            arena_copy(module->arena, pattern->attributes.data, data_bytes(module, op, types));
    values_append(module->arena, &op->operands, pattern->operands);
    for (int i = 0; i < count; i++)
        add_value(module, &op->results, types[i], op);
    PUSH(module->arena, builder->scope->block->ops, op);
    return op;
}

Op *build_op(Builder *builder, const Op *pattern, const Type *result_types, int result_count) {
    if (op_info(pattern->kind)->region_count || pattern->kind == OP_PRINT)
        return append_op(builder, pattern, result_types, result_count);
    Module *module = builder->module;
    uint64_t hash = hash_op(module, pattern, result_types), key = hash;
    const BuildScope *scope = builder->scope;
    Op *op = find_equal(module, scope, pattern, result_types, &key);
    while (!op && !scope->is_closed && (scope = scope->outer))
        op = find_equal(module, scope, pattern, result_types, &(uint64_t){hash});
    if (op) return op;
    op = append_op(builder, pattern, result_types, 1);
    map_set(module->arena, &builder->scope->ops, &key, sizeof key, op);
    return op;
}
