/* The functions of the generated header. Each checks what it was given, and then calls the body
 * for the widest target that the processor has, with denormals flushed. The checks use only
 * integers, so they leave the floating-point environment alone. */
#include "passes/lower/fingerprint.h"
#include "passes/lower/lowering.h"

/* An exported function under construction. Arguments that it doesn't have are NULL. */
typedef struct Export {
    Lowering *lowering;
    const Entry *entry;
    Emitter emitter;
    LoopBuilder *builder;
    LoopOp *weights, *dims, *args, *context, *state, *state_size, *capacity;
} Export;

static Arena *arena_of(const Export *export) {
    return export->lowering->module->arena;
}

static const Size *constant(const Export *export, int64_t value) {
    return size_constant(export->emitter.sizes, value);
}

static void begin_export(Export *export, Lowering *lowering, const Entry *entry, const char *stem,
                         const char *suffix) {
    const char *symbol = string_format(lowering->module->arena, "%s%s", stem, suffix);
    LoopBuilder builder = loop_function_begin(lowering->loops, baseline_target(lowering), symbol,
                                              LINKAGE_EXPORTED, lowering->interface->status_type);
    *export =
        (Export){lowering,
                 entry,
                 {builder, .sizes = &lowering->module->sizes, .locals = &lowering->body_locals},
                 .builder = &export->emitter.builder};
}

static void end_export(Export *export, Status status) {
    loop_return(export->builder, emit_status(&export->emitter, status));
    loop_module_add(export->lowering->loops, loop_function_end(export->builder));
}

static LoopOp *take_record(Export *export, const Record *record, const char *name) {
    return loop_argument(export->builder, record_pointer_type(export->lowering, record), name);
}

static void refuse_if(Export *export, LoopOp *condition, Status status) {
    loop_if(export->builder, condition);
    loop_return(export->builder, emit_status(&export->emitter, status));
    loop_close(export->builder);
}

static void refuse_unless_at_most(Export *export, const Size *left, const Size *right,
                                  Status status) {
    if (!size_at_most(left, right))
        refuse_if(export, emit_less(&export->emitter, right, left), status);
}

static LoopOp *compare_with(Export *export, LoopKind kind, LoopOp *value, int64_t number) {
    return loop_binary(export->builder, kind, value,
                       loop_constant(export->builder, value->type, (Scalar){.integer = number}));
}

static LoopOp *is_outside(Export *export, LoopOp *value, Range range) {
    LoopOp *is_above =
        loop_binary(export->builder, LOOP_LESS, loop_i64(export->builder, range.most), value);
    return loop_binary(export->builder, LOOP_OR,
                       compare_with(export, LOOP_LESS, value, range.least), is_above);
}

static void require_pointer(Export *export, LoopOp *pointer) {
    refuse_if(export, compare_with(export, LOOP_EQUAL, pointer, 0), STATUS_BAD_ARGUMENT);
}

/* `ignored` is a dimension whose field the call doesn't read, or NULL. */
static void check_dimensions(Export *export, const Size *ignored) {
    const Entry *entry = export->entry;
    if (entry->dimensions.count) require_pointer(export, export->dims);
    bind_dimensions(&export->emitter, entry, export->dims);
    EACH (i, entry->dimensions) {
        const Size *dimension = entry->dimensions.items[i];
        if (dimension == ignored) continue;
        refuse_if(export,
                  is_outside(export, emit_size(&export->emitter, dimension), dimension->range),
                  STATUS_BAD_DIMENSION);
    }
}

static void check_requirements(Export *export, const Function *function) {
    EACH (i, function->requirements)
        refuse_unless_at_most(export, constant(export, 0), function->requirements.items[i].margin,
                              STATUS_BAD_DIMENSION);
}

static void check_overflow(Export *export, const Size *bytes) {
    LoopOp *exceeds = emit_exceeds_memory(export->lowering, &export->emitter, bytes);
    if (exceeds) refuse_if(export, exceeds, STATUS_OVERFLOW);
}

/* `wide` is the value of `bytes`, or one in the same range. */
static LoopOp *as_size_t(Export *export, const Size *bytes, LoopOp *wide) {
    LoopBuilder *builder = export->builder;
    LoopOp *narrow = loop_convert(builder, wide, MACHINE_SIZE);
    if (bytes->range.most > INT32_MAX && target_may_have_short_sizes(builder->function->target))
        refuse_if(
            export,
            loop_binary(builder, LOOP_NOT_EQUAL, loop_convert(builder, narrow, MACHINE_I64), wide),
            STATUS_OVERFLOW);
    return narrow;
}

