/* Reads the `model` of a tokenizer.json: the vocabulary, and how a word is cut into it. */
#include "runtime/text/tokenizer/reader.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* SentencePiece scores the unknown token this far below the least likely one. */
#define UNKNOWN_PENALTY 10

void name_token(const Reader *reader, int32_t token, Bytes name) {
    Tokenizer *tokenizer = reader->tokenizer;
    while (tokenizer->names.count <= token)
        PUSH(reader->arena, tokenizer->names, (Bytes){0});
    tokenizer->names.items[token] = name;
}

static void add_token(Reader *reader, int32_t token, const char *spelling) {
    Tokenizer *tokenizer = reader->tokenizer;
    Bytes name = copy_of(reader, spelling);
    name_token(reader, token, name);
    map_set(reader->arena, &tokenizer->tokens, name.data, name.length,
            arena_copy(reader->arena, &token, sizeof token));
    if (tokenizer->model != encode_bpe)
        PUSH(reader->arena, tokenizer->index, (IndexEntry){name, token});
    reader->next_token++;
}

static bool read_vocabulary(Reader *reader, const json_t *model) {
    Tokenizer *tokenizer = reader->tokenizer;
    json_t *vocabulary = json_object_get(model, "vocab"), *value;
    if (!json_is_object(vocabulary)) return damaged(reader, "model");
    const char *name;
    json_object_foreach(vocabulary, name, value) {
        if (json_integer_value(value) >= TOKEN_LIMIT) return too_many_tokens(reader);
        if (token_of(value) == NO_TOKEN) return damaged(reader, "vocabulary");
        add_token(reader, token_of(value), name);
    }
    tokenizer->unknown = token_named(tokenizer, bytes_of(string_at(model, "unk_token")));
    tokenizer->prefix = copy_at(reader, model, "continuing_subword_prefix");
    return true;
}

/* A merge is ["a", "b"], or "a b" in older files. `joined` is a buffer. */
static bool read_merge(const Reader *reader, const json_t *item, int32_t rank, Text *joined) {
    Tokenizer *tokenizer = reader->tokenizer;
    const char *first = json_string_value(json_is_array(item) ? json_array_get(item, 0) : item);
    const char *second = json_string_value(json_array_get(item, 1));
    const char *space = first && !second ? strchr(first, ' ') : NULL;
    if (!first || !(second || space)) return false;
    Bytes left = {first, space ? (size_t)(space - first) : strlen(first)};
    Bytes right = bytes_of(space ? space + 1 : second);
    if (right.length < tokenizer->prefix.length) return false;
    joined->length = 0;
    append_bytes(joined, left);
    append_bytes(joined, part_of(right, tokenizer->prefix.length, right.length));
    Pair pair = {token_named(tokenizer, left), token_named(tokenizer, right)};
    Merge merge = {rank, token_named(tokenizer, contents_of(joined))};
    map_set(reader->arena, &tokenizer->merges, &pair, sizeof pair,
            arena_copy(reader->arena, &merge, sizeof merge));
    return pair.left != NO_TOKEN && pair.right != NO_TOKEN && merge.token != NO_TOKEN;
}

static bool read_bpe(Reader *reader, const json_t *model) {
    Tokenizer *tokenizer = reader->tokenizer;
    const json_t *merges = json_object_get(model, "merges");
    if (json_number_value(json_object_get(model, "dropout")) != 0)
        return refuse(reader, "BPE option", "dropout");
    if (!json_is_array(merges)) return damaged(reader, "model");
    tokenizer->model = encode_bpe;
    tokenizer->suffix = copy_at(reader, model, "end_of_word_suffix");
    tokenizer->takes_whole_words = flag_at(model, "ignore_merges", false);
    tokenizer->fuses_unknown = flag_at(model, "fuse_unk", false);
    tokenizer->drops_unknown = !*string_at(model, "unk_token");
    if (!read_vocabulary(reader, model)) return false;
    Text joined = {.arena = reader->arena};
    for (size_t i = 0; i < json_array_size(merges); i++)
        if (!read_merge(reader, json_array_get(merges, i), (int32_t)i, &joined))
            return damaged(reader, string_format(reader->arena, "merge number %zu", i + 1));
    return true;
}

