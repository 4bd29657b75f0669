#include "passes/recurrence/matrix/form.h"

#include "ir/target/cost.h"
#include "passes/analysis/describe.h"
#include "passes/recurrence/batch.h"
#include "passes/recurrence/matrix/terms.h"

/* A chunk adds axes for time, for the source and for a saved copy. */
enum { MOST_AXES = MAX_RANK - 4 };

typedef struct Analysis {
    Arena *arena;
    MatrixStep *step;
    int carry_count;
    const Op *op; /* the operation that is being analysed */
    int next_label;
} Analysis;

static bool refuse(const Analysis *analysis, const char *reason) {
    analysis->step->reason = reason;
    analysis->step->obstacle = analysis->op;
    return false;
}

static bool refuse_op(const Analysis *analysis) {
    return refuse(analysis,
                  string_format(analysis->arena, "passes through %s", describe_op(analysis->op)));
}

static const MatrixForm *form_of(const Analysis *analysis, const Value *value) {
    return map_get_pointer(&analysis->step->forms, value);
}

static bool set_form(Analysis *analysis, const Value *value, MatrixForm form) {
    map_set_pointer(analysis->arena, &analysis->step->forms, value,
                    arena_copy(analysis->arena, &form, sizeof form));
    return (form.scales.count <= MOST_TERMS && form.writes.count <= MOST_TERMS &&
            form.labels.count <= MOST_AXES && analysis->next_label < LABEL_STATE - MAX_RANK) ||
           refuse(analysis, "has too many terms or axes");
}

static MatrixForm form_times(Arena *arena, MatrixForm form, Product product) {
    form.scales = products_times(arena, form.scales, product);
    form.writes = products_times(arena, form.writes, product);
    return form;
}

/* Views and elementwise operations */

static bool analyse_view(Analysis *analysis, const Op *op) {
    MatrixForm form = *form_of(analysis, op_operand(op, 0));
    const Axes *axes = &op->attributes.axes, old = form.labels;
    form.labels.count = value_rank(op_result(op));
    EACH (axis, form.labels) {
        int source = op->kind == OP_TRANSPOSE ? axes->items[axis] : axes_find(axes, axis);
        form.labels.items[axis] =
            (signed char)(source < 0 ? analysis->next_label++ : old.items[source]);
    }
    return set_form(analysis, op_result(op), form);
}

/* An operand of a sum with `held`. If it doesn't hold the state, all its terms are writes. */
static MatrixForm summand(const Analysis *analysis, const MatrixForm *held, Value *operand) {
    if (form_of(analysis, operand)) return *form_of(analysis, operand);
    return (MatrixForm){held->matrix, held->labels,
                        .writes = expand_sum(analysis->arena, (Named){operand, held->labels})};
}

static bool analyse_sum(Analysis *analysis, const Op *op, const MatrixForm *held) {
    Arena *arena = analysis->arena;
    ScalarOp scalar = op->attributes.scalar;
    MatrixForm left = summand(analysis, held, op_operand(op, scalar == SCALAR_SELECT)),
               right = summand(analysis, held, LAST(op->operands));
    if (left.matrix != right.matrix || !axes_equal(&left.labels, &right.labels))
        return refuse(analysis, "is added to another state, or to its own transpose");
    if (scalar == SCALAR_SUBTRACT) right = form_times(arena, right, (Product){.is_negative = true});
    if (scalar == SCALAR_SELECT) {
        Named condition = {op_operand(op, 0), held->labels};
        left = form_times(arena, left, single_factor(arena, condition, FACTOR_WHERE));
        right = form_times(arena, right, single_factor(arena, condition, FACTOR_UNLESS));
    }
    left.scales = products_plus(arena, left.scales, right.scales);
    left.writes = products_plus(arena, left.writes, right.writes);
    return set_form(analysis, op_result(op), left);
}

static bool analyse_elementwise(Analysis *analysis, const Op *op) {
    Arena *arena = analysis->arena;
    ScalarOp scalar = op->attributes.scalar;
    const MatrixForm *first = form_of(analysis, op_operand(op, scalar == SCALAR_SELECT)),
                     *last = form_of(analysis, LAST(op->operands)), *held = first ? first : last;
    if (scalar == SCALAR_ADD || scalar == SCALAR_SUBTRACT || scalar == SCALAR_SELECT)
        return analyse_sum(analysis, op, held);
    Named other = {op_operand(op, first && scalar != SCALAR_NEGATE && op->operands.count > 1),
                   held->labels};
    Product factor = {.is_negative = true};
    if (scalar == SCALAR_MULTIPLY && first && last)
        return refuse(analysis, "is multiplied by a state");
    if (scalar == SCALAR_MULTIPLY)
        factor = expand_product(arena, other);
    else if (scalar == SCALAR_DIVIDE && !last)
        factor = single_factor(arena, other, FACTOR_OVER);
    else if (scalar != SCALAR_NEGATE)
        return refuse_op(analysis);
    return set_form(analysis, op_result(op), form_times(arena, *held, factor));
}

