/* sluice check: compiled code against the interpreter, streams against the whole run, and gradients
 * against differences. */
#include "compiler/differentiate.h"
#include "compiler/load.h"
#include "compiler/program.h"
#include "compiler/quantization.h"
#include "compiler/sample.h"
#include "compiler/stages.h"
#include "driver/compare.h"
#include "driver/differences.h"
#include "driver/options.h"
#include "driver/precision.h"
#include "support/integer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* These sizes are no multiple of a vector's width or of a tile's height, so that every remainder
 * loop runs. */
static const DefaultSizes DEFAULT_SIZES = {.time = 37, .other = 3};
/* Differences are no more accurate than this, whatever the type. */
static const double DIFFERENCES_TOLERANCE = 1e-4;
/* These are 32 roundings to a cache's 11 bits of precision, and to 8. */
static const double F16_CACHE_TOLERANCE = 0x1p-6, BYTE_CACHE_TOLERANCE = 0x1p-3;

typedef struct Check {
    const Options *options;
    CompileOptions compile;
    WeightSources weights;
    int comparisons, failures;

    /* These fields are for the entry in hand. */
    const char *name;
    double tolerance;
    int first_gradient; /* among the job's results, if it runs the entry's gradient; else 0 */
    Job job;
    const HostTensor *whole; /* the compiled results */
    Error *error;
} Check;

static void print_line(const char *verdict, const char *label, double relative, double absolute) {
    printf("  %-6s %-52s error %.1e (absolute %.1e)\n", verdict, label, relative, absolute);
}

static void print_difference(Arena *arena, const Difference *worst, double tolerance) {
    int digits = worst->tensor->type == ELEMENT_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    printf("         %s is %.*g, not %.*g; the tolerance is %g\n", difference_place(arena, worst),
           digits, worst->got, digits, worst->wanted, tolerance);
}

static double tolerance_for(const Check *check, const Function *function) {
    double given = check->options->tolerance;
    return given > 0 ? given : default_tolerance(function->body);
}

static void report(Check *check, const char *label, const HostTensor *got, const HostTensor *wanted,
                   double tolerance) {
    int first = check->first_gradient, count = check->job.entry->result_count - first;
    Difference worst =
        (first ? compare_gradients : compare_tensors)(got + first, wanted + first, count);
    if (first) label = string_format(check->error->arena, "gradients: %s", label);
    bool passes = worst.relative <= tolerance;
    check->comparisons++;
    check->failures += !passes;
    print_line(passes ? "ok" : "FAILED", label, worst.relative, worst.absolute);
    if (!passes) print_difference(check->error->arena, &worst, tolerance);
}

/* The entry, compiled afresh and given its weights; or NULL. */
static Program *start(Check *check, const char *entry, const char *backend, const char *stream,
                      Error *error) {
    CompileOptions options = check->compile;
    options.backend = backend;
    if (string_equal(backend, "interp") && backend != check->options->compile.backend) {
        options.device = NULL;
        options.allows_tf32 = false;
    }
    options.stream = stream;
    Module *module = reload_entry(&options, entry, stream, error);
    Program *program = module ? program_create(module, &options, error) : NULL;
    if (!program) return NULL;
    program_set_threads(program, (int)check->options->compile.threads);
    if (load_weights(&program->engine, program->model, &check->weights, NULL, error))
        return program;
    program_destroy(program);
    return NULL;
}

static const HostTensor *run_on(const Check *check, const Program *program, const int64_t *chunks,
                                int chunk_count) {
    Job job = check->job;
    job.entry = program->model->entries;
    job.chunks = chunks;
    job.chunk_count = chunk_count;
    return run_job(&program->engine, &job, check->error);
}

/* A whole run has no cache, and so doesn't round its keys and values. */
static double stream_tolerance(const Check *check) {
    const char *type = check->compile.cache_type;
    if (!type || string_equal(type, "f32") || check->options->tolerance > 0)
        return check->tolerance;
    return fmax(check->tolerance,
                string_equal(type, "f16") ? F16_CACHE_TOLERANCE : BYTE_CACHE_TOLERANCE);
}

