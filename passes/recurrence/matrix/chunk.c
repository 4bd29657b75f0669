/* The arithmetic of one chunk. The state S stays as it was at the chunk's start, and G(t, s) is the
 * product of the scales after step s, up to step t:
 *
 *     a read with q at t  =  (G(t, 0) q) . S  +  sum (q . G(t, s) k) u
 *     the next state      =  G(C, 0) S        +  sum (G(C, s) k) u
 *
 * The sums are over the writes, each with a key k and a value u at some step s. C is the last step.
 *
 * A read of the step's next state sums over s <= t. Any other sums over s < t, and then adds the
 * writes of its own step that it sees.
 *
 * These products mask later steps and dropped states by multiplying them by zero, which only works
 * if they are finite. So the chunk also says whether it went right. */
#include "passes/recurrence/matrix/chunk.h"

#include "passes/accuracy/compensation.h"
#include "passes/analysis/attempt.h"
#include "passes/recurrence/matrix/terms.h"

/* The factors of a product that have a key axis, and the others. */
typedef struct Sides {
    Named key, value;
} Sides;

static Arena *arena_of(const Chunk *chunk) {
    return chunk->builder->module->arena;
}

static const Matrix *matrix_of(const Chunk *chunk, int matrix) {
    return &chunk->step->matrices.items[matrix];
}

static Axes with_time(Axes labels) {
    Axes longer = axes_range(LABEL_TIME, 1);
    EACH (i, labels)
        axes_push(&longer, labels.items[i]);
    return longer;
}

static Named factor_at_steps(Batcher *batcher, const Factor *factor) {
    Builder *builder = batcher->rewriter->builder;
    Named tensor = {rewritten(batcher->rewriter, factor->tensor.value), factor->tensor.labels};
    if (set_has(&batcher->batches, factor->tensor.value))
        tensor = (Named){batch_of(batcher, factor->tensor.value), with_time(tensor.labels)};
    if (factor->kind == FACTOR_UNLESS)
        tensor.value = build_unary(builder, SCALAR_NOT, tensor.value);
    if (factor->kind == FACTOR_OVER)
        tensor.value = build_binary(builder, SCALAR_DIVIDE, build_number(builder, tensor.value, 1),
                                    tensor.value);
    return tensor;
}

/* Multiplies out the key side of a product, or its other side, which has the sign. Masks select, so
 * that they hide a NaN from the result and from the gradient. */
static Named build_side(Batcher *batcher, Product product, const Matrix *matrix, bool is_key_side) {
    Builder *builder = batcher->rewriter->builder;
    Named side = {0}, one = named_ones(builder, (Axes){0}, (Type){.element = matrix->element});
    for (int rank = 0; rank < MAX_RANK; rank++)
        EACH (i, product.factors) {
            const Factor *factor = &product.factors.items[i];
            if (factor->tensor.labels.count == rank && !is_mask(factor) &&
                labels_meet(factor->tensor.labels, matrix->keys) == is_key_side)
                side = named_times(builder, side, factor_at_steps(batcher, factor));
        }
    if (is_key_side && !side.value) return side;
    if (!is_key_side && product.is_negative) {
        side = named_times(builder, side, one);
        side.value = build_unary(builder, SCALAR_NEGATE, side.value);
    }
    EACH (i, product.factors)
        if (is_mask(&product.factors.items[i]))
            side = named_where(builder, factor_at_steps(batcher, &product.factors.items[i]),
                               named_times(builder, side, one), 0);
    return side;
}

static Sides build_sides(Batcher *batcher, Product product, const Matrix *matrix) {
    Named key = build_side(batcher, product, matrix, true);
    return (Sides){key, build_side(batcher, product, matrix, false)};
}

/* The tensor, repeated so that it has time and these axes of the matrix. */
static Named at_all(const Batcher *batcher, Named tensor, const Matrix *matrix, Axes labels) {
    Builder *builder = batcher->rewriter->builder;
    Shape shape = {1, {batcher->length}};
    EACH (i, labels)
        shape.extents[shape.rank++] = matrix->shape.extents[labels.items[i] - LABEL_STATE];
    return named_times(builder, tensor,
                       named_ones(builder, with_time(labels), (Type){matrix->element, shape}));
}

