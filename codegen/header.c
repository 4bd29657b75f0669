/* Writes a model's header, as docs/generated-interface.md describes it. */
#include "codegen/c.h"

#include "codegen/c/spelling.h"

#include <inttypes.h>
#include <string.h>

typedef struct Header {
    Text *out;
    Arena *arena;
    const Interface *interface;
    Map macros; /* the macro names taken, since entries may differ only in case */
} Header;

/* Appends text in which `$` stands for the prefix and `@` for the prefix of macros. */
static void append_prefixed(Text *out, const Interface *interface, const char *text) {
    for (; *text; text++) {
        if (*text == '$' || *text == '@')
            text_append(out, *text == '$' ? interface->prefix : interface->macro_prefix);
        else
            text_append_bytes(out, text, 1);
    }
}

static void print(Header *header, const char *text) {
    append_prefixed(header->out, header->interface, text);
}

/* A function that returns a status. `parameters` are separated by commas. */
static void declare(Header *header, const char *symbol, const char *suffix,
                    const char *parameters) {
    Text list = {.arena = header->arena};
    append_prefixed(&list, header->interface, parameters);
    Names parts = {0};
    for (const char *next = text_string(&list); *next; next += strspn(next, ", ")) {
        size_t length = strcspn(next, ",");
        PUSH(header->arena, parts, string_copy(header->arena, next, length));
        next += length;
    }
    const char *start = string_format(header->arena, "%s %s%s",
                                      header->interface->status_type.spelling, symbol, suffix);
    print_signature(header->out, start, parts.items, parts.count);
    print(header, ";\n");
}

static void print_pool(Header *header) {
    print(header,
          "\n/* Threads, from the caller. All models share this definition. */\n"
          "#ifndef SLUICE_POOL_VERSION\n"
          "#define SLUICE_POOL_VERSION 1\n"
          "typedef struct sluice_pool {\n"
          "    int version; /* SLUICE_POOL_VERSION */\n"
          "    void *self;\n"
          "    /* How many threads `run` can use, the caller's included. */\n"
          "    int (*thread_count)(void *self);\n"
          "    /* Calls task(argument, i) once for each i below count, on any threads and in any "
          "order, and\n"
          "     * returns when all are done. */\n"
          "    void (*run)(void *self, void (*task)(void *argument, int index), void *argument, "
          "int count);\n"
          "} sluice_pool;\n"
          "#endif\n");
}

static void print_device(Header *header) {
    print(header,
          "\n/* A GPU, from the caller; see sluice_device.h. All models share this definition. */\n"
          "#ifndef SLUICE_DEVICE_VERSION\n"
          "#define SLUICE_DEVICE_VERSION 1\n"
          "typedef struct sluice_device {\n"
          "    int version; /* SLUICE_DEVICE_VERSION */\n"
          "    void *self;\n"
          "    void (*begin)(void *self, const char *kernels);\n"
          "    void *(*use)(void *self, const void *memory, int64_t bytes, int64_t access);\n"
          "    void (*launch)(void *self, const char *kernel, int64_t number, const int64_t "
          "*words);\n"
          "    void (*multiply)(void *self, const int64_t *words);\n"
          "    void (*read)(void *self, void *to, const void *from, int64_t bytes);\n"
          "    const char *(*end)(void *self, int64_t has_succeeded);\n"
          "} sluice_device;\n"
          "#endif\n");
}

static void print_status_and_context(Header *header) {
    const Interface *interface = header->interface;
    print(header, "\ntypedef enum $_status {\n");
    for (Status status = 0; status < STATUS_COUNT; status++)
        text_format(header->out, "    /* %s */\n    %s_%s = %d%s\n", status_text(status),
                    interface->macro_prefix, status_name(status), (int)status,
                    status + 1 < STATUS_COUNT ? "," : "");
    print(header, "} $_status;\n\n"
                  "const char *$_status_text($_status status);\n\n");
    print_record(header->out, interface->fault);
    print(header, "\n/* What a call borrows. Calls that run at the same time need a workspace "
                  "each. */\n");
    print_record(header->out, interface->context);
}

static void print_weights(Header *header, bool embeds_weights) {
    const Interface *interface = header->interface;
    print(header, "\n/* ---- Weights: packed once, then only read, by any number of calls ---- */\n"
                  "\ntypedef struct $_weights $_weights;\n");
    if (embeds_weights)
        print(header, "\n/* The weights that were compiled in, ready to use. */\n"
                      "const $_weights *$_embedded_weights(void);\n");
    print(header, "\ntypedef struct $_parameter {\n"
                  "    const char *name, *type; /* f32, f16, bf16, i32, i64 or bool */\n"
                  "    int rank;\n"
                  "    const int64_t *shape;\n"
                  "} $_parameter;\n\n");
    const char *macro = interface->macro_prefix;
    text_format(header->out, "#define %s_PARAMETER_COUNT %d\n", macro, interface->parameters.count);
    text_format(header->out, "#define %s_WEIGHTS_SIZE %" PRId64 "\n", macro,
                interface->packed_size + BUFFER_ALIGNMENT);
    text_format(header->out, "#define %s_PREPARE_WORKSPACE_SIZE %" PRId64 "\n", macro,
                interface->prepare_workspace_size);
    print(header, "\n/* The table of @_PARAMETER_COUNT tensors that the model reads. */\n"
                  "const $_parameter *$_parameters(void);\n"
                  "/* Packs one tensor for each row of the table into @_WEIGHTS_SIZE bytes of "
                  "memory. */\n");
    declare(header, interface->prefix, "_prepare",
            "const void *const *tensors, void *memory, size_t memory_size, "
            "const $_context *context, const $_weights **weights");
}

