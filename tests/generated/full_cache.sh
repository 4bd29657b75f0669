#!/usr/bin/env bash
# A cache takes as many positions as its capacity, and a push that is refused leaves it usable.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.attention (causal_mask)
dim T

entry forward(x: f32[T, 4]) -> (y: f32[T, 4]) {
  y = softmax(where(causal_mask(T), x @ x.T, -inf)) @ x
  # This fails after the keys and values have been appended.
  y = ensure(y, y < 100, "too large")
}
MODEL

compile c model model.slc --random-weights --stream T --target native
link_program full_cache model.o
./full_cache
