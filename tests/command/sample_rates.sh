#!/usr/bin/env bash
# Sound of another rate is refused, whichever way it comes in.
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
    <<<"const sample_rate = $rate"$'\n''entry forward() -> (y: f32[8]) { y = 0.5 * ones([8]) }'
done
sluice build gain.slc -e forward -o built
sluice build gain.slc --trainer --dim T=4 -o trainer
good=(-i x=16000.wav -i y=16000.wav) mixed=(-i x=16000.wav -i y=8000.wav)
training=(--dim B=2 --steps 1 -o run.safetensors)

wrong_for_model() {
  refuses 1 "$@"
  says "8000.wav has 8000 samples a second, but the model's \`sample_rate\` is 16000"
}
prints 'z: f32[1, 8] = 0.75 0.75 0.75 0.75 0.75 0.75 0.75 0.75' ./built "${good[@]}" -w gain=16000.wav
wrong_for_model ./built "${mixed[@]}" --random-weights
wrong_for_model ./built "${good[@]}" -w gain=8000.wav
for command in run check bench; do
  wrong_for_model sluice $command gain.slc "${mixed[@]}" --random-weights
done
sluice dump gain.slc -e forward >gain.ir
wrong_for_model sluice run gain.ir "${mixed[@]}" --random-weights
wrong_for_model sluice run gain.slc "${good[@]}" --random-weights --vjp 8000.wav
wrong_for_model sluice train gain.slc -i 8000.wav --dim T=4 "${training[@]}"
wrong_for_model ./trainer "${mixed[@]}" "${training[@]}"
wrong_for_model ./trainer "${good[@]}" --validation-input 8000.wav "${training[@]}"
quietly ./trainer "${good[@]}" "${training[@]}"
result step '== 1'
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
