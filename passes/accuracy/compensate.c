/* compensate: keeps a long running total from drifting, by carrying its rounding error along.
 *
 *     recur x_t from s {                     recur x_t from s, e = 0 {
 *       next s + x_t              ->           y = x_t + e
 *     }                                        t = s + y
 *                                              next t, (s - t) + y
 *                                            }
 *
 * A total may also be reset or held by a `where`, or be rescaled to a running maximum, as a
 * softmax's is. A carry that decays forgets its errors, and is left alone. So is one whose terms
 * depend on it, which includes a sum that the model compensates itself.
 *
 * A scatter that may add many updates to one element is only marked here; the lowering compensates
 * it. */
#include "ir/tensor/uses.h"
#include "passes/accuracy/compensation.h"
#include "passes/passes.h"
#include "passes/recurrence/linear.h"

#include <string.h>

typedef struct Compensating {
    const Function *function;
    bool is_on_device;
} Compensating;

/* One carry of a loop whose body is being rebuilt. */
typedef struct Accumulator {
    const Op *loop;
    int carry;
    Map feedback; /* the values that depend on the carry, directly or through another carry */
    Map path;     /* the values that hold the total on its way through the step */
} Accumulator;
typedef VECTOR(Accumulator) Accumulators;

static bool is_running_maximum(const Value *value) {
    value = beneath_views(value);
    if (value_computed_by(value, SCALAR_MAX)) return is_running_maximum(op_operand(value->op, 0));
    return value_defined_by(value, OP_SCAN) &&
           value_computed_by(LAST(value->op->regions[0]->results), SCALAR_MAX);
}

static bool is_from_integer(const Value *value) {
    return value_computed_by(value, SCALAR_CONVERT) && !value_is_float(op_operand(value->op, 0));
}

/* Whether a factor is exactly one in all steps but those that restart or rescale the total. */
static bool is_mostly_one(const Value *factor) {
    factor = beneath_views(factor);
    const Op *op = value_defined_by(factor, OP_ELEMENTWISE);
    if (!op) return value_is_number(factor, 1);
    switch (op->attributes.scalar) {
    case SCALAR_CONVERT: return op_operand(op, 0)->type.element == ELEMENT_BOOL;
    case SCALAR_SELECT: return is_mostly_one(op_operand(op, 1)) || is_mostly_one(op_operand(op, 2));
    case SCALAR_SUBTRACT:
        return value_is_number(op_operand(op, 0), 1) &&
               is_from_integer(beneath_views(op_operand(op, 1)));
    case SCALAR_EXP:
        op = value_computed_by(op_operand(op, 0), SCALAR_SUBTRACT);
        return op && is_running_maximum(op_operand(op, 1));
    default: return false;
    }
}

/* Which operand of an addition or a product on the path is the total. */
static int total_side(const Accumulator *accumulator, const Op *op) {
    return !set_has(&accumulator->path, op_operand(op, 0));
}

static bool continues_total(const Accumulator *accumulator, const Op *op) {
    if (op->kind != OP_ELEMENTWISE || !set_has_any(&accumulator->path, op->operands)) return false;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_SELECT) return true;
    if (scalar != SCALAR_ADD && scalar != SCALAR_SUBTRACT && scalar != SCALAR_MULTIPLY)
        return false;
    int side = total_side(accumulator, op);
    const Value *other = op_operand(op, !side);
    if (set_has(&accumulator->feedback, other)) return false;
    if (scalar == SCALAR_MULTIPLY) return is_mostly_one(loop_input(accumulator->loop, other));
    return scalar == SCALAR_ADD || side == 0;
}

/* Returns whether the carry's next value is the carry with something added. */
static bool find_path(Arena *arena, Accumulator *accumulator) {
    const Block *body = accumulator->loop->regions[0];
    Map added = {0};
    set_add(arena, &accumulator->path, body->arguments.items[accumulator->carry]);
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!continues_total(accumulator, op)) continue;
        set_add(arena, &accumulator->path, op_result(op));
        ScalarOp scalar = op->attributes.scalar;
        if (scalar == SCALAR_ADD || scalar == SCALAR_SUBTRACT || set_has_any(&added, op->operands))
            set_add(arena, &added, op_result(op));
    }
    return set_has(&added, body->results.items[accumulator->carry]);
}

