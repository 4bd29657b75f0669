/* log-products: turns a product in the log semiring into a matrix product.
 *
 *                                                m = max(a, j);  n = max(M, j)
 *     y = logsumexp(a[b, j] + M[j, i], j)   ->   s = exp(a - m) @ exp(M - n)
 *                                                y = attempt { log(s) + m + n } else { as it was }
 *
 * That takes one exponential for each element of a and of M, where there was one for each pair. But
 * if a row and a column peak in different places, every term of their sum may underflow. So the
 * sums are checked, and the old form takes over if one is tiny or a term isn't finite. It stays
 * inside its loop's step, where it needs no memory for all pairs at all steps. */
#include "ir/target/cost.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/attempt.h"
#include "passes/passes.h"
#include "passes/recurrence/named.h"

#include <math.h>

/* The terms that underflow are each below 2e-38, so they are lost in the rounding of such a sum.
 * Its reciprocal, which the gradient has, is far from overflowing. */
#define LEAST_SUM 1e-20
/* This only bounds a search. */
enum { DEEPEST = 6 };

typedef struct LogProducts {
    const Function *function;
    const char *streamed; /* the dimension that the function must stream along, or NULL */
    Map stepwise;         /* in a loop, the values that differ from step to step */
    bool is_in_loop;
} LogProducts;

typedef struct Addend {
    Named tensor; /* its labels are the axes of the sum */
    bool is_negative;
} Addend;
typedef VECTOR(Addend) Addends;

/* logsumexp(the addends' sum, `axis`) */
typedef struct LogSum {
    const Value *pairs;
    int axis;
    Addends addends, sides[2], outside;
} LogSum;

/* Recognising it */

static const Value *beneath_broadcast(const Value *value) {
    return value_defined_by(value, OP_BROADCAST) ? op_operand(value->op, 0) : value;
}

/* Whether the value is elementwise work on constants and on the maximum of the pairs. */
static bool follows_from_maximum(const Value *value, const LogSum *sum, int depth) {
    const Op *op = value->op;
    if (!op || !depth) return false;
    if (op->kind == OP_REDUCE)
        return op->attributes.scalar == SCALAR_MAX && op_operand(op, 0) == sum->pairs &&
               op->attributes.axes.count == 1 && op->attributes.axes.items[0] == sum->axis;
    if (op->kind != OP_ELEMENTWISE && op->kind != OP_STOP_GRADIENT)
        return value_is_splat(value, &(Scalar){0});
    EACH (i, op->operands)
        if (!follows_from_maximum(op_operand(op, i), sum, depth - 1)) return false;
    return true;
}

/* The operand of a logarithm, which may be spelled where(x == 0, -inf, log(x)). */
static const Value *beneath_logarithm(const Value *value) {
    const Op *choice = value_computed_by(value, SCALAR_SELECT);
    const Op *log = value_computed_by(choice ? op_operand(choice, 2) : value, SCALAR_LOG);
    if (!log || !choice) return log ? op_operand(log, 0) : NULL;
    const Op *test = value_computed_by(op_operand(choice, 0), SCALAR_EQUAL);
    bool only_names_zero = test && op_operand(test, 0) == op_operand(log, 0) &&
                           value_is_number(op_operand(test, 1), 0) &&
                           value_is_number(op_operand(choice, 1), -INFINITY);
    return only_names_zero ? op_operand(log, 0) : NULL;
}

/* Matches shift + log(sum(exp(pairs - shift))), or the same without a shift. */
static bool match_log_sum(const Value *logarithm, const Value *shift, LogSum *sum) {
    const Value *mass = beneath_logarithm(logarithm);
    const Op *total = mass ? value_defined_by(mass, OP_REDUCE) : NULL;
    if (!total || total->attributes.scalar != SCALAR_ADD || total->attributes.axes.count != 1 ||
        !value_computed_by(op_operand(total, 0), SCALAR_EXP))
        return false;
    *sum =
        (LogSum){op_operand(op_operand(total, 0)->op, 0), .axis = total->attributes.axes.items[0]};
    if (!shift) return true;
    const Op *difference = value_computed_by(sum->pairs, SCALAR_SUBTRACT);
    if (!difference || beneath_broadcast(op_operand(difference, 1)) != shift ||
        !repeats_along(op_operand(difference, 1), sum->axis))
        return false;
    sum->pairs = op_operand(difference, 0);
    return follows_from_maximum(shift, sum, DEEPEST);
}

