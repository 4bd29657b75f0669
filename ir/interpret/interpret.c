/* Runs blocks and loops, and frees each array after its last use. The meaning of the operations
 * without regions is in evaluate.c. */
#include "ir/interpret/interpret.h"

#include "ir/interpret/evaluate.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct Plan Plan;

/* Where a value lives while the function runs. */
typedef struct Slot {
    Array array;
    bool is_owned;         /* rather than borrowed from the caller or from a loop */
    Plan *home;            /* the block that defines it */
    struct Step *last_use; /* in that block, directly or in a region; NULL if it lives to the end */
} Slot;
typedef VECTOR(Slot *) Slots;

typedef struct Step {
    const Op *op;
    const Array **operands;
    Slots results;
    Slots dying; /* the slots to free once it has run */
    Plan *regions[2];
    const Array *parameter;
} Step;

/* A block prepared for running, so that its values are looked up once however often it runs. */
struct Plan {
    Slots arguments, results;
    Slots defined;
    Step *steps, *current; /* `current` is the step being planned */
    int step_count;
    Array *inputs, *outputs; /* scratch for its caller; no block runs inside itself */
};

typedef struct Interpreter {
    Arena *scratch;
    Evaluator evaluator;
    Bindings bindings;
    Error *error;
    Map slots;      /* by value */
    Map parameters; /* each one's array */
} Interpreter;

static Slots define_slots(Interpreter *interpreter, Plan *plan, Values values) {
    Slots slots = {0};
    EACH (i, values) {
        Slot *slot = NEW(interpreter->scratch, Slot);
        *slot = (Slot){.home = plan, .last_use = plan->current};
        map_set_pointer(interpreter->scratch, &interpreter->slots, values.items[i], slot);
        PUSH(interpreter->scratch, slots, slot);
        PUSH(interpreter->scratch, plan->defined, slot);
    }
    return slots;
}

static Slot *use_slot(Interpreter *interpreter, const Value *value) {
    Slot *slot = map_get_pointer(&interpreter->slots, value);
    slot->last_use = slot->home->current;
    return slot;
}

static Plan *plan_block(Interpreter *interpreter, const Block *block);

static void plan_step(Interpreter *interpreter, Plan *plan, Step *step, const Op *op) {
    plan->current = step;
    step->op = op;
    step->operands = NEW_ARRAY(interpreter->scratch, const Array *, op->operands.count);
    EACH (i, op->operands)
        step->operands[i] = &use_slot(interpreter, op_operand(op, i))->array;
    for (int i = 0; i < op_info(op->kind)->region_count; i++)
        step->regions[i] = plan_block(interpreter, op->regions[i]);
    if (op->kind == OP_PARAMETER)
        step->parameter = map_get_pointer(&interpreter->parameters, op->attributes.parameter);
    step->results = define_slots(interpreter, plan, op->results);
}

static Plan *plan_block(Interpreter *interpreter, const Block *block) {
    Arena *scratch = interpreter->scratch;
    Plan *plan = NEW(scratch, Plan);
    plan->inputs = NEW_ARRAY(scratch, Array, block->arguments.count);
    plan->outputs = NEW_ARRAY(scratch, Array, block->results.count);
    plan->arguments = define_slots(interpreter, plan, block->arguments);
    plan->step_count = block->ops.count;
    plan->steps = NEW_ARRAY(scratch, Step, plan->step_count);
    EACH (i, block->ops)
        plan_step(interpreter, plan, &plan->steps[i], block->ops.items[i]);
    plan->current = NULL;
    EACH (i, block->results)
        PUSH(scratch, plan->results, use_slot(interpreter, block->results.items[i]));
    EACH (i, plan->defined) {
        Slot *slot = plan->defined.items[i];
        if (slot->last_use) PUSH(scratch, slot->last_use->dying, slot);
    }
    return plan;
}

static void release(Slots slots) {
    EACH (i, slots) {
        if (slots.items[i]->is_owned) array_free(&slots.items[i]->array);
        slots.items[i]->is_owned = false;
    }
}

