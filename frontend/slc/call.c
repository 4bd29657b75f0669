/* Calls. A function's body is elaborated afresh for each call, which inlines it and makes it
 * generic. */
#include "frontend/slc/builtin.h"

static void match_keyword(Elaborator *e, const char *callee, Formals formals, const char *keyword,
                          const Object *value, const Object **values) {
    Names known = {0};
    EACH (i, formals) {
        if (formals.items[i].is_variadic) continue;
        PUSH(e->arena, known, formals.items[i].name);
        if (!string_equal(formals.items[i].name, keyword)) continue;
        if (values[i]) reject(e, "`%s` is given `%s` twice", callee, keyword);
        values[i] = value;
        return;
    }
    reject(e, "`%s` has no argument `%s`; it has %s", callee, keyword, join_names(e, known));
}

/* One value for each formal, or NULL for an optional one that wasn't given. */
static const Object **match_arguments(Elaborator *e, const char *callee, Formals formals,
                                      Arguments arguments) {
    const Object **values = NEW_ARRAY(e->arena, const Object *, formals.count);
    Objects positional = arguments.positional;
    int taken = 0;
    EACH (i, formals) {
        if (formals.items[i].is_variadic) {
            Objects rest = {0};
            while (taken < positional.count)
                PUSH(e->arena, rest, positional.items[taken++]);
            values[i] = make_list(e, rest);
        } else if (taken < positional.count) {
            values[i] = positional.items[taken++];
        }
    }
    if (taken < positional.count)
        reject(e, "`%s` takes at most %d argument%s, but is given %d", callee, taken,
               taken == 1 ? "" : "s", positional.count);
    EACH (i, arguments.keywords)
        match_keyword(e, callee, formals, arguments.keywords.items[i], arguments.keyword.items[i],
                      values);
    EACH (i, formals)
        if (!values[i] && !formals.items[i].is_optional)
            reject(e, "`%s` needs its argument `%s`", callee, formals.items[i].name);
    return values;
}

static const Object *call_builtin(Elaborator *e, const Object *callee, Arguments arguments) {
    const Builtin *builtin = callee->builtin;
    if (!builtin->run) return call_record(e, arguments);
    const Object **values = match_arguments(e, builtin->name, callee->formals, arguments);
    EACH (i, callee->formals)
        if (callee->formals.items[i].is_optional && values[i] && values[i]->kind == OBJECT_NONE)
            values[i] = NULL;
    const Object *mixed = call_on_complex(e, callee, values);
    return mixed ? mixed : builtin->run(e, builtin, values);
}

/* Shape variables are bound before any default or type is evaluated, so either may use those of
 * any argument. */
static Scope *bind_arguments(Elaborator *e, const char *callee, const Object *closure,
                             const Object **values) {
    Formals formals = closure->definition->arguments;
    Scope *scope = scope_create(e->arena, closure->view);
    EACH (i, formals)
        if (values[i]) scope_assign(e->arena, scope, formals.items[i].name, values[i]);
    EACH (i, formals)
        if (values[i] && formals.items[i].type)
            bind_extents(e, scope, formals.items[i].type, values[i]);
    EACH (i, formals) {
        if (values[i]) continue;
        values[i] = evaluate(e, scope, formals.items[i].fallback);
        scope_assign(e->arena, scope, formals.items[i].name, values[i]);
        if (formals.items[i].type) bind_extents(e, scope, formals.items[i].type, values[i]);
    }
    EACH (i, formals) {
        const Formal *formal = &formals.items[i];
        if (!formal->type || (formal->is_optional && values[i]->kind == OBJECT_NONE)) continue;
        const char *what =
            string_format(e->arena, "the argument `%s` of `%s`", formal->name, callee);
        scope_assign(e->arena, scope, formal->name,
                     check_type(e, scope, formal->type, values[i], what));
    }
    return scope;
}

static const Object *check_result(Elaborator *e, const Scope *scope, const Definition *function,
                                  const Object *result) {
    const Expression *type = function->result_type;
    const char *what = string_format(e->arena, "the result of `%s`", function->name);
    if (type->kind != EXPRESSION_LIST) return check_type(e, scope, type, result, what);
    if (result->kind != OBJECT_LIST || result->items.count != type->items.count)
        reject_kind(e, what, string_format(e->arena, "%d tensors", type->items.count), result);
    Objects checked = {0};
    EACH (i, type->items)
        PUSH(e->arena, checked,
             check_type(e, scope, type->items.items[i], result->items.items[i],
                        string_format(e->arena, "item %d of %s", i, what)));
    return make_list(e, checked);
}

static const Object *run_function(Elaborator *e, const Scope *arguments,
                                  const Definition *function) {
    Outcome outcome = execute(e, scope_create(e->arena, scope_now(arguments)), function->body);
    const Object *result = outcome.result ? outcome.result : make_none();
    if (!function->result_type) return result;
    point_at(e, outcome.result ? outcome.span : function->span);
    return check_result(e, arguments, function, result);
}

