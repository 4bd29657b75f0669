#!/usr/bin/env bash
# Which rows and windows of the files training and validation see.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# Records where each step's first example starts and ends, and the mean of all starts.
cat >probe.slc <<'MODEL'
const ahead = 0
dim B >= 1, T >= 1
weight = param([1], 1)
entry loss(x: f32[B, T], y: f32[B, ahead if ahead > 0 else T], example: i64[B])
    -> (loss: f32, number: f32, x0: f32, y0: f32, y1: f32, start: f32) {
  return sum(weight), f32(example[0]), x[0, 0], y[0, 0], y[0, -1], mean(x[:, 0])
}
MODEL
seq 100 199 >series.csv
awk 'BEGIN { for (i = 20; i < 120; i++) printf "%c", i }' >series.txt

probe() {
  rm -f run.*
  quietly sluice train probe.slc --backend interp -o run.safetensors "$@"
}

# each_step CONDITION: it holds of every step's number, x0, y0 and y1.
each_step() {
  awk -F , 'NR > 1 { number = $4; x0 = $5; y0 = $6; y1 = $7; if (!('"$1"')) { print; exit 1 } }' \
    run.metrics.csv >&2 || fail "not $1"
}

numbers() {
  sed -n "$1p" run.metrics.csv | cut -d , -f 4
}

# Each epoch has every window of the training part once, in a new order.
probe -i series.csv --dim B=1 --dim T=4 --validation 0.2 --steps 152
says '76 windows (x 0..4, y 1..5)' 'validating on 4 windows'
each_step 'x0 == 100 + number && y0 == x0 + 1 && y1 == x0 + 4'
for epoch in 2,77 78,153; do prints "$(seq 0 75)" sort -n <(numbers $epoch); done
[[ $(numbers 2,77) != "$(numbers 78,153)" && $(numbers 2,77) != "$(seq 0 75)" ]] || fail "not shuffled"

# The validation windows start at 180, 184, 188 and 192, and count alike in a short last batch.
for size in 1 3 32; do
  probe -i series.csv --dim B=$size --dim T=4 --validation 0.2 --steps 1
  result validation_start '== 186'
done
probe -i series.csv --dim T=4 --validation 0.2 --validation-size 2 --steps 1
result validation_start '== 184'
probe -i series.csv --dim T=50 --validation-input text:series.txt --steps 1
result validation_start '== 20'

probe -i text:series.txt --dim T=7 --steps 20
each_step 'x0 == 20 + number && y0 == x0 + 1 && y1 == x0 + 7'
probe -i series.csv --dim T=7 -D ahead=2 --steps 20
each_step 'y0 == x0 + 7 && y1 == x0 + 8'
probe -i series.csv --dim T=7 --offset x=3 --offset y=10 --steps 20
each_step 'x0 == 103 + number && y0 == x0 + 7'
probe -i x=series.csv -i y=text:series.txt --dim T=7 --steps 20
each_step 'y0 == x0 - 80'

# A WAV file of 8-bit samples, which are the text's bytes.
{
  printf 'RIFF\x88\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x40\x1f\0\0\1\0\x08\0data\x64\0\0\0'
  cat series.txt
} >series.wav
probe -i series.wav --dim T=7 --steps 20
each_step 'int(128 * x0 + 128.5) == 20 + number && int(128 * y1 + 128.5) == 27 + number'

# Rows: their length comes from the file, and a matrix is flattened to fit.
checkpoint rows.safetensors 'x=[3, 2]:[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]' 'y=[3, 2]:[2.0, 4.0, 6.0, 8.0, 10.0, 12.0]'
probe -i rows.safetensors --steps 9
says 'on 3 rows'
each_step 'x0 == 1 + 2 * number && y0 == 2 * x0 && y1 == y0 + 2'
printf '\0\0\x08\3\0\0\0\3\0\0\0\2\0\0\0\2\1\2\3\4\5\6\7\x08\x09\x0a\x0b\x0c' | gzip >images-idx3-ubyte.gz
probe -i rows.safetensors -i y=images-idx3-ubyte.gz -D ahead=4 --steps 9
each_step 'y0 == 1 + 4 * number && y1 == y0 + 3'

rm run.*
try() {
  refuses "$1" sluice train probe.slc --backend interp --steps 1 -o run.safetensors "${@:2}"
}
try 2
says 'training needs data'
try 2 -i series.csv
says '--dim T=SIZE'
try 1 -i series.csv --dim T=100
says 'the training data has 100 positions, but one example takes 101'
try 1 -i series.csv --dim T=9 --validation 0.05
says 'the validation data has 5 positions, but one example takes 10'
try 1 -i x=series.csv --dim T=4
says 'no file gives the argument `y`'
try 2 -i z=series.csv --dim T=4
says 'no batch argument `z`'
try 2 -i series.csv -i text:series.txt --dim T=4
says 'given twice'
try 2 -i series.csv --dim T=4 --offset y=-1
says 'takes a whole number'
try 1 -i rows.safetensors -i y=series.csv
says 'has 3 rows, but series.csv has 100'
try 1 -i rows.safetensors -D ahead=3
says 'has the shape [3, 2], but a batch of `y` is [32, 3]'
try 1 -i absent.txt
says "can't read absent.txt"
