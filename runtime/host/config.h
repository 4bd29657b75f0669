/* The config.json of a published checkpoint, and whether a model honours all of it. */
#ifndef SLUICE_RUNTIME_HOST_CONFIG_H
#define SLUICE_RUNTIME_HOST_CONFIG_H

#include "runtime/host/request.h"

/* A nested setting has a dotted name, as in `eos_token_id.0`. One that is null has no value. */
typedef struct Config {
    const char *path; /* NULL if there is no config */
    VECTOR(MetadataEntry) settings;
    Strings nulls;
} Config;

/* The file of this name in the last of the sources' folders that has one; or NULL. */
const char *find_beside_weights(Arena *arena, const WeightSources *sources, const char *name);
/* The path of the sources' config, or NULL. */
const char *config_find(Arena *arena, const WeightSources *sources);
/* Takes NULL, for no config. */
bool config_read(const char *path, Config *config, Error *error);

/* Each setting must be one that the model ignores, or have the value that it was compiled with. */
bool config_check(const Config *config, const Model *model, Error *error);

#endif
