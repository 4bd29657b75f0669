/* A Fourier transform as one step, in the form that passes/cpu/fourier.h describes.
 *
 *     for each factor of the height:             a vector is a row of the matrix
 *       butterflies down the columns             (Stockham's passes, which need no reordering)
 *     for each group of rows:
 *       turn it over, multiply by the twiddles, and do one butterfly across the width
 *
 * A panel's lanes are its own columns, so it only needs the first loop. A real signal's even and
 * odd samples are taken as the parts of a complex one, and one more pass splits their spectra. The
 * transposed transform is the same with the parts exchanged on the way in and out. */
#include "passes/cpu/fourier.h"
#include "passes/cpu/lower/fourier/butterfly.h"
#include "passes/lower/lowering.h"
#include "passes/math/formula.h"
#include "support/integer.h"

typedef struct Transform {
    Emitter *emitter;
    LoopBuilder *builder;
    const Step *step;
    const Size *height, *points;
    int width, lanes;
    const Size *lane;   /* the lanes' variable, or zero in scalar code */
    const Size *column; /* a panel's current columns, or NULL for a row */
    const Size *half;   /* the size of each of the two halves of the scratch */
} Transform;

/* A matrix of complex points, in the operand, the result or the scratch. */
typedef struct Place {
    enum { PLACE_OPERAND, PLACE_RESULT, PLACE_SCRATCH } kind;
    const Size *width;
    bool is_exchanged;                            /* its parts change places */
    const Size *start, *row_stride, *part_stride; /* in the scratch */
} Place;

static const Size *constant(const Transform *transform, int64_t value) {
    return size_constant(transform->emitter->sizes, value);
}

/* Rows that are worked on together have their two parts side by side. */
static Place scratch_rows(const Transform *transform, const Size *start) {
    const Size *width =
        constant(transform, transform->column ? transform->lanes : transform->width);
    return (Place){PLACE_SCRATCH, .start = start, .row_stride = size_scale(width, 2),
                   .part_stride = width};
}

/* A sequence of points can also be read from any position, in either direction. */
static Place scratch_sequence(const Transform *transform, const Size *start, const Size *width) {
    if (transform->column) return scratch_rows(transform, start);
    return (Place){PLACE_SCRATCH, .start = start, .row_stride = width,
                   .part_stride = size_floordiv(transform->half, constant(transform, 2))};
}

static Index index_in(const Transform *transform, const Place *place, int part, const Size *row,
                      const Size *column) {
    if (place->kind == PLACE_SCRATCH) {
        const Size *first =
            size_add(size_multiply(row, place->row_stride), size_scale(place->part_stride, part));
        return (Index){1,
                       {size_add(size_add(place->start, first),
                                 transform->column ? transform->lane : column)}};
    }
    const Op *op = transform->step->op;
    const Value *value =
        place->kind == PLACE_OPERAND ? op_operand(op, FOURIER_INPUT) : op_result(op);
    const Size *position = size_add(size_multiply(row, place->width), column);
    bool is_real = size_is(value_extent(value, 0), 1);
    return (Index){value_rank(value),
                   {constant(transform, is_real ? 0 : part),
                    is_real ? size_offset(size_scale(position, 2), part) : position,
                    transform->column}};
}

static LoopOp *load_input(const Transform *transform, const Index *index) {
    const Op *op = transform->step->op;
    const Value *weights = op_operand(op, FOURIER_WEIGHTS);
    LoopOp *input = emit_element(transform->emitter, op_operand(op, FOURIER_INPUT), index);
    if (value_is_number(weights, 1)) return input;
    return times(transform->builder, input,
                 emit_element(transform->emitter, weights, &(Index){1, {index->at[1]}}));
}

static Complex load_point(const Transform *transform, const Place *place, const Size *row,
                          const Size *column) {
    LoopOp *parts[2];
    for (int part = 0; part < 2; part++) {
        Index index = index_in(transform, place, part, row, column);
        parts[part != place->is_exchanged] =
            place->kind == PLACE_SCRATCH
                ? emit_load(transform->emitter, &transform->step->scratch, &index)
                : load_input(transform, &index);
    }
    return (Complex){parts[0], parts[1]};
}

