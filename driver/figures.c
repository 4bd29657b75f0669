#include "driver/figures.h"

#include "driver/describe.h"
#include "driver/load.h"
#include "passes/analysis/work.h"
#include "passes/weights/active_weights.h"

#include <inttypes.h>

void print_figure(const char *label, const Size *size, const Bindings *bindings) {
    size = size_ceiling(size);
    printf("  %-22s %s", label, size_string(size));
    SizeList variables = {0};
    EACH (i, *bindings)
        PUSH(size->owner->arena, variables, bindings->items[i].variable);
    size_collect_variables(size, &variables);
    if (!size_is_constant(size) && variables.count == bindings->count)
        printf(" = %" PRId64, size_evaluate(size, bindings));
    putchar('\n');
}

typedef struct Costs {
    Module *module;
    Bindings bindings;
    const Size *flops; /* NULL if the entry has no such form */
    double weights;
    bool skips_work;
} Costs;

static void count_weights(void *context, const char *pass, Snapshot snapshot) {
    const Module *module = snapshot.module;
    Costs *costs = context;
    if (string_equal(pass, "sweep-scans"))
        costs->weights = active_weights(
            costs->module, module_find_function(module, NULL, ROLE_WHOLE), &costs->bindings);
}

static Costs find_costs(const Options *options, PassOptions passes, const char *entry,
                        const int64_t *dimensions, Arena *arena) {
    Error ignored = {.arena = arena};
    Costs costs = {.module = reload_entry(options, entry, NULL, &ignored)};
    if (!costs.module) return costs;
    const Function *function = module_find_function(costs.module, NULL, ROLE_WHOLE);
    EACH (i, function->dimensions)
        if (dimensions[i] != UNKNOWN_SIZE)
            PUSH(arena, costs.bindings, (Binding){function->dimensions.items[i], dimensions[i]});
    passes.stream_dimension = NULL;
    passes.observer = count_weights;
    passes.observer_context = &costs;
    if (!run_graph_passes(costs.module, &passes, &ignored)) return costs;
    costs.flops =
        block_flops(costs.module, module_find_function(costs.module, NULL, ROLE_WHOLE)->body);
    EACH (i, costs.module->remarks) {
        const char *pass = costs.module->remarks.items[i].pass;
        costs.skips_work |= string_equal(pass, "sparsify") || string_equal(pass, "prune");
    }
    return costs;
}

static PassOptions without_gates(Arena *arena, PassOptions passes) {
    passes.disabled.capacity = 0;
    PUSH(arena, passes.disabled, "sparsify");
    PUSH(arena, passes.disabled, "prune");
    return passes;
}

void print_other_costs(const Options *options, const PassOptions *passes, const char *entry,
                       const int64_t *dimensions, Arena *arena) {

    PassOptions dense_passes = without_gates(arena, *passes);
    Costs plain = find_costs(options, *passes, entry, dimensions, arena);
    Costs dense =
        plain.skips_work ? find_costs(options, dense_passes, entry, dimensions, arena) : (Costs){0};
    if (dense.flops) {
        print_figure("FLOPs if dense", dense.flops, &dense.bindings);
        printf("  %-22s %.0f of %.0f\n", "active parameters", plain.weights, dense.weights);
    }
    if (options->derives_vjp || plain.weights == 0) return;
    Options training = *options;
    training.derives_vjp = true;
    Costs both = find_costs(&training, *passes, entry, dimensions, arena);
    if (both.flops) print_figure("training FLOPs", both.flops, &both.bindings);
    dense = both.skips_work ? find_costs(&training, dense_passes, entry, dimensions, arena)
                            : (Costs){0};
    if (dense.flops) print_figure("training, if dense", dense.flops, &dense.bindings);
}
