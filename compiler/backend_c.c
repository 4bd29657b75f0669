/* The C back end: emitted source, through the system's compiler. */
#include "codegen/c.h"
#include "compiler/artifact.h"
#include "compiler/backend.h"
#include "compiler/backend_split.h"
#include "compiler/cache.h"
#include "compiler/toolchain.h"

#include <dlfcn.h>
#include <stdlib.h>

#define SOURCE_NAME "model.c"
#define HEADER_NAME "model.h"
#define LIBRARY_NAME "model.so"
#define ADDRESSES_SYMBOL "sluice_external_addresses"

static bool write_weights(const Interface *interface, const void *weights, const char *folder,
                          Error *error) {
    const char *path = string_format(error->arena, "%s/" SOURCE_NAME WEIGHTS_FILE_SUFFIX, folder);
    Error cause = {.arena = error->arena};
    Outputs outputs = {.arena = error->arena};
    bool ok = stage_weights(&outputs, path, interface, weights, &cause) &&
              outputs_commit(&outputs, &cause);
    outputs_discard(&outputs);
    return ok || fail_in_scratch(&cause, error);
}

/* Weights stay out of the text wherever the target allows. */
const char *write_c_sources(const LoopModule *loops, const void *weights, const char *folder,
                            Error *error) {
    bool is_separate = weights && loops->platform.targets[0]->instruction_set != ISA_GENERIC;
    Text header = {.arena = error->arena}, source = {.arena = error->arena};
    emit_header(&header, loops->interface, weights != NULL);
    emit_c(&source, loops, HEADER_NAME,
           (EmbeddedWeights){weights, .in_separate_file = is_separate});
    if (is_separate && !write_weights(loops->interface, weights, folder, error)) return NULL;
    if (!scratch_write(folder, HEADER_NAME, header.data, header.length, error)) return NULL;
    return scratch_write(folder, SOURCE_NAME, source.data, source.length, error);
}

static const char *object_of(Arena *arena, const char *source) {
    return string_format(arena, "%s.o", source);
}

static Strings compile_command(Arena *arena, const char *source) {
    Strings command = compiler_command(arena);
    APPEND_WORDS(arena, &command, "-O2", "-fPIC", "-ffunction-sections", "-c", source, "-o",
                 object_of(arena, source));
    return command;
}

static const char *write_part(LoopModule *loops, const Target *target, const char *folder,
                              Error *error) {
    Text source = {.arena = error->arena};
    emit_c(&source, split_off_target(loops, target), HEADER_NAME, (EmbeddedWeights){0});
    return scratch_write(folder, string_format(error->arena, "%s.c", target->name), source.data,
                         source.length, error);
}

/* A library exports nothing of a part. Every source defines the table of parameters, so a part's,
 * which is empty, gets another name. */
static void hide_part(Arena *arena, Strings *command, const char *prefix, const Target *target) {
    APPEND_WORDS(
        arena, command, "-fvisibility=hidden",
        string_format(arena, "-D%s_parameters=%s_%s_no_parameters", prefix, prefix, target->name));
}

/* Nearly all of a build is spent in the C compiler, so each target's code has one of its own. */
static const char *compile(LoopModule *loops, const void *weights, const char *folder,
                           Error *error) {
    Arena *arena = error->arena;
    const Platform *platform = &loops->platform;
    Strings commands[COUNT_OF(platform->targets)], merge = compiler_command(arena);
    for (int i = 0; i < platform->count; i++) {
        const Target *target = platform->targets[i];
        bool is_main = i == platform->count - 1;
        const char *source = is_main ? write_c_sources(loops, weights, folder, error)
                                     : write_part(loops, target, folder, error);
        if (!source) return NULL;
        commands[i] = compile_command(arena, source);
        if (!is_main) hide_part(arena, &commands[i], loops->interface->prefix, target);
        PUSH(arena, merge, object_of(arena, source));
    }
    if (!run_tools(commands, platform->count, error)) return NULL;
    if (platform->count == 1) return LAST(merge);
    const char *object = string_format(arena, "%s/model.o", folder);
    APPEND_WORDS(arena, &merge, "-r", "-nostdlib", "-o", object);
    return run_tool(merge, error) ? object : NULL;
}

static const char *c_type_of(char letter) {
    static const char *const types[] = {
        ['f'] = "float",          ['d'] = "double",         ['i'] = "__INT32_TYPE__",
        ['l'] = "__INT64_TYPE__", ['b'] = "_Bool",          ['c'] = "__INT8_TYPE__",
        ['C'] = "__UINT8_TYPE__", ['s'] = "__INT16_TYPE__", ['S'] = "__UINT16_TYPE__"};
    return types[(unsigned char)letter];
}

/* Defines each external function as a jump through a table, which is filled in once the library is
 * loaded. The dynamic linker, left to itself, would prefer libc's function of the same name to the
 * user's. */
