/* The function `update`, which is one call of the model's optimiser:
 *
 *     successors, metrics = optimizer(parameters, step, steps)
 *
 * Each trained parameter is a record of its `name`, `value`, `grad` and a tensor for each name in
 * `optimizer.slots`. Its successor is a record of the next `value` and slots. */
#include "frontend/slc/elaborator.h"

#include <fnmatch.h>

/* One of the tensors in each parameter's record, such as its value, its gradient or a slot. */
typedef struct Field {
    const char *name;   /* its name in the record */
    const char *prefix; /* the prefix of its argument's name */
    bool has_successor;
} Field;

typedef struct Update {
    Elaborator *e;
    Function *function;
    VECTOR(const Parameter *) trained;
    VECTOR(Field) fields;
    Values results;
} Update;

static bool has_matching_name(const Parameter *parameter, const char *pattern) {
    EACH (i, parameter->aliases)
        if (!fnmatch(pattern, parameter->aliases.items[i], 0)) return true;
    return !fnmatch(pattern, parameter->name, 0);
}

static void freeze(Elaborator *e, const char *pattern) {
    Names names = {0};
    bool has_matched = false;
    EACH (i, e->module->parameters) {
        Parameter *parameter = e->module->parameters.items[i];
        PUSH(e->arena, names, parameter->name);
        if (has_matching_name(parameter, pattern)) has_matched = parameter->is_buffer = true;
    }
    if (!has_matched)
        bail_out(&e->bailout, (Span){0}, "--freeze %s: no parameter's name matches%s", pattern,
                 suggest_among(e, pattern, names));
}

static void find_trained(Update *update) {
    Elaborator *e = update->e;
    EACH (i, e->options->frozen)
        freeze(e, e->options->frozen.items[i]);
    EACH (i, e->module->parameters) {
        const Parameter *parameter = e->module->parameters.items[i];
        if (parameter->is_buffer) continue;
        if (parameter->type.element != ELEMENT_F32)
            bail_out(&e->bailout, parameter->span,
                     "only f32 parameters are trained, but `%s` is %s; --freeze it, or declare it "
                     "f32 and convert it where it is used",
                     parameter->name, element_name(parameter->type.element));
        PUSH(e->arena, update->trained, parameter);
    }
    if (!update->trained.count)
        bail_out(&e->bailout, (Span){0}, "there is nothing to train: %s",
                 e->options->frozen.count ? "every parameter is frozen"
                                          : "the model has no `param`");
}

/* The span of the last top-level assignment to `optimizer`, or else of the file's first
 * statement. */
static Span optimizer_span(const File *file) {
    Span span = file->statements.items[0]->span;
    EACH (i, file->statements) {
        const Statement *statement = file->statements.items[i];
        if (statement->kind == STATEMENT_ASSIGN && statement->pattern->kind == EXPRESSION_NAME &&
            string_equal(statement->pattern->text, "optimizer"))
            span = statement->span;
    }
    return span;
}

static const Object *find_optimizer(Elaborator *e, const Scope *file) {
    const Object *optimizer = scope_get(file, "optimizer");
    if (optimizer) return optimizer;
    const Object *adamw = exported_object(e, run_library_file(e, "optim.slc"), "AdamW");
    return call_object(e, adamw, (Arguments){0});
}

static void find_fields(Update *update, const Object *optimizer) {
    Elaborator *e = update->e;
    if (optimizer->kind != OBJECT_INSTANCE)
        reject_kind(e, "`optimizer`", "a module, such as `AdamW()`", optimizer);
    PUSH(e->arena, update->fields, (Field){"value", "parameter", true});
    PUSH(e->arena, update->fields, (Field){"grad", "grad", false});
    Objects slots = expect_list(e, instance_field(e, optimizer, "slots"), "`slots`");
    EACH (i, slots) {
        const char *slot = expect_string(e, slots.items[i], "a slot's name");
        bool is_taken = string_equal(slot, "name");
        EACH (j, update->fields)
            is_taken |= string_equal(slot, update->fields.items[j].name);
        if (is_taken) reject(e, "a slot can't be called `%s`: parameters have that field", slot);
        PUSH(e->arena, update->fields,
             (Field){slot, string_format(e->arena, "optimizer.%s", slot), true});
    }
}

static const Object *add_argument(Update *update, const char *name, Type type) {
    Elaborator *e = update->e;
    PUSH(e->arena, update->function->argument_names, name);
    return make_tensor(e, block_argument(&e->builder, type, name));
}

