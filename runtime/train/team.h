/* The processes that train together. Every one of them makes the same calls, in the same order. */
#ifndef SLUICE_RUNTIME_TRAIN_TEAM_H
#define SLUICE_RUNTIME_TRAIN_TEAM_H

#include "support/diagnostic.h"

typedef struct Team {
    int rank, size;
    int neighbours; /* the ranks on this machine, this one included */
    void (*sum_floats)(float *values, size_t count);
    void (*sum_doubles)(double *values, size_t count);
    void (*broadcast)(void *bytes, size_t size); /* from rank 0 */
} Team;

/* A team of one. */
Team team_alone(void);
/* Fails if a launcher started more processes than the team has: each would train by itself. */
bool team_check_launch(const Team *team, Error *error);

/* Whether no rank has an error. Otherwise all get the fault, but only one keeps a message, so that
 * it is reported once. */
bool team_agree(const Team *team, Error *error);

#endif
