/* lower: the way from the kernel IR to the loop IR, for every target and both back ends.
 *
 *     kernel b, t, c:                             kernel(first_row, end_row, x, W, h, y):
 *       z = sum of x[b, t, k] * W[k, c]     ->      for rows by 6:
 *       h[b, c] = step(h[b, c], z)                    for k: z[6][4] += x[row, k] * W[k, :]
 *       y[b, t, c] = h[b, c]                          for each row: y[row] = h = step(h, z)
 *
 * This folder has what every processor shares. passes/gpu/lower/threads.h lists a GPU's files.
 *
 *     exports.c           the functions of the header
 *     overflow.c          their test for dimensions that no memory could hold
 *     overlap.c           their test for memory that is used twice
 *     fingerprint.c       a hash of the weights, for the state of a stream
 *     body.c, steps.c     the steps in order, inside their loops and branches
 *     tasks.c             a share of a parallel loop's steps
 *     checks.c, scatter.c the steps that can fail, and those whose order depends on data
 *     sweeps.c            one point of a kernel
 *     evaluate.c          one element, down to sizes.c and memory.c
 *     sums.c, threshold.c a sum outside a register tile, and the search for a threshold
 *     names.c, traffic.c  what a kernel is called, and the bytes that it moves
 *
 * These are in passes/cpu/lower:
 *
 *     schedule.c          for a target: the lanes' axis, the register tile and the cache block
 *     nest.c              the loop nest, around products.c and terms.c
 *     words.c             a register tile of integer dot products
 *     sharing.c           one function for equal kernels
 *     prefetch.c          what a sum asks for ahead of time
 *     chains.c            long chains of arithmetic, cut into stages
 *     interleave.c        short ones, mixed with each other
 *     shuffles.c          lanes that lie in another order than memory has them
 *     transpose.c         copies that turn a matrix over
 *     launch.c            a call, on threads.c's tasks if the kernel is large
 *     parallel.c          a loop whose steps are those tasks
 *     outline.c           a long body's loops, as functions that its layers share
 *     sort.c, fourier/    a sort, and a Fourier transform
 *     library.c           products that OpenBLAS computes */
#include "passes/lower/lower.h"

#include "passes/lower/lowering.h"

#include <math.h>

const Target *baseline_target(const Lowering *lowering) {
    return lowering->loops->platform.targets[lowering->loops->platform.count - 1];
}

const char *private_name(const Lowering *lowering, const char *symbol, const char *suffix) {
    return string_format(lowering->module->arena, "%s_%s_", symbol, suffix);
}

LoopType record_pointer_type(const Lowering *lowering, const Record *record) {
    return loop_named_pointer_type(
        string_format(lowering->module->arena, "const %s *", record->name), true);
}

static bool is_denormal(Element element, Scalar number) {
    if (element == ELEMENT_F64) return fpclassify(number.real) == FP_SUBNORMAL;
    return element_is_float(element) && fpclassify((float)number.real) == FP_SUBNORMAL;
}

/* A denormal that is written out, as in log(x + 1e-45), would count as zero in flushing mode. */
static bool has_denormal_constant(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (has_denormal_constant(op->regions[region])) return true;
        if (op->kind == OP_CONSTANT && op_data_count(op) == 1 &&
            is_denormal(op_result(op)->type.element, *op->attributes.data))
            return true;
    }
    return false;
}

static bool has_packed_product(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (has_packed_product(op->regions[region])) return true;
        if (op->attributes.packing) return true;
    }
    return false;
}

static Platform platform_to_use(const Module *module, Platform platform) {
    EACH (i, module->functions)
        if (has_packed_product(module->functions.items[i]->body)) return platform;
    return platform_without_dots(platform);
}

LoopModule *lower_module(const KernelModule *kernels, Platform platform, const char *prefix) {
    Module *module = kernels->module;
    Lowering lowering = {module, kernels, NEW(module->arena, LoopModule),
                         .interface = interface_create(module, prefix, platform.device != NULL)};
    *lowering.loops = (LoopModule){module->arena, platform_to_use(module, platform),
                                   .interface = lowering.interface};
    EACH (i, module->functions)
        lowering.loops->keeps_denormals |= has_denormal_constant(module->functions.items[i]->body);
    if (platform.device) open_device_module(&lowering);
    export_shared(&lowering);
    EACH (i, lowering.interface->entries)
        export_entry(&lowering, lowering.interface->entries.items[i]);
    return lowering.loops;
}
