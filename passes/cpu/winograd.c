/* winograd: computes two neighbouring results of a convolution from fewer products, where the
 * multiply-adds that it saves repay its sums.
 *
 *     y0 = d0 g0 + d1 g1     ->     m = d1 (g0 + g1)
 *     y1 = d1 g0 + d2 g1            y0 = m + (d0 - d1) g0,  y1 = m + (d2 - d1) g1
 *
 * Here g0 and g1 are the even and the odd taps, so each product is a convolution of half the size,
 * which may be halved again, along any axis. Three taps take four products instead of six.
 *
 * In these two forms a result reads nothing outside its own window, and they round about as well as
 * the plain sum. Winograd's larger forms do neither. A difference can still make a NaN of an
 * infinity, so the plain sum runs instead if a result isn't finite. */
#include "ir/target/cost.h"
#include "passes/analysis/attempt.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"
#include "passes/signal/convolution.h"

#include <math.h>

enum { MOST_SLIDES = 3, MOST_HALVINGS = 2, MOST_PRODUCTS = 16 };

/* How a window slides along one axis. */
typedef struct Slide {
    int position, tap; /* labels */
    const Size *positions;
    int64_t taps, dilation;
    int halvings; /* that are still to be made */
} Slide;

/* A convolution along several axes. The signal's have the labels of the positions. */
typedef struct Filtering {
    Labelled signal, filter;
    Axes result;
    Slide slides[MOST_SLIDES];
    int count;
} Filtering;

static int axis_of(const Labelled *tensor, int label) {
    return axes_find(&tensor->labels, label);
}

static int label_count(const Op *op) {
    return value_rank(op_result(op)) + summed_shape(op).rank;
}

static int next_to_halve(const Filtering *filtering) {
    for (int i = 0; i < filtering->count; i++)
        if (filtering->slides[i].halvings) return i;
    return -1;
}

static int products_for(int64_t taps) {
    return taps == 3 ? 4 : 3;
}

/* The last of an odd number of taps has no partner, and is applied as it is. */
static bool has_spare_tap(int64_t taps) {
    return taps != 3 && taps % 2;
}

static void halve(Slide *slide) {
    slide->positions = size_floordiv(slide->positions, size_constant(slide->positions->owner, 2));
    slide->taps /= 2;
    slide->halvings--;
}

/* Choosing */

/* How many elements each of a convolution's tensors has, and how many multiply-adds it takes. */
typedef struct Work {
    double signal, filter, result, multiply_adds;
} Work;

static double cost_of_pass(const Target *target, double elements) {
    return outgrows_cache(target, elements * sizeof(float))
               ? cost_of_storing(target, elements)
               : 2.0 * target->rates->far_access * elements / target->lanes;
}

/* With few positions, a product waits for its weights. */
static double cost_of_product(const Target *target, Work work) {
    return fmax(cost_of_multiply_adds(target, work.multiply_adds),
                cost_of_storing(target, work.filter)) +
           target->rates->kernel_call;
}

static double price(const Target *target, Filtering filtering, Work work) {
    int next = next_to_halve(&filtering);
    if (next < 0) return cost_of_product(target, work);
    int64_t taps = filtering.slides[next].taps;
    Work tap = {.filter = work.filter / (double)taps,
                .multiply_adds = work.multiply_adds / (double)taps};
    halve(&filtering.slides[next]);
    double left = (double)filtering.slides[next].taps;
    Work half = {work.signal / 2, tap.filter * left, work.result / 2, tap.multiply_adds * left / 2};
    return products_for(taps) *
               (price(target, filtering, half) + cost_of_pass(target, half.signal) +
                cost_of_pass(target, half.result)) +
           has_spare_tap(taps) * (cost_of_product(target, tap) + cost_of_pass(target, work.result));
}

/* The positions, rounded up to whole groups of those that are computed together. */
static const Size *whole_groups(const Slide *slide) {
    const Size *group = size_constant(slide->positions->owner,
                                      slide->halvings ? slide->dilation << slide->halvings : 1);
    return size_multiply(size_ceildiv(slide->positions, group), group);
}

