/* The order of the passes: a common list that every device gets, and then a list that suits the
 * result to a CPU or to a GPU. */
#include "passes/pipeline.h"

#include "ir/tensor/collect.h"
#include "ir/tensor/verify.h"
#include "passes/kernels/kernels.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

typedef enum Devices { ANY_DEVICE, CPU_ONLY, GPU_ONLY } Devices;

typedef struct Pass {
    PassInfo info;
    void (*on_function)(Module *module, Function *function, const PassOptions *options);
    bool (*on_module)(Module *module, const PassOptions *options, Error *error);
    Devices devices;
} Pass;

// clang-format off
#define OPTIONAL(name, summary) {name, summary, .is_required = false}
#define REQUIRED(name, summary) {name, summary, .is_required = true}

/* The algebra. None of these knows a device, though a GPU gains nothing from some. */
static const Pass common_passes[] = {
    {OPTIONAL("roll", "turns steps that were unrolled back into a loop"), .on_function = roll},
    {OPTIONAL("step-gradients", "expands a gradient that a loop's step takes of its state"), .on_function = expand_step_gradients},
    {OPTIONAL("absorb", "moves into a loop the wide work around it"), .on_function = absorb_wide_work},
    {OPTIONAL("joins", "takes a softmax over joined scores a part at a time"), .on_function = part_joined_scores},
    {OPTIONAL("normalize", "gives the spellings of a product or a view one form"), .on_function = normalize},
    /* These six give the gradient a cheaper function to start from. */
    {OPTIONAL("split-inputs", "parts a step's product of its input joined to its state"), .on_function = split_joined_inputs},
    {OPTIONAL("softmax", "divides a weighted sum, rather than each weight"), .on_function = delay_normalizers},
    {OPTIONAL("prefixes", "turns a sum over growing prefixes into a recurrence"), .on_function = sum_prefixes},
    {OPTIONAL("log-products", "turns a product in the log semiring into a matrix product"), .on_function = find_log_products},
    {OPTIONAL("factor-carries", "carries the factors of an outer product in its place"), .on_function = factor_carries},
    {OPTIONAL("matrix-states", "gives a state that is scaled, read and written a loop of its own"), .on_function = mark_matrix_states},
    /* Gradients come early, so that they gain from all the others, which never meet a `grad`. */
    {REQUIRED("grad", "turns each gradient into ordinary operations"), .on_module = expand_gradients},
    {OPTIONAL("simplify", "folds constants, shares equal work and drops dead work"), .on_function = simplify},
    {OPTIONAL("integer-sums", "takes the scales out of a product of scaled integers"), .on_function = factor_integer_sums},
    {OPTIONAL("prune", "removes what a gate closes for good, given the weights"), .on_module = prune},
    {OPTIONAL("merge-weights", "folds a low-rank change into the weight that it adapts"), .on_function = merge_weights},
    {OPTIONAL("hoist", "moves out of a loop what its carries don't need"), .on_function = hoist},
    {OPTIONAL("counters", "turns lookups at evenly spaced positions into views, and scatters into overlap-adds"), .on_function = follow_counters},
    {OPTIONAL("scan", "turns linear recurrences into scans"), .on_function = find_scans},
    {OPTIONAL("split-rows", "undoes a merge of batch and time"), .on_function = split_rows},
    /* These two come before stream, so that a state is kept in the layout that its readers use. */
    {OPTIONAL("layouts", "chooses the axis that lies along the lanes, by its cost"), .on_function = choose_layouts},
    {OPTIONAL("time-lanes", "puts time along the lanes in narrow convolutions"), .on_function = put_time_along_lanes, .devices = CPU_ONLY},
    /* This comes before stream, so that a state keeps the spectra of earlier blocks. */
    {OPTIONAL("long-convolutions", "computes a long convolution from the spectra of blocks"), .on_function = transform_long_convolutions, .devices = CPU_ONLY},
    /* These four come before stream, so that its state has the rounding errors and the integers. */
    {OPTIONAL("compensate", "keeps long running totals from drifting"), .on_function = compensate},
    {OPTIONAL("integer-states", "carries as bytes a state that only products read, for --calibrate"), .on_function = narrow_states, .devices = CPU_ONLY},
    {OPTIONAL("integer-layers", "rounds every layer to integers, for --calibrate on a microcontroller"), .on_function = quantize_for_integers, .devices = CPU_ONLY},
    {OPTIONAL("fixed-point", "does the work between integer layers in integers too"), .on_function = use_fixed_point, .devices = CPU_ONLY},
    /* This comes before the schedules, which obscure what is causal. */
    {REQUIRED("stream", "derives reset, push, flush and query, for --stream"), .on_module = derive_streams},
    {OPTIONAL("fallbacks", "runs a long convolution as written only if a result is not finite"), .on_function = guard_fallbacks},
    /* The next three follow stream: a tree can join the state, a push routes its own positions, and
     * a push doesn't know which position is the last. */
    {OPTIONAL("tree", "scores only the keys that can matter, for --enable tree"), .on_function = search_trees},
    {OPTIONAL("sparsify", "does the work behind a gate only where it is open"), .on_function = sparsify, .devices = CPU_ONLY},
    {OPTIONAL("slices", "computes only the positions that are read"), .on_function = narrow_to_slices},
    /* This follows sparsify, which would take a row's first element for a branch of its own. */
    {OPTIONAL("center", "takes a row's mean relative to its first element"), .on_function = center_rows},
    {OPTIONAL("groups", "works on groups of channels in the order of their memory"), .on_function = follow_groups},
    {OPTIONAL("rotate", "starts a backward step with its product"), .on_function = rotate_steps},
    /* This follows hoist and sparsify, which part products that share an input but not a schedule. */
    {OPTIONAL("fuse-projections", "makes one product of those that share an input"), .on_function = fuse_projections},
    {OPTIONAL("picks", "looks up one element of each row without storing the rows"), .on_function = fuse_picks},
    {OPTIONAL("narrow-indices", "holds in 32 bits an index that is made from a float, or chosen among positions"), .on_function = narrow_indices, .devices = CPU_ONLY},
    {OPTIONAL("histograms", "adds into a short table by comparing with each position"), .on_function = sum_histograms, .devices = CPU_ONLY},
    /* This comes before attention, which would store the pairs that a loop goes along. */
    {OPTIONAL("slabs", "does the work on a wide loop's outputs a slab at a time"), .on_function = cut_into_slabs, .devices = CPU_ONLY},
    {OPTIONAL("attention", "sums over pairs of positions in tiles"), .on_function = tile_attention},
};

