/* The builder's core: open blocks, and the sharing of equal operations. */
#include "ir/tensor/build.h"

#include <string.h>

typedef struct BuildScope {
    struct BuildScope *outer;
    Block *block;
    Map ops; /* by what they compute */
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
    for (int i = block->ops.count - 1; i >= 0; i--)
        if (map_get_pointer(&needed, block->ops.items[i]))
            mark_needed(&scratch, &needed, op_inputs(&scratch, block->ops.items[i]));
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

static void append_word(Text *key, int64_t word) {
    text_append_bytes(key, &word, sizeof word);
}

static void append_axes(Text *key, const Axes *axes) {
    append_word(key, axes->count);
    text_append_bytes(key, axes->items, (size_t)axes->count);
}

static size_t data_bytes(Module *module, const Op *pattern, const Type *type) {
    if (pattern->kind != OP_CONSTANT) return (size_t)op_data_count(pattern) * sizeof(Scalar);
    return (size_t)size_value(shape_count(&module->sizes, &type->shape)) * sizeof(Scalar);
}

/* Bytes that are equal exactly when two operations without regions compute the same. */
static Text identify(Module *module, const Op *op, const Type *type) {
    const Attributes *a = &op->attributes;
    Text key = {.arena = module->arena};
    const int64_t words[] = {op->kind,
                             type->element,
                             type->shape.rank,
                             op->operands.count,
                             a->scalar,
                             a->axis,
                             a->count,
                             a->step,
                             a->dilation,
                             a->skips_zeros,
                             a->is_compensated,
                             a->start ? a->start->id : -1,
                             a->length ? a->length->id : -1,
                             (intptr_t)a->parameter,
                             (intptr_t)a->external};
    text_append_bytes(&key, words, sizeof words);
    for (int axis = 0; axis < type->shape.rank; axis++)
        append_word(&key, type->shape.extents[axis]->id);
    bool swaps = op->kind == OP_ELEMENTWISE && scalar_is_commutative(a->scalar) &&
                 op_operand(op, 1)->id < op_operand(op, 0)->id;
    EACH (i, op->operands)
        append_word(&key, op_operand(op, swaps ? 1 - i : i)->id);
    append_axes(&key, &a->axes);
    append_axes(&key, &a->left);
    append_axes(&key, &a->right);
    text_append_bytes(&key, a->data, data_bytes(module, op, type));
    if (a->text) text_append(&key, a->text);
    return key;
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
    if (op_info(pattern->kind)->region_count)
        return append_op(builder, pattern, result_types, result_count);
    Text key = identify(builder->module, pattern, result_types);
    for (const BuildScope *scope = builder->scope; scope; scope = scope->outer) {
        Op *equal = map_get(&scope->ops, key.data, key.length);
        if (equal) return equal;
        if (scope->is_closed) break;
    }
    Op *op = append_op(builder, pattern, result_types, 1);
    map_set(builder->module->arena, &builder->scope->ops, key.data, key.length, op);
    return op;
}
