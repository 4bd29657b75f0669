/* `recur` and `while`. The IR loops along axis 0 over flat lists of tensors, so the sequences' time
 * axes are moved there and back, and nested lists are flattened and rebuilt.
 *
 * A carry's type is the narrowest that holds both its start and what the body gives back. It is
 * found by elaborating the body again until nothing widens. A carry that starts as a number acts as
 * one until the body gives it a tensor, so `from h = 0` suits floats of any width. */
#include "frontend/slc/elaborator.h"

#include "support/integer.h"

#include <assert.h>

typedef struct Loop {
    const Recur *recur;
    const Scope *scope;
    const Size *length;
    int time_axis; /* the first sequence's time axis */
    /* A list with an item for each clause, or the only clause's item. */
    const Object *sequence, *start;
    Values sequences, carries; /* their tensors, as the IR takes them */
    Objects numbers;           /* for each carry, its start while it acts as a number, else NULL */
    const Object *output;      /* what the last trial of the body yields */
} Loop;

/* The numbers and tensors in nested lists, with each complex one as its two parts. */
static Objects flatten(Elaborator *e, const Object *tree, const char *what) {
    Objects leaves = real_leaves_of(e, tree);
    EACH (i, leaves)
        if (!object_is_numeric(leaves.items[i]))
            reject_kind(e, what, "a tensor or a list of tensors", leaves.items[i]);
    return leaves;
}

static Values tensors_of(Elaborator *e, const Object *tree, const char *what) {
    Objects leaves = flatten(e, tree, what);
    Values values = {0};
    EACH (i, leaves)
        PUSH(e->arena, values, expect_tensor(e, leaves.items[i], what));
    return values;
}

/* Undoes flatten: builds nested lists like `pattern` from the values from `*next` on. */
static const Object *rebuild(Elaborator *e, const Object *pattern, Values values, int *next) {
    Objects leaves = real_leaves_of(e, pattern);
    EACH (i, leaves) {
        assert(values.items && *next < values.count);
        leaves.items[i] = make_tensor(e, values.items[(*next)++]);
    }
    return with_real_leaves(e, pattern, leaves);
}

/* Makes each leaf complex that is complex in `other`, which has the same structure. */
static const Object *complex_like(Elaborator *e, const Object *tree, const Object *other) {
    Objects leaves = leaves_of(e, tree), others = leaves_of(e, other);
    EACH (i, leaves)
        if (others.items[i]->kind == OBJECT_COMPLEX)
            leaves.items[i] = to_complex(e, leaves.items[i]);
    return with_leaves(e, tree, leaves);
}

static bool same_structure(const Object *left, const Object *right) {
    if (left->kind != OBJECT_LIST || right->kind != OBJECT_LIST)
        return left->kind != OBJECT_LIST && right->kind != OBJECT_LIST;
    if (left->items.count != right->items.count) return false;
    EACH (i, left->items)
        if (!same_structure(left->items.items[i], right->items.items[i])) return false;
    return true;
}

static const Object *one_or_list(Elaborator *e, Objects items) {
    return items.count == 1 ? items.items[0] : make_list(e, items);
}

static void assign_each(Elaborator *e, Scope *scope, Expressions clauses, const Object *values) {
    EACH (i, clauses)
        assign_pattern(e, scope, clauses.items[i]->left,
                       clauses.count == 1 ? values : values->items.items[i]);
}

static int find_time_axis(Elaborator *e, const Value *sequence, const Size *length) {
    if (!length)
        reject(e, "say which axis is time, with `over` and its length or `along` and its number");
    int found = -1;
    for (int axis = 0; axis < value_rank(sequence); axis++) {
        if (!known_equal(e, value_extent(sequence, axis), length)) continue;
        if (found >= 0)
            reject(e, "axes %d and %d of %s both have length %s; choose one with `along`", found,
                   axis, type_text(e, sequence), size_string(length));
        found = axis;
    }
    if (found < 0)
        reject(e, "no axis of %s has length %s", type_text(e, sequence), size_string(length));
    return found;
}

static void add_sequence(Elaborator *e, Loop *loop, Value *sequence, const Object *along) {
    int axis = along ? expect_axis(e, along, value_rank(sequence))
                     : find_time_axis(e, sequence, loop->length);
    if (!loop->length) loop->length = value_extent(sequence, axis);
    if (!extents_agree(e, value_extent(sequence, axis), loop->length))
        reject(e, "the loop has %s steps, but axis %d of %s doesn't", size_string(loop->length),
               axis, type_text(e, sequence));
    if (!loop->sequences.count) loop->time_axis = axis;
    sequence = stretch(e, sequence, shape_with(sequence->type.shape, axis, loop->length));
    PUSH(e->arena, loop->sequences, build_move_axis(&e->builder, sequence, axis, 0));
}

