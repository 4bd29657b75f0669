/* A copying collector. Bodies, which the next pass replaces, are copied to a fresh arena. Whatever
 * else a pass has added to the module is there to stay, and moves to the module's own arena. */
#include "ir/tensor/collect.h"

#include <string.h>

typedef struct Collection {
    Arena *permanent;   /* the module's own */
    Arena *old, *fresh; /* the collector's, before and after */
    Value **copies;     /* by id */
    Map parameters;     /* where each is now, by its old address */
} Collection;

/* Copies the bytes to the permanent arena if the collection would free them. */
static void *keep(const Collection *collection, const void *data, size_t size) {
    return arena_holds(collection->old, data) ? arena_copy(collection->permanent, data, size)
                                              : (void *)data;
}

/* Keeps a vector's items. Its capacity becomes 0, so that it is copied if it grows. */
#define KEEP_VECTOR(collection, vector)                                                            \
    ((vector).items =                                                                              \
         keep(collection, (vector).items, (size_t)(vector).count * sizeof *(vector).items),        \
     (vector).capacity = 0)

static void keep_string(const Collection *collection, const char **string) {
    if (arena_holds(collection->old, *string))
        *string = string_copy(collection->permanent, *string, strlen(*string));
}

static void keep_names(const Collection *collection, Names *names) {
    KEEP_VECTOR(collection, *names);
    EACH (i, *names)
        keep_string(collection, &names->items[i]);
}

static Parameter *keep_parameter(Collection *collection, const Parameter *old) {
    Parameter *parameter = map_get_pointer(&collection->parameters, old);
    if (parameter) return parameter;
    parameter = keep(collection, old, sizeof *old);
    keep_string(collection, &parameter->name);
    KEEP_VECTOR(collection, parameter->recipe); /* No pass makes the steps' data. */
    map_set_pointer(collection->old, &collection->parameters, old, parameter);
    return parameter;
}

static Values copy_list(const Collection *collection, Values old) {
    return (Values){NEW_ARRAY(collection->fresh, Value *, old.count), old.count, 0};
}

static Values copy_definitions(const Collection *collection, Values old, Op *op) {
    Values values = copy_list(collection, old);
    EACH (i, old) {
        Value *value = arena_copy(collection->fresh, old.items[i], sizeof *value);
        value->op = op;
        keep_string(collection, &value->name);
        values.items[i] = collection->copies[value->id] = value;
    }
    return values;
}

static Values copy_uses(const Collection *collection, Values old) {
    Values values = copy_list(collection, old);
    EACH (i, old)
        values.items[i] = collection->copies[old.items[i]->id];
    return values;
}

static Block *copy_block(Collection *collection, const Block *old);

static Op *copy_op(Collection *collection, const Op *old) {
    Op *op = arena_copy(collection->fresh, old, sizeof *old);
    Attributes *attributes = &op->attributes;
    if (attributes->data)
        attributes->data = arena_copy(collection->fresh, attributes->data,
                                      (size_t)op_data_count(old) * sizeof(Scalar));
    if (attributes->parameter)
        attributes->parameter = keep_parameter(collection, attributes->parameter);
    keep_string(collection, &attributes->text);
    op->operands = copy_uses(collection, old->operands);
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        op->regions[region] = copy_block(collection, old->regions[region]);
    op->results = copy_definitions(collection, old->results, op);
    return op;
}

static Block *copy_block(Collection *collection, const Block *old) {
    Block *block = NEW(collection->fresh, Block);
    block->arguments = copy_definitions(collection, old->arguments, NULL);
    block->ops.items = NEW_ARRAY(collection->fresh, Op *, old->ops.count);
    block->ops.count = old->ops.count;
    EACH (i, old->ops)
        block->ops.items[i] = copy_op(collection, old->ops.items[i]);
    block->results = copy_uses(collection, old->results);
    return block;
}

static Function *keep_function(Collection *collection, const Function *old) {
    Function *function = keep(collection, old, sizeof *old);
    keep_string(collection, &function->name);
    KEEP_VECTOR(collection, function->dimensions);
    KEEP_VECTOR(collection, function->requirements);
    EACH (i, function->requirements)
        keep_string(collection, &function->requirements.items[i].text);
    keep_names(collection, &function->argument_names);
    keep_names(collection, &function->result_names);
    keep_names(collection, &function->complex_names);
    function->body = copy_block(collection, function->body);
    return function;
}

static void keep_module(Collection *collection, Module *module) {
    KEEP_VECTOR(collection, module->dimensions);
    KEEP_VECTOR(collection, module->parameters);
    EACH (i, module->parameters)
        module->parameters.items[i] = keep_parameter(collection, module->parameters.items[i]);
    KEEP_VECTOR(collection, module->functions);
    EACH (i, module->functions)
        module->functions.items[i] = keep_function(collection, module->functions.items[i]);
    KEEP_VECTOR(collection, module->remarks);
    EACH (i, module->remarks) {
        keep_string(collection, &module->remarks.items[i].function);
        keep_string(collection, &module->remarks.items[i].text);
    }
    if (module->assumptions) module->assumptions = copy_block(collection, module->assumptions);
}

void collect_garbage(Collector *collector, Module *module) {
    size_t added = arena_used(&collector->arena) - collector->live_bytes;
    if (2 * added <= collector->live_bytes) return;
    Arena old = collector->arena;
    collector->arena = (Arena){0};
    Collection collection = {module->arena, &old, &collector->arena,
                             .copies = NEW_ARRAY(&old, Value *, module->value_count)};
    keep_module(&collection, module);
    arena_release(&old);
    collector->live_bytes = arena_used(&collector->arena);
}
