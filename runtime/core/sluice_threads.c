/* A thread pool for parallel regions that last microseconds and come back to back.
 *
 * A region's indices are dealt into one contiguous share for each thread. A thread takes its own
 * from the front, so that successive regions find their data in the same core's cache, and then
 * steals from the back of the others'. The caller waits for tasks, never for threads: the share of
 * a worker that is asleep or descheduled is simply stolen. A worker that is descheduled inside a
 * task does hold it up, and one that takes the last free core leaves the caller to share a busy
 * one. So the caller keeps an account, and works alone while the others cost more than they save.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity and             \
                       RUSAGE_THREAD */
#endif

#include "sluice_threads.h"

#include <limits.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the pool needs from the system: threads, a clock, and an alarm that wakes one sleeper. */

static void *work(void *argument);

#if defined(_WIN32)
#include <process.h>
#include <windows.h>

typedef HANDLE Thread, Alarm;
typedef DWORD ThreadId;

static long this_process(void) {
    return (long)GetCurrentProcessId();
}
static ThreadId this_thread(void) {
    return GetCurrentThreadId();
}
static bool is_same_thread(ThreadId left, ThreadId right) {
    return left == right;
}
static void yield_core(void) {
    SwitchToThread();
}

static int64_t nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * 1000000000 +
           ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
}

static bool create_alarm(Alarm *alarm) {
    *alarm = CreateEventW(NULL, FALSE, FALSE, NULL);
    return *alarm != NULL;
}

static void await_alarm(Alarm *alarm) {
    WaitForSingleObject(*alarm, INFINITE);
}
static void ring_alarm(Alarm *alarm) {
    SetEvent(*alarm);
}
static void destroy_alarm(Alarm *alarm) {
    CloseHandle(*alarm);
}

static unsigned __stdcall enter_thread(void *argument) {
    work(argument);
    return 0;
}

static bool start_thread(Thread *thread, void *argument) {
    *thread = (HANDLE)_beginthreadex(NULL, 0, enter_thread, argument, 0, NULL);
    return *thread != NULL;
}

