/* Streaming recomputes nothing: however the input is cut up, the interpreter counts as many
 * multiply-adds, activations and steps as in one whole run. */
#include "tests/common/test.h"

#include "frontend/frontend.h"
#include "ir/interpret/interpret.h"
#include "passes/pipeline.h"

enum { LENGTH = 60 };

typedef struct Counting {
    Arena *arena;
    const Module *module;
    const Array *parameters, *state;
    int64_t position;
    WorkCounts counts;
} Counting;

static Array zeros(Arena *arena, const Type *type, const Bindings *bindings) {
    Array array = array_of_type(type, bindings);
    int64_t count = 1;
    for (int axis = 0; axis < array.rank; axis++)
        count *= array.shape[axis];
    array.data = NEW_ARRAY(arena, Scalar, count + 1);
    return array;
}

/* With every dimension at `length`, and zeros for inputs: the work doesn't depend on the data. */
static void call(Counting *counting, Role role, int64_t length) {
    Arena *arena = counting->arena;
    const Function *function = module_find_function(counting->module, "forward", role);
    assert_non_null(function);
    Bindings bindings = {0};
    EACH (i, function->dimensions)
        PUSH(arena, bindings, (Binding){function->dimensions.items[i], length});
    if (function->position)
        PUSH(arena, bindings, (Binding){function->position, counting->position});
    Values taken = function->body->arguments;
    int input_count = function_input_count(function), count = function->body->results.count;
    Array *arguments = NEW_ARRAY(arena, Array, taken.count + 1);
    for (int i = 0; i < input_count; i++)
        arguments[i] = zeros(arena, &taken.items[i]->type, &bindings);
    for (int i = input_count; counting->state && i < taken.count; i++)
        arguments[i] = counting->state[i - input_count];
    Array *results = NEW_ARRAY(arena, Array, count + 1), *kept = NEW_ARRAY(arena, Array, count + 1);
    Error error = {.arena = arena};
    if (!interpret(counting->module, function, &bindings, counting->parameters, arguments, results,
                   &(InterpretOptions){.counts = &counting->counts}, &error))
        FAIL_TEST("%s", error.message);
    for (int i = 0; i < count; i++) {
        kept[i] = results[i];
        kept[i].data =
            arena_copy(arena, results[i].data, (size_t)array_count(&results[i]) * sizeof(Scalar));
    }
    arrays_free(results, count);
    counting->state = kept + function_output_count(function);
    counting->position += length;
}

static Counting compile(Arena *arena, const char *text) {
    Error error = {.arena = arena};
    Source source = {.path = "model.slc", .text = text, .length = strlen(text)};
    Module *module =
        frontend_compile_slc(arena, &source, &(FrontendOptions){.library_path = "models"}, &error);
    const char *passes[] = {"simplify", "hoist", "scan", "fuse-projections", "stream"};
    PassOptions options = {.stream_dimension = "T"};
    if (!module || !platform_from_name("generic", &options.platform, &error) ||
        !run_named_passes(module, (Names){passes, COUNT_OF(passes), 0}, &options, &error))
        FAIL_TEST("%s", error.message);
    Array *parameters = NEW_ARRAY(arena, Array, module->parameters.count);
    EACH (i, module->parameters)
        parameters[i] = zeros(arena, &module->parameters.items[i]->type, &(Bindings){0});
    return (Counting){arena, module, .parameters = parameters};
}

static void assert_no_more_work(Arena *arena, const char *text) {
    const Counting fresh = compile(arena, text);
    Counting whole = fresh;
    call(&whole, ROLE_WHOLE, LENGTH);
    assert_true(whole.counts.multiply_adds > 0 && whole.counts.scalars[SCALAR_TANH] > 0);
    const int64_t chunks[] = {1, 3, 20, LENGTH};
    for (int i = 0; i < COUNT_OF(chunks); i++) {
        Counting stream = fresh;
        call(&stream, ROLE_RESET, 0);
        while (stream.position < LENGTH) {
            call(&stream, ROLE_PUSH, chunks[i]);
            call(&stream, ROLE_PUSH, 0);
        }
        call(&stream, ROLE_FLUSH, 0);
        assert_int_equal(stream.counts.multiply_adds, whole.counts.multiply_adds);
        assert_int_equal(stream.counts.scalars[SCALAR_TANH], whole.counts.scalars[SCALAR_TANH]);
        assert_int_equal(stream.counts.steps, whole.counts.steps);
    }
}

#define MODEL(layers, body)                                                                        \
    "use std.nn (Conv1d, Linear)\ndim T\n" layers "\n"                                             \
    "entry forward(x: f32[T, 4]) -> (y) {\n" body "\n}\n"

static void dilated_convolutions_keep_their_history(void **state) {
    assert_no_more_work(*state,
                        MODEL("net = [[Conv1d(4, 4, 3, padding=\"causal\", dilation=d), tanh] "
                              "for d in [1, 2, 4, 8]]",
                              "y = net(x)"));
}

static void recurrences_keep_their_carries(void **state) {
    assert_no_more_work(
        *state, MODEL("gate = Linear(4, 4); mix = Linear(4, 4)",
                      "s = recur u in x over T from h = 0 { next sigmoid(gate(u)) * h + u }\n"
                      "y = recur u in s over T from h = zeros([4]) { next tanh(mix(h) + u) }"));
}

static void delayed_branches_wait(void **state) {
    assert_no_more_work(
        *state, MODEL("near = Linear(4, 4); far = Conv1d(4, 4, 5, padding=\"same\", dilation=2)",
                      "y = tanh(near(x)) + far(tanh(far(x)))"));
}

static void strides_skip_positions(void **state) {
    assert_no_more_work(
        *state,
        MODEL("net = [Conv1d(4, 4, 4, stride=2), tanh, Conv1d(4, 4, 3, stride=3)]", "y = net(x)"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(dilated_convolutions_keep_their_history),
        ARENA_TEST(recurrences_keep_their_carries),
        ARENA_TEST(delayed_branches_wait),
        ARENA_TEST(strides_skip_positions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
