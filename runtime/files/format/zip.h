/* As much of zip as .npz and PyTorch use: stored and deflated members, and zip64. Debian's minizip
 * misreads the zip64 records that NumPy writes past 2 GB, and can neither map a member nor write to
 * a pipe.
 */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_ZIP_H
#define SLUICE_RUNTIME_FILES_FORMAT_ZIP_H

#include "runtime/files/format/format.h"

typedef struct ZipMember {
    const char *name;
    unsigned flags, method;
    uint32_t checksum;
    uint64_t size, stored_size, offset;
    bool is_unchecked; /* a reader sets this to ignore the checksum */
} ZipMember;

typedef VECTOR(ZipMember) ZipMembers;

bool zip_read_directory(Reading *archive, ZipMembers *members);
/* The member's `size` bytes, checked, or NULL. A stored member isn't copied. */
const unsigned char *zip_extract(Reading *archive, const ZipMember *member);

/* Start one as `ZipWriter zip = {.stream = stream, .directory = {.arena = arena}};`. */
typedef struct ZipWriter {
    FILE *stream;
    Text directory;
    uint64_t offset, count;
} ZipWriter;

/* Stores `head` followed by `body`, under a fixed date, so that equal contents give equal files. */
void zip_add(ZipWriter *zip, const char *name, const Text *head, const void *body,
             size_t body_size);
void zip_finish(ZipWriter *zip);

#endif
