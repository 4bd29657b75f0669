/* Chooses the numbers for sampling, from flags and a checkpoint's decoding settings. */
#include "runtime/text/sampling.h"

#include "support/real.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct Option {
    const char *name, *flag;
    const char *range; /* `least` and `most`, in words */
    double least, most;
    double neutral; /* has no effect on a draw */
    double usual;   /* what transformers samples with, if a config doesn't say */
} Option;

static const Option options[SAMPLING_SIZE] = {
    {"temperature", "--temperature", "a number from 0 up", 0, FLT_MAX, 1, 1},
    {"top_k", "--top-k", "an integer from 0 to 2147483647", 0, INT32_MAX, 0, 50},
    {"top_p", "--top-p", "a number from 0 to 1", 0, 1, 1, 1},
    {"min_p", "--min-p", "a number from 0 to 1", 0, 1, 0, 0},
    {PENALTY_SETTING, "--repetition-penalty", "a number above 0", FLT_MIN, FLT_MAX, 1, 1},
};

/* The other ways in which transformers narrows a draw. */
static const Option unsupported[] = {
    {.name = "epsilon_cutoff"},
    {.name = "eta_cutoff"},
    {.name = "top_h", .neutral = NAN},
    {.name = "typical_p", .neutral = 1},
};

static int find_option(const char *name) {
    for (int i = 0; i < SAMPLING_SIZE; i++)
        if (string_equal(name, options[i].name)) return i;
    return -1;
}

bool sampling_is_given(const SamplingFlags *flags) {
    for (int i = 0; i < SAMPLING_SIZE; i++)
        if (flags->numbers[i]) return true;
    return flags->follows_config;
}

bool is_sampling_argument(const ModelTensor *argument) {
    if (string_equal(argument->name, SAMPLING_ARGUMENT))
        return argument->type == ELEMENT_F32 && argument->rank == 1 &&
               argument->shape->kind == FORMULA_CONSTANT && argument->shape->value == SAMPLING_SIZE;
    int option = find_option(argument->name);
    return option >= 0 && !argument->rank &&
           argument->type == (option == SAMPLING_TOP_K ? ELEMENT_I64 : ELEMENT_F32);
}

bool entry_takes_option(const ModelEntry *entry, SamplingOption option) {
    return model_tensor_find(entry->arguments, entry->argument_count, SAMPLING_ARGUMENT) >= 0 ||
           model_tensor_find(entry->arguments, entry->argument_count, options[option].name) >= 0;
}

const void *sampling_argument(const Sampling *sampling, const char *name) {
    int option = find_option(name);
    if (option == SAMPLING_TOP_K) return &sampling->top_k;
    return option < 0 ? sampling->numbers : &sampling->numbers[option];
}

static bool parse_option(Arena *arena, SamplingOption option, const char *text, double *value) {
    return real_parse(arena, text, strlen(text), value) && *value >= options[option].least &&
           *value <= options[option].most && (option != SAMPLING_TOP_K || *value == floor(*value));
}

static const char *find_setting(const Config *config, const char *name) {
    EACH (i, config->settings)
        if (string_equal(config->settings.items[i].key, name))
            return config->settings.items[i].value;
    return NULL;
}

static bool read_flag(SamplingOption option, const char *text, const ModelEntry *entry,
                      double *value, Error *error) {
    const Option *known = &options[option];
    if (!entry_takes_option(entry, option))
        return fail_as(error, FAULT_USAGE,
                       "%s has no effect: `%s` has no argument `%s` or `" SAMPLING_ARGUMENT "`",
                       known->flag, entry->name, known->name);
    return parse_option(error->arena, option, text, value) ||
           fail_as(error, FAULT_USAGE, "%s takes %s, not `%s`", known->flag, known->range, text);
}

static bool read_setting(SamplingOption option, const Config *decoding, const ModelEntry *entry,
                         double *value, Error *error) {
    const Option *known = &options[option];
    const char *text = find_setting(decoding, known->name);
    *value = known->usual;
    if (text && !parse_option(error->arena, option, text, value))
        return fail_as(error, FAULT_INPUT, "%s sets `%s` to %s, but it must be %s", decoding->path,
                       known->name, text, known->range);
    bool is_needed = option == SAMPLING_TEMPERATURE || *value != known->neutral;
    return !is_needed || entry_takes_option(entry, option) ||
           fail_as(error, FAULT_USAGE,
                   "--sample needs a `%s` of %g, but `%s` has no argument `%s` or "
                   "`" SAMPLING_ARGUMENT "`",
                   known->name, *value, entry->name, known->name);
}

static bool check_supported(const Config *decoding, Error *error) {
    for (int i = 0; i < COUNT_OF(unsupported); i++) {
        const char *text = find_setting(decoding, unsupported[i].name);
        double value = 0;
        if (text && !(real_parse(error->arena, text, strlen(text), &value) &&
                      value == unsupported[i].neutral))
            return fail_as(error, FAULT_INPUT, "--sample can't honour `%s` in %s",
                           unsupported[i].name, decoding->path);
    }
    return true;
}

/* Decoding is greedy unless a flag asks for a draw, or narrows one. */
static bool asks_to_draw(const SamplingFlags *flags, const double *values) {
    return flags->follows_config || flags->numbers[SAMPLING_TEMPERATURE] ||
           values[SAMPLING_TOP_K] > 0 || flags->numbers[SAMPLING_TOP_P] ||
           flags->numbers[SAMPLING_MIN_P];
}

bool sampling_choose(Sampling *sampling, const SamplingFlags *flags, const Config *decoding,
                     const ModelEntry *entry, Error *error) {
    if (flags->follows_config && !check_supported(decoding, error)) return false;
    double values[SAMPLING_SIZE];
    for (SamplingOption i = 0; i < SAMPLING_SIZE; i++) {
        /* The penalty changes greedy tokens too, so the config's always counts. */
        bool follows = i == SAMPLING_PENALTY ? entry_takes_option(entry, i) : flags->follows_config;
        values[i] = options[i].neutral;
        if (flags->numbers[i] ? !read_flag(i, flags->numbers[i], entry, &values[i], error)
                              : follows && !read_setting(i, decoding, entry, &values[i], error))
            return false;
        sampling->numbers[i] = (float)values[i];
    }
    if (!asks_to_draw(flags, values)) sampling->numbers[SAMPLING_TEMPERATURE] = 0;
    sampling->top_k = (int64_t)values[SAMPLING_TOP_K];
    return true;
}
