#!/usr/bin/env bash
# Data of another rate is resampled to the model's, whichever way it comes in. Weights aren't.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >gain.slc <<'MODEL'
const sample_rate = 16e3
dim B, T
gain = param([8, 1], 0)
entry forward(x: f32[B, T], y: f32[B, T]) -> (z: f32[B, T]) { z = mean(gain) * x + y }
entry loss(x: f32[B, T], y: f32[B, T]) -> (loss: f32) { loss = mean((mean(gain) * x - y) ** 2) }
MODEL
grep -v sample_rate gain.slc >any.slc
for rate in 8000 16000; do
  sluice run - --backend interp -o $rate.wav \
    <<<"const sample_rate = $rate"$'\n''entry forward() -> (y) { y = 0.5 * ones([sample_rate // 2000]) }'
done
sluice build gain.slc -e forward -o built
sluice build gain.slc --trainer --dim T=4 -o trainer
good=(-i x=16000.wav -i y=16000.wav) mixed=(-i x=16000.wav -i y=8000.wav)
training=(--dim B=2 --steps 1 -o run.safetensors)

resampled() {
  quietly "$@"
  says "8000.wav: resampled from 8000 Hz to the model's \`sample_rate\`, 16000 Hz"
  rm -f run.*
}
prints 'z: f32[1, 8] = 0.75 0.75 0.75 0.75 0.75 0.75 0.75 0.75' ./built "${good[@]}" -w gain=16000.wav
sluice run - --backend interp -o wav,8000hz:gain.wav <<<'entry forward() -> (y) { y = ones([8]) }'
refuses 1 ./built "${good[@]}" -w gain=gain.wav
says "gain.wav has 8000 samples a second, but the model's \`sample_rate\` is 16000"
resampled ./built "${mixed[@]}" --random-weights
resampled sluice run gain.slc "${mixed[@]}" --random-weights
resampled sluice check gain.slc -e forward "${mixed[@]}" --random-weights
resampled sluice bench gain.slc "${mixed[@]}" --seconds 0.001
sluice dump gain.slc -e forward >gain.ir
resampled sluice run gain.ir "${mixed[@]}" --random-weights
resampled sluice run gain.slc "${good[@]}" --random-weights --vjp 8000.wav
resampled sluice train gain.slc -i 8000.wav --dim T=4 "${training[@]}"
resampled ./trainer "${good[@]}" --validation-input 8000.wav "${training[@]}"
resampled ./trainer "${mixed[@]}" "${training[@]}"
result step '== 1'

# A folder may mix rates and formats. Its files are resampled each by itself.
mkdir clips
cp 8000.wav clips
./built "${good[@]}" -w gain=16000.wav -o clips/other.flac
cat >count.slc <<'MODEL'
const sample_rate = 16000
dim B, T
unused = param([], 0)
entry loss(x: f32[B, T], lengths: i64[B]) -> (loss: f32) { loss = f32(sum(lengths)) + 0 * unused * sum(x) }
MODEL
quietly sluice train count.slc -i clips --validation-input clips "${training[@]}"
says 'clips: resampled from 8000 Hz'
result validation_loss '== 16'
rm run.*

# A model without a rate takes any, but only one.
disagree() {
  refuses 1 "$@"
  says '8000.wav has 8000 samples a second, but 16000.wav has 16000'
}
disagree sluice run any.slc "${mixed[@]}" --random-weights
disagree sluice train any.slc "${mixed[@]}" --dim T=4 "${training[@]}"
disagree sluice train any.slc "${good[@]}" --validation-input 8000.wav --dim T=4 "${training[@]}"

# A file that gives no argument isn't passed over.
checkpoint other.npz 'w=[1]:[1.0]'
refuses 1 ./built "${good[@]}" -i other.npz --random-weights
says 'other.npz has no tensor for an argument'
refuses 2 ./trainer "${good[@]}" -i other.npz "${training[@]}"
says 'no argument takes its data from other.npz'
