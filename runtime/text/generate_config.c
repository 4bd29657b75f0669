/* Refuses a checkpoint that asks for other tokens than generation would give. */
#include "runtime/text/generate.h"

#include "runtime/run/config.h"
#include "support/real.h"

#include <math.h>
#include <string.h>

/* The settings that change the result of greedy decoding in transformers, and the range in which
 * each has no effect. Those without a range have an effect whenever they are present. */
typedef struct DecodingSetting {
    const char *name;
    bool has_range;
    double least, most;
} DecodingSetting;

static const DecodingSetting decoding_settings[] = {
    {"encoder_no_repeat_ngram_size", true, 0, 0},
    {"encoder_repetition_penalty", true, 1, 1},
    {"guidance_scale", true, 1, 1},
    {"min_length", true, -INFINITY, 1}, /* It counts the prompt, which has at least one token. */
    {"min_new_tokens", true, -INFINITY, 0},
    {"no_repeat_ngram_size", true, 0, 0},
    {"num_beams", true, 1, 1},
    {"penalty_alpha", true, 0, 0},
    {.name = "bad_words_ids"},
    {.name = "begin_suppress_tokens"},
    {.name = "dola_layers"},
    {.name = "exponential_decay_length_penalty"},
    {.name = "force_words_ids"},
    {.name = "forced_bos_token_id"},
    {.name = "forced_decoder_ids"},
    {.name = "forced_eos_token_id"},
    {.name = "sequence_bias"},
    {.name = "suppress_tokens"},
    {.name = "token_healing"},
    {.name = "watermarking_config"},
};

static bool is_within(Arena *arena, const char *text, double least, double most) {
    double value = 0;
    return real_parse(arena, text, strlen(text), &value) && least <= value && value <= most;
}

static bool has_effect(Arena *arena, const Config *config, DecodingSetting setting) {
    EACH (i, config->settings) {
        MetadataEntry given = config->settings.items[i];
        const char *name = string_copy(arena, given.key, strcspn(given.key, "."));
        if (string_equal(name, setting.name) && !string_equal(given.value, "false") &&
            !(setting.has_range && is_within(arena, given.value, setting.least, setting.most)))
            return true;
    }
    return false;
}

/* An entry that takes no penalty may still apply one that is a constant of the model. */
static bool check_penalty(const Config *config, const Model *model, Error *error) {
    for (int i = 0; i < model->setting_count; i++)
        if (string_equal(model->settings[i].pattern, PENALTY_SETTING))
            return config_check_value(config, &model->settings[i], error);
    return !has_effect(error->arena, config, (DecodingSetting){PENALTY_SETTING, true, 1, 1}) ||
           fail_as(error, FAULT_INPUT,
                   "%s sets `" PENALTY_SETTING "`, but the model has no argument or constant of "
                   "that name, and no argument `" SAMPLING_ARGUMENT "`",
                   config->path);
}

bool generation_check_config(const WeightSources *sources, const Model *model,
                             const ModelEntry *entry, Error *error) {
    Arena *arena = error->arena;
    Config config;
    if (!config_read(generation_config_find(arena, sources), &config, error)) return false;
    Strings refused = {0};
    for (int i = 0; i < COUNT_OF(decoding_settings); i++)
        if (has_effect(arena, &config, decoding_settings[i]))
            PUSH(arena, refused, string_format(arena, "`%s`", decoding_settings[i].name));
    if (refused.count)
        return fail_as(error, FAULT_INPUT,
                       "generation can't honour %s in %s, and would give other tokens than "
                       "transformers; to accept that, remove such settings from the file",
                       first_few(arena, refused), config.path);
    return !config.path || entry_takes_option(entry, SAMPLING_PENALTY) ||
           check_penalty(&config, model, error);
}
