#include "driver/home.h"

#include "support/path.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *find_executable(Arena *arena, const char *program) {
    const char *found = path_resolve(arena, "/proc/self/exe");
    if (found || strchr(program, '/')) return found ? found : path_resolve(arena, program);
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        int length = (int)strcspn(folders, ":");
        const char *path = string_format(arena, "%.*s/%s", length, folders, program);
        if (!access(path, X_OK)) return path_resolve(arena, path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

const char *find_home_folder(Arena *arena, const char *program, const char *folder) {
    const char *executable = find_executable(arena, program);
    if (!executable) return NULL;
    const char *own = path_folder(arena, executable);
    const char *found = path_resolve(arena, string_format(arena, "%s%s", own, folder));
    return found ? found : path_resolve(arena, string_format(arena, "%s../%s", own, folder));
}
