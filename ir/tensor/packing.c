#include "ir/tensor/packing.h"

const PackingInfo *packing_info(Packing packing) {
    static const PackingInfo table[PACKING_COUNT] = {
        [PACKING_NONE] = {"none", 1, true, false},
        [PACKING_I16_I16] = {"i16_i16", 2, true, false},
        [PACKING_U8_I8] = {"u8_i8", 4, false, false},
        [PACKING_I8_I8] = {"i8_i8", 4, true, false},
        [PACKING_U8_I4] = {"u8_i4", 4, false, true},
        [PACKING_I8_I4] = {"i8_i4", 4, true, true},
    };
    return &table[packing];
}

static int64_t field_of(uint64_t word, int shift, int bits, bool is_signed) {
    int64_t size = INT64_C(1) << bits, field = (int64_t)(word >> shift & (uint64_t)(size - 1));
    return is_signed && field >= size / 2 ? field - size : field;
}

int64_t packing_dot(Packing packing, int64_t left, int64_t right, int half) {
    const PackingInfo *info = packing_info(packing);
    int bits = PACKED_BITS / info->per_word;
    uint64_t word = (uint64_t)right;
    if (info->has_nibbles) word = (half ? word : word << 4) & 0xf0f0f0f0;
    int64_t sum = 0;
    for (int shift = 0; shift < PACKED_BITS; shift += bits)
        sum += field_of((uint64_t)left, shift, bits, info->is_left_signed) *
               field_of(word, shift, bits, true);
    return sum;
}
