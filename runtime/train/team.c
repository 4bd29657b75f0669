/* The team of one, and how any team shares a failure. */
#include "runtime/train/team.h"

#include <stdlib.h>

/* NOLINTBEGIN(readability-non-const-parameter) */
static void keep_floats(float *values, size_t count) {
    (void)values, (void)count;
}

static void keep_doubles(double *values, size_t count) {
    (void)values, (void)count;
}
/* NOLINTEND(readability-non-const-parameter) */

static void keep_bytes(void *bytes, size_t size) {
    (void)bytes, (void)size;
}

Team team_alone(void) {
    return (Team){0, 1, 1, keep_floats, keep_doubles, keep_bytes};
}

bool team_check_launch(const Team *team, Error *error) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *launched = getenv(variables[i]);
        if (launched && strtol(launched, NULL, 10) > team->size)
            return fail_as(error, FAULT_USAGE,
                           "%s ranks were started, but this program has no MPI; make one that "
                           "has with `sluice build --trainer --mpi`",
                           launched);
    }
    return true;
}

bool team_agree(const Team *team, Error *error) {
    double failures = error->fault != FAULT_NONE;
    team->sum_doubles(&failures, 1);
    if (failures == 0) return true;
    double *faults = NEW_ARRAY(error->arena, double, team->size);
    faults[team->rank] = error->message ? error->fault : FAULT_NONE;
    team->sum_doubles(faults, (size_t)team->size);
    int first = 0;
    while (first < team->size - 1 && faults[first] == 0)
        first++;
    if (first != team->rank) *error = (Error){.arena = error->arena, .fault = (Fault)faults[first]};
    return false;
}
