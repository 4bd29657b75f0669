/* Loads the user's C functions into this process, or passes them on to the linker. */
#include "compiler/externals.h"

#include "compiler/toolchain.h"
#include "support/overwrite.h"
#include "support/path.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The user's functions call each other, even where libc has the same names, and a library is kept
 * though nothing has used it yet. Apple's linker does both unasked. */
#ifdef __APPLE__
#define BUNDLE_FLAGS "-shared"
#define SYMBOL_PREFIX "_"
#else
#define BUNDLE_FLAGS "-shared", "-Wl,-Bsymbolic", "-Wl,--no-as-needed"
#define SYMBOL_PREFIX ""
#endif

static bool is_flag(const char *item) {
    return item[0] == '-' && (item[1] == 'l' || item[1] == 'L') && item[2];
}

static bool is_source(const char *item) {
    return !is_flag(item) && string_ends_with(item, ".c");
}

static bool is_object(const char *item) {
    return !is_flag(item) && string_ends_with(item, ".o");
}

static bool is_shared_library(const char *item) {
    return !is_flag(item) && (string_ends_with(item, ".so") || string_ends_with(item, ".dylib") ||
                              strstr(path_name(item), ".so."));
}

static bool check_items(Links links, Error *error) {
    EACH (i, links.items) {
        const char *item = links.items.items[i];
        if (is_flag(item)) continue;
        if (!is_source(item) && !is_object(item) && !is_shared_library(item) &&
            !string_ends_with(item, ".a"))
            return fail_as(error, FAULT_USAGE,
                           "--link takes a .c, .o, .a or .so file, -lNAME or -LFOLDER, not `%s`",
                           item);
        if (access(item, R_OK))
            return fail_as(error, FAULT_INPUT, "can't read %s: %s", item, strerror(errno));
    }
    return true;
}

static void note_libraries(Links links, const char *name, Arena *job) {
    static const char *const extensions[] = {"a", "so", "dylib"};
    EACH (i, links.items) {
        const char *item = links.items.items[i];
        for (int j = 0; is_flag(item) && item[1] == 'L' && j < COUNT_OF(extensions); j++)
            note_file_read(job, string_format(job, "%s/lib%s.%s", item + 2, name, extensions[j]));
    }
}

void links_note_read(Links links, Arena *job) {
    EACH (i, links.items) {
        const char *item = links.items.items[i];
        if (!is_flag(item))
            note_file_read(job, item);
        else if (item[1] == 'l')
            note_libraries(links, item + 2, job);
    }
}

static void append_compiler_flags(Arena *arena, Strings *command, Links links) {
    APPEND_WORDS(arena, command, "-O2", "-fPIC");
    EACH (i, links.include_paths)
        APPEND_WORDS(arena, command, "-I", links.include_paths.items[i]);
}

bool links_append(Strings *command, Links links, Error *error) {
    Arena *arena = error->arena;
    if (!check_items(links, error)) return false;
    if (links.items.count) append_compiler_flags(arena, command, links);
    EACH (i, links.items) {
        const char *item = links.items.items[i], *folder = NULL;
        PUSH(arena, *command, is_flag(item) ? item : path_absolute(arena, item));
        if (is_shared_library(item)) folder = path_folder(arena, LAST(*command));
        if (is_flag(item) && item[1] == 'L') folder = path_absolute(arena, item + 2);
        if (folder) APPEND_WORDS(arena, command, "-Xlinker", "-rpath", "-Xlinker", folder);
    }
    if (links.uses_blas) APPEND_WORDS(arena, command, "-lopenblas");
    return true;
}

bool links_append_objects(Strings *command, Links links, const char *folder, Error *error) {
    Arena *arena = error->arena;
    if (!check_items(links, error)) return false;
    EACH (i, links.items) {
        const char *item = links.items.items[i], *path = path_absolute(arena, item);
        if (!is_source(item) && !is_object(item))
            return fail_as(error, FAULT_USAGE,
                           "a static library takes only .c and .o files; link %s into the program",
                           item);
        PUSH(arena, *command,
             is_object(item) ? path : string_format(arena, "%s/linked%d.o", folder, i));
        if (is_object(item)) continue;
        Strings compile = compiler_command(arena);
        append_compiler_flags(arena, &compile, links);
        APPEND_WORDS(arena, &compile, "-c", path, "-o", LAST(*command));
        if (!run_tool(compile, error)) return false;
    }
    return true;
}

