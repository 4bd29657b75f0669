/* A loop whose step is a random run of scales, reads and writes of a matrix state. Its gates are
 * sometimes 0, 1 or above 1, and it may be reset, or be padded with NaN. */
#include "tests/random/generator.h"

#include "passes/recurrence/named.h"

#include <math.h>

enum { BATCH, HEAD, KEY, VALUE, OTHER_KEY, LABEL_COUNT };
enum { QUERIES, KEYS, VALUES_IN, GATES, FLAGS, INPUT_COUNT };

typedef struct Recurrence {
    Generator *generator;
    Builder *builder;
    const Size *extents[LABEL_COUNT];
    Named inputs[INPUT_COUNT]; /* at one step */
    Named state;
    bool is_padded;
    int scaled_side; /* in a padded step, the one side that may have a gate for each channel */
    Values reads;
} Recurrence;

static Shape shape_of(const Recurrence *recurrence, Axes labels) {
    Shape shape = {.rank = labels.count};
    EACH (i, labels)
        shape.extents[i] = recurrence->extents[labels.items[i]];
    return shape;
}

static Named times(const Recurrence *recurrence, Named left, Named right) {
    return named_times(recurrence->builder, left, right);
}

static Named with_scalar(const Recurrence *recurrence, ScalarOp op, Named x, double number) {
    return (Named){with_number(recurrence->generator, op, x.value, number), x.labels};
}

static Named mapped(const Recurrence *recurrence, ScalarOp op, Named x) {
    return (Named){unary(recurrence->generator, op, x.value), x.labels};
}

/* The input as it is, or another function of it. */
static Named varied(const Recurrence *recurrence, int input) {
    Named x = recurrence->inputs[input];
    if (chance(recurrence->generator, 50)) return x;
    return mapped(recurrence, chance(recurrence->generator, 50) ? SCALAR_COS : SCALAR_SIN, x);
}

/* A key's length is about one. */
static Named new_key(const Recurrence *recurrence) {
    return with_scalar(recurrence, SCALAR_MULTIPLY, varied(recurrence, KEYS), 0.125);
}

static Named new_gate(const Recurrence *recurrence, int input) {
    static const double edges[][2] = {{0.5, 1}, {1.1, 1.25}, {1.375, 0}};
    Named x = recurrence->inputs[input];
    Named gate = mapped(recurrence, SCALAR_SIGMOID, with_scalar(recurrence, SCALAR_ADD, x, 2));
    for (int i = 0; i < COUNT_OF(edges); i++)
        gate = named_where(recurrence->builder,
                           with_scalar(recurrence, SCALAR_LESS, x, edges[i][0]), gate, edges[i][1]);
    return gate;
}

static void set_state(Recurrence *recurrence, Named state) {
    Axes labels = recurrence->state.labels;
    recurrence->state.value =
        named_spread(recurrence->builder, state, labels, shape_of(recurrence, labels));
}

static Named read_with(const Recurrence *recurrence, Named query) {
    if (chance(recurrence->generator, 70))
        return named_contract(recurrence->builder, query, recurrence->state, axes_range(KEY, 1));
    Named terms = times(recurrence, query, recurrence->state);
    int axis = axes_find(&terms.labels, KEY);
    return (Named){build_reduce(recurrence->builder, SCALAR_ADD, terms.value, axes_range(axis, 1)),
                   axes_remove(terms.labels, axis)};
}

static void add_read(Recurrence *recurrence) {
    Named read = read_with(recurrence, varied(recurrence, QUERIES));
    if (chance(recurrence->generator, 20))
        read = times(recurrence, read, new_gate(recurrence, GATES));
    PUSH(recurrence->generator->arena, recurrence->reads, read.value);
}

static void add_scale(Recurrence *recurrence) {
    int side = chance(recurrence->generator, 60) ? KEYS : VALUES_IN;
    if (recurrence->is_padded) side = recurrence->scaled_side;
    Named gate = new_gate(recurrence, chance(recurrence->generator, 50) ? GATES : side);
    set_state(recurrence, times(recurrence, gate, recurrence->state));
}

static Named is_real(const Recurrence *recurrence) {
    return with_scalar(recurrence, SCALAR_LESS, recurrence->inputs[FLAGS], 0.75);
}

/* The value may correct what a read with the same key gives, linearly or not. */
static void add_write(Recurrence *recurrence) {
    Generator *generator = recurrence->generator;
    Named key = new_key(recurrence), value = varied(recurrence, VALUES_IN);
    if (recurrence->is_padded)
        value = named_where(recurrence->builder, is_real(recurrence), value, NAN);
    if (chance(generator, 40)) {
        Named held = read_with(recurrence, key);
        if (chance(generator, 30)) held = mapped(recurrence, SCALAR_TANH, held);
        value = named_apply(recurrence->builder, SCALAR_SUBTRACT, value, held);
    }
    if (chance(generator, 60))
        value =
            times(recurrence, mapped(recurrence, SCALAR_SIGMOID, recurrence->inputs[GATES]), value);
    set_state(recurrence,
              named_plus(recurrence->builder, recurrence->state, times(recurrence, key, value)));
}

