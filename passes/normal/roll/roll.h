/* What the files of the roll pass share. roll.c has the method. */
#ifndef SLUICE_PASSES_NORMAL_ROLL_ROLL_H
#define SLUICE_PASSES_NORMAL_ROLL_ROLL_H

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

/* A concatenation of many pieces, with those of the concatenations within it. */
typedef struct Stack {
    const Op *concat;
    Values pieces;
} Stack;

/* A copy of a block that is still open, so that building an operation which it has gives that one.
 */
typedef struct Search {
    Builder *builder;
    Arena *arena;
    Values results;
    VECTOR(const Op *) work; /* in order, the operations that compute something */
    Map places;              /* each one's place in that list */
    VECTOR(Stack) stacks;
    bool is_differentiated;
    int first_new_id; /* values from this id on aren't the block's own */
} Search;

/* The work from `first` up to `end` looks the same as that `period` places on. */
typedef struct Repeat {
    int first, end, period;
} Repeat;
typedef VECTOR(Repeat) Repeats;

/* Steps are numbered from the one that serves as the model, so the earlier ones are negative. */
typedef enum InputKind {
    INPUT_CARRY,   /* the result `next` of the step before */
    INPUT_SLICE,   /* a slice that moves by `stride` in each step */
    INPUT_COUNTER, /* a whole number that grows by `stride` in each step */
    INPUT_IS_FIRST /* whether this is the step `first` */
} InputKind;

typedef struct TemplateInput {
    InputKind kind;
    Value *model; /* its value in step 0 */
    int64_t stride;
    int next, first;
    int reader; /* the place of the first work that reads it in step 0 */
} TemplateInput;

/* A guess at a loop's body. Its results are those of all its work, and then the other values that
 * carries and stacks take. */
typedef struct Template {
    Block *body;
    VECTOR(TemplateInput) inputs; /* one for each argument */
    int place, period;            /* where the work of step 0 is */
    int work_results;
    Span span;
} Template;

/* The steps that the block really has. */
typedef struct Trace {
    Template step;
    int first;
    Values starts;          /* by input: each carry's first value, and NULL for the others */
    VECTOR(Values) results; /* of each step from the first on, as values of the block */
} Trace;

/* repeats.c */
/* Whether the operation computes something, rather than arranging values or making a constant. */
bool is_work(const Op *op);
/* The place of the value's operation among the work, or -1. */
int place_of(const Search *search, const Value *value);
/* Lists the work and the stacks of a block that the rewriter has copied. */
void list_work(Search *search, const Rewriter *copier, const Block *block);
/* Finds the stretches with at least this many periods, the longest first. */
Repeats find_repeats(const Search *search, int fewest_periods);

/* template.c. Takes the work from `place` on as step 0, and compares it with the period before. */
bool guess_step(const Search *search, Repeat repeat, int place, Template *step);

/* The same for a loop that does no work, and only arranges slices into the pieces of a stack. */
bool guess_arrangement(const Search *search, const Stack *stack, Template *step);

/* Makes a carry of each slice that the step before has read too, as x[t - 1] beside x[t]. The first
 * step may then have something else in its place. */
Template with_slices_carried(const Search *search, const Template *step);

/* trace.c */
Trace trace_steps(const Search *search, Template step);
/* Gives the step's arguments, from its carries by input; those that are missing are zeros. Returns
 * false if a slice is out of range. */
bool step_arguments(const Search *search, const Template *step, int number, Values carries,
                    Values *arguments);
/* Whether running the operation where the model doesn't could fail the call, or spoil a gradient.
 */
bool is_risky(const Op *op);
bool has_input(const Template *step, InputKind kind);

/* first_step.c. Returns a step that gives those of `results` that aren't NULL, if it is step
 * `number` and it has these arguments. Its body is NULL if there is none worth having. */
Template with_first_step(const Search *search, Template step, int number, Values arguments,
                         Values results);

/* loop.c. If the loop pays, ends the search's block, and returns one with that loop in place of the
 * steps. Otherwise it returns NULL. */
Block *replace_steps(const Search *search, const Trace *trace);

#endif
