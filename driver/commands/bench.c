/* sluice bench: the time of a compiled call, or of a push. */
#include "compiler/figures.h"
#include "compiler/load.h"
#include "compiler/program.h"
#include "compiler/sample.h"
#include "driver/options.h"
#include "driver/profile.h"
#include "runtime/run/bounds.h"
#include "support/clock.h"
#include "support/integer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { DEFAULT_LENGTH = 1024, DEFAULT_PUSHES = 16, FEWEST_SAMPLES = 5, MOST_SAMPLES = 100000 };
/* A default stream grows, up to the longest, until it has this many frames, and its start lacks at
 * most this share of them. */
enum { FEWEST_FRAMES = 16, LONGEST_DEFAULT = 1 << 20 };
static const double START_SHARE = 0.1;
static const double DEFAULT_SECONDS = 1, WARM_UP_SHARE = 0.2;
/* A sample is at least this long, so that reading the clock costs next to nothing. */
static const double SHORTEST_SAMPLE = 50e-6;

typedef VECTOR(double) Times;

typedef struct Bench {
    const Options *options;
    Program *program;
    Profile *profile;  /* or NULL */
    Function original; /* the entry before it is streamed or scheduled */
    const Size *flops; /* of the original */
    Job job;
    int64_t chunk;
    int threads;

    int64_t *call_dimensions; /* of each timed call */
    int64_t call_count;       /* in a sample */
    /* The tensors of each push, side by side; a whole call has one set, and a stride of 0. */
    void **tensors;
    size_t stride;
    void **reset_tensors;

    Times samples; /* seconds for each call */
    /* Where a stream has fewer frames than pushes, the mean hides what a frame costs. These are the
     * least seconds of each push that completes one, and of each of the others. */
    Times frame_pushes, other_pushes;
} Bench;

/* These two loops hold nothing but the calls. Each returns the last status. */
static int repeat_whole(const Bench *bench) {
    const Compiled *compiled = &bench->program->compiled;
    WholeFunction *whole = (WholeFunction *)compiled->entry->calls[CALL_WHOLE];
    int status = 0;
    for (int64_t left = bench->call_count; left && !status; left--)
        status =
            whole(compiled->weights, bench->call_dimensions, bench->tensors, &compiled->context);
    return status;
}

static int repeat_push(const Bench *bench) {
    const Compiled *compiled = &bench->program->compiled;
    PushFunction *push = (PushFunction *)compiled->entry->calls[CALL_PUSH];
    void **tensors = bench->tensors;
    int status = 0;
    for (int64_t left = bench->call_count; left && !status; left--, tensors += bench->stride)
        status = push(compiled->weights, bench->call_dimensions, tensors, &compiled->context,
                      compiled->state, compiled->state_size, NULL);
    return status;
}

static bool reset(const Bench *bench, Error *error) {
    const Engine *engine = &bench->program->engine;
    return engine->call(engine->self, CALL_RESET, bench->call_dimensions, bench->reset_tensors,
                        NULL, error);
}

static bool wait_for_device(const Bench *bench, Error *error) {
    const sluice_device *device = bench->program->engine.device;
    return !device || check_device(sluice_device_wait(device), error);
}

static bool take_sample(const Bench *bench, double *seconds, Error *error) {
    if ((bench->chunk && !reset(bench, error)) || !wait_for_device(bench, error)) return false;
    if (bench->profile) profile_resume(bench->profile);
    double start = clock_seconds();
    int status = bench->chunk ? repeat_push(bench) : repeat_whole(bench);
    if (!status && !wait_for_device(bench, error)) return false;
    *seconds = clock_seconds() - start;
    if (bench->profile) profile_pause(bench->profile);
    return compiled_check_status(&bench->program->compiled, status, error);
}

