/* Guesses a loop's body from two neighbouring steps. What they read alike comes from outside the
 * loop, and each difference becomes an argument:
 *
 *     h3 = a * h2 + x[3] * 4                    (h, x_t, n) {
 *     h4 = a * h3 + x[4] * 5          ->          a * h + x_t * n
 *                                               }
 *
 * A wrong guess costs only time, since trace.c checks it. */
#include "passes/normal/roll/roll.h"

#include <math.h>

typedef struct Guess {
    const Search *search;
    Template *step;
    Rewriter rewriter; /* from the values of step 0 to those of the body */
    Map pairs;         /* the body's value for each pair that has been compared */
    Values results;
    int oldest; /* Work before this place is another loop's, and so no carry. */
    int reader;
    bool has_failed;
} Guess;

static Value *add_input(Guess *guess, TemplateInput input, Type type) {
    input.reader = guess->reader;
    PUSH(guess->search->arena, guess->step->inputs, input);
    return block_argument(guess->rewriter.builder, type, input.model->name);
}

static int add_result(Guess *guess, Value *old) {
    int known = values_find(guess->results, old);
    if (known < 0) PUSH(guess->search->arena, guess->results, old);
    return known < 0 ? guess->results.count - 1 : known;
}

static Value *generalize(Guess *guess, Value *value, const Value *earlier);

/* A carry from further back than one step, as an autoregression has, passes through other carries.
 */
static Value *as_carry(Guess *guess, Value *value, int place) {
    const Op *later = guess->search->work.items[place + guess->step->period];
    Value *next =
        value->position < later->results.count ? later->results.items[value->position] : NULL;
    if (!next || !type_equal(&next->type, &value->type)) return NULL;
    if (place + guess->step->period < guess->step->place) generalize(guess, next, NULL);
    return add_input(guess, (TemplateInput){INPUT_CARRY, value, .next = add_result(guess, next)},
                     value->type);
}

static Value *as_slice(Guess *guess, Value *value, const Op *earlier) {
    const Attributes *slice = &value->op->attributes;
    const Size *stride = size_subtract(slice->start, earlier->attributes.start),
               *width = value_extent(value, slice->axis);
    if (op_operand(earlier, 0) != op_operand(value->op, 0) || slice->step != 1 ||
        earlier->attributes.axis != slice->axis || !size_is_constant(stride) ||
        !size_is_constant(width) || size_is(width, 0))
        return NULL;
    Type type = value->type;
    if (size_is(width, 1)) type.shape = shape_remove(type.shape, slice->axis);
    Value *element =
        add_input(guess, (TemplateInput){INPUT_SLICE, value, .stride = size_value(stride)}, type);
    return build_reshape(guess->rewriter.builder, element, value->type.shape);
}

static Value *as_counter(Guess *guess, Value *value, const Op *earlier) {
    /* Up to here, an f32 holds every whole number. */
    enum { LARGEST_COUNT = 1 << 24 };
    Element element = value->type.element;
    if (value_rank(value) || element == ELEMENT_BOOL) return NULL;
    double now = scalar_to_double(element, *value->op->attributes.data),
           before = scalar_to_double(element, *earlier->attributes.data);
    if (now != floor(now) || before != floor(before) ||
        fmax(fabs(now), fabs(before)) > LARGEST_COUNT)
        return NULL;
    return add_input(guess,
                     (TemplateInput){INPUT_COUNTER, value, .stride = (int64_t)(now - before)},
                     value->type);
}

/* Copies the operation into the body. `earlier` is the same one in the step before, or NULL. */
static void copy_op(Guess *guess, const Op *op, const Op *earlier) {
    Arena *arena = guess->search->arena;
    Values inputs = op_inputs(arena, op),
           others = earlier ? op_inputs(arena, earlier) : (Values){0};
    Values generals = {0};
    EACH (i, inputs)
        PUSH(arena, generals,
             generalize(guess, inputs.items[i],
                        others.count == inputs.count ? others.items[i] : NULL));
    if (guess->has_failed) return;
    rewrite_set_all(&guess->rewriter, inputs, generals);
    rewrite_op(&guess->rewriter, op);
}

static Value *generalize_anew(Guess *guess, Value *value, const Value *earlier) {
    const Op *op = value->op, *other = earlier && op ? value_defined_by(earlier, op->kind) : NULL;
    if (other && !type_equal(&value->type, &earlier->type)) other = NULL;
    int place = place_of(guess->search, value);
    if (value == earlier || !op || (place < 0 && is_work(op))) return value;
    /* A piece may join steps that move in opposite directions, as a bidirectional layer's does. */
    bool is_piece = guess->reader == guess->step->place + guess->step->period;
    if (place >= 0 && is_piece && (!earlier || place_of(guess->search, earlier) > place))
        return NULL;
    if (place >= 0)
        return place >= guess->oldest && place < guess->step->place ? as_carry(guess, value, place)
                                                                    : NULL;
    if (other && op->kind == OP_SLICE && op->attributes.start != other->attributes.start)
        return as_slice(guess, value, other);
    if (other && op->kind == OP_CONSTANT) return as_counter(guess, value, other);
    if (!op->operands.count) return other ? NULL : value;
    copy_op(guess, op, other);
    return rewritten(&guess->rewriter, value);
}

