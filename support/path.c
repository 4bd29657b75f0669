#include "support/path.h"

#include "support/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINKS_FOLLOWED = 40 };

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

const char *path_resolve(Arena *arena, const char *path) {
    char *resolved = realpath(path, NULL);
    const char *copy = resolved ? string_copy(arena, resolved, strlen(resolved)) : NULL;
    free(resolved);
    return copy;
}

const char *path_absolute(Arena *arena, const char *path) {
    const char *folder = path_resolve(arena, string_format(arena, "%s.", path_folder(arena, path)));
    if (!folder) return path;
    return string_format(arena, "%s/%s", string_equal(folder, "/") ? "" : folder, path_name(path));
}

const char *path_follow_links(Arena *arena, const char *path) {
    char link[4096];
    for (int i = 0; i < LINKS_FOLLOWED; i++) {
        ssize_t length = readlink(path, link, sizeof link);
        if (length <= 0) break;
        const char *folder = link[0] == '/' ? "" : path_folder(arena, path);
        path = string_format(arena, "%s%.*s", folder, (int)length, link);
    }
    return path;
}

bool path_is_standard_output(const char *path) {
    return string_equal(path, "-") || string_equal(path, "/dev/stdout");
}
