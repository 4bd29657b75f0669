/* Random programs keep their meaning through each graph pass, and when they are streamed. */
#include "tests/common/ir_text.h"
#include "tests/random/trial.h"

#include "ir/interpret/evaluate.h"
#include "passes/pipeline.h"
#include "support/integer.h"

typedef struct Run {
    Subject *subject;
    RandomProgram copy;
    const char *text; /* as last checked */
    bool (*check)(struct Run *run);
} Run;

static bool check_whole(Run *run) {
    return whole_form_agrees(run->subject, &run->copy, (InterpretOptions){0}, FLOAT64_TOLERANCE);
}

/* A stream in the interpreter. Its calls find their arguments and results by name. */
typedef struct Stream {
    Subject *subject;
    const RandomProgram *copy;
    const Array *parameters, *state;
    Array *results;
    int64_t pushed, written;
} Stream;

static int name_position(Names names, const char *name) {
    int position = 0;
    while (!string_equal(names.items[position], name))
        position++;
    return position;
}

/* The axis that depends on T, or -1. */
static int streamed_axis(const Subject *subject, const Value *value) {
    for (int axis = 0; axis < value_rank(value); axis++)
        if (size_mentions(value_extent(value, axis), subject->program.time)) return axis;
    return -1;
}

static Array piece_of(Arena *arena, const Array *whole, int axis, int64_t start, int64_t length) {
    Array piece = *whole;
    piece.shape[axis] = length;
    piece = array_in_arena(arena, piece);
    int64_t inner = 1;
    for (int i = axis + 1; i < piece.rank; i++)
        inner *= piece.shape[i];
    int64_t run = length * inner;
    for (int64_t outer = 0; outer * run < array_count(&piece); outer++)
        memcpy(piece.data + outer * run, whole->data + (outer * whole->shape[axis] + start) * inner,
               (size_t)run * sizeof(Scalar));
    return piece;
}

static Array *gather_arguments(const Stream *stream, const Function *function, int64_t length) {
    const Subject *subject = stream->subject;
    int input_count = function_input_count(function);
    Array *arguments = NEW_ARRAY(subject->arena, Array, function->body->arguments.count + 1);
    for (int i = 0; i < input_count; i++) {
        int place =
            name_position(subject->entry->argument_names, function->argument_names.items[i]);
        int axis = streamed_axis(subject, subject->entry->body->arguments.items[place]);
        const Array *whole = &subject->trial->arguments[place];
        arguments[i] =
            axis < 0 ? *whole : piece_of(subject->arena, whole, axis, stream->pushed, length);
    }
    for (int i = input_count; stream->state && i < function->body->arguments.count; i++)
        arguments[i] = stream->state[i - input_count];
    return arguments;
}

static bool keep_output(Stream *stream, const char *name, const Array *output, int64_t written) {
    const Subject *subject = stream->subject;
    int place = name_position(subject->entry->result_names, name);
    int axis = streamed_axis(subject, subject->entry->body->results.items[place]);
    Array *whole = &stream->results[place];
    if (axis < 0) {
        *whole = *output;
        return true;
    }
    if (output->shape[axis] != written || stream->written + written > whole->shape[axis])
        return fail(subject->error, (Span){0}, "a piece of %s has the wrong length", name);
    array_place(whole, output, axis, stream->written);
    return true;
}

static bool stream_call(Stream *stream, Role role, int64_t length) {
    Subject *subject = stream->subject;
    const Module *module = stream->copy->module;
    const Function *function = module_find_function(module, subject->entry->name, role);
    if (!function) return true;
    Bindings bindings = program_bindings(stream->copy, subject->trial->batch, length);
    if (function->position)
        PUSH(subject->arena, bindings, (Binding){function->position, stream->pushed});
    if (function->capacity)
        PUSH(subject->arena, bindings, (Binding){function->capacity, subject->trial->time});

    const Array *results =
        subject_interpret(subject, module, function, bindings, stream->parameters,
                          gather_arguments(stream, function, length), (InterpretOptions){0});
    if (!results) return false;
    int output_count = function_output_count(function);
    int64_t written = function->written ? size_evaluate(function->written, &bindings) : 0;
    for (int i = 0; i < output_count; i++)
        if (!keep_output(stream, function->result_names.items[i], &results[i], written))
            return false;
    if (role != ROLE_QUERY) stream->state = results + output_count;
    stream->pushed += length;
    stream->written += written;
    return true;
}

