#!/usr/bin/env bash
# The ways in which PyTorch's and Keras's exporters spell things, which must run and stream.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

table 7 2 >x.csv

# number NAME TYPE VALUE: a scalar.
number() {
  constant "$1" "$2" '' "$3"
}

# A Keras cell as tf2onnx leaves it: the limit is a carry, and is compared as a float.
{
  input x float T 2
  weight w 2,2 && weight h0 2
  number zero int32 0 && number one int32 1 && number none float 0 && integers first '' 0
  node Shape x shape
  node Gather shape,first length64
  node Cast length64 length to=6
  node Cast length real to=1
  node Less none,real enters
  node Loop ,enters,zero,h0,length _t,_h,_n,y "body={$(
    input i int64 && input going bool && input t int32 && input h float 2 && input n int32
    node Add t,one later
    node Gather x,t x_t
    node MatMul h,w mixed
    node Add mixed,x_t sum
    node Tanh sum next
    node Identity next kept
    node Cast later left to=1
    node Cast n right to=1
    node Less left,right more
    outputs more later next n kept
  )}"
  outputs y
} | model cell.onnx
means cell.onnx y -i x.csv <<'MODEL'
dim T
w, h0 = param([2, 2]), param([2])
entry forward(x: f32[T, 2]) -> (y) { y = recur x_t in x over T from h = h0 { next tanh(h @ w + x_t) } }
MODEL
streams cell.onnx y -i x.csv --backend interp

# TimeDistributed takes one position by a stride that passes the end.
{
  input x float T 2 && input at int64 1
  integers far 1 1000000000 && integers time 1 0
  node Slice x,at,far,time,far y
  outputs y
} | model one.onnx
echo 3 >at.csv
means one.onnx y -i x=x.csv -i at=at.csv <<'MODEL'
dim T
entry forward(x: f32[T, 2], at: i64[1]) -> (y) { y = x[at] }
MODEL

# Keras's causal mask divides a running count, and is finite.
{
  input x float T 2
  number unit int64 1 && number first int64 0 && number whole float 1 && number low float -1e9
  node Shape x length end=1
  node Mul length,length count
  node Concat length,length square axis=0
  node Expand unit,count units
  node CumSum units,first flat exclusive=1
  node Reshape flat,square places
  node Mod places,length columns
  node Div places,length rows
  node Greater columns,rows later
  node Not later seen
  node Cast seen kept to=1
  node Sub whole,kept hidden
  node Mul hidden,low mask
  node Gemm x,x,mask scores transB=1
  node Softmax scores weights
  node MatMul weights,x y
  outputs y
} | model masked.onnx
means masked.onnx y -i x.csv <<'MODEL'
use std.attention (causal_mask)
dim T
entry forward(x: f32[T, 2]) -> (y) { y = softmax(where(causal_mask(T), x @ x.T, -inf)) @ x }
MODEL
streams masked.onnx y -i x.csv --backend interp

# A model of halves converts its mask, and its weights after a softmax in float32.
{
  input x float T 2
  number unit float -65504 && number next int64 1
  node Shape x length end=1
  node Concat length,length square axis=0
  node Expand unit,square low
  node Trilu low,next wide_mask
  node Cast wide_mask mask to=10
  node Cast x half to=10
  node Gemm half,half,mask scores transB=1
  node Cast scores wide to=1
  node Softmax wide wide_weights
  node Cast wide_weights weights to=10
  node MatMul weights,half mixed
  node Cast mixed y to=1
  outputs y
} | model halves.onnx
printf '%s\n' 0.5,1 -0.25,2 1.5,-1 0.75,0 -1,0.125 >halves.csv
interpret halves.onnx -i halves.csv -o y=wanted.csv
streams halves.onnx y -i halves.csv --backend interp

