/* Draws the progress bar, and prints the lines that stand in for it. */
#include "runtime/train/progress.h"

#include "support/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include <unistd.h>

enum { BAR_WIDTH = 16 };
static const double BAR_INTERVAL = 0.2, LINE_INTERVAL = 30;

void progress_start(Progress *progress, int64_t step, int64_t steps) {
    const char *terminal = getenv("TERM");
    double now = clock_seconds();
    *progress = (Progress){.is_terminal = isatty(STDERR_FILENO) &&
                                          !(terminal && string_equal(terminal, "dumb")),
                           .first_step = step,
                           .steps = steps,
                           .started = now,
                           .shown = now};
}

double progress_seconds(const Progress *progress) {
    return clock_seconds() - progress->started;
}

void progress_clear(Progress *progress) {
    if (progress->shows_bar) fputs("\r\033[K", stderr);
    progress->shows_bar = false;
}

static void append_status(Text *text, const Progress *progress, int64_t step) {
    double pace = progress_seconds(progress) / (double)(step - progress->first_step);
    int64_t left = llround(pace * (double)(progress->steps - step));
    text_format(text, "step %" PRId64 "/%" PRId64 "  loss %#.4g  ", step, progress->steps,
                progress->loss_sum / (double)progress->loss_count);
    if (pace > 1)
        text_format(text, "%.2f s/step  ", pace);
    else
        text_format(text, "%.*f steps/s  ", pace > 0.1 ? 2 : pace > 0.01 ? 1 : 0, 1 / pace);
    if (left >= 3600) text_format(text, "%" PRId64 ":", left / 3600);
    text_format(text, "%02d:%02d left", (int)(left / 60 % 60), (int)(left % 60));
}

/* Wrapping is off while the bar is drawn, so that a narrow terminal just cuts it short. */
static void append_bar(Text *text, const Progress *progress, int64_t step) {
    text_append(text, "\r\033[?7l[");
    for (int64_t i = 0; i < BAR_WIDTH; i++)
        text_append(text, (i + 1) * progress->steps <= step * BAR_WIDTH ? "#" : "-");
    text_append(text, "] ");
    append_status(text, progress, step);
    text_append(text, "\033[K\033[?7h");
}

static void append_line(Text *text, const Progress *progress, int64_t step,
                        const Measures *validation) {
    append_status(text, progress, step);
    for (int i = 0; validation && i < validation->names.count; i++)
        text_format(text, "%s%s %#.4g", i ? ", " : "  validation ", validation->names.items[i],
                    validation->values[i]);
    text_append(text, "\n");
}

bool progress_step(Progress *progress, int64_t step, double loss, const Measures *validation) {
    progress->loss_sum += loss;
    progress->loss_count++;
    double now = clock_seconds(), interval = progress->is_terminal ? BAR_INTERVAL : LINE_INTERVAL;
    bool stays = validation || step == progress->steps;
    if (!stays && step > progress->first_step + 1 && now - progress->shown < interval) return false;
    Arena scratch = {0};
    Text text = {.arena = &scratch};
    if (stays || !progress->is_terminal) {
        progress_clear(progress);
        append_line(&text, progress, step, validation);
    }
    if (progress->is_terminal) append_bar(&text, progress, step);
    fputs(text_string(&text), stderr);
    arena_release(&scratch);
    progress->shows_bar = progress->is_terminal;
    progress->shown = now;
    progress->loss_sum = 0;
    progress->loss_count = 0;
    return true;
}
