/* What the user sees of a run, on standard error: a bar on a terminal, and lines anywhere else. */
#ifndef SLUICE_RUNTIME_TRAIN_PROGRESS_H
#define SLUICE_RUNTIME_TRAIN_PROGRESS_H

#include "runtime/train/step.h"

typedef struct Progress {
    bool is_terminal, shows_bar;
    int64_t first_step, steps;
    double started, shown; /* on the clock */
    double loss_sum;       /* since it was last shown */
    int64_t loss_count;
} Progress;

void progress_start(Progress *progress, int64_t step, int64_t steps);
double progress_seconds(const Progress *progress);

/* Counts a step. It is shown, and the result is true, if it is time to or if there is a
 * `validation`, which may be NULL. */
bool progress_step(Progress *progress, int64_t step, double loss, const Measures *validation);
/* Takes the bar away, before something else is printed. */
void progress_clear(Progress *progress);

#endif
