/* Draws inputs for random programs, compares results, and reports the seeds that fail. */
#include "tests/random/trial.h"

#include "tests/common/ir_text.h"

#include "ir/tensor/verify.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

Array array_in_arena(Arena *arena, Array array) {
    array.data = NEW_ARRAY(arena, Scalar, array_count(&array) + 1);
    return array;
}

/* Floats are sometimes on a coarse grid, so that there are ties, and integers sometimes extreme. */
static Array random_array(Arena *arena, Random *random, Array shape, double limit) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, -1, 1 << 24 | 1};
    Array array = array_in_arena(arena, shape);
    bool is_special = random_chance(random, 20) && limit >= 1;
    for (int64_t i = 0, count = array_count(&array); i < count; i++) {
        Scalar *scalar = &array.data[i];
        if (element_is_float(array.element)) {
            double real = random_real(random, -limit, limit);
            *scalar = scalar_round(array.element,
                                   (Scalar){.real = is_special ? round(4 * real) / 4 : real});
        } else if (array.element == ELEMENT_BOOL) {
            scalar->integer = random_below(random, 2);
        } else if (element_is_narrow(array.element)) {
            /* Sums of the extremes are the ones that might saturate. */
            *scalar = is_special
                          ? scalar_from_double(array.element,
                                               random_chance(random, 80) ? -INFINITY : INFINITY)
                          : scalar_convert(ELEMENT_I64, array.element,
                                           (Scalar){.integer = random_below(random, 1 << 16)});
        } else {
            scalar->integer = is_special && random_chance(random, 30)
                                  ? RANDOM_ITEM(random, extremes)
                                  : random_between(random, -9, 20);
            *scalar = scalar_convert(ELEMENT_I64, array.element, *scalar);
        }
    }
    return array;
}

/* A few of one kind, so that most results stay finite, and many zeros. */
static void add_special_values(Random *random, Array *array) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    int count = element_is_float(array->element) ? (int)array_count(array) : 0;
    int zero_percent = random_chance(random, 50) ? 30 : 0;
    for (int i = 0; i < count; i++)
        if (random_chance(random, zero_percent)) array->data[i].real = 0;
    for (int left = count ? random_between(random, 0, 3) : 0; left; left--)
        array->data[random_below(random, count)].real = RANDOM_ITEM(random, specials);
}

Array parameter_array(const Subject *subject, const Parameter *parameter) {
    Random random = {subject->program.options.seed ^
                     hash_bytes(parameter->name, strlen(parameter->name))};
    return random_array(subject->arena, &random, array_of_type(&parameter->type, &(Bindings){0}),
                        parameter->initial[1]);
}

void move_to_arena(Arena *arena, Array *array) {
    Array copy = array_in_arena(arena, *array);
    memcpy(copy.data, array->data, (size_t)array_count(array) * sizeof(Scalar));
    array_free(array);
    *array = copy;
}

const Array *subject_parameters(Subject *subject, const Module *module) {
    Array *arrays = NEW_ARRAY(subject->arena, Array, module->parameters.count + 1);
    EACH (i, module->parameters)
        if (!module->parameters.items[i]->is_prepared)
            arrays[i] = parameter_array(subject, module->parameters.items[i]);
    InterpretOptions options = {.call_external = program_call_external};
    if (!interpret_prepare(module, arrays, &options, subject->error)) return NULL;
    EACH (i, module->parameters)
        if (module->parameters.items[i]->is_prepared) move_to_arena(subject->arena, &arrays[i]);
    return arrays;
}

Bindings program_bindings(const RandomProgram *program, int64_t batch, int64_t time) {
    Bindings bindings = {0};
    PUSH(program->module->arena, bindings, (Binding){program->batch, batch});
    PUSH(program->module->arena, bindings, (Binding){program->time, time});
    return bindings;
}

Array *subject_interpret(Subject *subject, const Module *module, const Function *function,
                         Bindings bindings, const Array *parameters, const Array *arguments,
                         InterpretOptions options) {
    Array *results = NEW_ARRAY(subject->arena, Array, function->body->results.count + 1);
    options.call_external = program_call_external;
    if (!interpret(module, function, &bindings, parameters, arguments, results, &options,
                   subject->error))
        return NULL;
    EACH (i, function->body->results)
        move_to_arena(subject->arena, &results[i]);
    return results;
}

/* Where the interpreter has a NaN, a pass may have spared it. */
static bool real_agrees(double actual, double expected, double error) {
    return isnan(expected) || actual == expected || fabs(actual - expected) <= error;
}

/* The gradient of a half is rounded from an inexact value, and so may be one step away. */
static double step_allowed(const Subject *subject, Element element) {
    if (!subject->order || !element_is_half(element)) return 0;
    return element == ELEMENT_F16 ? 0x1p-10 : 0x1p-7;
}

static double step_at(double step, double value) {
    return isfinite(value) ? step * fabs(value) : 0;
}

