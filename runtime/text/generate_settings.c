/* The flags of generation, and the form of an entry that can take them. */
#include "runtime/text/generate.h"

#include "runtime/files/encoding.h"

#include <fnmatch.h>
#include <string.h>

#define DEFAULT_MAX_TOKENS "128"

#define AT(field) offsetof(GenerateSettings, field)
static const Flag flags[] = {
    {FLAG_TEXT, 'p', "prompt", "TEXT", AT(prompt), "the text to continue"},
    {FLAG_TEXT, 0, "prompt-file", "FILE", AT(prompt_file),
     "the same, from a file; - is standard input"},
    {FLAG_TEXT, 'n', "max-tokens", "N", AT(max_tokens),
     "the most tokens to add (default " DEFAULT_MAX_TOKENS ")"},
    {FLAG_TEXT, 0, "temperature", "X", AT(sampling.numbers[SAMPLING_TEMPERATURE]),
     "0, the default, is greedy; with the next three flags the default is 1"},
    {FLAG_TEXT, 0, "top-k", "K", AT(sampling.numbers[SAMPLING_TOP_K]),
     "sample among the K likeliest tokens (default 0: all)"},
    {FLAG_TEXT, 0, "top-p", "P", AT(sampling.numbers[SAMPLING_TOP_P]),
     "sample among the likeliest tokens that add up to P (default 1)"},
    {FLAG_TEXT, 0, "min-p", "P", AT(sampling.numbers[SAMPLING_MIN_P]),
     "leave out tokens less than P times as likely as the best (default 0)"},
    {FLAG_SWITCH, 0, "sample", NULL, AT(sampling.follows_config),
     "sample, with the defaults of generation_config.json"},
    {FLAG_TEXT, 0, "repetition-penalty", "X", AT(sampling.numbers[SAMPLING_PENALTY]),
     "above 1, makes the tokens so far less likely"},
    {FLAG_LIST, 0, "stop", "TEXT", AT(stops), "end before this text; may be repeated"},
    {FLAG_COUNT, 0, "capacity", "N", AT(capacity),
     "positions in the cache (default: as many as are needed)"},
    {FLAG_SWITCH, 0, "no-stop", NULL, AT(never_stops), "go on after the end-of-text token"},
    {FLAG_SWITCH, 0, "echo", NULL, AT(echoes), "print the prompt first"},
    {FLAG_SWITCH, 0, "ids", NULL, AT(prints_ids),
     "print the tokens' numbers instead of their text"},
    {FLAG_SWITCH, 0, "timing", NULL, AT(reports_speed), "report the speed on standard error"},
};

FlagGroup generate_flags(GenerateSettings *settings) {
    return (FlagGroup){"Generating text", flags, COUNT_OF(flags), settings};
}

bool asks_to_generate(const GenerateSettings *settings) {
    return settings->prompt || settings->prompt_file || settings->max_tokens ||
           sampling_is_given(&settings->sampling) || settings->stops.count || settings->capacity ||
           settings->never_stops || settings->echoes || settings->prints_ids ||
           settings->reports_speed;
}

/* The dimension that is the length of a vector of tokens, or -1. */
static int length_dimension(const ModelTensor *tensor) {
    bool fits = tensor->type == ELEMENT_I64 && tensor->rank == 1 &&
                tensor->shape->kind == FORMULA_DIMENSION;
    return fits ? (int)tensor->shape->value : -1;
}

static bool is_key(const ModelTensor *argument) {
    return string_equal(argument->name, "key") && !argument->rank && argument->type == ELEMENT_I64;
}

int generated_dimension(const ModelEntry *entry, Error *error) {
    int prompt = model_tensor_find(entry->arguments, entry->argument_count, "prompt");
    int given = prompt >= 0 ? length_dimension(&entry->arguments[prompt]) : -1;
    int generated = entry->result_count == 1 ? length_dimension(entry->results) : -1;
    bool fits = given >= 0 && generated >= 0 && given != generated && entry->dimension_count <= 3;
    for (int i = 0; i < entry->argument_count; i++)
        fits &= i == prompt || is_key(&entry->arguments[i]) ||
                is_sampling_argument(&entry->arguments[i]);
    if (fits) return generated;
    fail_as(error, FAULT_INPUT,
            "%s can't generate text: that takes an entry (prompt: i64[P], sampling: "
            "f32[sampling_size], key: i64) -> (tokens: i64[N]), with at most one more dimension, "
            "for the capacity",
            entry_signature(error->arena, entry));
    return -1;
}

static bool read_numbers(Generation *generation, const ModelEntry *entry, Error *error) {
    const GenerateSettings *settings = generation->settings;
    if (settings->capacity && entry->dimension_count < 3)
        return fail_as(error, FAULT_USAGE, "--capacity has no effect: `%s` has no cache to size",
                       entry->name);
    return parse_integer(settings->max_tokens ? settings->max_tokens : DEFAULT_MAX_TOKENS, 0,
                         INT32_MAX, "--max-tokens", &generation->max_tokens, error);
}

static bool choose_stops(Generation *generation, const Lexicon *lexicon, Error *error) {
    const GenerateSettings *settings = generation->settings;
    generation->stops = settings->stops;
    if (strings_contain(settings->stops, ""))
        return fail_as(error, FAULT_USAGE, "--stop takes a text that isn't empty");
    if (settings->never_stops) return true;
    generation->ends = lexicon->ends;
    if (settings->stops.count) return true;
    EACH (i, lexicon->decoding.settings) {
        MetadataEntry setting = lexicon->decoding.settings.items[i];
        if (!fnmatch("stop_strings*", setting.key, 0) && *setting.value)
            PUSH(error->arena, generation->stops, setting.value);
    }
    return true;
}

static bool read_prompt(const GenerateSettings *settings, Source *prompt, Error *error) {
    if (!settings->prompt == !settings->prompt_file)
        return fail_as(error, FAULT_USAGE, "give either --prompt TEXT or --prompt-file FILE");
    if (settings->prompt) {
        *prompt = (Source){
            .path = "the prompt", .text = settings->prompt, .length = strlen(settings->prompt)};
        return true;
    }
    *prompt = (Source){.path = string_equal(settings->prompt_file, "-") ? "standard input"
                                                                        : settings->prompt_file};
    prompt->text = file_read_text(error->arena, settings->prompt_file, &prompt->length, error);
    return prompt->text && source_decode(prompt, error);
}

bool generation_plan(Generation *generation, const Model *model, const ModelEntry *entry,
                     const GenerateSettings *settings, const WeightSources *weights, Error *error) {
    *generation = (Generation){settings, .key = weights->seed};
    Source prompt;
    Lexicon lexicon;
    if (generated_dimension(entry, error) < 0 || !read_numbers(generation, entry, error) ||
        !generation_check_config(weights, model, entry, error) ||
        !read_prompt(settings, &prompt, error) || !lexicon_find(weights, model, &lexicon, error) ||
        !choose_stops(generation, &lexicon, error) ||
        !sampling_choose(&generation->sampling, &settings->sampling, &lexicon.decoding, entry,
                         error))
        return false;
    generation->tokenizer = lexicon_open(&lexicon, error);
    if (!generation->tokenizer ||
        !tokenizer_encode(generation->tokenizer, &prompt, &generation->prompt, error))
        return false;
    return generation->prompt.count ||
           fail_as(error, FAULT_INPUT, "%s has no tokens to continue", prompt.path);
}
