/* absorb: moves into a loop the wide work around it, if all that enters and leaves it is narrow.
 *
 *     S = cumsum(outer(k, v), T)               y = recur q_t, k_t, v_t from S {
 *     y = contract q, S                ->        S = S + outer(k_t, v_t)
 *                                                yield contract q_t, S
 *                                              }
 *
 * So a layer's parallel form meets its recurrent one, which matrix-states reads. This is the
 * inverse of hoist, for the values that hoist would leave in the loop. A step keeps the time axis,
 * with an extent of one, for normalize to drop. */
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"

/* This bounds the searches, and only limits compile time. */
enum { DEEPEST_WORK = 10 };

typedef struct Scope {
    Uses uses;
    Map loops; /* those of the block that is being rewritten */
} Scope;

/* A value, and which of its axes the loop goes along. That may be AXIS_ABSENT. */
typedef struct Sequence {
    Value *value;
    int axis;
} Sequence;

typedef struct Absorption {
    Rewriter *rewriter;
    const Scope *scope;
    const Op *loop;
    Value *output;            /* the loop's only result that is used */
    VECTOR(Sequence) sources; /* the narrow values that the new loop takes */
    Values slices;            /* their values in one step */
    Value *yielded;           /* that of `output` */
} Absorption;

static bool works_by_position(const Op *op) {
    return op && !op_can_fail(op) &&
           (op->kind == OP_ELEMENTWISE || op->kind == OP_BROADCAST || op->kind == OP_TRANSPOSE ||
            op->kind == OP_RESHAPE || (op->kind == OP_CONTRACT && !summed_shape(op).rank));
}

static bool is_only_output(const Scope *scope, const Value *value) {
    const Op *loop = value->op;
    EACH (i, loop->results)
        if (users_of(&scope->uses, loop->results.items[i]).count !=
            (loop->results.items[i] == value && i >= loop->attributes.count))
            return false;
    return true;
}

/* Finds a loop whose output leads to this operation and nowhere else. Returns the axis of the
 * result that its steps go along, or a negative number. */
static int find_loop(Absorption *absorption, const Op *op, int depth) {
    const Scope *scope = absorption->scope;
    EACH (i, op->operands) {
        Value *operand = op_operand(op, i);
        int axis = AXIS_ABSENT;
        if (set_has(&scope->loops, operand->op) && is_only_output(scope, operand)) {
            absorption->loop = operand->op;
            absorption->output = operand;
            axis = 0;
        } else if (depth && works_by_position(operand->op) &&
                   users_of(&scope->uses, operand).count == 1) {
            axis = find_loop(absorption, operand->op, depth - 1);
        }
        if (axis < 0) continue;
        axis = iterator_of_axis(op, i, axis);
        return axis < value_rank(op_result(op)) ? axis : AXIS_MIXED;
    }
    return AXIS_ABSENT;
}

static Sequence operand_of(Sequence result, int operand) {
    const Op *op = result.value->op;
    return (Sequence){op_operand(op, operand), operand_axis(op, operand, result.axis)};
}

static int find_source(const Absorption *absorption, Sequence sequence) {
    EACH (i, absorption->sources)
        if (absorption->sources.items[i].value == sequence.value &&
            absorption->sources.items[i].axis == sequence.axis)
            return i;
    return -1;
}

static double elements_of(const Value *value) {
    return typical_elements(&value->type.shape);
}

/* Returns false if the value is wide, and can't be made one step at a time. */
static bool add_sources(Absorption *absorption, Sequence sequence, int depth) {
    if (sequence.axis < 0) return sequence.axis == AXIS_ABSENT;
    if (sequence.value == absorption->output) return sequence.axis == 0;
    if (is_far_wider(elements_of(absorption->output), elements_of(sequence.value))) {
        if (find_source(absorption, sequence) < 0)
            PUSH(absorption->rewriter->builder->module->arena, absorption->sources, sequence);
        return true;
    }
    if (!depth || !works_by_position(sequence.value->op)) return false;
    EACH (i, sequence.value->op->operands)
        if (!add_sources(absorption, operand_of(sequence, i), depth - 1)) return false;
    return true;
}

