#include "ir/tensor/rewrite.h"

static Arena *arena_of(const Rewriter *rewriter) {
    return rewriter->builder->module->arena;
}

Value *rewritten(const Rewriter *rewriter, Value *old) {
    Value *replacement = map_get_pointer(&rewriter->replacements, old);
    return replacement ? replacement : old;
}

Values rewritten_all(const Rewriter *rewriter, Values old) {
    Values values = {0};
    EACH (i, old)
        PUSH(arena_of(rewriter), values, rewritten(rewriter, old.items[i]));
    return values;
}

void rewrite_set(Rewriter *rewriter, const Value *old, Value *replacement) {
    if (!replacement->name) replacement->name = old->name;
    map_set_pointer(arena_of(rewriter), &rewriter->replacements, old, replacement);
}

void rewrite_set_all(Rewriter *rewriter, Values old, Values replacements) {
    EACH (i, old)
        rewrite_set(rewriter, old.items[i], replacements.items[i]);
}

static Block *rewrite_region(Rewriter *rewriter, const Op *op, int region);

Value *build_like(Builder *builder, const Op *op, Values operands, Shape shape) {
    Op pattern = {op->kind, op->attributes, .operands = operands};
    if (op->regions[0]) pattern.regions[0] = rewrite_region(&(Rewriter){.builder = builder}, op, 0);
    return build_folded(builder, &pattern, (Type){op_result(op)->type.element, shape});
}

static const Size *rewritten_size(const Rewriter *rewriter, const Size *size) {
    return size && rewriter->variable
               ? size_substitute(size, rewriter->variable, rewriter->substitute)
               : size;
}

static Type rewritten_type(const Rewriter *rewriter, Type type) {
    for (int axis = 0; axis < type.shape.rank; axis++)
        type.shape.extents[axis] = rewritten_size(rewriter, type.shape.extents[axis]);
    return type;
}

void rewrite_copy(Rewriter *rewriter, const Op *op) {
    Op pattern = {op->kind, op->attributes, .operands = rewritten_all(rewriter, op->operands)};
    pattern.attributes.start = rewritten_size(rewriter, op->attributes.start);
    pattern.attributes.length = rewritten_size(rewriter, op->attributes.length);
    pattern.attributes.piece = rewritten_size(rewriter, op->attributes.piece);
    int region_count = op_info(op->kind)->region_count;
    if (!region_count) {
        Type type = rewritten_type(rewriter, op_result(op)->type);
        rewrite_set(rewriter, op_result(op), build_folded(rewriter->builder, &pattern, type));
        return;
    }
    for (int i = 0; i < region_count; i++)
        pattern.regions[i] = rewrite_region(rewriter, op, i);
    Type *types = NEW_ARRAY(arena_of(rewriter), Type, op->results.count);
    EACH (i, op->results)
        types[i] = rewritten_type(rewriter, op->results.items[i]->type);
    rewrite_set_all(rewriter, op->results,
                    build_op(rewriter->builder, &pattern, types, op->results.count)->results);
}

void rewrite_op(Rewriter *rewriter, const Op *op) {
    Span outer = rewriter->builder->span;
    rewriter->builder->span = op->span;
    if (!rewriter->rule || !rewriter->rule(rewriter, op)) rewrite_copy(rewriter, op);
    rewriter->builder->span = outer;
}

Value *rewrite_early(Rewriter *rewriter, Value *old) {
    if (old->op && !map_get_pointer(&rewriter->replacements, old)) {
        Values inputs = op_inputs(arena_of(rewriter), old->op);
        EACH (i, inputs)
            rewrite_early(rewriter, inputs.items[i]);
        rewrite_op(rewriter, old->op);
    }
    return rewritten(rewriter, old);
}

Values rewrite_inline(Rewriter *rewriter, const Block *block, Values arguments) {
    rewrite_set_all(rewriter, block->arguments, arguments);
    EACH (i, block->ops)
        rewrite_op(rewriter, block->ops.items[i]);
    return rewritten_all(rewriter, block->results);
}

Values block_arguments_like(Builder *builder, Values models) {
    Values arguments = {0};
    EACH (i, models)
        PUSH(builder->module->arena, arguments,
             block_argument(builder, models.items[i]->type, models.items[i]->name));
    return arguments;
}

static Block *rewrite_into_open(Rewriter *rewriter, const Block *block) {
    Values arguments = block_arguments_like(rewriter->builder, block->arguments);
    EACH (i, arguments)
        arguments.items[i]->type = rewritten_type(rewriter, arguments.items[i]->type);
    return block_end(rewriter->builder, rewrite_inline(rewriter, block, arguments));
}

Block *rewrite_block(Rewriter *rewriter, const Block *block) {
    block_begin(rewriter->builder);
    return rewrite_into_open(rewriter, block);
}

static Block *rewrite_region(Rewriter *rewriter, const Op *op, int region) {
    (op_is_control(op) ? block_begin : block_begin_closed)(rewriter->builder);
    return rewrite_into_open(rewriter, op->regions[region]);
}

void rewrite_function(Module *module, Function *function, RewriteRule *rule, void *context) {
    Builder builder = {.module = module};
    Rewriter rewriter = {&builder, rule, .context = context};
    function->body = rewrite_block(&rewriter, function->body);
}

static void rewrite_sizes(const Rewriter *rewriter, SizeList *sizes) {
    EACH (i, *sizes)
        sizes->items[i] = rewritten_size(rewriter, sizes->items[i]);
}

void module_replace_dimension(Module *module, const Size *old, const Size *replacement) {
    Builder builder = {.module = module};
    Rewriter rewriter = {&builder, .variable = old, .substitute = replacement};
    rewrite_sizes(&rewriter, &module->dimensions);
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        rewrite_sizes(&rewriter, &function->dimensions);
        EACH (j, function->requirements)
            function->requirements.items[j].margin =
                rewritten_size(&rewriter, function->requirements.items[j].margin);
        function->along = rewritten_size(&rewriter, function->along);
        function->written = rewritten_size(&rewriter, function->written);
        function->body = rewrite_block(&rewriter, function->body);
    }
}
