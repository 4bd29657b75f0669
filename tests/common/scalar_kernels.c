/* Builds a loop module around lower_scalar, and takes it through a back end. */
#include "tests/common/scalar_kernels.h"

#include "codegen/c.h"
#include "passes/math/arithmetic.h"
#include "support/file.h"
#include "tests/common/test.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { ARGUMENT_RESULT = 3, ARGUMENT_COUNT = 4 };

Element kernel_operand_element(const Kernel *kernel, int index) {
    return kernel->op == SCALAR_SELECT && index == 0 ? ELEMENT_BOOL : kernel->operand;
}

static Machine stored_as(Element element) {
    return element == ELEMENT_BOOL ? MACHINE_I32 : machine_of(element);
}

static LoopBuilder begin_kernel(LoopModule *module, const Kernel *kernel, const char *name,
                                Linkage linkage) {
    const Target *target = module->platform.targets[0];
    bool has_doubles = kernel->operand == ELEMENT_F64 || kernel->result == ELEMENT_F64;
    if (has_doubles && target->for_doubles) target = target->for_doubles;
    LoopBuilder builder =
        loop_function_begin(module, target, name, linkage, loop_type(MACHINE_VOID));
    for (int i = 0; i < ARGUMENT_RESULT; i++) {
        Machine pointee = stored_as(kernel_operand_element(kernel, i));
        loop_argument(&builder, loop_pointer_type(pointee, true), "operand");
    }
    loop_argument(&builder, loop_pointer_type(stored_as(kernel->result), false), "result");
    loop_argument(&builder, loop_type(MACHINE_I64), "count");
    return builder;
}

static LoopOp *load_operand(LoopBuilder *builder, const Kernel *kernel, int index, LoopOp *position,
                            bool is_vector) {
    Element element = kernel_operand_element(kernel, index);
    if (index < COUNT_OF(kernel->constants) && kernel->constants[index])
        return loop_constant(builder, loop_type(machine_of(element)), *kernel->constants[index]);
    LoopOp *pointer = builder->function->arguments.items[index];
    LoopOp *value = is_vector ? loop_load_vector(builder, pointer, position, NULL)
                              : loop_load(builder, pointer, position);
    if (element != ELEMENT_BOOL) return value;
    return loop_binary(builder, LOOP_NOT_EQUAL, value, loop_i32(builder, 0));
}

static const LoopFunction *add_loop(LoopModule *module, const Kernel *kernel, const char *name,
                                    Linkage linkage, bool is_vector) {
    LoopBuilder builder = begin_kernel(module, kernel, name, linkage);
    LoopOp **arguments = builder.function->arguments.items;
    int step = is_vector ? builder.function->target->lanes : 1;
    LoopOp *loop = loop_for(&builder, "i", loop_i64(&builder, 0), arguments[ARGUMENT_COUNT], step);
    LoopOp *operands[ARGUMENT_RESULT] = {0};
    for (int i = 0; i < scalar_info(kernel->op)->arity; i++)
        operands[i] = load_operand(&builder, kernel, i, loop->counter, is_vector);
    LoopOp *value = lower_scalar(&builder, kernel->op, operands, kernel->result);
    if (kernel->result == ELEMENT_BOOL)
        value = loop_select(&builder, value, loop_i32(&builder, 1), loop_i32(&builder, 0));
    loop_store(&builder, arguments[ARGUMENT_RESULT], loop->counter, value, NULL);
    loop_close(&builder);
    return loop_module_add(module, loop_function_end(&builder));
}

static void add_kernel(LoopModule *module, const Kernel *kernel, const char *name, bool is_vector) {
    if (!kernel->flushes || !module->platform.targets[0]->can_flush_denormals) {
        add_loop(module, kernel, name, LINKAGE_EXPORTED, is_vector);
        return;
    }
    const char *loop_name = string_format(module->arena, "%s_loop", name);
    const LoopFunction *loop = add_loop(module, kernel, loop_name, LINKAGE_PRIVATE, is_vector);
    LoopBuilder builder = begin_kernel(module, kernel, name, LINKAGE_EXPORTED);
    LoopOp *saved = loop_emit(&builder, (LoopOp){LOOP_ENTER_FLUSH, .type = loop_type(MACHINE_I64)});
    loop_call(&builder, loop, builder.function->arguments);
    loop_emit(&builder, (LoopOp){LOOP_LEAVE_FLUSH, .operands = LOOP_OPS(saved)});
    loop_module_add(module, loop_function_end(&builder));
}