static void require_bytes(Export *export, LoopOp *memory, LoopOp *size, const Size *bytes) {
    refuse_if(export,
              loop_binary(export->builder, LOOP_LESS, size,
                          as_size_t(export, bytes, emit_size(&export->emitter, bytes))),
              STATUS_SHORT_BUFFER);
    require_pointer(export, memory);
}

static const LoopFunction *aligner(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "align");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopType type = loop_pointer_type(MACHINE_VOID, false);
    LoopBuilder function = loop_function_begin(lowering->loops, baseline_target(lowering), name,
                                               LINKAGE_INLINE, type),
                *builder = &function;
    LoopOp *memory = loop_argument(builder, type, "memory"),
           *mask = loop_i64(builder, BUFFER_ALIGNMENT - 1);
    LoopOp *excess = loop_binary(builder, LOOP_AND, address_of(builder, memory), mask);
    LoopOp *gap = loop_binary(builder, LOOP_SUBTRACT, loop_i64(builder, BUFFER_ALIGNMENT), excess);
    loop_return(builder,
                loop_offset(builder, memory, loop_binary(builder, LOOP_AND, gap, mask), type));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static LoopOp *align_up(Export *export, LoopOp *pointer, const char *name) {
    return loop_named(loop_call(export->builder, aligner(export->lowering), LOOP_OPS(pointer)),
                      name);
}

/* The special case of a push, or NULL. */
static const KernelFunction *special_case(const Lowering *lowering, const KernelFunction *kernels) {
    const Entry *entry = interface_find_entry(lowering->interface, kernels->function->name);
    return kernels->function->role == ROLE_PUSH ? kernels_of(lowering->kernels, entry->special_push)
                                                : NULL;
}

static const Size *used_workspace(const Lowering *lowering, const KernelFunction *kernels) {
    if (kernels->is_on_device) return size_constant(&lowering->module->sizes, 0);
    const KernelFunction *special = special_case(lowering, kernels);
    const Size *bytes = kernels->workspace_size;
    return size_add(special ? size_max(bytes, special->workspace_size) : bytes,
                    room_for_copies(kernels));
}

/* The workspace that a caller must give includes room to align its start. */
static const Size *workspace_bytes(const Lowering *lowering, const KernelFunction *kernels) {
    const Size *bytes = used_workspace(lowering, kernels);
    return size_is(bytes, 0) ? bytes : size_offset(bytes, BUFFER_ALIGNMENT);
}

/* Returns the bytes of all the tensors, state and workspace that a call reads and writes. */
static const Size *footprint(const KernelFunction *kernels) {
    const Size *bytes = kernels->workspace_size;
    EACH (i, kernels->buffers) {
        const Buffer *buffer = kernels->buffers.items[i];
        if (buffer->kind == BUFFER_TENSOR || buffer->kind == BUFFER_STATE)
            bytes = size_add(
                bytes, size_scale(size_ceiling(buffer->count), element_bytes(buffer->element)));
    }
    return bytes;
}

/* Returns the aligned workspace. */
static LoopOp *check_context(Export *export, const KernelFunction *kernels) {
    LoopBuilder *builder = export->builder;
    const Record *record = export->lowering->interface->context;
    require_pointer(export, export->context);
    LoopOp *known_size =
        loop_emit(builder, (LoopOp){LOOP_SIZE_OF, loop_type(MACHINE_SIZE), .record = record});
    refuse_if(export,
              loop_binary(builder, LOOP_LESS,
                          loop_get_field(builder, export->context, record, CONTEXT_SIZE),
                          known_size),
              STATUS_BAD_ARGUMENT);
    if (kernels->is_on_device)
        require_pointer(export, loop_get_field(builder, export->context, record, CONTEXT_DEVICE));
    LoopOp *workspace = loop_get_field(builder, export->context, record, CONTEXT_WORKSPACE);
    const Size *bytes = workspace_bytes(export->lowering, kernels);
    if (size_is(bytes, 0)) return workspace;
    require_bytes(export, workspace,
                  loop_get_field(builder, export->context, record, CONTEXT_WORKSPACE_SIZE), bytes);
    return align_up(export, workspace, "scratch");
}

