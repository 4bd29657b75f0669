/* A thread pool for generated code. To use it in your own project, copy this file, sluice_threads.c
 * and sluice_pool.h; they need C11 with its atomics, and POSIX threads or Windows. */
#ifndef SLUICE_THREADS_H
#define SLUICE_THREADS_H

#include "sluice_pool.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The CPUs that this process may use: those of its affinity, but no more than its control groups'
 * quota, rounded up. It shares the quota with `processes` in all, itself included, and likewise the
 * CPUs, unless it is bound to some. */
int sluice_threads_usable_cpus(int processes);

/* A pool of `count` threads, the caller's included; 0 means one for each CPU that this process may
 * use. If the system refuses some threads the pool is smaller. Returns NULL, which generated code
 * takes as one thread, when `count` is negative or memory runs out.
 *
 * Any number of models and threads may share a pool: a caller that finds it busy runs its own
 * tasks. Running tasks allocates nothing and takes no lock, except on macOS to wake a worker.
 *
 * The child of a fork may use and destroy the pool, but runs all the tasks on its one thread. */
const sluice_pool *sluice_threads_create(int count);

/* No call may be using the pool, which may be NULL. */
void sluice_threads_destroy(const sluice_pool *handle);

#ifdef __cplusplus
}
#endif

#endif
