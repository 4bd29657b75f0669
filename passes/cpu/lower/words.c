/* A register tile of integer dot products. Its sums may be the blocks of a sum of floats:
 *
 *     for each block b:
 *       for each word w:  for each row r and vector v:  block[r][v] += dot(x[r, b, w], W[b, w, v])
 *       for each row r and vector v:  sum[r][v] += f32(block[r][v]) * a[r, b] * s[b, v]
 *
 * The integers take all the registers, so those floats stay in the tile's array. */
#include "passes/analysis/axes.h"
#include "passes/cpu/lower/schedule.h"
#include "passes/cpu/lower/terms.h"
#include "passes/math/dots.h"
#include "support/integer.h"

/* Sums over a packed product's words, within the term `outer` of any sum around it. */
typedef struct WordSums {
    Emitter *emitter;
    const Op *op;
    Accumulators sums;
    LoopOps totals;
    const Size *outer; /* counted through all of that sum's axes */
    const Size *outer_count;
} WordSums;

static int64_t word_count(const Op *product) {
    Shape summed = summed_shape(product);
    return size_value(summed.extents[summed.rank - 1]);
}

int short_run(const Target *target, const Op *product) {
    Packing packing = product->attributes.packing;
    if (!prefers_short_sums(target, packing)) return 0;
    int run = safe_short_run(packing);
    while (run && word_count(product) % run)
        run /= 2;
    return run ? run : product->attributes.count;
}

static void use_lanes_of(Emitter *emitter, const Accumulator *sum) {
    emitter->lanes.count = sum && sum->count ? emit_size(emitter, sum->count) : NULL;
}

Words emit_words(Emitter *emitter, const Op *op, const Index *index, const Index *summed) {
    LoopOp *operands[2];
    for (int side = 0; side < 2; side++) {
        Index inner = operand_index(op, side, index, summed);
        operands[side] = emit_element(emitter, op_operand(op, side), &inner);
    }
    Words words = {op->attributes.packing, operands[0], operands[1], NULL};
    if (!packing_has_nibbles(words.packing)) return words;
    const Size *half = size_modulo(summed->at[summed->rank - 1], size_constant(emitter->sizes, 2));
    words.half = size_is_constant(half)
                     ? loop_i32(&emitter->builder, size_value(half))
                     : loop_convert(&emitter->builder, emit_size(emitter, half), MACHINE_I32);
    return words;
}

const Size *flattened(const Size *outer, const Index *index, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        outer = size_add(size_multiply(outer, shape->extents[axis]), index->at[axis]);
    return outer;
}

/* Tells the prefetches which line of its weight panel this word is in. */
static void note_place_in_panel(const WordSums *words, const Index *summed) {
    Emitter *emitter = words->emitter;
    Shape extents = summed_shape(words->op);
    const Size *sharing =
        size_constant(emitter->sizes, packing_has_nibbles(words->op->attributes.packing) ? 2 : 1);
    emitter->lookahead.line = size_floordiv(flattened(words->outer, summed, &extents), sharing);
    emitter->lookahead.length = size_floordiv(
        size_multiply(words->outer_count, shape_count(emitter->sizes, &extents)), sharing);
}

/* Adds `count` words from `summed` on. Each is used by the whole tile before the next is loaded. */
static void add_words(const WordSums *words, Index summed, int count, bool sums_shorts) {
    Emitter *emitter = words->emitter;
    LoopBuilder *builder = &emitter->builder;
    LoopOp **partial = NEW_ARRAY(builder->arena, LoopOp *, words->sums.count);
    for (int word = 0; word < count; word++) {
        note_place_in_panel(words, &summed);
        EACH (i, words->sums) {
            LoopOp *variable = words->totals.items[i];
            use_lanes_of(emitter, &words->sums.items[i]);
            Words term = emit_words(emitter, words->op, &words->sums.items[i].index, &summed);
            if (sums_shorts) partial[i] = add_to_shorts(builder, term, partial[i]);
            if (sums_shorts && word < count - 1) continue;
            LoopOp *total = loop_read(builder, variable);
            loop_assign(builder, variable,
                        sums_shorts ? add_shorts(builder, term.packing, partial[i], total)
                                    : add_dot(builder, term, total));
        }
        summed.at[summed.rank - 1] = size_offset(summed.at[summed.rank - 1], 1);
    }
    use_lanes_of(emitter, NULL);
}

static void end_terms(Emitter *emitter) {
    prefetch_next_panels(emitter);
    emitter->term = emitter->lookahead.line = NULL;
}

/* Leaves the totals in new variables. */
static void sum_words(WordSums *words, const Shape *extents) {
    Emitter *emitter = words->emitter;
    LoopBuilder *builder = &emitter->builder;
    bool is_vector = emitter->lanes.lane != NULL;
    EACH (i, words->sums)
        PUSH(builder->arena, words->totals,
             loop_variable(builder, sum_identity(emitter, words->op, is_vector), "sum"));
    int run = is_vector ? short_run(builder->function->target, words->op) : 0,
        last = extents->rank - 1;
    int step = (int)larger(run, packing_has_nibbles(words->op->attributes.packing) ? 2 : 1);
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = extents->rank};
    for (int axis = 0; axis <= last; axis++) {
        const Size *stride = size_constant(emitter->sizes, axis == last ? step : 1);
        counters[axis] = count_to(emitter, "k", size_floordiv(extents->extents[axis], stride));
        summed.at[axis] = size_multiply(counters[axis].value, stride);
    }
    emitter->term = counters[last].loop ? counters[last].value : NULL;
    add_words(words, summed, step, run > 0);
    end_terms(emitter);
    for (int axis = last; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}