static void check_weights(Export *export) {
    if (export->lowering->interface->packed_size) require_pointer(export, export->weights);
}

/* A tensor without elements may be null. */
static void check_tensors(Export *export, const KernelFunction *kernels) {
    LoopBuilder *builder = export->builder;
    const Record *record = export->entry->calls[kernels->function->role].args;
    if (record->fields.count) require_pointer(export, export->args);
    EACH (i, kernels->buffers) {
        const Buffer *buffer = kernels->buffers.items[i];
        if (buffer->kind != BUFFER_TENSOR || size_is(buffer->count, 0)) continue;
        LoopOp *pointer = loop_get_field(builder, export->args, record, buffer->number);
        LoopOp *is_missing = compare_with(export, LOOP_EQUAL, pointer, 0);
        if (buffer->count->range.least < 1)
            is_missing =
                loop_binary(builder, LOOP_AND, is_missing,
                            emit_less(&export->emitter, constant(export, 0), buffer->count));
        refuse_if(export, is_missing, STATUS_BAD_ARGUMENT);
    }
}

/* Checks the tensors and the context, and returns the aligned workspace. */
static LoopOp *check_memory(Export *export, const KernelFunction *kernels) {
    check_tensors(export, kernels);
    Memory memory = {kernels,
                     export->entry->calls[kernels->function->role].args,
                     export->args,
                     export->state,
                     check_context(export, kernels),
                     export->entry->state_size,
                     used_workspace(export->lowering, kernels)};
    Overlaps overlaps = find_overlaps(export->lowering, &export->emitter, &memory);
    if (overlaps.wrong) refuse_if(export, overlaps.wrong, STATUS_BAD_ARGUMENT);
    if (overlaps.in_place)
        export->args = copy_arguments_if(&export->emitter, &memory, overlaps.in_place);
    return memory.workspace;
}

static bool has_f16_weights(const Interface *interface) {
    EACH (i, interface->weights)
        if (interface->weights.items[i].parameter->precision == ELEMENT_F16) return true;
    return false;
}

/* Whether the processor has everything that the target's code uses. */
static LoopOp *can_run(Export *export, const Target *target) {
    LoopBuilder *builder = export->builder;
    LoopOp *has_set = loop_emit(
        builder, (LoopOp){LOOP_SUPPORTS, loop_type(MACHINE_BOOL), .number = target_number(target)});
    if (!target->has_halves || !has_f16_weights(export->lowering->interface)) return has_set;
    return loop_binary(
        builder, LOOP_AND, has_set,
        loop_emit(builder, (LoopOp){LOOP_SUPPORTS_HALVES, .type = loop_type(MACHINE_BOOL)}));
}

static void call_body(Export *export, LoweredBody body, LoopOp *const *given, LoopOp *status) {
    LoopOps arguments = {0};
    for (int i = 0; i < BODY_ARGUMENT_COUNT; i++)
        if (body.takes[i]) PUSH(arena_of(export), arguments, given[i]);
    LoopOp *result = loop_call(export->builder, body.function, arguments);
    if (status) loop_assign(export->builder, status, result);
}

/* Calls the body of the first target, from `index` on, that the processor can run. */
static void dispatch(Export *export, const KernelFunction *kernels, int index, LoweredBody body,
                     LoopOp *const *given, LoopOp *status) {
    const Platform *platform = &export->lowering->loops->platform;
    bool is_last = index == platform->count - 1;
    if (!is_last) loop_if(export->builder, can_run(export, platform->targets[index]));
    call_body(export, body, given, status);
    if (is_last) return;
    loop_else(export->builder);
    body = lower_body(export->lowering, kernels, export->entry, platform->targets[index + 1]);
    dispatch(export, kernels, index + 1, body, given, status);
    loop_close(export->builder);
}

