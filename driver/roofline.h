/* What this machine can do at best, on the threads of a pool, which may be NULL. */
#ifndef SLUICE_DRIVER_ROOFLINE_H
#define SLUICE_DRIVER_ROOFLINE_H

#include "runtime/core/sluice_pool.h"

typedef struct Limits {
    double flops, bytes; /* in a second: of multiply-adds, and read from beyond the caches */
} Limits;

Limits measure_limits(const sluice_pool *pool);

#endif