static void join_thread(Thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

#else
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#if defined(__APPLE__) /* It declares unnamed semaphores as deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#endif

typedef pthread_t Thread, ThreadId;

/* A semaphore needs no lock. Where the system refuses one, as macOS does, a condition stands in. */
typedef struct Alarm {
    bool has_semaphore, is_ringing;
    sem_t semaphore;
    pthread_mutex_t lock;
    pthread_cond_t condition;
    long process;
} Alarm;

static long this_process(void) {
    return (long)getpid();
}
static ThreadId this_thread(void) {
    return pthread_self();
}
static bool is_same_thread(ThreadId left, ThreadId right) {
    return pthread_equal(left, right);
}
static void yield_core(void) {
    sched_yield();
}

static int64_t in_nanoseconds(struct timespec clock) {
    return (int64_t)clock.tv_sec * 1000000000 + clock.tv_nsec;
}

static int64_t nanoseconds(void) {
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return in_nanoseconds(clock);
}

static bool create_alarm(Alarm *alarm) {
    alarm->has_semaphore = sem_init(&alarm->semaphore, 0, 0) == 0;
    if (alarm->has_semaphore) return true;
    alarm->is_ringing = false;
    alarm->process = this_process();
    if (pthread_mutex_init(&alarm->lock, NULL) != 0) return false;
    if (pthread_cond_init(&alarm->condition, NULL) == 0) return true;
    pthread_mutex_destroy(&alarm->lock);
    return false;
}

static void await_alarm(Alarm *alarm) {
    if (alarm->has_semaphore) {
        while (sem_wait(&alarm->semaphore) != 0) {
        }
        return;
    }
    pthread_mutex_lock(&alarm->lock);
    while (!alarm->is_ringing)
        pthread_cond_wait(&alarm->condition, &alarm->lock);
    alarm->is_ringing = false;
    pthread_mutex_unlock(&alarm->lock);
}

/* The child of a fork has nobody to wake, and may have inherited the lock while it was held. */
static void ring_alarm(Alarm *alarm) {
    if (alarm->has_semaphore) {
        sem_post(&alarm->semaphore);
    } else if (alarm->process == this_process()) {
        pthread_mutex_lock(&alarm->lock);
        alarm->is_ringing = true;
        pthread_mutex_unlock(&alarm->lock);
        pthread_cond_signal(&alarm->condition);
    }
}

static void destroy_alarm(Alarm *alarm) {
    if (alarm->has_semaphore) {
        sem_destroy(&alarm->semaphore);
        return;
    }
    pthread_cond_destroy(&alarm->condition);
    pthread_mutex_destroy(&alarm->lock);
}

/* The thread inherits a mask that leaves the program's signals to the program's own threads. */
static bool start_thread(Thread *thread, void *argument) {
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    bool has_started = pthread_create(thread, NULL, work, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return has_started;
}

static void join_thread(Thread thread) {
    pthread_join(thread, NULL);
}
#endif

/* The pool */

enum {
    CACHE_LINE = 128, /* some processors fetch 64-byte lines in pairs */
    SPIN_NANOSECONDS = 100000,
    PAUSES_PER_CLOCK_READING = 64,
    AUDIT_NANOSECONDS = 1000000,
    FIRST_CREDIT_NANOSECONDS = 1000000,
    MOST_CREDIT_NANOSECONDS = 10000000,
    MOST_ALONE_PER_DEBT = 32
};

typedef void Task(void *argument, int index);

/* All that a thread needs to start a region arrives in one cache line. */
typedef struct Share {
    alignas(CACHE_LINE) _Atomic uint64_t range; /* unclaimed indices: end << 32 | first */
    atomic_uint region;                         /* changes when the share is dealt */
    /* Read only by a thread that holds a claim, which keeps the region from ending. */
    Task *task;
    void *argument;
} Share;

typedef struct Member {
    Share share;
    alignas(CACHE_LINE) atomic_bool is_asleep;
    Alarm alarm;
    Thread thread;
    struct Pool *pool;
} Member;

/* What the system has counted for a thread. */
typedef struct Usage {
    ThreadId thread;
    int64_t taken_at, running; /* in nanoseconds */
    long sleeps, preemptions;
} Usage;

typedef struct Pool {
    sluice_pool handle;
    void *allocation; /* which holds the pool at its first aligned address */
    atomic_int size;
    atomic_bool is_stopping;
    long process; /* the one that has the workers */
    alignas(CACHE_LINE) atomic_bool is_busy;
    atomic_int sleepers;
    unsigned region;
    int64_t credit, alone_until; /* in nanoseconds */
    int alone_per_debt;
    Usage usage;
    alignas(CACHE_LINE) atomic_int unfinished;
    Member members[]; /* the first is whichever thread calls `run` */
} Pool;

static int pool_size(void *self) {
    Pool *pool = self;
    return atomic_load_explicit(&pool->size, memory_order_relaxed);
}

/* Spinning */

typedef struct Spin {
    unsigned pauses;
    int64_t deadline;
} Spin;

/* Pauses once. Returns false when the time for spinning is up. */
static bool keep_spinning(Spin *spin) {
#if defined(_WIN32)
    YieldProcessor();
#elif defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    if (++spin->pauses % PAUSES_PER_CLOCK_READING != 0) return true;
    int64_t now = nanoseconds();
    if (!spin->deadline) spin->deadline = now + SPIN_NANOSECONDS;
    return now < spin->deadline;
}

/* Taking tasks */

/* Returns an index, or -1. A thread that was descheduled here may resume in a later region; the
 * range alone says what is unclaimed, so its claim is then a sound one on that region. */
static int claim(Share *share, bool is_own) {
    uint64_t range = atomic_load_explicit(&share->range, memory_order_relaxed);
    for (;;) {
        uint32_t first = (uint32_t)range, end = (uint32_t)(range >> 32);
        if (first == end) return -1;
        uint64_t rest = is_own ? range + 1 : range - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&share->range, &range, rest, memory_order_acquire,
                                                  memory_order_relaxed))
            return (int)(is_own ? first : end - 1);
    }
}

