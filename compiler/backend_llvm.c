/* The LLVM back end: the JIT in this process, and object files for `build`. */
#include "codegen/llvm.h"
#include "compiler/backend.h"
#include "compiler/toolchain.h"

static void *open_code(const LoopModule *loops, const Externals *externals, Error *error) {
    const char *library = externals->library;
    return jit_create(loops, NULL, (Names){&library, library != NULL, 0}, error);
}

static void *find(void *code, const char *symbol) {
    return jit_find(code, symbol);
}

static void close_code(void *code) {
    jit_release(code);
}

static const char *compile(LoopModule *loops, const void *weights, const char *folder,
                           Error *error) {
    Text object = {.arena = error->arena};
    if (!emit_object(&object, loops, (LlvmOptions){.weights = weights}, error)) return NULL;
    return scratch_write(folder, "model.o", object.data, object.length, error);
}

const Backend llvm_backend = {"llvm", llvm_is_available, open_code, find, close_code, compile};
