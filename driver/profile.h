/* Where a profiled program's time goes. It stands between the program and its pool. */
#ifndef SLUICE_DRIVER_PROFILE_H
#define SLUICE_DRIVER_PROFILE_H

#include "ir/loop/loop.h"
#include "runtime/core/sluice_pool.h"

typedef struct Profile {
    sluice_pool pool;         /* for the program's context */
    const sluice_pool *inner; /* or NULL */
    const LoopModule *loops;
    struct Tally *tallies; /* for each site */
    double last_mark;
} Profile;

Profile *profile_create(const LoopModule *loops, const sluice_pool *inner);
/* Before each run of calls. */
void profile_resume(Profile *profile);
void profile_clear(Profile *profile);
void profile_print(const Profile *profile, double calls);

#endif
