/* The steps whose order depends on data. Each element of a result has one thread that writes it. */
#include "passes/gpu/lower/threads.h"
#include "passes/math/formula.h"
#include "support/integer.h"

/* A thread goes through all the indices in order, and makes the updates to the positions that it
 * owns. There are as many owners as it takes to keep the threads busy. */
static const Size *emit_owned_scatter(Threads *threads, const Step *step) {
    Emitter *emitter = &threads->emitter;
    const Op *op = step->op;
    int axis = op->attributes.axis, trailing = scatter_first_trailing(op);
    Shape others = op_operand(op, 2)->type.shape;
    const Size *indices = number(emitter, 1);
    for (int i = axis; i < trailing; i++) {
        indices = size_multiply(indices, others.extents[i]);
        others.extents[i] = number(emitter, 1);
    }
    const Size *count = shape_count(emitter->sizes, &others),
               *busy =
                   number(emitter, (int64_t)GROUP_SIZE * (threads->is_alone ? 1 : 2 * BUSY_GROUPS));
    const Size *owners =
        size_min(size_floordiv(busy, count), size_min(indices, value_extent(op_result(op), axis)));
    owners = size_max(owners, number(emitter, 1));
    const Size *items = size_multiply(count, owners), *item = share_items(threads, items);
    ScatterPart part = {index_unflatten(size_modulo(item, count), &others),
                        size_floordiv(item, count), size_is(owners, 1) ? NULL : owners};
    for (int i = axis; i < trailing; i++)
        part.at.at[i] = NULL;
    emit_scatter(emitter, step, &part);
    loop_close(&emitter->builder);
    return items;
}

/* An element's place is the number of those in its row that come before it. */
static const Size *emit_rank_sort(Threads *threads, const Step *step) {
    Emitter *emitter = &threads->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Value *keys = op_operand(step->op, 0);
    int axis = step->op->attributes.axis;
    const Size *items = shape_count(emitter->sizes, &keys->type.shape),
               *length = value_extent(keys, axis);
    Index index = index_unflatten(share_items(threads, items), &keys->type.shape);
    const Size *own = index.at[axis];
    LoopOp *key = emit_element(emitter, keys, &index), *zero = loop_i64(builder, 0),
           *rank = loop_variable(builder, zero, "rank");
    Counter rival = count_to(emitter, "rival", length);
    index.at[axis] = rival.value;
    LoopOp *other = emit_element(emitter, keys, &index);
    LoopOp *is_no_later = with_constant(builder, LOOP_XOR, sorts_before(builder, key, other), 1);
    LoopOp *is_before = loop_select(builder, emit_less(emitter, rival.value, own), is_no_later,
                                    sorts_before(builder, other, key));
    LoopOp *gain = loop_select(builder, is_before, loop_i64(builder, 1), zero);
    loop_assign(builder, rank, loop_binary(builder, LOOP_ADD, loop_read(builder, rank), gain));
    count_end(emitter, rival);
    index.at[axis] = name_value(emitter, loop_read(builder, rank),
                                (Range){0, larger(length->range.most, 2) - 1});
    emit_store(emitter, &step->storage, &index, emit_size(emitter, own));
    loop_close(builder);
    return items;
}

const Size *emit_ordered(Threads *threads, const Step *step) {
    if (step->kind == STEP_SCATTER) return emit_owned_scatter(threads, step);
    if (step->kind == STEP_SORT) return emit_rank_sort(threads, step);
    const Size *one = number(&threads->emitter, 1);
    share_items(threads, one);
    emit_table(&threads->emitter, step);
    loop_close(&threads->emitter.builder);
    return one;
}

/* One group reports how far from the end the first element that fails is, or 0. */
static void emit_search(Threads *threads, const Op *check, const Storage *report) {
    Emitter *emitter = &threads->emitter;
    LoopBuilder *builder = &emitter->builder;
    Shape shape = checked_shape(check);
    const Size *count = shape_count(emitter->sizes, &shape);
    LoopOp *zero = loop_i64(builder, 0), *most = loop_variable(builder, zero, "from_end");
    threads->is_alone = true;
    const Size *item = share_items(threads, count);
    Index at = index_unflatten(item, &shape);
    LoopOp *distance = loop_select(builder, emit_fails_check(emitter, check, &at),
                                   emit_size(emitter, size_subtract(count, item)), zero);
    loop_assign(builder, most, loop_binary(builder, LOOP_MAX, loop_read(builder, most), distance));
    loop_close(builder);
    Team team = {threads, GROUP_SIZE, 1, threads->thread, .first_thread = number(emitter, 0)};
    LoopOp *found = combine_in_team(&team, SCALAR_MAX, ELEMENT_I64, loop_read(builder, most));
    share_items(threads, number(emitter, 1));
    emit_store(emitter, report, &(Index){0}, found);
    loop_close(builder);
}

/* The host then checks that one element, and so reports what the CPU's code would. */
void launch_check(const Body *host, const Op *check) {
    Emitter *emitter = host->emitter;
    LoopBuilder *builder = &emitter->builder;
    Storage report = {host->lowering->report, .offset = number(emitter, 0)};
    Threads threads;
    begin_kernel(&threads, host, NULL);
    emit_search(&threads, check, &report);
    launch_kernel(&threads, host, number(emitter, 1), "check");

    Shape shape = checked_shape(check);
    const Size *count = shape_count(emitter->sizes, &shape);
    LoopOp *distance = emit_load(emitter, &report, &(Index){0});
    loop_if(builder, loop_binary(builder, LOOP_LESS, loop_i64(builder, 0), distance));
    LoopOp *position = loop_binary(builder, LOOP_SUBTRACT, emit_size(emitter, count), distance);
    Index at = index_unflatten(
        name_value(emitter, position, (Range){0, larger(count->range.most, 2) - 1}), &shape);
    emit_check_at(emitter, check, &at, host->context);
    loop_close(builder);
}
