/* cells BATCH LENGTH: runs the GRU (GATES is 3) or the LSTM (4) beside the equations that PyTorch
 * documents for it, in float64, with random weights, biases and starting states. */
#include "tests/generated/user.h"

typedef struct Cell {
    const float *weight_ih, *weight_hh, *bias_ih, *bias_hh;
    int inputs;
} Cell;

static const float *find(const void *const *tensors, const char *stem, int layer, int direction) {
    char name[64];
    snprintf(name, sizeof name, "%s_l%d%s", stem, layer, direction ? "_reverse" : "");
    int row = 0;
    while (row < MODEL_PARAMETER_COUNT && strcmp(model_parameters()[row].name, name) != 0)
        row++;
    CHECK(row < MODEL_PARAMETER_COUNT);
    return tensors[row];
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void project(const float *weight, const float *bias, const double *x, int count,
                    double (*gates)[HIDDEN]) {
    for (int row = 0; row < GATES * HIDDEN; row++) {
        double sum = bias[row];
        for (int i = 0; i < count; i++)
            sum += weight[row * count + i] * x[i];
        gates[row / HIDDEN][row % HIDDEN] = sum;
    }
}

static void step(const Cell *cell, const double *x, double *h, double *c) {
    static double input[4][HIDDEN], hidden[4][HIDDEN];
    project(cell->weight_ih, cell->bias_ih, x, cell->inputs, input);
    project(cell->weight_hh, cell->bias_hh, h, HIDDEN, hidden);
    for (int i = 0; i < HIDDEN; i++) {
        double first = sigmoid(input[0][i] + hidden[0][i]);
        double second = sigmoid(input[1][i] + hidden[1][i]);
        if (GATES == 3) { /* reset, update, new */
            h[i] = (1 - second) * tanh(input[2][i] + first * hidden[2][i]) + second * h[i];
        } else { /* input, forget, cell, output */
            c[i] = second * c[i] + first * tanh(input[2][i] + hidden[2][i]);
            h[i] = sigmoid(input[3][i] + hidden[3][i]) * tanh(c[i]);
        }
    }
}

static double *widen(const float *values, int64_t count) {
    double *wide = allocate((size_t)count * sizeof(double), sizeof(double));
    for (int64_t i = 0; i < count; i++)
        wide[i] = values[i];
    return wide;
}

/* `h` and `c` go from the starting states to the final ones. Returns the last layer's outputs. */
static const double *run_reference(const void *const *tensors, model_forward_dims dims,
                                   const double *x, double *h, double *c) {
    for (int layer = 0; layer < LAYERS; layer++) {
        double *y = allocate(sizeof(double) * (size_t)(dims.B * dims.T) * DIRECTIONS * HIDDEN, 8);
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            Cell cell = {find(tensors, "weight_ih", layer, direction),
                         find(tensors, "weight_hh", layer, direction),
                         find(tensors, "bias_ih", layer, direction),
                         find(tensors, "bias_hh", layer, direction),
                         layer ? DIRECTIONS * HIDDEN : INPUTS};
            for (int64_t row = 0; row < dims.B; row++, h += HIDDEN, c += HIDDEN) {
                for (int64_t t = 0; t < dims.T; t++) {
                    int64_t place = row * dims.T + (direction ? dims.T - 1 - t : t);
                    step(&cell, x + place * cell.inputs, h, c);
                    memcpy(y + (place * DIRECTIONS + direction) * HIDDEN, h, HIDDEN * sizeof *h);
                }
            }
        }
        x = y;
    }
    return x;
}

static const model_weights *draw_weights(const void **tensors) {
    for (int i = 0; i < MODEL_PARAMETER_COUNT; i++) {
        const model_parameter *parameter = &model_parameters()[i];
        bool is_bias = parameter->rank == 1;
        tensors[i] = random_floats(parameter->shape[0] * (is_bias ? 1 : parameter->shape[1]),
                                   is_bias ? 1 : 1 / sqrtf(HIDDEN), 10 + (uint64_t)i);
    }
    const model_weights *weights = NULL;
    model_context context = context_of(MODEL_PREPARE_WORKSPACE_SIZE, NULL);
    CHECK_OK(model_prepare(tensors, allocate(MODEL_WEIGHTS_SIZE, 1), MODEL_WEIGHTS_SIZE, &context,
                           &weights));
    return weights;
}

static void check_all_close(const float *got, const double *wanted, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        CHECK_CLOSE(got[i], wanted[i], 5e-6);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    model_forward_dims dims = {atoi(argv[1]), atoi(argv[2])};
    int64_t inputs = dims.B * dims.T * INPUTS, outputs = dims.B * dims.T * DIRECTIONS * HIDDEN;
    int64_t states = dims.B * LAYERS * DIRECTIONS * HIDDEN;
    const void *tensors[MODEL_PARAMETER_COUNT];
    const model_weights *weights = draw_weights(tensors);
    const float *c0 = random_floats(states, 1, 3);
    model_forward_args args = {.x = random_floats(inputs, 2, 1),
                               .h0 = random_floats(states, 1, 2),
                               .y = floats(outputs),
                               .h_n = floats(states)};
#if GATES == 4
    args.c0 = c0;
    args.c_n = floats(states);
#endif
    model_context context = whole_context(&dims, NULL);
    CHECK_OK(model_forward(weights, &dims, &args, &context));

    double *h = widen(args.h0, states), *c = widen(c0, states);
    check_all_close(args.y, run_reference(tensors, dims, widen(args.x, inputs), h, c), outputs);
    check_all_close(args.h_n, h, states);
#if GATES == 4
    check_all_close(args.c_n, c, states);
#endif
    return 0;
}
