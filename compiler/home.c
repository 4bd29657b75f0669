#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr */
#include "compiler/home.h"

#include "compiler/toolchain.h"
#include "support/path.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Linux lists each mapping as "START-END ... PATH". The path is absolute, so it holds even after
 * the process has changed its folder. */
static const char *find_mapped_file(Arena *arena, uintptr_t address) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) return NULL;
    char *line = NULL;
    size_t capacity = 0;
    const char *found = NULL;
    while (!found && getline(&line, &capacity, maps) > 0) {
        char *rest, *path = strchr(line, '/');
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        if (path && start <= address && address < end)
            found = string_copy(arena, path, strcspn(path, "\n"));
    }
    free(line);
    fclose(maps);
    return found;
}

const char *find_own_file(Arena *arena) {
    static const char landmark = 1;
    const char *mapped = find_mapped_file(arena, (uintptr_t)&landmark);
    if (mapped && path_resolve(arena, path_folder(arena, mapped))) return mapped;
    Dl_info module;
    return dladdr(&landmark, &module) ? find_program(arena, module.dli_fname) : NULL;
}

const char *find_home_folder(Arena *arena, const char *folder) {
    const char *file = find_own_file(arena);
    if (!file) return NULL;
    const char *own = path_folder(arena, file);
    const char *found = path_resolve(arena, string_format(arena, "%s%s", own, folder));
    return found ? found : path_resolve(arena, string_format(arena, "%s../%s", own, folder));
}