static int compare_seconds(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void sort_times(Times *times) {
    if (times->count) qsort(times->items, (size_t)times->count, sizeof(double), compare_seconds);
}

static double median(const Times *sorted) {
    return (sorted->items[(sorted->count - 1) / 2] + sorted->items[sorted->count / 2]) / 2;
}

/* The warm-up also touches every page that a call uses. */
static bool measure(Bench *bench, Error *error) {
    double budget = bench->options->seconds > 0 ? bench->options->seconds : DEFAULT_SECONDS;
    double seconds = 0, end = clock_seconds() + WARM_UP_SHARE * budget;
    do {
        if (!take_sample(bench, &seconds, error)) return false;
        if (!bench->chunk && seconds < SHORTEST_SAMPLE) bench->call_count *= 2;
    } while (clock_seconds() < end);
    if (bench->profile) profile_clear(bench->profile);
    end = clock_seconds() + budget;
    while (bench->samples.count < FEWEST_SAMPLES ||
           (bench->samples.count < MOST_SAMPLES && clock_seconds() < end)) {
        if (!take_sample(bench, &seconds, error)) return false;
        PUSH(error->arena, bench->samples, seconds / (double)bench->call_count);
    }
    sort_times(&bench->samples);
    return true;
}

static int64_t *copy_dimensions(Arena *arena, const ModelEntry *entry, const int64_t *dimensions) {
    return arena_copy(arena, dimensions, (size_t)entry->dimension_count * sizeof *dimensions);
}

/* The positions that a stream of `length` gives. Without a streamed result, each position counts.
 */
static int64_t frame_count(const ModelEntry *entry, const int64_t *dimensions, int64_t length,
                           Arena *arena) {
    const ModelCall *push = &entry->calls[CALL_PUSH];
    if (!push->output_count) return length;
    const ModelTensor *result = &entry->results[push->outputs[0]];
    int axis = model_tensor_axis(result, entry->streamed);
    int64_t *at = copy_dimensions(arena, entry, dimensions);
    at[entry->streamed] = length;
    return axis < 0 ? length : formula_evaluate(&result->shape[axis], at);
}

/* Each push keeps its least time over several streams, which leaves out interruptions. */
static bool measure_each_push(Bench *bench, Error *error) {
    const Compiled *compiled = &bench->program->compiled;
    PushFunction *push = (PushFunction *)compiled->entry->calls[CALL_PUSH];
    double *least = NEW_ARRAY(error->arena, double, bench->call_count), clock_cost = INFINITY;
    int64_t *written = NEW_ARRAY(error->arena, int64_t, bench->call_count);
    for (int run = 0; run < FEWEST_SAMPLES; run++) {
        if (!reset(bench, error)) return false;
        void **tensors = bench->tensors;
        for (int64_t i = 0; i < bench->call_count; i++, tensors += bench->stride) {
            double before = clock_seconds(), start = clock_seconds();
            int status =
                push(compiled->weights, bench->call_dimensions, tensors, &compiled->context,
                     compiled->state, compiled->state_size, &written[i]);
            least[i] = fmin(clock_seconds() - start, run ? least[i] : INFINITY);
            clock_cost = fmin(clock_cost, start - before);
            if (!compiled_check_status(compiled, status, error)) return false;
        }
    }
    for (int64_t i = 0; i < bench->call_count; i++) {
        Times *times = written[i] ? &bench->frame_pushes : &bench->other_pushes;
        PUSH(error->arena, *times, fmax(least[i] - clock_cost, 0));
    }
    sort_times(&bench->frame_pushes);
    sort_times(&bench->other_pushes);
    return true;
}

static bool has_empty_pushes(const Bench *bench, Arena *arena) {
    const Job *job = &bench->job;
    return bench->chunk && !bench->program->engine.device &&
           frame_count(job->entry, job->dimensions, bench->call_count * bench->chunk, arena) <
               bench->call_count;
}

/* Allocates the results of one call. */
static HostTensor *allocate_results(const Bench *bench, const ModelCall *call, Error *error) {
    const ModelEntry *entry = bench->job.entry;
    HostTensor *results = NEW_ARRAY(error->arena, HostTensor, entry->result_count + 1);
    for (int i = 0; i < call->output_count; i++) {
        const ModelTensor *declared = &entry->results[call->outputs[i]];
        HostTensor *result = &results[call->outputs[i]];
        *result = model_tensor_at(declared, bench->call_dimensions);
        int axis = bench->chunk ? model_tensor_axis(declared, entry->streamed) : -1;
        if (axis >= 0)
            result->shape[axis] = formula_evaluate(&call->most_written, bench->call_dimensions);
        if (!tensor_allocate(bench->job.store, result, error)) return NULL;
    }
    return results;
}

/* Each successive part of the inputs' memory serves as a piece, whatever their layout. */
static void lay_out_pushes(Bench *bench, Arena *arena) {
    const ModelEntry *entry = bench->job.entry;
    const ModelCall *push = &entry->calls[CALL_PUSH];
    void **first = bench->tensors;
    bench->call_count = bench->job.dimensions[entry->streamed] / bench->chunk;
    bench->stride = (size_t)push->input_count + (size_t)push->output_count;
    bench->tensors = NEW_ARRAY(arena, void *, bench->stride *(size_t)bench->call_count);
    for (size_t i = 0; i < bench->stride; i++) {
        size_t bytes = 0;
        if (i < (size_t)push->input_count) {
            HostTensor piece =
                model_tensor_at(&entry->arguments[push->inputs[i]], bench->call_dimensions);
            tensor_byte_size(&piece, &bytes);
        }
        for (size_t call = 0; call < (size_t)bench->call_count; call++)
            bench->tensors[call * bench->stride + i] = (char *)first[i] + call * bytes;
    }
    bench->reset_tensors =
        call_tensors(arena, &entry->calls[CALL_RESET], bench->job.arguments, NULL);
}

static bool has_enough_frames(const ModelEntry *entry, const int64_t *dimensions, Arena *arena) {
    int64_t length = dimensions[entry->streamed];
    int64_t first = frame_count(entry, dimensions, length, arena);
    int64_t later = frame_count(entry, dimensions, 2 * length, arena) - first;
    return first >= FEWEST_FRAMES && (double)first >= (1 - START_SHARE) * (double)later;
}

/* The given dimensions, with defaults for the others. NULL after an error. */
static int64_t *with_defaults(const Bench *bench, const int64_t *given, Error *error) {
    const ModelEntry *entry = bench->job.entry;
    DefaultSizes defaults = {larger(DEFAULT_LENGTH, DEFAULT_PUSHES * bench->chunk), 1};
    int64_t *dimensions = copy_dimensions(error->arena, entry, given);
    if (!choose_dimensions(&bench->original, entry, defaults, dimensions, error)) return NULL;
    bool may_grow = bench->chunk && given[entry->streamed] == UNKNOWN_SIZE;
    while (may_grow && defaults.time < LONGEST_DEFAULT &&
           !has_enough_frames(entry, dimensions, error->arena)) {
        defaults.time *= 2;
        dimensions[entry->streamed] = UNKNOWN_SIZE;
        if (!choose_dimensions(&bench->original, entry, defaults, dimensions, error)) return NULL;
    }
    return dimensions;
}

static bool choose_sizes(Bench *bench, Error *error) {
    const ModelEntry *entry = bench->job.entry;
    int64_t *dimensions = parse_dimensions(entry, bench->options->compile.dimensions, error);
    if (!dimensions) return false;
    /* A stream no longer than a push would time the clock, and a state that is always fresh. */
    if (bench->chunk && dimensions[entry->streamed] <= bench->chunk)
        dimensions[entry->streamed] = UNKNOWN_SIZE;
    Request request = bench->options->request;
    request.draws_cotangents = true;
    if (request.inputs.count) {
        bench->job.arguments = bind_inputs(bench->job.store, entry, &request, dimensions, error);
        if (!bench->job.arguments) return false;
    }
    dimensions = with_defaults(bench, dimensions, error);
    if (!dimensions) return false;
    bench->job.dimensions = dimensions;
    bench->call_dimensions = copy_dimensions(error->arena, entry, dimensions);
    if (!bench->chunk) return true;
    bench->call_dimensions[entry->streamed] = bench->chunk;
    const ModelDimension *along = &entry->dimensions[entry->streamed];
    int64_t longest = smaller(dimensions[entry->streamed], along->most);
    return bench->chunk <= longest ||
           fail_as(error, FAULT_USAGE, "a chunk may be at most %" PRId64 " along %s", longest,
                   along->name);
}

/* On a GPU, the time is that of a call whose tensors are there already. */
static bool keep_tensors(const Bench *bench, const HostTensor *tensors, int count, Error *error) {
    for (int i = 0; i < count; i++) {
        size_t bytes = 0;
        if (tensors[i].data && tensor_byte_size(&tensors[i], &bytes) &&
            !keep_on_device(bench->program->engine.device, tensors[i].data, bytes, error))
            return false;
    }
    return true;
}

static bool set_up(Bench *bench, Error *error) {
    Program *program = bench->program;
    Job *job = &bench->job;
    WeightSources weights = bench->options->request.weights;
    weights.random |= !weights.files.count;
    const char *note = NULL;
    if (!choose_sizes(bench, error) ||
        !load_weights(&program->engine, program->model, &weights, &note, error))
        return false;
    print_note(note);
    const ModelCall *call = &job->entry->calls[bench->chunk ? CALL_PUSH : CALL_WHOLE];
    if (!job->arguments)
        job->arguments = draw_arguments(job->store, &bench->original, job->entry, job->dimensions,
                                        weights.seed, error);
    if (job->arguments && entry_own_results(job->entry) < job->entry->result_count) {
        if (!run_to_fit(&program->engine, job, bench->call_dimensions, error)) return false;
        job->dimensions = bench->call_dimensions;
    }
    const HostTensor *results = job->arguments ? allocate_results(bench, call, error) : NULL;
    if (!results || !keep_tensors(bench, job->arguments, job->entry->argument_count, error) ||
        !keep_tensors(bench, results, job->entry->result_count, error))
        return false;
    bench->call_count = 1;
    bench->tensors = call_tensors(error->arena, call, job->arguments, results);
    if (bench->chunk) lay_out_pushes(bench, error->arena);
    return program->engine.begin(program->engine.self, job, bench->call_dimensions, error);
}

static double flops_per_call(const Bench *bench, Arena *arena) {
    Bindings bindings = {0};
    EACH (i, bench->original.dimensions)
        PUSH(arena, bindings,
             (Binding){bench->original.dimensions.items[i], bench->job.dimensions[i]});
    double flops = (double)size_evaluate(bench->flops, &bindings);
    if (!bench->chunk) return flops;
    return flops * (double)bench->chunk / (double)bench->job.dimensions[bench->job.entry->streamed];
}

static const char *duration_text(Arena *arena, double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; seconds < 1 && unit + 1 < COUNT_OF(units); unit++)
        seconds *= 1000;
    return string_format(arena, "%.4g %s", seconds, units[unit]);
}

