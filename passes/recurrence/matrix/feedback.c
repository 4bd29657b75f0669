/* Finds the reads that the written values depend on, as the delta rule's do. With u = f(r) for the
 * values and P for the weights, which are zero for s >= t, it substitutes forwards:
 *
 *     for t:  r[t] = carried[t] + P[t, :t] @ u[:t]
 *             u[t] = f(r[t])
 *
 * If f is linear, that is a triangular solve, and the result is the papers' WY form.
 *
 * The loop isn't differentiated. Its solution satisfies r = carried + P @ f(r), so the gradient is
 * that of the right side with r held constant, for the cotangent that a backward substitution
 * gives:
 *
 *     for t, backwards:  d[t] = cotangent[t] + f'(r[t]) (P[t + 1:, t] @ d[t + 1:]) */
#include "passes/recurrence/matrix/chunk.h"

typedef struct Solver {
    Chunk *chunk;
    Builder *builder;
    Arena *arena;
    VECTOR(int) reads; /* the unknowns */
    const Size *zero, *one, *length;
} Solver;

/* For each read, the given value if it is an unknown. */
static Named *as_pasts(const Solver *solver, Values unknowns) {
    Named *pasts = NEW_ARRAY(solver->arena, Named, solver->chunk->step->reads.count);
    EACH (i, solver->reads) {
        int read = solver->reads.items[i];
        pasts[read] = (Named){unknowns.items[i], solver->chunk->pasts[read].carried.labels};
    }
    return pasts;
}

static void add_part(Batcher *part, const Batcher *whole, Values values, const Size *start) {
    EACH (i, values) {
        Value *batch = map_get_pointer(&whole->batches, values.items[i]);
        if (batch)
            batch_set(part, values.items[i],
                      build_slice(part->rewriter->builder, batch, 0, start, part->length, 1));
    }
}

/* The written values at some of the chunk's steps, given the unknowns there. */
static Named *values_at(const Solver *solver, Values unknowns, const Size *start) {
    const Chunk *chunk = solver->chunk;
    const Block *body = chunk->step->body;
    Batcher part = {chunk->batcher.rewriter, .length = value_extent(unknowns.items[0], 0)};
    add_part(&part, &chunk->batcher, body->arguments, start);
    EACH (i, body->ops)
        add_part(&part, &chunk->batcher, body->ops.items[i]->results, start);
    return build_values(chunk, &part, as_pasts(solver, unknowns));
}

typedef struct Steps {
    const Size *start, *length;
} Steps;

/* What the values that were written at `sources` add to an unknown at `times`. */
static Value *sum_part(const Solver *solver, int unknown, Steps times, Steps sources,
                       const Named *values) {
    const Chunk *chunk = solver->chunk;
    const Past *past = &chunk->pasts[solver->reads.items[unknown]];
    Named *weights = NEW_ARRAY(solver->arena, Named, chunk->writes.count);
    EACH (i, chunk->writes) {
        if (!past->weights[i].value) continue;
        int source = chunk->decays[chunk->writes.items[i].matrix].source;
        weights[i] =
            named_slice(solver->builder, past->weights[i], LABEL_TIME, times.start, times.length);
        weights[i] =
            named_slice(solver->builder, weights[i], source, sources.start, sources.length);
    }
    Type type = past->carried.value->type;
    type.shape.extents[0] = times.length;
    Named sum = sum_writes(chunk, weights, values);
    return sum.value ? named_spread(solver->builder, sum, past->carried.labels, type.shape)
                     : build_splat(solver->builder, type, (Scalar){0});
}

static Values carried_parts(const Solver *solver) {
    Values carried = {0};
    EACH (i, solver->reads)
        PUSH(solver->arena, carried, solver->chunk->pasts[solver->reads.items[i]].carried.value);
    return carried;
}

/* The right side of the equation at `times`, from the values at `sources`. */
static Values right_side(const Solver *solver, Steps times, Steps sources, const Named *values) {
    Values sides = carried_parts(solver);
    EACH (i, sides) {
        Value *carried =
            build_slice(solver->builder, sides.items[i], 0, times.start, times.length, 1);
        sides.items[i] = build_binary(solver->builder, SCALAR_ADD, carried,
                                      sum_part(solver, i, times, sources, values));
    }
    return sides;
}

