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

static bool have_equal_data(Module *module, const Op *op, const Op *pattern, const Type *type) {
    size_t bytes = data_bytes(module, pattern, type);
    return !bytes || memcmp(op->attributes.data, pattern->attributes.data, bytes) == 0;
}

/* Compares two regions. `twins` has the value of the second for each value of the first so far. */
typedef struct Comparison {
    Module *module;
    Map twins;
} Comparison;

static bool are_twins(const Comparison *comparison, Values left, Values right) {
    for (int i = 0; left.count == right.count && i < left.count; i++) {
        const Value *twin = map_get_pointer(&comparison->twins, left.items[i]);
        if ((twin ? twin : left.items[i]) != right.items[i]) return false;
    }
    return left.count == right.count;
}

static bool make_twins(Comparison *comparison, Values left, Values right) {
    for (int i = 0; left.count == right.count && i < left.count; i++) {
        if (!type_equal(&left.items[i]->type, &right.items[i]->type)) return false;
        map_set_pointer(comparison->module->arena, &comparison->twins, left.items[i],
                        right.items[i]);
    }
    return left.count == right.count;
}

static bool have_equal_regions(Comparison *comparison, const Op *first, const Op *second) {
    for (int region = 0; region < op_info(first->kind)->region_count; region++) {
        const Block *left = first->regions[region], *right = second->regions[region];
        if (left->ops.count != right->ops.count ||
            !make_twins(comparison, left->arguments, right->arguments))
            return false;
        EACH (i, left->ops) {
            const Op *op = left->ops.items[i], *other = right->ops.items[i];
            if (op->kind != other->kind || op->kind == OP_PRINT ||
                !attributes_equal(&op->attributes, &other->attributes) ||
                !are_twins(comparison, op->operands, other->operands) ||
                !make_twins(comparison, op->results, other->results) ||
                !have_equal_data(comparison->module, op, other, &op_result(op)->type) ||
                !have_equal_regions(comparison, op, other))
                return false;
        }
        if (!are_twins(comparison, left->results, right->results)) return false;
    }
    return true;
}

/* Whether an operation computes what a pattern would, whose first result has this type. */
static bool computes_the_same(Module *module, const Op *op, const Op *pattern, const Type *type) {
    if (op->kind != pattern->kind || op->operands.count != pattern->operands.count ||
        !type_equal(&op_result(op)->type, type) ||
        !attributes_equal(&op->attributes, &pattern->attributes))
        return false;
    EACH (i, op->operands)
        if (ordered_operand(op, i) != ordered_operand(pattern, i)) return false;
    return have_equal_data(module, op, pattern, type) &&
           have_equal_regions(&(Comparison){.module = module}, op, pattern);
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
    if ((op_info(pattern->kind)->region_count && !builder->shares_regions) || !result_count ||
        pattern->kind == OP_PRINT)
        return append_op(builder, pattern, result_types, result_count);
    Module *module = builder->module;
    uint64_t hash = hash_op(module, pattern, result_types), key = hash;
    const BuildScope *scope = builder->scope;
    Op *op = find_equal(module, scope, pattern, result_types, &key);
    while (!op && !scope->is_closed && (scope = scope->outer))
        op = find_equal(module, scope, pattern, result_types, &(uint64_t){hash});
    if (op) return op;
    op = append_op(builder, pattern, result_types, result_count);
    map_set(module->arena, &builder->scope->ops, &key, sizeof key, op);
    return op;
}
