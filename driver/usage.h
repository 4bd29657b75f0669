/* The subcommands with their flags, and all that is printed from those tables. */
#ifndef SLUICE_DRIVER_USAGE_H
#define SLUICE_DRIVER_USAGE_H

#include "driver/options.h"

/* Both give NULL if there is none. */
const Command *command_at(int index);
const Command *command_named(const char *name);

/* A subcommand's own groups, of which some are empty, then those that all subcommands share. */
enum { OWN_GROUP_COUNT = 3, SHARED_GROUP_COUNT = 2 };
typedef struct CommandFlags {
    FlagGroup groups[OWN_GROUP_COUNT + SHARED_GROUP_COUNT];
} CommandFlags;

CommandFlags command_flags(const Command *command, Options *options);

void print_overview(FILE *out);
void print_help(const Command *command);
void print_man_page(const char *version);
void print_bash_completion(void);

#endif
