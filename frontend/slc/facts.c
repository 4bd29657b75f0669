/* What is known of the run-time dimensions, and the `require` statement that adds to it. */
#include "frontend/slc/elaborator.h"

/* An equality solved for one atom, which may therefore be replaced by `size`. */
typedef struct Solution {
    const Atom *atom;
    const Size *size;
} Solution;

static const Size *replace_solved(const Atom *atom, const void *context) {
    const Solution *solution = context;
    return atom == solution->atom ? solution->size : NULL;
}

/* Removes from `size` one unknown that `zero` == 0 determines, if there is one. */
static const Size *eliminate(const Size *size, const Size *zero) {
    for (int i = zero->count - 1; i >= 0; i--) {
        const Term *term = &zero->terms[i];
        if (term->degree != 1 || (term->coefficient != 1 && term->coefficient != -1)) continue;
        const Atom *atom = term->factors[0];
        Solution solution = {atom, size_subtract(atom->size, size_scale(zero, term->coefficient))};
        return size_replace_atoms(size, replace_solved, &solution);
    }
    return size == zero || size == size_scale(zero, -1) ? size_scale(size, 0) : size;
}

static const Size *simplify_by_facts(const Elaborator *e, const Size *size) {
    EACH (i, e->facts.zeros)
        size = eliminate(size, e->facts.zeros.items[i]);
    return size;
}

bool known_equal(Elaborator *e, const Size *left, const Size *right) {
    return left == right || size_is(simplify_by_facts(e, size_subtract(left, right)), 0);
}

/* Assumes that `margin` >= 0. Returns false if that can never hold. */
static bool assume_margin(Elaborator *e, const Size *margin, const char *text) {
    if (size_is_constant(margin)) return size_value(margin) >= 0;
    if (size_at_most(constant_size(e, 0), margin)) return true;
    if (size_at_most(simplify_by_facts(e, margin), constant_size(e, -1))) return false;
    EACH (i, e->facts.requirements)
        if (e->facts.requirements.items[i].margin == margin) return true;
    PUSH(e->arena, e->facts.requirements, (Requirement){margin, text, e->builder.span});
    return true;
}

static const char *relation_text(Elaborator *e, const Size *left, const char *relation,
                                 const Size *right) {
    return string_format(e->arena, "%s %s %s", size_string(left), relation, size_string(right));
}

bool assume_at_most(Elaborator *e, const Size *left, const Size *right) {
    if (size_at_most(left, right)) return true;
    const char *text = size_is_constant(left) ? relation_text(e, right, ">=", left)
                                              : relation_text(e, left, "<=", right);
    return assume_margin(e, size_subtract(right, left), text);
}

static bool assume_zero(Elaborator *e, const Size *difference, const char *text) {
    if (!assume_margin(e, difference, text) || !assume_margin(e, size_scale(difference, -1), text))
        return false;
    difference = simplify_by_facts(e, difference);
    if (!size_is(difference, 0)) PUSH(e->arena, e->facts.zeros, difference);
    return true;
}

bool extents_agree(Elaborator *e, const Size *left, const Size *right) {
    if (known_equal(e, left, right)) return true;
    TrialRun *trial = e->options->trial;
    bool is_decided = mentions_decided(e, size_subtract(left, right));
    if (!(trial || is_decided) ||
        !assume_zero(e, size_subtract(left, right), relation_text(e, left, "==", right)))
        return false;
    if (!is_decided) PUSH(e->arena, trial->equalities, (Equality){left, right});
    return known_equal(e, left, right);
}

/* A `require` statement being carried out. */
typedef struct Demand {
    const Scope *scope;
    const Expression *message; /* or NULL */
} Demand;

static const char *message_of(Elaborator *e, Demand demand) {
    return expect_string(e, evaluate(e, demand.scope, demand.message), "the message");
}

static bool assume_relation(Elaborator *e, Demand demand, TokenKind op, const Size *left,
                            const Size *right) {
    const Size *excess = size_subtract(left, right), *shortfall = size_subtract(right, left);
    const char *text = relation_text(e, left, token_spelling(op), right);
    if (demand.message && !size_is_constant(excess))
        text = string_format(e->arena, "%s (%s)", text, message_of(e, demand));
    switch (op) {
    case TOKEN_EQUAL: return assume_zero(e, excess, text);
    case TOKEN_NOT_EQUAL:
        return assume_margin(e, size_offset(size_max(excess, shortfall), -1), text);
    case TOKEN_LESS: return assume_margin(e, size_offset(shortfall, -1), text);
    case TOKEN_LESS_EQUAL: return assume_margin(e, shortfall, text);
    case TOKEN_GREATER: return assume_margin(e, size_offset(excess, -1), text);
    default: return assume_margin(e, excess, text);
    }
}

static bool expect_decided(Elaborator *e, const Object *condition) {
    if (condition->kind == OBJECT_TENSOR)
        reject(e, "`require` takes what is known at compile time, and comparisons of sizes joined "
                  "by `and`; it can't look at a tensor's values");
    return expect_bool(e, condition, "a requirement");
}

static bool assume_comparison(Elaborator *e, Demand demand, TokenKind op, const Object *left,
                              const Object *right) {
    if (left->kind == OBJECT_INTEGER && right->kind == OBJECT_INTEGER)
        return assume_relation(e, demand, op, left->size, right->size);
    if (op != TOKEN_EQUAL || left->kind != OBJECT_LIST || right->kind != OBJECT_LIST)
        return expect_decided(e, apply_infix(e, op, left, right));
    descend(e);
    bool holds = left->items.count == right->items.count;
    for (int i = 0; holds && i < left->items.count; i++)
        holds = assume_comparison(e, demand, op, left->items.items[i], right->items.items[i]);
    ascend(e);
    return holds;
}

static bool is_comparison(const Expression *node) {
    TokenKind op = node->kind == EXPRESSION_BINARY ? node->op : TOKEN_END;
    return op == TOKEN_EQUAL || op == TOKEN_NOT_EQUAL || op == TOKEN_LESS ||
           op == TOKEN_LESS_EQUAL || op == TOKEN_GREATER || op == TOKEN_GREATER_EQUAL;
}

static void require_condition(Elaborator *e, Demand demand, const Expression *condition) {
    if (condition->kind == EXPRESSION_BINARY && condition->op == TOKEN_AND) {
        descend(e);
        require_condition(e, demand, condition->left);
        require_condition(e, demand, condition->right);
        ascend(e);
        return;
    }
    const char *values = "";
    if (is_comparison(condition)) {
        const Object *left = evaluate(e, demand.scope, condition->left);
        const Object *right = evaluate(e, demand.scope, condition->right);
        if (assume_comparison(e, demand, condition->op, left, right)) return;
        values = string_format(e->arena, ": %s %s %s is false", object_text(e->arena, left),
                               token_spelling(condition->op), object_text(e->arena, right));
    } else if (expect_decided(e, evaluate(e, demand.scope, condition))) {
        return;
    }
    if (demand.message) reject(e, "%s", message_of(e, demand));
    reject(e, "this requirement doesn't hold%s", values);
}

void execute_require(Elaborator *e, const Scope *scope, const Statement *statement) {
    require_condition(e, (Demand){scope, statement->message}, statement->value);
}
