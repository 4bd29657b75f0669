/* `grad`, `stop_gradient` and `custom_gradient`. Each only records an operation, which the grad
 * pass expands. Wherever they take a tensor they also take nested lists, and keep their structure.
 */
#include "frontend/slc/builtin.h"
#include "ir/tensor/rewrite.h"

static bool is_float_tensor(const Object *object) {
    if (object->kind == OBJECT_COMPLEX) return object_is_tensor(object);
    return object->kind == OBJECT_TENSOR && element_is_float(object->value->type.element);
}

static bool is_parameter(const Object *object) {
    return is_float_tensor(object) && object->parameter && !object->parameter->is_buffer;
}

static Value *fit_cotangent(Elaborator *e, Value *value, const Object *given) {
    if (given->kind == OBJECT_NONE || !element_is_float(value->type.element))
        return build_number(&e->builder, value, 0);
    /* A real tensor can't move along the imaginary axis, so the slope along that is dropped. */
    if (given->kind == OBJECT_COMPLEX) given = given->parts[PART_REAL];
    if (!object_is_numeric(given))
        reject_kind(e, "a cotangent", "a tensor, a number or none", given);
    Value *cotangent = to_element(e, given, value->type.element);
    if (!broadcasts_to(e, &cotangent->type.shape, &value->type.shape))
        reject(e, "the cotangent of %s can't be %s", type_text(e, value), type_text(e, cotangent));
    return stretch(e, cotangent, value->type.shape);
}

/* Adds a cotangent for each tensor in `object`. A `none` stands for zeros for everything nested at
 * its position. */
static void match_cotangents(Elaborator *e, const Object *object, const Object *given,
                             Values *cotangents) {
    if (object->kind == OBJECT_TENSOR)
        PUSH(e->arena, *cotangents, fit_cotangent(e, object->value, given));
    for (Part part = 0; object->kind == OBJECT_COMPLEX && part < PART_COUNT; part++)
        match_cotangents(e, object->parts[part], complex_part(e, given, part), cotangents);
    if (object->kind != OBJECT_LIST) return;
    bool is_none = given->kind == OBJECT_NONE;
    if (!is_none && (given->kind != OBJECT_LIST || given->items.count != object->items.count))
        reject_kind(e, "the cotangents",
                    string_format(e->arena, "a list of %d", object->items.count), given);
    EACH (i, object->items)
        match_cotangents(e, object->items.items[i], is_none ? given : given->items.items[i],
                         cotangents);
}

static const Object *builtin_stop_gradient(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    (void)builtin;
    Objects leaves = real_leaves_of(e, arguments[0]);
    EACH (i, leaves) {
        const Object *leaf = leaves.items[i];
        if (!object_is_numeric(leaf) && leaf->kind != OBJECT_NONE)
            reject_kind(e, "`x`", "tensors, numbers or lists of them", leaf);
        if (is_float_tensor(leaf))
            leaves.items[i] = make_tensor(e, build_stop_gradient(&e->builder, leaf->value));
    }
    return with_real_leaves(e, arguments[0], leaves);
}

/* The object with new arguments of the open block in place of its tensors. */
static const Object *as_arguments(Elaborator *e, const Object *object) {
    return with_tensors(e, object, block_arguments_like(&e->builder, tensors_in(e, object)));
}

static Block *build_backward(Elaborator *e, const Object *backward, const Object *inputs,
                             const Object *result) {
    block_begin(&e->builder);
    Objects arguments = as_arguments(e, inputs)->items;
    arguments.capacity = 0;
    PUSH(e->arena, arguments, as_arguments(e, result));
    PUSH(e->arena, arguments, as_arguments(e, result));
    Values cotangents = {0};
    match_cotangents(e, inputs->items.count == 1 ? inputs->items.items[0] : inputs,
                     call_quietly(e, backward, arguments), &cotangents);
    return block_end(&e->builder, cotangents);
}

static const Object *builtin_custom_gradient(Elaborator *e, const Builtin *builtin,
                                             const Object *const *arguments) {
    (void)builtin;
    const Object *inputs = arguments[2];
    Objects leaves = leaves_of(e, inputs);
    bool has_floats = false;
    EACH (i, leaves)
        has_floats |= is_float_tensor(leaves.items[i]);
    if (!has_floats) return call_object(e, arguments[0], (Arguments){.positional = inputs->items});
    block_begin(&e->builder);
    const Object *result = call_in_region(e, arguments[0], as_arguments(e, inputs)->items);
    Block *forward = block_end(&e->builder, tensors_in(e, result));
    if (!forward->results.count) return result;
    Block *backward = build_backward(e, arguments[1], inputs, result);
    return with_tensors(
        e, result, build_custom_gradient(&e->builder, tensors_in(e, inputs), forward, backward));
}

