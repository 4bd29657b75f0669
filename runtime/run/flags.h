/* Command lines, parsed and described by tables. */
#ifndef SLUICE_RUNTIME_RUN_FLAGS_H
#define SLUICE_RUNTIME_RUN_FLAGS_H

#include "support/diagnostic.h"
#include "support/vector.h"

#include <stdint.h>
#include <stdio.h>

/* What a flag takes, and the type of the field that it sets. The last of a repeated flag counts,
 * except in a list. */
typedef enum FlagKind {
    FLAG_SWITCH,   /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_LIST,     /* Strings */
    FLAG_NUMBER,   /* int64_t, from 0 */
    FLAG_COUNT,    /* int64_t, from 1 to INT32_MAX */
    FLAG_QUANTITY, /* double, positive */
} FlagKind;

typedef struct Flag {
    FlagKind kind;
    char letter;       /* or 0 */
    const char *name;  /* without its dashes */
    const char *value; /* as the help shows it; NULL for a switch */
    size_t offset;     /* of the field */
    const char *help;
} Flag;

typedef struct FlagGroup {
    const char *title;
    const Flag *flags;
    int count;
    void *fields; /* the structure that the offsets are in */
} FlagGroup;

typedef struct CommandLine {
    bool wants_help;
    Strings operands; /* the words that are no flags */
} CommandLine;

/* Takes `-o X`, `-oX`, `--output X` and `--output=X`; `--` ends the flags. */
bool flags_parse(const FlagGroup *groups, int group_count, Strings words, CommandLine *line,
                 Error *error);
void flags_print(FILE *out, const FlagGroup *groups, int group_count);

/* NAME=VALUE. `name` is NULL if there is no `=`, or a `/` comes before it, as in a path. */
typedef struct Assignment {
    const char *name, *value;
} Assignment;

Assignment assignment_split(Arena *arena, const char *text);
/* A decimal integer in the range, for the flag or thing called `what`. */
bool parse_integer(const char *text, int64_t least, int64_t most, const char *what, int64_t *value,
                   Error *error);

/* Makes a closed pipe, or a limit on the size of files, an error of the write that meets it. Their
 * signals would end the program before it has removed its temporary files. */
void begin_command(Arena *job);
/* Reports the error, or a failure to write to standard output, and gives the exit status. */
int finish_command(const char *program, Error *error);

#endif
