/* Copies a loss entry with arguments in place of its parameters, inside a `grad` operation or not,
 * and sorts its results into the loss, the metrics and the successors of buffers. */
#include "passes/autodiff/training.h"

#include "ir/tensor/rewrite.h"

#include <string.h>

#define SUCCESSOR_PREFIX "next."

typedef struct Deriver {
    Arena *arena;
    Builder builder;
    const Function *entry;
    Function *derived;
    Map parameters;   /* the value that replaces each parameter */
    Values arguments; /* the values that replace the entry's own arguments */
    Values results;
    int loss; /* the loss's position among the entry's results */
    Error *error;
} Deriver;

static bool is_scalar(const Value *value, Element element) {
    return value->type.element == element && !value_rank(value);
}

static const char *successor_of(const char *result) {
    return after_prefix(result, SUCCESSOR_PREFIX);
}

static Value *add_argument(Deriver *d, const char *name, Type type) {
    PUSH(d->arena, d->derived->argument_names, name);
    return block_argument(&d->builder, type, name);
}

static void add_result(Deriver *d, const char *name, Value *value) {
    PUSH(d->arena, d->derived->result_names, name);
    PUSH(d->arena, d->results, value);
}

static void declare_arguments(Deriver *d, int key) {
    const Module *module = d->builder.module;
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        const char *name = string_format(d->arena, "parameter.%s", parameter->name);
        map_set_pointer(d->arena, &d->parameters, parameter,
                        add_argument(d, name, parameter->type));
    }
    Values own = d->entry->body->arguments;
    Value *key_value = key < 0 ? NULL : add_argument(d, "key", own.items[key]->type);
    EACH (i, own)
        PUSH(d->arena, d->arguments,
             i == key ? key_value
                      : add_argument(d, d->entry->argument_names.items[i], own.items[i]->type));
}

static bool begin(Deriver *d, Module *module, const Function *entry, const char *name,
                  Error *error) {
    int named = strings_find(entry->result_names, "loss"),
        key = strings_find(entry->argument_names, "key");
    *d = (Deriver){module->arena,
                   {module, .span = entry->span},
                   entry,
                   .loss = named < 0 ? 0 : named,
                   .error = error};
    const Value *loss = entry->body->results.items[d->loss];
    if (value_rank(loss) || !value_is_float(loss))
        return fail(error, entry->span, "a loss is a float scalar, but the result `%s` is %s",
                    entry->result_names.items[d->loss], type_string(d->arena, &loss->type));
    if (function_own_results(entry) < entry->result_names.count)
        return fail(error, entry->span,
                    "in training, a size from the data needs its `most`, and can't shape a result");
    if (key >= 0 && !is_scalar(entry->body->arguments.items[key], ELEMENT_I64))
        return fail(error, entry->span, "in training, `key` is the random key, an i64 scalar");
    d->derived = arena_copy(d->arena, entry, sizeof *entry);
    d->derived->name = name;
    d->derived->argument_names = d->derived->result_names = (Names){0};
    d->derived->requirements.capacity = 0; /* so that it is copied if it grows */
    block_begin(&d->builder);
    declare_arguments(d, key);
    return true;
}

static Function *end(Deriver *d) {
    d->derived->body = block_end(&d->builder, d->results);
    return d->derived;
}

static bool replace_parameter(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_PARAMETER) return false;
    rewrite_set(rewriter, op_result(op),
                map_get_pointer(rewriter->context, op->attributes.parameter));
    return true;
}

static Values inline_entry(Deriver *d) {
    Rewriter rewriter = {&d->builder, replace_parameter, .context = &d->parameters};
    return rewrite_inline(&rewriter, d->entry->body, d->arguments);
}

static void add_loss_and_metrics(Deriver *d, Values values) {
    Names names = d->entry->result_names;
    add_result(d, "loss", build_convert(&d->builder, values.items[d->loss], ELEMENT_F32));
    EACH (i, names)
        if (i != d->loss && !value_rank(values.items[i]) && !successor_of(names.items[i]))
            add_result(d, names.items[i], build_convert(&d->builder, values.items[i], ELEMENT_F32));
}

static bool add_successor(Deriver *d, const char *name, Value *value) {
    const Module *module = d->builder.module;
    const Parameter *buffer = NULL;
    EACH (i, module->parameters)
        if (string_equal(module->parameters.items[i]->name, name))
            buffer = module->parameters.items[i];
    if (!buffer || !buffer->is_buffer)
        return fail(d->error, d->entry->span, "there is no buffer `%s` for `next.%s` to replace",
                    name, name);
    if (!type_equal(&buffer->type, &value->type))
        return fail(d->error, d->entry->span, "the buffer `%s` is %s, but `next.%s` is %s", name,
                    type_string(d->arena, &buffer->type), name,
                    type_string(d->arena, &value->type));
    add_result(d, string_format(d->arena, "next.parameter.%s", name), value);
    return true;
}

/* The entry's results, then the loss's gradient in each trained parameter. */
static Values differentiate(Deriver *d) {
    Builder *builder = &d->builder;
    Values inputs = {0}, cotangents = {0};
    block_begin(builder);
    EACH (i, builder->module->parameters) {
        const Parameter *parameter = builder->module->parameters.items[i];
        if (parameter->is_buffer) continue;
        PUSH(d->arena, inputs, map_get_pointer(&d->parameters, parameter));
        map_set_pointer(d->arena, &d->parameters, parameter,
                        block_argument(builder, parameter->type, LAST(inputs)->name));
    }
    Block *region = block_end(builder, inline_entry(d));
    EACH (i, region->results)
        PUSH(d->arena, cotangents, build_number(builder, region->results.items[i], i == d->loss));
    return build_grad(builder, inputs, region, cotangents);
}

Function *derive_gradient(Module *module, const Function *entry, Error *error) {
    Deriver d;
    if (!begin(&d, module, entry, "gradient", error)) return NULL;
    d.derived->is_vjp = true;
    Values values = differentiate(&d);
    add_loss_and_metrics(&d, values);
    int next = entry->result_names.count;
    EACH (i, module->parameters)
        if (!module->parameters.items[i]->is_buffer)
            add_result(&d, string_format(d.arena, "grad.%s", module->parameters.items[i]->name),
                       values.items[next++]);
    EACH (i, entry->result_names) {
        const char *buffer = successor_of(entry->result_names.items[i]);
        if (buffer && !add_successor(&d, buffer, values.items[i])) return NULL;
    }
    return end(&d);
}

Function *derive_evaluation(Module *module, const Function *entry, Error *error) {
    Deriver d;
    if (!begin(&d, module, entry, "evaluate", error)) return NULL;
    add_loss_and_metrics(&d, inline_entry(&d));
    return end(&d);
}
