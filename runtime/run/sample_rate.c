#include "runtime/run/sample_rate.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

bool sample_rate_agree(SampleRate *rate, const HostTensor *tensor, Error *error) {
    if (!tensor->sample_rate) return true;
    if (!rate->hertz) *rate = (SampleRate){tensor->sample_rate, tensor->origin};
    if (tensor->sample_rate == rate->hertz) return true;
    const char *other = rate->origin ? string_format(error->arena, "%s has", rate->origin)
                                     : "the model's `sample_rate` is";
    return fail_as(error, FAULT_INPUT, "%s has %d samples a second, but %s %" PRId64,
                   tensor->origin, tensor->sample_rate, other, rate->hertz);
}

const char *resampling_note(Arena *arena, const char *path, const HostTensor *tensor,
                            int64_t model_rate) {
    if (!model_rate || !tensor->sample_rate || tensor->sample_rate == model_rate) return NULL;
    return string_format(arena,
                         "%s: resampled from %d Hz to the model's `sample_rate`, %" PRId64 " Hz",
                         path, tensor->sample_rate, model_rate);
}

static int first_sound(const Job *job) {
    for (int i = 0; i < job->entry->argument_count; i++)
        if (job->arguments[i].sample_rate) return i;
    return -1;
}

int job_sample_rate(const Job *job) {
    int sound = first_sound(job);
    return sound < 0 ? (int)job->entry->sample_rate : job->arguments[sound].sample_rate;
}

/* The dimension that is the longest axis of the first sound, or -1. An unknown extent is longest.
 */
static int time_dimension(const Job *job) {
    int sound = first_sound(job), longest = 0;
    if (sound < 0 || !job->arguments[sound].rank) return -1;
    const HostTensor *tensor = &job->arguments[sound];
    for (int axis = 1; axis < tensor->rank; axis++)
        if ((uint64_t)tensor->shape[axis] > (uint64_t)tensor->shape[longest]) longest = axis;
    const Formula *extent = &job->entry->arguments[sound].shape[longest];
    return extent->kind == FORMULA_DIMENSION ? (int)extent->value : -1;
}

static double length_at(const Job *job, const Formula *extent, int time, int64_t size) {
    return (double)formula_evaluate(
        extent, entry_dimensions_with(job->store->arena, job->entry, job->dimensions, time, size));
}

int rate_of_equal_duration(const Job *job, const ModelTensor *result) {
    int rate = job_sample_rate(job), time = time_dimension(job);
    int axis = model_tensor_axis(result, time);
    if (axis < 0) return rate;
    double growth = length_at(job, &result->shape[axis], time, 2 * LONG_DIMENSION) -
                    length_at(job, &result->shape[axis], time, LONG_DIMENSION);
    double scaled = round(rate * growth / LONG_DIMENSION);
    return scaled >= 1 && scaled <= INT_MAX ? (int)scaled : rate;
}