static bool array_agrees(Subject *subject, const char *name, const Array *actual,
                         const Array *expected, double tolerance) {
    const char *type = array_type_string(subject->arena, expected);
    if (!string_equal(array_type_string(subject->arena, actual), type))
        return fail(subject->error, (Span){0}, "%s is %s, but should be %s", name,
                    array_type_string(subject->arena, actual), type);
    bool is_float = element_is_float(expected->element);
    double step = step_allowed(subject, expected->element);
    if (expected->element != ELEMENT_F32 && !step)
        tolerance = fmin(tolerance, OTHER_TYPES_TOLERANCE);
    int64_t count = array_count(expected);
    double scale = 1;
    for (int64_t i = 0; is_float && i < count; i++) {
        if (isfinite(expected->data[i].real))
            scale = fmax(scale, fabs(expected->data[i].real));
        else if (subject->trial < subject->trials + FINITE_TRIAL_COUNT)
            return fail(subject->error, (Span){0}, "%s isn't finite", name);
    }
    for (int64_t i = 0; i < count; i++) {
        Scalar got = actual->data[i], wanted = expected->data[i];
        if (is_float
                ? real_agrees(got.real, wanted.real, tolerance * scale + step_at(step, wanted.real))
                : got.integer == wanted.integer)
            continue;
        return fail(subject->error, (Span){0},
                    "element %" PRId64 " of %s : %s is %.17g, but should be %.17g", i, name, type,
                    scalar_to_double(expected->element, got),
                    scalar_to_double(expected->element, wanted));
    }
    return true;
}

static bool spares_a_nan(const Array *actual, const Array *expected) {
    for (int64_t i = 0; element_is_float(expected->element) && i < array_count(expected); i++)
        if (isnan(expected->data[i].real) && !isnan(actual->data[i].real)) return true;
    return false;
}

/* A NaN takes all the gradient of a `min` or a `max`. So once a pass has spared one in the forward
 * results, the gradients are those of another choice, and can't be compared. */
bool results_agree(Subject *subject, const Trial *trial, const Array *results, double tolerance) {
    Names names = subject->entry->result_names;
    bool is_spared = false;
    for (int i = 0; i < names.count && !(is_spared && i == subject->forward_count); i++) {
        if (!array_agrees(subject, names.items[i], &results[i], &trial->expected[i], tolerance))
            return false;
        is_spared |= subject->order && spares_a_nan(&results[i], &trial->expected[i]);
    }
    return true;
}

bool whole_form_agrees(Subject *subject, const RandomProgram *copy, InterpretOptions options,
                       double tolerance) {
    const Function *entry = module_find_function(copy->module, subject->entry->name, ROLE_WHOLE);
    const Array *parameters = subject_parameters(subject, copy->module);
    for (int i = 0; parameters && i < TRIAL_COUNT; i++) {
        const Trial *trial = subject->trial = &subject->trials[i];
        const Array *results = subject_interpret(subject, copy->module, entry,
                                                 program_bindings(copy, trial->batch, trial->time),
                                                 parameters, trial->arguments, options);
        if (!results || !results_agree(subject, trial, results, tolerance)) return false;
    }
    subject->trial = NULL;
    return parameters != NULL;
}

bool text_round_trips(Subject *subject, const Module *module) {
    const char *text = text_of(module);
    const Module *parsed =
        module_parse(subject->arena, source_of(subject->arena, text), subject->error);
    if (!parsed) return false;
    const char *again = text_of(parsed);
    return string_equal(again, text) ||
           fail(subject->error, (Span){0}, "this text:\n%s\nreads back as:\n%s", text, again);
}

int64_t random_chunk(Random *random, int64_t total) {
    int most = random_chance(random, 50) ? 3 : (int)total / 2 + 2;
    return random_between(random, 0, most);
}

RandomProgram subject_copy(const Subject *subject) {
    RandomProgram copy = program_generate(subject->arena, subject->program.options);
    for (int i = 0; i < subject->order; i++)
        program_differentiate(&copy);
    return copy;
}

static void choose_sizes(Subject *subject) {
    const RandomProgram *program = &subject->program;
    Random *random = subject->random;
    Trial *trials = subject->trials;
    trials[0].batch = random_between(random, program->most_batch - 1, program->most_batch);
    trials[0].time = random_between(random, 2 * program->most_time / 3, program->most_time);
    trials[1].batch = random_between(random, 1, program->most_batch);
    trials[1].time = random_between(random, 1, (int)smaller(program->most_time, 20));
    trials[2].batch = random_between(random, 0, 2);
    trials[2].time = random_between(random, 0, trials[2].batch ? 1 : 3);
    trials[3].batch = random_chance(random, 50) ? 1 : trials[0].batch;
    trials[3].time = trials[0].time;
}

