/* Where the compiler's own files are. */
#ifndef SLUICE_COMPILER_HOME_H
#define SLUICE_COMPILER_HOME_H

#include "support/arena.h"

/* The path of the file that holds the compiler's code, which is the command or the shared library.
 * NULL if it can't be found. */
const char *find_own_file(Arena *arena);

/* These folders come with the compiler. They are under the folder of its file, or the one above. */
#define HOME_MODELS "share/sluice/models"
#define HOME_HEADERS "share/sluice/include"
#define HOME_ARCHIVES "lib/sluice"

/* The path of one of those folders, or NULL. */
const char *find_home_folder(Arena *arena, const char *folder);

#endif
