/* Evaluates a Fourier transform by splitting it at each prime factor of its length. */
#include "ir/interpret/evaluate.h"

#include <math.h>

typedef struct Point {
    double re, im;
} Point;

typedef struct Transform {
    int64_t length;
    Point *roots; /* of unity, in the direction of the transform */
    Point *signal, *spectrum, *terms;
    const Scalar *weights; /* or NULL */
} Transform;

static int64_t least_factor(int64_t number) {
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0) return factor;
    return number;
}

/* Transforms every `stride`-th point of `signal` into `spectrum`. */
static void transform_part(const Transform *transform, const Point *signal, int64_t stride,
                           Point *spectrum) {
    int64_t length = transform->length / stride, radix = least_factor(length),
            rest = length / radix;
    *spectrum = *signal;
    if (length == 1) return;
    for (int64_t i = 0; i < radix; i++)
        transform_part(transform, signal + i * stride, stride * radix, spectrum + i * rest);
    for (int64_t first = 0; first < rest; first++) {
        for (int64_t i = 0; i < radix; i++)
            transform->terms[i] = spectrum[first + i * rest];
        for (int64_t k = first; k < length; k += rest) {
            Point sum = transform->terms[0];
            for (int64_t i = 1; i < radix; i++) {
                Point term = transform->terms[i], root = transform->roots[i * k % length * stride];
                sum.re += term.re * root.re - term.im * root.im;
                sum.im += term.re * root.im + term.im * root.re;
            }
            spectrum[k] = sum;
        }
    }
}

/* The roots on the axes are exact, so that a real signal's first frequency is real. */
static Point root_of_unity(int64_t k, int64_t length, bool reverse) {
    double angle = 2 * acos(-1) * (double)k / (double)length;
    Point root = {cos(angle), reverse ? sin(angle) : -sin(angle)};
    return 4 * k % length ? root : (Point){round(root.re), round(root.im)};
}

/* Where one sequence of an array lies. What the array lacks, of parts or of positions, is zero. */
typedef struct Row {
    Scalar *first;
    int64_t parts, length, stride;
} Row;

static Row row_of(const Array *array, int axis, int64_t number) {
    Row row = {array->data, array->shape[axis], array->shape[axis + 1], 1};
    for (int i = axis + 2; i < array->rank; i++)
        row.stride *= array->shape[i];
    row.first += number / row.stride * row.parts * row.length * row.stride + number % row.stride;
    return row;
}

static void transform_row(const Transform *transform, Row from, Row to) {
    for (int64_t i = 0; i < transform->length; i++) {
        transform->signal[i] = (Point){0};
        if (i >= from.length) continue;
        double weight = transform->weights ? transform->weights[i].real : 1;
        transform->signal[i].re = weight * from.first[i * from.stride].real;
        if (from.parts > 1)
            transform->signal[i].im = weight * from.first[(from.length + i) * from.stride].real;
    }
    /* Which results a special value spares depends on the method, so none is promised. */
    for (int64_t i = 0; i < transform->length; i++)
        if (!isfinite(transform->signal[i].re + transform->signal[i].im))
            transform->signal[0] = (Point){NAN, NAN};
    transform_part(transform, transform->signal, 1, transform->spectrum);
    for (int64_t i = 0; i < to.length; i++) {
        to.first[i * to.stride].real = transform->spectrum[i].re;
        if (to.parts > 1) to.first[(to.length + i) * to.stride].real = transform->spectrum[i].im;
    }
}

bool evaluate_fourier(const Op *op, const Array *const *operands, Array *result, Error *error) {
    const Array *operand = operands[0];
    if (!array_count(result) || !array_count(operand)) return true;
    int axis = op->attributes.axis;
    int64_t length = (op->attributes.reverse ? result : operand)->shape[axis + 1];
    Array memory = {.rank = 3, .shape = {4, length, 2}};
    if (!array_allocate(&memory, error)) return false;
    Point *points = (Point *)memory.data;
    Transform transform = {length,
                           points,
                           points + length,
                           points + 2 * length,
                           points + 3 * length,
                           op->operands.count > 1 ? operands[1]->data : NULL};
    for (int64_t k = 0; k < length; k++)
        transform.roots[k] = root_of_unity(k, length, op->attributes.reverse);
    int64_t rows = array_count(result) / result->shape[axis] / result->shape[axis + 1];
    for (int64_t row = 0; row < rows; row++)
        transform_row(&transform, row_of(operand, axis, row), row_of(result, axis, row));
    array_free(&memory);
    return true;
}
