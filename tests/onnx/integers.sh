#!/usr/bin/env bash
# Integers are exact wherever the result fits, and narrow ones wrap.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

# fails TYPE ELEMENTS TEXT
fails() {
  graph "$1" "$2"
  refuses 1 interpret graph.onnx -i x.csv
  says "$3"
}

# rows OPERATOR: it reduces each pair of x's elements.
rows() {
  integers pairs 2 -1,2 && integers last 1 1 && node Reshape x,pairs table && node "$1" table,last y
}

divisors=$(constant d int32 4 3,-2147483648,-2,2)
{ echo "$divisors" && node Div x,d y; } | gives int32 '-2147483648 7 7 -7' '-715827882 0 -3 -3'
{ echo "$divisors" && node Mod x,d y fmod=1; } | gives int32 '-2147483648 7 7 -7' '-2 7 1 -1'

rows ReduceMean | gives int32 '2147483647 2147483645 -3 0 1700000001 1700000003' '2147483646 -1 1700000002'
rows ReduceMean | gives int64 '9223372036854775807 9223372036854775805' 9223372036854775806
rows ReduceL2 | gives int32 '30000 40000 16777217 0 0 0 1 1' '50000 16777217 0 1'
rows ReduceL2 | gives int64 '30000000003 40000000004' 50000000005
rows ReduceL2 | fails int64 '2000000000000 0' 'below 2 ** 40'
rows ReduceLogSum | gives int32 '2000000000 2000000000' 22
rows ReduceLogSumExp | gives int32 '16777217 0 -5 -5' '16777217 -4'

{ constant e float 5 20,-3,101,0.5,1.5 && node Pow x,e y; } |
  gives int64 '3 -1 -1 1000000014000000048 4' '3486784401 -1 -1 1000000006 8'
{ constant e float '' 0.5 && node Pow x,e y; } | gives int64 1000000014000000049 1000000007
{ constant e float '' 1.5 && node Pow x,e y; } | fails int64 1000001 'a fractional power'
{ integers e 3 16777217,-2,0 && node Pow x,e y; } | gives int32 '-1 2 0' '-1 0 1'
{ integers e '' 16777217 && node Pow x,e y; } | gives float -1 -1

product=$(integers cell 2 1,1 && integers w 1,1 1 && node Reshape x,cell a)
{ echo "$product" && node Gemm a,w,a y alpha=2.0 beta=3.0; } | gives int64 16777217 83886085
{ echo "$product" && node Gemm a,w y alpha=0.5; } | gives int64 7 3
{ echo "$product" && node Gemm a,w y alpha=0.5; } | fails int64 16777219 'would be rounded'
node Shrink x y bias=2.0 lambd=3.5 | gives int32 '16777217 3 -4' '16777215 0 -2'
{
  constant from int32 '' -2000000000 && constant to int32 '' 2000000000 && constant by int32 '' 1500000000
  node Range from,to,by steps && node Add steps,x y
} | gives int32 0 '-2000000000 -500000000 1000000000'

# narrow TYPE A OPERATOR INPUTS: it is applied to that constant after a Reshape, and added to x.
narrow() {
  constant stored "$1" '' "$2" && integers one 1 1
  node Reshape stored,one a && node "$3" "$4" b && node Cast b wide to=6 && node Add x,wide y
}
narrow uint8 200 Add a,a | gives int32 0 144
narrow uint8 5 BitwiseNot a | gives int32 0 250
narrow int8 -128 Abs a | gives int32 0 -128
narrow int16 200 Mul a,a | gives int32 0 -25536
narrow uint16 1 CastLike x,a | gives int32 65537 65538
{
  constant a uint8 1 200 && constant yes bool '' 1
  node If yes chosen "then_branch={ $(outputs a) }" "else_branch={ $(outputs a) }"
  node Add chosen,chosen b && node Cast b y to=6
} | gives int32 0 144

node Add x,x y | gives uint8 '200 3' '144 6'
node Cast x y to=3 | gives int32 '200 -129' '-56 127'
node Cast x y to=5 | gives float '-2.7 300.5' '-2 300'
{ constant d int8 3 3,-128,-2 && node Div x,d y; } | gives int8 '-128 7 7' '-42 0 -3'
{ constant d uint8 2 3,200 && node Mod x,d y fmod=1; } | gives uint8 '255 201' '0 1'
node Cast x y to=2 | graph int16 300
refuses 1 interpret graph.onnx -D x=40000
says '`40000` is no i16'

# Unsigned integers are held in wider ones. They wrap at their own width, or else fail the call.
node Mul x,x y | gives uint32 '65536 65537' '0 131073'
node Mul x,x y | graph uint64 '1 3037000500'
refuses 1 interpret graph.onnx -i x.csv -o -
says 'a uint64 must be below'
node Max x,x y | graph uint16 '1 65536'
refuses 1 interpret graph.onnx -i x.csv -o -
says "outside its type's range"
