/* The loop of a sum that skips zeros. Its weights are tested a vector at a time:
 *
 *     for each word of 32 weights:
 *       bits = one for each that isn't zero
 *       while any is left: take the lowest, and add its term
 */
#include "passes/analysis/work.h"
#include "passes/lower/emitter.h"
#include "passes/math/formula.h"
#include "support/integer.h"

/* These are parameters of formats: the flags in a word, and an f32's exponent field. */
enum { WORD_BITS = 32, EXPONENT_MASK = 0xFF };

typedef struct Weights {
    Emitter *emitter;
    const Op *op;
    const Index *index;
    const Size *lane; /* the lanes' variable, or zero in scalar code */
} Weights;

/* Returns a vector in which each lane holds its own bit if its weight isn't zero. Unused lanes hold
 * no bit. */
static LoopOp *flag_vector(const Weights *weights, const Size *word, const Size *bit) {
    Emitter *emitter = weights->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Size *position = size_add(size_add(word, bit), weights->lane);
    Index index = operand_index(weights->op, 0, weights->index, &(Index){1, {position}});
    LoopOp *weight = emit_element(emitter, op_operand(weights->op, 0), &index);
    LoopOp *counts = with_constant(builder, LOOP_NOT_EQUAL, weight, 0);
    LoopOp *place = loop_convert(builder, emit_size(emitter, bit), MACHINE_I32);
    if (emitter->lanes.lane) {
        place = plus(builder, place, loop_lanes(builder));
        counts = loop_splat(builder, counts);
    }
    if (emitter->lanes.count) {
        LoopOp *count = loop_convert(builder, emitter->lanes.count, MACHINE_I32);
        counts = loop_binary(builder, LOOP_AND, counts,
                             loop_binary(builder, LOOP_LESS, loop_lanes(builder), count));
    }
    return loop_select(builder, counts,
                       loop_binary(builder, LOOP_SHIFT_LEFT, loop_i32(builder, 1), place),
                       loop_i32(builder, 0));
}

static void add_flags(const Weights *weights, LoopOp *flags, const Size *word, const Size *bit) {
    LoopBuilder *builder = &weights->emitter->builder;
    LoopOp *more = flag_vector(weights, word, bit);
    loop_assign(builder, flags, loop_binary(builder, LOOP_OR, loop_read(builder, flags), more));
}

static LoopOp *flag_word(Emitter *emitter, const Op *op, const Index *index, const Size *word) {
    LoopBuilder *builder = &emitter->builder;
    int lanes = builder->function->target->lanes;
    const Size *zero = size_constant(emitter->sizes, 0);
    const Size *left = size_subtract(summed_shape(op).extents[0], word);
    Lanes outer = emitter->lanes;
    emitter->lanes =
        (Lanes){.lane = lanes > 1 ? local_variable(emitter, (Range){0, lanes - 1}) : NULL};
    Weights weights = {emitter, op, index, lanes > 1 ? emitter->lanes.lane : zero};
    LoopType type = {MACHINE_I32, .is_vector = lanes > 1};
    LoopOp *flags = loop_variable(builder, loop_constant(builder, type, (Scalar){0}), "flags");
    loop_if(builder, emit_less(emitter, size_constant(emitter->sizes, WORD_BITS - 1), left));
    for (int bit = 0; bit < WORD_BITS; bit += lanes)
        add_flags(&weights, flags, word, size_constant(emitter->sizes, bit));
    loop_else(builder);
    Counter bit = count_from(emitter, "bit", zero, left, lanes);
    if (lanes > 1)
        emitter->lanes.count = emit_size(emitter, size_min(size_subtract(left, bit.value),
                                                           size_constant(emitter->sizes, lanes)));
    add_flags(&weights, flags, word, bit.value);
    count_end(emitter, bit);
    loop_close(builder);
    emitter->lanes = outer;
    LoopOp *all = loop_read(builder, flags);
    return lanes > 1 ? combine_lanes(emitter, SCALAR_OR, ELEMENT_I32, all) : all;
}

/* Returns the number of the word's one set bit. The word is a power of two, so that is its exponent
 * as a float. */
static LoopOp *bit_number(LoopBuilder *builder, LoopOp *bit) {
    LoopOp *real = loop_bitcast(builder, loop_convert(builder, bit, MACHINE_F32));
    LoopOp *exponent =
        with_constant(builder, LOOP_AND,
                      with_constant(builder, LOOP_SHIFT_RIGHT, real, FRACTION_BITS), EXPONENT_MASK);
    return loop_convert(builder, with_constant(builder, LOOP_SUBTRACT, exponent, EXPONENT_BIAS),
                        MACHINE_I64);
}

bool can_count_support(const Emitter *emitter, const Op *op, const Index *index) {
    if (!op->attributes.skips_zeros || summed_shape(op).rank != 1) return false;
    Index weight = operand_index(op, 0, index, &(Index){1, {size_constant(emitter->sizes, 0)}});
    return !emitter->lanes.lane || !index_mentions(&weight, emitter->lanes.lane);
}

SupportCounter count_support(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    const Size *extent = summed_shape(op).extents[0];
    Counter word = count_from(emitter, "word", size_constant(emitter->sizes, 0), extent, WORD_BITS);
    LoopOp *bits = loop_variable(builder, flag_word(emitter, op, index, word.value), "bits");
    loop_for(builder, "term", loop_i64(builder, 0), loop_i64(builder, WORD_BITS), 1);
    LoopOp *left = loop_read(builder, bits);
    loop_break_if(builder, with_constant(builder, LOOP_EQUAL, left, 0));
    LoopOp *rest = loop_binary(builder, LOOP_AND, left, minus(builder, left, loop_i32(builder, 1)));
    loop_assign(builder, bits, rest);
    LoopOp *position = loop_binary(builder, LOOP_ADD, emit_size(emitter, word.value),
                                   bit_number(builder, loop_binary(builder, LOOP_XOR, left, rest)));
    emitter->is_in_support = true;
    return (SupportCounter){
        name_value(emitter, position, (Range){0, larger(extent->range.most, 1) - 1}), word};
}

void count_support_end(Emitter *emitter, SupportCounter counter) {
    emitter->is_in_support = false;
    loop_close(&emitter->builder);
    count_end(emitter, counter.word);
}
