#!/usr/bin/env bash
# The CUDA driver, against a stand-in for NVIDIA's libraries.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
use_mock_cuda
count() {
  grep -c "^$1 " "$MOCK_CUDA_LOG" || true
}

# A gradient's three products have every turn of an operand, and a stream replays its pushes.
mingru=("$root/bench/models/layers/mingru.slc" -D width=64 --random-weights)
table 130 64 >x.csv
sluice run - --backend interp -o cotangents.safetensors <<<'entry forward() -> (y) { y = sin(f32(reshape(arange(130 * 64), [1, 130, 64]))) }'
for device in cpu cuda; do
  sluice run "${mingru[@]}" -i x.csv --vjp cotangents.safetensors --device $device \
    -o grad.x=$device.x.csv -o grad.candidate.weight=$device.w.csv
done
close cuda.x.csv cpu.x.csv
close cuda.w.csv cpu.w.csv
prints 3 count product
sluice run "${mingru[@]}" -i x.csv -o whole.csv --device cuda:1 --tf32
prints 1 count tf32
holds "$MOCK_CUDA_LOG" 'device 1'

# The weights and the state go up once. Then each push has its own piece to copy, and no more.
rm "$MOCK_CUDA_LOG"
OMPI_COMM_WORLD_LOCAL_RANK=3 sluice run "${mingru[@]}" -i x.csv -o pushed.csv --stream T --chunk 13 --device cuda
close pushed.csv whole.csv
holds "$MOCK_CUDA_LOG" 'device 1'
prints '9 12 10' echo "$(count graph) $(count upload) $(count download)"

write_lookup_model
lookup=(sluice run lookup.slc --random-weights -i tokens.csv -o y.csv --device)
printf '%s\n' 1 7 9 >tokens.csv
refuses 1 "${lookup[@]}" cuda
says 'index 7 is out of range at lookup.slc:6'
MOCK_CUDA_FAULT=absent refuses 1 "${lookup[@]}" cuda
says 'there is no CUDA device'
MOCK_CUDA_FAULT=memory refuses 1 "${lookup[@]}" cuda
says 'too little memory'
MOCK_CUDA_FAULT=launch refuses 1 "${lookup[@]}" cuda
says 'CUDA failed to launch a kernel: unspecified launch failure'
refuses 1 "${lookup[@]}" cuda:2
says 'there is no CUDA device 2'
refuses 2 "${lookup[@]}" cudax
says 'unknown device'
refuses 2 "${lookup[@]}" cuda --quantize int8
says '--device and --quantize exclude each other'
printf 'use std.signal (rfft)\ndim T\nentry forward(x: f32[T, 512]) -> (y) {\n  y = abs(rfft(x))\n}\n' >spectrum.slc
refuses 1 sluice emit spectrum.slc --device cuda -o spectrum
says 'spectrum.slc:4' "can't run on a GPU"