/* Returns the body's value for one that step 0 reads where the step before reads `earlier`. One
 * constant may have two roles, as the 3 has in `(h + x / t) / 3` when t is 3. */
static Value *generalize(Guess *guess, Value *value, const Value *earlier) {
    Arena *arena = guess->search->arena;
    const Value *pair[] = {value, earlier};
    Value *general = place_of(guess->search, value) >= 0
                         ? map_get_pointer(&guess->rewriter.replacements, value)
                         : map_get(&guess->pairs, pair, sizeof pair);
    if (general || guess->has_failed) return general;
    general = generalize_anew(guess, value, earlier);
    guess->has_failed |= !general || value_rank(value) == MAX_RANK;
    if (guess->has_failed) return NULL;
    map_set(arena, &guess->pairs, pair, sizeof pair, general);
    rewrite_set(&guess->rewriter, value, general);
    return general;
}

/* The place of the last work that the value is an arrangement of, or -1. */
static int last_place(const Search *search, const Value *value, int depth) {
    int last = place_of(search, value);
    const Op *op = value->op;
    for (int i = 0; op && depth && !is_work(op) && i < op->operands.count; i++) {
        int place = last_place(search, op_operand(op, i), depth - 1);
        if (place > last) last = place;
    }
    return last;
}

/* Adds the piece that step 0 gives to the stack as a result, if a neighbour has the step before. */
static void add_piece(Guess *guess, Values pieces) {
    /* This bounds a search. */
    enum { DEEPEST = 8 };
    const Template *step = guess->step;
    EACH (i, pieces) {
        int place = last_place(guess->search, pieces.items[i], DEEPEST);
        if (place < step->place || place >= step->place + step->period) continue;
        for (int other = i - 1; other <= i + 1; other += 2) {
            if (other < 0 || other == pieces.count ||
                last_place(guess->search, pieces.items[other], DEEPEST) != place - step->period)
                continue;
            generalize(guess, pieces.items[i], pieces.items[other]);
            if (!guess->has_failed) add_result(guess, pieces.items[i]);
            guess->has_failed = false;
        }
    }
}

bool guess_step(const Search *search, Repeat repeat, int place, Template *step) {
    int period = repeat.period;
    *step = (Template){.place = place, .period = period, .span = search->work.items[place]->span};
    Guess guess = {search, step, .rewriter = {search->builder}, .oldest = repeat.first};
    for (int i = place; i < place + period; i++)
        values_append(search->arena, &guess.results, search->work.items[i]->results);
    step->work_results = guess.results.count;
    block_begin_closed(search->builder);
    for (guess.reader = place; guess.reader < place + period && !guess.has_failed; guess.reader++)
        copy_op(&guess, search->work.items[guess.reader],
                search->work.items[guess.reader - period]);
    for (int i = 0; !guess.has_failed && i < search->stacks.count; i++)
        add_piece(&guess, search->stacks.items[i].pieces);
    step->body = block_end(search->builder, rewritten_all(&guess.rewriter, guess.results));
    return !guess.has_failed;
}

bool guess_arrangement(const Search *search, const Stack *stack, Template *step) {
    *step = (Template){.place = search->work.count, .span = stack->concat->span};
    Guess guess = {search, step, .rewriter = {search->builder}, .oldest = step->place};
    int middle = stack->pieces.count / 2;
    block_begin_closed(search->builder);
    Value *piece = generalize(&guess, stack->pieces.items[middle], stack->pieces.items[middle - 1]);
    step->body = block_end(search->builder, piece ? VALUES(piece) : (Values){0});
    return piece && has_input(step, INPUT_SLICE);
}

/* The input that a slice's next step reads, or -1. */
static int slice_ahead_of(const Template *step, const TemplateInput *input) {
    for (int i = 0; input->kind == INPUT_SLICE && i < step->inputs.count; i++) {
        const TemplateInput *other = &step->inputs.items[i];
        if (other->kind != INPUT_SLICE || other->stride != input->stride ||
            !type_equal(&other->model->type, &input->model->type))
            continue;
        const Op *slice = input->model->op, *ahead = other->model->op;
        if (op_operand(ahead, 0) == op_operand(slice, 0) &&
            ahead->attributes.axis == slice->attributes.axis &&
            ahead->attributes.start == size_offset(slice->attributes.start, input->stride))
            return i;
    }
    return -1;
}

Template with_slices_carried(const Search *search, const Template *step) {
    Template changed = *step;
    changed.body = arena_copy(search->arena, step->body, sizeof *step->body);
    changed.body->results.capacity = 0;
    changed.inputs.count = changed.inputs.capacity = 0;
    EACH (i, step->inputs) {
        TemplateInput input = step->inputs.items[i];
        int ahead = slice_ahead_of(step, &input);
        if (ahead >= 0) {
            Value *element = step->body->arguments.items[ahead];
            input = (TemplateInput){
                INPUT_CARRY, build_reshape(search->builder, input.model, element->type.shape),
                .next = changed.body->results.count};
            PUSH(search->arena, changed.body->results, element);
        }
        PUSH(search->arena, changed.inputs, input);
    }
    return changed;
}
