/* Guards and writes a run's files. */
#include "runtime/train/records.h"

#include <inttypes.h>
#include <sys/stat.h>

/* Opening them all at once also finds one that the run reads, and two that are one file. */
bool records_check_writable(const Records *records, Error *error) {
    const TrainSettings *settings = records->settings;
    const char *paths[] = {settings->checkpoint, settings->best, settings->exported,
                           settings->metrics, settings->plot};
    Outputs outputs = {.arena = error->arena};
    for (int i = 0; i < COUNT_OF(paths) && !error->fault; i++) {
        struct stat status;
        if (paths[i] && (stat(paths[i], &status) != 0 || !S_ISFIFO(status.st_mode)))
            outputs_open(&outputs, paths[i], error);
    }
    outputs_discard(&outputs);
    return !error->fault;
}

static bool is_journal(const char *path, const unsigned char *bytes, size_t size, Arena *arena) {
    (void)path, (void)arena;
    return bytes_start_with(bytes, size, JOURNAL_OPENING);
}

static bool is_plot(const char *path, const unsigned char *bytes, size_t size, Arena *arena) {
    (void)path, (void)arena;
    return bytes_start_with(bytes, size, PLOT_OPENING);
}

static bool check_replaceable(const char *path, Recogniser *recognise, const char *flag,
                              Error *error) {
    return file_is_replaceable(path, recognise) ||
           fail_as(error, FAULT_INPUT,
                   "%s exists and won't be overwritten, since no training run wrote it; "
                   "choose another file with %s",
                   path, flag);
}

static bool check_weights(const Records *records, const char *path, Error *error) {
    return !path || checkpoint_check_replaceable(path, records->identity,
                                                 records->settings->allows_changes, error);
}

static bool resume(Records *records, State *state, Error *error) {
    const TrainSettings *settings = records->settings;
    if (!checkpoint_resume(settings->checkpoint, state, records->identity, settings->allows_changes,
                           error))
        return false;
    records->saved_step = state->position.step;
    return check_weights(records, settings->best, error) &&
           check_weights(records, settings->exported, error) &&
           check_replaceable(settings->metrics, is_journal, "--metrics", error) &&
           check_replaceable(settings->plot, is_plot, "--plot", error);
}

/* A run saves many times, so each time has an arena of its own. */
static bool finish_scratch(Error *scratch, Error *error) {
    bool ok = !scratch->fault || fail_as(error, scratch->fault, "%s", scratch->message);
    arena_release(scratch->arena);
    return ok;
}

/* The run's own files are read as a job apart, since they are there to be replaced. */
bool records_resume(Records *records, State *state, Error *error) {
    Error scratch = {.arena = &(Arena){0}};
    resume(records, state, &scratch);
    return finish_scratch(&scratch, error);
}

static bool write_state(const Records *records, const char *path, Contents contents,
                        const State *state, Error *error) {
    if (!state_fetch(state, error)) return false;
    const Variable *broken = state_find_broken(state);
    if (broken)
        return fail_as(error, FAULT_INPUT, "`%s` is NaN or infinite after step %" PRId64,
                       broken->tensor.name, state->position.step);
    Error scratch = {.arena = &(Arena){0}};
    checkpoint_write(path, contents, state, records->identity, &scratch);
    return finish_scratch(&scratch, error);
}

bool records_plot(const Records *records, Error *error) {
    Error scratch = {.arena = &(Arena){0}};
    Text svg = {.arena = scratch.arena};
    curves_plot(&svg, &records->journal.training, &records->journal.validation);
    file_write(records->settings->plot, svg.data, svg.length, &scratch);
    return finish_scratch(&scratch, error);
}

bool records_save(Records *records, const State *state, Error *error) {
    if (!journal_flush(&records->journal, error) ||
        !write_state(records, records->settings->checkpoint, WHOLE_STATE, state, error))
        return false;
    records->saved_step = state->position.step;
    return records_plot(records, error);
}

bool records_save_weights(const Records *records, const char *path, const State *state,
                          Error *error) {
    return !path || write_state(records, path, WEIGHTS_ALONE, state, error);
}
