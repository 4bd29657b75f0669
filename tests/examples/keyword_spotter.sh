#!/usr/bin/env bash
# Runs the commands of the example's README, and compares the scores with those of the float model.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/../generated/common.sh"
needs arm-none-eabi-gcc qemu-system-arm

cp -r "$root"/examples/{microcontroller,keyword_spotter} .
cd keyword_spotter
awk '/^```/ { inside = !inside; next } inside' README.md >commands.sh
timeout 120 bash -e commands.sh </dev/null >got.csv 2>warnings.txt || fail "$(cat got.csv warnings.txt)"
prints '' cat warnings.txt

sluice run model.slc --backend interp --random-weights -i sound.npy -o wanted.csv
paste <(tr , '\n' <got.csv) <(tr , '\n' <wanted.csv) |
  awk 'NF != 2 || ($1 - $2) ^ 2 > 1e-7 { print; exit 1 }' || fail "the scores differ"
