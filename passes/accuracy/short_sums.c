/* short-sums: gives an entry a second body without compensation, for sequences too short to drift.
 *
 *     recur x_t from s, e {                 if T <= 2048 { recur x_t from s { next s + x_t } }
 *       y = x_t + e               ->        else         { the loop as it was }
 *       next s + y, ...
 *     }
 *
 * The whole body is copied, so that each loop still fuses with the work around it. The kernels that
 * come out equal are shared. A stream has no second body, since it doesn't know its length. */
#include "passes/accuracy/compensation.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

/* Below this share of the work, compensation costs less than a second body is worth. */
#define LEAST_SAVING 0.02

static bool adds_error(const Op *op) {
    return op->kind == OP_ELEMENTWISE && op->attributes.is_compensated;
}

/* The greatest length of the loops around compensated sums, or NULL if the block has no such sum.
 */
static const Size *longest_sum(Sizes *sizes, const Block *block) {
    const Size *longest = NULL;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (adds_error(op) && !longest) longest = size_constant(sizes, 0);
        for (int region = 0; region < op_info(op->kind)->region_count; region++) {
            const Size *inner = longest_sum(sizes, op->regions[region]);
            if (inner && op->attributes.length)
                inner = size_max(inner, size_ceiling(op->attributes.length));
            if (inner) longest = longest ? size_max(longest, inner) : inner;
        }
    }
    return longest;
}

static bool is_known_on_entry(const Function *function, const Size *size) {
    SizeList variables = {0};
    EACH (i, function->dimensions)
        size_collect_variables(function->dimensions.items[i], &variables);
    int count = variables.count;
    size_collect_variables(size, &variables);
    return variables.count == count;
}

/* Removes the compensation from a sum. The errors are then dead, and simplify removes their
 * carries. */
static bool drop_error(Rewriter *rewriter, const Op *op) {
    if (adds_error(op))
        rewrite_set(rewriter, op_result(op), rewritten(rewriter, op_operand(op, 0)));
    return adds_error(op);
}

static Block *build_branch(Builder *builder, const Block *body, Values arguments) {
    block_begin(builder);
    return block_end(builder, rewrite_inline(&(Rewriter){.builder = builder}, body, arguments));
}

static double work_of(Module *module, const Function *function) {
    return size_estimate(block_flops(module, function->body), LONGEST_PLAIN_SUM);
}

void split_short_sums(Module *module, Function *function, const PassOptions *options) {
    const Size *longest = longest_sum(&module->sizes, function->body);
    if (function->role != ROLE_WHOLE || !longest || longest->range.least > LONGEST_PLAIN_SUM ||
        !is_known_on_entry(function, longest))
        return;
    Function plain = *function;
    rewrite_function(module, &plain, drop_error, NULL);
    simplify(module, &plain, options);
    if (longest->range.most <= LONGEST_PLAIN_SUM) function->body = plain.body;
    if (work_of(module, &plain) >= (1 - LEAST_SAVING) * work_of(module, function)) return;

    Builder builder = {module, .span = function->span};
    block_begin(&builder);
    Values arguments = block_arguments_like(&builder, function->body->arguments);
    Value *is_short = build_with_number(&builder, SCALAR_LESS_EQUAL, build_size(&builder, longest),
                                        LONGEST_PLAIN_SUM);
    Block *if_short = build_branch(&builder, plain.body, arguments);
    Block *if_long = build_branch(&builder, function->body, arguments);
    function->body = block_end(&builder, build_if(&builder, is_short, if_short, if_long));
}
