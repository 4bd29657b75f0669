/* Flattens a config into names and text, and compares that with what a model was compiled with. */
#include "runtime/run/config.h"

#include "runtime/files/encoding.h"
#include "runtime/files/json.h"
#include "support/path.h"
#include "support/real.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define CONFIG_FILE "config.json"

const char *find_beside_weights(Arena *arena, const WeightSources *sources, const char *name) {
    for (int i = sources->files.count - 1; i >= 0; i--) {
        const char *folder = sources->files.items[i];
        const char *path =
            string_format(arena, "%s%s%s", folder, string_ends_with(folder, "/") ? "" : "/", name);
        if (!access(path, F_OK)) return path;
    }
    return NULL;
}

/* Whether a file has one of the names that Hugging Face gives to a folder's weights. */
static bool is_folders_weights(const char *path) {
    const char *name = path_name(path);
    return string_equal(name, "model.safetensors") ||
           string_equal(name, "model.safetensors.index.json") ||
           !fnmatch("model-*-of-*.safetensors", name, 0) ||
           string_equal(name, "pytorch_model.bin") ||
           string_equal(name, "pytorch_model.bin.index.json") ||
           !fnmatch("pytorch_model-*-of-*.bin", name, 0);
}

static const char *find_in_checkpoint(Arena *arena, const WeightSources *sources,
                                      const char *name) {
    WeightSources folders = {0};
    EACH (i, sources->files) {
        const char *path = sources->files.items[i];
        if (is_folders_weights(path)) path = path_folder(arena, path);
        PUSH(arena, folders.files, *path ? path : ".");
    }
    return find_beside_weights(arena, &folders, name);
}

const char *config_find(Arena *arena, const WeightSources *sources) {
    return sources->config ? sources->config : find_in_checkpoint(arena, sources, CONFIG_FILE);
}

const char *generation_config_find(Arena *arena, const WeightSources *sources) {
    const char *path = find_in_checkpoint(arena, sources, "generation_config.json");
    return path ? path : config_find(arena, sources);
}

static const char *scalar_text(Arena *arena, const json_t *value) {
    Text text = {.arena = arena};
    if (json_is_string(value))
        text_append(&text, json_string_value(value));
    else if (json_is_integer(value))
        text_format(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        text_append_real(&text, json_real_value(value));
    else
        text_append(&text, json_is_true(value) ? "true" : "false");
    return text_string(&text);
}

static void flatten(Arena *arena, const char *name, json_t *value, Config *config) {
    const char *key;
    size_t index;
    json_t *item;
    if (json_is_object(value)) {
        json_object_foreach(value, key, item) {
            flatten(arena, string_format(arena, "%s%s%s", name, *name ? "." : "", key), item,
                    config);
        }
    } else if (json_is_array(value)) {
        json_array_foreach(value, index, item) {
            flatten(arena, string_format(arena, "%s.%zu", name, index), item, config);
        }
    } else if (json_is_null(value)) {
        PUSH(arena, config->nulls, name);
    } else {
        PUSH(arena, config->settings, (MetadataEntry){name, scalar_text(arena, value)});
    }
}

/* The length of the word with which Python writes an infinity or a NaN here, or else 0. */
static size_t special_number_length(const char *text, size_t length) {
    static const char *const words[] = {"Infinity", "-Infinity", "NaN"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) <= length && !memcmp(text, words[i], strlen(words[i])))
            return strlen(words[i]);
    return 0;
}

/* Python writes those words bare, which isn't JSON, so this makes strings of them. */
static void quote_special_numbers(Arena *arena, Source *source) {
    /* The shortest word has three letters, and gains two quotes. */
    char *quoted = NEW_ARRAY(arena, char, 2 * source->length + 1), *end = quoted;
    bool is_in_string = false;
    for (size_t at = 0, count; at < source->length; at += count) {
        const char *text = source->text + at;
        size_t left = source->length - at;
        size_t word = is_in_string ? 0 : special_number_length(text, left);
        count = word ? word : *text == '\\' && left > 1 ? 2 : 1;
        is_in_string ^= *text == '"';
        if (word) *end++ = '"';
        memcpy(end, text, count);
        end += count;
        if (word) *end++ = '"';
    }
    source->text = quoted;
    source->length = (size_t)(end - quoted);
}

bool config_parse(const Source *source, Config *config, Error *error) {
    *config = (Config){.path = source->path};
    Source body = *source;
    if (!source_decode(&body, error)) return false;
    quote_special_numbers(error->arena, &body);
    json_t *json = json_parse_object(&body, error);
    if (!json) return false;
    flatten(error->arena, "", json, config);
    json_decref(json);
    return true;
}