static void store_point(const Transform *transform, const Place *place, const Size *row,
                        const Size *column, Complex point) {
    const Step *step = transform->step;
    Write writes[2];
    for (int part = 0; part < 2; part++)
        writes[part] = (Write){place->kind == PLACE_SCRATCH ? &step->scratch : &step->storage,
                               index_in(transform, place, part, row, column),
                               part != place->is_exchanged ? point.im : point.re};
    emit_two_writes(transform->emitter, writes);
}

/* Reads a table's two parts. The index's first position is filled in here. */
static Complex load_table(const Transform *transform, int table, Index index) {
    LoopOp *parts[2];
    for (int part = 0; part < 2; part++) {
        index.at[0] = constant(transform, part);
        parts[part] =
            emit_element(transform->emitter, op_operand(transform->step->op, table), &index);
    }
    return (Complex){parts[0], parts[1]};
}

/* A loop over the vectors that cover some positions. */
typedef struct Vectors {
    Counter counter;
    const Size *first; /* the position in the first lane */
} Vectors;

/* Every pass writes elsewhere than it reads, so its last vector can overlap the one before. */
static const Size *begin_vector(const Transform *transform, const Size *extent,
                                const Size *vector) {
    const Size *lanes = constant(transform, transform->lanes),
               *first = size_multiply(vector, lanes);
    if (size_is(size_modulo(extent, lanes), 0)) return first;
    if (size_at_most(lanes, extent)) return size_min(first, size_subtract(extent, lanes));
    transform->emitter->lanes.count =
        emit_size(transform->emitter, size_min(size_subtract(extent, first), lanes));
    return first;
}

static Vectors begin_vectors(const Transform *transform, const Size *extent) {
    Counter counter = count_to(transform->emitter, "vector",
                               size_ceildiv(extent, constant(transform, transform->lanes)));
    return (Vectors){counter, begin_vector(transform, extent, counter.value)};
}

static void end_vectors(const Transform *transform, Vectors vectors) {
    transform->emitter->lanes.count = NULL;
    count_end(transform->emitter, vectors.counter);
}

/* Loops over positions: one at a time in a panel, whose lanes are taken, and otherwise by vectors.
 */
static Vectors begin_positions(const Transform *transform, const Size *extent) {
    if (!transform->column) {
        Vectors vectors = begin_vectors(transform, extent);
        return (Vectors){vectors.counter, size_add(vectors.first, transform->lane)};
    }
    Counter counter = count_to(transform->emitter, "k", extent);
    return (Vectors){counter, counter.value};
}

static void end_positions(const Transform *transform, Vectors positions) {
    if (transform->column)
        count_end(transform->emitter, positions.counter);
    else
        end_vectors(transform, positions);
}

/* One pass down the columns, which hold `stride` interleaved sequences of `radix` * `rest` points.
 */
typedef struct Pass {
    int radix;
    const Size *rest, *stride;
    Place from, to;
} Pass;

static void emit_pass(const Transform *transform, const Pass *pass) {
    Emitter *emitter = transform->emitter;
    Counter group = count_to(emitter, "group", pass->rest);
    Counter sequence = count_to(emitter, "sequence", pass->stride);
    Vectors columns = begin_positions(transform, constant(transform, transform->width));
    const Size *first = size_multiply(group.value, pass->stride),
               *apart = size_multiply(pass->rest, pass->stride);
    Complex points[LARGEST_RADIX];
    for (int i = 0; i < pass->radix; i++)
        points[i] = load_point(transform, &pass->from,
                               size_add(size_add(first, sequence.value), size_scale(apart, i)),
                               columns.first);
    emit_butterfly(transform->builder, points, pass->radix);
    for (int i = 0; i < pass->radix; i++) {
        if (i && group.loop)
            points[i] = complex_multiply(
                transform->builder, points[i],
                load_table(transform, FOURIER_ROOTS, (Index){2, {NULL, size_scale(first, i)}}));
        const Size *row = size_add(size_scale(first, pass->radix), size_scale(pass->stride, i));
        store_point(transform, &pass->to, size_add(row, sequence.value), columns.first, points[i]);
    }
    end_positions(transform, columns);
    count_end(emitter, sequence);
    count_end(emitter, group);
}