/* Reads */

/* Moves the factors that the whole of a value has into the query, and returns the form of what is
 * left. So a read of a scaled state is a read of the state, with a scaled query. */
static const MatrixForm *take_common_factors(const Analysis *analysis, const Value *value,
                                             Product *query) {
    const MatrixForm *form = form_of(analysis, value);
    const Op *op = value->op;
    int carry = analysis->step->matrices.items[form->matrix].carry;
    if (!op || value == analysis->step->body->results.items[carry]) return form;
    if (op_info(op->kind)->is_view) return take_common_factors(analysis, op_operand(op, 0), query);
    if (!value_computed_by(value, SCALAR_MULTIPLY)) return form;
    int side = !form_of(analysis, op_operand(op, 0));
    Product other = expand_product(analysis->arena, (Named){op_operand(op, !side), form->labels});
    *query = product_times(analysis->arena, *query, other);
    return take_common_factors(analysis, op_operand(op, side), query);
}

static bool add_read(Analysis *analysis, const Value *held, Product query, Axes summed,
                     Named result) {
    const MatrixForm *form = take_common_factors(analysis, held, &query);
    Matrix *matrix = &analysis->step->matrices.items[form->matrix];
    summed = labels_union(summed, (Axes){0});
    if (!matrix->keys.count) matrix->keys = summed;
    if (!summed.count || !axes_equal(&summed, &matrix->keys) ||
        !labels_within(summed, matrix->labels) || !labels_within(form->labels, matrix->labels))
        return refuse(analysis, "is read along two different axes");
    Axes given = labels_union(matrix->labels, product_labels(query));
    if (!labels_within(result.labels, given) || given.count > MOST_AXES) return refuse_op(analysis);
    set_add(analysis->arena, &analysis->step->dependent, result.value);
    PUSH(analysis->arena, analysis->step->reads, (Read){analysis->op, result, form, query});
    return true;
}

static bool analyse_reduction(Analysis *analysis, const Op *op) {
    if (op->attributes.scalar != SCALAR_ADD) return refuse_op(analysis);
    Axes labels = form_of(analysis, op_operand(op, 0))->labels, summed = {0}, kept = {0};
    EACH (axis, labels)
        axes_push(axes_find(&op->attributes.axes, axis) < 0 ? &kept : &summed, labels.items[axis]);
    return add_read(analysis, op_operand(op, 0), (Product){0}, summed,
                    (Named){op_result(op), kept});
}

/* A square matrix that multiplies the state. It sums over the label `key`, and gives `fresh`. */
typedef struct Transition {
    const Value *held;
    int key, fresh;
} Transition;

static Product with_key_label(Arena *arena, Product product, Transition transition) {
    product = product_times(arena, product, (Product){0});
    EACH (i, product.factors) {
        Named *tensor = &product.factors.items[i].tensor;
        *tensor = named_renamed(*tensor, transition.fresh, transition.key);
    }
    return product;
}

/* An outer product in a transition reads the state with one vector, and writes with the other. */
static bool add_outer_product(Analysis *analysis, Transition transition, Product term,
                              MatrixForm *sum) {
    Arena *arena = analysis->arena;
    Product query = {0}, write = {.is_negative = term.is_negative};
    EACH (i, term.factors) {
        Factor factor = term.factors.items[i];
        if (axes_find(&factor.tensor.labels, transition.key) < 0)
            PUSH(arena, write.factors, factor);
        else
            PUSH(arena, query.factors, factor);
    }
    Axes key = axes_range(transition.key, 1), asked = product_labels(query);
    if (axes_find(&asked, transition.fresh) >= 0)
        return refuse(analysis, "is multiplied by a full matrix");
    Named result = {NEW(arena, Value),
                    labels_without(form_of(analysis, transition.held)->labels, key)};
    write = with_key_label(arena, write, transition);
    PUSH(arena, write.factors, (Factor){result, FACTOR_TIMES});
    sum->writes = products_plus(arena, sum->writes, (Products){&write, 1, 0});
    return add_read(analysis, transition.held, query, key, result);
}

