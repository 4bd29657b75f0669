/* `if`. A condition known at compile time picks a branch, and the other is never looked at. A bool
 * scalar makes an OP_IF, whose results are whatever the two branches leave different. */
#include "frontend/slc/elaborator.h"

typedef struct Branch {
    Scope *scope;
    Outcome outcome;
    Block *block;   /* its results are all the tensors that the branch leaves behind */
    Objects chosen; /* the branch's value for each result of the OP_IF */
} Branch;

typedef struct Choice {
    Branch branches[2];
    VECTOR(Type) types;
    VECTOR(Object *) pending; /* tensors that get their values once the operation is built */
} Choice;

Value *expect_condition(Elaborator *e, const Object *condition) {
    if (condition->kind == OBJECT_BOOL) return to_element(e, condition, ELEMENT_BOOL);
    if (condition->kind != OBJECT_TENSOR || condition->value->type.element != ELEMENT_BOOL)
        reject_kind(e, "a condition", "a bool", condition);
    if (value_rank(condition->value))
        reject(e, "`if` takes one bool, but is given %s; `where` chooses element by element",
               type_text(e, condition->value));
    return condition->value;
}

/* What a branch requires is checked on entry, so the facts that it adds hold afterwards too. */
static Branch run_branch(Elaborator *e, const Scope *outer, Statements statements) {
    Branch branch = {.scope = scope_create(e->arena, scope_now(outer))};
    block_begin(&e->builder);
    branch.outcome = execute(e, branch.scope, statements);
    Values tensors = {0};
    if (branch.outcome.result) tensors = tensors_in(e, branch.outcome.result);
    EACH (i, branch.scope->variables)
        values_append(
            e->arena, &tensors,
            tensors_in(e, scope_get(branch.scope, branch.scope->variables.items[i]->name)));
    branch.block = block_end(&e->builder, tensors);
    return branch;
}

static const Object *merge_numeric(Elaborator *e, Choice *choice, const Object *first,
                                   const Object *second) {
    if (first->kind == OBJECT_INTEGER && second->kind == OBJECT_INTEGER &&
        first->size == second->size)
        return first;
    Type type = {common_element(e, OBJECTS(first, second), "`if`"), shape_of(first)};
    Shape other = shape_of(second);
    if (!join_alternatives(e, &type.shape, &other)) return NULL;
    Object *result = NEW(e->arena, Object);
    result->kind = OBJECT_TENSOR;
    PUSH(e->arena, choice->branches[0].chosen, first);
    PUSH(e->arena, choice->branches[1].chosen, second);
    PUSH(e->arena, choice->types, type);
    PUSH(e->arena, choice->pending, result);
    return result;
}

static const Object *merge_complex(Elaborator *e, Choice *choice, const Object *first,
                                   const Object *second) {
    Object merged = {.kind = OBJECT_COMPLEX};
    for (Part part = 0; part < PART_COUNT; part++) {
        const Object *own = complex_part(e, first, part);
        merged.parts[part] = merge_numeric(e, choice, own, complex_part(e, second, part));
        if (!merged.parts[part]) return NULL;
    }
    return make_object(e, merged);
}

/* Merges the two branches' objects into one that stands for either. Returns NULL if their
 * structures differ. */
static const Object *merge(Elaborator *e, Choice *choice, const Object *first,
                           const Object *second) {
    if (first == second) return first;
    if (object_is_numeric(first) && object_is_numeric(second))
        return merge_numeric(e, choice, first, second);
    if (object_is_arithmetic(first) && object_is_arithmetic(second))
        return merge_complex(e, choice, first, second);
    if (first->kind != OBJECT_LIST || second->kind != OBJECT_LIST ||
        first->items.count != second->items.count)
        return NULL;
    descend(e);
    Objects items = {0};
    for (int i = 0; i < first->items.count && (!i || LAST(items)); i++)
        PUSH(e->arena, items, merge(e, choice, first->items.items[i], second->items.items[i]));
    ascend(e);
    return items.count && !LAST(items) ? NULL : make_list(e, items);
}

static const char *disagreement(Elaborator *e, const Object *first, const Object *second) {
    if (!first || !second || first->kind == OBJECT_UNUSABLE || second->kind == OBJECT_UNUSABLE)
        return "isn't given a value by every branch of a run-time `if`";
    return string_format(e->arena, "is %s in one branch of a run-time `if`, but %s in the other",
                         object_describe(e->arena, first), object_describe(e->arena, second));
}

/* Merges a variable's values from the two branches. If they can't be merged, that is an error only
 * when the variable is read later. */
static void merge_variable(Elaborator *e, Choice *choice, Scope *scope, const char *name) {
    const Object *first = scope_lookup(choice->branches[0].scope, name);
    const Object *second = scope_lookup(choice->branches[1].scope, name);
    const Object *merged = first && second ? merge(e, choice, first, second) : NULL;
    if (!merged)
        merged = make_object(e, (Object){OBJECT_UNUSABLE, .text = disagreement(e, first, second)});
    scope_assign(e->arena, scope, name, merged);
}

