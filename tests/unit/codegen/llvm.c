/* The JIT, and what the LLVM back end refuses. back_ends.sh runs its object files. */
#include "codegen/llvm.h"
#include "tests/common/test.h"
#include "tests/unit/codegen/self_check.h"

typedef void AnyFunction(void);

static AnyFunction *find(const Jit *jit, const char *symbol) {
    void *address = jit_find(jit, symbol);
    assert_non_null(address);
    AnyFunction *function;
    memcpy(&function, &address, sizeof address);
    return function;
}

static Jit *jit_create(const LoopModule *module, const void *weights, Names libraries,
                       Error *error) {
    Text object = {.arena = error->arena};
    if (!jit_compile(&object, module, weights, error)) FAIL_TEST("%s", error->message);
    return jit_link(module, &object, libraries, error);
}

static void the_jit_computes_every_operation(void **state) {
    SelfCheck check = self_check_create(*state, "portable");
    Error error = {.arena = *state};
    Jit *jit = jit_create(check.module, check.weights.bytes, (Names){0}, &error);
    if (!jit) FAIL_TEST("%s", error.message);
    const void *weights = ((const void *(*)(void))find(jit, "probe_embedded_weights"))();
    assert_int_equal((uintptr_t)weights % BUFFER_ALIGNMENT, 0);
    assert_string_equal(((const char *(*)(const void *))find(jit, "probe_check"))(weights), "");
    assert_null(jit_find(jit, "probe_absent"));
    jit_release(jit);
}

/* float probe_call(float x) { return (float)symbol((double)x); } */
static LoopModule *module_calling(Arena *arena, const char *symbol) {
    LoopModule *module = NEW(arena, LoopModule);
    *module =
        (LoopModule){arena, .interface = interface_create(module_create(arena), "probe", false)};
    assert_true(platform_from_name("generic", &module->platform, &(Error){.arena = arena}));
    const Target *target = module->platform.targets[0];
    LoopBuilder builder =
        loop_function_begin(module, target, symbol, LINKAGE_EXTERNAL, loop_type(MACHINE_F64));
    loop_argument(&builder, loop_type(MACHINE_F64), NULL);
    const LoopFunction *external = loop_module_add(module, loop_function_end(&builder));
    builder =
        loop_function_begin(module, target, "probe_call", LINKAGE_EXPORTED, loop_type(MACHINE_F32));
    LoopOp *x = loop_argument(&builder, loop_type(MACHINE_F32), "x");
    LoopOp *y = loop_call(&builder, external, LOOP_OPS(loop_convert(&builder, x, MACHINE_F64)));
    loop_return(&builder, loop_convert(&builder, y, MACHINE_F32));
    loop_module_add(module, loop_function_end(&builder));
    return module;
}

static void the_jit_calls_into_the_process(void **state) {
    Error error = {.arena = *state};
    Jit *jit = jit_create(module_calling(*state, "floor"), NULL, (Names){0}, &error);
    if (!jit) FAIL_TEST("%s", error.message);
    assert_true(((float (*)(float))find(jit, "probe_call"))(-2.5F) == -3);
    jit_release(jit);
}

static void a_missing_function_or_library_is_named(void **state) {
    Error error = {.arena = *state};
    LoopModule *module = module_calling(*state, "defined_nowhere");
    assert_null(jit_create(module, NULL, (Names){0}, &error));
    assert_int_equal(error.fault, FAULT_INPUT);
    ASSERT_CONTAINS(error.message, "defined_nowhere");

    error = (Error){.arena = *state};
    assert_null(jit_create(module, NULL, (Names){(const char *[]){"./absent.so"}, 1, 0}, &error));
    ASSERT_CONTAINS(error.message, "absent.so");
}

static void text_follows_the_triple(void **state) {
    Error error = {.arena = *state};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    LlvmOptions options = {"thumbv7em-none-eabihf", "cortex-m4", NULL};
    assert_true(emit_llvm(out, module_calling(*state, "mine"), options, &error));
    fclose(out);
    ASSERT_CONTAINS(text, "p:32:32");
    ASSERT_CONTAINS(text, "define float @probe_call(float %x)");
    ASSERT_CONTAINS(text, "\"target-cpu\"=\"cortex-m4\"");
    free(text);
}

static void assert_refused(Arena *arena, const LoopModule *module, LlvmOptions options,
                           const char *reason) {
    Error error = {.arena = arena};
    FILE *out = tmpfile();
    assert_false(emit_object(out, module, options, &error));
    fclose(out);
    assert_int_equal(error.fault, FAULT_USAGE);
    ASSERT_CONTAINS(error.message, reason);
}

static void unsuitable_machines_are_refused(void **state) {
    LoopModule *module = module_calling(*state, "mine");
    assert_refused(*state, module, (LlvmOptions){.triple = "abacus-none-elf"}, "abacus");
    assert_refused(*state, module, (LlvmOptions){.cpu = "abacus"}, "no processor `abacus`");
    assert_refused(*state, module, (LlvmOptions){.triple = "powerpc64-linux-gnu"}, "big-endian");
    assert_true(platform_from_name("avx2", &module->platform, &(Error){.arena = *state}));
    assert_refused(*state, module, (LlvmOptions){.triple = "aarch64-linux-gnu"}, "avx2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_jit_computes_every_operation), ARENA_TEST(the_jit_calls_into_the_process),
        ARENA_TEST(a_missing_function_or_library_is_named), ARENA_TEST(text_follows_the_triple),
        ARENA_TEST(unsuitable_machines_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