/* Infinite if the halvings can't be made. The test for special values reads the result again. */
static double price_with_waste(const Target *target, const Filtering *filtering, Work work) {
    int products = 1;
    for (int i = 0; i < filtering->count; i++) {
        const Slide *slide = &filtering->slides[i];
        if (slide->taps >> slide->halvings == 0) return INFINITY;
        for (int j = 0; j < slide->halvings; j++)
            products *= products_for(slide->taps >> j);
        work.multiply_adds *=
            size_typical(whole_groups(slide)) / fmax(size_typical(slide->positions), 1);
    }
    if (products > MOST_PRODUCTS) return INFINITY;
    return price(target, *filtering, work) + cost_of_pass(target, work.result) / 2;
}

/* Tries every number of halvings along every axis. Returns the share of the cost that is left. */
static double choose_halvings(const Target *target, Filtering *best, Work work) {
    double plain = cost_of_product(target, work), least = plain;
    for (Filtering trial = *best;;) {
        int i = 0;
        while (i < trial.count && trial.slides[i].halvings++ == MOST_HALVINGS)
            trial.slides[i++].halvings = 0;
        if (i == trial.count) return least / plain;
        double cost = price_with_waste(target, &trial, work);
        if (cost >= least) continue;
        least = cost;
        *best = trial;
    }
}

/* Building */

static Value *build_plain(Builder *builder, const Filtering *filtering) {
    Labelled signal = filtering->signal, filter = filtering->filter;
    for (int i = 0; i < filtering->count; i++) {
        const Slide *slide = &filtering->slides[i];
        int axis = axis_of(&signal, slide->position), tap = axis_of(&filter, slide->tap);
        if (slide->taps == 1) {
            filter.value =
                build_pick(builder, filter.value, tap, size_constant(slide->positions->owner, 0));
            filter.labels = axes_remove(filter.labels, tap);
            continue;
        }
        signal.value = build_window(builder, signal.value, axis, slide->positions, slide->taps, 1,
                                    slide->dilation);
        signal.labels = axes_insert(signal.labels, axis + 1, slide->tap);
    }
    return build_contract(builder, signal.value, signal.labels, filter.value, filter.labels,
                          filtering->result);
}

static Value *every(Builder *builder, const Labelled *tensor, int label, int64_t start,
                    int64_t step, const Size *count) {
    return build_slice(builder, tensor->value, axis_of(tensor, label),
                       size_constant(count->owner, start), count, step);
}

static Value *plus(Builder *builder, Value *left, Value *right) {
    return build_binary(builder, SCALAR_ADD, left, right);
}

static Value *minus(Builder *builder, Value *left, Value *right) {
    return build_binary(builder, SCALAR_SUBTRACT, left, right);
}

/* The signals and the filters of the smaller convolutions. `half` is the slide once it is halved.
 */
static void transform(Builder *builder, const Filtering *whole, const Slide *half, int count,
                      Value **signals, Value **filters) {
    Value *d[4] = {0}, *g[3] = {0};
    for (int i = 0; i < count; i++)
        d[i] = every(builder, &whole->signal, half->position, i, 2,
                     size_offset(half->positions, half->taps - 1));
    for (int i = 0; i < count - 1; i++)
        g[i] = every(builder, &whole->filter, half->tap, i, 2,
                     size_constant(half->positions->owner, half->taps));
    filters[0] = g[0];
    filters[count - 1] = g[count - 2];
    signals[0] = minus(builder, d[0], d[count - 2]);
    signals[count - 1] = minus(builder, d[count - 1], d[1]);
    if (count == 3) {
        signals[1] = d[1];
        filters[1] = plus(builder, g[0], g[1]);
        return;
    }
    Value *ends = plus(builder, g[0], g[2]);
    signals[1] = plus(builder, d[1], d[2]);
    signals[2] = minus(builder, d[2], d[1]);
    filters[1] = build_with_number(builder, SCALAR_MULTIPLY, plus(builder, ends, g[1]), 0.5);
    filters[2] = build_with_number(builder, SCALAR_MULTIPLY, minus(builder, ends, g[1]), 0.5);
}

/* A result is held as its *phases*: the tensors of every second position, or every fourth, along
 * each axis that is halved. The first axis varies fastest in that list. */

static Value *take_phase(Builder *builder, const Filtering *filtering, Value *whole, int phase) {
    for (int i = 0; i < filtering->count; i++) {
        const Slide *slide = &filtering->slides[i];
        int count = 1 << slide->halvings;
        whole = every(
            builder, &(Labelled){whole, filtering->result}, slide->position, phase % count, count,
            size_floordiv(slide->positions, size_constant(slide->positions->owner, count)));
        phase /= count;
    }
    return whole;
}

