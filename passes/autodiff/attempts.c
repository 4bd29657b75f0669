/* The transposed derivative of an attempt is another attempt.
 *
 *     y = attempt { fast(x) }                d_x = fast'(x, d_y)
 *         else { exact(x) }          ->      if fast went wrong, or d_x isn't finite:
 *                                              d_x = exact'(x, d_y) */
#include "ir/target/cost.h"
#include "passes/analysis/attempt.h"
#include "passes/autodiff/reverse.h"

bool replay_op(Rewriter *rewriter, const Op *op) {
    Reversal *reversal = rewriter->context;
    Arena *arena = rewriter->builder->module->arena;
    for (int i = 0; op->kind == OP_ATTEMPT && i < op->results.count; i++) {
        Value *saved = map_get_pointer(&reversal->saved, op->results.items[i]);
        if (saved)
            map_set_pointer(arena, &reversal->saved, op->regions[0]->results.items[i], saved);
    }
    (op->kind == OP_ATTEMPT ? inline_attempt : rewrite_copy)(rewriter, op);
    EACH (i, op->results) {
        Value *saved = map_get_pointer(&reversal->saved, op->results.items[i]);
        if (saved) rewrite_set(rewriter, op->results.items[i], saved);
    }
    return true;
}

static Cotangents totals_of(Frame *frame, Values olds) {
    Cotangents totals = {0};
    EACH (i, olds) {
        Cotangent sum = total(frame, olds.items[i]);
        if (!sum.value) sum.value = build_number(frame->builder, olds.items[i], 0);
        PUSH(frame->builder->module->arena, totals, sum);
    }
    return totals;
}

/* The cotangents' values, and then a guard for each of `models` that has one. */
static Values flatten(Builder *builder, Cotangents totals, Cotangents models) {
    Values values = {0};
    EACH (i, totals)
        PUSH(builder->module->arena, values, totals.items[i].value);
    EACH (i, models) {
        Value *guard = totals.items[i].guard, *model = models.items[i].guard;
        if (model)
            PUSH(builder->module->arena, values, guard ? guard : build_number(builder, model, 1));
    }
    return values;
}

/* Adds the values of the open block that this one is computed from. Those come after `first`. */
static void add_sources(Arena *arena, const Value *value, int first, Map *sources) {
    if (set_has(sources, value)) return;
    set_add(arena, sources, value);
    if (!value->op || value->id < first) return;
    Values inputs = op_inputs(arena, value->op);
    EACH (i, inputs)
        add_sources(arena, inputs.items[i], first, sources);
}

/* A state's cotangent is far larger than the others, and is a sum of the same terms. So it needn't
 * be checked if every seed reaches one of them. */
static Values worth_checking(Arena *arena, Cotangents totals, Cotangents seeds, int first) {
    Values all = {0}, small = {0};
    double elements = 0;
    EACH (i, totals) {
        if (value_is_number(totals.items[i].value, 0)) continue;
        PUSH(arena, all, totals.items[i].value);
        elements += typical_elements(&LAST(all)->type.shape);
    }
    Map sources = {0};
    EACH (i, all) {
        if (2 * typical_elements(&all.items[i]->type.shape) > elements) continue;
        PUSH(arena, small, all.items[i]);
        add_sources(arena, all.items[i], first, &sources);
    }
    EACH (i, seeds)
        if (seeds.items[i].value && !set_has(&sources, seeds.items[i].value)) return all;
    return small;
}

/* A loop's running total of what only the exact region adds to passes through the `if`, so that the
 * usual branch has nothing to add. Returns the set of the captures that have such a total. */
static Map start_from_accumulators(const Frame *outer, Frame *exact, Values captures,
                                   Cotangents tried) {
    Map accumulated = {0};
    EACH (i, captures) {
        Value *running = map_get_pointer(&outer->accumulators, captures.items[i]);
        if (!running || !value_is_number(tried.items[i].value, 0)) continue;
        contribute(exact, captures.items[i], whole(running, NULL));
        tried.items[i].value = running;
        set_add(outer->builder->module->arena, &accumulated, captures.items[i]);
    }
    return accumulated;
}

/* The exact region decides which cotangents have guards, since the fast one also has masks of its
 * own. */
void pull_back_attempt(Frame *outer, const Op *op) {
    Builder *builder = outer->builder;
    Values captures = active_captures(outer, op);
    if (!captures.count) return;
    Cotangents seeds = totals_of_results(outer, op);
    seeds.count = op->regions[1]->results.count;
    Frame fast = frame_within(outer), exact = frame_within(outer);
    EACH (i, seeds)
        contribute(&fast, op->regions[0]->results.items[i],
                   (Contribution){.cotangent = seeds.items[i]});
    int first = builder->module->value_count;
    pull_back_block(&fast, op->regions[0]);
    Cotangents tried = totals_of(&fast, captures);
    Value *went_right = build_binary(
        builder, SCALAR_AND, primal(outer, LAST(op->results)),
        build_are_finite(builder, worth_checking(builder->module->arena, tried, seeds, first)));
    Value *went_wrong = build_unary(builder, SCALAR_NOT, went_right);
    Map accumulated = start_from_accumulators(outer, &exact, captures, tried);
    block_begin(builder);
    pull_back_region(&exact, op->regions[1], (Values){0}, seeds);
    Cotangents redone = totals_of(&exact, captures);
    Block *again = block_end(builder, flatten(builder, redone, redone));
    block_begin(builder);
    Block *as_it_is = block_end(builder, flatten(builder, tried, redone));
    Value **results = build_if(builder, went_wrong, again, as_it_is).items;
    Value **guards = results + captures.count;
    EACH (i, captures) {
        Contribution sum = whole(results[i], redone.items[i].guard ? *guards++ : NULL);
        if (set_has(&accumulated, captures.items[i]))
            map_set_pointer(builder->module->arena, &outer->accumulators, captures.items[i],
                            results[i]);
        else
            contribute(outer, captures.items[i], sum);
    }
}
