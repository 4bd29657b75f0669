/* What a call asks of a GPU. */
#ifndef SLUICE_PASSES_GPU_LOWER_TRAFFIC_H
#define SLUICE_PASSES_GPU_LOWER_TRAFFIC_H

#include "ir/kernel/kernel.h"

typedef struct Traffic {
    double launches; /* a library's product counts as one */
    double bytes;    /* what each kernel reads and writes, with every element counted once in it */
} Traffic;

/* The bindings have the entry's dimensions. Every trip of a loop counts as its first, a count that
 * the data decides as its bound, and an `if` as its second branch. */
Traffic count_traffic(const KernelFunction *kernels, Bindings bindings);

#endif
