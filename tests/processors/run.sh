#!/usr/bin/env bash
# run.sh PROCESSOR FORM [MODE]: emits model.slc as `c` or `obj`, and runs guest.c on an emulated
# processor. With a mode of --quantize, the model is integers.slc, or calibrated.slc for `calibrated`.
# shellcheck source=tests/processors/common.sh
source "$(dirname "$0")/common.sh"
processor=$1 form=$2
choose_processor "$processor"

table 23 3 >x.csv
model=("$here/model.slc" --random-weights --target "$target")
if [[ ${3-} == calibrated ]]; then
  model=("$here/calibrated.slc" "${model[@]:1}" --quantize w8a8 --calibrate x.csv)
elif (($# > 2)); then
  model=("$here/integers.slc" "${model[@]:1}" --quantize "$3")
fi
# How weights are rounded depends on the processor, and so on the part of a portable source.
reference=("${model[@]}")
if [[ $processor == portable-aarch64 ]]; then reference=("${model[@]/#portable/aarch64}"); fi
sluice run "${reference[@]}" --backend interp -i x.csv -o y.csv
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
"${compiler[@]}" -O2 -Wall -Wextra -Werror -I. "$here/guest.c" "$code" -lm -o "$program"
if [[ $processor == avx512 ]] && ! grep -qsw avx512vl /proc/cpuinfo; then
  echo "Compiled, but not run: this processor has no AVX-512."
  exit 0
fi
timeout 60 "${emulator[@]}" "./$program" </dev/null || fail "the guest exited with $?"
