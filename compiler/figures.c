#include "compiler/figures.h"

#include "compiler/describe.h"
#include "compiler/load.h"
#include "compiler/stages.h"
#include "passes/analysis/work.h"
#include "passes/weights/active_weights.h"

#include <inttypes.h>

void print_figure(Text *out, const char *label, const Size *size, const Bindings *bindings) {
    size = size_ceiling(size);
    text_format(out, "  %-22s %s", label, size_string(size));
    SizeList variables = {0};
    EACH (i, *bindings)
        PUSH(size->owner->arena, variables, bindings->items[i].variable);
    size_collect_variables(size, &variables);
    if (!size_is_constant(size) && variables.count == bindings->count)
        text_format(out, " = %" PRId64, size_evaluate(size, bindings));
    text_append(out, "\n");
}

typedef struct Costs {
    Module *module;
    Bindings bindings;
    const Size *flops; /* NULL if the entry has no such form */
    double weights;
    bool skips_work;
} Costs;

static void count_weights(void *context, const char *pass, const Module *module,
                          const KernelModule *kernels, const LoopModule *loops) {
    (void)kernels, (void)loops;
    Costs *costs = context;
    if (string_equal(pass, "sweep-scans"))
        costs->weights = active_weights(
            costs->module, module_find_function(module, NULL, ROLE_WHOLE), &costs->bindings);
}

static Costs find_costs(const CompileOptions *options, const char *entry, const int64_t *dimensions,
                        Arena *arena) {
    Error ignored = {.arena = arena};
    Costs costs = {.module = reload_entry(options, entry, NULL, &ignored)};
    if (!costs.module) return costs;
    const Function *function = module_find_function(costs.module, NULL, ROLE_WHOLE);
    EACH (i, function->dimensions)
        if (dimensions[i] != UNKNOWN_SIZE)
            PUSH(arena, costs.bindings, (Binding){function->dimensions.items[i], dimensions[i]});
    CompileOptions whole = *options;
    whole.stream = NULL;
    if (!optimize(costs.module, &whole, &(Observer){count_weights, &costs}, &ignored)) return costs;
    costs.flops =
        block_flops(costs.module, module_find_function(costs.module, NULL, ROLE_WHOLE)->body);
    EACH (i, costs.module->remarks) {
        const char *pass = costs.module->remarks.items[i].pass;
        costs.skips_work |= string_equal(pass, "sparsify") || string_equal(pass, "prune");
    }
    return costs;
}

/* The costs of the entry if it did all the work that its gates let it skip. */
static Costs find_dense_costs(const CompileOptions *options, const char *entry,
                              const int64_t *dimensions, Arena *arena) {
    CompileOptions dense = *options;
    dense.disabled.capacity = 0; /* so that the list is copied before it grows */
    PUSH(arena, dense.disabled, "sparsify");
    PUSH(arena, dense.disabled, "prune");
    return find_costs(&dense, entry, dimensions, arena);
}

void print_other_costs(Text *out, const CompileOptions *options, const char *entry,
                       const int64_t *dimensions, Arena *arena) {
    Costs plain = find_costs(options, entry, dimensions, arena);
    Costs dense =
        plain.skips_work ? find_dense_costs(options, entry, dimensions, arena) : (Costs){0};
    if (dense.flops) {
        print_figure(out, "FLOPs if dense", dense.flops, &dense.bindings);
        text_format(out, "  %-22s %.0f of %.0f\n", "active parameters", plain.weights,
                    dense.weights);
    }
    if (options->derives_vjp || plain.weights == 0) return;
    CompileOptions training = *options;
    training.derives_vjp = true;
    Costs both = find_costs(&training, entry, dimensions, arena);
    if (both.flops) print_figure(out, "training FLOPs", both.flops, &both.bindings);
    dense = both.skips_work ? find_dense_costs(&training, entry, dimensions, arena) : (Costs){0};
    if (dense.flops) print_figure(out, "training, if dense", dense.flops, &dense.bindings);
}

const Size *count_useful_flops(Module *module, const CompileOptions *options, Error *error) {
    /* These passes change how much there is to do. The later ones only arrange it. */
    const char *savings[] = {"softmax", "prefixes", "grad",  "simplify",
                             "hoist",   "sparsify", "slices"};
    if (!apply_passes(module, (Strings){savings, COUNT_OF(savings), 0}, options, error))
        return NULL;
    return block_flops(module, module_find_function(module, NULL, ROLE_WHOLE)->body);
}