/* A sum of scales can't be split into sides, so it lies on one. An empty sum is zero. */
static Sides build_scale(Batcher *batcher, const Matrix *matrix, Products scales) {
    Builder *builder = batcher->rewriter->builder;
    if (scales.count == 1) return build_sides(batcher, scales.items[0], matrix);
    Named sum = {.value = build_splat(builder, (Type){.element = matrix->element}, (Scalar){0})};
    Matrix keyless = {.element = matrix->element};
    EACH (i, scales) {
        Named scale = build_side(batcher, scales.items[i], &keyless, false);
        sum = named_plus(builder, sum, at_all(batcher, scale, matrix, (Axes){0}));
    }
    return labels_meet(sum.labels, matrix->keys) ? (Sides){.key = sum} : (Sides){.value = sum};
}

/* Decays and writes */

static Named without_padding(const Chunk *chunk, Named tensor, double neutral) {
    return tensor.value ? named_where(chunk->builder, chunk->is_real, tensor, neutral) : tensor;
}

/* Whether a factor of the product is a sequence, and so is zero in the padding. A key that is
 * computed may be anything there, as k / |k| is. */
static bool is_padded_with_zeros(const Chunk *chunk, Product product, Axes keys) {
    bool has_sequence = false;
    EACH (i, product.factors) {
        const Factor *factor = &product.factors.items[i];
        if (!set_has(&chunk->batcher.batches, factor->tensor.value)) continue;
        bool is_sequence = factor->kind == FACTOR_TIMES &&
                           values_find(chunk->step->body->arguments, factor->tensor.value) >= 0;
        if (!is_sequence && labels_meet(factor->tensor.labels, keys)) return false;
        has_sequence |= is_sequence;
    }
    return has_sequence;
}

static void add_write(Chunk *chunk, int index, Product term, Named decay) {
    const Matrix *matrix = matrix_of(chunk, index);
    Named key = at_all(&chunk->batcher, build_side(&chunk->batcher, term, matrix, true), matrix,
                       matrix->keys);
    if (!is_padded_with_zeros(chunk, term, matrix->keys)) key = without_padding(chunk, key, 0);
    EACH (i, chunk->writes) {
        Write *write = &chunk->writes.items[i];
        if (write->matrix != index || write->key.value != key.value ||
            !axes_equal(&write->key.labels, &key.labels))
            continue;
        PUSH(arena_of(chunk), write->terms, term);
        return;
    }
    Write write = {index, key,
                   .decayed_key = build_decayed(chunk, decay, key, chunk->decays[index].source)};
    PUSH(arena_of(chunk), write.terms, term);
    PUSH(arena_of(chunk), chunk->writes, write);
}

/* A table of decays has its sources along the lanes, unless it has channels to put there. */
static void add_matrix(Chunk *chunk, int index) {
    const Matrix *matrix = matrix_of(chunk, index);
    Sides scale = build_scale(&chunk->batcher, matrix, matrix->next->scales);
    Named of_keys = without_padding(chunk, scale.key, 1),
          of_values = without_padding(chunk, scale.value, 1), none = {0};
    bool has_channels = of_keys.value || axes_find(&of_values.labels, value_label(matrix)) >= 0;
    Decays *decays = &chunk->decays[index];
    decays->source = has_channels ? LABEL_EARLY_SOURCE : LABEL_SOURCE;
    decays->of_keys = build_decayed(chunk, of_keys, none, -1);
    decays->of_values = build_decayed(chunk, of_values, none, -1);
    decays->by_source = build_decayed(chunk, of_values, none, decays->source);
    EACH (i, matrix->next->writes)
        add_write(chunk, index, matrix->next->writes.items[i], of_keys);
}

/* Reads */

static bool reads_next_state(const Chunk *chunk, const Read *read) {
    return read->form == matrix_of(chunk, read->form->matrix)->next;
}

static Named seen_by(const Chunk *chunk, const Read *read, Decayed decayed) {
    return reads_next_state(chunk, read) ? decayed.after : decayed.before;
}

