#!/usr/bin/env bash
# What ONNX's own tests leave out of its layers, against their definitions.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

table 7 2 >x.csv

# recurrent OPERATOR GATES INPUTS ATTRIBUTES...: both directions, of width 3, as y[T, 6].
recurrent() {
  local operator=$1 rows=$(($2 * 3)) inputs=$3
  shift 3
  {
    input x float T 2
    weight w 2,$rows,2 && weight r 2,$rows,3 && weight b 2,$((2 * rows))
    weight h0 2,1,3 && weight c0 2,1,3 && weight p 2,9
    integers one 1 1 && integers flat 2 0,-1
    echo 'initializer { name: "five" data_type: 6 dims: 1 int32_data: 5 }'
    node Unsqueeze x,one batch
    node "$operator" "batch,w,r,b,$inputs" h direction=bidirectional hidden_size=3 "$@"
    node Reshape h,flat y
    outputs y
  } | model cell.onnx
}

for after in 0 1; do
  recurrent GRU 3 ,h0 linear_before_reset=$after
  means cell.onnx y -i x.csv <<MODEL
dim T
w, r, b, h0 = param([2, 9, 2]), param([2, 9, 3]), param([2, 18]), param([2, 1, 3])
fn run(x, d) = recur x_t in x over T reverse if d == 1 from h = h0[d, 0] {
  (wz, wr, wh), (rz, rr, rh), (bz, br, bh, cz, cr, ch) = chunk(w[d], 3, 0), chunk(r[d], 3, 0), chunk(b[d], 6)
  z, reset = sigmoid(wz @ x_t + rz @ h + bz + cz), sigmoid(wr @ x_t + rr @ h + br + cr)
  next lerp(tanh(wh @ x_t + bh + (reset * (rh @ h + ch) if $after == 1 else rh @ (reset * h) + ch)), h, z)
}
entry forward(x: f32[T, 2]) -> (y) { y = concat([run(x, 0), run(x, 1)], 1) }
MODEL
done

# Peepholes, Keras's gates, and a sequence that ends early.
recurrent LSTM 4 five,h0,c0,p 'activations=["HardSigmoid","Tanh","Tanh","Sigmoid","Softsign","Relu"]'
means cell.onnx y -i x.csv <<'MODEL'
dim T
w, r, b, p = param([2, 12, 2]), param([2, 12, 3]), param([2, 24]), param([2, 9])
h0, c0 = param([2, 1, 3]), param([2, 1, 3])
fn run(x, d, gate, g, squash) = recur x_t in x along 0 reverse if d == 1 from h = h0[d, 0], c = c0[d, 0] {
  i, o, f, candidate = chunk(w[d] @ x_t + r[d] @ h + b[d, :12] + b[d, 12:], 4)
  c = gate(f + p[d, 6:] * c) * c + gate(i + p[d, :3] * c) * g(candidate)
  h = gate(o + p[d, 3:6] * c) * squash(c)
  yield h
  next h, c
}
entry forward(x: f32[T, 2]) -> (y) {
  y = pad(concat([run(x[:5], 0, fn(z) = clamp(0.2 * z + 0.5, 0, 1), tanh, tanh),
                  run(x[:5], 1, sigmoid, fn(z) = z / (1 + abs(z)), fn(z) = maximum(z, 0))], 1), 0, 0, T - 5)
}
MODEL

# A strided encoder and a transposed, grouped decoder stream.
{
  input x float 1 T 2
  weight down 4,2,3 && weight up 4,1,5
  node Transpose x channels 'perm=[0,2,1]'
  node Conv channels,down code 'strides=[2]' 'pads=[2,0]'
  node Tanh code squashed
  node ConvTranspose squashed,up wide 'strides=[2]' group=2 'pads=[1,2]'
  node Transpose wide y 'perm=[0,2,1]'
  outputs y
} | model codec.onnx
means codec.onnx y -i x.csv <<'MODEL'
use std.nn (conv1d)
dim T
down, up = param([4, 2, 3]), param([4, 1, 5])
entry forward(x: f32[T, 2]) -> (y) {
  code = tanh(conv1d(x, down, stride=2, padding=[2, 0]))
  places = 2 * arange(len(code))[:, none] + arange(5)
  parts = sum(unflatten(code[:, none] * up[:, 0].T, -1, [2, 2]), -1)
  y = index_add(zeros([2 * len(code) + 3, 2]), places, parts)[1:-2]
}
MODEL
streams codec.onnx y -i x.csv

