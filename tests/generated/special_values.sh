#!/usr/bin/env bash
# NaN and infinities come out of the scheduled forms just where the interpreter has them.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim T
entry matrix(x: f32[T]) -> (y) {
  k = cos(f32(arange(T))[:, none] + arange(64)) + 2
  y = recur k_t in k, v_t in x[:, none] + arange(64) / 64 over T from S = zeros([64, 64]) {
    S = 0.9 * S + k_t[:, none] * v_t
    yield einsum("k,kv->v", k_t, S)
    next S
  }
}

fn costly(x) = sigmoid(sin(clamp(x, -1, 1)) - 3)
entry narrow(x: f32[T]) -> (y) { y = recur a in costly(x), b in x over T from h = 0 { next a * h + b } }
entry signed(x: f32[T]) -> (y) { y = recur a in costly(x), b in x over T from h = 0 { next -a * h + b } }
entry running(x: f32[T]) -> (y) { y = cumsum(x * costly(x)) }

entry tropical(x: f32[T]) -> (y) {
  y = recur a in x over T from h = 0 { next maximum(where(a < 0.3, 0, h) + a, 0.5) }
}

entry gain(x: f32[T]) -> (y) { y = recur a in x over T from h = 1 { next a * (h - 0.1) } }

entry unused(x: f32[T], steps: i64, index: i64) -> (y) {
  y = with_size(steps, 3, fn(n) = sum(recur i in arange(n) along 0 from h = 0 { next h + x[index] }))
}
MODEL

# Each number as its kind: nan, inf, -inf or 0.
kinds() {
  sed -E 's/-?[0-9][^,]*/0/g; s/-nan/nan/g' "$1"
}

for special in nan inf -inf; do
  awk -v special=$special 'BEGIN { for (i = 0; i < 1500; i++) print i == 29 ? special : 0.5 + 0.4 * sin(i) }' >x.csv
  for entry in matrix narrow signed running tropical gain; do
    sluice run model.slc -e $entry -i x.csv -o y=expected.csv --backend interp
    sluice run model.slc -e $entry -i x.csv -o y=actual.csv
    cmp -s <(kinds expected.csv) <(kinds actual.csv) || fail "$entry differs after $special"
  done
done
for entry in narrow signed running; do
  sluice explain model.slc -e $entry >report
  holds report chunk-scans
done
sluice explain model.slc -e matrix >report
holds report 'chunks: '

# An index is out of range only if a step reads it.
echo 0 >none.csv && echo 1 >one.csv && echo 9999 >far.csv
prints 0 sluice run model.slc -e unused -i x=x.csv -i steps=none.csv -i index=far.csv -o -
refuses 1 sluice run model.slc -e unused -i x=x.csv -i steps=one.csv -i index=far.csv -o -
says 'out of range'
