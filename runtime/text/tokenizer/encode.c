/* A text goes through added tokens, the normaliser, more added tokens, the pre-tokenizer and last
 * the model. Each of those hands the pieces that aren't tokens yet to the next. */
#include "runtime/text/tokenizer/vocabulary.h"

/* The first two keep every count of symbols and tokens within an int. */
enum { LONGEST_TEXT = 1 << 27, LONGEST_REWRITTEN = 1 << 29, MOST_GROWTH = 64, SPARE_ROOM = 4096 };

typedef struct Piece {
    Bytes text;
    size_t head; /* how many of its bytes come from the first character of the whole text */
} Piece;

typedef struct Encoding {
    const Tokenizer *tokenizer;
    Arena scratch;
    Stage *stages; /* one for each step */
    Tokens *tokens;
    Error *error;
} Encoding;

static Piece piece_of(Piece piece, size_t start, size_t end) {
    size_t head_end = piece.head < end ? piece.head : end;
    return (Piece){part_of(piece.text, start, end), head_end > start ? head_end - start : 0};
}

static bool run_rewrite(const Encoding *encoding, Stage *stage, Bytes text) {
    stage->text.length = 0;
    if (!text.length) return true;
    if (!find_spans(stage, text, encoding->error)) return false;
    stage->step->rewrite(stage, text);
    return stage->text.length <= stage->room ||
           fail_as(encoding->error, FAULT_INPUT,
                   "%s makes a text over %d times as long, or longer than %d MiB",
                   encoding->tokenizer->path, MOST_GROWTH, LONGEST_REWRITTEN >> 20);
}

/* A replacement comes from the last character of its match. */
static size_t head_after_replacing(const Stage *stage, size_t head) {
    size_t length = 0;
    for (int i = 0; i < stage->spans.count && stage->spans.items[i].start < head; i++) {
        TextSpan span = stage->spans.items[i];
        if (!span.is_match)
            length += (span.end < head ? span.end : head) - span.start;
        else if (span.end <= head)
            length += stage->step->content.length;
    }
    return length;
}

/* The head is rewritten alone first. For most steps, that gives its new length. */
static bool rewrite(const Encoding *encoding, Stage *stage, Piece *piece) {
    Rewrite *kind = stage->step->rewrite;
    if (!piece->text.length || (stage->step->is_for_start && !piece->head)) return true;
    if (!run_rewrite(encoding, stage, part_of(piece->text, 0, piece->head))) return false;
    size_t head = stage->text.length;
    if (!run_rewrite(encoding, stage, piece->text)) return false;
    if (kind == replace_matches) head = head_after_replacing(stage, piece->head);
    /* Where a character map removes the first character, `tokenizers` counts the next as first. */
    if (kind == strip_right || (kind == apply_character_map && !head)) head = piece->head;
    stage->room -= stage->text.length;
    Bytes text = contents_of(&stage->text);
    while (head < text.length && continues_character(text.data[head]))
        head++;
    *piece = (Piece){text, head < text.length ? head : text.length};
    return true;
}

static bool are_joined(Behavior behavior, TextSpan left, TextSpan right) {
    switch (behavior) {
    case MATCHES_CONTIGUOUS: return left.is_match == right.is_match;
    case MATCHES_MERGED_WITH_PREVIOUS: return !left.is_match && right.is_match;
    case MATCHES_MERGED_WITH_NEXT: return left.is_match && !right.is_match;
    default: return false;
    }
}

static bool run_steps(Encoding *encoding, Piece piece, int first);

static bool split(Encoding *encoding, Piece piece, int position) {
    Stage *stage = &encoding->stages[position];
    Behavior behavior = stage->step->behavior;
    if (!find_spans(stage, piece.text, encoding->error)) return false;
    size_t start = 0;
    EACH (i, stage->spans) {
        TextSpan span = stage->spans.items[i];
        if (i + 1 < stage->spans.count && are_joined(behavior, span, stage->spans.items[i + 1]))
            continue;
        bool is_removed = span.is_match && behavior == MATCHES_REMOVED;
        if (!is_removed && !run_steps(encoding, piece_of(piece, start, span.end), position + 1))
            return false;
        start = span.end;
    }
    return true;
}

static bool run_steps(Encoding *encoding, Piece piece, int first) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    for (int i = first; i < tokenizer->steps.count && piece.text.length; i++) {
        if (!tokenizer->steps.items[i].rewrite) return split(encoding, piece, i);
        if (!rewrite(encoding, &encoding->stages[i], &piece)) return false;
    }
    return !piece.text.length ||
           tokenizer->model(tokenizer, piece.text, encoding->error->arena, encoding->tokens) ||
           fail_as(encoding->error, FAULT_INPUT,
                   "%s has no token for a part of the text, and no unknown token", tokenizer->path);
}

static bool stands_alone(Bytes text, size_t start, size_t end) {
    return !(start && is_word_character(character_at(text, previous_character(text, start)))) &&
           !(end < text.length && is_word_character(character_at(text, end)));
}