static void emit_forwarders(Text *out, const Externals *externals) {
    if (!externals->functions.count) return;
    text_format(out, "void *" ADDRESSES_SYMBOL "[%d];\n", externals->functions.count);
    EACH (i, externals->functions) {
        const External *external = externals->functions.items[i].external;
        const char *signature = external->signature, *result = c_type_of(*signature);
        Text parameters = {.arena = out->arena}, arguments = {.arena = out->arena};
        for (int j = 1; signature[j]; j++) {
            text_format(&parameters, "%s%s x%d", j > 1 ? ", " : "", c_type_of(signature[j]), j);
            text_format(&arguments, "%sx%d", j > 1 ? ", " : "", j);
        }
        text_format(out,
                    "__attribute__((visibility(\"hidden\"))) %s %s(%s) {\n"
                    "    return ((%s (*)(%s))" ADDRESSES_SYMBOL "[%d])(%s);\n}\n",
                    result, external->symbol, text_string(&parameters), result,
                    text_string(&parameters), i, text_string(&arguments));
    }
}

/* What a library that runs in this process is made from. */
typedef struct Sources {
    Text header, model, forwarders;
    Strings command; /* without its files */
} Sources;

static Sources emit_sources(Arena *arena, const LoopModule *loops, const Externals *externals) {
    Sources sources = {
        {.arena = arena}, {.arena = arena}, {.arena = arena}, compiler_command(arena)};
    emit_header(&sources.header, loops->interface, false);
    emit_c(&sources.model, loops, HEADER_NAME, (EmbeddedWeights){0});
    emit_forwarders(&sources.forwarders, externals);
    APPEND_WORDS(arena, &sources.command, "-O2", "-fPIC", "-shared");
    return sources;
}

/* The compiler is known by its file, since asking for its version would run it. Any word of the
 * command may name it, as in "ccache gcc". */
static CacheKey find_key(const Sources *sources, Arena *arena) {
    static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "COMPILER_PATH",
                                            "GCC_EXEC_PREFIX", "LIBRARY_PATH"};
    Text recipe = {.arena = arena};
    EACH (i, sources->command) {
        text_append_quoted(&recipe, sources->command.items[i]);
        recipe_add_file(&recipe, find_program(arena, sources->command.items[i]));
    }
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        text_append_quoted(&recipe, value ? value : "");
    }
    text_append(&recipe, text_string(&sources->header));
    text_append(&recipe, text_string(&sources->forwarders));
    text_append(&recipe, text_string(&sources->model));
    return recipe_key(&recipe);
}

static bool add_source(Strings *command, const char *folder, const char *name, const Text *source,
                       Error *error) {
    const char *path = scratch_write(folder, name, source->data, source->length, error);
    if (path) PUSH(error->arena, *command, path);
    return path != NULL;
}

static bool compile_library(const Sources *sources, const char *folder, const char *library,
                            Error *error) {
    Strings command = sources->command;
    if (!scratch_write(folder, HEADER_NAME, sources->header.data, sources->header.length, error) ||
        !add_source(&command, folder, SOURCE_NAME, &sources->model, error) ||
        (sources->forwarders.length &&
         !add_source(&command, folder, "forwarders.c", &sources->forwarders, error)))
        return false;
    APPEND_WORDS(error->arena, &command, "-o", library, "-lm");
    return run_tool(command, error);
}

static void store_library(CacheKey key, const char *library, Arena *arena) {
    FileContents contents;
    if (!file_load(library, &contents, &(Error){.arena = arena})) return;
    Text code = {.arena = arena};
    text_append_bytes(&code, contents.bytes, contents.size);
    file_unload(&contents);
    cache_store(key, &code);
}

/* A cached library is loaded from a private copy of its checked bytes, so each has its own table.
 */
static void *load_cached(CacheKey key, const char *folder, Arena *arena) {
    Text code = {.arena = arena};
    if (!cache_load(key, &code)) return NULL;
    const char *library =
        scratch_write(folder, "cached.so", code.data, code.length, &(Error){.arena = arena});
    return library ? dlopen(library, RTLD_NOW | RTLD_LOCAL) : NULL;
}

static void *compile_and_load(const Sources *sources, const char *folder, Arena *scratch,
                              Error *error) {
    CacheKey key = find_key(sources, scratch);
    void *code = load_cached(key, folder, scratch);
    if (code) return code;
    const char *library = string_format(scratch, "%s/" LIBRARY_NAME, folder);
    if (!compile_library(sources, folder, library, error)) return NULL;
    code = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (code)
        store_library(key, library, scratch);
    else
        fail_as(error, FAULT_INTERNAL, "can't load the compiled model: %s", dlerror());
    return code;
}

static void *open_code(const LoopModule *loops, const Externals *externals, Error *error) {
    const char *folder = scratch_create(error);
    if (!folder) return NULL;
    Arena scratch = {0};
    Sources sources = emit_sources(&scratch, loops, externals);
    void *code = compile_and_load(&sources, folder, &scratch, error);
    scratch_remove(&scratch, folder);
    arena_release(&scratch);
    void **addresses = code ? dlsym(code, ADDRESSES_SYMBOL) : NULL;
    for (int i = 0; addresses && i < externals->functions.count; i++)
        addresses[i] = externals->functions.items[i].address;
    return code;
}

static void close_code(void *code) {
    dlclose(code);
}

const Backend c_backend = {"c", NULL, open_code, dlsym, close_code, compile};
