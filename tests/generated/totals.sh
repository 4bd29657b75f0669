#!/usr/bin/env bash
# Totals of many equal terms, which one running f32 total would get wrong by 0.1% or more.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.attention (causal_mask)
use std.nn (layer_norm)
dim T

entry summaries(x: f32[T]) -> (y) {
  y = stack([mean(x), x @ x * 10 / T, softmax(x) @ x, sum(where(x > 0, x, 0)) / T])
}

entry running(x: f32[T]) -> (y) {
  _, totals = recur x_t in x over T from a = 0, b = 0, c = 0, h = 0 with final {
    h = tanh(h + x_t)
    next where(x_t > 0, a + x_t, a), where(x_t > 1, 0, b) - x_t, c + x_t + 0 * h, h
  }
  _, prefix = recur p in softmax(where(causal_mask(T), x, -inf)) @ x over T from last = 0 with final { next p }
  y = stack([cumsum(x)[-1] / T, totals[0] / T, -totals[1] / T, totals[2] / T, prefix])
}

entry matrix(x: f32[T]) -> (y) {
  reads = recur u in x[:, none] * (1 + 0 * arange(64)) over T from S = zeros([2, 64]) {
    S = S + u[:2, none] * u
    yield einsum("k,kv->v", u[:2], S)
    next S
  }
  y = reads[-1, :2] * 50 / T
}

entry kahan(x: f32[T]) -> (y) {
  _, totals = recur x_t in x over T from s = 0, c = 0 with final {
    next s + (x_t - c), (s + (x_t - c) - s) - (x_t - c)
  }
  y = totals[0] / T
}

entry scattered(x: f32[T]) -> (y) {
  bins = i64(x) + arange(T) % 2
  _, slopes = grad(fn(table) = sum(table[bins] * x[:, none]), zeros([2, 9]))
  y = concat([index_add(zeros([2]), bins, x), slopes[1]]) * 2 / T
}

entry level(x: f32[T]) -> (y) {
  row = 12345.67 * x[:768]
  y = 0.1 + stack([max(abs(layer_norm(row))), var(row), max(abs(x - mean(x))) * 1e3])
}
MODEL
awk 'BEGIN { for (i = 0; i < 400000; i++) print 0.1 }' >x.csv

# holds_steady ENTRY FLAGS...: each element of the result is 0.1.
holds_steady() {
  sluice run model.slc -e "$1" -i x.csv -o y=actual.csv "${@:2}"
  sed -E 's/[^,]+/0.1/g' actual.csv >expected.csv
  agree expected.csv actual.csv
}

for entry in summaries running matrix kahan; do
  holds_steady $entry
  holds_steady $entry --stream T --chunk 1
  holds_steady $entry --stream T --chunk 37
done
holds_steady scattered
holds_steady level
