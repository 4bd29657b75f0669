#include "user.h"

enum { WIDTH = 4, CAPACITY = 5 };

static model_status push(Stream stream, const float *x, float *y, int64_t count) {
    stream.dims.T = count;
    model_forward_push_args args = {x, y};
    return model_forward_push(ON(stream, &args), NULL);
}

static Stream start(void) {
    Stream stream = {.dims = {CAPACITY}};
    size_t workspace_size = 0, unused = 0;
    CHECK(model_forward_state_size(&stream.dims, -1, &unused) == MODEL_BAD_DIMENSION);
    CHECK_OK(model_forward_stream_workspace_size(&stream.dims, CAPACITY, &workspace_size));
    CHECK_OK(model_forward_state_size(&stream.dims, CAPACITY, &stream.state_size));
    stream.context = context_of(workspace_size, NULL);
    stream.state = allocate(stream.state_size, sizeof(int64_t));
    CHECK(model_forward_reset(ON(stream, NULL), 100 * CAPACITY) == MODEL_SHORT_BUFFER);
    CHECK_OK(model_forward_reset(ON(stream, NULL), CAPACITY));
    return stream;
}

int main(void) {
    const float *x = random_floats(CAPACITY * WIDTH, 1, 1), huge[WIDTH] = {1e3F, 1e3F, 1e3F, 1e3F};
    float *wanted = floats(CAPACITY * WIDTH), *y = floats(CAPACITY * WIDTH);
    model_forward_dims dims = {CAPACITY};
    model_context context = whole_context(&dims, NULL);
    CHECK_OK(
        model_forward(model_embedded_weights(), &dims, &(model_forward_args){x, wanted}, &context));

    Stream stream = start();
    model_fault fault = {0};
    stream.context.fault = &fault;
    CHECK_OK(push(stream, x, y, 3));
    CHECK(push(stream, x, floats(3 * WIDTH), 3) == MODEL_FULL);
    CHECK(push(stream, huge, floats(WIDTH), 1) == MODEL_FAILED);
    CHECK(strstr(fault.where, "model.slc:7: too large"));
    CHECK_OK(push(stream, x + 3 * WIDTH, y + 3 * WIDTH, 2));
    CHECK(push(stream, x, floats(WIDTH), 1) == MODEL_FULL);
    CHECK_OK(push(stream, x, y, 0));
    for (int i = 0; i < CAPACITY * WIDTH; i++)
        CHECK_CLOSE(y[i], wanted[i], 1e-6);
    return 0;
}