/* What suits the tensor IR to a CPU's caches, vector lanes and threads, or to a GPU. */
static const Pass device_passes[] = {
    {OPTIONAL("special-pushes", "gives a push of one position, or of no frame, code of its own"), .on_function = add_special_pushes, .devices = CPU_ONLY},
    {OPTIONAL("chunk-time", "runs a causal entry in chunks of time that fit the cache"), .on_function = chunk_time, .devices = CPU_ONLY},
    /* This follows chunk-time, so that a chunk's rows stay in the cache between the picks. */
    {OPTIONAL("top-k", "picks the few positions that are read from one end of a sort"), .on_function = pick_top_k},
    {OPTIONAL("chunks", "runs a matrix state as products over chunks, a head at a time"), .on_function = chunk_matrix_states},
    {OPTIONAL("heads", "runs any other wide state a head at a time"), .on_function = split_into_heads, .devices = CPU_ONLY},
    /* This follows chunk-time, which bounds the memory that the chunks take. */
    {OPTIONAL("chunk-scans", "spreads narrow scans over lanes and threads"), .on_function = chunk_scans, .devices = CPU_ONLY},
    {OPTIONAL("sweep-scans", "drops the parts of a scan that one sweep through time doesn't need"), .on_function = sweep_scans},
    {OPTIONAL("short-sums", "leaves compensation out for short sequences"), .on_function = split_short_sums, .devices = CPU_ONLY},
    {REQUIRED("fourier", "chooses how each Fourier transform is computed"), .on_function = plan_fourier_transforms},
    /* This is late, since the passes that rebuild a product would lose its mark. */
    {OPTIONAL("support", "reads only the values that a sparse mapping weighs"), .on_function = read_supports, .devices = CPU_ONLY},
    {OPTIONAL("quantize", "rounds weights and activations, for --quantize"), .on_function = quantize, .devices = CPU_ONLY},
    {OPTIONAL("integer-products", "gives products of small integers to the dot instructions"), .on_function = pack_integer_products, .devices = CPU_ONLY},
    {OPTIONAL("winograd", "shares a convolution's products between neighbouring positions"), .on_function = share_neighbours_products, .devices = CPU_ONLY},
    {OPTIONAL("blas", "hands large products to OpenBLAS, for --blas"), .on_function = use_blas, .devices = CPU_ONLY},
    {OPTIONAL("library-products", "hands large products to cuBLAS or CLBlast, for --device"), .on_function = use_device_library, .devices = GPU_ONLY},
    {OPTIONAL("block-sums", "cuts a long sum of products into blocks that fit the cache"), .on_function = block_sums, .devices = CPU_ONLY},
    {OPTIONAL("pack", "lays out operands for the register tiles"), .on_function = pack, .devices = CPU_ONLY},
    {OPTIONAL("rectifiers", "lets one row skip the zeros of a rectifier"), .on_function = skip_rectified_zeros, .devices = CPU_ONLY},
    {OPTIONAL("strips", "goes through layers in strips, where that lowers a microcontroller's peak of memory"), .on_function = compute_in_strips, .devices = CPU_ONLY},
    /* This is last, so that it takes in the packing. */
    {REQUIRED("prepare", "computes once what depends on the weights alone"), .on_module = split_prepare},
};

