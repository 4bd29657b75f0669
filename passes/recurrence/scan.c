/* scan: turns a recurrence that is linear in its carry into a scan with an associative operator.
 *
 *     h = recur z_t, c_t {                  _, h = scan (1 - z, z * c) from (1, h0) {
 *       next h + z_t * (c_t - h)      ->      (a1, b1), (a2, b2) -> (a2 * a1, a2 * b1 + b2)
 *     }                                     }
 *
 * The step is evaluated symbolically, with each value a linear form a * h + b, so its spelling
 * doesn't matter. Coupled carries make `a` a small matrix, and the same steps serve any semiring.
 * One group of carries is taken out of the loop at a time, which may leave the next group linear.
 *
 * Multiplying out isn't always exact: g * (h + x) is infinite for an infinite g, where g * h + g *
 * x may be NaN. A step in which a carry cancels, as in a compensated sum, exists for its rounding
 * error. Such a group is taken out as well, but keeps its step as it is written. */
#include "ir/tensor/uses.h"
#include "passes/analysis/describe.h"
#include "passes/analysis/interval.h"
#include "passes/passes.h"
#include "passes/recurrence/linear.h"

#include <math.h>

/* A coefficient for each carry of the group, then the constant term. NULL stands for zero. */
typedef struct Form {
    Value *terms[MOST_COUPLED_CARRIES + 1];
} Form;

typedef struct Scanning {
    Rewriter *rewriter;
    Builder *builder;
    const CarryGroup *group;
    int count; /* the number of carries in the group */
    Type type; /* the type of each carry */
    Map forms;
    bool selects;        /* a zero coefficient must drop the carry, even a NaN */
    const char *inexact; /* why the linear form can't stand for the step, if it can't */
    bool accumulates;    /* the only coefficient is one, so the constant terms are all there is */
} Scanning;

typedef struct ScanPass {
    Function *function;
    bool changed;
} ScanPass;

static Value *identity_of(const Scanning *scanning, ScalarOp op) {
    return build_splat(scanning->builder, scanning->type,
                       scalar_identity(op, scanning->type.element));
}

static Value *or_zero(const Scanning *scanning, Value *term) {
    return term ? term : identity_of(scanning, scanning->group->semiring->plus);
}

static Form form_of(const Scanning *scanning, Value *old) {
    const Form *known = map_get_pointer(&scanning->forms, old);
    Form constant = {0};
    constant.terms[scanning->count] = rewritten(scanning->rewriter, old);
    return known ? *known : constant;
}

static void set_form(Scanning *scanning, const Value *old, Form form) {
    Arena *arena = scanning->builder->module->arena;
    map_set_pointer(arena, &scanning->forms, old, arena_copy(arena, &form, sizeof form));
}

static bool are_opposite(const Value *x, const Value *y) {
    Scalar constant;
    if (value_is_splat(x, &constant))
        return constant.real != 0 && value_is_number(y, -constant.real);
    return (value_computed_by(x, SCALAR_NEGATE) && op_operand(x->op, 0) == y) ||
           (value_computed_by(y, SCALAR_NEGATE) && op_operand(y->op, 0) == x);
}

static bool cancels_carry(const Scanning *scanning, const Op *op) {
    ScalarOp scalar = op->attributes.scalar;
    if (scanning->group->semiring->plus != SCALAR_ADD ||
        (scalar != SCALAR_ADD && scalar != SCALAR_SUBTRACT))
        return false;
    Form left = form_of(scanning, op_operand(op, 0)), right = form_of(scanning, op_operand(op, 1));
    for (int term = 0; term < scanning->count; term++) {
        const Value *x = left.terms[term], *y = right.terms[term];
        if (x && y && (scalar == SCALAR_SUBTRACT ? x == y : are_opposite(x, y))) return true;
    }
    return false;
}

/* Whether the operation scales several terms by a factor that may be infinite. */
static bool distributes_infinity(const Scanning *scanning, const Op *op) {
    const CarryGroup *group = scanning->group;
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_SELECT || scalar == SCALAR_NEGATE || scalar == group->semiring->plus ||
        (scalar == SCALAR_SUBTRACT && group->semiring->plus == SCALAR_ADD))
        return false;
    int side = !set_has(&group->dependent, op_operand(op, 0)), term_count = 0;
    Form scaled = form_of(scanning, op_operand(op, side));
    for (int term = 0; term <= scanning->count; term++)
        term_count += scaled.terms[term] != NULL;
    const Value *factor = loop_input(group->loop, op_operand(op, !side));
    Interval range = interval_of(factor);
    return term_count > 1 && (scalar == SCALAR_DIVIDE ? may_be_zero(factor)
                                                      : isinf(range.least) || isinf(range.most));
}

