/* Continues a prompt, for `sluice generate` and standalone executables alike. The model does the
 * work:
 *
 *     entry generate(prompt: i64[P], sampling: f32[sampling_size], key: i64) -> (tokens: i64[N])
 *
 * Only `prompt` is required. Any third dimension is the capacity of the model's caches. The entry
 * streams along N, so each push of one position gives the next token. */
#ifndef SLUICE_RUNTIME_TEXT_GENERATE_H
#define SLUICE_RUNTIME_TEXT_GENERATE_H

#include "runtime/text/lexicon.h"
#include "runtime/text/sampling.h"

#define GENERATE_ENTRY "generate"

/* What the flags said. `max_tokens` may be 0, so it is text, and NULL if it wasn't given. */
typedef struct GenerateSettings {
    const char *prompt, *prompt_file;
    const char *max_tokens;
    SamplingFlags sampling;
    Strings stops;
    int64_t capacity;
    bool never_stops, echoes, prints_ids, reports_speed;
} GenerateSettings;

FlagGroup generate_flags(GenerateSettings *settings);

/* Whether any of those flags was given. */
bool asks_to_generate(const GenerateSettings *settings);

/* The position of N among the entry's dimensions; or -1, after an error, if it doesn't generate. */
int generated_dimension(const ModelEntry *entry, Error *error);

/* Refuses the settings of a checkpoint under which greedy decoding would give other tokens. */
bool generation_check_config(const WeightSources *sources, const Model *model,
                             const ModelEntry *entry, Error *error);

/* A run that is ready to start. */
typedef struct Generation {
    const GenerateSettings *settings;
    const Tokenizer *tokenizer;
    Tokens prompt, ends;
    Strings stops;
    int64_t max_tokens, key;
    Sampling sampling;
} Generation;

/* Finds the mistakes that need no compiled model.  */
bool generation_plan(Generation *generation, const Model *model, const ModelEntry *entry,
                     const GenerateSettings *settings, const WeightSources *weights, Error *error);
/* Prints the tokens as they come. The engine has its weights; it isn't used if no token is wanted.
 */
bool generation_run(const Generation *generation, const Engine *engine, const ModelEntry *entry,
                    Error *error);

#endif
