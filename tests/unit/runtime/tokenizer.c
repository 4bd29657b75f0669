/* Encoding and decoding, on tokenizers that are written here. */
#include "runtime/text/tokenizer/vocabulary.h"
#include "tests/common/random.h"
#include "tests/unit/runtime/scratch.h"

#include <jansson.h>

#define BYTE_LEVEL "{'type': 'ByteLevel', 'add_prefix_space': false}"
#define REPLACEMENT "\xef\xbf\xbd"

/* Apostrophes stand for quotes. */
static json_t *parse(Scratch *scratch, const char *text) {
    char *copy = (char *)string_format(&scratch->arena, "%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = json_loads(copy, 0, NULL);
    assert_non_null(json);
    return json;
}

/* Each byte is the token of its own number. */
static json_t *byte_vocabulary(void) {
    json_t *vocabulary = json_object();
    for (int byte = 0; byte < BYTE_COUNT; byte++) {
        int code = byte <= 32                   ? byte + 256
                   : byte == 173                ? 323
                   : byte >= 127 && byte <= 160 ? byte + 162
                                                : byte;
        char name[] = {(char)(code < 128 ? code : 0xc0 | code >> 6),
                       (char)(code < 128 ? 0 : 0x80 | (code & 63)), 0};
        json_object_set_new(vocabulary, name, json_integer(byte));
    }
    return vocabulary;
}

/* Merged tokens are numbered from 256 on, in order. `changes` are fields that replace the file's.
 */
static const Tokenizer *try_make(Scratch *scratch, const char *merges, const char *changes) {
    json_t *list = parse(scratch, merges), *vocabulary = byte_vocabulary();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *merge = json_string_value(json_array_get(list, i)), *space = strchr(merge, ' ');
        json_object_set_new(
            vocabulary,
            string_format(&scratch->arena, "%.*s%s", (int)(space - merge), merge, space + 1),
            json_integer(BYTE_COUNT + (json_int_t)i));
    }
    json_t *root =
        json_pack("{s:{s:s, s:o, s:o}, s:o}", "model", "type", "BPE", "vocab", vocabulary, "merges",
                  list, "pre_tokenizer", parse(scratch, BYTE_LEVEL));
    json_t *fields = parse(scratch, string_format(&scratch->arena, "{%s}", changes));
    json_object_update_recursive(root, fields);
    char *text = json_dumps(root, 0);
    const Tokenizer *tokenizer = tokenizer_parse(
        &scratch->arena, &(Source){"t.json", text, strlen(text), false}, &scratch->error);
    free(text);
    json_decref(fields);
    json_decref(root);
    return tokenizer;
}

static const Tokenizer *make(Scratch *scratch, const char *merges, const char *changes) {
    const Tokenizer *tokenizer = try_make(scratch, merges, changes);
    assert_ok(scratch, tokenizer);
    return tokenizer;
}

static bool try_encode(Scratch *scratch, const Tokenizer *tokenizer, const char *text,
                       Tokens *tokens) {
    return tokenizer_encode(tokenizer, &(Source){"the text", text, strlen(text), false}, tokens,
                            &scratch->error);
}

static Tokens encode(Scratch *scratch, const Tokenizer *tokenizer, const char *text) {
    Tokens tokens = {0};
    assert_ok(scratch, try_encode(scratch, tokenizer, text, &tokens));
    return tokens;
}

/* What each token prints, between bars. */
static const char *pieces(Scratch *scratch, const Tokenizer *tokenizer, Tokens tokens,
                          const char *bar) {
    Text text = {.arena = &scratch->arena};
    Decoder decoder = {.tokenizer = tokenizer};
    EACH (i, tokens) {
        text_append(&text, i ? bar : "");
        decoder_push(&decoder, tokens.items[i], &text);
    }
    decoder_flush(&decoder, &text);
    return text_string(&text);
}

static void assert_cuts(Scratch *scratch, const Tokenizer *tokenizer, const char *text,
                        const char *expected) {
    assert_string_equal(pieces(scratch, tokenizer, encode(scratch, tokenizer, text), "|"),
                        expected);
}

