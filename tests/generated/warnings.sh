#!/usr/bin/env bash
# warnings.sh MODEL: its C compiles without a warning, whole and streamed, under GCC and Clang.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

needs gcc clang

sizes=(-D input_size=7 -D hidden_size=21)
if [[ $1 == min_lm ]]; then sizes=(-D dim=11 -D vocab_size=19 -D depth=1); fi

# With --stream the file holds the whole form too, so without it there is less to find: a helper
# that nothing calls, which needs no optimiser.
for target in portable generic; do
  standard=(-Wvla)
  if [[ $target == generic ]]; then standard+=(-std=c99 -pedantic); fi
  sluice emit "$zoo/$1.slc" "${sizes[@]}" --target $target -o whole
  sluice emit "$zoo/$1.slc" "${sizes[@]}" --target $target --random-weights --stream T -o streamed
  for compiler in gcc clang; do
    $compiler "${strict[@]}" "${standard[@]}" -O0 -S whole.c
    $compiler "${strict[@]}" "${standard[@]}" -c streamed.c
  done
done
