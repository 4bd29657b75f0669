/* A sluice_stream: a caller that stays with one entry, and holds its state. */
#include "compiler/api/caller.h"
#include "compiler/api/tensors.h"
#include "support/integer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct sluice_stream {
    sluice_program *program;
    Caller *caller;
};

void sluice_stream_free(sluice_stream *stream) {
    if (!stream) return;
    caller_free(stream->caller);
    sluice_program_free(stream->program);
    free(stream);
}

typedef struct Opening {
    Caller *caller;
    const char *entry;
    const int64_t *dimensions;
    int64_t capacity;
} Opening;

static bool check_opening(const Opening *opening, Error *error) {
    const ModelEntry *entry = opening->caller->entry;
    if (entry->streamed < 0)
        return fail_as(error, FAULT_USAGE,
                       "`%s` doesn't stream; compile with the option `stream` set to one of its "
                       "dimensions",
                       entry->name);
    for (int i = 0; i < entry->dimension_count; i++)
        if (i != entry->streamed && opening->caller->dimensions[i] == UNKNOWN_SIZE)
            return fail_as(error, FAULT_USAGE, "the stream needs the size of %s",
                           entry->dimensions[i].name);
    return opening->capacity >= 0 || fail_as(error, FAULT_USAGE, "the capacity is negative");
}

static bool keep_state(const Compiled *compiled, Error *error) {
    return keep_on_device(compiled->context.device, compiled->state, compiled->state_size, error);
}

static bool open_stream(void *context, Error *error) {
    const Opening *opening = context;
    Caller *caller = opening->caller;
    Compiled *compiled = &caller->compiled;
    if (!caller_choose_entry(caller, opening->entry, opening->dimensions, error) ||
        !check_opening(opening, error))
        return false;
    caller->dimensions[caller->entry->streamed] = 0;
    compiled->capacity = opening->capacity;
    if (!compiled_state_size(compiled, caller->dimensions, &compiled->state_size, error))
        return false;
    compiled->state = allocate_tensor_memory(compiled->state_size, error);
    /* Generated code refuses a zeroed state, and the gaps in a state may be saved to a file. */
    if (compiled->state) memset(compiled->state, 0, compiled->state_size);
    return compiled->state && keep_state(compiled, error);
}

sluice_error *sluice_stream_create(const sluice_program *program, const char *entry,
                                   const int64_t *dimensions, int64_t capacity,
                                   sluice_stream **stream) {
    *stream = NULL;
    sluice_stream *made = malloc(sizeof *made);
    if (!made) return out_of_memory_error();
    *made = (sluice_stream){program_retain(program), caller_create(program)};
    Opening opening = {made->caller, entry, dimensions, capacity};
    sluice_error *error = made->caller ? guard(NULL, open_stream, &opening) : out_of_memory_error();
    if (error)
        sluice_stream_free(made);
    else
        *stream = made;
    return error;
}

static bool fetch_state(void *context, Error *error) {
    const Compiled *compiled = context;
    return fetch_from_device(compiled->context.device, compiled->state, error);
}

sluice_error *sluice_stream_copy(const sluice_stream *stream, sluice_stream **copy) {
    Caller *caller = stream->caller;
    Compiled *compiled = &caller->compiled;
    *copy = NULL;
    sluice_error *error = guard(NULL, fetch_state, compiled);
    if (!error)
        error = sluice_stream_create(stream->program, caller->entry->name, caller->dimensions,
                                     compiled->capacity, copy);
    if (!error) error = sluice_stream_restore(*copy, compiled->state, compiled->state_size);
    if (!error) return NULL;
    sluice_stream_free(*copy);
    *copy = NULL;
    return error;
}

const void *sluice_stream_state(const sluice_stream *stream, size_t *size) {
    Compiled *compiled = &stream->caller->compiled;
    bool is_lost =
        compiled->context.device && sluice_device_fetch(compiled->context.device, compiled->state);
    *size = is_lost ? 0 : compiled->state_size;
    return compiled->state;
}

typedef struct Restoring {
    const Compiled *compiled;
    const void *state;
    size_t size;
} Restoring;

/* Generated code checks the state's contents in each call. */
static bool restore(void *context, Error *error) {
    const Restoring *restoring = context;
    const Compiled *compiled = restoring->compiled;
    if (restoring->size != compiled->state_size)
        return fail_as(error, FAULT_INPUT,
                       "the saved state has %zu bytes, but this stream's has %zu", restoring->size,
                       compiled->state_size);
    memmove(compiled->state, restoring->state, restoring->size);
    return keep_state(compiled, error);
}

sluice_error *sluice_stream_restore(sluice_stream *stream, const void *state, size_t size) {
    return guard(NULL, restore, &(Restoring){&stream->caller->compiled, state, size});
}

typedef struct StreamCall {
    Caller *caller;
    CallKind kind;
    int64_t length; /* of a push; 0 for the other calls */
    const sluice_tensor *arguments, *results;
    int64_t *written;
    sluice_tensor *shapes; /* the results to describe, instead of making the call */
} StreamCall;

static bool set_length(const StreamCall *call, Error *error) {
    const ModelEntry *entry = call->caller->entry;
    const ModelDimension *along = &entry->dimensions[entry->streamed];
    if (call->length < 0 || call->length > along->most)
        return fail_as(error, FAULT_USAGE,
                       "a push takes from 0 to %" PRId64 " positions along %s, not %" PRId64,
                       along->most, along->name, call->length);
    call->caller->dimensions[entry->streamed] = call->length;
    return true;
}

static bool describe_results(void *context, Error *error) {
    const StreamCall *call = context;
    if (!set_length(call, error)) return false;
    for (int i = 0; i < call->caller->entry->result_count; i++) {
        HostTensor pushed = caller_result(call->caller, CALL_PUSH, i);
        HostTensor flushed = caller_result(call->caller, CALL_FLUSH, i);
        for (int axis = 0; axis < pushed.rank; axis++)
            pushed.shape[axis] = larger(pushed.shape[axis], flushed.shape[axis]);
        tensor_export(&pushed, &call->shapes[i]);
    }
    return true;
}

sluice_error *sluice_stream_result_shapes(sluice_stream *stream, int64_t length,
                                          sluice_tensor *results) {
    return guard(NULL, describe_results,
                 &(StreamCall){stream->caller, .length = length, .shapes = results});
}

static bool make_call(void *context, Error *error) {
    const StreamCall *call = context;
    return set_length(call, error) && caller_call(call->caller, call->kind, call->arguments,
                                                  call->results, call->written, error);
}

sluice_error *sluice_stream_reset(sluice_stream *stream, const sluice_tensor *arguments) {
    return guard(NULL, make_call,
                 &(StreamCall){stream->caller, CALL_RESET, .arguments = arguments});
}

sluice_error *sluice_stream_push(sluice_stream *stream, int64_t length,
                                 const sluice_tensor *arguments, const sluice_tensor *results,
                                 int64_t *written) {
    return guard(
        NULL, make_call,
        &(StreamCall){stream->caller, CALL_PUSH, length, arguments, results, written, NULL});
}

sluice_error *sluice_stream_flush(sluice_stream *stream, const sluice_tensor *results,
                                  int64_t *written) {
    return guard(NULL, make_call,
                 &(StreamCall){stream->caller, CALL_FLUSH, .results = results, .written = written});
}

sluice_error *sluice_stream_query(sluice_stream *stream, const sluice_tensor *arguments,
                                  const sluice_tensor *results) {
    return guard(
        NULL, make_call,
        &(StreamCall){stream->caller, CALL_QUERY, .arguments = arguments, .results = results});
}
