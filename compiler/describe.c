#include "compiler/describe.h"

#include "compiler/arrays.h"

#include <assert.h>

Role call_role(CallKind kind) {
    static const Role roles[CALL_COUNT] = {ROLE_WHOLE, ROLE_RESET, ROLE_PUSH, ROLE_FLUSH,
                                           ROLE_QUERY};
    return roles[kind];
}

static int position_of(SizeList dimensions, const Size *variable) {
    EACH (i, dimensions)
        if (dimensions.items[i] == variable) return i;
    return -1;
}

static Formula constant(int64_t value) {
    return (Formula){.kind = FORMULA_CONSTANT, .value = value};
}

static Formula combine(Arena *arena, FormulaKind kind, Formula left, Formula right) {
    return (Formula){kind, 0, arena_copy(arena, &left, sizeof left),
                     arena_copy(arena, &right, sizeof right)};
}

static Formula formula_of(const Size *size, SizeList dimensions);

static Formula formula_of_atom(const Atom *atom, SizeList dimensions) {
    if (atom->kind == ATOM_VARIABLE) {
        int position = position_of(dimensions, atom->size);
        assert(position >= 0);
        return (Formula){.kind = FORMULA_DIMENSION, .value = position};
    }
    if (atom->kind == ATOM_CEIL_LOG) return formula_of(size_expand_log(atom), dimensions);
    Formula left = formula_of(atom->left, dimensions);
    if (atom->kind == ATOM_BOUNDED) return left;
    FormulaKind kind = atom->kind == ATOM_MIN   ? FORMULA_MIN
                       : atom->kind == ATOM_MAX ? FORMULA_MAX
                                                : FORMULA_FLOORDIV;
    return combine(atom->size->owner->arena, kind, left, formula_of(atom->right, dimensions));
}

static Formula formula_of(const Size *size, SizeList dimensions) {
    Arena *arena = size->owner->arena;
    Formula sum = constant(0);
    EACH (i, *size) {
        const Term *term = &size->terms[i];
        Formula product = constant(term->coefficient);
        for (int j = 0; j < term->degree; j++) {
            Formula factor = formula_of_atom(term->factors[j], dimensions);
            bool is_alone = j == 0 && term->coefficient == 1;
            product = is_alone ? factor : combine(arena, FORMULA_MULTIPLY, product, factor);
        }
        sum = i ? combine(arena, FORMULA_ADD, sum, product) : product;
    }
    return sum;
}

static const char *outer_type_string(Arena *arena, const Type *type, bool is_complex) {
    if (!is_complex) return type_string(arena, type);
    Shape shape = shape_remove(type->shape, type->shape.rank - 1);
    return string_format(arena, "c64%s", shape_string(arena, &shape));
}

static ModelTensor describe_tensor(Arena *arena, const char *name, const Type *type,
                                   bool is_complex, SizeList dimensions) {
    Formula *shape = NEW_ARRAY(arena, Formula, type->shape.rank);
    for (int axis = 0; axis < type->shape.rank; axis++)
        shape[axis] = formula_of(type->shape.extents[axis], dimensions);
    return (ModelTensor){name,          outer_type_string(arena, type, is_complex),
                         type->element, type->shape.rank,
                         shape,         is_complex};
}

static ModelTensor *describe_tensors(Arena *arena, const Function *function, Names names,
                                     Values values) {
    ModelTensor *tensors = NEW_ARRAY(arena, ModelTensor, values.count);
    EACH (i, values)
        tensors[i] =
            describe_tensor(arena, names.items[i], &values.items[i]->type,
                            function_is_complex(function, names.items[i]), function->dimensions);
    return tensors;
}

static ModelRequirement *describe_requirements(Arena *arena, const Function *function) {
    ModelRequirement *described = NEW_ARRAY(arena, ModelRequirement, function->requirements.count);
    EACH (i, function->requirements) {
        const Requirement *requirement = &function->requirements.items[i];
        Span span = span_in_user_code(requirement->span);
        described[i] = (ModelRequirement){
            formula_of(requirement->margin, function->dimensions), requirement->text,
            span.source ? string_format(arena, "%s:%d", span.source->path, span.line) : NULL};
    }
    return described;
}

static ModelEntry describe_entry(const Module *module, const Function *function) {
    Arena *arena = module->arena;
    SizeList sizes = function->dimensions;
    ModelDimension *dimensions = NEW_ARRAY(arena, ModelDimension, sizes.count);
    EACH (i, sizes) {
        const Size *size = sizes.items[i];
        dimensions[i] =
            (ModelDimension){size_string(size), size->range.least,
                             size == module->streamed ? module->longest_push : size->range.most};
    }
    const Block *body = function->body;
    return (ModelEntry){
        .name = function->name,
        .dimension_count = sizes.count,
        .requirement_count = function->requirements.count,
        .argument_count = body->arguments.count,
        .result_count = body->results.count,
        .dimensions = dimensions,
        .requirements = describe_requirements(arena, function),
        .arguments = describe_tensors(arena, function, function->argument_names, body->arguments),
        .results = describe_tensors(arena, function, function->result_names, body->results),
        .streamed = -1,
        .sample_rate = module->sample_rate,
    };
}