static bool check_chunks(Check *check, const Program *program, const int64_t *lengths, int count) {
    Arena *arena = check->error->arena;
    const ModelEntry *entry = program->model->entries;
    const ModelDimension *along = &entry->dimensions[entry->streamed];
    int64_t *chunks = NEW_ARRAY(arena, int64_t, count);
    Text label = {.arena = arena};
    text_format(&label, "%s in pushes of ", along->name);
    for (int i = 0; i < count; i++) {
        chunks[i] = smaller(lengths[i], along->most);
        text_format(&label, "%s%" PRId64, i ? ", " : "", chunks[i]);
    }
    text_append(&label, ", against whole");
    const HostTensor *results = run_on(check, program, chunks, count);
    if (results) report(check, text_string(&label), results, check->whole, stream_tolerance(check));
    return results != NULL;
}

/* A model that can't stream is at fault only if the user asked for the stream. */
static bool check_stream(Check *check, int dimension) {
    const Request *request = &check->options->request;
    const char *name = check->job.entry->dimensions[dimension].name;
    Error refusal = {.arena = check->error->arena};
    Program *program =
        start(check, check->job.entry->name, check->options->compile.backend, name, &refusal);
    if (!program && !request->stream && refusal.fault == FAULT_INPUT) {
        printf("         it doesn't stream along %s; `sluice explain` says why\n", name);
        return true;
    }
    if (!program) {
        *check->error = refusal;
        return false;
    }
    const int64_t ragged[] = {3, 0, 1, 17, 2};
    const int64_t even[] = {1, request->chunk ? request->chunk : 8,
                            larger(check->job.dimensions[dimension], 1)};
    Request asked = {.stream = name};
    bool ok = check_stream_request(program->model->entries, &asked, check->error);
    for (int i = 0; ok && i < COUNT_OF(even); i++)
        ok = check_chunks(check, program, &even[i], 1);
    ok = ok && check_chunks(check, program, ragged, COUNT_OF(ragged));
    program_destroy(program);
    return ok;
}

static bool check_threads(Check *check, Program *program) {
    int threads = program_set_threads(program, (int)check->options->compile.threads);
    if (threads == 1 || program->engine.device) return true;
    program_set_threads(program, 1);
    const HostTensor *alone = run_on(check, program, NULL, 0);
    if (alone)
        report(check, string_format(check->error->arena, "%d threads, against one", threads),
               check->whole, alone, 0);
    return alone != NULL;
}

static const HostTensor *interpret_entry(Check *check) {
    Program *oracle = start(check, check->name, "interp", NULL, check->error);
    const HostTensor *results = oracle ? run_on(check, oracle, NULL, 0) : NULL;
    program_destroy(oracle);
    return results;
}

static bool report_layers(Check *check) {
    LayerErrors layers = {0};
    if (!measure_layer_errors(&check->compile, &check->weights, check->job, &layers, check->error))
        return false;
    if (layers.count)
        puts("         each layer's own error, as a share of its result's root mean square:");
    EACH (i, layers) {
        const LayerError *layer = &layers.items[i];
        printf("         %6.2f%%  %s\n",
               layer->squared_error ? 100 * sqrt(layer->squared_error / layer->squared_result) : 0,
               layer->title);
    }
    return true;
}

/* The error that quantisation adds was asked for, and so is no failure. An activation that lies
 * between two levels may go to either, so two right runs can be as far from each other as each is
 * from the exact one. */
static bool report_quantization(Check *check, const HostTensor *rounded) {
    Check plain = *check;
    plain.compile.quantization = NULL;
    plain.compile.note = NULL;
    plain.compile.kept_float = plain.compile.calibration_files = (Strings){0};
    const HostTensor *exact = interpret_entry(&plain);
    if (!exact) return false;
    Difference worst = compare_tensors(rounded, exact, check->job.entry->result_count);
    print_line("added",
               string_format(check->error->arena, "%s, against the model as it is",
                             check->compile.quantization),
               worst.relative, worst.absolute);
    if (!string_equal(check->compile.quantization, "int8") && !(check->options->tolerance > 0) &&
        isfinite(worst.relative))
        check->tolerance = fmax(check->tolerance, 2 * worst.relative);
    return report_layers(check);
}

