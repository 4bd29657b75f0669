/* The ways to compute a product in integers. Each returns its result in the product's own order. */
#ifndef SLUICE_PASSES_QUANTIZE_PRODUCTS_H
#define SLUICE_PASSES_QUANTIZE_PRODUCTS_H

#include "passes/pipeline.h"
#include "passes/quantize/factors.h"

/* blocks.c: for factors of f32. The activations are scaled as they come, unless their `range` is
 * given. */
Value *build_block_product(Builder *builder, Factors factors, bool has_nibbles,
                           const ValueRange *range, const Platform *platform);

/* The same for weights that are integers times a scale for each group of channels, as files of 4
 * bits have them. Those aren't rounded again. Returns NULL for any other weights. */
Value *build_given_product(Builder *builder, Factors factors, const Platform *platform);

/* calibrated.c: for factors of f32, with one sum of integers for each result. */
Value *build_calibrated_product(Builder *builder, Factors factors, ValueRange range,
                                const Platform *platform);

/* The same for any product, as a plain contraction of i32. `side` is its weight. */
Value *build_plain_calibrated_product(Builder *builder, const Op *product, Values operands,
                                      int side, ValueRange range);

/* These turn floats into the u8 levels of a range, and back. */
Value *build_fixed_levels(Builder *builder, Value *value, ValueRange range);
Value *build_from_fixed_levels(Builder *builder, Value *levels, ValueRange range);

/* integer_products.c: for factors of i32. The first returns false unless they fit 16 bits. */
bool arrange_integers(Builder *builder, const Op *product, Values operands, Factors *factors);
/* `run` is the promise that packing.h describes, if the caller can make it; else 0. */
Value *build_integer_product(Builder *builder, Factors factors, int run, const Platform *platform);
/* A bound on the magnitude of the product's sums, with these integers as its operands. */
double largest_sum(const Op *product, Values operands);

#endif