static void run_body(Export *export, const KernelFunction *kernels, LoopOp *workspace,
                     LoopOp *position) {
    LoopBuilder *builder = export->builder;
    const Platform *platform = &export->lowering->loops->platform;
    int first = is_light(kernels) ? platform->count - 1 : 0;
    LoweredBody body =
        lower_body(export->lowering, kernels, export->entry, platform->targets[first]);
    if (!body.function) return;
    builder->function->is_dispatcher = body.function->is_dispatcher;
    LoopOp *given[BODY_ARGUMENT_COUNT] = {export->weights, export->dims,    export->args,
                                          workspace,       export->context, export->state,
                                          position,        export->capacity};
    LoopOp *status =
        body.function->result.machine == MACHINE_VOID
            ? NULL
            : loop_variable(builder, emit_status(&export->emitter, STATUS_OK), "status");
    LoopOp *environment = kernels->is_on_device ? NULL : begin_flushing(builder);
    if (kernels->is_on_device) begin_device_call(export->lowering, builder, export->context);
    dispatch(export, kernels, first, body, given, status);
    end_flushing(builder, environment);
    if (kernels->is_on_device)
        end_device_call(
            &export->emitter, export->context,
            status ? compare_with(export, LOOP_EQUAL, loop_read(builder, status), STATUS_OK)
                   : NULL);
    if (!status) return;
    loop_if(builder, compare_with(export, LOOP_NOT_EQUAL, loop_read(builder, status), STATUS_OK));
    loop_return(builder, loop_read(builder, status));
    loop_close(builder);
}

static void begin_call(Export *export, Lowering *lowering, const Entry *entry, Role role) {
    const Call *call = &entry->calls[role];
    begin_export(export, lowering, entry, call->symbol, "");
    export->weights = loop_argument(export->builder, lowering->interface->weights_type, "weights");
    export->dims = take_record(export, entry->dims, "dims");
    export->args = take_record(export, call->args, "args");
    export->context = take_record(export, lowering->interface->context, "context");
    if (role == ROLE_WHOLE) return;
    export->state = loop_argument(export->builder,
                                  loop_pointer_type(MACHINE_VOID, role == ROLE_QUERY), "state");
    export->state_size = loop_argument(export->builder, loop_type(MACHINE_SIZE), "state_size");
}

static void export_whole(Lowering *lowering, const Entry *entry, const KernelFunction *kernels) {
    Export export;
    begin_call(&export, lowering, entry, ROLE_WHOLE);
    check_dimensions(&export, NULL);
    check_overflow(&export, footprint(kernels));
    check_requirements(&export, kernels->function);
    check_weights(&export);
    run_body(&export, kernels, check_memory(&export, kernels), NULL);
    end_export(&export, STATUS_OK);
}

/* A state of fixed size ignores its capacity. */
static void bind_capacity(Export *export, LoopOp *given, Status refusal) {
    const Size *capacity = export->entry->calls[ROLE_PUSH].function->capacity;
    if (!capacity) return;
    refuse_if(export, is_outside(export, given, capacity->range), refusal);
    bind_variable(&export->emitter, capacity, given);
    export->capacity = given;
}

/* A shorter push may need more room, since a tile with fewer rows takes more columns. So if the
 * size divides by the length of the push, this is the greatest over all lengths up to that. No
 * tile depends on the length of a very long push. */
static LoopOp *emit_for_any_push(Emitter *emitter, const Size *bytes, const Size *length) {
    enum { LONGEST_TRIED = 1 << 20 };
    if (!size_divides_by(bytes, length)) return emit_size(emitter, bytes);
    LoopBuilder *builder = &emitter->builder;
    LoopOp *most = loop_variable(builder, emit_size(emitter, bytes), "most");
    Counter shorter = count_to(emitter, "shorter",
                               size_min(length, size_constant(emitter->sizes, LONGEST_TRIED)));
    LoopOp *needed = emit_size(emitter, size_substitute(bytes, length, shorter.value));
    loop_assign(builder, most, loop_binary(builder, LOOP_MAX, loop_read(builder, most), needed));
    count_end(emitter, shorter);
    return loop_read(builder, most);
}

/* Exports a function that reports `bytes`. It fails if `limit`, the memory of the call that the
 * answer is for, is too large. */
static void export_size(Lowering *lowering, const Entry *entry, const char *suffix,
                        const Size *bytes, const Size *limit) {
    bool is_state = string_equal(suffix, "_state_size"),
         is_whole = string_equal(suffix, "_workspace_size");
    Export export;
    begin_export(&export, lowering, entry, entry->symbol, suffix);
    export.dims = take_record(&export, entry->dims, "dims");
    if (!is_whole)
        bind_capacity(&export, loop_argument(export.builder, loop_type(MACHINE_I64), "capacity"),
                      STATUS_BAD_DIMENSION);
    LoopOp *answer = loop_argument(export.builder, loop_pointer_type(MACHINE_SIZE, false), "size");
    require_pointer(&export, answer);
    check_dimensions(&export, is_state ? entry->calls[ROLE_PUSH].function->along : NULL);
    check_overflow(&export, limit);
    if (is_whole) check_requirements(&export, entry->calls[ROLE_WHOLE].function);
    LoopOp *most =
        is_whole || is_state
            ? emit_size(&export.emitter, bytes)
            : emit_for_any_push(&export.emitter, bytes, entry->calls[ROLE_PUSH].function->along);
    loop_store(export.builder, answer, loop_i64(export.builder, 0), as_size_t(&export, bytes, most),
               NULL);
    end_export(&export, STATUS_OK);
}

