/* Verifies a module's tables, scopes and signatures. Typing rules are in verify_op.c. */
#include "ir/tensor/verify.h"

#include "ir/tensor/syntax.h"
#include "ir/tensor/verify_op.h"

typedef struct ValueRecord {
    const Value *value;       /* the one that has this id */
    const Function *function; /* the last that defined it */
    bool is_visible;
} ValueRecord;

typedef struct Verifier {
    Arena *scratch;
    const Module *module;
    Error *error;
    ValueRecord *values; /* by id */
    Map parameters;      /* by name */
    Map functions;       /* by role and name */
    Map states;          /* by name: the first streaming form */
    Map variables;       /* the atoms in scope */
    const Function *function;
    Span span;
} Verifier;

static bool require(Verifier *verifier, bool holds, const char *rule) {
    return holds || fail(verifier->error, verifier->span, "%s", rule);
}

static bool check_size(Verifier *verifier, const Size *size);

static bool check_atom(Verifier *verifier, const Atom *atom) {
    if (atom->kind != ATOM_VARIABLE)
        return check_size(verifier, atom->left) && check_size(verifier, atom->right);
    return map_get_pointer(&verifier->variables, atom) ||
           fail(verifier->error, verifier->span, "the variable '%s' is not in scope", atom->name);
}

static bool check_size(Verifier *verifier, const Size *size) {
    if (!size) return require(verifier, false, "a size is missing");
    if (!require(verifier, size->owner == &verifier->module->sizes, "a size is another module's"))
        return false;
    for (int i = 0; i < size->count; i++)
        for (int j = 0; j < size->terms[i].degree; j++)
            if (!check_atom(verifier, size->terms[i].factors[j])) return false;
    return true;
}

static bool bind_variable(Verifier *verifier, const Size *variable) {
    if (!require(verifier, variable && size_is_variable(variable), "only a variable can be bound"))
        return false;
    const Atom *atom = size_atom(variable);
    if (map_get_pointer(&verifier->variables, atom))
        return fail(verifier->error, verifier->span, "the variable '%s' is bound twice",
                    atom->name);
    map_set_pointer(verifier->scratch, &verifier->variables, atom, atom);
    return true;
}

static bool check_type(Verifier *verifier, const Type *type) {
    if (!require(verifier, (unsigned)type->element < TENSOR_ELEMENT_COUNT,
                 "a value can't have this element type") ||
        !require(verifier, (unsigned)type->shape.rank <= MAX_RANK, "a type is malformed"))
        return false;
    for (int i = 0; i < type->shape.rank; i++) {
        const Size *extent = type->shape.extents[i];
        if (!check_size(verifier, extent) ||
            !require(verifier, extent->range.most >= 0, "an extent is negative"))
            return false;
    }
    return true;
}

/* `op` is NULL for a block's arguments. */
static bool define_values(Verifier *verifier, Values values, const Op *op) {
    EACH (i, values) {
        const Value *value = values.items[i];
        if (!require(verifier, value->id >= 0 && value->id < verifier->module->value_count,
                     "a value's id is out of range"))
            return false;
        ValueRecord *record = &verifier->values[value->id];
        if (!require(verifier, !record->value || record->value == value,
                     "two values share an id") ||
            !require(verifier, record->function != verifier->function,
                     "a value is defined twice") ||
            !require(verifier, value->op == op && value->position == i,
                     "a value doesn't point back at its definition") ||
            !check_type(verifier, &value->type))
            return false;
        *record = (ValueRecord){value, verifier->function, true};
    }
    return true;
}

static void hide_values(Verifier *verifier, Values values) {
    EACH (i, values)
        verifier->values[values.items[i]->id].is_visible = false;
}

static bool check_uses(Verifier *verifier, Values values) {
    EACH (i, values) {
        const Value *value = values.items[i];
        bool is_visible = value && value->id >= 0 && value->id < verifier->module->value_count &&
                          verifier->values[value->id].value == value &&
                          verifier->values[value->id].is_visible;
        if (!require(verifier, is_visible, "a value is used where it is not defined")) return false;
    }
    return true;
}

