#!/usr/bin/env bash
# A saved state is taken only by the same model with the same weights, embedded or prepared.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

# `scale` changes only the prepare function, and `start` only the reset.
cat >model.slc <<'MODEL'
const level = 1.0
const scale = 0.5
const start = 0.0
dim T
count, flag = buffer([], 1, i64), buffer([], 1, bool)
table = param([7, 7], level)
entry forward(x: f32[T, 7]) -> (y: f32[T, 7], last: f32[7]) {
  w = tanh(scale * table) * f32(count) * f32(flag)
  y, last = recur u in x over T from h = full([7], start) with final { next tanh(w @ h + u) }
}
MODEL

# build FORM FLAGS...
build() {
  compile "$1" model model.slc --random-weights --stream T "${@:2}"
  link_program foreign_state model.o
}

taken='0 0 0' refused='5 5 5'
for form in $forms; do
  build "$form"
  ./foreign_state save
  prints "$taken" ./foreign_state load
  prints "$taken" ./foreign_state load -1
  for element in 0 23 48; do prints "$refused" ./foreign_state load $element; done
  for change in level=2.0 scale=0.25 start=1.0; do
    build "$form" -D $change
    prints "$refused" ./foreign_state load
  done
  build "$form"
  ./foreign_state save 5
  prints "$taken" ./foreign_state load 5
  prints "$refused" ./foreign_state load 6
  prints "$refused" ./foreign_state load
done
