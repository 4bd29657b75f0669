/* A module made ready to run in this process, on any back end. */
#ifndef SLUICE_COMPILER_PROGRAM_H
#define SLUICE_COMPILER_PROGRAM_H

#include "compiler/backend.h"
#include "compiler/interpreted.h"
#include "runtime/run/compiled.h"

typedef struct Program {
    const Model *model;
    Engine engine; /* for runtime/run/runner.h */
    const Backend *backend;
    const LoopModule *loops; /* NULL on the interpreter */
    Compiled compiled;       /* unused on the interpreter */

    Interpreted interpreted;
    Parameters declared; /* the module's table, as it was given */
    TensorStore store;
    Externals externals;
    void *code;
} Program;

/* The program uses the module up, and lives in the module's arena. The interpreter runs the module
 * as it is, unless it has to stream, which takes the graph passes. Gives NULL after an error. A
 * program starts with one thread and without weights. */
Program *program_create(Module *module, const CompileOptions *options, Error *error);
/* The program may be NULL. */
void program_destroy(Program *program);

/* A count of 0 stands for every available CPU. Returns how many threads there are. */
int program_set_threads(Program *program, int count);

/* `parameters` goes by position in the table that the module had when it was given. */
bool program_load_arrays(Program *program, const Array *parameters, Error *error);

typedef struct ArrayJob {
    const char *entry;         /* NULL for `forward`, or the only one */
    const int64_t *dimensions; /* in the order of the entry's */
    const Array *arguments;
    const int64_t *chunks; /* as in Job: without any, the run is whole */
    int chunk_count;
} ArrayJob;

/* Values pass through their native types, and results and scratch memory start out as NaN. The
 * caller frees `results`, which are zeroed after an error. */
bool program_run_arrays(Program *program, const ArrayJob *job, Array *results, Error *error);

#endif
