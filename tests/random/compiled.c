#include "tests/random/compiled.h"

#include "compiler/program.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Enough that a pattern of pushes seldom repeats. */
enum { CHUNK_COUNT = 12 };

static Array *run(Subject *subject, Program *program, const ArrayJob *job, int thread_count) {
    int result_count = subject->entry->result_names.count;
    Array *results = NEW_ARRAY(subject->arena, Array, result_count);
    program_set_threads(program, thread_count);
    if (!program_run_arrays(program, job, results, subject->error)) return NULL;
    for (int i = 0; i < result_count; i++)
        move_to_arena(subject->arena, &results[i]);
    return results;
}

/* Bit for bit, except that a NaN is a NaN: C leaves its sign and its payload to the compiler. */
static bool is_same(Element element, Scalar left, Scalar right) {
    return left.integer == right.integer ||
           (element_is_float(element) && isnan(left.real) && isnan(right.real));
}

static bool are_identical(Subject *subject, const Array *left, const Array *right) {
    Names names = subject->entry->result_names;
    EACH (i, names)
        for (int64_t j = 0; j < array_count(&left[i]); j++)
            if (!is_same(left[i].element, left[i].data[j], right[i].data[j]))
                return fail(subject->error, (Span){0},
                            "element %" PRId64 " of %s depends on the number of threads", j,
                            names.items[i]);
    return true;
}

/* In float32 a near tie in a `max` may fall the other way, and a factor of an infinity may
 * underflow to zero. The program as it is written then does the same, which the interpreter shows
 * if it rounds and flushes each result. */
static bool agrees_with_either_precision(Subject *subject, const Trial *trial,
                                         const Array *results) {
    Error *error = subject->error;
    subject->error = &(Error){.arena = subject->arena};
    bool agrees = results_agree(subject, trial, results, FLOAT32_TOLERANCE);
    subject->error = error;
    if (agrees) return true;
    const Module *module = subject->program.module;
    Trial rounded = *trial;
    rounded.expected =
        subject_interpret(subject, module, subject->entry,
                          program_bindings(&subject->program, trial->batch, trial->time),
                          subject_parameters(subject, module), trial->arguments,
                          (InterpretOptions){.rounds = true, .flushes = true});
    return rounded.expected && results_agree(subject, &rounded, results, FLOAT32_TOLERANCE);
}

static bool trial_agrees(Subject *subject, Program *program, const Trial *trial) {
    subject->trial = trial;
    int64_t dimensions[] = {trial->batch, trial->time}, chunks[CHUNK_COUNT];
    for (int i = 0; i < CHUNK_COUNT; i++)
        chunks[i] = random_chunk(subject->random, trial->time) + (i == CHUNK_COUNT - 1);
    ArrayJob job = {NULL, dimensions, trial->arguments, chunks,
                    subject->program.options.streams ? CHUNK_COUNT : 0};
    const Array *alone = run(subject, program, &job, 1);
    if (!alone || !agrees_with_either_precision(subject, trial, alone)) return false;
    const Array *shared = run(subject, program, &job, 3);
    return shared && are_identical(subject, alone, shared);
}

static bool agrees_on_target(Subject *subject, const char *backend, const char *target,
                             const char *device) {
    subject->doing =
        string_format(subject->arena, "compiled by %s for %s", backend, device ? device : target);
    subject->trial = NULL;
    bool streams = subject->program.options.streams;
    Platform platform;
    if (!platform_from_name(target, &platform, subject->error)) return false;
    shrink_caches(subject, &platform);
    CompileOptions options = {.platform = &platform,
                              .backend = backend,
                              .device = device,
                              .stream = streams ? "T" : NULL,
                              .streams_only = streams,
                              .verifies = true};
    Program *program = program_create(subject_copy(subject).module, &options, subject->error);
    const Array *parameters = subject_parameters(subject, subject->program.module);
    bool agrees = program && program_load_arrays(program, parameters, subject->error);
    for (int i = 0; agrees && i < TRIAL_COUNT; i++)
        agrees = trial_agrees(subject, program, &subject->trials[i]);
    program_destroy(program);
    return agrees;
}

static Names choose_targets(const Subject *subject) {
    const char *wanted = getenv("SLUICE_TARGET");
    Names runnable = {0}, chosen = {0};
    for (InstructionSet set = 0; set < ISA_COUNT; set++)
        if (target_runs_here(target_for(set)))
            PUSH(subject->arena, runnable, target_for(set)->name);
    if (string_equal(wanted, "all")) return runnable;
    EACH (i, runnable)
        if (subject->program.options.seed % (uint64_t)runnable.count == (uint64_t)i)
            PUSH(subject->arena, chosen, wanted ? wanted : runnable.items[i]);
    return chosen;
}

bool compiled_agrees(Subject *subject, void *device) {
    /* Oclgrind brings an LLVM of its own, which can't share a process with the JIT's. */
    if (device) return agrees_on_target(subject, "c", "native", device);
    Names targets = choose_targets(subject);
    for (int index = 0; backend_at(index); index++) {
        const Backend *backend = backend_at(index);
        if (!backend->open || !backend_is_available(backend)) continue;
        EACH (i, targets)
            if (!agrees_on_target(subject, backend->name, targets.items[i], NULL)) return false;
    }
    return true;
}

bool compiled_gradient_agrees(Subject *subject, void *device) {
    return subject_differentiate(subject, 1) && compiled_agrees(subject, device);
}
