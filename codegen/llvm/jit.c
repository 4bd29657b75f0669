/* Compiles a module to an object in memory, and has LLVM's ORC link it into this process. */
#include "codegen/llvm/translator.h"

#include <dlfcn.h>

struct Jit {
    Llvm llvm;
    LLVMOrcLLJITRef linker;
    VECTOR(void *) libraries; /* the user's, then the process itself */
};

static bool open_libraries(Jit *jit, Arena *arena, Names names, Error *error) {
    for (int i = 0; i <= names.count; i++) {
        void *library = dlopen(i < names.count ? names.items[i] : NULL, RTLD_NOW | RTLD_LOCAL);
        if (!library) return fail_as(error, FAULT_INPUT, "can't load a library: %s", dlerror());
        PUSH(arena, jit->libraries, library);
    }
    return true;
}

static bool find_externals(const Jit *jit, Translator *translator, Error *error) {
    EACH (i, translator->source->functions) {
        const LoopFunction *function = translator->source->functions.items[i];
        if (function->linkage != LINKAGE_EXTERNAL) continue;
        void *address = NULL;
        for (int j = 0; !address && j < jit->libraries.count; j++)
            address = dlsym(jit->libraries.items[j], function->name);
        if (!address)
            return fail_as(error, FAULT_INPUT,
                           "no library that was given defines the function `%s`", function->name);
        map_set_pointer(translator->arena, &translator->external_addresses, function, address);
    }
    return true;
}

/* Linking happens at the first look-up, so one is made now, while errors can be reported. */
static bool link_object(Jit *jit, Translator *translator, Error *error) {
    const Llvm *llvm = &jit->llvm;
    LLVMMemoryBufferRef object = NULL;
    LLVMOrcExecutorAddress address;
    const char *symbol =
        string_format(translator->arena, "%s_parameters", translator->source->interface->prefix);
    return library_check(llvm, llvm->OrcCreateLLJIT(&jit->linker, NULL), error) &&
           translator_write_object(translator, &object, error) &&
           library_check(llvm,
                         llvm->OrcLLJITAddObjectFile(
                             jit->linker, llvm->OrcLLJITGetMainJITDylib(jit->linker), object),
                         error) &&
           library_check(llvm, llvm->OrcLLJITLookup(jit->linker, &address, symbol), error);
}

static bool runs_here(const Platform *platform, Error *error) {
    return target_runs_here(platform->targets[platform->count - 1]) ||
           fail_as(error, FAULT_USAGE, "this machine can't run code for the target %s",
                   platform->name);
}

Jit *jit_create(const LoopModule *module, const void *weights, Names libraries, Error *error) {
    Jit *jit = NEW(module->arena, Jit);
    Arena arena = {0};
    Translator translator = {&arena, &jit->llvm, module, {.weights = weights}, .runs_here = true};
    bool succeeded = runs_here(&module->platform, error) && library_load(&jit->llvm, error) &&
                     open_libraries(jit, module->arena, libraries, error) &&
                     find_externals(jit, &translator, error) &&
                     translator_run(&translator, error) && link_object(jit, &translator, error);
    translator_end(&translator);
    arena_release(&arena);
    if (succeeded) return jit;
    jit_release(jit);
    return NULL;
}

void *jit_find(const Jit *jit, const char *symbol) {
    LLVMOrcExecutorAddress address = 0;
    jit->llvm.ConsumeError(jit->llvm.OrcLLJITLookup(jit->linker, &address, symbol));
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

void jit_release(Jit *jit) {
    if (!jit) return;
    if (jit->linker) jit->llvm.ConsumeError(jit->llvm.OrcDisposeLLJIT(jit->linker));
    EACH (i, jit->libraries)
        dlclose(jit->libraries.items[i]);
    *jit = (Jit){0};
}
