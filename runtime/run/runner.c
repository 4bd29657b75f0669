/* The order of an entry's calls, and the cutting and joining of a stream's pieces. */
#include "runtime/run/runner.h"

#include "runtime/run/bounds.h"
#include "runtime/run/stream.h"
#include "support/integer.h"

#include <string.h>

bool check_device(const char *message, Error *error) {
    return !message || fail_as(error, FAULT_INPUT, "%s", message);
}

bool keep_on_device(const sluice_device *device, const void *memory, size_t bytes, Error *error) {
    return !device || check_device(sluice_device_keep(device, memory, bytes), error);
}

bool fetch_from_device(const sluice_device *device, void *memory, Error *error) {
    return !device || check_device(sluice_device_fetch(device, memory), error);
}

void poison_tensor(const HostTensor *tensor) {
    size_t size = 0;
    if (tensor_byte_size(tensor, &size)) memset((void *)tensor->data, POISON_BYTE, size);
}

void **call_tensors(Arena *arena, const ModelCall *call, const HostTensor *arguments,
                    const HostTensor *results) {
    void **tensors = NEW_ARRAY(arena, void *, call->input_count + call->output_count + 1);
    for (int i = 0; i < call->input_count; i++)
        tensors[i] = (void *)arguments[call->inputs[i]].data;
    for (int i = 0; i < call->output_count; i++)
        tensors[call->input_count + i] = (void *)results[call->outputs[i]].data;
    return tensors;
}

bool call_whole(const Engine *engine, const Job *job, CallKind kind, const int64_t *dimensions,
                const HostTensor *results, Error *error) {
    const ModelCall *call = &job->entry->calls[kind];
    if (!call->exists) return true;
    void **tensors = call_tensors(job->store->arena, call, job->arguments, results);
    int64_t written = 0;
    return engine->call(engine->self, kind, dimensions, tensors, &written, error);
}

static void cut_pieces(const Stream *stream, int64_t first, int64_t count) {
    const Job *job = stream->job;
    const ModelCall *push = &job->entry->calls[CALL_PUSH];
    for (int i = 0; i < push->input_count; i++) {
        const Port *port = &stream->inputs[push->inputs[i]];
        if (job->poisons) poison_tensor(&port->piece);
        port_fill(port, &job->arguments[push->inputs[i]], first, count);
    }
}

/* Adds `count` positions to the `done` that the results have. The last must complete them. */
static bool join_pieces(const Stream *stream, const HostTensor *results, int64_t *done,
                        int64_t count, bool is_last) {
    const ModelCall *push = &stream->job->entry->calls[CALL_PUSH];
    for (int i = 0; i < push->output_count; i++) {
        const Port *port = &stream->outputs[push->outputs[i]];
        const HostTensor *whole = &results[push->outputs[i]];
        int64_t length = whole->shape[port->axis];
        if ((is_last || *done + count > length) &&
            !stream_check_written(stream, *done + count, length))
            return false;
        port_empty(port, whole, *done, count);
    }
    *done += count;
    return true;
}

static bool run_stream(const Engine *engine, const Job *job, HostTensor *results, Error *error) {
    int64_t total = job_capacity(job), longest = 0, pushed = 0, done = 0, written;
    for (int i = 0; i < job->chunk_count; i++)
        longest = larger(longest, job->chunks[i]);
    if (!longest) return fail_as(error, FAULT_USAGE, "a stream needs a chunk that isn't 0");
    Stream stream;
    if (!stream_open(&stream, engine, job, smaller(longest, total), error)) return false;
    int next = 0;
    do {
        int64_t length = smaller(job->chunks[next], total - pushed);
        cut_pieces(&stream, pushed, length);
        if (!stream_push(&stream, length, &written) ||
            !join_pieces(&stream, results, &done, written, false))
            return false;
        pushed += length;
        next = (next + 1) % job->chunk_count;
    } while (pushed < total);
    return stream_flush(&stream, &written) && join_pieces(&stream, results, &done, written, true) &&
           stream_query(&stream, results);
}

static HostTensor *run_once(const Engine *engine, const Job *job, Error *error) {
    const ModelEntry *entry = job->entry;
    bool streams = job->chunk_count > 0;
    if (!entry->calls[streams ? CALL_PUSH : CALL_WHOLE].exists) {
        fail_as(error, FAULT_USAGE, "`%s` was compiled without its %s form", entry->name,
                streams ? "streaming" : "whole-sequence");
        return NULL;
    }
    if (!entry_check_dimensions(entry, job->dimensions, streams ? entry->streamed : -1, error))
        return NULL;
    HostTensor *results = NEW_ARRAY(job->store->arena, HostTensor, entry->result_count + 1);
    for (int i = 0; i < entry->result_count; i++) {
        results[i] = model_tensor_at(&entry->results[i], job->dimensions);
        if (!tensor_allocate(job->store, &results[i], error)) return NULL;
        if (job->poisons) poison_tensor(&results[i]);
    }
    bool ok = streams ? run_stream(engine, job, results, error)
                      : engine->begin(engine->self, job, job->dimensions, error) &&
                            call_whole(engine, job, CALL_WHOLE, job->dimensions, results, error);
    return ok ? results : NULL;
}

/* A cotangent has its result's shape, so its bound can't grow. */
static bool arguments_fit(const Job *job, Error *error) {
    for (int i = 0; i < job->entry->argument_count; i++) {
        HostTensor wanted = model_tensor_at(&job->entry->arguments[i], job->dimensions);
        if (memcmp(wanted.shape, job->arguments[i].shape, (size_t)wanted.rank * sizeof(int64_t)) !=
            0)
            return fail_as(error, FAULT_INPUT, "`%s` is %s, but the data makes it %s", wanted.name,
                           tensor_shape_text(error->arena, &job->arguments[i]),
                           tensor_shape_text(error->arena, &wanted));
    }
    return true;
}

/* A count only depends on the sizes before it, so each run settles at least one more. */
HostTensor *run_to_fit(const Engine *engine, const Job *job, int64_t *dimensions, Error *error) {
    Job own = *job;
    own.dimensions = dimensions;
    HostTensor *results = run_once(engine, &own, error);
    for (int left = job->entry->result_count;
         results && !fit_results_to_counts(job->entry, dimensions, results); left--) {
        if (!left)
            fail_as(error, FAULT_INPUT, "the counts of `%s` keep exceeding their bounds",
                    job->entry->name);
        results = left && arguments_fit(&own, error) ? run_once(engine, &own, error) : NULL;
    }
    return results;
}

HostTensor *run_job(const Engine *engine, const Job *job, Error *error) {
    if (entry_own_results(job->entry) == job->entry->result_count)
        return run_once(engine, job, error);
    size_t size = (size_t)job->entry->dimension_count * sizeof *job->dimensions;
    return run_to_fit(engine, job, arena_copy(job->store->arena, job->dimensions, size), error);
}