bool config_read(const char *path, Config *config, Error *error) {
    *config = (Config){.path = path};
    if (!path) return true;
    Source source = {.path = path};
    source.text = file_read_text(error->arena, path, &source.length, error);
    return source.text && config_parse(&source, config, error);
}

static void take_penalty(Arena *arena, const Config *generation, Config *config) {
    int kept = 0;
    EACH (i, config->settings)
        if (!string_equal(config->settings.items[i].key, PENALTY_SETTING))
            config->settings.items[kept++] = config->settings.items[i];
    config->settings.count = kept;
    EACH (i, generation->settings) {
        if (!string_equal(generation->settings.items[i].key, PENALTY_SETTING)) continue;
        PUSH(arena, config->settings, generation->settings.items[i]);
        config->penalty_path = generation->path;
    }
}

bool config_load(const WeightSources *sources, Config *config, Error *error) {
    Arena *arena = error->arena;
    Config generation;
    if (!config_read(config_find(arena, sources), config, error) ||
        !config_read(generation_config_find(arena, sources), &generation, error))
        return false;
    config->is_implied = !sources->config && !find_beside_weights(arena, sources, CONFIG_FILE);
    take_penalty(arena, &generation, config);
    return true;
}

static bool same_value(Arena *arena, const char *left, const char *right) {
    double left_number, right_number;
    return string_equal(left, right) ||
           (real_parse(arena, left, strlen(left), &left_number) &&
            real_parse(arena, right, strlen(right), &right_number) && left_number == right_number);
}

bool config_check_value(const Config *config, const ModelSetting *wanted, Error *error) {
    if (!wanted->value) return true;
    bool is_present = false;
    EACH (i, config->settings) {
        MetadataEntry given = config->settings.items[i];
        if (fnmatch(wanted->pattern, given.key, 0)) continue;
        is_present = true;
        if (!same_value(error->arena, given.value, wanted->value))
            return fail_as(error, FAULT_INPUT,
                           "%s sets `%s` to %s, but the model is compiled for %s", config->path,
                           given.key, given.value, *wanted->value ? wanted->value : "none");
    }
    const char *implied = wanted->absent;
    EACH (i, config->nulls)
        if (wanted->null && !fnmatch(wanted->pattern, config->nulls.items[i], 0))
            implied = wanted->null;
    return is_present || same_value(error->arena, implied, wanted->value) ||
           fail_as(error, FAULT_INPUT,
                   "%s has no `%s`, which then is %s, but the model is compiled for %s",
                   config->path, wanted->pattern, implied, wanted->value);
}

/* A word such as "auto" counts as no setting, if the model says that it is the default. */
static bool spells_default(const Model *model, MetadataEntry given) {
    for (int i = 0; i < model->setting_count; i++) {
        ModelSetting setting = model->settings[i];
        if (!setting.value && setting.absent && isalpha((unsigned char)*setting.absent) &&
            string_equal(setting.pattern, given.key) && string_equal(setting.absent, given.value))
            return true;
    }
    return false;
}

static Config without_spelled_defaults(Arena *arena, const Config *config, const Model *model) {
    Config rest = {.path = config->path, .nulls = config->nulls};
    EACH (i, config->settings)
        if (!spells_default(model, config->settings.items[i]))
            PUSH(arena, rest.settings, config->settings.items[i]);
    return rest;
}

static bool is_known(const Model *model, const char *name) {
    for (int i = 0; i < model->setting_count; i++)
        if (!fnmatch(model->settings[i].pattern, name, 0)) return true;
    return false;
}

bool config_check(const Config *config, const Model *model, Error *error) {
    if (!config->path) return true;
    Config stated = without_spelled_defaults(error->arena, config, model);
    for (int i = 0; i < model->setting_count; i++)
        if (!string_equal(model->settings[i].pattern, PENALTY_SETTING) &&
            !config_check_value(&stated, &model->settings[i], error))
            return false;
    /* A model that isn't written for configs may still borrow a published file of weights. */
    if (config->is_implied && !is_known(model, "model_type")) return true;
    Strings unknown = {0};
    EACH (i, config->settings) {
        const char *name = config->settings.items[i].key;
        if (!is_known(model, name) && !string_equal(name, PENALTY_SETTING))
            PUSH(error->arena, unknown, string_format(error->arena, "`%s`", name));
    }
    return !unknown.count ||
           fail_as(error, FAULT_INPUT,
                   "the model can't honour %s in %s; a setting that doesn't change the results "
                   "belongs in the model's `ignore_config`",
                   first_few(error->arena, unknown), config->path);
}
