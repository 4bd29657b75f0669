/* Rebuilds tensor IR, operation by operation. A pass is a rule that handles the operations it cares
 * about; the rest are copied, and folded on the way. */
#ifndef SLUICE_IR_TENSOR_REWRITE_H
#define SLUICE_IR_TENSOR_REWRITE_H

#include "ir/tensor/build.h"

typedef struct Rewriter Rewriter;

/* Returns false to have the operation copied. Otherwise it has set each result that is used. */
typedef bool RewriteRule(Rewriter *rewriter, const Op *op);

struct Rewriter {
    Builder *builder;
    RewriteRule *rule; /* may be NULL */
    void *context;
    Map replacements;
    const Size *variable, *substitute; /* if set, copies use the second in place of the first */
};

/* Returns an old value's replacement, or the value itself if it has none. */
Value *rewritten(const Rewriter *rewriter, Value *old);
Values rewritten_all(const Rewriter *rewriter, Values old);
void rewrite_set(Rewriter *rewriter, const Value *old, Value *replacement);
void rewrite_set_all(Rewriter *rewriter, Values old, Values replacements);

/* Rewrites the operation by the rule, or with rewrite_copy if the rule declines. */
void rewrite_op(Rewriter *rewriter, const Op *op);
/* Builds the same operation on the rewritten operands. The rule applies inside its regions. */
void rewrite_copy(Rewriter *rewriter, const Op *op);
/* Rewrites a value and everything that it is computed from, before the walk reaches them. */
Value *rewrite_early(Rewriter *rewriter, Value *old);
/* Adds a block's operations to the open block, and returns what stands for its results. */
Values rewrite_inline(Rewriter *rewriter, const Block *block, Values arguments);
Block *rewrite_block(Rewriter *rewriter, const Block *block);
void rewrite_function(Module *module, Function *function, RewriteRule *rule, void *context);

/* Puts one dimension in the place of another, throughout the module. */
void module_replace_dimension(Module *module, const Size *old, const Size *replacement);

/* Adds arguments to the open block, with the types and names of `models`. */
Values block_arguments_like(Builder *builder, Values models);
/* Builds a copy of `op`, which must not be a loop or a branch, with other operands and another
 * result shape. */
Value *build_like(Builder *builder, const Op *op, Values operands, Shape shape);

#endif
