#!/usr/bin/env bash
# A stream's state is the caller's bytes, and a call that is refused leaves them as they were.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.nn (Conv1d, Embedding, Linear)
const width = 5
dim B, T
embedding = Embedding(10, width)
conv = Conv1d(width, width, 3, padding="causal")
gate = Linear(width, width)

entry forward(x: f32[B, T, width], tokens: i64[B, T], h0: f32[B, width])
    -> (y: f32[B, T, width], last: f32[B, width]) {
  # The state has been used and updated by the time that a token is looked up.
  h, last = recur u in conv(x) over T from h = h0 with final { next lerp(h, u, sigmoid(gate(u))) }
  y = h + embedding(tokens)
}
MODEL

compile c other model.slc --random-weights --stream T -D width=4
for form in $forms; do
  compile "$form" model model.slc --random-weights --stream T
  link_program owned_state model.o other.o
  ./owned_state
done
