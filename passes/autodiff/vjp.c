/* Wraps an entry's body in a `grad` operation, with the parameters as further arguments. */
#include "passes/autodiff/vjp.h"

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

static bool is_trained(const Parameter *parameter) {
    return !parameter->is_buffer && element_is_float(parameter->type.element);
}

static bool replace_parameter(Rewriter *rewriter, const Op *op) {
    Value *argument = map_get_pointer(rewriter->context, op->attributes.parameter);
    if (argument) rewrite_set(rewriter, op_result(op), argument);
    return argument != NULL;
}

/* The entry's arguments, then each trained parameter. One that the entry doesn't read is zeros, so
 * that no checkpoint has to hold it. */
static Values build_inputs(Builder *builder, const Function *entry, Values arguments) {
    Module *module = builder->module;
    Map read = {0};
    block_find_parameters(module->arena, entry->body, &read);
    Values inputs = values_part(arguments, 0, arguments.count);
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (!is_trained(parameter)) continue;
        PUSH(module->arena, inputs,
             set_has(&read, parameter) ? build_parameter(builder, parameter)
                                       : build_splat(builder, parameter->type, (Scalar){0}));
    }
    return inputs;
}

/* Builds the region to differentiate, and adds its arguments' names to `names`. */
static Block *build_function(Builder *builder, const Function *entry, Names *names) {
    Module *module = builder->module;
    Map parameters = {0};
    block_begin(builder);
    Values arguments = block_arguments_like(builder, entry->body->arguments);
    EACH (i, entry->argument_names)
        PUSH(module->arena, *names, entry->argument_names.items[i]);
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (!is_trained(parameter)) continue;
        map_set_pointer(module->arena, &parameters, parameter,
                        block_argument(builder, parameter->type, NULL));
        PUSH(module->arena, *names, parameter->name);
    }
    Rewriter rewriter = {builder, replace_parameter, .context = &parameters};
    return block_end(builder, rewrite_inline(&rewriter, entry->body, arguments));
}

/* A cotangent or a gradient is complex if the tensor that it belongs to is. */
static void mark_complex(const Module *module, const Function *entry, Function *vjp) {
    Arena *arena = module->arena;
    EACH (i, entry->complex_names) {
        const char *name = entry->complex_names.items[i];
        const char *prefix = strings_contain(entry->result_names, name) ? "cotangent" : "grad";
        PUSH(arena, vjp->complex_names, string_format(arena, "%s.%s", prefix, name));
    }
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (parameter->is_complex && is_trained(parameter) &&
            !strings_contain(entry->argument_names, parameter->name))
            PUSH(arena, vjp->complex_names, string_format(arena, "grad.%s", parameter->name));
    }
}

static Values declare_cotangents(Builder *builder, const Function *entry,
                                 const bool *differentiated, Function *vjp) {
    Arena *arena = builder->module->arena;
    Values cotangents = {0};
    EACH (i, entry->body->results) {
        const Value *result = entry->body->results.items[i];
        if (!value_is_float(result) || (differentiated && !differentiated[i])) {
            PUSH(arena, cotangents, build_number(builder, result, 0));
            continue;
        }
        PUSH(arena, vjp->argument_names,
             string_format(arena, "cotangent.%s", entry->result_names.items[i]));
        PUSH(arena, cotangents, block_argument(builder, result->type, LAST(vjp->argument_names)));
    }
    return cotangents;
}

/* An argument hides a parameter of its name that the entry doesn't read. */
static bool is_hidden(const Function *entry, Names names, Values inputs, int input) {
    if (!value_is_number(inputs.items[input], 0)) return false;
    EACH (i, entry->argument_names)
        if (string_equal(entry->argument_names.items[i], names.items[input])) return true;
    return false;
}

static bool check_names(Arena *arena, const Function *vjp, Error *error) {
    Map seen = {0};
    EACH (i, vjp->result_names) {
        const char *name = vjp->result_names.items[i];
        if (map_get_string(&seen, name))
            return fail(error, vjp->span,
                        "two results would be named `%s`; rename the argument or the parameter",
                        name);
        map_set_string(arena, &seen, name, name);
    }
    return true;
}

static Function *declare_vjp(Arena *arena, const Function *entry) {
    Function *vjp = arena_copy(arena, entry, sizeof *entry);
    vjp->name = string_format(arena, "%s_vjp", entry->name);
    vjp->is_vjp = true;
    /* With a capacity of zero, each list is copied when it grows, so the entry's own stays
     * intact. */
    vjp->argument_names.capacity = vjp->result_names.capacity = vjp->complex_names.capacity =
        vjp->requirements.capacity = 0;
    return vjp;
}

Function *derive_vjp(Module *module, const Function *entry, const bool *differentiated,
                     Error *error) {
    Arena *arena = module->arena;
    if (entry->role != ROLE_WHOLE || module_find_function(module, NULL, ROLE_PREPARE)) {
        fail(error, entry->span,
             "IR can't be differentiated once it is streamed or prepared; "
             "start from the model, or an earlier dump");
        return NULL;
    }
    Function *vjp = declare_vjp(arena, entry);
    mark_complex(module, entry, vjp);
    Builder builder = {module, .span = entry->span};
    Names names = {0};
    block_begin(&builder);
    Values inputs =
        build_inputs(&builder, entry, block_arguments_like(&builder, entry->body->arguments));
    Values cotangents = declare_cotangents(&builder, entry, differentiated, vjp);
    Values all = build_grad(&builder, inputs, build_function(&builder, entry, &names), cotangents);
    int own = function_own_results(entry);
    Values results = values_part(all, 0, own);
    vjp->result_names.count = own;
    EACH (i, names) {
        Value *gradient = all.items[cotangents.count + i];
        if (!value_is_float(gradient) || is_hidden(entry, names, inputs, i)) continue;
        PUSH(arena, results, gradient);
        PUSH(arena, vjp->result_names, string_format(arena, "grad.%s", names.items[i]));
    }
    for (int i = own; i < cotangents.count; i++) {
        PUSH(arena, results, all.items[i]);
        PUSH(arena, vjp->result_names, entry->result_names.items[i]);
    }
    vjp->body = block_end(&builder, results);
    return check_names(arena, vjp, error) ? vjp : NULL;
}
