/* The instructions for small integers and fixed-point numbers. Each works on I32 with the target's
 * lanes, and sees a lane as one number, two shorts or four bytes. */
#ifndef SLUICE_IR_TARGET_DOTS_H
#define SLUICE_IR_TARGET_DOTS_H

/* The columns: enumerator, name, operands. One with three adds its result to the first, and wraps.
 */
// clang-format off
#define DOTS(X) \
    X(SHORTS,           "dot_shorts",       2) /* the two products of i16 by i16 */ \
    X(ADD_SHORTS,       "add_dot_shorts",   3) \
    X(BYTE_PAIRS,       "dot_byte_pairs",   2) /* in each short, two of u8 by i8, which must fit */ \
    X(SUM_SHORTS,       "sum_shorts",       2) /* no product: the sums of the shorts, wrapping */ \
    X(ADD_MIXED_BYTES,  "add_dot_mixed",    3) /* the four products of u8 by i8 */ \
    X(ADD_SIGNED_BYTES, "add_dot_signed",   3) /* the four products of i8 by i8 */ \
    X(ADD_ACROSS,       "add_dot_across",   3) /* those of all the lanes, added to a scalar */ \
    X(EVEN_BYTES,       "even_bytes",       1) /* no product: two of the i8s, as shorts */ \
    X(ODD_BYTES,        "odd_bytes",        1) \
    X(MULTIPLY_HIGH,    "multiply_high",    2) /* the upper 32 bits of a product of i32s */
// clang-format on

typedef enum Dot {
#define X(enumerator, name, arity) DOT_##enumerator,
    DOTS(X)
#undef X
        DOT_COUNT
} Dot;

const char *dot_name(Dot dot);
int dot_arity(Dot dot);

#endif
