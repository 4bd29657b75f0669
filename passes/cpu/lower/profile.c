/* Instruments code for `bench --profile`: the end of each step is reported to the pool, with the
 * work that the step did. ProfileSite in ir/loop/loop.h describes the report. */
#include "passes/analysis/work.h"
#include "passes/lower/lowering.h"

#include <string.h>

typedef struct Work {
    const Size *flops, *bytes;
} Work;

/* The operations are counted as `bench` counts those of a whole call. A sweep stands for all the
 * operations of its steps. */
static const Size *count_flops(Module *module, const Kernel *kernel) {
    Arena *arena = module->arena;
    Block fused = {0};
    Map seen = {0};
    EACH (i, kernel->sweeps) {
        const Block *step = kernel->sweeps.items[i].loop->regions[0];
        EACH (j, step->ops)
            set_add(arena, &seen, step->ops.items[j]);
    }
    EACH (i, kernel->ops) {
        if (!set_has(&seen, kernel->ops.items[i]))
            PUSH(arena, fused.ops, (Op *)kernel->ops.items[i]);
        set_add(arena, &seen, kernel->ops.items[i]);
    }
    const Size *flops = block_flops(module, &fused);
    EACH (i, kernel->outputs)
        if (output_merges(&kernel->outputs.items[i]))
            flops = size_add(flops, shape_count(&module->sizes, &kernel->domain));
    return flops;
}

static Work count_work(Module *module, const Step *step) {
    Sizes *sizes = &module->sizes;
    Work work = {size_constant(sizes, 0), step ? step_bytes(sizes, step) : size_constant(sizes, 0)};
    if (step && step->kernel) work.flops = count_flops(module, step->kernel);
    if (step && step->kind == STEP_SCATTER)
        work.flops = shape_count(sizes, &op_operand(step->op, 2)->type.shape);
    return work;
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

/* The layers of a list count together, so `blocks.3.up` becomes `blocks.*.up`. */
static const char *without_indices(Arena *arena, const char *path) {
    Text text = {.arena = arena};
    while (*path) {
        size_t length = strcspn(path, ".");
        bool is_index = length && strspn(path, "0123456789") == length;
        text_append_bytes(&text, is_index ? "*" : path, is_index ? 1 : length);
        path += length;
        if (*path) text_append_bytes(&text, path++, 1);
    }
    return text_string(&text);
}

/* The operation that is to blame for most of the kernel's time, or NULL for a copy of an input. */
static const Op *main_operation(const Kernel *kernel) {
    if (kernel->sums.count) return kernel->sums.items[0].op;
    if (kernel->sweeps.count) return kernel->sweeps.items[0].loop;
    return kernel->outputs.count ? kernel->outputs.items[0].value->op : NULL;
}

static ProfileSite describe_step(Arena *arena, const Step *step) {
    if (!step) return (ProfileSite){.text = OUTSIDE_KERNELS};
    const Kernel *kernel = step->kernel;
    if (!kernel) return (ProfileSite){step->op->span, op_info(step->op->kind)->name};
    const Op *op = main_operation(kernel);
    const char *subject = kernel_subject(arena, kernel);
    Text text = {.arena = arena};
    if (kernel->sweeps.count && kernel->product_count) text_append(&text, "product, ");
    text_format(&text, "%s ", kernel_kind(kernel));
    if (subject) text_format(&text, "%s ", without_indices(arena, subject));
    text_format(&text, "[%s]", describe_domain(arena, &kernel->domain));
    return (ProfileSite){op ? op->span : (Span){0}, text_string(&text)};
}

void emit_profile_mark(Lowering *lowering, Emitter *emitter, const Step *step, LoopOp *pool) {
    LoopBuilder *builder = &emitter->builder;
    LoopModule *loops = lowering->loops;
    if (!pool || !loops->platform.is_profiled) return;
    Work work = count_work(lowering->module, step);
    const Size *words[SITE_WORDS] = {[SITE_FLOPS] = work.flops, [SITE_BYTES] = work.bytes};
    LoopOp *report = loop_local_array(builder, MACHINE_I64, SITE_WORDS, "work");
    for (int i = 0; i < SITE_WORDS; i++)
        loop_store(builder, report, loop_i64(builder, i), emit_size(emitter, words[i]), NULL);
    LoopOp *no_task = loop_constant(builder, loop_pointer_type(MACHINE_VOID, false), (Scalar){0});
    call_pool(lowering, builder, pool, POOL_RUN, MACHINE_VOID,
              LOOP_OPS(no_task, report, loop_i32(builder, loops->sites.count)));
    PUSH(loops->arena, loops->sites, describe_step(loops->arena, step));
}
