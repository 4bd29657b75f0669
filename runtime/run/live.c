/* A stream from files to files: it pushes what has arrived, and delivers the results as they come.
 * Its length may be unknown until an input ends, or Ctrl-C ends it. */
#include "runtime/run/delivery.h"
#include "runtime/run/interrupt.h"
#include "runtime/run/request.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_DEFAULT_PUSH = 1024, LONGEST_PADDING = 1 << 16 };

/* A streamed argument. Its positions at hand are in the job's tensor, or else in a queue. */
typedef struct Inlet {
    const Port *port;
    RowQueue *queue; /* or NULL */
    HostTensor tensor;
    int64_t used; /* of those positions */
} Inlet;

typedef struct Live {
    const Job *job;
    const Request *request;
    const ModelEntry *entry;
    int64_t length;           /* of the whole input, or UNKNOWN_SIZE */
    int64_t longest, awaited; /* a push takes at most so many positions, and waits for so many */
    Stream stream;
    VECTOR(Inlet) inlets;
    Delivery *delivery;
    int64_t pushed;  /* positions of the input */
    int64_t written; /* positions of the results, of which the first are dropped */
    int64_t dropped;
    bool is_stopped; /* by an interrupt, before its inputs ended */
    Error *error;
} Live;

static const int64_t *dimensions_at(const Live *live, int64_t length) {
    return entry_dimensions_with(live->job->store->arena, live->entry, live->job->dimensions,
                                 live->entry->streamed, length);
}

/* The positions that the results have for so many of the input's. */
static int64_t result_length(const Live *live, int64_t length) {
    const ModelCall *push = &live->entry->calls[CALL_PUSH];
    if (!push->output_count) return 0;
    const ModelTensor *result = &live->entry->results[push->outputs[0]];
    int axis = model_tensor_axis(result, live->entry->streamed);
    return formula_evaluate(&result->shape[axis], dimensions_at(live, length));
}

static bool check_length(const Live *live, int64_t length, Error *error) {
    const ModelEntry *entry = live->entry;
    int64_t warm_up = live->request->warm_up;
    return entry_check_dimensions(entry, dimensions_at(live, length), entry->streamed, error) &&
           (length == UNKNOWN_SIZE ||
            entry_check_dimensions(entry, dimensions_at(live, length + warm_up), entry->streamed,
                                   error));
}

/* Starting */

static bool open_stream(Live *live, const Engine *engine) {
    const Request *request = live->request;
    int64_t bound = live->entry->dimensions[live->entry->streamed].most;
    bool has_length = live->length != UNKNOWN_SIZE;
    int64_t capacity = (has_length ? live->length : request->capacity) + request->warm_up;
    live->longest = request->chunk ? request->chunk : smaller(LONGEST_DEFAULT_PUSH, bound);
    if (has_length) live->longest = smaller(live->longest, capacity);
    live->awaited = request->chunk ? request->chunk : 1;
    Job *job = arena_copy(live->job->store->arena, live->job, sizeof *job);
    job->dimensions = dimensions_at(live, capacity);
    job->chunks = &live->longest;
    job->chunk_count = 1;
    return stream_open(&live->stream, engine, job, live->longest, live->error);
}

static void open_inlets(Live *live, RowQueue *const *queues) {
    const ModelCall *push = &live->entry->calls[CALL_PUSH];
    for (int i = 0; i < push->input_count; i++) {
        int at = push->inputs[i];
        Inlet inlet = {&live->stream.inputs[at], queues[at], .tensor = live->job->arguments[at]};
        if (inlet.queue) inlet.tensor.shape[inlet.port->axis] = 0;
        PUSH(live->job->store->arena, live->inlets, inlet);
    }
}

static bool deliver(Live *live, int64_t count) {
    int64_t first = smaller(count, larger(live->dropped - live->written, 0));
    live->written += count;
    return delivery_take(live->delivery, first, count);
}

static bool push(Live *live, int64_t length) {
    int64_t written;
    return stream_push(&live->stream, length, &written) && deliver(live, written);
}

static bool push_silence(Live *live, int64_t positions) {
    for (int64_t count; positions; positions -= count) {
        count = smaller(positions, live->longest);
        EACH (i, live->inlets) {
            const Port *port = live->inlets.items[i].port;
            memset((void *)port->piece.data, 0,
                   port->row_count * (size_t)count * port->position_bytes);
        }
        if (!push(live, count)) return false;
    }
    return true;
}

/* A model with biases then starts from the state that silence leaves, and not from its padding,
 * which is heard as a click. The positions that the silence adds to the results are dropped. */
static bool warm_up(Live *live) {
    int64_t silence = live->request->warm_up;
    int64_t length = live->length == UNKNOWN_SIZE ? LONG_DIMENSION : live->length;
    live->dropped = result_length(live, length + silence) - result_length(live, length);
    return push_silence(live, silence);
}

/* Pushing */

