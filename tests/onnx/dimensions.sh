#!/usr/bin/env bash
# Free axes act as in ONNX Runtime: their names bind nothing, and one that is 1 broadcasts.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

printf '1,2\n3,4\n5,6\n' >three.csv
printf '1,2\n3,4\n' >two.csv
printf '10,20\n' >one.csv

# pair EXTENT EXTENT: the nodes on standard input, from matrices a and b of that many rows to y.
pair() {
  { input a float "$1" 2 && input b float "$2" 2 && cat && outputs y; } | model graph.onnx
}

for names in 'A B' 'A A' 'A 3' '? ?'; do
  read -r left right <<<"$names"
  node Add a,b y | pair "$left" "$right"
  computes '11 22 13 24 15 26' -i a=one.csv -i b=three.csv
  refuses 1 interpret graph.onnx -i a=two.csv -i b=three.csv
done

# The axis that broadcasts may meet a size that is worked out.
{ node Concat a,a twice axis=0 && node Add twice,b y; } | pair A B
computes '11 22 13 24 11 22 13 24' -i a=two.csv -i b=one.csv

node Einsum a,b y 'equation=ij,ij->i' | pair A B
computes '50 110 170' -i a=three.csv -i b=one.csv

node Einsum b y 'equation=ii->i' | pair A B
refuses 1 interpret graph.onnx -i a=three.csv -i b=one.csv

# --shape keeps the other dimensions free.
node Add a,b y | pair A B
quietly sluice import graph.onnx --shape a=3,2 --shape b=1,2 -o fitted
holds fitted/graph.slc 'forward(a: f32[A, 2], b: f32[1, 2])'
refuses 1 sluice emit graph.onnx --shape c=1,2 -o never
says 'inputs are a, b'
refuses 2 sluice emit graph.onnx --shape b=1,x -o never

# A name that is only a placeholder joins no axes. Any other gives way to the inputs.
for name in -1 '*' None N; do
  node Concat a,b y axis=0 | pair "$name" "$name"
  computes '1 2 3 4 5 6 1 2 3 4' -i a=three.csv -i b=two.csv
  quietly sluice import graph.onnx -o imported
  [[ $name == N ]] || holds imported/graph.slc 'dim a_0, b_0'
done

# A free batch of the first state has to be the input's batch of 1.
for operator in RNN:2 GRU:6 LSTM:8; do
  {
    input x float T 1 2 && input h float 1 B 2 && weight w "1,${operator#*:},2"
    node "${operator%:*}" x,w,w,,,h y && outputs y
  } | model cell.onnx
  quietly sluice import cell.onnx -o imported
  holds imported/cell.slc 'h: f32[1, 1, 2]'
done

# A merged decoder's branches differ in their shapes, so its switch is taken from the inputs.
{
  input first bool 1
  node If first y "then_branch={ $(node Identity a same && outputs same) }" \
    "else_branch={ $(node ReduceSum b total keepdims=0 && outputs total) }"
} | pair A B
echo 0 >no.csv
computes 30 -i a=three.csv -i b=one.csv -i first=no.csv
refuses 1 sluice emit graph.onnx -o never
says '-D first='
