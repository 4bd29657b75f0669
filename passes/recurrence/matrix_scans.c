/* matrix-scans: runs a decaying matrix of outer products as matrix products, a chunk at a time.
 *
 *     S = scan a[i] * S + k[i] * v[j]            tile t, by 16, from S {
 *     y = q @ S                           ->       K = scan a[i] * K + (k[i] in column t)
 *                                                  y = (q * cumprod(a)) @ S + (q @ K) @ v
 *                                                  next prod(a) * S + last(K) @ v
 *                                                }
 *
 * K holds the chunk's keys as they decay. It takes the place of the usual quotient of two
 * cumulative decays, which overflows.
 *
 * The products mask later steps by multiplying them by zero, which only works if they are finite.
 * So a chunk with a NaN or an infinity in it, or whose decays' product overflows, is done step by
 * step. */
#include "ir/tensor/rewrite.h"
#include "passes/accuracy/compensation.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/wide_state.h"
#include "passes/passes.h"

/* CHUNK is a parameter of the algorithm, and FEWEST_COLUMNS a tuned break-even point: a narrower
 * state is no more work than K is, and a sweep updates it in one kernel. */
enum { CHUNK = 16, FEWEST_COLUMNS = 4 * CHUNK };

/* Each factor has time as its first axis, and then all but one of the state's axes. */
typedef struct Factors {
    Value *decays, *keys, *values, *queries;
} Factors;

typedef struct MatrixScans {
    const Function *function;
    Uses uses;
    Map scans; /* the set of products already rewritten with their scans */
} MatrixScans;

static bool is_operation(const Value *value, ScalarOp scalar, const Value *first,
                         const Value *second) {
    const Op *op = value_computed_by(value, scalar);
    return op && op_operand(op, 1) == second && (!first || op_operand(op, 0) == first);
}

/* Whether the scan runs forwards and is a sum or a * h + b, in the form that the scan pass
 * writes. */
static bool is_affine(const Op *scan) {
    const Block *body = scan->regions[0];
    Value *const *arguments = body->arguments.items, *next = LAST(body->results);
    if (scan->attributes.reverse || !value_is_float(next)) return false;
    if (scan->attributes.is_compensated) return true;
    if (scan->attributes.count == 1)
        return is_operation(next, SCALAR_ADD, arguments[0], arguments[1]);
    return scan->attributes.count == 2 && is_operation(next, SCALAR_ADD, NULL, arguments[3]) &&
           is_operation(op_operand(next->op, 0), SCALAR_MULTIPLY, arguments[2], arguments[1]);
}

/* Returns which part of the scan is the matrix. Any other part is its decay or its rounding
 * error. */
static int state_part(const Op *scan) {
    return scan->attributes.is_compensated ? 0 : scan->attributes.count - 1;
}

static Value *states_of(const Op *scan) {
    return scan->results.items[scan->attributes.count + state_part(scan)];
}

static Value *terms_of(const Op *scan) {
    return op_operand(scan, scan->attributes.count + state_part(scan));
}

/* Which factor of an outer product doesn't vary along the last axis, or -1. */
static int key_side(const Value *terms) {
    const Op *product = value_computed_by(terms, SCALAR_MULTIPLY);
    int last = value_rank(terms) - 1;
    for (int side = 0; product && side < 2; side++)
        if (repeats_along(op_operand(product, side), last) &&
            repeats_along(op_operand(product, !side), last - 1))
            return side;
    return -1;
}

static const Op *reading_product(const Uses *uses, const Op *scan) {
    const Value *states = states_of(scan);
    int last = value_rank(states) - 1;
    if (last < 2 || !is_affine(scan) || key_side(terms_of(scan)) < 0 ||
        value_extent(states, last)->range.least < FEWEST_COLUMNS)
        return NULL;
    if (scan->attributes.is_compensated && users_of(uses, LAST(scan->results)).count) return NULL;
    if (state_part(scan) &&
        (!repeats_along(op_operand(scan, 2), last) || users_of(uses, op_result(scan)).count ||
         users_of(uses, scan->results.items[2]).count))
        return NULL;
    const Op *product = only_reading_sum(uses, scan);
    int side =
        product && product->kind == OP_CONTRACT ? values_find(product->operands, states) : -1;
    bool fits = side >= 0 && only_summed_axis(product, side) == last - 1 &&
                value_rank(op_operand(product, !side)) == last &&
                axes_find(operand_labels(product, !side), LAST(*operand_labels(product, side))) < 0;
    return fits ? product : NULL;
}

static Value *without_axis(Rewriter *rewriter, Value *old, int axis) {
    Builder *builder = rewriter->builder;
    return build_pick(builder, rewritten(rewriter, old), axis,
                      size_constant(&builder->module->sizes, 0));
}