static Named saved(Chunk *chunk, Named sum) {
    if (values_find(chunk->saved, sum.value) < 0) PUSH(arena_of(chunk), chunk->saved, sum.value);
    return sum;
}

static Named state_of(const Chunk *chunk, const Matrix *matrix) {
    return (Named){chunk->carries.items[matrix->carry], matrix->labels};
}

/* A scale goes on the query if that is no more work, since its gradient then needs no product. */
static Named read_carried(Chunk *chunk, const Read *read, Sides query) {
    Builder *builder = chunk->builder;
    const Matrix *matrix = matrix_of(chunk, read->form->matrix);
    const Decays *decays = &chunk->decays[read->form->matrix];
    Named scale = named_times(builder, query.value, seen_by(chunk, read, decays->of_values));
    query.key = named_times(builder, query.key, seen_by(chunk, read, decays->of_keys));
    if (labels_within(scale.labels, query.key.labels))
        return named_contract(builder, named_times(builder, query.key, scale),
                              state_of(chunk, matrix), matrix->keys);
    Named sum = named_contract(builder, query.key, state_of(chunk, matrix), matrix->keys);
    return named_times(builder, saved(chunk, sum), scale);
}

static Named build_weights(Chunk *chunk, const Read *read, Sides query, const Write *write) {
    Builder *builder = chunk->builder;
    const Decays *decays = &chunk->decays[write->matrix];
    Named keys = seen_by(chunk, read, write->decayed_key),
          table = seen_by(chunk, read, decays->by_source);
    if (!keys.value) keys = named_renamed(write->key, LABEL_TIME, decays->source);
    Named scores = saved(
        chunk, named_contract(builder, query.key, keys, matrix_of(chunk, write->matrix)->keys));
    ScalarOp order = reads_next_state(chunk, read) ? SCALAR_LESS_EQUAL : SCALAR_LESS;
    scores = named_where(builder, compare_steps(chunk, decays->source, order), scores, 0);
    return named_times(builder, named_times(builder, scores, table), query.value);
}

static Past build_past(Chunk *chunk, const Read *read) {
    Builder *builder = chunk->builder;
    const Matrix *matrix = matrix_of(chunk, read->form->matrix);
    Sides query = build_sides(&chunk->batcher, read->query, matrix), scale = {0};
    if (!reads_next_state(chunk, read))
        scale = build_scale(&chunk->batcher, matrix, read->form->scales);
    query.key =
        at_all(&chunk->batcher, named_times(builder, query.key, scale.key), matrix, matrix->keys);
    query.value = named_times(builder, query.value, scale.value);
    Past past = {read_carried(chunk, read, query),
                 .weights = NEW_ARRAY(arena_of(chunk), Named, chunk->writes.count)};
    EACH (i, chunk->writes)
        if (chunk->writes.items[i].matrix == read->form->matrix)
            past.weights[i] = build_weights(chunk, read, query, &chunk->writes.items[i]);
    return past;
}

Named sum_writes(const Chunk *chunk, const Named *weights, const Named *values) {
    Named sum = {0};
    EACH (i, chunk->writes) {
        if (!weights[i].value) continue;
        int source = chunk->decays[chunk->writes.items[i].matrix].source;
        sum = named_plus(chunk->builder, sum,
                         named_contract(chunk->builder, weights[i],
                                        named_renamed(values[i], LABEL_TIME, source),
                                        axes_range(source, 1)));
    }
    return sum;
}

/* Adds the writes of the read's own step to its past, and gives the batcher the result. */
static void finish_read(const Chunk *chunk, Batcher *batcher, const Read *read, Named sum) {
    Builder *builder = chunk->builder;
    const Matrix *matrix = matrix_of(chunk, read->form->matrix);
    for (int i = 0; !reads_next_state(chunk, read) && i < read->form->writes.count; i++) {
        Sides query = build_sides(batcher, read->query, matrix),
              write = build_sides(batcher, read->form->writes.items[i], matrix);
        query.key = at_all(batcher, query.key, matrix, matrix->keys);
        write.key = at_all(batcher, write.key, matrix, matrix->keys);
        Named score = named_contract(builder, query.key, write.key, matrix->keys);
        score = named_times(builder, score, query.value);
        sum = named_plus(builder, sum, named_times(builder, score, write.value));
    }
    batch_set(batcher, read->result.value,
              named_in_order(builder, sum, with_time(read->result.labels)));
}

