/* Every way is exact. From the fastest down:
 *
 *     one instruction for four bytes          VNNI, and NEON's dot and i8mm
 *     pairs of bytes, summed as shorts        AVX2 and AVX-512, if the sums fit
 *     even and odd bytes, widened to shorts   any x86-64, and a Cortex-M4
 *     each integer by itself                  anywhere
 */
#include "passes/math/dots.h"

#include "passes/math/formula.h"

/* An operation with a word that has the same byte in all four places. */
static LoopOp *with_bytes(LoopBuilder *builder, LoopKind kind, LoopOp *word, uint8_t byte) {
    return with_integer(builder, kind, word, (int32_t)(byte * UINT32_C(0x01010101)));
}

static LoopOp *two_shorts(LoopBuilder *builder, int16_t value) {
    return loop_i32(builder, (int32_t)((uint16_t)value * UINT32_C(0x00010001)));
}

static Dot byte_dot(Packing packing) {
    return packing_info(packing)->is_left_signed ? DOT_ADD_SIGNED_BYTES : DOT_ADD_MIXED_BYTES;
}

static bool has_byte_dot(const Target *target, Packing packing) {
    return packing != PACKING_I16_I16 && target_has_dot(target, byte_dot(packing));
}

bool has_dot_across(const Target *target, Packing packing) {
    return packing == PACKING_I8_I8 && target_has_dot(target, DOT_ADD_ACROSS);
}

static bool has_short_dot(const Target *target) {
    return target_has_dot(target, DOT_SHORTS) || target_has_dot(target, DOT_ADD_SHORTS);
}

/* Returns the right word with a whole byte for each of its integers. */
static LoopOp *right_bytes(LoopBuilder *builder, Words words) {
    if (!packing_has_nibbles(words.packing)) return words.right;
    LoopOp *raised = with_integer(builder, LOOP_SHIFT_LEFT, words.right, 4);
    if (words.half->kind == LOOP_CONSTANT)
        raised = loop_is_integer(words.half, 0) ? raised : words.right;
    else
        raised = loop_select(builder, with_integer(builder, LOOP_EQUAL, words.half, 0), raised,
                             words.right);
    return with_bytes(builder, LOOP_AND, raised, 0xf0);
}

static LoopOp *add_dot_of_shorts(LoopBuilder *builder, LoopOp *left, LoopOp *right, LoopOp *total) {
    if (target_has_dot(builder->function->target, DOT_ADD_SHORTS))
        return loop_dot(builder, DOT_ADD_SHORTS, LOOP_OPS(total, left, right));
    return plus(builder, total, loop_dot(builder, DOT_SHORTS, LOOP_OPS(left, right)));
}

/* Widens a word's even bytes, or its odd ones. */
static LoopOp *bytes_as_shorts(LoopBuilder *builder, LoopOp *word, bool is_odd, bool is_signed) {
    const Target *target = builder->function->target;
    if (is_signed && target_has_dot(target, DOT_EVEN_BYTES))
        return loop_dot(builder, is_odd ? DOT_ODD_BYTES : DOT_EVEN_BYTES, LOOP_OPS(word));
    if (target->lanes > 1) word = loop_splat(builder, word);
    if (is_signed) word = with_bytes(builder, LOOP_XOR, word, 0x80);
    if (is_odd) word = with_integer(builder, LOOP_SHIFT_RIGHT, word, 8);
    word = loop_binary(builder, LOOP_AND, word, two_shorts(builder, UINT8_MAX));
    return is_signed
               ? loop_dot(builder, DOT_SUM_SHORTS, LOOP_OPS(word, two_shorts(builder, INT8_MIN)))
               : word;
}

static LoopOp *field_of(LoopBuilder *builder, LoopOp *word, int shift, int bits, bool is_signed) {
    int above = PACKED_BITS - shift - bits;
    if (above) word = with_integer(builder, LOOP_SHIFT_LEFT, word, above);
    return with_integer(builder, is_signed ? LOOP_SHIFT_SIGNED : LOOP_SHIFT_RIGHT, word,
                        PACKED_BITS - bits);
}

