/* The C compiler and the archiver, and the private folder that they work in. */
#ifndef SLUICE_COMPILER_TOOLCHAIN_H
#define SLUICE_COMPILER_TOOLCHAIN_H

#include "runtime/run/flags.h"

/* A new folder under $TMPDIR, as an absolute path; or NULL. */
const char *scratch_create(Error *error);
/* Removes the folder, which may be NULL, with the files in it. */
void scratch_remove(Arena *arena, const char *folder);
/* Writes a file there, and gives its path or NULL. A failure is not the user's fault. */
const char *scratch_write(const char *folder, const char *name, const void *bytes, size_t size,
                          Error *error);

/* Gives a failure to write in such a folder as an internal error, and returns false. */
bool fail_in_scratch(const Error *cause, Error *error);

/* The file that a shell would run under this name, with links resolved; or NULL. */
const char *find_program(Arena *arena, const char *name);

/* The start of a command: $CC or `cc`, and $AR or `ar`. A variable that doesn't name a file is
 * split at its spaces, as in "ccache gcc". */
Strings compiler_command(Arena *arena);
Strings mpi_compiler_command(Arena *arena);  /* $MPICC or `mpicc` */
Strings wasm_compiler_command(Arena *arena); /* $WASM_CC or `clang` */
Strings archiver_command(Arena *arena);

#define APPEND_WORDS(arena, command, ...)                                                          \
    append_words(arena, command, (const char *[]){__VA_ARGS__, NULL})
void append_words(Arena *arena, Strings *command, const char *const *words);

/* Runs the command, without a shell. What it prints goes to the error's `tool_output`, or if there
 * is none to standard error. */
bool run_tool(Strings command, Error *error);
/* Runs the commands side by side, waits for all, and reports the first that failed. */
bool run_tools(const Strings *commands, int count, Error *error);

#endif
