/* A kernel whose long sums are each shared by a team of threads.
 *
 *     y[r, c] = x[r, c] - sum(x[r, :])   ->   mine = x[r, member] + x[r, member + 32] + ...
 *                                             total = the combination of the team's
 *                                             for c = member, member + 32, ...:
 *                                               y[r, c] = x[r, c] - total
 *
 * Whatever is the same for a whole item is evaluated in the kernel's own block, which every thread
 * reaches, and so may hold barriers. Where items are few, a first launch sums parts of the terms,
 * and the second sums those parts. */
#include "passes/gpu/lower/threads.h"
#include "passes/math/arithmetic.h"

/* A team without an item takes no trip. */
static LoopOp *end_for(const Team *team, const Size *end) {
    LoopBuilder *builder = &team->threads->emitter.builder;
    return loop_select(builder, team->has_item, emit_size(&team->threads->emitter, end),
                       loop_i64(builder, 0));
}

static LoopOp *sum_terms(const Team *team, const Op *op, const Index *index, LoopOp *first,
                         LoopOp *end) {
    Emitter *emitter = &team->threads->emitter;
    LoopBuilder *builder = &emitter->builder;
    Shape extents = summed_shape(op);
    LoopOp *sum = loop_variable(builder, sum_identity(emitter, op, false), "sum");
    Index summed = index_unflatten(
        count_by(emitter, "k", first, end, team->size, shape_count(emitter->sizes, &extents)),
        &extents);
    builder->scope->owner->unroll = gpu_target()->rates->sums_in_flight;
    loop_assign(builder, sum, sum_step(emitter, op, index, &summed, loop_read(builder, sum)));
    loop_close(builder);
    return loop_read(builder, sum);
}

/* Sums this member's terms of the team's part, in blocks as a lone thread would. */
static LoopOp *sum_share(const Team *team, const Op *op, const Index *index) {
    Emitter *emitter = &team->threads->emitter;
    LoopBuilder *builder = &emitter->builder;
    Shape extents = summed_shape(op);
    const Size *count = shape_count(emitter->sizes, &extents),
               *piece = size_ceildiv(count, team->parts);
    const Size *start = size_multiply(team->part, piece);
    LoopOp *first = emit_size(emitter, size_add(start, team->member)),
           *end = end_for(team, size_min(size_add(start, piece), count));
    int64_t span = (int64_t)team->size * TERMS_PER_BLOCK;
    if (!sum_rounds(op) || count->range.most <= span) return sum_terms(team, op, index, first, end);
    LoopOp *total = loop_variable(builder, sum_identity(emitter, op, false), "total");
    LoopOp *block = loop_for(builder, "block", first, end, span)->counter;
    LoopOp *block_end = loop_binary(
        builder, LOOP_MIN, loop_binary(builder, LOOP_ADD, block, loop_i64(builder, span)), end);
    LoopOp *sum = sum_terms(team, op, index, block, block_end);
    loop_assign(builder, total, combine_totals(emitter, op, loop_read(builder, total), sum));
    loop_close(builder);
    return loop_read(builder, total);
}

LoopOp *evaluate_team_sum(Emitter *emitter, const Op *op, const Index *index) {
    return combine_in_team(emitter->team, combiner_of(op), op_result(op)->type.element,
                           sum_share(emitter->team, op, index));
}

static Storage place_of_part(const Team *team, const GpuSchedule *schedule, int sum,
                             const Size *part) {
    const Size *row = size_offset(size_scale(part, schedule->kernel->sums.count), sum);
    return exchange_at(team->threads, size_add(size_multiply(row, schedule->items), team->item));
}

/* Opens a loop in which the members share so many columns. */
static const Size *share_columns(const Team *team, const char *name, const Size *columns) {
    Emitter *emitter = &team->threads->emitter;
    return count_by(emitter, name, emit_size(emitter, team->member), end_for(team, columns),
                    team->size, columns);
}

static void leave_part(const Team *team, const GpuSchedule *schedule, int sum, const Index *index) {
    Emitter *emitter = &team->threads->emitter;
    const Op *op = schedule->kernel->sums.items[sum].op;
    LoopOp *total = combine_in_team(team, combiner_of(op), ELEMENT_F32, sum_share(team, op, index));
    Storage place = place_of_part(team, schedule, sum, team->part);
    share_columns(team, "once", number(emitter, 1));
    emit_store(emitter, &place, &(Index){0}, total);
    loop_close(&emitter->builder);
}

static void join_parts(const Team *team, const GpuSchedule *schedule, int sum, const Index *index) {
    Emitter *emitter = &team->threads->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Op *op = schedule->kernel->sums.items[sum].op;
    LoopOp *total = loop_variable(builder, sum_identity(emitter, op, false), "sum");
    Storage place =
        place_of_part(team, schedule, sum, share_columns(team, "part", schedule->parts));
    loop_assign(builder, total,
                combine_totals(emitter, op, loop_read(builder, total),
                               emit_load(emitter, &place, &(Index){0})));
    loop_close(builder);
    remember(emitter, op_result(op), index,
             combine_in_team(team, combiner_of(op), ELEMENT_F32, loop_read(builder, total)));
}

/* No member may write over an input while another still reads it for the whole item. */
static void emit_columns(const Team *team, const GpuSchedule *schedule) {
    Emitter *emitter = &team->threads->emitter;
    const Kernel *kernel = schedule->kernel;
    const Size *columns =
        schedule->along == NO_AXIS ? number(emitter, 1) : kernel->domain.extents[schedule->along];
    Index point = point_of_item(schedule, team->item, share_columns(team, "column", columns));
    emit_outputs(emitter, &point);
    LoopScope *inside = emitter->builder.scope;
    emitter->builder.scope = emitter->row_scope;
    if (overwrites_input(kernel)) emit_barrier(team->threads);
    emitter->builder.scope = inside;
    loop_close(&emitter->builder);
}

const Size *emit_teams(Threads *threads, const GpuSchedule *schedule, Stage stage) {
    Emitter *emitter = &threads->emitter;
    const Kernel *kernel = schedule->kernel;
    Team team =
        find_team(threads, schedule, stage == STAGE_PARTS ? schedule->parts : number(emitter, 1));
    /* A sum inside another's terms is needed whole, even where that other is cut into parts. */
    Team whole = team;
    whole.part = number(emitter, 0);
    whole.parts = number(emitter, 1);
    emitter->team = &whole;
    emitter->row_scope = emitter->builder.scope;
    for (int sum = 0; stage != STAGE_WHOLE && sum < kernel->sums.count; sum++) {
        Index point = point_of_item(schedule, team.item, NULL);
        Index index = index_at(&kernel->sums.items[sum].index, &kernel->point, &point);
        (stage == STAGE_PARTS ? leave_part : join_parts)(&team, schedule, sum, &index);
    }
    if (stage != STAGE_PARTS) emit_columns(&team, schedule);
    emitter->team = NULL;
    return size_multiply(team_groups(schedule), team.parts);
}
