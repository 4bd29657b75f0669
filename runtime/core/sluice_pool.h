/* The interface through which generated code uses threads. Every generated header repeats this
 * definition under the same guard, so that one pool serves any number of models. */
#ifndef SLUICE_POOL_VERSION
#define SLUICE_POOL_VERSION 1

typedef struct sluice_pool {
    int version; /* SLUICE_POOL_VERSION */
    void *self;
    /* How many threads `run` can use, the caller's included. */
    int (*thread_count)(void *self);
    /* Calls task(argument, i) once for each i below count, on any threads and in any order, and
     * returns when all are done. */
    void (*run)(void *self, void (*task)(void *argument, int index), void *argument, int count);
} sluice_pool;

#endif