static bool check_attribute(Verifier *verifier, const Op *op, const AttributeInfo *attribute) {
    const void *field = attribute_field(op, attribute);
    const Parameter *parameter = op->attributes.parameter;
    const External *external = op->attributes.external;
    bool is_valid = true;
    switch (attribute->form) {
    case FORM_SCALAR_OP: is_valid = (unsigned)op->attributes.scalar < SCALAR_OP_COUNT; break;
    case FORM_AXES: is_valid = (unsigned)((const Axes *)field)->count <= MAX_RANK; break;
    case FORM_SIZE: {
        const Size *size = *(const Size *const *)field;
        bool is_binding = op_binds_variable(op) && attribute->bit == HAS_START;
        if (size && !is_binding) return check_size(verifier, size);
        is_valid = size != NULL;
        break;
    }
    case FORM_PARAMETER:
        is_valid = parameter && map_get_string(&verifier->parameters, parameter->name) == parameter;
        if (is_valid && parameter->is_prepared)
            return require(verifier, verifier->function->role != ROLE_PREPARE,
                           "the prepare function reads a prepared parameter");
        break;
    case FORM_EXTERNAL: is_valid = external && external->symbol && external->signature; break;
    case FORM_TEXT: is_valid = op->attributes.text != NULL; break;
    default: break;
    }
    return is_valid || fail(verifier->error, op->span, "%s: '%s' is missing or invalid",
                            op_info(op->kind)->name, attribute->name);
}

static bool check_layout(Verifier *verifier, const Op *op) {
    if (!require(verifier, (unsigned)op->kind < OP_KIND_COUNT, "unknown kind of operation"))
        return false;
    const OpInfo *info = op_info(op->kind);
    if (info->operand_count != VARIADIC && op->operands.count != info->operand_count)
        return fail(verifier->error, op->span, "%s: wrong number of operands", info->name);
    if (!info->region_count && op->results.count != 1)
        return fail(verifier->error, op->span, "%s: wrong number of results", info->name);
    for (int i = 0; i < COUNT_OF(op->regions); i++)
        if ((op->regions[i] != NULL) != (i < info->region_count))
            return fail(verifier->error, op->span, "%s: wrong number of regions", info->name);
    for (int i = 0; i < ATTRIBUTE_COUNT; i++)
        if ((info->attributes & attribute_table[i].bit) &&
            !check_attribute(verifier, op, &attribute_table[i]))
            return false;
    return true;
}

static bool check_block(Verifier *verifier, const Block *block, Span span);

static bool check_regions(Verifier *verifier, const Op *op) {
    if (op_binds_variable(op) && !bind_variable(verifier, op->attributes.start)) return false;
    for (int i = 0; i < op_info(op->kind)->region_count; i++)
        if (!check_block(verifier, op->regions[i], op->span)) return false;
    if (op_binds_variable(op))
        map_set_pointer(verifier->scratch, &verifier->variables, size_atom(op->attributes.start),
                        NULL);
    return true;
}

static bool check_op(Verifier *verifier, const Op *op) {
    verifier->span = op->span;
    return check_layout(verifier, op) && check_uses(verifier, op->operands) &&
           check_regions(verifier, op) && define_values(verifier, op->results, op) &&
           op_verify(verifier->function, op, verifier->error);
}

static bool check_block(Verifier *verifier, const Block *block, Span span) {
    verifier->span = span;
    if (!define_values(verifier, block->arguments, NULL)) return false;
    EACH (i, block->ops)
        if (!check_op(verifier, block->ops.items[i])) return false;
    verifier->span = span;
    if (!check_uses(verifier, block->results)) return false;
    hide_values(verifier, block->arguments);
    EACH (i, block->ops)
        hide_values(verifier, block->ops.items[i]->results);
    return true;
}

static bool takes_state(Role role) {
    return role > ROLE_RESET;
}

