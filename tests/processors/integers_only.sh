#!/usr/bin/env bash
# A calibrated model from bytes to bytes links no floating point, fits its memory, and is accurate.
# shellcheck source=tests/processors/common.sh
source "$(dirname "$0")/common.sh"
choose_processor cortex-m4

# calibrate ENTRY FRAMES FLAGS...
calibrate() {
  sluice run - --backend interp -o x.npy \
    <<<"entry forward() -> (x) { x = i8(reshape(arange($2 * 10) * 37 % 201 - 100, [$2, 10])) }"
  floats=("$root/bench/models/dscnn.slc" -e "$1" --random-weights "${@:3}")
  integers=("${floats[@]}" --quantize w8a8 --calibrate x.npy)
}

# links_no_floats FUNCTION, for a processor without a floating-point unit.
links_no_floats() {
  sluice emit "${integers[@]}" --target cortex-m4 -o model
  arm-none-eabi-gcc -O1 -mcpu=cortex-m4 -mfloat-abi=soft -ffunction-sections -nostartfiles \
    "-Wl,--gc-sections,--entry=$1" model.c -lm -o firmware
  arm-none-eabi-nm firmware >symbols.txt
  holds symbols.txt "$1"
  ! grep -E '__aeabi_(u?[il]2)?[fd]' symbols.txt || fail "$1 computes with floats"
}

calibrate causal 2 --stream T
links_no_floats model_causal_push
calibrate whole 49
links_no_floats model_whole
(($(awk '/define MODEL_WHOLE_WORKSPACE_SIZE/ { print $3 }' model.h) < 21000)) || fail "the workspace grew"

sluice run "${floats[@]}" --backend interp -i x.npy -o exact.csv
sluice run "${integers[@]}" --target generic -i x.npy -o rounded.csv
paste exact.csv rounded.csv | awk '($1 - $2) ^ 2 > 1 { exit 1 }' || fail "a score is off by more than a level"
