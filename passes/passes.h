/* The graph passes. Each file opens with an example; pipeline.c has their order. */
#ifndef SLUICE_PASSES_PASSES_H
#define SLUICE_PASSES_PASSES_H

#include "ir/tensor/rewrite.h"
#include "passes/pipeline.h"

/* The length of a matrix state's chunk divides this, and a chunk of time is a multiple of it. */
enum { CHUNK_MULTIPLE = 96 };

/* A convolution of fewer taps is always computed as it is written. */
enum { FEWEST_LONG_TAPS = 96 };

/* These work on one function, and can't fail. */
void roll(Module *module, Function *function, const PassOptions *options);
void expand_step_gradients(Module *module, Function *function, const PassOptions *options);
void normalize(Module *module, Function *function, const PassOptions *options);
void delay_normalizers(Module *module, Function *function, const PassOptions *options);
void sum_prefixes(Module *module, Function *function, const PassOptions *options);
void find_log_products(Module *module, Function *function, const PassOptions *options);
void mark_matrix_states(Module *module, Function *function, const PassOptions *options);
void simplify(Module *module, Function *function, const PassOptions *options);
void follow_counters(Module *module, Function *function, const PassOptions *options);
void absorb_wide_work(Module *module, Function *function, const PassOptions *options);
void factor_carries(Module *module, Function *function, const PassOptions *options);
void fuse_picks(Module *module, Function *function, const PassOptions *options);
void split_into_heads(Module *module, Function *function, const PassOptions *options);
void part_joined_scores(Module *module, Function *function, const PassOptions *options);
void split_joined_inputs(Module *module, Function *function, const PassOptions *options);
void hoist(Module *module, Function *function, const PassOptions *options);
void find_scans(Module *module, Function *function, const PassOptions *options);
void compensate(Module *module, Function *function, const PassOptions *options);
void follow_groups(Module *module, Function *function, const PassOptions *options);
void center_rows(Module *module, Function *function, const PassOptions *options);
void split_rows(Module *module, Function *function, const PassOptions *options);
void choose_layouts(Module *module, Function *function, const PassOptions *options);
void put_time_along_lanes(Module *module, Function *function, const PassOptions *options);
void transform_long_convolutions(Module *module, Function *function, const PassOptions *options);
void guard_fallbacks(Module *module, Function *function, const PassOptions *options);
void merge_weights(Module *module, Function *function, const PassOptions *options);
void sparsify(Module *module, Function *function, const PassOptions *options);
void fuse_projections(Module *module, Function *function, const PassOptions *options);
void search_trees(Module *module, Function *function, const PassOptions *options);
void narrow_indices(Module *module, Function *function, const PassOptions *options);
void sum_histograms(Module *module, Function *function, const PassOptions *options);
void pick_top_k(Module *module, Function *function, const PassOptions *options);
void cut_into_slabs(Module *module, Function *function, const PassOptions *options);
void tile_attention(Module *module, Function *function, const PassOptions *options);
void add_special_pushes(Module *module, Function *push, const PassOptions *options);
void chunk_time(Module *module, Function *function, const PassOptions *options);
void narrow_to_slices(Module *module, Function *function, const PassOptions *options);
void rotate_steps(Module *module, Function *function, const PassOptions *options);
void chunk_matrix_states(Module *module, Function *function, const PassOptions *options);
void chunk_scans(Module *module, Function *function, const PassOptions *options);
void sweep_scans(Module *module, Function *function, const PassOptions *options);
void split_short_sums(Module *module, Function *function, const PassOptions *options);
void plan_fourier_transforms(Module *module, Function *function, const PassOptions *options);
void read_supports(Module *module, Function *function, const PassOptions *options);
void use_blas(Module *module, Function *function, const PassOptions *options);
void use_device_library(Module *module, Function *function, const PassOptions *options);
void share_neighbours_products(Module *module, Function *function, const PassOptions *options);
void block_sums(Module *module, Function *function, const PassOptions *options);
void factor_integer_sums(Module *module, Function *function, const PassOptions *options);
void pack_integer_products(Module *module, Function *function, const PassOptions *options);
void narrow_states(Module *module, Function *function, const PassOptions *options);
void quantize_for_integers(Module *module, Function *function, const PassOptions *options);
void use_fixed_point(Module *module, Function *function, const PassOptions *options);
void compute_in_strips(Module *module, Function *function, const PassOptions *options);
void quantize(Module *module, Function *function, const PassOptions *options);
void skip_rectified_zeros(Module *module, Function *function, const PassOptions *options);
void pack(Module *module, Function *function, const PassOptions *options);

/* `roll`, for loops of at least this many steps, which must be 4 or more. Returns whether it found
 * one. */
bool roll_steps(Module *module, Function *function, int fewest_steps);

/* The last part of `pack`. */
void lift_step_weights(Module *module, Function *function);

/* The first part of `stream`. It leaves the entry as it is. */
const Function *without_finite_masks(Module *module, const Function *entry, const Size *dimension);

/* Reads the weights of all the functions' gates at once. */
bool prune(Module *module, const PassOptions *options, Error *error);

/* Fails on what has no derivative. */
bool expand_gradients(Module *module, const PassOptions *options, Error *error);

/* Fails on what a GPU can't run. */
bool check_runs_on_device(const Module *module, Error *error);

/* These add functions to the module. */
bool derive_streams(Module *module, const PassOptions *options, Error *error);
bool derive_stream(Module *module, const Function *entry, const Size *dimension,
                   const PassOptions *options, Error *error);
bool split_prepare(Module *module, const PassOptions *options, Error *error);

#endif
