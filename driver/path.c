/* Parts of paths, and the search for the command's own files. */
#include "driver/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(Arena *arena, const char *path) {
    return string_copy(arena, path, (size_t)(path_name(path) - path));
}

const char *path_without_suffix(Arena *arena, const char *path, const char *suffix) {
    if (!string_ends_with(path, suffix)) return path;
    return string_copy(arena, path, strlen(path) - strlen(suffix));
}

/* NULL if there is no such file. */
static const char *resolve(Arena *arena, const char *path) {
    char *resolved = realpath(path, NULL);
    const char *copy = resolved ? string_copy(arena, resolved, strlen(resolved)) : NULL;
    free(resolved);
    return copy;
}

const char *path_absolute(Arena *arena, const char *path) {
    const char *folder = resolve(arena, string_format(arena, "%s.", path_folder(arena, path)));
    if (!folder) return path;
    return string_format(arena, "%s/%s", string_equal(folder, "/") ? "" : folder, path_name(path));
}

static const char *find_executable(Arena *arena, const char *program) {
    const char *found = resolve(arena, "/proc/self/exe");
    if (found || strchr(program, '/')) return found ? found : resolve(arena, program);
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        int length = (int)strcspn(folders, ":");
        const char *path = string_format(arena, "%.*s/%s", length, folders, program);
        if (!access(path, X_OK)) return resolve(arena, path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

const char *find_home_folder(Arena *arena, const char *program, const char *folder) {
    const char *executable = find_executable(arena, program);
    if (!executable) return NULL;
    const char *own = path_folder(arena, executable);
    const char *found = resolve(arena, string_format(arena, "%s%s", own, folder));
    return found ? found : resolve(arena, string_format(arena, "%s../%s", own, folder));
}