/* Multiplies the state by I - k k', as a matrix. */
static void add_transition(Recurrence *recurrence) {
    Builder *builder = recurrence->builder;
    Named key = new_key(recurrence);
    Named positions = {
        build_iota(builder, constant(recurrence->generator, 0), recurrence->extents[KEY]),
        axes_range(KEY, 1)};
    Named identity =
        named_apply(builder, SCALAR_EQUAL, positions, named_renamed(positions, KEY, OTHER_KEY));
    identity.value = build_convert(builder, identity.value, key.value->type.element);
    Named square = named_apply(builder, SCALAR_SUBTRACT, identity,
                               times(recurrence, key, named_renamed(key, KEY, OTHER_KEY)));
    set_state(recurrence,
              named_contract(builder, square, named_renamed(recurrence->state, KEY, OTHER_KEY),
                             axes_range(OTHER_KEY, 1)));
}

static void add_reset(Recurrence *recurrence) {
    Named goes_on = with_scalar(recurrence, SCALAR_LESS, recurrence->inputs[GATES], 1.25);
    set_state(recurrence, named_where(recurrence->builder, goes_on, recurrence->state, 0));
}

/* A padded step is NaN until its end, so it is only read before its writes and after that. */
static void build_step(Recurrence *recurrence) {
    static void (*const actions[])(Recurrence *) = {add_scale, add_scale, add_transition, add_reset,
                                                    add_read,  add_write, add_write};
    Generator *generator = recurrence->generator;
    Value *before = recurrence->state.value;
    for (int i = between(generator, 0, 3); i; i--)
        actions[between(generator, 0, COUNT_OF(actions) - (recurrence->is_padded ? 3 : 1))](
            recurrence);
    add_write(recurrence);
    if (!recurrence->is_padded && chance(generator, 30)) add_scale(recurrence);
    if (recurrence->is_padded) {
        Named state = recurrence->state;
        Value *keeps = named_spread(recurrence->builder, is_real(recurrence), state.labels,
                                    state.value->type.shape);
        recurrence->state.value = build_select(recurrence->builder, keeps, state.value, before);
    }
    if (!recurrence->reads.count || chance(generator, 70)) add_read(recurrence);
}

/* Heads may share the queries, or the keys too. */
static void choose_labels(Recurrence *recurrence) {
    Generator *generator = recurrence->generator;
    int sharing = between(generator, 0, 4);
    const Axes own = {3, {BATCH, HEAD, KEY}}, shared = {2, {BATCH, KEY}};
    recurrence->inputs[QUERIES].labels = sharing >= 3 ? shared : own;
    recurrence->inputs[KEYS].labels = sharing == 4 ? shared : own;
    recurrence->inputs[VALUES_IN].labels = (Axes){3, {BATCH, HEAD, VALUE}};
    recurrence->inputs[GATES].labels = axes_range(BATCH, 2);
    recurrence->inputs[FLAGS].labels = axes_range(BATCH, 1);
    recurrence->state.labels =
        chance(generator, 70) ? axes_range(BATCH, 4) : (Axes){4, {BATCH, HEAD, VALUE, KEY}};
}

static Value *new_argument(const Recurrence *recurrence, Shape shape) {
    return block_argument(recurrence->builder, (Type){recurrence->generator->program.real, shape},
                          NULL);
}

Values build_matrix_recurrence(Generator *generator) {
    static const int widths[] = {40, 48, 53, 64};
    Builder *builder = generator->builder;
    const Size *time = generator->program.time;
    Recurrence recurrence = {generator,
                             builder,
                             {generator->program.batch, constant(generator, 2)},
                             .is_padded = chance(generator, 30)};
    recurrence.extents[KEY] = recurrence.extents[OTHER_KEY] =
        constant(generator, between(generator, 31, 33));
    recurrence.extents[VALUE] = constant(generator, RANDOM_ITEM(generator->random, widths));
    recurrence.scaled_side = chance(generator, 70) ? KEYS : VALUES_IN;
    choose_labels(&recurrence);
    Type type = {generator->program.real, shape_of(&recurrence, recurrence.state.labels)};
    Values operands = {0}, results = {0};
    PUSH(generator->arena, operands,
         chance(generator, 50) ? new_argument(&recurrence, type.shape)
                               : build_splat(builder, type, (Scalar){0}));
    for (int i = 0; i < INPUT_COUNT; i++) {
        Shape shape = shape_insert(shape_of(&recurrence, recurrence.inputs[i].labels), 1, time);
        PUSH(generator->arena, operands,
             build_move_axis(builder, new_argument(&recurrence, shape), 1, 0));
    }
    block_begin(builder);
    recurrence.state.value = new_argument(&recurrence, type.shape);
    for (int i = 0; i < INPUT_COUNT; i++)
        recurrence.inputs[i].value =
            new_argument(&recurrence, shape_of(&recurrence, recurrence.inputs[i].labels));
    build_step(&recurrence);
    PUSH(generator->arena, results, recurrence.state.value);
    values_append(generator->arena, &results, recurrence.reads);
    results = build_loop(builder, OP_RECUR, (Attributes){.count = 1, .length = time}, operands,
                         block_end(builder, results));
    return values_part(results, chance(generator, 50), results.count);
}
