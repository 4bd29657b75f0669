#!/usr/bin/env bash
# No attention model's workspace grows with T squared, and Aaren runs a million positions in a state
# of one size.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

# workspace LENGTH MODEL FLAGS...
workspace() {
  sluice explain "$root/models/attention/$2.slc" "${@:3}" --dim B=1 --dim T="$1" |
    awk '/^  workspace bytes/ { print $NF }'
}

is_linear() {
  local short long
  short=$(workspace 100000 "$@") long=$(workspace 1000000 "$@")
  ((0 < long && long <= 11 * short)) || fail "$*: the workspace grows from $short to $long bytes"
}

for form in '' --vjp; do
  forward=(-e forward ${form:+"$form"})
  for model in aaren linear_attention tova h2o dmc; do is_linear $model "${forward[@]}"; done
  is_linear dmc -e train ${form:+"$form"}
  for policy in full window; do
    is_linear gpt2 "${forward[@]}" -D cache_policy=$policy -D n_layer=1 -D vocab_size=9 -D n_positions=1000000
    is_linear llama "${forward[@]}" -D cache_policy=$policy -D num_hidden_layers=1 -D vocab_size=9
  done
done

# The state's size is a formula of the batch alone.
for model in aaren linear_attention tova h2o dmc 'llama -D num_hidden_layers=1 -D cache_policy=window'; do
  read -ra words <<<"$model"
  sluice explain "$root/models/attention/${words[0]}.slc" "${words[@]:1}" -e forward --stream T >explained.txt
  grep -qE '^  state bytes +([-+*(), 0-9B]|floordiv)+$' explained.txt || fail "$(cat explained.txt)"
done

# `bench` times the gradient that the other commands compile.
cat >prefixes.slc <<'MODEL'
use std.attention (attention, causal_mask)
dim B, T
entry forward(x: f32[B, T, 1]) -> (y) { y = attention(ones([B, 1, 1]), x, x, causal_mask(T)) }
MODEL
flags=(prefixes.slc --vjp --dim B=1 --dim T=50)
sluice bench "${flags[@]}" --seconds 0.01 --threads 1 --json >timed.json
holds timed.json "\"workspace_bytes\": $(sluice explain "${flags[@]}" | awk '/^  workspace bytes/ { print $NF }'),"

# A prefix's result is that of one query on the prefix, which needs no mask and no scan.
cat >long.slc <<'MODEL'
use std.attention (attention, causal_mask)
use std.random
dim T
entry forward(positions: i64[T]) -> (agrees: bool) {
  q, k, v = ones([2, 1, 2]), 3 * random.normal(1, [2, T, 2]), random.normal(2, [2, T, 3])
  y = attention(q, k, v, causal_mask(T))
  agrees = all([max(abs(y[:, end - 1:end] - attention(q, k[:, :end], v[:, :end]))) < 1e-4
                for end in [10, T]])
}
MODEL
head -c 1000000 /dev/zero >positions.txt
prints 'agrees: bool = true' sluice run long.slc -i positions.txt