/* Moves `array` into the slot, in place of what it held. */
static void give(Slot *slot, Array *array) {
    if (slot->is_owned) array_free(&slot->array);
    slot->array = *array;
    slot->is_owned = true;
    array->data = NULL;
}

static bool allocate_result(Interpreter *interpreter, const Step *step, int index) {
    Slot *slot = step->results.items[index];
    slot->array = array_of_type(&step->op->results.items[index]->type, &interpreter->bindings);
    slot->is_owned = true;
    return array_allocate(&slot->array, interpreter->error);
}

static bool check_input(Interpreter *interpreter, Span span, const char *kind, const char *name,
                        const Type *type, const Array *given) {
    Error *error = interpreter->error;
    if (!given || !given->data) return fail(error, span, "the %s '%s' has no value", kind, name);
    Array wanted = array_of_type(type, &interpreter->bindings);
    if (given->element == wanted.element && given->rank == wanted.rank &&
        memcmp(given->shape, wanted.shape, (size_t)wanted.rank * sizeof *wanted.shape) == 0)
        return true;
    return fail(error, span, "the %s '%s' is %s, but must be %s", kind, name,
                array_type_string(error->arena, given), array_type_string(error->arena, &wanted));
}

static bool run_parameter(Interpreter *interpreter, const Step *step) {
    const Parameter *parameter = step->op->attributes.parameter;
    if (!check_input(interpreter, parameter->span, "parameter", parameter->name, &parameter->type,
                     step->parameter))
        return false;
    step->results.items[0]->array = *step->parameter;
    return true;
}

/* A reshape or a store keeps its elements in order, so it takes over its operand's memory if
 * nothing else needs that. */
static bool run_in_place(Interpreter *interpreter, const Step *step) {
    const Op *op = step->op;
    if (op->kind != OP_RESHAPE && op->kind != OP_STORE) return false;
    Slot *operand = map_get_pointer(&interpreter->slots, op_operand(op, 0));
    Array result = array_of_type(&op_result(op)->type, &interpreter->bindings);
    int64_t count = array_count(&operand->array);
    if (!operand->is_owned || operand->last_use != step || !count || array_count(&result) != count)
        return false;
    for (int axis = 0; axis < result.rank; axis++)
        if (result.shape[axis] < 0) return false;
    result.data = operand->array.data;
    operand->is_owned = false;
    give(step->results.items[0], &result);
    interpreter->evaluator.options.counts->elements[op->kind] += count;
    return true;
}

static float round_to_float(double real, bool flushes) {
    float rounded = (float)real;
    return flushes && fpclassify(rounded) == FP_SUBNORMAL ? copysignf(0, rounded) : rounded;
}

static bool run_plain_op(Interpreter *interpreter, const Step *step) {
    if (run_in_place(interpreter, step)) return true;
    Array *result = &step->results.items[0]->array;
    if (!allocate_result(interpreter, step, 0) ||
        !op_evaluate(&interpreter->evaluator, step->op, step->operands, result))
        return false;
    if (interpreter->evaluator.options.rounds && result->element == ELEMENT_F32)
        for (int64_t i = 0, count = array_count(result); i < count; i++)
            result->data[i].real =
                round_to_float(result->data[i].real, interpreter->evaluator.options.flushes);
    return true;
}

static bool run_block(Interpreter *interpreter, const Plan *plan, const Array *arguments,
                      Array *results);

/* A loop keeps its carries in the slots of its first results, and fills in the others. */
static bool start_loop(Interpreter *interpreter, const Step *step) {
    EACH (i, step->results)
        if (!allocate_result(interpreter, step, i)) return false;
    for (int i = 0; i < step->op->attributes.count; i++)
        memcpy(step->results.items[i]->array.data, step->operands[i]->data,
               (size_t)array_count(step->operands[i]) * sizeof(Scalar));
    return true;
}

static bool run_loop_body(Interpreter *interpreter, const Step *step) {
    const Plan *body = step->regions[0];
    for (int i = 0; i < step->op->attributes.count; i++)
        body->inputs[i] = step->results.items[i]->array;
    interpreter->evaluator.options.counts->steps++;
    return run_block(interpreter, body, body->inputs, body->outputs);
}

