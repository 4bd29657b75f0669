#!/usr/bin/env bash
# `sample_sizes` gives each batch its own sizes, and a resumed run draws the same ones.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >ragged.slc <<'MODEL'
use std.random
const least = 1
dim B, T <= 40
gain = param([], 1)

entry sample_sizes(key: i64) -> (T: i64) { return random.integers(key, [], least, least + 40) }
entry sample(key: i64) -> (x: f32[B, T]) { x = broadcast_to(f32(arange(1, T + 1)), [B, T]) }

entry loss(x: f32[B, T]) -> (loss: f32, length: f32, misplaced: f32) {
  return mean(gain * x) ** 2, f32(T), sum(abs(x - arange(1, T + 1)))
}
MODEL
train=(sluice train ragged.slc --threads 1 --dim B=3 --validation-size 7)
lengths() { tail -n +2 "$1.metrics.csv" | cut -d , -f 4; }

quietly "${train[@]}" --steps 30 -o whole.safetensors
result validation_misplaced '== 0'
(($(lengths whole | sort -u | wc -l) > 10)) || fail "the lengths hardly change: $(lengths whole)"
prints 0 sh -c 'tail -n +2 whole.metrics.csv | cut -d , -f 5 | sort -u'

train+=(--backend interp)
quietly "${train[@]}" --steps 12 -o parts.safetensors
quietly "${train[@]}" --steps 30 -o parts.safetensors
prints "$(lengths whole)" lengths parts

quietly "${train[@]}" --steps 5 --dim T=6 -o fixed.safetensors
prints 6 sh -c 'tail -n +2 fixed.metrics.csv | cut -d , -f 4 | sort -u'

train+=(--steps 5 -o new.safetensors)
refuses 1 "${train[@]}" -D least=-50
says '`sample_sizes` gave T = -'
refuses 1 "${train[@]}" -D least=50
says 'takes at most 40'
table 8 5 >x.csv
refuses 2 "${train[@]}" -i x=x.csv --validation 0.5
says 'comes from a file' '--dim T=SIZE'

# with_result RESULT: the model, with this result of `sample_sizes`.
with_result() { sed "s/-> (T: i64)/-> ($1)/" ragged.slc >other.slc; }
with_result 'B: i64'
refuses 1 sluice train other.slc --backend interp --steps 5 -o new.safetensors
says "can't draw \`B\`"
with_result 'S: i64'
refuses 1 sluice train other.slc --backend interp --steps 5 -o new.safetensors
says 'no such dimension'
sed 's/T: i64) { return/T: f32) { return 0.5 */' ragged.slc >other.slc
refuses 1 sluice train other.slc --backend interp --steps 5 -o new.safetensors
says 'gives i64 scalars'
