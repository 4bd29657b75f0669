#!/usr/bin/env bash
# If, Loop and Scan, local functions, and state that is fed back.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

table 7 2 >x.csv
truth='initializer { name: "true" data_type: 9 int32_data: 1 }'

leaky_step() {
  node Mul h,decay kept
  node Add kept,x_t h_next
}

is_leaky_scan() {
  means "$1" y -i x.csv <<'MODEL'
dim T
decay, h0 = param([2]), param([2])
entry forward(x: f32[T, 2]) -> (y) { y = recur x_t in x over T from h = h0 { next decay * h + x_t } }
MODEL
  streams "$1" y -i x.csv --backend interp
  sluice dump "$1" --after scan | grep ' = scan ' >/dev/null || fail "$1 has no scan"
}

start() {
  input x float T 2
  weight decay 2 && weight h0 2
  integers zero '' 0 && integers one '' 1 && integers endless '' 9223372036854775807
  echo "$truth"
  node Shape x shape
  node Gather shape,zero length
}

# As PyTorch writes `for t in range(T)`, with a list of outputs.
{
  start
  node SequenceEmpty '' empty
  node Loop length,true,h0,empty last,list "body={
    $(input t int64 && input go bool && input h float 2) input { name: \"so_far\" }
    $(node Gather x,t x_t && leaky_step && node SequenceInsert so_far,h_next longer)
    $(node Identity go still && outputs still h_next longer) }"
  node ConcatFromSequence list y axis=0 new_axis=1
  outputs y
} | model counted.onnx
is_leaky_scan counted.onnx

# As tf2onnx writes a while loop: the counter, its limit and the input are all carried.
{
  start
  integers first 1 0
  node Cast zero start to=6
  node Cast one step to=6
  node Cast length limit to=6
  node Less start,limit enters
  node Loop endless,enters,start,limit,x,h0 i_last,n_last,x_last,last,y "body={
    $(input t int64 && input go bool && input i int32 && input n int32 && input all float T 2 && input h float 2)
    $(node Add i,step i_next && node Less i_next,n more)
    $(node Unsqueeze i,first from && node Unsqueeze i_next,first until && node Slice all,from,until row)
    $(node Squeeze row,first x_t && leaky_step && outputs more i_next n all h_next h_next) }"
  outputs y
} | model carried.onnx
is_leaky_scan carried.onnx

{
  start
  node Scan h0,x last,y num_scan_inputs=1 "body={ $(input h float 2 && input x_t float 2 && leaky_step && outputs h_next h_next) }"
  outputs y
} | model scan.onnx
is_leaky_scan scan.onnx

# One step, with its state in and out. The state's batch is found to be the input's.
{
  input x_t float batch 2 && input h float '?' 2 && input gain int64
  weight decay 2
  leaky_step
  node Cast gain factor to=1
  node Mul h_next,factor y
  outputs y h_next
} | model step.onnx
sluice import step.onnx -o imported --state h=h_next --dim batch=1 -D gain=2 >/dev/null
cat >meaning.slc <<'MODEL'
dim T
decay = param([2])
entry forward(x: f32[T, 2]) -> (y) { y = 2 * recur x_t in x over T from h = 0 { next decay * h + x_t } }
entry steps(x: f32[T, 2]) -> (x_t, gain) { return x[:, none], i64(2) }
entry flat(y: f32[T, 1, 2]) -> (rows) { rows = y[:, 0] }
MODEL
interpret meaning.slc -w imported/step.safetensors -i x.csv -o wanted.csv
interpret meaning.slc -e steps -i x.csv -o steps.npz
gives_steps() {
  sluice run -i steps.npz -o y=y.npy --threads 1 "$@"
  interpret meaning.slc -e flat -i y.npy -o got.csv
  agree got.csv wanted.csv
}
gives_steps step.onnx --state h=h_next --stream T --chunk 2
gives_steps step.onnx --state '*_next=*' --backend interp
gives_steps imported/step.slc -w imported/step.safetensors --backend interp
printf '0,0\n' >zeros.csv
gives_steps step.onnx --state h=h_next --show-state -i h=zeros.csv -o h_next=last.csv --backend interp
agree last.csv <(tail -1 wanted.csv | awk -F, '{ print $1 / 2 "," $2 / 2 }' CONVFMT=%.9g)
refuses 1 interpret step.onnx --state h=hn
says 'the inputs are x_t, h, gain, and the outputs y, h_next'

# A loop that stops on data: how often a number can be halved before it is below 1.
halvings() {
  input x float 1 && integers zero '' 0 && integers one '' 1
  echo "$truth" 'initializer { name: "half" data_type: 1 float_data: 0.5 }'
  node Loop ,true,x,zero "rest,count$1" "body={
    $(input t int64 && input go bool && input now float 1 && input n int64)
    $(node Mul now,half less && node Add n,one n_next && node Greater less,half more)
    $(outputs more less n_next ${1:+less}) }"
  outputs count
}
halvings '' | model halvings.onnx
echo 100 >hundred.csv
prints 8 interpret halvings.onnx -i hundred.csv -o -
halvings ,each | model collects.onnx
refuses 1 interpret collects.onnx
says 'node `/rest` (Loop, opset 17)' 'stops on data'

# A branch whose shape depends on an input compiles once that is known, and is never broadcast.
{
  input x float 1 && input rate int64 && integers fast '' 16000
  node Equal rate,fast is_fast
  node If is_fast y "then_branch={ $(node Concat x,x twice axis=0 && outputs twice) }" \
    "else_branch={ $(node Neg x negated && outputs negated) }"
  outputs y
} | model branch.onnx
prints $'100\n100' interpret branch.onnx -D rate=16000 -i hundred.csv -o -
prints -100 interpret branch.onnx -D rate=8000 -i hundred.csv -o -
refuses 1 sluice explain branch.onnx
says 'one branch of a run-time `if`'

# `run` takes a shape from its inputs if it must. Other commands say how to give it.
{ input x float T 2 && input shape int64 2 && node Reshape x,shape y && outputs y; } | model reshape.onnx
echo 2,7 >shape.csv
interpret reshape.onnx -i x=x.csv -i shape=shape.csv -o wide.csv
prints 2 grep -c , wide.csv
refuses 1 sluice explain reshape.onnx
says 'node `/y` (Reshape, opset 17)' '-D shape=...'

# A local function, with an attribute of its caller's, in a graph whose nodes are out of order.
{
  input x float 1
  node Neg bent y
  echo 'node { op_type: "Bend" domain: "mine" input: "flipped" output: "bent" attribute { name: "slope" type: FLOAT f: 0.25 } }'
  node Neg x flipped
  outputs y
} | model function.onnx 17 'opset_import { domain: "mine" version: 1 }
  functions { name: "Bend" domain: "mine" input: "x" output: "y" attribute: "slope" opset_import { version: 17 }
    node { op_type: "LeakyRelu" input: "x" output: "y" attribute { name: "alpha" type: FLOAT ref_attr_name: "slope" } } }'
prints 25 interpret function.onnx -i hundred.csv -o -