/* Evaluates what follows from the reads that have a past. The batcher has the rest already. */
static void build_dependents(const Chunk *chunk, Batcher *batcher, const Named *pasts) {
    const MatrixStep *step = chunk->step;
    int read = 0;
    EACH (i, step->body->ops) {
        const Op *op = step->body->ops.items[i];
        for (; read < step->reads.count && step->reads.items[read].op == op; read++)
            if (pasts[read].value)
                finish_read(chunk, batcher, &step->reads.items[read], pasts[read]);
        bool is_ready =
            set_has(&step->dependent, op_result(op)) && !set_has(&batcher->batches, op_result(op));
        EACH (j, op->operands)
            is_ready &= !set_has(&step->dependent, op_operand(op, j)) ||
                        set_has(&batcher->batches, op_operand(op, j));
        if (is_ready) batch_op(batcher, op);
    }
}

Named *build_values(const Chunk *chunk, Batcher *batcher, const Named *pasts) {
    build_dependents(chunk, batcher, pasts);
    Named *values = NEW_ARRAY(arena_of(chunk), Named, chunk->writes.count);
    EACH (i, chunk->writes) {
        const Write *write = &chunk->writes.items[i];
        const Matrix *matrix = matrix_of(chunk, write->matrix);
        EACH (j, write->terms) {
            Named value = build_side(batcher, write->terms.items[j], matrix, false);
            values[i] =
                named_plus(chunk->builder, values[i], at_all(batcher, value, matrix, (Axes){0}));
        }
    }
    return values;
}

/* The next state */

static void check(Chunk *chunk, Named tensor) {
    if (tensor.value && values_find(chunk->checked, tensor.value) < 0)
        PUSH(arena_of(chunk), chunk->checked, tensor.value);
}

/* Whether a read sees all the matrix's writes, the last step's too, so that its check covers them.
 */
static bool is_read_last(const Chunk *chunk, int matrix) {
    EACH (i, chunk->step->reads)
        if (chunk->step->reads.items[i].form == matrix_of(chunk, matrix)->next) return true;
    return false;
}

/* The next state isn't checked, since it overwrites the old one. What goes into it is instead. */
static Named build_added(Chunk *chunk, const Write *write, Named value) {
    Builder *builder = chunk->builder;
    Named key = write->decayed_key.last.value ? write->decayed_key.last : write->key,
          decay = chunk->decays[write->matrix].by_source.last;
    Named *scaled = labels_within(decay.labels, key.labels) ? &key : &value;
    *scaled = named_times(builder, *scaled, decay);
    bool is_covered = is_read_last(chunk, write->matrix);
    if (!is_covered || key.value != write->key.value) check(chunk, key);
    if (!is_covered || scaled == &value) check(chunk, value);
    return named_contract(builder, key, value, axes_range(LABEL_TIME, 1));
}

static Value *decay_carry(Chunk *chunk, int index, int carry) {
    const Decays *decays = &chunk->decays[index];
    Named state = {chunk->carries.items[carry], matrix_of(chunk, index)->labels};
    check(chunk, decays->of_keys.last);
    check(chunk, decays->of_values.last);
    state = named_times(chunk->builder, decays->of_keys.last, state);
    return named_times(chunk->builder, decays->of_values.last, state).value;
}

static void build_next_state(Chunk *chunk, int index, const Named *values, Value **next) {
    Builder *builder = chunk->builder;
    const Matrix *matrix = matrix_of(chunk, index);
    Value *kept = decay_carry(chunk, index, matrix->carry), *added = build_number(builder, kept, 0);
    EACH (i, chunk->writes) {
        if (chunk->writes.items[i].matrix != index) continue;
        Named term = build_added(chunk, &chunk->writes.items[i], values[i]);
        added = build_binary(builder, SCALAR_ADD, added,
                             named_spread(builder, term, matrix->labels, matrix->shape));
    }
    next[matrix->carry] = build_binary(builder, SCALAR_ADD, kept, added);
    if (matrix->error < 0) return;
    CompensatedSum sum = {kept, decay_carry(chunk, index, matrix->error)};
    sum = build_compensated_add(builder, sum, added);
    next[matrix->carry] = sum.total;
    next[matrix->error] = sum.error;
}