/* Returns the largest radix whose points fit the registers, without leaving a lone factor of 2. */
static int largest_radix(const Transform *transform, int64_t length) {
    int most = (int)smaller(transform->builder->function->target->registers / 2, LARGEST_RADIX);
    for (int radix = most; radix > 1; radix--)
        if (length % radix == 0 && (length != 2 * (int64_t)radix || radix < most)) return radix;
    int prime = most;
    while (length % prime)
        prime++;
    return prime;
}

/* The last pass has no twiddles, so the largest radices are left to the end. */
static int first_radix(const Transform *transform, int64_t length) {
    while (largest_radix(transform, length) < length)
        length /= largest_radix(transform, length);
    return (int)length;
}

/* The half of the scratch that a pass from this place may write to. */
static const Size *other_half(const Transform *transform, const Place *place) {
    return place->kind == PLACE_SCRATCH ? size_subtract(transform->half, place->start)
                                        : constant(transform, 0);
}

/* Transforms the columns, into `last` if it is given, and returns where they then are. */
static Place emit_passes(const Transform *transform, Place from, const Place *last) {
    for (int64_t length = size_value(transform->height), stride = 1; length > 1;) {
        int radix = first_radix(transform, length);
        length /= radix;
        Place to = scratch_rows(transform, other_half(transform, &from));
        if (last && length == 1) to = *last;
        emit_pass(transform, &(Pass){radix, constant(transform, length),
                                     constant(transform, stride), from, to});
        from = to;
        stride *= radix;
    }
    return from;
}

static const Size *read_size(const Transform *transform, LoopOp *variable, const Size *most) {
    return name_value(transform->emitter, loop_read(transform->builder, variable),
                      (Range){0, most->range.most});
}

/* The same for a height that is only known to be a power of 4. */
static Place emit_loop_of_passes(const Transform *transform, Place from) {
    enum { RADIX = 4 };
    Emitter *emitter = transform->emitter;
    LoopBuilder *builder = transform->builder;
    const Size *radix = constant(transform, RADIX), *zero = constant(transform, 0);
    emit_pass(transform, &(Pass){RADIX, size_floordiv(transform->height, radix),
                                 constant(transform, 1), from, scratch_rows(transform, zero)});
    LoopOp *strides = loop_variable(builder, loop_i64(builder, RADIX), "stride");
    LoopOp *starts = loop_variable(builder, loop_i64(builder, 0), "start");
    Counter round = count_to(emitter, "round", transform->height);
    const Size *stride = read_size(transform, strides, transform->height);
    loop_break_if(builder, emit_less(emitter, size_offset(transform->height, -1), stride));
    from = scratch_rows(transform, read_size(transform, starts, transform->half));
    const Size *rest = name_value(
        emitter, emit_size(emitter, size_floordiv(transform->height, size_scale(stride, RADIX))),
        transform->height->range);
    Place to = scratch_rows(transform, other_half(transform, &from));
    emit_pass(transform, &(Pass){RADIX, rest, stride, from, to});
    loop_assign(builder, strides, emit_size(emitter, size_scale(stride, RADIX)));
    loop_assign(builder, starts, emit_size(emitter, to.start));
    count_end(emitter, round);
    return scratch_rows(transform, read_size(transform, starts, transform->half));
}