typedef bool Continuation(Encoding *encoding, Piece piece);

/* The leftmost added token counts, and the longest of those. */
static bool take_added(Encoding *encoding, const Index *index, Piece piece, Continuation *next) {
    Bytes text = piece.text;
    size_t done = 0;
    for (size_t at = 0, end; index->count && at < text.length; at = end) {
        const IndexEntry *found =
            search_longest(search_begin(index), part_of(text, at, text.length));
        end = at + (found ? found->name.length : 1);
        if (!found) continue;
        AddedToken added = encoding->tokenizer->added.items[found->number];
        if (added.is_single_word && !stands_alone(text, at, end)) continue;
        size_t start = at;
        if (added.strips_left && at > done)
            start = done + skip_spaces_back(part_of(text, done, at), at - done);
        if (start > done && !next(encoding, piece_of(piece, done, start))) return false;
        PUSH(encoding->error->arena, *encoding->tokens, added.token);
        done = added.strips_right ? skip_spaces(text, end) : end;
    }
    return next(encoding, piece_of(piece, done, text.length));
}

static bool pre_tokenize(Encoding *encoding, Piece piece) {
    return run_steps(encoding, piece, encoding->tokenizer->normalizer_count);
}

static bool normalize(const Encoding *encoding, Piece *piece) {
    for (int i = 0; i < encoding->tokenizer->normalizer_count; i++)
        if (!rewrite(encoding, &encoding->stages[i], piece)) return false;
    return true;
}

static bool normalize_and_go_on(Encoding *encoding, Piece piece) {
    return normalize(encoding, &piece) &&
           take_added(encoding, &encoding->tokenizer->after_normalizing, piece, pre_tokenize);
}

/* Prepares the first `count` steps for `length` bytes of text in all. */
static bool open_stages(Encoding *encoding, int count, size_t length) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    size_t room = length < (LONGEST_REWRITTEN - SPARE_ROOM) / MOST_GROWTH
                      ? MOST_GROWTH * length + SPARE_ROOM
                      : LONGEST_REWRITTEN;
    encoding->stages = NEW_ARRAY(&encoding->scratch, Stage, tokenizer->steps.count + 1);
    for (int i = 0; i < count; i++) {
        Stage *stage = &encoding->stages[i];
        *stage =
            (Stage){&tokenizer->steps.items[i], .text.arena = &encoding->scratch, .room = room};
        if (!stage->step->expression) continue;
        stage->pattern = pattern_compile(stage->step->expression, tokenizer->path, encoding->error);
        if (!stage->pattern) return false;
    }
    return true;
}

static void close_stages(Encoding *encoding) {
    EACH (i, encoding->tokenizer->steps)
        pattern_release(encoding->stages[i].pattern);
    arena_release(&encoding->scratch);
}

bool normalize_texts(const Tokenizer *tokenizer, Arena *arena, Bytes *texts, int count,
                     Error *error) {
    size_t length = 0;
    for (int i = 0; i < count; i++)
        length += texts[i].length;
    Encoding encoding = {tokenizer, .error = error};
    bool ok = open_stages(&encoding, tokenizer->normalizer_count, length);
    for (int i = 0; ok && i < count; i++) {
        Piece piece = {.text = texts[i]};
        ok = normalize(&encoding, &piece);
        if (ok)
            texts[i] =
                (Bytes){string_copy(arena, piece.text.data, piece.text.length), piece.text.length};
    }
    close_stages(&encoding);
    return ok;
}

static bool check_text(const Source *text, Error *error) {
    if (text->length > LONGEST_TEXT)
        return fail_as(error, FAULT_INPUT, "%s is longer than %d MiB", text->path,
                       LONGEST_TEXT >> 20);
    size_t length = valid_length((Bytes){text->text, text->length});
    return length == text->length ||
           fail_as(error, FAULT_INPUT, "%s is not UTF-8, from byte %zu on", text->path, length + 1);
}

static void append_tokens(Arena *arena, Tokens *tokens, Tokens more) {
    EACH (i, more)
        PUSH(arena, *tokens, more.items[i]);
}

bool tokenizer_encode(const Tokenizer *tokenizer, const Source *text, Tokens *tokens,
                      Error *error) {
    if (!check_text(text, error)) return false;
    Encoding encoding = {tokenizer, .tokens = tokens, .error = error};
    Piece whole = {.text = {text->text, text->length}};
    if (text->length) whole.head = next_character(whole.text, 0);
    append_tokens(error->arena, tokens, tokenizer->leading);
    bool ok = open_stages(&encoding, tokenizer->steps.count, text->length) &&
              take_added(&encoding, &tokenizer->before_normalizing, whole, normalize_and_go_on);
    append_tokens(error->arena, tokens, tokenizer->trailing);
    close_stages(&encoding);
    return ok;
}