static LoopOp *state_header(Export *export) {
    return loop_named(loop_offset(export->builder, export->state, loop_i64(export->builder, 0),
                                  loop_pointer_type(MACHINE_I64, false)),
                      "header");
}

static LoopOp *fingerprint_pointer(Export *export, bool is_const) {
    return loop_offset(export->builder, export->weights,
                       loop_i64(export->builder, export->lowering->interface->fingerprint_offset),
                       loop_pointer_type(MACHINE_I64, is_const));
}

/* The stamp marks a state as made by this code from these weights. It is never zero. */
static LoopOp *emit_stamp(Export *export) {
    LoopBuilder *builder = export->builder;
    LoopOp *code = loop_i64(builder, export->entry->state_hash);
    if (!export->lowering->interface->fingerprint_offset) return code;
    LoopOp *weights = loop_load(builder, fingerprint_pointer(export, true), loop_i64(builder, 0));
    return loop_binary(builder, LOOP_OR,
                       loop_named(loop_binary(builder, LOOP_XOR, code, weights), "stamp"),
                       loop_i64(builder, 1));
}

/* What word `index` of the state's header must hold, or NULL if the state doesn't depend on it. */
static LoopOp *header_word(Export *export, int index) {
    if (index == STATE_HASH) return emit_stamp(export);
    if (index == STATE_POSITION) return NULL;
    if (index == STATE_CAPACITY) return export->capacity;
    const Size *dimension = export->entry->dimensions.items[index - STATE_DIMENSIONS];
    return size_mentions(export->entry->state_size, dimension)
               ? emit_size(&export->emitter, dimension)
               : NULL;
}

/* Checks the state's header, and returns the stream's position. A stream that has ended stores the
 * complement of its position, and only a query accepts such a state. */
static LoopOp *check_state(Export *export, const Function *function) {
    LoopBuilder *builder = export->builder;
    LoopOp *header = state_header(export);
    for (int i = 0; i < STATE_DIMENSIONS + export->entry->dimensions.count; i++) {
        LoopOp *wanted = header_word(export, i);
        if (!wanted) continue;
        LoopOp *word = loop_load(builder, header, loop_i64(builder, i));
        refuse_if(export, loop_binary(builder, LOOP_NOT_EQUAL, word, wanted), STATUS_BAD_STATE);
    }
    LoopOp *position = loop_load(builder, header, loop_i64(builder, STATE_POSITION));
    if (function->role == ROLE_QUERY)
        position = loop_binary(builder, LOOP_MAX, position,
                               loop_binary(builder, LOOP_XOR, position, loop_i64(builder, -1)));
    loop_named(position, "position");
    refuse_if(
        export,
        is_outside(export, position, export->entry->calls[ROLE_PUSH].function->position->range),
        STATUS_BAD_STATE);
    return position;
}

static void write_header(Export *export) {
    LoopBuilder *builder = export->builder;
    for (int i = 0; i < STATE_DIMENSIONS + export->entry->dimensions.count; i++) {
        LoopOp *word = header_word(export, i);
        loop_store(builder, state_header(export), loop_i64(builder, i),
                   word ? word : loop_i64(builder, 0), NULL);
    }
}

static void advance(Export *export, const Function *function, LoopOp *written) {
    LoopBuilder *builder = export->builder;
    const Size *next = function->role == ROLE_PUSH
                           ? size_add(function->position, function->along)
                           : size_offset(size_scale(function->position, -1), -1);
    loop_store(builder, state_header(export), loop_i64(builder, STATE_POSITION),
               emit_size(&export->emitter, next), NULL);
    loop_if(builder, compare_with(export, LOOP_NOT_EQUAL, written, 0));
    loop_store(
        builder, written, loop_i64(builder, 0),
        emit_size(&export->emitter, function->written ? function->written : constant(export, 0)),
        NULL);
    loop_close(builder);
}

