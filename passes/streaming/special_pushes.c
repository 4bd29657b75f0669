/* special-pushes: gives a push a version of its own for a case in which most of its time would be
 * overhead.
 *
 *     push(x[T], past, h) {                       push(x[T], past, h) when no frame is complete {
 *       frames = windows(past ++ x)        ->       return last of past ++ x, h
 *       y, h = recur frames from h                }
 *     }
 *
 * The other case is a small model's push of one position, whose loops then vanish. A special case
 * has the push's arguments, results and state, so the exported function can choose between them. */
#include "ir/target/cost.h"
#include "passes/analysis/work.h"
#include "passes/normal/normal.h"
#include "passes/passes.h"

static bool is_empty(const Value *value) {
    for (int axis = 0; axis < value_rank(value); axis++)
        if (size_is(value_extent(value, axis), 0)) return true;
    return false;
}

/* Drops the loops without steps, and the other work that has no elements. */
static bool drop_empty_work(Rewriter *rewriter, const Op *op) {
    bool is_loop =
        (op->kind == OP_RECUR || op->kind == OP_SCAN) && size_is(op->attributes.length, 0);
    int carries = is_loop ? op->attributes.count : 0;
    for (int i = carries; i < op->results.count; i++)
        if (!is_empty(op->results.items[i]) || (!is_loop && op_can_fail(op))) return false;
    EACH (i, op->results)
        rewrite_set(rewriter, op->results.items[i],
                    i < carries
                        ? rewritten(rewriter, op_operand(op, i))
                        : build_splat(rewriter->builder, op->results.items[i]->type, (Scalar){0}));
    return true;
}

static void assume(Module *module, Function *special, const Size *size, int64_t value) {
    Builder builder = {.module = module};
    Rewriter rewriter = {&builder, .variable = size,
                         .substitute = size_constant(&module->sizes, value)};
    special->body = rewrite_block(&rewriter, special->body);
}

/* Whether the size counts the frames that a push completes, where a frame takes several positions.
 */
static bool counts_frames(const Function *push, const Size *size) {
    /* With a shorter hop, too few pushes would be without a frame. */
    enum { SHORTEST_HOP = 4, LONG_PUSH = 1 << 20 };
    const Atom *atom = size_atom(size);
    return atom && atom->kind == ATOM_BOUNDED && size_ceiling(atom->left) == atom->left &&
           size_mentions(atom->right, push->along) &&
           size_estimate(size, LONG_PUSH) * SHORTEST_HOP <= LONG_PUSH;
}

static const Size *find_frame_count(const Function *push) {
    EACH (i, push->body->ops) {
        const Value *value = LAST(push->body->ops.items[i]->results);
        for (int axis = 0; axis < value_rank(value); axis++)
            if (counts_frames(push, value_extent(value, axis))) return value_extent(value, axis);
    }
    return NULL;
}

/* Roughly counts the kernels. */
static int count_steps(const Block *block) {
    int count = 0;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        count += op->operands.count && op->kind != OP_ELEMENTWISE && !op_info(op->kind)->is_view;
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            count += count_steps(op->regions[region]);
    }
    return count;
}

/* Returns false if too much of the push would remain to be compiled twice. */
static bool specialize_for_no_frames(Module *module, Function *special) {
    int steps = count_steps(special->body);
    for (const Size *frames; (frames = find_frame_count(special));) {
        special->when = special->when ? size_add(special->when, frames) : frames;
        assume(module, special, frames, 0);
    }
    if (!special->when) return false;
    rewrite_function(module, special, drop_empty_work, NULL);
    simplify(module, special, NULL);
    return 3 * count_steps(special->body) <= 2 * steps;
}

/* Returns false unless the calls of kernels would be a noticeable part of one position's time. */
static bool specialize_for_one_position(Module *module, Function *special, const Target *target) {
    enum { NOTICEABLE = 8 };
    const Size *flops = size_substitute(block_flops(module, special->body), special->along,
                                        size_constant(&module->sizes, 1));
    double work = cost_of_multiply_adds(target, size_typical(flops) / 2);
    double calls =
        (double)(count_steps(special->body) + special->state_count) * target->rates->kernel_call;
    if (special->capacity || work > NOTICEABLE * calls) return false;
    EACH (i, special->body->ops)
        if (special->body->ops.items[i]->attributes.form == LOOP_FORM_CHUNKED) return false;
    special->when = size_offset(special->along, -1);
    assume(module, special, special->along, 1);
    simplify(module, special, NULL);
    drop_unit_axes(module, special);
    return true;
}

void add_special_pushes(Module *module, Function *push, const PassOptions *options) {
    if (push->role != ROLE_PUSH || push->when || !push->state_count) return;
    Function *special = arena_copy(module->arena, push, sizeof *push);
    bool has_frames = find_frame_count(push);
    if (has_frames
            ? !specialize_for_no_frames(module, special)
            : !specialize_for_one_position(module, special, platform_lead(&options->platform)))
        return;
    PUSH(module->arena, module->functions, special);
    module_remark(module, "special-pushes", push, push->span, "%s",
                  has_frames ? "a push that completes no frame skips the work on frames"
                             : "a push of one position has code of its own");
}
