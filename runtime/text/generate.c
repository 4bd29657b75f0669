/* Calls a model's `generate` entry, and prints what it gives. */
#include "runtime/text/generate.h"

#include "runtime/text/stop.h"
#include "support/clock.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

typedef struct Run {
    const Generation *generation;
    const Engine *engine;
    Job job;

    Decoder decoder;
    Text text;         /* decoded, and not yet printed */
    int64_t generated; /* a count of tokens */
    bool is_line_open, has_stopped;
    double started, first_token, last_token; /* on the clock */
    Error *error;
} Run;

/* Takes the first bytes out of the text, and prints them unless numbers are wanted. */
static void release_text(Run *run, size_t length) {
    if (!length) return;
    if (!run->generation->settings->prints_ids) {
        fwrite(run->text.data, 1, length, stdout);
        run->is_line_open = run->text.data[length - 1] != '\n';
    }
    run->text.length -= length;
    memmove(run->text.data, run->text.data + length, run->text.length);
}

static void print_id(Run *run, int64_t token) {
    if (!run->generation->settings->prints_ids) return;
    printf("%s%" PRId64, run->is_line_open ? " " : "", token);
    run->is_line_open = true;
}

/* The prompt is decoded even if it isn't printed, since many tokenizers drop the space that a
 * text's first token begins with. */
static void echo_prompt(Run *run) {
    const Generation *generation = run->generation;
    EACH (i, generation->prompt) {
        decoder_push(&run->decoder, generation->prompt.items[i], &run->text);
        if (generation->settings->echoes) print_id(run, generation->prompt.items[i]);
    }
    decoder_flush(&run->decoder, &run->text);
    if (generation->settings->echoes) release_text(run, run->text.length);
    run->text.length = 0;
}

/* A stop string counts at once, even if the decoder still holds its last bytes. */
static bool reaches_stop(Run *run) {
    if (!run->generation->stops.count) return false;
    size_t length = run->text.length;
    decoder_peek(&run->decoder, &run->text);
    if (cut_at_stop(&run->text, run->generation->stops)) return true;
    run->text.length = length;
    return false;
}

/* False once the text has ended, or nothing reads it. */
static bool take_token(Run *run, int64_t token) {
    run->last_token = clock_seconds();
    if (!run->generated++) run->first_token = run->last_token;
    EACH (i, run->generation->ends)
        if (token == run->generation->ends.items[i]) return false;
    print_id(run, token);
    decoder_push(&run->decoder, token, &run->text);
    run->has_stopped = reaches_stop(run);
    release_text(run, length_before_stop(&run->text, run->generation->stops));
    return !fflush(stdout) && !run->has_stopped;
}

static void finish_text(Run *run) {
    if (!run->has_stopped) decoder_flush(&run->decoder, &run->text);
    cut_at_stop(&run->text, run->generation->stops);
    release_text(run, run->text.length);
    if (run->is_line_open) putchar('\n');
}

static int64_t *choose_dimensions(const Run *run) {
    const Generation *generation = run->generation;
    const ModelEntry *entry = run->job.entry;
    int64_t *dimensions = NEW_ARRAY(run->error->arena, int64_t, entry->dimension_count);
    int64_t needed = generation->prompt.count + generation->max_tokens;
    int64_t capacity = generation->settings->capacity;
    for (int i = 0; i < entry->dimension_count; i++)
        dimensions[i] = capacity ? capacity : smaller(needed, entry->dimensions[i].most);
    int prompt = model_tensor_find(entry->arguments, entry->argument_count, "prompt");
    dimensions[entry->arguments[prompt].shape->value] = generation->prompt.count;
    dimensions[entry->results->shape->value] = generation->max_tokens;
    return dimensions;
}

static const void *argument_named(const Generation *generation, const char *name) {
    if (string_equal(name, "prompt")) return generation->prompt.items;
    if (string_equal(name, "key")) return &generation->key;
    return sampling_argument(&generation->sampling, name);
}

static HostTensor *make_arguments(const Run *run) {
    const ModelEntry *entry = run->job.entry;
    HostTensor *arguments = NEW_ARRAY(run->error->arena, HostTensor, entry->argument_count);
    for (int i = 0; i < entry->argument_count; i++) {
        arguments[i] = model_tensor_at(&entry->arguments[i], run->job.dimensions);
        arguments[i].data = argument_named(run->generation, arguments[i].name);
    }
    return arguments;
}

/* For an executable that streams along some other dimension. */
static bool generate_at_once(Run *run) {
    const HostTensor *result = run_job(run->engine, &run->job, run->error);
    if (!result) return false;
    echo_prompt(run);
    for (int64_t i = 0; i < result->shape[0]; i++)
        if (!take_token(run, ((const int64_t *)result->data)[i])) break;
    return true;
}

/* The generated code would refuse too, but couldn't say which requirement it was. */
static bool check_next_token(const Run *run, int64_t *totals) {
    const ModelEntry *entry = run->job.entry;
    totals[entry->streamed] = larger(run->generated + 1, entry->dimensions[entry->streamed].least);
    return entry_check_dimensions(entry, totals, entry->streamed, run->error);
}

static bool generate_one_by_one(Run *run) {
    static const int64_t one = 1;
    const Engine *engine = run->engine;
    Job *job = &run->job;
    const ModelEntry *entry = job->entry;
    Arena *arena = run->error->arena;
    job->chunks = &one;
    job->chunk_count = 1;
    int64_t *step = choose_dimensions(run), *totals = choose_dimensions(run);
    step[entry->streamed] = 1;
    int64_t token = 0, written = 0;
    const HostTensor result = {.data = &token};
    void **reset = call_tensors(arena, &entry->calls[CALL_RESET], job->arguments, &result);
    void **push = call_tensors(arena, &entry->calls[CALL_PUSH], job->arguments, &result);
    if (!check_next_token(run, totals) || !engine->begin(engine->self, job, step, run->error) ||
        !engine->call(engine->self, CALL_RESET, step, reset, &written, run->error))
        return false;
    echo_prompt(run);
    while (run->generated < run->generation->max_tokens) {
        if (!check_next_token(run, totals) ||
            !engine->call(engine->self, CALL_PUSH, step, push, &written, run->error))
            return false;
        if (written && !take_token(run, token)) break;
    }
    return true;
}

static void report_speed(const Run *run) {
    fprintf(stderr, "prompt: %d tokens, and the first new one, in %.4f s\n",
            run->generation->prompt.count, run->first_token - run->started);
    double seconds = run->last_token - run->first_token;
    if (run->generated > 1)
        fprintf(stderr, "decoding: %" PRId64 " tokens in %.4f s, %.2f a second\n",
                run->generated - 1, seconds, (double)(run->generated - 1) / seconds);
}

bool generation_run(const Generation *generation, const Engine *engine, const ModelEntry *entry,
                    Error *error) {
    TensorStore store = {.arena = error->arena};
    Run run = {generation,
               engine,
               {.store = &store, .entry = entry},
               {.tokenizer = generation->tokenizer},
               {.arena = error->arena},
               .started = clock_seconds(),
               .error = error};
    run.job.dimensions = choose_dimensions(&run);
    run.job.arguments = make_arguments(&run);
    bool ok = true;
    if (!generation->max_tokens)
        echo_prompt(&run);
    else if (entry->streamed == entry->results->shape->value)
        ok = generate_one_by_one(&run);
    else
        ok = generate_at_once(&run);
    finish_text(&run);
    if (ok && !fflush(stdout) && run.generated && generation->settings->reports_speed)
        report_speed(&run);
    store_release(&store);
    return ok;
}
