#include "ir/target/cost.h"

#include "support/integer.h"

#include <math.h>

/* A run-time dimension is taken to be long enough to fill vectors and register tiles, and short
 * enough that the work done once for each call still counts. */
enum { TYPICAL_DIMENSION = 64 };

double size_estimate(const Size *size, int64_t dimension) {
    size = size_ceiling(size);
    if (size_is_constant(size)) return (double)size_value(size);
    SizeList variables = {0};
    size_collect_variables(size, &variables);
    Bindings bindings = {0};
    EACH (i, variables) {
        const Size *variable = variables.items[i];
        PUSH(size->owner->arena, bindings,
             (Binding){variable, smaller(dimension, variable->range.most)});
    }
    return (double)size_evaluate(size, &bindings);
}

double size_typical(const Size *size) {
    return size_estimate(size, TYPICAL_DIMENSION);
}

double typical_elements(const Shape *shape) {
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= size_typical(shape->extents[axis]);
    return count;
}

int line_floats(const Target *target) {
    return target->line_bytes / element_bytes(ELEMENT_F32);
}

double cost_of_elementwise(const Target *target, ScalarOp op, double elements) {
    return scalar_info(op)->cost * elements / target->lanes;
}

double cost_of_storing(const Target *target, double elements) {
    return target->rates->round_trip * elements / target->lanes;
}

double cost_of_moving(const Target *target, double elements) {
    return target->rates->lane_move * elements;
}

double cost_of_lane_sums(const Target *target, double elements) {
    return target->rates->lane_sum * elements;
}

/* A core can issue about half as many multiply-adds as simple instructions. */
double cost_of_multiply_adds(const Target *target, double count) {
    return (target->has_fused_multiply_add ? 2 : 3) * count / target->lanes;
}

/* These count the butterflies' arithmetic for each halving, and the shuffles, loads and stores. */
double cost_of_fourier(const Target *target, double numbers) {
    enum { EACH_HALVING = 3, EACH_NUMBER = 16 };
    return numbers * (EACH_HALVING * log2(numbers) + EACH_NUMBER) / target->lanes +
           2 * target->rates->kernel_call;
}

bool outgrows_cache(const Target *target, double bytes) {
    return bytes > target->cache_bytes;
}

bool stays_near(const Target *target, double bytes) {
    return 2 * bytes <= target->near_bytes;
}

const Size *element_cost(Module *module, const Op *op) {
    enum { EXTERNAL_CALL_COST = 200, THRESHOLD_COST = 32 };
    Shape summed = summed_shape(op);
    switch (op->kind) {
    case OP_CONTRACT:
    case OP_REDUCE: return shape_count(&module->sizes, &summed);
    case OP_THRESHOLD: return size_scale(shape_count(&module->sizes, &summed), THRESHOLD_COST);
    case OP_ELEMENTWISE:
        return size_constant(&module->sizes, scalar_info(op->attributes.scalar)->cost);
    case OP_EXTERNAL: return size_constant(&module->sizes, EXTERNAL_CALL_COST);
    default: return size_constant(&module->sizes, 0);
    }
}

bool is_clear_gain(double old_cost, double new_cost) {
    return new_cost < 0.9 * old_cost;
}