static void add_result(Update *update, const char *name, Value *value) {
    PUSH(update->e->arena, update->function->result_names, name);
    PUSH(update->e->arena, update->results, value);
}

static const Object *declare_parameters(Update *update) {
    Elaborator *e = update->e;
    Objects *values = NEW_ARRAY(e->arena, Objects, update->trained.count), records = {0};
    Names names = {0};
    PUSH(e->arena, names, "name");
    EACH (i, update->trained)
        PUSH(e->arena, values[i],
             make_object(e, (Object){OBJECT_STRING, .text = update->trained.items[i]->name}));
    EACH (f, update->fields) {
        PUSH(e->arena, names, update->fields.items[f].name);
        EACH (i, update->trained) {
            const Parameter *parameter = update->trained.items[i];
            const char *name =
                string_format(e->arena, "%s.%s", update->fields.items[f].prefix, parameter->name);
            PUSH(e->arena, values[i], add_argument(update, name, parameter->type));
        }
    }
    EACH (i, update->trained)
        PUSH(e->arena, records, make_record(e, names, values[i]));
    return make_list(e, records);
}

static Value *expect_float(Elaborator *e, const Object *object, Shape shape, const char *what) {
    Value *value = build_convert(&e->builder, expect_tensor(e, object, what), ELEMENT_F32);
    if (!broadcasts_to(e, &value->type.shape, &shape))
        reject_kind(e, what, type_string(e->arena, &(Type){ELEMENT_F32, shape}), object);
    return stretch(e, value, shape);
}

static void add_successors(Update *update, Field field, Objects successors) {
    Elaborator *e = update->e;
    EACH (i, update->trained) {
        const Parameter *parameter = update->trained.items[i];
        const Object *successor = successors.items[i];
        if (successor->kind != OBJECT_INSTANCE)
            reject_kind(e, "a parameter's successor", "a record", successor);
        const char *what =
            string_format(e->arena, "the next `%s` of `%s`", field.name, parameter->name);
        const Object *next = scope_get(successor->view.scope, field.name);
        if (!next) reject(e, "the optimizer doesn't give %s", what);
        add_result(update, string_format(e->arena, "next.%s.%s", field.prefix, parameter->name),
                   expect_float(e, next, parameter->type.shape, what));
    }
}

static void add_metrics(Update *update, const Scope *metrics) {
    Elaborator *e = update->e;
    EACH (i, metrics->variables) {
        const char *name = metrics->variables.items[i]->name;
        if (strings_contain(update->function->argument_names, name))
            reject(e, "a metric can't be called `%s`", name);
        add_result(update, name,
                   expect_float(e, scope_get(metrics, name), (Shape){0},
                                string_format(e->arena, "the metric `%s`", name)));
    }
}

static void add_results(Update *update, const Object *given) {
    Objects pair = given->kind == OBJECT_LIST ? given->items : (Objects){0};
    if (pair.count != 2 || pair.items[0]->kind != OBJECT_LIST ||
        pair.items[0]->items.count != update->trained.count ||
        pair.items[1]->kind != OBJECT_INSTANCE)
        reject_kind(update->e, "the optimizer's result",
                    "a list with a successor for each parameter, and a record of metrics", given);
    EACH (f, update->fields)
        if (update->fields.items[f].has_successor)
            add_successors(update, update->fields.items[f], pair.items[0]->items);
    add_metrics(update, pair.items[1]->view.scope);
}

Function *elaborate_update(Elaborator *e, const Scope *file) {
    Update update = {e, .function = NEW(e->arena, Function)};
    point_at(e, optimizer_span(e->files.items[0]));
    *update.function = (Function){.name = "update", .role = ROLE_WHOLE, .span = e->builder.span};
    find_trained(&update);
    const Object *optimizer = find_optimizer(e, file);
    find_fields(&update, optimizer);
    const Object *parameters = declare_parameters(&update);
    const Object *step = add_argument(&update, "step", (Type){.element = ELEMENT_I64});
    const Object *steps = add_argument(&update, "steps", (Type){.element = ELEMENT_I64});
    add_results(&update, call_object(e, optimizer,
                                     (Arguments){.positional = OBJECTS(parameters, step, steps)}));
    update.function->body = block_end(&e->builder, update.results);
    return update.function;
}
