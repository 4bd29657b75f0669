/* Checks that a pool has its threads, and that a worker wakes from sleep to take a task. */
#include "sluice_threads.h"

#include <stdatomic.h>

#if defined(_WIN32)
#include <windows.h>
#define SLEEP(milliseconds) Sleep(milliseconds)
#else
#include <unistd.h>
#define SLEEP(milliseconds) usleep(1000 * (milliseconds))
#endif

#if defined(REFUSES_SEMAPHORES)
int sem_init(void *semaphore, int is_shared, unsigned value) {
    return -1;
}
#endif

enum { THREADS = 4 };

/* Returns only when every task has started, so each must have a thread of its own. */
static void meet(void *argument, int index) {
    atomic_int *started = argument;
    atomic_fetch_or(started, 1 << index);
    while (atomic_load(started) != (1 << THREADS) - 1)
        SLEEP(1);
}

int main(void) {
    const sluice_pool *pool = sluice_threads_create(THREADS);
    if (pool->thread_count(pool->self) != THREADS) return 1;
    SLEEP(50);
    atomic_int started = 0;
    pool->run(pool->self, meet, &started, THREADS);
    SLEEP(50);
    sluice_threads_destroy(pool);
    return sluice_threads_usable_cpus(1) >= 1 ? 0 : 2;
}
