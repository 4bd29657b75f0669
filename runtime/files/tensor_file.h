/* Reading and writing tensors in the formats of docs/files.md.
 *
 * A file is given as [FORMAT[,DETAIL...]:]PATH[:COLUMN,...], where the path "-" is standard input
 * or output. The format is the prefix, or else the extension, or else what the first bytes show;
 * what is none of the others is read as text, and written as CSV if it goes to standard output or a
 * device. In a format with names, PATH:PART stands for the tensors whose names start with `PART.`,
 * without that. */
#ifndef SLUICE_RUNTIME_FILES_TENSOR_FILE_H
#define SLUICE_RUNTIME_FILES_TENSOR_FILE_H

#include "runtime/files/tensor.h"
#include "support/map.h"

typedef enum FileFormat {
    FORMAT_UNKNOWN,
    FORMAT_SAFETENSORS, /* named tensors; also the index of a sharded checkpoint */
    FORMAT_NPZ,         /* named tensors */
    FORMAT_PYTORCH,     /* named tensors, from torch.save; not written */
    FORMAT_NPY,         /* one tensor */
    FORMAT_CSV,         /* one tensor, time by channels: i64 if every cell is an integer, or f64 */
    FORMAT_TEXT,        /* one vector of u8 */
    FORMAT_IDX,         /* one tensor, perhaps gzipped; not written */
    /* The rest are sound: one tensor of floats, time by channels, with full scale at 1. */
    FORMAT_WAV,
    FORMAT_RAW,
    FORMAT_FLAC,
    FORMAT_OGG,
    FORMAT_OPUS,
    FORMAT_MP3,
    FORMAT_AIFF,
    FORMAT_AU,
    FORMAT_CAF,
    FORMAT_W64,
    FORMAT_SPHERE,
    FORMAT_COUNT
} FileFormat;

const char *format_name(FileFormat format); /* as in a prefix */
bool format_has_names(FileFormat format);
bool format_is_sound(FileFormat format);
/* Sound and CSV, which runtime/files/table.h also reads and writes in pieces. */
bool format_is_table(FileFormat format);

typedef struct MetadataEntry {
    const char *key, *value;
} MetadataEntry;

/* A file's tensors, in its order. A zeroed one is empty. */
typedef struct TensorFile {
    const char *path; /* for messages */
    FileFormat format;
    VECTOR(HostTensor *) tensors;
    VECTOR(MetadataEntry) metadata; /* only safetensors has any */
    Strings notes;                  /* what the user should hear of: CSV columns left out, say */
    const char *header;             /* the names of the CSV columns that were read, or NULL */
    Strings parts; /* the nested dictionaries and lists, as prefixes of names: "model." */
    Map by_name;
} TensorFile;

/* The format that an input's prefix or extension states, without opening the file. */
FileFormat tensor_file_format(Arena *arena, const char *argument);
bool tensor_file_read(TensorStore *store, const char *argument, TensorFile *file, Error *error);

/* Whether the argument names a regular file or a folder, which can be read more than once. */
bool tensor_file_is_on_disk(Arena *arena, const char *argument);

/* Follows a tie that the metadata records, so the result may have another name. NULL if absent. */
const HostTensor *tensor_file_find(const TensorFile *file, const char *name);
const char *tensor_file_metadata(const TensorFile *file, const char *key);

/* Copies the description, not the data. Returns NULL, adding nothing, if the name is taken. */
HostTensor *tensor_file_add(Arena *arena, TensorFile *file, const HostTensor *tensor);

/* Gives a tensor's new name, or NULL to leave it out. */
typedef const char *Renamer(Arena *arena, const char *name, const void *context);
/* The file's tensors, ties and parts under new names. A name that two tensors get is refused when
 * it is used. */
TensorFile tensor_file_renamed(Arena *arena, const TensorFile *file, Renamer *rename,
                               const void *context);
/* The tensors whose names start with the prefix, without it. */
TensorFile tensor_file_part(Arena *arena, const TensorFile *file, const char *prefix);

typedef struct OutputPlan {
    FileFormat format;
    int sample_rate; /* that the prefix asks for, or 0 */
    bool is_standard_output;
} OutputPlan;

/* How an output would be written, so that a mistake is found before any work. */
bool tensor_file_plan(const char *argument, OutputPlan *plan, Error *error);

/* Stages the tensors in `outputs`, for the caller to commit or discard; `file`'s own path and
 * format are ignored, and it may get notes. A format without names takes exactly one tensor. A
 * table takes a vector as one channel and a matrix as time by channels, dropping any sizes of 1
 * before those two. Sound also takes [1, T] as one channel. It needs a rate: the tensor's
 * `sample_rate`, or the prefix's, to which it is resampled if there are both. */
bool tensor_file_stage(Outputs *outputs, const char *argument, TensorFile *file, Error *error);
/* One file, staged and committed. */
bool tensor_file_write(const char *argument, const TensorFile *file, Error *error);
/* claim_output, for the file that an output's argument names. */
bool tensor_file_claim(Claims *claims, const char *argument, Error *error);

#endif