static void add_spare_tap(Builder *builder, Filtering spare, Slide *slide, Values phases) {
    spare.signal.value =
        every(builder, &spare.signal, slide->position, slide->taps - 1, 1, slide->positions);
    spare.filter.value = every(builder, &spare.filter, slide->tap, slide->taps - 1, 1,
                               size_constant(slide->positions->owner, 1));
    spare.slides[next_to_halve(&spare)].taps = 1;
    Value *term = build_plain(builder, &spare);
    EACH (i, phases)
        phases.items[i] = plus(builder, phases.items[i], take_phase(builder, &spare, term, i));
}

static Values build_phases(Builder *builder, Filtering whole) {
    Values phases = {0}, products[4] = {0};
    int next = next_to_halve(&whole);
    if (next < 0) {
        PUSH(builder->module->arena, phases, build_plain(builder, &whole));
        return phases;
    }
    int count = products_for(whole.slides[next].taps);
    Filtering half = whole;
    Value *signals[4], *filters[4];
    halve(&half.slides[next]);
    transform(builder, &whole, &half.slides[next], count, signals, filters);
    for (int i = 0; i < count; i++) {
        half.signal.value = signals[i];
        half.filter.value = filters[i];
        products[i] = build_phases(builder, half);
    }
    EACH (i, products[0]) {
        Value *even = products[1].items[i], *odd = even;
        if (count == 4) {
            even = plus(builder, even, products[2].items[i]);
            odd = minus(builder, odd, products[2].items[i]);
        }
        PUSH(builder->module->arena, phases, plus(builder, even, products[0].items[i]));
        PUSH(builder->module->arena, phases, plus(builder, odd, products[count - 1].items[i]));
    }
    if (has_spare_tap(whole.slides[next].taps))
        add_spare_tap(builder, whole, &whole.slides[next], phases);
    return phases;
}

/* Each axis that is halved gains one after it, for the phases. */
static Value *interleave(Builder *builder, const Filtering *filtering, Values phases) {
    Axes labels = filtering->result;
    for (int i = 0; i < filtering->count; i++) {
        const Slide *slide = &filtering->slides[i];
        if (!slide->halvings) continue;
        int count = 1 << slide->halvings, axis = axes_find(&labels, slide->position) + 1;
        labels = axes_insert(labels, axis, slide->tap);
        EACH (j, phases)
            phases.items[j] = build_repeat(builder, phases.items[j], axis,
                                           size_constant(slide->positions->owner, 1));
        phases.count /= count;
        EACH (j, phases)
            phases.items[j] = build_concat(
                builder, (Values){phases.items + (ptrdiff_t)j * count, count, 0}, axis);
    }
    return phases.items[0];
}

/* The test for special values starts with the sums of rows, which threads can share. */
static Value *build_checked(Builder *builder, const Filtering *filtering) {
    enum { ROW_AXES = 2 };
    Value *fast = interleave(builder, filtering, build_phases(builder, *filtering));
    Value *rows =
        build_reduce(builder, SCALAR_ADD, fast, axes_range(ROW_AXES, value_rank(fast) - ROW_AXES));
    Value *has_special = build_unary(builder, SCALAR_NOT,
                                     build_are_finite(builder, VALUES(build_store(builder, rows))));
    block_begin_closed(builder);
    Block *exact = block_end(
        builder, VALUES(build_reshape(builder, build_plain(builder, filtering), fast->type.shape)));
    block_begin(builder);
    return build_if(builder, has_special, exact, block_end(builder, VALUES(fast))).items[0];
}

/* Positions that are a dilation apart become neighbours, and those between them a new axis. */
static void make_adjacent(Builder *builder, Filtering *filtering, Slide *slide, int new_label) {
    Labelled *signal = &filtering->signal;
    int axis = axis_of(signal, slide->position);
    const Size *dilation = size_constant(slide->positions->owner, slide->dilation);
    slide->positions = size_floordiv(whole_groups(slide), dilation);
    const Size *length = size_offset(slide->positions, slide->taps - 1);
    signal->value = build_extend(builder, signal->value, axis, size_multiply(length, dilation));
    if (slide->dilation == 1) return;
    signal->value = build_reshape(
        builder, signal->value,
        shape_insert(shape_with(signal->value->type.shape, axis, dilation), axis, length));
    signal->labels = axes_insert(signal->labels, axis + 1, new_label);
    filtering->result = axes_insert(filtering->result,
                                    axes_find(&filtering->result, slide->position) + 1, new_label);
    slide->dilation = 1;
}