/* A result that no call writes stays wrong: it is NaN, or -1. */
static Array *poisoned_results(Subject *subject) {
    int count = subject->entry->result_names.count;
    Array *results = NEW_ARRAY(subject->arena, Array, count);
    for (int i = 0; i < count; i++) {
        results[i] = array_in_arena(subject->arena, subject->trial->expected[i]);
        memset(results[i].data, 0xff, (size_t)array_count(&results[i]) * sizeof(Scalar));
    }
    return results;
}

static bool stream_agrees(Subject *subject, const RandomProgram *copy, const Array *parameters) {
    Stream stream = {subject, copy, parameters, .results = poisoned_results(subject)};
    int64_t total = subject->trial->time;
    if (!stream_call(&stream, ROLE_RESET, 0)) return false;
    while (stream.pushed < total || random_chance(subject->random, 30)) {
        int64_t length = smaller(random_chunk(subject->random, total), total - stream.pushed);
        if (!stream_call(&stream, ROLE_PUSH, length)) return false;
    }
    return stream_call(&stream, ROLE_FLUSH, 0) && stream_call(&stream, ROLE_QUERY, 0) &&
           results_agree(subject, subject->trial, stream.results, FLOAT64_TOLERANCE);
}

static bool is_streamed(const Run *run) {
    return module_find_function(run->copy.module, NULL, ROLE_PUSH) != NULL;
}

static bool check_streamed(Run *run) {
    if (!is_streamed(run)) return check_whole(run);
    Subject *subject = run->subject;
    const Array *parameters = subject_parameters(subject, run->copy.module);
    for (int i = 0; parameters && i < TRIAL_COUNT; i++) {
        subject->trial = &subject->trials[i];
        if (!stream_agrees(subject, &run->copy, parameters)) return false;
    }
    subject->trial = NULL;
    return parameters != NULL;
}

static void check_after_pass(void *context, const char *pass, Snapshot snapshot) {
    const Module *module = snapshot.module;
    Run *run = context;
    const char *text = text_of(module);
    if (run->subject->error->fault || string_equal(text, run->text)) return;
    run->text = text;
    run->subject->doing = string_format(run->subject->arena, "after %s", pass);
    if (text_round_trips(run->subject, module)) run->check(run);
}

/* Each seed has its own target, since passes choose by cost. */
static bool passes_keep_meaning(Subject *subject, void *context) {
    (void)context;
    static const char *const targets[] = {"generic", "sse2", "avx2", "avx512", "neon", "x86-64"};
    bool streams = subject->program.options.streams;
    Run run = {subject, subject_copy(subject), text_of(subject->program.module),
               streams ? check_streamed : check_whole};
    PassOptions options = {.prefix = "random",
                           .stream_dimension = streams ? "T" : NULL,
                           .streams_only = streams,
                           .verify = true,
                           .observer = check_after_pass,
                           .observer_context = &run};
    const char *target = targets[subject->program.options.seed % COUNT_OF(targets)];
    if (!platform_from_name(target, &options.platform, subject->error)) return false;
    shrink_caches(subject, &options.platform);
    if (!run_graph_passes(run.copy.module, &options, subject->error) || subject->error->fault)
        return false;
    return !streams || is_streamed(&run) || fail(subject->error, (Span){0}, "there is no push");
}

static void each_pass_keeps_the_meaning(void **state) {
    (void)state;
    check_programs(passes_keep_meaning, NULL, false, 200);
}

static void streams_agree_with_whole_runs(void **state) {
    (void)state;
    check_programs(passes_keep_meaning, NULL, true, 150);
}

static void passes_keep_the_meaning_of_all_types(void **state) {
    (void)state;
    check_programs_like(passes_keep_meaning, NULL, ALL_TYPES(false), 60);
    check_programs_like(passes_keep_meaning, NULL, ALL_TYPES(true), 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pass_keeps_the_meaning),
        cmocka_unit_test(streams_agree_with_whole_runs),
        cmocka_unit_test(passes_keep_the_meaning_of_all_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
