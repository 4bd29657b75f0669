/* The generator's state, and what its steps share. A program is a run of steps, each of which makes
 * new values from one in the pool. What no step used in the end is returned. */
#ifndef SLUICE_TESTS_RANDOM_GENERATOR_H
#define SLUICE_TESTS_RANDOM_GENERATOR_H

#include "ir/tensor/build.h"
#include "tests/common/random.h"
#include "tests/random/generate.h"

enum { MOST_AXES = 5, MOST_DEPTH = 2 };

typedef struct Generator {
    RandomProgram program;
    Arena *arena;
    Random *random;
    Builder *builder;
    Values pool;    /* what steps may use here */
    Values results; /* values that must be returned and not used */
    Map exact;
    int most_extent;
    int64_t most_elements; /* in one value; less inside a loop */
    int depth;             /* of regions */
} Generator;

/* Makes a value from `x`, or returns NULL if it doesn't apply to it. */
typedef Value *Step(Generator *generator, Value *x);
/* In elementwise.c */
Step step_unary, step_binary, step_discontinuous, step_compare, step_integer, step_convert,
    step_select, step_position, step_external, step_custom_gradient, step_stop_gradient;
/* In layers.c */
Step step_linear, step_gates, step_product, step_reduce, step_norm, step_softmax, step_attention,
    step_pooling, step_convolution, step_log_product, step_fourier, step_quantized;
/* In views.c */
Step step_reshape, step_transpose, step_broadcast, step_slice, step_shift, step_extend, step_concat,
    step_store, step_gather, step_scatter, step_sort;
/* In loops.c */
Step step_recur, step_scan, step_tile, step_if;
/* In gates.c */
Step step_gated, step_fallback;
/* In types.c */
Step step_cast, step_halves, step_narrow;
/* In control.c */
Step step_while, step_update, step_append, step_ensure, step_threshold;

/* In matrices.c. Builds a whole program, and returns its results. */
Values build_matrix_recurrence(Generator *generator);

/* Adds up to `count` steps' values to the pool, and returns the last float of the shape of `x`
 * among them, or else `x`. */
Value *elaborate(Generator *generator, Value *x, int count);

/* What region_begin changed. */
typedef struct Outside {
    Values pool;
    int64_t most_elements;
} Outside;
/* Opens a block that runs `turns` times. */
Outside region_begin(Generator *generator, int64_t turns);
Block *region_end(Generator *generator, Outside outside, Values results);

void offer(Generator *generator, Value *value);
/* For a value that sums up the whole of time: a stream's positions can't depend on it. */
void offer_summary(Generator *generator, Value *value);
/* For a value of a new length of time: a stream's results must all have the same. */
void drop_other_rates(Generator *generator);

/* Whether float32 and float64 agree on it to the last bit. Integers and halves always are. */
bool is_exact(const Generator *generator, const Value *value);
Value *exact_if(Generator *generator, bool condition, Value *value);

bool chance(Generator *generator, int percent);
int between(Generator *generator, int least, int most);
const Size *constant(Generator *generator, int64_t value);
/* Around the vector widths. */
const Size *random_extent(Generator *generator);
/* The most that a size can be in a trial. */
int64_t most(const Generator *generator, const Size *size);
bool fits(const Generator *generator, Shape shape);

bool is_avoided(const Generator *generator, const char *step);

/* An f32 or an f64. */
bool is_float(const Value *value);
bool is_half(const Value *value);
/* Whether the axis is one along which this program must stream. */
bool is_streamed(const Generator *generator, const Value *value, int axis);
bool has_streamed_axis(const Generator *generator, const Value *value);
/* Each returns -1 if there is none. A free axis isn't streamed. */
int any_axis(Generator *generator, const Value *value);
int free_axis(Generator *generator, const Value *value);
int static_axis(Generator *generator, const Value *value);
/* Mostly one that depends on T. */
int time_axis(Generator *generator, const Value *value);

/* Uniform between -limit and limit. */
Value *new_parameter(Generator *generator, Type type, double limit);
/* Some value of this type: from the pool, or a new argument, parameter or constant; broadcast if
 * need be. */
Value *partner(Generator *generator, Type type);
Value *exact_partner(Generator *generator, Type type);

Value *unary(Generator *generator, ScalarOp op, Value *x);
Value *binary(Generator *generator, ScalarOp op, Value *x, Value *y);
Value *with_number(Generator *generator, ScalarOp op, Value *x, double number);
Value *sum(Generator *generator, Value *x, Value *y);
Value *product(Generator *generator, Value *x, Value *y);
Value *scaled(Generator *generator, Value *x, double factor);
Value *one_minus(Generator *generator, Value *x);
/* These three are in types.c. */
Element random_integer_type(Generator *generator);
/* Makes an argument or a parameter, perhaps in a narrower type from which it is widened. */
typedef Value *MakeLeaf(Generator *generator, Type type, double limit);
Value *widened_leaf(Generator *generator, MakeLeaf *make, Type type, double limit);
/* Puts a half on a grid on which f32 sums and products are exact. Other values stay. */
Value *summable(Generator *generator, Value *x);

/* A product with new weights over the static `axis`, which gets the extent `width`. */
Value *linear(Generator *generator, Value *x, int axis, const Size *width, double gain);
/* `count` linear maps of `x` to its own shape: apart, or as slices of one. */
void make_gates(Generator *generator, Value *x, int axis, double gain, int count, Value **gates);

#endif