static void evaluate_sequences(Elaborator *e, Loop *loop) {
    Objects trees = {0};
    EACH (i, loop->recur->sequences) {
        const Expression *clause = loop->recur->sequences.items[i];
        point_at(e, clause->span);
        PUSH(e->arena, trees, evaluate(e, loop->scope, clause->right));
        const Object *along = clause->third ? evaluate(e, loop->scope, clause->third) : NULL;
        Values tensors = tensors_of(e, LAST(trees), "a sequence");
        EACH (j, tensors)
            add_sequence(e, loop, tensors.items[j], along);
    }
    if (!loop->length) reject(e, "with no sequence, the number of steps must be given by `over`");
    loop->sequence = one_or_list(e, trees);
}

static void evaluate_starts(Elaborator *e, Loop *loop) {
    Objects trees = {0};
    EACH (i, loop->recur->carries) {
        const Expression *clause = loop->recur->carries.items[i];
        point_at(e, clause->span);
        PUSH(e->arena, trees, evaluate(e, loop->scope, clause->right));
        Objects leaves = flatten(e, LAST(trees), "a carry");
        EACH (j, leaves) {
            const Object *leaf = leaves.items[j];
            PUSH(e->arena, loop->carries, expect_tensor(e, leaf, "a carry"));
            PUSH(e->arena, loop->numbers, acts_as_number(leaf) ? leaf : NULL);
        }
        if (!object_is_tensor(LAST(trees)) && object_is_arithmetic(LAST(trees)) &&
            clause->left->kind == EXPRESSION_NAME)
            e->scalar_carry = clause->left->text;
    }
    loop->start = one_or_list(e, trees);
}

/* A value of a carry's type, as the body sees it. */
static const Object *as_carry(Elaborator *e, const Loop *loop, int carry, Value *value) {
    return loop->numbers.items[carry] ? make_number_tensor(e, value, NULL) : make_tensor(e, value);
}

/* Opens the body's block, and names its arguments. */
static Scope *begin_step(Elaborator *e, const Loop *loop) {
    Values arguments = {0};
    block_begin(&e->builder);
    if (loop->recur->condition) block_argument(&e->builder, (Type){.element = ELEMENT_BOOL}, NULL);
    EACH (i, loop->carries)
        PUSH(e->arena, arguments, block_argument(&e->builder, loop->carries.items[i]->type, NULL));
    EACH (i, loop->sequences) {
        Type step = loop->sequences.items[i]->type;
        step.shape = shape_remove(step.shape, 0);
        PUSH(e->arena, arguments, block_argument(&e->builder, step, NULL));
    }
    Scope *scope = scope_create(e->arena, scope_now(loop->scope));
    Objects carries = {0};
    EACH (i, loop->carries)
        PUSH(e->arena, carries, as_carry(e, loop, i, arguments.items[i]));
    int next = carries.count;
    assign_each(e, scope, loop->recur->carries, with_real_leaves(e, loop->start, carries));
    assign_each(e, scope, loop->recur->sequences, rebuild(e, loop->sequence, arguments, &next));
    scope_assign(e->arena, scope, YIELDED, make_none());
    return scope;
}

static Objects next_carries(Elaborator *e, const Loop *loop, Outcome outcome) {
    if (!outcome.result) {
        if (loop->recur->carries.count) reject(e, "each step must end by giving its `next` carry");
        return (Objects){0};
    }
    point_at(e, outcome.span);
    if (!loop->recur->carries.count) reject(e, "`next` needs a carry, which `from` starts");
    flatten(e, outcome.result, "a carry");
    if (!same_structure(loop->start, outcome.result))
        reject(e, "the carry starts as %s, but `next` gives %s", object_text(e->arena, loop->start),
               object_text(e->arena, outcome.result));
    return real_leaves_of(e, complex_like(e, outcome.result, loop->start));
}

static Type widened_type(Elaborator *e, const Loop *loop, int position, const Object *next) {
    Value *carry = loop->carries.items[position];
    Type type = carry->type;
    Shape shape = shape_of(next);
    if (!join_alternatives(e, &type.shape, &shape))
        reject(e, "the carry is %s, but `next` gives %s", type_text(e, carry),
               object_text(e->arena, next));
    type.element = common_element(e, OBJECTS(as_carry(e, loop, position, carry), next), "`next`");
    return type;
}

/* Puts a `while` loop's condition before its carries, since the IR takes it as the first carry. */
static Values with_condition(Elaborator *e, const Loop *loop, Values carries) {
    Scope *scope = scope_create(e->arena, scope_now(loop->scope));
    assign_each(e, scope, loop->recur->carries, rebuild(e, loop->start, carries, &(int){0}));
    Values all = {0};
    PUSH(e->arena, all, expect_condition(e, evaluate(e, scope, loop->recur->condition)));
    values_append(e->arena, &all, carries);
    return all;
}

