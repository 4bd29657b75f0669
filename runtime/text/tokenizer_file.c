/* Reads tokenizer.json. Anything that would change the tokens, and isn't done here, is refused. */
#include "runtime/files/json.h"
#include "runtime/text/pattern.h"

#include <string.h>
#include <utf8proc.h>

enum { TOKEN_LIMIT = 1 << 22, STAND_IN_COUNT = 324 };

typedef struct Reader {
    Arena *arena;
    const char *path;
    Tokenizer *tokenizer;
    json_t *vocabulary;
    int bytes[STAND_IN_COUNT]; /* by the character that stands for each; or -1 */
    bool is_byte_level;
    Error *error;
} Reader;

static const char *string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static bool flag_at(const json_t *object, const char *key, bool fallback) {
    const json_t *flag = json_object_get(object, key);
    return json_is_boolean(flag) ? json_is_true(flag) : fallback;
}

static bool is_set(const json_t *value) {
    return json_is_true(value) || json_string_length(value) || json_number_value(value) != 0;
}

static bool has_type(const json_t *part, const char *type) {
    return string_equal(string_at(part, "type"), type);
}

static bool refuse(const Reader *reader, const char *what, const char *name) {
    return fail_as(reader->error, FAULT_INPUT, "%s uses the %s `%s`, which Sluice doesn't support",
                   reader->path, what, name);
}

static bool damaged(const Reader *reader, const char *part) {
    return fail_as(reader->error, FAULT_INPUT,
                   "%s is not a tokenizer.json, or is damaged: check its %s", reader->path, part);
}

/* NO_TOKEN, unless the value is a token's number. */
static int32_t token_of(const json_t *value) {
    json_int_t token = json_integer_value(value);
    return json_is_integer(value) && token >= 0 && token < TOKEN_LIMIT ? (int32_t)token : NO_TOKEN;
}

/* The vocabulary */

/* The file writes a visible Latin-1 byte as itself, and the others as U+0100 and onwards. */
static void find_stand_ins(Reader *reader) {
    for (int byte = 0, next = BYTE_COUNT; byte < BYTE_COUNT; byte++) {
        bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        reader->bytes[byte] = -1;
        reader->bytes[is_visible ? byte : next++] = byte;
    }
}

/* The bytes that a token's name stands for; `data` is NULL if it isn't written that way. */
static Bytes bytes_named(const Reader *reader, const char *name) {
    char *data = arena_allocate(reader->arena, strlen(name) + 1);
    size_t length = 0;
    while (*name) {
        utf8proc_int32_t character;
        name += utf8proc_iterate((const utf8proc_uint8_t *)name, -1, &character);
        if (character >= STAND_IN_COUNT || reader->bytes[character] < 0) return (Bytes){0};
        data[length++] = (char)reader->bytes[character];
    }
    return (Bytes){data, length};
}

static Bytes copy_of(const Reader *reader, const char *string) {
    return (Bytes){string_copy(reader->arena, string, strlen(string)), strlen(string)};
}

static void set_spelling(Arena *arena, Tokenizer *tokenizer, int32_t token, Bytes spelling) {
    while (tokenizer->spellings.count <= token)
        PUSH(arena, tokenizer->spellings, (Bytes){0});
    tokenizer->spellings.items[token] = spelling;
}

static bool read_vocabulary(Reader *reader, bool takes_whole_words) {
    Tokenizer *tokenizer = reader->tokenizer;
    for (int byte = 0; byte < BYTE_COUNT; byte++)
        tokenizer->byte_tokens[byte] = NO_TOKEN;
    const char *name;
    json_t *value;
    json_object_foreach(reader->vocabulary, name, value) {
        int32_t token = token_of(value);
        if (json_integer_value(value) >= TOKEN_LIMIT)
            return fail_as(reader->error, FAULT_INPUT, "%s has more than %d tokens", reader->path,
                           TOKEN_LIMIT);
        if (token == NO_TOKEN) return damaged(reader, "vocabulary");
        Bytes bytes = bytes_named(reader, name);
        set_spelling(reader->arena, tokenizer, token, bytes.data ? bytes : copy_of(reader, name));
        if (bytes.length == 1) tokenizer->byte_tokens[(unsigned char)*bytes.data] = token;
        if (bytes.length && takes_whole_words)
            map_set(reader->arena, &tokenizer->whole_words, bytes.data, bytes.length,
                    arena_copy(reader->arena, &token, sizeof token));
    }
    return true;
}

