/* Pushes noise in pieces of varied lengths, and checks every sample against float64. */
#include "tests/generated/user.h"

enum { TOTAL = 100 * 1000 * 1000, LONGEST_PUSH = 4096 };

int main(void) {
    Stream stream = stream_of((model_forward_dims){LONGEST_PUSH}, NULL);
    float *x = floats(LONGEST_PUSH), *y = floats(LONGEST_PUSH);
    model_forward_push_args piece = {x, y};
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    uint64_t seed = 1;
    double h = 0, last = 0, before = 0;
    for (int64_t done = 0, written = 0; done < TOTAL; done += written) {
        stream.dims.T = 1 + (int64_t)(seed >> 40) % LONGEST_PUSH;
        for (int t = 0; t < stream.dims.T; t++)
            x[t] = draw(&seed);
        CHECK_OK(model_forward_push(ON(stream, &piece), &written));
        CHECK(written == stream.dims.T);
        for (int t = 0; t < written; t++) {
            h = (1 - fabs(x[t]) / 512) * h + (x[t] - 0.5 * before) / 16;
            before = last;
            last = x[t];
            CHECK_CLOSE(y[t], h, 2e-5);
        }
    }
    return 0;
}
