/* The stages that a loaded module goes through. Nothing else in the compiler or the command runs a
 * pass. Each stage changes the module in place. */
#ifndef SLUICE_COMPILER_STAGES_H
#define SLUICE_COMPILER_STAGES_H

#include "compiler/options.h"
#include "ir/kernel/kernel.h"
#include "ir/loop/loop.h"

/* The passes in order, the lowering included. Both give NULL past the end. */
const char *pass_name(int index);
const char *pass_summary(int index);

/* Finds a mistake in the target or the quantisation before any work is done. */
bool check_pass_options(const CompileOptions *options, Error *error);

/* Is called after each pass. `kernels` and `loops` are NULL until a pass has made them. */
typedef struct Observer {
    void (*observe)(void *context, const char *pass, const Module *module,
                    const KernelModule *kernels, const LoopModule *loops);
    void *context;
} Observer;

/* Runs all the graph passes. `observer` may be NULL, here and below. */
bool optimize(Module *module, const CompileOptions *options, const Observer *observer,
              Error *error);
/* Takes an optimised module to the loop IR, or gives NULL. */
LoopModule *lower(Module *module, const CompileOptions *options, const Observer *observer,
                  Error *error);
/* Runs both of those stages. */
LoopModule *optimize_and_lower(Module *module, const CompileOptions *options, Error *error);

/* Expands the gradients, which the interpreter and all other passes need, and then runs just the
 * named graph passes. */
bool apply_passes(Module *module, Strings names, const CompileOptions *options, Error *error);

/* Rolls even short runs of steps into loops. Returns whether there were any. */
bool roll_short_loops(Module *module);

/* The front end's StreamDeriver, for the language's `stream`. Its context is the CompileOptions. */
bool derive_stream_forms(const void *options, Module *module, Function *whole,
                         const Size *dimension, const Function **forms, Error *error);

#endif