static void merges_stay_within_words(void **state) {
    const Tokenizer *tokenizer =
        make(*state, "['Ġ Ġ', 'Ġ a', 'a a', 'a 1', '1 2', 'Ã ©', 'a Ã©', '\\u0027 s', 's a']", "");
    assert_cuts(*state, tokenizer, "aaa aa12", "aa|a| a|a|12");
    assert_cuts(*state, tokenizer, "a   a  ", "a|  | a|  ");
    assert_cuts(*state, tokenizer, "aé'sa", "aé|'s|a");
    assert_cuts(*state, tokenizer, "", "");
}

static const char *const RANKED[][2] = {{"b", "b"},  {"a", "b"},    {"c", "a"},  {"ab", "ab"},
                                        {"a", "a"},  {"bb", "c"},   {"c", "ab"}, {"aa", "aa"},
                                        {"b", "ca"}, {"abab", "c"}, {"c", "c"}};

/* The definition: merge the leftmost pair of the lowest rank, and start again. */
static const char *merge_slowly(Arena *arena, const char *word) {
    Text text = {.arena = arena};
    for (; *word; word++)
        text_format(&text, "|%c", *word);
    text_append(&text, "|");
    for (int rank = 0; rank < COUNT_OF(RANKED); rank++) {
        char *found =
            strstr(text.data, string_format(arena, "|%s|%s|", RANKED[rank][0], RANKED[rank][1]));
        if (!found) continue;
        char *bar = strchr(found + 1, '|');
        memmove(bar, bar + 1, strlen(bar));
        rank = -1;
    }
    return string_copy(arena, text.data + 1, strlen(text.data) - 2);
}

static void merges_follow_their_definition(void **state) {
    Scratch *scratch = *state;
    Text merges = {.arena = &scratch->arena};
    for (int i = 0; i < COUNT_OF(RANKED); i++)
        text_format(&merges, "%s'%s %s'", i ? ", " : "[", RANKED[i][0], RANKED[i][1]);
    text_append(&merges, "]");
    const Tokenizer *tokenizer = make(scratch, merges.data, "");
    Random random = {1};
    for (int trial = 0; trial < 500; trial++) {
        char word[41] = {0};
        for (int i = 0; i <= trial % 40; i++)
            word[i] = "abc"[random_below(&random, 3)];
        assert_cuts(scratch, tokenizer, word, merge_slowly(&scratch->arena, word));
    }
}

static void any_text_comes_back(void **state) {
    static const char *const PARTS[] = {"a",         " ",        "\n",   "\t",  "é",
                                        "e\xcc\x81", "你",       "🙂", "7",   "'",
                                        "\xc2\xad",  "\xc2\xa0", "\x7f", "\x01"};
    Scratch *scratch = *state;
    const Tokenizer *tokenizer = make(scratch, "['Ġ a', 'Ã ©', 'ä ½', 'ł ä½', 'Ġ ð']", "");
    Random random = {2};
    for (int trial = 0; trial < 300; trial++) {
        Text text = {.arena = &scratch->arena};
        for (int i = 0; i < trial % 20; i++)
            text_append(&text, PARTS[random_below(&random, COUNT_OF(PARTS))]);
        Tokens tokens = encode(scratch, tokenizer, text_string(&text));
        assert_string_equal(pieces(scratch, tokenizer, tokens, ""), text_string(&text));
    }
}

static void assert_decodes(Scratch *scratch, const char *bytes, const char *expected) {
    Tokens tokens = {0};
    for (; *bytes; bytes++)
        PUSH(&scratch->arena, tokens, (unsigned char)*bytes);
    PUSH(&scratch->arena, tokens, BYTE_COUNT);
    assert_string_equal(pieces(scratch, tokenizer_of_bytes(&scratch->arena), tokens, "|"),
                        expected);
}

static void characters_are_printed_whole(void **state) {
    assert_decodes(*state, "é🙂!", "|é||||🙂|!|");
    assert_decodes(*state, "\xe4\xbd!", "||" REPLACEMENT "!|");
    assert_decodes(*state, "\xf0\x9f", "||" REPLACEMENT);
    assert_decodes(*state, "\x80\xc0", REPLACEMENT "|" REPLACEMENT "|");
    assert_decodes(*state, "\xed\xa0", "|" REPLACEMENT REPLACEMENT "|");
}

