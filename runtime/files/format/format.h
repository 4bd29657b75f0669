/* What the readers and writers of all formats share. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_FORMAT_H
#define SLUICE_RUNTIME_FILES_FORMAT_FORMAT_H

#include "runtime/files/tensor_file.h"

#include <string.h>
#include <sys/types.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensor files are mapped in place, which needs a little-endian machine."
#endif

typedef struct Reading {
    TensorStore *store;
    Error *error;
    TensorFile *file;           /* receives the tensors */
    const char *path;           /* for messages */
    const unsigned char *bytes; /* live as long as the store */
    size_t size;
    const char *columns; /* or NULL */
} Reading;

typedef struct Writing {
    Error *error;
    const TensorFile *file; /* holds one tensor, if the format has no names */
    const char *path;       /* for messages */
    FILE *stream;
} Writing;

bool safetensors_read(Reading *reading);
bool safetensors_read_shards(Reading *index, const char *index_path);
bool safetensors_write(const Writing *writing);
bool npy_read(Reading *reading);
bool npy_write(const Writing *writing);
bool npz_read(Reading *reading);
bool npz_write(const Writing *writing);
bool csv_read(Reading *reading);
bool csv_write(const Writing *writing);
bool wav_read(Reading *reading);
bool wav_write(const Writing *writing);
bool idx_recognise(const Reading *reading);
bool idx_read(Reading *reading);
bool idx_write(const Writing *writing);
bool bytes_read(Reading *reading);
bool bytes_write(const Writing *writing);

/* The file's type, as in S_ISREG, or 0 if there is none. */
mode_t file_mode(const char *path);
FileFormat format_by_extension(const char *path);
/* The length of an argument's `FORMAT:`, or 0. */
size_t format_prefix_length(const char *argument);
/* A checkpoint may be given by its folder, under the names that Hugging Face uses. Returns `folder`
 * itself if it holds none. */
const char *checkpoint_in_folder(Arena *arena, const char *folder);

/* For the members of an archive. */
bool npy_parse(Reading *reading, HostTensor *tensor);
bool npy_header(const Writing *writing, const HostTensor *tensor, Text *header);

/* Points `reading` at the contents of a file, which the store keeps. */
bool reading_load(Reading *reading, const char *path);
/* Whether the file has the bytes of `text` at `offset`. */
bool reading_has(const Reading *reading, size_t offset, const char *text);
/* Like reading_has, but also true if the file ends before it differs. */
bool reading_may_have(const Reading *reading, size_t offset, const char *text);
/* Fails, reporting truncation, unless `part` of the file, at `offset`, is all there. */
bool reading_require(Reading *reading, uint64_t offset, uint64_t size, const char *part);
bool reading_add(Reading *reading, HostTensor tensor);
void reading_note(Reading *reading, const char *format, ...) PRINTF_LIKE(2);
/* Both put the path before the message, and return false. */
bool reading_fail(Reading *reading, const char *format, ...) PRINTF_LIKE(2);
bool writing_fail(const Writing *writing, const char *format, ...) PRINTF_LIKE(2);

/* How a format spells each type; NULL for one that it lacks. */
typedef struct TypeNames {
    const char *real[ELEMENT_COUNT], *complex[ELEMENT_COUNT]; /* the latter by the parts' type */
} TypeNames;

/* Sets the type of a tensor whose shape is set. Returns false if the format has no such name. */
bool set_type_by_name(HostTensor *tensor, const TypeNames *names, const char *name);
const char *name_of_type(const HostTensor *tensor, const TypeNames *names);

size_t tensor_data_size(const HostTensor *tensor);
void write_tensor_data(FILE *stream, const HostTensor *tensor);
/* The sizes of the only tensor, seen as time by channels. */
bool writing_table_shape(const Writing *writing, size_t *rows, size_t *columns);

static inline uint64_t load_little_endian(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline void append_little_endian(Text *text, uint64_t value, size_t size) {
    text_append_bytes(text, &value, size);
}

#endif