LoopOp *add_dot(LoopBuilder *builder, Words words, LoopOp *total) {
    const Target *target = builder->function->target;
    const PackingInfo *info = packing_info(words.packing);
    LoopOp *left = words.left, *right = right_bytes(builder, words);
    bool fills_lanes = left->type.is_vector || right->type.is_vector || target->lanes == 1;
    if (fills_lanes && has_byte_dot(target, words.packing))
        return loop_dot(builder, byte_dot(words.packing), LOOP_OPS(total, left, right));
    if (fills_lanes && has_short_dot(target)) {
        if (words.packing == PACKING_I16_I16) return add_dot_of_shorts(builder, left, right, total);
        for (int is_odd = 0; is_odd < 2; is_odd++) {
            LoopOp *first = bytes_as_shorts(builder, left, is_odd, info->is_left_signed);
            total = add_dot_of_shorts(builder, first, bytes_as_shorts(builder, right, is_odd, true),
                                      total);
        }
        return total;
    }
    for (int shift = 0, bits = PACKED_BITS / info->per_word; shift < PACKED_BITS; shift += bits) {
        LoopOp *first = field_of(builder, left, shift, bits, info->is_left_signed);
        total = plus(builder, total,
                     times(builder, first, field_of(builder, right, shift, bits, true)));
    }
    return total;
}

bool prefers_short_sums(const Target *target, Packing packing) {
    return target_has_dot(target, DOT_BYTE_PAIRS) && !packing_info(packing)->is_left_signed &&
           !has_byte_dot(target, packing);
}

int safe_short_run(Packing packing) {
    enum { LARGEST_PAIR = 2 * UINT8_MAX * 8 };
    return packing_has_nibbles(packing) ? INT16_MAX / LARGEST_PAIR : 0;
}

/* Returns the nibbles as bytes from -8 to 7, without their unit. No step carries into the next
 * byte. */
static LoopOp *small_bytes(LoopBuilder *builder, Words words) {
    LoopOp *biased = with_bytes(builder, LOOP_XOR, words.right, 0x88);
    if (loop_is_integer(words.half, 1)) biased = with_integer(builder, LOOP_SHIFT_RIGHT, biased, 4);
    biased = with_bytes(builder, LOOP_AND, biased, 0x0f);
    return with_bytes(builder, LOOP_XOR, plus(builder, biased, loop_i32(builder, 0x78787878)),
                      0x80);
}

LoopOp *add_to_shorts(LoopBuilder *builder, Words words, LoopOp *shorts) {
    LoopOp *right = packing_has_nibbles(words.packing) ? small_bytes(builder, words) : words.right;
    LoopOp *pairs = loop_dot(builder, DOT_BYTE_PAIRS, LOOP_OPS(words.left, right));
    return shorts ? loop_dot(builder, DOT_SUM_SHORTS, LOOP_OPS(shorts, pairs)) : pairs;
}

LoopOp *add_shorts(LoopBuilder *builder, Packing packing, LoopOp *shorts, LoopOp *total) {
    LoopOp *unit = two_shorts(builder, packing_has_nibbles(packing) ? NIBBLE_UNIT : 1);
    return add_dot_of_shorts(builder, shorts, unit, total);
}

int registers_per_word(const Target *target, Packing packing) {
    if (has_byte_dot(target, packing)) return 1;
    int per_word = packing_info(packing)->per_word;
    return has_short_dot(target) ? per_word / 2 : per_word;
}

/* Vectors without the instruction multiply in halves of 16 bits. */
LoopOp *multiply_high(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    if (!x->type.is_vector && !y->type.is_vector) {
        LoopOp *product = loop_binary(builder, LOOP_MULTIPLY, loop_convert(builder, x, MACHINE_I64),
                                      loop_convert(builder, y, MACHINE_I64));
        return loop_convert(builder,
                            loop_binary(builder, LOOP_SHIFT_SIGNED, product, loop_i64(builder, 32)),
                            MACHINE_I32);
    }
    if (target_has_dot(builder->function->target, DOT_MULTIPLY_HIGH))
        return loop_dot(builder, DOT_MULTIPLY_HIGH, LOOP_OPS(x, y));
    LoopOp *x_low = field_of(builder, x, 0, 16, false),
           *x_high = field_of(builder, x, 16, 16, true);
    LoopOp *y_low = field_of(builder, y, 0, 16, false),
           *y_high = field_of(builder, y, 16, 16, true);
    LoopOp *first = plus(builder, times(builder, x_high, y_low),
                         field_of(builder, times(builder, x_low, y_low), 16, 16, false));
    LoopOp *second =
        plus(builder, times(builder, x_low, y_high), field_of(builder, first, 0, 16, false));
    LoopOp *carries = plus(builder, field_of(builder, first, 16, 16, true),
                           field_of(builder, second, 16, 16, true));
    return plus(builder, times(builder, x_high, y_high), carries);
}