static const Object *instantiate(Elaborator *e, const Scope *arguments, const Definition *module) {
    Scope *fields = scope_create(e->arena, scope_now(arguments));
    execute(e, fields, module->body);
    return make_object(e,
                       (Object){OBJECT_INSTANCE, .definition = module, .view = scope_now(fields)});
}

static Objects returned_results(Elaborator *e, const Definition *entry, Outcome outcome) {
    Objects results = {0};
    int count = entry->results.count;
    point_at(e, outcome.span);
    if (count == 1)
        PUSH(e->arena, results, outcome.result);
    else if (outcome.result->kind == OBJECT_LIST && outcome.result->items.count == count)
        results = outcome.result->items;
    else
        reject(e, "`%s` has %d results, but returns %s", entry->name, count,
               object_describe(e->arena, outcome.result));
    return results;
}

static Objects assigned_results(Elaborator *e, const Definition *entry, const Scope *body) {
    Objects results = {0};
    EACH (i, entry->results) {
        const Formal *formal = &entry->results.items[i];
        const Object *result = scope_get(body, formal->name);
        point_at(e, formal->span);
        if (!result) reject(e, "the result `%s` is never assigned", formal->name);
        if (result->kind == OBJECT_UNUSABLE) reject(e, "`%s` %s", formal->name, result->text);
        PUSH(e->arena, results, result);
    }
    return results;
}

Objects run_entry_body(Elaborator *e, const Scope *arguments, const Definition *entry) {
    Scope *body = scope_create(e->arena, scope_now(arguments));
    Outcome outcome = execute(e, body, entry->body);
    Objects given =
        outcome.result ? returned_results(e, entry, outcome) : assigned_results(e, entry, body);
    Objects results = {0};
    EACH (i, entry->results) {
        const Formal *formal = &entry->results.items[i];
        const char *what = string_format(e->arena, "the result `%s`", formal->name);
        point_at(e, formal->span);
        PUSH(e->arena, results,
             formal->type ? check_type(e, arguments, formal->type, given.items[i], what)
                          : as_tensor(e, given.items[i], what));
    }
    return results;
}

static const Object *run_definition(Elaborator *e, const Scope *arguments,
                                    const Definition *definition) {
    if (definition->kind == DEFINITION_FUNCTION) return run_function(e, arguments, definition);
    if (definition->kind == DEFINITION_MODULE) return instantiate(e, arguments, definition);
    Objects results = run_entry_body(e, arguments, definition);
    return results.count == 1 ? results.items[0] : make_list(e, results);
}

/* `name` is what errors about the arguments call the closure. */
static const Object *call_closure(Elaborator *e, const char *name, const Object *closure,
                                  Arguments arguments) {
    const Object **values = match_arguments(e, name, closure->definition->arguments, arguments);
    const Span *site = arena_copy(e->arena, &e->builder.span, sizeof(Span)), *outer = e->caller;
    e->caller = site;
    const Scope *scope = bind_arguments(e, name, closure, values);
    const Object *result = run_definition(e, scope, closure->definition);
    e->caller = outer;
    e->builder.span = *site;
    return result;
}

static const Object *call_instance(Elaborator *e, const Object *instance, Arguments arguments) {
    const char *name = instance->definition->name;
    const Object *forward = scope_get(instance->view.scope, "forward");
    if (!forward) reject(e, "this `%s` module can't be called, since it has no `forward`", name);
    if (forward->kind == OBJECT_CLOSURE) return call_closure(e, name, forward, arguments);
    return call_object(e, forward, arguments);
}

/* A list of layers is their composition. */
static const Object *call_list(Elaborator *e, Objects layers, Arguments arguments) {
    if (arguments.positional.count != 1 || arguments.keywords.count)
        reject(e, "a list of layers takes one argument, without a name");
    const Object *value = arguments.positional.items[0];
    EACH (i, layers)
        if (layers.items[i]->kind != OBJECT_NONE)
            value = call_object(e, layers.items[i], (Arguments){.positional = OBJECTS(value)});
    return value;
}

static const Object *call_by_kind(Elaborator *e, const Object *callee, Arguments arguments) {
    switch (callee->kind) {
    case OBJECT_BUILTIN: return call_builtin(e, callee, arguments);
    case OBJECT_CLOSURE: return call_closure(e, callee->definition->name, callee, arguments);
    case OBJECT_INSTANCE: return call_instance(e, callee, arguments);
    case OBJECT_LIST: return call_list(e, callee->items, arguments);
    case OBJECT_ELEMENT:
        if (arguments.positional.count != 1 || arguments.keywords.count)
            reject(e, "`%s` takes one argument, without a name", object_text(e->arena, callee));
        if (callee->is_complex) return to_complex(e, arguments.positional.items[0]);
        return make_tensor(e, cast_object(e, arguments.positional.items[0], callee->element));
    default: reject(e, "%s can't be called", object_describe(e->arena, callee));
    }
}

const Object *call_object(Elaborator *e, const Object *callee, Arguments arguments) {
    descend(e);
    const Object *result = call_by_kind(e, callee, arguments);
    ascend(e);
    return result;
}
