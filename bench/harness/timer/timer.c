/* Times a stream of calls: PROGRAM JOB SETTING BLOCK SECONDS INPUT OUTPUT.
 *
 * The same stream runs several times, and each part of it keeps its least time. An interruption by
 * the system falls somewhere else in each run, and so doesn't count. Work that the code does now
 * and then falls on the same call in each run, and does. */
#include "timer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DECLINED = 3, FEWEST_RUNS = 3, CLOCK_READINGS = 1000, ALIGNMENT = 64 };
/* The mean comes from groups of calls that take this long, next to which the clock costs little. */
static const double GROUP_SECONDS = 20e-6;

typedef struct Stream {
    Subject subject;
    float *input, *output;
    size_t call_count;
    bool *completes; /* whether each call completes a frame */
} Stream;

static void check(bool ok, const char *what) {
    if (ok) return;
    perror(what);
    exit(1);
}

void *timer_allocate(size_t bytes) {
    void *memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    check(memory, "aligned_alloc");
    return memory;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double clock_cost(void) {
    double start = now();
    for (int i = 1; i < CLOCK_READINGS; i++)
        now();
    return (now() - start) / CLOCK_READINGS;
}

static void read_input(Stream *stream, const char *path) {
    FILE *file = fopen(path, "rb");
    check(file && !fseek(file, 0, SEEK_END), path);
    size_t bytes = (size_t)ftell(file);
    stream->input = timer_allocate(bytes);
    stream->call_count = bytes / sizeof(float) / stream->subject.reads;
    check(stream->call_count && !fseek(file, 0, SEEK_SET) && fread(stream->input, bytes, 1, file),
          path);
    fclose(file);
}

static void write_output(Stream *stream, const char *path) {
    const Subject *subject = &stream->subject;
    stream->output = timer_allocate(subject->most_written * sizeof(float));
    stream->completes = timer_allocate(stream->call_count * sizeof(bool));
    FILE *file = fopen(path, "wb");
    check(file, path);
    for (size_t i = 0; i < stream->call_count; i++) {
        size_t count =
            subject->call(subject->self, stream->input + i * subject->reads, stream->output);
        stream->completes[i] = count > 0;
        check(fwrite(stream->output, sizeof(float), count, file) == count, path);
    }
    check(!fclose(file), path);
}

/* A group that is longer than the input starts it again. */
static double time_group(const Stream *stream, size_t first, size_t count) {
    const Subject *subject = &stream->subject;
    const float *input = stream->input + first * subject->reads;
    const float *end = stream->input + stream->call_count * subject->reads;
    double start = now();
    for (; count; count--) {
        subject->call(subject->self, input, stream->output);
        input += subject->reads;
        if (input == end) input = stream->input;
    }
    return now() - start;
}

/* Returns the least seconds of each of `count` successive groups of calls. */
static double *least_times(const Stream *stream, size_t count, size_t group, double seconds) {
    double *least = timer_allocate(count * sizeof *least), end = now() + seconds,
           overhead = INFINITY;
    for (int run = 0; run < FEWEST_RUNS || now() < end; run++) {
        overhead = fmin(overhead, clock_cost());
        if (stream->subject.reset) stream->subject.reset(stream->subject.self);
        for (size_t i = 0; i < count; i++) {
            double taken = time_group(stream, i * group, group);
            least[i] = run ? fmin(least[i], taken) : taken;
        }
    }
    for (size_t i = 0; i < count; i++)
        least[i] -= overhead;
    return least;
}

static double mean_time(const Stream *stream, double seconds) {
    size_t group = 1;
    while (fmin(time_group(stream, 0, group), time_group(stream, 0, group)) < GROUP_SECONDS)
        group *= 2;
    size_t count = (stream->call_count + group - 1) / group;
    double *least = least_times(stream, count, group, seconds), total = 0;
    for (size_t i = 0; i < count; i++)
        total += least[i];
    free(least);
    return total / (double)(count * group);
}

static int compare_seconds(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Prints the slowest call's time, and the median of the calls that complete a frame. */
static void print_spread(const Stream *stream, double seconds) {
    double *least = least_times(stream, stream->call_count, 1, seconds), slowest = 0;
    size_t count = 0;
    for (size_t i = 0; i < stream->call_count; i++) {
        slowest = fmax(slowest, least[i]);
        if (stream->completes[i]) least[count++] = least[i];
    }
    qsort(least, count, sizeof *least, compare_seconds);
    if (count) printf(" %g %g", slowest, least[count / 2]);
    free(least);
}

int main(int count, char **words) {
    if (count != 7) {
        fprintf(stderr, "usage: %s JOB SETTING BLOCK SECONDS INPUT OUTPUT\n", words[0]);
        return 2;
    }
    Stream stream = {0};
    if (!subject_open(words[1], words[2], strtol(words[3], NULL, 10), &stream.subject))
        return DECLINED;
    double seconds = strtod(words[4], NULL);
    read_input(&stream, words[5]);
    write_output(&stream, words[6]);
    printf("%g", mean_time(&stream, seconds));
    if (stream.call_count > 1) print_spread(&stream, seconds);
    putchar('\n');
    free(stream.input);
    free(stream.output);
    free(stream.completes);
    return 0;
}
