/* `save` leaves a stream's state in the file `state`, and anything else prints the status of each
 * call that takes it. With a second argument N, the weights are prepared here: all are 1, as the
 * embedded ones may be, but for element N of the last tensor. */
#include "tests/generated/user.h"

enum { WIDTH = 7 };

static const model_weights *prepare(int changed) {
    float *table = floats(WIDTH * WIDTH);
    for (int i = 0; i < WIDTH * WIDTH; i++)
        table[i] = i == changed ? -1 : 1;
    const void *tensors[] = {(const int64_t[]){1}, (const uint8_t[]){1}, table};
    const model_weights *weights = NULL;
    model_context context = context_of(MODEL_PREPARE_WORKSPACE_SIZE, NULL);
    CHECK_OK(model_prepare(tensors, allocate(MODEL_WEIGHTS_SIZE, 1), MODEL_WEIGHTS_SIZE, &context,
                           &weights));
    return weights;
}

#define WITH(args) weights, &stream.dims, args, &stream.context, stream.state, stream.state_size

int main(int argc, char **argv) {
    const model_weights *weights = argc > 2 ? prepare(atoi(argv[2])) : model_embedded_weights();
    Stream stream = stream_of((model_forward_dims){1}, NULL);
    model_forward_push_args push = {random_floats(WIDTH, 1, 1), floats(WIDTH)};
    bool saves = !strcmp(argv[1], "save");
    FILE *file = fopen("state", saves ? "wb" : "rb");
    CHECK(file);
    if (saves) {
        CHECK_OK(model_forward_reset(WITH(NULL), 0));
        CHECK_OK(model_forward_push(WITH(&push), NULL));
        CHECK(fwrite(stream.state, stream.state_size, 1, file));
    } else {
        CHECK(fread(stream.state, stream.state_size, 1, file));
        printf("%d ", model_forward_push(WITH(&push), NULL));
        printf("%d ", model_forward_query(WITH(&(model_forward_query_args){floats(WIDTH)})));
        printf("%d\n", model_forward_flush(WITH(&(model_forward_flush_args){NULL}), NULL));
    }
    return fclose(file);
}
