#include "passes/pipeline.h"

#include "ir/tensor/verify.h"
#include "passes/cpu/lower/lower.h"
#include "passes/passes.h"

typedef struct Pass {
    PassInfo info;
    void (*on_function)(Module *module, Function *function, const PassOptions *options);
    bool (*on_module)(Module *module, const PassOptions *options, Error *error);
} Pass;

static const Pass passes[] = {
    /* These two give the gradient a cheaper function to start from. */
    {{"softmax", "divides a weighted sum, rather than each weight", false},
     delay_normalizers,
     NULL},
    {{"prefixes", "turns a sum over growing prefixes into a recurrence", false},
     sum_prefixes,
     NULL},
    /* Early, so that gradients gain from all the others, and those meet none of its operations. */
    {{"grad", "turns each gradient into ordinary operations", true}, NULL, expand_gradients},
    {{"simplify", "folds constants, shares equal work and drops dead work", false}, simplify, NULL},
    {{"prune", "removes what a gate closes for good, given the weights", false}, NULL, prune},
    {{"merge-weights", "folds a low-rank change into the weight that it adapts", false},
     merge_weights,
     NULL},
    {{"hoist", "moves out of a loop what its carries don't need", false}, hoist, NULL},
    {{"counters", "turns lookups at evenly spaced positions into views", false},
     follow_counters,
     NULL},
    {{"scan", "turns linear recurrences into scans", false}, find_scans, NULL},
    {{"split-rows", "undoes a merge of batch and time", false}, split_rows, NULL},
    {{"turn-states", "puts the axis of a state that is summed away outside the lanes", false},
     turn_states,
     NULL},
    /* Before stream, so that the errors join the state. */
    {{"compensate", "keeps long running totals from drifting", false}, compensate, NULL},
    /* Before the schedules, which obscure what is causal. */
    {{"stream", "derives reset, push, flush and query, for --stream", true}, NULL, derive_streams},
    /* After stream, so that a tree can join the state. */
    {{"tree", "scores only the keys that can matter, for --enable tree", false},
     search_trees,
     NULL},
    /* After stream, so that a push routes its own positions. */
    {{"sparsify", "does the work behind a gate only where it is open", false}, sparsify, NULL},
    /* After stream, since a push doesn't know which position is the last. */
    {{"slices", "computes only the positions that are read", false}, narrow_to_slices, NULL},
    /* After sparsify, which would take a row's first element for a branch of its own. */
    {{"center", "takes a row's mean relative to its first element", false}, center_rows, NULL},
    {{"rotate", "starts a backward step with its product", false}, rotate_steps, NULL},
    /* After hoist and sparsify, which part products that share an input but not a schedule. */
    {{"fuse-gates", "makes one product of those that share an input", false}, fuse_gates, NULL},
    {{"attention", "sums over pairs of positions in tiles", false}, tile_attention, NULL},
    {{"tile", "runs a causal entry in pieces that fit the cache", false}, tile_time, NULL},
    {{"matrix-scans", "runs a matrix state as products over chunks", false},
     chunk_matrix_scans,
     NULL},
    /* After tile, which bounds the memory that the chunks take. */
    {{"chunk-scans", "spreads narrow scans over lanes and threads", false}, chunk_scans, NULL},
    {{"sweep-scans", "runs each scan as a loop through time", true}, sweep_scans, NULL},
    {{"short-sums", "leaves compensation out for short sequences", false}, split_short_sums, NULL},
    /* Late, since the passes that rebuild a product would lose its mark. */
    {{"support", "reads only the values that a sparse mapping weighs", false}, read_supports, NULL},
    {{"quantize", "rounds large weights to 8 bits, for --quantize", false}, quantize, NULL},
    {{"blas", "hands large products to OpenBLAS, for --blas", false}, use_blas, NULL},
    {{"block-sums", "cuts a long sum of products into blocks that fit the cache", false},
     block_sums,
     NULL},
    {{"pack", "lays out operands for the register tiles", false}, pack, NULL},
    {{"rectifiers", "lets one row skip the zeros of a rectifier", false},
     skip_rectified_zeros,
     NULL},
    /* Last, so that it takes in the packing. */
    {{"prepare", "computes once what depends on the weights alone", true}, NULL, split_prepare},
    {{"lower", "fuses, tiles, vectorises, threads and plans memory", true}, NULL, NULL},
};

enum { GRAPH_PASS_COUNT = COUNT_OF(passes) - 1 };

const PassInfo *pass_info(int index) {
    return index < COUNT_OF(passes) ? &passes[index].info : NULL;
}