static bool gives_state(Role role) {
    return role >= ROLE_RESET && role != ROLE_QUERY;
}

static bool check_pairs(Verifier *verifier, const Type *type) {
    return require(verifier, type_holds_pairs(type), COMPLEX_RULE);
}

/* The state needs no names. */
static bool check_names(Verifier *verifier, Names names, Values values, int state_count) {
    if (!require(verifier, values.count >= state_count, "part of the state is missing") ||
        !require(verifier, names.count == values.count || names.count == values.count - state_count,
                 "each argument and result needs one name"))
        return false;
    Map seen = {0};
    for (int i = 0; i < values.count - state_count; i++) {
        if (map_get_string(&seen, names.items[i]))
            return fail(verifier->error, verifier->span, "the name '%s' is used twice",
                        names.items[i]);
        map_set_string(verifier->scratch, &seen, names.items[i], names.items[i]);
        if (function_is_complex(verifier->function, names.items[i]) &&
            !check_pairs(verifier, &values.items[i]->type))
            return false;
    }
    return true;
}

static Value **state_values(const Function *function, bool of_arguments) {
    Values values = of_arguments ? function->body->arguments : function->body->results;
    return values.items + (values.count - function->state_count);
}

static bool check_state(Verifier *verifier, bool of_arguments) {
    const Function *function = verifier->function;
    const Function *first = map_get_string(&verifier->states, function->name);
    if (!first) first = function;
    map_set_string(verifier->scratch, &verifier->states, function->name, first);
    bool agrees = first->state_count == function->state_count;
    for (int i = 0; agrees && i < function->state_count; i++)
        agrees = type_equal(&state_values(first, takes_state(first->role))[i]->type,
                            &state_values(function, of_arguments)[i]->type);
    return require(verifier, agrees, "the streaming forms disagree about the state's types");
}

static bool check_streaming_form(Verifier *verifier) {
    const Function *function = verifier->function;
    const Block *body = function->body;
    Role role = function->role;
    bool writes = (role == ROLE_PUSH || role == ROLE_FLUSH) && function_output_count(function);
    const Size *const sizes[] = {function->along, function->written, function->rows,
                                 function->when};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] && !check_size(verifier, sizes[i])) return false;
    return require(verifier, function->along && size_is_variable(function->along),
                   "a streaming form needs a dimension to run along") &&
           require(verifier, function->written || !writes,
                   "a push or a flush must say how much it writes") &&
           require(verifier, (function->rows && function->position) || role != ROLE_RESET_ROW,
                   "a reset_row needs its row and the number of rows") &&
           require(verifier, body->arguments.count == function->state_count || role != ROLE_FLUSH,
                   "a flush takes only the state") &&
           require(verifier,
                   body->results.count == function->state_count ||
                       (role != ROLE_RESET && role != ROLE_RESET_ROW),
                   "a reset gives only the state") &&
           (!takes_state(role) || check_state(verifier, true)) &&
           (!gives_state(role) || check_state(verifier, false));
}

static bool check_prepare(Verifier *verifier) {
    const Function *function = verifier->function;
    if (!require(verifier, !function->body->arguments.count && !function->dimensions.count,
                 "the prepare function takes no arguments or dimensions"))
        return false;
    EACH (i, function->result_names) {
        const char *name = function->result_names.items[i];
        const Parameter *parameter = map_get_string(&verifier->parameters, name);
        if (!parameter || !parameter->is_prepared ||
            !type_equal(&parameter->type, &function->body->results.items[i]->type))
            return fail(verifier->error, function->span,
                        "'%s' is not a prepared parameter of the result's type", name);
    }
    return true;
}

