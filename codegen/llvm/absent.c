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

bool emit_llvm(FILE *out, const LoopModule *module, LlvmOptions options, Error *error) {
    (void)out, (void)module, (void)options;
    return refuse(error);
}

bool emit_object(FILE *out, const LoopModule *module, LlvmOptions options, Error *error) {
    (void)out, (void)module, (void)options;
    return refuse(error);
}

bool jit_compile(Text *object, const LoopModule *module, const void *weights, Error *error) {
    (void)object, (void)module, (void)weights;
    return refuse(error);
}

bool jit_describe_host(Text *out, const char **library, Error *error) {
    (void)out, (void)library;
    return refuse(error);
}

Jit *jit_link(const LoopModule *module, const Text *object, Names libraries, Error *error) {
    (void)module, (void)object, (void)libraries;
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
