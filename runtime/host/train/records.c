/* Guards and writes a run's files. */
#include "runtime/host/train/records.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* Opening them all at once also finds two that have one name. */
static bool check_writable(const TrainSettings *settings, Error *error) {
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

static bool check_replaceable(const char *path, const char *opening, const char *flag,
                              Error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size) return true;
    FileContents contents;
    if (!file_load(path, &contents, error)) return false;
    size_t length = strlen(opening);
    bool is_ours = contents.size >= length && !memcmp(contents.bytes, opening, length);
    file_unload(&contents);
    return is_ours || fail_as(error, FAULT_INPUT,
                              "%s exists and won't be overwritten, since no training run wrote it; "
                              "choose another file with %s",
                              path, flag);
}

static bool check_weights(const Records *records, const char *path, Error *error) {
    return !path || checkpoint_check_replaceable(path, records->identity,
                                                 records->settings->allows_changes, error);
}

bool records_resume(Records *records, State *state, Error *error) {
    const TrainSettings *settings = records->settings;
    if (!check_writable(settings, error) ||
        !checkpoint_resume(settings->checkpoint, state, records->identity, settings->allows_changes,
                           error))
        return false;
    records->saved_step = state->position.step;
    return check_weights(records, settings->best, error) &&
           check_weights(records, settings->exported, error) &&
           check_replaceable(settings->metrics, JOURNAL_OPENING, "--metrics", error) &&
           check_replaceable(settings->plot, PLOT_OPENING, "--plot", error);
}

/* A run saves many times, so each time has an arena of its own. */
static bool finish_scratch(Error *scratch, Error *error) {
    bool ok = !scratch->fault || fail_as(error, scratch->fault, "%s", scratch->message);
    arena_release(scratch->arena);
    return ok;
}

static bool write_state(const Records *records, const char *path, Contents contents,
                        const State *state, Error *error) {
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