static const char *dimension_field(const Entry *entry, const Size *dimension) {
    EACH (i, entry->dimensions)
        if (entry->dimensions.items[i] == dimension) return entry->dims->fields.items[i].name;
    return "capacity";
}

static const char *spell_size(Header *header, const Entry *entry, const Size *size);

static const char *spell_atom(Header *header, const Entry *entry, const Atom *atom) {
    Arena *arena = header->arena;
    if (atom->kind == ATOM_VARIABLE)
        return string_format(arena, "(%s)", dimension_field(entry, atom->size));
    if (atom->kind == ATOM_CEIL_LOG) return spell_size(header, entry, size_expand_log(atom));
    const char *left = spell_size(header, entry, atom->left);
    const char *right = spell_size(header, entry, atom->right);
    if (atom->kind != ATOM_FLOORDIV)
        return string_format(arena, "(%s %c %s ? %s : %s)", left,
                             atom->kind == ATOM_MAX ? '>' : '<', right, left, right);
    if (atom->right->range.least < 1)
        right = string_format(arena, "(%s > 1 ? %s : 1)", right, right);
    if (atom->left->range.least < 0)
        left = string_format(arena, "(%s - (%s < 0 ? %s - 1 : 0))", left, left, right);
    return string_format(arena, "(%s / %s)", left, right);
}

