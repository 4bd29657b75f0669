#!/usr/bin/env bash
# Doubles are doubles. Halves are stored as halves, and computed as floats.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

{ constant c double 2 1e-12,0.1 && node Add x,c y; } | gives double '1 0.2' '1.000000000001 0.30000000000000004'
{ constant c double '' 0.1 && node Mul x,c y; } | gives double 3 0.30000000000000004
{
  node Cast x wide to=11 && node Mul wide,wide square && constant c double '' 1e8
  node Sub square,c rest && node Cast rest y to=1
} | gives float 10001 20001
{ constant e double 1 2 && node Pow x,e y; } | gives double 94906265 9007199136250225
node ReduceL2 x y | gives double '300000003 400000004' 500000005

# A transform and its inverse give back more digits than a float has.
{
  integers signal 3 1,-1,1 && integers flat 1 -1 && node Reshape x,signal a && node DFT a spectrum onesided=1
  node DFT spectrum b onesided=1 inverse=1 && node Reshape b,flat c && node Round c y
} | gives double '123456789012 -5 7 99999999999' '123456789012 -5 7 99999999999'

# Ties go to the even number, also below the least normal one.
{ node Cast x half to=10 && node Cast half y to=1; } |
  gives float '2049 2051 -65519 65520 8.940696716308594e-08 1e-9' '2048 2052 -65504 inf 1.1920929e-07 0'
{ node Cast x half to=16 && node Cast half y to=1; } | gives float '257 259 -3.4e38' '256 260 -inf'
{
  integers shape 1 -1 && constant like float16 '' 0
  node CastLike x,like half && node Reshape half,shape moved && node IsInf moved y
} | gives float '65519 65520' '0 1'

# Only the result is rounded: a sum of halves would lose both ones. 15360 is the bits of 1.
{ constant w float16 2 15360,16384 && node Add x,w a && node Add a,w y; } | gives float16 '2048 4096' '2050 4100'
sluice import graph.onnx -o imported >/dev/null
holds imported/graph.slc 'w = param([2], 0, f16)' 'x: f16[2]' 'a = f32(x) + f32(w)' 'return f16(y)'
prints $'2050\n4100' interpret imported/graph.slc -w imported/graph.safetensors -i x.csv -o -
node Add x,x y | gives bfloat16 '1.5 257' '3 512'

# State that is a half is rounded at each step.
{ input x float16 1 && input h float16 1 && node Add x,h sum && node Neg sum y && outputs y sum; } | model step.onnx
printf '%s\n' 2048 1 1 >x.csv
prints $'-2048\n-2048\n-2048' interpret step.onnx --state h=sum -i x.csv -o -
