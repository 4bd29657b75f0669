/* sparsify: does the work behind a gate only where the gate is open.
 *
 *     m = top_mask(s, 2)                     y = recur m_e, g_e, W_e in m, g, stack(W0, ..) {
 *     g = softmax(where(m, s, -inf))   ->      rows = the positions where m_e holds
 *     y = g[:, 0] * relu(x @ W0) +             next scatter(y, rows,
 *         g[:, 1] * relu(x @ W1) + ..                       g_e[rows] * relu(x[rows] @ W_e))
 *                                            }
 *
 * The pass doesn't look for mixtures of experts. It uses any mask that makes a product's result
 * zero or unused, so the same rules find a gradient's sparsity, a block's selected tokens and a
 * loop's unfinished rows.
 *
 *     masks.c                    outside which masks each value is constant, or idle
 *     sparsify/routes.c          which gates to follow, and the operations that go with each
 *     sparsify/gated_regions.c   what can be computed together on the open positions
 *     sparsify/review.c          whether that pays, and is safe
 *     sparsify/guards.c          which closed rows hold a NaN, and so are opened
 *     sparsify/families.c        which gated regions are alike, and which sums they add to
 *     sparsify/near_misses.c     why the work behind a gate stays dense
 *     sparsify/emit.c            the loop, the gathers and the scatters */
#include "passes/passes.h"
#include "passes/sparsity/sparsify/routing.h"

/* The second round finds gates within gates, such as experts in a block that tokens may skip. */
enum { ROUNDS = 2 };

typedef struct Sparsifier {
    Module *module;
    const Function *function;
    Origins origins;
    WeightValues weights;
    int round;
    Map routings; /* by operation, for the blocks that have gated regions */
    Map done;     /* the operations and families that are already rewritten */
} Sparsifier;

static void remark_on_family(const Sparsifier *sparsifier, GatedRegions family) {
    const Route *route = family.items[0]->route;
    const char *steps = "";
    if (family.count > 1)
        steps = string_format(sparsifier->module->arena, ", in one loop over %d branches",
                              family.count);
    if (route->group != WHOLE)
        steps = string_format(sparsifier->module->arena, ", in one loop over %s groups",
                              size_string(value_extent(route->gate->value, route->group)));
    module_remark(sparsifier->module, "sparsify", sparsifier->function, route->product->span,
                  "runs only %s%s",
                  route->rows.count ? "on the rows that its gate lets through"
                                    : "if its gate is open",
                  steps);
}

static void demand(Rewriter *rewriter, const Routing *routing, Value *value);

static void demand_family(Rewriter *rewriter, const Routing *routing, const GatedRegions *family) {
    Sparsifier *sparsifier = rewriter->context;
    if (set_has(&sparsifier->done, family)) return;
    set_add(routing->arena, &sparsifier->done, family);
    EACH (i, *family) {
        const GatedRegion *region = family->items[i];
        demand(rewriter, routing, region->route->gate->value);
        EACH (j, region->nodes)
            if (region->nodes.items[j]->kind == NODE_INPUT)
                demand(rewriter, routing, region->nodes.items[j]->value);
    }
    rewriter->builder->span = family->items[0]->route->product->span;
    emit_family(rewriter, *family);
    remark_on_family(sparsifier, *family);
}

/* Emits the gated regions that add into a total, and returns the sum of the total's other terms, or
 * NULL if it has none. */
static Value *other_terms(Rewriter *rewriter, const Routing *routing, const Total *total,
                          Value *sum) {
    if (map_get_pointer(&routing->totals_by_sum, sum) != total) {
        demand(rewriter, routing, sum);
        return rewritten(rewriter, sum);
    }
    const GatedRegion *region = map_get_pointer(&routing->regions_by_exit, sum);
    if (region) {
        demand_family(rewriter, routing, region->family);
        return NULL;
    }
    Value *left = other_terms(rewriter, routing, total, op_operand(sum->op, 0));
    Value *right = other_terms(rewriter, routing, total, op_operand(sum->op, 1));
    rewriter->builder->span = sum->op->span;
    return left && right ? build_binary(rewriter->builder, SCALAR_ADD, left, right)
           : left        ? left
                         : right;
}

/* A gate may come after the work that it masks, so values are rewritten as they are needed. */
static void demand(Rewriter *rewriter, const Routing *routing, Value *value) {
    Sparsifier *sparsifier = rewriter->context;
    Builder *builder = rewriter->builder;
    const Op *op = value->op;
    if (!set_has(&routing->own_ops, op) || set_has(&sparsifier->done, op)) return;
    set_add(routing->arena, &sparsifier->done, op);
    const Total *total = map_get_pointer(&routing->totals_by_sum, value);
    const GatedRegion *region = map_get_pointer(&routing->regions_by_exit, value);
    if (total && total->root == value) {
        Value *others = other_terms(rewriter, routing, total, value);
        builder->span = op->span;
        rewrite_set(rewriter, value,
                    others ? build_binary(builder, SCALAR_ADD, others, total->running)
                           : total->running);
    } else if (region) {
        demand_family(rewriter, routing, region->family);
    } else if (!total) {
        Values inputs = op_inputs(routing->arena, op);
        EACH (i, inputs)
            demand(rewriter, routing, inputs.items[i]);
        builder->span = op->span;
        rewrite_copy(rewriter, op);
    }
}

static bool sparsify_op(Rewriter *rewriter, const Op *op) {
    const Sparsifier *sparsifier = rewriter->context;
    const Routing *routing = map_get_pointer(&sparsifier->routings, op);
    if (!routing) return false;
    if (set_has_any(&routing->readers, op->results)) demand(rewriter, routing, op_result(op));
    return true;
}

static bool has_products(const Block *block) {
    EACH (i, block->ops)
        if (block->ops.items[i]->kind == OP_CONTRACT) return true;
    return false;
}

static void plan_block(Sparsifier *sparsifier, const Block *block) {
    Arena *arena = sparsifier->module->arena;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        origin_of(&sparsifier->origins, op_result(op));
        /* A matrix state's masks are cheaper as factors of its products than as gathers. */
        if (op->attributes.form != LOOP_FORM_OPEN) continue;
        for (int nested = 0; op_is_control(op) && nested < op_info(op->kind)->region_count;
             nested++)
            plan_block(sparsifier, op->regions[nested]);
    }
    if (!has_products(block)) return;
    Routing *routing = NEW(arena, Routing);
    *routing = (Routing){sparsifier->module, arena, &sparsifier->weights, block,
                         .masks = masks_find(&sparsifier->origins, block)};
    find_routes(routing);
    if (!routing->masks.gates.count) return;
    routing->uses = uses_find(arena, block);
    EACH (i, block->ops)
        set_add(arena, &routing->own_ops, block->ops.items[i]);
    if (sparsifier->round == 0) remark_on_unrouted_gates(routing, sparsifier->function);
    if (!routing->routes.count) return;
    plan_gated_regions(routing);
    remark_on_refusals(routing, sparsifier->function);
    for (int i = 0; routing->regions.count && i < block->ops.count; i++)
        map_set_pointer(arena, &sparsifier->routings, block->ops.items[i], routing);
}

void sparsify(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    for (int round = 0; round < ROUNDS; round++) {
        Sparsifier sparsifier = {module,
                                 function,
                                 {module->arena, .function = function},
                                 .weights = weight_values_by_step(module->arena, function->body),
                                 .round = round};
        plan_block(&sparsifier, function->body);
        if (!sparsifier.routings.count) return;
        rewrite_function(module, function, sparsify_op, &sparsifier);
    }
}
