#include "runtime/run/row_queue.h"

#include "runtime/files/complex.h"
#include "runtime/run/interrupt.h"
#include "runtime/run/request.h"
#include "runtime/run/sample_rate.h"

RowQueue *row_queue_create(TensorStore *store, TableReader *reader, const TensorFile *file,
                           Element type, int64_t sample_rate, Error *error) {
    RowQueue *queue = NEW(store->arena, RowQueue);
    *queue = (RowQueue){
        reader->table, false, reader, file, file->notes.count, .buffer = store_byte_queue(store)};
    queue->rows.type = type;
    queue->rows.shape[0] = 0;
    const char *note = resampling_note(store->arena, file->path, &reader->table, sample_rate);
    if (!note) return queue;
    queue->resampler = resampler_create(store, &reader->table, sample_rate, error);
    if (!queue->resampler) return NULL;
    queue->rows.sample_rate = (int)sample_rate;
    print_note(note);
    return queue;
}

static size_t row_bytes(const RowQueue *queue) {
    return (size_t)queue->rows.shape[1] * (queue->promotes ? COMPLEX_PARTS : 1) *
           element_bytes(queue->rows.type);
}

static bool add_piece(RowQueue *queue, TensorStore *scratch, HostTensor *piece, Error *error) {
    if (!(queue->promotes ? tensor_promote_to_complex(scratch, piece, piece, error)
                          : tensor_convert(scratch, piece, queue->rows.type, piece, error)) ||
        !byte_queue_append(queue->buffer, piece->data, (size_t)piece->shape[0] * row_bytes(queue),
                           error))
        return false;
    queue->rows.data = queue->buffer->bytes;
    queue->rows.shape[0] += piece->shape[0];
    return true;
}

static bool take_piece(RowQueue *queue, bool stops, Error *error) {
    Arena arena = {0};
    TensorStore scratch = {.arena = &arena};
    HostTensor piece = {.rank = 2, .shape = {0, queue->rows.shape[1]}};
    bool ok = stops || table_read(queue->reader, &scratch, &piece);
    queue->has_ended = stops || queue->reader->has_ended;
    ok =
        ok &&
        (!queue->resampler || resampler_apply(queue->resampler, &piece, queue->has_ended, error)) &&
        add_piece(queue, &scratch, &piece, error);
    while (ok && queue->note_count < queue->file->notes.count)
        print_note(queue->file->notes.items[queue->note_count++]);
    store_release(&scratch);
    arena_release(&arena);
    return ok;
}

bool row_queue_fill(RowQueue *queue, int64_t count, Error *error) {
    while (queue->rows.shape[0] < count && !queue->has_ended && !interrupt_is_pending())
        if (!take_piece(queue, false, error)) return false;
    return true;
}

bool row_queue_promote(RowQueue *queue, Error *error) {
    Arena arena = {0};
    TensorStore scratch = {.arena = &arena};
    HostTensor real = queue->rows;
    row_queue_drop(queue, real.shape[0]); /* They are copied before anything takes their place. */
    queue->promotes = true;
    bool ok = add_piece(queue, &scratch, &real, error);
    store_release(&scratch);
    arena_release(&arena);
    return ok;
}

bool row_queue_stop(RowQueue *queue, Error *error) {
    return queue->has_ended || take_piece(queue, true, error);
}

void row_queue_drop(RowQueue *queue, int64_t count) {
    byte_queue_drop(queue->buffer, (size_t)count * row_bytes(queue));
    queue->rows.shape[0] -= count;
}
