/* fuse: lowers the tensor IR to the kernel IR, for every kind of device.
 *
 *     z = sigmoid(contract x, W)             kernel b, t, c:
 *     y = recur z_t in z from h     ->         z = sigmoid(sum over k of x[b, t, k] * W[k, c])
 *                                              y[b, t, c] = h[b, c] = step(h[b, c], z)
 *
 *     plan.c         walks the blocks, and places arguments, results and state
 *     fuse.c         decides which values share a kernel
 *     sweeps.c       puts recurrences inside kernels
 *     control.c      plans loops and branches, and where their carries lie
 *     ordered.c      plans scatters and sorts, whose order depends on data
 *     in_place.c     updates a tensor without a copy
 *     overwrite.c    does the same for a matrix state, whose steps don't say so
 *     repeat.c       decides which values are computed again rather than stored
 *     layout.c       orders the axes of scratch buffers
 *     accesses.c     lists what each finished kernel reads, writes and sums
 *     lookahead.c    lets a tile loop's products fetch the next trip's data
 *     workspace.c    packs the scratch buffers into one workspace, by lifetime */
#ifndef SLUICE_PASSES_KERNELS_KERNELS_H
#define SLUICE_PASSES_KERNELS_KERNELS_H

#include "ir/kernel/kernel.h"
#include "ir/target/target.h"

KernelModule *fuse_module(Module *module, const Platform *platform);

#endif
