/* Finds which steps of a guessed loop the block really has. Each step is built into the open copy
 * of the block, whose builder returns the existing value for equal work. So a value that comes back
 * is the loop's at that step for certain, whatever was guessed on the way. */
#include "passes/normal/roll/roll.h"

#include <stdlib.h>

bool has_input(const Template *step, InputKind kind) {
    EACH (i, step->inputs)
        if (step->inputs.items[i].kind == kind) return true;
    return false;
}

static Value *slice_at(const Search *search, const TemplateInput *input, int number) {
    const Op *model = input->model->op;
    int axis = model->attributes.axis;
    const Size *start = size_offset(model->attributes.start, number * input->stride),
               *width = value_extent(input->model, axis);
    Value *source = op_operand(model, 0);
    if (start->range.most < 0) return NULL;
    Value *slice = build_slice(search->builder, source, axis, start, width, 1);
    bool fits =
        start->range.least >= 0 && size_at_most(size_add(start, width), value_extent(source, axis));
    return fits || (value_defined_by(slice, OP_SLICE) && slice->id < search->first_new_id) ? slice
                                                                                           : NULL;
}

static Value *input_at(const Search *search, const TemplateInput *input, int number, Type type) {
    Builder *builder = search->builder;
    if (input->kind == INPUT_IS_FIRST)
        return build_splat(builder, type, (Scalar){.integer = number == input->first});
    if (input->kind == INPUT_COUNTER)
        return build_number(builder, input->model,
                            scalar_to_double(type.element, *input->model->op->attributes.data) +
                                (double)(number * input->stride));
    Value *slice = slice_at(search, input, number);
    return slice ? build_reshape(builder, slice, type.shape) : NULL;
}

bool step_arguments(const Search *search, const Template *step, int number, Values carries,
                    Values *arguments) {
    *arguments = (Values){0};
    EACH (i, step->inputs) {
        const TemplateInput *input = &step->inputs.items[i];
        Type type = step->body->arguments.items[i]->type;
        Value *argument = NULL;
        if (input->kind != INPUT_CARRY)
            argument = input_at(search, input, number, type);
        else if (i < carries.count && carries.items[i])
            argument = carries.items[i];
        else
            argument = build_splat(search->builder, type, (Scalar){0});
        if (!argument) return false;
        PUSH(search->arena, *arguments, argument);
    }
    return true;
}

static Values build_step(const Search *search, const Template *step, Values arguments) {
    return rewrite_inline(&(Rewriter){.builder = search->builder}, step->body, arguments);
}

static Values nexts_of(const Search *search, const Template *step, Values results) {
    Values nexts = {0};
    EACH (i, step->inputs) {
        const TemplateInput *input = &step->inputs.items[i];
        PUSH(search->arena, nexts, input->kind == INPUT_CARRY ? results.items[input->next] : NULL);
    }
    return nexts;
}

/* Whether the block has some of the step's work, which no step in `seen` has. For a step without
 * work, its piece will do. */
static bool finds_work(const Search *search, const Template *step, Values results, Map *seen) {
    bool is_found = !step->period && results.items[0]->id < search->first_new_id;
    for (int i = 0; i < step->work_results; i++) {
        is_found |= place_of(search, results.items[i]) >= 0 && !set_has(seen, results.items[i]);
        set_add(search->arena, seen, results.items[i]);
    }
    return is_found;
}

/* Unused work has a cotangent of zero, which an infinite slope turns into NaN. */
bool is_risky(const Op *op) {
    const ScalarOp singular[] = {SCALAR_DIVIDE, SCALAR_SQRT,  SCALAR_LOG,
                                 SCALAR_LOG1P,  SCALAR_POWER, SCALAR_MODULO};
    Scalar divisor;
    if (value_computed_by(op_result(op), SCALAR_DIVIDE) &&
        value_is_splat(op_operand(op, 1), &divisor))
        return value_is_number(op_operand(op, 1), 0);
    for (int i = 0; i < COUNT_OF(singular); i++)
        if (value_computed_by(op_result(op), singular[i])) return true;
    return op->regions[0] || op_can_fail(op);
}