# A cumulative norm counts its elements by a Range of floats.
{
  input x float T 2
  number width float 64 && number first int64 0 && integers last 1 1
  node Shape x shape
  node Gather shape,first length
  node Cast length real to=1
  node Mul real,width total
  node Add total,width end
  node Range width,end,width counts
  node Unsqueeze counts,last column
  node CumSum x,first sums
  node Div sums,column y
  outputs y
} | model norm.onnx
means norm.onnx y -i x.csv <<'MODEL'
dim T
entry forward(x: f32[T, 2]) -> (y) { y = cumsum(x, 0) / (64 * arange(1, T + 1))[:, none] }
MODEL
streams norm.onnx y -i x.csv --backend interp

# A centred, strided analysis, then overlap-add and linear upsampling.
{
  input x float 1 T 2
  weight w 5,2,4
  integers mirror 6 0,0,3,0,0,2 && integers block 1 5 && integers two 1 2 && integers three 1 3
  echo 'initializer { name: "scales" data_type: 1 dims: 3 float_data: [1, 1, 2] }'
  node Transpose x channels 'perm=[0,2,1]'
  node Pad channels,mirror padded mode=reflect
  node Conv padded,w frames 'strides=[2]' auto_pad=SAME_UPPER
  node Shape frames count start=2
  node Mul count,two hops
  node Add hops,three length
  node Col2Im frames,length,block sound 'strides=[2]'
  node Resize sound,,scales wide mode=linear
  node Transpose wide y 'perm=[0,2,1]'
  outputs y
} | model frames.onnx 18
means frames.onnx y -i x.csv <<'MODEL'
use std.nn (conv1d)
dim T
w = param([5, 2, 4])
entry forward(x: f32[T, 2]) -> (y) {
  padded = x[T - 1 - abs(T - 1 - abs(arange(-3, T + 2)))]
  frames = conv1d(padded, w, stride=2, padding=[1, 2])
  n = 2 * len(frames) + 3
  sound = index_add(zeros([n]), 2 * arange(len(frames))[:, none] + arange(5), frames)
  beside = sound[minimum(maximum(arange(n)[:, none] + i64([-1, 1]), 0), n - 1)]
  y = flatten(0.75 * sound[:, none] + 0.25 * beside)
}
MODEL
streams frames.onnx y -i x.csv

# Overlap-add as PyTorch's scatter_add exports it, with positions that are expanded over the batch.
{
  input x float T 2 4
  integers zero '' 0 && integers one '' 1 && integers hop '' 2 && integers taps 4 0,1,2,3
  integers second 1 1 && integers two 1 2 && integers rows 2 2,-1 && integers flat 1 -1
  node Shape x count end=1 && node Squeeze count steps && node Range zero,steps,one frame
  node Mul frame,hop start && node Unsqueeze start,second starts && node Add starts,taps places
  node Reshape places,flat row
  node Transpose x channels 'perm=[1,0,2]' && node Reshape channels,rows updates
  node Shape updates shape && node Expand row,shape indices
  node Mul count,two hops && node Add hops,two length && node Concat two,length size axis=0
  node ConstantOfShape size silence
  node ScatterElements silence,indices,updates sound axis=1 reduction=add
  node Transpose sound y
  outputs y
} | model scatter.onnx
table 7 8 >frames.csv
echo 'entry forward(x: f32[7, 8]) -> (y) { y = reshape(x, [7, 2, 4]) }' | interpret - -i frames.csv -o y=frames.npy
means scatter.onnx y -i frames.npy <<'MODEL'
dim T
entry forward(x: f32[T, 2, 4]) -> (y) {
  y = flatten(transpose(pad(x[..., :2], 0, 0, 1) + pad(x[..., 2:], 0, 1)), 0, 1)
}
MODEL
streams scatter.onnx y -i frames.npy

# A Squeeze without axes drops a run-time one that is 1, so the general form must refuse that size.
{
  input x float T 2
  integers first 1 0 && integers second 1 1
  node Squeeze x squeezed
  node Slice squeezed,first,second y
  outputs y
} | model squeeze.onnx
echo 3,4 >row.csv
interpret squeeze.onnx -i row.csv -o y=got.csv
prints 3 cat got.csv
sluice import squeeze.onnx -o imported >/dev/null
refuses 1 interpret imported/squeeze.slc -i row.csv
says 'T != 1' 'a Squeeze would drop that axis'
