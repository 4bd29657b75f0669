#!/usr/bin/env bash
# Histories that slide: pushes of any lengths, in place or not, that fail, or after a row's reset.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.nn (Conv1d)
const rows = 5
const channels = 8
dim T

layers = [Conv1d(channels, channels, 3, padding="causal", dilation=d) for d in [1, 2, 9, 600]]

entry forward(x: f32[rows, T, channels]) -> (y: f32[rows, T, channels]) {
  y = x
  for layer in layers { y += layer(y) }
  # This fails after every layer has written its piece.
  y = ensure(y, abs(y) < 1000, "too large")
}
MODEL

for form in $forms; do
  for shape in '5 8' '1 3'; do
    read -r rows channels <<<"$shape"
    compile "$form" model model.slc -D rows="$rows" -D channels="$channels" --random-weights --stream T
    link_program delay_lines -DROWS="$rows" -DCHANNELS="$channels" model.o
    ./delay_lines
  done
done
