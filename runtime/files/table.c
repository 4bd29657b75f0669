/* What the formats of tables share: waiting for rows, a table's shape, and a file's sample rate. */
#include "runtime/files/format/format.h"
#include "runtime/files/resampler.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Reading */

enum { MOMENT_IN_MILLISECONDS = 100 };

static bool decode(TableReader *reader, TensorStore *store, HostTensor *piece) {
    *piece = reader->table;
    piece->shape[0] = 0;
    piece->first_row = reader->row_count;
    if (!reader->decode(reader, store, piece)) return false;
    reader->row_count += piece->shape[0];
    return true;
}

bool table_read(TableReader *reader, TensorStore *store, HostTensor *piece) {
    if (!decode(reader, store, piece)) return false;
    return piece->shape[0] || reader->has_ended ||
           (reading_fetch(reader->reading, MOMENT_IN_MILLISECONDS) && decode(reader, store, piece));
}

TableReader *table_open(Reading *reading, bool (*open)(TableReader *reader)) {
    TableReader *reader = NEW(reading->store->arena, TableReader);
    *reader =
        (TableReader){.table = {.origin = reading->path, .rank = 2, .shape = {UNKNOWN_EXTENT}},
                      .is_piped = reading->is_piped,
                      .reading = reading};
    return open(reader) ? reader : NULL;
}

bool table_read_whole(Reading *reading, bool (*open)(TableReader *reader)) {
    TableReader *reader = table_open(reading, open);
    HostTensor tensor;
    return reader && decode(reader, reading->store, &tensor) && reading_add(reading, tensor);
}

/* Writing */

/* False if there are more than two axes, besides leading ones of size 1. One row of sound would be
 * of no use as a frame, and is how a batch of one sequence comes. */
static bool find_shape(const HostTensor *tensor, FileFormat format, int64_t *rows,
                       int64_t *columns) {
    const int64_t *shape = tensor->shape;
    int rank = tensor->rank;
    for (; rank > (format_is_sound(format) ? 1 : 2) && shape[0] == 1; rank--)
        shape++;
    *rows = rank > 0 ? shape[0] : 1;
    *columns = rank > 1 ? shape[1] : 1;
    return rank <= 2;
}

/* A shape that no table has counts as able to, so that it is refused before the stream starts. */
bool table_can_grow(const HostTensor *tensor, FileFormat format) {
    int64_t rows, columns;
    return format_is_table(format) &&
           (!find_shape(tensor, format, &rows, &columns) || rows == UNKNOWN_EXTENT || rows == 1);
}

static bool start_sound(TableWriter *writer, const HostTensor *tensor) {
    const Writing *writing = &writer->writing;
    SoundDetails details = writing->details;
    HostTensor *table = &writer->table;
    Arena *arena = writing->error->arena;
    if (!element_is_float(tensor->type))
        return writing_fail(writing, "samples must be floats, but %s is %s",
                            tensor_label(arena, tensor), element_name(tensor->type));
    if (table->shape[1] < 1 || (details.channels && details.channels != table->shape[1]))
        return writing_fail(writing, "%s has the shape %s, which isn't time by %d channel%s",
                            tensor_label(arena, tensor), tensor_shape_text(arena, tensor),
                            details.channels ? details.channels : 1,
                            details.channels > 1 ? "s" : "");
    if (details.rate && table->sample_rate && details.rate != table->sample_rate) {
        writer->resampler = resampler_create(writer->store, table, details.rate, writing->error);
        if (!writer->resampler) return false;
        table->shape[0] = UNKNOWN_EXTENT;
    }
    if (details.rate) table->sample_rate = details.rate;
    return table->sample_rate > 0 || writing->format == FORMAT_RAW ||
           writing_fail(writing,
                        "the sample rate is unknown, as no input has one and the model has no "
                        "`sample_rate`; give it as in %s,16000hz:FILE",
                        format_name(writing->format));
}

static int64_t seekable_position(FILE *stream) {
    struct stat status;
    bool can_seek = fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode) &&
                    !(fcntl(fileno(stream), F_GETFL) & O_APPEND);
    return can_seek ? ftello(stream) : -1;
}

TableWriter *table_start(TensorStore *store, Writing writing, const TableEncoder *encoder) {
    const HostTensor *tensor = writing.file->tensors.items[0];
    TableWriter *writer = NEW(store->arena, TableWriter);
    *writer =
        (TableWriter){writing, store, encoder, *tensor, .start = seekable_position(writing.stream)};
    writer->table.rank = 2;
    writer->table.is_complex = false;
    if (!find_shape(tensor, writing.format, &writer->table.shape[0], &writer->table.shape[1])) {
        writing_fail(&writing,
                     "this format holds time by channels, but %s has the shape %s; use .npy or "
                     ".safetensors",
                     tensor_label(store->arena, tensor), tensor_shape_text(store->arena, tensor));
        return NULL;
    }
    bool ok = (!format_is_sound(writing.format) || start_sound(writer, tensor)) &&
              (!encoder->begin || encoder->begin(writer));
    return ok ? writer : NULL;
}

static bool encode(TableWriter *writer, const void *elements, size_t count, bool is_last) {
    HostTensor piece = writer->table;
    if (piece.shape[1] <= 0) piece.shape[1] = 1;
    piece.shape[0] = (int64_t)count / piece.shape[1];
    piece.data = elements;
    if (writer->resampler &&
        !resampler_apply(writer->resampler, &piece, is_last, writer->writing.error))
        return false;
    if (!writer->encoder->write(writer, &piece)) return false;
    writer->written += tensor_element_count(&piece);
    return true;
}

bool table_write(TableWriter *writer, const void *elements, size_t count) {
    return writer->is_cut_off || encode(writer, elements, count, false);
}

/* After an earlier failed write, errno still holds its cause or the flush fails the same way. */
bool table_flush(TableWriter *writer) {
    const Writing *writing = &writer->writing;
    if (writer->is_cut_off || (fflush(writing->stream) == 0 && !ferror(writing->stream)))
        return true;
    /* A write is only ever interrupted to stop a stream whose reader has stalled. */
    writer->is_cut_off = errno == EPIPE || errno == EINTR;
    if (writer->is_cut_off) clearerr(writing->stream);
    return writer->is_cut_off || fail_as(writing->error, FAULT_INPUT, "can't write %s: %s",
                                         writing->path, strerror(errno));
}

bool table_finish(TableWriter *writer) {
    if (writer->is_cut_off) return true;
    if ((writer->resampler && !encode(writer, NULL, 0, true)) ||
        (writer->encoder->end && !writer->encoder->end(writer)))
        return false;
    if (writer->clipped)
        writing_note(&writer->writing, "clipped %lld sample%s beyond full scale",
                     (long long)writer->clipped, writer->clipped == 1 ? "" : "s");
    return true;
}

bool table_is_cut_off(const TableWriter *writer) {
    return writer->is_cut_off;
}
