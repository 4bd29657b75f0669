/* What the random tests share: the loop over seeds, inputs, the expected results, and the report.
 *
 * The environment chooses the programs:
 *   SLUICE_SEED   the first seed (1)
 *   SLUICE_SEEDS  how many (each test has its own default)
 *   SLUICE_AVOID  steps to leave out, such as `tile,gather`; generate.c lists them
 *   SLUICE_SHOW   if set, each program is printed before it is tried */
#ifndef SLUICE_TESTS_RANDOM_TRIAL_H
#define SLUICE_TESTS_RANDOM_TRIAL_H

#include "ir/interpret/interpret.h"
#include "ir/target/target.h"
#include "tests/common/random.h"
#include "tests/random/generate.h"

/* Errors allowed, relative to a result's largest element or to 1, whichever is more. */
#define FLOAT64_TOLERANCE 1e-10
#define FLOAT32_TOLERANCE 3e-5
/* Whatever is allowed for an f32, a result of another type has at most this. */
#define OTHER_TYPES_TOLERANCE 1e-12

/* The trials are a large one, a ragged one, one with sizes of 0 or 1, and last a large one with
 * NaN, infinities and zeros among its arguments. */
enum { FINITE_TRIAL_COUNT = 3, TRIAL_COUNT = 4 };

/* One run of a program, and what the interpreter gave before any pass. */
typedef struct Trial {
    int64_t batch, time;
    Array *arguments, *expected;
} Trial;

/* One program. Everything in it lives in the arena. */
typedef struct Subject {
    Arena *arena;
    Error *error;
    Random *random;
    RandomProgram program; /* which no pass has touched */
    const Function *entry; /* its only one */
    Trial trials[TRIAL_COUNT];
    const char *doing;  /* for the report */
    const Trial *trial; /* for the report, or NULL */
    int order;          /* how often the program has been differentiated */
    int forward_count;  /* the results that come before the gradients */
} Subject;

/* Returns false with an error. */
typedef bool Property(Subject *subject, void *context);

/* Reports each program that lacks the property, and then fails the test if any did. */
void check_programs(Property *property, void *context, bool streams, int default_count);
/* The same for another kind of program. It chooses the seed and what is avoided. */
void check_programs_like(Property *property, void *context, ProgramOptions options,
                         int default_count);
#define ALL_TYPES(is_streamed) ((ProgramOptions){.streams = (is_streamed), .has_all_types = true})

/* The subject's program again, for passes to change. */
RandomProgram subject_copy(const Subject *subject);

/* Leaves these steps out of the program when it is next generated. */
void subject_avoid(Subject *subject, const char *steps);
/* Makes the subject's program one without steps that have no gradient, replaces it `order` times by
 * its vector-Jacobian product, and draws new trials. */
bool subject_differentiate(Subject *subject, int order);
/* gradient.c: wraps the entry in a `grad` operation; and expands that. */
void program_differentiate(RandomProgram *program);
bool program_expand(RandomProgram *program, Error *error);

/* Always the same for one name, and exact in its type. */
Array parameter_array(const Subject *subject, const Parameter *parameter);
/* The values of all the module's parameters, the prepared ones included; or NULL. */
const Array *subject_parameters(Subject *subject, const Module *module);
Bindings program_bindings(const RandomProgram *program, int64_t batch, int64_t time);

/* Zeroed data of the array's shape, in the arena. */
Array array_in_arena(Arena *arena, Array array);
/* Replaces data on the heap by a copy in the arena. */
void move_to_arena(Arena *arena, Array *array);
/* The results, in the arena; or NULL. */
Array *subject_interpret(Subject *subject, const Module *module, const Function *function,
                         Bindings bindings, const Array *parameters, const Array *arguments,
                         InterpretOptions options);
/* Interprets the whole form of a copy on every trial, and compares. */
bool whole_form_agrees(Subject *subject, const RandomProgram *copy, InterpretOptions options,
                       double tolerance);
bool results_agree(Subject *subject, const Trial *trial, const Array *results, double tolerance);
bool text_round_trips(Subject *subject, const Module *module);

/* The length of a push: ragged, often 0 or 1, and now and then long. */
int64_t random_chunk(Random *random, int64_t total);

/* For every other seed, so that small programs are cut into tiles too. */
void shrink_caches(const Subject *subject, Platform *platform);

#endif