# Taps that only meet padding are dropped.
table 1 2 >short.csv
{ input x float 1 1 2 && weight w 1,1,7 && node Conv x,w y 'pads=[3,3]' && outputs y; } | model short.onnx
means short.onnx y -i short.csv <<'MODEL'
w = param([1, 1, 7])
entry forward(x: f32[2]) -> (y) { y = stack([x @ w[0, 0, 3:5], x @ w[0, 0, 2:4]]) }
MODEL
sluice explain short.onnx | grep -E 'FLOPs +12$' >/dev/null || fail "the padding is multiplied"

# A Dense layer as tf2onnx writes it: its sizes go through i32 tensors, and it merges batch and time.
{
  input x:0 float '?' T 2
  weight w 2,3 && weight b 3
  integers free 2 0,1 && integers rest 1 2 && integers width 1 3
  node Shape x:0 shape
  node Cast shape sizes to=6
  node Gather sizes,free leading
  node ReduceProd leading rows
  node Gather sizes,rest columns
  node Concat rows,columns matrix32 axis=0
  node Cast matrix32 matrix to=7
  node Reshape x:0,matrix flat
  node MatMul flat,w product
  node Add product,b biased
  node Cast leading leading64 to=7
  node Concat leading64,width final axis=0
  node Reshape biased,final y
  outputs y
} | model dense.onnx
means dense.onnx y -i x.csv <<'MODEL'
dim T
w, b = param([2, 3]), param([3])
entry forward(x: f32[T, 2]) -> (y) { y = x @ w + b }
MODEL
streams dense.onnx y -i x:0=x.csv
holds imported/dense.slc 'x_0 as "x:0": f32[x_0_0, T, 2]' 'Reshape(biased, [x_0_0, T, 3])'
! grep -q Shape imported/dense.slc || fail "the arithmetic on shapes is still there"

# Operators whose own tests hold doubles, or are newer than Debian's.
{
  input x float 1 T 2
  weight w 2,2 && weight gain 2 && integers time '' 1
  node CumSum x,time sums exclusive=1 reverse=1
  node Einsum sums,w mixed 'equation=bta,ca'
  node Transpose mixed turned 'perm=[0,2,1]'
  node RMSNormalization turned,gain normal
  node Gelu normal bent approximate=tanh
  node Attention x,x,bent y is_causal=1 q_num_heads=1 kv_num_heads=1
  outputs y
} | model newer.onnx 23
means newer.onnx y -i x.csv <<'MODEL'
use std.activations (gelu_tanh)
use std.attention (attention, causal_mask)
use std.nn (rms_norm)
dim T
w, gain = param([2, 2]), param([2])
entry forward(x: f32[T, 2]) -> (y) {
  values = gelu_tanh(rms_norm((sum(x, 0) - cumsum(x, 0)) @ w.T) * gain)
  y = attention(x[none], x[none], values[none], causal_mask(T))
}
MODEL

# A causal mask that is stored as a triangle, and cut to the length, is recognised.
{
  input x float 1 T 2
  echo "initializer { name: \"seen\" data_type: 1 dims: [1,8,8] float_data: [$(
    awk 'BEGIN { for (i = 0; i < 64; i++) printf "%s%d", i ? "," : "", i % 8 <= int(i / 8) }'
  )] }"
  echo 'initializer { name: "never" data_type: 1 float_data: -inf }'
  integers zeros 2 0,0 && integers axes 2 1,2 && integers twice 2 1,1
  node Constant '' zero value_float=0.0
  node Shape x shape
  node Gather shape,twice ends
  node Slice seen,zeros,ends,axes corner
  node Equal corner,zero hidden
  node Transpose x keys 'perm=[0,2,1]'
  node MatMul x,keys scores
  node Where hidden,never,scores masked
  node Softmax masked weights
  node MatMul weights,x y
  outputs y
} | model masked.onnx
means masked.onnx y -i x.csv <<'MODEL'
use std.attention (causal_mask)
dim T
entry forward(x: f32[T, 2]) -> (y) { y = softmax(where(causal_mask(T), x @ x.T, -inf)) @ x }
MODEL
streams masked.onnx y -i x.csv --backend interp
