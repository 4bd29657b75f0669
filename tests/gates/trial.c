#include "tests/common/test.h"

#include "frontend/frontend.h"
#include "passes/autodiff/vjp.h"
#include "passes/pipeline.h"
#include "tests/common/random.h"
#include "tests/gates/trial.h"

#include <inttypes.h>
#include <math.h>

static const double TOLERANCE = 1e-9;

static Array draw(Arena *arena, const char *name, const Type *type, const Bindings *bindings,
                  uint64_t seed) {
    Random random = {hash_bytes(name, strlen(name)) + seed};
    Array array = array_of_type(type, bindings);
    int64_t count = 1;
    for (int axis = 0; axis < array.rank; axis++)
        count *= array.shape[axis];
    array.data = NEW_ARRAY(arena, Scalar, count + 1);
    for (int64_t i = 0; i < count; i++) {
        double value =
            type->element == ELEMENT_F32 ? random_real(&random, -1, 1) : random_below(&random, 2);
        bool is_closed = !strncmp(name, "closed", strlen("closed")) && random_chance(&random, 50);
        array.data[i] = scalar_from_double(type->element, is_closed ? 0 : value);
    }
    return array;
}

static Array draw_parameter(const Module *module, int position, uint64_t seed) {
    const Parameter *parameter = module->parameters.items[position];
    return draw(module->arena, parameter->name, &parameter->type, &(Bindings){0}, seed);
}

static bool read_weights(const void *context, const Module *module, const Map *wanted,
                         Array *arrays) {
    Error error = {.arena = module->arena};
    EACH (i, module->parameters) {
        Array drawn = draw_parameter(module, i, ((const Trial *)context)->seed);
        if (map_get_pointer(wanted, module->parameters.items[i]))
            array_copy(&arrays[i], &drawn, &error);
    }
    return !error.fault;
}

static Module *compile(Arena *arena, const Trial *trial, bool optimizes) {
    Error error = {.arena = arena};
    Source *source = NEW(arena, Source);
    *source = (Source){.path = "model.slc", .text = trial->text, .length = strlen(trial->text)};
    Module *module =
        frontend_compile_slc(arena, source, &(FrontendOptions){.library_path = "models"}, &error);
    if (module && trial->differentiates)
        module->functions.items[0] = derive_vjp(module, module->functions.items[0], NULL, &error);
    PassOptions options = {.verify = true, .read_weights = read_weights, .weights_context = trial};
    if (error.fault || !platform_from_name("generic", &options.platform, &error) ||
        !(optimizes ? run_graph_passes(module, &options, &error)
                    : run_named_passes(module, (Names){0}, &options, &error)))
        FAIL_TEST("%s\n%s", trial->text, error_render(&error));
    return module;
}

static Array *draw_arguments(Arena *arena, const Trial *trial, const Function *function,
                             const Bindings *bindings) {
    Values taken = function->body->arguments;
    Array *arguments = NEW_ARRAY(arena, Array, taken.count);
    EACH (i, taken)
        arguments[i] = draw(arena, function->argument_names.items[i], &taken.items[i]->type,
                            bindings, trial->seed);
    Array *last = &arguments[taken.count - 1];
    for (int64_t i = 0; trial->given && i < array_count(last); i++)
        last->data[i] = scalar_from_double(last->element, trial->given[i]);
    return arguments;
}

static Outcome run(Arena *arena, const Trial *trial, bool optimizes) {
    Error error = {.arena = arena};
    const Module *module = compile(arena, trial, optimizes);
    const Function *function = module->functions.items[0];
    Bindings bindings = {0};
    EACH (i, function->dimensions)
        PUSH(arena, bindings, (Binding){function->dimensions.items[i], trial->sizes[i]});
    int count = function->body->results.count;
    Array *parameters = NEW_ARRAY(arena, Array, module->parameters.count + 1),
          *results = NEW_ARRAY(arena, Array, count), *kept = NEW_ARRAY(arena, Array, count);
    EACH (i, module->parameters) {
        Array drawn = draw_parameter(module, i, trial->seed);
        array_copy(&parameters[i], &drawn, &error);
    }
    Outcome outcome = {module, kept, .result_count = count};
    if (!interpret_prepare(module, parameters, NULL, &error) ||
        !interpret(module, function, &bindings, parameters,
                   draw_arguments(arena, trial, function, &bindings), results,
                   &(InterpretOptions){.counts = &outcome.counts}, &error))
        FAIL_TEST("%s\n%s", trial->text, error_render(&error));
    for (int i = 0; i < count; i++) {
        kept[i] = results[i];
        kept[i].data =
            arena_copy(arena, results[i].data, (size_t)array_count(&results[i]) * sizeof(Scalar));
    }
    arrays_free(results, count);
    arrays_free(parameters, module->parameters.count);
    return outcome;
}

Outcome run_dense(Arena *arena, Trial trial) {
    return run(arena, &trial, false);
}

Outcome run_passes(Arena *arena, Trial trial) {
    return run(arena, &trial, true);
}

Outcome run_sparse(Arena *arena, Trial trial) {
    Outcome dense = run_dense(arena, trial), sparse = run_passes(arena, trial);
    for (int i = 0; i < dense.result_count; i++) {
        const Array *wanted = &dense.results[i];
        for (int64_t j = 0; j < array_count(wanted); j++) {
            double want = scalar_to_double(wanted->element, wanted->data[j]),
                   got = scalar_to_double(wanted->element, sparse.results[i].data[j]);
            if (!isnan(want) && got != want && !(fabs(got - want) <= TOLERANCE * (1 + fabs(want))))
                FAIL_TEST("seed %" PRIu64 ": %s[%" PRId64 "] is %.12g, not %.12g\n%s", trial.seed,
                          dense.module->functions.items[0]->result_names.items[i], j, got, want,
                          trial.text);
        }
    }
    return sparse;
}
