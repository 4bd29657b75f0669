#!/usr/bin/env bash
# Weights in a file of their own assemble for every object format, whatever the prefix, and the
# pool has all its threads where semaphores are refused, as on macOS.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"
command -v clang >/dev/null || { echo "Skipped: there is no clang." && exit 77; }

echo 'w = param([300, 300], uniform(-1, 1))
entry forward(x: f32[300]) -> (y: f32[300]) { y = x * sum(w * x) }' >large.slc
for prefix in Large l_large; do
  sluice emit large.slc --random-weights -o $prefix
  for triple in x86_64-linux-gnu x86_64-w64-windows-gnu {x86_64,arm64}-apple-macos11; do
    clang --target="$triple" -ffreestanding -Wall -Wextra -Werror -c $prefix.c
    (($(wc -c <$prefix.o) > 360000)) || fail "the object for $triple lacks the weights"
  done
done

"$CC" -O2 -I"$root/runtime/core" "$root/tests/processors/pool.c" \
  "$root/runtime/core/sluice_threads.c" -DREFUSES_SEMAPHORES -pthread -o pool
timeout 60 ./pool || fail "the pool's test exited with $?"
