#!/usr/bin/env bash
# A scan of a million steps follows a float64 loop, under either schedule and at any width.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
const width = 1
const amplified = false
dim T
entry forward(gate: f32[T, width], gain: f32[T, width], b: f32[T, width], h0: f32[width])
    -> (h: f32[T, width], last: f32[width]) {
  h, last = recur g in gate, s in gain, b_t in b over T from h = h0 with final {
    next (s if amplified else 1) * sigmoid(g) * h + tanh(b_t) * sigmoid(b_t)
  }
}
MODEL

# follows_float64 WIDTH LENGTH FLAGS...: prints a hash of the results' bits.
follows_float64() {
  compile c model model.slc -D width="$1" --random-weights "${@:3}"
  link_program long_scans -DWIDTH="$1" -DLENGTH="$2" model.o
  ./long_scans
}

for width in 1 3; do
  sluice explain model.slc -D width=$width >explained.txt
  holds explained.txt 'runs as chunks'
  follows_float64 $width 1000000 >chunked
  follows_float64 $width 1000000 --disable chunk-scans >swept
  ! cmp -s chunked swept || fail "the schedules round alike, so only one of them ran"
done

sluice explain model.slc -D width=37 >explained.txt
! grep -q 'runs as chunks' explained.txt || fail "a wide scan is cut into chunks"
follows_float64 37 10000 >/dev/null

# Gates that may be above 1, on a scan that is narrow enough for chunks.
CFLAGS=-DAMPLIFIED follows_float64 1 10000 -D amplified=true >/dev/null
