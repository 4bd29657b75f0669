#!/usr/bin/env bash
# Dilated convolutions with biases click when they start. A stream says so, and can be warmed up.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

{
  input x float 1 1 T
  weight w1 2,1,3 && weight b1 2 && weight w2 1,2,3 && weight b2 1
  node Conv x,w1,b1 first 'pads=[2,0]'
  node Tanh first bent
  node Conv bent,w2,b2 y 'dilations=[4]' 'pads=[4,4]'
  outputs y
} | model amp.onnx 17 'metadata_props { key: "sample_rate" value: "48000" }'

sluice explain amp.onnx --stream T >explained.txt
holds explained.txt 'receptive field of 11 positions' 'warm-up of 6' 'delay of 4 positions' 'sample rate: 48000 Hz'
sluice emit amp.onnx --stream T --target generic -o amp
holds amp.h 'AMP_FORWARD_RECEPTIVE_FIELD 11' 'AMP_FORWARD_WARM_UP_POSITIONS 6' \
  'AMP_FORWARD_FLUSH_POSITIONS 4' 'AMP_FORWARD_SAMPLE_RATE 48000'

printf '0\n%.0s' {1..20} >silence.csv
levels() {
  interpret amp.onnx -i silence.csv --stream T "$@" -o - | tr , '\n' >levels.txt
  prints 20 grep -c . levels.txt
  head -16 levels.txt | sort -u | grep -c .
}
prints 2 levels
prints 1 levels --warm-up 6
refuses 2 interpret amp.onnx -i silence.csv --warm-up 6

# A WAV file of 8,000 samples a second, with two of 16 bits.
printf 'RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data\4\0\0\0\0\1\0\2' >slow.wav
quietly interpret amp.onnx -i slow.wav -o -
says 'resampled from 8000 Hz' 48000
prints 12 awk -F , '{ print NF }' "$scratch/stdout"
quietly interpret amp.onnx -i slow.wav -D sample_rate=8000 -o -
prints 2 awk -F , '{ print NF }' "$scratch/stdout"