/* The whole chunk */

/* Pads the sequences with zeros, so that every product has a fixed shape. */
static void build_independents(Chunk *chunk, ChunkInputs inputs) {
    Builder *builder = chunk->builder;
    const Block *body = chunk->step->body;
    const Size *zero = size_constant(&builder->module->sizes, 0), *length = chunk->batcher.length;
    Value *steps = build_iota(builder, zero, length);
    Value *end = build_repeat(builder, build_size(builder, inputs.taken), 0, length);
    chunk->is_real = (Named){build_binary(builder, SCALAR_LESS, steps, end), with_time((Axes){0})};
    Value **arguments = body->arguments.items + inputs.carries.count;
    EACH (i, inputs.sequences)
        batch_set(&chunk->batcher, *arguments++,
                  build_pad(builder, inputs.sequences.items[i], 0, zero,
                            size_subtract(length, inputs.taken), (Scalar){0}));
    EACH (i, inputs.invariants)
        rewrite_set(chunk->batcher.rewriter, *arguments++, inputs.invariants.items[i]);
    Map skipped = {0};
    set_add_all(arena_of(chunk), &skipped, values_part(body->arguments, 0, inputs.carries.count));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (set_has_any(&skipped, op->operands) && !op->attributes.is_compensated)
            set_add_all(arena_of(chunk), &skipped, op->results);
        else if (!op->attributes.is_compensated)
            batch_op(&chunk->batcher, op);
    }
}

static const Named *build_reads(Chunk *chunk, bool is_differentiated) {
    const MatrixStep *step = chunk->step;
    EACH (i, step->reads)
        chunk->pasts[i] = build_past(chunk, &step->reads.items[i]);
    Named *pasts = solve_feedback(chunk, is_differentiated);
    const Named *values = build_values(chunk, &chunk->batcher, pasts);
    EACH (i, step->reads) {
        const Past *past = &chunk->pasts[i];
        if (!is_feedback(chunk, i))
            pasts[i] = saved(chunk, named_plus(chunk->builder, past->carried,
                                               sum_writes(chunk, past->weights, values)));
    }
    build_dependents(chunk, &chunk->batcher, pasts);
    EACH (i, step->reads)
        check(chunk,
              (Named){.value = batch_of(&chunk->batcher, step->reads.items[i].result.value)});
    return values;
}

Block *build_chunk(Builder *builder, const MatrixStep *step, ChunkInputs inputs) {
    Arena *arena = builder->module->arena;
    Sizes *sizes = &builder->module->sizes;
    Chunk chunk = {builder,
                   step,
                   {&(Rewriter){.builder = builder}, .length = size_constant(sizes, inputs.length)},
                   .carries = inputs.carries,
                   .decays = NEW_ARRAY(arena, Decays, step->matrices.count),
                   .pasts = NEW_ARRAY(arena, Past, step->reads.count)};
    block_begin(builder);
    build_independents(&chunk, inputs);
    EACH (i, step->matrices)
        add_matrix(&chunk, i);
    const Named *values = build_reads(&chunk, inputs.is_differentiated);
    Values results = {0};
    values_append(arena, &results, inputs.carries);
    EACH (i, step->matrices)
        build_next_state(&chunk, i, values, results.items);
    for (int i = inputs.carries.count; i < step->body->results.count; i++)
        PUSH(arena, results,
             build_slice(builder, batch_of(&chunk.batcher, step->body->results.items[i]), 0,
                         size_constant(sizes, 0), inputs.taken, 1));
    if (inputs.is_differentiated) values_append(arena, &results, chunk.saved);
    PUSH(arena, results, build_are_finite(builder, chunk.checked));
    return block_end(builder, results);
}
