/* Reads tokenizer.json. Anything that would change the tokens, and isn't done here, is refused. */
#include "runtime/text/tokenizer/reader.h"

/* Encoding and decoding recurse once for each step. */
enum { STEP_LIMIT = 256 };

/* A part is null, one step, or a Sequence that lists parts under `key`. */
static bool read_steps(Reader *reader, const json_t *part, const char *key, PartReader *read) {
    const Tokenizer *tokenizer = reader->tokenizer;
    if (!part || json_is_null(part)) return true;
    if (tokenizer->steps.count + tokenizer->decoding.count >= STEP_LIMIT)
        return fail_as(reader->error, FAULT_INPUT, "%s has more than %d steps", tokenizer->path,
                       STEP_LIMIT);
    if (!has_type(part, "Sequence")) return read(reader, part);
    const json_t *parts = json_object_get(part, key);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!read_steps(reader, json_array_get(parts, i), key, read)) return false;
    return json_is_array(parts) || damaged(reader, key);
}

/* Added tokens */

/* As in `tokenizers`, the `id` doesn't count: a token that is new gets the next number. */
static bool read_added_token(Reader *reader, const json_t *item, Bytes content, Map *seen) {
    Tokenizer *tokenizer = reader->tokenizer;
    if (!content.length) return damaged(reader, "added tokens");
    const int32_t *earlier = map_get(seen, content.data, content.length);
    int32_t token = earlier ? *earlier : token_named(tokenizer, content);
    if (token == NO_TOKEN) token = reader->next_token;
    if (token >= TOKEN_LIMIT) return too_many_tokens(reader);
    if (token >= reader->next_token) reader->next_token = token + 1;
    map_set(reader->arena, seen, content.data, content.length,
            arena_copy(reader->arena, &token, sizeof token));
    PUSH(reader->arena, tokenizer->added,
         (AddedToken){token, flag_at(item, "single_word", false), flag_at(item, "lstrip", false),
                      flag_at(item, "rstrip", false)});
    return true;
}

/* A token that is sought in normalised text is normalised itself, and decodes that way too. */
static bool index_added(const Reader *reader, Index *index, bool is_normalized) {
    Tokenizer *tokenizer = reader->tokenizer;
    Bytes *names = NEW_ARRAY(reader->arena, Bytes, index->count + 1);
    EACH (i, *index)
        names[i] = index->items[i].name;
    if (is_normalized &&
        !normalize_texts(tokenizer, reader->arena, names, index->count, reader->error))
        return false;
    EACH (i, *index) {
        index->items[i].name = names[i];
        name_token(reader, tokenizer->added.items[index->items[i].number].token, names[i]);
    }
    index_sort(index);
    return true;
}

static bool read_added_tokens(Reader *reader, const json_t *list) {
    Tokenizer *tokenizer = reader->tokenizer;
    Map seen = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        Bytes content = copy_at(reader, item, "content");
        if (!read_added_token(reader, item, content, &seen)) return false;
        Index *index = flag_at(item, "normalized", false) ? &tokenizer->after_normalizing
                                                          : &tokenizer->before_normalizing;
        PUSH(reader->arena, *index, (IndexEntry){content, (int32_t)i});
    }
    return index_added(reader, &tokenizer->before_normalizing, false) &&
           index_added(reader, &tokenizer->after_normalizing, true);
}

/* The tokens around a text */

static bool read_template(const Reader *reader, const json_t *step) {
    Tokenizer *tokenizer = reader->tokenizer;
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

/* The field is [name, token]. */
static bool read_marker(const Reader *reader, const json_t *step, const char *key, Tokens *side) {
    PUSH(reader->arena, *side, token_of(json_array_get(json_object_get(step, key), 1)));
    return LAST(*side) != NO_TOKEN || damaged(reader, "post-processor");
}

/* ByteLevel only adjusts offsets here. */
static bool read_post_processor(Reader *reader, const json_t *step) {
    Tokenizer *tokenizer = reader->tokenizer;
    if (has_type(step, "ByteLevel")) return true;
    if (tokenizer->leading.count || tokenizer->trailing.count)
        return refuse(reader, "second post-processor", string_at(step, "type"));
    if (has_type(step, "TemplateProcessing")) return read_template(reader, step);
    if (!has_type(step, "BertProcessing") && !has_type(step, "RobertaProcessing"))
        return refuse(reader, "post-processor", string_at(step, "type"));
    return read_marker(reader, step, "cls", &tokenizer->leading) &&
           read_marker(reader, step, "sep", &tokenizer->trailing);
}

static bool read_tokenizer(Reader *reader, const json_t *root) {
    const json_t *decoder = json_object_get(root, "decoder");
    if (!read_steps(reader, json_object_get(root, "normalizer"), "normalizers", read_normalizer))
        return false;
    reader->tokenizer->normalizer_count = reader->tokenizer->steps.count;
    if (!read_steps(reader, json_object_get(root, "pre_tokenizer"), "pretokenizers",
                    read_pre_tokenizer) ||
        !read_steps(reader, json_object_get(root, "post_processor"), "processors",
                    read_post_processor) ||
        !read_steps(reader, decoder, "decoders", read_decoder))
        return false;
    if (!decoder || json_is_null(decoder)) add_default_decoder(reader);
    return read_model(reader, json_object_get(root, "model")) &&
           read_added_tokens(reader, json_object_get(root, "added_tokens"));
}

const Tokenizer *tokenizer_parse(Arena *arena, const Source *json, Error *error) {
    Reader reader = {arena, NEW(arena, Tokenizer), .error = error};
    reader.tokenizer->path = json->path;
    json_t *root = json_parse_object(json, error);
    bool ok = root && read_tokenizer(&reader, root);
    json_decref(root);
    return ok ? reader.tokenizer : NULL;
}

static bool encode_bytes(const Tokenizer *tokenizer, Bytes word, Arena *arena, Tokens *tokens) {
    (void)tokenizer;
    for (size_t i = 0; i < word.length; i++)
        PUSH(arena, *tokens, (unsigned char)word.data[i]);
    return true;
}

const Tokenizer *tokenizer_of_bytes(Arena *arena) {
    Tokenizer *tokenizer = NEW(arena, Tokenizer);
    char *bytes = arena_allocate(arena, BYTE_COUNT);
    for (int byte = 0; byte < BYTE_COUNT; byte++) {
        bytes[byte] = (char)byte;
        PUSH(arena, tokenizer->names, (Bytes){&bytes[byte], 1});
    }
    tokenizer->model = encode_bytes;
    PUSH(arena, tokenizer->decoding, (DecodeStep){.kind = DECODE_UTF8});
    return tokenizer;
}
