/* The functions of sluice.h: their results, their errors, and their use from several threads. */
#include <sluice.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define VECTOR(data, length) ((sluice_tensor){data, SLUICE_F32, 1, {length}})
#define SCALAR(data) ((sluice_tensor){data, SLUICE_F32, 0, {0}})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* y[t] = gain * (x[t] + x[t + 1]), so a stream lags by one position. `total` is start + sum(x). */
static const char MODEL[] = "dim T, N\n"
                            "gain = param([])\n"
                            "entry forward(x: f32[T], start: f32) -> (y: f32[T], total: f32) {\n"
                            "  y = gain * (x + concat([x, zeros([1])])[1:])\n"
                            "  total = start + sum(x)\n"
                            "}\n"
                            "entry pick(x: f32[N], i: i64) -> (y: f32) { y = x[i] }\n"
                            "entry fill() -> (y: f32[N]) { y = full([N], 7.0) }\n";

static void succeeds(sluice_error *error) {
    if (error) fail_msg("%s", error->report);
}

static void fails(sluice_error *error, sluice_error_kind kind, const char *words) {
    if (!error || error->kind != kind || !strstr(error->message, words))
        fail_msg("no error of kind %d with \"%s\": %s", kind, words,
                 error ? error->report : "none");
    sluice_error_free(error);
}

/* `words` holds names and values in turn. */
static sluice_options *options_of(float *gain, const char *const *words) {
    sluice_options *options;
    succeeds(sluice_options_create(&options));
    if (gain) succeeds(sluice_options_set_weight(options, "gain", &SCALAR(gain)));
    for (; words && *words; words += 2)
        succeeds(sluice_options_set(options, words[0], words[1]));
    return options;
}

static sluice_model *load(const char *text) {
    sluice_model *model;
    succeeds(sluice_load_text("test.slc", text, strlen(text), NULL, &model));
    return model;
}

/* The model and the options are gone by the time that the program is used. */
static sluice_program *compile(const char *text, float gain, const char *const *words) {
    sluice_model *model = load(text);
    sluice_options *options = options_of(&gain, words);
    sluice_program *program;
    succeeds(sluice_compile(model, options, &program));
    sluice_options_free(options);
    sluice_model_free(model);
    return program;
}

/* Whether the program computes MODEL with this gain, on a sequence of this length. */
static bool computes(const sluice_program *program, float gain, int length) {
    float x[64], y[64], start = 10, total = 0, expected_total = start;
    for (int t = 0; t < length; t++)
        expected_total += x[t] = (float)(t * t % 7);
    sluice_error *error =
        sluice_call(program, NULL, NULL, (sluice_tensor[]){VECTOR(x, length), SCALAR(&start)},
                    (sluice_tensor[]){VECTOR(y, length), SCALAR(&total)});
    bool is_right = !error && total == expected_total;
    for (int t = 0; is_right && t < length; t++)
        is_right = y[t] == gain * (x[t] + (t + 1 < length ? x[t + 1] : 0));
    sluice_error_free(error);
    return is_right;
}

static void a_model_describes_itself(void **state) {
    (void)state;
    sluice_model *model = load(MODEL);
    const sluice_description *description = sluice_model_describe(model);
    assert_int_equal(description->entry_count, 3);
    assert_int_equal(description->parameter_count, 1);
    assert_string_equal(description->parameters[0]->name, "gain");
    const sluice_entry_info *pick = description->entries[1];
    assert_string_equal(pick->signature, "pick(x: f32[N], i: i64[]) -> (y: f32[])");
    assert_string_equal(pick->dimensions[0]->name, "N");
    assert_true(pick->arguments[0]->shape[0] == SLUICE_UNKNOWN_SIZE);
    assert_int_equal(pick->arguments[1]->type, SLUICE_I64);
    assert_string_equal(sluice_model_source(model), MODEL);
    sluice_model_free(model);
}

static void an_error_has_its_line(void **state) {
    (void)state;
    const char text[] = "dim T\nentry forward(x: f32[T]) -> (y) { y = z }\n";
    sluice_model *model;
    sluice_error *error = sluice_load_text("wrong.slc", text, strlen(text), NULL, &model);
    assert_null(model);
    assert_string_equal(error->file, "wrong.slc");
    assert_int_equal(error->line, 2);
    assert_int_equal(error->column, 39);
    assert_non_null(strstr(error->report, "{ y = z }"));
    fails(error, SLUICE_BAD_INPUT, "`z`");
    fails(sluice_load_file("absent.slc", NULL, &model), SLUICE_BAD_INPUT, "absent.slc");
}