static const Pass *find_pass(const char *name, Error *error) {
    Text known = {.arena = error->arena};
    for (int i = 0; i < COUNT_OF(passes); i++) {
        if (string_equal(passes[i].info.name, name)) return &passes[i];
        text_format(&known, "%s%s", i ? ", " : "", passes[i].info.name);
    }
    fail_as(error, FAULT_USAGE, "unknown pass `%s`; the passes are %s", name, text_string(&known));
    return NULL;
}

static bool is_chosen(const PassOptions *options, const Pass *pass) {
    bool is_on_request = pass->on_function == search_trees;
    return !strings_contain(options->disabled, pass->info.name) &&
           (!is_on_request || strings_contain(options->enabled, pass->info.name));
}

static bool check_choices(const PassOptions *options, Error *error) {
    EACH (i, options->enabled)
        if (!find_pass(options->enabled.items[i], error)) return false;
    EACH (i, options->disabled) {
        const Pass *pass = find_pass(options->disabled.items[i], error);
        if (!pass) return false;
        if (pass->info.is_required)
            return fail_as(error, FAULT_USAGE, "the pass `%s` can't be disabled", pass->info.name);
    }
    return true;
}

static bool blame(const Pass *pass, const Error *fault, Error *error) {
    return fail_as(error, FAULT_INTERNAL, "internal fault in the pass `%s`: %s", pass->info.name,
                   fault->message);
}

static bool check_sizes(const Module *module, Error *error) {
    return !module->sizes.overflowed ||
           fail(error, (Span){0}, "the model's sizes are too large for 64-bit arithmetic");
}

static bool run_pass(const Pass *pass, Module *module, const PassOptions *options, bool verify,
                     Error *error) {
    if (pass->on_module && !pass->on_module(module, options, error)) return false;
    if (pass->on_function)
        EACH (i, module->functions)
            pass->on_function(module, module->functions.items[i], options);
    if (!check_sizes(module, error)) return false;
    if (options->observer)
        options->observer(options->observer_context, pass->info.name, module, NULL);
    Error fault = {.arena = error->arena};
    return !verify || module_verify(module, &fault) || blame(pass, &fault, error);
}

bool run_graph_passes(Module *module, const PassOptions *options, Error *error) {
    if (!check_choices(options, error)) return false;
    /* A dump from after the last of them has nothing left to gain. */
    if (module_find_function(module, NULL, ROLE_PREPARE)) return true;
    for (int i = 0; i < GRAPH_PASS_COUNT; i++) {
        bool verify = options->verify || i == GRAPH_PASS_COUNT - 1;
        if (is_chosen(options, &passes[i]) && !run_pass(&passes[i], module, options, verify, error))
            return false;
    }
    return true;
}

bool run_named_passes(Module *module, Names names, const PassOptions *options, Error *error) {
    if (!expand_gradients(module, options, error)) return false;
    EACH (i, names) {
        const Pass *pass = find_pass(names.items[i], error);
        if (!pass) return false;
        if (pass == &passes[GRAPH_PASS_COUNT])
            return fail_as(error, FAULT_USAGE,
                           "`%s` leaves the tensor IR; see it with `dump --after`",
                           pass->info.name);
        if (!run_pass(pass, module, options, true, error)) return false;
    }
    return true;
}

bool stream_function(Module *module, Function *whole, const Size *dimension, const Function **forms,
                     Error *error) {
    Module outer = *module;
    module->functions.items = &whole;
    module->functions.count = 1;
    module->functions.capacity = 0;
    bool ok = true;
    for (const Pass *pass = passes; ok && pass->on_module != derive_streams; pass++)
        ok = run_pass(pass, module, &(PassOptions){0}, false, error);
    ok = ok && derive_stream(module, whole, dimension, error);
    for (Role role = 0; role < ROLE_COUNT; role++)
        forms[role] = module_find_function(module, NULL, role);
    module->functions = outer.functions;
    return ok;
}

LoopModule *run_lowering(Module *module, const PassOptions *options, Error *error) {
    const Pass *pass = &passes[GRAPH_PASS_COUNT];
    LoopModule *loops = lower_module(module, options->platform, options->prefix);
    if (!check_sizes(module, error)) return NULL;
    if (loops->clash) {
        fail_as(error, FAULT_INPUT,
                "the C function `%s` has the name of a generated one; rename it, or choose another "
                "--prefix",
                loops->clash);
        return NULL;
    }
    if (options->observer)
        options->observer(options->observer_context, pass->info.name, module, loops);
    Error fault = {.arena = error->arena};
    return loop_module_verify(loops, &fault) || blame(pass, &fault, error) ? loops : NULL;
}
