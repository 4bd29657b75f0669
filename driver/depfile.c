/* One rule, with absolute paths for prerequisites so that it holds in any folder. */
#include "driver/depfile.h"

#include "support/path.h"

#include <string.h>

static bool append_path(Text *rule, const char *path, Error *error) {
    if (strpbrk(path, "\r\n"))
        return fail_as(error, FAULT_INPUT, "a dependency file can't name a path with a line break");
    for (; *path; path++) {
        if (strchr(" \t#", *path)) text_append(rule, "\\");
        if (*path == '$') text_append(rule, "$");
        text_append_bytes(rule, path, 1);
    }
    return true;
}

static bool append_prerequisites(Text *rule, const char *const *paths, int count, Error *error) {
    for (int i = 0; i < count; i++) {
        if (string_equal(paths[i], "-")) continue;
        text_append(rule, " \\\n  ");
        if (!append_path(rule, path_absolute(error->arena, paths[i]), error)) return false;
    }
    return true;
}

bool stage_depfile(Outputs *outputs, const char *path, const char *target, const Product *product,
                   const TensorStore *store, Error *error) {
    Names sources = product->loops->interface->module->source_paths;
    Text rule = {.arena = error->arena};
    if (!append_path(&rule, target, error)) return false;
    text_append(&rule, ":");
    if (!append_prerequisites(&rule, sources.items, sources.count, error) ||
        !append_prerequisites(&rule, store->paths.items, store->paths.count, error))
        return false;
    text_append(&rule, "\n");
    return stage_bytes(outputs, path, rule.data, rule.length, error);
}
