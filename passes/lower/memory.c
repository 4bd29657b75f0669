/* Loads and stores the current lanes. Consecutive elements move as one vector, unless they are
 * i64. Floats that lie backwards, or in every other place, are
 * shuffled. Anything else moves a lane at a time. */
#include "passes/lower/emitter.h"
#include "passes/math/arithmetic.h"
#include "passes/math/halves.h"

bool kernel_writes(const Kernel *kernel, const Buffer *buffer) {
    EACH (i, kernel->outputs)
        if (kernel->outputs.items[i].storage.buffer == buffer) return true;
    EACH (i, kernel->sweeps)
        for (int carry = 0; carry < kernel->sweeps.items[i].loop->attributes.count; carry++)
            if (kernel->sweeps.items[i].carries[carry].buffer == buffer) return true;
    return false;
}

static LoopOp *import_pointer(Emitter *emitter, const Buffer *buffer, const Size *offset) {
    EACH (i, emitter->imports)
        if (emitter->imports.items[i].buffer == buffer && emitter->imports.items[i].size == offset)
            return emitter->imports.items[i].argument;
    bool is_const = emitter->is_step
                        ? is_input(emitter->kernels->function, buffer)
                        : !kernel_writes(emitter->kernel, buffer) && buffer != emitter->exchange;
    LoopType type = loop_pointer_type(machine_storing(buffer_storage(buffer)), is_const);
    LoopOp *argument =
        loop_argument(&emitter->builder, type, buffer_label(emitter->builder.arena, buffer));
    PUSH(emitter->sizes->arena, emitter->imports, (Import){offset, buffer, .argument = argument});
    return argument;
}

/* Addresses that differ by a constant share a pointer. The caller adds the constant of the first
 * of them, so kernels that differ only in where their tensors begin have equal code. */
static const Size *offset_to_import(const Emitter *emitter, const Buffer *buffer,
                                    const Size *offset) {
    EACH (i, emitter->imports) {
        const Import *import = &emitter->imports.items[i];
        if (import->buffer == buffer && size_is_constant(size_subtract(offset, import->size)))
            return import->size;
    }
    return offset;
}

LoopOp *pointer_for(Emitter *emitter, const Buffer *buffer, const Size **address) {
    LoopOp *own = map_get_pointer(&emitter->pointers, buffer);
    if (own || !has_imports(emitter)) return own;
    const Size *offset = outer_part(emitter, *address);
    if (!emitter->imports_constants) offset = offset_to_import(emitter, buffer, offset);
    *address = size_subtract(*address, offset);
    return import_pointer(emitter, buffer, offset);
}

LoopOp *emit_import(Emitter *caller, const Import *import) {
    if (!import->buffer) return emit_size(caller, import->size);
    const Size *offset = import->size;
    LoopOp *pointer = pointer_for(caller, import->buffer, &offset);
    return loop_advance(&caller->builder, pointer, emit_size(caller, offset));
}

void call_with_imports(Emitter *caller, const LoopFunction *function, LoopOps arguments,
                       Imports imports) {
    EACH (i, imports)
        PUSH(caller->builder.arena, arguments, emit_import(caller, &imports.items[i]));
    loop_call(&caller->builder, function, arguments);
}

/* Turns a condition into a number that memory can hold. */
static LoopOp *to_stored(LoopBuilder *builder, LoopOp *value) {
    if (value->type.machine != MACHINE_BOOL) return value;
    return loop_select(builder, value, loop_i32(builder, 1), loop_i32(builder, 0));
}

static LoopOp *from_stored(LoopBuilder *builder, LoopOp *value, Machine machine) {
    if (machine != MACHINE_BOOL) return value;
    return loop_binary(builder, LOOP_NOT_EQUAL, loop_convert(builder, value, MACHINE_I32),
                       loop_i32(builder, 0));
}

static LoopOp *spill(LoopBuilder *builder, LoopOp *vector) {
    vector = to_stored(builder, vector);
    LoopOp *lanes =
        loop_local_array(builder, vector->type.machine, builder->function->target->lanes, "lanes");
    loop_store(builder, lanes, loop_i64(builder, 0), vector, NULL);
    return lanes;
}

