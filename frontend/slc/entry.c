/* Entries become the module's functions. */
#include "frontend/slc/elaborator.h"

static bool is_entry(const Object *object) {
    return object->kind == OBJECT_CLOSURE && object->definition->kind == DEFINITION_ENTRY;
}

/* The names of the entries that the file defines, or imports by name. */
static Names entry_names(Elaborator *e, const Scope *file) {
    Names names = {0};
    EACH (i, file->variables) {
        const Variable *variable = file->variables.items[i];
        const Object *object = scope_get(file, variable->name);
        if (variable->origin == ORIGIN_ASSIGNED || !is_entry(object)) continue;
        PUSH(e->arena, names,
             variable->origin == ORIGIN_DECLARED ? object->definition->name : variable->name);
    }
    return names;
}

static bool serves_training(const Elaborator *e, const char *entry) {
    return e->options->is_training &&
           (string_equal(entry, "evaluate") || string_equal(entry, "sample") ||
            string_equal(entry, "sample_sizes"));
}

static Names chosen_entries(Elaborator *e, const Scope *file) {
    Names all = entry_names(e, file), wanted = e->options->entries, chosen = {0};
    if (!all.count)
        bail_out(&e->bailout, (Span){0}, "%s has no entry", e->files.items[0]->source->path);
    EACH (i, wanted)
        if (!strings_contain(all, wanted.items[i]))
            bail_out(&e->bailout, (Span){0}, "the model has no entry `%s`; it has %s",
                     wanted.items[i], join_names(e, all));
    EACH (i, all)
        if (!wanted.count || strings_contain(wanted, all.items[i]) ||
            serves_training(e, all.items[i]))
            PUSH(e->arena, chosen, all.items[i]);
    return chosen;
}

static const Scope *run_top_level(Elaborator *e) {
    e->is_in_entry = false;
    e->entry_scope = NULL;
    e->parameters_declared = 0;
    e->facts = (Facts){0};
    e->steps = 0;
    block_begin(&e->builder);
    return run_model_file(e);
}

static void check_plain(Elaborator *e, const Formal *formal) {
    point_at(e, formal->span);
    if (formal->is_optional || formal->is_variadic)
        reject(e, "an entry's arguments and results are plain tensors, without defaults or `...`");
}

static const char *outer_name(Elaborator *e, const Function *function, const Formal *formal) {
    const char *name = formal->outer_name ? formal->outer_name : formal->name;
    if (strings_contain(function->argument_names, name) ||
        strings_contain(function->result_names, name))
        reject(e, "`%s` names an argument too; the caller needs to tell them apart", name);
    return name;
}

static const Scope *declare_arguments(Elaborator *e, const Object *entry, Function *function) {
    Scope *scope = scope_create(e->arena, entry->view);
    EACH (i, entry->definition->arguments) {
        const Formal *formal = &entry->definition->arguments.items[i];
        check_plain(e, formal);
        if (!formal->type)
            reject(e, "an entry's argument needs a type, as in `%s: f32[B, T]`", formal->name);
        const Object *argument = declare_argument(e, scope, formal);
        scope_assign(e->arena, scope, formal->name, argument);
        PUSH(e->arena, function->argument_names, outer_name(e, function, formal));
        if (argument->kind == OBJECT_COMPLEX)
            PUSH(e->arena, function->complex_names, LAST(function->argument_names));
    }
    return scope;
}

static void declare_results(Elaborator *e, const Definition *entry, Function *function) {
    point_at(e, entry->span);
    if (!entry->results.count) reject(e, "an entry needs a result");
    EACH (i, entry->results) {
        const Formal *formal = &entry->results.items[i];
        check_plain(e, formal);
        PUSH(e->arena, function->result_names, outer_name(e, function, formal));
    }
}

static void collect_from_values(Values values, SizeList *variables) {
    EACH (i, values)
        for (int axis = 0; axis < value_rank(values.items[i]); axis++)
            size_collect_variables(value_extent(values.items[i], axis), variables);
}

void collect_block_variables(const Block *block, SizeList *variables) {
    collect_from_values(block->arguments, variables);
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        collect_from_values(op->results, variables);
        if (op->attributes.start) size_collect_variables(op->attributes.start, variables);
        if (op->attributes.length) size_collect_variables(op->attributes.length, variables);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            collect_block_variables(op->regions[region], variables);
    }
}