/* A product with a weight is left outside, where it is one product for all the steps. */
static bool takes_only_narrow_values(Absorption *absorption, Sequence sum) {
    const Op *loop = absorption->loop;
    EACH (i, sum.value->op->operands)
        if (operand_of(sum, i).axis < 0 ||
            !add_sources(absorption, operand_of(sum, i), DEEPEST_WORK))
            return false;
    for (int i = loop->attributes.count; i < loop->operands.count; i++)
        if (!add_sources(absorption, (Sequence){op_operand(loop, i), 0}, DEEPEST_WORK))
            return false;
    double passing = elements_of(sum.value);
    EACH (i, absorption->sources)
        passing += elements_of(absorption->sources.items[i].value);
    return is_far_wider(elements_of(absorption->output), passing);
}

static Shape step_shape(Builder *builder, Sequence sequence) {
    return shape_with(sequence.value->type.shape, sequence.axis,
                      size_constant(&builder->module->sizes, 1));
}

static Value *build_step(const Absorption *absorption, Sequence sequence) {
    Builder *builder = absorption->rewriter->builder;
    if (sequence.axis < 0) return rewritten(absorption->rewriter, sequence.value);
    int source = find_source(absorption, sequence);
    if (source >= 0 || sequence.value == absorption->output)
        return build_reshape(builder,
                             source >= 0 ? absorption->slices.items[source] : absorption->yielded,
                             step_shape(builder, sequence));
    Values operands = {0};
    EACH (i, sequence.value->op->operands)
        PUSH(builder->module->arena, operands, build_step(absorption, operand_of(sequence, i)));
    return build_like(builder, sequence.value->op, operands, step_shape(builder, sequence));
}

static Value *build_slice_of(const Absorption *absorption, Sequence sequence) {
    return build_reshape(absorption->rewriter->builder, build_step(absorption, sequence),
                         shape_remove(sequence.value->type.shape, sequence.axis));
}

static Block *build_body(Absorption *absorption, Sequence sum) {
    Builder *builder = absorption->rewriter->builder;
    Arena *arena = builder->module->arena;
    const Op *loop = absorption->loop;
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count;
    block_begin(builder);
    Values arguments = block_arguments_like(builder, values_part(body->arguments, 0, carries));
    EACH (i, absorption->sources) {
        Sequence source = absorption->sources.items[i];
        Type type = {source.value->type.element,
                     shape_remove(source.value->type.shape, source.axis)};
        PUSH(arena, absorption->slices, block_argument(builder, type, source.value->name));
    }
    for (int i = carries; i < loop->operands.count; i++)
        PUSH(arena, arguments, build_slice_of(absorption, (Sequence){op_operand(loop, i), 0}));
    Values yields = rewrite_inline(absorption->rewriter, body, arguments), results = {0};
    absorption->yielded = yields.items[values_find(loop->results, absorption->output)];
    values_append(arena, &results, values_part(yields, 0, carries));
    PUSH(arena, results, build_slice_of(absorption, sum));
    return block_end(builder, results);
}

static bool absorb_sum(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Absorption absorption = {rewriter, .scope = rewriter->context};
    Sequence sum = {op_result(op), find_loop(&absorption, op, DEEPEST_WORK)};
    if (sum.axis < 0 || !takes_only_narrow_values(&absorption, sum)) return false;
    const Op *loop = absorption.loop;
    Values operands =
        rewritten_all(rewriter, values_part(loop->operands, 0, loop->attributes.count));
    EACH (i, absorption.sources) {
        Sequence source = absorption.sources.items[i];
        PUSH(builder->module->arena, operands,
             build_move_axis(builder, rewritten(rewriter, source.value), source.axis, 0));
    }
    Values results =
        build_loop(builder, OP_RECUR, loop->attributes, operands, build_body(&absorption, sum));
    rewrite_set(rewriter, sum.value, build_move_axis(builder, LAST(results), 0, sum.axis));
    return true;
}

static bool absorb_op(Rewriter *rewriter, const Op *op) {
    Scope *scope = rewriter->context;
    if (op->kind == OP_REDUCE || op->kind == OP_CONTRACT) return absorb_sum(rewriter, op);
    if (!op->regions[0]) return false;
    Map outer = scope->loops;
    scope->loops = (Map){0};
    rewrite_copy(rewriter, op);
    scope->loops = outer;
    if (op->kind == OP_RECUR && op->attributes.form == LOOP_FORM_OPEN)
        set_add(rewriter->builder->module->arena, &scope->loops, op);
    return true;
}

void absorb_wide_work(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Scope scope = {.uses = uses_find(module->arena, function->body)};
    rewrite_function(module, function, absorb_op, &scope);
}