/* Replaces one lane of the vector with a select. Going through the stack would stall: a vector
 * can't be loaded until the stores of its lanes, and all earlier stores, have reached the cache. */
static LoopOp *with_lane(LoopBuilder *builder, LoopOp *vector, LoopOp *lane, LoopOp *value) {
    return loop_select(builder, loop_binary(builder, LOOP_EQUAL, loop_lanes(builder), lane), value,
                       vector);
}

LaneLoop lane_loop_begin(Emitter *emitter, Machine result) {
    LoopBuilder *builder = &emitter->builder;
    LaneLoop loop = {emitter->lanes, NULL};
    if (result != MACHINE_VOID)
        loop.results = loop_variable(
            builder,
            loop_constant(builder, loop_vector_type(result == MACHINE_BOOL ? MACHINE_I32 : result),
                          (Scalar){0}),
            "gathered");
    LoopOp *count =
        loop.outer.count ? loop.outer.count : loop_i64(builder, builder->function->target->lanes);
    bind_variable(emitter, loop.outer.lane,
                  loop_for(builder, "lane", loop_i64(builder, 0), count, 1)->counter);
    emitter->lanes = (Lanes){.unrolled = loop.outer.lane};
    return loop;
}

LoopOp *lane_loop_end(Emitter *emitter, LaneLoop loop, LoopOp *result) {
    LoopBuilder *builder = &emitter->builder;
    if (result)
        loop_assign(
            builder, loop.results,
            with_lane(builder, loop_read(builder, loop.results),
                      loop_convert(builder, emit_size(emitter, loop.outer.lane), MACHINE_I32),
                      to_stored(builder, result)));
    loop_close(builder);
    bind_variable(emitter, loop.outer.lane, NULL);
    emitter->lanes = loop.outer;
    if (!result) return NULL;
    return from_stored(builder, loop_read(builder, loop.results), result->type.machine);
}

LoopOp *emit_lane_of(Emitter *emitter, LoopOp *vector) {
    LoopBuilder *builder = &emitter->builder;
    if (!vector->type.is_vector) return vector;
    LoopOp *lanes = spill(builder, vector);
    return from_stored(builder,
                       loop_load(builder, lanes, emit_size(emitter, emitter->lanes.unrolled)),
                       vector->type.machine);
}

static bool varies(const Emitter *emitter, const Size *address) {
    return emitter->lanes.lane && size_mentions(address, emitter->lanes.lane);
}

/* Returns the first lane's address if the lanes are consecutive in memory, and otherwise NULL. */
static const Size *first_of_run(const Emitter *emitter, const Size *address) {
    const Size *start = size_subtract(address, emitter->lanes.lane);
    return varies(emitter, start) ? NULL : start;
}

/* Like first_of_run, but also NULL unless `count` lanes of this type can move as a vector. */
static const Size *start_of_run(const Emitter *emitter, const Size *address, Element stored,
                                const LoopOp *count) {
    bool is_vector = stored != ELEMENT_I64 && (!count || element_bytes(stored) >= LANE_BYTES);
    return is_vector ? first_of_run(emitter, address) : NULL;
}

LoopOp *emit_local_load(Emitter *emitter, LoopOp *array, const Size *address) {
    if (!varies(emitter, address))
        return loop_load(&emitter->builder, array, emit_size(emitter, address));
    return loop_load_vector(&emitter->builder, array,
                            emit_size(emitter, size_subtract(address, emitter->lanes.lane)), NULL);
}

/* Loads elements of 8 or 16 bits, as the I32 or the F32 of their values. */
static LoopOp *load_narrow(LoopBuilder *builder, Element stored, LoopOp *pointer, LoopOp *index,
                           bool is_vector) {
    if (is_vector && stored == ELEMENT_F16 && builder->function->target->has_halves)
        return loop_emit(builder, (LoopOp){LOOP_LOAD, loop_vector_type(MACHINE_F32),
                                           .operands = LOOP_OPS(pointer, index),
                                           .is_invariant = pointer->type.is_const});
    LoopOp *bits = is_vector
                       ? loop_load_vector(builder, pointer, index, NULL)
                       : loop_convert(builder, loop_load(builder, pointer, index), MACHINE_I32);
    return element_is_half(stored) ? widen_half(builder, stored, bits) : bits;
}

