#!/usr/bin/env bash
# Runs the commands of examples/denoiser, on stand-ins with the real networks' inputs and outputs.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

# stand_in FILE WIDTH: `count` is the number of frames before this one, and the nodes on standard
# input give `y`.
stand_in() {
  {
    input x float 1 1 "$2" && input state float 1 2 128 2 && constant one float '' 1
    node ReduceMax state count keepdims=0 && node Add state,one next
    cat
    outputs y next
  } | model "$1" 11
}

# The mask closes the weak bins. The second network gives a quarter of each of its first 12 frames,
# so that four of them add up to the input, and then nothing.
{
  constant floor float '' 20
  node Greater x,floor open && node Cast open y to=1
} | stand_in model_1.onnx 257
{
  constant last float '' 12 && constant quarter float 1 0.25
  node Less count,last open && node Cast open gate to=1
  node Mul x,quarter part && node Mul part,gate y
} | stand_in model_2.onnx 512

cp "$root"/examples/denoiser/* .
cat >tones.slc <<'MODEL'
const sample_rate = 16000
fn tone(bin) = sin(2 * pi * (bin * arange(2001) % 512) / 512)[:, none]
entry forward() -> (noisy, speech) { noisy, speech = 0.5 * tone(20) + 0.05 * tone(90), 0.5 * tone(20) }
MODEL
interpret tones.slc -o noisy=noisy.wav -o speech=speech.wav
awk '/^```/ { inside = !inside; next } inside' README.md >commands.sh
bash -e commands.sh

# The weak tone is gone from the samples that only whole frames cover, up to the 12th frame.
cat >compare.slc <<'MODEL'
entry forward(clean: f32[2001, 1], speech: f32[2001, 1]) -> (y) {
  y = stack([max(abs(clean - speech)[384:1152]), max(abs(clean[1536:]))]) < 1e-5
}
MODEL
prints $'1\n1' interpret compare.slc -i clean=clean.wav -i speech=speech.wav -o y=-
sluice explain denoiser.slc --stream N >report
holds report 'a delay of 511 positions'
