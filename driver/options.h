/* What the command line said, and the subcommands that act on it. */
#ifndef SLUICE_DRIVER_OPTIONS_H
#define SLUICE_DRIVER_OPTIONS_H

#include "driver/externals.h"
#include "runtime/host/request.h"
#include "runtime/host/request_flags.h"
#include "runtime/host/text/generate.h"
#include "runtime/host/train/settings.h"

/* A field that no flag set is zero, and each subcommand supplies its own default. */
typedef struct Options {
    const char *program; /* how this command was called */
    Source model;        /* read once, since it may be a pipe */
    Strings entries, defines, dimensions, include_paths, enabled, disabled;
    const char *target, *backend;
    Strings states;                     /* of an ONNX model */
    bool shows_state;                   /* likewise */
    Strings data_paths;                 /* the files that it has external data in */
    const struct Options *untranslated; /* the options before an ONNX model became source text */
    const char *quantization;
    bool uses_blas, derives_vjp;
    Request request;
    Strings linked; /* run, check, bench and build */
    Strings frozen; /* train and build: patterns of parameter names */

    const char *output, *prefix;        /* emit and build */
    const char *to, *triple, *cpu;      /* emit */
    const char *depfile;                /* emit */
    bool inlines_weights;               /* emit */
    bool is_shared, is_static;          /* build */
    bool is_trainer, uses_mpi;          /* build */
    TrainSettings training;             /* train */
    GenerateSettings generating;        /* generate */
    const char *after, *format;         /* dump */
    bool dumps_all, shows_source_lines; /* dump */
    const char *passes;                 /* opt */
    double tolerance;                   /* check */
    double seconds;                     /* bench */
    bool json, profiles;                /* bench */
} Options;

static inline Links links_of(const Options *options) {
    return (Links){options->linked, options->include_paths, options->uses_blas};
}

typedef struct Command {
    const char *name;
    const char *summary;     /* a line for the list of commands */
    const char *usage;       /* what follows the name */
    const char *description; /* lines, each with its ending */
    const char *example;
    const Flag *flags; /* its own, which set Options */
    int flag_count;
    bool lists_passes;     /* in its help */
    bool trains;           /* takes the flags of TrainSettings too */
    bool generates;        /* and those of GenerateSettings */
    bool tries_dimensions; /* its --dim gives sizes to try, and fixes none */
    bool (*run)(const Options *options, Error *error);
} Command;

extern const Command run_command, build_command, emit_command, dump_command, opt_command,
    explain_command, check_command, bench_command, train_command, generate_command, import_command;

#define OPTION(field) offsetof(Options, field)

/* Flags that several subcommands have. */
#define STREAM_FLAG(help)                                                                          \
    { FLAG_TEXT, 0, "stream", "DIM", OPTION(request.stream), help }
#define VJP_FLAG(help)                                                                             \
    { FLAG_SWITCH, 0, "vjp", NULL, OPTION(derives_vjp), help }
#define CHUNK_FLAG(help)                                                                           \
    { FLAG_COUNT, 0, "chunk", "N", OPTION(request.chunk), help }
#define BACKEND_FLAG(help)                                                                         \
    { FLAG_TEXT, 0, "backend", "NAME", OPTION(backend), help }
#define LINK_FLAG                                                                                  \
    {                                                                                              \
        FLAG_LIST, 0, "link", "FILE|-lNAME", OPTION(linked),                                       \
            "defines C functions that the model calls: .c, .o, .a or .so"                          \
    }
#define FREEZE_FLAG                                                                                \
    {                                                                                              \
        FLAG_LIST, 0, "freeze", "PATTERN", OPTION(frozen),                                         \
            "parameters that stay as they are, such as 'encoder.*'"                                \
    }
#define PREFIX_FLAG                                                                                \
    {                                                                                              \
        FLAG_TEXT, 0, "prefix", "NAME", OPTION(prefix),                                            \
            "starts every name in the header (default: the output's name)"                         \
    }

#endif
