/* Parts of paths. */
#ifndef SLUICE_SUPPORT_PATH_H
#define SLUICE_SUPPORT_PATH_H

#include "support/arena.h"

/* What follows the last slash, and what leads up to that: "" or a folder with its slash. */
const char *path_name(const char *path);
const char *path_folder(Arena *arena, const char *path);
const char *path_without_suffix(Arena *arena, const char *path, const char *suffix);
/* Absolute and without links; NULL if there is no such file. */
const char *path_resolve(Arena *arena, const char *path);
/* With its folder resolved, if that exists. The file itself may stay a link. */
const char *path_absolute(Arena *arena, const char *path);

#endif