static void wrong_options_are_refused(void **state) {
    (void)state;
    sluice_options *options = options_of(NULL, NULL);
    fails(sluice_options_set(options, "colour", "red"), SLUICE_BAD_USAGE, "no option `colour`");
    fails(sluice_options_set(options, "target", NULL), SLUICE_BAD_USAGE, "takes a value");
    fails(sluice_options_set(options, "blas", "no"), SLUICE_BAD_USAGE, "takes no value");
    fails(sluice_options_set(options, "threads", "many"), SLUICE_BAD_USAGE, "whole number");
    fails(sluice_options_set_weight(options, "w", &VECTOR(NULL, 2)), SLUICE_BAD_USAGE, "no data");
    fails(sluice_options_set_weight(options, "w", &VECTOR(NULL, -2)), SLUICE_BAD_USAGE,
          "impossible");
    sluice_model *model = load(MODEL), *gradient;
    sluice_program *program;
    fails(sluice_compile(model, options, &program), SLUICE_BAD_INPUT, "needs weights");
    fails(sluice_differentiate(model, WORDS("z"), 1, &gradient), SLUICE_BAD_USAGE, "cotangent.z");
    succeeds(sluice_options_set(options, "backend", "interp"));
    fails(sluice_compile(model, options, &program), SLUICE_BAD_USAGE, "compiled code");
    assert_null(program);
    sluice_model_free(model);
    sluice_options_free(options);
}

static void wrong_tensors_are_refused(void **state) {
    (void)state;
    sluice_program *program = compile(MODEL, 1, NULL);
    float x[4] = {0}, y = 0;
    int64_t index = 3;
    sluice_tensor arguments[] = {VECTOR(x, 3), {&index, SLUICE_I64, 0, {0}}};
    fails(sluice_call(program, "pick", NULL, arguments, &SCALAR(&y)), SLUICE_BAD_INPUT,
          "test.slc:7");
    fails(sluice_call(program, "choose", NULL, arguments, NULL), SLUICE_BAD_INPUT, "no entry");
    fails(sluice_call(program, "pick", NULL, arguments, NULL), SLUICE_BAD_USAGE, "needs `y`");
    fails(sluice_call(program, "pick", NULL, arguments, &SCALAR(x + 2)), SLUICE_BAD_USAGE,
          "overlaps");
    fails(sluice_call(program, "pick", NULL, arguments, &VECTOR(&y, 1)), SLUICE_BAD_INPUT,
          "needs f32[]");
    fails(sluice_call(program, "pick", (int64_t[]){2}, arguments, &SCALAR(&y)), SLUICE_BAD_INPUT,
          "needs f32[2]");
    arguments[0].data = (char *)x + 1;
    fails(sluice_call(program, "pick", NULL, arguments, &SCALAR(&y)), SLUICE_BAD_USAGE, "aligned");
    arguments[0] = SCALAR(x);
    fails(sluice_call(program, "pick", NULL, arguments, &SCALAR(&y)), SLUICE_BAD_INPUT, "rank 0");
    assert_true(computes(program, 1, 5) && computes(program, 1, 0));
    sluice_program_free(program);
}

static void a_result_can_decide_a_dimension(void **state) {
    (void)state;
    sluice_program *program = compile(MODEL, 1, NULL);
    float y[3] = {0};
    sluice_tensor result = {.data = y};
    fails(sluice_result_shapes(program, "fill", NULL, NULL, &result), SLUICE_BAD_USAGE,
          "determine N");
    succeeds(sluice_result_shapes(program, "fill", (int64_t[]){2}, NULL, &result));
    assert_int_equal(sluice_tensor_size(&result), 2 * sizeof(float));
    succeeds(sluice_call(program, "fill", NULL, NULL, &result));
    assert_memory_equal(y, ((float[]){7, 7, 0}), sizeof y);
    sluice_program_free(program);
}

static void dimensions_are_inferred_from_the_arguments_that_are_given(void **state) {
    (void)state;
    sluice_program *program = compile(MODEL, 1, NULL);
    float x[3] = {0}, y[3], total;
    sluice_tensor arguments[] = {{0}, {0}}, results[] = {VECTOR(y, 3), SCALAR(&total)};
    int64_t length = SLUICE_UNKNOWN_SIZE;
    succeeds(sluice_infer_dimensions(program, NULL, arguments, &length));
    assert_int_equal(length, SLUICE_UNKNOWN_SIZE);
    arguments[0] = VECTOR(x, 3);
    succeeds(sluice_infer_dimensions(program, NULL, arguments, &length));
    assert_int_equal(length, 3);
    fails(sluice_call(program, NULL, NULL, arguments, results), SLUICE_BAD_USAGE, "needs `start`");
    sluice_program_free(program);
}

