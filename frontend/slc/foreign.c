/* Imports a C file as if it were a file of the language, in which each C function is a built-in. */
#include "frontend/slc/builtin.h"

typedef struct Foreign {
    Builtin builtin;
    const CFunction *function;
} Foreign;

static const char *parameter_name(Elaborator *e, const CFunction *function, int position) {
    const char *name = function->parameters.items[position]->name;
    return *name ? name : string_format(e->arena, "#%d", position + 1);
}

static bool holds_integer(CType type, int64_t value) {
    if (type.kind == C_UNSIGNED) return value >= 0 && (type.bits == 64 || value >> type.bits == 0);
    if (type.kind != C_SIGNED || type.bits == 64) return true;
    int64_t limit = (int64_t)1 << (type.bits - 1);
    return -limit <= value && value < limit;
}

/* C would narrow an argument silently. Here the model has to ask for that. */
static Value *convert_argument(Elaborator *e, const CFunction *function, int position,
                               const Object *argument) {
    CType type = function->parameters.items[position]->type;
    Element wanted = element_widened(c_type_element(type));
    const char *what = string_format(e->arena, "the argument `%s` of `%s`",
                                     parameter_name(e, function, position), function->name);
    Element given = common_element(e, OBJECTS(argument), what);
    bool fits = wider_element(given, wanted) == wanted;
    if (argument->kind == OBJECT_INTEGER)
        fits = wanted != ELEMENT_BOOL &&
               (!object_is_constant(argument) || holds_integer(type, size_value(argument->size)));
    if (!fits)
        reject(e, "%s has the C type `%s`, which can't hold %s%s", what, type.spelling,
               object_describe(e->arena, argument),
               argument->kind == OBJECT_TENSOR
                   ? string_format(e->arena, "; convert it with `%s(...)`",
                                   element_name(c_type_element(type)))
                   : "");
    return to_element(e, argument, wanted);
}

static bool has_tensor(Objects arguments, bool (*is_wanted)(Element)) {
    EACH (i, arguments) {
        const Object *argument = arguments.items[i];
        if (!acts_as_number(argument) && is_wanted(argument->value->type.element)) return true;
    }
    return false;
}

static bool is_double(Element element) {
    return element == ELEMENT_F64;
}

static bool is_narrow_integer(Element element) {
    return element_is_narrow(element) && !element_is_float(element);
}

/* A result is an f64 or a narrow integer only if an argument is, so C's types don't draw a model
 * out of f32 and i32. With no floats among the tensors, a double takes the type of what it meets,
 * as a number does. */
static const Object *make_result(Elaborator *e, Value *result, Objects arguments) {
    Element element = result->type.element;
    if (is_narrow_integer(element) && !has_tensor(arguments, is_narrow_integer))
        return make_tensor(e, build_convert(&e->builder, result, ELEMENT_I32));
    if (!is_double(element) || has_tensor(arguments, is_double)) return make_tensor(e, result);
    Value *single = build_convert(&e->builder, result, ELEMENT_F32);
    return has_tensor(arguments, element_is_float) ? make_tensor(e, single)
                                                   : make_number_tensor(e, single, result);
}

static const Object *call_foreign(Elaborator *e, const Builtin *builtin,
                                  const Object *const *arguments) {
    const CFunction *function = ((const Foreign *)builtin)->function;
    c_check_signature(&e->imports, function);
    Objects given = {0};
    Values values = {0};
    Shape shape = {0};
    EACH (i, function->parameters) {
        PUSH(e->arena, given, arguments[i]);
        PUSH(e->arena, values, convert_argument(e, function, i, arguments[i]));
        const Shape *own = &LAST(values)->type.shape;
        if (!broadcast_with(e, &shape, own))
            reject(e, "`%s` can't broadcast %s with %s", function->name,
                   shape_string(e->arena, &shape), shape_string(e->arena, own));
    }
    EACH (i, values)
        values.items[i] = stretch(e, values.items[i], shape);
    return make_result(e, c_call(&e->imports, function, shape, values), given);
}

static const Object *make_foreign(Elaborator *e, const CFunction *function) {
    Foreign *foreign = NEW(e->arena, Foreign);
    *foreign = (Foreign){{function->name, .run = call_foreign}, function};
    Formals formals = {0};
    EACH (i, function->parameters)
        PUSH(e->arena, formals, (Formal){.name = parameter_name(e, function, i)});
    return make_object(e,
                       (Object){OBJECT_BUILTIN, .builtin = &foreign->builtin, .formals = formals});
}

bool is_c_path(const char *path) {
    return string_ends_with(path, ".c") || string_ends_with(path, ".h");
}

const Scope *import_c_file(Elaborator *e, const Source *source) {
    Error error = {.arena = e->arena};
    const CFile *file = c_read_file(e->arena, source, e->options->include_paths, &error);
    if (!file && error.fault == FAULT_INTERNAL)
        fail_as(e->bailout.error, FAULT_INTERNAL, "%s", error.message);
    if (!file) {
        error.span.caller = arena_copy(e->arena, &e->builder.span, sizeof(Span));
        bail_out(&e->bailout, error.span.source ? error.span : e->builder.span, "%s",
                 error.message);
    }
    EACH (i, file->sources) {
        const Source *read = file->sources.items[i];
        PUSH(e->arena, e->c_sources, read);
        if (!strings_contain(e->module->source_paths, read->path))
            PUSH(e->arena, e->module->source_paths, read->path);
    }
    Scope *scope = scope_create(e->arena, (ScopeView){0});
    scope->is_file = true;
    EACH (i, file->functions) {
        const CFunction *function = file->functions.items[i];
        scope_assign(e->arena, scope, function->name, make_foreign(e, function));
    }
    return scope;
}