static int64_t at_hand(const Inlet *inlet) {
    return inlet->tensor.shape[inlet->port->axis] - inlet->used;
}

static bool refill(Live *live, Inlet *inlet) {
    RowQueue *queue = inlet->queue;
    if (!queue || at_hand(inlet) >= live->awaited) return true;
    row_queue_drop(queue, inlet->used);
    inlet->used = 0;
    if (!delivery_send(live->delivery)) return false;
    if (delivery_is_wanted(live->delivery) && !row_queue_fill(queue, live->awaited, live->error))
        return false;
    if (interrupt_is_pending() && !row_queue_stop(queue, live->error)) return false;
    inlet->tensor.data = queue->rows.data;
    inlet->tensor.shape[inlet->port->axis] = queue->rows.shape[0];
    return true;
}

/* What comes through a pipe can't be had again, so Ctrl-C then ends the input and keeps the
 * results. A run on files is just called off. */
static bool check_interrupt(Live *live) {
    if (!interrupt_is_pending()) return true;
    EACH (i, live->inlets) {
        const RowQueue *queue = live->inlets.items[i].queue;
        live->is_stopped |= queue && queue->reader->is_piped;
    }
    return live->is_stopped || fail_as(live->error, FAULT_INPUT, "interrupted");
}

/* The next push's length, which is 0 at the end. */
static bool await_input(Live *live, int64_t *length) {
    *length =
        live->inlets.count ? live->longest : smaller(live->longest, live->length - live->pushed);
    EACH (i, live->inlets) {
        if (!refill(live, &live->inlets.items[i])) return false;
        *length = smaller(*length, at_hand(&live->inlets.items[i]));
    }
    if (!delivery_is_wanted(live->delivery)) *length = 0;
    return check_interrupt(live);
}

static bool check_capacity(const Live *live, int64_t length) {
    int64_t most = live->length != UNKNOWN_SIZE ? live->length : live->request->capacity;
    return !live->entry->has_capacity || live->pushed + length <= most ||
           fail_as(live->error, FAULT_INPUT,
                   "the input is longer than the stream's capacity of %" PRId64 " positions", most);
}

static bool push_all(Live *live) {
    for (int64_t length; await_input(live, &length); live->pushed += length) {
        if (!length) return true;
        EACH (i, live->inlets) {
            Inlet *inlet = &live->inlets.items[i];
            port_fill(inlet->port, &inlet->tensor, inlet->used, length);
            inlet->used += length;
        }
        if (!check_capacity(live, length) || !push(live, length)) return false;
    }
    return false;
}

/* Ending */

static bool check_inputs_ended(const Live *live) {
    const char *ended = NULL, *longer = NULL;
    EACH (i, live->inlets) {
        const Inlet *inlet = &live->inlets.items[i];
        *(at_hand(inlet) ? &longer : &ended) = string_format(
            live->error->arena, "`%s` (%s)", inlet->tensor.name, inlet->tensor.origin);
    }
    if (longer)
        return fail_as(live->error, FAULT_INPUT,
                       "the input %s ends after %" PRId64 " positions, but %s goes on", ended,
                       live->pushed, longer);
    return live->length == UNKNOWN_SIZE || live->length == live->pushed ||
           fail_as(live->error, FAULT_INPUT,
                   "the input %s has %" PRId64 " positions, but %s is %" PRId64, ended,
                   live->pushed, live->entry->dimensions[live->entry->streamed].name, live->length);
}

/* A recording is stopped at any length, and must not be lost because the model wants whole frames.
 */
static bool pad_recording(Live *live) {
    int64_t padding = 0;
    while (!check_length(live, live->pushed + padding, &(Error){.arena = live->error->arena}))
        if (++padding > LONGEST_PADDING) return true;
    if (padding)
        print_note(string_format(live->error->arena,
                                 "added zeros to the input, to take it from %" PRId64
                                 " to a length that the model takes, %" PRId64,
                                 live->pushed, live->pushed + padding));
    live->pushed += padding;
    return push_silence(live, padding);
}

static bool finish(Live *live) {
    if (!delivery_is_wanted(live->delivery)) return true;
    int64_t written;
    return (live->is_stopped ? pad_recording(live) : check_inputs_ended(live)) &&
           check_length(live, live->pushed, live->error) && stream_flush(&live->stream, &written) &&
           deliver(live, written) &&
           stream_check_written(&live->stream, live->written,
                                result_length(live, live->pushed + live->request->warm_up)) &&
           delivery_finish(live->delivery);
}

bool run_live(const Engine *engine, const Job *job, RowQueue *const *queues, const Request *request,
              Error *error) {
    Live live = {job, request, job->entry, job->dimensions[job->entry->streamed], .error = error};
    if (!check_length(&live, live.length, error) || !open_stream(&live, engine)) return false;
    open_inlets(&live, queues);
    interrupt_listen(true);
    live.delivery = delivery_create(job, &live.stream, request->outputs, error);
    return live.delivery && warm_up(&live) && push_all(&live) && finish(&live);
}
