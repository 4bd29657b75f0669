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

bool is_integer_product(const Op *op) {
    return op->attributes.packing || nested_product(op, NULL, NULL);
}

bool is_long_sum(const Op *op) {
    Shape summed = summed_shape(op);
    if (!summed.rank) return false;
    if (is_integer_product(op)) return true;
    return shape_count(summed.extents[0]->owner, &summed)->range.most > LONGEST_SHORT_SUM;
}

bool is_readout(const Kernel *kernel, const Op *sum) {
    EACH (i, kernel->sweeps) {
        const Readout *readout = kernel->sweeps.items[i].readout;
        if (readout && readout->sum == sum) return true;
    }
    return false;
}

const Step *parallel_loop_within(const Step *loop) {
    const Step *only = loop->bodies[0].count == 1 ? loop->bodies[0].items[0] : NULL;
    return only && only->op && only->op->attributes.form == LOOP_FORM_PARALLEL ? only : NULL;
}

const Size *parallel_steps(const Step *loop) {
    const Step *inner = parallel_loop_within(loop);
    return inner ? size_multiply(loop->trips, parallel_steps(inner)) : loop->trips;
}