/* Removes an identity matrix from the term, and returns whether it had one. */
static bool take_identity(Product *term, Transition transition) {
    EACH (i, term->factors) {
        Factor *factor = &term->factors.items[i];
        if (!is_identity(factor) || axes_find(&factor->tensor.labels, transition.key) < 0 ||
            axes_find(&factor->tensor.labels, transition.fresh) < 0)
            continue;
        *factor = term->factors.items[--term->factors.count];
        return true;
    }
    return false;
}

static bool has_square_factor(Product term, Transition transition) {
    Axes both = {2, {(signed char)transition.key, (signed char)transition.fresh}};
    EACH (i, term.factors)
        if (labels_within(both, term.factors.items[i].tensor.labels)) return true;
    return false;
}

static bool analyse_transition(Analysis *analysis, Transition transition, Named square,
                               Axes labels) {
    Arena *arena = analysis->arena;
    const MatrixForm *held = form_of(analysis, transition.held);
    MatrixForm sum = {held->matrix,
                      .labels = labels_renamed(labels, transition.fresh, transition.key)};
    Products terms = expand_sum(arena, square);
    EACH (i, terms) {
        Product term = terms.items[i];
        if (!take_identity(&term, transition)) {
            if (!add_outer_product(analysis, transition, term, &sum)) return false;
            continue;
        }
        if (has_square_factor(term, transition))
            return refuse(analysis, "is multiplied by a full matrix");
        MatrixForm scaled = form_times(arena, *held, with_key_label(arena, term, transition));
        sum.scales = products_plus(arena, sum.scales, scaled.scales);
        sum.writes = products_plus(arena, sum.writes, scaled.writes);
    }
    return set_form(analysis, op_result(analysis->op), sum);
}

/* Translates a contraction's own labels. One that isn't `known` gets a new label. */
static Axes translate(Analysis *analysis, Axes labels, int *known) {
    EACH (i, labels) {
        int *label = &known[(unsigned char)labels.items[i]];
        if (!*label) *label = analysis->next_label++;
        labels.items[i] = (signed char)*label;
    }
    return labels;
}

static bool analyse_contraction(Analysis *analysis, const Op *op) {
    int side = !form_of(analysis, op_operand(op, 0)), known[UINT8_MAX + 1] = {0};
    if (!side && form_of(analysis, op_operand(op, 1)))
        return refuse(analysis, "is multiplied by a state");
    const Value *held = op_operand(op, side);
    Axes labels = form_of(analysis, held)->labels;
    EACH (axis, labels)
        known[(unsigned char)operand_labels(op, side)->items[axis]] = (int)labels.items[axis];
    Named other = {op_operand(op, !side), translate(analysis, *operand_labels(op, !side), known)};
    Named result = {op_result(op), translate(analysis, op->attributes.axes, known)};
    Axes summed = labels_without(labels, result.labels),
         fresh = labels_without(result.labels, labels);
    if (summed.count == 1 && fresh.count == 1 &&
        value_extent(other.value, axes_find(&other.labels, summed.items[0])) ==
            value_extent(other.value, axes_find(&other.labels, fresh.items[0])))
        return analyse_transition(analysis, (Transition){held, summed.items[0], fresh.items[0]},
                                  other, result.labels);
    if (analysis->next_label >= LABEL_STATE - MAX_RANK) return refuse_op(analysis);
    return add_read(analysis, held, expand_product(analysis->arena, other), summed, result);
}

/* The whole step */

static bool analyse_op(Analysis *analysis, const Op *op) {
    MatrixStep *step = analysis->step;
    Values inputs = op_inputs(analysis->arena, op);
    analysis->op = op;
    if (!set_has_any(&step->dependent, inputs)) return true;
    set_add_all(analysis->arena, &step->dependent, op->results);
    if (!set_has_any(&step->forms, inputs)) return true;
    switch (op->kind) {
    case OP_BROADCAST:
    case OP_TRANSPOSE: return analyse_view(analysis, op);
    case OP_ELEMENTWISE: return analyse_elementwise(analysis, op);
    case OP_REDUCE: return analyse_reduction(analysis, op);
    case OP_CONTRACT: return analyse_contraction(analysis, op);
    default: return refuse_op(analysis);
    }
}

static bool depends(const Analysis *analysis, const Factor *factor) {
    return set_has(&analysis->step->dependent, factor->tensor.value);
}

