/* What timer.c needs of the code that it times. Linked together, they are a program that follows
 * the protocol of bench/audio's peers, which bench/README.md describes. */
#ifndef BENCH_TIMER_H
#define BENCH_TIMER_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Subject {
    void *self;
    size_t reads, most_written; /* the floats of each call */
    /* Starts the stream again. Only code whose work depends on the position needs one. */
    void (*reset)(void *self);
    /* Returns the number of floats that it wrote, which is 0 if it completed no frame. */
    size_t (*call)(void *self, const float *input, float *output);
} Subject;

/* Gives memory that is aligned to a cache line, or ends the program. */
void *timer_allocate(size_t bytes);

/* Returns false for a job that this code doesn't do. */
bool subject_open(const char *job, const char *setting, long block, Subject *subject);

#ifdef __cplusplus
}
#endif

#endif