/* Returns how many tasks it ran. */
static int drain(Pool *pool, Share *share, bool is_own) {
    int finished = 0;
    for (int index; (index = claim(share, is_own)) >= 0; finished++)
        share->task(share->argument, index);
    if (finished) atomic_fetch_sub_explicit(&pool->unfinished, finished, memory_order_release);
    return finished;
}

static bool is_finished(Pool *pool) {
    return atomic_load_explicit(&pool->unfinished, memory_order_acquire) == 0;
}

static void steal(Pool *pool, int rank) {
    int size = pool_size(pool);
    for (int step = 1; step < size && !is_finished(pool); step++)
        drain(pool, &pool->members[(rank + step) % size].share, false);
}

/* Workers */

static unsigned current_region(Member *member) {
    return atomic_load_explicit(&member->share.region, memory_order_acquire);
}

/* This and wake_sleepers both modify `sleepers`, so one of them sees what the other did before:
 * either the worker finds the new region or the caller finds the worker asleep. Whoever clears
 * `is_asleep` decides whether the alarm rings. */
static void sleep_unless_dealt(Member *member, unsigned seen) {
    atomic_store(&member->is_asleep, true);
    atomic_fetch_add(&member->pool->sleepers, 1);
    if (current_region(member) == seen || !atomic_exchange(&member->is_asleep, false))
        await_alarm(&member->alarm);
    atomic_fetch_sub(&member->pool->sleepers, 1);
}

static unsigned await_region(Member *member, unsigned seen) {
    Spin spin = {0};
    unsigned region;
    while ((region = current_region(member)) == seen) {
        if (keep_spinning(&spin)) continue;
        sleep_unless_dealt(member, seen);
        spin = (Spin){0};
    }
    return region;
}

static void *work(void *argument) {
    Member *member = argument;
    Pool *pool = member->pool;
    for (unsigned seen = 0;;) {
        seen = await_region(member, seen);
        if (atomic_load_explicit(&pool->is_stopping, memory_order_relaxed)) return NULL;
        drain(pool, &member->share, true);
        steal(pool, (int)(member - pool->members));
    }
}

/* The caller */

static void deal(Pool *pool, int members, Task *task, void *argument, int count) {
    pool->region++;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (int rank = 0; rank < members; rank++) {
        Share *share = &pool->members[rank].share;
        uint64_t first = (uint64_t)count * (uint64_t)rank / (uint64_t)members;
        uint64_t end = (uint64_t)count * ((uint64_t)rank + 1) / (uint64_t)members;
        share->task = task;
        share->argument = argument;
        atomic_store_explicit(&share->range, end << 32 | first, memory_order_release);
        atomic_store_explicit(&share->region, pool->region, memory_order_release);
    }
}

static void wake_sleepers(Pool *pool, int members) {
    if (atomic_fetch_add(&pool->sleepers, 0) == 0) return;
    for (int rank = 1; rank < members; rank++) {
        Member *member = &pool->members[rank];
        if (atomic_exchange(&member->is_asleep, false)) ring_alarm(&member->alarm);
    }
}

/* A task that takes this long may belong to a worker that is waiting for this very core. */
static void await_tasks(Pool *pool) {
    for (Spin spin = {0}; !is_finished(pool);)
        if (!keep_spinning(&spin)) yield_core();
}

static Usage read_usage(int64_t now) {
    Usage usage = {this_thread(), .taken_at = now};
#ifdef RUSAGE_THREAD
    struct rusage counted;
    struct timespec clock;
    if (getrusage(RUSAGE_THREAD, &counted) || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock))
        return usage;
    usage.running = in_nanoseconds(clock);
    usage.sleeps = counted.ru_nvcsw;
    usage.preemptions = counted.ru_nivcsw;
#endif
    return usage;
}

/* How long the caller has waited for a core since it last asked, if that can be told from sleep. */
static int64_t time_preempted(Pool *pool, int64_t now) {
    Usage before = pool->usage;
    if (now - before.taken_at < AUDIT_NANOSECONDS) return 0;
    Usage after = pool->usage = read_usage(now);
    if (before.taken_at <= pool->alone_until || !is_same_thread(before.thread, after.thread) ||
        after.sleeps != before.sleeps || after.preemptions == before.preemptions)
        return 0;
    return now - before.taken_at - (after.running - before.running);
}

