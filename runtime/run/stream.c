#include "runtime/run/stream.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

static bool open_port(const Stream *stream, Port *port, const ModelTensor *declared,
                      int64_t longest, HostTensor *piece) {
    int axis = model_tensor_axis(declared, stream->job->entry->streamed);
    if (axis < 0)
        return fail_as(stream->error, FAULT_INTERNAL, "`%s` has no streamed axis", declared->name);
    *piece = model_tensor_at(declared, stream->dimensions);
    piece->shape[axis] = longest;
    if (!tensor_allocate(stream->job->store, piece, stream->error)) return false;
    *port = (Port){axis, 1, element_bytes(piece->type), *piece};
    for (int i = 0; i < piece->rank; i++) {
        if (i < axis) port->row_count *= (size_t)piece->shape[i];
        if (i > axis) port->position_bytes *= (size_t)piece->shape[i];
    }
    return true;
}

static bool open_ports(Stream *stream, int64_t longest) {
    const ModelEntry *entry = stream->job->entry;
    Arena *arena = stream->job->store->arena;
    const ModelCall *push = &entry->calls[CALL_PUSH], *flush = &entry->calls[CALL_FLUSH];
    HostTensor *inputs = NEW_ARRAY(arena, HostTensor, entry->argument_count);
    HostTensor *outputs = NEW_ARRAY(arena, HostTensor, entry->result_count);
    int64_t most_written = larger(formula_evaluate(&push->most_written, stream->dimensions),
                                  formula_evaluate(&flush->most_written, stream->dimensions));
    for (int i = 0; i < push->input_count; i++) {
        int at = push->inputs[i];
        if (!open_port(stream, &stream->inputs[at], &entry->arguments[at], longest, &inputs[at]))
            return false;
    }
    for (int i = 0; i < push->output_count; i++) {
        int at = push->outputs[i];
        if (!open_port(stream, &stream->outputs[at], &entry->results[at], most_written,
                       &outputs[at]))
            return false;
    }
    stream->push_tensors = call_tensors(arena, push, inputs, outputs);
    stream->flush_tensors = call_tensors(arena, flush, inputs, outputs);
    return true;
}

bool stream_open(Stream *stream, const Engine *engine, const Job *job, int64_t longest,
                 Error *error) {
    Arena *arena = job->store->arena;
    const ModelEntry *entry = job->entry;
    const ModelDimension *along = &entry->dimensions[entry->streamed];
    if (longest > along->most)
        return fail_as(error, FAULT_USAGE, "a chunk may be at most %" PRId64 ", the bound of %s",
                       along->most, along->name);
    *stream =
        (Stream){engine,
                 job,
                 entry_dimensions_with(arena, entry, job->dimensions, entry->streamed, longest),
                 NEW_ARRAY(arena, Port, entry->argument_count),
                 NEW_ARRAY(arena, Port, entry->result_count),
                 .error = error};
    return open_ports(stream, longest) &&
           engine->begin(engine->self, job, stream->dimensions, error) &&
           call_whole(engine, job, CALL_RESET, stream->dimensions, NULL, error);
}

static bool call_on_pieces(const Stream *stream, CallKind kind, void *const *tensors,
                           int64_t *written) {
    const ModelCall *call = &stream->job->entry->calls[kind];
    *written = 0;
    if (!call->exists) return true;
    for (int i = 0; stream->job->poisons && i < call->output_count; i++)
        poison_tensor(&stream->outputs[call->outputs[i]].piece);
    const Engine *engine = stream->engine;
    if (!engine->call(engine->self, kind, stream->dimensions, tensors, written, stream->error))
        return false;
    const Port *first = call->output_count ? &stream->outputs[call->outputs[0]] : NULL;
    return !first || (*written >= 0 && *written <= first->piece.shape[first->axis]) ||
           fail_as(stream->error, FAULT_INTERNAL, "the stream overran a piece of `%s`",
                   first->piece.name);
}

bool stream_push(Stream *stream, int64_t length, int64_t *written) {
    stream->dimensions[stream->job->entry->streamed] = length;
    return call_on_pieces(stream, CALL_PUSH, stream->push_tensors, written);
}

bool stream_flush(Stream *stream, int64_t *written) {
    return call_on_pieces(stream, CALL_FLUSH, stream->flush_tensors, written);
}

bool stream_check_written(const Stream *stream, int64_t written, int64_t expected) {
    const ModelEntry *entry = stream->job->entry;
    const ModelCall *push = &entry->calls[CALL_PUSH];
    return written == expected || !push->output_count ||
           fail_as(stream->error, FAULT_INTERNAL,
                   "the stream wrote %" PRId64 " positions of `%s`, which has %" PRId64, written,
                   entry->results[push->outputs[0]].name, expected);
}

bool stream_query(const Stream *stream, const HostTensor *results) {
    return call_whole(stream->engine, stream->job, CALL_QUERY, stream->dimensions, results,
                      stream->error);
}

static void copy_positions(const Port *port, const HostTensor *whole, int64_t first, int64_t count,
                           bool to_piece) {
    size_t bytes = (size_t)count * port->position_bytes;
    for (size_t row = 0; bytes && row < port->row_count; row++) {
        size_t position = row * (size_t)whole->shape[port->axis] + (size_t)first;
        char *in_whole = (char *)whole->data + position * port->position_bytes;
        char *in_piece = (char *)port->piece.data + row * bytes;
        memcpy(to_piece ? in_piece : in_whole, to_piece ? in_whole : in_piece, bytes);
    }
}

void port_fill(const Port *port, const HostTensor *whole, int64_t first, int64_t count) {
    copy_positions(port, whole, first, count, true);
}

void port_empty(const Port *port, const HostTensor *whole, int64_t first, int64_t count) {
    copy_positions(port, whole, first, count, false);
}
