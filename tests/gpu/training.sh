#!/usr/bin/env bash
# Training on a GPU follows the CPU, and a checkpoint moves between the two.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
needs_opencl

write_learner_model
sluice build learner.slc --trainer --device opencl -o trainer
run=(--steps 30 --dim N=8 --validation-size 16 --validate-every 1 --checkpoint-every 7)
quietly sluice train learner.slc "${run[@]}" -o cpu.safetensors
quietly ./trainer "${run[@]}" -o gpu.safetensors
quietly ./trainer "${run[@]}" -o moved.safetensors --time-limit 1e-9
quietly sluice train learner.slc "${run[@]}" -o moved.safetensors --time-limit 1e-9
says 'resuming moved.safetensors at step 1'
quietly ./trainer "${run[@]}" -o moved.safetensors
says 'resuming moved.safetensors at step 2'

for name in cpu gpu moved; do
  unpack $name
  timeless $name | tail -n +2 >$name.csv
done
for part in csv front.csv back.csv buffers.csv; do
  agree "gpu.$part" "cpu.$part"
  agree "moved.$part" "cpu.$part"
done
