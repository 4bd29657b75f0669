/* What the command line said, and the subcommands that act on it. */
#ifndef SLUICE_DRIVER_OPTIONS_H
#define SLUICE_DRIVER_OPTIONS_H

#include "compiler/artifact.h"
#include "runtime/run/request_flags.h"
#include "runtime/text/generate.h"
#include "runtime/train/settings.h"

/* A field that no flag set is zero, and each subcommand supplies its own default. */
typedef struct Options {
    CompileOptions compile;
    ArtifactOptions artifact; /* emit, build and import */
    Request request;          /* It repeats the weights and the stream of `compile`. */

    TrainSettings training;             /* train */
    GenerateSettings generating;        /* generate */
    const char *after, *format;         /* dump */
    bool dumps_all, shows_source_lines; /* dump */
    const char *passes;                 /* opt */
    double tolerance;                   /* check */
    double seconds;                     /* bench */
    bool json;                          /* bench */
} Options;

typedef struct Command {
    const char *name;
    const char *summary;     /* a line for the list of commands */
    const char *usage;       /* what follows the name */
    const char *description; /* lines, each with its ending */
    const char *example;
    const Flag *flags; /* the subcommand's own flags, which set Options */
    int flag_count;
    bool lists_passes;      /* Its help lists the passes. */
    bool trains;            /* takes the flags of TrainSettings too */
    bool generates;         /* takes the flags of GenerateSettings too */
    bool tries_dimensions;  /* its --dim gives sizes to try, and fixes none */
    bool relies_on_weights; /* as in CompileOptions */
    bool (*run)(const Options *options, Error *error);
} Command;

extern const Command run_command, build_command, emit_command, dump_command, opt_command,
    explain_command, check_command, bench_command, train_command, generate_command, import_command;

#define OPTION(field) offsetof(Options, field)

/* Flags that several subcommands have. */
#define STREAM_FLAG(help)                                                                          \
    { FLAG_TEXT, 0, "stream", "DIM", OPTION(compile.stream), help }
#define VJP_FLAG(help)                                                                             \
    { FLAG_SWITCH, 0, "vjp", NULL, OPTION(compile.derives_vjp), help }
#define CHUNK_FLAG(help)                                                                           \
    { FLAG_COUNT, 0, "chunk", "N", OPTION(request.chunk), help }
#define BACKEND_FLAG(help)                                                                         \
    { FLAG_TEXT, 0, "backend", "NAME", OPTION(compile.backend), help }
#define LINK_FLAG                                                                                  \
    {                                                                                              \
        FLAG_LIST, 0, "link", "FILE|-lNAME", OPTION(compile.linked),                               \
            "defines C functions that the model calls: .c, .o, .a or .so"                          \
    }
#define FREEZE_FLAG                                                                                \
    {                                                                                              \
        FLAG_LIST, 0, "freeze", "PATTERN", OPTION(compile.frozen),                                 \
            "parameters that stay as they are, such as 'encoder.*'"                                \
    }
#define PREFIX_FLAG                                                                                \
    {                                                                                              \
        FLAG_TEXT, 0, "prefix", "NAME", OPTION(compile.prefix),                                    \
            "starts every name in the header (default: the output's name)"                         \
    }

#endif
