/* The measure of error that `sluice check` reports. */
#include "driver/compare.h"

#include "support/scalar.h"

#include <math.h>
#include <string.h>

/* Values this large are masks, and say nothing about the scale of the rest. */
static const double MASK_MAGNITUDE = 1e9;

static double element(const HostTensor *tensor, int64_t index) {
    return scalar_to_double(tensor->type, scalar_load(tensor->type, tensor->data, index));
}

static double mean_magnitude(const HostTensor *tensor) {
    double sum = 0, counted = 0;
    for (int64_t i = 0, count = tensor_element_count(tensor); i < count; i++) {
        double magnitude = fabs(element(tensor, i));
        if (!(magnitude < MASK_MAGNITUDE)) continue;
        sum += magnitude;
        counted++;
    }
    return counted > 0 ? sum / counted : 0;
}

static bool same_bytes(const HostTensor *left, const HostTensor *right, int64_t index) {
    size_t size = element_bytes(left->type), offset = size * (size_t)index;
    return !memcmp((const char *)left->data + offset, (const char *)right->data + offset, size);
}

/* Denormals have few digits, and compiled code flushes some to zero. This keeps them from counting.
 */
static double scale_floor(Element type) {
    return type == ELEMENT_F16 ? 0x1p-14 : 1e-30;
}

static void compare_tensor(Difference *worst, const HostTensor *got, const HostTensor *wanted,
                           double least_scale) {
    /* The data may have decided their sizes differently, which their counts then show too. */
    if (memcmp(got->shape, wanted->shape, (size_t)got->rank * sizeof *got->shape) != 0) return;
    double scale = fmax(fmax(mean_magnitude(wanted), least_scale), scale_floor(wanted->type));
    for (int64_t i = 0, count = tensor_element_count(wanted); i < count; i++) {
        double a = element(got, i), b = element(wanted, i);
        if (same_bytes(got, wanted, i) || (isnan(a) && isnan(b))) continue;
        bool is_finite = isfinite(a) && isfinite(b);
        double absolute = is_finite ? fabs(a - b) : INFINITY;
        double relative =
            is_finite && element_is_float(got->type) ? absolute / (fabs(b) + scale) : INFINITY;
        worst->absolute = fmax(worst->absolute, absolute);
        if (relative > worst->relative)
            *worst = (Difference){relative, worst->absolute, wanted, i, a, b};
    }
}

Difference compare_tensors(const HostTensor *got, const HostTensor *wanted, int count) {
    Difference worst = {0};
    for (int i = 0; i < count; i++)
        compare_tensor(&worst, &got[i], &wanted[i], 0);
    return worst;
}

Difference compare_gradients(const HostTensor *got, const HostTensor *wanted, int count) {
    double overall = 0;
    for (int i = 0; i < count; i++)
        overall += mean_magnitude(&wanted[i]) / count;
    Difference worst = {0};
    for (int i = 0; i < count; i++)
        compare_tensor(&worst, &got[i], &wanted[i], overall / 10);
    return worst;
}

const char *difference_place(Arena *arena, const Difference *difference) {
    const HostTensor *tensor = difference->tensor;
    HostTensor place = *tensor;
    int64_t rest = difference->index;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        place.shape[axis] = rest % tensor->shape[axis];
        rest /= tensor->shape[axis];
    }
    return string_format(arena, "%s%s", tensor->name,
                         tensor->rank ? tensor_shape_text(arena, &place) : "");
}