/* Collects the parameters in an object, each once, in the order of their names. */
static void collect_parameters(Elaborator *e, const Object *object, Map *seen, Objects *found) {
    descend(e);
    if (is_parameter(object) && !map_get_pointer(seen, object->parameter)) {
        map_set_pointer(e->arena, seen, object->parameter, object);
        Object plain = *object;
        plain.spellings = NULL;
        PUSH(e->arena, *found, make_object(e, plain));
    }
    if (object->kind == OBJECT_LIST)
        EACH (i, object->items)
            collect_parameters(e, object->items.items[i], seen, found);
    if (object->kind == OBJECT_INSTANCE || object->kind == OBJECT_FILE)
        EACH (i, object->view.scope->variables) {
            const Variable *variable = object->view.scope->variables.items[i];
            if (variable->origin == ORIGIN_ASSIGNED && variable->name[0] != '_')
                collect_parameters(e, scope_get(object->view.scope, variable->name), seen, found);
        }
    ascend(e);
}

static const Object *parameters_of(Elaborator *e, const Object *object) {
    Objects found = {0};
    collect_parameters(e, object, &(Map){0}, &found);
    return make_list(e, found);
}

static const Object *builtin_parameters(Elaborator *e, const Builtin *builtin,
                                        const Object *const *arguments) {
    (void)builtin;
    return parameters_of(e, arguments[0]);
}

/* Computes again, in the open block, whatever the region takes from outside that depends on a value
 * which the rewriter replaces. */
static void recompute_captures(Elaborator *e, Rewriter *rewriter, const Block *region) {
    Ops ops = ops_behind(e, block_captures(e->arena, region));
    EACH (i, ops) {
        Values inputs = op_inputs(e->arena, ops.items[i]);
        bool depends = false;
        EACH (j, inputs)
            depends |= rewritten(rewriter, inputs.items[j]) != inputs.items[j];
        if (depends) rewrite_op(rewriter, ops.items[i]);
    }
}

/* The region, with the parameters as further arguments. */
static Block *bind_parameters(Elaborator *e, const Block *region, Values parameters) {
    Rewriter rewriter = {.builder = &e->builder};
    block_begin(&e->builder);
    Values arguments = block_arguments_like(&e->builder, region->arguments);
    rewrite_set_all(&rewriter, parameters, block_arguments_like(&e->builder, parameters));
    recompute_captures(e, &rewriter, region);
    return block_end(&e->builder, rewrite_inline(&rewriter, region, arguments));
}

/* What `grad` differentiates with respect to. */
typedef struct Variables {
    Objects leaves;    /* the leaves of grad's inputs, with numbers made tensors */
    Values tensors;    /* the floats among them that aren't parameters */
    Values parameters; /* the parameters among them, and those of modules, each once, as they are
                          stored */
} Variables;

static bool is_plain_float(const Object *object) {
    return is_float_tensor(object) && !is_parameter(object);
}

static Variables find_variables(Elaborator *e, const Object *inputs) {
    Variables variables = {.leaves = leaves_of(e, inputs)};
    Objects parameters = parameters_of(e, inputs)->items;
    EACH (i, parameters)
        PUSH(e->arena, variables.parameters, parameters.items[i]->value);
    EACH (i, variables.leaves) {
        const Object **leaf = &variables.leaves.items[i];
        if ((*leaf)->kind == OBJECT_REAL || (*leaf)->kind == OBJECT_INTEGER)
            *leaf = make_tensor(e, to_element(e, *leaf, ELEMENT_F32));
        if ((*leaf)->kind == OBJECT_COMPLEX) *leaf = to_complex(e, *leaf);
        if (is_plain_float(*leaf))
            values_append(e->arena, &variables.tensors, tensors_in(e, *leaf));
    }
    return variables;
}

