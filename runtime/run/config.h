/* The config.json of a published checkpoint, and whether a model honours all of it. */
#ifndef SLUICE_RUNTIME_RUN_CONFIG_H
#define SLUICE_RUNTIME_RUN_CONFIG_H

#include "runtime/run/request.h"

/* The one setting of generation_config.json that is a constant of the model. */
#define PENALTY_SETTING "repetition_penalty"

/* A nested setting has a dotted name, as in `eos_token_id.0`. One that is null has no value. */
typedef struct Config {
    const char *path; /* NULL if there is no config */
    VECTOR(MetadataEntry) settings;
    Strings nulls;
    bool is_implied; /* It lies beside a file of weights, and the user didn't name it or its folder.
                      */
    const char *penalty_path; /* the file that gave PENALTY_SETTING, or NULL */
} Config;

/* The file of this name in the last of the sources' folders that has one; or NULL. */
const char *find_beside_weights(Arena *arena, const WeightSources *sources, const char *name);
/* The path of the sources' config, or NULL. A model.safetensors stands for its folder here. */
const char *config_find(Arena *arena, const WeightSources *sources);
/* Likewise for generation_config.json. As in transformers, the config serves if there is none. */
const char *generation_config_find(Arena *arena, const WeightSources *sources);
/* Reads JSON, and also the bare `Infinity` and `NaN` that Python writes. */
bool config_parse(const Source *source, Config *config, Error *error);
/* Takes NULL, for no config. */
bool config_read(const char *path, Config *config, Error *error);
/* The settings that the sources have for a model's constants. */
bool config_load(const WeightSources *sources, Config *config, Error *error);

/* The config must give this setting the value that the model was compiled with, if there is one. */
bool config_check_value(const Config *config, const ModelSetting *wanted, Error *error);
/* Each setting must be one that the model ignores, or have the value that it was compiled with.
 * PENALTY_SETTING matters only to generation, which checks it. */
bool config_check(const Config *config, const Model *model, Error *error);

#endif
