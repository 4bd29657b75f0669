#!/usr/bin/env bash
# The benchmark's kernels compile for NVIDIA's GPUs, and keep their values in registers.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/cuda/lib64
"$build/tests/gpu/nvrtc_check" sm_80

sluice emit "$root/bench/models/layers/mingru.slc" --vjp --device cuda --to kernels -o mingru
sluice emit "$root/bench/models/selective_scan.slc" --device cuda --to kernels -o mamba
sluice emit "$root/bench/models/layers/gated_deltanet.slc" --device cuda --to kernels -o deltanet
for architecture in sm_80 sm_90; do
  "$build/tests/gpu/nvrtc_check" $architecture ./*.cu >report
  holds report '0 bytes stack frame, 0 bytes spill stores'
  if grep 'spill stores' report | grep -v ' 0 bytes stack frame, 0 bytes spill stores'; then fail 'a kernel spills'; fi
done