static void weights_can_be_replaced(void **state) {
    (void)state;
    sluice_program *program = compile(MODEL, 2, NULL);
    sluice_options *options = options_of(NULL, NULL);
    double gain = 3;
    succeeds(
        sluice_options_set_weight(options, "gain", &(sluice_tensor){&gain, SLUICE_F64, 1, {1}}));
    fails(sluice_program_set_weights(program, options), SLUICE_BAD_INPUT, "has the shape [1]");
    assert_true(computes(program, 2, 9));
    succeeds(
        sluice_options_set_weight(options, "gain", &(sluice_tensor){&gain, SLUICE_F64, 0, {0}}));
    succeeds(sluice_program_set_weights(program, options));
    assert_true(computes(program, 3, 9));
    sluice_options_free(options);
    sluice_program_free(program);
}

/* Compiles for weights that close a gate, and then gives weights that open it. */
static sluice_error *open_a_closed_gate(const char *const *words) {
    sluice_model *model = load("use std.nn (Linear)\n"
                               "first, second = Linear(16, 4), Linear(4, 16)\n"
                               "gate = param([4])\n"
                               "entry forward(x: f32[1, 16]) -> (y) {\n"
                               "  y = second(first(x) * where(gate > 0, gate, 0))\n"
                               "}\n");
    float gate[] = {1, -1, -1, 1};
    sluice_options *options = options_of(NULL, words);
    succeeds(sluice_options_set_weight(options, "gate", &VECTOR(gate, 4)));
    float ones[4 * 16];
    for (int i = 0; i < 4 * 16; i++)
        ones[i] = 1;
    succeeds(sluice_options_set_weight(options, "first.weight",
                                       &(sluice_tensor){ones, SLUICE_F32, 2, {4, 16}}));
    succeeds(sluice_options_set_weight(options, "second.weight",
                                       &(sluice_tensor){ones, SLUICE_F32, 2, {16, 4}}));
    sluice_program *program;
    succeeds(sluice_compile(model, options, &program));
    gate[1] = 1;
    sluice_error *error = sluice_program_set_weights(program, NULL);
    sluice_program_free(program);
    sluice_options_free(options);
    sluice_model_free(model);
    return error;
}

static void pruning_relies_on_the_weights_unless_they_vary(void **state) {
    (void)state;
    fails(open_a_closed_gate(WORDS("random-weights", NULL)), SLUICE_BAD_INPUT, "gate");
    succeeds(open_a_closed_gate(WORDS("random-weights", NULL, "variable-weights", NULL)));
}

static void halves_in_memory_stay_halves(void **state) {
    (void)state;
    uint16_t one_and_a_half = 0x3e00;
    sluice_model *model = load(MODEL);
    sluice_options *options = options_of(&(float){0}, NULL);
    succeeds(sluice_options_set_weight(options, "gain",
                                       &(sluice_tensor){&one_and_a_half, SLUICE_F16, 0, {0}}));
    succeeds(sluice_options_set_weight(options, "spare", &SCALAR(&(float){0})));
    sluice_program *program;
    succeeds(sluice_compile(model, options, &program));
    assert_int_equal(sluice_program_describe(program)->parameters[0]->type, SLUICE_F16);
    assert_string_equal(sluice_program_note(program), "unused weights: `spare`");
    assert_true(computes(program, 1.5F, 9));
    sluice_program_free(program);
    sluice_options_free(options);
    sluice_model_free(model);
}

static sluice_stream *start_stream(const sluice_program *program) {
    sluice_stream *stream;
    succeeds(sluice_stream_create(program, NULL, NULL, 0, &stream));
    succeeds(sluice_stream_reset(stream, (sluice_tensor[]){{0}, SCALAR(&(float){10})}));
    return stream;
}

static sluice_error *push(sluice_stream *stream, float *x, int length, float *y, int64_t *written) {
    return sluice_stream_push(stream, length, (sluice_tensor[]){VECTOR(x, length), {0}},
                              (sluice_tensor[]){VECTOR(y, 4), {0}}, written);
}

static void a_stream_lags_and_flushes(void **state) {
    (void)state;
    sluice_program *program = compile(MODEL, 2, WORDS("stream", "T"));
    assert_int_equal(sluice_program_describe(program)->entries[0]->results[0]->streamed_axis, 0);
    sluice_stream *stream = start_stream(program), *other;
    fails(sluice_stream_create(program, "pick", NULL, 0, &other), SLUICE_BAD_USAGE,
          "doesn't stream");
    sluice_program_free(program);

    float x[] = {1, 2, 4, 0, 0, 0}, y[4], start = 10, total = 0;
    int64_t written = 0;
    succeeds(push(stream, x, 3, y, &written));
    assert_int_equal(written, 2);
    assert_memory_equal(y, ((float[]){6, 12}), 2 * sizeof *y);
    fails(push(stream, x, 6, y, &written), SLUICE_BAD_INPUT, "`y` is f32[4]");
    fails(push(stream, x, -1, y, &written), SLUICE_BAD_USAGE, "not -1");
    sluice_tensor results[] = {{.data = y}, {.data = &total}};
    succeeds(sluice_stream_result_shapes(stream, 0, results));
    succeeds(sluice_stream_flush(stream, results, &written));
    assert_true(written == 1 && y[0] == 8);
    succeeds(sluice_stream_query(stream, (sluice_tensor[]){{0}, SCALAR(&start)}, results));
    assert_true(total == 17);
    fails(push(stream, x, 1, y, NULL), SLUICE_BAD_USAGE, "has ended");
    sluice_stream_free(stream);
}

