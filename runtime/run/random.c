/* SplitMix64, the distributions of initialisers, and the recipes that compute with them. */
#include "runtime/run/random.h"

#include <math.h>

uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* From 0, and below 1. */
static double next_uniform(uint64_t *state) {
    return (double)(random_bits(state) >> 11) * 0x1p-53;
}

/* Box and Muller's method. */
static double next_normal(uint64_t *state) {
    double radius = sqrt(-2 * log(1 - next_uniform(state)));
    return radius * cos(2 * M_PI * next_uniform(state));
}

static double draw(uint64_t *state, Distribution distribution, const double shape[2]) {
    switch (distribution) {
    case DRAW_UNIFORM: return shape[0] + (shape[1] - shape[0]) * next_uniform(state);
    case DRAW_NORMAL: return shape[0] + shape[1] * next_normal(state);
    default: return shape[0];
    }
}

static uint64_t first_state(int64_t seed, const char *name) {
    uint64_t state = (uint64_t)seed;
    for (; *name; name++)
        state = random_bits(&state) ^ (unsigned char)*name;
    return state;
}

bool tensor_draw(TensorStore *store, HostTensor *tensor, Distribution distribution,
                 const double shape[2], int64_t seed, Error *error) {
    void *data = tensor_allocate(store, tensor, error);
    if (!data) return false;
    uint64_t state = first_state(seed, tensor->name);
    for (int64_t i = 0, count = tensor_element_count(tensor); i < count; i++) {
        double value = draw(&state, distribution, shape);
        if (!element_is_float(tensor->type)) value = floor(value);
        scalar_store(tensor->type, data, i, scalar_from_double(tensor->type, value));
    }
    return true;
}

static Scalar look_up(const RecipeStep *table, const HostTensor *tensor, int64_t position) {
    int64_t place = 0, stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; position /= tensor->shape[axis--]) {
        if (!(table->axes >> axis & 1)) continue;
        place += position % tensor->shape[axis] * stride;
        stride *= tensor->shape[axis];
    }
    return table->data[place];
}

static Scalar apply(const Recipe *recipe, const RecipeStep *step, const Scalar *values) {
    Scalar operands[COUNT_OF(step->operands)];
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = values[step->operands[i]];
    return scalar_apply(step->op, recipe_operand_element(recipe, step), step->element, operands);
}

static Scalar draw_step(const RecipeStep *step, uint64_t *state) {
    Distribution distribution = step->kind == RECIPE_UNIFORM ? DRAW_UNIFORM : DRAW_NORMAL;
    double shape[] = {step->data[0].real, step->data[1].real};
    return (Scalar){.real = draw(state, distribution, shape)};
}

bool tensor_initialise(TensorStore *store, HostTensor *tensor, const ModelParameter *parameter,
                       int64_t seed, Error *error) {
    const Recipe *recipe = &parameter->recipe;
    if (!recipe->count)
        return tensor_draw(store, tensor, parameter->initializer, parameter->initial, seed, error);
    void *data = tensor_allocate(store, tensor, error);
    if (!data) return false;
    uint64_t state = first_state(seed, tensor->name);
    Scalar *values = NEW_ARRAY(store->arena, Scalar, recipe->count);
    for (int64_t position = 0, count = tensor_element_count(tensor); position < count; position++) {
        bool is_imaginary = tensor->is_complex && position % 2;
        EACH (i, *recipe) {
            const RecipeStep *step = &recipe->items[i];
            /* The two parts of a complex element share its draws. */
            if (is_imaginary && (step->kind == RECIPE_UNIFORM || step->kind == RECIPE_NORMAL))
                continue;
            values[i] = step->kind == RECIPE_TABLE    ? look_up(step, tensor, position)
                        : step->kind == RECIPE_SCALAR ? apply(recipe, step, values)
                                                      : draw_step(step, &state);
        }
        scalar_store(tensor->type, data, position, values[recipe->count - 1]);
    }
    return true;
}
