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
    } else {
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
    profile->last_mark = clock_seconds();
}

void profile_clear(Profile *profile) {
    memset(profile->tallies, 0, sizeof(Tally) * (size_t)profile->loops->sites.count);
}

static int by_falling_time(const void *left, const void *right) {
    double first = ((const Tally *)left)->seconds, second = ((const Tally *)right)->seconds;
    return (first < second) - (first > second);
}

/* Equal kernels of one line, as in a model's layers, count together. */
static int merge_tallies(const Profile *profile, Tally *merged) {
    Arena *arena = profile->loops->arena;
    Map known = {0};
    int count = 0;
    EACH (i, profile->loops->sites) {
        const ProfileSite *site = &profile->loops->sites.items[i];
        const char *place =
            site->span.source ? span_place(arena, span_in_user_code(site->span)) : "";
        const char *key = string_format(arena, "%s %s", place, site->text);
        Tally *total = map_get_string(&known, key);
        if (!total) map_set_string(arena, &known, key, total = &merged[count++]);
        const Tally *own = &profile->tallies[i];
        *total = (Tally){place, site->text, total->seconds + own->seconds,
                         total->flops + own->flops, total->bytes + own->bytes};
    }
    return count;
}

void profile_print(const Profile *profile, double calls) {
    Limits limits = measure_limits(profile->inner);
    Tally *tallies = NEW_ARRAY(profile->loops->arena, Tally, profile->loops->sites.count + 1);
    int count = merge_tallies(profile, tallies);
    qsort(tallies, (size_t)count, sizeof *tallies, by_falling_time);
    double whole = 0, rest = 0;
    for (int i = 0; i < count; i++)
        whole += tallies[i].seconds;
    printf("\nlimits here: %.4g GFLOP/s of multiply-adds, %.3g GB/s from memory\n",
           limits.flops * 1e-9, limits.bytes * 1e-9);
    printf("%6s %10s %8s %7s %6s  %-24s %s\n", "share", "us", "GFLOP/s", "GB/s", "limit", "line",
           "kernel");
    for (const Tally *tally = tallies; tally < tallies + count && whole > 0; tally++) {
        if (tally->seconds < LEAST_SHOWN * whole) {
            rest += tally->seconds;
            continue;
        }
        double flops = tally->flops / tally->seconds, bytes = tally->bytes / tally->seconds;
        double reached = flops > 0 ? flops / limits.flops : 0;
        if (limits.bytes > 0) reached = fmax(reached, bytes / limits.bytes);
        printf("%5.1f%% %10.4g %8.1f %7.1f %5.0f%%  %-24s %s\n", 100 * tally->seconds / whole,
               tally->seconds / calls * 1e6, flops * 1e-9, bytes * 1e-9, 100 * reached,
               tally->place, tally->text);
    }
    if (rest > 0)
        printf("%5.1f%% %10.4g %49s all the others\n", 100 * rest / whole, rest / calls * 1e6, "");
}