static LoopOp *take_last_argument(Export *export, Role role) {
    if (role == ROLE_QUERY) return NULL;
    if (role == ROLE_PUSH || role == ROLE_FLUSH)
        return loop_argument(export->builder, loop_pointer_type(MACHINE_I64, false), "written");
    return loop_argument(export->builder, loop_type(MACHINE_I64),
                         role == ROLE_RESET ? "capacity" : "row");
}

/* The state's header is checked first, since the capacity in it decides the size of the rest. */
static void check_state_memory(Export *export, const KernelFunction *kernels,
                               LoopOp *asked_capacity) {
    LoopBuilder *builder = export->builder;
    refuse_if(export,
              compare_with(export, LOOP_NOT_EQUAL,
                           loop_binary(builder, LOOP_AND, address_of(builder, export->state),
                                       loop_i64(builder, sizeof(int64_t) - 1)),
                           0),
              STATUS_BAD_ARGUMENT);
    if (asked_capacity) {
        bind_capacity(export, asked_capacity, STATUS_BAD_DIMENSION);
    } else if (kernels->function->capacity) {
        require_bytes(export, export->state, export->state_size,
                      constant(export, BUFFER_ALIGNMENT));
        bind_capacity(export,
                      loop_load(builder, state_header(export), loop_i64(builder, STATE_CAPACITY)),
                      STATUS_BAD_STATE);
    }
    check_overflow(export, footprint(kernels));
    require_bytes(export, export->state, export->state_size, export->entry->state_size);
}

static void export_stream_call(Lowering *lowering, const Entry *entry, Role role,
                               const KernelFunction *kernels) {
    Export export;
    begin_call(&export, lowering, entry, role);
    LoopOp *last = take_last_argument(&export, role);
    if (!kernels) {
        end_export(&export, STATUS_UNSUPPORTED);
        return;
    }
    const Function *function = kernels->function;
    check_dimensions(&export, role == ROLE_PUSH ? NULL : function->along);
    check_state_memory(&export, kernels, role == ROLE_RESET ? last : NULL);
    check_weights(&export);
    LoopOp *position =
        role == ROLE_RESET ? loop_i64(export.builder, 0) : check_state(&export, function);
    if (role == ROLE_RESET_ROW) {
        position = last;
        LoopOp *is_past = loop_binary(export.builder, LOOP_LESS_EQUAL,
                                      emit_size(&export.emitter, function->rows), last);
        refuse_if(&export,
                  loop_binary(export.builder, LOOP_OR, compare_with(&export, LOOP_LESS, last, 0),
                              is_past),
                  STATUS_BAD_INDEX);
    }
    bind_variable(&export.emitter, function->position, position);
    if (role == ROLE_PUSH && function->capacity)
        refuse_unless_at_most(&export, size_add(function->position, function->along),
                              function->capacity, STATUS_FULL);
    check_requirements(&export, function);
    LoopOp *workspace = check_memory(&export, kernels), *zero = loop_i64(export.builder, 0);
    /* The stamp is cleared first, so that a reset that fails half way leaves an invalid state. */
    if (role == ROLE_RESET)
        loop_store(export.builder, state_header(&export), loop_i64(export.builder, STATE_HASH),
                   zero, NULL);
    const KernelFunction *special = special_case(lowering, kernels);
    if (special) {
        LoopOp *when = emit_size(&export.emitter, special->function->when);
        loop_if(export.builder, compare_with(&export, LOOP_EQUAL, when, 0));
        run_body(&export, special, workspace, position);
        loop_else(export.builder);
    }
    run_body(&export, kernels, workspace, position);
    if (special) loop_close(export.builder);
    if (role == ROLE_RESET) write_header(&export);
    if (role == ROLE_PUSH || role == ROLE_FLUSH) advance(&export, function, last);
    end_export(&export, STATUS_OK);
}

