#!/usr/bin/env bash
# An operator means what its model's opset says, whichever way its arguments are stored.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

printf '1,5,3\n4,2,6\n' >x.csv

# gives OPSET ELEMENTS: the nodes on standard input, from that x to y.
gives() {
  { input x float 2 3 && cat && outputs y; } | model graph.onnx "$1"
  interpret graph.onnx -i x=x.csv -o y=- >got.csv
  tr ' ' '\n' <<<"$2" >wanted.csv
  agree got.csv wanted.csv
}

scalar() {
  echo "initializer { name: \"$1\" data_type: 1 float_data: $2 }"
}

# Each pair lies on both sides of the opset at which attributes became inputs.
one=$(integers one 1 1)
node Slice x y 'starts=[1]' 'ends=[2]' 'axes=[1]' | gives 9 '5 2'
{ echo "$one" && integers two 1 2 && node Slice x,one,two,one y; } | gives 10 '5 2'
node TopK x y,places k=1 | gives 9 '5 6'
{ echo "$one" && node TopK x,one y,places; } | gives 10 '5 6'
node Pad x y 'pads=[0,1,0,0]' value=9.0 | gives 10 '9 1 5 3 9 4 2 6'
{ integers pads 4 0,1,0,0 && scalar fill 9 && node Pad x,pads,fill y; } | gives 11 '9 1 5 3 9 4 2 6'
node Clip x y max=4.0 | gives 10 '1 4 3 4 2 4'
{ scalar high 4 && node Clip x,,high y; } | gives 11 '1 4 3 4 2 4'
node Split x rest,y axis=1 'split=[2,1]' | gives 12 '3 6'
{ integers lengths 2 2,1 && node Split x,lengths rest,y axis=1; } | gives 13 '3 6'
{ node Unsqueeze x a 'axes=[1]' && node ReduceSum a b 'axes=[0]' && node Squeeze b y 'axes=[1]'; } | gives 12 '5 7 9'
{ echo "$one" && integers zero 1 0 && node Unsqueeze x,one a && node ReduceSum a,zero b && node Squeeze b,one y; } |
  gives 13 '5 7 9'
node ReduceMean x y 'axes=[1]' | gives 17 '3 4'
{ echo "$one" && node ReduceMean x,one y; } | gives 18 '3 4'
node ReduceMax x y 'axes=[1]' | gives 17 '5 6'
{ echo "$one" && node ReduceMax x,one y; } | gives 18 '5 6'

# Before opset 13, a softmax takes all the axes from its own on.
even=$(node Sub x,x zeros && integers shape 3 1,3,2 && node Reshape zeros,shape z && node Softmax z y)
gives 12 '.166667 .166667 .166667 .166667 .166667 .166667' <<<"$even"
gives 13 '.5 .5 .5 .5 .5 .5' <<<"$even"

# An initializer that is listed among the inputs needn't be given.
{ input gain float && scalar gain 2 && node Mul x,gain y; } | gives 8 '2 10 6 8 4 12'