/* One hiccup costs little. The pause doubles with each debt, until the credit is full again. */
static void keep_account(Pool *pool, int64_t gain, int64_t now) {
    pool->credit += gain;
    if (pool->credit >= MOST_CREDIT_NANOSECONDS) {
        pool->credit = MOST_CREDIT_NANOSECONDS;
        pool->alone_per_debt = 1;
    }
    if (pool->credit >= -SPIN_NANOSECONDS) return;
    int64_t debt =
        -pool->credit < MOST_CREDIT_NANOSECONDS ? -pool->credit : MOST_CREDIT_NANOSECONDS;
    pool->alone_until = now + pool->alone_per_debt * debt;
    pool->credit = 0;
    if (pool->alone_per_debt < MOST_ALONE_PER_DEBT) pool->alone_per_debt *= 2;
}

static void run_together(Pool *pool, int members, Task *task, void *argument, int count,
                         int64_t start) {
    deal(pool, members, task, argument, count);
    wake_sleepers(pool, members);
    int64_t dealt = nanoseconds();
    int taken = drain(pool, &pool->members[0].share, true);
    int64_t worked = nanoseconds() - dealt;
    steal(pool, 0);
    await_tasks(pool);
    int64_t end = nanoseconds();
    int64_t gain = taken ? worked / taken * count - (end - start) : 0;
    /* Twice, since that time also passed for work. */
    keep_account(pool, gain - 2 * time_preempted(pool, end), end);
}

static void run(void *self, Task *task, void *argument, int count) {
    Pool *pool = self;
    int members = count < pool_size(pool) ? count : pool_size(pool);
    if (members > 1 && !atomic_exchange_explicit(&pool->is_busy, true, memory_order_acquire)) {
        int64_t now = nanoseconds();
        bool is_shared = now >= pool->alone_until;
        if (is_shared) run_together(pool, members, task, argument, count, now);
        atomic_store_explicit(&pool->is_busy, false, memory_order_release);
        if (is_shared) return;
    }
    for (int index = 0; index < count; index++)
        task(argument, index);
}

/* Counting CPUs */

#if defined(_WIN32)
int sluice_threads_usable_cpus(int processes) {
    DWORD_PTR allowed = 0, online = 0;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &online)) return 1;
    int cpus = 0;
    for (DWORD_PTR rest = allowed; rest; rest &= rest - 1)
        cpus++;
    if (allowed == online && processes > 1) cpus /= processes;
    return cpus > 1 ? cpus : 1;
}

#else
enum { MOST_PATH_BYTES = 4096, MOST_CPUS = 8192 };

static int least_of(int left, int right) {
    return left < right ? left : right;
}

/* Reads up to two numbers from a file. One that isn't there, or is a word, becomes 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[MOST_PATH_BYTES], line[64] = "", *rest = NULL;
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    FILE *file = fits ? fopen(path, "re") : NULL;
    if (file && !fgets(line, sizeof line, file)) *line = '\0';
    if (file) fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* The CPUs' worth of time that one control group allows, rounded up; INT_MAX if it sets no limit.
 */