static void print_pushes(const Times *times, const char *kind, Arena *arena) {
    if (!times->count) return;
    printf("  pushes that complete %s (%d): median %s, slowest %s\n", kind, times->count,
           duration_text(arena, median(times)),
           duration_text(arena, times->items[times->count - 1]));
}

static json_t *pushes_json(const Times *times) {
    if (!times->count) return json_null();
    return json_pack("{s:i, s:f, s:f}", "count", times->count, "median_seconds", median(times),
                     "max_seconds", times->items[times->count - 1]);
}

static const char *place_name(const Bench *bench) {
    const Platform *platform = &bench->program->loops->platform;
    return platform->device ? platform->device : platform->name;
}

static void print_text(const Bench *bench, Arena *arena) {
    const ModelEntry *entry = bench->job.entry;
    printf("%s%s%s", entry->name, entry->dimension_count ? " at " : "",
           entry_dimensions_text(arena, entry, bench->job.dimensions));
    if (bench->chunk)
        printf(", in pushes of %" PRId64 " along %s", bench->chunk, bench->options->request.stream);
    printf(" (%s, %s, %d thread%s)\n", bench->program->backend->name, place_name(bench),
           bench->threads, bench->threads == 1 ? "" : "s");
    printf("  per %s: median %s, minimum %s, of %d samples; %.3g GFLOP/s\n",
           bench->chunk ? "push" : "call", duration_text(arena, median(&bench->samples)),
           duration_text(arena, bench->samples.items[0]), bench->samples.count,
           flops_per_call(bench, arena) / median(&bench->samples) * 1e-9);
    print_pushes(&bench->frame_pushes, "a frame", arena);
    print_pushes(&bench->other_pushes, "no frame", arena);
}

