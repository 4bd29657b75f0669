#!/usr/bin/env bash
# Emitted C compiles to WebAssembly without warnings, flags for SIMD or a C library, and agrees
# with the interpreter. The program is that of tests/processors.
# shellcheck source=tests/web/common.sh
source "$(dirname "$0")/common.sh"

check() {
  sluice run "$@" --random-weights --target wasm --backend interp -i x.csv -o y.csv
  sed 's/$/,/' y.csv >expected.inc
  sluice emit "$@" --random-weights --target wasm --stream T -o model
  clang --target=wasm32 -O2 -Wall -Wextra -Werror -ffreestanding -nostdlib -I. -Dmain=guest \
    -Wl,--no-entry,--export=guest "$root/tests/processors/guest.c" model.c -o guest.wasm
  prints 0 node -p 'new WebAssembly.Instance(new WebAssembly.Module(
    require("fs").readFileSync("guest.wasm"))).exports.guest().toString()'
}

table 23 3 >x.csv
sed 's/$/,/' x.csv >input.inc
check "$root/tests/processors/model.slc"
check "$root/tests/processors/integers.slc" --quantize w8a8
holds model.c wasm_i32x4_dot_i16x8
