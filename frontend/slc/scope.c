/* Scopes. A variable keeps all the values that it has had, so that a closure captures its
 * surroundings by value without copying them. */
#include "frontend/slc/object.h"

enum { MOST_UNINDEXED = 16 };

typedef struct Assignment {
    const Object *object;
    int time;
} Assignment;

Scope *scope_create(Arena *arena, ScopeView parent) {
    Scope *scope = NEW(arena, Scope);
    scope->parent = parent;
    return scope;
}

ScopeView scope_now(const Scope *scope) {
    return (ScopeView){scope, scope->time};
}

Variable *scope_find(const Scope *scope, const char *name) {
    if (scope->variables.count > MOST_UNINDEXED) return map_get_string(&scope->index, name);
    EACH (i, scope->variables)
        if (string_equal(scope->variables.items[i]->name, name)) return scope->variables.items[i];
    return NULL;
}

static Variable *add_variable(Arena *arena, Scope *scope, const char *name) {
    Variable *variable = NEW(arena, Variable);
    variable->name = name;
    PUSH(arena, scope->variables, variable);
    if (scope->variables.count <= MOST_UNINDEXED) return variable;
    for (int i = (int)scope->index.count; i < scope->variables.count; i++)
        map_set_string(arena, &scope->index, scope->variables.items[i]->name,
                       scope->variables.items[i]);
    return variable;
}

Variable *scope_assign(Arena *arena, Scope *scope, const char *name, const Object *object) {
    Variable *variable = scope_find(scope, name);
    if (!variable) variable = add_variable(arena, scope, name);
    scope->time++;
    PUSH(arena, variable->history, (Assignment){object, scope->time});
    return variable;
}

const Object *scope_get(const Scope *scope, const char *name) {
    const Variable *variable = scope_find(scope, name);
    return variable ? LAST(variable->history).object : NULL;
}

static const Object *value_at(const Variable *variable, int time) {
    int low = 0, high = variable->history.count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (variable->history.items[middle].time <= time)
            low = middle;
        else
            high = middle - 1;
    }
    return variable->history.items[low].object;
}

const Object *scope_lookup(const Scope *scope, const char *name) {
    const Object *later = NULL;
    for (ScopeView view = scope_now(scope); view.scope; view = view.scope->parent) {
        const Variable *variable = scope_find(view.scope, name);
        if (variable && variable->history.items[0].time <= view.time)
            return value_at(variable, view.time);
        if (variable && !later) later = LAST(variable->history).object;
        bool hides_outer = view.scope->is_file || (variable && variable->origin == ORIGIN_DECLARED);
        if (later && hides_outer) break;
    }
    return later;
}