/* Adds the labels of a product's key side to the matrix's rows. A mask applies to both sides. */
static bool check_product(Analysis *analysis, Matrix *matrix, Product product, const char *role,
                          bool may_depend) {
    bool has_key = labels_meet(product_labels(product), matrix->keys);
    EACH (i, product.factors) {
        const Factor *factor = &product.factors.items[i];
        bool is_key = labels_meet(factor->tensor.labels, matrix->keys);
        if (is_key && is_mask(factor)) return refuse(analysis, "has a mask for each key");
        if (depends(analysis, factor) && (is_key || is_mask(factor) || !may_depend))
            return refuse(analysis,
                          string_format(analysis->arena, "has %s that depends on the state",
                                        is_mask(factor) ? "a mask" : role));
        if (is_key || (has_key && is_mask(factor)))
            matrix->rows = labels_union(matrix->rows, factor->tensor.labels);
    }
    bool is_main = matrix == analysis->step->matrices.items;
    if (!is_main || !labels_within(matrix->labels, matrix->rows)) return true;
    return refuse(analysis,
                  may_depend ? "has a full matrix added to it, which is no outer product"
                             : string_format(analysis->arena,
                                             "has %s that differs for each of its elements", role));
}

/* Several scales are added up to one factor. */
static Product joint_scale(Arena *arena, Products scales) {
    if (scales.count == 1) return scales.items[0];
    Product joint = {0};
    Axes labels = {0};
    EACH (i, scales) {
        joint = product_times(arena, joint, scales.items[i]);
        labels = labels_union(labels, product_labels(scales.items[i]));
    }
    PUSH(arena, joint.factors, (Factor){{NEW(arena, Value), labels}, FACTOR_TIMES});
    return joint;
}

static bool check_form(Analysis *analysis, const MatrixForm *form) {
    Matrix *matrix = &analysis->step->matrices.items[form->matrix];
    bool fits = check_product(analysis, matrix, joint_scale(analysis->arena, form->scales),
                              "a decay", false);
    for (int i = 0; fits && i < form->writes.count; i++)
        fits = check_product(analysis, matrix, form->writes.items[i], "a key", true);
    return fits;
}

static bool check_matrix(Analysis *analysis, Matrix *matrix) {
    const MatrixStep *step = analysis->step;
    const Value *next = step->body->results.items[matrix->carry];
    analysis->op = next->op;
    matrix->next = form_of(analysis, next);
    matrix->rows = matrix->keys;
    if (!matrix->keys.count) return refuse(analysis, "isn't read by a product in the loop");
    if (!matrix->next || &step->matrices.items[matrix->next->matrix] != matrix ||
        !matrix->next->scales.count)
        return refuse(analysis, "is replaced in each step");
    if (!axes_equal(&matrix->next->labels, &matrix->labels))
        return refuse(analysis, "is transposed in each step");
    return check_form(analysis, matrix->next);
}

static bool check_read(Analysis *analysis, const Read *read) {
    analysis->op = read->op;
    Matrix *matrix = &analysis->step->matrices.items[read->form->matrix];
    return check_form(analysis, read->form) &&
           check_product(analysis, matrix, read->query, "a query", false);
}

static void mark_factors(Arena *arena, Map *marked, Products products) {
    EACH (i, products)
        EACH (j, products.items[i].factors)
            set_add(arena, marked, products.items[i].factors.items[j].tensor.value);
}

static bool find_feedback(Analysis *analysis) {
    MatrixStep *step = analysis->step;
    EACH (i, step->matrices)
        mark_factors(analysis->arena, &step->feedback, step->matrices.items[i].next->writes);
    int read = step->reads.count - 1;
    for (int i = step->body->ops.count - 1; i >= 0; i--) {
        const Op *op = analysis->op = step->body->ops.items[i];
        for (; read >= 0 && step->reads.items[read].op == op; read--)
            if (set_has(&step->feedback, step->reads.items[read].result.value))
                mark_factors(analysis->arena, &step->feedback,
                             step->reads.items[read].form->writes);
        if (!set_has_any(&step->feedback, op->results) || set_has_any(&step->forms, op->operands))
            continue;
        if (set_has_any(&step->dependent, op->results) && (!can_batch(op) || op_can_fail(op)))
            return refuse_op(analysis);
        set_add_all(analysis->arena, &step->feedback, op_inputs(analysis->arena, op));
    }
    return true;
}

/* The carry that a value is computed from by elementwise operations, or -1. */
static int carry_beneath(const Block *body, int carry_count, const Value *value) {
    int carry = values_find(values_part(body->arguments, 0, carry_count), value);
    const Op *op = value_defined_by(value, OP_ELEMENTWISE);
    for (int i = 0; op && carry < 0 && i < op->operands.count; i++)
        carry = carry_beneath(body, carry_count, op_operand(op, i));
    return carry;
}

