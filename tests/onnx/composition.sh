#!/usr/bin/env bash
# Networks that a model calls, with `use "net.onnx"`.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

# Both networks call a weight `w`, and their dimension `T`, as the model does its own.
{
  input x float T 4 && weight w 4,2
  node MatMul x,w product && node Tanh product y && outputs y
} | model encoder.onnx
{
  input x float T 2 && input h float T 2 && weight w 2 && weight h0 2 && input h0 float 2
  node Mul h,w kept && node Add x,kept next && node Sub next,h0 y && outputs y next
} | model cell.onnx 17 'metadata_props { key: "sample_rate" value: "8000" }'
sluice import encoder.onnx -o imported >/dev/null
sluice import cell.onnx -o imported >/dev/null

body='
dim T
entry forward(x: f32[T]) -> (y) {
  frames = reshape(x[:T // 4 * 4], [T // 4, 4])
  y = recur u in encoder(frames) + encoder(2 * frames) along 0 from h = zeros([1, 2]) {
    y, h = step(u[none], h)
    yield y[0] + step(u[none], h, h0=u)[0][0]
    next h
  }
}'
echo "use \"encoder.onnx\"
use \"cell.onnx\" as step
require step.sample_rate == 8000 $body" >model.slc
echo "first, second, h0 = param([4, 2]) as \"encoder.w\", param([2]) as \"step.w\", param([2]) as \"step.h0\"
fn encoder(x) = tanh(x @ first)
fn step(x, h, h0 = h0) = (x + h * second - h0, x + h * second) $body" >meaning.slc
echo 'w = param([4, 2]); entry forward() -> (y) { y = w }' >show.slc
interpret show.slc -w imported/encoder.safetensors -o y=w.npy
own=(-w encoder.w=w.npy)
for name in w h0; do
  echo "$name = param([2]); entry forward() -> (y) { y = $name }" >show.slc
  quietly interpret show.slc -w imported/cell.safetensors -o "y=step.$name.npy"
  own+=(-w "step.$name=step.$name.npy")
done

table 23 1 >x.csv
interpret meaning.slc "${own[@]}" -i x=x.csv -o y=wanted.csv
sluice run model.slc -i x=x.csv -o y=got.csv && agree got.csv wanted.csv
streams model.slc y -i x=x.csv
quietly sluice check model.slc --stream T

# The weights have gradients, and a checkpoint replaces those that it holds.
table 5 2 >d_y.csv
for result in x encoder.w step.w; do
  interpret meaning.slc "${own[@]}" -i x=x.csv --vjp y=d_y.csv -o "grad.$result=slope.csv"
  interpret model.slc -i x=x.csv --vjp y=d_y.csv -o "grad.$result=got.csv"
  agree got.csv slope.csv
done
table 4 2 >other.csv
interpret meaning.slc "${own[@]}" -w encoder.w=other.csv -i x=x.csv -o y=replaced.csv
interpret model.slc -w encoder.w=other.csv -i x=x.csv -o y=got.csv && agree got.csv replaced.csv

# Artifacts hold the weights, also where the model's own come later.
sluice emit model.slc --target generic -o emitted --depfile emitted.d
holds emitted.h embedded_weights
holds emitted.d /encoder.onnx /cell.onnx
refuses 2 interpret model.slc -i x=x.csv -o y=cell.onnx
sed 's/^dim T/dim T; gain = param([])/; s/2 \* frames/gain * frames/' model.slc >mixed.slc
refuses 1 interpret mixed.slc -i x=x.csv
says 'the model needs weights' gain
echo 2 >gain.csv
sluice build mixed.slc --target generic -o mixed
./mixed -w gain=gain.csv -i x=x.csv -o y=got.csv && agree got.csv wanted.csv

# An input that decides a shape is a constant of the call, or is set by `with`.
{
  input x float N && input shape int64 2
  node Reshape x,shape rows && node ReduceMax rows y 'axes=[1]' keepdims=0 && outputs y
} | model fold.onnx
seq 6 >six.csv
cat >fold.slc <<'MODEL'
use "fold.onnx" (forward as fold)
entry forward(x: f32[6]) -> (y) { y = concat([fold(x, i64([2, 3])), fold(x[:4], i64([2, 2]))]) }
MODEL
prints $'3\n6\n2\n4' interpret fold.slc -i x=six.csv -o y=-
printf 'use "fold.onnx" with shape=[3, 2]\nentry forward(x: f32[6]) -> (y) { y = fold(x) }' >fold.slc
prints $'2\n4\n6' interpret fold.slc -i x=six.csv -o y=-

# refuses_model TEXT: the model is an error.
refuses_model() {
  printf '%s\n' "$@" >wrong.slc
  refuses 1 sluice check wrong.slc
}
refuses_model 'use "fold.onnx" with form=2'
says wrong.slc:1 'with form' 'inputs are x, shape'
refuses_model 'use "encoder.onnx" as net' 'entry forward(x: f32[3, 5]) -> (y) { y = net(x) }'
says wrong.slc:2 'of `net` must be f32[3, 4], but is f32[3, 5]'
refuses_model 'use "fold.onnx"' 'entry forward(x: f32[6], s: i64[2]) -> (y) { y = fold(x, s) }'
says wrong.slc:2 'known at compile time'
head -c 40 encoder.onnx >cut.onnx
refuses_model 'use "cut.onnx"'
says wrong.slc:1 'cut.onnx: the file is truncated'
