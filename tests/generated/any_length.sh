#!/usr/bin/env bash
# Time is a loop: one build runs any length, and fixing the length doesn't unroll it.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

build_cells gru 3 5 1 1
for length in 0 1 100000; do
  ./cells 1 $length
done

for model in gru mingru; do
  for length in 1000 100000000; do
    sluice emit "$zoo/$model.slc" --target native --dim T=$length --prefix model -o $length
  done
  (($(wc -l <100000000.c) * 10 < $(wc -l <1000.c) * 11)) || fail "$model's code grows with its length"
done