static void store_sum(Emitter *emitter, LoopOp *corner, const Accumulator *sum, LoopOp *total) {
    loop_store(&emitter->builder, corner, emit_size(emitter, sum->place), total, NULL);
}

/* Adds the block at `summed` to the floats of the tile's array. */
static void add_block(Emitter *emitter, const Op *op, Accumulators sums, const Index *summed,
                      LoopOp *corner) {
    LoopBuilder *builder = &emitter->builder;
    Shape blocks = summed_shape(op);
    WordSums words = {emitter, .outer_count = shape_count(emitter->sizes, &blocks),
                      .outer = flattened(size_constant(emitter->sizes, 0), summed, &blocks)};
    EACH (i, sums) {
        PUSH(builder->arena, words.sums, sums.items[i]);
        words.op = nested_product(op, &LAST(words.sums).index, summed);
    }
    Shape extents = summed_shape(words.op);
    sum_words(&words, &extents);
    /* The scales lie in panels too, with a cache line for each block. */
    const Size *block = summed->at[summed->rank - 1];
    emitter->term = size_is_variable(block) ? block : NULL;
    emitter->lookahead.line = words.outer;
    emitter->lookahead.length = words.outer_count;
    EACH (i, sums) {
        const Accumulator *sum = &sums.items[i];
        remember(emitter, op_result(words.op), &words.sums.items[i].index,
                 loop_read(builder, words.totals.items[i]));
        const Size *place =
            emitter->lanes.lane ? size_add(sum->place, emitter->lanes.lane) : sum->place;
        use_lanes_of(emitter, sum);
        store_sum(
            emitter, corner, sum,
            sum_step(emitter, op, &sum->index, summed, emit_local_load(emitter, corner, place)));
    }
    use_lanes_of(emitter, NULL);
    end_terms(emitter);
}

bool sums_across(const Target *target, const Op *product) {
    if (product->kind != OP_CONTRACT || !has_dot_across(target, product->attributes.packing))
        return false;
    const Value *right = op_operand(product, 1);
    return shape_is_static(&right->type.shape) && word_count(product) % target->lanes == 0 &&
           innermost_axis(right) == value_rank(right) - 2;
}

/* Adds a vector of words to each column's scalar total. Here the lanes go along the words. */
static void add_across(Emitter *emitter, const Op *op, const Index *columns, LoopOps totals,
                       const Index *summed) {
    LoopBuilder *builder = &emitter->builder;
    EACH (i, totals) {
        Words words = emit_words(emitter, op, &columns[i], summed);
        LoopOps operands =
            LOOP_OPS(loop_read(builder, totals.items[i]), loop_splat(builder, words.left),
                     loop_splat(builder, words.right));
        loop_assign(builder, totals.items[i], loop_dot(builder, DOT_ADD_ACROSS, operands));
    }
}

static void sum_across(Emitter *emitter, const Op *op, const Accumulator *sum, LoopOp *corner) {
    /* This limits code size. */
    enum { MOST_UNROLLED = 4 };
    LoopBuilder *builder = &emitter->builder;
    const Size *lane = emitter->lanes.lane;
    int lanes = builder->function->target->lanes, unrolled = MOST_UNROLLED;
    Index columns[MOST_LANES];
    LoopOps totals = {0};
    for (int i = 0; i < (sum->count ? size_value(sum->count) : lanes); i++) {
        columns[i] = sum->index;
        for (int axis = 0; axis < sum->index.rank; axis++)
            columns[i].at[axis] =
                size_substitute(sum->index.at[axis], lane, size_constant(emitter->sizes, i));
        PUSH(builder->arena, totals, loop_variable(builder, loop_i32(builder, 0), "sum"));
    }
    while (word_count(op) / lanes % unrolled)
        unrolled--;
    Shape extents = summed_shape(op);
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = extents.rank};
    int last = extents.rank - 1;
    for (int axis = 0; axis <= last; axis++) {
        int64_t step = axis == last ? unrolled * lanes : 1;
        counters[axis] =
            count_to(emitter, "k",
                     size_floordiv(extents.extents[axis], size_constant(emitter->sizes, step)));
        summed.at[axis] = size_scale(counters[axis].value, step);
    }
    summed.at[last] = size_add(summed.at[last], lane);
    for (int i = 0; i < unrolled; i++, summed.at[last] = size_offset(summed.at[last], lanes))
        add_across(emitter, op, columns, totals, &summed);
    for (int axis = last; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
    EACH (i, totals)
        loop_store(builder, corner, emit_size(emitter, size_offset(sum->place, i)),
                   loop_bitcast(builder, loop_read(builder, totals.items[i])), NULL);
}

void emit_integer_sums(Emitter *emitter, const Op *op, Accumulators sums, const Shape *extents,
                       LoopOp *corner) {
    LoopBuilder *builder = &emitter->builder;
    if (sums_across(builder->function->target, op)) {
        EACH (i, sums)
            sum_across(emitter, op, &sums.items[i], corner);
        return;
    }
    if (op->attributes.packing) {
        WordSums words = {emitter, op, sums, .outer = size_constant(emitter->sizes, 0),
                          .outer_count = size_constant(emitter->sizes, 1)};
        sum_words(&words, extents);
        EACH (i, sums)
            store_sum(emitter, corner, &sums.items[i],
                      loop_bitcast(builder, loop_read(builder, words.totals.items[i])));
        return;
    }
    EACH (i, sums)
        store_sum(emitter, corner, &sums.items[i],
                  sum_identity(emitter, op, emitter->lanes.lane != NULL));
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = extents->rank};
    for (int axis = 0; axis < summed.rank; axis++) {
        counters[axis] = count_to(emitter, "block", extents->extents[axis]);
        summed.at[axis] = counters[axis].value;
    }
    add_block(emitter, op, sums, &summed, corner);
    for (int axis = summed.rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}
