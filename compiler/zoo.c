#include "compiler/zoo.h"

#include "compiler/home.h"
#include "frontend/frontend.h"
#include "runtime/run/config.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The paths of what a folder holds, in order. Anything but a folder holds nothing. */
static Strings list_folder(Arena *arena, const char *folder) {
    Strings paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            PUSH(arena, paths, string_format(arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return paths;
}

static Strings list_zoo(Arena *arena) {
    Strings models = {0};
    const char *zoo = find_home_folder(arena, HOME_MODELS);
    Strings families = zoo ? list_folder(arena, zoo) : (Strings){0};
    EACH (i, families) {
        Strings files = list_folder(arena, families.items[i]);
        EACH (j, files)
            if (string_ends_with(files.items[j], ".slc")) PUSH(arena, models, files.items[j]);
    }
    return models;
}

static const char *find_serving_model(const char *type, const Config *config, Error *error) {
    Arena *arena = error->arena;
    Strings models = list_zoo(arena);
    Names types = {0};
    EACH (i, models) {
        Source *source = NEW(arena, Source);
        source->path = models.items[i];
        source->text = file_read_text(arena, source->path, &source->length, error);
        if (!source->text || !frontend_model_types(source, &types, error)) return NULL;
        if (strings_contain(types, type)) return source->path;
    }
    Text known = {.arena = arena};
    EACH (i, types)
        text_format(&known, "%s%s", i ? ", " : "; it has ", types.items[i]);
    fail_as(error, FAULT_INPUT, "%s is for the architecture `%s`, which the zoo lacks%s",
            config->path, type, text_string(&known));
    return NULL;
}

static const char *find_model_type(const Config *config) {
    EACH (i, config->settings)
        if (string_equal(config->settings.items[i].key, "model_type"))
            return config->settings.items[i].value;
    return NULL;
}

bool choose_model(const char **path, WeightSources *weights, Error *error) {
    struct stat status;
    if (stat(*path, &status) || !S_ISDIR(status.st_mode)) return true;
    Strings files = {0};
    PUSH(error->arena, files, *path);
    EACH (i, weights->files)
        PUSH(error->arena, files, weights->files.items[i]);
    weights->files = files;

    Config config;
    if (!config_read(config_find(error->arena, weights), &config, error)) return false;
    const char *type = find_model_type(&config);
    if (!type)
        return fail_as(error, FAULT_INPUT,
                       "%s is a folder, but has no config.json with a `model_type` to choose a "
                       "model by",
                       *path);
    *path = find_serving_model(type, &config, error);
    return *path != NULL;
}