static void merge_variables(Elaborator *e, Choice *choice, Scope *scope) {
    const Scope *first = choice->branches[0].scope, *second = choice->branches[1].scope;
    EACH (i, first->variables)
        merge_variable(e, choice, scope, first->variables.items[i]->name);
    EACH (i, second->variables)
        if (!scope_find(first, second->variables.items[i]->name))
            merge_variable(e, choice, scope, second->variables.items[i]->name);
}

static Outcome merge_outcomes(Elaborator *e, Choice *choice) {
    Outcome first = choice->branches[0].outcome, second = choice->branches[1].outcome;
    if (!first.result && !second.result) return first;
    if (!first.result || !second.result)
        reject(e, "one branch of this run-time `if` ends with `return` or `next`, so the other, or "
                  "the block around them, must too");
    const Object *merged = merge(e, choice, first.result, second.result);
    if (!merged) reject(e, "the result %s", disagreement(e, first.result, second.result));
    return (Outcome){merged, first.span};
}

/* The common types weren't known while the branch's block was open, so the conversions to them are
 * built in a block of their own and appended. */
static Block *finish_branch(Elaborator *e, const Choice *choice, const Branch *branch) {
    Values results = {0};
    block_begin(&e->builder);
    EACH (i, choice->types) {
        Type type = choice->types.items[i];
        PUSH(e->arena, results,
             stretch(e, to_element(e, branch->chosen.items[i], type.element), type.shape));
    }
    const Block *tail = block_end(&e->builder, results);
    EACH (i, tail->ops)
        PUSH(e->arena, branch->block->ops, tail->ops.items[i]);
    branch->block->results = tail->results;
    return branch->block;
}

static Outcome choose_at_run_time(Elaborator *e, Scope *scope, Value *condition, Statements if_true,
                                  Statements if_false) {
    if (!e->is_in_entry) reject(e, "outside an entry, a condition must be known at compile time");
    Choice choice = {0};
    choice.branches[0] = run_branch(e, scope, if_true);
    choice.branches[1] = run_branch(e, scope, if_false);
    Outcome outcome = merge_outcomes(e, &choice);
    merge_variables(e, &choice, scope);
    bool prints = block_prints(choice.branches[0].block) || block_prints(choice.branches[1].block);
    /* An `if` that only prints still needs a result. */
    if (prints && !choice.pending.count) merge(e, &choice, make_bool(true), make_bool(false));
    if (!choice.pending.count) return outcome;

    Block *first = finish_branch(e, &choice, &choice.branches[0]);
    Block *second = finish_branch(e, &choice, &choice.branches[1]);
    Values results = build_if(&e->builder, condition, first, second);
    EACH (i, results)
        choice.pending.items[i]->value = results.items[i];
    return outcome;
}

static bool always_ends(Statements block) {
    if (!block.count) return false;
    const Statement *last = LAST(block);
    if (last->kind == STATEMENT_IF) return always_ends(last->body) && always_ends(last->otherwise);
    return last->kind == STATEMENT_RETURN || last->kind == STATEMENT_NEXT;
}

static Statements followed_by(Elaborator *e, Statements first, Statements second) {
    Statements both = {0};
    spend_steps(e, first.count + second.count);
    EACH (i, first)
        PUSH(e->arena, both, first.items[i]);
    EACH (i, second)
        PUSH(e->arena, both, second.items[i]);
    return both;
}

Outcome execute_if(Elaborator *e, Scope *scope, const Statement *statement, Statements rest) {
    const Object *condition = evaluate(e, scope, statement->value);
    Statements if_true = statement->body, if_false = statement->otherwise;
    if (condition->kind == OBJECT_BOOL)
        return execute(e, scope, condition->truth ? if_true : if_false);
    /* After an early `return`, the rest of the block belongs to the other branch. */
    if (always_ends(if_true)) if_false = followed_by(e, if_false, rest);
    if (always_ends(statement->otherwise)) if_true = followed_by(e, if_true, rest);
    return choose_at_run_time(e, scope, expect_condition(e, condition), if_true, if_false);
}

static Statements returning(Elaborator *e, const Expression *value) {
    Statement *statement = NEW(e->arena, Statement);
    *statement = (Statement){STATEMENT_RETURN, value->span, .value = value};
    Statements statements = {0};
    PUSH(e->arena, statements, statement);
    return statements;
}

const Object *evaluate_conditional(Elaborator *e, const Scope *scope,
                                   const Expression *expression) {
    const Object *condition = evaluate(e, scope, expression->third);
    if (condition->kind == OBJECT_BOOL)
        return evaluate(e, scope, condition->truth ? expression->left : expression->right);
    Outcome outcome = choose_at_run_time(
        e, scope_create(e->arena, scope_now(scope)), expect_condition(e, condition),
        returning(e, expression->left), returning(e, expression->right));
    return outcome.result;
}
