/* Tokens to text. Each step of the decoder takes a token's name, and passes what it makes of it to
 * the next. A step holds bytes back only while a later token can still change them, so the text is
 * the same as if all the tokens were decoded at once. */
#include "runtime/text/tokenizer/stand_ins.h"
#include "runtime/text/tokenizer/vocabulary.h"

#include <stdlib.h>

static const char REPLACEMENT[] = "\xef\xbf\xbd";

typedef struct DecodeState {
    size_t
        count; /* of the tokens that the step has seen, or of the characters that it has stripped */
    Text held, made;
} DecodeState;

/* Where a token is on its way. */
typedef struct Place {
    const Decoder *decoder;
    int position;
    Text *out;
} Place;

static void run_step(Place place, Bytes token);

static void pass_on(Place place, Bytes token) {
    place.position++;
    run_step(place, token);
}

/* Bytes and characters */

/* Of the character that this byte starts; 0 if it starts none. */
static size_t character_length(unsigned char first) {
    return first < 0x80   ? 1
           : first < 0xc2 ? 0
           : first < 0xe0 ? 2
           : first < 0xf0 ? 3
           : first < 0xf5 ? 4
                          : 0;
}

/* The second byte also rules out overlong forms, surrogates and what lies beyond U+10FFFF. */
static bool may_follow(unsigned char before, unsigned char byte) {
    int least = before == 0xe0 ? 0xa0 : before == 0xf0 ? 0x90 : 0x80;
    int most = before == 0xed ? 0x9f : before == 0xf4 ? 0x8f : 0xbf;
    return least <= byte && byte <= most;
}

/* Where the character at `start` ends, or breaks off. */
static size_t end_of_character(Bytes text, size_t start, bool *is_whole) {
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t wanted = start + character_length(bytes[start]), end = start + 1;
    while (end < wanted && end < text.length && may_follow(bytes[end - 1], bytes[end]))
        end++;
    *is_whole = end == wanted;
    return end;
}

static bool is_utf8(Bytes text) {
    bool is_whole = true;
    for (size_t at = 0; is_whole && at < text.length;)
        at = end_of_character(text, at, &is_whole);
    return is_whole;
}

/* Moves the held bytes to the made ones, except for a last character that may yet be finished. */
static void take_characters(DecodeState *state) {
    Bytes held = contents_of(&state->held);
    size_t at = 0;
    for (size_t end; at < held.length; at = end) {
        bool is_whole;
        end = end_of_character(held, at, &is_whole);
        if (!is_whole && end == held.length && character_length((unsigned char)held.data[at]))
            break;
        append_bytes(&state->made, is_whole ? part_of(held, at, end) : bytes_of(REPLACEMENT));
    }
    state->held.length -= at;
    if (at) memmove(state->held.data, held.data + at, state->held.length);
}

/* A token with any other character in it stands for itself. */
static Bytes from_stand_ins(Bytes token, Text *made) {
    const unsigned char *bytes = (const unsigned char *)token.data;
    for (size_t at = 0; at < token.length; at = next_character(token, at)) {
        size_t length = character_length(bytes[at]);
        if (length > 2) return token;
        int byte =
            byte_behind(length == 1 ? bytes[at] : (bytes[at] & 0x1f) << 6 | (bytes[at + 1] & 0x3f));
        if (byte < 0) return token;
        text_append_bytes(made, &(unsigned char){(unsigned char)byte}, 1);
    }
    return contents_of(made);
}

/* Holds the byte of a token such as <0x0A>. False for any other token. */
static bool hold_byte(Bytes token, Text *held) {
    if (token.length != strlen("<0x0A>") || !occurs_at(token, 0, bytes_of("<0x")) ||
        !occurs_at(token, 5, bytes_of(">")))
        return false;
    const char digits[] = {token.data[3], token.data[4], 0};
    if (strspn(digits, "0123456789ABCDEFabcdef") != 2) return false;
    text_append_bytes(held, &(unsigned char){(unsigned char)strtol(digits, NULL, 16)}, 1);
    return true;
}

/* As in `tokenizers`, one stray byte makes U+FFFD of each byte in its run of byte tokens. */
static void release_run(Place place, Text *held) {
    Bytes run = contents_of(held);
    if (!is_utf8(run)) {
        for (size_t i = 0; i < run.length; i++)
            pass_on(place, bytes_of(REPLACEMENT));
    } else if (run.length) {
        pass_on(place, run);
    }
    held->length = 0;
}

