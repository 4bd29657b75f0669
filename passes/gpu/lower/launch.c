/* A kernel's function, and the host's function that launches it. Equal kernels share both. */
#include "passes/gpu/lower/threads.h"

void begin_kernel(Threads *threads, const Body *host, const Kernel *kernel) {
    Lowering *lowering = host->lowering;
    LoopBuilder builder = loop_function_begin(lowering->loops->kernels, gpu_target(), "kernel",
                                              LINKAGE_EXPORTED, loop_type(MACHINE_VOID));
    *threads = (Threads){lowering,
                         .emitter = {builder, host->emitter->sizes, host->emitter->kernels, kernel,
                                     .is_step = !kernel, .locals = &lowering->kernel_locals}};
    Emitter *emitter = &threads->emitter;
    emitter->builder.arena = &threads->scratch;
    LoopType index = loop_type(MACHINE_I64);
    threads->thread = name_value(emitter, loop_argument(&emitter->builder, index, "thread"),
                                 (Range){0, GROUP_SIZE - 1});
    threads->group = name_value(emitter, loop_argument(&emitter->builder, index, "group"),
                                (Range){0, INT32_MAX});
    if (kernel) quote_source_lines(&threads->scratch, builder.function, kernel);
}

const Size *groups_for(const Size *items) {
    return size_ceildiv(items, size_constant(items->owner, GROUP_SIZE));
}

/* Puts the pointers before the sizes, and returns how many there are. */
static int order_arguments(Emitter *emitter) {
    LoopOps *arguments = &emitter->builder.function->arguments;
    Imports ordered = {0};
    int pointers = 0;
    arguments->count = GPU_ARGUMENTS;
    for (int takes_sizes = 0; takes_sizes < 2; takes_sizes++) {
        pointers = ordered.count;
        EACH (i, emitter->imports) {
            Import import = emitter->imports.items[i];
            if ((import.buffer == NULL) != takes_sizes || !import.argument->uses) continue;
            PUSH(emitter->sizes->arena, ordered, import);
            arguments->items[arguments->count++] = import.argument;
        }
    }
    emitter->imports = ordered;
    return pointers;
}

LoopBuilder begin_device_function(Lowering *lowering, const char *name) {
    LoopBuilder builder =
        loop_function_begin(lowering->loops, baseline_target(lowering),
                            private_name(lowering, lowering->interface->prefix, name),
                            LINKAGE_PRIVATE, loop_type(MACHINE_VOID));
    loop_argument(&builder, lowering->interface->context->fields.items[CONTEXT_DEVICE].type,
                  "device");
    return builder;
}

const LoopFunction *end_with_words(LoopBuilder *builder, int field, LoopOps arguments,
                                   LoopOps words) {
    EACH (i, words)
        if (words.items[i]->type.machine == MACHINE_POINTER)
            words.items[i] = address_of(builder, words.items[i]);
    LoopOp *array = loop_local_array(builder, MACHINE_I64, words.count, "words");
    EACH (i, words)
        loop_store(builder, array, loop_i64(builder, i), words.items[i], NULL);
    PUSH(builder->arena, arguments, array);
    loop_call_method(builder, builder->function->arguments.items[0],
                     builder->module->interface->device, field, loop_type(MACHINE_VOID), arguments);
    return loop_module_add(builder->module, loop_function_end(builder));
}

/* The launcher takes the device, the groups, and then the kernel's imports. */
static const LoopFunction *define_launcher(Lowering *lowering, const LoopFunction *kernel,
                                           const char *stem, int pointers) {
    LoopBuilder builder =
        begin_device_function(lowering, string_format(lowering->module->arena, "launch_%s", stem));
    LoopOps words = LOOP_OPS(
        loop_argument(&builder, loop_type(MACHINE_I64), "groups"), loop_i64(&builder, pointers),
        loop_i64(&builder, kernel->arguments.count - GPU_ARGUMENTS - pointers));
    for (int i = GPU_ARGUMENTS; i < kernel->arguments.count; i++)
        PUSH(builder.arena, words,
             loop_argument(&builder, kernel->arguments.items[i]->type,
                           kernel->arguments.items[i]->name));
    return end_with_words(&builder, DEVICE_LAUNCH,
                          LOOP_OPS(loop_string(&builder, kernel->name),
                                   loop_i64(&builder, lowering->launchers.count)),
                          words);
}

void launch_kernel(Threads *threads, const Body *host, const Size *groups, const char *stem) {
    Lowering *lowering = host->lowering;
    Arena *arena = lowering->module->arena;
    LoopFunction *kernel = loop_function_end(&threads->emitter.builder);
    int pointers = order_arguments(&threads->emitter);
    Text code = {.arena = &threads->scratch};
    loop_function_print(&code, kernel, false);
    const LoopFunction *launcher = map_get(&lowering->launchers, code.data, code.length);
    if (launcher) {
        arena_release(&threads->scratch);
    } else {
        stem = unique_identifier(arena, &lowering->stems, string_format(arena, "gpu %s", stem));
        kernel->name = private_name(lowering, lowering->interface->prefix, stem);
        launcher = define_launcher(lowering, loop_module_add(lowering->loops->kernels, kernel),
                                   stem, pointers);
        map_set(arena, &lowering->launchers, code.data, code.length, launcher);
        arena_adopt(arena, &threads->scratch);
    }
    call_with_imports(host->emitter, launcher,
                      LOOP_OPS(host->emitter->device, emit_size(host->emitter, groups)),
                      threads->emitter.imports);
}
