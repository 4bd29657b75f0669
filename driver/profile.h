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
    bool is_timing;
} Profile;

Profile *profile_create(const LoopModule *loops, const sluice_pool *inner);
/* Only the calls between these two count. */
void profile_resume(Profile *profile);
void profile_pause(Profile *profile);
void profile_clear(Profile *profile);
/* The rows add up to `call_seconds`, the typical time of one of the calls. */
void profile_print(const Profile *profile, double calls, double call_seconds);

#endif
