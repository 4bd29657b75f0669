#!/usr/bin/env bash
# run.sh PROCESSOR FORM [MODE]: emits model.slc as `c` or `obj`, and runs guest.c on an emulated
# processor. With a mode of --quantize, the model is integers.slc.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"
here=$root/tests/processors
processor=$1 form=$2

case $processor in
  aarch64 | neon_*)
    target=$processor machine=()
    compiler=(aarch64-linux-gnu-gcc -static) emulator=(qemu-aarch64 -cpu max)
    ;;
  cortex-m4)
    target=generic machine=(--triple thumbv7em-none-eabihf --cpu cortex-m4)
    compiler=(arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -std=c99 -pedantic -nostartfiles
      -T "$here/cortex_m.ld" "$here/cortex_m.s" '-Wl,--no-enum-size-warning,-z,noexecstack')
    emulator=(qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel)
    ;;
  avx512) # No emulator has it.
    target=avx512 machine=()
    compiler=("$CC") emulator=(env)
    ;;
  *)
    target=x86-64 machine=()
    compiler=("$CC") emulator=(qemu-x86_64 -cpu "$processor")
    ;;
esac
for tool in "${compiler[0]}" "${emulator[0]}"; do
  command -v "$tool" >/dev/null || { echo "Skipped: there is no $tool." && exit 77; }
done

table 23 3 >x.csv
model=("$here/model.slc" --random-weights --target "$target")
if (($# > 2)); then model=("$here/integers.slc" "${model[@]:1}" --quantize "$3"); fi
sluice run "${model[@]}" --backend interp -i x.csv -o y.csv
sed 's/$/,/' x.csv >input.inc
sed 's/$/,/' y.csv >expected.inc

emit=(sluice emit "${model[@]}" --stream T -o model)
if [[ $form == c ]]; then
  "${emit[@]}"
  code=model.c
else
  "${emit[@]}" --to obj "${machine[@]}"
  code=model.o
fi
"${compiler[@]}" -O2 -Wall -Wextra -Werror -I. "$here/guest.c" "$code" -lm -o guest
if [[ $processor == avx512 ]] && ! grep -qsw avx512vl /proc/cpuinfo; then
  echo "Compiled, but not run: this processor has no AVX-512."
  exit 0
fi
timeout 60 "${emulator[@]}" ./guest </dev/null || fail "the guest exited with $?"
