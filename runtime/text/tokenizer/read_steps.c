/* Reads the normalisers and pre-tokenizers of a tokenizer.json, each as one step or a few. */
#include "runtime/text/tokenizer/reader.h"

static bool add(const Reader *reader, Step step) {
    PUSH(reader->arena, reader->tokenizer->steps, step);
    return true;
}

static bool add_replacement(const Reader *reader, CharacterTest *test, const char *content) {
    return add(reader, (Step){replace_matches, bytes_of(content), .test = test});
}

/* A regular expression is compiled here only to find its faults early. */
static bool add_with_pattern(const Reader *reader, const json_t *part, Step step) {
    const json_t *given = json_object_get(part, "pattern");
    step.literal = copy_at(reader, given, "String");
    if (step.literal.length) return add(reader, step);
    step.expression = copy_at(reader, given, "Regex").data;
    if (!*step.expression)
        return damaged(reader,
                       string_format(reader->arena, "`%s` pattern", string_at(part, "type")));
    Pattern *pattern = pattern_compile(step.expression, reader->tokenizer->path, reader->error);
    pattern_release(pattern);
    return pattern && add(reader, step);
}

/* Normalisers */

/* The result has no data if the text isn't Base64. */
static Bytes from_base64(Arena *arena, const char *text) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned char *bytes = arena_allocate(arena, strlen(text) + 1);
    size_t length = 0;
    for (uint32_t bits = 0, bit_count = 0; *text && *text != '='; text++) {
        const char *digit = strchr(DIGITS, *text);
        if (!digit) return (Bytes){0};
        bits = bits << 6 | (uint32_t)(digit - DIGITS);
        bit_count += 6;
        if (bit_count < 8) continue;
        bit_count -= 8;
        bytes[length++] = (unsigned char)(bits >> bit_count);
    }
    return (Bytes){(const char *)bytes, length};
}

static bool read_precompiled(const Reader *reader, const json_t *part) {
    Bytes map = from_base64(reader->arena, string_at(part, "precompiled_charsmap"));
    if (!is_character_map(map)) return damaged(reader, "`precompiled_charsmap`");
    return add(reader, (Step){.rewrite = apply_character_map, .content = map});
}

static bool read_bert_normalizer(const Reader *reader, const json_t *part) {
    bool lowers = flag_at(part, "lowercase", true);
    if (flag_at(part, "clean_text", true)) {
        add_replacement(reader, is_unprintable, "");
        add_replacement(reader, is_white_space, " ");
    }
    if (flag_at(part, "handle_chinese_chars", true))
        add(reader, (Step){space_out_matches, .test = is_ideograph});
    if (flag_at(part, "strip_accents", lowers)) {
        add(reader, (Step){.rewrite = to_nfd});
        add_replacement(reader, is_nonspacing_mark, "");
    }
    if (lowers) add(reader, (Step){.rewrite = to_lowercase});
    return true;
}

static bool read_strip(const Reader *reader, const json_t *part) {
    if (flag_at(part, "strip_left", false)) add(reader, (Step){.rewrite = strip_left});
    if (flag_at(part, "strip_right", false)) add(reader, (Step){.rewrite = strip_right});
    return true;
}

bool read_normalizer(Reader *reader, const json_t *part) {
    static const struct {
        const char *type;
        Rewrite *rewrite;
    } PLAIN[] = {{"NFC", to_nfc},
                 {"NFD", to_nfd},
                 {"NFKC", to_nfkc},
                 {"NFKD", to_nfkd},
                 {"Lowercase", to_lowercase}};
    for (int i = 0; i < COUNT_OF(PLAIN); i++)
        if (has_type(part, PLAIN[i].type)) return add(reader, (Step){.rewrite = PLAIN[i].rewrite});
    if (has_type(part, "BertNormalizer")) return read_bert_normalizer(reader, part);
    if (has_type(part, "Precompiled")) return read_precompiled(reader, part);
    if (has_type(part, "Strip")) return read_strip(reader, part);
    if (has_type(part, "StripAccents")) return add_replacement(reader, is_mark, "");
    if (has_type(part, "Prepend"))
        return add(reader,
                   (Step){.rewrite = add_prefix, .content = copy_at(reader, part, "prepend")});
    if (has_type(part, "Replace"))
        return add_with_pattern(
            reader, part,
            (Step){.rewrite = replace_matches, .content = copy_at(reader, part, "content")});
    return refuse(reader, "normalizer", string_at(part, "type"));
}

/* Pre-tokenizers */

static bool read_behavior(const Reader *reader, const json_t *part, Step *step) {
    static const char *const NAMES[] = {[MATCHES_ISOLATED] = "Isolated",
                                        [MATCHES_REMOVED] = "Removed",
                                        [MATCHES_CONTIGUOUS] = "Contiguous",
                                        [MATCHES_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
                                        [MATCHES_MERGED_WITH_NEXT] = "MergedWithNext"};
    const char *name = string_at(part, "behavior");
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        step->behavior = (Behavior)i;
        if (!*name || string_equal(name, NAMES[i])) return true;
    }
    return refuse(reader, "behavior", name);
}

static bool read_byte_level(Reader *reader, const json_t *part) {
    reader->is_byte_level = true;
    if (flag_at(part, "add_prefix_space", true))
        add(reader, (Step){.rewrite = add_missing_prefix, .content = bytes_of(" ")});
    if (flag_at(part, "use_regex", true)) add(reader, (Step){.matches_words = true});
    return add(reader, (Step){.rewrite = to_stand_ins});
}

static bool read_metaspace(const Reader *reader, const json_t *part) {
    Bytes mark = copy_at(reader, part, "replacement");
    if (!is_one_character(mark)) return damaged(reader, "Metaspace `replacement`");
    add(reader, (Step){replace_matches, mark, .literal = bytes_of(" ")});
    bool is_for_start = string_equal(string_at(part, "prepend_scheme"), "first");
    if (metaspace_prepends(part))
        add(reader, (Step){add_missing_prefix, mark, .is_for_start = is_for_start});
    if (flag_at(part, "split", true))
        add(reader, (Step){.literal = mark, .behavior = MATCHES_MERGED_WITH_NEXT});
    return true;
}

bool read_pre_tokenizer(Reader *reader, const json_t *part) {
    const Step at_spaces = {.test = is_white_space, .behavior = MATCHES_REMOVED};
    const Step at_words = {.test = is_word_character, .behavior = MATCHES_CONTIGUOUS};
    Step at_punctuation = {.test = is_punctuation};
    if (has_type(part, "ByteLevel")) return read_byte_level(reader, part);
    if (has_type(part, "Metaspace")) return read_metaspace(reader, part);
    if (has_type(part, "WhitespaceSplit")) return add(reader, at_spaces);
    if (has_type(part, "Whitespace")) return add(reader, at_spaces) && add(reader, at_words);
    if (has_type(part, "BertPreTokenizer"))
        return add(reader, at_spaces) && add(reader, at_punctuation);
    if (has_type(part, "Punctuation"))
        return read_behavior(reader, part, &at_punctuation) && add(reader, at_punctuation);
    if (has_type(part, "Digits")) {
        bool are_apart = flag_at(part, "individual_digits", false);
        return add(reader, (Step){.test = is_numeral,
                                  .behavior = are_apart ? MATCHES_ISOLATED : MATCHES_CONTIGUOUS});
    }
    if (!has_type(part, "Split")) return refuse(reader, "pre-tokenizer", string_at(part, "type"));
    Step step = {.inverts = flag_at(part, "invert", false)};
    return read_behavior(reader, part, &step) && add_with_pattern(reader, part, step);
}
