/* Runs h = a * h + b beside a float64 loop, and prints a hash of the results' bits. */
#include "tests/generated/user.h"

enum { COUNT = LENGTH * WIDTH };
static const float SHUT = -200, OPEN = 200; /* their sigmoids are exactly 0 and 1 */

typedef struct Scan {
    float *gate, *gain, *b, *h0, *h, *last;
} Scan;

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void compare(const Scan *scan, int64_t length) {
    model_forward_dims dims = {length};
    model_forward_args args = {scan->gate, scan->gain, scan->b, scan->h0, scan->h, scan->last};
    model_context context = whole_context(&dims, NULL);
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &args, &context));
    for (int lane = 0; lane < WIDTH; lane++) {
        double h = scan->h0[lane];
        for (int64_t i = lane; i < length * WIDTH; i += WIDTH) {
            double b = scan->b[i];
            h = scan->gain[i] * sigmoid(scan->gate[i]) * h + tanh(b) * sigmoid(b);
            CHECK_CLOSE(scan->h[i], h, 2e-5);
        }
        CHECK_CLOSE(scan->last[lane], h, 2e-5);
    }
}

/* Gates that mostly remember; now and then one is shut, or a long run of them is wide open. */
static Scan draw_scan(void) {
    Scan scan = {random_floats(COUNT, 3, 1),  floats(COUNT), random_floats(COUNT, 2, 2),
                 random_floats(WIDTH, 50, 3), floats(COUNT), floats(WIDTH)};
    for (int i = 0; i < COUNT; i++) {
        int step = i / WIDTH;
        scan.gain[i] = 1;
        scan.gate[i] = i % 1009 == 1008 ? SHUT : i % 7 == 0 ? OPEN : scan.gate[i] + 2;
        if (step % 5000 >= 4000) scan.gate[i] = OPEN, scan.b[i] = 0;
    }
    return scan;
}

#ifdef AMPLIFIED
/* The product of these gates overflows, but the state that they multiply is zero. */
static void start_with_large_gates(const Scan *scan, float gain) {
    memset(scan->h0, 0, WIDTH * sizeof(float));
    for (int i = 0; i < 3000 * WIDTH; i++)
        scan->gate[i] = OPEN, scan->gain[i] = gain, scan->b[i] = 0;
    compare(scan, LENGTH);
}
#endif

int main(void) {
    Scan scan = draw_scan();
    const int64_t lengths[] = {0, 1, 959, 960, 961, 2049, LENGTH};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        compare(&scan, lengths[i]);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT * sizeof(float); i++)
        hash = hash * 31 + ((const unsigned char *)scan.h)[i];
    printf("%llx\n", (unsigned long long)hash);
#ifdef AMPLIFIED
    start_with_large_gates(&scan, 16);     /* within one chunk */
    start_with_large_gates(&scan, 1.125F); /* only over several */
#endif
    return 0;
}
