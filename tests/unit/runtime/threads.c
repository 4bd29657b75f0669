/* The thread pool. Tasks write plain memory, so ThreadSanitizer checks the pool's ordering too. */
#include "runtime/core/sluice_threads.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { MOST_TASKS = 67, THREADS = 4 };

static void count_call(void *calls, int index) {
    ((int *)calls)[index]++;
}

static bool runs_each_task_once(const sluice_pool *pool, int regions) {
    for (int region = 0; region < regions; region++) {
        int calls[MOST_TASKS] = {0}, count = region % MOST_TASKS;
        pool->run(pool->self, count_call, calls, count);
        for (int i = 0; i < MOST_TASKS; i++)
            if (calls[i] != (i < count)) return false;
    }
    return true;
}

static void let_workers_fall_asleep(void) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

static void every_task_runs_once_in_back_to_back_regions(void **state) {
    (void)state;
    for (int threads = 1; threads <= 5; threads++) {
        const sluice_pool *pool = sluice_threads_create(threads);
        assert_int_equal(pool->version, SLUICE_POOL_VERSION);
        assert_int_equal(pool->thread_count(pool->self), threads);
        assert_true(runs_each_task_once(pool, 20000));
        sluice_threads_destroy(pool);
    }
}

static void zero_threads_means_the_usable_cpus(void **state) {
    (void)state;
    const sluice_pool *pool = sluice_threads_create(0);
    assert_in_range(pool->thread_count(pool->self), 1, sysconf(_SC_NPROCESSORS_CONF));
    sluice_threads_destroy(pool);
    assert_null(sluice_threads_create(-1));
    sluice_threads_destroy(NULL);
}

/* Each thread waits in its first task for all the others, so nothing is stolen before then. */
typedef struct Meeting {
    atomic_int arrived;
    int first_tasks[THREADS];
    pthread_t threads[THREADS];
} Meeting;

static void meet(void *argument, int index) {
    Meeting *meeting = argument;
    int place = atomic_fetch_add(&meeting->arrived, 1);
    if (place >= THREADS) return;
    meeting->first_tasks[place] = index;
    meeting->threads[place] = pthread_self();
    while (atomic_load(&meeting->arrived) < THREADS)
        sched_yield();
}

static void sleeping_workers_wake_and_start_on_their_own_shares(void **state) {
    (void)state;
    const sluice_pool *pool = sluice_threads_create(THREADS);
    for (int round = 0; round < 10; round++) {
        Meeting meeting = {0};
        pool->run(pool->self, meet, &meeting, 10 * THREADS);
        for (int i = 0; i < THREADS; i++)
            if (pthread_equal(meeting.threads[i], pthread_self()))
                assert_int_equal(meeting.first_tasks[i], 0);
        assert_int_equal(meeting.arrived, 10 * THREADS);
        let_workers_fall_asleep();
    }
    sluice_threads_destroy(pool);
}

static void wait_in_first_task(void *argument, int index) {
    atomic_int *finished = argument;
    while (index == 0 && atomic_load(finished) < MOST_TASKS - 1)
        sched_yield();
    atomic_fetch_add(finished, 1);
}

static void the_share_of_a_stalled_thread_is_stolen(void **state) {
    (void)state;
    const sluice_pool *pool = sluice_threads_create(2);
    atomic_int finished = 0;
    pool->run(pool->self, wait_in_first_task, &finished, MOST_TASKS);
    assert_int_equal(finished, MOST_TASKS);
    sluice_threads_destroy(pool);
}

typedef struct Caller {
    const sluice_pool *pool;
    bool ok;
} Caller;

static void *call_pool(void *argument) {
    Caller *caller = argument;
    caller->ok = runs_each_task_once(caller->pool, 3000);
    return NULL;
}

static void call_pool_from_task(void *callers, int index) {
    call_pool((Caller *)callers + index);
}

static void concurrent_and_nested_callers_share_a_pool(void **state) {
    (void)state;
    const sluice_pool *pool = sluice_threads_create(3);
    Caller callers[2 * THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < 2 * THREADS; i++)
        callers[i] = (Caller){pool, false};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_pool, &callers[i]), 0);
    pool->run(pool->self, call_pool_from_task, callers + THREADS, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2 * THREADS; i++)
        assert_true(callers[i].ok);
    sluice_threads_destroy(pool);
}

/* The workers may be spinning or asleep when the fork leaves them behind. */
static void the_child_of_a_fork_uses_and_destroys_a_pool(void **state) {
    (void)state;
    const sluice_pool *pool = sluice_threads_create(8);
    for (int is_asleep = 0; is_asleep < 2; is_asleep++) {
        assert_true(runs_each_task_once(pool, MOST_TASKS));
        if (is_asleep) let_workers_fall_asleep();
        pid_t child = fork();
        if (child == 0) {
            signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on to the other tests */
            alarm(60);
            bool ok = runs_each_task_once(pool, 1000);
            sluice_threads_destroy(pool);
            _exit(!ok);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    assert_true(runs_each_task_once(pool, 1000));
    sluice_threads_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_in_back_to_back_regions),
        cmocka_unit_test(the_child_of_a_fork_uses_and_destroys_a_pool),
        cmocka_unit_test(zero_threads_means_the_usable_cpus),
        cmocka_unit_test(sleeping_workers_wake_and_start_on_their_own_shares),
        cmocka_unit_test(the_share_of_a_stalled_thread_is_stolen),
        cmocka_unit_test(concurrent_and_nested_callers_share_a_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
