/* For `bench --profile`: the end of each step is reported to the pool, as ir/loop/loop.h's
 * ProfileSite says. */
#include "passes/analysis/work.h"
#include "passes/cpu/lower/lowering.h"

static const Size *count_flops(const Kernel *kernel, Sizes *sizes) {
    const Size *terms = size_constant(sizes, 0);
    EACH (i, kernel->sums) {
        Shape summed = summed_shape(kernel->sums.items[i].op);
        if (kernel->sums.items[i].op->kind == OP_CONTRACT)
            terms = size_add(terms, shape_count(sizes, &summed));
    }
    return size_scale(size_multiply(terms, shape_count(sizes, &kernel->domain)), 2);
}

/* Its weights, and what it reads or writes anew at each point. */
static const Size *count_bytes(const Kernel *kernel, Sizes *sizes) {
    const Size *bytes = size_constant(sizes, 0);
    Map seen = {0};
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        const Buffer *buffer = reference->buffer;
        int width = buffer->parameter ? parameter_element_bytes(buffer->parameter)
                                      : element_bytes(buffer->element);
        if (reference->is_streamed)
            bytes = size_add(bytes, size_scale(shape_count(sizes, &kernel->domain), width));
        else if (buffer->parameter && reference->summed && !set_has(&seen, buffer))
            bytes = size_add(bytes, size_scale(buffer->count, width));
        set_add(sizes->arena, &seen, buffer);
    }
    return bytes;
}

/* The extent of a piece is too long a formula to show. */
static const char *describe_domain(Arena *arena, const Shape *domain) {
    Text text = {.arena = arena};
    for (int axis = 0; axis < domain->rank; axis++) {
        const Size *extent = domain->extents[axis];
        text_format(&text, "%s%s", axis ? ", " : "",
                    size_ceiling(extent) == extent ? size_string(extent) : "~");
    }
    return text_string(&text);
}

static ProfileSite describe_step(Arena *arena, const Step *step) {
    const Kernel *kernel = step->kernel;
    if (!kernel) return (ProfileSite){step->op->span, op_info(step->op->kind)->name};
    const Op *anchor = kernel->outputs.count ? kernel->outputs.items[0].value->op : NULL;
    const char *kind = kernel->ops.count ? "elementwise" : "copy";
    if (kernel->sums.count) {
        anchor = kernel->sums.items[0].op;
        kind = anchor->kind == OP_CONTRACT ? "product" : "reduction";
    }
    if (kernel->sweeps.count) {
        anchor = kernel->sweeps.items[0].loop;
        kind = kernel->sums.count ? string_format(arena, "%s, sweep", kind) : "sweep";
    }
    return (ProfileSite){
        anchor ? anchor->span : (Span){0},
        string_format(arena, "%s [%s]", kind, describe_domain(arena, &kernel->domain))};
}

void emit_profile_mark(Lowering *lowering, Emitter *emitter, const Step *step, LoopOp *pool) {
    LoopBuilder *builder = &emitter->builder;
    LoopModule *loops = lowering->loops;
    LoopOp *work = loop_local_array(builder, MACHINE_I64, SITE_WORDS, "work");
    const Size *zero = size_constant(emitter->sizes, 0);
    const Size *words[SITE_WORDS] = {
        [SITE_FLOPS] = step->kernel ? count_flops(step->kernel, emitter->sizes) : zero,
        [SITE_BYTES] = step->kernel ? count_bytes(step->kernel, emitter->sizes) : zero};
    for (int i = 0; i < SITE_WORDS; i++)
        loop_store(builder, work, loop_i64(builder, i), emit_size(emitter, words[i]), NULL);
    LoopOp *no_task = loop_constant(builder, loop_pointer_type(MACHINE_VOID, false), (Scalar){0});
    call_pool(lowering, builder, pool, POOL_RUN, MACHINE_VOID,
              LOOP_OPS(no_task, work, loop_i32(builder, loops->sites.count)));
    PUSH(loops->arena, loops->sites, describe_step(loops->arena, step));
}
