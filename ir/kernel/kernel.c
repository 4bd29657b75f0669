#include "ir/kernel/kernel.h"

enum { LONGEST_SHORT_SUM = 4 };

const KernelFunction *kernels_of(const KernelModule *kernels, const Function *function) {
    EACH (i, kernels->functions)
        if (kernels->functions.items[i]->function == function) return kernels->functions.items[i];
    return NULL;
}

const Placement *placement_of(const KernelFunction *kernels, const Kernel *kernel,
                              const Value *value) {
    const Placement *placement = map_get_pointer(&kernels->placements, value);
    return placement && kernel && placement->producer == kernel ? NULL : placement;
}

Buffer *buffer_beneath(const KernelFunction *kernels, const Value *value) {
    const Placement *placement = placement_of(kernels, NULL, value);
    if (placement)
        return placement->sequence ? buffer_beneath(kernels, placement->sequence)
                                   : placement->storage.buffer;
    return op_forwards(value->op) ? buffer_beneath(kernels, op_operand(value->op, 0)) : NULL;
}

bool is_long_sum(const Op *op) {
    Shape summed = summed_shape(op);
    if (!summed.rank) return false;
    return shape_count(summed.extents[0]->owner, &summed)->range.most > LONGEST_SHORT_SUM;
}

bool is_readout(const Kernel *kernel, const Op *sum) {
    EACH (i, kernel->sweeps) {
        const Readout *readout = kernel->sweeps.items[i].readout;
        if (readout && readout->sum == sum) return true;
    }
    return false;
}
