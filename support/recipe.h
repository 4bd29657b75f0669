/* How a parameter's initial values are computed, in a form that needs no compiler to follow.
 *
 * The steps run once for each element, and the last one gives it. Whatever isn't random was worked
 * out while compiling, and is a table here. */
#ifndef SLUICE_SUPPORT_RECIPE_H
#define SLUICE_SUPPORT_RECIPE_H

#include "support/scalar.h"
#include "support/vector.h"

typedef enum RecipeKind {
    RECIPE_TABLE, /* `data` is row-major over the parameter's `axes`, and repeats along the rest */
    RECIPE_UNIFORM, /* `data` holds the two ends */
    RECIPE_NORMAL,  /* `data` holds the mean and the deviation */
    RECIPE_SCALAR   /* `op`, on the earlier steps that `operands` number */
} RecipeKind;

typedef struct RecipeStep {
    RecipeKind kind;
    Element element; /* of its result */
    ScalarOp op;
    int operands[3];
    unsigned axes; /* bit i stands for axis i */
    int count;     /* of `data` */
    const Scalar *data;
} RecipeStep;

typedef VECTOR(RecipeStep) Recipe;

/* The type that a scalar step computes in, which is its last operand's. */
static inline Element recipe_operand_element(const Recipe *recipe, const RecipeStep *step) {
    return recipe->items[step->operands[scalar_info(step->op)->arity - 1]].element;
}

#endif
