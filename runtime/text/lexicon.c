/* Finds a checkpoint's tokenizer, and the tokens that end its texts. */
#include "runtime/text/lexicon.h"

#include "runtime/files/encoding.h"
#include "support/path.h"

#include <fnmatch.h>

#define TOKENIZER_FILE "tokenizer.json"
#define END_SETTING "eos_token_id"
#define TEXT_SECTION "text_config."
#define PLAIN_BYTES "bytes"

static bool has_end_setting(const Config *config) {
    EACH (i, config->settings)
        if (!fnmatch(END_SETTING "*", config->settings.items[i].key, 0)) return true;
    return false;
}

/* A config that doesn't mention the setting means what the model says. */
static void add_default_end(const Model *model, Config *config, Arena *arena) {
    if (!model || !config->path || strings_contain(config->nulls, END_SETTING)) return;
    if (has_end_setting(config)) return;
    for (int i = 0; i < model->setting_count; i++) {
        ModelSetting setting = model->settings[i];
        if (setting.absent && string_equal(setting.pattern, END_SETTING))
            PUSH(arena, config->settings, (MetadataEntry){END_SETTING, setting.absent});
    }
}

/* A multimodal wrapper's config may leave the setting to its text model's. */
static void add_text_models_ends(Config *config, Arena *arena) {
    if (has_end_setting(config)) return;
    for (int i = 0, count = config->settings.count; i < count; i++) {
        MetadataEntry setting = config->settings.items[i];
        if (fnmatch(TEXT_SECTION END_SETTING "*", setting.key, 0)) continue;
        setting.key += sizeof TEXT_SECTION - 1;
        PUSH(arena, config->settings, setting);
    }
}

static bool read_ends(const char *path, const Model *model, Tokens *ends, Error *error) {
    Config config;
    if (!config_read(path, &config, error)) return false;
    add_text_models_ends(&config, error->arena);
    add_default_end(model, &config, error->arena);
    EACH (i, config.settings) {
        MetadataEntry setting = config.settings.items[i];
        int64_t token = 0;
        if (!string_equal(setting.key, END_SETTING) && fnmatch(END_SETTING ".*", setting.key, 0))
            continue;
        if (!parse_integer(setting.value, 0, INT64_MAX, "", &token,
                           &(Error){.arena = error->arena}))
            return fail_as(error, FAULT_INPUT, "%s sets `%s` to %s, which is no token's number",
                           path, setting.key, setting.value);
        PUSH(error->arena, *ends, token);
    }
    return true;
}

/* Leaves `ends` as they are if no config names any. */
static bool find_ends(const WeightSources *sources, const Model *model, Tokens *ends,
                      Error *error) {
    const char *preferred = generation_config_find(error->arena, sources);
    Tokens found = {0};
    if (!read_ends(preferred, NULL, &found, error) ||
        (!found.count && !read_ends(config_find(error->arena, sources), model, &found, error)))
        return false;
    if (found.count) *ends = found;
    return true;
}

/* --tokenizer names the file or its folder, whose configs count if the weights come without any. */
static bool read_given_tokenizer(const char *given, Lexicon *lexicon, Error *error) {
    *lexicon = (Lexicon){.tokenizer.path = given, .decoding = lexicon->decoding};
    if (string_equal(given, PLAIN_BYTES)) return true;
    WeightSources beside = {.files = {&given, 1, 0}};
    const char *inside = find_beside_weights(error->arena, &beside, TOKENIZER_FILE);
    Source *source = &lexicon->tokenizer;
    if (inside) source->path = inside;
    source->text = file_read_text(error->arena, source->path, &source->length, error);
    given = string_format(error->arena, "%s.", path_folder(error->arena, source->path));
    return source->text && find_ends(&beside, NULL, &lexicon->ends, error);
}

bool lexicon_find(const WeightSources *sources, const Model *model, Lexicon *lexicon,
                  Error *error) {
    const char *path = sources->tokenizer
                           ? sources->tokenizer
                           : find_beside_weights(error->arena, sources, TOKENIZER_FILE);
    *lexicon = sources->built_in ? *sources->built_in : (Lexicon){0};
    const char *decoding = generation_config_find(error->arena, sources);
    return (!path || read_given_tokenizer(path, lexicon, error)) &&
           (!decoding || config_read(decoding, &lexicon->decoding, error)) &&
           find_ends(sources, model, &lexicon->ends, error);
}

const Tokenizer *lexicon_open(const Lexicon *lexicon, Error *error) {
    if (lexicon->tokenizer.text) return tokenizer_parse(error->arena, &lexicon->tokenizer, error);
    if (lexicon->tokenizer.path) return tokenizer_of_bytes(error->arena);
    fail_as(error, FAULT_INPUT,
            "there is no tokenizer: give -w a folder that has a " TOKENIZER_FILE
            ", or use --tokenizer FILE, or --tokenizer " PLAIN_BYTES);
    return NULL;
}

static bool tokenize(const Tokenizer *tokenizer, HostTensor *tensor, Error *error) {
    Source text = {.path = tensor->origin, .length = (size_t)tensor->shape[0]};
    text.text = string_copy(error->arena, tensor->data, text.length);
    Tokens tokens = {0};
    if (!source_decode(&text, error) || !tokenizer_encode(tokenizer, &text, &tokens, error))
        return false;
    tensor->type = ELEMENT_I64;
    tensor->shape[0] = tokens.count;
    if (tokens.count) tensor->data = tokens.items;
    return true;
}

bool input_file_tokenize(TensorFile *file, const WeightSources *sources, Error *error) {
    Lexicon lexicon = {0};
    if (file->format == FORMAT_TEXT && !lexicon_find(sources, NULL, &lexicon, error)) return false;
    if (!lexicon.tokenizer.text) return true;
    const Tokenizer *tokenizer = lexicon_open(&lexicon, error);
    EACH (i, file->tensors)
        if (!tokenizer || !tokenize(tokenizer, file->tensors.items[i], error)) return false;
    return true;
}