/* These two leave the tensor IR, and are run by run_lowering. */
static const Pass fusion = {.info = REQUIRED("fuse", "fuses operations into kernels, and plans their memory")};
static const Pass lowering = {.info = REQUIRED("lower", "tiles, vectorises and threads each kernel")};
// clang-format on

enum { GRAPH_PASS_COUNT = COUNT_OF(common_passes) + COUNT_OF(device_passes) };

/* All the passes in order, and NULL past the end. */
static const Pass *pass_at(int index) {
    if (index < COUNT_OF(common_passes)) return &common_passes[index];
    if (index < GRAPH_PASS_COUNT) return &device_passes[index - COUNT_OF(common_passes)];
    return index == GRAPH_PASS_COUNT ? &fusion : index == GRAPH_PASS_COUNT + 1 ? &lowering : NULL;
}

const PassInfo *pass_info(int index) {
    return pass_at(index) ? &pass_at(index)->info : NULL;
}

static const Pass *find_pass(const char *name, Error *error) {
    Text known = {.arena = error->arena};
    for (int i = 0; pass_at(i); i++) {
        if (string_equal(pass_at(i)->info.name, name)) return pass_at(i);
        text_format(&known, "%s%s", i ? ", " : "", pass_at(i)->info.name);
    }
    fail_as(error, FAULT_USAGE, "unknown pass `%s`; the passes are %s", name, text_string(&known));
    return NULL;
}

