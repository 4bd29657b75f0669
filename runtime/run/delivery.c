#include "runtime/run/delivery.h"

#include "runtime/files/table.h"
#include "runtime/run/results.h"

#include <string.h>

/* So much output is sent on even while input is waiting. */
enum { BURST_BYTES = 1 << 14 };

/* A streamed result's positions, each with all of its rows. */
typedef struct Track {
    ByteQueue *positions; /* NULL if the result isn't wanted */
    size_t sent;          /* bytes of them */
    bool is_kept;
} Track;

typedef struct Outlet {
    TableWriter *writer; /* NULL if the file is written at the end */
    TensorFile file;
} Outlet;

struct Delivery {
    const Job *job;
    const Stream *stream;
    TensorStore writers; /* released before the files that they write to */
    Outputs staged;
    ResultFiles files;
    Outlet *outlets; /* one for each of the files */
    Track *tracks;   /* by position in the entry */
    int64_t length;  /* of the streamed results, so far */
    Error *error;
};

static const ModelCall *push_call(const Delivery *delivery) {
    return &delivery->job->entry->calls[CALL_PUSH];
}

static int streamed_axis(const Delivery *delivery, int result) {
    const ModelEntry *entry = delivery->job->entry;
    return model_tensor_axis(&entry->results[result], entry->streamed);
}

static void want_result(Delivery *delivery, int result, bool is_kept) {
    Track *track = &delivery->tracks[result];
    if (streamed_axis(delivery, result) < 0) return;
    if (!track->positions) track->positions = store_byte_queue(delivery->job->store);
    track->is_kept |= is_kept;
}

/* What goes to standard output is written in turn, so only the first such file can grow. */
static bool open_outlet(Delivery *delivery, int index, bool *is_standard_output_taken) {
    const Job *job = delivery->job;
    const ResultFile *file = &delivery->files.items[index];
    bool must_wait = file->plan.is_standard_output && *is_standard_output_taken;
    *is_standard_output_taken |= file->plan.is_standard_output;
    if (!file->results.count) return true;
    int result = file->results.items[0], axis = streamed_axis(delivery, result);
    HostTensor tensor = model_tensor_at(&job->entry->results[result], job->dimensions);
    HostTensor growing = tensor;
    if (axis >= 0) growing.shape[axis] = UNKNOWN_EXTENT;
    bool grows = axis >= 0 && !must_wait && table_can_grow(&growing, file->plan.format);
    EACH (i, file->results)
        want_result(delivery, file->results.items[i], !grows);
    if (!grows) return true;
    Outlet *outlet = &delivery->outlets[index];
    bool has_length = job->dimensions[job->entry->streamed] != UNKNOWN_SIZE;
    add_result(&outlet->file, job, file, result, has_length ? &tensor : &growing);
    outlet->writer = table_create(&delivery->writers, &delivery->staged, file->argument,
                                  &outlet->file, delivery->error);
    return outlet->writer != NULL;
}

static void discard(void *self) {
    Delivery *delivery = self;
    store_release(&delivery->writers);
    outputs_discard(&delivery->staged);
}

Delivery *delivery_create(const Job *job, const Stream *stream, Strings outputs, Error *error) {
    Arena *arena = job->store->arena;
    Delivery *delivery = NEW(arena, Delivery);
    *delivery = (Delivery){job, stream, {.arena = arena}, {.arena = arena}, .error = error};
    store_own(job->store, delivery, discard);
    if (!plan_result_files(job->entry, outputs, &delivery->files, error)) return NULL;
    delivery->outlets = NEW_ARRAY(arena, Outlet, delivery->files.count);
    delivery->tracks = NEW_ARRAY(arena, Track, job->entry->result_count);
    for (int i = 0; !outputs.count && i < job->entry->result_count; i++)
        want_result(delivery, i, true);
    bool is_standard_output_taken = false;
    EACH (i, delivery->files)
        if (!open_outlet(delivery, i, &is_standard_output_taken)) return NULL;
    return delivery;
}

/* Copies [rows, columns] blocks as [columns, rows], where a row of the source has `stride` blocks.
 */