static Values substitute_forwards(const Solver *solver) {
    Builder *builder = solver->builder;
    Named *values = values_at(solver, carried_parts(solver), solver->zero);
    Values blanks = {0};
    EACH (i, solver->chunk->writes)
        PUSH(solver->arena, blanks, build_number(builder, values[i].value, 0));
    Attributes loop = tile_attributes(solver->length, solver->one, "step");
    Steps now = {loop.start, solver->one},
          earlier = {solver->zero, size_bounded(loop.start, solver->length)};
    block_begin(builder);
    Values yields = block_arguments_like(builder, blanks);
    EACH (i, blanks)
        values[i].value = build_slice(builder, yields.items[i], 0, solver->zero, earlier.length, 1);
    Values unknowns = right_side(solver, now, earlier, values);
    values = values_at(solver, unknowns, now.start);
    EACH (i, blanks)
        yields.items[i] = build_append(builder, yields.items[i], values[i].value, 0, now.start);
    values_append(solver->arena, &yields, unknowns);
    loop.count = blanks.count;
    loop.axes.count = unknowns.count;
    Values results = build_loop(builder, OP_TILE, loop, blanks, block_end(builder, yields));
    return values_part(results, blanks.count, results.count);
}

static Values slices_of(const Solver *solver, Values values, Steps steps) {
    Values slices = {0};
    EACH (i, values)
        PUSH(solver->arena, slices,
             build_slice(solver->builder, values.items[i], 0, steps.start, steps.length, 1));
    return slices;
}

/* What the cotangents of the later unknowns give to those of one step. */
static Values pull_back_step(const Solver *solver, Values solution, Values totals, Steps now) {
    Builder *builder = solver->builder;
    const Size *next = size_offset(now.start, 1);
    Steps later = {next, size_bounded(size_subtract(solver->length, next), solver->length)};
    Values unknowns = slices_of(solver, solution, now), effects = {0};
    block_begin(builder);
    const Named *values = values_at(solver, block_arguments_like(builder, unknowns), now.start);
    EACH (i, unknowns)
        PUSH(solver->arena, effects, sum_part(solver, i, later, now, values));
    Block *effect = block_end(builder, effects);
    Values results = build_grad(builder, unknowns, effect, slices_of(solver, totals, later));
    return values_part(results, unknowns.count, results.count);
}

static Block *substitute_backwards(const Solver *solver, Values solution) {
    Builder *builder = solver->builder;
    block_begin(builder);
    block_arguments_like(builder, solution);
    block_arguments_like(builder, solution);
    Values cotangents = block_arguments_like(builder, solution), blanks = {0};
    EACH (i, solution)
        PUSH(solver->arena, blanks, build_number(builder, solution.items[i], 0));
    Attributes loop = tile_attributes(solver->length, solver->one, "step");
    Steps now = {loop.start, solver->one};
    block_begin(builder);
    Values totals = block_arguments_like(builder, blanks), own = slices_of(solver, cotangents, now);
    Values given = pull_back_step(solver, solution, totals, now);
    EACH (i, totals)
        totals.items[i] = build_append(
            builder, totals.items[i],
            build_binary(builder, SCALAR_ADD, own.items[i], given.items[i]), 0, now.start);
    loop.count = totals.count;
    loop.reverse = true;
    return block_end(builder,
                     build_loop(builder, OP_TILE, loop, blanks, block_end(builder, totals)));
}

static Values with_implicit_gradient(const Solver *solver, Values solved) {
    Builder *builder = solver->builder;
    Values solution = {0};
    EACH (i, solved)
        PUSH(solver->arena, solution, build_stop_gradient(builder, solved.items[i]));
    values_append(solver->arena, &solver->chunk->saved, solution);
    Steps all = {solver->zero, solver->length};
    Values sides = right_side(solver, all, all, values_at(solver, solution, solver->zero));
    block_begin(builder);
    block_arguments_like(builder, sides);
    Block *forward = block_end(builder, solution);
    return build_custom_gradient(builder, sides, forward, substitute_backwards(solver, solution));
}

Named *solve_feedback(Chunk *chunk, bool is_differentiated) {
    Module *module = chunk->builder->module;
    Solver solver = {chunk,
                     chunk->builder,
                     module->arena,
                     .zero = size_constant(&module->sizes, 0),
                     .one = size_constant(&module->sizes, 1),
                     .length = chunk->batcher.length};
    EACH (i, chunk->step->reads)
        if (is_feedback(chunk, i)) PUSH(module->arena, solver.reads, i);
    Values solution = solver.reads.count ? substitute_forwards(&solver) : (Values){0};
    if (solution.count && is_differentiated) solution = with_implicit_gradient(&solver, solution);
    return as_pasts(&solver, solution);
}
