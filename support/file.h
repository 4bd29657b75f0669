/* Reading files whole, and writing them so that a failure leaves what was there. The path "-" is
 * standard input or output. Errors name the file. An output is refused if support/overwrite.h
 * forbids it. */
#ifndef SLUICE_SUPPORT_FILE_H
#define SLUICE_SUPPORT_FILE_H

#include "support/diagnostic.h"
#include "support/overwrite.h"
#include "support/vector.h"

#include <stdio.h>

/* A file's bytes: mapped when it can be, and otherwise (a pipe, say) read to its end. */
typedef struct FileContents {
    const unsigned char *bytes; /* never NULL, and not terminated */
    size_t size;
    bool is_mapped;
} FileContents;

bool file_load(const char *path, FileContents *contents, Error *error);
void file_unload(FileContents *contents);

/* A terminated copy in the arena, or NULL. `length` may be NULL. */
const char *file_read_text(Arena *arena, const char *path, size_t *length, Error *error);

/* Files written under temporary names, which take their real ones together. Start with
 * `Outputs outputs = {.arena = arena};` and end with outputs_commit or outputs_discard.
 * A pipe or a device can't be replaced, so it is written directly; a link is followed. */
typedef struct Outputs {
    Arena *arena;
    VECTOR(struct Output *) files;
    Claims claims;
    bool is_durable; /* waits for the disk, so that even a power cut leaves the old or the new */
} Outputs;

/* A stream that `outputs` owns, or NULL. The commit finds failed writes: they need no checks. */
FILE *outputs_open(Outputs *outputs, const char *path, Error *error);
/* Renames the files if every one was written in full, and otherwise removes them all. */
bool outputs_commit(Outputs *outputs, Error *error);
/* Does nothing after a commit. */
void outputs_discard(Outputs *outputs);

/* One file, written and committed. */
bool file_write(const char *path, const void *bytes, size_t size, Error *error);

#endif
