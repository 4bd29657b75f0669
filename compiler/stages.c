/* Turns the compiler's options into those of the passes, and runs the passes. */
#include "compiler/stages.h"

#include "passes/passes.h"

#include "compiler/known_weights.h"
#include "compiler/quantization.h"
#include "runtime/device/sluice_device.h"

const char *pass_name(int index) {
    return pass_info(index) ? pass_info(index)->name : NULL;
}

const char *pass_summary(int index) {
    return pass_info(index) ? pass_info(index)->summary : NULL;
}

static void tell_observer(void *context, const char *pass, Snapshot snapshot) {
    const Observer *observer = context;
    observer->observe(observer->context, pass, snapshot.module, snapshot.kernels, snapshot.loops);
}

static bool choose_device(const CompileOptions *options, Platform *platform, Error *error) {
    const char *device = device_of(options);
    if (!device)
        return !options->allows_tf32 || fail_as(error, FAULT_USAGE, "--tf32 needs --device cuda");
    const char *problem = sluice_device_check_name(device);
    if (problem) return fail_as(error, FAULT_USAGE, "unknown device `%s`: %s", device, problem);
    const char *other = options->quantization && !is_quantized_as_given(options) ? "--quantize"
                        : options->calibration_files.count                       ? "--calibrate"
                        : options->uses_blas                                     ? "--blas"
                        : options->profiles                                      ? "--profile"
                        : string_equal(options->backend, "interp") ? "--backend interp"
                                                                   : NULL;
    if (other) return fail_as(error, FAULT_USAGE, "--device and %s exclude each other", other);
    const Target *host = platform->targets[0];
    if (host->instruction_set != ISA_GENERIC &&
        (target_may_have_short_sizes(host) || platform->uses_intrinsics))
        return fail_as(error, FAULT_USAGE,
                       "--device needs a 64-bit POSIX host, not the target `%s`", platform->name);
    *platform = platform_with_device(*platform, device);
    platform->allows_tf32 = options->allows_tf32;
    return true;
}

static bool choose_platform(const CompileOptions *options, Platform *platform, Error *error) {
    if (options->platform)
        *platform = *options->platform;
    else if (!platform_from_name(options->target ? options->target : "native", platform, error))
        return false;
    platform->has_blas = options->uses_blas;
    platform->is_profiled = options->profiles;
    return choose_device(options, platform, error);
}

static bool get_pass_options(const CompileOptions *options, const Observer *observer,
                             PassOptions *passes, Error *error) {
    *passes = (PassOptions){.prefix = options->prefix ? options->prefix : "model",
                            .stream_dimension = options->stream,
                            .streams_only = options->streams_only,
                            .enabled = options->enabled,
                            .disabled = options->disabled,
                            .verify = options->verifies,
                            .observer = observer ? tell_observer : NULL,
                            .observer_context = (void *)observer};
    if (options->relies_on_weights) offer_weights(&options->weights, passes, error->arena);
    return choose_platform(options, &passes->platform, error) &&
           choose_quantization(options, &passes->quantization, error);
}

bool check_pass_options(const CompileOptions *options, Error *error) {
    PassOptions passes;
    return get_pass_options(options, NULL, &passes, error);
}

bool optimize(Module *module, const CompileOptions *options, const Observer *observer,
              Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, observer, &passes, error) ||
        !prepare_quantization(module, options, &passes.quantization, error) ||
        !run_graph_passes(module, &passes, error))
        return false;
    if (options->note) *options->note = quantization_note(module, options);
    return true;
}

LoopModule *lower(Module *module, const CompileOptions *options, const Observer *observer,
                  Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, observer, &passes, error)) return NULL;
    return run_lowering(module, &passes, error);
}

LoopModule *optimize_and_lower(Module *module, const CompileOptions *options, Error *error) {
    return optimize(module, options, NULL, error) ? lower(module, options, NULL, error) : NULL;
}

bool apply_passes(Module *module, Strings names, const CompileOptions *options, Error *error) {
    PassOptions passes;
    return get_pass_options(options, NULL, &passes, error) &&
           run_named_passes(module, names, &passes, error);
}

bool derive_stream_forms(const void *options, Module *module, Function *whole,
                         const Size *dimension, const Function **forms, Error *error) {
    PassOptions passes;
    return get_pass_options(options, NULL, &passes, error) &&
           stream_function(module, whole, dimension, &passes, forms, error);
}

bool roll_short_loops(Module *module) {
    enum { FEWEST_STEPS = 4 };
    bool changed = false;
    EACH (i, module->functions)
        changed |= roll_steps(module, module->functions.items[i], FEWEST_STEPS);
    return changed;
}
