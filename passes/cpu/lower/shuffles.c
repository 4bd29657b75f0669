/* Rearranges the lanes of vectors of floats.
 *
 * Processors move lanes cheaply within a block of four, and whole blocks within a vector. C
 * compilers don't always find the way through those two kinds of step, so it is spelled out here.
 */
#include "passes/lower/emitter.h"

enum { BLOCK = 4 };

/* Within each `group` of lanes, takes `unit` lanes from each vector in turn. Returns one `half`. */
static LoopOp *zip(LoopBuilder *builder, LoopOp *const pair[2], int group, int unit, int half) {
    int sources[MOST_LANES], lanes = builder->function->target->lanes;
    for (int i = 0; i < lanes; i++) {
        int turn = (i % group + half * group) / unit;
        sources[i] = turn % 2 * lanes + i - i % group + turn / 2 * unit + i % unit;
    }
    return loop_shuffle(builder, pair[0], pair[1], sources);
}

static void zip_both(LoopBuilder *builder, LoopOp **first, LoopOp **second, int group, int unit) {
    LoopOp *pair[] = {*first, *second};
    *first = zip(builder, pair, group, unit, 0);
    *second = zip(builder, pair, group, unit, 1);
}

/* A vector of more than two blocks can be shuffled freely. */
static int free_lanes(const LoopBuilder *builder) {
    int lanes = builder->function->target->lanes;
    return lanes == 2 * BLOCK ? BLOCK : lanes;
}

static LoopOp *swap_within(LoopBuilder *builder, LoopOp *vector, int distance) {
    return distance ? loop_swap_lanes(builder, vector, distance) : vector;
}

LoopOp *reverse_lanes(LoopBuilder *builder, LoopOp *vector) {
    int lanes = builder->function->target->lanes, group = free_lanes(builder);
    return swap_within(builder, loop_swap_lanes(builder, loop_splat(builder, vector), group - 1),
                       lanes - group);
}

/* Going backwards changes the order of the results and of their blocks, and of the pairs in a
 * block. */
void interleave_lanes(LoopBuilder *builder, LoopOp *pair[2], bool backwards) {
    int group = free_lanes(builder);
    LoopOp **low = &pair[backwards], **high = &pair[!backwards], *given[] = {pair[0], pair[1]};
    *low = swap_within(builder, zip(builder, given, group, 1, 0), backwards * (group - 2));
    *high = swap_within(builder, zip(builder, given, group, 1, 1), backwards * (group - 2));
    if (group == builder->function->target->lanes) return;
    LoopOp *blocks[] = {pair[0], pair[1]};
    *low = zip(builder, blocks, 2 * group, group, 0);
    *high = zip(builder, blocks, 2 * group, group, 1);
}

LoopOp *every_other_lane(LoopBuilder *builder, LoopOp *first, LoopOp *second, int start) {
    int sources[MOST_LANES], lanes = builder->function->target->lanes, group = free_lanes(builder);
    if (group < lanes) zip_both(builder, &first, &second, 2 * group, group);
    for (int i = 0; i < lanes; i++) {
        int taken = 2 * (i % group) + start;
        sources[i] = taken / group * lanes + i - i % group + taken % group;
    }
    return loop_shuffle(builder, first, second, sources);
}

/* The first two rounds transpose each square of blocks, except that they leave its middle rows
 * exchanged. Each later round exchanges one bit of a vector's number with that bit of a lane's. */
void transpose_square(LoopBuilder *builder, LoopOp **vectors, int lanes) {
    for (int bit = 1; bit < lanes; bit *= 2)
        for (int i = 0; i < lanes; i++)
            if (!(i & bit))
                zip_both(builder, &vectors[i], &vectors[i + bit], bit < BLOCK ? BLOCK : 2 * bit,
                         bit);
    for (int i = 1; i < lanes; i += BLOCK) {
        LoopOp *row = vectors[i];
        vectors[i] = vectors[i + 1];
        vectors[i + 1] = row;
    }
}