static void added_tokens_and_the_normaliser(void **state) {
    const Tokenizer *tokenizer = make(
        *state, "['Ã ©']",
        "'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFC'}]}, 'added_tokens': ["
        "{'id': 257, 'content': '<ő>'}, {'id': 258, 'content': '  ', 'normalized': true},"
        "{'id': 259, 'content': '   ', 'normalized': true}, {'id': 260, 'content': 'őő', "
        "'normalized': true},"
        "{'id': 261, 'content': ' x'}]");
    assert_cuts(*state, tokenizer, "a<ő>     b", "a|<ő>|   |  |b");
    assert_cuts(*state, tokenizer, "<o\xcc\x8b>o\xcc\x8bő", "<||ő|>|őő");
    assert_cuts(*state, tokenizer, "   x", "  | x");
    assert_int_equal(encode(*state, tokenizer, "<ő>").items[0], 257);
}

static const Tokenizer *after_step(Scratch *scratch, const char *step, const char *last) {
    return make(scratch, "['1 2', '12 3', 'Ġ 1', 'a 1']",
                string_format(&scratch->arena,
                              "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [%s, %s]}",
                              step, last));
}

static void sequences_of_splits(void **state) {
    const char *plain = "{'type': 'ByteLevel', 'add_prefix_space': false, 'use_regex': false}";
    assert_cuts(*state,
                after_step(*state, "{'type': 'Digits', 'individual_digits': true}", BYTE_LEVEL),
                " 123", " |1|2|3");
    assert_cuts(*state, after_step(*state, "{'type': 'Digits'}", BYTE_LEVEL), " 1a123",
                " |1|a|123");
    assert_cuts(
        *state,
        after_step(
            *state,
            "{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '2\\\\d|\\\\s*'}}",
            plain),
        "a1 123", "a|1| |1|2|3");
    assert_cuts(*state, after_step(*state, "{'type': 'Digits'}", "{'type': 'ByteLevel'}"), " a1",
                " |a| 1");
}

/* The space that ByteLevel puts before each part shows the cuts. */
static void assert_pattern_cuts(Scratch *scratch, const char *pattern, const char *expected) {
    Text text = {.arena = &scratch->arena};
    for (const char *next = expected; *next; next++)
        if (*next != '|') text_append_bytes(&text, next, 1);
    const char *changes =
        string_format(&scratch->arena,
                      "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': ["
                      "{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '%s'}},"
                      "{'type': 'ByteLevel', 'add_prefix_space': true, 'use_regex': false}]}",
                      pattern);
    const Tokenizer *tokenizer = make(scratch, "[]", changes);
    char *cut = (char *)pieces(scratch, tokenizer, encode(scratch, tokenizer, text.data), "");
    for (char *space = cut; (space = strchr(space, ' '));)
        *space = '|';
    assert_string_equal(cut + 1, expected);
}

