#!/usr/bin/env bash
# --state on a decoder whose keys and values grow with each call.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

# decoder NEW PAST masked|scores: one head of attention. Like an exported decoder's, its positions follow
# from the length of its past, and it gathers from a mask of all the positions so far.
decoder() {
  {
    input x float "$1" 2 && input past.key float "$2" 2 && input past.value float "$2" 2
    input mask float 'past + new'
    weight wk 2,2 && weight wv 2,2 && integers zero '' 0 && integers one '' 1 && integers last 1 1
    constant hidden float '' -inf
    node MatMul x,wk k && node Concat past.key,k present.key axis=0
    node MatMul x,wv v && node Concat past.value,v present.value axis=0
    node Shape past.key before && node Gather before,zero start
    node Shape present.key after && node Gather after,zero end
    node Range start,end,one queries && node Unsqueeze queries,last rows
    node Range zero,end,one keys && node LessOrEqual keys,rows seen
    node Transpose present.key columns && node MatMul x,columns products
    node Gather mask,keys bias && node Add products,bias scores
    node Where seen,scores,hidden masked && node Softmax "$3" shares
    node MatMul shares,present.value y && outputs y present.key present.value
  } | model decoder.onnx
}
ties=(--state 'past.*=present.*')

table 5 2 >x.csv
table 5 1 >mask.csv
decoder T past masked
quietly sluice import decoder.onnx "${ties[@]}" -o imported
holds imported/decoder.slc 'forward(x: f32[T, 2], mask: f32[T]) -> (y)'

# The reference feeds the file its own results, a position at a time after a prompt of two.
cat >empty.slc <<'MODEL'
entry forward() -> (k as "past.key", v as "past.value") { k, v = zeros([0, 2]), zeros([0, 2]) }
MODEL
interpret empty.slc -o empty.npz
past=(-i empty.npz)
for rows in 1,2 3,3 4,4 5,5; do
  sed -n "${rows}p" x.csv >piece.csv
  head -n "${rows#*,}" mask.csv >so_far.csv
  interpret decoder.onnx -i x=piece.csv -i mask=so_far.csv "${past[@]}" \
    -o y=y.csv -o "present.key=k$rows.npy" -o "present.value=v$rows.npy"
  cat y.csv >>wanted.csv
  past=(-i "past.key=k$rows.npy" -i "past.value=v$rows.npy")
done

interpret decoder.onnx "${ties[@]}" -i x=x.csv -i mask=mask.csv -o got.csv
agree got.csv wanted.csv
streams decoder.onnx y "${ties[@]}" -i x=x.csv -i mask=mask.csv

# With the state shown, a call goes on from a given past.
tail -1 x.csv >piece.csv
interpret decoder.onnx "${ties[@]}" --show-state -i x=piece.csv -i mask=mask.csv \
  -i past.key=k4,4.npy -i past.value=v4,4.npy -o y=got.csv
agree got.csv <(tail -1 wanted.csv)

# One name for both lengths.
decoder T T masked
interpret decoder.onnx "${ties[@]}" -i x=x.csv -i mask=mask.csv -o got.csv
agree got.csv wanted.csv

# A file that takes one position runs in steps, and so does any other when it is told to.
cat >steps.slc <<'MODEL'
dim T
entry forward(rows: f32[T, 2], column: f32[T]) -> (x, mask) { x, mask = rows[:, none], column[:, none] }
entry flat(y: f32[T, 1, 2]) -> (rows) { rows = y[:, 0] }
MODEL
interpret steps.slc -i rows=x.csv -i column=mask.csv -o steps.npz
gives_steps() {
  sluice run decoder.onnx "${ties[@]}" -i steps.npz -o y=y.npy --threads 1 "$@"
  interpret steps.slc -e flat -i y.npy -o got.csv
  agree got.csv wanted.csv
}
decoder 1 past masked
gives_steps
gives_steps --stream T --chunk 2 -D past=5
refuses 1 interpret decoder.onnx "${ties[@]}" -i steps.npz -D past=4
refuses 1 sluice emit decoder.onnx "${ties[@]}" --stream T -o never
says 'give -D past=N'

# Without a mask, a file is only right a position at a time.
decoder S past scores
refuses 1 interpret decoder.onnx "${ties[@]}" -i x=x.csv -i mask=mask.csv
says 'causal along S'
gives_steps -D S=1 --backend interp