static void collect(Arena *arena, Externals *externals, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            collect(arena, externals, op->regions[region]);
        bool is_new = op->kind == OP_EXTERNAL;
        for (int j = 0; is_new && j < externals->functions.count; j++)
            is_new = !string_equal(externals->functions.items[j].external->symbol,
                                   op->attributes.external->symbol);
        if (is_new)
            PUSH(arena, externals->functions,
                 (LinkedFunction){op->attributes.external, op->span, NULL});
    }
}

/* A lone shared library needs no compiler. */
static bool make_library(Externals *externals, Links links, Error *error) {
    Arena *arena = error->arena;
    if (links.items.count == 1 && is_shared_library(links.items.items[0])) {
        externals->library = path_absolute(arena, links.items.items[0]);
        return true;
    }
    externals->folder = scratch_create(error);
    if (!externals->folder) return false;
    externals->library = string_format(arena, "%s/linked.so", externals->folder);
    Strings command = compiler_command(arena);
    APPEND_WORDS(arena, &command, BUNDLE_FLAGS, "-o", externals->library);
    EACH (i, externals->functions) /* so that they are taken out of archives */
        APPEND_WORDS(arena, &command, "-u",
                     string_format(arena, SYMBOL_PREFIX "%s",
                                   externals->functions.items[i].external->symbol));
    if (!links_append(&command, links, error)) return false;
    APPEND_WORDS(arena, &command, "-lm");
    return run_tool(command, error);
}

/* Loads OpenBLAS into the process's own symbols, where both back ends find it. It is never
 * unloaded, since it has threads. */
static bool load_blas(Error *error) {
#ifdef __APPLE__
    const char *name = "libopenblas.dylib";
#else
    const char *name = "libopenblas.so.0";
#endif
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    void *address = library ? dlsym(library, "openblas_set_num_threads") : NULL;
    if (!address)
        return fail_as(error, FAULT_INTERNAL,
                       "--blas needs OpenBLAS (Debian's libopenblas-dev): %s", dlerror());
    void (*set_threads)(int);
    memcpy(&set_threads, &address, sizeof set_threads);
    set_threads(1); /* so that the pool's threads share the products */
    return true;
}

bool externals_load(Externals *externals, const Module *module, Links links, Error *error) {
    *externals = (Externals){0};
    EACH (i, module->functions)
        collect(module->arena, externals, module->functions.items[i]->body);
    if (!check_items(links, error)) return false;
    if (links.uses_blas && !load_blas(error)) return false;
    if (!externals->functions.count) return true;
    if (links.items.count && !make_library(externals, links, error)) return false;
    externals->handle = dlopen(externals->library, RTLD_NOW | RTLD_LOCAL);
    if (!externals->handle)
        return fail_as(error, FAULT_INPUT, "can't load what --link gave: %s", dlerror());
    void *process = dlopen(NULL, RTLD_NOW);
    EACH (i, externals->functions) {
        LinkedFunction *function = &externals->functions.items[i];
        const char *symbol = function->external->symbol;
        function->address = dlsym(externals->handle, symbol);
        if (!function->address) function->address = dlsym(process, symbol);
        if (!function->address)
            fail(error, function->span, "the C function `%s` has no body, and %s", symbol,
                 links.items.count ? "nothing that --link gave defines it"
                                   : "needs --link with the file or library that defines it");
    }
    dlclose(process);
    return !error->fault;
}

void externals_release(Externals *externals, Arena *arena) {
    if (externals->handle) dlclose(externals->handle);
    scratch_remove(arena, externals->folder);
    *externals = (Externals){0};
}
