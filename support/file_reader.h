/* Reads a file or a pipe as its bytes arrive. The path "-" is standard input. */
#ifndef SLUICE_SUPPORT_FILE_READER_H
#define SLUICE_SUPPORT_FILE_READER_H

#include "support/byte_queue.h"
#include "support/file.h"

#include <stdint.h>

typedef struct FileReader {
    const char *name; /* for messages */
    int descriptor;
    bool is_standard;
    int64_t length;   /* of a regular file; -1 for a pipe or a device */
    ByteQueue window; /* the bytes that have been read, less those that the caller has dropped */
    bool has_ended;
} FileReader;

enum { WAIT_FOREVER = -1 };

/* Close the reader even if this fails. */
bool file_reader_open(FileReader *reader, const char *path, Error *error);
/* Adds what has arrived to the window. That is nothing if the wait runs out, or a signal ends it.
 */
bool file_reader_read(FileReader *reader, int milliseconds, Error *error);
/* Hands over the whole file, of which nothing may have been dropped. */
bool file_reader_load(FileReader *reader, FileContents *contents, Error *error);
void file_reader_close(FileReader *reader);

#endif
