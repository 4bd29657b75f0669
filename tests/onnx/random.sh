#!/usr/bin/env bash
# Random operators have the right distributions, and draw anew for each key, node and step.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

yes 0.25 | head -n 4000 >x.csv || true
echo 7 >key.csv

# draws MEAN DEVIATION FLAGS...: the nodes on standard input, from x to y, give such numbers.
draws() {
  { input x float T && cat && outputs y; } | model graph.onnx 18
  interpret graph.onnx -i x.csv "${@:3}" -o y=y.csv
  tr ',' '\n' <y.csv | awk -v mean="$1" -v deviation="$2" '{ sum += $1; squares += ($1 - mean) ^ 2 } END {
    exit (sum / NR - mean) ^ 2 > 16 * deviation ^ 2 / NR || (sqrt(squares / NR) / deviation - 1) ^ 2 > 0.01
  }' || fail "the draws don't have the mean $1 and the deviation $2"
}

node RandomNormal '' y 'shape=[40,100]' mean=3.0 scale=2.0 | draws 3 2
node RandomUniform '' y 'shape=[4000]' low=1.0 high=3.0 dtype=11 | draws 2 0.577
node RandomUniformLike x y | draws 0.5 0.289
node Bernoulli x y dtype=6 | draws 0.25 0.433
{ constant logits float 1,2 1,2.0986 && node Multinomial logits y sample_size=4000; } | draws 0.75 0.433
{ constant yes bool '' 1 && constant ratio float '' 0.2 && node Dropout x,ratio,yes y; } | draws 0.25 0.125

# Two nodes are independent, and so are the steps of a Loop, a Scan and --state.
{ node RandomNormalLike x a && node RandomNormalLike x b && node Sub a,b y; } | draws 0 1.414
step=$(node RandomNormal '' noise 'shape=[50]')
{ integers count '' 80 && node Loop count y "body={$(input i int64 && input go bool && outputs go noise) $step}"; } | draws 0 1
[[ $(sort -u y.csv | wc -l) == 80 ]] || fail "a Loop's steps draw alike"
step=$(node RandomNormalLike item noise)
node Scan x y num_scan_inputs=1 "body={$(input item float && outputs noise) $step}" | draws 0 1
{ input h float 1 && input x float 1 && node RandomNormalLike x y && node Add h,y next && outputs y next; } | model step.onnx
head -n 20 x.csv >short.csv
interpret step.onnx --state h=next -i short.csv -o y=whole.csv
[[ $(sort -u whole.csv | wc -l) == 20 ]] || fail "the steps of --state draw alike"
sluice run step.onnx --state h=next --stream T --chunk 3 -i short.csv -o y=streamed.csv
agree streamed.csv whole.csv

# The key is 0 unless it is given, and compiled code draws what the interpreter does.
node RandomNormalLike x y | draws 0 1
sluice run graph.onnx -i x.csv -D key=0 -o y=zero.csv
agree zero.csv y.csv
interpret graph.onnx -i x.csv -i key=key.csv -o y=seven.csv
! cmp -s seven.csv y.csv || fail "the key changes nothing"
printf 'use "graph.onnx" as net\ndim T\nentry forward(x: f32[T]) -> (y, z) { return net(x), net(x, key=i64(7)) }\n' >user.slc
interpret user.slc -i x.csv -o y=default.csv -o z=given.csv
agree default.csv y.csv
agree given.csv seven.csv
