/* Parts of paths, and where the command's own files are. */
#ifndef SLUICE_DRIVER_PATH_H
#define SLUICE_DRIVER_PATH_H

#include "support/diagnostic.h"

/* What follows the last slash, and what leads up to that: "" or a folder with its slash. */
const char *path_name(const char *path);
const char *path_folder(Arena *arena, const char *path);
const char *path_without_suffix(Arena *arena, const char *path, const char *suffix);
/* With its folder resolved, if that exists. The file itself may stay a link. */
const char *path_absolute(Arena *arena, const char *path);

/* Folders that come with the command, under its own folder (a build tree) or the one above (an
 * installed tree). */
#define HOME_MODELS "share/sluice/models"
#define HOME_HEADERS "share/sluice/include"
#define HOME_ARCHIVES "lib/sluice"

/* One of those, or NULL. `program` is argv[0]. */
const char *find_home_folder(Arena *arena, const char *program, const char *folder);

#endif