static void finish_loop_body(const Step *step) {
    const Plan *body = step->regions[0];
    for (int i = 0; i < step->op->attributes.count; i++)
        give(step->results.items[i], &body->outputs[i]);
    arrays_free(body->outputs, body->results.count);
}

/* Returns one position along the first axis, as an array that shares the stack's memory. */
static Array row_of(const Array *stack, int64_t position) {
    Array row = {.element = stack->element, .rank = stack->rank - 1};
    memcpy(row.shape, stack->shape + 1, (size_t)row.rank * sizeof *row.shape);
    row.data = stack->data + position * array_count(&row);
    return row;
}

static void stack_row(const Array *stack, int64_t position, const Array *row) {
    memcpy(row_of(stack, position).data, row->data, (size_t)array_count(row) * sizeof(Scalar));
}

static bool run_recurrence(Interpreter *interpreter, const Step *step) {
    const Op *op = step->op;
    const Plan *body = step->regions[0];
    int count = op->attributes.count;
    int64_t length = size_evaluate(op->attributes.length, &interpreter->bindings);
    if (!start_loop(interpreter, step)) return false;
    for (int64_t turn = 0; turn < length; turn++) {
        int64_t position = op->attributes.reverse ? length - 1 - turn : turn;
        for (int i = count; i < op->operands.count; i++)
            body->inputs[i] = row_of(step->operands[i], position);
        if (!run_loop_body(interpreter, step)) return false;
        for (int i = count; i < op->results.count; i++)
            stack_row(&step->results.items[i]->array, position,
                      &body->outputs[op->kind == OP_SCAN ? i - count : i]);
        finish_loop_body(step);
    }
    return true;
}

/* Runs one iteration of a tile loop. `filled` says how much of each output is already written. */
static bool run_piece(Interpreter *interpreter, const Step *step, int64_t trip, int64_t *filled) {
    const Attributes *tile = &step->op->attributes;
    if (!run_loop_body(interpreter, step)) return false;
    bool fits = true;
    for (int i = 0; fits && i < tile->axes.count; i++) {
        int axis = (int)tile->axes.items[i];
        Array *whole = &step->results.items[tile->count + i]->array;
        const Array *piece = &step->regions[0]->outputs[tile->count + i];
        fits = piece->shape[axis] <= whole->shape[axis] - filled[i];
        if (!fits) break;
        int64_t rest = whole->shape[axis] - filled[i] - piece->shape[axis];
        array_place(whole, piece, axis, tile->reverse ? rest : filled[i]);
        filled[i] += piece->shape[axis];
    }
    for (int i = tile->count + tile->axes.count; i < step->results.count; i++)
        stack_row(&step->results.items[i]->array, trip, &step->regions[0]->outputs[i]);
    finish_loop_body(step);
    return fits || fail(interpreter->error, step->op->span, "a tile's pieces overfill its output");
}

static bool run_tile(Interpreter *interpreter, const Step *step) {
    const Attributes *tile = &step->op->attributes;
    Bindings *bindings = &interpreter->bindings;
    int64_t length = size_evaluate(tile->length, bindings);
    int64_t piece = size_evaluate(tile->piece, bindings), filled[MAX_RANK] = {0};
    if (length > 0 && piece <= 0)
        return fail(interpreter->error, step->op->span, "a tile's piece is %" PRId64, piece);
    if (!start_loop(interpreter, step)) return false;
    int64_t trips = length > 0 ? (length - 1) / piece + 1 : 0;
    for (int64_t turn = 0; turn < trips; turn++) {
        int64_t trip = tile->reverse ? trips - 1 - turn : turn;
        PUSH(interpreter->scratch, *bindings, (Binding){tile->start, trip * piece});
        if (!run_piece(interpreter, step, trip, filled)) return false;
        bindings->count--;
    }
    EACH (i, step->results)
        if (tile_history_of(step->op, i) >= 0)
            stack_row(&step->results.items[i]->array, trips,
                      &step->results.items[tile_history_of(step->op, i)]->array);
    for (int i = 0; i < tile->axes.count; i++)
        if (filled[i] != step->results.items[tile->count + i]->array.shape[tile->axes.items[i]])
            return fail(interpreter->error, step->op->span,
                        "a tile's pieces don't fill its output");
    return true;
}