/* The carry that holds the rounding error of this one (see compensation.h), or -1. */
static int error_of(const Block *body, int carry_count, int carry) {
    EACH (i, body->ops) {
        const Op *op = value_computed_by(op_result(body->ops.items[i]), SCALAR_ADD);
        const Op *term = op ? value_computed_by(op_operand(op, 1), SCALAR_ADD) : NULL;
        if (term && term->attributes.is_compensated &&
            carry_beneath(body, carry_count, op_operand(op, 0)) == carry)
            return carry_beneath(body, carry_count, op_operand(term, 1));
    }
    return -1;
}

/* The values that the body's results need, apart from rounding errors. */
static Map find_needed(const Analysis *analysis) {
    const MatrixStep *step = analysis->step;
    Map needed = {0};
    EACH (i, step->body->results) {
        bool is_error = false;
        EACH (j, step->matrices)
            is_error |= step->matrices.items[j].error == i;
        if (!is_error) set_add(analysis->arena, &needed, step->body->results.items[i]);
    }
    for (int i = step->body->ops.count - 1; i >= 0; i--) {
        const Op *op = step->body->ops.items[i];
        Values inputs = op_inputs(analysis->arena, op);
        if (op->kind == OP_ELEMENTWISE && op->attributes.is_compensated) inputs.count = 1;
        if (set_has_any(&needed, op->results)) set_add_all(analysis->arena, &needed, inputs);
    }
    return needed;
}

static bool add_matrix(Analysis *analysis, int carry) {
    MatrixStep *step = analysis->step;
    const Value *state = step->body->arguments.items[carry];
    MatrixForm form = {step->matrices.count, .labels = axes_range(LABEL_STATE, value_rank(state))};
    PUSH(analysis->arena, form.scales, (Product){0});
    PUSH(analysis->arena, step->matrices,
         (Matrix){carry, error_of(step->body, analysis->carry_count, carry), state->type.element,
                  state->type.shape, .labels = form.labels});
    set_add(analysis->arena, &step->dependent, state);
    return set_form(analysis, state, form);
}

static bool check_results(Analysis *analysis) {
    const MatrixStep *step = analysis->step;
    EACH (i, step->body->results) {
        const MatrixForm *form = form_of(analysis, step->body->results.items[i]);
        analysis->op = step->body->results.items[i]->op;
        if (form && step->matrices.items[form->matrix].carry != i)
            return refuse(analysis, "is wanted whole at each step");
    }
    return true;
}

static bool analyse_step(Analysis *analysis, Carries members) {
    MatrixStep *step = analysis->step;
    EACH (i, members)
        if (!add_matrix(analysis, members.items[i])) return false;
    Map needed = find_needed(analysis);
    EACH (i, step->body->ops) {
        const Op *op = step->body->ops.items[i];
        if (set_has_any(&needed, op->results) && !analyse_op(analysis, op)) return false;
    }
    if (!check_results(analysis)) return false;
    EACH (i, step->matrices)
        if (!check_matrix(analysis, &step->matrices.items[i])) return false;
    EACH (i, step->reads)
        if (!check_read(analysis, &step->reads.items[i])) return false;
    return find_feedback(analysis);
}

MatrixStep matrix_step_find(Arena *arena, const Block *body, int carry_count, Carries members) {
    MatrixStep step = {.body = body};
    analyse_step(&(Analysis){arena, &step, carry_count, .next_label = LABEL_FIRST_EXTRA}, members);
    return step;
}

MatrixStep matrix_step_of_all(Arena *arena, const Block *body, int carry_count) {
    Carries members = {0};
    for (int carry = 0; carry < carry_count; carry++) {
        bool is_error = false;
        EACH (i, members)
            is_error |= error_of(body, carry_count, members.items[i]) == carry;
        if (!is_error) PUSH(arena, members, carry);
    }
    return matrix_step_find(arena, body, carry_count, members);
}

double matrix_elements(const Matrix *matrix, Axes labels) {
    double count = 1;
    EACH (axis, matrix->labels)
        if (axes_find(&labels, matrix->labels.items[axis]) >= 0)
            count *= size_typical(matrix->shape.extents[axis]);
    return count;
}

bool is_scaled_along(const Matrix *matrix, Axes labels) {
    EACH (i, matrix->next->scales)
        if (labels_meet(product_labels(matrix->next->scales.items[i]), labels)) return true;
    return false;
}

int value_label(const Matrix *matrix) {
    Axes columns = labels_without(matrix->labels, matrix->rows);
    return columns.count ? LAST(columns) : -1;
}
