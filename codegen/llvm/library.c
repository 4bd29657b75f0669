#include "codegen/llvm/library.h"

#include "codegen/llvm.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

/* The library stays loaded, so only the first call is slow. */
static void *open_library(void) {
    void *handle = dlopen(LLVM_LIBRARY_PATH, RTLD_LAZY | RTLD_LOCAL);
    return handle ? handle : dlopen(LLVM_LIBRARY_NAME, RTLD_LAZY | RTLD_LOCAL);
}

bool llvm_is_available(void) {
    return open_library() != NULL;
}

bool library_load(Llvm *llvm, Error *error) {
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define X(name) {"LLVM" #name, offsetof(Llvm, name)},
        LLVM_FUNCTIONS(X)
#undef X
    };
    llvm->handle = open_library();
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *address = llvm->handle ? dlsym(llvm->handle, functions[i].name) : NULL;
        if (!address)
            return fail_as(error, FAULT_INTERNAL,
                           "can't load LLVM (%s); install LLVM 19 (libllvm19 on Debian and "
                           "Ubuntu), or use the C back end",
                           dlerror());
        memcpy((char *)llvm + functions[i].offset, &address, sizeof address);
    }
    return true;
}

void library_serialize(void (*work)(void *context), void *context) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool had_memory = try_allocating(work, context);
    pthread_mutex_unlock(&lock);
    if (!had_memory) run_out_of_memory();
}

void library_register_targets(const Llvm *llvm, Arena *arena) {
    static const char *const parts[] = {"TargetInfo", "Target", "TargetMC", "AsmPrinter",
                                        "AsmParser"};
    static const char *const targets[] = {
#define LLVM_TARGET(name) #name,
#include <llvm/Config/Targets.def>
    };
    for (int i = 0; i < COUNT_OF(targets); i++) {
        for (int j = 0; j < COUNT_OF(parts); j++) {
            const char *name = string_format(arena, "LLVMInitialize%s%s", targets[i], parts[j]);
            void *address = dlsym(llvm->handle, name);
            void (*initialize)(void);
            memcpy(&initialize, &address, sizeof address);
            if (address) initialize();
        }
    }
}

const char *library_take_message(const Llvm *llvm, Arena *arena, char *message) {
    const char *copy = string_format(arena, "%s", message ? message : "");
    llvm->DisposeMessage(message);
    return copy;
}

bool library_check(const Llvm *llvm, LLVMErrorRef result, Error *error) {
    if (!result) return true;
    char *message = llvm->GetErrorMessage(result);
    fail_as(error, FAULT_INTERNAL, "LLVM: %s", message);
    llvm->DisposeErrorMessage(message);
    return false;
}
