/* Prints the instructions and the bytes of RAM that one call takes on an emulated Cortex-M. Under
 * QEMU's -icount, SysTick follows the instructions. With STREAMS, the call is a push of two frames.
 */
#include "model.h"

#include <stdio.h>

#define SYSTICK ((volatile uint32_t *)0xe000e010)
enum {
    CONTROL,
    RELOAD,
    CURRENT,
    TICKS = 1 << 24,
    CALLS = 16,
    PAINTED_WORDS = 2048,
    PAINT = 0x5a5a5a5a
};

static int8_t frames[49 * 10], scores[2 * 12];

#ifdef STREAMS
static unsigned char workspace[MODEL_CAUSAL_STREAM_WORKSPACE_SIZE];
static int64_t state[MODEL_CAUSAL_STATE_SIZE / sizeof(int64_t)];
static const model_causal_dims dims = {2};
static const model_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};
enum { MEMORY = sizeof workspace + sizeof state + 2 * 10 + 12 };

static model_status begin(void) {
    return model_causal_reset(model_embedded_weights(), &dims, NULL, &context, state, sizeof state,
                              0);
}

static model_status call(void) {
    int64_t written = 0;
    return model_causal_push(model_embedded_weights(), &dims,
                             &(model_causal_push_args){frames, scores}, &context, state,
                             sizeof state, &written);
}
#else
static unsigned char workspace[MODEL_WHOLE_WORKSPACE_SIZE];
static const model_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};
enum { MEMORY = sizeof workspace + sizeof frames + 12 };

static model_status begin(void) {
    return MODEL_OK;
}

static model_status call(void) {
    return model_whole(model_embedded_weights(), NULL, &(model_whole_args){frames, scores},
                       &context);
}
#endif

static uint32_t ticks_since(uint32_t start) {
    return (start - SYSTICK[CURRENT]) % TICKS;
}

static double instructions_per_tick(void) {
    enum { TRIPS = 1000000 };
    uint32_t left = TRIPS, start = SYSTICK[CURRENT];
    __asm__ volatile("1: subs %0, #1\n\tbne 1b" : "+r"(left));
    return 2.0 * TRIPS / ticks_since(start);
}

int main(void) {
    SYSTICK[RELOAD] = TICKS - 1;
    SYSTICK[CONTROL] = 5; /* runs, from the processor's clock */
    double rate = instructions_per_tick();
    for (unsigned i = 0; i < sizeof frames; i++)
        frames[i] = (int8_t)(i * 37 % 201 - 100);

    volatile uint32_t *stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    for (int i = 1; i <= PAINTED_WORDS; i++)
        stack[-i] = PAINT;
    int failures = begin() != MODEL_OK, depth = PAINTED_WORDS;
    uint32_t start = SYSTICK[CURRENT];
    for (int i = 0; i < CALLS; i++)
        failures += call() != MODEL_OK;
    uint32_t ticks = ticks_since(start);
    while (stack[-depth] == PAINT)
        depth--;
    printf("%ld %d\n", (long)(ticks * rate / CALLS), MEMORY + 4 * depth);
    return failures;
}
