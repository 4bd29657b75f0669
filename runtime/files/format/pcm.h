/* Uncompressed samples, as WAV and raw files hold them. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_PCM_H
#define SLUICE_RUNTIME_FILES_FORMAT_PCM_H

#include "runtime/files/table.h"

typedef enum SampleKind {
    SAMPLE_SIGNED,
    SAMPLE_UNSIGNED,
    SAMPLE_FLOAT,
    SAMPLE_A_LAW,
    SAMPLE_MU_LAW
} SampleKind;

typedef struct SampleFormat {
    SampleKind kind;
    size_t size; /* in bytes; 0 if none was given */
    bool is_big_endian;
} SampleFormat;

/* From a name such as `s16`, `s16le` or `f32be`. */
bool sample_format_parse(const char *name, SampleFormat *format);

/* Makes a piece of the reading's first `size` bytes, as far as they are whole frames, and drops
 * those. The samples have full scale at 1. */
bool pcm_take(TableReader *reader, SampleFormat format, size_t size, TensorStore *store,
              HostTensor *piece);
/* For a file that ends too soon. A stream's recorder may just have been stopped, and all that came
 * has been used already, so from a stream's pipe this is only a note. */
bool pcm_report_truncation(const TableReader *reader, const char *problem);

/* Encodes `count` of the piece's samples. Integers are rounded to the nearest, and clipped. */
bool pcm_encode(TableWriter *writer, SampleFormat format, const HostTensor *piece, size_t first,
                size_t count, unsigned char *bytes);
bool pcm_write(TableWriter *writer, SampleFormat format, const HostTensor *piece);

#endif