/* Whether the value adds tensors of fewer axes, perhaps to another such sum. */
static bool is_spread_sum(const Value *value, int depth) {
    if (!depth ||
        (!value_computed_by(value, SCALAR_ADD) && !value_computed_by(value, SCALAR_SUBTRACT)))
        return false;
    EACH (i, value->op->operands)
        if (value_defined_by(op_operand(value->op, i), OP_BROADCAST) ||
            is_spread_sum(op_operand(value->op, i), depth - 1))
            return true;
    return false;
}

static void find_addends(Arena *arena, Addend whole, Addends *addends, int depth) {
    const Op *op = whole.tensor.value->op;
    Axes labels = whole.tensor.labels;
    if (op && (op->kind == OP_BROADCAST || op->kind == OP_TRANSPOSE)) {
        whole.tensor = (Named){op_operand(op, 0), labels_beneath(op, labels)};
        find_addends(arena, whole, addends, op->kind == OP_BROADCAST ? 0 : depth);
    } else if (op && is_spread_sum(whole.tensor.value, depth)) {
        EACH (i, op->operands) {
            bool is_subtracted = i && op->attributes.scalar == SCALAR_SUBTRACT;
            find_addends(arena,
                         (Addend){{op_operand(op, i), labels}, whole.is_negative != is_subtracted},
                         addends, depth - 1);
        }
    } else {
        PUSH(arena, *addends, whole);
    }
}

static Axes labels_of(Addends addends) {
    Axes labels = {0};
    EACH (i, addends)
        labels = labels_union(labels, addends.items[i].tensor.labels);
    return labels;
}

/* Whether each exponential of this side serves several terms, in one step or in many. */
static bool is_reused(const LogProducts *pass, const LogSum *sum, Addends side) {
    bool is_invariant = pass->is_in_loop;
    EACH (i, side)
        is_invariant &= !set_has(&pass->stepwise, side.items[i].tensor.value);
    return side.count && (is_invariant || labels_of(side).count < value_rank(sum->pairs));
}

/* The second side has the addends with some axis of the result, and the first has the others. */
static bool find_sides(Arena *arena, const LogProducts *pass, LogSum *sum) {
    int rank = value_rank(sum->pairs);
    find_addends(arena, (Addend){{(Value *)sum->pairs, axes_range(0, rank)}, false}, &sum->addends,
                 DEEPEST);
    for (int column = rank - 1; column >= 0; column--) {
        sum->sides[0] = sum->sides[1] = sum->outside = (Addends){0};
        EACH (i, sum->addends) {
            const Axes *labels = &sum->addends.items[i].tensor.labels;
            Addends *list = axes_find(labels, sum->axis) < 0
                                ? &sum->outside
                                : &sum->sides[axes_find(labels, column) >= 0];
            PUSH(arena, *list, sum->addends.items[i]);
        }
        if (column != sum->axis && is_reused(pass, sum, sum->sides[0]) &&
            is_reused(pass, sum, sum->sides[1]))
            return true;
    }
    return false;
}

/* Building it */

static Named build_total(Rewriter *rewriter, Addends addends) {
    Named total = {0};
    EACH (i, addends) {
        Named addend = addends.items[i].tensor;
        addend.value = rewritten(rewriter, addend.value);
        if (addends.items[i].is_negative)
            addend.value = build_unary(rewriter->builder, SCALAR_NEGATE, addend.value);
        total = named_plus(rewriter->builder, total, addend);
    }
    return total;
}

/* An exponential that is NaN becomes zero. The product then stays finite, and so does its gradient,
 * whichever way the attempt goes. */
static Named build_exponentials(Builder *builder, Named side, int axis, Named *shifts) {
    int own = axes_find(&side.labels, axis);
    Value *largest = build_reduce(builder, SCALAR_MAX, side.value, axes_range(own, 1));
    Named shift = {build_stop_gradient(builder, largest), axes_remove(side.labels, own)};
    *shifts = named_plus(builder, *shifts, shift);
    Named powers = named_apply(builder, SCALAR_SUBTRACT, side, shift);
    powers.value = build_unary(builder, SCALAR_EXP, powers.value);
    Value *is_number = build_binary(builder, SCALAR_EQUAL, powers.value, powers.value);
    return named_where(builder, (Named){is_number, powers.labels}, powers, 0);
}