static bool check_signature(Verifier *verifier) {
    const Function *function = verifier->function;
    Role role = function->role;
    int state_count = function->state_count;
    if (!require(verifier, state_count >= 0, "the state's count is negative") ||
        !check_names(verifier, function->argument_names, function->body->arguments,
                     takes_state(role) ? state_count : 0) ||
        !check_names(verifier, function->result_names, function->body->results,
                     gives_state(role) ? state_count : 0))
        return false;
    if (role >= ROLE_RESET) return check_streaming_form(verifier);
    return require(verifier,
                   !state_count && !function->along && !function->position && !function->written &&
                       !function->rows && !function->capacity,
                   "only a streaming form has streaming fields") &&
           (role != ROLE_PREPARE || check_prepare(verifier));
}

static bool check_function(Verifier *verifier, const Function *function) {
    verifier->function = function;
    verifier->span = function->span;
    verifier->variables = (Map){0};
    if (!require(verifier,
                 function->name && function->body && (unsigned)function->role < ROLE_COUNT,
                 "a function is incomplete"))
        return false;
    const char *key = string_format(verifier->scratch, "%d %s", function->role,
                                    function->role == ROLE_PREPARE ? "" : function->name);
    bool is_known = map_get_string(&verifier->functions, key);
    if (!require(verifier, !function->when || (is_known && function->role == ROLE_PUSH),
                 "a special case must follow its push"))
        return false;
    if (is_known && !function->when)
        return fail(verifier->error, function->span, "the function '%s' is defined twice",
                    function->name);
    map_set_string(verifier->scratch, &verifier->functions, key, function);

    EACH (i, function->dimensions)
        if (!bind_variable(verifier, function->dimensions.items[i])) return false;
    if (function->position && !bind_variable(verifier, function->position)) return false;
    if (function->capacity && !bind_variable(verifier, function->capacity)) return false;
    EACH (i, function->requirements)
        if (!check_size(verifier, function->requirements.items[i].margin)) return false;
    return check_block(verifier, function->body, function->span) && check_signature(verifier);
}

static bool check_parameter(Verifier *verifier, const Parameter *parameter) {
    verifier->span = parameter->span;
    if (map_get_string(&verifier->parameters, parameter->name))
        return fail(verifier->error, parameter->span, "the parameter '%s' is declared twice",
                    parameter->name);
    map_set_string(verifier->scratch, &verifier->parameters, parameter->name, parameter);
    return check_type(verifier, &parameter->type) &&
           (!parameter->is_complex || check_pairs(verifier, &parameter->type)) &&
           require(verifier,
                   !element_is_narrow(parameter->precision) ||
                       parameter->type.element == ELEMENT_F32,
                   "only f32 has a precision") &&
           require(verifier, shape_is_static(&parameter->type.shape),
                   "a parameter's shape must be static");
}

static bool check_all_prepared(Verifier *verifier) {
    const Module *module = verifier->module;
    Map given = {0};
    EACH (i, module->functions) {
        const Function *function = module->functions.items[i];
        if (function->role != ROLE_PREPARE) continue;
        EACH (j, function->result_names)
            map_set_string(verifier->scratch, &given, function->result_names.items[j], function);
    }
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (parameter->is_prepared && !map_get_string(&given, parameter->name))
            return fail(verifier->error, parameter->span, "nothing prepares the parameter '%s'",
                        parameter->name);
    }
    return true;
}

static bool check_module(Verifier *verifier) {
    const Module *module = verifier->module;
    EACH (i, module->dimensions)
        if (!bind_variable(verifier, module->dimensions.items[i])) return false;
    EACH (i, module->parameters)
        if (!check_parameter(verifier, module->parameters.items[i])) return false;
    EACH (i, module->functions)
        if (!check_function(verifier, module->functions.items[i])) return false;
    return check_all_prepared(verifier);
}

bool module_verify(const Module *module, Error *error) {
    Arena scratch = {0};
    Verifier verifier = {.scratch = &scratch, .module = module, .error = error};
    verifier.values = NEW_ARRAY(&scratch, ValueRecord, module->value_count + 1);
    bool had_failed = error->fault != FAULT_NONE;
    bool is_valid = check_module(&verifier);
    if (!is_valid && !had_failed) error->fault = FAULT_INTERNAL;
    arena_release(&scratch);
    return is_valid;
}
