#!/usr/bin/env bash
# The calls of a deep model are left unoptimised, and it still compiles and gives the right numbers.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >deep.slc <<'MODEL'
use std.nn (Linear)
dim T
layers = [Linear(32, 32) for i in range(120)]
entry forward(x: f32[T, 32]) -> (y: f32[T, 32]) {
  y = x
  for layer in layers { y = y + 0.1 * tanh(layer(y)) }
}
MODEL
compile c deep deep.slc
holds deep.c 'deep_dispatcher'
for backend in $compiled_backends; do
  sluice check deep.slc --backend "$backend" --dim T=5 >checked.txt
done