static Accumulators find_accumulators(Arena *arena, const Op *loop) {
    Accumulators accumulators = {0};
    for (int carry = 0; carry < loop->attributes.count; carry++) {
        if (!value_is_float(op_operand(loop, carry))) continue;
        Accumulator accumulator = {loop, .carry = carry};
        add_values_fed_by(arena, loop, carry, &accumulator.feedback);
        if (find_path(arena, &accumulator)) PUSH(arena, accumulators, accumulator);
    }
    return accumulators;
}

/* A value together with its error. `errors` maps each value on the path to its error, and any other
 * value's error is zero. */
static CompensatedSum sum_of(Rewriter *rewriter, const Map *errors, Value *old) {
    Value *total = rewritten(rewriter, old), *error = map_get_pointer(errors, old);
    return (CompensatedSum){total, error ? error : build_number(rewriter->builder, total, 0)};
}

static CompensatedSum build_step(Rewriter *rewriter, const Accumulator *accumulator,
                                 const Map *errors, const Op *op) {
    Builder *builder = rewriter->builder;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_SELECT) {
        Value *condition = rewritten(rewriter, op_operand(op, 0));
        CompensatedSum first = sum_of(rewriter, errors, op_operand(op, 1)),
                       second = sum_of(rewriter, errors, op_operand(op, 2));
        Value *total = build_select(builder, condition, first.total, second.total);
        return (CompensatedSum){total, build_select(builder, condition, first.error, second.error)};
    }
    int side = total_side(accumulator, op);
    CompensatedSum sum = sum_of(rewriter, errors, op_operand(op, side));
    Value *other = rewritten(rewriter, op_operand(op, !side));
    if (scalar == SCALAR_MULTIPLY) {
        Value *total = build_binary(builder, scalar, other, sum.total);
        return (CompensatedSum){total, build_binary(builder, scalar, other, sum.error)};
    }
    if (scalar == SCALAR_SUBTRACT) other = build_unary(builder, SCALAR_NEGATE, other);
    return build_compensated_add(builder, sum, other);
}

static void rewrite_step(Rewriter *rewriter, Accumulators accumulators, Map *errors, const Op *op) {
    EACH (i, accumulators) {
        if (!set_has(&accumulators.items[i].path, op_result(op))) continue;
        rewriter->builder->span = op->span;
        CompensatedSum sum = build_step(rewriter, &accumulators.items[i], errors, op);
        if (!sum.total->name) sum.total->name = op_result(op)->name;
        rewrite_set(rewriter, op_result(op), sum.total);
        map_set_pointer(rewriter->builder->module->arena, errors, op_result(op), sum.error);
        return;
    }
    rewrite_op(rewriter, op);
}

/* The list, with `more` put in after its first `count` items. */
static Values spliced(Arena *arena, Values values, int count, Values more) {
    Values all = values_part(values, 0, count);
    values_append(arena, &all, more);
    values_append(arena, &all, values_part(values, count, values.count));
    return all;
}

/* The right side of a scan's operator may be a total too, and so comes with an error of its own. */
static void take_errors_of_terms(Rewriter *rewriter, Values terms, Accumulators accumulators) {
    EACH (i, accumulators) {
        Value *term = terms.items[accumulators.items[i].carry],
              *error = block_argument(rewriter->builder, term->type, NULL);
        rewrite_set(rewriter, term,
                    build_binary(rewriter->builder, SCALAR_ADD, rewritten(rewriter, term), error));
    }
}

/* Rebuilds the body with the errors as extra carries, after the loop's own. */
static Block *rebuild_body(Rewriter *rewriter, const Op *loop, Accumulators accumulators,
                           OpKind kind) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    const Block *body = loop->regions[0];
    int count = loop->attributes.count;
    Values carries = values_part(body->arguments, 0, count), last_errors = {0},
           steps = values_part(body->arguments, count, body->arguments.count);
    Map errors = {0};
    block_begin(builder);
    rewrite_set_all(rewriter, carries, block_arguments_like(builder, carries));
    EACH (i, accumulators) {
        const Value *carry = carries.items[accumulators.items[i].carry];
        map_set_pointer(arena, &errors, carry, block_argument(builder, carry->type, "error"));
    }
    rewrite_set_all(rewriter, steps, block_arguments_like(builder, steps));
    if (kind == OP_SCAN) take_errors_of_terms(rewriter, steps, accumulators);
    EACH (i, body->ops)
        rewrite_step(rewriter, accumulators, &errors, body->ops.items[i]);
    EACH (i, accumulators)
        PUSH(arena, last_errors,
             map_get_pointer(&errors, body->results.items[accumulators.items[i].carry]));
    Values results = rewritten_all(rewriter, body->results);
    if (loop->kind != kind) results = spliced(arena, results, count, results);
    builder->span = loop->span;
    return block_end(builder, spliced(arena, results, count, last_errors));
}

