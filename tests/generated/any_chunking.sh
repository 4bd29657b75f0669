#!/usr/bin/env bash
# However a stream is cut up, its outputs and final state are those of one whole run.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.nn (Conv1d, Linear)
dim B, T
near = Conv1d(3, 19, 3, padding="same")                     # 1 position late
far = Conv1d(3, 19, 5, padding="same", dilation=3)          # 6 late
past = Conv1d(19, 19, 4, padding="causal", groups=19)
gate = Linear(19, 19)
mix = Linear(19, 19)

entry forward(x: f32[B, T, 3]) -> (y: f32[B, T, 19], last: f32[B, 19]) {
  scanned = recur u in past(tanh(near(x)) + far(x)) over T from h = 0 {
    next lerp(h, u, sigmoid(gate(u)))
  }
  y, last = recur u in scanned over T from h = zeros([B, 19]) with final { next tanh(mix(h) + u) }
}
MODEL

for form in $forms; do
  compile "$form" model model.slc --random-weights --stream T
  link_program any_chunking model.o
  ./any_chunking
done

# Each buffer ends where its allocation does, so the sanitizer sees any access beyond it.
CFLAGS='-O0 -fsanitize=address,undefined -fno-sanitize-recover=all'
compile c model model.slc --random-weights --stream T --target generic
link_program any_chunking model.o
ASAN_OPTIONS=detect_leaks=0 ./any_chunking
