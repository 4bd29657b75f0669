/* The training loop of `sluice train` and of standalone trainers.
 *
 *   train      the loop: when to validate, save and stop
 *   step       one update or validation        call        entries bound to their tensors
 *   state      parameters and optimiser state  gradients   summed over batches and ranks
 *   feed       a loss and its examples         batch       the arguments that hold them
 *   dataset    rows and windows of files       generator   the entry `sample`
 *   order      keys and shuffling              team, mpi   the ranks
 *   sizes      the entry `sample_sizes`
 *   records    the files: checkpoint, journal (the CSV) and curve (the SVG)
 */
#ifndef SLUICE_RUNTIME_TRAIN_TRAIN_H
#define SLUICE_RUNTIME_TRAIN_TRAIN_H

#include "runtime/train/settings.h"
#include "runtime/train/team.h"

typedef struct Trainable {
    const Model *model;      /* the entries of compiler/training.h */
    const Model *weights;    /* has just the table of parameters */
    const char *fingerprint; /* a hash of the user's code and constants, as SCHEME:DIGITS */
    Strings dimensions;      /* NAME=SIZE, as they were given to the compiler */
} Trainable;

/* `settings` are complete. A run that a signal stops has succeeded; see interrupt_pass_on. */
bool train(const Trainable *trainable, const Engine *engine, const TrainSettings *settings,
           const Team *team, Error *error);

#endif