void export_entry(Lowering *lowering, Entry *entry) {
    const KernelFunction *calls[ROLE_COUNT];
    for (Role role = 0; role < ROLE_COUNT; role++)
        calls[role] = kernels_of(lowering->kernels, entry->calls[role].function);
    if (calls[ROLE_WHOLE]) {
        entry->workspace_size = workspace_bytes(lowering, calls[ROLE_WHOLE]);
        export_size(lowering, entry, "_workspace_size", entry->workspace_size,
                    footprint(calls[ROLE_WHOLE]));
        export_whole(lowering, entry, calls[ROLE_WHOLE]);
    }
    if (!entry_streams(entry)) return;
    entry->stream_workspace_size = size_constant(&lowering->module->sizes, 0);
    for (Role role = ROLE_RESET; role < ROLE_COUNT; role++) {
        if (calls[role])
            entry->stream_workspace_size =
                size_max(entry->stream_workspace_size, workspace_bytes(lowering, calls[role]));
        export_stream_call(lowering, entry, role, calls[role]);
    }
    export_size(lowering, entry, "_stream_workspace_size", entry->stream_workspace_size,
                size_add(entry->stream_workspace_size, footprint(calls[ROLE_PUSH])));
    export_size(lowering, entry, "_state_size", entry->state_size, entry->state_size);
}

/* The load isn't shared with later ones, so that the checks of all the tensors can be one line. */
static void require_tensor(Export *export, int index) {
    LoopOp load = {LOOP_LOAD, loop_pointer_type(MACHINE_VOID, true),
                   .operands = LOOP_OPS(export->args, loop_i64(export->builder, index))};
    require_pointer(export, loop_emit(export->builder, load));
}

static void export_prepare(Lowering *lowering) {
    Interface *interface = lowering->interface;
    const KernelFunction *kernels =
        kernels_of(lowering->kernels, module_find_function(lowering->module, NULL, ROLE_PREPARE));
    interface->prepare_workspace_size = size_value(workspace_bytes(lowering, kernels));
    Export export;
    begin_export(&export, lowering, NULL, interface->prefix, "_prepare");
    LoopBuilder *builder = export.builder;
    LoopType answer_type = loop_pointer_type(MACHINE_POINTER, false);
    answer_type.spelling =
        string_format(arena_of(&export), "%s*", interface->weights_type.spelling);
    export.args = loop_argument(builder, loop_pointer_type(MACHINE_POINTER, true), "tensors");
    LoopOp *memory = loop_argument(builder, loop_pointer_type(MACHINE_VOID, false), "memory");
    LoopOp *memory_size = loop_argument(builder, loop_type(MACHINE_SIZE), "memory_size");
    export.context = take_record(&export, interface->context, "context");
    LoopOp *answer = loop_argument(builder, answer_type, "weights");
    require_pointer(&export, answer);
    require_bytes(&export, memory, memory_size,
                  constant(&export, interface->packed_size + BUFFER_ALIGNMENT));
    if (interface->parameters.count) require_pointer(&export, export.args);
    EACH (i, interface->parameters)
        if (!size_is(shape_count(export.emitter.sizes, &interface->parameters.items[i]->type.shape),
                     0))
            require_tensor(&export, i);
    export.weights = align_up(&export, memory, "packed");
    run_body(&export, kernels, check_context(&export, kernels), NULL);
    if (interface->fingerprint_offset)
        loop_store(builder, fingerprint_pointer(&export, false), loop_i64(builder, 0),
                   emit_weights_fingerprint(lowering, builder, export.args), NULL);
    loop_store(builder, answer, loop_i64(builder, 0),
               loop_offset(builder, export.weights, loop_i64(builder, 0), interface->weights_type),
               NULL);
    end_export(&export, STATUS_OK);
}

static void export_status_text(Lowering *lowering) {
    const Interface *interface = lowering->interface;
    LoopBuilder builder = loop_function_begin(
        lowering->loops, baseline_target(lowering),
        string_format(lowering->module->arena, "%s_status_text", interface->prefix),
        LINKAGE_EXPORTED, loop_named_pointer_type("const char *", true));
    LoopOp *status = loop_argument(&builder, interface->status_type, "status");
    for (Status known = 0; known < STATUS_COUNT; known++) {
        loop_if(&builder,
                loop_binary(&builder, LOOP_EQUAL, status,
                            loop_constant(&builder, status->type, (Scalar){.integer = known})));
        loop_return(&builder, loop_string(&builder, status_text(known)));
        loop_close(&builder);
    }
    loop_return(&builder, loop_string(&builder, "unknown status"));
    loop_module_add(lowering->loops, loop_function_end(&builder));
}

void export_shared(Lowering *lowering) {
    export_status_text(lowering);
    export_prepare(lowering);
}
