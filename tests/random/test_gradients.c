/* Random programs' gradients against central differences, all in the interpreter. With a random
 * cotangent c and a random direction d for one input at a time:
 *
 *     <grad, d>  =  (<f(x + h d), c> - <f(x - h d), c>) / 2h
 */
#include "tests/common/test.h"
#include "tests/random/trial.h"

#include <math.h>

static const double STEP = 1e-6, TOLERANCE = 1e-6;
/* A step may cross a corner or a jump; a wrong gradient is wrong at every point. */
enum { ATTEMPTS = 3 };

typedef struct Probe {
    Subject *subject;
    const Trial *trial;
    RandomProgram gradient;
    Array *arguments; /* the program's, then the cotangents */
    Array *parameters;
} Probe;

static Array drawn_like(const Probe *probe, Array shape, double limit) {
    Array array = array_in_arena(probe->subject->arena, shape);
    for (int64_t i = 0, count = array_count(&array); i < count; i++)
        array.data[i].real = random_real(probe->subject->random, -limit, limit);
    return array;
}

static Array moved(const Probe *probe, const Array *from, const Array *direction, double distance) {
    Array array = array_in_arena(probe->subject->arena, *from);
    for (int64_t i = 0, count = array_count(&array); i < count; i++)
        array.data[i].real = from->data[i].real + distance * direction->data[i].real;
    return array;
}

/* Off any grid, where there would be ties. */
static Array jittered(const Probe *probe, const Array *array) {
    if (array->element != probe->subject->program.real) return *array;
    Array noise = drawn_like(probe, *array, 1);
    return moved(probe, array, &noise, 1e-2);
}

static double dot(const Array *left, const Array *right) {
    double sum = 0;
    for (int64_t i = 0, count = array_count(left); i < count; i++)
        sum += left->data[i].real * right->data[i].real;
    return sum;
}

static const Array *run(const Probe *probe, const RandomProgram *program) {
    return subject_interpret(probe->subject, program->module, program->module->functions.items[0],
                             program_bindings(program, probe->trial->batch, probe->trial->time),
                             probe->parameters, probe->arguments, (InterpretOptions){0});
}

/* NaN after an error. */
static double objective(const Probe *probe) {
    const Block *body = probe->subject->entry->body;
    const Array *results = run(probe, &probe->subject->program);
    if (!results) return NAN;
    const Array *cotangent = probe->arguments + body->arguments.count;
    double sum = 0;
    EACH (i, body->results)
        if (element_is_float(results[i].element)) sum += dot(&results[i], cotangent++);
    return sum;
}

/* Relative to the gradient's length, or to 1. */
static double error_of(Probe *probe, Array *input, const Array *gradient) {
    Array centre = *input, direction = drawn_like(probe, centre, 1);
    *input = moved(probe, &centre, &direction, STEP);
    double above = objective(probe);
    *input = moved(probe, &centre, &direction, -STEP);
    double slope = (above - objective(probe)) / (2 * STEP);
    *input = centre;
    return fabs(slope - dot(gradient, &direction)) / (1 + sqrt(dot(gradient, gradient)));
}

static void choose_point(Probe *probe) {
    Subject *subject = probe->subject;
    const Block *body = subject->entry->body;
    const Module *module = subject->program.module;
    const Array *parameters = subject_parameters(subject, module);
    probe->parameters = NEW_ARRAY(subject->arena, Array, module->parameters.count + 1);
    probe->arguments =
        NEW_ARRAY(subject->arena, Array, body->arguments.count + body->results.count);
    EACH (i, module->parameters)
        probe->parameters[i] = jittered(probe, &parameters[i]);
    Array *next = probe->arguments;
    EACH (i, body->arguments)
        *next++ = jittered(probe, &probe->trial->arguments[i]);
    EACH (i, body->results)
        if (element_is_float(probe->trial->expected[i].element))
            *next++ = drawn_like(probe, probe->trial->expected[i], 1);
}

/* What is wrong at a new point, or NULL. */
static const char *find_fault(Probe *probe) {
    const Subject *subject = probe->subject;
    const Block *body = subject->entry->body;
    int argument_count = body->arguments.count;
    choose_point(probe);
    const Array *results = run(probe, &probe->gradient);
    if (!results) return "the gradient doesn't run";
    const Array *gradient = results + body->results.count;
    for (int i = 0; i < argument_count + subject->program.module->parameters.count; i++) {
        Array *input =
            i < argument_count ? &probe->arguments[i] : &probe->parameters[i - argument_count];
        if (!element_is_float(input->element)) continue;
        const Array *own = gradient++;
        /* A narrower float can't move by so small a step. */
        double error = input->element == subject->program.real ? error_of(probe, input, own) : 0;
        if (!(error <= TOLERANCE))
            return string_format(subject->arena, "the gradient of input %d is off by %g", i, error);
    }
    return NULL;
}

/* The context says how often the program has been differentiated already. */
static bool matches_differences(Subject *subject, void *context) {
    /* A quantised value jumps so often that some difference would always straddle a jump. */
    subject_avoid(subject, "narrow,quantized");
    if (!subject_differentiate(subject, *(const int *)context)) return false;
    subject->doing = "differentiated";
    Probe probe = {subject, .gradient = subject_copy(subject)};
    program_differentiate(&probe.gradient);
    if (!text_round_trips(subject, probe.gradient.module) ||
        !program_expand(&probe.gradient, subject->error))
        return false;
    /* The large trials are left to test_compiled.c. */
    for (int i = 1; i < FINITE_TRIAL_COUNT; i++) {
        probe.trial = subject->trial = &subject->trials[i];
        const char *fault = find_fault(&probe);
        for (int attempt = 1; fault && attempt < ATTEMPTS; attempt++)
            fault = find_fault(&probe);
        if (fault || subject->error->fault) return fail(subject->error, (Span){0}, "%s", fault);
    }
    return true;
}

static void gradients_match_differences(void **state) {
    (void)state;
    check_programs(matches_differences, &(int){0}, false, 150);
}

static void gradients_of_gradients_match_differences(void **state) {
    (void)state;
    check_programs(matches_differences, &(int){1}, false, 40);
}

static void gradients_over_all_types_match_differences(void **state) {
    (void)state;
    check_programs_like(matches_differences, &(int){0}, ALL_TYPES(false), 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_differences),
        cmocka_unit_test(gradients_of_gradients_match_differences),
        cmocka_unit_test(gradients_over_all_types_match_differences),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