/* A merge is ["a", "b"], or "a b" in older files. */
static bool read_merge(const Reader *reader, const json_t *item, int32_t rank) {
    const char *left = json_string_value(json_is_array(item) ? json_array_get(item, 0) : item);
    const char *right = json_string_value(json_array_get(item, 1));
    const char *space = left && !right ? strchr(left, ' ') : NULL;
    if (space) {
        right = space + 1;
        left = string_copy(reader->arena, left, (size_t)(space - left));
    }
    if (!left || !right) return false;
    const json_t *vocabulary = reader->vocabulary;
    Pair pair = {token_of(json_object_get(vocabulary, left)),
                 token_of(json_object_get(vocabulary, right))};
    Merge merge = {rank, token_of(json_object_get(
                             vocabulary, string_format(reader->arena, "%s%s", left, right)))};
    map_set(reader->arena, &reader->tokenizer->merges, &pair, sizeof pair,
            arena_copy(reader->arena, &merge, sizeof merge));
    return pair.left != NO_TOKEN && pair.right != NO_TOKEN && merge.token != NO_TOKEN;
}

static bool check_model(const Reader *reader, const json_t *model) {
    static const char *const OPTIONS[] = {"byte_fallback", "dropout", "continuing_subword_prefix",
                                          "end_of_word_suffix"};
    if (!json_is_object(model)) return damaged(reader, "model");
    if (!has_type(model, "BPE") && !has_type(model, ""))
        return refuse(reader, "model", string_at(model, "type"));
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        if (is_set(json_object_get(model, OPTIONS[i])))
            return refuse(reader, "BPE option", OPTIONS[i]);
    return true;
}

static bool read_model(Reader *reader, const json_t *model) {
    const json_t *merges = json_object_get(model, "merges");
    reader->vocabulary = json_object_get(model, "vocab");
    if (!json_is_object(reader->vocabulary) || !json_is_array(merges))
        return damaged(reader, "model");
    if (!read_vocabulary(reader, flag_at(model, "ignore_merges", false))) return false;
    for (size_t i = 0; i < json_array_size(merges); i++)
        if (!read_merge(reader, json_array_get(merges, i), (int32_t)i))
            return damaged(reader, string_format(reader->arena, "merge number %zu", i + 1));
    for (int byte = 0; is_set(json_object_get(model, "unk_token")) && byte < BYTE_COUNT; byte++)
        if (reader->tokenizer->byte_tokens[byte] == NO_TOKEN)
            return refuse(reader, "BPE option", "unk_token");
    return true;
}

static bool read_added_token(const Reader *reader, const json_t *item) {
    static const char *const OPTIONS[] = {"single_word", "lstrip", "rstrip"};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        if (flag_at(item, OPTIONS[i], false))
            return refuse(reader, "added token option", OPTIONS[i]);
    Tokenizer *tokenizer = reader->tokenizer;
    AddedToken added = {copy_of(reader, string_at(item, "content")),
                        token_of(json_object_get(item, "id"))};
    if (!added.content.length || added.token == NO_TOKEN) return damaged(reader, "added tokens");
    set_spelling(reader->arena, tokenizer, added.token, added.content);
    bool is_normalized = flag_at(item, "normalized", false);
    if (is_normalized && tokenizer->composes) added.content = compose(reader->arena, added.content);
    AddedTokens *list =
        is_normalized ? &tokenizer->after_normalizing : &tokenizer->before_normalizing;
    PUSH(reader->arena, *list, added);
    return true;
}

/* The steps around the model */

typedef bool StepReader(Reader *reader, const json_t *step);

/* A part is null, one step, or a Sequence that lists parts under `key`. */
static bool read_steps(Reader *reader, const json_t *part, const char *key, StepReader *read) {
    if (!part || json_is_null(part)) return true;
    if (!has_type(part, "Sequence")) return read(reader, part);
    const json_t *parts = json_object_get(part, key);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!read_steps(reader, json_array_get(parts, i), key, read)) return false;
    return json_is_array(parts) || damaged(reader, key);
}

static bool read_normalizer(Reader *reader, const json_t *step) {
    reader->tokenizer->composes = true;
    return has_type(step, "NFC") || refuse(reader, "normalizer", string_at(step, "type"));
}

static bool add_split(const Reader *reader, Split split) {
    PUSH(reader->arena, reader->tokenizer->splits, split);
    return true;
}

/* It is compiled here only to find its faults early. */
static bool add_pattern(const Reader *reader, const char *expression) {
    Pattern *pattern = pattern_compile(expression, reader->path, reader->error);
    pattern_release(pattern);
    return pattern && add_split(reader, (Split){.pattern = copy_of(reader, expression).data});
}