static bool check_whole(Check *check) {
    const char *entry = check->name;
    const HostTensor *wanted = interpret_entry(check);
    if (wanted && check->compile.quantization && !report_quantization(check, wanted)) return false;
    Program *program =
        wanted ? start(check, entry, check->options->compile.backend, NULL, check->error) : NULL;
    if (!program) return false;
    check->whole = run_on(check, program, NULL, 0);
    if (check->whole) {
        const char *label =
            string_format(check->error->arena, "compiled (%s), against the interpreter",
                          program->engine.device ? check->compile.device : program->backend->name);
        report(check, label, check->whole, wanted, check->tolerance);
    }
    bool ok = check->whole && check_threads(check, program);
    program_destroy(program);
    return ok;
}

static bool check_differences(Check *check, const Block *body) {
    if (changes_precision(body)) {
        puts("         it rounds between types of float, so it has no differences");
        return true;
    }
    bool may_differ = overrides_gradients(body);
    double tolerance = check->options->tolerance > 0 ? check->tolerance : DIFFERENCES_TOLERANCE;
    Program *oracle = start(check, check->name, "interp", NULL, check->error);
    Slopes slopes;
    bool ok = oracle && measure_slopes(&oracle->interpreted, &check->job, check->weights.seed,
                                       tolerance, &slopes, check->error);
    program_destroy(oracle);
    if (!ok) return false;
    if (isnan(slopes.error)) {
        puts("         its results aren't all finite, so they have no differences");
        return true;
    }
    bool passes = slopes.error <= tolerance;
    check->comparisons++;
    check->failures += !passes && !may_differ;
    print_line(passes       ? "ok"
               : may_differ ? "differ"
                            : "FAILED",
               "gradients: interpreted, against differences", slopes.error,
               fabs(slopes.from_gradient - slopes.from_differences));
    if (!passes)
        printf("         a slope is %.9g, not %.9g%s\n", slopes.from_gradient,
               slopes.from_differences,
               may_differ ? "; a stop_gradient or custom_gradient may intend that" : "");
    return true;
}

/* Turns the job into one for the gradient, on the same inputs and random cotangents. */
static bool add_cotangents(Check *check, const Module *module) {
    Job *job = &check->job;
    const ModelEntry *vjp = describe_entries(module)->entries;
    HostTensor *arguments = draw_arguments(job->store, module->functions.items[0], vjp,
                                           job->dimensions, check->weights.seed, check->error);
    for (int i = 0; arguments && i < job->entry->argument_count; i++)
        arguments[i] = job->arguments[i];
    check->first_gradient = job->entry->result_count;
    job->entry = vjp;
    job->arguments = arguments;
    return arguments != NULL;
}

/* A model that has no gradient isn't at fault. */
static bool check_gradients(Check *check, const Function *function) {
    Check own = *check;
    own.compile.derives_vjp = true;
    Error refusal = {.arena = check->error->arena};
    Module *module = reload_entry(&own.compile, check->name, NULL, &refusal);
    if (!module || !apply_passes(module, (Strings){0}, &check->compile, &refusal)) {
        if (refusal.fault != FAULT_INPUT) *check->error = refusal;
        if (refusal.fault == FAULT_INPUT)
            printf("         it has no gradient: %s\n", refusal.message);
        return refusal.fault == FAULT_INPUT;
    }
    if (module->functions.items[0]->result_names.count == function->result_names.count) return true;
    own.tolerance = fmax(own.tolerance, tolerance_for(check, module->functions.items[0]));
    bool ok = add_cotangents(&own, module) && check_whole(&own) &&
              check_differences(&own, function->body);
    check->comparisons = own.comparisons;
    check->failures = own.failures;
    return ok;
}

