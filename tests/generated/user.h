/* What the programs here share. Each is built against a model that was emitted as `model`. */
#ifndef SLUICE_TESTS_GENERATED_USER_H
#define SLUICE_TESTS_GENERATED_USER_H

#include "model.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define CHECK_OK(call) CHECK((call) == MODEL_OK)
#define CHECK_CLOSE(got, wanted, tolerance) check_close(got, wanted, tolerance, __FILE__, __LINE__)

static inline void check_close(double got, double wanted, double tolerance, const char *file,
                               int line) {
    if (fabs(got - wanted) <= tolerance * (1 + fabs(wanted))) return;
    fprintf(stderr, "%s:%d: got %.9g, wanted %.9g\n", file, line, got, wanted);
    exit(1);
}

/* As awkward as the interface allows: full of NaN, and with no more alignment than was asked for.
 * It lasts as long as the program. */
static inline void *allocate(size_t size, size_t alignment) {
    char *memory = malloc(size + alignment);
    CHECK(memory);
    return memset(memory + alignment, 0xff, size);
}

static inline float *floats(int64_t count) {
    return allocate((size_t)count * sizeof(float), sizeof(float));
}

/* From -1 to 1. */
static inline float draw(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (float)(*seed >> 40) * 0x1p-23F - 1;
}

static inline float *random_floats(int64_t count, float scale, uint64_t seed) {
    float *values = floats(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = scale * draw(&seed);
    return values;
}

static inline bool same_bits(const float *left, const float *right, int64_t count) {
    return memcmp(left, right, (size_t)count * sizeof(float)) == 0;
}

static inline model_context context_of(size_t workspace_size, const sluice_pool *pool) {
    return (model_context){sizeof(model_context), allocate(workspace_size, 1), workspace_size, pool,
                           NULL};
}

static inline model_context whole_context(const model_forward_dims *dims, const sluice_pool *pool) {
    size_t size = 0;
    CHECK_OK(model_forward_workspace_size(dims, &size));
    return context_of(size, pool);
}

#ifdef MODEL_FORWARD_PUSH_POSITIONS
typedef struct Stream {
    model_forward_dims dims;
    model_context context;
    void *state;
    size_t state_size;
} Stream;

/* The memory for pushes of up to dims.T positions. It has yet to be reset. */
static inline Stream stream_of(model_forward_dims dims, const sluice_pool *pool) {
    size_t workspace_size = 0, state_size = 0;
    CHECK_OK(model_forward_stream_workspace_size(&dims, 0, &workspace_size));
    CHECK_OK(model_forward_state_size(&dims, 0, &state_size));
    return (Stream){dims, context_of(workspace_size, pool), allocate(state_size, sizeof(int64_t)),
                    state_size};
}

/* The arguments that every streaming call starts with. */
#define ON(stream, args)                                                                           \
    model_embedded_weights(), &(stream).dims, args, &(stream).context, (stream).state,             \
        (stream).state_size
#endif

#endif