static Factors find_factors(Rewriter *rewriter, const Op *scan, const Op *product) {
    const Op *outer = terms_of(scan)->op;
    int last = value_rank(op_result(outer)) - 1, key = key_side(op_result(outer));
    int side = values_find(product->operands, states_of(scan));
    Axes order = {0};
    for (int axis = 0; axis < last; axis++)
        axes_push(&order, axes_find(operand_labels(product, !side),
                                    operand_labels(product, side)->items[axis]));
    Value *keys = without_axis(rewriter, op_operand(outer, key), last);
    return (Factors){
        state_part(scan) ? without_axis(rewriter, op_operand(scan, 2), last)
                         : build_number(rewriter->builder, keys, 1),
        keys, without_axis(rewriter, op_operand(outer, !key), last - 1),
        build_transpose(rewriter->builder, rewritten(rewriter, op_operand(product, !side)), order)};
}

/* Builds h = a * h + b, starting from `first`. Returns the last h, and then h at every step. */
static Values build_decaying(Builder *builder, double first, Value *decays, Value *terms) {
    Type type = {ELEMENT_F32, shape_remove(decays->type.shape, 0)};
    Value *start = build_splat(builder, type, (Scalar){.real = first});
    block_begin(builder);
    Value *carry = block_argument(builder, type, NULL);
    carry = build_binary(builder, SCALAR_MULTIPLY, block_argument(builder, type, NULL), carry);
    if (terms)
        carry = build_binary(builder, SCALAR_ADD, carry, block_argument(builder, type, NULL));
    Attributes loop = {.count = 1, .length = value_extent(decays, 0)};
    return build_loop(builder, OP_RECUR, loop,
                      terms ? VALUES(start, decays, terms) : VALUES(start, decays),
                      block_end(builder, VALUES(carry, carry)));
}

static Values build_decaying_keys(Builder *builder, Factors chunk) {
    Sizes *sizes = &builder->module->sizes;
    const Size *zero = size_constant(sizes, 0), *columns = size_constant(sizes, CHUNK);
    int last = value_rank(chunk.keys);
    Value *keys = build_repeat(builder, chunk.keys, last, columns);
    Shape shape = keys->type.shape;
    Value *step = build_broadcast(builder, build_iota(builder, zero, shape.extents[0]), shape,
                                  axes_range(0, 1));
    Value *column =
        build_broadcast(builder, build_iota(builder, zero, columns), shape, axes_range(last, 1));
    keys = build_select(builder, build_binary(builder, SCALAR_EQUAL, step, column), keys,
                        build_number(builder, keys, 0));
    return build_decaying(builder, 0, build_repeat(builder, chunk.decays, last, columns), keys);
}

/* Labels for a product, from letters. `b` stands for all the batch's axes. */
static Axes spell(const char *letters, int batch_rank) {
    Axes labels = {0};
    for (; *letters; letters++)
        for (int i = 0; i < (*letters == 'b' ? batch_rank : 1); i++)
            axes_push(&labels, *letters == 'b' ? i : *letters);
    return labels;
}

static Value *build_product(Builder *builder, Value *left, Value *right, const char *const *letters,
                            int batch_rank) {
    return build_contract(builder, left, spell(letters[0], batch_rank), right,
                          spell(letters[1], batch_rank), spell(letters[2], batch_rank));
}

#define PRODUCT(left, left_letters, right, right_letters, letters)                                 \
    build_product(builder, left, right, (const char *[]){left_letters, right_letters, letters},    \
                  value_rank(chunk.keys) - 2)

/* Returns the next carries, which are the matrix and then its rounding error, if it has one. */
static Values build_next_carries(Builder *builder, Values carries, Value *decays, Value *terms) {
    Values next = {0};
    if (carries.count == 1) {
        Value *kept = build_binary(builder, SCALAR_MULTIPLY, decays, carries.items[0]);
        PUSH(builder->module->arena, next, build_binary(builder, SCALAR_ADD, kept, terms));
        return next;
    }
    CompensatedSum sum =
        build_compensated_add(builder, (CompensatedSum){carries.items[0], carries.items[1]}, terms);
    values_append(builder->module->arena, &next, VALUES(sum.total, sum.error));
    return next;
}

/* Builds the sequential branch, which yields the next carries and then the chunk's results. */
static Block *build_step_by_step(Builder *builder, Factors chunk, Values carries) {
    int last = value_rank(chunk.keys);
    const Size *rows = value_extent(chunk.keys, last - 1),
               *columns = value_extent(chunk.values, last - 1);
    block_begin(builder);
    Value *keys = build_repeat(builder, chunk.keys, last, columns);
    Value *terms = build_binary(builder, SCALAR_MULTIPLY, keys,
                                build_repeat(builder, chunk.values, last - 1, rows));
    Values operands = values_part(carries, 0, carries.count);
    values_append(builder->module->arena, &operands,
                  VALUES(build_repeat(builder, chunk.decays, last, columns), terms));
    block_begin(builder);
    Values before = block_arguments_like(builder, carries);
    Value *decay = block_argument(builder, carries.items[0]->type, NULL);
    Values next =
        build_next_carries(builder, before, decay, block_argument(builder, decay->type, NULL));
    values_append(builder->module->arena, &next, VALUES(next.items[0]));
    Attributes loop = {.count = carries.count, .length = value_extent(keys, 0)};
    Values swept = build_loop(builder, OP_RECUR, loop, operands, block_end(builder, next));
    Values results = values_part(swept, 0, carries.count);
    values_append(builder->module->arena, &results,
                  VALUES(PRODUCT(chunk.queries, "tbi", LAST(swept), "tbij", "tbj")));
    return block_end(builder, results);
}