/* Returns how many lanes are in use, or 0 if that is only known at run time. */
static int lanes_in_use(const Emitter *emitter) {
    const LoopOp *count = emitter->lanes.count;
    if (!count) return emitter->builder.function->target->lanes;
    return count->kind == LOOP_CONSTANT ? (int)count->constant.integer : 0;
}

/* Whether a strided load or store is unrolled, with one for each lane. That doesn't pay in
 * packing the weights, which runs only once. */
static bool is_unrolled(const Emitter *emitter, const Buffer *buffer, const Size *address) {
    return buffer_storage(buffer) == ELEMENT_F32 && lanes_in_use(emitter) &&
           size_slope(address, emitter->lanes.lane) &&
           emitter->kernels->function->role != ROLE_PREPARE;
}

static LoopOp *load_blended(Emitter *emitter, const Buffer *buffer, const Size *address) {
    LoopBuilder *builder = &emitter->builder;
    const Size *lane = emitter->lanes.lane;
    const Size *start = size_substitute(address, lane, size_constant(emitter->sizes, 0));
    LoopOp *pointer = pointer_for(emitter, buffer, &start), *index = emit_size(emitter, start);
    LoopOp *stride = emit_size(emitter, size_slope(address, lane));
    LoopOp *vector = loop_splat(builder, loop_load(builder, pointer, index));
    for (int i = 1; i < lanes_in_use(emitter); i++) {
        index = loop_binary(builder, LOOP_ADD, index, stride);
        vector =
            with_lane(builder, vector, loop_i32(builder, i), loop_load(builder, pointer, index));
    }
    return vector;
}

/* Floats that whole vectors cover, with the lanes 1 or 2 apart in either direction. */
typedef struct Stride {
    int64_t step;       /* 0 for any other address */
    const Size *lowest; /* the address of the first lane, or of the last if they lie backwards */
} Stride;

static Stride stride_of(const Emitter *emitter, const Buffer *buffer, const Size *address) {
    const Size *lane = emitter->lanes.lane, *slope = lane ? size_slope(address, lane) : NULL;
    if (!slope || emitter->lanes.count || buffer_storage(buffer) != ELEMENT_F32 ||
        !size_is_constant(slope) || size_value(slope) < -2 || size_value(slope) > 2)
        return (Stride){0};
    int64_t step = size_value(slope);
    return (Stride){
        step, size_substitute(address, lane,
                              size_constant(emitter->sizes, step < 0 ? lane->range.most : 0))};
}

static LoopOp *in_direction(LoopBuilder *builder, LoopOp *vector, Stride stride) {
    return stride.step < 0 ? reverse_lanes(builder, vector) : vector;
}

static bool is_even(const Size *size) {
    return size_is(size_modulo(size, size_constant(size->owner, 2)), 0);
}

/* Returns NULL if the lanes don't lie so. Both members of a pair are read with the same two loads,
 * if the buffer is known to consist of pairs. Otherwise the loads overlap, so as to end at the last
 * lane. */
static LoopOp *load_shuffled(Emitter *emitter, const Buffer *buffer, const Size *address) {
    LoopBuilder *builder = &emitter->builder;
    Stride stride = stride_of(emitter, buffer, address);
    if (!stride.step) return NULL;
    bool has_pairs = stride.step % 2 == 0 && is_even(buffer->count);
    int half = has_pairs && is_even(size_offset(stride.lowest, 1));
    const Size *start = size_offset(stride.lowest, -half);
    has_pairs &= is_even(start);
    LoopOp *pointer = pointer_for(emitter, buffer, &start);
    LoopOp *first = loop_load_vector(builder, pointer, emit_size(emitter, start), NULL);
    if (stride.step % 2) return in_direction(builder, first, stride);
    start = size_offset(start, builder->function->target->lanes - !has_pairs);
    LoopOp *second = loop_load_vector(builder, pointer, emit_size(emitter, start), NULL);
    if (!has_pairs) second = loop_swap_lanes(builder, second, 1);
    return in_direction(builder, every_other_lane(builder, first, second, half), stride);
}

