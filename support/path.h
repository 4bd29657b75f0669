/* Parts of paths. */
#ifndef SLUICE_SUPPORT_PATH_H
#define SLUICE_SUPPORT_PATH_H

#include "support/arena.h"

#include <stdbool.h>

/* What follows the last slash, and what leads up to that: "" or a folder with its slash. */
const char *path_name(const char *path);
const char *path_folder(Arena *arena, const char *path);
const char *path_without_suffix(Arena *arena, const char *path, const char *suffix);
/* Absolute and without links; NULL if there is no such file. */
const char *path_resolve(Arena *arena, const char *path);
/* With its folder resolved, if that exists. The file itself may stay a link. */
const char *path_absolute(Arena *arena, const char *path);
/* Where a chain of symbolic links ends. Unlike path_resolve, this reaches a file that doesn't exist
 * yet. */
const char *path_follow_links(Arena *arena, const char *path);
/* True for "-" and /dev/stdout. The second is a regular file under `>`, but replacing it would lose
 * what else goes there. */
bool path_is_standard_output(const char *path);

#endif
