/* The activation of activation.slc, for activation_c.slc to import. */
#include <math.h>

static inline float mish(float x) {
    if (x > 20) return x;
    float softplus = log1pf(expf(x));
    return x * tanhf(softplus);
}
