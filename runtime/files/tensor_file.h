/* Reading and writing tensors in the formats of docs/files.md.
 *
 * A file is given as [FORMAT:]PATH[:COLUMN,...], where the path "-" is standard input or output.
 * The format is the prefix, or else the extension, or else what the first bytes show; what is none
 * of the others is read as text, and written as CSV if it goes to standard output or a device. */
#ifndef SLUICE_RUNTIME_FILES_TENSOR_FILE_H
#define SLUICE_RUNTIME_FILES_TENSOR_FILE_H

#include "runtime/files/tensor.h"
#include "support/map.h"

typedef enum FileFormat {
    FORMAT_UNKNOWN,
    FORMAT_SAFETENSORS, /* named tensors; also the index of a sharded checkpoint */
    FORMAT_NPZ,         /* named tensors */
    FORMAT_NPY,         /* one tensor */
    FORMAT_CSV,         /* one tensor, time by channels: i64 if every cell is an integer, or f64 */
    FORMAT_WAV,         /* one tensor, time by channels: floats, with full scale at 1 */
    FORMAT_TEXT,        /* one vector of u8 */
    FORMAT_IDX,         /* one tensor, perhaps gzipped; not written */
    FORMAT_COUNT
} FileFormat;

bool format_has_names(FileFormat format);

typedef struct MetadataEntry {
    const char *key, *value;
} MetadataEntry;

/* A file's tensors, in its order. A zeroed one is empty. */
typedef struct TensorFile {
    const char *path; /* for messages */
    FileFormat format;
    VECTOR(HostTensor *) tensors;
    VECTOR(MetadataEntry) metadata; /* only safetensors has any */
    VECTOR(const char *) notes;     /* what the user should hear of: CSV columns left out, say */
    const char *header;             /* the names of the CSV columns that were read, or NULL */
    Map by_name;
} TensorFile;

bool tensor_file_read(TensorStore *store, const char *argument, TensorFile *file, Error *error);

/* Follows a tie that the metadata records, so the result may have another name. NULL if absent. */
const HostTensor *tensor_file_find(const TensorFile *file, const char *name);
const char *tensor_file_metadata(const TensorFile *file, const char *key);

/* Copies the description, not the data. Returns NULL, adding nothing, if the name is taken. */
HostTensor *tensor_file_add(Arena *arena, TensorFile *file, const HostTensor *tensor);

/* The format that an output would be written in, so that a mistake is found before any work. */
bool tensor_file_output_format(const char *argument, FileFormat *format, Error *error);

/* Stages the tensors in `outputs`, for the caller to commit or discard; `file`'s own path and
 * format are ignored. A format without names takes exactly one tensor. CSV and WAV take a vector as
 * one channel and a matrix as time by channels, dropping any sizes of 1 before those two; so pass a
 * [1, T] whose 1 is a batch as [T]. WAV needs the tensor's `sample_rate`. */
bool tensor_file_stage(Outputs *outputs, const char *argument, const TensorFile *file,
                       Error *error);
/* One file, staged and committed. */
bool tensor_file_write(const char *argument, const TensorFile *file, Error *error);
/* claim_output, for the file that an output's argument names. */
bool tensor_file_claim(Claims *claims, const char *argument, Error *error);

#endif
