/* NumPy's .npz: a zip archive of .npy files, through minizip. */
#include "runtime/host/format/format.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <stdlib.h>

enum {
    LARGEST_TRANSFER = 1 << 30, /* minizip counts in ints */
    BEST_DEFLATE_RATIO = 1032,
    EMPTY_ARCHIVE_SIZE = 22,
    UTF8_NAMES_FLAG = 1 << 11
};

static const char MEMBER_SUFFIX[] = ".npy";

static size_t at_most(size_t value, size_t limit) {
    return value < limit ? value : limit;
}

/* minizip seeks, which a pipe can't, so it works on a file in memory. */

typedef struct MemoryFile {
    unsigned char *bytes;
    size_t size, capacity, position;
} MemoryFile;

static void *memory_open(void *file, const void *name, int mode) {
    (void)name, (void)mode;
    return file;
}

static uLong memory_read(void *context, void *stream, void *bytes, uLong size) {
    (void)context;
    MemoryFile *file = stream;
    size = at_most(size, file->size - file->position);
    memcpy(bytes, file->bytes + file->position, size);
    file->position += size;
    return size;
}

static uLong memory_write(void *context, void *stream, const void *bytes, uLong size) {
    (void)context;
    MemoryFile *file = stream;
    size_t end = file->position + size;
    if (end > file->capacity) {
        unsigned char *grown = realloc(file->bytes, end + end / 2);
        if (!grown) return 0;
        file->bytes = grown;
        file->capacity = end + end / 2;
    }
    if (size) memcpy(file->bytes + file->position, bytes, size);
    file->position = end;
    if (end > file->size) file->size = end;
    return size;
}

static ZPOS64_T memory_tell(void *context, void *stream) {
    (void)context;
    return ((MemoryFile *)stream)->position;
}

static long memory_seek(void *context, void *stream, ZPOS64_T offset, int origin) {
    (void)context;
    MemoryFile *file = stream;
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += file->position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += file->size;
    if (offset > file->size) return -1;
    file->position = offset;
    return 0;
}

static int memory_succeed(void *context, void *stream) {
    (void)context, (void)stream;
    return 0;
}

static zlib_filefunc64_def memory_functions(MemoryFile *file) {
    return (zlib_filefunc64_def){memory_open, memory_read,    memory_write,   memory_tell,
                                 memory_seek, memory_succeed, memory_succeed, file};
}

/* Reading */

/* Closing the member checks its CRC. */
static bool extract(unzFile archive, unsigned char *bytes, size_t size) {
    if (unzOpenCurrentFile(archive) != UNZ_OK) return false;
    size_t done = 0;
    for (int count = 1; done < size && count > 0; done += count > 0 ? (size_t)count : 0)
        count = unzReadCurrentFile(archive, bytes + done,
                                   (unsigned)at_most(size - done, LARGEST_TRANSFER));
    return unzCloseCurrentFile(archive) == UNZ_OK && done == size;
}

static bool read_array(Reading *reading, unzFile archive, const char *name, uint64_t size) {
    Arena *arena = reading->store->arena;
    if (size / BEST_DEFLATE_RATIO > reading->size)
        return reading_fail(reading, "the size of %s is damaged", name);
    unsigned char *bytes = store_allocate(reading->store, size, reading->error);
    if (!bytes) return false;
    if (!extract(archive, bytes, size))
        return reading_fail(reading,
                            "%s is damaged, encrypted, or compressed other than by deflate", name);
    Reading member = *reading;
    member.path = string_format(arena, "%s in %s", name, reading->path);
    member.bytes = bytes;
    member.size = size;
    HostTensor tensor = {.name = string_copy(arena, name, strlen(name) - strlen(MEMBER_SUFFIX))};
    return npy_parse(&member, &tensor) && reading_add(reading, tensor);
}

static bool read_member(Reading *reading, unzFile archive) {
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(archive, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
        return reading_fail(reading, "the archive's directory is damaged");
    char *name = arena_allocate(reading->store->arena, info.size_filename + 1);
    unzGetCurrentFileInfo64(archive, NULL, name, info.size_filename, NULL, 0, NULL, 0);
    if (string_ends_with(name, "data.pkl"))
        return reading_fail(reading,
                            "this is a PyTorch pickle; save it with safetensors.torch.save_file");
    if (string_equal(name, "[Content_Types].xml") || string_equal(name, "content.xml"))
        return reading_fail(reading, "this is an office document; save it as CSV");
    bool is_finder_record = strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0;
    if (is_finder_record || !string_ends_with(name, MEMBER_SUFFIX)) return true;
    return read_array(reading, archive, name, info.uncompressed_size);
}

static bool read_members(Reading *reading, unzFile archive) {
    int status = unzGoToFirstFile(archive);
    for (; status == UNZ_OK; status = unzGoToNextFile(archive))
        if (!read_member(reading, archive)) return false;
    if (status != UNZ_END_OF_LIST_OF_FILE)
        return reading_fail(reading, "the archive's directory is damaged");
    return reading->file->tensors.count || reading_fail(reading, "the archive has no .npy files");
}

bool npz_read(Reading *reading) {
    if (!reading_may_have(reading, 0, "PK"))
        return reading_fail(reading, "this is not a .npz file");
    if (!reading_require(reading, 0, EMPTY_ARCHIVE_SIZE, "its directory")) return false;
    if (reading_has(reading, 0, "PK\5\6")) return true; /* minizip can't open an empty archive */
    MemoryFile memory = {(unsigned char *)reading->bytes, reading->size, 0, 0};
    zlib_filefunc64_def functions = memory_functions(&memory);
    unzFile archive = unzOpen2_64("", &functions);
    if (!archive)
        return reading_fail(reading, "the file is truncated: the archive's directory is missing");
    bool ok = read_members(reading, archive);
    unzClose(archive);
    return ok;
}

/* Writing */

static bool append(zipFile archive, const void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += LARGEST_TRANSFER)
        if (zipWriteInFileInZip(archive, (const char *)bytes + done,
                                (unsigned)at_most(size - done, LARGEST_TRANSFER)) != ZIP_OK)
            return false;
    return true;
}

/* Members are stored, as numpy.savez does, under a fixed date: equal tensors give equal files. */
static bool write_member(const Writing *writing, zipFile archive, const HostTensor *tensor) {
    Text header = {.arena = writing->error->arena};
    if (!npy_header(writing, tensor, &header)) return false;
    const char *name = string_format(header.arena, "%s%s", tensor->name, MEMBER_SUFFIX);
    zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    size_t size = tensor_data_size(tensor);
    int needs_zip64 = header.length + size >= UINT32_MAX;
    return zipOpenNewFileInZip4_64(archive, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, 0, 0, 0, 0,
                                   NULL, 0, 0, UTF8_NAMES_FLAG, needs_zip64) == ZIP_OK &&
           append(archive, header.data, header.length) && append(archive, tensor->data, size) &&
           zipCloseFileInZip(archive) == ZIP_OK;
}

bool npz_write(const Writing *writing) {
    MemoryFile memory = {0};
    zlib_filefunc64_def functions = memory_functions(&memory);
    zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &functions);
    bool ok = archive != NULL;
    EACH (i, writing->file->tensors)
        ok = ok && write_member(writing, archive, writing->file->tensors.items[i]);
    if (archive && zipClose(archive, NULL) != ZIP_OK) ok = false;
    if (ok) fwrite(memory.bytes, 1, memory.size, writing->stream);
    free(memory.bytes);
    return ok || writing_fail(writing, "out of memory");
}
