/* Tokens to text, a whole character at a time. */
#include "runtime/text/vocabulary.h"

static const char REPLACEMENT[] = "\xef\xbf\xbd";

/* Of the character that this byte starts; 0 if it starts none. */
static int character_length(unsigned char first) {
    return first < 0x80   ? 1
           : first < 0xc2 ? 0
           : first < 0xe0 ? 2
           : first < 0xf0 ? 3
           : first < 0xf5 ? 4
                          : 0;
}

/* The second byte also rules out overlong forms, surrogates and what lies beyond U+10FFFF. */
static bool continues(const Decoder *decoder, unsigned char byte) {
    int before = decoder->held[decoder->held_count - 1];
    int least = before == 0xe0 ? 0xa0 : before == 0xf0 ? 0x90 : 0x80;
    int most = before == 0xed ? 0x9f : before == 0xf4 ? 0x8f : 0xbf;
    return least <= byte && byte <= most;
}

void decoder_flush(Decoder *decoder, Text *out) {
    if (decoder->held_count) text_append(out, REPLACEMENT);
    decoder->held_count = 0;
}

static void push_byte(Decoder *decoder, unsigned char byte, Text *out) {
    if (decoder->held_count && !continues(decoder, byte)) decoder_flush(decoder, out);
    decoder->held[decoder->held_count++] = byte;
    int length = character_length(decoder->held[0]);
    if (!length) {
        decoder_flush(decoder, out);
    } else if (decoder->held_count == length) {
        text_append_bytes(out, decoder->held, (size_t)length);
        decoder->held_count = 0;
    }
}

void decoder_push(Decoder *decoder, int64_t token, Text *out) {
    if (token < 0 || token >= decoder->tokenizer->spellings.count) return;
    Bytes spelling = decoder->tokenizer->spellings.items[token];
    for (size_t i = 0; i < spelling.length; i++)
        push_byte(decoder, (unsigned char)spelling.data[i], out);
}