static void transpose(char *to, const char *from, size_t rows, size_t columns, size_t stride,
                      size_t block) {
    if (rows == 1 && columns && block) memcpy(to, from, columns * block);
    for (size_t row = 0; rows > 1 && row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            memcpy(to + (column * rows + row) * block, from + (row * stride + column) * block,
                   block);
}

bool delivery_take(Delivery *delivery, int64_t first, int64_t count) {
    const ModelCall *push = push_call(delivery);
    bool is_due = false;
    for (int i = 0; i < push->output_count; i++) {
        const Port *port = &delivery->stream->outputs[push->outputs[i]];
        Track *track = &delivery->tracks[push->outputs[i]];
        if (!track->positions) continue;
        size_t taken = (size_t)(count - first),
               size = taken * port->row_count * port->position_bytes;
        char *room = byte_queue_room(track->positions, size, delivery->error);
        if (!room) return false;
        transpose(room, (const char *)port->piece.data + (size_t)first * port->position_bytes,
                  port->row_count, taken, (size_t)count, port->position_bytes);
        track->positions->size += size;
        is_due |= track->positions->size - track->sent >= BURST_BYTES;
    }
    delivery->length += count - first;
    return !is_due || delivery_send(delivery);
}

static bool send_to(const Delivery *delivery, int index) {
    TableWriter *writer = delivery->outlets[index].writer;
    int result = delivery->files.items[index].results.items[0];
    const Track *track = &delivery->tracks[result];
    size_t size = track->positions->size - track->sent;
    size_t count = size / element_bytes(delivery->job->entry->results[result].type);
    return (!size || table_write(writer, track->positions->bytes + track->sent, count)) &&
           table_flush(writer);
}

bool delivery_send(Delivery *delivery) {
    EACH (i, delivery->files)
        if (delivery->outlets[i].writer && !send_to(delivery, i)) return false;
    for (int i = 0; i < delivery->job->entry->result_count; i++) {
        Track *track = &delivery->tracks[i];
        if (!track->positions) continue;
        if (!track->is_kept) track->positions->size = 0;
        track->sent = track->positions->size;
    }
    return true;
}

bool delivery_is_wanted(const Delivery *delivery) {
    EACH (i, delivery->files) {
        const TableWriter *writer = delivery->outlets[i].writer;
        if (!writer || !table_is_cut_off(writer)) return true;
    }
    return !delivery->files.count;
}

/* As a whole run would give it. One that wasn't kept has no data. */
static bool make_result(const Delivery *delivery, int index, HostTensor *result) {
    const Job *job = delivery->job;
    const Track *track = &delivery->tracks[index];
    const Port *port = &delivery->stream->outputs[index];
    int axis = streamed_axis(delivery, index);
    *result = model_tensor_at(&job->entry->results[index], job->dimensions);
    if (axis < 0) return tensor_allocate(job->store, result, delivery->error) != NULL;
    result->shape[axis] = delivery->length;
    if (!track->is_kept) return true;
    result->data = track->positions->bytes;
    if (port->row_count == 1 && track->positions->size) return true;
    char *data = tensor_allocate(job->store, result, delivery->error);
    if (data && track->positions->bytes)
        transpose(data, (const char *)track->positions->bytes, (size_t)delivery->length,
                  port->row_count, port->row_count, port->position_bytes);
    return data != NULL;
}

static bool finish_outlet(Delivery *delivery, int index, const HostTensor *results) {
    const Outlet *outlet = &delivery->outlets[index];
    if (!outlet->writer)
        return stage_results(&delivery->staged, delivery->job, &delivery->files.items[index],
                             results, delivery->error);
    if (!table_finish(outlet->writer) || !table_flush(outlet->writer)) return false;
    print_notes(outlet->file.notes);
    return true;
}

bool delivery_finish(Delivery *delivery) {
    const Job *job = delivery->job;
    HostTensor *results = NEW_ARRAY(job->store->arena, HostTensor, job->entry->result_count + 1);
    if (!delivery_send(delivery)) return false;
    for (int i = 0; i < job->entry->result_count; i++)
        if (!make_result(delivery, i, &results[i])) return false;
    if (!stream_query(delivery->stream, results)) return false;
    if (!delivery->files.count) return print_results(job, results, delivery->error);
    EACH (i, delivery->files)
        if (!finish_outlet(delivery, i, results)) return false;
    store_release(&delivery->writers);
    return outputs_commit(&delivery->staged, delivery->error);
}
