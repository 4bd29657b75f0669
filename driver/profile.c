#include "driver/profile.h"

#include "driver/roofline.h"
#include "support/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Kernels that take less of the time than this are summed up in one line. */
static const double LEAST_SHOWN = 0.005;

typedef struct Tally {
    const char *place, *text;
    double seconds, flops, bytes;
} Tally;

static int thread_count(void *self) {
    const sluice_pool *inner = ((const Profile *)self)->inner;
    return inner ? inner->thread_count(inner->self) : 1;
}

static void run(void *self, void (*task)(void *argument, int index), void *argument, int count) {
    Profile *profile = self;
    if (task && profile->inner) {
        profile->inner->run(profile->inner->self, task, argument, count);
    } else if (task) {
        for (int i = 0; i < count; i++)
            task(argument, i);
    } else if (profile->is_timing) {
        const int64_t *work = argument;
        Tally *tally = &profile->tallies[count];
        double now = clock_seconds();
        tally->seconds += now - profile->last_mark;
        tally->flops += (double)work[SITE_FLOPS];
        tally->bytes += (double)work[SITE_BYTES];
        profile->last_mark = now;
    }
}

Profile *profile_create(const LoopModule *loops, const sluice_pool *inner) {
    Profile *profile = NEW(loops->arena, Profile);
    *profile = (Profile){{SLUICE_POOL_VERSION, profile, thread_count, run},
                         inner,
                         loops,
                         .tallies = NEW_ARRAY(loops->arena, Tally, loops->sites.count + 1)};
    return profile;
}

void profile_resume(Profile *profile) {
    profile->is_timing = true;
    profile->last_mark = clock_seconds();
}

/* The tally after the last site's has the time that no site reported. */
void profile_pause(Profile *profile) {
    profile->tallies[profile->loops->sites.count].seconds += clock_seconds() - profile->last_mark;
    profile->is_timing = false;
}

void profile_clear(Profile *profile) {
    memset(profile->tallies, 0, sizeof(Tally) * (size_t)(profile->loops->sites.count + 1));
}

static void add_tally(Tally *total, const Tally *part) {
    total->seconds += part->seconds;
    total->flops += part->flops;
    total->bytes += part->bytes;
}

static int by_falling_time(const void *left, const void *right) {
    double first = ((const Tally *)left)->seconds, second = ((const Tally *)right)->seconds;
    return (first < second) - (first > second);
}

/* The calls in the user's files that lead to the span, outermost first, and then its own line. A
 * call has its column too, since a line may call one function twice. */
static const char *call_path(Arena *arena, Span span) {
    span = span_in_user_code(span);
    const char *path = span.source ? span_place(arena, span) : "";
    while (span.caller && (span = span_in_user_code(*span.caller)).source &&
           !span.source->is_library)
        path = string_format(arena, "%s:%d > %s", span_place(arena, span), span.column, path);
    return path;
}

/* Equal kernels with the same call path, such as those of a list of layers, count together. */
static int merge_tallies(const Profile *profile, Tally *merged) {
    const LoopModule *loops = profile->loops;
    Arena *arena = loops->arena;
    Map known = {0};
    int count = 0;
    for (int i = 0; i <= loops->sites.count; i++) {
        ProfileSite site =
            i < loops->sites.count ? loops->sites.items[i] : (ProfileSite){.text = OUTSIDE_KERNELS};
        const char *place = call_path(arena, site.span);
        const char *key = string_format(arena, "%s %s", place, site.text);
        Tally *total = map_get_string(&known, key);
        if (!total) map_set_string(arena, &known, key, total = &merged[count++]);
        add_tally(total, &profile->tallies[i]);
        total->place = place;
        total->text = site.text;
    }
    return count;
}

typedef struct Table {
    Limits limits;
    double calls, call_seconds;
    double tallied_seconds; /* of all the calls together */
} Table;

/* A row's time is its share of the call's, so that the rows add up whatever slowed some samples. */
static void print_row(const Table *table, const Tally *tally) {
    double share = tally->seconds / table->tallied_seconds, seconds = share * table->call_seconds;
    double flops = tally->flops / table->calls / seconds,
           bytes = tally->bytes / table->calls / seconds;
    double reached = flops > 0 ? flops / table->limits.flops : 0;
    if (table->limits.bytes > 0) reached = fmax(reached, bytes / table->limits.bytes);
    printf("%5.1f%% %10.4g %8.1f %7.1f %5.0f%%  %s%s%s\n", 100 * share, seconds * 1e6, flops * 1e-9,
           bytes * 1e-9, 100 * reached, tally->text, *tally->place ? " at " : "", tally->place);
}

void profile_print(const Profile *profile, double calls, double call_seconds) {
    Tally *tallies = NEW_ARRAY(profile->loops->arena, Tally, profile->loops->sites.count + 1);
    int count = merge_tallies(profile, tallies);
    qsort(tallies, (size_t)count, sizeof *tallies, by_falling_time);
    Tally whole = {"", .text = "total"}, rest = {"", .text = "all the others"};
    for (int i = 0; i < count; i++)
        add_tally(&whole, &tallies[i]);
    Table table = {measure_limits(profile->inner), calls, call_seconds, whole.seconds};
    printf("\nlimits here: %.4g GFLOP/s of multiply-adds, %.3g GB/s from memory\n",
           table.limits.flops * 1e-9, table.limits.bytes * 1e-9);
    printf("%6s %10s %8s %7s %6s  %s\n", "share", "us", "GFLOP/s", "GB/s", "limit", "kernel");
    if (whole.seconds <= 0) return;
    for (int i = 0; i < count; i++) {
        if (tallies[i].seconds < LEAST_SHOWN * whole.seconds)
            add_tally(&rest, &tallies[i]);
        else
            print_row(&table, &tallies[i]);
    }
    if (rest.seconds > 0) print_row(&table, &rest);
    print_row(&table, &whole);
}