/* Spells a size as the body of a macro, which needs no further parentheses. */
static const char *spell_size(Header *header, const Entry *entry, const Size *size) {
    if (size_atom(size)) return spell_atom(header, entry, size_atom(size));
    if (size_is_constant(size) && size_value(size) >= 0)
        return spell_integer(header->arena, size_value(size));
    Text text = {.arena = header->arena};
    for (int i = 0; i < size->count; i++) {
        const Term *term = &size->terms[i];
        text_append(&text, term->coefficient < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        bool has_number = !term->degree || imaxabs(term->coefficient) != 1;
        if (has_number) text_format(&text, "%jd", imaxabs(term->coefficient));
        for (int j = 0; j < term->degree; j++)
            text_format(&text, "%s%s", j || has_number ? " * " : "",
                        spell_atom(header, entry, term->factors[j]));
    }
    return string_format(header->arena, "(%s)", text_string(&text));
}

static void begin_macro(Header *header, const Entry *entry, const char *suffix) {
    const char *name = string_format(header->arena, "%s_%s", entry->macro, suffix);
    text_format(header->out, "#define %s", unique_identifier(header->arena, &header->macros, name));
}

/* A macro for the most that a size can be, if its dimensions are bounded. */
static void print_bound(Header *header, const Entry *entry, const char *suffix, const Size *size) {
    if (!size || size->range.most == INT64_MAX) return;
    SizeList variables = {0};
    size_collect_variables(size, &variables);
    /* A size like min(T, 64) is bounded although T isn't. */
    bool is_small = size->range.most < 16 << 20;
    EACH (i, variables)
        if (variables.items[i]->range.most >= DIMENSION_LIMIT && !is_small) return;
    begin_macro(header, entry, suffix);
    text_format(header->out, " %" PRId64 "%s\n", size->range.most,
                size_is_constant(size) ? "" : " /* at most */");
}

static void print_positions(Header *header, const Entry *entry, Role role, const char *suffix) {
    const Function *function = entry->calls[role].function;
    if (!function) return;
    const Size *most = function->written ? size_ceiling(function->written) : NULL;
    SizeList parameters = {0};
    if (role == ROLE_PUSH) PUSH(header->arena, parameters, function->along);
    if (most) size_collect_variables(most, &parameters);
    begin_macro(header, entry, suffix);
    EACH (i, parameters)
        text_format(header->out, "%s%s", i ? ", " : "(",
                    dimension_field(entry, parameters.items[i]));
    text_format(header->out, "%s %s /* the most that it writes */\n", parameters.count ? ")" : "",
                most ? spell_size(header, entry, most) : "0");
}

static void declare_size_query(Header *header, const Entry *entry, const char *suffix,
                               const char *more) {
    declare(
        header, entry->symbol, suffix,
        string_format(header->arena, "const %s *dims, %ssize_t *size", entry->dims->name, more));
}

static void print_call(Header *header, const Entry *entry, Role role) {
    static const struct {
        const char *comment, *parameters;
    } roles[ROLE_COUNT] = {
        [ROLE_WHOLE] = {"Tensors are dense and row-major. No result may overlap an argument.", ""},
        [ROLE_RESET] = {"Starts a stream.", ", void *state, size_t state_size, int64_t capacity"},
        [ROLE_RESET_ROW] = {"Restarts one row of the batch, and leaves the others.",
                            ", void *state, size_t state_size, int64_t row"},
        [ROLE_PUSH] = {"Takes any number of positions, zero included. `written` may be NULL.",
                       ", void *state, size_t state_size, int64_t *written"},
        [ROLE_FLUSH] = {"Writes the positions that were delayed, and ends the stream.",
                        ", void *state, size_t state_size, int64_t *written"},
        [ROLE_QUERY] = {"Gives the results that sum up the stream so far.",
                        ", const void *state, size_t state_size"}};
    const Call *call = &entry->calls[role];
    if (!call->symbol) return;
    if (role != ROLE_RESET_ROW) {
        print(header, "\n");
        print_record(header->out, call->args);
    }
    text_format(header->out, "\n/* %s */\n", roles[role].comment);
    declare(header, call->symbol, "",
            string_format(header->arena,
                          "const $_weights *weights, const %s *dims, const %s *args, "
                          "const $_context *context%s",
                          entry->dims->name, call->args->name, roles[role].parameters));
}

static void print_reach(Header *header, const Entry *entry) {
    ReceptiveField field = entry->calls[ROLE_PUSH].function->field;
    if (!field.size) return;
    text_format(header->out, "\n/* The positions of input that one of a result reads%s. */\n",
                field.is_recurrent ? ", besides what its loops carry" : "");
    begin_macro(header, entry, "RECEPTIVE_FIELD");
    text_format(header->out, " %" PRId64 "\n", field.size);
    print(header, "/* After a push of so many positions of silence, no result reads padding. */\n");
    begin_macro(header, entry, "WARM_UP_POSITIONS");
    text_format(header->out, " %" PRId64 "\n", field.warm_up);
}

static void print_streaming(Header *header, const Entry *entry) {
    const char *along = dimension_field(entry, entry->calls[ROLE_PUSH].function->along);
    text_format(header->out, "\n/* ---- %s, streamed along %s ---- */\n\n",
                spell_comment(header->arena, entry->name), along);
    text_format(header->out, "/* The workspace for pushes of up to dims->%s positions. */\n",
                along);
    declare_size_query(header, entry, "_stream_workspace_size", "int64_t capacity, ");
    print_bound(header, entry, "STREAM_WORKSPACE_SIZE", entry->stream_workspace_size);
    print(header, "\n/* A state is plain bytes, aligned like an int64_t. It may be copied, saved "
                  "and restored. */\n");
    declare_size_query(header, entry, "_state_size", "int64_t capacity, ");
    print_bound(header, entry, "STATE_SIZE", entry->state_size);
    print_call(header, entry, ROLE_RESET);
    print_call(header, entry, ROLE_RESET_ROW);
    print_call(header, entry, ROLE_PUSH);
    print_positions(header, entry, ROLE_PUSH, "PUSH_POSITIONS");
    print_call(header, entry, ROLE_FLUSH);
    print_positions(header, entry, ROLE_FLUSH, "FLUSH_POSITIONS");
    print_call(header, entry, ROLE_QUERY);
    print_reach(header, entry);
}

static void print_entry(Header *header, const Entry *entry) {
    text_format(header->out, "\n/* ---- %s ---- */\n\n", spell_comment(header->arena, entry->name));
    print_record(header->out, entry->dims);
    if (header->interface->module->sample_rate) {
        begin_macro(header, entry, "SAMPLE_RATE");
        text_format(header->out, " %" PRId64 "\n", header->interface->module->sample_rate);
    }
    EACH (i, entry->dimensions) {
        int64_t most = entry->dimensions.items[i]->range.most;
        if (most >= DIMENSION_LIMIT) continue;
        begin_macro(header, entry,
                    string_format(header->arena, "MAX_%s", entry->dims->fields.items[i].name));
        text_format(header->out, " %" PRId64 "\n", most);
    }
    if (entry->calls[ROLE_WHOLE].function) {
        print(header, "\n/* The bytes of workspace that a call with these dimensions needs. */\n");
        declare_size_query(header, entry, "_workspace_size", "");
        print_bound(header, entry, "WORKSPACE_SIZE", entry->workspace_size);
        print_call(header, entry, ROLE_WHOLE);
    }
    if (entry_streams(entry)) print_streaming(header, entry);
}

void emit_header(Text *out, const Interface *interface, bool embeds_weights) {
    Header header = {out, out->arena, interface, {0}};
    print(&header, "/* The interface of the model `$`. " GENERATED_MARK " */\n"
                   "#ifndef @_SLUICE_H\n#define @_SLUICE_H\n\n"
                   "#include <stddef.h>\n#include <stdint.h>\n\n"
                   "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    print_pool(&header);
    if (interface->device) print_device(&header);
    print_status_and_context(&header);
    print_weights(&header, embeds_weights);
    EACH (i, interface->entries)
        print_entry(&header, interface->entries.items[i]);
    print(&header, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
