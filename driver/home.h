/* Where the command's own files are. */
#ifndef SLUICE_DRIVER_HOME_H
#define SLUICE_DRIVER_HOME_H

#include "support/arena.h"

/* Folders that come with the command, under its own folder (a build tree) or the one above (an
 * installed tree). */
#define HOME_MODELS "share/sluice/models"
#define HOME_HEADERS "share/sluice/include"
#define HOME_ARCHIVES "lib/sluice"

/* One of those, or NULL. `program` is argv[0]. */
const char *find_home_folder(Arena *arena, const char *program, const char *folder);

#endif
