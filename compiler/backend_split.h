/* Cuts a module for several targets into modules that can be compiled side by side. */
#ifndef SLUICE_COMPILER_BACKEND_SPLIT_H
#define SLUICE_COMPILER_BACKEND_SPLIT_H

#include "ir/loop/loop.h"

/* Moves the code for one of the wider targets into a new module, which exports the functions by
 * which other targets' code enters it. `module` keeps only their declarations. A private function
 * that both need is in both. */
LoopModule *split_off_target(LoopModule *module, const Target *target);

#endif
