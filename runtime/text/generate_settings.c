/* The flags of generation, and the form of an entry that can take them. */
#include "runtime/text/generate.h"

#include "runtime/files/encoding.h"
#include "support/real.h"

#include <float.h>
#include <string.h>

#define DEFAULT_MAX_TOKENS "128"

#define AT(field) offsetof(GenerateSettings, field)
static const Flag flags[] = {
    {FLAG_TEXT, 'p', "prompt", "TEXT", AT(prompt), "the text to continue"},
    {FLAG_TEXT, 0, "prompt-file", "FILE", AT(prompt_file),
     "the same, from a file; - is standard input"},
    {FLAG_TEXT, 'n', "max-tokens", "N", AT(max_tokens),
     "the most tokens to add (default " DEFAULT_MAX_TOKENS ")"},
    {FLAG_TEXT, 0, "temperature", "X", AT(temperature),
     "0, the default, is greedy; with --top-k the default is 1"},
    {FLAG_TEXT, 0, "top-k", "K", AT(top_k), "sample among the K likeliest tokens (default 0: all)"},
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
           settings->temperature || settings->top_k || settings->capacity ||
           settings->never_stops || settings->echoes || settings->prints_ids ||
           settings->reports_speed;
}

/* The dimension that is the length of a vector of tokens, or -1. */
static int length_dimension(const ModelTensor *tensor) {
    bool fits = tensor->type == ELEMENT_I64 && tensor->rank == 1 &&
                tensor->shape->kind == FORMULA_DIMENSION;
    return fits ? (int)tensor->shape->value : -1;
}

static bool is_sampling_argument(const ModelTensor *argument) {
    if (argument->rank) return false;
    if (string_equal(argument->name, "temperature")) return argument->type == ELEMENT_F32;
    return (string_equal(argument->name, "top_k") || string_equal(argument->name, "key")) &&
           argument->type == ELEMENT_I64;
}

int generated_dimension(const ModelEntry *entry, Error *error) {
    int prompt = model_tensor_find(entry->arguments, entry->argument_count, "prompt");
    int given = prompt >= 0 ? length_dimension(&entry->arguments[prompt]) : -1;
    int generated = entry->result_count == 1 ? length_dimension(entry->results) : -1;
    bool fits = given >= 0 && generated >= 0 && given != generated && entry->dimension_count <= 3;
    for (int i = 0; i < entry->argument_count; i++)
        fits &= i == prompt || is_sampling_argument(&entry->arguments[i]);
    if (fits) return generated;
    fail_as(error, FAULT_INPUT,
            "%s can't generate text: that takes an entry (prompt: i64[P], temperature: f32, top_k: "
            "i64, key: i64) -> (tokens: i64[N]), with at most one more dimension, for the capacity",
            entry_signature(error->arena, entry));
    return -1;
}

static bool check_taken(const ModelEntry *entry, const char *argument, const char *flag,
                        Error *error) {
    return model_tensor_find(entry->arguments, entry->argument_count, argument) >= 0 ||
           fail_as(error, FAULT_USAGE, "%s has no effect: `%s` has no argument `%s`", flag,
                   entry->name, argument);
}

static bool parse_temperature(const char *text, float *temperature, Error *error) {
    double value = 0;
    if (!real_parse(error->arena, text, strlen(text), &value) || !(value >= 0 && value <= FLT_MAX))
        return fail_as(error, FAULT_USAGE, "--temperature takes a number from 0 up, not `%s`",
                       text);
    *temperature = (float)value;
    return true;
}

static bool read_numbers(Generation *generation, const ModelEntry *entry, Error *error) {
    const GenerateSettings *settings = generation->settings;
    if (settings->capacity && entry->dimension_count < 3)
        return fail_as(error, FAULT_USAGE, "--capacity has no effect: `%s` has no cache to size",
                       entry->name);
    if (settings->top_k &&
        !(check_taken(entry, "top_k", "--top-k", error) &&
          parse_integer(settings->top_k, 0, INT32_MAX, "--top-k", &generation->top_k, error)))
        return false;
    generation->temperature = generation->top_k ? 1 : 0;
    if (settings->temperature &&
        !(check_taken(entry, "temperature", "--temperature", error) &&
          parse_temperature(settings->temperature, &generation->temperature, error)))
        return false;
    return parse_integer(settings->max_tokens ? settings->max_tokens : DEFAULT_MAX_TOKENS, 0,
                         INT32_MAX, "--max-tokens", &generation->max_tokens, error);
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
        !generation_check_config(weights, model, error) || !read_prompt(settings, &prompt, error) ||
        !lexicon_find(weights, model, &lexicon, error))
        return false;
    if (!settings->never_stops) generation->ends = lexicon.ends;
    generation->tokenizer = lexicon_open(&lexicon, error);
    if (!generation->tokenizer ||
        !tokenizer_encode(generation->tokenizer, &prompt, &generation->prompt, error))
        return false;
    return generation->prompt.count ||
           fail_as(error, FAULT_INPUT, "%s has no tokens to continue", prompt.path);
}
