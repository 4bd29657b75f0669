#!/usr/bin/env bash
# A processor that has AVX2 but lacks another feature that its code uses gets the code for SSE2.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"
needs qemu-x86_64
[[ $(uname -m) == x86_64 ]] || exit 77

cat >model.slc <<'MODEL'
dim T
w = param([64, 64])
entry forward(x: f32[T, 64]) -> (y) { y = floor(8 * x) @ w }
MODEL
header='{"w":{"dtype":"F16","shape":[64,64],"data_offsets":[0,8192]}}'
{ printf '\x40\0\0\0\0\0\0\0%-64s' "$header" && printf '\x00\x3c\x00\x40%.0s' {1..2048}; } >w.safetensors
table 3 64 >x.csv
wanted=$(sluice run model.slc -w w.safetensors --backend interp -i x.csv -o -)

on() {
  qemu-x86_64 -cpu "$@" 2>/dev/null
}

# check_build COMPILER BACKEND. Where nothing is missing, the halves are converted by F16C.
check_build() {
  CC=$1 sluice build model.slc -w w.safetensors --backend "$2" -o built
  prints "$wanted" on Haswell -d in_asm -D trace ./built -i x.csv --threads 1 -o -
  if grep -q ' mov' trace; then holds trace vcvtph2ps; fi # if the emulator can disassemble
  prints "$wanted" on Haswell,-f16c ./built -i x.csv --threads 1 -o -
  prints "$wanted" on Haswell,-fma ./built -i x.csv --threads 1 -o -
}

for backend in $compiled_backends; do check_build "$CC" "$backend"; done
if command -v clang >/dev/null; then check_build clang c; fi

# The command's own choice of the native target.
on Haswell "$build/sluice" emit model.slc --target native -o native
holds native.c 'for the target avx2.'
for feature in f16c fma; do
  on "Haswell,-$feature" "$build/sluice" emit model.slc --target native -o native
  holds native.c 'for the target sse2.'
done
