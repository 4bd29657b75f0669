/* The library's options. They are kept as the words of a command line, and parsed for each job. */
#ifndef SLUICE_COMPILER_API_OPTIONS_H
#define SLUICE_COMPILER_API_OPTIONS_H

#include "compiler/api/guard.h"
#include "compiler/artifact.h"

/* Zeroed options are empty. */
struct sluice_options {
    Arena arena;
    Strings words;              /* --NAME=VALUE or --NAME */
    VECTOR(HostTensor) weights; /* Of two with one name, the later counts. */
};

/* Copies all of `more`, which may be NULL, to the end of `options`. */
void options_append(sluice_options *options, const sluice_options *more);

/* What the options of one job come to. */
typedef struct Settings {
    CompileOptions compile;
    ArtifactOptions artifact;
    Strings differentiated; /* the results that take a cotangent */
    bool has_variable_weights;
} Settings;

/* Applies `options` and then `more`, which may be NULL. The settings refer to neither. */
bool settings_parse(Settings *settings, const sluice_options *options, const sluice_options *more,
                    Error *error);

#endif