/* Loads the rows from `top` on, and returns each of their columns as a vector. */
static void load_columns(const Transform *transform, const Place *from, const Size *top,
                         Complex *columns) {
    Emitter *emitter = transform->emitter;
    LoopOp *rows_in_use = emitter->lanes.count;
    const Size *width = constant(transform, transform->width);
    for (int vector = 0; vector * transform->lanes < transform->width; vector++) {
        emitter->lanes.count = NULL;
        const Size *left = begin_vector(transform, width, constant(transform, vector));
        LoopOp *parts[2][MOST_LANES];
        for (int i = 0; i < transform->lanes; i++) {
            const Size *row = size_offset(top, i);
            if (rows_in_use) row = size_min(row, size_offset(transform->height, -1));
            Complex point = load_point(transform, from, row, size_add(left, transform->lane));
            parts[0][i] = point.re;
            parts[1][i] = point.im;
        }
        for (int part = 0; part < 2; part++)
            transpose_square(transform->builder, parts[part], transform->lanes);
        for (int i = 0; i < smaller(transform->lanes, transform->width); i++)
            columns[size_value(left) + i] = (Complex){parts[0][i], parts[1][i]};
    }
    emitter->lanes.count = rows_in_use;
}

static void emit_pass_across(const Transform *transform, const Place *from, const Place *to) {
    Vectors rows = begin_vectors(transform, transform->height);
    const Size *row = size_add(rows.first, transform->lane);
    Complex points[LARGEST_RADIX];
    load_columns(transform, from, rows.first, points);
    for (int i = 1; i < transform->width; i++)
        points[i] = complex_multiply(transform->builder, points[i],
                                     load_table(transform, FOURIER_TWIDDLES,
                                                (Index){3, {NULL, constant(transform, i), row}}));
    emit_butterfly(transform->builder, points, transform->width);
    for (int i = 0; i < transform->width; i++)
        store_point(transform, to, constant(transform, i), row, points[i]);
    end_vectors(transform, rows);
}

/* Transforms complex points into the result, or else into a sequence in the scratch. Returns which.
 */
static Place emit_complex(const Transform *transform, Place from, bool ends_in_result) {
    bool reverse = transform->step->op->attributes.reverse;
    from.is_exchanged = reverse;
    Place to = {PLACE_RESULT, transform->column ? constant(transform, 1) : transform->height,
                .is_exchanged = reverse};
    if (transform->column) return emit_passes(transform, from, ends_in_result ? &to : NULL);
    from = size_is_constant(transform->height) ? emit_passes(transform, from, NULL)
                                               : emit_loop_of_passes(transform, from);
    if (!ends_in_result)
        to = scratch_sequence(transform, other_half(transform, &from), transform->height);
    emit_pass_across(transform, &from, &to);
    return to;
}

static Complex conjugate(const Transform *transform, Complex value) {
    return (Complex){value.re, loop_unary(transform->builder, LOOP_NEGATE, value.im)};
}

/* A row's single points are moved by scalar code. */
static Lanes begin_single_point(const Transform *transform) {
    Lanes lanes = transform->emitter->lanes;
    if (!transform->column) transform->emitter->lanes = (Lanes){0};
    return lanes;
}

static void split_pair(const Transform *transform, const Place *from, const Place *to,
                       const Size *low) {
    LoopBuilder *builder = transform->builder;
    const Size *zero = constant(transform, 0), *high = size_subtract(transform->points, low);
    Complex first = load_point(transform, from, low, zero);
    Complex second = conjugate(transform, load_point(transform, from, high, zero));
    Complex sum = complex_add(builder, first, second);
    Complex odd = complex_subtract(builder, first, second);
    odd = complex_multiply(builder, odd,
                           load_table(transform, FOURIER_SPLITS, (Index){2, {NULL, low}}));
    store_point(transform, to, low, zero, complex_scale_and_add(builder, sum, 0.5, odd));
    odd.re = loop_unary(builder, LOOP_NEGATE, odd.re);
    store_point(transform, to, high, zero,
                complex_scale_and_add(builder, conjugate(transform, sum), 0.5, odd));
}

