#include "passes/recurrence/matrix/fission.h"

#include "ir/target/cost.h"
#include "passes/recurrence/linear.h"

typedef enum Stage { STAGE_BEFORE, STAGE_MATRICES, STAGE_AFTER, STAGE_COUNT } Stage;

typedef struct Fission {
    Arena *arena;
    const Op *loop;
    const Block *body;
    const MatrixStep *step;
    Stage *stages;            /* of each carry */
    Map fed[STAGE_COUNT];     /* the values that depend on a stage's carries, in any step */
    Map stepwise;             /* the values that differ from step to step */
    Map offered[STAGE_COUNT]; /* the values that later stages take from a stage, and don't repeat */
    Block parts[STAGE_COUNT];
    Map sequences; /* for a value of the old body, its value at every step */
} Fission;

/* Carries */

/* The values that these depend on, in the same step or an earlier one. */
static Map find_sources(const Fission *fission, Map needed) {
    const Block *body = fission->body;
    for (size_t known = 0; known != needed.count;) {
        known = needed.count;
        for (int i = body->ops.count - 1; i >= 0; i--)
            if (set_has_any(&needed, body->ops.items[i]->results))
                set_add_all(fission->arena, &needed, op_inputs(fission->arena, body->ops.items[i]));
        for (int i = 0; i < fission->loop->attributes.count; i++)
            if (set_has(&needed, body->arguments.items[i]))
                set_add(fission->arena, &needed, body->results.items[i]);
    }
    return needed;
}

static Fission sort_carries(Arena *arena, const Op *loop, const MatrixStep *step) {
    int count = loop->attributes.count;
    Fission fission = {arena, loop, loop->regions[0], step,
                       .stages = NEW_ARRAY(arena, Stage, count)};
    Map needed = {0};
    EACH (i, step->reads)
        set_add(arena, &needed, op_result(step->reads.items[i].op));
    needed = find_sources(&fission, needed);
    for (int i = 0; i < count; i++)
        fission.stages[i] =
            set_has(&needed, fission.body->arguments.items[i]) ? STAGE_BEFORE : STAGE_AFTER;
    EACH (i, step->matrices)
        fission.stages[step->matrices.items[i].carry] = STAGE_MATRICES;
    for (int i = 0; i < count; i++)
        add_values_fed_by(arena, loop, i, &fission.fed[fission.stages[i]]);
    return fission;
}

bool feeds_back_through(Arena *arena, const Op *loop, const MatrixStep *step) {
    Fission fission = sort_carries(arena, loop, step);
    for (int i = 0; i < loop->attributes.count; i++)
        if (fission.stages[i] == STAGE_BEFORE &&
            set_has(&fission.fed[STAGE_MATRICES], fission.body->arguments.items[i]))
            return true;
    return false;
}

/* Operations */

/* Light work is repeated in each stage that needs it, so that nothing wide is stored. */
static bool is_light(const Op *op) {
    return op->kind == OP_ELEMENTWISE || op->kind == OP_BROADCAST || op->kind == OP_TRANSPOSE ||
           (op->kind == OP_CONTRACT && !summed_shape(op).rank);
}

/* Whether the value is elementwise work on the reads, and no larger than they are. `local` has the
 * values that the matrices' loop can compute. */
static bool finishes_a_read(const Fission *fission, const Op *op, Map *local) {
    if (!is_light(op)) return false;
    EACH (i, op->operands) {
        const Value *operand = op_operand(op, i);
        if (set_has(&fission->fed[STAGE_AFTER], operand) ||
            (set_has(&fission->fed[STAGE_MATRICES], operand) && !set_has(local, operand)))
            return false;
    }
    set_add(fission->arena, local, op_result(op));
    EACH (i, op->operands)
        if (op->kind == OP_ELEMENTWISE &&
            set_has(&fission->offered[STAGE_MATRICES], op_operand(op, i)))
            return true;
    return false;
}

