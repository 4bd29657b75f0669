#include "support/file.h"

#include "support/file_reader.h"
#include "support/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TEMPORARY_NAME_ATTEMPTS = 1000 };

static bool is_standard_stream(const char *path) {
    return string_equal(path, "-");
}

/* Reading */

bool file_load(const char *path, FileContents *contents, Error *error) {
    *contents = (FileContents){0};
    FileReader reader;
    bool ok = file_reader_open(&reader, path, error) && file_reader_load(&reader, contents, error);
    file_reader_close(&reader);
    return ok;
}

void file_unload(FileContents *contents) {
    if (contents->is_mapped)
        munmap((void *)contents->bytes, contents->size);
    else
        free((void *)contents->bytes);
    *contents = (FileContents){0};
}

const char *file_read_text(Arena *arena, const char *path, size_t *length, Error *error) {
    FileContents contents;
    if (!file_load(path, &contents, error)) return NULL;
    const char *text = string_copy(arena, (const char *)contents.bytes, contents.size);
    if (length) *length = contents.size;
    file_unload(&contents);
    return text;
}

/* Writing */

typedef struct Output {
    const char *path;      /* as the user gave it */
    const char *target;    /* with links followed */
    const char *temporary; /* NULL when the target is written directly */
    FILE *stream;          /* NULL once it is closed */
} Output;

static bool fail_to_write(const char *path, int cause, Error *error) {
    return fail_as(error, FAULT_INPUT, "can't write %s: %s",
                   is_standard_stream(path) ? "standard output" : path,
                   strerror(cause ? cause : EIO));
}

/* mkstemp would ignore the umask. Returns a descriptor, or -1 with errno set. */
static int create_temporary(Arena *arena, Output *output) {
    for (int attempt = 0; attempt < TEMPORARY_NAME_ATTEMPTS; attempt++) {
        const char *name = string_format(
            arena, "%s.sluice-%ld-%d", path_folder(arena, output->target), (long)getpid(), attempt);
        int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0) output->temporary = name;
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
    return -1;
}

/* Returns a descriptor, or -1 with errno set. */
static int open_output(Arena *arena, Output *output) {
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    if (!exists && errno != ENOENT) return -1;
    if (exists && !S_ISREG(status.st_mode)) return open(output->path, O_WRONLY | O_CLOEXEC);
    if (exists && access(output->path, W_OK) != 0 && errno == EACCES) return -1;
    output->target = path_follow_links(arena, output->path);
    int descriptor = create_temporary(arena, output);
    if (descriptor >= 0 && exists) fchmod(descriptor, status.st_mode & 0777);
    return descriptor;
}

static Output *add_output(Outputs *outputs, const char *path) {
    Output *output = NEW(outputs->arena, Output);
    output->path = output->target = string_copy(outputs->arena, path, strlen(path));
    PUSH(outputs->arena, outputs->files, output);
    return output;
}

FILE *outputs_open(Outputs *outputs, const char *path, Error *error) {
    if (!claim_output(&outputs->claims, path, error)) return NULL;
    Output *output = add_output(outputs, path);
    if (path_is_standard_output(path)) return output->stream = stdout;
    int descriptor = open_output(outputs->arena, output);
    if (descriptor >= 0) output->stream = fdopen(descriptor, "wb");
    if (output->stream) return output->stream;
    fail_to_write(path, errno, error);
    if (descriptor >= 0) close(descriptor);
    return NULL;
}

/* After an earlier failed write, errno still holds its cause or the flush fails the same way. */
static bool finish_writing(Output *output, bool is_durable, Error *error) {
    FILE *stream = output->stream;
    if (!stream) return true;
    output->stream = NULL;
    bool is_whole = fflush(stream) == 0 && !ferror(stream);
    if (is_whole && is_durable && output->temporary) is_whole = fsync(fileno(stream)) == 0;
    int cause = errno;
    if (stream != stdout && fclose(stream) != 0 && is_whole) {
        is_whole = false;
        cause = errno;
    }
    return is_whole || fail_to_write(output->path, cause, error);
}

static bool take_real_name(Output *output, Error *error) {
    if (output->temporary && rename(output->temporary, output->target) != 0)
        return fail_to_write(output->path, errno, error);
    output->temporary = NULL;
    return true;
}

bool outputs_commit(Outputs *outputs, Error *error) {
    bool ok = true;
    EACH (i, outputs->files)
        ok = ok && finish_writing(outputs->files.items[i], outputs->is_durable, error);
    EACH (i, outputs->files)
        ok = ok && take_real_name(outputs->files.items[i], error);
    outputs_discard(outputs);
    return ok;
}

void outputs_discard(Outputs *outputs) {
    EACH (i, outputs->files) {
        Output *output = outputs->files.items[i];
        if (output->stream && output->stream != stdout) fclose(output->stream);
        if (output->temporary) unlink(output->temporary);
    }
    outputs->files.count = outputs->claims.count = 0;
}

bool file_write(const char *path, const void *bytes, size_t size, Error *error) {
    Outputs outputs = {.arena = error->arena};
    FILE *stream = outputs_open(&outputs, path, error);
    if (stream && size) fwrite(bytes, 1, size, stream);
    bool ok = stream && outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    return ok;
}
