/* Parameters and their names. `param` makes one without a name. Once the top level has run, each
 * path that leads to it, through variables, modules' fields and lists' positions, is a name of it:
 * the first its own, the others aliases. So a parameter held in two places is tied.
 *
 * `x as "a.b"` replaces the part of the path since the nearest enclosing module or file. */
#include "frontend/slc/elaborator.h"

#include "support/path.h"

#include <string.h>

typedef struct Namer {
    Elaborator *e;
    Map owners;        /* the parameter that has each name */
    Map already_named; /* by an earlier file, and so left alone by this one */
    const char *stem;  /* this file's name, without its folder and its suffix */
} Namer;

const Object *declare_parameter(Elaborator *e, Parameter parameter, const Object *init) {
    if (e->is_in_entry)
        reject(e, "parameters belong to the top level of a file and to the modules made there; "
                  "this one is made while an entry runs");
    if (!shape_is_static(&parameter.type.shape))
        reject(e, "a parameter's shape must be known at compile time, but is %s",
               shape_string(e->arena, &parameter.type.shape));
    if (parameter.is_complex) parameter.type.shape = shape_of_pairs(e, parameter.type.shape);
    Module *module = e->module;
    parameter.span = e->builder.span;
    if (e->parameters_declared == module->parameters.count) {
        if (init) set_initial_values(e, &parameter, init);
        PUSH(e->arena, module->parameters, arena_copy(e->arena, &parameter, sizeof parameter));
    }
    Parameter *declared = module->parameters.items[e->parameters_declared++];
    Value *value = build_parameter(&e->builder, declared);
    if (declared->is_complex) return from_pairs(e, value, declared);
    return make_object(e, (Object){OBJECT_TENSOR, .value = value, .parameter = declared});
}

const Object *respell(Elaborator *e, const Object *object, const Object *spellings) {
    if (!object_parameter(object) && object->kind != OBJECT_INSTANCE &&
        object->kind != OBJECT_LIST && object->kind != OBJECT_FILE)
        reject(e, "`as` names a parameter, a module or a list of them, but is given %s",
               object_describe(e->arena, object));
    Objects given = spellings->kind == OBJECT_LIST ? spellings->items : OBJECTS(spellings);
    Names *names = NEW(e->arena, Names);
    EACH (i, given)
        PUSH(e->arena, *names, expect_string(e, given.items[i], "a name"));
    Object copy = *object;
    copy.spellings = names;
    return make_object(e, copy);
}

static const char *join_path(Elaborator *e, const char *prefix, const char *rest) {
    spend_steps(e, (int64_t)(strlen(prefix) + strlen(rest)) / 16);
    return string_format(e->arena, "%s%s%s", prefix, *prefix && *rest ? "." : "", rest);
}

static void add_name(Namer *namer, Parameter *parameter, const char *name) {
    Elaborator *e = namer->e;
    const Parameter *owner = map_get_string(&namer->owners, name);
    if (owner == parameter || map_get_pointer(&namer->already_named, parameter)) return;
    if (owner && map_get_pointer(&namer->already_named, owner)) {
        add_name(namer, parameter, string_format(e->arena, "%s.%s", namer->stem, name));
        return;
    }
    if (owner) bail_out(&e->bailout, parameter->span, "two parameters are named `%s`", name);
    if (!*name) bail_out(&e->bailout, parameter->span, "this parameter's name is empty");
    map_set_string(e->arena, &namer->owners, name, parameter);
    if (parameter->name)
        PUSH(e->arena, parameter->aliases, name);
    else
        parameter->name = name;
}

static void name_object(Namer *namer, const Object *object, const char *owner, const char *path);

static void name_fields(Namer *namer, const Scope *scope, const char *path) {
    EACH (i, scope->variables) {
        const Variable *variable = scope->variables.items[i];
        if (variable->origin == ORIGIN_ASSIGNED && variable->name[0] != '_')
            name_object(namer, scope_get(scope, variable->name), path,
                        join_path(namer->e, path, variable->name));
    }
}

static void name_contents(Namer *namer, const Object *object, const char *owner, const char *path) {
    Elaborator *e = namer->e;
    descend(e);
    if (object_parameter(object)) add_name(namer, object->parameter, path);
    if (object->kind == OBJECT_INSTANCE || object->kind == OBJECT_FILE)
        name_fields(namer, object->view.scope, path);
    if (object->kind == OBJECT_LIST)
        EACH (i, object->items)
            name_object(namer, object->items.items[i], owner,
                        join_path(e, path, string_format(e->arena, "%d", i)));
    ascend(e);
}

/* `owner` is the path of the nearest enclosing module. */
static void name_object(Namer *namer, const Object *object, const char *owner, const char *path) {
    if (!object->spellings) {
        name_contents(namer, object, owner, path);
        return;
    }
    EACH (i, *object->spellings)
        name_contents(namer, object, owner,
                      join_path(namer->e, owner, object->spellings->items[i]));
}

void name_parameters(Elaborator *e) {
    Namer namer = {.e = e};
    Module *module = e->module;
    EACH (i, e->files) {
        const File *file = e->files.items[i];
        const char *suffix = file->network ? ".onnx" : ".slc";
        namer.stem = path_without_suffix(e->arena, path_name(file->source->path), suffix);
        name_fields(&namer, file->scope, file->network ? file->network->definition.name : "");
        EACH (j, module->parameters)
            if (module->parameters.items[j]->name)
                map_set_pointer(e->arena, &namer.already_named, module->parameters.items[j], e);
    }
    EACH (i, module->parameters)
        if (!module->parameters.items[i]->name)
            bail_out(&e->bailout, module->parameters.items[i]->span,
                     "this parameter has no name: keep it, or its module, in a variable or a list");
}
