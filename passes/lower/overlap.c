/* Checks that what a call writes lies apart from everything else that it uses.
 *
 * Audio hosts often give one buffer for a block's input and its output. So a push may have a result
 * exactly where an argument is, and then works on a copy of its arguments, after its workspace. */
#include "passes/lower/lowering.h"
#include "passes/math/formula.h"

/* The checks grow with the square of this number, and a gradient may have hundreds of tensors. */
enum { MOST_CHECKED_TENSORS = 8 };

typedef struct Region {
    LoopOp *start, *bytes;
    const Buffer *tensor; /* NULL for the state and the workspace */
    bool is_written;
} Region;
typedef VECTOR(Region) Regions;

LoopOp *address_of(LoopBuilder *builder, LoopOp *pointer) {
    return loop_convert(builder, loop_convert(builder, pointer, MACHINE_SIZE), MACHINE_I64);
}

static const Size *bytes_of(const Buffer *buffer) {
    return size_scale(buffer->count, element_bytes(buffer->element));
}

static bool is_argument(const KernelFunction *kernels, const Buffer *buffer) {
    return buffer && buffer->kind == BUFFER_TENSOR && is_input(kernels->function, buffer);
}

static bool may_work_in_place(const KernelFunction *kernels) {
    return kernels->function->role == ROLE_PUSH && !kernels->is_on_device &&
           function_output_count(kernels->function);
}

static const Size *room_for(const Buffer *buffer) {
    const Size *word = size_constant(buffer->count->owner, sizeof(int64_t));
    return size_multiply(size_ceildiv(bytes_of(buffer), word), word);
}

const Size *room_for_copies(const KernelFunction *kernels) {
    const Size *bytes = size_constant(&kernels->module->sizes, 0);
    for (int i = 0; may_work_in_place(kernels) && i < kernels->buffers.count; i++)
        if (is_argument(kernels, kernels->buffers.items[i]))
            bytes = size_add(bytes, room_for(kernels->buffers.items[i]));
    return bytes;
}

static Region region_at(Emitter *emitter, LoopOp *pointer, const Size *bytes) {
    return (Region){pointer, loop_named(emit_size(emitter, bytes), "bytes"), .is_written = true};
}

/* The function that tells whether two ranges of memory have a byte in common. */
static const LoopFunction *overlap_test(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "overlap");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopBuilder function = loop_function_begin(lowering->loops, baseline_target(lowering), name,
                                               LINKAGE_INLINE, loop_type(MACHINE_BOOL)),
                *builder = &function;
    static const char *const names[2][2] = {{"a", "a_size"}, {"b", "b_size"}};
    LoopOp *starts[2], *ends[2];
    for (int i = 0; i < 2; i++) {
        LoopOp *start = loop_argument(builder, loop_pointer_type(MACHINE_VOID, true), names[i][0]);
        starts[i] = loop_named(address_of(builder, start), "start");
        ends[i] =
            plus(builder, starts[i], loop_argument(builder, loop_type(MACHINE_I64), names[i][1]));
    }
    loop_return(builder, loop_binary(builder, LOOP_LESS,
                                     loop_binary(builder, LOOP_MAX, starts[0], starts[1]),
                                     loop_binary(builder, LOOP_MIN, ends[0], ends[1])));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static Regions list_regions(Emitter *emitter, const Memory *memory) {
    const KernelFunction *kernels = memory->kernels;
    Arena *arena = emitter->builder.arena;
    Regions regions = {0};
    EACH (i, kernels->buffers) {
        const Buffer *buffer = kernels->buffers.items[i];
        if (buffer->kind != BUFFER_TENSOR || size_is(buffer->count, 0)) continue;
        LoopOp *pointer =
            loop_get_field(&emitter->builder, memory->args, memory->record, buffer->number);
        PUSH(arena, regions, region_at(emitter, pointer, bytes_of(buffer)));
        LAST(regions).tensor = buffer;
        LAST(regions).is_written = !is_argument(kernels, buffer);
    }
    if (regions.count > MOST_CHECKED_TENSORS && kernels->function->role != ROLE_PUSH)
        regions.count = 0;
    if (memory->state) PUSH(arena, regions, region_at(emitter, memory->state, memory->state_bytes));
    if (!size_is(memory->workspace_bytes, 0))
        PUSH(arena, regions, region_at(emitter, memory->workspace, memory->workspace_bytes));
    return regions;
}

static LoopOp *either(LoopBuilder *builder, LoopOp *so_far, LoopOp *condition) {
    return so_far ? loop_binary(builder, LOOP_OR, so_far, condition) : condition;
}

Overlaps find_overlaps(Lowering *lowering, Emitter *emitter, const Memory *memory) {
    LoopBuilder *builder = &emitter->builder;
    Regions regions = list_regions(emitter, memory);
    Overlaps overlaps = {0};
    EACH (i, regions)
        for (int j = 0; j < i; j++) {
            const Region *first = &regions.items[j], *second = &regions.items[i];
            if (!first->is_written && !second->is_written) continue;
            LoopOp *meets =
                loop_call(builder, overlap_test(lowering),
                          LOOP_OPS(first->start, first->bytes, second->start, second->bytes));
            if (may_work_in_place(memory->kernels) && first->tensor && second->tensor &&
                first->is_written != second->is_written) {
                overlaps.in_place = either(builder, overlaps.in_place, meets);
                meets = loop_binary(builder, LOOP_AND, meets,
                                    loop_binary(builder, LOOP_NOT_EQUAL,
                                                address_of(builder, first->start),
                                                address_of(builder, second->start)));
            }
            overlaps.wrong = either(builder, overlaps.wrong, meets);
        }
    return overlaps;
}

static LoopOp *copy_argument(Emitter *emitter, const Buffer *buffer, LoopOp *from,
                             LoopOp *workspace, const Size *offset) {
    LoopBuilder *builder = &emitter->builder;
    LoopOp *copy = loop_offset(builder, workspace, emit_size(emitter, offset),
                               loop_pointer_type(from->type.pointee, false));
    Counter element = count_to(emitter, "element", buffer->count);
    LoopOp *index = emit_size(emitter, element.value);
    loop_store(builder, copy, index, loop_load(builder, from, index), NULL);
    count_end(emitter, element);
    return loop_offset(builder, copy, loop_i64(builder, 0), from->type);
}

LoopOp *copy_arguments_if(Emitter *emitter, const Memory *memory, LoopOp *condition) {
    LoopBuilder *builder = &emitter->builder;
    const KernelFunction *kernels = memory->kernels;
    const Size *offset = size_subtract(memory->workspace_bytes, room_for_copies(kernels));
    LoopOp *copies = loop_named(loop_local_record(builder, memory->record), "copies");
    LoopOp *args = loop_variable(builder, memory->args, "tensors");
    loop_if(builder, condition);
    EACH (i, kernels->buffers) {
        const Buffer *buffer = kernels->buffers.items[i];
        if (buffer->kind != BUFFER_TENSOR) continue;
        LoopOp *pointer = loop_get_field(builder, memory->args, memory->record, buffer->number);
        if (is_argument(kernels, buffer)) {
            pointer = copy_argument(emitter, buffer, pointer, memory->workspace, offset);
            offset = size_add(offset, room_for(buffer));
        }
        loop_set_field(builder, copies, memory->record, buffer->number, pointer);
    }
    loop_assign(builder, args,
                loop_offset(builder, copies, loop_i64(builder, 0), memory->args->type));
    loop_close(builder);
    return loop_read(builder, args);
}