static Value *build_halved(Builder *builder, const Op *op, Filtering filtering) {
    const Shape *wanted = &op_result(op)->type.shape;
    Shape rounded = *wanted;
    for (int i = 0; i < filtering.count; i++) {
        Slide *slide = &filtering.slides[i];
        if (!slide->halvings) continue;
        rounded.extents[axes_find(&op->attributes.axes, slide->position)] = whole_groups(slide);
        make_adjacent(builder, &filtering, slide, label_count(op) + i);
    }
    Value *result = build_reshape(builder, build_checked(builder, &filtering), rounded);
    for (int axis = 0; axis < wanted->rank; axis++)
        result = build_slice(builder, result, axis, size_constant(&builder->module->sizes, 0),
                             wanted->extents[axis], 1);
    return result;
}

/* Finding */

/* Takes the outermost window off the signal, if the product sums its taps against the filter. */
static bool peel_window(Filtering *filtering) {
    const Op *window = value_defined_by(filtering->signal.value, OP_WINDOW);
    if (!window || window->attributes.step != 1 || filtering->count == MOST_SLIDES) return false;
    int axis = window->attributes.axis;
    Axes labels = filtering->signal.labels;
    Slide slide = {labels.items[axis], labels.items[axis + 1],
                   value_extent(op_result(window), axis),
                   size_value(value_extent(op_result(window), axis + 1)),
                   .dilation = window->attributes.dilation};
    for (int i = 0; i < filtering->count; i++)
        if (filtering->slides[i].position == slide.position) return false;
    if (slide.taps < 2 || slide.taps >= FEWEST_LONG_TAPS || slide.dilation < 1 ||
        axis_of(&filtering->filter, slide.position) >= 0 ||
        axis_of(&filtering->filter, slide.tap) < 0 ||
        axes_find(&filtering->result, slide.tap) >= 0 ||
        axes_find(&filtering->result, slide.position) < 0)
        return false;
    filtering->signal = (Labelled){op_operand(window, 0), axes_remove(labels, axis + 1)};
    filtering->slides[filtering->count++] = slide;
    return true;
}

typedef struct Search {
    const Function *function;
    const Target *target;
    WeightValues weights;
} Search;

static bool read_filtering(const Search *search, const Op *op, Filtering *filtering) {
    if (op->kind != OP_CONTRACT || op->attributes.skips_zeros || op->attributes.packing ||
        op_result(op)->type.element != ELEMENT_F32)
        return false;
    int side = is_fixed(&search->weights, op_operand(op, 0));
    *filtering = (Filtering){{op_operand(op, side), *operand_labels(op, side)},
                             {op_operand(op, !side), *operand_labels(op, !side)},
                             .result = op->attributes.axes};
    while (peel_window(filtering))
        continue;
    return filtering->count && is_fixed(&search->weights, filtering->filter.value) &&
           label_count(op) + 2 * filtering->count <= MAX_RANK;
}

static bool replace_filtering(Rewriter *rewriter, const Op *op) {
    const Search *search = rewriter->context;
    Filtering filtering;
    if (!read_filtering(search, op, &filtering)) return false;
    Shape summed = summed_shape(op);
    Work work = {typical_elements(&filtering.signal.value->type.shape),
                 typical_elements(&filtering.filter.value->type.shape),
                 typical_elements(&op_result(op)->type.shape), 0};
    work.multiply_adds = work.result * typical_elements(&summed);
    if (!is_clear_gain(1, choose_halvings(search->target, &filtering, work))) return false;
    filtering.signal.value = rewritten(rewriter, filtering.signal.value);
    filtering.filter.value = rewritten(rewriter, filtering.filter.value);
    Builder *builder = rewriter->builder;
    rewrite_set(rewriter, op_result(op), build_halved(builder, op, filtering));
    module_remark(builder->module, "winograd", search->function, op->span,
                  "shares its products between neighbouring positions");
    return true;
}

/* A push may be too short to have neighbours, and quantisation is of the weights as they were
 * trained. A processor without vectors is taken to have no memory for more weights. */
void share_neighbours_products(Module *module, Function *function, const PassOptions *options) {
    const Target *target = platform_lead(&options->platform);
    if (function->role != ROLE_WHOLE || options->quantization.mode || target->lanes == 1) return;
    Search search = {function, target, weight_values_find(module->arena, function->body)};
    rewrite_function(module, function, replace_filtering, &search);
}