/* The other steps */

static Bytes replace(Bytes token, Bytes sought, Bytes content, Text *made) {
    for (size_t at = 0; at < token.length;) {
        bool is_found = occurs_at(token, at, sought);
        append_bytes(made, is_found ? content : part_of(token, at, at + 1));
        at += is_found ? sought.length : 1;
    }
    return contents_of(made);
}

static Bytes strip(Bytes token, Bytes sought, size_t left, size_t right) {
    for (; left && occurs_at(token, 0, sought); left--)
        token = part_of(token, sought.length, token.length);
    for (; right && token.length >= sought.length &&
           occurs_at(token, token.length - sought.length, sought);
         right--)
        token.length -= sought.length;
    return token;
}

static Bytes strip_once(const DecodeStep *step, DecodeState *state, Bytes token) {
    Bytes rest = strip(token, step->sought, step->left - state->count, 0);
    state->count = rest.length ? step->left : state->count + token.length / step->sought.length;
    return rest;
}

/* A token that begins with `prefix`, if that has data, continues the word before it. */
static Bytes separate(DecodeState *state, Bytes token, Bytes prefix) {
    if (!state->count++) return token;
    if (prefix.data && occurs_at(token, 0, prefix))
        return part_of(token, prefix.length, token.length);
    text_append(&state->made, " ");
    append_bytes(&state->made, token);
    return contents_of(&state->made);
}

static void run_step(Place place, Bytes token) {
    const Tokenizer *tokenizer = place.decoder->tokenizer;
    if (place.position == tokenizer->decoding.count) {
        append_bytes(place.out, token);
        return;
    }
    const DecodeStep *step = &tokenizer->decoding.items[place.position];
    DecodeState *state = &place.decoder->states[place.position];
    state->made.length = 0;
    switch (step->kind) {
    case DECODE_STAND_INS: token = from_stand_ins(token, &state->made); break;
    case DECODE_UTF8:
        append_bytes(&state->held, token);
        take_characters(state);
        token = contents_of(&state->made);
        break;
    case DECODE_BYTE_FALLBACK:
        if (hold_byte(token, &state->held)) return;
        release_run(place, &state->held);
        break;
    case DECODE_REPLACE: token = replace(token, step->sought, step->content, &state->made); break;
    case DECODE_METASPACE:
        token = replace(token, step->sought, bytes_of(state->count++ ? " " : ""), &state->made);
        break;
    case DECODE_STRIP: token = strip(token, step->sought, step->left, step->right); break;
    case DECODE_STRIP_ONCE: token = strip_once(step, state, token); break;
    case DECODE_SEPARATE: token = separate(state, token, step->sought); break;
    }
    pass_on(place, token);
}

void decoder_push(Decoder *decoder, int64_t token, Text *out) {
    const Tokenizer *tokenizer = decoder->tokenizer;
    if (token < 0 || token >= tokenizer->names.count || !tokenizer->names.items[token].data) return;
    if (!decoder->states) {
        decoder->states = NEW_ARRAY(out->arena, DecodeState, tokenizer->decoding.count + 1);
        EACH (i, tokenizer->decoding)
            decoder->states[i].held.arena = decoder->states[i].made.arena = out->arena;
    }
    run_step((Place){decoder, 0, out}, tokenizer->names.items[token]);
}

void decoder_flush(Decoder *decoder, Text *out) {
    for (int i = 0; decoder->states && i < decoder->tokenizer->decoding.count; i++) {
        Text *held = &decoder->states[i].held;
        if (decoder->tokenizer->decoding.items[i].kind == DECODE_BYTE_FALLBACK)
            release_run((Place){decoder, i, out}, held);
        else if (held->length)
            pass_on((Place){decoder, i, out}, bytes_of(REPLACEMENT));
        held->length = 0;
    }
}

void decoder_peek(const Decoder *decoder, Text *out) {
    for (int i = 0; decoder->states && i < decoder->tokenizer->decoding.count; i++) {
        Bytes held = contents_of(&decoder->states[i].held);
        if (is_utf8(held)) append_bytes(out, held);
    }
}
