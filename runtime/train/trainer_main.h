/* The command line of a standalone trainer. `sluice build --trainer` writes the `main` that calls
 * one of the first two. Each returns the exit status. */
#ifndef SLUICE_RUNTIME_TRAIN_TRAINER_MAIN_H
#define SLUICE_RUNTIME_TRAIN_TRAINER_MAIN_H

#include "runtime/run/compiled.h"
#include "runtime/train/train.h"

int trainer_main(const Trainable *trainable, const ModelFunctions *functions, int argc,
                 char **argv);
int mpi_trainer_main(const Trainable *trainable, const ModelFunctions *functions, int argc,
                     char **argv);
int trainer_main_in_team(const Trainable *trainable, const ModelFunctions *functions,
                         const Team *team, int argc, char **argv);

#endif
