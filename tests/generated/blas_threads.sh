#!/usr/bin/env bash
# OpenBLAS's number of threads is the whole process's, so generated code follows it and never sets it.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim T
w = param([256, 256], 1)
entry forward(x: f32[T, 256]) -> (y) { y = x @ w }
MODEL

for form in $forms; do
  compile "$form" model model.slc --random-weights --blas
  link_program blas_threads model.o
  ./blas_threads
done
