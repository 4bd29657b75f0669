#!/usr/bin/env bash
# Compiled sorts and scatters against the interpreter: ties, NaN, and lengths around a power of two.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >order.slc <<'MODEL'
dim T
entry forward(x: f32[T, 3]) -> (up: i64[T, 3], down: i64[T, 3], sums: f32[5, 19]) {
  keys = where(x > 0.9, nan, round(4 * x))
  rows = round(8 * x[:, :1]) + f32(arange(19))
  _, sums = grad(fn(table) = table[i64(2 * x[:, 1] + 2)], zeros([5, 19]), cotangent=rows)
  return argsort(keys, 0), argsort(keys, 0, descending=true), sums
}
MODEL
for length in 1 2 64 1025; do
  table "$length" 3 >x.csv
  sluice run order.slc -i x.csv --backend interp -o wanted.safetensors
  for backend in $compiled_backends; do
    sluice run order.slc -i x.csv --backend "$backend" -o got.safetensors
    cmp got.safetensors wanted.safetensors || fail "$backend differs at the length $length"
  done
done