static Block *end_step(Elaborator *e, Loop *loop, const Scope *scope, Objects next) {
    Values results = {0};
    EACH (i, next) {
        Type type = loop->carries.items[i]->type;
        PUSH(e->arena, results, stretch(e, to_element(e, next.items[i], type.element), type.shape));
    }
    loop->output = scope_get(scope, YIELDED);
    if (loop->recur->condition) {
        if (loop->output->kind != OBJECT_NONE)
            reject(e,
                   "a `while` can't `yield`, since data never decides a shape; `update` a carry");
        return block_end(&e->builder, with_condition(e, loop, results));
    }
    if (loop->output->kind == OBJECT_UNUSABLE) reject(e, "the output %s", loop->output->text);
    Values outputs = results;
    if (loop->output->kind != OBJECT_NONE)
        outputs = tensors_of(e, loop->output, "an output");
    else if (loop->recur->carries.count)
        loop->output = loop->start;
    else
        reject(e, "a loop without a carry must `yield` something");
    EACH (i, outputs) {
        check_rank(e, value_rank(outputs.items[i]) + 1);
        PUSH(e->arena, results, outputs.items[i]);
    }
    return block_end(&e->builder, results);
}

static void abandon_step(Elaborator *e, Facts before) {
    block_end(&e->builder, (Values){0});
    e->facts = before;
}

static void widen_carry(Elaborator *e, Loop *loop, int position, Type type, bool stays_number) {
    const Object *start = loop->numbers.items[position];
    if (!start) start = make_tensor(e, loop->carries.items[position]);
    loop->carries.items[position] = stretch(e, to_element(e, start, type.element), type.shape);
    if (!stays_number) loop->numbers.items[position] = NULL;
}

/* Elaborates the loop's body. Returns NULL if that widened a carry or made it complex, so that it
 * has to be elaborated again. */
static Block *try_step(Elaborator *e, Loop *loop) {
    Facts facts = e->facts;
    Scope *scope = begin_step(e, loop);
    Outcome outcome = execute(e, scope, loop->recur->body);
    e->scalar_carry = NULL;
    Objects next = next_carries(e, loop, outcome);
    if (next.count > loop->carries.count) {
        abandon_step(e, facts);
        const Object *start = rebuild(e, loop->start, loop->carries, &(int){0});
        loop->start = complex_like(e, start, outcome.result);
        loop->carries = tensors_in(e, loop->start);
        loop->numbers = (Objects){.items = NEW_ARRAY(e->arena, const Object *, next.count)};
        return NULL;
    }
    Type *types = NEW_ARRAY(e->arena, Type, next.count);
    bool is_stable = true;
    EACH (i, loop->carries) {
        types[i] = widened_type(e, loop, i, next.items[i]);
        is_stable &= type_equal(&types[i], &loop->carries.items[i]->type) &&
                     (!loop->numbers.items[i] || acts_as_number(next.items[i]));
    }
    if (is_stable) return end_step(e, loop, scope, next);

    abandon_step(e, facts);
    EACH (i, loop->carries)
        widen_carry(e, loop, i, types[i], acts_as_number(next.items[i]));
    return NULL;
}

/* Elaborates the body until no carry widens. This terminates, since a type can only widen a few
 * times. */
static Block *elaborate_step(Elaborator *e, Loop *loop, Span span) {
    Block *body = NULL;
    while (!body) {
        e->builder.span = span;
        body = try_step(e, loop);
    }
    return body;
}

static const Object *finish_while(Elaborator *e, const Loop *loop, Block *body) {
    Values operands = with_condition(e, loop, loop->carries);
    Attributes attributes = {.count = operands.count, .length = loop->length};
    return rebuild(e, loop->start, build_loop(&e->builder, OP_WHILE, attributes, operands, body),
                   &(int){1});
}

const Object *evaluate_recur(Elaborator *e, const Scope *scope, const Recur *recur) {
    Span span = e->builder.span;
    const char *outer_scalar_carry = e->scalar_carry;
    Loop loop = {.recur = recur, .scope = scope};
    if (recur->length)
        loop.length = expect_extent(e, evaluate(e, scope, recur->length), "the number of steps");
    bool reverse =
        recur->reverse && expect_bool(e, evaluate(e, scope, recur->reverse), "the direction");
    evaluate_sequences(e, &loop);
    evaluate_starts(e, &loop);
    Block *body = elaborate_step(e, &loop, span);
    e->scalar_carry = outer_scalar_carry;
    e->builder.span = span;
    if (recur->condition) return finish_while(e, &loop, body);
    Values operands = {0};
    values_append(e->arena, &operands, loop.carries);
    values_append(e->arena, &operands, loop.sequences);
    Attributes attributes = {
        .count = loop.carries.count, .length = loop.length, .reverse = reverse};
    Values results = {0};
    values_append(e->arena, &results,
                  build_loop(&e->builder, OP_RECUR, attributes, operands, body));
    for (int i = loop.carries.count; i < results.count; i++) {
        int axis = (int)smaller(loop.time_axis, value_rank(results.items[i]) - 1);
        results.items[i] = build_move_axis(&e->builder, results.items[i], 0, axis);
    }
    int next = 0;
    const Object *final = rebuild(e, loop.start, results, &next);
    const Object *outputs = rebuild(e, loop.output, results, &next);
    return recur->with_final ? make_pair(e, outputs, final) : outputs;
}