/* Turns the spectrum of the paired samples into the real signal's, or back. Either way, frequencies
 * k and n / 2 - k come from those two of the other. The two ends are left to the caller. */
static void emit_split(const Transform *transform, const Place *from, const Place *to) {
    Vectors lower =
        begin_positions(transform, size_floordiv(transform->points, constant(transform, 2)));
    split_pair(transform, from, to, size_offset(lower.first, 1));
    end_positions(transform, lower);
}

static void emit_real(const Transform *transform) {
    const Size *zero = constant(transform, 0), *one = constant(transform, 1);
    Place paired = emit_complex(
        transform, (Place){PLACE_OPERAND, .width = constant(transform, transform->width)}, false);
    paired = scratch_sequence(transform, paired.start, one);
    Lanes lanes = begin_single_point(transform);
    LoopBuilder *builder = transform->builder;
    Place spectrum = {PLACE_RESULT, .width = one};
    Complex first = load_point(transform, &paired, zero, zero);
    store_point(transform, &spectrum, zero, zero,
                (Complex){plus(builder, first.re, first.im), loop_f32(builder, 0)});
    store_point(transform, &spectrum, transform->points, zero,
                (Complex){minus(builder, first.re, first.im), loop_f32(builder, 0)});
    transform->emitter->lanes = lanes;
    emit_split(transform, &paired, &spectrum);
}

static void emit_real_transposed(const Transform *transform) {
    LoopBuilder *builder = transform->builder;
    const Size *zero = constant(transform, 0), *one = constant(transform, 1);
    Place spectrum = {PLACE_OPERAND, .width = one}, paired = scratch_sequence(transform, zero, one);
    emit_split(transform, &spectrum, &paired);
    Lanes lanes = begin_single_point(transform);
    LoopOp *first = load_point(transform, &spectrum, zero, zero).re;
    LoopOp *last = load_point(transform, &spectrum, transform->points, zero).re;
    LoopOp *sum = plus(builder, first, last);
    store_point(transform, &paired, zero, zero, (Complex){sum, minus(builder, first, last)});
    transform->emitter->lanes = lanes;
    emit_complex(transform,
                 scratch_sequence(transform, zero, constant(transform, transform->width)), true);
}

static void emit_transform(const Transform *transform) {
    const Op *op = transform->step->op;
    if (op->operands.count <= FOURIER_SPLITS)
        emit_complex(transform,
                     (Place){PLACE_OPERAND, .width = constant(transform, transform->width)}, true);
    else if (op->attributes.reverse)
        emit_real_transposed(transform);
    else
        emit_real(transform);
}

void emit_fourier(Lowering *lowering, Emitter *caller, const Step *step) {
    const Target *target = caller->builder.function->target;
    const Value *twiddles = op_operand(step->op, FOURIER_TWIDDLES), *result = op_result(step->op);
    Arena scratch = {0};
    Emitter emitter = shared_function_begin(lowering, &scratch, caller->kernels, target, NULL,
                                            &lowering->kernel_locals);
    Transform transform = {&emitter,
                           &emitter.builder,
                           step,
                           value_extent(twiddles, 2),
                           size_multiply(value_extent(twiddles, 1), value_extent(twiddles, 2)),
                           (int)size_value(value_extent(twiddles, 1)),
                           target->lanes,
                           .lane = size_constant(emitter.sizes, 0)};
    transform.half = size_floordiv(step->scratch.buffer->count, constant(&transform, 2));
    if (target->lanes > 1)
        emitter.lanes.lane = transform.lane =
            local_variable(&emitter, (Range){0, target->lanes - 1});
    if (value_rank(result) > 2) {
        Vectors columns = begin_vectors(&transform, value_extent(result, 2));
        transform.column = size_add(columns.first, transform.lane);
        emit_transform(&transform);
        end_vectors(&transform, columns);
    } else {
        emit_transform(&transform);
    }
    LoweredKernel function = shared_function_end(lowering, &emitter, "fourier");
    call_with_imports(caller, function.function, (LoopOps){0}, function.imports);
}
