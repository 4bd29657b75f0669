/* The validation results that end a run early. */
#ifndef SLUICE_RUNTIME_TRAIN_GOAL_H
#define SLUICE_RUNTIME_TRAIN_GOAL_H

#include "runtime/train/step.h"

typedef struct Goal {
    int metric;
    double bound;
    bool is_upper;
} Goal;

typedef VECTOR(Goal) Goals;

bool goals_parse(Goals *goals, const TrainSettings *settings, Strings metrics, Error *error);
/* Whether there are goals, and all are met. */
bool goals_are_met(Goals goals, const Measures *validated);

#endif