static LoopOp *load_at(Emitter *emitter, const Buffer *buffer, const Size *address) {
    LoopBuilder *builder = &emitter->builder;
    Machine machine = machine_of(buffer->element);
    Element stored = buffer_storage(buffer);
    bool is_vector = varies(emitter, address);
    /* Unused lanes may hold anything, so padded weights need no mask. */
    bool is_padded =
        buffer->kind == BUFFER_WEIGHT && address->range.most < buffer->count->range.least;
    LoopOp *count = is_padded || !is_vector ? NULL : emitter->lanes.count;
    const Size *start = is_vector ? start_of_run(emitter, address, stored, count) : address;
    LoopOp *shuffled = start ? NULL : load_shuffled(emitter, buffer, address);
    if (shuffled) return shuffled;
    if (!start && is_unrolled(emitter, buffer, address))
        return load_blended(emitter, buffer, address);
    if (!start) {
        LaneLoop loop = lane_loop_begin(emitter, machine);
        return lane_loop_end(emitter, loop, load_at(emitter, buffer, address));
    }
    if (is_vector && emitter->term) look_ahead_of_load(emitter, buffer, start);
    LoopOp *pointer = pointer_for(emitter, buffer, &start), *index = emit_size(emitter, start);
    if (emitter->device) {
        pointer = copy_from_device(emitter, pointer, index);
        index = loop_i64(builder, 0);
    }
    if (element_bytes(stored) >= LANE_BYTES)
        return is_vector ? loop_load_vector(builder, pointer, index, count)
                         : loop_load(builder, pointer, index);
    LoopOp *value = load_narrow(builder, stored, pointer, index, is_vector);
    return machine == MACHINE_BOOL ? from_stored(builder, value, machine)
                                   : loop_convert(builder, value, machine);
}

LoopOp *emit_load(Emitter *emitter, const Storage *storage, const Index *index) {
    return load_at(emitter, storage->buffer, storage_address(storage, index));
}

static void store_each_lane(Emitter *emitter, const Buffer *buffer, const Size *address,
                            LoopOp *vector) {
    LoopBuilder *builder = &emitter->builder;
    for (int i = 0; i < lanes_in_use(emitter); i++) {
        const Size *own =
            size_substitute(address, emitter->lanes.lane, size_constant(emitter->sizes, i));
        LoopOp *pointer = pointer_for(emitter, buffer, &own), *index = emit_size(emitter, own);
        LoopOp lane = {LOOP_FIRST_LANE, loop_type(MACHINE_F32),
                       .operands = LOOP_OPS(i ? loop_swap_lanes(builder, vector, i) : vector)};
        loop_store(builder, pointer, index, loop_emit(builder, lane), NULL);
    }
}

/* Drops the work that only wraps an integer to these bits, since storing it does that anyway. */
static LoopOp *without_wrapping(LoopBuilder *builder, LoopOp *value, int bits) {
    if (value->operands.count != 2 || value->operands.items[1]->kind != LOOP_CONSTANT) return value;
    LoopOp *x = value->operands.items[0], *constant = value->operands.items[1];
    int64_t number = constant->constant.integer;
    if (value->kind == LOOP_ADD)
        return loop_wrapping(builder, LOOP_ADD, without_wrapping(builder, x, bits), constant);
    if (value->kind == LOOP_AND && number == (1 << bits) - 1)
        return without_wrapping(builder, x, bits);
    bool extends = value->kind == LOOP_SHIFT_SIGNED && number == 32 - bits &&
                   x->kind == LOOP_SHIFT_LEFT && x->operands.items[1]->kind == LOOP_CONSTANT &&
                   x->operands.items[1]->constant.integer == number;
    return extends ? without_wrapping(builder, x->operands.items[0], bits) : value;
}

