/* The C back end: emitted source, through the system's compiler. */
#include "codegen/c.h"
#include "driver/backend.h"
#include "driver/toolchain.h"

#include <dlfcn.h>

#define SOURCE_NAME "model.c"
#define HEADER_NAME "model.h"

/* Gives the source's path, or NULL. Weights stay out of the text wherever the target allows. */
static const char *write_sources(const LoopModule *loops, const void *weights, const char *folder,
                                 Error *error) {
    bool is_separate = weights && loops->platform.targets[0]->instruction_set != ISA_GENERIC;
    Text header = {.arena = error->arena}, source = {.arena = error->arena};
    emit_header(&header, loops->interface, weights != NULL);
    emit_c(&source, loops, HEADER_NAME, (EmbeddedWeights){weights, is_separate});
    if (is_separate && !scratch_write(folder, SOURCE_NAME WEIGHTS_FILE_SUFFIX, weights,
                                      (size_t)loops->interface->packed_size, error))
        return NULL;
    if (!scratch_write(folder, HEADER_NAME, header.data, header.length, error)) return NULL;
    return scratch_write(folder, SOURCE_NAME, source.data, source.length, error);
}

static const char *compile(const LoopModule *loops, const void *weights, const char *folder,
                           Error *error) {
    const char *source = write_sources(loops, weights, folder, error);
    if (!source) return NULL;
    const char *object = string_format(error->arena, "%s/model.o", folder);
    Strings command = compiler_command(error->arena);
    APPEND_WORDS(error->arena, &command, "-O2", "-fPIC", "-ffunction-sections", "-c", source, "-o",
                 object);
    return run_tool(command, error) ? object : NULL;
}

static void *compile_and_load(const LoopModule *loops, const char *folder, Error *error) {
    const char *source = write_sources(loops, NULL, folder, error);
    if (!source) return NULL;
    const char *library = string_format(error->arena, "%s/model.so", folder);
    Strings command = compiler_command(error->arena);
    APPEND_WORDS(error->arena, &command, "-O2", "-fPIC", "-shared", source, "-o", library, "-lm");
    if (!run_tool(command, error)) return NULL;
    void *code = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!code) fail_as(error, FAULT_INTERNAL, "can't load the compiled model: %s", dlerror());
    return code;
}

static void *open_code(const LoopModule *loops, Error *error) {
    const char *folder = scratch_create(error);
    void *code = folder ? compile_and_load(loops, folder, error) : NULL;
    scratch_remove(error->arena, folder);
    return code;
}

static void close_code(void *code) {
    dlclose(code);
}

const Backend c_backend = {"c", NULL, open_code, dlsym, close_code, compile};
