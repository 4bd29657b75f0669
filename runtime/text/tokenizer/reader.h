/* What the readers of a tokenizer.json's parts share. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_READER_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_READER_H

#include "runtime/files/json.h"
#include "runtime/text/tokenizer/vocabulary.h"

enum { TOKEN_LIMIT = 1 << 22 };

typedef struct Reader {
    Arena *arena;
    Tokenizer *tokenizer;
    int32_t next_token; /* for an added token that the model lacks */
    bool is_byte_level;
    bool is_fused; /* The decoder's steps so far have made one token of the whole text. */
    Error *error;
} Reader;

/* Each reads one part, or one step of a Sequence. */
typedef bool PartReader(Reader *reader, const json_t *part);
PartReader read_model, read_normalizer, read_pre_tokenizer, read_decoder;

/* The decoder of a file that names none. */
void add_default_decoder(Reader *reader);
void name_token(const Reader *reader, int32_t token, Bytes name);

static inline const char *string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static inline Bytes copy_of(const Reader *reader, const char *string) {
    return bytes_of(string_copy(reader->arena, string, strlen(string)));
}

static inline Bytes copy_at(const Reader *reader, const json_t *object, const char *key) {
    return copy_of(reader, string_at(object, key));
}

static inline bool is_one_character(Bytes text) {
    return text.length && next_character(text, 0) == text.length;
}

static inline bool flag_at(const json_t *object, const char *key, bool fallback) {
    const json_t *flag = json_object_get(object, key);
    return json_is_boolean(flag) ? json_is_true(flag) : fallback;
}

static inline size_t count_at(const json_t *object, const char *key, size_t fallback) {
    const json_t *count = json_object_get(object, key);
    return json_is_integer(count) && json_integer_value(count) >= 0
               ? (size_t)json_integer_value(count)
               : fallback;
}

static inline bool has_type(const json_t *part, const char *type) {
    return string_equal(string_at(part, "type"), type);
}

/* Whether a Metaspace step puts its mark before a text. Older files say so with a flag. */
static inline bool metaspace_prepends(const json_t *step) {
    return flag_at(step, "add_prefix_space", true) &&
           !string_equal(string_at(step, "prepend_scheme"), "never");
}

/* NO_TOKEN, unless the value is a token's number. */
static inline int32_t token_of(const json_t *value) {
    json_int_t token = json_integer_value(value);
    return json_is_integer(value) && token >= 0 && token < TOKEN_LIMIT ? (int32_t)token : NO_TOKEN;
}

static inline bool damaged(const Reader *reader, const char *part) {
    return fail_as(reader->error, FAULT_INPUT,
                   "%s is not a tokenizer.json, or is damaged: check its %s",
                   reader->tokenizer->path, part);
}

static inline bool refuse(const Reader *reader, const char *what, const char *name) {
    if (!*name) return damaged(reader, what);
    return fail_as(reader->error, FAULT_INPUT, "%s uses the %s `%s`, which Sluice doesn't support",
                   reader->tokenizer->path, what, name);
}

static inline bool too_many_tokens(const Reader *reader) {
    return fail_as(reader->error, FAULT_INPUT, "%s has more than %d tokens",
                   reader->tokenizer->path, TOKEN_LIMIT);
}

#endif