static void check_exactness(Scanning *scanning, const Op *op) {
    if (!element_is_float(scanning->type.element)) return;
    if (cancels_carry(scanning, op))
        scanning->inexact = "cancels, which leaves its rounding error";
    else if (!scanning->inexact && distributes_infinity(scanning, op))
        scanning->inexact = "is part of a sum whose factor may be infinite";
}

/* Computes one term of a linear operation's Form from the same term of its operands. */
static Value *combine_terms(Scanning *scanning, const Op *op, int term) {
    Builder *builder = scanning->builder;
    const Semiring *semiring = scanning->group->semiring;
    ScalarOp scalar = op->attributes.scalar;
    Value *first = op_operand(op, scalar == SCALAR_SELECT), *last = LAST(op->operands);
    Value *x = form_of(scanning, first).terms[term], *y = form_of(scanning, last).terms[term];
    if (!x && !y) return NULL;
    if (scalar == SCALAR_NEGATE) return build_unary(builder, scalar, x);
    if (scalar == SCALAR_SELECT) {
        scanning->selects = true;
        return build_select(builder, rewritten(scanning->rewriter, op_operand(op, 0)),
                            or_zero(scanning, x), or_zero(scanning, y));
    }
    if (scalar == SCALAR_SUBTRACT && semiring->plus == SCALAR_ADD)
        return build_binary(builder, scalar, or_zero(scanning, x), or_zero(scanning, y));
    if (scalar == semiring->plus) return x && y ? build_binary(builder, scalar, x, y) : x ? x : y;
    /* One side is free of the carries, and scales the other. */
    if (set_has(&scanning->group->dependent, first))
        return x ? build_binary(builder, scalar, x, rewritten(scanning->rewriter, last)) : NULL;
    return y ? build_binary(builder, scalar, rewritten(scanning->rewriter, first), y) : NULL;
}

static void evaluate_step(Scanning *scanning, const Block *body) {
    const CarryGroup *group = scanning->group;
    EACH (i, group->carries) {
        Form form = {0};
        form.terms[i] = identity_of(scanning, group->semiring->times);
        set_form(scanning, body->arguments.items[group->carries.items[i]], form);
    }
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!set_has_any(&group->feeding, op->results)) continue;
        if (!set_has_any(&group->dependent, op->results)) {
            rewrite_op(scanning->rewriter, op);
            continue;
        }
        Form form = {0};
        scanning->builder->span = op->span;
        check_exactness(scanning, op);
        for (int term = 0; term <= scanning->count; term++)
            form.terms[term] = combine_terms(scanning, op, term);
        set_form(scanning, op_result(op), form);
    }
    scanning->builder->span = group->loop->span;
}

/* Builds the scan's elements: the Forms of the next carries, at every step. They come from a loop
 * without carries, which the hoist pass then removes. */
static Values build_elements(Scanning *scanning, Values sequences) {
    Builder *builder = scanning->builder;
    const Op *loop = scanning->group->loop;
    const Block *body = loop->regions[0];
    Values steps = values_part(body->arguments, loop->attributes.count, body->arguments.count);
    block_begin(builder);
    rewrite_set_all(scanning->rewriter, steps, block_arguments_like(builder, steps));
    evaluate_step(scanning, body);
    Values terms = {0};
    EACH (i, scanning->group->carries) {
        Form form = form_of(scanning, body->results.items[scanning->group->carries.items[i]]);
        for (int term = 0; term <= scanning->count; term++) {
            scanning->selects |= term < scanning->count && !form.terms[term];
            PUSH(builder->module->arena, terms, or_zero(scanning, form.terms[term]));
        }
    }
    scanning->accumulates =
        terms.count == 2 &&
        terms.items[0] == identity_of(scanning, scanning->group->semiring->times);
    Block *region = block_end(builder, values_part(terms, scanning->accumulates, terms.count));
    return build_loop(builder, OP_RECUR, (Attributes){.length = loop->attributes.length}, sequences,
                      region);
}

