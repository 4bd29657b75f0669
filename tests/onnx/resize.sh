#!/usr/bin/env bash
# Lengths that come from floats, and what Resize does at the edges of its definition. The values are
# those on which ONNX Runtime and ONNX's reference agree, or else those of the one that is named.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

# ramp LENGTH EXTENT: the nodes on standard input, from x = 0, 1, 2, ... to y.
ramp() {
  seq -s , 0 $(($1 - 1)) >x.csv
  { input x float "$2" && cat && outputs y; } | model graph.onnx 19
}

# gives LENGTH ELEMENTS: whether the length is fixed or not.
gives() {
  local nodes extent
  nodes=$(cat)
  tr ' ' '\n' <<<"$2" >wanted.csv
  for extent in "$1" T; do
    ramp "$1" "$extent" <<<"$nodes"
    interpret graph.onnx -i x.csv -o y=got.csv
    agree got.csv wanted.csv
  done
  sluice run graph.onnx -i x.csv -o y=got.csv
  agree got.csv wanted.csv
}

# scaled SCALE ATTRIBUTES...
scaled() {
  constant scale float 1 "$1"
  shift
  node Resize x,,scale y "$@"
}

# ONNX Runtime's, and PyTorch's. Each of these scales is a little less in float32 than as it is written.
for row in '20 0.9 18' '160 0.91875 147' '10 0.7 7' '10 2.1 21'; do
  read -r length scale wanted <<<"$row"
  { constant scale float 1 "$scale" && node Resize x,,scale wide && node Size wide y; } | gives "$length" "$wanted"
done
{
  constant scale float '' 0.9
  node Shape x shape && node Cast shape real to=1 && node Mul real,scale product && node Floor product low
  node Cast low size to=7 && node Resize x,,,size wide && node Size wide y
} | gives 20 18

# A Range counts its steps in double precision.
{
  constant from float '' 0 && constant to float '' 2.4 && constant by float '' 0.1
  node Range from,to,by steps && node Size steps y
} | gives 1 25

# ONNX Runtime's, and PyTorch's: a scale that changes no length changes nothing.
scaled 1.1 mode=linear | gives 7 '0 1 2 3 4 5 6'
scaled 1.25 mode=linear | gives 3 '0 1 2'
scaled 1.25 mode=linear | gives 4 '0 0.7 1.5 2.3 3'
# The reference's, and PyTorch's: a cubic resamples all the same.
scaled 1.25 mode=cubic | gives 2 '-0.06075 0.721'
scaled 0.6 mode=linear coordinate_transformation_mode=align_corners | gives 6 '0 2.5 5'
scaled 0.8 mode=cubic coordinate_transformation_mode=align_corners | gives 4 '0 1.5 3'

# The reference's, and PyTorch's: position 1 of 2 falls right on row 7 of 14.
{
  integers size 1 2 && node Resize x,,,size y nearest_mode=floor coordinate_transformation_mode=asymmetric
} | gives 14 '0 7'

# cropped REGION SIZE
cropped() {
  constant roi float 2 "$1" && integers size 1 "$2"
  node Resize x,roi,,size y mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=9.0
}
# The reference's: ONNX Runtime doesn't crop where the length stays.
cropped 0.25,0.75 4 | gives 4 '0.75 1.25 1.75 2.25'
cropped 0.5,1.5 3 | gives 4 '1.5 3 9'
cropped 0,0.5 1 | gives 4 0.75
