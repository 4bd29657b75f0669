#include "passes/quantize/words.h"

#include "passes/math/dots.h"
#include "passes/weights/panels.h"
#include "support/integer.h"

Packing byte_packing(const Platform *platform, bool has_nibbles) {
    const Target *target = platform_lead(platform);
    enum { SIGNED = 1 << DOT_ADD_SIGNED_BYTES | 1 << DOT_ADD_ACROSS | 1 << DOT_EVEN_BYTES };
    if (target->dots & SIGNED && !target_has_dot(target, DOT_ADD_MIXED_BYTES))
        return has_nibbles ? PACKING_I8_I4 : PACKING_I8_I8;
    return has_nibbles ? PACKING_U8_I4 : PACKING_U8_I8;
}

bool needs_short_runs(const Platform *platform) {
    for (int i = 0; i < platform->count; i++)
        if (prefers_short_sums(platform->targets[i], PACKING_U8_I8)) return true;
    return false;
}

int short_run_for(Range levels) {
    int run = 4;
    while (run && (int64_t)2 * run * UINT8_MAX * larger(-levels.least, levels.most) > INT16_MAX)
        run /= 2;
    return run;
}

Value *build_split(Builder *builder, Value *value, int axis, int64_t length) {
    Sizes *sizes = &builder->module->sizes;
    Shape shape = shape_with(value->type.shape, axis, size_constant(sizes, length));
    const Size *parts = size_constant(sizes, size_value(value_extent(value, axis)) / length);
    return build_reshape(builder, value, shape_insert(shape, axis, parts));
}

Value *build_merge(Builder *builder, Value *value, int axis) {
    const Size *extent = size_multiply(value_extent(value, axis), value_extent(value, axis + 1));
    return build_reshape(builder, value,
                         shape_with(shape_remove(value->type.shape, axis), axis, extent));
}

/* Joins the fields that lie along an axis, which is removed. Field i is shifted by i * `stride`. */
static Value *join_fields(Builder *builder, Value *fields, int axis, int bits, int stride,
                          bool needs_mask) {
    Value *word = NULL;
    for (int i = 0; i < size_value(value_extent(fields, axis)); i++) {
        Value *field = build_convert(
            builder, build_pick(builder, fields, axis, size_constant(&builder->module->sizes, i)),
            ELEMENT_I32);
        if (needs_mask) field = build_with_number(builder, SCALAR_AND, field, (1 << bits) - 1);
        if (i) field = build_with_number(builder, SCALAR_SHIFT_LEFT, field, i * stride);
        word = i ? build_binary(builder, SCALAR_OR, word, field) : field;
    }
    return word;
}

static Value *build_words(Builder *builder, Value *levels, int axis, int per_word, int bits,
                          int64_t span) {
    Value *fields =
        build_split(builder, build_split(builder, levels, axis, span), axis + 1, span / per_word);
    return join_fields(builder, fields, axis + 1, bits, PACKED_BITS / per_word,
                       levels->type.element != ELEMENT_U8);
}

Value *left_words(Builder *builder, Value *levels, Packing packing, int64_t span) {
    int axis = value_rank(levels) - 1, per_word = packing_info(packing)->per_word;
    return build_merge(
        builder, build_words(builder, levels, axis, per_word, PACKED_BITS / per_word, span), axis);
}

Value *right_words(Builder *builder, Value *levels, Packing packing, int64_t span, int panel) {
    const PackingInfo *info = packing_info(packing);
    int axis = value_rank(levels) - 2,
        bits = info->has_nibbles ? NIBBLE_BITS : PACKED_BITS / info->per_word;
    Value *words =
        build_merge(builder, build_words(builder, levels, axis, info->per_word, bits, span), axis);
    if (info->has_nibbles)
        words =
            join_fields(builder, build_split(builder, words, axis, 2), axis + 1, bits, bits, false);
    return store_in_panels(builder, words, 0, panel);
}
