#!/usr/bin/env bash
# schedules.sh RUNNER: each schedule is chosen, and agrees with the CPU's plain loops.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
choose_runner "$1"

# check ENTRY LENGTH KERNEL LAUNCHES
check() {
  local model=("$root/tests/gpu/schedules.slc" -e "$1")
  table "$2" 6 >x.csv
  sluice emit "${model[@]}" --device opencl --to kernels -o kernels
  holds kernels.cu "void kernels_gpu_$3"
  prints "$4" sed -n 's/^  launches *//p' <(sluice explain "${model[@]}" --device opencl --dim T="$2")
  sluice run "${model[@]}" --random-weights -i x.csv -o cpu.csv
  on_gpu run "${model[@]}" --random-weights -i x.csv -o gpu.csv
  close gpu.csv cpu.csv
}

check scan 300 scan_h_ 4
check scan 1100 scan_h_parts 5
check backwards 1100 scan_y_parts 5
check wild 1100 scan_y_parts 27
check rotation 600 scan_y_parts 8
check prefixes 1100 scan_x_parts 15
check rows 300 reduction 3
check columns 2500 reduction_y_parts 2
check scatter 70 scatter 4
check order 70 sort 2
check loop 20 loop 2
