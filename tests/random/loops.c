/* Steps with regions. Each recurrence forgets, so rounding errors don't pile up along it. */
#include "tests/random/generator.h"

#include "support/integer.h"

/* One turn of a loop. */
typedef struct Turn {
    Value *x;          /* this step of the sequence */
    Value *carries[2]; /* as many as the cell has */
    Value *next[2];
    Value *output; /* if it isn't the first carry */
    int axis;      /* a static one of `x`, or -1 */
    double length; /* at most */
} Turn;

typedef struct Cell {
    void (*make)(Generator *generator, Turn *turn);
    int carry_count;
    bool needs_axis;
    bool has_matrix; /* its carry has a second copy of the static axis, last */
} Cell;

static Value *sigmoid(Generator *generator, Value *x) {
    return unary(generator, SCALAR_SIGMOID, x);
}

static Value *squash(Generator *generator, Value *x) {
    return unary(generator, SCALAR_TANH, x);
}

static Value *difference(Generator *generator, Value *x, Value *y) {
    return binary(generator, SCALAR_SUBTRACT, x, y);
}

/* Values that depend on this step's input and not on a carry. */
static void input_gates(Generator *generator, const Turn *turn, int count, Value **gates) {
    if (turn->axis >= 0 && chance(generator, 65)) {
        make_gates(generator, turn->x, turn->axis, 1.5, count, gates);
        return;
    }
    for (int i = 0; i < count; i++)
        gates[i] = i == 1 ? turn->x : partner(generator, turn->x->type);
}

/* Between -0.9 and 0.9. */
static Value *decay(Generator *generator, Value *x) {
    return scaled(generator, chance(generator, 50) ? squash(generator, x) : sigmoid(generator, x),
                  0.9);
}

static Value *blend(Generator *generator, Value *h, Value *z, Value *c) {
    switch (between(generator, 0, 3)) {
    case 0: return sum(generator, h, product(generator, z, difference(generator, c, h)));
    case 1: return sum(generator, c, product(generator, z, difference(generator, h, c)));
    case 2:
        return sum(generator, difference(generator, h, product(generator, h, z)),
                   product(generator, z, c));
    default:
        return sum(generator, product(generator, one_minus(generator, z), h),
                   product(generator, z, c));
    }
}

static void gated_cell(Generator *generator, Turn *turn) {
    Value *gates[2];
    input_gates(generator, turn, 2, gates);
    turn->next[0] = blend(generator, turn->carries[0], sigmoid(generator, gates[0]), gates[1]);
}

static void normalised_cell(Generator *generator, Turn *turn) {
    Value *gates[3];
    input_gates(generator, turn, 3, gates);
    Value *forget = sigmoid(generator, gates[0]), *admit = sigmoid(generator, gates[2]);
    Value *mixed = sum(generator, product(generator, forget, turn->carries[0]),
                       product(generator, admit, gates[1]));
    turn->next[0] = binary(generator, SCALAR_DIVIDE, mixed, sum(generator, forget, admit));
}

/* Its gate is sometimes exactly 0 or 1, and it sometimes starts again. */
static void decaying_cell(Generator *generator, Turn *turn) {
    Value *gates[2], *h = turn->carries[0];
    input_gates(generator, turn, 2, gates);
    if (chance(generator, 30)) {
        Value *gate = with_number(generator, SCALAR_MAX, exact_partner(generator, h->type), 0);
        gate = with_number(generator, SCALAR_MIN, scaled(generator, gate, 16), 1);
        turn->next[0] = blend(generator, h, gate, gates[1]);
        return;
    }
    turn->next[0] = sum(generator, product(generator, decay(generator, gates[0]), h),
                        scaled(generator, gates[1], 0.5));
    if (chance(generator, 30))
        turn->next[0] = build_select(generator->builder, step_compare(generator, turn->x), gates[1],
                                     turn->next[0]);
}

/* It never forgets, so a long one takes terms that add without rounding. */
static void summing_cell(Generator *generator, Turn *turn) {
    Value *term = scaled(generator, turn->x, 0.125), *h = turn->carries[0];
    if (turn->length > 50) {
        term = scaled(generator, exact_partner(generator, term->type), 4);
        term = scaled(generator, unary(generator, SCALAR_ROUND, term), 0x1p-11);
    }
    turn->next[0] = sum(generator, h, term);
}

/* A running extreme, or its max-plus or min-plus form. */
static void tropical_cell(Generator *generator, Turn *turn) {
    Value *gates[2], *h = turn->carries[0];
    input_gates(generator, turn, 2, gates);
    bool is_max = chance(generator, 60);
    if (chance(generator, 70)) {
        Value *cost = with_number(generator, SCALAR_ADD, sigmoid(generator, gates[0]), 0.125);
        h = binary(generator, is_max ? SCALAR_SUBTRACT : SCALAR_ADD, h, cost);
    }
    turn->next[0] = binary(generator, is_max ? SCALAR_MAX : SCALAR_MIN, h, gates[1]);
}