/* Whether the step has risky work that the block lacks, as a first or a last step may. Under a
 * gradient all of a last step's unused work is, since it may read a NaN. */
static bool adds_risk(const Search *search, const Template *step, Values results, bool is_last) {
    for (int i = 0; i < step->work_results; i++) {
        const Op *op = results.items[i]->op;
        if (results.items[i]->id >= search->first_new_id && op && is_work(op) &&
            (is_risky(op) || (is_last && search->is_differentiated)))
            return true;
    }
    return false;
}

/* Going backwards */

typedef struct Match {
    const Search *search;
    const Template *step;
    Map unvisited; /* the body's own values */
    Values carries;
} Match;

/* Walks a value of the body and one of the block together, and notes what stands for the carries.
 */
static void match_value(Match *match, const Value *general, Value *value) {
    Builder *builder = match->search->builder;
    const Op *op = general->op;
    if (!set_has(&match->unvisited, general) || !type_equal(&general->type, &value->type)) return;
    Scalar fill;
    Values inputs = {0};
    Value *beneath = NULL;
    if (op && op_info(op->kind)->is_view && value_is_splat(value, &fill))
        beneath = build_splat(builder, op_operand(op, 0)->type, fill);
    else if (op && op->kind == OP_RESHAPE)
        beneath = build_reshape(builder, value, op_operand(op, 0)->type.shape);
    else if (op && op->kind == OP_TRANSPOSE)
        beneath = build_transpose(builder, value, axes_invert(&op->attributes.axes));
    else if (op && value_defined_by(value, op->kind) &&
             value->op->attributes.scalar == op->attributes.scalar)
        inputs = op_inputs(match->search->arena, value->op);
    else if (op)
        return;
    map_set_pointer(match->search->arena, &match->unvisited, general, NULL);
    if (!op) match->carries.items[general->position] = value;
    if (beneath) match_value(match, op_operand(op, 0), beneath);
    Values generals = inputs.count ? op_inputs(match->search->arena, op) : inputs;
    for (int i = 0; generals.count == inputs.count && i < inputs.count; i++)
        match_value(match, generals.items[i], inputs.items[i]);
}

/* Guesses the carries of the step that leaves `nexts`. A carry that reaches none of those is found
 * from the work at the step's place. */
static Values guess_carries(const Search *search, const Template *step, int number, Values nexts) {
    const Block *body = step->body;
    Match match = {search, step,
                   .carries = {NEW_ARRAY(search->arena, Value *, nexts.count + 1), nexts.count, 0}};
    set_add_all(search->arena, &match.unvisited, body->arguments);
    EACH (i, body->ops)
        set_add_all(search->arena, &match.unvisited, body->ops.items[i]->results);
    EACH (i, nexts)
        if (nexts.items[i])
            match_value(&match, body->results.items[step->inputs.items[i].next], nexts.items[i]);
    int result = 0;
    for (int i = 0; i < step->period; i++) {
        int place = step->place + number * step->period + i;
        if (place >= 0)
            match_value(&match, body->results.items[result], op_result(search->work.items[place]));
        result += search->work.items[step->place + i]->results.count;
    }
    return match.carries;
}

/* Makes the step before the first a part of the trace, if these carries lead from it to there. */
static bool try_earlier_step(const Search *search, Trace *trace, Template step, Values carries,
                             Map *seen) {
    Values arguments;
    if (!step.body || !step_arguments(search, &step, trace->first - 1, carries, &arguments))
        return false;
    Values results = build_step(search, &step, arguments), nexts = nexts_of(search, &step, results);
    EACH (i, trace->starts)
        if (nexts.items[i] != trace->starts.items[i]) return false;
    if (adds_risk(search, &step, results, false)) return false;
    bool is_bounded = has_input(&step, INPUT_CARRY) && has_input(&step, INPUT_SLICE);
    if (!is_bounded && !finds_work(search, &step, results, seen)) return false;
    EACH (i, arguments)
        if (step.inputs.items[i].kind != INPUT_CARRY) arguments.items[i] = NULL;
    *trace = (Trace){step, trace->first - 1, .starts = arguments};
    return true;
}

