/* merge-weights: makes one product of a sum of linear maps of one input, such as a layer and its
 * low-rank adaptation.
 *
 *     y = x @ W + b + s * (x @ A) @ B        ->        y = x @ (W + s * A @ B) + b
 *
 * The new weight depends on the old ones alone, so `prepare` computes it. A map whose result has
 * another reader is left alone, and so is one whose weight is stored in half precision. */
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"

typedef struct Merging {
    Function *function;
    Uses uses;
    WeightValues weights;
} Merging;

static bool is_read_once(const Merging *merging, const Value *value) {
    return users_of(&merging->uses, value).count == 1;
}

/* Which operand is a fixed scalar that scales the other, or -1. */
static int scale_side(const Merging *merging, const Value *value) {
    bool multiplies = value_computed_by(value, SCALAR_MULTIPLY);
    if (!multiplies && !value_computed_by(value, SCALAR_DIVIDE)) return -1;
    for (int side = !multiplies; side < 2; side++) {
        const Op *spread = value_defined_by(op_operand(value->op, side), OP_BROADCAST);
        if (spread && !spread->attributes.axes.count &&
            is_fixed(&merging->weights, op_operand(spread, 0)))
            return side;
    }
    return -1;
}

/* Which operand is a matrix of weights that maps the other's last axis, or -1. A matrix with one
 * output is a vector. */
static int matrix_side(const Merging *merging, const Value *value) {
    const Op *op = value_defined_by(value, OP_CONTRACT);
    for (int side = 0; op && side < 2; side++) {
        const Attributes *labels = &op->attributes;
        const Axes *matrix = side ? &labels->right : &labels->left;
        Axes input = side ? labels->left : labels->right;
        if (matrix->count > 2 || !input.count ||
            !is_weight(&merging->weights, op_operand(op, side)) ||
            is_fixed(&merging->weights, op_operand(op, !side)))
            continue;
        int summed = axes_find(matrix, LAST(input));
        if (summed < 0 || (matrix->count == 2 && axes_find(&input, matrix->items[!summed]) >= 0))
            continue;
        input.count--;
        if (matrix->count == 2) axes_push(&input, matrix->items[!summed]);
        if (axes_equal(&input, &labels->axes)) return side;
    }
    return -1;
}

/* The input of a scaling or a matrix product that has one reader, or NULL for any other value. */
static Value *step_down(const Merging *merging, const Value *value) {
    if (!is_read_once(merging, value)) return NULL;
    int side = scale_side(merging, value);
    if (side < 0) side = matrix_side(merging, value);
    return side < 0 ? NULL : op_operand(value->op, !side);
}

static bool is_stored_narrow(const Value *weight) {
    while (op_info(weight->op->kind)->is_view)
        weight = op_operand(weight->op, 0);
    return weight->op->kind == OP_PARAMETER &&
           weight->op->attributes.parameter->precision != ELEMENT_F32;
}

/* A term of a sum, as a chain of scalings and matrix products applied to some input. */
typedef struct Chain {
    Value *term, *input;
    int matrices;
    bool is_narrow;
} Chain;
typedef VECTOR(Chain) Chains;

static void find_chains(Arena *arena, const Merging *merging, const Op *sum, Chains *chains) {
    EACH (i, sum->operands) {
        Value *term = op_operand(sum, i);
        if (value_computed_by(term, SCALAR_ADD) && is_read_once(merging, term)) {
            find_chains(arena, merging, term->op, chains);
            continue;
        }
        Chain chain = {term, .input = term};
        for (; step_down(merging, chain.input); chain.input = step_down(merging, chain.input)) {
            int side = matrix_side(merging, chain.input);
            /* A matrix that follows a vector maps some other axis. */
            if (side >= 0 && chain.matrices && value_rank(op_operand(chain.input->op, side)) == 1)
                break;
            chain.matrices += side >= 0;
            chain.is_narrow |= side >= 0 && is_stored_narrow(op_operand(chain.input->op, side));
        }
        PUSH(arena, *chains, chain);
    }
}

static Value *multiply_matrices(Builder *builder, Value *left, Value *right) {
    Axes labels = axes_range(0, value_rank(left)), result = labels;
    Axes mapped = axes_range(labels.count - 1, value_rank(right));
    result.count--;
    if (mapped.count == 2) axes_push(&result, LAST(mapped));
    return build_contract(builder, left, labels, right, mapped, result);
}

/* The chain as one matrix, [inputs, outputs]. */
static Value *build_map(Rewriter *rewriter, const Chain *chain) {
    const Merging *merging = rewriter->context;
    Builder *builder = rewriter->builder;
    Value *map = NULL,
          *scale = build_splat(builder, (Type){.element = chain->term->type.element}, (Scalar){1});
    for (Value *value = chain->term; value != chain->input; value = step_down(merging, value)) {
        const Op *op = value->op;
        int side = matrix_side(merging, value);
        if (side < 0) {
            Value *factor = op_operand(op_operand(op, scale_side(merging, value))->op, 0);
            scale =
                build_binary(builder, op->attributes.scalar, scale, rewritten(rewriter, factor));
            continue;
        }
        const Axes *labels = operand_labels(op, side);
        Value *matrix = rewritten(rewriter, op_operand(op, side));
        if (labels->count == 2 && LAST(*labels) != LAST(op->attributes.axes))
            matrix = build_move_axis(builder, matrix, 0, 1);
        map = map ? multiply_matrices(builder, matrix, map) : matrix;
    }
    return build_binary(builder, SCALAR_MULTIPLY, map,
                        build_broadcast_to(builder, scale, map->type.shape));
}

static bool joins(const Chain *chain, const Chain *base) {
    return chain->input == base->input && chain->matrices && !chain->is_narrow;
}

/* Finds a term of one matrix that another term can merge with. Without such a term, the merged
 * matrix would cost more than the separate ones. */
static const Chain *find_base(Chains chains) {
    EACH (i, chains)
        EACH (j, chains)
            if (i != j && chains.items[i].matrices == 1 && !chains.items[i].is_narrow &&
                joins(&chains.items[j], &chains.items[i]))
                return &chains.items[i];
    return NULL;
}

static bool merge_op(Rewriter *rewriter, const Op *op) {
    const Merging *merging = rewriter->context;
    Builder *builder = rewriter->builder;
    Value *sum = op_result(op);
    if (!value_computed_by(sum, SCALAR_ADD) || !value_is_float(sum)) return false;
    Users users = users_of(&merging->uses, sum);
    if (users.count == 1 && users.items[0] &&
        value_computed_by(op_result(users.items[0]), SCALAR_ADD))
        return false;
    Chains chains = {0};
    find_chains(builder->module->arena, merging, op, &chains);
    const Chain *base = find_base(chains);
    if (!base) return false;
    Value *map = build_map(rewriter, base);
    EACH (i, chains)
        if (&chains.items[i] != base && joins(&chains.items[i], base))
            map = build_binary(builder, SCALAR_ADD, map, build_map(rewriter, &chains.items[i]));
    Value *total = multiply_matrices(builder, rewritten(rewriter, base->input), map);
    EACH (i, chains)
        if (!joins(&chains.items[i], base))
            total =
                build_binary(builder, SCALAR_ADD, total, rewritten(rewriter, chains.items[i].term));
    rewrite_set(rewriter, sum, total);
    module_remark(builder->module, "merge-weights", merging->function, op->span,
                  "linear maps of one input became one weight, which `prepare` computes");
    return true;
}

void merge_weights(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Merging merging = {function, uses_find(module->arena, function->body),
                       weight_values_find(module->arena, function->body)};
    rewrite_function(module, function, merge_op, &merging);
}
