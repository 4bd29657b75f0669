/* Builds the products of a chunk's decays by sweeping through its steps. The usual quotient of two
 * cumulative products would be cheaper, but it overflows, and fails on a decay of zero.
 *
 *     table[t, s] = x[s] * a[s + 1] * ... * a[t]       which is x[s] where s >= t */
#include "passes/recurrence/matrix/chunk.h"

Named compare_steps(const Chunk *chunk, int source, ScalarOp comparison) {
    Builder *builder = chunk->builder;
    Value *steps =
        build_iota(builder, size_constant(&builder->module->sizes, 0), chunk->batcher.length);
    return named_apply(builder, comparison, (Named){steps, axes_range(source, 1)},
                       (Named){steps, axes_range(LABEL_TIME, 1)});
}

/* The decays have the shape of the table, so that the sweep and its gradient are elementwise. */
static const Op *build_sweep(Builder *builder, Value *first, Value *decays) {
    block_begin(builder);
    Value *before = block_argument(builder, first->type, "decayed");
    Value *after =
        build_binary(builder, SCALAR_MULTIPLY, block_argument(builder, first->type, NULL), before);
    Block *body = block_end(builder, VALUES(after, before, after));
    Attributes loop = {.form = LOOP_FORM_SEQUENTIAL, .count = 1, .length = value_extent(decays, 0)};
    return build_loop(builder, OP_RECUR, loop, VALUES(first, decays), body).items[0]->op;
}

Decayed build_decayed(Chunk *chunk, Named decay, Named tensor, int source) {
    if (!decay.value) return (Decayed){0};
    Builder *builder = chunk->builder;
    if (source >= 0)
        decay = named_where(builder, compare_steps(chunk, source, SCALAR_LESS), decay, 1);
    tensor = tensor.value
                 ? named_renamed(tensor, LABEL_TIME, source)
                 : named_ones(builder, (Axes){0}, (Type){.element = decay.value->type.element});
    Named pair[] = {tensor, decay};
    named_align(builder, pair, COUNT_OF(pair));
    Axes labels = pair[1].labels, step = axes_remove(labels, 0);
    Value *operands[] = {
        named_spread(builder, tensor, step, shape_remove(pair[1].value->type.shape, 0)),
        pair[1].value};
    const Op *sweep = map_get(&chunk->sweeps, operands, sizeof operands);
    if (!sweep) {
        sweep = build_sweep(builder, operands[0], operands[1]);
        map_set(builder->module->arena, &chunk->sweeps, operands, sizeof operands, sweep);
    }
    return (Decayed){{sweep->results.items[1], labels},
                     {sweep->results.items[2], labels},
                     {op_result(sweep), labels_renamed(step, source, LABEL_TIME)}};
}
