/* Garbage collection for the tensor IR. A pass builds new bodies, and leaves the old ones and its
 * analyses as garbage. So it runs with a collector's arena in place of the module's, and a
 * collection afterwards frees all of that arena which the module doesn't reach.
 *
 * A collection moves every block, operation and value, though values keep their ids. Sizes never
 * move, and neither do the functions, parameters and strings in the module's own arena. */
#ifndef SLUICE_IR_TENSOR_COLLECT_H
#define SLUICE_IR_TENSOR_COLLECT_H

#include "ir/tensor/tensor.h"

/* A zeroed collector is ready. The module's own arena must adopt the collector's in the end. */
typedef struct Collector {
    Arena arena;
    size_t live_bytes; /* what the last collection left in the arena */
} Collector;

/* The module must have its own arena back, and no builder may be open. This does nothing while the
 * garbage is too little to repay the copying. */
void collect_garbage(Collector *collector, Module *module);

#endif