/* `kind` is the loop's own, or makes a recur of a scan. */
static void rebuild_loop(Rewriter *rewriter, const Op *loop, Accumulators accumulators,
                         OpKind kind) {
    Builder *builder = rewriter->builder;
    Arena *arena = builder->module->arena;
    int count = loop->attributes.count;
    Values operands = rewritten_all(rewriter, loop->operands), zeros = {0};
    EACH (i, accumulators)
        PUSH(arena, zeros, build_number(builder, operands.items[accumulators.items[i].carry], 0));
    Attributes attributes = loop->attributes;
    attributes.count += accumulators.count;
    attributes.data = NULL;
    if (kind == OP_SCAN) {
        attributes.is_compensated = count == 1;
        Scalar *identity = NEW_ARRAY(arena, Scalar, attributes.count);
        attributes.data = memcpy(identity, loop->attributes.data, (size_t)count * sizeof *identity);
        EACH (i, accumulators) {
            Value *no_errors =
                build_number(builder, operands.items[count + accumulators.items[i].carry], 0);
            PUSH(arena, operands, no_errors);
        }
    }
    Block *body = rebuild_body(rewriter, loop, accumulators, kind);
    Values results =
        build_loop(builder, kind, attributes, spliced(arena, operands, count, zeros), body);
    EACH (i, loop->results)
        rewrite_set(rewriter, loop->results.items[i],
                    results.items[i < count ? i : i + accumulators.count]);
}

/* A scan that only adds stays a scan. Any other does so only for a GPU. A CPU would sweep it, and
 * gain nothing for the extra terms. */
static bool compensate_loop(Rewriter *rewriter, const Op *loop) {
    const Compensating *compensating = rewriter->context;
    Module *module = rewriter->builder->module;
    if (loop->attributes.length->range.most <= LONGEST_PLAIN_SUM || loop->attributes.is_compensated)
        return false;
    Accumulators accumulators = find_accumulators(module->arena, loop);
    if (!accumulators.count) return false;
    bool only_adds = loop->kind == OP_SCAN && loop->attributes.count == 1;
    rebuild_loop(rewriter, loop, accumulators,
                 only_adds || compensating->is_on_device ? loop->kind : OP_RECUR);
    module_remark(module, "compensate", compensating->function, loop->span,
                  "carries its total's rounding error along, so that the total doesn't drift");
    return true;
}

/* Marks a scatter for compensation, unless its indices are plain positions, as in the gradient of a
 * window: those collide only a few times each. */
static bool compensate_scatter(Rewriter *rewriter, const Op *scatter) {
    const Value *indices = op_operand(scatter, 1);
    Shape updates = indices->type.shape;
    for (int i = 0; i < scatter->attributes.count; i++)
        updates = shape_remove(updates, 0);
    Builder *builder = rewriter->builder;
    if (scatter->attributes.scalar != SCALAR_ADD || !value_is_float(op_result(scatter)) ||
        shape_count(&builder->module->sizes, &updates)->range.most <= LONGEST_PLAIN_SUM ||
        value_defined_by(beneath_views(indices), OP_IOTA))
        return false;
    Op marked = *scatter;
    marked.attributes.is_compensated = true;
    rewrite_copy(rewriter, &marked);
    return true;
}

static bool compensate_op(Rewriter *rewriter, const Op *op) {
    if (op->kind == OP_SCATTER) return compensate_scatter(rewriter, op);
    return (op->kind == OP_RECUR || op->kind == OP_SCAN) && compensate_loop(rewriter, op);
}

void compensate(Module *module, Function *function, const PassOptions *options) {
    rewrite_function(module, function, compensate_op,
                     &(Compensating){function, options->platform.device != NULL});
}