static void sort_operations(Fission *fission) {
    Arena *arena = fission->arena;
    const Block *body = fission->body;
    Map local = {0};
    set_add_all(arena, &fission->stepwise, body->arguments);
    for (int i = 0; i < fission->loop->attributes.count; i++)
        if (fission->stages[i] == STAGE_BEFORE)
            set_add(arena, &fission->offered[STAGE_BEFORE], body->arguments.items[i]);
    EACH (i, fission->step->reads) {
        set_add(arena, &fission->offered[STAGE_MATRICES],
                fission->step->reads.items[i].result.value);
        set_add(arena, &local, fission->step->reads.items[i].result.value);
    }
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&fission->stepwise, op_inputs(arena, op)) && !op_can_fail(op)) continue;
        set_add_all(arena, &fission->stepwise, op->results);
        if (set_has_any(&fission->fed[STAGE_MATRICES], op->results)) {
            if (finishes_a_read(fission, op, &local))
                set_add(arena, &fission->offered[STAGE_MATRICES], op_result(op));
        } else if (!is_light(op) && !set_has_any(&fission->fed[STAGE_AFTER], op->results)) {
            set_add_all(arena, &fission->offered[STAGE_BEFORE], op->results);
        }
    }
}

/* Parts */

static bool is_sequence(const Fission *fission, const Value *value) {
    return values_find(fission->body->arguments, value) >= fission->loop->attributes.count;
}

/* Whether a stage takes the value as a sequence. If an earlier stage gives it, it is told so. */
static bool takes_as_sequence(Fission *fission, Stage stage, Value *value) {
    for (Stage earlier = 0; earlier < stage; earlier++) {
        Block *part = &fission->parts[earlier];
        if (!set_has(&fission->offered[earlier], value)) continue;
        if (values_find(values_part(part->results, part->arguments.count, part->results.count),
                        value) < 0)
            PUSH(fission->arena, part->results, value);
        return true;
    }
    return is_sequence(fission, value);
}

static void add_needed(Fission *fission, Stage stage, Values values, Map *computed) {
    Block *part = &fission->parts[stage];
    EACH (i, values) {
        Value *value = values.items[i];
        if (!set_has(&fission->stepwise, value) || values_find(part->arguments, value) >= 0)
            continue;
        if (takes_as_sequence(fission, stage, value))
            PUSH(fission->arena, part->arguments, value);
        else
            set_add(fission->arena, computed, value);
    }
}

/* Gives a part the operations and the sequences that its results need. */
static void fill_part(Fission *fission, Stage stage) {
    Block *part = &fission->parts[stage];
    const Block *body = fission->body;
    Map computed = {0};
    add_needed(fission, stage, part->results, &computed);
    for (int i = body->ops.count - 1; i >= 0; i--)
        if (set_has_any(&computed, body->ops.items[i]->results))
            add_needed(fission, stage, op_inputs(fission->arena, body->ops.items[i]), &computed);
    EACH (i, body->ops)
        if (set_has_any(&computed, body->ops.items[i]->results))
            PUSH(fission->arena, part->ops, body->ops.items[i]);
}

static void add_carry(Fission *fission, int carry) {
    Block *part = &fission->parts[fission->stages[carry]];
    PUSH(fission->arena, part->arguments, fission->body->arguments.items[carry]);
    PUSH(fission->arena, part->results, fission->body->results.items[carry]);
}

static void plan_parts(Fission *fission) {
    const Block *body = fission->body;
    int count = fission->loop->attributes.count;
    EACH (i, fission->step->matrices)
        add_carry(fission, fission->step->matrices.items[i].carry);
    for (int i = 0; i < count; i++)
        if (fission->stages[i] != STAGE_MATRICES) add_carry(fission, i);
    for (int i = count; i < body->results.count; i++)
        if (!takes_as_sequence(fission, STAGE_AFTER, body->results.items[i]))
            PUSH(fission->arena, fission->parts[STAGE_AFTER].results, body->results.items[i]);
    for (int stage = STAGE_AFTER; stage >= STAGE_BEFORE; stage--)
        fill_part(fission, (Stage)stage);
}

/* Building */

/* Moves one axis of the first matrix to the end. `axis` is its last if there is nothing to do. */
typedef struct Turn {
    Shape shape;
    int axis;
} Turn;

static Value *turned(Builder *builder, const Turn *turn, Value *value) {
    return build_move_axis(builder, value, turn->axis, turn->shape.rank - 1);
}

static Value *turned_back(Builder *builder, const Turn *turn, Value *value) {
    return build_move_axis(builder, value, turn->shape.rank - 1, turn->axis);
}