static int quota_in_folder(const char *folder) {
    long long limit[2], period[2];
    read_numbers(folder, "cpu.max", limit);
    if (limit[0] <= 0) { /* The first version of control groups has two files. */
        read_numbers(folder, "cpu.cfs_quota_us", limit);
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    if (limit[0] <= 0 || limit[1] <= 0 || limit[0] / limit[1] >= INT_MAX) return INT_MAX;
    return (int)((limit[0] - 1) / limit[1] + 1);
}

/* A group is also limited by those above it. A container may have only its own part of the tree
 * mounted, so the group's path loses its leading folders until it names one that is there. */
static int quota_of_group(const char *root, const char *mount, const char *group) {
    char folder[MOST_PATH_BYTES];
    for (;; group += 1 + strcspn(group + 1, "/")) {
        snprintf(folder, sizeof folder, "%s%s%s", root, mount, group);
        if (!*group || access(folder, F_OK) == 0) break;
    }
    int least = quota_in_folder(folder);
    for (char *slash; (slash = strrchr(folder + strlen(root) + strlen(mount), '/'));) {
        *slash = '\0';
        least = least_of(least, quota_in_folder(folder));
    }
    return least;
}

/* The line is ID:CONTROLLERS:PATH, with no controllers in the second version of control groups. */
static int quota_of_line(const char *root, char *line) {
    char *controllers = strchr(line, ':'),
         *group = controllers ? strchr(controllers + 1, ':') : NULL;
    if (!group) return INT_MAX;
    *controllers = *group = ',';
    group[strcspn(group, "\n")] = '\0';
    if (group == controllers + 1)
        return least_of(quota_of_group(root, "", group + 1),
                        quota_of_group(root, "/unified", group + 1));
    const char *cpu = strstr(controllers, ",cpu,");
    if (!cpu || cpu > group) return INT_MAX;
    return least_of(quota_of_group(root, "/cpu", group + 1),
                    quota_of_group(root, "/cpu,cpuacct", group + 1));
}

/* The tightest quota of the control groups in the file `membership`, whose trees lie under `root`.
 */
static int quota_in_cpus(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file) return INT_MAX;
    int least = INT_MAX;
    for (char line[MOST_PATH_BYTES]; fgets(line, sizeof line, file);)
        least = least_of(least, quota_of_line(root, line));
    fclose(file);
    return least;
}

static int allowed_cpus(int online) {
#ifdef CPU_COUNT_S
    cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) == 0) return CPU_COUNT_S(sizeof mask, mask);
#endif
    return online;
}

int sluice_threads_usable_cpus(int processes) {
    int online = (int)sysconf(_SC_NPROCESSORS_ONLN), cpus = allowed_cpus(online);
    if (processes < 1) processes = 1;
    if (cpus >= online) cpus /= processes;
    cpus = least_of(cpus, quota_in_cpus("/proc/self/cgroup", "/sys/fs/cgroup") / processes);
    return cpus > 1 ? cpus : 1;
}
#endif

/* Starting and stopping */

static bool start_worker(Member *member) {
    if (!create_alarm(&member->alarm)) return false;
    if (start_thread(&member->thread, member)) return true;
    destroy_alarm(&member->alarm);
    return false;
}

static void start_workers(Pool *pool, int count) {
    for (int rank = 1; rank < count; rank++) {
        pool->members[rank] = (Member){.pool = pool};
        if (!start_worker(&pool->members[rank])) break;
        atomic_store(&pool->size, rank + 1);
    }
}

const sluice_pool *sluice_threads_create(int count) {
    if (count == 0) count = sluice_threads_usable_cpus(1);
    size_t fixed = sizeof(Pool) + CACHE_LINE;
    if (count < 0 || (size_t)count > (SIZE_MAX - fixed) / sizeof(Member)) return NULL;
    /* Windows and older versions of macOS have no aligned_alloc. */
    char *allocation = malloc(fixed + (size_t)count * sizeof(Member));
    if (!allocation) return NULL;
    Pool *pool = (Pool *)(allocation + CACHE_LINE - (uintptr_t)allocation % CACHE_LINE);
    *pool = (Pool){.handle = {SLUICE_POOL_VERSION, pool, pool_size, run},
                   .allocation = allocation,
                   .size = 1,
                   .process = this_process(),
                   .credit = FIRST_CREDIT_NANOSECONDS,
                   .alone_per_debt = 1};
    pool->members[0] = (Member){.pool = pool};
    start_workers(pool, count);
    return &pool->handle;
}

static void stop_workers(Pool *pool) {
    int size = pool_size(pool);
    atomic_store(&pool->is_stopping, true);
    deal(pool, size, NULL, NULL, 0);
    wake_sleepers(pool, size);
    for (int rank = 1; rank < size; rank++) {
        join_thread(pool->members[rank].thread);
        destroy_alarm(&pool->members[rank].alarm);
    }
}

/* The child of a fork has no workers. Its calls steal all their shares, as from ones that sleep. */
void sluice_threads_destroy(const sluice_pool *handle) {
    if (!handle) return;
    Pool *pool = handle->self;
    if (pool->process == this_process()) stop_workers(pool);
    free(pool->allocation);
}
