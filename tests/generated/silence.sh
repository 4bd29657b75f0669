#!/usr/bin/env bash
# After an impulse, a decaying state reaches zero rather than sticking at a denormal, and the
# floating-point environment of every thread is left as it was.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim B, T
decay = param([70], 0.9)
entry forward(x: f32[B, T, 70]) -> (y: f32[B, T, 70], linear: f32[B, 70], bent: f32[B, 70]) {
  y, (linear, bent) = recur x_t in x over T from h = 0, g = 0 with final {
    h = decay * h + x_t
    g = decay * minimum(g, 3) + x_t
    yield h + g
    next h, g
  }
}
MODEL

for form in $forms; do
  compile "$form" model model.slc --random-weights --stream T
  link_program silence -DSETS_THE_MODE=1 model.o
  ./silence
  compile "$form" model model.slc --random-weights --stream T --target generic
  link_program silence -DSETS_THE_MODE=0 model.o
  ./silence
done
