#!/usr/bin/env bash
# Runs the commands of the example's README, and compares the scores with the interpreter's.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/../generated/common.sh"
needs arm-none-eabi-gcc qemu-system-arm

cp "$root"/examples/microcontroller/* .
awk '/^```/ { inside = !inside; next } inside' README.md >commands.sh
timeout 120 bash -e commands.sh </dev/null >got.csv 2>warnings.txt || fail "$(cat got.csv warnings.txt)"
prints '' cat warnings.txt

awk 'BEGIN { for (i = 0; i < 96; i++) printf "%g%s", (i % 11 - 5) / 4, (i + 1) % 3 ? "," : "\n" }' >readings.csv
sed 's/^dim T <= 8$/dim T/' model.slc | sluice run - --backend interp --random-weights -i readings.csv -o wanted.csv
agree got.csv wanted.csv