/* Runs a region on the operation's operands, if it takes any, and makes its results the
 * operation's. */
static bool run_region(Interpreter *interpreter, const Step *step, const Plan *region) {
    EACH (i, region->arguments)
        region->inputs[i] = *step->operands[i];
    if (!run_block(interpreter, region, region->inputs, region->outputs)) return false;
    EACH (i, region->results)
        give(step->results.items[i], &region->outputs[i]);
    return true;
}

static bool run_attempt(Interpreter *interpreter, const Step *step) {
    return run_region(interpreter, step, step->regions[0]) &&
           (LAST(step->results)->array.data[0].integer ||
            run_region(interpreter, step, step->regions[1]));
}

static bool run_while(Interpreter *interpreter, const Step *step) {
    int64_t length = size_evaluate(step->op->attributes.length, &interpreter->bindings);
    if (!start_loop(interpreter, step)) return false;
    for (int64_t turn = 0; turn < length && step->results.items[0]->array.data[0].integer; turn++) {
        if (!run_loop_body(interpreter, step)) return false;
        finish_loop_body(step);
    }
    return true;
}

static bool run_bind(Interpreter *interpreter, const Step *step) {
    const Attributes *bind = &step->op->attributes;
    int64_t count = smaller(step->operands[0]->data[0].integer,
                            size_evaluate(bind->length, &interpreter->bindings));
    PUSH(interpreter->scratch, interpreter->bindings, (Binding){bind->start, larger(count, 0)});
    bool is_fine = run_region(interpreter, step, step->regions[0]);
    interpreter->bindings.count--;
    return is_fine;
}

static bool run_step(Interpreter *interpreter, const Step *step) {
    switch (step->op->kind) {
    case OP_PARAMETER: return run_parameter(interpreter, step);
    case OP_RECUR:
    case OP_SCAN: return run_recurrence(interpreter, step);
    case OP_TILE: return run_tile(interpreter, step);
    case OP_WHILE: return run_while(interpreter, step);
    case OP_BIND: return run_bind(interpreter, step);
    case OP_IF:
        return run_region(interpreter, step, step->regions[!step->operands[0]->data[0].integer]);
    case OP_CUSTOM_GRADIENT: return run_region(interpreter, step, step->regions[0]);
    case OP_ATTEMPT: return run_attempt(interpreter, step);
    case OP_GRAD:
        return fail_as(interpreter->error, FAULT_INTERNAL,
                       "the grad pass must run before the interpreter");
    default: return run_plain_op(interpreter, step);
    }
}

/* Moves the results that the block owns into `results`, and copies the others. */
static bool take_results(Interpreter *interpreter, const Plan *plan, Array *results) {
    EACH (i, plan->results) {
        Slot *slot = plan->results.items[i];
        if (slot->is_owned && slot->home == plan) {
            results[i] = slot->array;
            slot->is_owned = false;
        } else if (!array_copy(&results[i], &slot->array, interpreter->error)) {
            arrays_free(results, i);
            return false;
        }
    }
    return true;
}

static bool run_block(Interpreter *interpreter, const Plan *plan, const Array *arguments,
                      Array *results) {
    EACH (i, plan->arguments)
        plan->arguments.items[i]->array = arguments[i];
    bool is_fine = true;
    for (int i = 0; is_fine && i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        is_fine = run_step(interpreter, step);
        if (!is_fine && !interpreter->error->span.source) interpreter->error->span = step->op->span;
        release(step->dying);
    }
    is_fine = is_fine && take_results(interpreter, plan, results);
    release(plan->defined);
    return is_fine;
}