/* The work on the whole matrix follows it, so that its transposes cancel. */
static bool turn_op(Rewriter *rewriter, const Op *op) {
    const Turn *turn = rewriter->context;
    if (op->kind != OP_ELEMENTWISE || !shape_equal(&op_result(op)->type.shape, &turn->shape))
        return false;
    Builder *builder = rewriter->builder;
    Values operands = rewritten_all(rewriter, op->operands);
    EACH (i, operands)
        operands.items[i] = turned(builder, turn, operands.items[i]);
    Value *result = build_like(builder, op, operands, operands.items[0]->type.shape);
    rewrite_set(rewriter, op_result(op), turned_back(builder, turn, result));
    return true;
}

static Values build_matrix_loop(Rewriter *rewriter, const Fission *fission, Attributes attributes,
                                Values operands) {
    Builder *builder = rewriter->builder;
    const Block *part = &fission->parts[STAGE_MATRICES];
    const Matrix *matrix = fission->step->matrices.items;
    Turn turn = {matrix->shape, value_label(matrix) - LABEL_STATE};
    Rewriter turner = {builder, turn_op, .context = &turn};
    Values captures = block_captures(fission->arena, part), results = {0};
    rewrite_set_all(&turner, captures, rewritten_all(rewriter, captures));
    operands.items[0] = turned(builder, &turn, operands.items[0]);
    block_begin(builder);
    Values arguments = block_arguments_like(builder, part->arguments);
    arguments.items[0]->type = operands.items[0]->type;
    arguments.items[0] = turned_back(builder, &turn, arguments.items[0]);
    Values yields = rewrite_inline(&turner, part, arguments);
    yields.items[0] = turned(builder, &turn, yields.items[0]);
    attributes.form = LOOP_FORM_CHUNKED;
    values_append(fission->arena, &results,
                  build_loop(builder, OP_RECUR, attributes, operands, block_end(builder, yields)));
    results.items[0] = turned_back(builder, &turn, results.items[0]);
    return results;
}

static void build_part(Rewriter *rewriter, Fission *fission, Stage stage) {
    const Block *part = &fission->parts[stage];
    const Op *loop = fission->loop;
    Attributes attributes = {.length = loop->attributes.length};
    Values operands = {0}, lasts = {0};
    if (!part->results.count) return;
    EACH (i, part->arguments) {
        int carry = values_find(fission->body->arguments, part->arguments.items[i]);
        bool is_own =
            carry >= 0 && carry < loop->attributes.count && fission->stages[carry] == stage;
        PUSH(fission->arena, operands,
             is_own ? rewritten(rewriter, op_operand(loop, carry))
                    : map_get_pointer(&fission->sequences, part->arguments.items[i]));
        if (is_own) PUSH(fission->arena, lasts, loop->results.items[carry]);
    }
    attributes.count = lasts.count;
    Values results = stage == STAGE_MATRICES
                         ? build_matrix_loop(rewriter, fission, attributes, operands)
                         : build_loop(rewriter->builder, OP_RECUR, attributes, operands,
                                      rewrite_block(rewriter, part));
    rewrite_set_all(rewriter, lasts, results);
    for (int i = lasts.count; i < results.count; i++)
        map_set_pointer(fission->arena, &fission->sequences, part->results.items[i],
                        results.items[i]);
}

void split_off_matrices(Rewriter *rewriter, const Op *loop, const MatrixStep *step) {
    Fission fission = sort_carries(rewriter->builder->module->arena, loop, step);
    const Block *body = fission.body;
    int count = loop->attributes.count;
    sort_operations(&fission);
    plan_parts(&fission);
    EACH (i, body->ops)
        if (!set_has_any(&fission.stepwise, body->ops.items[i]->results))
            rewrite_op(rewriter, body->ops.items[i]);
    for (int i = count; i < loop->operands.count; i++)
        map_set_pointer(fission.arena, &fission.sequences, body->arguments.items[i],
                        rewritten(rewriter, op_operand(loop, i)));
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        build_part(rewriter, &fission, stage);
    for (int i = count; i < loop->results.count; i++)
        rewrite_set(rewriter, loop->results.items[i],
                    map_get_pointer(&fission.sequences, body->results.items[i]));
}