static const Object *call_on_variables(Elaborator *e, const Object *function, const Object *inputs,
                                       const Variables *variables) {
    Objects leaves = {0};
    EACH (i, variables->leaves) {
        const Object *leaf = variables->leaves.items[i];
        PUSH(e->arena, leaves, is_plain_float(leaf) ? as_arguments(e, leaf) : leaf);
    }
    return call_quietly(e, function, with_leaves(e, inputs, leaves)->items);
}

/* The default cotangents: 1 for the first result, which must be a scalar, and zeros for any
 * auxiliary results. */
static Values default_cotangents(Elaborator *e, const Object *result) {
    Objects leaves = leaves_of(e, result);
    const Object *first = leaves.count ? leaves.items[0] : result;
    if (!is_float_tensor(first) || first->kind == OBJECT_COMPLEX || value_rank(first->value))
        reject(e,
               "without a `cotangent`, `grad` needs a function that gives a float scalar, but this "
               "one gives %s",
               object_describe(e->arena, first));
    Values values = tensors_in(e, result);
    EACH (i, values)
        values.items[i] = build_number(&e->builder, values.items[i], !i);
    return values;
}

/* The gradient of a parameter, or those of a list of parameters. */
static const Object *parameter_gradients(Elaborator *e, const Object *owned,
                                         const Variables *variables, Values gradients) {
    Objects leaves = leaves_of(e, owned);
    EACH (i, leaves) {
        const Object *parameter = leaves.items[i];
        Value *gradient = gradients.items[variables->tensors.count +
                                          values_find(variables->parameters, parameter->value)];
        leaves.items[i] = parameter->kind == OBJECT_COMPLEX ? from_pairs(e, gradient, NULL)
                                                            : make_tensor(e, gradient);
    }
    return with_leaves(e, owned, leaves);
}

static const Object *arrange_gradients(Elaborator *e, const Object *inputs,
                                       const Variables *variables, Values gradients) {
    Objects leaves = {0};
    int next = 0;
    EACH (i, variables->leaves) {
        const Object *leaf = variables->leaves.items[i], *gradient = make_none();
        bool is_module = leaf->kind == OBJECT_INSTANCE || leaf->kind == OBJECT_FILE;
        if (is_plain_float(leaf)) {
            gradient = with_tensors(e, leaf, values_part(gradients, next, gradients.count));
            next += tensors_in(e, leaf).count;
        } else if (is_module || is_parameter(leaf)) {
            const Object *owned = is_module ? parameters_of(e, leaf) : leaf;
            gradient = parameter_gradients(e, owned, variables, gradients);
        }
        PUSH(e->arena, leaves, gradient);
    }
    return with_leaves(e, inputs, leaves);
}

static const Object *builtin_grad(Elaborator *e, const Builtin *builtin,
                                  const Object *const *arguments) {
    (void)builtin;
    const Object *inputs = arguments[1];
    if (!inputs->items.count) reject(e, "`grad` needs something to differentiate with respect to");
    Variables variables = find_variables(e, inputs);
    int64_t print_count = e->print_count;
    block_begin(&e->builder);
    const Object *result = call_on_variables(e, arguments[0], inputs, &variables);
    Block *region = block_end(&e->builder, tensors_in(e, result));
    repeat_for_prints(e, arguments[0], with_leaves(e, inputs, variables.leaves)->items,
                      print_count);
    if (variables.parameters.count) region = bind_parameters(e, region, variables.parameters);
    Values cotangents = {0}, operands = values_part(variables.tensors, 0, variables.tensors.count);
    if (arguments[2])
        match_cotangents(e, result, arguments[2], &cotangents);
    else
        cotangents = default_cotangents(e, result);
    values_append(e->arena, &operands, variables.parameters);
    if (!cotangents.count) reject(e, "`grad` needs a function that gives a tensor");
    Values values = build_grad(&e->builder, operands, region, cotangents);
    Objects gradients = arrange_gradients(e, inputs, &variables,
                                          values_part(values, cotangents.count, values.count))
                            ->items;
    Objects all = {0};
    PUSH(e->arena, all, with_tensors(e, result, values));
    EACH (i, gradients)
        PUSH(e->arena, all, gradients.items[i]);
    return make_list(e, all);
}

const Builtin gradient_builtins[] = {
    {"grad", "function ...inputs cotangent?", builtin_grad, 0},
    {"stop_gradient", "x", builtin_stop_gradient, 0},
    {"custom_gradient", "forward backward ...inputs", builtin_custom_gradient, 0},
    {"parameters", "x", builtin_parameters, 0},
    {0},
};
