#include "ir/interface/interface.h"

#include "ir/interface/history.h"
#include "ir/tensor/print.h"
#include "support/integer.h"

#include <ctype.h>

static const struct {
    const char *name, *text;
} statuses[STATUS_COUNT] = {
#define X(name, text) {#name, text},
    INTERFACE_STATUSES(X)
#undef X
};

const char *status_name(Status status) {
    return statuses[status].name;
}

const char *status_text(Status status) {
    return statuses[status].text;
}

static const char *upper_case(Arena *arena, const char *text) {
    Text upper = {.arena = arena};
    for (; *text; text++)
        text_format(&upper, "%c", toupper((unsigned char)*text));
    return text_string(&upper);
}

static Record *record_create(Arena *arena, const char *stem, const char *suffix) {
    Record *record = NEW(arena, Record);
    record->name = string_format(arena, "%s_%s", stem, suffix);
    return record;
}

static void add_field(Arena *arena, Record *record, const char *name, LoopType type,
                      const char *comment) {
    PUSH(arena, record->fields, (Field){name, type, comment});
}

/* A version, and then pointers. The list of their names ends in NULL. */
static const Record *create_table(Arena *arena, const char *name, const char *const *pointers) {
    Record *table = record_create(arena, "sluice", name);
    add_field(arena, table, "version", loop_type(MACHINE_I32), NULL);
    for (; *pointers; pointers++)
        add_field(arena, table, *pointers, loop_pointer_type(MACHINE_VOID, false), NULL);
    return table;
}

static void create_fixed_records(Arena *arena, Interface *interface, bool has_device) {
    LoopType memory = loop_pointer_type(MACHINE_VOID, false);
    Record *fault = record_create(arena, interface->prefix, "fault");
    Record *context = record_create(arena, interface->prefix, "context");
    LoopType fault_pointer =
        loop_named_pointer_type(string_format(arena, "%s *", fault->name), false);
    // clang-format off
#define FIELD(position, type, name, comment) \
    {#name, _Generic((type){0}, size_t: loop_type(MACHINE_SIZE), int64_t: loop_type(MACHINE_I64), \
                     void *: memory, CompiledFault *: fault_pointer, \
                     default: loop_named_pointer_type(#type, true)), comment},
    // clang-format on
    const Field fault_fields[] = {INTERFACE_FAULT_FIELDS(FIELD)};
    const Field context_fields[] = {INTERFACE_CONTEXT_FIELDS(FIELD)};
#undef FIELD
    for (int i = 0; i < COUNT_OF(fault_fields); i++)
        PUSH(arena, fault->fields, fault_fields[i]);
    for (int i = 0; i < CONTEXT_DEVICE + has_device; i++)
        PUSH(arena, context->fields, context_fields[i]);

    interface->fault = fault;
    interface->context = context;
    interface->pool =
        create_table(arena, "pool", (const char *[]){"self", "thread_count", "run", NULL});
    if (has_device)
        interface->device = create_table(
            arena, "device",
            (const char *[]){"self", "begin", "use", "launch", "multiply", "read", "end", NULL});
}

static void lay_out_weights(Module *module, Interface *interface) {
    const Function *prepare = module_find_function(module, NULL, ROLE_PREPARE);
    if (!prepare) return;
    Map read = {0}, prepared = {0};
    block_find_parameters(module->arena, prepare->body, &read);
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (parameter->is_prepared)
            map_set_string(module->arena, &prepared, parameter->name, parameter);
        if (map_get_pointer(&read, parameter))
            PUSH(module->arena, interface->parameters, parameter);
    }
    EACH (i, prepare->result_names) {
        const Parameter *parameter = map_get_string(&prepared, prepare->result_names.items[i]);
        PUSH(module->arena, interface->weights, (PackedWeight){parameter, interface->packed_size});
        int64_t bytes = size_value(shape_count(&module->sizes, &parameter->type.shape)) *
                        element_bytes(parameter_storage(parameter));
        interface->packed_size += round_up(bytes, BUFFER_ALIGNMENT);
    }
}

static void add_tensor_fields(Arena *arena, Record *record, Map *taken, Names names, Values values,
                              int count, bool is_const) {
    for (int i = 0; i < count; i++) {
        const Type *type = &values.items[i]->type;
        add_field(arena, record, unique_identifier(arena, taken, names.items[i]),
                  loop_pointer_type(machine_storing(type->element), is_const),
                  string_format(arena, "%s: %s", names.items[i], type_string(arena, type)));
    }
}

static Call create_call(Arena *arena, const Entry *entry, const Function *function, Role role) {
    Call call = {function, entry->symbol, NULL};
    if (role != ROLE_WHOLE)
        call.symbol = string_format(arena, "%s_%s", entry->symbol, role_name(role));
    if (role == ROLE_RESET_ROW) {
        call.args = entry->calls[ROLE_RESET].args;
        return call;
    }
    Record *args = record_create(arena, call.symbol, "args");
    Map taken = {0};
    add_tensor_fields(arena, args, &taken, function->argument_names, function->body->arguments,
                      function_input_count(function), true);
    add_tensor_fields(arena, args, &taken, function->result_names, function->body->results,
                      function_output_count(function), false);
    call.args = args;
    return call;
}

/* The hash covers all the code that writes or reads a stream's state, so a state of another model
 * is refused even when its layout happens to be the same. */
static int64_t hash_stream(Module *module, const Entry *entry) {
    Text text = {.arena = module->arena};
    const Function *prepare = module_find_function(module, NULL, ROLE_PREPARE);
    if (prepare) function_print(&text, module, prepare);
    for (Role role = ROLE_RESET; role < ROLE_COUNT; role++)
        if (entry->calls[role].function) function_print(&text, module, entry->calls[role].function);
    return (int64_t)(hash_bytes(text.data, text.length) >> 1 | 1);
}

static void lay_out_state(Module *module, Entry *entry) {
    const Function *push = entry->calls[ROLE_PUSH].function;
    const Size *alignment = size_constant(&module->sizes, BUFFER_ALIGNMENT);
    int64_t header = (STATE_DIMENSIONS + entry->dimensions.count) * (int64_t)sizeof(int64_t);
    const Size *end = size_constant(&module->sizes, round_up(header, BUFFER_ALIGNMENT));
    int64_t cursors = 0;
    for (int slot = 0; slot < push->state_count; slot++) {
        PUSH(module->arena, entry->state_offsets, end);
        Sliding sliding = sliding_of_slot(push, slot);
        const Size *bytes = type_bytes(&module->sizes, &sliding.type);
        end = size_add(end, size_multiply(size_ceildiv(bytes, alignment), alignment));
        if (sliding.period) cursors = push->state_count;
    }
    PUSH(module->arena, entry->state_offsets, end);
    entry->state_size =
        size_offset(end, round_up(cursors * (int64_t)sizeof(int64_t), BUFFER_ALIGNMENT));
    entry->state_hash = hash_stream(module, entry);
}

static void lay_out_fingerprint(Interface *interface) {
    bool streams = false;
    EACH (i, interface->entries)
        streams |= entry_streams(interface->entries.items[i]);
    if (!streams || !interface->parameters.count || !interface->packed_size) return;
    interface->fingerprint_offset = interface->packed_size;
    interface->packed_size += BUFFER_ALIGNMENT;
}

/* An entry's symbols are its own name with a suffix, and must differ from all others. */
static const char *claim_symbol(Arena *arena, Map *taken, const char *prefix, const char *name) {
    static const char *const suffixes[] = {
        "dims",       "args",      "workspace_size", "stream_workspace_size",
        "state_size", "reset",     "reset_args",     "reset_row",
        "push",       "push_args", "flush",          "flush_args",
        "query",      "query_args"};
    for (;;) {
        const char *symbol =
            unique_identifier(arena, taken, string_format(arena, "%s_%s", prefix, name));
        bool is_free = true;
        for (int i = 0; i < COUNT_OF(suffixes); i++) {
            const char *longer = string_format(arena, "%s_%s", symbol, suffixes[i]);
            is_free &= !map_get_string(taken, longer);
            map_set_string(arena, taken, longer, taken);
        }
        if (is_free) return symbol;
    }
}

static Entry *create_entry(Module *module, const Function *first, const char *symbol) {
    Arena *arena = module->arena;
    Entry *entry = NEW(arena, Entry);
    *entry =
        (Entry){first->name, symbol, upper_case(arena, symbol), .dimensions = first->dimensions};
    Record *dims = record_create(arena, symbol, "dims");
    Map taken = {0};
    EACH (i, entry->dimensions)
        add_field(arena, dims,
                  unique_identifier(arena, &taken, size_string(entry->dimensions.items[i])),
                  loop_type(MACHINE_I64), NULL);
    entry->dims = dims;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        const Function *function = module_find_function(module, first->name, role);
        bool is_exported = role == ROLE_RESET_ROW ? entry->calls[ROLE_RESET].function : function;
        if (role != ROLE_PREPARE && is_exported)
            entry->calls[role] = create_call(arena, entry, function, role);
    }
    EACH (i, module->functions)
        if (module->functions.items[i]->when &&
            string_equal(module->functions.items[i]->name, first->name))
            entry->special_push = module->functions.items[i];
    if (entry_streams(entry)) lay_out_state(module, entry);
    return entry;
}

