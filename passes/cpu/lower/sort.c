/* A sort as one step. Each row's positions go through a merge sort from the bottom up, which is
 * stable, takes n log n comparisons on any input, and has no branch that depends on the keys:
 *
 *     positions = 0, 1, 2, ...
 *     for width = 1, 2, 4, ... below n:
 *       merge each two runs of that width into the other half of the scratch
 */
#include "passes/lower/emitter.h"
#include "passes/math/formula.h"
#include "support/integer.h"

typedef struct Sorting {
    Emitter *emitter;
    LoopBuilder *builder;
    const Step *step;
    const Size *length;
    Index row;
    LoopOp *positions; /* the scratch buffer */
} Sorting;

static LoopOp *add(const Sorting *sorting, LoopOp *left, LoopOp *right) {
    return loop_binary(sorting->builder, LOOP_ADD, left, right);
}

static LoopOp *key_at(const Sorting *sorting, LoopOp *position) {
    const Op *op = sorting->step->op;
    Index index = sorting->row;
    index.at[op->attributes.axis] = name_value(
        sorting->emitter, position, (Range){0, larger(sorting->length->range.most, 2) - 1});
    return emit_element(sorting->emitter, op_operand(op, 0), &index);
}

static LoopOp *comes_before(const Sorting *sorting, LoopOp *position, LoopOp *other_position) {
    LoopOp *key = key_at(sorting, position);
    return sorts_before(sorting->builder, key, key_at(sorting, other_position));
}

/* Two adjacent sorted runs, with their places in the scratch buffer and the place of their merge.
 * The first run is never empty. */
typedef struct Merge {
    LoopOp *first, *middle, *end;
    LoopOp *from, *to;
} Merge;

/* A run that is used up reads its neighbour, and the comparison is then ignored. */
static LoopOp *head_of_run(const Sorting *sorting, const Merge *merge, LoopOp *cursor) {
    LoopBuilder *builder = sorting->builder;
    LoopOp *last = add(sorting, merge->end, loop_i64(builder, -1));
    return loop_load(builder, sorting->positions,
                     add(sorting, merge->from, loop_binary(builder, LOOP_MIN, cursor, last)));
}

static void emit_merge(const Sorting *sorting, const Merge *merge) {
    LoopBuilder *builder = sorting->builder;
    LoopOp *cursor = loop_variable(builder, merge->first, "left");
    LoopOp *next = loop_for(builder, "k", merge->first, merge->end, 1)->counter;
    LoopOp *left = loop_read(builder, cursor);
    LoopOp *right = add(sorting, merge->middle, loop_binary(builder, LOOP_SUBTRACT, next, left));
    LoopOp *left_head = head_of_run(sorting, merge, left);
    LoopOp *right_head = head_of_run(sorting, merge, right);
    LoopOp *has_right = loop_binary(builder, LOOP_LESS, right, merge->end);
    LoopOp *lacks_left = loop_binary(builder, LOOP_LESS_EQUAL, merge->middle, left);
    LoopOp *takes_right = loop_binary(
        builder, LOOP_OR, lacks_left,
        loop_binary(builder, LOOP_AND, has_right, comes_before(sorting, right_head, left_head)));
    LoopOp *place = add(sorting, merge->to, next);
    loop_store(builder, sorting->positions, place,
               loop_select(builder, takes_right, right_head, left_head), NULL);
    loop_assign(builder, cursor,
                loop_select(builder, takes_right, left, add(sorting, left, loop_i64(builder, 1))));
    loop_close(builder);
}

static void emit_merges(const Sorting *sorting, LoopOp *width, LoopOp *from, LoopOp *to) {
    LoopBuilder *builder = sorting->builder;
    LoopOp *length = emit_size(sorting->emitter, sorting->length);
    LoopOp *both = add(sorting, width, width), *minus_one = loop_i64(builder, -1);
    LoopOp *count = loop_binary(builder, LOOP_DIVIDE,
                                add(sorting, add(sorting, length, both), minus_one), both);
    LoopOp *pair = loop_for(builder, "pair", loop_i64(builder, 0), count, 1)->counter;
    Merge merge = {loop_binary(builder, LOOP_MULTIPLY, pair, both), .from = from, .to = to};
    merge.middle = loop_binary(builder, LOOP_MIN, add(sorting, merge.first, width), length);
    merge.end = loop_binary(builder, LOOP_MIN, add(sorting, merge.first, both), length);
    emit_merge(sorting, &merge);
    loop_close(builder);
}

/* Returns where in the scratch the sorted positions are. */
static LoopOp *emit_rounds(const Sorting *sorting) {
    LoopBuilder *builder = sorting->builder;
    int rounds = 0;
    while (rounds < 62 && INT64_C(1) << rounds < sorting->length->range.most)
        rounds++;
    LoopOp *length = emit_size(sorting->emitter, sorting->length), *zero = loop_i64(builder, 0);
    LoopOp *half = loop_variable(builder, zero, "half");
    LoopOp *sorted = loop_variable(builder, loop_i64(builder, 1), "width");
    loop_for(builder, "round", zero, loop_i64(builder, rounds), 1);
    LoopOp *width = loop_read(builder, sorted), *from = loop_read(builder, half);
    loop_if(builder, loop_binary(builder, LOOP_LESS, width, length));
    LoopOp *to = loop_binary(builder, LOOP_SUBTRACT, length, from);
    emit_merges(sorting, width, from, to);
    loop_assign(builder, half, to);
    loop_assign(builder, sorted, add(sorting, width, width));
    loop_close(builder);
    loop_close(builder);
    return loop_read(builder, half);
}

static void emit_row(const Sorting *sorting) {
    Emitter *emitter = sorting->emitter;
    Counter counter = count_to(emitter, "k", sorting->length);
    LoopOp *position = emit_size(emitter, counter.value);
    loop_store(sorting->builder, sorting->positions, position, position, NULL);
    count_end(emitter, counter);

    LoopOp *half = emit_rounds(sorting);
    counter = count_to(emitter, "k", sorting->length);
    Index index = sorting->row;
    index.at[sorting->step->op->attributes.axis] = counter.value;
    emit_store(emitter, &sorting->step->storage, &index,
               loop_load(sorting->builder, sorting->positions,
                         add(sorting, half, emit_size(emitter, counter.value))));
    count_end(emitter, counter);
}

void emit_sort(Emitter *emitter, const Step *step) {
    const Shape *shape = &op_result(step->op)->type.shape;
    int along = step->op->attributes.axis;
    const Size *start = step->scratch.offset;
    Sorting sorting = {emitter,
                       &emitter->builder,
                       step,
                       shape->extents[along],
                       {.rank = shape->rank},
                       pointer_for(emitter, step->scratch.buffer, &start)};
    Counter counters[MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis != along) counters[axis] = count_to(emitter, "i", shape->extents[axis]);
        sorting.row.at[axis] = counters[axis].value;
    }
    emit_row(&sorting);
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}
