/* The training flags, and their defaults. */
#include "runtime/train/settings.h"

#include "support/integer.h"

#include <string.h>

enum { DEFAULT_PAUSES = 20, LONGEST_DEFAULT_INTERVAL = 1000 };

#define AT(field) offsetof(TrainSettings, field)
static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "FILE", AT(checkpoint),
     "the checkpoint; if it exists, the run resumes from it"},
    {FLAG_COUNT, 0, "steps", "N", AT(steps), "updates in the whole run"},
    {FLAG_LIST, 'i', "input", "[NAME=]FILE", AT(inputs),
     "rows, a series or sequences; without it, `sample` makes the data"},
    {FLAG_LIST, 0, "offset", "NAME=N", AT(offsets), "this argument's window starts N positions in"},
    {FLAG_COUNT, 0, "accumulate", "N", AT(accumulate), "batches in each update (default 1)"},
    {FLAG_QUANTITY, 0, "validation", "FRACTION", AT(validation_fraction),
     "validate on this part, at the end of the data"},
    {FLAG_LIST, 0, "validation-input", "[NAME=]FILE", AT(validation_inputs),
     "validate on other files"},
    {FLAG_COUNT, 0, "validation-size", "N", AT(validation_size),
     "the most examples to validate on (default: all, or 256 generated)"},
    {FLAG_COUNT, 0, "validate-every", "N", AT(validate_every),
     "in steps (default: a twentieth of the run, at most 1000)"},
    {FLAG_COUNT, 0, "checkpoint-every", "N", AT(checkpoint_every),
     "in steps (default: as --validate-every)"},
    {FLAG_LIST, 0, "stop-below", "METRIC=VALUE", AT(stop_below),
     "stop when a validation metric is at most this"},
    {FLAG_LIST, 0, "stop-above", "METRIC=VALUE", AT(stop_above),
     "stop when a validation metric is at least this"},
    {FLAG_QUANTITY, 0, "time-limit", "SECONDS", AT(time_limit), "save and stop after this long"},
    {FLAG_TEXT, 0, "best", "FILE", AT(best), "keep the weights with the lowest validation loss"},
    {FLAG_TEXT, 0, "export", "FILE", AT(exported), "write the last weights without the optimiser"},
    {FLAG_TEXT, 0, "metrics", "FILE", AT(metrics), "the CSV (default: OUTPUT.metrics.csv)"},
    {FLAG_TEXT, 0, "plot", "FILE", AT(plot), "the loss curve (default: OUTPUT.loss.svg)"},
    {FLAG_SWITCH, 0, "allow-changes", NULL, AT(allows_changes),
     "resume though the model's code or constants have changed"},
};

FlagGroup settings_flags(TrainSettings *settings) {
    return (FlagGroup){"Training", flags, COUNT_OF(flags), settings};
}

static const char EXTENSION[] = ".safetensors";

static bool check_extension(const char *flag, const char *path, Error *error) {
    return !path || string_ends_with(path, EXTENSION) ||
           fail_as(error, FAULT_USAGE, "%s takes a %s file, not `%s`", flag, EXTENSION, path);
}

static const char *beside_checkpoint(Arena *arena, const char *checkpoint, const char *ending) {
    int length = (int)(strlen(checkpoint) - strlen(EXTENSION));
    return string_format(arena, "%.*s%s", length, checkpoint, ending);
}

static bool check_validation(const TrainSettings *settings, Error *error) {
    bool has_fraction = settings->validation_fraction > 0;
    bool has_files = settings->validation_inputs.count > 0, is_generated = !settings->inputs.count;
    if (settings->validation_fraction >= 1)
        return fail_as(error, FAULT_USAGE, "--validation takes a fraction below 1, such as 0.1");
    if (has_fraction && has_files)
        return fail_as(error, FAULT_USAGE,
                       "--validation and --validation-input exclude each other");
    if (has_fraction && is_generated)
        return fail_as(error, FAULT_USAGE,
                       "--validation splits the files of -i; for a generator, use "
                       "--validation-size");
    const char *needy = settings->best               ? "--best"
                        : settings->stop_below.count ? "--stop-below"
                        : settings->stop_above.count ? "--stop-above"
                        : settings->validation_size  ? "--validation-size"
                        : settings->validate_every   ? "--validate-every"
                                                     : NULL;
    return !needy || has_fraction || has_files || is_generated ||
           fail_as(error, FAULT_USAGE, "%s needs --validation or --validation-input", needy);
}

bool settings_complete(TrainSettings *settings, Error *error) {
    if (!settings->checkpoint)
        return fail_as(error, FAULT_USAGE, "training needs -o CHECKPOINT%s", EXTENSION);
    if (!settings->steps) return fail_as(error, FAULT_USAGE, "training needs --steps N");
    if (!check_extension("-o", settings->checkpoint, error) ||
        !check_extension("--best", settings->best, error) ||
        !check_extension("--export", settings->exported, error) ||
        !check_validation(settings, error))
        return false;
    if (!settings->accumulate) settings->accumulate = 1;
    if (!settings->validate_every)
        settings->validate_every =
            smaller(larger(settings->steps / DEFAULT_PAUSES, 1), LONGEST_DEFAULT_INTERVAL);
    if (!settings->checkpoint_every) settings->checkpoint_every = settings->validate_every;
    if (!settings->metrics)
        settings->metrics = beside_checkpoint(error->arena, settings->checkpoint, ".metrics.csv");
    if (!settings->plot)
        settings->plot = beside_checkpoint(error->arena, settings->checkpoint, ".loss.svg");
    if (!settings->weights.files.count) settings->weights.random = true;
    return true;
}
