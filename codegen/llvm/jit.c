/* Compiles a module to an object in memory, and has LLVM's ORC link it into this process. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr */
#include "codegen/llvm/translator.h"

#include <dlfcn.h>
#include <stdlib.h>

struct Jit {
    Llvm llvm;
    LLVMOrcLLJITRef linker;
    VECTOR(void *) libraries; /* the user's, then the process itself */
};

bool jit_compile(Text *object, const LoopModule *module, const void *weights, Error *error) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out) run_out_of_memory();
    Translator translator = {.source = module, .options.weights = weights, .runs_here = true};
    bool ok = translate_module(out, translator, error), is_whole = !ferror(out);
    is_whole &= fclose(out) == 0;
    if (ok && is_whole) text_append_bytes(object, bytes, size);
    free(bytes);
    if (!is_whole) run_out_of_memory();
    return ok;
}

bool jit_describe_host(Text *out, const char **library, Error *error) {
    Llvm llvm;
    if (!library_load(&llvm, error)) return false;
    Dl_info module;
    if (!dladdr(dlsym(llvm.handle, "LLVMContextCreate"), &module))
        return fail_as(error, FAULT_INTERNAL, "can't find the file of LLVM's library");
    *library = module.dli_fname;
    text_format(out, "%s", library_take_message(&llvm, out->arena, llvm.GetHostCPUName()));
    for (int i = 0; i < TARGET_COUNT; i++)
        if (target_runs_here(target_for(i))) text_format(out, " %s", target_for(i)->name);
    return true;
}

static bool open_libraries(Jit *jit, Arena *arena, Names names, Error *error) {
    for (int i = 0; i <= names.count; i++) {
        void *library = dlopen(i < names.count ? names.items[i] : NULL, RTLD_NOW | RTLD_LOCAL);
        if (!library) return fail_as(error, FAULT_INPUT, "can't load a library: %s", dlerror());
        PUSH(arena, jit->libraries, library);
    }
    return true;
}

static bool find_externals(const Jit *jit, const LoopModule *module, Error *error) {
    EACH (i, module->functions) {
        const LoopFunction *function = module->functions.items[i];
        if (function->linkage != LINKAGE_EXTERNAL) continue;
        void **slot =
            jit_find(jit, string_format(error->arena, "%s" EXTERNAL_SLOT_SUFFIX, function->name));
        if (!slot) return fail_as(error, FAULT_INTERNAL, "the object is of another module");
        for (int j = 0; !*slot && j < jit->libraries.count; j++)
            *slot = dlsym(jit->libraries.items[j], function->name);
        if (!*slot)
            return fail_as(error, FAULT_INPUT,
                           "no library that was given defines the function `%s`", function->name);
    }
    return true;
}

typedef struct Linking {
    Jit *jit;
    const LoopModule *module;
    const Text *object;
    Error *error;
    bool succeeded;
} Linking;

/* Linking happens at the first look-up, so one is made now, while errors can be reported. */
static void link_object(void *context) {
    Linking *linking = context;
    Jit *jit = linking->jit;
    const Llvm *llvm = &jit->llvm;
    Error *error = linking->error;
    library_register_targets(llvm, error->arena);
    if (!library_check(llvm, llvm->OrcCreateLLJIT(&jit->linker, NULL), error)) return;
    const char *prefix = linking->module->interface->prefix;
    LLVMMemoryBufferRef object = llvm->CreateMemoryBufferWithMemoryRangeCopy(
        linking->object->data, linking->object->length, prefix);
    LLVMOrcJITDylibRef library = llvm->OrcLLJITGetMainJITDylib(jit->linker);
    LLVMOrcExecutorAddress address;
    const char *symbol = string_format(error->arena, "%s_parameters", prefix);
    linking->succeeded =
        library_check(llvm, llvm->OrcLLJITAddObjectFile(jit->linker, library, object), error) &&
        library_check(llvm, llvm->OrcLLJITLookup(jit->linker, &address, symbol), error);
}

Jit *jit_link(const LoopModule *module, const Text *object, Names libraries, Error *error) {
    Jit *jit = NEW(module->arena, Jit);
    Linking linking = {jit, module, object, error, false};
    if (library_load(&jit->llvm, error) && open_libraries(jit, module->arena, libraries, error))
        library_serialize(link_object, &linking);
    if (linking.succeeded && find_externals(jit, module, error)) return jit;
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
