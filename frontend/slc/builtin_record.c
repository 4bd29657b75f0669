/* Records, and what else an optimiser needs to treat parameters by name. A record is a module
 * without a definition of its own, so fields, calls and parameter names work alike for both. */
#include "frontend/slc/builtin.h"

#include <fnmatch.h>

const Object *make_record(Elaborator *e, Names names, Objects values) {
    static const Definition definition = {DEFINITION_MODULE, .name = "record"};
    const Scope *no_arguments = scope_create(e->arena, (ScopeView){0});
    Scope *fields = scope_create(e->arena, scope_now(no_arguments));
    spend_steps(e, names.count);
    EACH (i, names)
        scope_assign(e->arena, fields, names.items[i], values.items[i]);
    return make_object(
        e, (Object){OBJECT_INSTANCE, .definition = &definition, .view = scope_now(fields)});
}

const Object *call_record(Elaborator *e, Arguments arguments) {
    Names names = {0}, given = {0};
    Objects values = {0};
    EACH (i, arguments.positional) {
        const Object *base = arguments.positional.items[i];
        if (base->kind != OBJECT_INSTANCE)
            reject_kind(e, "an argument without a name", "a record to take fields from", base);
        EACH (j, base->view.scope->variables) {
            PUSH(e->arena, names, base->view.scope->variables.items[j]->name);
            PUSH(e->arena, values, scope_get(base->view.scope, LAST(names)));
        }
    }
    EACH (i, arguments.keywords) {
        const char *name = arguments.keywords.items[i];
        if (strings_contain(given, name)) reject(e, "`record` is given `%s` twice", name);
        PUSH(e->arena, given, name);
        PUSH(e->arena, names, name);
        PUSH(e->arena, values, arguments.keyword.items[i]);
    }
    return make_record(e, names, values);
}

static const Object *builtin_matches(Elaborator *e, const Builtin *builtin,
                                     const Object *const *arguments) {
    (void)builtin;
    const char *text = expect_string(e, arguments[0], "`text`");
    return make_bool(!fnmatch(expect_string(e, arguments[1], "`pattern`"), text, 0));
}

static const Object *builtin_is_function(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    (void)e, (void)builtin;
    return make_bool(arguments[0]->kind == OBJECT_CLOSURE || arguments[0]->kind == OBJECT_BUILTIN);
}

const Builtin record_builtins[] = {
    {"record", "", NULL, 0},
    {"matches", "text pattern", builtin_matches, 0},
    {"is_function", "x", builtin_is_function, 0},
    {0},
};