static bool choose_inputs(Check *check, const Function *function) {
    const Options *options = check->options;
    Job *job = &check->job;
    int64_t *dimensions = parse_dimensions(job->entry, options->compile.dimensions, check->error);
    job->dimensions = dimensions;
    if (!dimensions) return false;
    if (options->request.inputs.count)
        job->arguments =
            bind_inputs(job->store, job->entry, &options->request, dimensions, check->error);
    else if (choose_dimensions(function, job->entry, DEFAULT_SIZES, dimensions, check->error))
        job->arguments = draw_arguments(job->store, function, job->entry, dimensions,
                                        check->weights.seed, check->error);
    return job->arguments != NULL;
}

static bool check_entry(Check *check, const Function *function, const ModelEntry *entry) {
    const char *stream = check->options->request.stream;
    TensorStore store = {.arena = check->error->arena};
    check->name = entry->name;
    check->tolerance = tolerance_for(check, function);
    check->job = (Job){.store = &store, .entry = entry, .poisons = true};
    bool ok = choose_inputs(check, function);
    if (ok)
        printf("%s%s%s\n", entry->name, entry->dimension_count ? " at " : "",
               entry_dimensions_text(store.arena, entry, check->job.dimensions));
    ok = ok && check_whole(check);
    for (int i = 0; ok && i < entry->dimension_count; i++)
        if (stream ? string_equal(stream, entry->dimensions[i].name)
                   : is_time_dimension(function, i))
            ok = check_stream(check, i);
    if (!check->compile.quantization && has_float_result(function))
        ok = ok && check_gradients(check, function);
    store_release(&store);
    check->job = (Job){0};
    return ok;
}

/* The checkpoints are matched against all the entries at once, so that a fault comes before any
 * result, and a note comes only once. */
static bool check_checkpoints(const Check *check, Model *model, const Module *module) {
    if (!check->weights.files.count) return true;
    describe_calls(model, module, parameters_read(module));
    TensorStore store = {.arena = module->arena};
    const char *note = NULL;
    bool ok = bind_weights(&store, model, &check->weights, &note, check->error) != NULL;
    print_note(note);
    store_release(&store);
    return ok;
}

static bool run_check(const Options *options, Error *error) {
    Check check = {options, options->compile, .weights = options->request.weights, .error = error};
    check.weights.random |= !check.weights.files.count;
    if (check.compile.calibration_files.count) check.compile.weights = check.weights;
    check.compile.verifies = check.compile.streams_only = true;
    Module *module =
        load_module(&options->compile, options->request.inputs.count ? LOAD_ONE_ENTRY : 0, error);
    if (!module) return false;
    Model *model = describe_entries(module);
    if (!model->entry_count) return fail_as(error, FAULT_INPUT, "the model has no entry");
    if (!check_checkpoints(&check, model, module)) return false;
    for (int i = 0; i < model->entry_count; i++) {
        const ModelEntry *entry = &model->entries[i];
        if (!check_entry(&check, module_find_function(module, entry->name, ROLE_WHOLE), entry))
            return false;
    }
    return !check.failures || fail_as(error, FAULT_INTERNAL, "%d of %d comparisons failed",
                                      check.failures, check.comparisons);
}

static const Flag flags[] = {
    INPUT_FLAG(OPTION(request.inputs)),
    LINK_FLAG,
    BACKEND_FLAG("c, llvm (the default, if built in) or interp"),
    STREAM_FLAG("stream along DIM, rather than each time dimension that can"),
    CHUNK_FLAG("one of the lengths of push to try"),
    {FLAG_QUANTITY, 0, "tolerance", "X", OPTION(tolerance),
     "the largest error allowed (default 1e-4 for f32)"},
};

const Command check_command = {
    .name = "check",
    .summary = "compare compiled code, streams and gradients with the interpreter",
    .usage = "MODEL [-i INPUTS] [FLAGS]",
    .description =
        "Checks every entry, or each -e, and prints the measured errors. Without -i the\n"
        "inputs are random: a time dimension is 37 and any other is 3, unless --dim says\n"
        "otherwise. Without -w, the weights are random.\n",
    .example = "gru.slc -w gru.safetensors --dim T=1000",
    .tries_dimensions = true,
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = run_check,
};