static Value *build_times(const Scanning *scanning, Value *coefficient, Value *x) {
    Builder *builder = scanning->builder;
    Value *product = build_binary(builder, scanning->group->semiring->times, coefficient, x);
    if (!scanning->selects || !element_is_float(scanning->type.element)) return product;
    Value *zero = or_zero(scanning, NULL);
    return build_select(builder, build_binary(builder, SCALAR_EQUAL, coefficient, zero), zero,
                        product);
}

/* Doing `first` and then `second` multiplies their matrices, second on the left. */
static Values compose_steps(const Scanning *scanning, Values first, Values second) {
    Builder *builder = scanning->builder;
    ScalarOp plus = scanning->group->semiring->plus;
    int width = scanning->count + 1;
    Values parts = {0};
    EACH (part, first) {
        int row = part / width, column = part % width;
        Value *sum = column == scanning->count ? second.items[part] : NULL;
        for (int k = 0; k < scanning->count; k++) {
            Value *product = build_times(scanning, second.items[row * width + k],
                                         first.items[k * width + column]);
            sum = sum ? build_binary(builder, plus, product, sum) : product;
        }
        PUSH(builder->module->arena, parts, sum);
    }
    return parts;
}

static Block *build_operator(const Scanning *scanning, Values parts) {
    Builder *builder = scanning->builder;
    block_begin(builder);
    Values first = block_arguments_like(builder, parts),
           second = block_arguments_like(builder, parts);
    if (!scanning->accumulates) return block_end(builder, compose_steps(scanning, first, second));
    ScalarOp plus = scanning->group->semiring->plus;
    return block_end(builder, VALUES(build_binary(builder, plus, first.items[0], second.items[0])));
}

/* The scan's part that holds the group's carry number `index`. */
static int part_of(const Scanning *scanning, int index) {
    return scanning->accumulates ? 0 : index * (scanning->count + 1) + scanning->count;
}

/* Returns each carry's last value, and then each carry's values at every step, as build_as_written
 * does. */
static Values build_scan(const Scanning *scanning, Values operands, Values elements) {
    Arena *arena = scanning->builder->module->arena;
    const CarryGroup *group = scanning->group;
    Attributes attributes = group->loop->attributes;
    Scalar *identity = NEW_ARRAY(arena, Scalar, elements.count);
    Values parts = {NEW_ARRAY(arena, Value *, elements.count), elements.count, 0};
    EACH (part, elements) {
        int width = scanning->count + 1;
        bool is_diagonal = !scanning->accumulates && part / width == part % width;
        identity[part] = scalar_identity(
            is_diagonal ? group->semiring->times : group->semiring->plus, scanning->type.element);
        parts.items[part] = build_splat(scanning->builder, scanning->type, identity[part]);
    }
    EACH (i, group->carries)
        parts.items[part_of(scanning, i)] = operands.items[group->carries.items[i]];
    attributes.count = parts.count;
    attributes.data = identity;
    Block *combine = build_operator(scanning, parts);
    values_append(arena, &parts, elements);
    Values all = build_loop(scanning->builder, OP_SCAN, attributes, parts, combine), carries = {0};
    for (int half = 0; half < all.count; half += elements.count)
        EACH (i, group->carries)
            PUSH(arena, carries, all.items[half + part_of(scanning, i)]);
    return carries;
}

static Values build_as_written(const Scanning *scanning, Values operands) {
    Arena *arena = scanning->builder->module->arena;
    const CarryGroup *group = scanning->group;
    const Block *body = group->loop->regions[0];
    Attributes attributes = group->loop->attributes;
    Block own = {0};
    Values own_operands = {0};
    EACH (i, body->arguments) {
        if (!set_has(&group->feeding, body->arguments.items[i])) continue;
        PUSH(arena, own.arguments, body->arguments.items[i]);
        PUSH(arena, own_operands, operands.items[i]);
        if (i < attributes.count) PUSH(arena, own.results, body->results.items[i]);
    }
    EACH (i, body->ops)
        if (set_has_any(&group->feeding, body->ops.items[i]->results))
            PUSH(arena, own.ops, body->ops.items[i]);
    values_append(arena, &own.results, own.results);
    attributes.count = scanning->count;
    return build_loop(scanning->builder, OP_RECUR, attributes, own_operands,
                      rewrite_block(scanning->rewriter, &own));
}