/* The expected parts are those of `tokenizers` 0.23. */
static void patterns_are_onigurumas(void **state) {
    static const char *const CASES[][2] = {
        {"\\\\p{N}{1,3}+", "1234567"},
        {"\\\\A\\\\p{Nd}{1,2}(?=\\\\p{Nd}{3}+\\\\z)", "1|234567"},
        {"\\\\p{Han}+", "你好|。|再见"},
        {"[\\\\p{L}&&[^\\\\p{Han}]]+", "ab|你好|c"},
        {"\\\\w+", "नमस्ते|!"},
        {"\\\\h+", "c0ffee|s"},
        {"[[:punct:]]+", "a|$!€|b"},
        {"[[:^punct:]]+", "ab|+|c"},
        {"x{,2}", "xx|x|é|a"},
        {"(?=(\\\\d{3})+(?!\\\\d))", "1|234|567"},
        {"|ab", "a|b|é|a|b"},
        {"\\\\b", "ab|,.|é"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_pattern_cuts(*state, CASES[i][0], CASES[i][1]);
}

static void words_match_their_pattern(void **state) {
    static const char *const PARTS[] = {"a", " ",  " ",  "\n", "\t",       "é",        "你",
                                        "7", "½",  "'",  "'s", "'ll",      "!",        "🙂",
                                        "t", "re", "\r", "\v", "\xc2\xa0", "\xc2\x85", "\x1c"};
    static const char PATTERN[] =
        "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    Scratch *scratch = *state;
    Random random = {3};
    for (int trial = 0; trial < 300; trial++) {
        Text text = {.arena = &scratch->arena};
        for (int i = 0; i <= trial % 11; i++)
            text_append(&text, PARTS[random_below(&random, COUNT_OF(PARTS))]);
        Bytes bytes = {text.data, text.length};
        Spans spans = {0};
        Pattern *pattern = pattern_compile(PATTERN, "t.json", &scratch->error);
        assert_ok(scratch, pattern);
        assert_true(pattern_find(pattern, bytes, &scratch->arena, &spans, &scratch->error));
        pattern_release(pattern);
        assert_int_equal(LAST(spans).end, text.length);
        EACH (i, spans)
            assert_int_equal(end_of_word(bytes, spans.items[i].start), spans.items[i].end);
    }
}

static void options_of_the_model(void **state) {
    const char *merges = "['b c', 'a b', 'ab c']";
    assert_cuts(*state, make(*state, merges, ""), "abc", "a|bc");
    assert_cuts(*state, make(*state, merges, "'model': {'ignore_merges': true}"), "abc", "abc");
    assert_cuts(*state, make(*state, merges, "'model': {'merges': [['a', 'b']]}"), "abc", "ab|c");
    assert_cuts(*state,
                make(*state, merges,
                     "'post_processor': {'type': 'TemplateProcessing', 'special_tokens': {'s': "
                     "{'ids': [91]}, 'e': {'ids': [93]}},"
                     "'single': [{'SpecialToken': {'id': 's'}}, {'Sequence': {'id': 'A'}}, "
                     "{'SpecialToken': {'id': 'e'}}]}"),
                "ab", "[|ab|]");
}

/* Tokenizers that are not byte-level */

static const Tokenizer *from_fields(Scratch *scratch, const char *model, const char *others) {
    json_t *root =
        parse(scratch, string_format(&scratch->arena, "{'model': {%s}, %s}", model, others));
    char *text = json_dumps(root, 0);
    const Tokenizer *tokenizer = tokenizer_parse(
        &scratch->arena, &(Source){"t.json", text, strlen(text), false}, &scratch->error);
    free(text);
    json_decref(root);
    assert_ok(scratch, tokenizer);
    return tokenizer;
}

/* `names` are those of the text's tokens, and `printed` is what each of them prints. */
static void assert_tokens(Scratch *scratch, const Tokenizer *tokenizer, const char *text,
                          const char *names, const char *printed) {
    Tokens tokens = encode(scratch, tokenizer, text);
    Text found = {.arena = &scratch->arena};
    EACH (i, tokens) {
        text_append(&found, i ? "|" : "");
        append_bytes(&found, tokenizer->names.items[tokens.items[i]]);
    }
    assert_string_equal(text_string(&found), names);
    if (printed) assert_string_equal(pieces(scratch, tokenizer, tokens, "|"), printed);
}

#define METASPACE "{'type': 'Metaspace', 'replacement': '▁'}"

static void bpe_falls_back_on_bytes(void **state) {
    const char *model =
        "'type': 'BPE', 'unk_token': '?', 'fuse_unk': true, 'byte_fallback': true, 'merges': ['▁ "
        "a'], "
        "'vocab': {'?': 0, '<0xC3>': 1, '<0xA9>': 2, '<0x0A>': 3, '▁': 4, 'a': 5, '▁a': 6}";
    const Tokenizer *llama =
        from_fields(*state, model,
                    "'added_tokens': [{'content': '<s>'}], 'normalizer': {'type': 'Sequence', "
                    "'normalizers': [{'type': 'Prepend', 'prepend': '▁'},"
                    "{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '▁'}]}, "
                    "'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Replace', 'pattern': "
                    "{'String': '▁'}, 'content': ' '},"
                    "{'type': 'ByteFallback'}, {'type': 'Fuse'}, {'type': 'Strip', 'content': ' ', "
                    "'start': 1, 'stop': 0}]}");
    assert_tokens(*state, llama, "aé a", "▁a|<0xC3>|<0xA9>|▁a", "a|||é a");
    assert_tokens(*state, llama, " axy<s>a\n", "▁|▁a|?|<s>|▁a|<0x0A>", "| a|?|<s>| a|\n");
    assert_string_equal(pieces(*state, llama, (Tokens){(int64_t[]){3, 1, 5}, 3, 0}, ""),
                        REPLACEMENT REPLACEMENT "a");

    const Tokenizer *mistral =
        from_fields(*state, model,
                    "'added_tokens': [{'content': '<s>'}], 'pre_tokenizer': {'type': 'Metaspace', "
                    "'replacement': '▁', 'prepend_scheme': 'first', 'split': false}");
    assert_tokens(*state, mistral, "a<s>a a", "▁a|<s>|a|▁a", NULL);
    assert_tokens(*state, mistral, " a", "▁a", NULL);
}

static void unigram_takes_the_best_path(void **state) {
    const Tokenizer *tokenizer =
        from_fields(*state,
                    "'unk_id': 0, 'vocab': [['?', 0], ['▁', -1], ['a', -3], ['b', -3], ['c', -3], "
                    "['▁a', -2], ['▁ab', -4], ['bc', -1]]",
                    "'pre_tokenizer': " METASPACE ", 'decoder': " METASPACE ", "
                    "'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': "
                    "'DAAAAAAAAQBBDQAAAAAAgGJjAA=='}");
    assert_tokens(*state, tokenizer, "abc ab", "▁a|bc|▁ab", "a|bc| ab");
    assert_tokens(*state, tokenizer, "你好a", "▁|?|a", "|?|a");
    /* The map has one rule, from A to bc. It swallows an accent on the A. */
    assert_tokens(*state, tokenizer, "aAA\xcc\x81", "▁a|bc|bc", NULL);
}

/* The short token gives the same sum in any place, but for rounding. The expected place is that of
 * `tokenizers` 0.23. */
static void unigram_rounds_its_scores_as_tokenizers_does(void **state) {
    const Tokenizer *tokenizer =
        from_fields(*state, "'vocab': [['-', -8.339068412780762], ['---', -11.057169914245605]]",
                    "'decoder': null");
    assert_tokens(*state, tokenizer, "----------", "---|---|-|---", NULL);
    assert_fails(*state, try_encode(*state, tokenizer, "x", &(Tokens){0}), "no unknown token");
}

static void wordpiece_takes_the_longest_pieces(void **state) {
    const Tokenizer *tokenizer = from_fields(
        *state,
        "'unk_token': '?', 'continuing_subword_prefix': '##', 'max_input_chars_per_word': 5, "
        "'vocab': {'?': 0, '[': 1, ']': 2, 'c': 3, 'caf': 4, '##e': 5, '##a': 6, ',': 7, '你': 8}",
        "'normalizer': {'type': 'BertNormalizer'}, 'pre_tokenizer': {'type': 'BertPreTokenizer'}, "
        "'post_processor': {'type': 'BertProcessing', 'cls': ['[', 1], 'sep': [']', 2]}, "
        "'decoder': {'type': 'WordPiece', 'prefix': '##', 'cleanup': true}");
    assert_tokens(*state, tokenizer,
                  "CAFÉ,\tc\x01"
                  "a你",
                  "[|caf|##e|,|c|##a|你|]", "[| caf|e|,| c|a| 你| ]");
    assert_tokens(*state, tokenizer, "cafx caaaaa", "[|?|?|]", NULL);
}

static void added_tokens_take_spaces_or_stand_alone(void **state) {
    const Tokenizer *tokenizer =
        make(*state, "[]",
             "'added_tokens': [{'content': '<l', 'lstrip': true}, {'content': 'r>', 'rstrip': "
             "true}, {'content': 'ab', 'single_word': true}]");
    assert_cuts(*state, tokenizer, "x  <l r>\n y", "x|<l| |r>|y");
    assert_cuts(*state, tokenizer, "ab,abc", "ab|,|a|b|c");
}

static void splits_place_their_matches(void **state) {
    static const char *const CASES[][2] = {{"Removed", " a b"},
                                           {"Isolated", " a - - b"},
                                           {"Contiguous", " a -- b"},
                                           {"MergedWithPrevious", " a- - b"},
                                           {"MergedWithNext", " a - -b"}};
    Scratch *scratch = *state;
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *step = string_format(
            &scratch->arena, "{'type': 'Split', 'pattern': {'String': '-'}, 'behavior': '%s'}",
            CASES[i][0]);
        const Tokenizer *tokenizer =
            after_step(scratch, step, "{'type': 'ByteLevel', 'use_regex': false}");
        assert_string_equal(pieces(scratch, tokenizer, encode(scratch, tokenizer, "a--b"), ""),
                            CASES[i][1]);
    }
}

static const char *repeat_normalizer(Scratch *scratch, const char *step, int count) {
    Text text = {.arena = &scratch->arena};
    text_append(&text, "'normalizer': {'type': 'Sequence', 'normalizers': [");
    for (int i = 0; i < count; i++)
        text_format(&text, "%s%s", step, i + 1 < count ? ", " : "]}");
    return text_string(&text);
}

static void steps_and_their_growth_are_limited(void **state) {
    const char *doubling = "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aa'}";
    const Tokenizer *tokenizer = make(*state, "[]", repeat_normalizer(*state, doubling, 60));
    assert_fails(*state, try_encode(*state, tokenizer, "a", &(Tokens){0}), "64 times as long");
    assert_fails(*state, try_make(*state, "[]", repeat_normalizer(*state, doubling, 300)),
                 "more than 256 steps");
}

static void the_rest_is_refused_by_name(void **state) {
    static const char *const CASES[][2] = {
        {"'model': {'type': 'WordLevel'}", "model `WordLevel`"},
        {"'model': {'type': 'Unigram'}", "check its model"},
        {"'model': {'type': 'Unigram', 'vocab': [['a', 0]], 'unk_id': 1}", "`unk_id`"},
        {"'model': {'dropout': 0.1}", "`dropout`"},
        {"'normalizer': {'type': 'Nmt'}", "normalizer `Nmt`"},
        {"'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'CAAAAAAAAAA='}",
         "`precompiled_charsmap`"},
        {"'pre_tokenizer': {'type': 'UnicodeScripts'}", "pre-tokenizer `UnicodeScripts`"},
        {"'pre_tokenizer': {'type': 'Metaspace'}", "`replacement`"},
        {"'pre_tokenizer': {'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '('}}",
         "pattern `(`"},
        {"'post_processor': {'type': 'BertProcessing'}", "check its post-processor"},
        {"'post_processor': {'type': 'TemplateProcessing'}", "check its template"},
        {"'decoder': {'type': 'CTC'}", "decoder `CTC`"},
        {"'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Fuse'}, {'type': 'WordPiece'}]}",
         "after Fuse"},
        {"'added_tokens': [{'id': 1, 'content': ''}]", "check its added tokens"},
        {"'model': {'merges': ['a b']}", "merge number 1"},
        {"'model': {'merges': [7]}", "merge number 1"},
        {"'model': {'vocab': {'a': -1}}", "check its vocabulary"},
        {"'model': 3", "not a tokenizer.json"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_fails(*state, try_make(*state, "[]", CASES[i][0]), CASES[i][1]);
    assert_fails(*state, try_encode(*state, make(*state, "[]", ""), "caf\xe9", &(Tokens){0}),
                 "not UTF-8, from byte 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(merges_stay_within_words),
        SCRATCH_TEST(merges_follow_their_definition),
        SCRATCH_TEST(any_text_comes_back),
        SCRATCH_TEST(characters_are_printed_whole),
        SCRATCH_TEST(added_tokens_and_the_normaliser),
        SCRATCH_TEST(sequences_of_splits),
        SCRATCH_TEST(patterns_are_onigurumas),
        SCRATCH_TEST(words_match_their_pattern),
        SCRATCH_TEST(options_of_the_model),
        SCRATCH_TEST(bpe_falls_back_on_bytes),
        SCRATCH_TEST(unigram_takes_the_best_path),
        SCRATCH_TEST(unigram_rounds_its_scores_as_tokenizers_does),
        SCRATCH_TEST(wordpiece_takes_the_longest_pieces),
        SCRATCH_TEST(added_tokens_take_spaces_or_stand_alone),
        SCRATCH_TEST(splits_place_their_matches),
        SCRATCH_TEST(steps_and_their_growth_are_limited),
        SCRATCH_TEST(the_rest_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
