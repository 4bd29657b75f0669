/* Prints what the library `model` gives for the numbers on standard input. With a safetensors file
 * as its argument it prepares the weights from that, and otherwise they are embedded. */
#include "tests/generated/user.h"

enum { INPUTS = 128, OUTPUTS = 4, MOST_FILE_BYTES = 1 << 20 };

#ifdef PREPARES
/* The test's files hold their tensors in the order of the model's table. */
static const model_weights *find_weights(const char *path) {
    char *bytes = allocate(MOST_FILE_BYTES, sizeof(int64_t));
    FILE *file = fopen(path, "rb");
    CHECK(file && fread(bytes, 1, MOST_FILE_BYTES, file) && !fclose(file));
    int64_t header_size = 0;
    memcpy(&header_size, bytes, sizeof header_size);
    const char *next = bytes + sizeof header_size + header_size;
    const void *tensors[MODEL_PARAMETER_COUNT];
    for (int i = 0; i < MODEL_PARAMETER_COUNT; i++) {
        const model_parameter *parameter = &model_parameters()[i];
        tensors[i] = next;
        next +=
            parameter->shape[0] * parameter->shape[1] * (strcmp(parameter->type, "f32") ? 2 : 4);
    }
    const model_weights *weights = NULL;
    model_context context = context_of(MODEL_PREPARE_WORKSPACE_SIZE, NULL);
    CHECK_OK(model_prepare(tensors, allocate(MODEL_WEIGHTS_SIZE, 1), MODEL_WEIGHTS_SIZE, &context,
                           &weights));
    return weights;
}
#else
static const model_weights *find_weights(const char *path) {
    (void)path;
    return model_embedded_weights();
}
#endif

int main(int argc, char **argv) {
    float *x = floats(INPUTS), *y = floats(OUTPUTS);
    for (int i = 0; i < INPUTS; i++)
        CHECK(scanf("%f,", &x[i]) == 1);
    model_context context = whole_context(NULL, NULL);
    CHECK_OK(
        model_forward(find_weights(argv[argc - 1]), NULL, &(model_forward_args){x, y}, &context));
    for (int i = 0; i < OUTPUTS; i++)
        printf("%.9g\n", y[i]);
    return 0;
}