/* A complex number that turns and shrinks. */
static void rotating_cell(Generator *generator, Turn *turn) {
    Value *gates[2], *real = turn->carries[0], *imaginary = turn->carries[1];
    input_gates(generator, turn, 2, gates);
    Value *cosine = scaled(generator, unary(generator, SCALAR_COS, gates[0]), 0.75);
    Value *sine = scaled(generator, unary(generator, SCALAR_SIN, gates[0]), 0.75);
    Value *turned = difference(generator, product(generator, cosine, real),
                               product(generator, sine, imaginary));
    turn->next[0] = sum(generator, turned, scaled(generator, gates[1], 0.5));
    turn->next[1] =
        sum(generator, product(generator, sine, real), product(generator, cosine, imaginary));
}

/* The first carry follows the second, as it was or as it now is, linearly or not. */
static void cascade_cell(Generator *generator, Turn *turn) {
    Value *gates[3];
    input_gates(generator, turn, 3, gates);
    turn->next[1] = blend(generator, turn->carries[1], sigmoid(generator, gates[0]), gates[1]);
    Value *feed = chance(generator, 50) ? turn->next[1] : turn->carries[1];
    if (chance(generator, 30)) feed = squash(generator, feed);
    turn->next[0] = blend(generator, turn->carries[0], sigmoid(generator, gates[2]), feed);
}

/* Carries that change places, which a careless update in place gets wrong. */
static void swapping_cell(Generator *generator, Turn *turn) {
    int moved = between(generator, 0, 1);
    turn->next[moved] = turn->carries[!moved];
    turn->next[!moved] =
        chance(generator, 30)
            ? turn->x
            : scaled(generator, sum(generator, turn->carries[moved], turn->x), 0.5);
}

static void nonlinear_cell(Generator *generator, Turn *turn) {
    Value *gates[2], *h = turn->carries[0];
    input_gates(generator, turn, 2, gates);
    /* Reading other elements of the carry also rules out an update in place. */
    if (turn->axis >= 0 && chance(generator, 25))
        h = build_reverse(generator->builder, h, turn->axis);
    h = product(generator, decay(generator, gates[0]), h);
    turn->next[0] = squash(generator, sum(generator, h, gates[1]));
}

static void recurrent_gates(Generator *generator, const Turn *turn, int count, Value **gates) {
    Value *fed_back[4];
    input_gates(generator, turn, count, gates);
    make_gates(generator, turn->carries[0], turn->axis, 0.6, count, fed_back);
    for (int i = 0; i < count; i++)
        gates[i] = sum(generator, gates[i], fed_back[i]);
}

static void dense_cell(Generator *generator, Turn *turn) {
    Value *gates[2];
    recurrent_gates(generator, turn, 2, gates);
    turn->next[0] = chance(generator, 25)
                        ? scaled(generator, gates[1], 0.75)
                        : blend(generator, turn->carries[0], sigmoid(generator, gates[0]),
                                squash(generator, gates[1]));
}

static void memory_cell(Generator *generator, Turn *turn) {
    Value *gates[4];
    recurrent_gates(generator, turn, 4, gates);
    Value *admitted = product(generator, sigmoid(generator, gates[2]), squash(generator, gates[1]));
    Value *kept = product(generator, scaled(generator, sigmoid(generator, gates[0]), 0.875),
                          turn->carries[1]);
    turn->next[1] = sum(generator, kept, admitted);
    turn->next[0] =
        product(generator, sigmoid(generator, gates[3]), squash(generator, turn->next[1]));
}

/* Linear attention: the carry decays, gains an outer product, and is read by a query. */
static void matrix_cell(Generator *generator, Turn *turn) {
    Builder *builder = generator->builder;
    Value *gates[4], *state = turn->carries[0];
    input_gates(generator, turn, 4, gates);
    int rank = value_rank(turn->x);
    Axes keys = axes_range(0, rank), values = keys, both = axes_range(0, rank + 1);
    values.items[turn->axis] = (signed char)rank;
    Value *gate = build_broadcast(builder, decay(generator, gates[0]), state->type.shape, keys);
    Value *news =
        build_contract(builder, squash(generator, gates[2]), keys, gates[1], values, both);
    turn->next[0] = sum(generator, product(generator, gate, state), scaled(generator, news, 0.5));
    Value *read =
        build_contract(builder, squash(generator, gates[3]), keys, turn->next[0], both, values);
    turn->output =
        scaled(generator, read, 2 / (1.0 + (double)most(generator, value_extent(state, rank))));
}