static ModelSetting *describe_settings(const Module *module) {
    ModelSetting *settings = NEW_ARRAY(module->arena, ModelSetting, module->settings.count);
    EACH (i, module->settings) {
        SettingUse use = module->settings.items[i];
        settings[i] = (ModelSetting){use.pattern, use.value, use.absent, use.null};
    }
    return settings;
}

Model *describe_entries(const Module *module) {
    VECTOR(ModelEntry) entries = {0};
    EACH (i, module->functions)
        if (module->functions.items[i]->role == ROLE_WHOLE)
            PUSH(module->arena, entries, describe_entry(module, module->functions.items[i]));
    Model *model = NEW(module->arena, Model);
    *model = (Model){.entry_count = entries.count, .entries = entries.items};
    model->setting_count = module->settings.count;
    model->settings = describe_settings(module);
    return model;
}

static const int *find_tensors(Arena *arena, Names names, int count, const ModelTensor *tensors,
                               int tensor_count) {
    int *positions = NEW_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++) {
        positions[i] = model_tensor_find(tensors, tensor_count, names.items[i]);
        assert(positions[i] >= 0);
    }
    return positions;
}

static ModelCall describe_call(Arena *arena, const ModelEntry *entry, const Function *function) {
    ModelCall call = {.exists = true,
                      .input_count = function_input_count(function),
                      .output_count = function_output_count(function)};
    call.inputs = find_tensors(arena, function->argument_names, call.input_count, entry->arguments,
                               entry->argument_count);
    call.outputs = find_tensors(arena, function->result_names, call.output_count, entry->results,
                                entry->result_count);
    if (function->written)
        call.most_written = formula_of(size_ceiling(function->written), function->dimensions);
    return call;
}

static ModelParameter describe_parameter(Arena *arena, const Parameter *parameter) {
    static const Distribution distributions[] = {[INITIAL_CONSTANT] = DRAW_CONSTANT,
                                                 [INITIAL_UNIFORM] = DRAW_UNIFORM,
                                                 [INITIAL_NORMAL] = DRAW_NORMAL,
                                                 [INITIAL_COMPUTED] = DRAW_CONSTANT};
    ModelTensor tensor = describe_tensor(arena, parameter->name, &parameter->type,
                                         parameter->is_complex, (SizeList){0});
    tensor.type = parameter_storage(parameter);
    bool is_narrowed = tensor.type != parameter->type.element;
    return (ModelParameter){tensor,
                            parameter->aliases.count,
                            parameter->aliases.items,
                            distributions[parameter->initializer],
                            {parameter->initial[0], parameter->initial[1]},
                            parameter->recipe,
                            is_narrowed ? NULL : parameter->stored,
                            is_narrowed};
}

/* A parameter that these entries don't read may be stored all the same. */
static void describe_claims(Model *model, const Module *module, Parameters read) {
    Arena *arena = module->arena;
    VECTOR(ModelClaim) claims = {0};
    EACH (i, module->claims)
        PUSH(arena, claims,
             (ModelClaim){module->claims.items[i].pattern, module->claims.items[i].is_claimed});
    Map is_read = {0};
    EACH (i, read)
        map_set_pointer(arena, &is_read, read.items[i], module);
    for (int i = 0; claims.count && i < module->parameters.count; i++) {
        const Parameter *parameter = module->parameters.items[i];
        if (map_get_pointer(&is_read, parameter)) continue;
        PUSH(arena, claims, (ModelClaim){parameter->name, false});
        EACH (j, parameter->aliases)
            PUSH(arena, claims, (ModelClaim){parameter->aliases.items[j], false});
    }
    model->claim_count = claims.count;
    model->claims = claims.items;
}

void describe_calls(Model *model, const Module *module, Parameters parameters) {
    Arena *arena = module->arena;
    ModelEntry *entries = NEW_ARRAY(arena, ModelEntry, model->entry_count);
    for (int i = 0; i < model->entry_count; i++) {
        ModelEntry *entry = &entries[i];
        *entry = model->entries[i];
        for (CallKind kind = 0; kind < CALL_COUNT; kind++) {
            const Function *function = module_find_function(module, entry->name, call_role(kind));
            if (function) entry->calls[kind] = describe_call(arena, entry, function);
            if (!function || kind != CALL_PUSH) continue;
            entry->streamed = position_of(function->dimensions, function->along);
            entry->has_capacity = function->capacity != NULL;
        }
    }
    ModelParameter *described = NEW_ARRAY(arena, ModelParameter, parameters.count);
    EACH (i, parameters)
        described[i] = describe_parameter(arena, parameters.items[i]);
    *model = (Model){model->entry_count,
                     parameters.count,
                     entries,
                     described,
                     .setting_count = module->settings.count,
                     .settings = describe_settings(module)};
    describe_claims(model, module, parameters);
}

Parameters parameters_read(const Module *module) {
    Map read = {0};
    EACH (i, module->functions)
        block_find_parameters(module->arena, module->functions.items[i]->body, &read);
    Parameters parameters = {0};
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (!parameter->is_prepared && map_get_pointer(&read, parameter))
            PUSH(module->arena, parameters, parameter);
    }
    return parameters;
}
