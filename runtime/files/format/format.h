/* What the readers and writers of all formats share. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_FORMAT_H
#define SLUICE_RUNTIME_FILES_FORMAT_FORMAT_H

#include "runtime/files/format/sound_details.h"
#include "support/file_reader.h"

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
    const unsigned char *bytes; /* live as long as the store, unless there is a `source` */
    size_t size;
    const char *columns; /* or NULL */
    SoundDetails details;
    bool is_piped;      /* from a pipe or a device, where no writer can go back to its header */
    FileReader *source; /* of further bytes, whose arrival moves `bytes`; NULL if all were loaded */
} Reading;

typedef struct Writing {
    Error *error;
    TensorFile *file; /* holds one tensor, if the format has no names */
    const char *path; /* for messages */
    FILE *stream;
    FileFormat format;
    SoundDetails details;
} Writing;

/* `begin` and `end` may be NULL. A piece is time by channels. */
typedef struct TableEncoder {
    bool (*begin)(TableWriter *writer);
    bool (*write)(TableWriter *writer, const HostTensor *piece);
    bool (*end)(TableWriter *writer);
} TableEncoder;

struct TableWriter {
    Writing writing;
    TensorStore *store;
    const TableEncoder *encoder;
    HostTensor table;         /* time by channels, at the file's rate; an extent may be unknown */
    int64_t start;            /* the table's offset in the file, or -1 if that can't seek */
    int64_t written, clipped; /* elements so far */
    bool is_cut_off;
    struct Resampler *resampler; /* or NULL */
    void *encoding;              /* the format's own */
};

bool safetensors_read(Reading *reading);
bool safetensors_write(const Writing *writing);
bool shards_read(Reading *index, const char *index_path);
bool pytorch_is_legacy(const Reading *reading);
bool pytorch_read(Reading *reading);
bool pytorch_write(const Writing *writing);
bool npy_read(Reading *reading);
bool npy_write(const Writing *writing);
bool npz_read(Reading *reading);
bool npz_write(const Writing *writing);
bool idx_recognise(const Reading *reading);
bool idx_read(Reading *reading);
bool idx_write(const Writing *writing);
bool bytes_read(Reading *reading);
bool bytes_write(const Writing *writing);

/* Each reads a table's header, and sets the reader's channels, rate and decoder. */
bool csv_open(TableReader *reader);
bool wav_open(TableReader *reader);
bool raw_open(TableReader *reader);
bool sndfile_open(TableReader *reader);
extern const TableEncoder csv_encoder, wav_encoder, raw_encoder, sndfile_encoder;

TableReader *table_open(Reading *reading, bool (*open)(TableReader *reader));
/* For a reading that has all its bytes. */
bool table_read_whole(Reading *reading, bool (*open)(TableReader *reader));
TableWriter *table_start(TensorStore *store, Writing writing, const TableEncoder *encoder);

/* So many of a file's first bytes are enough to recognise a table. */
enum { SIGNATURE_SIZE = 12 };
FileFormat format_by_contents(const Reading *reading);
/* Refuses what people mistake for data, which would otherwise be read as bytes or called damaged.
 */
bool check_not_mistaken(Reading *reading);
const char *format_title(FileFormat format); /* as in a sentence */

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
/* Gives `reading` a source, which the store closes, and no bytes yet. */
bool reading_open(Reading *reading, const char *path);
/* Replaces the source by the whole file's contents. */
bool reading_load_rest(Reading *reading);
/* Whether no more bytes can come. */
bool reading_is_complete(const Reading *reading);
/* The whole file's size, or -1 if that isn't known yet. Nothing may have been dropped. */
int64_t reading_length(const Reading *reading);
/* Copies bytes from anywhere in a file whose length is known, and gives how many there were. */
int64_t reading_copy(const Reading *reading, int64_t offset, void *bytes, int64_t size);
/* Adds the bytes that have arrived, as file_reader_read does. */
bool reading_fetch(Reading *reading, int milliseconds);
/* Waits until there are this many bytes, or no more can come. */
bool reading_wait(Reading *reading, uint64_t size);
/* Moves past some bytes. They stay where they are until more are fetched. */
void reading_drop(Reading *reading, size_t size);
/* Whether the file has the bytes of `text` at `offset`. */
bool reading_has(const Reading *reading, size_t offset, const char *text);
/* Like reading_has, but also true if the file ends before it differs. */
bool reading_may_have(const Reading *reading, size_t offset, const char *text);
/* Fails, reporting truncation, unless the file's length leaves room for `part`, at `offset`. */
bool reading_check_length(Reading *reading, uint64_t offset, uint64_t size, const char *part);
/* The same, after waiting for that part. */
bool reading_require(Reading *reading, uint64_t offset, uint64_t size, const char *part);
bool reading_add(Reading *reading, HostTensor tensor);
/* Each adds a note to the file, unless it has that one already. */
void writing_note(const Writing *writing, const char *format, ...) PRINTF_LIKE(2);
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

static inline uint64_t load_little_endian(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline void append_little_endian(Text *text, uint64_t value, size_t size) {
    text_append_bytes(text, &value, size);
}

#endif