/* Exact, so it needn't forget. */
static void integer_cell(Generator *generator, Turn *turn) {
    static const ScalarOp ops[] = {SCALAR_XOR, SCALAR_OR, SCALAR_AND, SCALAR_ADD, SCALAR_MAX};
    Value *h = turn->carries[0];
    bool is_bool = h->type.element == ELEMENT_BOOL;
    if (!is_bool && chance(generator, 40)) h = scaled(generator, h, 31);
    turn->next[0] = binary(generator, ops[between(generator, 0, is_bool ? 2 : 4)], h, turn->x);
}

/* Every step rounds, so no pass may regroup them. */
static void half_cell(Generator *generator, Turn *turn) {
    Value *h = turn->carries[0], *x = scaled(generator, turn->x, 0.125);
    if (chance(generator, 50)) h = scaled(generator, h, 0.875);
    turn->next[0] = binary(generator, chance(generator, 75) ? SCALAR_ADD : SCALAR_MAX, h, x);
}

static const Cell *choose_cell(Generator *generator, const Value *x) {
    static const Cell integer = {integer_cell, 1, false, false},
                      half = {half_cell, 1, false, false};
    static const Cell cells[] = {
        {gated_cell, 1, false, false},      {gated_cell, 1, false, false},
        {normalised_cell, 1, false, false}, {decaying_cell, 1, false, false},
        {summing_cell, 1, false, false},    {tropical_cell, 1, false, false},
        {rotating_cell, 2, false, false},   {cascade_cell, 2, false, false},
        {swapping_cell, 2, false, false},   {nonlinear_cell, 1, false, false},
        {dense_cell, 1, true, false},       {memory_cell, 2, true, false},
        {matrix_cell, 1, true, true},
    };
    if (is_half(x)) return &half;
    return is_float(x) ? &RANDOM_ITEM(generator->random, cells) : &integer;
}

static Type step_type(const Value *sequence) {
    return (Type){sequence->type.element, shape_remove(sequence->type.shape, 0)};
}

static Value *initial_value(Generator *generator, Type type) {
    return chance(generator, 40) ? build_splat(generator->builder, type, (Scalar){0})
                                 : partner(generator, type);
}

/* Other steps come before and after the cell, which is how loops come to be nested. */
static Block *recur_body(Generator *generator, const Cell *cell, Turn *turn, Values operands) {
    Outside outside = region_begin(generator, (int64_t)turn->length);
    for (int i = 0; i < cell->carry_count; i++)
        turn->carries[i] = block_argument(generator->builder, operands.items[i]->type, "h");
    for (int i = cell->carry_count; i < operands.count; i++) {
        Value *operand = operands.items[i];
        turn->x = block_argument(generator->builder, step_type(operand), "x_t");
        offer(generator, exact_if(generator, is_exact(generator, operand), turn->x));
    }
    if (chance(generator, 30)) turn->x = elaborate(generator, turn->x, 2);
    cell->make(generator, turn);

    Values results = {0};
    for (int i = 0; i < cell->carry_count; i++)
        PUSH(generator->arena, results, turn->next[i]);
    Value *output = turn->output            ? turn->output
                    : chance(generator, 85) ? turn->next[0]
                                            : turn->carries[0];
    PUSH(generator->arena, results, output);
    if (chance(generator, 35)) {
        elaborate(generator, output, between(generator, 1, 2));
        Value *last = LAST(generator->pool);
        if (chance(generator, 60)) results.count--;
        PUSH(generator->arena, results, last);
    }
    return region_end(generator, outside, results);
}

/* Offers all that a loop over axis `axis` of `x` gives, and returns the last. */
static Value *finish_loop(Generator *generator, Value *x, int axis, Values results,
                          int carry_count) {
    Value *last = NULL;
    EACH (i, results) {
        Value *value = results.items[i];
        if (i >= carry_count) {
            if (last) offer(generator, last);
            int place = (int)smaller(axis, value_rank(value) - 1);
            last = build_move_axis(generator->builder, value, 0, place);
        } else if (chance(generator, 35)) {
            (is_streamed(generator, x, axis) ? offer_summary : offer)(generator, value);
        }
    }
    return last;
}

/* In a stream, a loop runs along time or over values that lack it. */
static int loop_axis(Generator *generator, const Value *x) {
    int axis = time_axis(generator, x);
    if (axis < 0 || generator->depth >= MOST_DEPTH) return -1;
    return is_streamed(generator, x, axis) || !has_streamed_axis(generator, x) ? axis : -1;
}

