/* The C back end: emitted source, through the system's compiler. */
#include "codegen/c.h"
#include "compiler/artifact.h"
#include "compiler/backend.h"
#include "compiler/backend_split.h"
#include "compiler/toolchain.h"

#include <dlfcn.h>

#define SOURCE_NAME "model.c"
#define HEADER_NAME "model.h"

static bool write_weights(const Interface *interface, const void *weights, const char *folder,
                          Error *error) {
    const char *path = string_format(error->arena, "%s/" SOURCE_NAME WEIGHTS_FILE_SUFFIX, folder);
    Error cause = {.arena = error->arena};
    Outputs outputs = {.arena = error->arena};
    bool ok = stage_weights(&outputs, path, interface, weights, &cause) &&
              outputs_commit(&outputs, &cause);
    outputs_discard(&outputs);
    return ok || fail_as(error, FAULT_INTERNAL, "%s", cause.message);
}

/* Gives the source's path, or NULL. Weights stay out of the text wherever the target allows. */
static const char *write_sources(const LoopModule *loops, const void *weights, const char *folder,
                                 Error *error) {
    bool is_separate = weights && loops->platform.targets[0]->instruction_set != ISA_GENERIC;
    Text header = {.arena = error->arena}, source = {.arena = error->arena};
    emit_header(&header, loops->interface, weights != NULL);
    emit_c(&source, loops, HEADER_NAME, (EmbeddedWeights){weights, is_separate});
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
        const char *source = is_main ? write_sources(loops, weights, folder, error)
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
    static const char *const types[] = {['f'] = "float",
                                        ['d'] = "double",
                                        ['i'] = "__INT32_TYPE__",
                                        ['l'] = "__INT64_TYPE__",
                                        ['b'] = "_Bool"};
    return types[(unsigned char)letter];
}

/* Defines each external function as a jump to where it was found. The dynamic linker, left to
 * itself, would prefer libc's function of the same name to the user's. */
static const char *write_forwarders(const Externals *externals, const char *folder, Error *error) {
    Text source = {.arena = error->arena};
    EACH (i, externals->functions) {
        const LinkedFunction *function = &externals->functions.items[i];
        const char *signature = function->external->signature, *result = c_type_of(*signature);
        Text parameters = {.arena = error->arena}, arguments = {.arena = error->arena};
        for (int j = 1; signature[j]; j++) {
            text_format(&parameters, "%s%s x%d", j > 1 ? ", " : "", c_type_of(signature[j]), j);
            text_format(&arguments, "%sx%d", j > 1 ? ", " : "", j);
        }
        text_format(&source,
                    "__attribute__((visibility(\"hidden\"))) %s %s(%s) {\n"
                    "    return ((%s (*)(%s))%p)(%s);\n}\n",
                    result, function->external->symbol, text_string(&parameters), result,
                    text_string(&parameters), function->address, text_string(&arguments));
    }
    return scratch_write(folder, "forwarders.c", source.data, source.length, error);
}

static void *compile_and_load(const LoopModule *loops, const Externals *externals,
                              const char *folder, Error *error) {
    const char *source = write_sources(loops, NULL, folder, error);
    if (!source) return NULL;
    const char *library = string_format(error->arena, "%s/model.so", folder);
    Strings command = compiler_command(error->arena);
    APPEND_WORDS(error->arena, &command, "-O2", "-fPIC", "-shared", source, "-o", library, "-lm");
    if (externals->functions.count) {
        const char *forwarders = write_forwarders(externals, folder, error);
        if (!forwarders) return NULL;
        APPEND_WORDS(error->arena, &command, forwarders);
    }
    if (!run_tool(command, error)) return NULL;
    void *code = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!code) fail_as(error, FAULT_INTERNAL, "can't load the compiled model: %s", dlerror());
    return code;
}

static void *open_code(const LoopModule *loops, const Externals *externals, Error *error) {
    const char *folder = scratch_create(error);
    void *code = folder ? compile_and_load(loops, externals, folder, error) : NULL;
    scratch_remove(error->arena, folder);
    return code;
}

static void close_code(void *code) {
    dlclose(code);
}

const Backend c_backend = {"c", NULL, open_code, dlsym, close_code, compile};