Interface *interface_create(Module *module, const char *prefix, bool has_device) {
    static const char *const shared_names[] = {"status",     "status_text", "fault",
                                               "context",    "weights",     "parameter",
                                               "parameters", "prepare",     "embedded_weights"};
    Arena *arena = module->arena;
    Interface *interface = NEW(arena, Interface);
    Map taken = {0};
    interface->module = module;
    interface->prefix = prefix = unique_identifier(arena, &taken, prefix);
    interface->macro_prefix = upper_case(arena, prefix);
    interface->status_type =
        (LoopType){MACHINE_I32, .spelling = string_format(arena, "%s_status", prefix)};
    interface->weights_type =
        loop_named_pointer_type(string_format(arena, "const %s_weights *", prefix), true);
    create_fixed_records(arena, interface, has_device);
    lay_out_weights(module, interface);
    for (int i = 0; i < COUNT_OF(shared_names); i++)
        map_set_string(arena, &taken, string_format(arena, "%s_%s", prefix, shared_names[i]),
                       module);
    EACH (i, module->functions) {
        const Function *function = module->functions.items[i];
        if (function->role == ROLE_PREPARE || interface_find_entry(interface, function->name))
            continue;
        const char *symbol = claim_symbol(arena, &taken, prefix, function->name);
        PUSH(arena, interface->entries, create_entry(module, function, symbol));
    }
    lay_out_fingerprint(interface);
    return interface;
}

const Entry *interface_find_entry(const Interface *interface, const char *name) {
    EACH (i, interface->entries)
        if (string_equal(interface->entries.items[i]->name, name))
            return interface->entries.items[i];
    return NULL;
}
