#!/usr/bin/env bash
# bench --profile blames the user's calls, counts all the work, and adds up to the call's time.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >twice.slc <<'MODEL'
use std.nn (Linear)
dim B, T
up = Linear(64, 64)
fn layer(x) = tanh(up(x))
entry forward(x: f32[B, T, 64]) -> (y: f32[B, T, 64]) {
  y = layer(layer(x))
}
entry decay(x: f32[B, T, 64]) -> (y: f32[B, T, 64]) {
  y = recur x_t in x over T from h = 0 { next tanh(h) * 0.5 + x_t }
}
MODEL

profile() {
  sluice bench twice.slc --seconds 0.02 --threads 1 --profile "$@" >profile.txt
}

# The rows' times sum to the total, and the total has the time and the rate of the first line.
adds_up() {
  awk '
    function near(a, b) { return a > 0.99 * b && a < 1.01 * b }
    / median / {
      median = $4 * ($5 ~ /^ns/ ? 1e-3 : $5 ~ /^ms/ ? 1e3 : $5 ~ /^us/ ? 1 : 1e6)
      rate = $(NF - 1)
    }
    $1 ~ /%$/ && $NF != "total" { sum += $2 }
    $NF == "total" { total = $2; gap = $3 - rate }
    END { exit !(near(sum, total) && near(total, median) && gap * gap <= (0.06 + 0.01 * rate) ^ 2) }
  ' profile.txt || fail "the rows don't add up in:"$'\n'"$(cat profile.txt)"
}

profile -e forward
holds profile.txt 'product up [' 'at twice.slc:6:7 > twice.slc:4' 'at twice.slc:6:13 > twice.slc:4'
adds_up

profile -e forward --stream T --chunk 2
adds_up

# The sweep does 3 operations for each element, which it reads and writes as 8 bytes.
profile -e decay --dim B=4
adds_up
awk '/sweep y .* at twice.slc:9$/ { found = $3 > 0 && $4 > 2 * $3 && $4 < 3.4 * $3 } END { exit !found }' \
  profile.txt || fail "the sweep's work is miscounted in:"$'\n'"$(cat profile.txt)"
