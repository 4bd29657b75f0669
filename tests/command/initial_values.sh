#!/usr/bin/env bash
# Computed initial values, on each way that they can take to a model's weights.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >start.slc <<'MODEL'
use std.activations (softplus)
use std.optim (SGD)
A_log = param([2, 4], log(f32(arange(1, 5))))
_step = exp(uniform(log(0.001), log(0.1)))
bias = param([500], _step + log(-expm1(-_step)))
gates = param([2, 3], concat([full([2, 1], uniform(5, 6)), f32([[1, 2], [3, 4]])], 1))
counts = buffer([3], cumsum(arange(1, 4)), i64)
optimizer = SGD(rate=0)

entry forward() -> (y: f32[18]) {
  steps = softplus(bias)
  is_spread = 0.001 <= min(steps) < 0.0011 and 0.09 < max(steps) <= 0.1 and
              0.4 < mean(steps < 0.01) < 0.6
  y = concat([flatten(exp(A_log)), flatten(floor(gates)), f32(counts), f32([is_spread])])
}
entry drawn() -> (y: f32[506]) { y = concat([bias, flatten(gates)]) }
entry loss() -> (loss: f32) { loss = sum(A_log) + sum(bias) + sum(gates) }
MODEL
printf '%s\n' 1 2 3 4 1 2 3 4 5 1 2 5 3 4 1 3 6 1 >expected.csv
sluice run start.slc --random-weights -o y.csv
agree y.csv expected.csv

drawn() {
  sluice run "$@" -e drawn --backend interp -o -
}
seeded=$(drawn start.slc --random-weights --seed 3)
[[ $seeded != "$(drawn start.slc --random-weights --seed 4)" ]] || fail "the seed plays no part"

# IR text holds the same values.
sluice dump start.slc >start.ir
holds start.ir 'A_log : f32[2, 4] initial=computed(f32 table[1](0.0, 0.69314'
prints "$seeded" drawn start.ir --random-weights --seed 3
for damage in 's/table\[1\](0.0, /table[1](/' 's/f32 exp(0)/i64 exp(0)/'; do
  sed "$damage" start.ir >damaged.ir
  refuses 1 sluice run damaged.ir --random-weights
  says "these steps don't compute the parameter's type"
done

# A run with a rate of 0 keeps the weights that it starts from.
quietly sluice train start.slc --steps 1 --seed 3 --backend interp -o command.safetensors
prints "$seeded" drawn start.slc -w command.safetensors
sluice build start.slc --trainer -o trainer
quietly ./trainer --steps 1 --seed 3 -o alone.safetensors
prints "$seeded" drawn start.slc -w alone.safetensors
sluice run start.slc -w alone.safetensors --backend interp -o y.csv
agree y.csv expected.csv

# A draw has one value in each element, and is the same with and without arithmetic around it.
values() {
  printf 'use std.activations (softplus)\n_u = normal(0, 1)\nw = param([3], %s)\nentry forward() -> (y) { y = %s }\n' "$1" "$2" |
    sluice run - --random-weights --backend interp -o -
}
prints "$(values _u w)" values '2 * _u' 'w / 2'
prints $'0\n0\n0' values '_u * ones([3]) - _u' w
prints 3 values '_u - normal(0, 1)' 'sum(w != 0)'
prints 3 values 'clamp(softplus(_u) + 5, 0, 2)' 'sum(w == 2)'
