/* How a contraction's words hold small integers. Processors multiply whole words at once, and add
 * up their products in 32 bits:
 *
 *     a = [a0 a1 a2 a3], b = [b0 b1 b2 b3]      ->      a0 b0 + a1 b1 + a2 b2 + a3 b3
 *
 * A contraction of u8 by i8 may also promise, by its `count`, that its sums can start out in 16
 * bits. The words along the last summed axis then come in runs of that many. In each run, any of
 * the products of the words' low two bytes add up to an i16, and so do any of the high two's. */
#ifndef SLUICE_IR_TENSOR_PACKING_H
#define SLUICE_IR_TENSOR_PACKING_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Packing {
    PACKING_NONE,
    PACKING_I16_I16,
    PACKING_U8_I8,
    PACKING_I8_I8,
    /* In these two, the right operand has half as many words along the last summed axis. Each of
     * them serves two words of the left: the first with its bytes' low nibbles, and the next with
     * the high ones. A nibble stands for the top half of a signed byte, a multiple of 16. */
    PACKING_U8_I4,
    PACKING_I8_I4,
    PACKING_COUNT
} Packing;

enum { PACKED_BITS = 32, NIBBLE_BITS = 4, NIBBLE_UNIT = 16 };

/* The integers fill a word from its lowest bits up. The right operand's are signed. */
typedef struct PackingInfo {
    const char *name;
    int per_word; /* the products in a term */
    bool is_left_signed;
    bool has_nibbles;
} PackingInfo;

const PackingInfo *packing_info(Packing packing);

static inline bool packing_has_nibbles(Packing packing) {
    return packing_info(packing)->has_nibbles;
}

/* The dot product of two words. `half` is 1 for the right word's high nibbles, and otherwise 0. */
int64_t packing_dot(Packing packing, int64_t left, int64_t right, int half);

#endif
