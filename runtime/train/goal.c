/* Reads --stop-below and --stop-above. */
#include "runtime/train/goal.h"

#include <math.h>
#include <stdlib.h>

static bool add_goal(Goals *goals, const char *text, bool is_upper, Strings metrics, Error *error) {
    const char *flag = is_upper ? "--stop-below" : "--stop-above";
    Assignment given = assignment_split(error->arena, text);
    char *end = NULL;
    double bound = strtod(given.value, &end);
    if (!given.name || end == given.value || *end || isnan(bound))
        return fail_as(error, FAULT_USAGE, "%s takes METRIC=VALUE, not `%s`", flag, text);
    Text names = {.arena = error->arena};
    EACH (i, metrics) {
        text_format(&names, "%s`%s`", i ? ", " : "", metrics.items[i]);
        if (!string_equal(metrics.items[i], given.name)) continue;
        PUSH(error->arena, *goals, (Goal){i, bound, is_upper});
        return true;
    }
    return fail_as(error, FAULT_USAGE, "%s: there is no metric `%s`; validation gives %s", flag,
                   given.name, text_string(&names));
}

bool goals_parse(Goals *goals, const TrainSettings *settings, Strings metrics, Error *error) {
    EACH (i, settings->stop_below)
        if (!add_goal(goals, settings->stop_below.items[i], true, metrics, error)) return false;
    EACH (i, settings->stop_above)
        if (!add_goal(goals, settings->stop_above.items[i], false, metrics, error)) return false;
    return true;
}

bool goals_are_met(Goals goals, const Measures *validated) {
    EACH (i, goals) {
        Goal goal = goals.items[i];
        double value = validated->values[goal.metric];
        if (!(goal.is_upper ? value <= goal.bound : value >= goal.bound)) return false;
    }
    return goals.count > 0;
}
