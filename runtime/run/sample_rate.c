#include "runtime/run/sample_rate.h"

#include <inttypes.h>

bool sample_rate_agree(SampleRate *rate, const HostTensor *tensor, Error *error) {
    if (!tensor->sample_rate) return true;
    if (!rate->hertz) *rate = (SampleRate){tensor->sample_rate, tensor->origin};
    if (tensor->sample_rate == rate->hertz) return true;
    const char *other = rate->origin ? string_format(error->arena, "%s has", rate->origin)
                                     : "the model's `sample_rate` is";
    return fail_as(error, FAULT_INPUT, "%s has %d samples a second, but %s %" PRId64,
                   tensor->origin, tensor->sample_rate, other, rate->hertz);
}
