/* Which files a job may write over. It never writes over a file that it has read, and never sends
 * two outputs to one file. Files are told apart as the system does it, so no spelling of a path,
 * symbolic link or hard link gets past that.
 *
 * A job is known by the arena of its errors. support/file.h notes each file that it loads and
 * claims each output that it opens, so only what goes around it needs these functions. */
#ifndef SLUICE_SUPPORT_OVERWRITE_H
#define SLUICE_SUPPORT_OVERWRITE_H

#include "support/diagnostic.h"

/* For a file that a library or another program reads. One that doesn't exist is ignored. */
void note_file_read(Arena *job, const char *path);
/* The same for an open file. `name` is for messages. */
void note_descriptor_read(Arena *job, int descriptor, const char *name);

/* The outputs of a job so far. A zeroed list is empty. */
typedef VECTOR(const struct Claim *) Claims;

/* Adds an output, unless the job has read that file or has another output for it. This touches no
 * file, so a command can try all its outputs before it does any work. */
bool claim_output(Claims *claims, const char *path, Error *error);

/* Whether a file with these contents is one that Sluice wrote. */
typedef bool Recogniser(const char *path, const unsigned char *bytes, size_t size, Arena *arena);

/* Whether there is a file at the path, and the recogniser knows it. That isn't noted as a read. */
bool file_is_recognised(const char *path, Recogniser *recognise);
/* Whether writing to the path would lose nothing but a file that the recogniser knows. */
bool file_is_replaceable(const char *path, Recogniser *recognise);
/* Like claim_output, for a file that no flag names. It is replaced only if Sluice made it. */
bool claim_unnamed_output(Claims *claims, const char *path, Recogniser *recognise, Error *error);

#endif