static bool is_chosen(const PassOptions *options, const Pass *pass) {
    bool is_on_request = pass->on_function == search_trees;
    return pass->devices != (options->platform.device ? CPU_ONLY : GPU_ONLY) &&
           !strings_contain(options->disabled, pass->info.name) &&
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

static void observe(const PassOptions *options, const Pass *pass, Snapshot snapshot) {
    if (options->observer) options->observer(options->observer_context, pass->info.name, snapshot);
}

static bool apply_pass(const Pass *pass, Module *module, const PassOptions *options, Error *error) {
    if (pass->on_module && !pass->on_module(module, options, error)) return false;
    if (pass->on_function)
        EACH (i, module->functions)
            pass->on_function(module, module->functions.items[i], options);
    return check_sizes(module, error);
}

/* The pass allocates in the collector's arena, and only what the module reaches outlives it. */
static bool run_pass(const Pass *pass, Module *module, Collector *collector,
                     const PassOptions *options, bool verify, Error *error) {
    Arena *own = module->arena;
    module->arena = &collector->arena;
    bool ok = apply_pass(pass, module, options, error);
    module->arena = own;
    if (!ok) return false;
    observe(options, pass, (Snapshot){.module = module});
    Error fault = {.arena = error->arena};
    if (verify && !module_verify(module, &fault)) return blame(pass, &fault, error);
    collect_garbage(collector, module);
    return true;
}

bool run_graph_passes(Module *module, const PassOptions *options, Error *error) {
    if (!check_choices(options, error)) return false;
    /* A dump from after the last of them has nothing left to gain. */
    if (module_find_function(module, NULL, ROLE_PREPARE)) return true;
    Collector collector = {0};
    bool ok = true;
    for (int i = 0; ok && i < GRAPH_PASS_COUNT; i++) {
        bool verify = options->verify || i == GRAPH_PASS_COUNT - 1;
        if (is_chosen(options, pass_at(i)))
            ok = run_pass(pass_at(i), module, &collector, options, verify, error);
    }
    arena_adopt(module->arena, &collector.arena);
    return ok;
}

static const Pass *find_graph_pass(const char *name, Error *error) {
    const Pass *pass = find_pass(name, error);
    if (pass != &fusion && pass != &lowering) return pass;
    fail_as(error, FAULT_USAGE, "`%s` leaves the tensor IR; see it with `dump --after`", name);
    return NULL;
}

bool run_named_passes(Module *module, Names names, const PassOptions *options, Error *error) {
    Collector collector = {0};
    bool ok = expand_gradients(module, options, error);
    for (int i = 0; ok && i < names.count; i++) {
        const Pass *pass = find_graph_pass(names.items[i], error);
        ok = pass && run_pass(pass, module, &collector, options, true, error);
    }
    arena_adopt(module->arena, &collector.arena);
    return ok;
}

/* Nothing is collected here, since a front end is still building around the function. */
bool stream_function(Module *module, Function *whole, const Size *dimension,
                     const PassOptions *options, const Function **forms, Error *error) {
    /* The other options apply later, to the entries that the forms are inlined into. */
    PassOptions choices = {.stream_dimension = size_string(dimension),
                           .platform.device = options->platform.device,
                           .quantization.cache = options->quantization.cache,
                           .enabled = options->enabled,
                           .disabled = options->disabled};
    PUSH(module->arena, module->functions, whole);
    bool ok = true;
    for (const Pass *pass = common_passes; ok && pass->on_module != derive_streams; pass++)
        if (pass->info.is_required || is_chosen(&choices, pass))
            ok = apply_pass(pass, module, &choices, error);
    ok = ok && derive_stream(module, whole, dimension, &choices, error);
    for (Role role = 0; role < ROLE_COUNT; role++)
        forms[role] = module_find_function(module, NULL, role);
    module->functions.count = 0;
    return ok;
}

static KernelModule *run_fusion(Module *module, const PassOptions *options, Error *error) {
    KernelModule *kernels = fuse_module(module, &options->platform);
    if (!check_sizes(module, error)) return NULL;
    observe(options, &fusion, (Snapshot){module, .kernels = kernels});
    Error fault = {.arena = error->arena};
    return kernel_module_verify(kernels, &fault) || blame(&fusion, &fault, error) ? kernels : NULL;
}

LoopModule *run_lowering(Module *module, const PassOptions *options, Error *error) {
    if (options->platform.device && !check_runs_on_device(module, error)) return NULL;
    const KernelModule *kernels = run_fusion(module, options, error);
    if (!kernels) return NULL;
    LoopModule *loops = lower_module(kernels, options->platform, options->prefix);
    if (!check_sizes(module, error)) return NULL;
    if (loops->clash) {
        fail_as(error, FAULT_INPUT,
                "the C function `%s` has the name of a generated one; rename it, or choose another "
                "--prefix",
                loops->clash);
        return NULL;
    }
    observe(options, &lowering, (Snapshot){module, kernels, loops});
    Error fault = {.arena = error->arena};
    return loop_module_verify(loops, &fault) || blame(&lowering, &fault, error) ? loops : NULL;
}