/* A logarithm that is too small is made infinite, so that one sum checks everything. */
static Block *build_fast(Builder *builder, Named sums, Named shifts, Axes labels, Shape shape) {
    block_begin(builder);
    Value *is_safe = build_binary(builder, SCALAR_LESS,
                                  build_number(builder, sums.value, LEAST_SUM), sums.value);
    sums.value = build_unary(builder, SCALAR_LOG, sums.value);
    sums = named_where(builder, (Named){is_safe, sums.labels}, sums, INFINITY);
    Value *result = named_spread(builder, named_plus(builder, sums, shifts), labels, shape);
    return block_end(builder, VALUES(result, build_are_finite(builder, VALUES(result))));
}

static Block *build_exact(Rewriter *rewriter, const LogSum *sum, Value *old) {
    Rewriter copier = {.builder = rewriter->builder};
    EACH (i, sum->addends) {
        Value *addend = sum->addends.items[i].tensor.value;
        rewrite_set(&copier, addend, rewritten(rewriter, addend));
    }
    block_begin_closed(rewriter->builder);
    return block_end(rewriter->builder, VALUES(rewrite_early(&copier, old)));
}

static void build_product(Rewriter *rewriter, const LogSum *sum, Value *old) {
    Builder *builder = rewriter->builder;
    Named shifts = build_total(rewriter, sum->outside), powers[2];
    for (int side = 0; side < 2; side++)
        powers[side] = build_exponentials(builder, build_total(rewriter, sum->sides[side]),
                                          sum->axis, &shifts);
    Named sums = named_contract(builder, powers[0], powers[1], axes_range(sum->axis, 1));
    Axes labels = axes_remove(axes_range(0, value_rank(sum->pairs)), sum->axis);
    Block *fast = build_fast(builder, sums, shifts, labels, old->type.shape);
    rewrite_set(rewriter, old,
                build_attempt(builder, fast, build_exact(rewriter, sum, old)).items[0]);
}

/* One check on all positions would keep them from streaming. */
static bool spans_the_stream(const LogProducts *pass, const Value *pairs) {
    SizeList variables = {0};
    for (int axis = 0; axis < value_rank(pairs); axis++)
        size_collect_variables(value_extent(pairs, axis), &variables);
    EACH (i, variables)
        if (string_equal(size_atom(variables.items[i])->name, pass->streamed)) return true;
    return false;
}

static bool find_product(Arena *arena, const LogProducts *pass, const Op *op, LogSum *sum) {
    const Value *result = op_result(op);
    bool is_found = match_log_sum(result, NULL, sum);
    for (int side = 0; !is_found && value_computed_by(result, SCALAR_ADD) && side < 2; side++)
        is_found = match_log_sum(op_operand(op, side), op_operand(op, !side), sum);
    return is_found && !spans_the_stream(pass, sum->pairs) && find_sides(arena, pass, sum);
}

static void copy_loop(Rewriter *rewriter, const Op *loop) {
    LogProducts *pass = rewriter->context, outer = *pass;
    Arena *arena = rewriter->builder->module->arena;
    const Block *body = loop->regions[0];
    *pass = (LogProducts){outer.function, outer.streamed, .is_in_loop = true};
    set_add_all(arena, &pass->stepwise, body->arguments);
    EACH (i, body->ops)
        if (set_has_any(&pass->stepwise, op_inputs(arena, body->ops.items[i])))
            set_add_all(arena, &pass->stepwise, body->ops.items[i]->results);
    rewrite_copy(rewriter, loop);
    *pass = outer;
}

static bool factor_op(Rewriter *rewriter, const Op *op) {
    const LogProducts *pass = rewriter->context;
    Module *module = rewriter->builder->module;
    LogSum sum;
    if (op->kind == OP_RECUR) copy_loop(rewriter, op);
    if (op->kind != OP_ELEMENTWISE || !find_product(module->arena, pass, op, &sum))
        return op->kind == OP_RECUR;
    build_product(rewriter, &sum, op_result(op));
    module_remark(
        module, "log-products", pass->function, op->span,
        "became a matrix product of exponentials, which is redone exactly if it underflows");
    return true;
}

void find_log_products(Module *module, Function *function, const PassOptions *options) {
    const char *streamed = function->is_vjp ? NULL : options->stream_dimension;
    rewrite_function(module, function, factor_op, &(LogProducts){function, .streamed = streamed});
}
