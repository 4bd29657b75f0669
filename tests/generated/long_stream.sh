#!/usr/bin/env bash
# A stream of 100 million samples stays in the memory it began with, and follows a float64 loop.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim T
entry forward(x: f32[T]) -> (y: f32[T]) {
  before = concat([zeros([2]), x])[:T]
  y = recur u in x - 0.5 * before, gate in 1 - abs(x) / 512 over T from h = 0 { next gate * h + u / 16 }
}
MODEL
compile c model model.slc --random-weights --stream T
link_program long_stream model.o
./long_stream
