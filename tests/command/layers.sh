#!/usr/bin/env bash
# The equal layers of a deep model share the code of their loops.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >deep.slc <<'MODEL'
use std.attention (attention, causal_mask)
const depth = 12
dim T
entry forward(x: f32[1, T, 4]) -> (y: f32[1, T, 4]) {
  y = x
  for layer in range(depth) { y = y / 2 + attention(y, y, x, causal_mask(T)) }
}
MODEL

loop_count() {
  sluice emit deep.slc --target native -o deep -D "depth=$1"
  grep -c 'for (int64_t piece' deep.c
}
prints "$(loop_count 12)" loop_count 24

table 9 4 >x.csv
sluice run deep.slc -i x.csv --backend interp -o wanted.csv
sluice run deep.slc -i x.csv --threads 2 -o got.csv
agree got.csv wanted.csv
