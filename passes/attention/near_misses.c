/* Explains why an attention isn't tiled. An attention here is a softmax, or a sparse mapping's
 * threshold, over scores that relate positions to positions. */
#include "passes/attention/near_misses.h"

#include "ir/tensor/uses.h"
#include "passes/analysis/describe.h"

#include <inttypes.h>

/* How many scalings, masks and views to look back through for the product that makes the scores.
 * The bound only limits compile time. */
enum { DEEPEST_PRODUCT = 8 };

typedef struct NearMisses {
    Module *module;
    const Function *function;
    const Stages *stages;
} NearMisses;

static const char *describe_obstacle(Arena *arena, const Obstacle *obstacle) {
    switch (obstacle->kind) {
    case OBSTACLE_READER:
        return string_format(arena, "%s can't work on one tile of them at a time",
                             describe_op_and_place(arena, obstacle->reader));
    case OBSTACLE_RESULT: return "they, or weights made from them, are a result";
    default: return NULL; /* the sum that is too costly has a remark of its own */
    }
}

/* Whether the operation is a product of two activations, each with several positions of its own. */
static bool pairs_positions(const NearMisses *misses, const Op *op) {
    for (int side = 0; op->kind == OP_CONTRACT && side < 2; side++)
        if (is_fixed(&misses->stages->weights, op_operand(op, side)) ||
            last_own_axis(op, side, 2) < 0)
            return false;
    return op->kind == OP_CONTRACT;
}

static const Op *product_behind(const NearMisses *misses, const Value *scores, int depth) {
    const Op *op = scores->op, *product = NULL;
    if (!op || !depth || op->kind == OP_BROADCAST) return NULL;
    if (pairs_positions(misses, op)) return op;
    if (op->kind != OP_ELEMENTWISE && !op_info(op->kind)->is_view) return NULL;
    for (int i = 0; i < op->operands.count && !product; i++)
        product = product_behind(misses, op_operand(op, i), depth - 1);
    return product;
}

/* Why a product's scores are too few to be worth tiling, or NULL if they aren't. */
static const char *describe_size(const NearMisses *misses, const Op *product) {
    int64_t shortest = misses->stages->shortest;
    int rows = last_own_axis(product, 0, shortest), columns = last_own_axis(product, 1, shortest);
    if (rows < 0 || columns < 0)
        return string_format(misses->module->arena,
                             "that only pays with at least %" PRId64 " queries and as many keys",
                             shortest);
    bool is_linear = size_is_constant(value_extent(op_result(product), rows)) !=
                     size_is_constant(value_extent(op_result(product), columns));
    return is_linear
               ? "its queries or its keys are fixed in number, so its scores only grow linearly"
               : NULL;
}

/* `sum` is the softmax's maximum, or the threshold. */
static void remark_on_attention(const NearMisses *misses, const Op *sum) {
    const Value *scores = op_operand(sum, 0);
    const Obstacle *obstacle = map_get_pointer(&misses->stages->obstacles, scores);
    const char *reason = NULL;
    if (obstacle) {
        reason = describe_obstacle(misses->module->arena, obstacle);
    } else if (!set_has(&misses->stages->by_sum, sum)) {
        const Op *product = product_behind(misses, scores, DEEPEST_PRODUCT);
        reason = product ? describe_size(misses, product) : NULL;
    }
    if (reason)
        module_remark(misses->module, "attention", misses->function, sum->span, "%s: %s",
                      obstacle ? "stores all its scores" : "isn't tiled", reason);
}

static void remark_on_block(const NearMisses *misses, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        Softmax softmax;
        if (op->kind == OP_THRESHOLD) remark_on_attention(misses, op);
        if (as_softmax(op_result(op), &softmax)) remark_on_attention(misses, softmax.maximum);
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            remark_on_block(misses, op->regions[region]);
    }
}

void remark_on_untiled(Module *module, const Function *function, const Stages *stages) {
    EACH (i, stages->too_costly)
        module_remark(
            module, "attention", function, stages->too_costly.items[i]->span,
            "stores all its scores: tiles would repeat a long chain of work for each sum");
    remark_on_block(&(NearMisses){module, function, stages}, function->body);
}
