#include "ir/tensor/recipe_text.h"

#include "ir/tensor/syntax.h"

static const char *const KIND_NAMES[RECIPE_SCALAR] = {"table", "uniform", "normal"};

static void print_axes(Text *out, unsigned axes) {
    text_append(out, "[");
    for (int axis = 0, count = 0; axis < MAX_RANK; axis++)
        if (axes >> axis & 1) text_format(out, "%s%d", count++ ? ", " : "", axis);
    text_append(out, "]");
}

static void print_step(Text *out, const RecipeStep *step) {
    bool is_scalar = step->kind == RECIPE_SCALAR;
    text_format(out, "%s %s", element_name(step->element),
                is_scalar ? scalar_info(step->op)->name : KIND_NAMES[step->kind]);
    if (step->kind == RECIPE_TABLE) print_axes(out, step->axes);
    text_append(out, "(");
    for (int i = 0; i < (is_scalar ? scalar_info(step->op)->arity : step->count); i++) {
        if (i) text_append(out, ", ");
        if (is_scalar)
            text_format(out, "%d", step->operands[i]);
        else
            ir_print_scalar(out, step->element, step->data[i]);
    }
    text_append(out, ")");
}

void recipe_print(Text *out, const Recipe *recipe) {
    text_append(out, "(");
    EACH (i, *recipe) {
        if (i) text_append(out, ", ");
        print_step(out, &recipe->items[i]);
    }
    text_append(out, ")");
}

/* data = ("table" "[" integer,* "]" | "uniform" | "normal") "(" scalar,* ")" */
static void parse_data(IrLexer *lexer, RecipeStep *step, int rank) {
    if (step->kind == RECIPE_TABLE) {
        ir_expect(lexer, "[");
        for (int i = 0; ir_list_continues(lexer, i, "]"); i++)
            step->axes |= 1U << ir_read_integer(lexer, 0, rank - 1);
    }
    VECTOR(Scalar) data = {0};
    ir_expect(lexer, "(");
    while (ir_list_continues(lexer, data.count, ")"))
        PUSH(lexer->arena, data, ir_read_scalar(lexer, step->element));
    step->count = data.count;
    step->data = data.items;
}

/* operation = name "(" integer,* ")" */
static void parse_operation(IrLexer *lexer, RecipeStep *step, int position) {
    if (!ir_accept_scalar_op(lexer, &step->op)) ir_fail_expected(lexer, "an operation");
    for (int i = 0; i < scalar_info(step->op)->arity; i++) {
        ir_expect(lexer, i ? "," : "(");
        step->operands[i] = (int)ir_read_integer(lexer, 0, position - 1);
    }
    ir_expect(lexer, ")");
}

/* step = element (data | operation) */
static RecipeStep parse_step(IrLexer *lexer, int position, int rank) {
    RecipeStep step = {0};
    while (step.element < TENSOR_ELEMENT_COUNT && !ir_accept(lexer, element_name(step.element)))
        step.element++;
    if (step.element == TENSOR_ELEMENT_COUNT) ir_fail_expected(lexer, "an element type");
    if (lexer->failed) return step;
    while (step.kind < RECIPE_SCALAR && !ir_accept(lexer, KIND_NAMES[step.kind]))
        step.kind++;
    if (step.kind == RECIPE_SCALAR)
        parse_operation(lexer, &step, position);
    else
        parse_data(lexer, &step, rank);
    return step;
}

static bool table_fits(const RecipeStep *table, const Shape *shape) {
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (table->axes >> axis & 1) count *= (double)size_value(shape->extents[axis]);
    return count == table->count;
}

static bool operation_fits(const Recipe *recipe, const RecipeStep *step) {
    const ScalarInfo *info = scalar_info(step->op);
    Element operand = recipe_operand_element(recipe, step);
    for (int i = 0; i < info->arity; i++) {
        Element wanted = step->op == SCALAR_SELECT && !i ? ELEMENT_BOOL : operand;
        if (recipe->items[step->operands[i]].element != wanted) return false;
    }
    Element result = scalar_is_comparison(step->op) ? ELEMENT_BOOL : operand;
    return (info->takes >> operand & 1) && (step->op == SCALAR_CONVERT || step->element == result);
}

static bool step_fits(const Recipe *recipe, const RecipeStep *step, const Shape *shape) {
    if (step->kind == RECIPE_TABLE) return table_fits(step, shape);
    if (step->kind == RECIPE_SCALAR) return operation_fits(recipe, step);
    return step->element == ELEMENT_F32 && step->count == 2;
}

/* recipe = "(" step,* ")" */
Recipe recipe_parse(IrLexer *lexer, const Type *type) {
    Recipe recipe = {0};
    Span span = lexer->token.span;
    ir_expect(lexer, "(");
    while (ir_list_continues(lexer, recipe.count, ")"))
        PUSH(lexer->arena, recipe, parse_step(lexer, recipe.count, type->shape.rank));
    if (lexer->failed) return (Recipe){0};
    bool fits =
        recipe.count && LAST(recipe).element == type->element && shape_is_static(&type->shape);
    EACH (i, recipe)
        fits = fits && step_fits(&recipe, &recipe.items[i], &type->shape);
    if (!fits) ir_fail(lexer, span, "these steps don't compute the parameter's type");
    return recipe;
}
