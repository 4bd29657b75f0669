/* Byte-level BPE writes a visible Latin-1 byte as the character of that number, and the others, in
 * their order, as U+0100 and onwards. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_STAND_INS_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_STAND_INS_H

/* The invisible bytes are those up to the space, those from DELETE to the no-break space, and the
 * soft hyphen. */
enum { DELETE = 0x7f, NO_BREAK_SPACE = 0xa0, SOFT_HYPHEN = 0xad };
enum { FOR_ZERO = 0x100, FOR_DELETE = 0x121, FOR_SOFT_HYPHEN = 0x143 };

static inline int stand_in_for(int byte) {
    if (byte <= ' ') return FOR_ZERO + byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return FOR_DELETE + byte - DELETE;
    return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

/* -1 if the character stands for no byte. */
static inline int byte_behind(int code) {
    if (code < FOR_ZERO) return stand_in_for(code) == code ? code : -1;
    if (code < FOR_DELETE) return code - FOR_ZERO;
    if (code < FOR_SOFT_HYPHEN) return code - FOR_DELETE + DELETE;
    return code == FOR_SOFT_HYPHEN ? SOFT_HYPHEN : -1;
}

#endif
