/* Stands in for the LLVM back end in a build without LLVM. */
#include "codegen/llvm.h"

static bool refuse(Error *error) {
    return fail_as(error, FAULT_INTERNAL,
                   "this sluice was built without LLVM; install LLVM 19 (llvm-19-dev on Debian and "
                   "Ubuntu) and build it again, or use the C back end");
}

bool llvm_is_available(void) {
    return false;
}

bool emit_llvm(Text *out, const LoopModule *module, LlvmOptions options, Error *error) {
    (void)out, (void)module, (void)options;
    return refuse(error);
}

bool emit_object(Text *out, const LoopModule *module, LlvmOptions options, Error *error) {
    (void)out, (void)module, (void)options;
    return refuse(error);
}

Jit *jit_create(const LoopModule *module, const void *weights, Names libraries, Error *error) {
    (void)module, (void)weights, (void)libraries;
    refuse(error);
    return NULL;
}

void *jit_find(const Jit *jit, const char *symbol) {
    (void)jit, (void)symbol;
    return NULL;
}

void jit_release(Jit *jit) {
    (void)jit;
}