static bool print_json(const Bench *bench, Error *error) {
    const ModelEntry *entry = bench->job.entry;
    const Compiled *compiled = &bench->program->compiled;
    json_t *dimensions = json_object();
    for (int i = 0; i < entry->dimension_count; i++)
        json_object_set_new(dimensions, entry->dimensions[i].name,
                            json_integer(bench->job.dimensions[i]));
    // clang-format off
    json_t *object = json_pack(
        "{s:s, s:o, s:s?, s:o, s:s, s:s, s:i, s:f, s:f, s:i, s:I, s:o, s:o, s:I, s:I, s:I}",
        "entry", entry->name,
        "dimensions", dimensions,
        "stream", bench->options->request.stream,
        "chunk", bench->chunk ? json_integer(bench->chunk) : json_null(),
        "backend", bench->program->backend->name,
        "target", place_name(bench),
        "threads", bench->threads,
        "min_seconds", bench->samples.items[0],
        "median_seconds", median(&bench->samples),
        "samples", bench->samples.count,
        "calls_per_sample", (json_int_t)bench->call_count,
        "frame_pushes", pushes_json(&bench->frame_pushes),
        "other_pushes", pushes_json(&bench->other_pushes),
        "flops", (json_int_t)fmin(flops_per_call(bench, error->arena), 0x1p62),
        "workspace_bytes", (json_int_t)compiled->context.workspace_size,
        "state_bytes", (json_int_t)compiled->state_size);
    // clang-format on
    if (!object)
        return fail_as(error, FAULT_INPUT, "a name in the model isn't UTF-8, as JSON needs");
    json_dumpf(object, stdout, JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(object);
    return true;
}

static bool check_flags(const Options *options, Error *error) {
    if (options->compile.backend && string_equal(options->compile.backend, "interp"))
        return fail_as(error, FAULT_USAGE, "bench times compiled code: --backend takes c or llvm");
    return !options->compile.profiles || !options->json ||
           fail_as(error, FAULT_USAGE, "--profile prints a table, and so doesn't go with --json");
}

static Program *compile_entry(Bench *bench, Error *error) {
    CompileOptions options = bench->options->compile;
    options.streams_only = true;
    Module *counted = load_module(&options, LOAD_ONE_ENTRY, error);
    bench->flops = counted ? count_useful_flops(counted, &options, error) : NULL;
    if (!bench->flops) return NULL;
    bench->original = *module_find_function(counted, NULL, ROLE_WHOLE);
    Module *module = load_module(&options, LOAD_ONE_ENTRY, error);
    return module ? program_create(module, &options, error) : NULL;
}

static bool run_bench(const Options *options, Error *error) {
    const Request *request = &options->request;
    if (!check_flags(options, error)) return false;
    Bench bench = {.options = options};
    bench.program = compile_entry(&bench, error);
    if (!bench.program) return false;

    TensorStore store = {.arena = error->arena};
    bench.chunk = request->stream ? larger(request->chunk, 1) : 0;
    bench.job = (Job){.store = &store,
                      .entry = bench.program->model->entries,
                      .chunks = &bench.chunk,
                      .chunk_count = bench.chunk > 0};
    bench.threads = program_set_threads(bench.program, (int)options->compile.threads);
    const sluice_pool **pool = &bench.program->compiled.context.pool;
    if (options->compile.profiles) {
        bench.profile = profile_create(bench.program->loops, *pool);
        *pool = &bench.profile->pool;
    }
    bool ok = check_stream_request(bench.job.entry, request, error) && set_up(&bench, error) &&
              measure(&bench, error);
    if (ok && has_empty_pushes(&bench, error->arena)) ok = measure_each_push(&bench, error);
    if (ok && options->json) ok = print_json(&bench, error);
    if (ok && !options->json) print_text(&bench, error->arena);
    if (ok && bench.profile)
        profile_print(bench.profile, (double)bench.samples.count * (double)bench.call_count,
                      median(&bench.samples));
    if (bench.profile) *pool = bench.profile->inner;
    store_release(&store);
    program_destroy(bench.program);
    return ok;
}

static const Flag flags[] = {
    INPUT_FLAG(OPTION(request.inputs)),
    LINK_FLAG,
    BACKEND_FLAG("c or llvm (the default, if built in)"),
    STREAM_FLAG("time the pushes of a stream along DIM"),
    VJP_FLAG("time the entry with its gradients"),
    CHUNK_FLAG("positions in each push (default 1)"),
    {FLAG_QUANTITY, 0, "seconds", "S", OPTION(seconds), "how long to measure for (default 1)"},
    {FLAG_SWITCH, 0, "json", NULL, OPTION(json), "print one JSON object"},
    {FLAG_SWITCH, 0, "profile", NULL, OPTION(compile.profiles),
     "also time each kernel, by source line"},
};

const Command bench_command = {
    .name = "bench",
    .summary = "time a compiled model",
    .usage = "MODEL [--stream DIM [--chunk N]] [--json | --profile] [FLAGS]",
    .description =
        "Times one entry, per call or per push, after a warm-up. Without -i, the inputs\n"
        "are random: a time dimension is 1024 and any other is 1, unless --dim says\n"
        "otherwise. Without -w, the weights are random.\n",
    .example = "gru.slc --dim B=8 --dim T=512 --threads 1",
    .tries_dimensions = true,
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .relies_on_weights = true,
    .run = run_bench,
};