static bool read_wordpiece(Reader *reader, const json_t *model) {
    reader->tokenizer->model = encode_wordpiece;
    reader->tokenizer->longest_word = count_at(model, "max_input_chars_per_word", 100);
    return read_vocabulary(reader, model);
}

/* `tokenizers` rounds a number's digits to a double and then scales that by a power of ten, which
 * can be off by one in the last place. That decides ties, as between the ways to cut "-----", so
 * the same is done here, with the fewest digits that give the number back. */
static double read_score(const json_t *score) {
    double value = json_number_value(score);
    char text[32];
    snprintf(text, sizeof text, "%.15e", value);
    if (strtod(text, NULL) != value) snprintf(text, sizeof text, "%.16e", value);
    const char *mark = strchr(text, 'e');
    long exponent = strtol(mark + 1, NULL, 10) + 1;
    uint64_t digits = 0;
    for (const char *next = text; next < mark; next++) {
        if (!is_digit(*next)) continue;
        digits = 10 * digits + (uint64_t)(*next - '0');
        exponent--;
    }
    for (; digits && digits % 10 == 0; digits /= 10)
        exponent++;
    if (exponent >= 0 || exponent < -DBL_MAX_10_EXP) return value;
    return copysign((double)digits / pow(10, (double)-exponent), value);
}

/* Its vocabulary is a list of [name, score]. */
static bool read_unigram(Reader *reader, const json_t *model) {
    Tokenizer *tokenizer = reader->tokenizer;
    const json_t *vocabulary = json_object_get(model, "vocab");
    if (!json_is_array(vocabulary)) return damaged(reader, "model");
    if (json_array_size(vocabulary) > TOKEN_LIMIT) return too_many_tokens(reader);
    tokenizer->model = encode_unigram;
    double least = INFINITY;
    for (size_t i = 0; i < json_array_size(vocabulary); i++) {
        const json_t *name = json_array_get(json_array_get(vocabulary, i), 0);
        const json_t *score = json_array_get(json_array_get(vocabulary, i), 1);
        if (!json_is_string(name) || !json_is_number(score)) return damaged(reader, "vocabulary");
        add_token(reader, (int32_t)i, json_string_value(name));
        PUSH(reader->arena, tokenizer->scores, read_score(score));
        least = fmin(least, LAST(tokenizer->scores));
    }
    tokenizer->unknown_score = least - UNKNOWN_PENALTY;
    tokenizer->unknown = token_of(json_object_get(model, "unk_id"));
    return tokenizer->unknown < tokenizer->scores.count || damaged(reader, "`unk_id`");
}

/* Older files leave the type to be told from the other fields. */
static const char *model_type(const json_t *model) {
    if (!has_type(model, "")) return string_at(model, "type");
    if (json_is_array(json_object_get(model, "vocab"))) return "Unigram";
    return json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "BPE";
}

static void find_byte_tokens(Tokenizer *tokenizer, bool falls_back) {
    static const char DIGITS[] = "0123456789ABCDEF";
    for (int byte = 0; byte < BYTE_COUNT; byte++) {
        const char name[] = {'<', '0', 'x', DIGITS[byte / 16], DIGITS[byte % 16], '>'};
        tokenizer->byte_tokens[byte] =
            falls_back ? token_named(tokenizer, (Bytes){name, sizeof name}) : NO_TOKEN;
    }
}

bool read_model(Reader *reader, const json_t *model) {
    const char *type = model_type(model);
    PartReader *read = string_equal(type, "BPE")         ? read_bpe
                       : string_equal(type, "Unigram")   ? read_unigram
                       : string_equal(type, "WordPiece") ? read_wordpiece
                                                         : NULL;
    if (!read) return refuse(reader, "model", type);
    if (!read(reader, model)) return false;
    index_sort(&reader->tokenizer->index);
    find_byte_tokens(reader->tokenizer, flag_at(model, "byte_fallback", false));
    return true;
}