/* Rebuilds the loop without the group's carries, whose values it now reads as sequences. */
static void rebuild_rest(const Scanning *scanning, Values operands, Values scanned) {
    Builder *builder = scanning->builder;
    Arena *arena = builder->module->arena;
    const Op *loop = scanning->group->loop;
    const Block *body = loop->regions[0];
    Attributes attributes = loop->attributes;
    Block rest = {0};
    Values rest_operands = {0}, rest_results = {0};
    EACH (i, body->arguments) {
        if (set_has(&scanning->group->dependent, body->arguments.items[i])) continue;
        PUSH(arena, rest.arguments, body->arguments.items[i]);
        PUSH(arena, rest_operands, operands.items[i]);
    }
    EACH (i, body->results) {
        if (i < attributes.count && set_has(&scanning->group->dependent, body->arguments.items[i]))
            continue;
        PUSH(arena, rest.results, body->results.items[i]);
        PUSH(arena, rest_results, loop->results.items[i]);
    }
    EACH (i, scanning->group->carries) {
        int carry = scanning->group->carries.items[i];
        Value *after = scanned.items[scanning->count + i];
        Value *next = body->results.items[carry];
        rewrite_set(scanning->rewriter, loop->results.items[carry], scanned.items[i]);
        PUSH(arena, rest.arguments, body->arguments.items[carry]);
        PUSH(arena, rest_operands,
             build_carries_before(builder, after, operands.items[carry], attributes.reverse));
        if (!next->op || !set_has(&scanning->group->dependent, next) ||
            values_find(rest.arguments, next) >= 0)
            continue;
        PUSH(arena, rest.arguments, next);
        PUSH(arena, rest_operands, after);
    }
    EACH (i, body->ops)
        if (values_find(rest.arguments, op_result(body->ops.items[i])) < 0)
            PUSH(arena, rest.ops, body->ops.items[i]);
    attributes.count -= scanning->count;
    if (!rest.results.count) return;
    Block *region = rewrite_block(scanning->rewriter, &rest);
    rewrite_set_all(scanning->rewriter, rest_results,
                    build_loop(builder, OP_RECUR, attributes, rest_operands, region));
}

static const char *carry_name(Module *module, const CarryGroup *group) {
    return describe_carry(module->arena,
                          group->loop->regions[0]->arguments.items[group->carries.items[0]]);
}

static void remark_obstacle(Module *module, const Function *function, const CarryGroup *group) {
    module_remark(module, "scan", function, group->loop->span, "stays sequential: %s %s%s",
                  carry_name(module, group), group->reason,
                  quote_operation(module->arena, group->obstacle));
}

/* Returns whether it took the group out of its loop. */
static bool take_out_group(Rewriter *rewriter, const CarryGroup *group) {
    const ScanPass *pass = rewriter->context;
    Module *module = rewriter->builder->module;
    const Op *loop = group->loop;
    Scanning scanning = {rewriter, rewriter->builder, group, group->carries.count,
                         .type = op_operand(loop, group->carries.items[0])->type};
    Values operands = rewritten_all(rewriter, loop->operands);
    Values elements =
        build_elements(&scanning, values_part(operands, loop->attributes.count, operands.count));
    if (!scanning.inexact) {
        rebuild_rest(&scanning, operands, build_scan(&scanning, operands, elements));
        module_remark(module, "scan", pass->function, loop->span,
                      "became a scan: the step is %s in %s", group->semiring->name,
                      carry_name(module, group));
        return true;
    }
    module_remark(module, "scan", pass->function, loop->span,
                  "is swept as written: the step is %s in %s, but that %s", group->semiring->name,
                  carry_name(module, group), scanning.inexact);
    if (scanning.count == loop->attributes.count) return false;
    rebuild_rest(&scanning, operands, build_as_written(&scanning, operands));
    return true;
}

static bool scan_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_RECUR || op->attributes.form != LOOP_FORM_OPEN) return false;
    ScanPass *pass = rewriter->context;
    Module *module = rewriter->builder->module;
    CarryGroups groups = carry_groups_find(module->arena, op);
    EACH (i, groups) {
        if (!groups.items[i].semiring) {
            remark_obstacle(module, pass->function, &groups.items[i]);
        } else if (take_out_group(rewriter, &groups.items[i])) {
            pass->changed = true;
            return true;
        }
    }
    return false;
}

void find_scans(Module *module, Function *function, const PassOptions *options) {
    for (;;) {
        ScanPass pass = {function, false};
        rewrite_function(module, function, scan_op, &pass);
        if (!pass.changed) return;
        hoist(module, function, options);
    }
}
