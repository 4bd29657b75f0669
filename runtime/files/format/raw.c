/* Raw PCM: frames of samples, and nothing else. The file's prefix describes them. */
#include "runtime/files/format/format.h"

static bool decode(TableReader *reader, TensorStore *store, HostTensor *piece) {
    Reading *reading = reader->reading;
    if (!pcm_take(reader, reading->details.samples, reading->size, store, piece)) return false;
    reader->has_ended = reading_is_complete(reading);
    return !reader->has_ended || !reading->size ||
           pcm_report_truncation(reader, "its samples end within a frame");
}

bool raw_open(TableReader *reader) {
    SoundDetails details = reader->reading->details;
    reader->table.shape[1] = details.channels ? details.channels : 1;
    reader->table.sample_rate = details.rate;
    reader->decode = decode;
    return true;
}

static bool encode(TableWriter *writer, const HostTensor *piece) {
    return pcm_write(writer, writer->writing.details.samples, piece);
}

const TableEncoder raw_encoder = {.write = encode};
