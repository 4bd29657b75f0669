#!/usr/bin/env bash
# Results are the same bits for any number of threads, and in whatever order the tasks run.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.nn (LayerNorm, Linear)
dim B, T
gate = Linear(20, 70)
mix = Linear(70, 70)
norm = LayerNorm(70)
narrow = Linear(70, 2)

entry forward(x: f32[B, T, 20]) -> (y: f32[B, T, 2], total: f32[70]) {
  wide = recur g in gate(x) over T from h = 0 { next lerp(h, g, sigmoid(g)) }
  mixed = norm(recur u in wide over T from h = zeros([B, 70]) { next tanh(mix(h) + u) })
  y = recur u in narrow(mixed) over T from h = 0 { next sigmoid(u + 3) * h + tanh(u) }
  total = sum(softmax(mixed), axis=[0, 1])
}
MODEL

"$CC" -O2 -c "$root/runtime/core/sluice_threads.c"
for form in $forms; do
  compile "$form" model model.slc --random-weights
  link_program any_thread_count model.o sluice_threads.o
  ./any_thread_count
done

# In one piece, the narrow scan is long enough to be cut into chunks.
sluice explain model.slc --disable chunk-time >explained.txt
holds explained.txt 'runs as chunks'
compile c model model.slc --random-weights --disable chunk-time
link_program any_thread_count model.o sluice_threads.o
./any_thread_count