static const char *kernel_name(Arena *arena, int index, bool is_vector) {
    return string_format(arena, "test_%s_%d", is_vector ? "vector" : "scalar", index);
}

static bool has_vector_form(const Kernel *kernel, const Target *target) {
    return target->lanes > 1 && scalar_has_vector_form(kernel->op, kernel->operand, kernel->result);
}

static LoopModule *build_module(Arena *arena, const Target *target, Kernels kernels) {
    Error error = {.arena = arena};
    LoopModule *module = NEW(arena, LoopModule);
    module->arena = arena;
    module->interface = interface_create(module_create(arena), "test", false);
    assert_true(platform_from_name(target->name, &module->platform, &error));
    EACH (i, kernels) {
        const Kernel *kernel = &kernels.items[i];
        add_kernel(module, kernel, kernel_name(arena, i, false), false);
        if (has_vector_form(kernel, target))
            add_kernel(module, kernel, kernel_name(arena, i, true), true);
    }
    if (!loop_module_verify(module, &error)) FAIL_TEST("%s", error.message);
    return module;
}

static void run_compiler(const char *source, const char *library) {
    const char *compiler = getenv("CC");
    if (!compiler) compiler = "cc";
    const char *command[] = {compiler, "-O2",   "-shared", "-fPIC", source,
                             "-o",     library, "-lm",     NULL};
    pid_t child = 0;
    int status = 0;
    assert_int_equal(posix_spawnp(&child, compiler, NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void *compile_and_load(Arena *arena, const LoopModule *module) {
    Text header = {.arena = arena}, source = {.arena = arena};
    emit_header(&header, module->interface, false);
    emit_c(&source, module, "test.h", (EmbeddedWeights){0});

    char folder[] = SCRATCH_FOLDER "/kernels-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *header_path = string_format(arena, "%s/test.h", folder);
    const char *source_path = string_format(arena, "%s/test.c", folder);
    const char *library_path = string_format(arena, "%s/test.so", folder);
    Error error = {.arena = arena};
    assert_true(file_write(header_path, header.data, header.length, &error));
    assert_true(file_write(source_path, source.data, source.length, &error));
    run_compiler(source_path, library_path);
    void *library = dlopen(library_path, RTLD_NOW);
    assert_non_null(library);

    const char *paths[] = {header_path, source_path, library_path, folder};
    for (int i = 0; i < COUNT_OF(paths); i++)
        assert_int_equal(remove(paths[i]), 0);
    return library;
}

static Jit *compile_in_process(Arena *arena, const LoopModule *module) {
    Error error = {.arena = arena};
    Text object = {.arena = arena};
    Jit *jit = jit_compile(&object, module, NULL, &error)
                   ? jit_link(module, &object, (Names){0}, &error)
                   : NULL;
    if (!jit) FAIL_TEST("%s", error.message);
    return jit;
}

static KernelFunction *find_function(KernelCode code, const char *name) {
    /* ISO C has no conversion between the two kinds of pointer. */
    union {
        void *object;
        KernelFunction *function;
    } symbol = {code.jit ? jit_find(code.jit, name) : dlsym(code.library, name)};
    return symbol.function;
}

Variants kernel_variants(Arena *arena) {
    Variants variants = {0};
    for (InstructionSet set = 0; set < ISA_COUNT; set++) {
        const Target *target = target_for(set);
        if (!target_runs_here(target)) continue;
        PUSH(arena, variants, (Variant){string_format(arena, "c/%s", target->name), target, false});
        if (!llvm_is_available()) continue;
        PUSH(arena, variants,
             (Variant){string_format(arena, "llvm/%s", target->name), target, true});
    }
    return variants;
}

KernelCode kernels_compile(Arena *arena, const Variant *variant, Kernels kernels) {
    const LoopModule *module = build_module(arena, variant->target, kernels);
    KernelCode code = {0};
    if (variant->uses_llvm)
        code.jit = compile_in_process(arena, module);
    else
        code.library = compile_and_load(arena, module);
    EACH (i, kernels) {
        Kernel *kernel = &kernels.items[i];
        kernel->scalar = find_function(code, kernel_name(arena, i, false));
        kernel->vector = find_function(code, kernel_name(arena, i, true));
        assert_true(kernel->scalar != NULL);
        assert_int_equal(kernel->vector != NULL, has_vector_form(kernel, variant->target));
    }
    return code;
}

void kernels_release(KernelCode code) {
    if (code.library) dlclose(code.library);
    jit_release(code.jit);
}