static bool read_split(const Reader *reader, const json_t *step) {
    const char *pattern = string_at(json_object_get(step, "pattern"), "Regex");
    const char *behavior = string_at(step, "behavior");
    if (!*pattern) return refuse(reader, "Split pattern", "String");
    if (flag_at(step, "invert", false)) return refuse(reader, "Split option", "invert");
    if (!string_equal(behavior, "Isolated")) return refuse(reader, "Split behavior", behavior);
    return add_pattern(reader, pattern);
}

static bool read_pre_tokenizer(Reader *reader, const json_t *step) {
    const char *type = string_at(step, "type");
    if (reader->is_byte_level) return refuse(reader, "step after ByteLevel", type);
    if (string_equal(type, "Split")) return read_split(reader, step);
    if (string_equal(type, "Digits")) {
        bool are_apart = flag_at(step, "individual_digits", false);
        return add_split(reader, (Split){.rule = are_apart ? end_of_digit : end_of_digits});
    }
    if (!string_equal(type, "ByteLevel")) return refuse(reader, "pre-tokenizer", type);
    reader->is_byte_level = true;
    return add_split(reader,
                     (Split){.adds_space = flag_at(step, "add_prefix_space", true),
                             .rule = flag_at(step, "use_regex", true) ? end_of_word : NULL});
}

static bool read_template(const Reader *reader, const json_t *step) {
    Tokenizer *tokenizer = reader->tokenizer;
    if (tokenizer->leading.count || tokenizer->trailing.count)
        return refuse(reader, "second post-processor", "TemplateProcessing");
    const json_t *items = json_object_get(step, "single"),
                 *specials = json_object_get(step, "special_tokens");
    int sequences = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *special = json_object_get(json_array_get(items, i), "SpecialToken");
        const json_t *ids =
            json_object_get(json_object_get(specials, string_at(special, "id")), "ids");
        if (special && !json_is_array(ids)) return damaged(reader, "template");
        sequences += !special;
        Tokens *side = sequences ? &tokenizer->trailing : &tokenizer->leading;
        for (size_t j = 0; j < json_array_size(ids); j++) {
            PUSH(reader->arena, *side, token_of(json_array_get(ids, j)));
            if (LAST(*side) == NO_TOKEN) return damaged(reader, "template");
        }
    }
    return sequences == 1 || damaged(reader, "template");
}

/* ByteLevel only adjusts offsets here. */
static bool read_post_processor(Reader *reader, const json_t *step) {
    if (has_type(step, "TemplateProcessing")) return read_template(reader, step);
    return has_type(step, "ByteLevel") || refuse(reader, "post-processor", string_at(step, "type"));
}

static bool read_decoder(Reader *reader, const json_t *step) {
    return has_type(step, "ByteLevel") || refuse(reader, "decoder", string_at(step, "type"));
}

static bool read_tokenizer(Reader *reader, const json_t *root) {
    const json_t *model = json_object_get(root, "model"),
                 *added = json_object_get(root, "added_tokens");
    if (!check_model(reader, model) ||
        !read_steps(reader, json_object_get(root, "normalizer"), "normalizers", read_normalizer) ||
        !read_steps(reader, json_object_get(root, "pre_tokenizer"), "pretokenizers",
                    read_pre_tokenizer) ||
        !read_steps(reader, json_object_get(root, "post_processor"), "processors",
                    read_post_processor) ||
        !read_steps(reader, json_object_get(root, "decoder"), "decoders", read_decoder))
        return false;
    if (!reader->is_byte_level)
        return fail_as(
            reader->error, FAULT_INPUT,
            "%s has no `ByteLevel` pre-tokenizer, and Sluice supports only byte-level BPE",
            reader->path);
    if (!read_model(reader, model)) return false;
    for (size_t i = 0; i < json_array_size(added); i++)
        if (!read_added_token(reader, json_array_get(added, i))) return false;
    return true;
}

const Tokenizer *tokenizer_parse(Arena *arena, const Source *json, Error *error) {
    Reader reader = {arena, json->path, NEW(arena, Tokenizer), .error = error};
    reader.tokenizer->path = json->path;
    find_stand_ins(&reader);
    json_t *root = json_parse_object(json, error);
    bool ok = root && read_tokenizer(&reader, root);
    json_decref(root);
    return ok ? reader.tokenizer : NULL;
}

const Tokenizer *tokenizer_of_bytes(Arena *arena) {
    Tokenizer *tokenizer = NEW(arena, Tokenizer);
    char *bytes = arena_allocate(arena, BYTE_COUNT);
    for (int byte = 0; byte < BYTE_COUNT; byte++) {
        bytes[byte] = (char)byte;
        tokenizer->byte_tokens[byte] = byte;
        set_spelling(arena, tokenizer, byte, (Bytes){&bytes[byte], 1});
    }
    return tokenizer;
}
