#include "compiler/native_pack.h"

#include "compiler/externals.h"
#include "compiler/toolchain.h"
#include "runtime/core/sluice_threads.h"
#include "runtime/run/compiled.h"

#include <dlfcn.h>
#include <string.h>

static void *load_object(const CompileOptions *options, const char *object, const char *folder,
                         Error *error) {
    Arena *arena = error->arena;
    const char *library = string_format(arena, "%s/packer.so", folder);
    Strings command = compiler_command(arena);
    APPEND_WORDS(arena, &command, "-shared", object, "-o", library);
    if (!links_append(&command, links_of(options), error)) return NULL;
    APPEND_WORDS(arena, &command, "-lm");
    if (!run_tool(command, error)) return NULL;
    void *code = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (!code) fail_as(error, FAULT_INTERNAL, "can't load the compiled model: %s", dlerror());
    return code;
}

static AnyFunction *find(void *code, const Interface *interface, const char *suffix, Error *error) {
    const char *symbol = string_format(error->arena, "%s%s", interface->prefix, suffix);
    void *address = dlsym(code, symbol);
    AnyFunction *function;
    memcpy(&function, &address, sizeof function);
    if (!address) fail_as(error, FAULT_INTERNAL, "the compiled model lacks %s", symbol);
    return function;
}

const void *pack_natively(Artifact *artifact, const CompileOptions *options, const char *object,
                          const char *folder, TensorStore *store, Error *error) {
    void *code = load_object(options, object, folder, error);
    if (!code) return NULL;
    const Interface *interface = artifact->loops->interface;
    ModelFunctions functions = {.status_text = find(code, interface, "_status_text", error),
                                .prepare = find(code, interface, "_prepare", error),
                                .weights_size = (size_t)interface->packed_size + BUFFER_ALIGNMENT,
                                .prepare_workspace_size =
                                    (size_t)interface->prepare_workspace_size};
    Compiled compiled = {artifact->model, &functions, store,
                         .context.pool = sluice_threads_create((int)options->threads)};
    Engine engine = compiled_engine(&compiled);
    bool ok = !error->fault &&
              load_weights(&engine, artifact->model, &options->weights, &artifact->note, error);
    sluice_threads_destroy(compiled.context.pool);
    dlclose(code);
    return ok ? compiled.weights : NULL;
}