void emit_store(Emitter *emitter, const Storage *storage, const Index *index, LoopOp *value) {
    LoopBuilder *builder = &emitter->builder;
    const Size *address = storage_address(storage, index);
    if (storage->is_carry && machine_is_float(value->type.machine) &&
        (!builder->function->target->can_flush_denormals || builder->module->keeps_denormals))
        value = lower_flush_denormal(builder, value);
    Element stored = buffer_storage(storage->buffer);
    if (element_is_narrow(stored))
        value = element_is_half(stored)
                    ? narrow_to_half(builder, stored, value)
                    : without_wrapping(builder, loop_convert(builder, value, MACHINE_I32),
                                       8 * element_bytes(stored));
    value = to_stored(builder, value);
    const Size *start =
        emitter->lanes.lane ? start_of_run(emitter, address, stored, emitter->lanes.count) : NULL;
    Stride stride = stride_of(emitter, storage->buffer, address);
    if (stride.step == -1) {
        start = stride.lowest;
        value = in_direction(builder, value, stride);
    }
    if (start) {
        LoopOp *pointer = pointer_for(emitter, storage->buffer, &start);
        loop_store(builder, pointer, emit_size(emitter, start), loop_splat(builder, value),
                   emitter->lanes.count);
        return;
    }
    if (emitter->lanes.count && is_unrolled(emitter, storage->buffer, address)) {
        store_each_lane(emitter, storage->buffer, address, loop_splat(builder, value));
        return;
    }
    bool by_lanes = emitter->lanes.lane != NULL;
    LaneLoop loop = {0};
    if (by_lanes) {
        LoopOp *lanes = spill(builder, loop_splat(builder, value));
        loop = lane_loop_begin(emitter, MACHINE_VOID);
        value = loop_load(builder, lanes, emit_size(emitter, emitter->lanes.unrolled));
    }
    LoopOp *pointer = pointer_for(emitter, storage->buffer, &address);
    loop_store(builder, pointer, emit_size(emitter, address),
               loop_convert(builder, value, pointer->type.pointee), NULL);
    if (by_lanes) lane_loop_end(emitter, loop, NULL);
}

/* Whether each lane of the second write lies just after that of the first. */
static bool is_followed_by(const Emitter *emitter, const Write *first, const Write *second) {
    const Buffer *buffer = first->storage->buffer;
    const Size *address = storage_address(first->storage, &first->index);
    Stride stride = stride_of(emitter, buffer, address);
    return stride.step && stride.step % 2 == 0 && second->storage->buffer == buffer &&
           !first->storage->is_carry && !second->storage->is_carry &&
           storage_address(second->storage, &second->index) == size_offset(address, 1);
}

bool writes_interleave(const Emitter *emitter, const Write writes[2]) {
    return is_followed_by(emitter, &writes[0], &writes[1]) ||
           is_followed_by(emitter, &writes[1], &writes[0]);
}

void emit_two_writes(Emitter *emitter, const Write writes[2]) {
    LoopBuilder *builder = &emitter->builder;
    if (!writes_interleave(emitter, writes)) {
        for (int i = 0; i < 2; i++)
            emit_store(emitter, writes[i].storage, &writes[i].index, writes[i].value);
        return;
    }
    int first = !is_followed_by(emitter, &writes[0], &writes[1]);
    const Storage *storage = writes[first].storage;
    Stride stride =
        stride_of(emitter, storage->buffer, storage_address(storage, &writes[first].index));
    LoopOp *pair[] = {writes[first].value, writes[!first].value};
    interleave_lanes(builder, pair, stride.step < 0);
    LoopOp *pointer = pointer_for(emitter, storage->buffer, &stride.lowest);
    for (int half = 0; half < 2; half++) {
        LoopOp *index = emit_size(
            emitter, size_offset(stride.lowest, (int64_t)half * builder->function->target->lanes));
        loop_store(builder, pointer, index, pair[half], NULL);
    }
}

void emit_merged_store(Emitter *emitter, const Storage *storage, const Index *index, ScalarOp merge,
                       LoopOp *value) {
    if (merge != SCALAR_REPLACE) {
        LoopOp *operands[] = {emit_load(emitter, storage, index), value};
        value = lower_scalar(&emitter->builder, merge, operands, storage->buffer->element);
    }
    emit_store(emitter, storage, index, value);
}
