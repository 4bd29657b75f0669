/* Takes a first step that differs from the others into the loop, so that it still covers all of
 * time, and streams.
 *
 *     h0 = f(x[0])
 *     h1 = a * h0 + f(x[1])       ->      next where(is_first, f(x_t), a * h + f(x_t))
 *     h2 = a * h1 + f(x[2]) */
#include "passes/normal/roll/roll.h"

typedef struct FirstStep {
    const Search *search;
    Rewriter usual;   /* from the body's values to what they would be in the first step */
    Map own;          /* the values that the body computes */
    Map sliced;       /* those of them that the first step shares */
    Map wanted;       /* for a value of the body, what the first step has in its place */
    Map shared;       /* for a value of the first step, the body's that is the same */
    Map copies;       /* for another value of the first step, the new body's */
    int oldest_id;    /* no value before this one comes from the first step's slices */
    Values differing; /* the first step's results that aren't the usual ones */
    bool reads_slice, is_risky;
    Value *is_first;
} FirstStep;

/* Returns the only operand in which the two values differ, or -1. */
static int only_difference(const FirstStep *first, const Value *general, const Value *value) {
    const Op *op = general->op, *other = op ? value_defined_by(value, op->kind) : NULL;
    if (!other || op->regions[0] || op->operands.count != other->operands.count ||
        !attributes_equal(&op->attributes, &other->attributes))
        return -1;
    int found = -1;
    EACH (i, op->operands) {
        if (rewritten(&first->usual, op_operand(op, i)) == op_operand(other, i)) continue;
        if (found >= 0 || !set_has(&first->own, op_operand(op, i)) ||
            !type_equal(&op_operand(op, i)->type, &op_operand(other, i)->type))
            return -1;
        found = i;
    }
    return found;
}

static void find_difference(FirstStep *first, Value *general, Value *value) {
    int operand = only_difference(first, general, value);
    if (operand >= 0)
        find_difference(first, op_operand(general->op, operand), op_operand(value->op, operand));
    else
        map_set_pointer(first->search->arena, &first->wanted, general, value);
}

static void share(FirstStep *first, Values values) {
    EACH (i, values) {
        const Value *same = rewritten(&first->usual, values.items[i]);
        set_add(first->search->arena, &first->sliced, values.items[i]);
        map_set_pointer(first->search->arena, &first->shared, same, values.items[i]);
        if (same->id < first->oldest_id) first->oldest_id = same->id;
    }
}

/* The first step shares the values that depend on its slices, and on no difference. */
static void find_shared(FirstStep *first, const Template *step) {
    Arena *arena = first->search->arena;
    Map differing = {0};
    EACH (i, step->inputs)
        if (step->inputs.items[i].kind == INPUT_SLICE)
            share(first, values_part(step->body->arguments, i, i + 1));
    EACH (i, step->body->ops) {
        const Op *op = step->body->ops.items[i];
        Values inputs = op_inputs(arena, op);
        if (set_has_any(&differing, inputs) || set_has_any(&first->wanted, op->results))
            set_add_all(arena, &differing, op->results);
        else if (set_has_any(&first->sliced, inputs))
            share(first, op->results);
    }
}

/* Builds a value of the first step in the new body. What reads no slice stays outside the loop. */
static Value *copy_first(Rewriter *rewriter, Value *value) {
    FirstStep *first = rewriter->context;
    Arena *arena = first->search->arena;
    Value *general = map_get_pointer(&first->shared, value),
          *known = map_get_pointer(&first->copies, value);
    first->reads_slice |= general != NULL;
    if (general || known) return general ? rewrite_early(rewriter, general) : known;
    if (!value->op || value->id < first->oldest_id) return value;
    Rewriter copier = {.builder = rewriter->builder};
    Values inputs = op_inputs(arena, value->op);
    bool is_inside = false;
    EACH (i, inputs) {
        rewrite_set(&copier, inputs.items[i], copy_first(rewriter, inputs.items[i]));
        is_inside |= rewritten(&copier, inputs.items[i]) != inputs.items[i];
    }
    if (is_inside) rewrite_op(&copier, value->op);
    first->is_risky |= is_inside && is_risky(value->op);
    EACH (i, value->op->results)
        map_set_pointer(arena, &first->copies, value->op->results.items[i],
                        rewritten(&copier, value->op->results.items[i]));
    return rewritten(&copier, value);
}

static bool choose_by_step(Rewriter *rewriter, const Op *op) {
    const FirstStep *first = rewriter->context;
    rewrite_copy(rewriter, op);
    EACH (i, op->results) {
        Value *result = op->results.items[i], *value = map_get_pointer(&first->wanted, result);
        if (!value) continue;
        Value *usual = rewritten(rewriter, result), *special = copy_first(rewriter, value);
        Value *is_first =
            build_broadcast(rewriter->builder, first->is_first, result->type.shape, (Axes){0});
        rewrite_set(rewriter, result, build_select(rewriter->builder, is_first, special, usual));
    }
    return true;
}

/* A carry differs where the difference arises, since other results may pass through there too. */
static void find_differences(FirstStep *first, const Template *step, Values results) {
    Arena *arena = first->search->arena;
    EACH (i, step->body->ops)
        set_add_all(arena, &first->own, step->body->ops.items[i]->results);
    EACH (i, results) {
        Value *general = step->body->results.items[i];
        if (!results.items[i] || rewritten(&first->usual, general) == results.items[i]) continue;
        PUSH(arena, first->differing, results.items[i]);
        if (i < step->work_results)
            find_difference(first, general, results.items[i]);
        else
            map_set_pointer(arena, &first->wanted, general, results.items[i]);
    }
}

Template with_first_step(const Search *search, Template step, int number, Values arguments,
                         Values results) {
    Builder *builder = search->builder;
    FirstStep first = {search, .usual = {builder}, .oldest_id = builder->module->value_count};
    rewrite_inline(&first.usual, step.body, arguments);
    find_differences(&first, &step, results);
    find_shared(&first, &step);
    Rewriter rewriter = {builder, choose_by_step, .context = &first};
    Values captures = block_captures(search->arena, step.body);
    rewrite_set_all(&rewriter, captures, captures);
    block_begin_closed(builder);
    Values general = block_arguments_like(builder, step.body->arguments);
    bool is_new = !has_input(&step, INPUT_IS_FIRST);
    first.is_first = is_new ? block_argument(builder, (Type){.element = ELEMENT_BOOL}, "is_first")
                            : LAST(general);
    Values chosen = rewrite_inline(&rewriter, step.body, general);
    bool is_safe = !first.is_risky;
    /* Results that read no slice are only the carries' first values, and no step of their own. */
    EACH (i, first.differing)
        copy_first(&rewriter, first.differing.items[i]);
    Block *body = block_end(builder, chosen);
    step.body = first.reads_slice && is_safe ? body : NULL;
    step.inputs.capacity = 0;
    if (is_new) PUSH(search->arena, step.inputs, (TemplateInput){INPUT_IS_FIRST, .first = number});
    return step;
}