static bool sizes_contain(SizeList sizes, const Size *size) {
    EACH (i, sizes)
        if (sizes.items[i] == size) return true;
    return false;
}

static bool mentions_only(const Size *size, SizeList variables) {
    SizeList own = {0};
    size_collect_variables(size, &own);
    EACH (i, own)
        if (!sizes_contain(variables, own.items[i])) return false;
    return true;
}

static bool mentions_any(const Size *size, SizeList variables) {
    EACH (i, variables)
        if (size_mentions(size, variables.items[i])) return true;
    return false;
}

/* Adds every variable that an equality links to these. Shapes may have been matched through a chain
 * of equalities, so the whole chain has to be checked. */
static void add_equated(const Elaborator *e, SizeList *variables) {
    for (int before = -1; before != variables->count;) {
        before = variables->count;
        EACH (i, e->facts.zeros)
            if (mentions_any(e->facts.zeros.items[i], *variables))
                size_collect_variables(e->facts.zeros.items[i], variables);
    }
}

/* Decides which dimensions and requirements an entry has. A top-level requirement on a dimension
 * that this entry doesn't use is left to the entries that do. */
static void settle_dimensions(Elaborator *e, Function *function, int top_level_requirements) {
    SizeList used = {0};
    collect_block_variables(function->body, &used);
    for (int i = top_level_requirements; i < e->facts.requirements.count; i++)
        size_collect_variables(e->facts.requirements.items[i].margin, &used);
    add_equated(e, &used);
    EACH (i, e->facts.requirements)
        if (mentions_only(e->facts.requirements.items[i].margin, used))
            PUSH(e->arena, function->requirements, e->facts.requirements.items[i]);
    EACH (i, e->module->dimensions)
        if (sizes_contain(used, e->module->dimensions.items[i]))
            PUSH(e->arena, function->dimensions, e->module->dimensions.items[i]);
}

static Function *elaborate_entry(Elaborator *e, const char *name) {
    const Scope *file = run_top_level(e);
    const Object *entry = scope_get(file, name);
    if (!is_entry(entry)) entry = scope_get(file, string_format(e->arena, HIDDEN_ENTRY "%s", name));
    int top_level_requirements = e->facts.requirements.count;
    e->is_in_entry = true;
    e->entry_scope = e->builder.scope;
    Function *function = NEW(e->arena, Function);
    *function = (Function){.name = name, .role = ROLE_WHOLE, .span = entry->definition->span};
    const Scope *arguments = declare_arguments(e, entry, function);
    declare_results(e, entry->definition, function);
    Objects results = run_entry_body(e, arguments, entry->definition);
    Values values = {0};
    EACH (i, results) {
        bool is_complex = results.items[i]->kind == OBJECT_COMPLEX;
        point_at(e, entry->definition->results.items[i].span);
        PUSH(e->arena, values,
             is_complex ? to_pairs(e, results.items[i]) : results.items[i]->value);
        if (is_complex) PUSH(e->arena, function->complex_names, function->result_names.items[i]);
    }
    end_entry(e, function, values);
    settle_dimensions(e, function, top_level_requirements);
    return function;
}

static Function *elaborate_optimizer(Elaborator *e) {
    const Scope *file = run_top_level(e);
    int top_level_requirements = e->facts.requirements.count;
    e->is_in_entry = true;
    Function *update = elaborate_update(e, file);
    settle_dimensions(e, update, top_level_requirements);
    return update;
}

void elaborate_entries(Elaborator *e) {
    const Scope *file = run_top_level(e);
    block_end(&e->builder, (Values){0});
    check_defines(e);
    name_parameters(e);
    Bindings fixed = fixed_dimensions(e);
    Names names = chosen_entries(e, file);
    /* The functions join the module last, since `stream` runs passes on all that it holds. */
    VECTOR(Function *) functions = {0};
    EACH (i, names)
        PUSH(e->arena, functions, elaborate_entry(e, names.items[i]));
    if (e->options->is_training) PUSH(e->arena, functions, elaborate_optimizer(e));
    EACH (i, functions) {
        check_no_draws(e, functions.items[i]->body);
        PUSH(e->arena, e->module->functions, functions.items[i]);
    }
    if (fixed.count) specialize_module(e, fixed);
}