static void a_state_moves_between_equal_programs(void **state) {
    (void)state;
    const float gains[] = {2, 2, 3};
    sluice_stream *streams[3];
    for (int i = 0; i < 3; i++) {
        sluice_program *program = compile(MODEL, gains[i], WORDS("stream", "T"));
        streams[i] = start_stream(program);
        sluice_program_free(program);
    }
    float y[4];
    succeeds(push(streams[0], &(float){5}, 1, y, NULL));
    size_t size;
    const void *saved = sluice_stream_state(streams[0], &size);
    fails(sluice_stream_restore(streams[1], saved, size - 1), SLUICE_BAD_INPUT, "bytes");
    for (int i = 1; i < 3; i++)
        succeeds(sluice_stream_restore(streams[i], saved, size));
    succeeds(push(streams[1], &(float){1}, 1, y, NULL));
    assert_true(y[0] == 12);
    fails(push(streams[2], &(float){1}, 1, y, NULL), SLUICE_BAD_USAGE, "another build's");
    for (int i = 0; i < 3; i++)
        sluice_stream_free(streams[i]);
}

enum { THREAD_COUNT = 6, CALLS = 500 };

typedef struct Worker {
    pthread_t thread;
    const sluice_model *model;
    sluice_options *options;
    sluice_program *shared;
    sluice_options *shared_weights;
    float gain;
    bool is_right;
} Worker;

/* Compiles a program of its own from the shared model, and calls both that and the shared program,
 * whose weights it keeps replacing with equal ones. */
static void *work(void *argument) {
    Worker *worker = argument;
    sluice_program *own;
    sluice_error *error = sluice_compile(worker->model, worker->options, &own);
    bool is_right = !error;
    for (int i = 0; is_right && i < CALLS; i++) {
        if (i % 50 == 0) error = sluice_program_set_weights(worker->shared, worker->shared_weights);
        is_right =
            !error && computes(own, worker->gain, i % 64) && computes(worker->shared, 9, i % 61);
    }
    worker->is_right = is_right;
    sluice_error_free(error);
    sluice_program_free(own);
    return NULL;
}

static void threads_share_models_and_programs(void **state) {
    (void)state;
#ifdef HAS_LLVM
    const char *const backends[] = {"llvm", "llvm", "c"};
#else
    const char *const backends[] = {"c", "c", "c"};
#endif
    float shared_gain = 9;
    sluice_model *model = load(MODEL);
    sluice_program *shared = compile(MODEL, shared_gain, WORDS("threads", "2", "backend", "c"));
    sluice_options *weights = options_of(&shared_gain, NULL);
    Worker workers[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++) {
        Worker *worker = &workers[i];
        *worker =
            (Worker){.model = model, .gain = (float)i, .shared = shared, .shared_weights = weights};
        worker->options = options_of(&worker->gain, WORDS("backend", backends[i % 3]));
        assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
    }
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREAD_COUNT; i++) {
        assert_true(workers[i].is_right);
        sluice_options_free(workers[i].options);
    }
    sluice_options_free(weights);
    sluice_program_free(shared);
    sluice_model_free(model);
}

int main(void) {
    /* The threads come first, so that they are the ones to load and start LLVM. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_models_and_programs),
        cmocka_unit_test(a_model_describes_itself),
        cmocka_unit_test(an_error_has_its_line),
        cmocka_unit_test(wrong_options_are_refused),
        cmocka_unit_test(wrong_tensors_are_refused),
        cmocka_unit_test(a_result_can_decide_a_dimension),
        cmocka_unit_test(dimensions_are_inferred_from_the_arguments_that_are_given),
        cmocka_unit_test(weights_can_be_replaced),
        cmocka_unit_test(pruning_relies_on_the_weights_unless_they_vary),
        cmocka_unit_test(halves_in_memory_stay_halves),
        cmocka_unit_test(a_stream_lags_and_flushes),
        cmocka_unit_test(a_state_moves_between_equal_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
