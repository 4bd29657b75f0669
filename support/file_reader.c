#include "support/file_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 16 };

static bool fail_to_read(const FileReader *reader, Error *error) {
    return fail_as(error, FAULT_INPUT, "can't read %s: %s", reader->name, strerror(errno));
}

bool file_reader_open(FileReader *reader, const char *path, Error *error) {
    bool is_standard = string_equal(path, "-");
    *reader = (FileReader){is_standard ? "standard input" : path,
                           is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC),
                           is_standard, .length = -1};
    struct stat status;
    if (reader->descriptor < 0 || fstat(reader->descriptor, &status) != 0)
        return fail_to_read(reader, error);
    note_descriptor_read(error->arena, reader->descriptor, reader->name);
    /* The files of /proc say that they are empty, and standard input may have been read in part. */
    if (S_ISREG(status.st_mode) && status.st_size > 0 && !lseek(reader->descriptor, 0, SEEK_CUR))
        reader->length = status.st_size;
    return true;
}

static bool is_ready(const FileReader *reader, int milliseconds) {
    return poll(&(struct pollfd){.fd = reader->descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

/* It reads on for as long as that needs no waiting, and so finds the end of a short input at once.
 */
bool file_reader_read(FileReader *reader, int milliseconds, Error *error) {
    ByteQueue *window = &reader->window;
    if (!byte_queue_room(window, READ_SIZE, error)) return false;
    for (; !reader->has_ended && window->size < window->capacity && is_ready(reader, milliseconds);
         milliseconds = 0) {
        ssize_t count =
            read(reader->descriptor, window->bytes + window->size, window->capacity - window->size);
        if (count < 0) return errno == EINTR || errno == EAGAIN || fail_to_read(reader, error);
        window->size += (size_t)count;
        reader->has_ended = count == 0;
    }
    return true;
}

static bool map_whole(const FileReader *reader, FileContents *contents) {
    if (reader->length < 0 || (uint64_t)reader->length > SIZE_MAX) return false;
    void *bytes = mmap(NULL, (size_t)reader->length, PROT_READ, MAP_PRIVATE, reader->descriptor, 0);
    if (bytes == MAP_FAILED) return false;
    *contents = (FileContents){bytes, (size_t)reader->length, true};
    return true;
}

bool file_reader_load(FileReader *reader, FileContents *contents, Error *error) {
    if (map_whole(reader, contents)) return true;
    while (!reader->has_ended)
        if (!file_reader_read(reader, WAIT_FOREVER, error)) return false;
    *contents = (FileContents){reader->window.bytes, reader->window.size, false};
    reader->window = (ByteQueue){0};
    return true;
}

void file_reader_close(FileReader *reader) {
    if (!reader->is_standard && reader->descriptor >= 0) close(reader->descriptor);
    reader->descriptor = -1;
    byte_queue_release(&reader->window);
}