static bool prepare_trials(Subject *subject) {
    const Module *module = subject->program.module;
    Values arguments = subject->entry->body->arguments;
    if (!module_verify(module, subject->error)) return false;
    const Array *parameters = subject_parameters(subject, module);
    choose_sizes(subject);
    for (Trial *trial = subject->trials; trial < subject->trials + TRIAL_COUNT; trial++) {
        subject->trial = trial;
        Bindings bindings = program_bindings(&subject->program, trial->batch, trial->time);
        trial->arguments = NEW_ARRAY(subject->arena, Array, arguments.count);
        EACH (i, arguments)
            trial->arguments[i] =
                random_array(subject->arena, subject->random,
                             array_of_type(&arguments.items[i]->type, &bindings), 1.5);
        for (int i = 0; trial == subject->trials + FINITE_TRIAL_COUNT && i < arguments.count; i++)
            add_special_values(subject->random, &trial->arguments[i]);
        trial->expected = subject_interpret(subject, module, subject->entry, bindings, parameters,
                                            trial->arguments, (InterpretOptions){0});
        if (!trial->expected) return false;
    }
    subject->trial = NULL;
    return true;
}

void subject_avoid(Subject *subject, const char *steps) {
    ProgramOptions *options = &subject->program.options;
    options->avoided =
        string_format(subject->arena, "%s,%s", steps, options->avoided ? options->avoided : "");
}

bool subject_differentiate(Subject *subject, int order) {
    subject_avoid(subject, "tile,external,cast");
    subject->order = order;
    subject->forward_count = subject->entry->result_names.count;
    subject->program = subject_copy(subject);
    subject->entry = subject->program.module->functions.items[0];
    return program_expand(&subject->program, subject->error) && prepare_trials(subject);
}

static bool try_program(Property *property, void *context, ProgramOptions options) {
    Arena arena = {0};
    Subject subject = {.arena = &arena,
                       .error = &(Error){.arena = &arena},
                       .random = &(Random){~options.seed},
                       .program = program_generate(&arena, options),
                       .doing = "as generated"};
    subject.entry = subject.program.module->functions.items[0];
    bool holds = prepare_trials(&subject) && property(&subject, context);
    if (!holds) {
        fprintf(stderr, "seed %" PRIu64 ", %s", options.seed, subject.doing);
        if (subject.trial)
            fprintf(stderr, ", B = %" PRId64 ", T = %" PRId64, subject.trial->batch,
                    subject.trial->time);
        fprintf(stderr, ": %s", error_render(subject.error));
    }
    arena_release(&arena);
    return holds;
}

/* In a process of its own, so that a crash is one more failing seed. */
static bool try_apart(Property *property, void *context, ProgramOptions options) {
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
        for (int i = 0; i < COUNT_OF(signals); i++)
            signal(signals[i], SIG_DFL); /* cmocka's handlers would run the other tests here */
        exit(try_program(property, context, options) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status))
        fprintf(stderr, "seed %" PRIu64 ": %s\n", options.seed, strsignal(WTERMSIG(status)));
    return status == 0;
}

static void show_program(ProgramOptions options) {
    Arena arena = {0};
    fprintf(stderr, "# SLUICE_SEED=%" PRIu64 " SLUICE_SEEDS=1%s%s\n%s\n", options.seed,
            options.streams ? " (streaming)" : "", options.has_all_types ? " (all types)" : "",
            text_of(program_generate(&arena, options).module));
    arena_release(&arena);
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    if (!text) return otherwise;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end) FAIL_TEST("%s must be a number", name);
    return value;
}

void check_programs_like(Property *property, void *context, ProgramOptions options,
                         int default_count) {
    enum { MOST_SHOWN = 3 };
    uint64_t first = setting("SLUICE_SEED", 1),
             count = setting("SLUICE_SEEDS", (uint64_t)default_count);
    bool shows_all = getenv("SLUICE_SHOW") != NULL;
    int failure_count = 0;
    if (getenv("SLUICE_AVOID")) options.avoided = getenv("SLUICE_AVOID");
    for (uint64_t i = 0; i < count; i++) {
        options.seed = first + i;
        if (shows_all) show_program(options);
        if (try_apart(property, context, options)) continue;
        if (++failure_count <= MOST_SHOWN && !shows_all) show_program(options);
    }
    if (failure_count) FAIL_TEST("%d of %" PRIu64 " programs failed", failure_count, count);
}

void check_programs(Property *property, void *context, bool streams, int default_count) {
    check_programs_like(property, context, (ProgramOptions){.streams = streams}, default_count);
}

void shrink_caches(const Subject *subject, Platform *platform) {
    enum { TINY_CACHE = 512 };
    for (int i = 0; subject->program.options.seed / 7 % 2 && i < platform->count; i++) {
        Target *target = arena_copy(subject->arena, platform->targets[i], sizeof(Target));
        target->cache_bytes = TINY_CACHE;
        platform->targets[i] = target;
    }
}
