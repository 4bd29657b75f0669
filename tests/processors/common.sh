# shellcheck shell=bash
# shellcheck disable=SC2034
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"
here=$root/tests/processors

# cortex_m CPU BOARD FLAGS...
cortex_m() {
  compiler=(arm-none-eabi-gcc "-mcpu=$1" -mfloat-abi=hard -nostartfiles -T "$here/cortex_m.ld"
    "$here/cortex_m.s" '-Wl,--no-enum-size-warning,-z,noexecstack' "${@:3}")
  emulator=(qemu-system-arm -machine "$2" -display none -semihosting -kernel)
}

# choose_processor NAME sets its `target`, the `machine` flags for --to obj, its `compiler` and its
# `emulator`. The test is skipped if either of those is missing.
choose_processor() {
  target=$1 machine=() compiler=("$CC") emulator=(env) program=guest
  case $1 in
    aarch64 | neon_* | portable-aarch64)
      compiler=(aarch64-linux-gnu-gcc -static) emulator=(qemu-aarch64 -cpu max)
      ;;
    cortex-m4) cortex_m cortex-m4 mps2-an386 ;;
    helium) cortex_m cortex-m55 mps3-an547 ;;
    generic | portable-arm)
      cortex_m cortex-m4 mps2-an386 -std=c99 -pedantic
      machine=(--triple thumbv7em-none-eabihf --cpu cortex-m4)
      ;;
    portable-mingw) compiler=(x86_64-w64-mingw32-gcc) ;;
    portable-clang-cl) compiler=("$here/clang_cl.sh") ;;
    msvc-*) target=msvc emulator=(qemu-x86_64 -cpu "${1#msvc-}") ;;
    avx512) ;; # No emulator has it.
    *) target=x86-64 emulator=(qemu-x86_64 -cpu "$1") ;;
  esac
  if [[ $1 == portable-* ]]; then target=portable; fi
  if [[ $1 == *-mingw || $1 == *-clang-cl ]]; then
    emulator=(wine) program=guest.exe
    export WINEPREFIX=${WINEPREFIX:-$scratch/wine} WINEDEBUG=-all
  fi
  for tool in "${compiler[0]}" "${emulator[0]}"; do
    command -v "$tool" >/dev/null || { echo "Skipped: there is no $tool." && exit 77; }
  done
}