/* Tests for a NaN or an infinity: zero times each element adds up to zero unless there is one. */
static Value *build_has_special(Builder *builder, Values values) {
    Value *total = NULL;
    EACH (i, values) {
        Value *zeros = build_with_number(builder, SCALAR_MULTIPLY, values.items[i], 0);
        Value *sum = build_reduce(builder, SCALAR_ADD, zeros, axes_range(0, value_rank(zeros)));
        total = total ? build_binary(builder, SCALAR_ADD, total, sum) : sum;
    }
    return build_with_number(builder, SCALAR_NOT_EQUAL, total, 0);
}

/* Returns the next carries, and then the chunk's results. */
static Values build_chunk(Builder *builder, Factors chunk, Values carries) {
    Value *state = carries.items[0];
    int last = value_rank(state) - 1;
    const Size *zero = size_constant(&builder->module->sizes, 0),
               *steps = value_extent(chunk.keys, 0);
    Values keys = build_decaying_keys(builder, chunk),
           kept = build_decaying(builder, 1, chunk.decays, NULL);
    Value *scores = build_slice(
        builder, PRODUCT(chunk.queries, "tbi", keys.items[1], "tbis", "tbs"), last, zero, steps, 1);
    Value *has_special = build_has_special(builder, VALUES(chunk.values, scores, kept.items[0]));
    block_begin(builder);
    Value *queries = build_binary(builder, SCALAR_MULTIPLY, chunk.queries, kept.items[1]);
    Value *earlier = PRODUCT(queries, "tbi", state, "bij", "tbj");
    Value *results = build_binary(builder, SCALAR_ADD, earlier,
                                  PRODUCT(scores, "tbs", chunk.values, "sbj", "tbj"));
    Value *added = PRODUCT(build_slice(builder, keys.items[0], last, zero, steps, 1), "bis",
                           chunk.values, "sbj", "bij");
    Value *decay = build_repeat(builder, kept.items[0], last, value_extent(state, last));
    Values next = build_next_carries(builder, carries, decay, added);
    PUSH(builder->module->arena, next, results);
    Block *as_products = block_end(builder, next);
    return build_if(builder, has_special, build_step_by_step(builder, chunk, carries), as_products);
}

static void build_chunks(Rewriter *rewriter, const Op *scan, const Op *product) {
    Builder *builder = rewriter->builder;
    Factors whole = find_factors(rewriter, scan, product), chunk = whole;
    int part = state_part(scan), count = scan->attributes.count;
    Values first = rewritten_all(rewriter, values_part(scan->operands, part, count));
    Attributes loop = tile_attributes(scan->attributes.length,
                                      size_constant(&builder->module->sizes, CHUNK), "chunk");
    loop.count = first.count;
    loop.axes = axes_range(0, 1);
    block_begin(builder);
    Values carries = block_arguments_like(builder, first);
    Value **parts[] = {&chunk.decays, &chunk.keys, &chunk.values, &chunk.queries};
    for (int i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = build_slice(builder, *parts[i], 0, loop.start, tile_taken(&loop), 1);
    Values results = build_loop(builder, OP_TILE, loop, first,
                                block_end(builder, build_chunk(builder, chunk, carries)));
    const Axes *labels = operand_labels(product, values_find(product->operands, states_of(scan)));
    Axes order = {0};
    EACH (axis, product->attributes.axes) {
        int own = axes_find(labels, product->attributes.axes.items[axis]);
        axes_push(&order, own - (own == labels->count - 1));
    }
    rewrite_set_all(rewriter, values_part(scan->results, part, count), results);
    rewrite_set(rewriter, op_result(product), build_transpose(builder, LAST(results), order));
}

static bool chunk_op(Rewriter *rewriter, const Op *op) {
    MatrixScans *pass = rewriter->context;
    if (set_has(&pass->scans, op)) return true;
    const Op *product = op->kind == OP_SCAN ? reading_product(&pass->uses, op) : NULL;
    /* The chunked loop is built in the scan's place, so the queries must be defined before the
     * scan. */
    if (!product ||
        op_operand(product, op_operand(product, 0) == states_of(op))->id > op_result(op)->id)
        return false;
    Module *module = rewriter->builder->module;
    set_add(module->arena, &pass->scans, product);
    build_chunks(rewriter, op, product);
    module_remark(module, "matrix-scans", pass->function, op->span,
                  "its matrix state runs as products over chunks of %d steps", CHUNK);
    return true;
}

void chunk_matrix_scans(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, chunk_op,
                     &(MatrixScans){function, .uses = uses_find(module->arena, function->body)});
}