Value *step_recur(Generator *generator, Value *x) {
    int axis = loop_axis(generator, x);
    if (axis < 0) return NULL;
    Value *sequence = build_move_axis(generator->builder, x, axis, 0);
    exact_if(generator, is_exact(generator, x), sequence);
    const Size *length = value_extent(x, axis);
    const Cell *cell = choose_cell(generator, x);
    Type carry = step_type(sequence);
    Turn turn = {.axis = static_axis(generator, &(Value){.type = carry}),
                 .length = (double)most(generator, length)};
    if (cell->needs_axis && turn.axis < 0) return NULL;
    if (cell->has_matrix) {
        carry.shape = shape_insert(carry.shape, carry.shape.rank, carry.shape.extents[turn.axis]);
        if (!fits(generator,
                  shape_insert(carry.shape, 0, size_ceildiv(length, constant(generator, 4)))))
            return NULL;
    }

    Values operands = {0};
    for (int i = 0; i < cell->carry_count; i++)
        PUSH(generator->arena, operands, initial_value(generator, carry));
    if (chance(generator, 35)) PUSH(generator->arena, operands, partner(generator, sequence->type));
    PUSH(generator->arena, operands, sequence);
    Attributes attributes = {.count = cell->carry_count, .length = length};
    attributes.reverse = !is_streamed(generator, x, axis) && chance(generator, 20);
    Block *body = recur_body(generator, cell, &turn, operands);
    Values results = build_loop(generator->builder, OP_RECUR, attributes, operands, body);
    return finish_loop(generator, x, axis, results, cell->carry_count);
}

/* Composes the maps h -> a * h + b, as the scan pass would. */
Value *step_scan(Generator *generator, Value *x) {
    static const Scalar identity[] = {{.real = 1}, {.real = 0}};
    Builder *builder = generator->builder;
    int axis = loop_axis(generator, x);
    if (axis < 0 || !is_float(x) || is_streamed(generator, x, axis)) return NULL;
    Value *addends = scaled(generator, build_move_axis(builder, x, axis, 0), 0.5);
    Value *factors = decay(generator, partner(generator, addends->type));
    Type type = step_type(addends);
    Value *start = initial_value(generator, type), *parts[4];

    block_begin(builder);
    for (int i = 0; i < COUNT_OF(parts); i++)
        parts[i] = block_argument(builder, type, NULL);
    Value *factor = product(generator, parts[0], parts[2]);
    Value *addend = sum(generator, product(generator, parts[1], parts[2]), parts[3]);
    Block *body = block_end(builder, VALUES(factor, addend));

    Attributes attributes = {.count = 2, .length = value_extent(x, axis), .data = identity};
    attributes.reverse = chance(generator, 25);
    Values operands = VALUES(build_splat(builder, type, identity[0]), start, factors, addends);
    return finish_loop(generator, x, axis, build_loop(builder, OP_SCAN, attributes, operands, body),
                       2);
}

/* Each piece has the sum of the pieces before it added. */
Value *step_tile(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int axis = loop_axis(generator, x), piece = between(generator, 1, 20);
    if (axis < 0 || !is_float(x) || has_streamed_axis(generator, x)) return NULL;
    Attributes tile = {.count = 1, .axes = axes_range(axis, 1), .length = value_extent(x, axis)};
    tile.piece = constant(generator, piece);
    tile.start = size_variable(&builder->module->sizes, "t", (Range){0, DIMENSION_LIMIT});
    const Size *taken =
        size_bounded(size_min(tile.piece, size_subtract(tile.length, tile.start)), tile.piece);
    Type type = {x->type.element, shape_remove(x->type.shape, axis)};
    Value *start = initial_value(generator, type);

    block_begin(builder);
    Value *before = block_argument(builder, type, "before");
    Value *part = build_slice(builder, x, axis, tile.start, taken, 1);
    Value *total =
        scaled(generator, build_reduce(builder, SCALAR_ADD, part, tile.axes), 1.0 / piece);
    Value *next = scaled(generator, sum(generator, before, total), 0.5);
    Value *output = sum(generator, part, build_repeat(builder, before, axis, taken));
    Block *body = block_end(builder, VALUES(next, output));

    Values results = build_loop(builder, OP_TILE, tile, VALUES(start), body);
    if (chance(generator, 35)) offer(generator, results.items[0]);
    return results.items[1];
}

Value *step_if(Generator *generator, Value *x) {
    if (generator->depth >= MOST_DEPTH || has_streamed_axis(generator, x)) return NULL;
    Value *condition =
        step_compare(generator, partner(generator, (Type){.element = generator->program.real}));
    Block *branches[2];
    for (int side = 0; side < 2; side++) {
        Outside outside = region_begin(generator, 1);
        Value *result = elaborate(generator, x, between(generator, 0, 4));
        branches[side] = region_end(generator, outside, VALUES(result));
    }
    return build_if(generator->builder, condition, branches[0], branches[1]).items[0];
}