static bool check_binding(Interpreter *interpreter, const Function *function,
                          const Size *variable) {
    const Atom *atom = size_atom(variable);
    bool is_bound = false;
    EACH (i, interpreter->bindings)
        is_bound = is_bound || interpreter->bindings.items[i].variable == variable;
    if (!is_bound)
        return fail(interpreter->error, function->span, "the dimension %s has no value",
                    atom->name);
    int64_t value = size_evaluate(variable, &interpreter->bindings);
    return (value >= atom->range.least && value <= atom->range.most) ||
           fail(interpreter->error, function->span,
                "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, atom->name, value,
                atom->range.least, atom->range.most);
}

static bool check_requirement(Interpreter *interpreter, const Requirement *requirement) {
    if (size_evaluate(requirement->margin, &interpreter->bindings) >= 0) return true;
    Text values = {.arena = interpreter->scratch};
    EACH (i, interpreter->bindings) {
        Binding binding = interpreter->bindings.items[i];
        if (size_mentions(requirement->margin, binding.variable))
            text_format(&values, "%s %s is %" PRId64, values.length ? " and" : ", but",
                        size_atom(binding.variable)->name, binding.value);
    }
    return fail(interpreter->error, requirement->span, "the model requires %s%s", requirement->text,
                text_string(&values));
}

static bool check_entry(Interpreter *interpreter, const Function *function,
                        const Array *arguments) {
    EACH (i, function->dimensions)
        if (!check_binding(interpreter, function, function->dimensions.items[i])) return false;
    if (function->position && !check_binding(interpreter, function, function->position))
        return false;
    if (function->capacity && !check_binding(interpreter, function, function->capacity))
        return false;
    EACH (i, function->requirements)
        if (!check_requirement(interpreter, &function->requirements.items[i])) return false;
    EACH (i, function->body->arguments) {
        Names names = function->argument_names;
        if (!check_input(
                interpreter, function->span, "argument", i < names.count ? names.items[i] : "state",
                &function->body->arguments.items[i]->type, arguments ? &arguments[i] : NULL))
            return false;
    }
    return true;
}

bool interpret(const Module *module, const Function *function, const Bindings *bindings,
               const Array *parameters, const Array *arguments, Array *results,
               const InterpretOptions *options, Error *error) {
    Arena scratch = {0};
    WorkCounts unwanted = {0};
    Interpreter interpreter = {.scratch = &scratch, .error = error};
    interpreter.evaluator = (Evaluator){.bindings = &interpreter.bindings, .error = error};
    if (options) interpreter.evaluator.options = *options;
    if (!options || !options->counts) interpreter.evaluator.options.counts = &unwanted;
    for (int i = 0; bindings && i < bindings->count; i++)
        PUSH(&scratch, interpreter.bindings, bindings->items[i]);
    for (int i = 0; parameters && i < module->parameters.count; i++)
        map_set_pointer(&scratch, &interpreter.parameters, module->parameters.items[i],
                        &parameters[i]);
    EACH (i, function->body->results)
        results[i] = (Array){0};

    bool is_fine =
        check_entry(&interpreter, function, arguments) &&
        run_block(&interpreter, plan_block(&interpreter, function->body), arguments, results);
    arena_release(&scratch);
    return is_fine;
}

static bool run_prepare(const Module *module, const Function *prepare, Array *parameters,
                        const InterpretOptions *options, Error *error) {
    Arena scratch = {0};
    Map places = {0};
    EACH (i, module->parameters)
        map_set_string(&scratch, &places, module->parameters.items[i]->name, &parameters[i]);
    Array *results = NEW_ARRAY(&scratch, Array, prepare->body->results.count);
    const Array *no_arguments = NEW(&scratch, Array);
    bool is_fine =
        interpret(module, prepare, NULL, parameters, no_arguments, results, options, error);
    for (int i = 0; is_fine && i < prepare->result_names.count; i++) {
        Array *place = map_get_string(&places, prepare->result_names.items[i]);
        array_free(place);
        *place = results[i];
    }
    arena_release(&scratch);
    return is_fine;
}

bool interpret_prepare(const Module *module, Array *parameters, const InterpretOptions *options,
                       Error *error) {
    EACH (i, module->functions)
        if (module->functions.items[i]->role == ROLE_PREPARE)
            return run_prepare(module, module->functions.items[i], parameters, options, error);
    return true;
}