static Values no_results(const Search *search, const Template *step) {
    int count = step->body->results.count;
    return (Values){NEW_ARRAY(search->arena, Value *, count), count, 0};
}

/* Zeros are a guess of their own, since the builder folds them away. */
static void find_first_step(const Search *search, Trace *trace) {
    const Template step = trace->step;
    Map seen = {0};
    while (try_earlier_step(search, trace, step,
                            guess_carries(search, &step, trace->first - 1, trace->starts), &seen))
        continue;
    Values zeros = {0}, arguments, results = no_results(search, &step);
    if (try_earlier_step(search, trace, step, zeros, &seen) ||
        !step_arguments(search, &step, trace->first - 1, zeros, &arguments))
        return;
    EACH (i, trace->starts)
        if (trace->starts.items[i])
            results.items[step.inputs.items[i].next] = trace->starts.items[i];
    try_earlier_step(search, trace,
                     with_first_step(search, step, trace->first - 1, arguments, results), zeros,
                     &seen);
}

/* Going forwards */

static void follow_steps(const Search *search, Trace *trace) {
    Values carries = trace->starts, arguments;
    Map seen = {0};
    for (int number = trace->first;
         step_arguments(search, &trace->step, number, carries, &arguments); number++) {
        Values results = build_step(search, &trace->step, arguments);
        if (!finds_work(search, &trace->step, results, &seen) && number >= 0) break;
        if (adds_risk(search, &trace->step, results, number > 0)) break;
        PUSH(search->arena, trace->results, results);
        carries = nexts_of(search, &trace->step, results);
    }
}

/* The piece that a stack has in the place of the first step's result, or NULL. */
static Value *first_piece(const Trace *trace, int result, Values pieces) {
    int second = values_find(pieces, trace->results.items[1].items[result]),
        third = values_find(pieces, trace->results.items[2].items[result]),
        first = 2 * second - third;
    bool is_found =
        second >= 0 && third >= 0 && abs(second - third) == 1 && first >= 0 && first < pieces.count;
    return is_found && type_equal(&pieces.items[first]->type, &pieces.items[second]->type)
               ? pieces.items[first]
               : NULL;
}

/* The first step may differ in its outputs too. */
static Trace with_first_outputs(const Search *search, Trace trace) {
    Values results = no_results(search, &trace.step), arguments;
    EACH (i, search->stacks)
        EACH (result, results) {
            Value *piece = first_piece(&trace, result, search->stacks.items[i].pieces);
            if (piece) results.items[result] = piece;
        }
    step_arguments(search, &trace.step, trace.first, trace.starts, &arguments);
    Trace changed = {with_first_step(search, trace.step, trace.first, arguments, results),
                     trace.first, .starts = trace.starts};
    if (changed.step.body) follow_steps(search, &changed);
    bool is_same_loop = changed.results.count == trace.results.count;
    for (int i = 0; is_same_loop && i < results.count; i++)
        is_same_loop = LAST(changed.results).items[i] == LAST(trace.results).items[i];
    return is_same_loop ? changed : trace;
}

Trace trace_steps(const Search *search, Template step) {
    Trace trace = {.step = step};
    EACH (i, step.inputs)
        PUSH(search->arena, trace.starts,
             step.inputs.items[i].kind == INPUT_CARRY ? step.inputs.items[i].model : NULL);
    find_first_step(search, &trace);
    follow_steps(search, &trace);
    return trace.results.count > 2 ? with_first_outputs(search, trace) : trace;
}
