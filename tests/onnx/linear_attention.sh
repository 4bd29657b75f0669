#!/usr/bin/env bash
# CausalConvWithState and LinearAttention mean what the library's layers do, run in chunks and stream.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

table 40 64 >x.csv
{
  input x float 1 T 64 && weight taps 64,1,4 && weight gates 64,2 && constant fifth float '' 0.2
  node Transpose x across 'perm=[0,2,1]' && node CausalConvWithState across,taps mixed,history activation=silu
  node Transpose mixed q 'perm=[0,2,1]' && node Mul x,fifth k
  node MatMul x,gates logits && node Sigmoid logits beta && node Neg beta decay
  node LinearAttention q,k,x,,decay,beta y,state q_num_heads=2 kv_num_heads=2
  outputs y
} | model layer.onnx 27
means layer.onnx y -i x.csv <<'MODEL'
use std.activations (silu)
use std.recurrences (gated_delta_rule)
dim T
taps = param([64, 1, 4])
gates = param([64, 2])
entry forward(x: f32[1, T, 64]) -> (y) {
  padded = pad(x, 1, 3, 0)
  q = silu(sum([padded[:, i:i + T] * taps[:, 0, i] for i in range(4)]))
  beta = sigmoid(x @ gates)
  heads = [unflatten(one, -1, [2, 32]) for one in [q * rsqrt(32), 0.2 * x, x]]
  y = flatten(gated_delta_rule(...heads, beta, -beta)[0], -2)
}
MODEL
streams layer.onnx y -i x.csv
sluice explain layer.onnx >explained
holds explained chunks
